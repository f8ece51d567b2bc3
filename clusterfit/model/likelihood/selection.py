"""The selection function: the cells' weight inside the sample's cuts, and the probability that no star lies beyond.

The hypotheses are that no candidate cut was applied, that each alone was, and that all were.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from clusterfit.arrays import FloatArray, IntArray
from clusterfit.kernel.blocks import count_block_fields, pack_lower_triangle
from clusterfit.kernel.jit import compile_inline, compile_internal
from clusterfit.kernel.simd import WIDTH
from clusterfit.kernel.simd import lanes as simd
from clusterfit.kernel.simd.unrolling import TracedLanes, TracedMemory, get_pointer, sum_terms, unroll_function
from clusterfit.model.likelihood.cells import Cells
from clusterfit.preprocess.selection import Selection

_LOGIT_LINEAR, _LOGIT_CUBIC = 1.5976, 0.070566  # Page's (1977) logistic approximation of the normal CDF, within 2e-4
_MAX_SIGMAS = 5.0  # a cell farther from a cut lies wholly on one side of it
_RETAINED_EXPONENT = 2.0  # the prior probability that a cut retains under a fraction f of the stars is f to this power
_MIN_LOSS = 1e-4  # stars removed for each one retained; keeps a logarithm finite
# A floor on a normalization, as a fraction of all cells' weight. Without it, a model that lies beyond a cut could be
# scaled up until its tails fit.
_MIN_OBSERVABLE_FRACTION = 2e-5


class PackedCuts(NamedTuple):
    """Half-spaces that contain every star. The first `known_count` were applied; each of the rest may have been.

    Attributes
    ----------
    forms : (n_cuts, n_fields)
        The linear forms that project a block's mean and covariance on each cut's normal.
    limits, noise : (n_cuts,)
        Each cut's position along its normal, and a star's variance there.
    log_priors : (n_hypotheses,)
    member_count : float
        The expected weighted number of members.
    """

    forms: FloatArray
    limits: FloatArray
    noise: FloatArray
    known_count: int
    log_priors: FloatArray
    member_count: float


class SelectionState(NamedTuple):
    """The selection at one point.

    Attributes
    ----------
    inside : (n_segments, n_cuts, 3, WIDTH)
        Each cell's fraction inside the cut, its distance in sigmas, and 1 / sigma.
    near_offsets : (n_segments * n_cuts,)
        The offsets in `inside` of the segments that are near a cut.
    normalizations, gradient, probabilities : (n_hypotheses,)
        The weight that each hypothesis retains, the log-likelihood's gradient in it, and its posterior probability.
    """

    inside: FloatArray
    near_offsets: IntArray
    normalizations: FloatArray
    gradient: FloatArray
    probabilities: FloatArray


def pack_cuts(selection: Selection, member_count: float) -> PackedCuts:
    normals = np.array([cut.normal for cut in selection.cuts])
    limits, noise = np.array([[cut.limit for cut in selection.cuts], [cut.noise for cut in selection.cuts]], np.float32)
    products = normals[:, :, None] * normals[:, None] * (2 - np.eye(normals.shape[1]))
    forms = np.column_stack([0 * limits, normals, pack_lower_triangle(products)]).astype(np.float32, order="C")
    return PackedCuts(
        forms, limits, noise, len(selection.known_cuts), np.log(selection.hypothesis_priors), member_count
    )


@compile_internal
def allocate_selection(cells: Cells, cuts: PackedCuts) -> SelectionState:
    count, inside = len(cuts.log_priors), np.empty((len(cells.blocks), len(cuts.limits), 3, WIDTH), np.float32)
    near_offsets = np.empty(len(cells.blocks) * len(cuts.limits), np.intp)
    return SelectionState(inside, near_offsets, np.empty(count), np.empty(count), np.empty(count))


@unroll_function
def _project_mean(d: int, form: TracedMemory, block: TracedMemory) -> TracedLanes:
    return sum_terms([form.load_scalar(field) * block[field] for field in range(1, 1 + d)])


@unroll_function
def _project_variance(d: int, form: TracedMemory, block: TracedMemory) -> TracedLanes:
    return sum_terms([form.load_scalar(field) * block[field] for field in range(1 + d, count_block_fields(d))])


@unroll_function
def _backpropagate_projection(
    d: int, form: TracedMemory, d_mean: TracedLanes, d_variance: TracedLanes, gradient: TracedMemory
) -> None:
    for field in range(1, count_block_fields(d)):
        gradient[field] += form.load_scalar(field) * (d_mean if field <= d else d_variance)


@compile_inline
def _intersect_cut(inside: FloatArray, segment: int, cut: int, fraction: Any) -> Any:
    """Return the smaller of `fraction` and the fraction inside `cut`. A thin cell meets one cut at most."""
    other = simd.load_lanes(inside, (segment * inside.shape[1] + cut) * 3 * WIDTH)
    return simd.select_below(other, fraction, other, fraction)


@compile_inline
def _intersect_cuts(inside: FloatArray, segment: int, first: int, end: int, fraction: Any) -> Any:
    for cut in range(first, end):
        fraction = _intersect_cut(inside, segment, cut, fraction)
    return fraction


@compile_inline
def _compute_inside_fractions(
    first: int, end: int, d: int, blocks: FloatArray, cuts: PackedCuts, state: SelectionState
) -> None:
    """Fill `state.inside`. The cells near a cut are finished in two more passes, which the processor can pipeline."""
    fields, cut_count, inside, near_count = blocks.shape[1], len(cuts.forms), state.inside, 0
    for cut in range(cut_count):
        form = get_pointer(cuts.forms, cut * fields)
        limit, noise = simd.load_scalar(cuts.limits, cut), simd.load_scalar(cuts.noise, cut)
        for segment in range(first, end):
            block, offset = get_pointer(blocks, segment * fields * WIDTH), (segment * cut_count + cut) * 3 * WIDTH
            distance, variance = _project_mean(d, form, block) - limit, _project_variance(d, form, block) + noise
            if simd.mask_below(distance * distance, _MAX_SIGMAS**2 * variance):
                simd.store_lanes(inside, offset + WIDTH, distance)
                simd.store_lanes(inside, offset + 2 * WIDTH, variance)
                state.near_offsets[np.uintp(near_count)] = offset
                near_count += 1
            else:
                simd.store_lanes(inside, offset, simd.select_below(distance, 0.0, 0.0, 1.0))
                simd.store_lanes(inside, offset + 2 * WIDTH, simd.broadcast_scalar(0.0))
    for index in range(np.uintp(near_count)):
        offset = state.near_offsets[index]
        inverse_sigma = 1.0 / simd.sqrt(simd.load_lanes(inside, offset + 2 * WIDTH))
        z = simd.load_lanes(inside, offset + WIDTH) * inverse_sigma
        simd.store_lanes(inside, offset, z * (_LOGIT_LINEAR + _LOGIT_CUBIC * z * z))
        simd.store_lanes(inside, offset + WIDTH, z)
        simd.store_lanes(inside, offset + 2 * WIDTH, inverse_sigma)
    for index in range(np.uintp(near_count)):
        logit = simd.load_lanes(inside, state.near_offsets[index])
        odds_against = simd.exp(0.0 - simd.select_below(logit, -20.0, -20.0, logit))
        simd.store_lanes(inside, state.near_offsets[index], 1.0 / (1.0 + odds_against))


@compile_internal
def apply_selection(first: int, end: int, d: int, cells: Cells, cuts: PackedCuts, state: SelectionState) -> float:
    """Fill `state`, and return the log-probability that the regions beyond the candidate cuts are empty."""
    blocks, inside, forms, known_count = cells.blocks, state.inside, cuts.forms, cuts.known_count
    fields, cut_count, last, sums = blocks.shape[1], len(forms), len(state.normalizations) - 1, simd.allocate_scratch()
    for hypothesis in range(last + 1):
        sums[hypothesis] = simd.broadcast_scalar(0.0)
    total_weight = simd.broadcast_scalar(0.0)
    _compute_inside_fractions(first, end, d, blocks, cuts, state)
    for segment in range(first, end):
        weight = simd.load_lanes(blocks, segment * fields * WIDTH)
        known = _intersect_cuts(inside, segment, 0, known_count, simd.broadcast_scalar(1.0))
        sums[0], total_weight = sums[0] + weight * known, total_weight + weight
        inner = known
        for cut in range(known_count, cut_count):
            fraction = _intersect_cut(inside, segment, cut, known)
            sums[1 + cut - known_count] += weight * fraction
            inner = simd.select_below(fraction, inner, fraction, inner)
        sums[last] += weight * inner
    for hypothesis in range(last + 1):
        floor = _MIN_OBSERVABLE_FRACTION * simd.reduce_sum(total_weight)
        state.normalizations[hypothesis] = simd.reduce_sum(sums[hypothesis]) + floor + 1e-12
    return _marginalize_hypotheses(cuts, state)


@compile_inline
def _count_cuts(hypothesis: int, hypothesis_count: int) -> int:
    """Return how many cuts must each lie exactly where the stars end. The last hypothesis counts as two."""
    return 2 if hypothesis == hypothesis_count - 1 else min(hypothesis, 1)


@compile_inline
def _marginalize_hypotheses(cuts: PackedCuts, state: SelectionState) -> float:
    """Sum over the hypotheses. In each, uncut regions are empty by chance, and a cut lies where the stars end."""
    n, sums, gradient, posterior = cuts.member_count, state.normalizations, state.gradient, state.probabilities
    uncut, inner, maximum = sums[0], sums[-1], -np.inf
    for h in range(len(sums)):
        loss = max(uncut - sums[h], 0.0) / inner + _MIN_LOSS
        posterior[h] = cuts.log_priors[h] + n * math.log(inner / sums[h]) - _RETAINED_EXPONENT * math.log1p(loss)
        posterior[h] += _count_cuts(h, len(sums)) * math.log(_RETAINED_EXPONENT * loss / (1 + n * loss))
        maximum, gradient[h] = max(maximum, posterior[h]), 0.0
    total = 0.0
    for h in range(len(sums)):
        posterior[h] = math.exp(posterior[h] - maximum)
        total += posterior[h]
    for h in range(len(sums)):
        posterior[h] /= total
        loss = max(uncut - sums[h], 0.0) / inner + _MIN_LOSS
        d_log_probability = _count_cuts(h, len(sums)) / (loss * (1 + n * loss)) - _RETAINED_EXPONENT / (1 + loss)
        d_loss = posterior[h] * d_log_probability / inner
        gradient[0] += d_loss
        gradient[h] -= d_loss + posterior[h] * n / sums[h]
        gradient[-1] += posterior[h] * n / inner - (loss - _MIN_LOSS) * d_loss
    return maximum + math.log(total)


@compile_internal
def backpropagate_selection(
    first: int, end: int, d: int, cells: Cells, cuts: PackedCuts, state: SelectionState
) -> None:
    """Add to the cells' gradient what the gradient in the normalizations implies."""
    inside, forms, known_count, upstream = state.inside, cuts.forms, cuts.known_count, state.gradient
    fields, cut_count, d_fractions = cells.blocks.shape[1], len(forms), simd.allocate_scratch()
    for segment in range(first, end):
        block = segment * fields * WIDTH
        known = _intersect_cuts(inside, segment, 0, known_count, simd.broadcast_scalar(1.0))
        weight = simd.load_lanes(cells.blocks, block)
        inner = _intersect_cuts(inside, segment, known_count, cut_count, known)
        d_weight = upstream[0] * known + upstream[-1] * inner
        d_known = upstream[0] + simd.select_below(inner, known, 0.0, upstream[-1])
        for cut in range(known_count, cut_count):
            fraction = simd.load_lanes(inside, (segment * cut_count + cut) * 3 * WIDTH)
            d_sum = upstream[1 + cut - known_count]
            d_weight += d_sum * simd.select_below(fraction, known, fraction, known)
            d_known += simd.select_below(fraction, known, 0.0, d_sum)
            d_fraction = d_sum + simd.select_below(inner, fraction, 0.0, upstream[-1])
            d_fractions[cut] = simd.select_below(fraction, known, d_fraction, 0.0)
        simd.accumulate_lanes(cells.gradient, block, weight * d_weight)
        for cut in range(cut_count):
            offset = (segment * cut_count + cut) * 3 * WIDTH
            if simd.load_scalar(inside, offset + 2 * WIDTH) == 0:
                continue
            fraction, z = simd.load_lanes(inside, offset), simd.load_lanes(inside, offset + WIDTH)
            inverse_sigma = simd.load_lanes(inside, offset + 2 * WIDTH)
            d_fraction = simd.select_below(known, fraction, 0.0, d_known) if cut < known_count else d_fractions[cut]
            d_z = weight * d_fraction * fraction * (1.0 - fraction) * (_LOGIT_LINEAR + 3 * _LOGIT_CUBIC * z * z)
            d_mean = simd.select_below(z * z, 2 * _MAX_SIGMAS**2, d_z * inverse_sigma, 0.0)
            form, d_block = get_pointer(forms, cut * fields), get_pointer(cells.gradient, block)
            _backpropagate_projection(d, form, d_mean, -0.5 * d_mean * z * inverse_sigma, d_block)
