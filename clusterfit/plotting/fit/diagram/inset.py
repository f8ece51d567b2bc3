"""The limits and position of an inset that magnifies the main-sequence turn-off."""

import numpy as np

from clusterfit.arrays import FloatArray
from clusterfit.plotting.fit.diagram.data import Diagram, ModelCurves
from clusterfit.plotting.fit.selection import mask_members
from clusterfit.plotting.layout.limits import Limits, mask_visible, pad_limits

_MAGNITUDE_OFFSETS = np.array([1.6, -1.1])  # of the inset's faint and bright limits from the turn-off; empirical
_MAX_COLOUR_FRACTION = 0.3  # of the panel's range; empirical: redder stars are giants or outliers
# In axes coordinates: the inset's size, its candidate lower left corners, and the margin for its tick labels
_SIZE, _LABEL_MARGIN = np.array([0.37, 0.33]), np.array([0.1, 0.05])
_CORNERS = np.array([(0.6, 0.645), (0.23, 0.075), (0.6, 0.075), (0.6, 0.36), (0.23, 0.645)])


def compute_turn_off_limits(diagram: Diagram, curves: ModelCurves) -> Limits:
    """Compute limits around the turn-off, or around the brightest members if the catalog does not reach it."""
    members = diagram.points[mask_members(diagram.p_member)]
    magnitude = max(curves.best_fit[curves.find_turn_off(), 1], members[:, 1].min() + 0.8)
    faint, bright = magnitude + _MAGNITUDE_OFFSETS
    nearest = curves.best_fit[np.nanargmin(np.abs(curves.best_fit[: curves.find_turn_off() + 1, 1] - magnitude)), 0]
    half_width = _MAX_COLOUR_FRACTION * np.ptp(diagram.compute_limits()[0])
    points = np.vstack([members, curves.best_fit])
    colours = points[mask_visible(points, ((nearest - half_width, nearest + half_width), (faint, bright))), 0]
    bulk = np.quantile(np.r_[colours, nearest], [0.01, 0.99])
    return pad_limits(np.r_[bulk, nearest - 0.02, nearest + 0.02], 0.15, 0.15), (faint, bright)


def choose_inset_box(obstacles: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Choose the position that hides the fewest `obstacles`. All coordinates are the panel's axes coordinates.

    Returns
    -------
    bounds : ndarray, shape (4,)
        The inset's left, bottom, width and height.
    covered : ndarray, shape (n_points, 2)
        A lattice of points over the inset and its tick labels.
    """
    boxes = [np.column_stack([corner - _LABEL_MARGIN, corner + _SIZE]) for corner in _CORNERS]
    index = int(np.argmin([mask_visible(obstacles, tuple(box)).sum() for box in boxes]))
    lattice = np.meshgrid(*(np.linspace(low, high, 30) for low, high in boxes[index]))
    return np.r_[_CORNERS[index], _SIZE], np.reshape(lattice, (2, -1)).T
