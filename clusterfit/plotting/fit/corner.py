"""Corner plots of one posterior, or of several overlaid, with the contours of the `corner` package.

The panels come from `FigureOptions`, and `corner.hist2d` fills them. `corner.corner` itself takes over a whole
figure, so it supports neither the caller's axes, nor margins in inches, nor posteriors that lack a parameter.
"""

import math
import sys
from collections.abc import Mapping, Sequence
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.path import Path
from matplotlib.transforms import Bbox, BboxTransformTo
from scipy.ndimage import gaussian_filter

from clusterfit.arrays import FloatArray
from clusterfit.errors import InputError
from clusterfit.model.labels import get_label
from clusterfit.plotting.fit.selection import select_free_draws, select_parameters
from clusterfit.plotting.formatting import PRIOR_MARK, format_estimate, shorten_text
from clusterfit.plotting.layout.axes import InnerTickLocator
from clusterfit.plotting.layout.legend import draw_legend_row
from clusterfit.plotting.layout.panels import FigureOptions, PanelLayout, get_figure
from clusterfit.plotting.layout.style import BLACK, BLUE, LINE_HEIGHT_IN, SMALL_FONT_PT, PaperFigure, get_series_style
from clusterfit.result.fit import Fit, Names

DEFAULT_PARAMETERS = ("z", "age_myr", "distance_pc", "ebv")
CREDIBLE_LEVELS = (0.68, 0.95)
_LEVEL_OPACITIES, _LEVEL_LINE_WIDTHS = (0.55, 0.2), (0.9, 0.5)
_BIN_COUNT, _SMOOTHING_BINS = 30, 1.4  # empirical: smooth contours from a few hundred effective samples
_HIST2D_OPTIONS = {"smooth": _SMOOTHING_BINS, "quiet": True, "no_fill_contours": True}  # no opaque base layer
_HIST2D_OPTIONS |= {"plot_datapoints": False, "plot_density": False}
_PRIOR_SYMBOL = r"$^\dagger$"
_MIN_PANEL_SIZE_IN, _MAX_PANEL_SIZE_IN = 0.62, 1.9  # the minimum includes the gap
_LEFT_IN, _RIGHT_IN, _GAP_IN = 0.56, 0.2, 0.05


def _import_corner() -> ModuleType:
    """Import `corner` without ArviZ, which it would load if installed, at a cost of 0.9 CPU seconds.

    This copy is removed from `sys.modules`, so a later ``import corner`` by the user still supports ArviZ.
    """
    if "corner" in sys.modules or "arviz" in sys.modules:
        return import_module("corner")
    sys.modules["arviz"] = None  # type: ignore[assignment]  # makes its import raise ImportError
    try:
        return import_module("corner")
    finally:
        for name in [name for name in list(sys.modules) if name.partition(".")[0] in ("arviz", "corner")]:
            del sys.modules[name]


corner = _import_corner()


def plot_corner(fit: Fit, options: FigureOptions, parameters: Names = None) -> Figure:
    """Plot the posterior of `parameters`, with their estimates as titles."""
    names = select_parameters([fit], parameters, DEFAULT_PARAMETERS)
    mark = _PRIOR_SYMBOL if len(names) > 1 else PRIOR_MARK  # one panel has no legend
    titles = [format_estimate(fit.info, name, mark).tex for name in names]
    return draw_corner([select_free_draws(fit)], names, options, titles)


def plot_overlaid_corner(fits: Mapping[str, Fit], options: FigureOptions, parameters: Names = None) -> Figure:
    """Overlay the posteriors of `fits`, with their keys as legend labels."""
    names = select_parameters(list(fits.values()), parameters, DEFAULT_PARAMETERS)
    return draw_corner([select_free_draws(fit) for fit in fits.values()], names, options, labels=list(fits))


