"""The mass of the catalog's members, and of the whole cluster."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from clusterfit.arrays import FloatArray, IntArray
from clusterfit.inference.mass.luminosity_function import StarCounts, Systems, convert_magnitudes_to_masses
from clusterfit.inference.mass.selection import compute_brighter_fractions
from clusterfit.inference.mass.slopes import CountModel
from clusterfit.model.likelihood.knots import EXTRAPOLATED_KNOT_COUNT
from clusterfit.model.terms.mass_function import MASS_SLOPE
from clusterfit.settings import OPEN_LIMIT

_SYSTEM_MASS_SCATTER = 0.2  # fractional, at one magnitude, since a companion may or may not be there
_UNOBSERVED_SLOPE_SIGMA = 0.4  # empirical: the scatter of the slope at masses that were not observed
_MASS_SCALE_ERROR = 0.03  # fractional, of the models' mass at a given luminosity


@dataclass(frozen=True, eq=False)
class MassFunctionDraws:
    """Draws of the mass function.

    Attributes
    ----------
    indices : (n,)
        Each draw's isochrone.
    shapes : (2, n)
        The slope and turnover.
    slope_changes : (n,)
        Added to the slope below the complete range.
    """

    indices: IntArray
    shapes: FloatArray
    slope_changes: FloatArray


@dataclass(frozen=True, eq=False)
class MassDraws:
    """Draws of the `observed` mass, the whole `cluster`'s, and its mean `per_system`, in solar masses."""

    observed: FloatArray
    cluster: FloatArray
    per_system: FloatArray


def draw_slope_changes(slopes: FloatArray, deviates: FloatArray, rng: np.random.Generator) -> FloatArray:
    """Draw the change from the measured `slopes` to the slope below the complete range, from standard `deviates`.

    A slope that departs from the initial mass function's need not do so at masses that were not observed. The two
    departures have a correlation that is uniform from 0 to 1.
    """
    correlations = rng.random(len(slopes))
    independent = np.sqrt(1 - correlations**2) * _UNOBSERVED_SLOPE_SIGMA * deviates
    return (correlations - 1) * (slopes - MASS_SLOPE.prior.mean) + independent


def draw_masses(
    model: CountModel,
    complete_bins: slice,
    isochrones: Sequence[Systems],
    draws: MassFunctionDraws,
    overdispersion: float,
    rng: np.random.Generator,
) -> MassDraws:
    """Draw the masses, one for each of `draws`.

    Stars are counted in `complete_bins`, and in the brighter bins unless the sample was cut. The mass function supplies
    the rest, but never less than the catalog has there.
    """
    observed, complete, indices = model.observed, model.select_bins(complete_bins), draws.indices
    is_cut, bins = np.array([systems.may_lack_bright_stars for systems in isochrones]), np.arange(len(observed.counts))
    is_counted = (bins < complete_bins.stop) & ((bins >= complete_bins.start) | ~is_cut[indices, None])
    counted, uncounted = (
        _draw_binned_masses(observed, model.system_masses[indices] * mask, rng) for mask in (is_counted, ~is_counted)
    )
    # The normalization has the noise of a Poisson number with the same Fisher information.
    effective_count = complete.observed.squares.sum() / overdispersion + 0.5
    totals = complete.observed.counts.sum() * rng.gamma(effective_count, 1 / effective_count, len(indices))
    normalizations = totals / complete.compute_rates(draws.shapes, indices).sum(axis=1)
    moments, (bright, faint) = np.zeros((3, len(indices))), complete.observed.edges[[0, -1]]
    for index, systems in enumerate(isochrones):
        limits, is_drawn = np.array([bright if is_cut[index] else -OPEN_LIMIT, faint]), indices == index
        terms, min_mass = systems.segment_terms, convert_magnitudes_to_masses(systems.population, faint)
        log_factors = (systems.shape - draws.shapes[:, is_drawn].T) @ terms
        log_factors -= draws.slope_changes[is_drawn, None] * np.minimum(terms[0] - np.log(min_mass), 0)
        moments[:, is_drawn] = _sum_missing_moments(systems, limits) @ np.exp(log_factors).T
    missing_counts, missing_masses, variances = normalizations * moments
    masses = counted + np.maximum(_draw_positive(missing_masses, variances, rng), uncounted)
    counts = is_counted @ observed.counts + np.maximum(missing_counts, ~is_counted @ observed.counts)
    scales = rng.lognormal(0, _MASS_SCALE_ERROR, len(indices))
    return MassDraws(scales * (counted + uncounted), scales * masses, scales * masses / (counts + 1e-9))


def _draw_binned_masses(observed: StarCounts, system_masses: FloatArray, rng: np.random.Generator) -> FloatArray:
    """Draw the members' total mass, given each row of the bins' mean `system_masses` (n, n_bins)."""
    variances = system_masses**2 @ (observed.counts * (1 + _SYSTEM_MASS_SCATTER**2) - observed.squares)
    return _draw_positive(system_masses @ observed.counts, variances, rng)


def _sum_missing_moments(systems: Systems, limits: FloatArray) -> FloatArray:
    """Sum mass to the powers 0, 1 and 2 over each segment's systems outside `limits` or the cuts, (3, n_segments).

    Primaries below the grid's lowest mass are not counted.
    """
    powers, multipliers = np.arange(3)[:, None], 1 + systems.lanes.mass_ratios
    counted = np.diff(compute_brighter_fractions(systems.cells, limits), axis=0)[0]
    missing = np.ones((len(systems.segment_masses), len(multipliers)))
    missing[systems.observable_segments] -= counted.reshape(-1, len(multipliers)) * systems.retained_fractions
    missing[:EXTRAPOLATED_KNOT_COUNT] = 0
    return (
        systems.segment_counts
        * systems.segment_masses**powers
        * (multipliers**powers * systems.lane_fractions @ missing.T)
    )


def _draw_positive(means: FloatArray, variances: FloatArray, rng: np.random.Generator) -> FloatArray:
    """Draw from gamma distributions, which are nearly normal unless a mean is close to 0."""
    scales = (variances + 1e-30) / (means + 1e-15)
    return np.asarray(rng.gamma(means / scales, scales))
