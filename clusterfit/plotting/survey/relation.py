"""A population's line, over its clusters."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from clusterfit.arrays import FloatArray
from clusterfit.plotting.layout.axes import limit_ticks
from clusterfit.plotting.layout.legend import WrappedLegend
from clusterfit.plotting.layout.limits import pad_limits
from clusterfit.plotting.layout.panels import FigureOptions, PanelLayout, get_figure
from clusterfit.plotting.layout.style import BLACK, BLUE, SMALL_FONT_PT, VERMILION
from clusterfit.plotting.survey.population import draw_clusters, get_plotted_values

_LINE_POINT_COUNT = 50
_HEADROOM = 0.16  # of the range in y, for the slope's label


def draw_relation(
    clusters: pd.DataFrame,
    bins: pd.DataFrame,
    draws: Mapping[str, FloatArray],
    labels: tuple[str, str, str],
    options: FigureOptions,
) -> Figure:
    """Draw the attributes of a `PopulationFit`. `labels` are those of x, y and the slope."""
    x, y, intervals = clusters["x"].to_numpy(), clusters["y"].to_numpy(), clusters[["y_lower", "y_upper"]].to_numpy().T
    line_x = np.linspace(*pad_limits(x), _LINE_POINT_COUNT)
    lines = draws["intercept"].reshape(-1, 1) + draws["slope"].reshape(-1, 1) * line_x
    lower, median, upper = np.percentile(lines, [16, 50, 84], axis=0)
    scatter, width = np.median(draws["total_scatter"]), options.get_width()
    marker_style: dict[str, Any] = {"linestyle": "none", "markersize": 3.2, "markeredgewidth": 0}
    entries = [(Line2D([], [], color=BLUE, marker="o", **marker_style), "Clusters, flat prior")]
    entries += [(Line2D([], [], color=BLACK, marker="s", **marker_style), "Binned mean")] * bool(len(bins))
    entries += [(Line2D([], [], color=VERMILION), "Line, 68%")]
    entries += [(Line2D([], [], color=VERMILION, linestyle="dashed", linewidth=0.7), "Scatter")]
    legend = WrappedLegend([entries[:-2], entries[-2:]], width - 0.7)
    layout = PanelLayout(min(0.7 * width, 3.2), left=0.58, bottom=0.4, top=legend.height)
    with options.create_panels(width, layout) as (ax,):
        draw_clusters(ax, x, y, None, intervals)
        ax.fill_between(line_x, lower, upper, color=VERMILION, alpha=0.3, linewidth=0, zorder=3)
        ax.plot(line_x, median, color=VERMILION, zorder=3)
        ax.plot(line_x, median[:, None] + [-scatter, scatter], color=VERMILION, linestyle="dashed", linewidth=0.7)
        ax.errorbar(bins["x"], bins["y"], bins["y_error"], fmt="s", color=BLACK, markersize=2.8, zorder=4)
        low, high = pad_limits(get_plotted_values(y, intervals))
        ax.set(xlabel=labels[0], ylabel=labels[1], xlim=line_x[[0, -1]], ylim=(low, high + _HEADROOM * (high - low)))
        ax.annotate(labels[2], (0.97, 0.96), xycoords="axes fraction", ha="right", va="top", fontsize=SMALL_FONT_PT)
        limit_ticks(ax, 5, 7)
        legend.draw_above(ax)
    return get_figure(ax)