def draw_corner(
    posteriors: Sequence[Mapping[str, FloatArray]],
    names: Sequence[str],
    options: FigureOptions,
    titles: Sequence[str] = (),
    labels: Sequence[str] = (),
) -> Figure:
    """Draw the parameters `names`, with `titles` for the columns and `labels` for the posteriors.

    A posterior may lack some parameters. A single posterior is filled, and several are drawn as lines.
    """
    count, filled = len(names), len(posteriors) == 1
    width = _choose_width(count, options)
    panel_size = (width - _LEFT_IN - _RIGHT_IN + _GAP_IN) / count - _GAP_IN
    height, top = min(panel_size, _MAX_PANEL_SIZE_IN), 0.06 + LINE_HEIGHT_IN * (len(labels) + (2 if titles else 0))
    layout = PanelLayout(height, count, [1] * count, _GAP_IN, _LEFT_IN, _RIGHT_IN, bottom=0.54, top=top)
    limits = {name: _compute_range(*(draws[name] for draws in posteriors if name in draws)) for name in names}
    font_size = SMALL_FONT_PT if panel_size < 1 else None
    with options.create_panels(width, layout, triangle=True) as axes:
        for ax, row, column in zip(axes, *np.array(np.tril_indices(count)).tolist(), strict=True):
            x, y = names[column], names[row]
            for index, draws in enumerate(posteriors):
                if x in draws and row == column:
                    _draw_marginal(ax, draws[x].ravel(), filled, **get_series_style(index))
                elif x in draws and y in draws:
                    _draw_contours(ax, draws[x].ravel(), draws[y].ravel(), filled, **get_series_style(index))
            ax.set(xlim=limits[x], ylim=(0, 1.08) if row == column else limits[y])
            _label_axes(ax, x if row == count - 1 else None, y if column == 0 < row else None, panel_size, font_size)
            if row == column:
                ax.set_yticks([])
                if titles:
                    title = f"{get_label(x).axis_label}\n{titles[column]}"
                    ax.set_title(title, loc="left", fontsize=font_size, pad=4, x=0.04, linespacing=1.15)
        for index, label in enumerate(labels):
            entry = Line2D([], [], **get_series_style(index)), shorten_text(label, 48)
            draw_legend_row(axes[0], [entry], len(labels) - 1 - index, handle_length=2.5)
        if count > 1:
            has_prior_symbol = any(_PRIOR_SYMBOL in title for title in titles)
            _draw_level_legend(axes[0], count + (count - 1) * _GAP_IN / panel_size, filled, has_prior_symbol)
    return get_figure(axes[0])


def _choose_width(parameter_count: int, options: FigureOptions) -> float:
    min_width = _LEFT_IN + _RIGHT_IN - _GAP_IN + parameter_count * _MIN_PANEL_SIZE_IN
    if options.columns and min_width > options.get_width():
        raise InputError(
            f"A corner plot of {parameter_count} parameters is unreadable with columns={options.columns}. "
            "Choose fewer parameters, or omit --columns."
        )
    return options.get_width(1) if min_width <= options.get_width(1) else max(options.get_width(2), min_width)


def _compute_range(*samples: FloatArray) -> tuple[float, float]:
    """Compute limits that contain the 95% contours of all `samples` but exclude their far tails."""
    minimum, low, median, high, maximum = np.transpose([np.quantile(s, [0, 0.025, 0.5, 0.975, 1]) for s in samples])
    lower = np.maximum(minimum, median - 1.8 * (median - low)).min()
    upper = np.minimum(maximum, median + 1.8 * (high - median)).max()
    margin = 0 if upper > lower else 0.01 * abs(lower) + 1e-3  # constant chains
    return float(lower - margin), float(upper + margin)


def _draw_marginal(ax: Axes, sample: FloatArray, filled: bool, color: str, linestyle: str) -> None:
    """Draw the smoothed density with a peak of 1. If `filled`, add the median and the 68% credible interval."""
    counts, edges = np.histogram(sample, 4 * _BIN_COUNT, _compute_range(sample))
    density = gaussian_filter(counts.astype(float), 2 * _SMOOTHING_BINS)
    x, density = (edges[1:] + edges[:-1]) / 2, density / density.max()
    ax.plot(x, density, color=color, linestyle=linestyle, linewidth=0.9)
    if filled:
        low, median, high = corner.quantile(sample, [0.16, 0.5, 0.84])
        interval = np.linspace(low, high, 40)
        ax.fill_between(interval, np.interp(interval, x, density), color=to_rgba(color, 0.25), linewidth=0)
        ax.plot([median] * 2, [0, np.interp(median, x, density)], color=color, linewidth=0.6)


