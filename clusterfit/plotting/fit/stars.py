"""Draw stars as markers, shaded by membership probability and outlined by class."""

from collections.abc import Collection
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from clusterfit.arrays import FloatArray, StringArray
from clusterfit.plotting.fit.selection import MIN_MEMBER_PROBABILITY
from clusterfit.plotting.layout.legend import LegendEntries, draw_legend_row
from clusterfit.plotting.layout.style import BLACK, BLUE, GREEN, MAX_VECTOR_POINTS, PURPLE

# Probabilities are binned, since markers of one colour render far faster than markers with a colour each.
_PROBABILITY_EDGES = (0.1, 0.5, 0.9)
_PROBABILITY_LABELS = ("< 0.1", "0.1–0.5", "0.5–0.9", "Membership > 0.9")
MEMBERSHIP_COLOURS = ("#bdbdbd", "#9fb9d0", "#4a90c2", "#12395f")
_DOT_STYLE: dict[str, Any] = {"linestyle": "none", "marker": "o", "markeredgewidth": 0}
_OUTLINE_STYLE: dict[str, Any] = {"linestyle": "none", "fillstyle": "none", "markeredgewidth": 0.6, "zorder": 2}
_CLASS_STYLES: dict[str, dict[str, Any]] = {
    "binary": _OUTLINE_STYLE | {"marker": "o", "markersize": 3.4, "color": GREEN, "markeredgewidth": 0.35},
    "blue_straggler": _OUTLINE_STYLE | {"marker": "s", "markersize": 4.6, "color": BLUE},
    "white_dwarf": _OUTLINE_STYLE | {"marker": "D", "markersize": 4.2, "color": PURPLE},
    "other_member": _OUTLINE_STYLE | {"marker": "x", "markersize": 3.6, "color": BLACK, "markeredgewidth": 0.4},
}


def draw_stars(ax: Axes, points: FloatArray, p_member: FloatArray) -> None:
    """Draw `points`, of shape (n_stars, 2), with the most probable members on top."""
    bins, rasterized = np.digitize(p_member, _PROBABILITY_EDGES), len(points) > MAX_VECTOR_POINTS
    for index, colour in enumerate(MEMBERSHIP_COLOURS):
        if (mask := bins == index).any():
            star_count = len(points) if index == 0 else int(np.sum(bins > 0))
            draw_dots(ax, points[mask], star_count, color=colour, zorder=1.5 + index / 10, rasterized=rasterized)


def draw_star_layers(ax: Axes, points: FloatArray, p_member: FloatArray, layers: Collection[str]) -> None:
    """Draw the `layers` "members" and "field" in one colour each, or shaded if there is also "membership"."""
    is_member = p_member > MIN_MEMBER_PROBABILITY
    is_shown = np.where(is_member, "members" in layers, "field" in layers)
    if "membership" in layers:
        draw_stars(ax, points[is_shown], p_member[is_shown])
    else:
        draw_stars(ax, points[is_shown], is_member[is_shown].astype(float))


def build_star_entries(p_member: FloatArray, layers: Collection[str]) -> LegendEntries:
    """Build the legend of `draw_star_layers`, without the layers that have no stars."""
    shaded, is_member = build_membership_entries(), p_member > MIN_MEMBER_PROBABILITY
    if "membership" in layers:
        return [*shaded[:2] * ("members" in layers), *shaded[2:] * ("field" in layers)]
    groups = (shaded[0][0], "Members", is_member), (shaded[-1][0], "Field", ~is_member)
    return [(handle, label) for handle, label, mask in groups if label.lower() in layers and mask.any()]


def draw_dots(ax: Axes, points: FloatArray, star_count: float, **style: Any) -> None:
    """Draw `points` with a marker size that decreases with `star_count`."""
    ax.plot(*points.T, markersize=np.clip(11 * star_count**-0.25, 0.7, 3.2), **_DOT_STYLE, **style)


def mark_classes(ax: Axes, points: FloatArray, classes: StringArray) -> None:
    """Outline the stars of each class that has a marker."""
    for name, style in _CLASS_STYLES.items():
        if count := (mask := classes == name).sum():
            size = style["markersize"] * np.clip(3 * count**-0.25, 0.35, 1)
            ax.plot(*points[mask].T, **style | {"markersize": size}, rasterized=count > MAX_VECTOR_POINTS, gid=name)


def build_class_entries(classes: Collection[str]) -> LegendEntries:
    names = [name for name in _CLASS_STYLES if name in classes]
    return [(Line2D([], [], **_CLASS_STYLES[name]), name.replace("_", " ").capitalize()) for name in names]


def build_membership_entries() -> list[tuple[Line2D, str]]:
    handles = [Line2D([], [], markersize=3.5, color=colour, **_DOT_STYLE) for colour in MEMBERSHIP_COLOURS]
    return list(zip(handles, _PROBABILITY_LABELS, strict=True))[::-1]


def draw_membership_legend(ax: Axes) -> None:
    draw_legend_row(ax, build_membership_entries(), handle_length=0.6)
