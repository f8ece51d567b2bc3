"""Colour-magnitude, colour-colour and Hess diagrams, with the fitted model and the members' residuals."""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap, PowerNorm
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle

from clusterfit.arrays import FloatArray
from clusterfit.plotting.fit import stars
from clusterfit.plotting.fit.diagram.absolute import convert_to_absolute
from clusterfit.plotting.fit.diagram.axes import PanelBands, select_cmd_axes, select_colour_colour_axes
from clusterfit.plotting.fit.diagram.data import Diagram, ModelCurves
from clusterfit.plotting.fit.diagram.extinction_arrow import draw_extinction_arrow
from clusterfit.plotting.fit.diagram.inset import choose_inset_box, compute_turn_off_limits
from clusterfit.plotting.fit.diagram.overlays import build_overlays
from clusterfit.plotting.fit.diagram.projection import Projection
from clusterfit.plotting.fit.selection import MIN_MEMBER_PROBABILITY, mask_members
from clusterfit.plotting.layers import LayerNames, select_layers
from clusterfit.plotting.layout.axes import InnerTickLocator, add_colour_bar, limit_ticks, link_axis
from clusterfit.plotting.layout.legend import LegendEntries, WrappedLegend
from clusterfit.plotting.layout.limits import Range, RequestedRange, mask_visible, resolve_range
from clusterfit.plotting.layout.panels import MAX_SINGLE_COLUMN_IN, FigureOptions, PanelLayout, get_figure
from clusterfit.plotting.layout.style import BLACK, GREEN, GREY, LINE_HEIGHT_IN, ORANGE, PURPLE, SKY_BLUE, VERMILION
from clusterfit.result.fit import Fit, Names

LEFT_MARGIN_IN, _RIGHT_MARGIN_IN, _GAP_IN, MAX_PANEL_HEIGHT_IN = 0.48, 0.08, 0.52, 5
_ERROR_BAR_COUNT = 6
_INSET_FONT_PT = 6.5
_CURVE_STYLES: dict[str, dict[str, Any]] = {
    "Corrected isochrone": {"color": VERMILION, "linewidth": 0.9},
    "Isochrone": {"color": VERMILION, "linewidth": 0.9},
    "Uncorrected isochrone": {"color": BLACK, "linewidth": 0.8, "linestyle": ":"},
    "Isochrone in unfitted bands": {"color": ORANGE, "linewidth": 0.9},
    "Equal-mass binaries": {"color": VERMILION, "linewidth": 0.6, "linestyle": "--"},
}
_OVERLAY_STYLES = ((PURPLE, "dashdot"), (GREEN, "dashed"), (SKY_BLUE, "solid"), (GREY, "dashdot"))
_DENSITY_COLOUR_MAP = LinearSegmentedColormap.from_list("members", ["white", *stars.MEMBERSHIP_COLOURS[1:]])


def plot_cmd(fit: Fit, options: FigureOptions, bands: PanelBands = None, isochrones: Any = None, **view: Any) -> Figure:
    """Plot a colour-magnitude diagram for each panel of `bands`. `view` has the keywords of `draw_diagrams`."""
    projections = [Projection(fit, *axes) for axes in select_cmd_axes(fit, bands)]
    return draw_diagrams([build_diagram(projection, isochrones) for projection in projections], options, **view)


def plot_absolute_cmd(
    fit: Fit, options: FigureOptions, bands: PanelBands = None, isochrones: Any = None, **view: Any
) -> Figure:
    """Plot the same as `plot_cmd`, in absolute magnitudes and dereddened colours."""
    projections = [Projection(fit, *axes) for axes in select_cmd_axes(fit, bands)]
    return draw_diagrams([build_diagram(each, isochrones, is_absolute=True) for each in projections], options, **view)


def plot_colour_colour(
    fit: Fit, options: FigureOptions, colours: Names = None, isochrones: Any = None, **view: Any
) -> Figure:
    """Plot a colour-colour diagram."""
    projection = Projection(fit, *select_colour_colour_axes(fit, colours))
    return draw_diagrams([build_diagram(projection, isochrones)], options, **view)


