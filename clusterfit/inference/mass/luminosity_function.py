"""The members' numbers in bins of magnitude: those observed, and those that a mass function predicts."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from clusterfit.arrays import FloatArray
from clusterfit.gaussian_mixture import GaussianMixture
from clusterfit.inference.mass.selection import compute_brighter_fractions, compute_inside_fractions, select_colour_cuts
from clusterfit.model.likelihood.population import Population
from clusterfit.model.mass_terms import compute_mass_terms
from clusterfit.preprocess.selection import SelectionCut

_MIN_RELATIVE_COUNT = 1e-6  # of a bin, which keeps the likelihood finite where the isochrone has no stars


@dataclass(frozen=True, eq=False)
class StarCounts:
    """The observed members in bins of magnitude.

    Attributes
    ----------
    edges : (n_bins + 1,)
    counts, squares : (n_bins,)
        The sums of the membership probabilities, and of their squares. The second is the Fisher information on the
        logarithm of the bin's rate.
    """

    edges: FloatArray
    counts: FloatArray
    squares: FloatArray

    @classmethod
    def from_stars(cls, magnitudes: FloatArray, p_member: FloatArray, edges: FloatArray) -> StarCounts:
        indices = np.searchsorted(edges, magnitudes)
        return cls(edges, *(np.bincount(indices, p, len(edges) + 1)[1:-1] for p in (p_member, p_member**2)))

    @property
    def weights(self) -> FloatArray:
        """Each bin's exponent in the Poisson likelihood, which is below 1 where membership is uncertain."""
        return (self.squares + 1e-9) / (self.counts + 1e-9)

    def select_bins(self, bins: slice) -> StarCounts:
        return StarCounts(self.edges[bins.start : bins.stop + 1], self.counts[bins], self.squares[bins])


@dataclass(frozen=True, eq=False)
class Lanes:
    """The cells of any one segment: their `mass_ratios`, and their `weights` among single stars or among binaries."""

    mass_ratios: FloatArray
    weights: FloatArray

    @classmethod
    def from_population(cls, population: Population) -> Lanes:
        mass_ratios = population.cell_mass_ratios[population.cell_segments == population.cell_segments[0]]
        counts, is_binary = (
            population.cell_system_counts.reshape(-1, len(mass_ratios)).sum(axis=0) + 1e-30,
            mass_ratios > 0,
        )
        return cls(mass_ratios, counts / np.where(is_binary, counts @ is_binary, counts @ ~is_binary))


@dataclass(frozen=True, eq=False)
class Systems:
    """The single and binary stars of one isochrone, before incompleteness and tempering.

    Attributes
    ----------
    population : Population
    lanes : Lanes
    shape : (2,)
        The slope and turnover of the reference mass function, to which `segment_counts` belong.
    binary_fraction : float
    cuts : list of SelectionCut
        Those that were applied to the sample.
    """

    population: Population
    lanes: Lanes
    shape: FloatArray
    binary_fraction: float
    cuts: Sequence[SelectionCut]

    @cached_property
    def cells(self) -> GaussianMixture:
        return self.population.build_member_density()

    @cached_property
    def segment_masses(self) -> FloatArray:
        knots = self.population.knot_masses
        return np.sqrt(knots[1:] * knots[:-1])

    @cached_property
    def segment_terms(self) -> FloatArray:
        return compute_mass_terms(self.segment_masses)

    @cached_property
    def segment_counts(self) -> FloatArray:
        spans = np.diff(np.log(self.population.knot_masses)).clip(0)
        return spans * np.exp(([1, 0] - self.shape) @ self.segment_terms)

    @cached_property
    def lane_fractions(self) -> FloatArray:
        """The fraction of a segment's systems in each of its cells."""
        return self.lanes.weights * np.where(self.lanes.mass_ratios > 0, self.binary_fraction, 1 - self.binary_fraction)

    @cached_property
    def observable_segments(self) -> slice:
        """Those that have cells. The rest are far fainter than the catalog's limit."""
        return slice(self.population.cell_segments[0], None)

    @cached_property
    def retained_fractions(self) -> FloatArray:
        """Each cell's fraction inside the cuts in colour, (n_observable_segments, n_lanes)."""
        return compute_inside_fractions(self.cells, select_colour_cuts(self.cuts)).reshape(-1, len(self.lanes.weights))

    @property
    def may_lack_bright_stars(self) -> bool:
        """Whether any cut is not a faint limit."""
        return any(cut.normal[0] > 0 for cut in self.cuts) or bool(select_colour_cuts(self.cuts))


@dataclass(frozen=True, eq=False)
class PredictedCounts:
    """The systems that the reference mass function puts in each bin of magnitude, inside the cuts in colour.

    A bin spans a narrow range of mass, so its log count is linear in the mass function's slope and turnover.

    Attributes
    ----------
    counts : (n_bins,)
        In the unit of `Systems.segment_counts`.
    retained_fractions : (n_bins,)
        The fraction of the bin's systems that pass the cuts.
    terms : (2, n_bins)
        The mean of `compute_mass_terms`.
    system_masses : (n_bins,)
        The mean mass, companions included.
    """

    counts: FloatArray
    retained_fractions: FloatArray
    terms: FloatArray
    system_masses: FloatArray

    @classmethod
    def from_systems(cls, systems: Systems, edges: FloatArray) -> PredictedCounts:
        population, segments = systems.population, systems.observable_segments
        cell_counts = systems.segment_counts[segments, None] * systems.lane_fractions
        retained = cell_counts * systems.retained_fractions
        system_masses = systems.segment_masses[segments, None] * (1 + systems.lanes.mass_ratios)
        columns = [
            cell_counts,
            retained,
            *(retained * systems.segment_terms[:, segments, None]),
            retained * system_masses,
        ]
        bin_fractions = np.diff(compute_brighter_fractions(systems.cells, edges), axis=0).clip(0)
        uncut, counts, *moments = (np.array(columns, np.float32).reshape(len(columns), -1) @ bin_fractions.T).astype(
            float
        )
        # An empty bin takes the properties of a single star of its magnitude, or of the isochrone's nearest end.
        floor = _MIN_RELATIVE_COUNT * uncut.max() + 1e-30
        masses = convert_magnitudes_to_masses(population, (edges[1:] + edges[:-1]) / 2)
        means = (moments + floor * np.vstack([compute_mass_terms(masses), masses])) / (counts + floor)
        return cls(counts + floor, counts / (uncut + floor), means[:2], means[2])


def convert_magnitudes_to_masses(population: Population, magnitudes: FloatArray) -> FloatArray:
    """Return the lowest mass at which a single star is as bright as each of `magnitudes`."""
    brightness = np.maximum.accumulate(-population.isochrone[:, 0])
    return np.exp(np.interp(-magnitudes, brightness, np.log(population.knot_masses)))


def divide_magnitudes(bright_limit: float, faint_limit: float, max_width: float) -> FloatArray:
    """Return the edges of equal bins that are at most `max_width` mag wide."""
    return np.linspace(bright_limit, faint_limit, max(int(np.ceil((faint_limit - bright_limit) / max_width)), 1) + 1)
