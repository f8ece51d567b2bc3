"""The likelihood's inner loop: each star's density under a Gaussian mixture convolved with its errors."""

import math
from typing import Any, NamedTuple

import numpy as np

from clusterfit.arrays import FloatArray, IntArray
from clusterfit.gaussian_mixture import GaussianMixture
from clusterfit.kernel import whitening
from clusterfit.kernel.blocks import (
    MEAN_OFFSET,
    count_block_fields,
    get_covariance_offset,
    get_triangle_index,
    pack_lower_triangle,
)
from clusterfit.kernel.jit import compile_cached, compile_inline, compile_internal
from clusterfit.kernel.simd import WIDTH
from clusterfit.kernel.simd import lanes as simd
from clusterfit.kernel.simd.unrolling import get_pointer
from clusterfit.kernel.star_batches import CUTOFF_SIGMAS, MAX_BATCH_SIZE, StarBatches

_MIN_RESPONSIBILITY = 3e-4  # of a cell for a star; a smaller one is left out of the gradient
_LOG2_DENSITY_PER_CHI2 = -0.5 * math.log2(math.e)
_MASK_BITS = 64  # blocks that are tested for overlap at once


class PairWorkspace(NamedTuple):
    """Work arrays for one batch. A pair is a star and a block whose magnitude range includes it.

    Attributes
    ----------
    bright_limits, faint_limits : (padded n_blocks,)
        Each block's magnitude range.
    overlaps : (n_blocks,)
        The offset of each block that has a pair in the batch.
    whiteners : (n_blocks, n_fields, WIDTH)
    codes : (n_pairs,)
        Each pair's index in `overlaps`, times MAX_BATCH_SIZE, plus its star's index in the batch.
    significant : (n_pairs,)
        The pairs that contribute to the gradient.
    densities : (n_pairs, WIDTH)
        Exponents, then densities, then responsibilities.
    sums : (MAX_BATCH_SIZE, WIDTH)
    inverse_densities : (MAX_BATCH_SIZE,)
    """

    bright_limits: FloatArray
    faint_limits: FloatArray
    overlaps: IntArray
    whiteners: FloatArray
    codes: IntArray
    significant: IntArray
    densities: FloatArray
    sums: FloatArray
    inverse_densities: FloatArray


def compute_mixture_density(batches: StarBatches, mixture: GaussianMixture) -> FloatArray:
    """Return each star's scaled density under `mixture`, in the batches' order."""
    fields = np.column_stack([mixture.weights, mixture.means, pack_lower_triangle(mixture.covariances)])
    fields = np.pad(fields, [(0, -len(mixture) % WIDTH), (0, 0)], mode="edge")
    fields[len(mixture) :, 0] = 0
    blocks = fields.reshape(-1, WIDTH, fields.shape[1]).transpose(0, 2, 1)
    return compute_block_density(batches, np.ascontiguousarray(blocks, np.float32))


@compile_cached
def compute_block_density(batches: StarBatches, blocks: FloatArray) -> FloatArray:
    density = np.empty(len(batches.values), np.float32)
    evaluate_batches(
        batches, blocks, np.intp(0), len(blocks), allocate_pair_workspace(blocks), density, density[:0], blocks
    )
    return density


@compile_internal
def allocate_pair_workspace(blocks: FloatArray) -> PairWorkspace:
    count = len(blocks)
    return PairWorkspace(
        np.empty(count + _MASK_BITS, np.float32),
        np.empty(count + _MASK_BITS, np.float32),
        np.empty(count, np.intp),
        np.empty(blocks.shape, np.float32),
        np.empty(count * MAX_BATCH_SIZE, np.int32),
        np.empty(count * MAX_BATCH_SIZE, np.int32),
        np.empty((count * MAX_BATCH_SIZE, WIDTH), np.float32),
        np.empty((MAX_BATCH_SIZE, WIDTH), np.float32),
        np.empty(MAX_BATCH_SIZE, np.float32),
    )


