"""Project a fit's stars and model onto the two axes of a diagram."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from clusterfit.arrays import FloatArray
from clusterfit.errors import InputError
from clusterfit.gaussian_mixture import GaussianMixture
from clusterfit.grids.isochrone import mask_empty_segments
from clusterfit.model.replicas import draw_replicas
from clusterfit.photometry.bands import build_sign_matrix, list_bands
from clusterfit.photometry.combining import solve_combination
from clusterfit.plotting.fit.diagram.axes import PanelBands, is_fitted, select_cmd_axes
from clusterfit.plotting.fit.diagram.data import Diagram, ModelCurves
from clusterfit.plotting.fit.diagram.interpolation import interpolate_curve
from clusterfit.plotting.fit.selection import mask_members
from clusterfit.plotting.formatting import has_colour_corrections
from clusterfit.result.fit import Fit

_SIMULATED_STAR_COUNT = 100_000  # empirical: shot noise is then negligible in the model's Hess diagram


@dataclass(frozen=True)
class Projection:
    """A fit with the observables of the x and y axes. In a colour-colour diagram `magnitude` is a second colour."""

    fit: Fit
    colour: str
    magnitude: str

    @classmethod
    def from_bands(cls, fit: Fit, bands: PanelBands = None) -> Projection:
        """Create the projection for the first panel that `bands` specifies."""
        return cls(fit, *select_cmd_axes(fit, bands)[0])

    @property
    def names(self) -> list[str]:
        return [self.colour, self.magnitude]

    @property
    def _observables(self) -> list[str]:
        return self.fit.info.bands if is_fitted(self.fit, self.names) else self.fit.observables

    @property
    def matrix(self) -> FloatArray:
        """The projection matrix, of shape (n_observables, 2)."""
        return _build_matrix(self.names, self._observables)

    def build_diagram(self) -> Diagram:
        """Build the diagram of the stars that have both observables."""
        diagram = project_stars(self.fit.stars, self._observables, self.colour, self.magnitude)
        curves = self.build_curves()
        if curves and is_fitted(self.fit, self.names) and np.isnan(diagram.errors[:, 0]).all():
            diagram.errors[:, 0] = self._compute_colour_scatter(diagram.points[:, 1])
        return replace(diagram, curves=curves)

    def build_model_diagram(self) -> Diagram:
        """Build a diagram with curves and no stars, for a catalog that lacks these bands."""
        points, empty = np.empty((0, 2)), np.empty(0)
        rows, classes, curves = empty.astype(int), empty.astype(str), self.build_curves()
        return Diagram(self.colour, self.magnitude, rows, points, points, empty, empty, classes, curves)

    def build_curves(self) -> ModelCurves | None:
        """Build the model's curves. Bands that were not fitted need the grid, and have no colour corrections."""
        plot_data, bands = self.fit.plot_data, list_bands(self.fit.info.bands)
        if "isochrone" not in plot_data:
            return None
        if not set(list_bands(self.names)) <= set(bands):
            curve, masses = self.interpolate_grid()
            vector = np.nanmedian(self.interpolate_grid(av=self.fit.get_model_median("av") + 1)[0] - curve, axis=0)
            return ModelCurves(curve, masses, np.empty((0, 1, 2)), vector, is_fitted=False)
        signs = np.array(build_sign_matrix(bands, self.names), float)
        knots = plot_data["isochrone_mass"]
        isochrone = mask_empty_segments(plot_data["isochrone"], knots)  # earlier releases saved fewer breaks
        best_fit, draws = (interpolate_curve(curve @ signs) for curve in (isochrone, plot_data["isochrone_draws"]))
        masses = np.interp(np.linspace(0, len(knots) - 1, len(best_fit)), np.arange(len(knots)), knots)
        uncorrected = plot_data["grid_isochrone"] @ signs if has_colour_corrections(self.fit.info) else None
        return ModelCurves(best_fit, masses, draws, plot_data["reddening"] @ signs, uncorrected)

    def interpolate_grid(self, grid: str | None = None, **values: float) -> tuple[FloatArray, FloatArray]:
        """Return a grid isochrone of shape (n_points, 2), with NaN in unpopulated segments, and its masses.

        The arguments are those of `Fit.interpolate_grid_isochrone`.
        """
        table = self.fit.interpolate_grid_isochrone(self.names, grid, **values)
        masses = table["initial_mass"].to_numpy()
        return mask_empty_segments(table[self.names].to_numpy(), masses), masses

    def simulate_members(self) -> FloatArray:
        """Draw members from the model, each with the errors and missing bands of a real one of similar magnitude."""
        plot_data, observables, stars = self.fit.plot_data, self.fit.info.bands, self.fit.stars
        if not is_fitted(self.fit, self.names):
            raise InputError(
                f"The model's density is known only in the bands that were fitted: {', '.join(observables)}. "
                "Choose --bands among those."
            )
        covariances = plot_data["member_covariances"].astype(float) + 1e-6 * np.eye(len(observables))
        model = GaussianMixture(plot_data["member_shares"], plot_data["member_means"], covariances)
        members = stars[mask_members(stars["p_member"].to_numpy())].sort_values(observables[0])
        errors = members.reindex(columns=[f"e_{name}" for name in observables]).fillna(0).to_numpy()
        errors = np.where(members[observables].isna(), np.nan, errors)
        magnitudes, rng = members[observables[0]].to_numpy(), np.random.default_rng(0)
        values = draw_replicas(model, magnitudes, errors, plot_data["limits"], _SIMULATED_STAR_COUNT, rng)
        points = project_values(values, self.matrix)
        return points[np.isfinite(points).all(axis=1)]

    def _compute_colour_scatter(self, magnitudes: FloatArray) -> FloatArray:
        """Compute the single stars' conditional standard deviation in colour at `magnitudes`, in mag."""
        plot_data, matrix = self.fit.plot_data, self.matrix
        is_single = plot_data["member_mass_ratios"] == 0
        is_single = is_single if is_single.any() else ~is_single
        means = plot_data["member_means"][is_single] @ matrix[:, 1]
        (xx, xy), (_, yy) = (matrix.T @ plot_data["member_covariances"][is_single] @ matrix).transpose(1, 2, 0)
        order = np.argsort(means)
        return np.interp(magnitudes, means[order], np.sqrt((xx - xy**2 / yy).clip(0))[order])