def _draw_contours(ax: Axes, x: FloatArray, y: FloatArray, filled: bool, color: str, linestyle: str) -> None:
    """Draw contours that enclose `CREDIBLE_LEVELS` of the draws."""
    ranges = np.array([_compute_range(x), _compute_range(y)])
    lines = {"colors": color, "linewidths": _LEVEL_LINE_WIDTHS[::-1], "linestyles": linestyle}
    fills = {"colors": [to_rgba(color, opacity) for opacity in (0, *_LEVEL_OPACITIES[::-1])]}
    style = _HIST2D_OPTIONS | {"fill_contours": filled, "contour_kwargs": lines, "contourf_kwargs": fills}
    corner.hist2d(x, y, _BIN_COUNT, ranges, levels=_convert_levels(x, y, ranges), ax=ax, **style)
    if not filled:  # corner extends contours past `ranges`, which may be a prior bound inside an overlay's limits
        ax.collections[-1].set_clip_path(Path.unit_rectangle(), BboxTransformTo(Bbox(ranges.T)) + ax.transData)


def _convert_levels(x: FloatArray, y: FloatArray, ranges: FloatArray) -> FloatArray:
    """Convert `CREDIBLE_LEVELS` from fractions of the draws to fractions of the smoothed histogram.

    `corner` takes the latter. Smoothing widens the distribution, so unconverted contours would enclose too much.
    """
    counts = np.histogram2d(x, y, _BIN_COUNT, ranges)[0]
    smoothed = gaussian_filter(counts, _SMOOTHING_BINS).ravel()
    order = np.argsort(-smoothed)
    cdf, smoothed_cdf = counts.ravel()[order].cumsum() / len(x), smoothed[order].cumsum() / smoothed.sum()
    return np.interp(CREDIBLE_LEVELS, cdf, smoothed_cdf).clip(max=0.999)  # corner needs a positive density at each


def _label_axes(ax: Axes, x: str | None, y: str | None, panel_size: float, font_size: float | None) -> None:
    """Set the ticks, and label each axis that has a parameter name. `panel_size` is in inches."""
    is_small = panel_size < 1.5
    for axis, name, position in (ax.xaxis, x, (0.5, -0.36 / panel_size)), (ax.yaxis, y, (-0.38 / panel_size, 0.5)):
        spacing_in = 0.5 if axis is ax.xaxis and not is_small else 0.2  # horizontal tick labels need more room
        axis.set_major_locator(InnerTickLocator(min(math.ceil(panel_size / spacing_in), 6), 0.06, [1, 2, 4, 5, 10]))
        if name:
            axis.set_label_text(get_label(name).axis_label, fontsize=font_size)
        else:
            axis.set_tick_params(label1On=False)
        if is_small and isinstance(ax.figure, PaperFigure):  # align the labels, whatever the tick labels' lengths
            axis.set_label_coords(*position)
    if x and is_small:
        ax.tick_params("x", labelrotation=90)


def _draw_level_legend(ax: Axes, right: float, filled: bool, has_prior_symbol: bool) -> None:
    """Label the contours in the empty upper triangle, which ends at `right` in the coordinates of `ax`."""
    colour = BLUE if filled else BLACK
    handles = [
        Patch(facecolor=to_rgba(colour, opacity * filled), edgecolor=colour, linewidth=width)
        for opacity, width in zip(_LEVEL_OPACITIES, _LEVEL_LINE_WIDTHS, strict=True)
    ]
    labels = [f"{level:.0%} ({position})" for level, position in zip(CREDIBLE_LEVELS, ("inner", "outer"), strict=True)]
    if has_prior_symbol:
        handles.append(Patch(visible=False))
        labels.append(f"{_PRIOR_SYMBOL}Mostly the prior")
    style: dict[str, Any] = {"frameon": False, "borderpad": 0, "borderaxespad": 0, "handlelength": 1.2}
    ax.legend(handles, labels, loc="upper right", bbox_to_anchor=(right, 1), **style).set_in_layout(False)
