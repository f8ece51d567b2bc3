"""The posterior of the mass function's slope and turnover, on a grid, given each of several isochrones."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from clusterfit.arrays import FloatArray, IntArray
from clusterfit.inference.mass.luminosity_function import PredictedCounts, StarCounts, Systems
from clusterfit.model.parameters import Parameter

_NODE_COUNTS, _MAX_PASSES = (36, 24), 5  # of the grid in the slope and the turnover; of its refinement
_TAIL_PROBABILITY = 1e-4  # on each side, which a refinement excludes
_MIN_OCCUPIED_FRACTION = 0.45  # of each axis, for the grid to resolve the posterior


@dataclass(frozen=True, eq=False)
class CountModel:
    """The observed counts, and the predictions of several isochrones.

    Attributes
    ----------
    observed : StarCounts
    counts, system_masses : (n_isochrones, n_bins)
    terms : (2, n_isochrones, n_bins)
        Those of `PredictedCounts`.
    reference_shape : (2,)
        The slope and turnover of `counts`.
    """

    observed: StarCounts
    counts: FloatArray
    system_masses: FloatArray
    terms: FloatArray
    reference_shape: FloatArray

    @classmethod
    def from_systems(cls, observed: StarCounts, isochrones: Sequence[Systems]) -> CountModel:
        """Predict the counts of `isochrones`, which share one reference shape."""
        rows = [PredictedCounts.from_systems(systems, observed.edges) for systems in isochrones]
        counts, masses = np.array([row.counts for row in rows]), np.array([row.system_masses for row in rows])
        return cls(observed, counts, masses, np.stack([row.terms for row in rows], axis=1), isochrones[0].shape)

    def select_bins(self, bins: slice) -> CountModel:
        counts, masses, terms = (array[..., bins] for array in (self.counts, self.system_masses, self.terms))
        return CountModel(self.observed.select_bins(bins), counts, masses, terms, self.reference_shape)

    def compute_rates(self, shapes: FloatArray, isochrones: IntArray) -> FloatArray:
        """Return the counts (n, n_bins) for the slopes and turnovers `shapes` (2, n) on `isochrones` (n,)."""
        offsets = shapes - self.reference_shape[:, None]
        return self.counts[isochrones] * np.exp(-(offsets[:, :, None] * self.terms[:, isochrones]).sum(axis=0))

    def compute_log_likelihoods(self, slopes: FloatArray, turnovers: FloatArray) -> FloatArray:
        """Return the multinomial log-likelihood, (n_isochrones, n_slopes, n_turnovers), up to a constant in each."""
        counts, axes = self.observed.squares, zip((slopes, turnovers), self.reference_shape, self.terms, strict=True)
        first, second = ((reference - nodes)[:, None] * terms[:, None] for nodes, reference, terms in axes)
        totals = (np.exp(first) * (self.counts * self.observed.weights)[:, None]) @ np.exp(second).mT
        return (first @ counts)[:, :, None] + (second @ counts)[:, None] - counts.sum() * np.log(totals + 1e-300)

    def estimate_overdispersion(self, shapes: FloatArray, isochrones: IntArray) -> float:
        """Return the factor by which the counts' variance about the best of `shapes` exceeds Poisson's, or else 1.

        One standard deviation of the deviance is subtracted, so that chance alone seldom widens an interval.
        """
        counts, rates = self.observed.squares, self.compute_rates(shapes, isochrones) * self.observed.weights
        expected = rates * (counts.sum() / rates.sum(axis=1, keepdims=True))
        deviance = 2 * (np.log((counts + 1e-9) / (expected + 1e-9)) @ counts).min()
        degrees_of_freedom = max(len(counts) - 3, 1)
        return float(max((deviance - np.sqrt(2 * degrees_of_freedom)) / degrees_of_freedom, 1))


def draw_shapes(
    model: CountModel,
    parameters: Sequence[Parameter],
    isochrones: IntArray,
    rng: np.random.Generator,
    overdispersion: float = 1.0,
) -> FloatArray:
    """Draw the slope and turnover, (2, n), given each of `isochrones` (n,). `parameters` hold their priors.

    Each isochrone's posterior is normalized alone, so that the counts cannot favour one isochrone over another.
    """
    ranges = np.array([(p.prior.low, p.prior.high) for p in parameters])
    sizes = [1 if p.prior.is_fixed else size for p, size in zip(parameters, _NODE_COUNTS, strict=True)]
    for _ in range(_MAX_PASSES):
        edges = [np.linspace(ends[0], ends[1], size + 1) for ends, size in zip(ranges, sizes, strict=True)]
        nodes = [(axis[1:] + axis[:-1]) / 2 for axis in edges]
        slope_prior, turnover_prior = map(_evaluate_log_prior, parameters, nodes, strict=True)
        log_posteriors = model.compute_log_likelihoods(*nodes) / overdispersion + slope_prior[:, None] + turnover_prior
        posteriors = np.exp((log_posteriors - log_posteriors.max(axis=(1, 2), keepdims=True)).clip(-60))
        posteriors /= posteriors.sum(axis=(1, 2), keepdims=True)
        joint, previous_widths = posteriors.mean(axis=0), np.ptp(ranges, axis=1)
        ranges = np.array(
            [_find_occupied_range(edges[0], joint.sum(axis=1)), _find_occupied_range(edges[1], joint.sum(axis=0))]
        )
        if (np.ptp(ranges, axis=1) >= _MIN_OCCUPIED_FRACTION * previous_widths).all():
            break
    # Each isochrone's probabilities sum to 1, so one cumulative sum serves them all.
    nodes_drawn = np.searchsorted(posteriors.cumsum(), isochrones + rng.uniform(1e-9, 1 - 1e-9, len(isochrones)))
    indices = np.unravel_index(nodes_drawn, posteriors.shape)[1:]
    return np.array(
        [axis[i] + rng.random(len(i)) * (axis[1] - axis[0]) for axis, i in zip(edges, indices, strict=True)]
    )


def _evaluate_log_prior(parameter: Parameter, values: FloatArray) -> FloatArray:
    if parameter.prior.is_fixed:
        return np.zeros(len(values))
    return np.interp(values, parameter.density.nodes, parameter.density.log_densities)


def _find_occupied_range(edges: FloatArray, probabilities: FloatArray) -> FloatArray:
    """Return the edges that enclose all but the tails of `probabilities`, with a margin of one bin."""
    first, last = np.searchsorted(probabilities.cumsum(), [_TAIL_PROBABILITY, 1 - _TAIL_PROBABILITY])
    return edges[[max(first - 1, 0), min(last + 2, len(edges) - 1)]]
