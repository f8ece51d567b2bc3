"""Several fits in one colour-magnitude diagram."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke

from clusterfit.errors import InputError
from clusterfit.plotting.fit import cmd, stars
from clusterfit.plotting.fit.diagram.absolute import convert_to_absolute
from clusterfit.plotting.fit.diagram.axes import count_stars
from clusterfit.plotting.fit.diagram.data import Diagram, ModelCurves
from clusterfit.plotting.fit.diagram.projection import Projection
from clusterfit.plotting.fit.selection import MIN_MEMBER_PROBABILITY, mask_members
from clusterfit.plotting.layers import DEFAULT_LAYERS
from clusterfit.plotting.layout.legend import WrappedLegend
from clusterfit.plotting.layout.panels import FigureOptions, PanelLayout, get_figure
from clusterfit.plotting.layout.style import MAX_VECTOR_POINTS, get_series_style
from clusterfit.result.fit import Fit, Names


def plot_overlaid_cmd(
    fits: Mapping[str, Fit], options: FigureOptions, bands: Names, isochrones: Any, is_absolute: bool
) -> Figure:
    """Plot every fit's isochrone over the first fit's stars or, if `is_absolute`, over its own members.

    The first fit sets the default bands, and the parameters that `isochrones` omit.
    """
    first_fit, *other_fits = fits.values()
    projection, width = Projection.from_bands(first_fit, bands), options.get_width()
    first = cmd.build_diagram(projection, isochrones, is_absolute)
    diagrams = [first, *(_build_other_diagram(replace(projection, fit=fit), is_absolute) for fit in other_fits)]
    all_curves = [diagram.curves if diagram else None for diagram in diagrams if first.curves]
    groups = [] if is_absolute else [stars.build_star_entries(first.p_member, DEFAULT_LAYERS)]
    for index, (label, curves) in enumerate(zip(fits, all_curves, strict=False)):
        groups.append([(Line2D([], [], **get_series_style(index)), label + _get_label_suffix(curves))])
    legend = WrappedLegend([*groups, cmd.build_overlay_entries(first)], width - cmd.LEFT_MARGIN_IN)
    layout = PanelLayout(min(width, cmd.MAX_PANEL_HEIGHT_IN), left=cmd.LEFT_MARGIN_IN, top=legend.height)
    with options.create_panels(width, layout) as (ax,):
        if is_absolute:
            _draw_members(ax, {index: diagram for index, diagram in enumerate(diagrams) if diagram})
        else:
            stars.draw_star_layers(ax, first.points, first.p_member, DEFAULT_LAYERS)
            cmd.configure_axes(ax, first)
        cmd.draw_overlays(ax, first)
        for index, curves in enumerate(all_curves):
            if curves:
                outline = withStroke(linewidth=1.9, foreground="white")  # separates it from stars of its colour
                ax.plot(*curves.best_fit.T, zorder=3, path_effects=[outline], **get_series_style(index))
        legend.draw_above(ax)
    return get_figure(ax)


def _build_other_diagram(projection: Projection, is_absolute: bool) -> Diagram | None:
    """Build the diagram of a fit after the first, or return None if these bands need a grid that is missing."""
    try:
        has_stars = is_absolute and count_stars(projection.fit, projection.names)
        diagram = projection.build_diagram() if has_stars else projection.build_model_diagram()
        return convert_to_absolute(projection, diagram) if is_absolute else diagram
    except InputError:
        return None


def _draw_members(ax: Axes, diagrams: Mapping[int, Diagram]) -> None:
    """Draw each diagram's members in the colour of its series index, and set limits that contain them all."""
    pooled: dict[str, Any] = {
        name: np.concatenate([getattr(diagram, name)[mask_members(diagram.p_member)] for diagram in diagrams.values()])
        for name in ("points", "p_member", "p_isochrone", "classes")
    }
    count = len(pooled["points"])
    for index, diagram in diagrams.items():
        points, colour = diagram.points[diagram.p_member > MIN_MEMBER_PROBABILITY], get_series_style(index)["color"]
        stars.draw_dots(ax, points, count, color=colour, alpha=0.55, rasterized=count > MAX_VECTOR_POINTS)
    cmd.configure_axes(ax, replace(diagrams[0], **pooled))


def _get_label_suffix(curves: ModelCurves | None) -> str:
    if curves is None or not curves.is_fitted:
        return " (other bands)"
    return "" if curves.uncorrected is None else ", corrected"