def project_stars(stars: pd.DataFrame, observables: list[str], colour: str, magnitude: str) -> Diagram:
    """Build a diagram, without curves, of those `stars` whose `observables` give `colour` and `magnitude`."""
    matrix = _build_matrix([colour, magnitude], observables)
    points = project_values(stars[observables].to_numpy(float), matrix)
    variances = stars.reindex(columns=[f"e_{name}" for name in observables]).to_numpy(float) ** 2
    rows = np.flatnonzero(np.isfinite(points).all(axis=1))
    if not len(rows):
        raise InputError(f"No star has both {colour} and {magnitude}.")
    points, errors = points[rows], np.sqrt(project_values(variances[rows], matrix**2))
    p_member, p_isochrone = stars[["p_member", "p_isochrone"]].to_numpy()[rows].T
    classes = stars["class"].to_numpy(str)[rows] if "class" in stars else np.full(len(rows), "")
    return Diagram(colour, magnitude, rows, points, errors, p_member, p_isochrone, classes, None)


def _build_matrix(names: list[str], observables: list[str]) -> FloatArray:
    return np.transpose([solve_combination(name, observables) for name in names])


def project_values(values: FloatArray, matrix: FloatArray) -> FloatArray:
    """Compute ``values @ matrix``, propagating a NaN only where its coefficient is nonzero."""
    return np.column_stack([values[:, column != 0] @ column[column != 0] for column in matrix.T])
