"""The arrays that one colour-magnitude or colour-colour panel shows."""

from dataclasses import dataclass, field

import numpy as np

from clusterfit.arrays import BoolArray, FloatArray, IntArray, StringArray
from clusterfit.photometry.bands import format_math_label, get_band, parse_observable
from clusterfit.plotting.fit.selection import MIN_MEMBER_PROBABILITY
from clusterfit.plotting.layout.limits import Limits, pad_limits
from clusterfit.result.summary import RARE_CLASSES

_EQUAL_MASS_OFFSET_MAG = 2.5 * np.log10(2)
_FLAT_SEGMENT_MARGIN_MAG = 0.2  # empirical: stars this close to a horizontal segment have no residual
_MAX_ULTRAVIOLET_WAVELENGTH_UM = 0.4


@dataclass(frozen=True)
class ModelCurves:
    """The model's isochrones in one diagram. Points are (x, y) in mag, and NaN marks a break.

    Attributes
    ----------
    best_fit : ndarray, shape (n_points, 2)
        The fitted isochrone.
    masses : ndarray, shape (n_points,)
        Its initial masses, in solar masses.
    draws : ndarray, shape (n_draws, n_points, 2)
        Isochrones drawn from the posterior, padded with NaN.
    extinction_vector : ndarray, shape (2,)
        The displacement per magnitude of A_V.
    uncorrected : ndarray, shape (n_grid_points, 2), optional
        The grid's isochrone, if `best_fit` has colour corrections.
    is_fitted : bool
        False in bands that were not fitted, where `best_fit` is the grid's isochrone and there are no draws.
    """

    best_fit: FloatArray
    masses: FloatArray
    draws: FloatArray
    extinction_vector: FloatArray
    uncorrected: FloatArray | None = None
    is_fitted: bool = True

    def find_turn_off(self) -> int:
        """Find the index in `best_fit` of the bluest point before the evolved stars."""
        return int(np.nanargmin(np.where(self.masses < 0.98 * self.masses[-1], self.best_fit[:, 0], np.inf)))

    def compute_binary_sequence(self) -> FloatArray:
        """Compute the equal-mass binary sequence up to the turn-off, past which near-equal masses diverge."""
        return self.best_fit[: self.find_turn_off() + 1] - [0, _EQUAL_MASS_OFFSET_MAG]

    def compute_residuals(self, points: FloatArray) -> FloatArray:
        """Compute each star's colour minus that of the nearest branch at its magnitude.

        The residual is NaN where there is no branch, and near a horizontal segment, where a colour difference does
        not measure the distance from the curve.
        """
        order = np.argsort(points[:, 1])
        colours, magnitudes = points[order].T
        residuals, is_undefined = np.full(len(points), np.inf), np.zeros(len(points), bool)
        segments = np.stack([self.best_fit[:-1], self.best_fit[1:]], axis=1)
        for ends in segments[np.isfinite(segments).all(axis=(1, 2))]:
            bright, faint = sorted(ends, key=lambda end: end[1])
            rows = slice(*np.searchsorted(magnitudes, [bright[1], faint[1]]))
            offsets = colours[rows] - np.interp(magnitudes[rows], (bright[1], faint[1]), (bright[0], faint[0]))
            residuals[rows] = np.where(np.abs(offsets) < np.abs(residuals[rows]), offsets, residuals[rows])
            if abs(faint[0] - bright[0]) > faint[1] - bright[1]:
                bounds = [bright[1] - _FLAT_SEGMENT_MARGIN_MAG, faint[1] + _FLAT_SEGMENT_MARGIN_MAG]
                rows = slice(*np.searchsorted(magnitudes, bounds))
                is_undefined[rows] |= (colours[rows] - bright[0]) * (colours[rows] - faint[0]) <= 0
        return np.where(np.isfinite(residuals) & ~is_undefined, residuals, np.nan)[np.argsort(order)]


@dataclass(frozen=True)
class Diagram:
    """The stars and curves of one panel.

    Attributes
    ----------
    colour, magnitude : str
        The observables on the x and y axes. In a colour-colour diagram `magnitude` is a second colour.
    rows : ndarray of int, shape (n_stars,)
        The stars' positions in `Fit.stars`.
    points, errors : ndarray, shape (n_stars, 2)
        Their coordinates and uncertainties, in mag. Unknown uncertainties are NaN.
    p_member, p_isochrone : ndarray, shape (n_stars,)
        Their probabilities of membership, and of lying on the isochrone.
    classes : ndarray of str, shape (n_stars,)
        Their classes, or empty strings if the fit has none.
    curves : ModelCurves or None
        None if no cluster was found.
    overlays : dict of str to ndarray
        The user's isochrones by label, each of shape (n_points, 2).
    is_absolute : bool
        Whether distance and extinction have been removed.
    has_membership : bool
        False for a catalog that has not been fitted, whose `p_member` is 1 throughout.
    """

    colour: str
    magnitude: str
    rows: IntArray
    points: FloatArray
    errors: FloatArray
    p_member: FloatArray
    p_isochrone: FloatArray
    classes: StringArray
    curves: ModelCurves | None
    overlays: dict[str, FloatArray] = field(default_factory=dict)
    is_absolute: bool = False
    has_membership: bool = True

    @property
    def has_two_colours(self) -> bool:
        return "-" in self.magnitude

    def format_labels(self) -> tuple[str, str]:
        """Format the labels of the x and y axes."""
        x, y = (format_math_label(name) for name in (self.colour, self.magnitude))
        if self.is_absolute:
            x, y = f"$({x[1:-1]})_0$", f"$M_{{{y[1:-1]}}}$"
        return f"{x} (mag)", f"{y} (mag)"

    def compute_limits(self) -> Limits:
        """Compute limits that contain every star on the isochrone and 98% of all stars, with y inverted."""
        colours, magnitudes = self.points.T
        bulk = np.quantile(colours, [0.01, 0.99], method="nearest")
        is_rare, on_isochrone = np.isin(self.classes, RARE_CLASSES), self.p_isochrone > MIN_MEMBER_PROBABILITY
        if self.has_two_colours:
            return self._compute_colour_limits(is_rare, on_isochrone)
        # Include blue outliers only among the brightest 30% of members: blue stragglers, but not white dwarfs.
        is_member = self.p_member > MIN_MEMBER_PROBABILITY
        bright_limit = np.quantile(magnitudes[is_member], 0.3) if is_member.any() else 0
        is_straggler = is_member & (magnitudes < bright_limit) & (colours < bulk[0])
        visible = np.r_[bulk, colours[on_isochrone | is_straggler | is_rare]]
        return pad_limits(visible, 0.06, 0.08), pad_limits(magnitudes, 0.07, 0.03)[::-1]

    def _compute_colour_limits(self, is_rare: BoolArray, on_isochrone: BoolArray) -> Limits:
        """Compute the limits of a colour-colour diagram. By convention, an ultraviolet y axis is inverted."""
        samples = self.points, self.points[on_isochrone]
        bulks = [np.quantile(sample, [0.01, 0.99], axis=0) for sample in samples if len(sample)]
        x, y = (pad_limits(values, 0.15, 0.15) for values in np.vstack([*bulks, self.points[is_rare]]).T)
        wavelength_um = get_band(next(iter(parse_observable(self.magnitude)))).wavelength_um
        return x, y[::-1] if wavelength_um < _MAX_ULTRAVIOLET_WAVELENGTH_UM else y
