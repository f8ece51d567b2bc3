"""A small CMD for each cluster of a survey, as SVG. Drawing it with matplotlib would take longer than the fit."""

import numpy as np

from clusterfit.arrays import FloatArray
from clusterfit.plotting.fit.diagram.data import Diagram
from clusterfit.plotting.fit.selection import MIN_MEMBER_PROBABILITY
from clusterfit.plotting.layout.limits import Range, mask_visible
from clusterfit.report.interactive import describe_diagram_axes
from clusterfit.report.web.assets import render_template

PREVIEW_FILE = "cmd_preview.svg"
_FRAME_SIZE = 400  # in SVG units, to which coordinates are rounded
_CELL_SIZES = {"field": 6, "members": 3}  # stars that share a cell get one marker, which bounds the file's size
_MAX_TICK_COUNT = 6


def render_preview(diagram: Diagram) -> bytes:
    """Render the stars and the isochrone of `diagram`."""
    _, labels, (x_limits, y_limits) = describe_diagram_axes(diagram)
    limits = x_limits, y_limits[::-1]  # SVG's y axis points down
    origin, end = np.transpose(limits)
    scale, is_member = _FRAME_SIZE / (end - origin), diagram.p_member > MIN_MEMBER_PROBABILITY
    markers, is_visible = {}, mask_visible(diagram.points, limits)
    for name, mask in ("field", ~is_member), ("members", is_member):
        points = np.rint((diagram.points[mask & is_visible] - origin) * scale).astype(int)
        indices = np.unique(points // _CELL_SIZES[name] @ [_FRAME_SIZE + 1, 1], return_index=True)[1]
        markers[name] = "".join(f"M{x} {y}h0" for x, y in points[indices].tolist())
    curves = [diagram.curves.best_fit, diagram.curves.compute_binary_sequence()] if diagram.curves else []
    return render_template(
        "report/preview.svg.jinja",
        size=_FRAME_SIZE,
        labels=labels,
        ticks=[_list_ticks(ends) for ends in limits],
        markers=markers,
        marker_size=round(float(np.clip(30 * max(int(is_member.sum()), 1) ** -0.25, 4, 10)), 1),
        curves=[_format_path((curve - origin) * scale) for curve in curves],
    )


def _list_ticks(limits: Range) -> list[tuple[int, str]]:
    """List the position and label of each tick, at multiples of 1, 2 or 5 times a power of ten."""
    low, high = limits
    min_step = (high - low) / _MAX_TICK_COUNT
    steps = np.array([1, 2, 5, 10]) * 10 ** np.floor(np.log10(min_step))
    step = steps[np.argmax(steps >= min_step)]
    values = step * np.arange(np.ceil(low / step), np.floor(high / step) + 1)
    return [(round(_FRAME_SIZE * (value - low) / (high - low)), f"{value:zg}") for value in values]


def _format_path(points: FloatArray) -> str:
    """Format SVG path data through `points`, which restart after each NaN."""
    is_drawn = np.isfinite(points).all(axis=1)
    commands = np.where(np.r_[False, is_drawn[:-1]], " ", "M")[is_drawn].tolist()
    return "".join(f"{c}{x:.0f} {y:.0f}" for c, (x, y) in zip(commands, points[is_drawn].tolist(), strict=True))