def build_diagram(projection: Projection, isochrones: Any = None, is_absolute: bool = False) -> Diagram:
    """Build the diagram of `projection`, with the user's `isochrones` as overlays."""
    diagram = replace(projection.build_diagram(), overlays=build_overlays(projection, isochrones))
    return convert_to_absolute(projection, diagram) if is_absolute else diagram


def configure_axes(ax: Axes, diagram: Diagram, max_intervals: int = 7) -> None:
    """Set the limits, labels and ticks of `ax` for `diagram`."""
    (x_limits, y_limits), (x_label, y_label) = diagram.compute_limits(), diagram.format_labels()
    ax.set(xlim=x_limits, ylim=y_limits, xlabel=x_label, ylabel=y_label)
    ax.xaxis.set_major_locator(InnerTickLocator(max_intervals))
    ax.yaxis.set_major_locator(InnerTickLocator(max_intervals + 1))


def build_overlay_entries(diagram: Diagram) -> LegendEntries:
    return [(Line2D([], [], **_get_overlay_style(index)), label) for index, label in enumerate(diagram.overlays)]


def draw_overlays(ax: Axes, diagram: Diagram) -> None:
    for index, (label, curve) in enumerate(diagram.overlays.items()):
        ax.plot(*curve.T, zorder=3.1, label=label, **_get_overlay_style(index))


def _get_overlay_style(index: int) -> dict[str, Any]:
    colour, line_style = _OVERLAY_STYLES[index % len(_OVERLAY_STYLES)]
    return {"color": colour, "linestyle": line_style, "linewidth": 1.0}


def draw_diagrams(
    diagrams: Sequence[Diagram],
    options: FigureOptions,
    xlim: RequestedRange = None,
    ylim: RequestedRange = None,
    layers: LayerNames = None,
) -> Figure:
    """Draw a panel for each diagram, under one legend. `Result.plot_cmd` describes `xlim`, `ylim` and `layers`.

    Only a single CMD has residuals, and not if `options.ax` is one Axes.
    """
    first, count, layers = diagrams[0], len(diagrams), select_layers(layers)
    width = options.get_width(min(count, 2))
    column_count = math.ceil(count / math.ceil(count / (3 if width > MAX_SINGLE_COLUMN_IN else 1)))
    panel_width = (width - LEFT_MARGIN_IN - _RIGHT_MARGIN_IN + _GAP_IN) / column_count - _GAP_IN
    has_residuals = count == 1 and first.curves and not first.has_two_colours and not isinstance(options.ax, Axes)
    has_residuals = has_residuals and "residuals" in layers
    legend = WrappedLegend(_build_legend_groups(diagrams, layers), width - LEFT_MARGIN_IN)
    widths, gap = ((3.1, 1), 0.05) if has_residuals else ([1] * column_count, _GAP_IN)
    height = panel_width if first.has_two_colours else width if count == 1 else 1.2 * panel_width
    height, row_count = min(height, MAX_PANEL_HEIGHT_IN), math.ceil(count / column_count)
    layout = PanelLayout(height, row_count, widths, gap, LEFT_MARGIN_IN, _RIGHT_MARGIN_IN, top=legend.height)
    with options.create_panels(width, layout, max_count=2 if has_residuals else count) as axes:
        for ax, diagram in zip(axes, diagrams, strict=False):
            configure_axes(ax, diagram, max_intervals=7 if panel_width > 2.5 else 5)
            ax.set(xlim=resolve_range("xlim", xlim, ax.get_xlim()), ylim=resolve_range("ylim", ylim, ax.get_ylim()))
            _draw_panel(ax, diagram, layers, has_fixed_xlim=xlim is not None)
        if has_residuals and first.curves:
            _draw_residuals(axes[1], first, first.curves, layers, axes[0].get_ylim())
            link_axis(axes[1], axes[0], "y")
        legend.draw_above(axes[0])
    return get_figure(axes[0])


def _collect_curves(diagram: Diagram, layers: Collection[str]) -> dict[str, FloatArray]:
    """Collect the model's curves in `layers`, by their keys in `_CURVE_STYLES`."""
    lines: dict[str, FloatArray] = {}
    if not (curves := diagram.curves):
        return lines
    if "uncorrected" in layers and curves.uncorrected is not None:
        lines["Uncorrected isochrone"] = curves.uncorrected
    if "isochrone" in layers:
        label = "Isochrone" if curves.uncorrected is None else "Corrected isochrone"
        lines[label if curves.is_fitted else "Isochrone in unfitted bands"] = curves.best_fit
    if "binaries" in layers and curves.is_fitted and not diagram.has_two_colours:
        lines["Equal-mass binaries"] = curves.compute_binary_sequence()
    return lines


