"""Measure the mass function, binaries and mass, given the isochrone's posterior.

The first stage tempers the likelihood and frees the completeness, so that the luminosity function cannot decide the
age. That also discards what the stars say about their masses. This stage recovers it, and nothing flows back.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from clusterfit.arrays import FloatArray, IntArray
from clusterfit.inference.estimates import compute_estimate, compute_prior_fraction, propagate_prior_fraction
from clusterfit.inference.mass.binary_distributions import measure_binary_distributions
from clusterfit.inference.mass.binary_fraction import fit_binaries
from clusterfit.inference.mass.complete_range import find_complete_range
from clusterfit.inference.mass.luminosity_function import (
    Lanes,
    StarCounts,
    Systems,
    convert_magnitudes_to_masses,
    divide_magnitudes,
)
from clusterfit.inference.mass.selection import list_applied_cuts
from clusterfit.inference.mass.slopes import CountModel, draw_shapes
from clusterfit.inference.mass.total_mass import MassDraws, MassFunctionDraws, draw_masses, draw_slope_changes
from clusterfit.model.labels import get_label
from clusterfit.model.likelihood.population import Population
from clusterfit.model.model import Model
from clusterfit.model.parameters import make_parameter
from clusterfit.model.terms.mass_function import MASS_SLOPE, MASS_TURNOVER
from clusterfit.order_statistics import compute_weighted_quantiles
from clusterfit.result.summary import MAIN_PARAMETERS, Binaries, Estimate, MassFunction

_SHAPE_NAMES = ("mass_slope", "mass_turnover")
_POWER_LAW = (
    make_parameter("observed_mass_slope", get_label("observed_mass_slope"), -6, 10),
    MASS_TURNOVER.fix_if(True, 0.0),
)
_BIN_WIDTH_MAG = 0.4
_DERIVED_DRAW_COUNT = 600
_MIN_MEMBERS_FOR_BINARIES = 5.0  # with fewer, the first stage's binary fraction stands
_MEMBERS_PER_MASS_BIN, _MAX_MASS_BINS = 80, 4  # of the binary fraction against primary mass


@dataclass(frozen=True, eq=False)
class MassMeasurement:
    """The second stage's results.

    Attributes
    ----------
    draws : dict of str to (n_points,)
        Those that replace the first stage's, for the parameters that are free.
    estimates : dict of str to Estimate
        Of the derived quantities.
    """

    draws: dict[str, FloatArray]
    estimates: dict[str, Estimate]
    masses: MassDraws
    mass_function: MassFunction
    binaries: Binaries | None


def measure_masses(
    model: Model,
    points: FloatArray,
    best: tuple[FloatArray, Population],
    isochrones: tuple[FloatArray, Sequence[Population]],
    p_member: FloatArray,
    rng: np.random.Generator,
) -> MassMeasurement:
    """Run the second stage.

    Parameters
    ----------
    model : Model
    points : (n_points, n_free)
        The first stage's posterior draws.
    best : tuple
        A representative point, and its population.
    isochrones : tuple
        A few of `points`, and their populations.
    p_member : (n_stars,)
    rng : numpy.random.Generator
    """
    (point, population), space, selection = best, model.space, model.selection
    values, magnitudes = model.convert_point(point), model.features.values[:, 0]
    shape = np.array([values[name] for name in _SHAPE_NAMES])
    cuts = list_applied_cuts(selection, int(population.cut_probabilities.argmax()))
    systems = Systems(population, Lanes.from_population(population), shape, values["binary_fraction"], cuts)
    limits = find_complete_range(systems, magnitudes, p_member, has_sharp_limit=space.fixed.get("fade") == 0)
    weights = p_member * ((magnitudes > limits[0]) & (magnitudes <= limits[1]))
    max_mass, min_mass = convert_magnitudes_to_masses(population, np.array(limits)).tolist()

    draws, binaries, fractions = {}, None, np.full(len(isochrones[1]), values["binary_fraction"])
    if "binary_fraction" in space.names and weights.sum() >= _MIN_MEMBERS_FOR_BINARIES:
        binary_fit = fit_binaries(model, point, limits, cuts)
        posterior = binary_fit.tabulate_posterior()
        draws["binary_fraction"] = posterior.compute_quantiles(rng.random(len(points)))
        fractions = posterior.compute_quantiles((rng.permutation(len(fractions)) + 0.5) / len(fractions))
        bin_count = int(np.clip(weights.sum() // _MEMBERS_PER_MASS_BIN, 1, _MAX_MASS_BINS))
        dividers = compute_weighted_quantiles(magnitudes, weights, np.arange(bin_count - 1, 0, -1) / bin_count)
        mass_edges = np.r_[min_mass, convert_magnitudes_to_masses(population, dividers), max_mass]
        binaries = measure_binary_distributions(binary_fit, mass_edges)

    drawn_systems = [
        Systems(
            drawn,
            systems.lanes,
            shape,
            fraction,
            list_applied_cuts(selection, _draw_index(drawn.cut_probabilities, rng)),
        )
        for drawn, fraction in zip(isochrones[1], fractions, strict=True)
    ]
    edges, bins = _divide_catalog(float(magnitudes.min()) - 1e-3, *limits, float(magnitudes.max()) + 1e-3)
    counts = CountModel.from_systems(StarCounts.from_stars(magnitudes, p_member, edges), drawn_systems)
    complete, parameters = counts.select_bins(bins), [space[name] for name in _SHAPE_NAMES]
    indices = _find_nearest_isochrones(model, points, isochrones[0], rng)
    shapes = draw_shapes(complete, parameters, indices, rng)
    sample = np.linspace(0, len(points) - 1, _DERIVED_DRAW_COUNT, dtype=int)
    if (overdispersion := complete.estimate_overdispersion(shapes[:, sample], indices[sample])) > 1:
        shapes = draw_shapes(complete, parameters, indices, rng, overdispersion)
    draws |= {name: row for name, row in zip(_SHAPE_NAMES, shapes, strict=True) if name in space.names}

    shapes, indices = shapes[:, sample], indices[sample]
    slopes = draw_shapes(complete, _POWER_LAW, indices, rng, overdispersion)[0]
    # A user's prior on the slope applies at every mass.
    deviates = rng.standard_normal(len(indices))
    slope_changes = draw_slope_changes(shapes[0], deviates, rng) * (parameters[0].prior == MASS_SLOPE.prior)
    masses = draw_masses(
        counts, bins, drawn_systems, MassFunctionDraws(indices, shapes, slope_changes), overdispersion, rng
    )
    inputs = [
        row / np.ptp(p.density.sigma_points) * 2
        for p, row in zip(parameters, shapes, strict=True)
        if not p.prior.is_fixed
    ]
    mass_prior_fraction = propagate_prior_fraction(np.log(masses.cluster + 1e-9), np.array([deviates, *inputs]))
    estimates = {
        "observed_mass_slope": compute_estimate(slopes, prior_fraction=compute_prior_fraction(_POWER_LAW[0], slopes)),
        "observed_mass": compute_estimate(masses.observed),
        "cluster_mass": compute_estimate(masses.cluster, prior_fraction=mass_prior_fraction),
    }
    band, member_count = model.features.observables[0], float(weights.sum())
    mass_function = MassFunction(band, *limits, min_mass, max_mass, member_count, overdispersion)
    return MassMeasurement(draws, estimates, masses, mass_function, binaries)


def _draw_index(probabilities: FloatArray, rng: np.random.Generator) -> int:
    return int(np.searchsorted(probabilities.cumsum()[:-1], rng.random()))


def _divide_catalog(*limits: float) -> tuple[FloatArray, slice]:
    """Return bins that span the catalog, and those of the complete range, which the two inner `limits` bound."""
    first, bright, faint, last = limits
    parts = [(min(first, bright), bright), (bright, faint), (faint, max(last, faint))]
    brighter, complete, fainter = (divide_magnitudes(*ends, _BIN_WIDTH_MAG) for ends in parts)
    return np.r_[brighter[:-1], complete, fainter[1:]], slice(len(brighter) - 1, len(brighter) + len(complete) - 2)


def _find_nearest_isochrones(
    model: Model, points: FloatArray, isochrone_points: FloatArray, rng: np.random.Generator
) -> IntArray:
    """Match each of `points` with the nearest of `isochrone_points`, so that the draws keep their correlations."""
    if not (is_main := np.isin(model.space.names, MAIN_PARAMETERS)).any():
        return rng.integers(len(isochrone_points), size=len(points))
    centre, scales = points[:, is_main].mean(axis=0), points[:, is_main].std(axis=0) + 1e-12
    queries, nodes = ((array[:, is_main] - centre) / scales for array in (points, isochrone_points))
    return np.asarray(np.argmax(queries @ nodes.T - 0.5 * (nodes**2).sum(axis=1), axis=1))
