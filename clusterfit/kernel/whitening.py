"""Whitening of a block of Gaussians, and the gradient of a log-density with respect to the block.

A whitener is the inverse Cholesky factor of a covariance, as a packed lower triangle followed by the Gaussian's
normalization. Moments are weighted sums of whitened residuals and their products, in the layout of a block.
"""

from clusterfit.kernel.blocks import count_block_fields, get_triangle_index
from clusterfit.kernel.simd.unrolling import TracedLanes, TracedMemory, sum_terms, unroll_function

_MIN_VARIANCE = 1e-7  # mag^2; keeps a float32 Cholesky pivot positive


@unroll_function
def compute_whitener(d: int, block: TracedMemory, noise: TracedMemory, scale: TracedLanes, out: TracedMemory) -> None:
    """Store in `out` the whitener of the block's covariance plus `noise`, with its normalization times `scale`."""
    factor: dict[tuple[int, int], TracedLanes] = {}
    whitener: dict[tuple[int, int], TracedLanes] = {}
    normalization = block[0] * scale
    for i in range(d):
        for j in range(i + 1):
            remainder = block[1 + d + get_triangle_index(i, j)] + noise.load_scalar(get_triangle_index(i, j))
            for k in range(j):
                remainder -= factor[i, k] * factor[j, k]
            if j < i:
                factor[i, j] = remainder * whitener[j, j]
        whitener[i, i] = remainder.compute_inverse_sqrt(_MIN_VARIANCE)
        normalization *= whitener[i, i]
        for j in range(i):
            whitener[i, j] = sum_terms([factor[i, k] * whitener[k, j] for k in range(j, i)]) * (whitener[i, i] * -1)
    for (i, j), entry in whitener.items():
        out[get_triangle_index(i, j)] = entry
    out[get_triangle_index(d, 0)] = normalization


def _whiten_residual(d: int, star: TracedMemory, block: TracedMemory, whitener: TracedMemory) -> list[TracedLanes]:
    offsets = [star.load_scalar(i) - block[1 + i] for i in range(d)]
    return [sum_terms([whitener[get_triangle_index(i, j)] * offsets[j] for j in range(i + 1)]) for i in range(d)]


@unroll_function
def compute_chi2(d: int, star: TracedMemory, block: TracedMemory, whitener: TracedMemory) -> TracedLanes:
    return sum_terms([offset * offset for offset in _whiten_residual(d, star, block, whitener)])


@unroll_function
def clear_moments(d: int, zero: TracedLanes, moments: TracedMemory) -> None:
    for field in range(count_block_fields(d)):
        moments[field] = zero


@unroll_function
def add_moments(
    d: int,
    star: TracedMemory,
    block: TracedMemory,
    whitener: TracedMemory,
    responsibility: TracedLanes,
    moments: TracedMemory,
) -> None:
    whitened = _whiten_residual(d, star, block, whitener)
    moments[0] += responsibility
    for i in range(d):
        weighted = responsibility * whitened[i]
        moments[1 + i] += weighted
        for j in range(i + 1):
            moments[1 + d + get_triangle_index(i, j)] += weighted * whitened[j]


@unroll_function
def backpropagate_moments(d: int, moments: TracedMemory, whitener: TracedMemory, gradient: TracedMemory) -> None:
    """Add the gradient that `moments` imply.

    With whitener A, it is A' m1 for the mean and A' (m2 - m0) A / 2 for the covariance.
    """

    def get_second_moment(i: int, j: int) -> TracedLanes:
        moment = moments[1 + d + get_triangle_index(max(i, j), min(i, j))]
        return moment - moments[0] if i == j else moment

    gradient[0] += moments[0]
    for j in range(d):
        gradient[1 + j] += sum_terms([whitener[get_triangle_index(k, j)] * moments[1 + k] for k in range(j, d)])
        column = {
            i: sum_terms([get_second_moment(i, k) * whitener[get_triangle_index(k, j)] for k in range(j, d)])
            for i in range(j, d)
        }
        for i in range(j, d):
            entry = sum_terms([whitener[get_triangle_index(k, i)] * column[k] for k in range(i, d)])
            # A packed off-diagonal entry represents two entries of the matrix.
            gradient[1 + d + get_triangle_index(i, j)] += entry * 0.5 if i == j else entry