def _build_legend_groups(diagrams: Sequence[Diagram], layers: Collection[str]) -> list[LegendEntries]:
    if not diagrams[0].curves:
        return []
    labels = {label for diagram in diagrams for label in _collect_curves(diagram, layers)}
    lines = [(Line2D([], [], **style), label) for label, style in _CURVE_STYLES.items() if label in labels]
    if "posterior" in layers and any(diagram.curves and len(diagram.curves.draws) for diagram in diagrams):
        lines.append((Line2D([], [], color=ORANGE, alpha=0.6, linewidth=3.5, solid_capstyle="butt"), "Posterior"))
    classes = {name for diagram in diagrams if "classes" in layers for name in np.unique(diagram.classes)}
    p_member = np.concatenate([diagram.p_member for diagram in diagrams])
    markers = stars.build_star_entries(p_member, layers) if diagrams[0].has_membership else []
    return [markers, stars.build_class_entries(classes), lines, build_overlay_entries(diagrams[0])]


def _draw_data(ax: Axes, diagram: Diagram, layers: Collection[str]) -> None:
    """Draw the stars and the model's curves, which a panel and its inset share."""
    stars.draw_star_layers(ax, diagram.points, diagram.p_member, layers)
    if "classes" in layers:
        stars.mark_classes(ax, diagram.points, diagram.classes)
    if "posterior" in layers and diagram.curves:
        draws = LineCollection(list(diagram.curves.draws), colors=ORANGE, alpha=0.22, linewidths=1.0, zorder=1.55)
        ax.add_collection(draws, autolim=False)
    for label, curve in _collect_curves(diagram, layers).items():
        ax.plot(*curve.T, zorder=3, **_CURVE_STYLES[label])


def _draw_panel(ax: Axes, diagram: Diagram, layers: Collection[str], has_fixed_xlim: bool) -> None:
    _draw_data(ax, diagram, layers)
    min_colour, obstacles = ax.get_xlim()[0], diagram.points
    if "errors" in layers and not diagram.has_two_colours:
        min_colour = _draw_median_errors(ax, diagram, has_fixed_xlim)
    if curves := diagram.curves:
        if "inset" in layers and not diagram.has_two_colours:
            obstacles = np.vstack([obstacles, _draw_inset(ax, diagram, curves, layers)])
        if "extinction" in layers and not diagram.is_absolute:
            draw_extinction_arrow(ax, curves, obstacles, min_colour)
    draw_overlays(ax, diagram)


def _draw_inset(ax: Axes, diagram: Diagram, curves: ModelCurves, layers: Collection[str]) -> FloatArray:
    """Magnify the turn-off in an inset. Return points, in the data coordinates of `ax`, that cover the inset."""
    members = diagram.points[mask_members(diagram.p_member)]
    x_limits, y_limits = compute_turn_off_limits(diagram, curves)
    bounds, covered = choose_inset_box(ax.transLimits.transform(np.vstack([members, curves.best_fit])))
    inset_ax = ax.inset_axes(tuple(bounds), xlim=x_limits, ylim=y_limits, gid="turn_off_inset")
    _draw_data(inset_ax, diagram, layers)
    draw_overlays(inset_ax, diagram)
    for axis in inset_ax.xaxis, inset_ax.yaxis:
        axis.set_major_locator(InnerTickLocator(3, margin=0.08))
    inset_ax.tick_params(labelsize=_INSET_FONT_PT, length=2, pad=1.5)
    outline = Rectangle((x_limits[0], y_limits[0]), *np.diff([x_limits, y_limits]).ravel())
    outline.set(fill=False, edgecolor=GREY, linewidth=0.5, zorder=2)
    ax.add_patch(outline)
    return ax.transLimits.inverted().transform(covered)


