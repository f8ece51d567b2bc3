"""A cell's covariance, from its extents and the terms' variances, and the gradient in those."""

from clusterfit.kernel.blocks import get_triangle_index
from clusterfit.kernel.simd.unrolling import TracedMemory, sum_terms, unroll_function

# A cell's variance over its squared extent. They exceed a uniform distribution's 1/12, so that neighbours sum smoothly.
MASS_EXTENT_VARIANCE, RATIO_EXTENT_VARIANCE = 0.28, 0.15
# Indices of the variances. The first four multiply the matrices of `ObservableBasis.unit_covariances`.
BAND, COLOUR, NOISE, MAGNITUDE_COLOUR, ACHROMATIC, EXTINCTION = range(6)


@unroll_function
def fill_covariance(
    d: int,
    mass_extent: TracedMemory,
    ratio_extent: TracedMemory,
    variances: TracedMemory,
    unit_covariances: TracedMemory,
    extinction_vector: TracedMemory,
    block: TracedMemory,
) -> None:
    size = get_triangle_index(d, 0)
    for i in range(d):
        mass, ratio = mass_extent[i] * MASS_EXTENT_VARIANCE, ratio_extent[i] * RATIO_EXTENT_VARIANCE
        extinction = variances[EXTINCTION] * extinction_vector.load_scalar(i)
        for j in range(i + 1):
            entry = get_triangle_index(i, j)
            terms = [mass * mass_extent[j], ratio * ratio_extent[j], extinction * extinction_vector.load_scalar(j)]
            kinds = (
                (BAND, COLOUR, NOISE) if j else (BAND, COLOUR, NOISE, MAGNITUDE_COLOUR)
            )  # only feature 0 is a magnitude
            terms += [variances[k] * unit_covariances.load_scalar(k * size + entry) for k in kinds]
            block[1 + d + entry] = sum_terms(terms + [variances[ACHROMATIC]] * (i == 0))


@unroll_function
def backpropagate_covariance(
    d: int,
    block_gradient: TracedMemory,
    mass_extent: TracedMemory,
    ratio_extent: TracedMemory,
    unit_covariances: TracedMemory,
    extinction_vector: TracedMemory,
    mass_gradient: TracedMemory,
    ratio_gradient: TracedMemory,
    extinction_gradient: TracedMemory,
    variance_gradient: TracedMemory,
) -> None:
    """Fill the last four arguments. The gradients in the three vectors are for a unit variance along each."""
    entries = [block_gradient[1 + d + k] for k in range(get_triangle_index(d, 0))]
    for i in range(d):
        row = [entries[get_triangle_index(max(i, j), min(i, j))] * (2 if i == j else 1) for j in range(d)]
        mass_gradient[i] = sum_terms([row[j] * mass_extent[j] for j in range(d)])
        ratio_gradient[i] = sum_terms([row[j] * ratio_extent[j] for j in range(d)])
        extinction_gradient[i] = sum_terms([row[j] * extinction_vector.load_scalar(j) for j in range(d)])
    for k in BAND, COLOUR, NOISE, MAGNITUDE_COLOUR:
        products = [entry * unit_covariances.load_scalar(k * len(entries) + i) for i, entry in enumerate(entries)]
        variance_gradient[k] = sum_terms(products)
    variance_gradient[ACHROMATIC] = entries[0]
