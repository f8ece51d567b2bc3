"""The extinction vector of a colour-magnitude or colour-colour diagram."""

import numpy as np
from matplotlib.axes import Axes

from clusterfit.arrays import BoolArray, FloatArray
from clusterfit.plotting.fit.diagram.data import ModelCurves
from clusterfit.plotting.layout.style import ARROW_STYLE, SMALL_FONT_PT

_MAX_AV_MAG = 5.0  # the longest arrow, for bands in which extinction is small
_MAX_OBSTACLE_COUNT = 20_000  # more are subsampled
# The arrow fits in a square box. Its size and its candidate lower left corners are in axes coordinates.
_BOX_SIZE = 0.2
_BOX_CORNERS = np.array([(x, y) for y in (0.72, 0.5, 0.06, 0.28) for x in (0.72, 0.2, 0.46)])


def draw_extinction_arrow(ax: Axes, curves: ModelCurves, points: FloatArray, min_colour: float) -> None:
    """Draw an arrow in data coordinates, and update its A_V and position whenever the axis limits change.

    It avoids the stars at `points`, the isochrone, and the error bars at colours below `min_colour`.
    """
    isochrone = np.linspace(curves.best_fit[:-1], curves.best_fit[1:], 2, endpoint=False).reshape(-1, 2)
    obstacles = np.vstack([points, isochrone])
    arrow = ax.annotate("", (0, 0), (0, 0), arrowprops=ARROW_STYLE | {"linewidth": 0.7}, gid="extinction_arrow")
    label = ax.text(0, 0, "", ha="center", va="bottom", fontsize=SMALL_FONT_PT, gid="extinction_label")

    def update_arrow(ax: Axes) -> None:
        origin, opposite = np.transpose([ax.get_xlim(), ax.get_ylim()])
        span = opposite - origin
        vector = curves.extinction_vector / span  # in axes coordinates, per magnitude of A_V
        av = _round_down(_BOX_SIZE / max(np.abs(vector).max(), _BOX_SIZE / _MAX_AV_MAG))
        box_colours = origin[0] + span[0] * (_BOX_CORNERS[:, :1] + [0, _BOX_SIZE])
        corner = _choose_box((obstacles - origin) / span, box_colours.min(axis=1) < min_colour)
        top_centre, step = corner + np.array([_BOX_SIZE / 2, _BOX_SIZE]), av * vector
        tail = origin + span * (top_centre - [step[0] / 2, 0.02 + max(step[1], 0)])
        arrow.xyann, arrow.xy = tuple(tail), tuple(tail + av * curves.extinction_vector)
        label.set(text=f"$A_V$ = {av:g}", position=tuple(origin + span * (top_centre - [0, 0.012])))

    update_arrow(ax)
    ax.callbacks.connect("xlim_changed", update_arrow)
    ax.callbacks.connect("ylim_changed", update_arrow)


def _round_down(value: float) -> float:
    """Return the largest of 1, 2 and 5 times a power of ten that does not exceed the positive `value`."""
    candidates = np.array([0.5, 1, 2, 5]) * 10 ** np.floor(np.log10(value))
    return float(candidates[candidates <= value][-1])


def _choose_box(obstacles: FloatArray, overlaps_error_bars: BoolArray) -> FloatArray:
    """Return the corner of the box with the fewest `obstacles` (axes coordinates), avoiding the error bars."""
    offsets = obstacles[:: len(obstacles) // _MAX_OBSTACLE_COUNT + 1] - (_BOX_CORNERS[:, None] + _BOX_SIZE / 2)
    obstacle_counts = (np.abs(offsets) < 0.7 * _BOX_SIZE).all(axis=2).sum(axis=1)
    return _BOX_CORNERS[np.lexsort([obstacle_counts, overlaps_error_bars])[0]]