@compile_internal
def evaluate_batches(
    batches: StarBatches,
    blocks: FloatArray,
    first: int,
    end: int,
    pairs: PairWorkspace,
    density: FloatArray,
    background: FloatArray,
    gradient: FloatArray,
) -> None:
    """Fill `density` from the blocks `first` to `end`.

    Unless `background` is empty, add to `gradient` that of the weighted sum of ln(density + background).
    """
    d = batches.values.shape[1]
    _compute_block_ranges(d, blocks, first, end, pairs)
    # Each branch inlines the loop with a constant feature count.
    if d == 2:
        _evaluate_batches(np.intp(2), batches, blocks, first, end, pairs, density, background, gradient)
    elif d == 3:
        _evaluate_batches(np.intp(3), batches, blocks, first, end, pairs, density, background, gradient)
    elif d == 4:
        _evaluate_batches(np.intp(4), batches, blocks, first, end, pairs, density, background, gradient)
    else:
        _evaluate_batches(np.intp(5), batches, blocks, first, end, pairs, density, background, gradient)


@compile_inline
def _compute_block_ranges(d: int, blocks: FloatArray, first: int, end: int, pairs: PairWorkspace) -> None:
    for block in range(first, end):
        offset = block * blocks.shape[1] * WIDTH
        mean = simd.load_lanes(blocks, offset + MEAN_OFFSET)
        half_range = CUTOFF_SIGMAS * simd.sqrt(simd.load_lanes(blocks, offset + get_covariance_offset(d, 0, 0)))
        pairs.bright_limits[np.uintp(block)] = simd.reduce_min(mean - half_range)
        pairs.faint_limits[np.uintp(block)] = -simd.reduce_min(0.0 - mean - half_range)
    for block in range(end, end + _MASK_BITS, WIDTH):  # padding that overlaps no batch
        simd.store_lanes(pairs.bright_limits, block, simd.broadcast_scalar(np.inf))


@compile_inline
def _evaluate_batches(
    d: int,
    batches: StarBatches,
    blocks: FloatArray,
    first: int,
    end: int,
    pairs: PairWorkspace,
    density: FloatArray,
    background: FloatArray,
    gradient: FloatArray,
) -> None:
    """Evaluate each batch in several short passes, since one long loop would be limited by instruction latency."""
    stride = count_block_fields(d) * WIDTH
    for batch in range(np.uintp(len(batches.scales))):
        start, count = batches.starts[batch], batches.starts[batch + np.uintp(1)] - batches.starts[batch]
        if count <= WIDTH:  # most batches of a sparse catalog; a constant `capacity` unrolls the loops over it
            overlap_count, pair_count = _list_pairs(batches, np.intp(batch), np.intp(WIDTH), first, end, stride, pairs)
        else:
            capacity = np.intp(MAX_BATCH_SIZE)
            overlap_count, pair_count = _list_pairs(batches, np.intp(batch), capacity, first, end, stride, pairs)
        for n in range(overlap_count):
            block = get_pointer(blocks, pairs.overlaps[np.uintp(n)])
            noise = get_pointer(batches.noise, np.intp(batch) * get_triangle_index(d, 0))
            whitening.compute_whitener(d, block, noise, batches.scales[batch], get_pointer(pairs.whiteners, n * stride))
        for pair in range(pair_count):
            n, star = _decode_pair(pairs.codes, pair)
            block, whitener = get_pointer(blocks, pairs.overlaps[np.uintp(n)]), get_pointer(pairs.whiteners, n * stride)
            chi2 = whitening.compute_chi2(d, get_pointer(batches.values, (start + star) * d), block, whitener)
            simd.store_lanes(pairs.densities, pair * WIDTH, chi2 * _LOG2_DENSITY_PER_CHI2)
        for star in range(count):
            simd.store_lanes(pairs.sums, star * WIDTH, simd.broadcast_scalar(0.0))
        for pair in range(pair_count):
            n, star = _decode_pair(pairs.codes, pair)
            normalization = simd.load_lanes(pairs.whiteners, n * stride + get_triangle_index(d, 0) * WIDTH)
            component = normalization * simd.exp2(simd.load_lanes(pairs.densities, pair * WIDTH))
            simd.store_lanes(pairs.densities, pair * WIDTH, component)
            simd.accumulate_lanes(pairs.sums, star * WIDTH, component)
        for star in range(count):
            density[np.uintp(start + star)] = simd.reduce_sum(simd.load_lanes(pairs.sums, star * WIDTH))
        if len(background):
            for star in range(count):
                pairs.inverse_densities[np.uintp(star)] = 1 / (
                    simd.load_scalar(density, start + star) + simd.load_scalar(background, start + star)
                )
            _backpropagate_pairs(
                d, batches, start, blocks, _select_significant_pairs(pair_count, pairs), pairs, gradient
            )


