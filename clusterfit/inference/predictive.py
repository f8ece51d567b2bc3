"""The posterior predictive check, which compares the catalog with replicas drawn from the fitted model."""

from dataclasses import dataclass, replace

import numpy as np

from clusterfit.arrays import FloatArray
from clusterfit.model.likelihood.population import Population
from clusterfit.model.model import Model
from clusterfit.model.replicas import draw_replicas
from clusterfit.order_statistics import compute_quantiles

_STARS_PER_DRAW, _MIN_REPLICA_STARS, _REPLICA_COUNT = 1000, 100, 200
_BRIGHT_STAR_COUNT = 8
_MIN_PROBABLE_PRIOR = 0.7  # defines the most probable members; lowered, if necessary, to include the top 1%
_COLOUR_QUANTILES = np.array([0.1, 0.35, 0.65, 0.9])
_MAGNITUDE_QUANTILES = np.array([0.03, 0.1, 0.25, 0.5, 0.75])


@dataclass(frozen=True)
class PosteriorPredictiveCheck:
    """The check's statistics. Their names are keys of the saved summary.

    Attributes
    ----------
    p_value : float
        The fraction of replicas whose total variation distance from the model is at least the catalog's.
    misplaced : float
        The catalog's total variation distance in excess of the replicas' mean, as a fraction of the members.
    off_isochrone, bright_off_isochrone : float
        The weighted fraction of the most probable members that the isochrone does not explain; and of the brightest.
    """

    p_value: float
    misplaced: float
    off_isochrone: float
    bright_off_isochrone: float


def run_predictive_check(
    model: Model, populations: list[Population], p_isochrone: FloatArray, rng: np.random.Generator
) -> PosteriorPredictiveCheck:
    """Compare the members' colours with the replicas', in bins of magnitude."""
    features, colour, priors = model.features, model.features.main_colour, model.components.membership_priors
    weights = p_isochrone * features.has_main_colour
    magnitudes = features.values[:, 0]
    colours = features.imputed @ colour
    replicas = np.concatenate([_draw_members(model, population, rng) for population in populations])
    replicas = np.column_stack([replicas[:, 0], replicas @ colour])
    is_probable = priors >= min(_MIN_PROBABLE_PRIOR, compute_quantiles(priors, 0.99))
    # In a field even the most probable stars are often not members, so only the deficit counts.
    expected = priors if model.components.has_membership_priors else np.ones(len(priors))
    # The likelihood's weights keep a list's many faint field stars from outvoting its bright members.
    explained, expected = (model.components.weights * [p_isochrone, expected])[:, is_probable]
    off_isochrone = [
        float(max(1 - explained[:count].sum() / expected[:count].sum(), 0)) for count in (None, _BRIGHT_STAR_COUNT)
    ]
    if len(replicas) < _MIN_REPLICA_STARS or weights.sum() < 3:
        return PosteriorPredictiveCheck(0.0, 1.0, *off_isochrone)
    edges = compute_quantiles(replicas[:, 0], _MAGNITUDE_QUANTILES)
    star_bins, replica_bins = np.searchsorted(edges, magnitudes), np.searchsorted(edges, replicas[:, 0])
    probabilities, distance, null_distances = np.diff(np.r_[0, _COLOUR_QUANTILES, 1]), 0.0, np.zeros(_REPLICA_COUNT)
    for index in np.unique(replica_bins):
        is_in_bin, simulated = star_bins == index, replicas[replica_bins == index]
        trend = np.polynomial.Polynomial.fit(simulated[:, 0], simulated[:, 1], min(2, len(simulated) - 1))
        colour_edges = compute_quantiles(simulated[:, 1] - trend(simulated[:, 0]), _COLOUR_QUANTILES)
        colour_bins = np.searchsorted(colour_edges, colours[is_in_bin] - trend(magnitudes[is_in_bin]))
        counts = np.bincount(colour_bins, weights[is_in_bin], len(probabilities))
        distance += np.abs(counts - counts.sum() * probabilities).sum() / 2
        total = round(counts.sum())
        null_distances += (
            np.abs(rng.multinomial(total, probabilities, _REPLICA_COUNT) - total * probabilities).sum(axis=1) / 2
        )
    excess = max(distance - null_distances.mean(), 0) / weights.sum()
    return PosteriorPredictiveCheck(float(np.mean(null_distances >= distance)), float(excess), *off_isochrone)


def _draw_members(model: Model, population: Population, rng: np.random.Generator) -> FloatArray:
    """Draw members' features inside the cuts, each with the errors of a real star of similar magnitude."""
    density, features, selection = population.build_member_density(), model.features, model.selection
    if not density.weights.any():
        return features.values[:0]
    order, limits = np.argsort(features.values[:, 0]), np.array([selection.bright_limit, selection.faint_limit])
    density = replace(density, weights=density.weights / density.weights.sum())
    errors = np.sqrt(np.einsum("nii->ni", features.covariances[order]))
    values = draw_replicas(density, features.values[order, 0], errors, limits, _STARS_PER_DRAW, rng)
    return values[selection.mark_inside(values)]