def _draw_median_errors(ax: Axes, diagram: Diagram, has_fixed_xlim: bool) -> float:
    """Draw the median uncertainties in bins of magnitude at the blue edge, and return the colour where they end.

    Unless `has_fixed_xlim`, they get a strip that extends the axis.
    """
    blue, red = ax.get_xlim()
    is_used = np.isfinite(diagram.errors[:, 0]) & mask_visible(diagram.points, ((-np.inf, np.inf), ax.get_ylim()))
    if not is_used.any():
        return blue
    magnitudes, errors = diagram.points[is_used, 1], np.nan_to_num(diagram.errors[is_used])
    edges = np.linspace(magnitudes.min(), magnitudes.max() + 1e-6, _ERROR_BAR_COUNT + 1)
    bins = np.digitize(magnitudes, edges) - 1
    occupied = np.unique(bins)
    x_errors, y_errors = np.transpose([np.median(errors[bins == index], axis=0) for index in occupied])
    half_width = x_errors.max() + 0.025 * (red - blue)
    if not has_fixed_xlim:
        ax.axvspan(blue - 2 * half_width, blue, facecolor="white", edgecolor=GREY, linewidth=0.3, zorder=2.2)
        ax.set_xlim(blue := blue - 2 * half_width, red)
    x, y = np.full(len(occupied), blue + half_width), (edges[occupied] + edges[occupied + 1]) / 2
    ax.errorbar(x, y, y_errors, x_errors, "none", ecolor=BLACK, elinewidth=0.6, capsize=1, capthick=0.5, zorder=4)
    return float(blue + 2 * half_width)


def _draw_residuals(ax: Axes, diagram: Diagram, curves: ModelCurves, layers: Collection[str], ylim: Range) -> None:
    """Draw the colour residuals of the members, or of the most probable 1% of stars if that is more."""
    is_member = diagram.p_member >= min(MIN_MEMBER_PROBABILITY, np.quantile(diagram.p_member, 0.99))
    points = diagram.points[is_member]
    points = np.column_stack([curves.compute_residuals(points), points[:, 1]])
    stars.draw_star_layers(ax, points, diagram.p_member[is_member], {*layers, "members", "field"})
    ax.axvline(0, color=VERMILION if curves.is_fitted else ORANGE, linewidth=0.9, zorder=3)
    sizes = np.abs(points[mask_visible(points, ((-np.inf, np.inf), ylim)), 0])
    half_width = max(1.6 * np.quantile(sizes, 0.95), 0.02) if len(sizes) else 0.1
    tick = float(f"{0.55 * half_width:.1g}")
    ax.set(xlim=(-half_width, half_width), xticks=[-tick, tick], ylim=ylim, xlabel="Residual")
    ax.yaxis.set_major_locator(InnerTickLocator(8))
    ax.tick_params(labelleft=False)


def plot_density(fit: Fit, options: FigureOptions, bands: PanelBands = None) -> Figure:
    """Plot the stars weighted by membership probability, beside the model normalised to the same total."""
    projection = Projection.from_bands(fit, bands)
    diagram, simulated = projection.build_diagram(), projection.simulate_members()
    colour_limits, (faint, bright) = diagram.compute_limits()
    bin_count, ranges = int(np.clip(1.6 * np.sqrt(diagram.p_member.sum()), 12, 90)), [colour_limits, (bright, faint)]
    data, edges = np.histogramdd(diagram.points, bin_count, ranges, weights=diagram.p_member)
    model = np.histogramdd(simulated, bin_count, ranges)[0]
    model *= data.sum() / max(model.sum(), 1)
    norm, width = PowerNorm(0.5, 0, max(data.max(), model.max())), options.get_width()
    layout = PanelLayout(min(0.75 * width, 4), widths=(1, 1), gap=0.14, left=0.44, right=0.6, top=LINE_HEIGHT_IN + 0.04)
    with options.create_panels(width, layout) as axes:
        for ax, counts, title in zip(axes, (data, model), ("Data", "Model"), strict=True):
            image = ax.pcolormesh(*edges, counts.T, cmap=_DENSITY_COLOUR_MAP, norm=norm, rasterized=True)
            configure_axes(ax, diagram)
            limit_ticks(ax, 4, None)
            ax.set_title(title, pad=3)
        link_axis(ax, axes[0], "x")
        link_axis(ax, axes[0], "y")
        ax.set_ylabel("")
        ax.tick_params(labelleft=False)
        add_colour_bar(ax, image, "Members per bin")
    return get_figure(ax)