@compile_inline
def _list_pairs(
    batches: StarBatches, batch: int, capacity: int, first: int, end: int, stride: int, pairs: PairWorkspace
) -> tuple[int, int]:
    """Fill `pairs.overlaps` and `pairs.codes`, and return their lengths. Few branches depend on the data."""
    magnitudes, bright_limits, faint_limits = batches.magnitudes, pairs.bright_limits, pairs.faint_limits
    margin, row = simd.load_scalar(batches.margins, batch), batch * MAX_BATCH_SIZE
    count = batches.starts[np.uintp(batch + 1)] - batches.starts[np.uintp(batch)]
    bright, faint = simd.load_scalar(magnitudes, row) - margin, simd.load_scalar(magnitudes, row + count - 1) + margin
    overlap_count = pair_count = 0
    for group in range(first, end, _MASK_BITS):
        mask = 0
        for bit in range(0, _MASK_BITS, WIDTH):
            starts_before = simd.mask_below(simd.load_lanes(bright_limits, group + bit), faint)
            mask |= (starts_before & simd.mask_below(bright, simd.load_lanes(faint_limits, group + bit))) << bit
        while mask:
            block = group + simd.count_trailing_zeros(mask)
            mask &= mask - 1
            first_star = _count_below(magnitudes, row, capacity, simd.load_scalar(bright_limits, block) - margin)
            end_star = _count_below(magnitudes, row, capacity, simd.load_scalar(faint_limits, block) + margin)
            pairs.overlaps[np.uintp(overlap_count)] = block * stride
            for index in range(0, capacity, WIDTH):  # the next block overwrites the excess
                simd.store_sequence(
                    pairs.codes, pair_count + index, overlap_count * MAX_BATCH_SIZE + first_star + index
                )
            pair_count += end_star - first_star
            overlap_count += end_star > first_star
    return overlap_count, pair_count


@compile_inline
def _decode_pair(codes: IntArray, pair: int) -> tuple[Any, Any]:
    """Return the pair's index in `overlaps`, and its star's index in the batch."""
    code, size = np.uintp(codes[np.uintp(pair)]), np.uintp(MAX_BATCH_SIZE)
    return np.intp(code // size), np.intp(code % size)


@compile_inline
def _select_significant_pairs(pair_count: int, pairs: PairWorkspace) -> int:
    """Convert densities to responsibilities, list the pairs above the minimum, and return their count."""
    significant, significant_count = pairs.significant, 0
    for pair in range(pair_count):
        inverse_density = simd.load_scalar(pairs.inverse_densities, _decode_pair(pairs.codes, pair)[1])
        responsibility = simd.load_lanes(pairs.densities, pair * WIDTH) * inverse_density
        simd.store_lanes(pairs.densities, pair * WIDTH, responsibility)
        significant[np.uintp(pair)] = simd.mask_below(_MIN_RESPONSIBILITY, responsibility) != 0
    for pair in range(pair_count):
        is_significant = significant[np.uintp(pair)]
        significant[np.uintp(significant_count)] = pair
        significant_count += is_significant
    return significant_count


@compile_inline
def _backpropagate_pairs(
    d: int,
    batches: StarBatches,
    start: int,
    blocks: FloatArray,
    significant_count: int,
    pairs: PairWorkspace,
    gradient: FloatArray,
) -> None:
    significant, stride = pairs.significant, count_block_fields(d) * WIDTH
    moments, position = simd.allocate_scratch(), 0
    while position < significant_count:
        n = _decode_pair(pairs.codes, significant[np.uintp(position)])[0]
        block, whitener = pairs.overlaps[np.uintp(n)], get_pointer(pairs.whiteners, n * stride)
        whitening.clear_moments(d, 0.0, moments)
        while position < significant_count:
            pair = significant[np.uintp(position)]
            overlap, star = _decode_pair(pairs.codes, pair)
            if overlap != n:
                break
            weight, values = (
                simd.load_scalar(batches.weights, start + star),
                get_pointer(batches.values, (start + star) * d),
            )
            responsibility = simd.load_lanes(pairs.densities, pair * WIDTH) * weight
            whitening.add_moments(d, values, get_pointer(blocks, block), whitener, responsibility, moments)
            position += 1
        whitening.backpropagate_moments(d, moments, whitener, get_pointer(gradient, block))


@compile_inline
def _count_below(magnitudes: FloatArray, row: int, capacity: int, limit: float) -> int:
    mask = 0
    for star in range(0, capacity, WIDTH):
        mask |= simd.mask_below(simd.load_lanes(magnitudes, row + star), limit) << star
    return int(simd.count_trailing_zeros(~mask))
