"""The cluster's stellar population at one point of the posterior, as plain arrays."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from clusterfit.arrays import FloatArray
from clusterfit.gaussian_mixture import GaussianMixture
from clusterfit.kernel.mixture_density import compute_block_density
from clusterfit.model import knot_layout
from clusterfit.model.likelihood.layout import CORRECTIONS_OFFSET, PARAMETER_DTYPE
from clusterfit.model.likelihood.posterior import Posterior
from clusterfit.model.terms.binaries import BINARY_FRACTIONS, MASS_RATIO_EDGES, SINGLE_FRACTIONS
from clusterfit.model.terms.contamination import FIELD_ROW, MIN_DENSITY, OUTLIER_ROW, PRIOR_ROW, UNCUT_ROW
from clusterfit.model.terms.differential_extinction import compute_av_moments

_MASS_RATIOS = np.r_[0, (MASS_RATIO_EDGES[1:] + MASS_RATIO_EDGES[:-1]) / 2, 0]


@dataclass(frozen=True, eq=False)
class Population:
    """The knots of the whole isochrone, and the cells of its observable segments.

    Attributes
    ----------
    parameters : dict
        The kernel's named values.
    knot_masses : (n_knots,)
        In solar masses.
    isochrone, corrections : (n_knots, n_bands)
        The corrected apparent magnitudes, and the corrections in them.
    system_counts : (n_segments,)
        For each weighted member, had the catalog no limits.
    giant_fraction : float
        The weight of the giants' cells, over that of all cells inside the cuts.
    late_dwarf_magnitude : float
        The magnitude beyond which the late dwarfs' scatter begins.
    cut_probabilities, cut_losses : (n_hypotheses,)
        The posterior probability of each hypothesis of `likelihood.selection`, and the members that it removes for
        each one in the catalog.
    """

    posterior: Posterior
    parameters: dict[str, float]
    knot_masses: FloatArray
    isochrone: FloatArray
    corrections: FloatArray
    system_counts: FloatArray
    giant_fraction: float
    late_dwarf_magnitude: float
    cut_probabilities: FloatArray
    cut_losses: FloatArray
    _tempering: FloatArray
    _blocks: FloatArray

    @classmethod
    def from_point(
        cls, posterior: Posterior, point: FloatArray, tempering: Callable[[FloatArray], FloatArray]
    ) -> Population:
        """Evaluate the population, dividing out the factor `tempering(magnitudes)` that the likelihood includes."""
        workspace, first, count = posterior.compute_workspace(point)
        values, rows, band_count = (
            workspace.values,
            workspace.knots.rows[:count, knot_layout.VALUE],
            posterior.data.grid.band_count,
        )
        normalizations, blocks = workspace.selection.normalizations, workspace.cells.blocks[first : count - 1]
        blocks[:, 0] /= normalizations[-1]
        isochrone = workspace.knots.magnitudes[:count, knot_layout.VALUE, :band_count]
        factors = tempering((isochrone[1:, 0] + isochrone[:-1, 0]) / 2)
        return cls(
            posterior,
            dict(zip(PARAMETER_DTYPE.names or (), values[:CORRECTIONS_OFFSET].tolist(), strict=True)),
            np.exp(rows[:, knot_layout.LOG_MASS].astype(float)),
            isochrone,
            rows[:, knot_layout.FIRST_SHAPE : knot_layout.PHOTOMETRY]
            @ values[CORRECTIONS_OFFSET:].reshape(knot_layout.SHAPE_COUNT, -1)[:, :band_count],
            workspace.cells.counts[: count - 1] / normalizations[-1] / factors,
            float(blocks[:, 0].sum(axis=1) @ rows[first:-1, knot_layout.GIANT_SHAPE]),
            float(isochrone[rows[:, knot_layout.LATE_DWARF_SCATTER] > 0, 0].min()),
            workspace.selection.probabilities,
            (normalizations[0] - normalizations) / normalizations[-1],
            factors,
            blocks,
        )

    @cached_property
    def cell_segments(self) -> FloatArray:
        return np.repeat(np.arange(-len(self._blocks), 0) + len(self.system_counts), len(_MASS_RATIOS))

    @property
    def cell_masses(self) -> FloatArray:
        """The mass of each cell's primaries."""
        return np.sqrt(self.knot_masses[1:] * self.knot_masses[:-1])[self.cell_segments]

    @property
    def cell_magnitudes(self) -> FloatArray:
        """The magnitudes of each cell's primaries, (n_cells, n_bands)."""
        return ((self.isochrone[1:] + self.isochrone[:-1]) / 2)[self.cell_segments]

    @property
    def cell_mass_ratios(self) -> FloatArray:
        """The mass ratio of each cell, which is 0 for single stars."""
        return np.tile(_MASS_RATIOS, len(self._blocks))

    @property
    def cell_av_moments(self) -> FloatArray:
        """Each cell's mean A_V minus the cluster's, and its standard deviation, (2, n_cells)."""
        return np.tile(compute_av_moments(self.parameters["av"], self.parameters["av_spread"]), len(self._blocks))

    @property
    def cell_system_counts(self) -> FloatArray:
        fraction = self.parameters["binary_fraction"]
        by_lane = (1 - fraction) * SINGLE_FRACTIONS + fraction * BINARY_FRACTIONS
        return self.system_counts[self.cell_segments] * np.tile(by_lane, len(self._blocks))

    def build_member_density(self) -> GaussianMixture:
        """Return the cells as a mixture in the features, before photometric errors."""
        d = self.posterior.data.basis.projection.shape[1]
        fields = self._blocks.mT.reshape(-1, self._blocks.shape[1]).astype(float)
        covariances, (rows, columns) = np.empty((len(fields), d, d)), np.tril_indices(d)
        covariances[:, rows, columns] = covariances[:, columns, rows] = fields[:, 1 + d :]
        weights = fields[:, 0] / self._tempering[self.cell_segments]
        return GaussianMixture(weights, fields[:, 1 : 1 + d], covariances + 1e-6 * np.eye(d))

    def compute_responsibilities(self, *cell_properties: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Return each star's probability of being a member on the isochrone, and of being one off it.

        Also return its conditional mean, if on the isochrone, of each of `cell_properties`: (n_properties, n_stars).
        """
        data, order = self.posterior.data, self.posterior.order
        sums = np.empty((1 + len(cell_properties), len(order)))
        for density, values in zip(sums, [np.ones(len(self.cell_segments)), *cell_properties], strict=True):
            blocks = self._blocks.copy()
            blocks[:, 0] *= np.asarray(values, float).reshape(-1, len(_MASS_RATIOS))
            density[:] = compute_block_density(data.batches, blocks)
        sums /= 1 + data.star_table[UNCUT_ROW, : len(order)] * self.cut_losses[-1]
        field, outliers = self.parameters["field_fraction"], self.parameters["outlier_fraction"]
        table = data.star_table[:, : len(order)].astype(float)
        on_isochrone = (1 - field) * (1 - outliers) * table[PRIOR_ROW] * sums[0]
        off_isochrone = (1 - field) * outliers * table[OUTLIER_ROW]
        total = on_isochrone + off_isochrone + field * table[FIELD_ROW] + MIN_DENSITY
        results = np.zeros((2 + len(cell_properties), self.posterior.star_count))
        results[:, order] = on_isochrone / total, off_isochrone / total, *(sums[1:] / (sums[0] + 1e-36))
        return results[0], results[1], results[2:]
