"""A survey's clusters as a population, and against a reference table's values."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from clusterfit.arrays import FloatArray
from clusterfit.model.labels import get_label
from clusterfit.plotting.intervals import compute_bar_lengths, get_credible_intervals
from clusterfit.plotting.layout.axes import limit_ticks, set_log_scale
from clusterfit.plotting.layout.legend import LEGEND_MARGIN_IN
from clusterfit.plotting.layout.panels import FigureOptions, PanelLayout, get_figure
from clusterfit.plotting.layout.style import BLUE, GREY, SMALL_FONT_PT
from clusterfit.plotting.survey.reference import PairedValues, mask_prior_dominated
from clusterfit.plotting.survey.text import escape_mathtext

# The x and y parameters of each panel. A panel with no y parameter is a histogram.
_PANEL_PARAMETERS = (
    *(("logage",), ("distance_modulus", "av"), ("logage", "mh")),
    *(("binary_fraction",), ("logage", "cluster_mass"), ("cluster_mass", "mass_slope")),
)
# A panel that would keep under this fraction of the clusters shows the substitute, if that keeps more.
_MIN_KEPT_FRACTION, _SUBSTITUTES = 0.25, {"mh": "half_mass_radius_pc", "mass_slope": "observed_mass_slope"}
_LOGARITHMIC_AXES = ("cluster_mass", "half_mass_radius_pc")
_MAX_ERROR_BARS = 100  # more would hide the markers
_MAX_LABEL_LENGTH = 14  # characters; two fit beside a panel


def draw_population(clusters: pd.DataFrame, options: FigureOptions) -> Figure:
    """Draw the panels, without the values that mostly repeat their priors.

    For each parameter, `clusters` has the columns NAME, NAME_lower_total, NAME_upper_total and NAME_prior_fraction.
    """
    layout = PanelLayout(1.7, rows=2, widths=(1, 1, 1), gap=0.62, right=0.2, bottom=0.4, top=LEGEND_MARGIN_IN)
    with options.create_panels(options.get_width(2), layout) as axes:
        for ax, names in zip(axes, _PANEL_PARAMETERS, strict=True):
            kept, substitutes = _select_measured(clusters, names), [_SUBSTITUTES.get(name, name) for name in names]
            if len(kept) < min(_MIN_KEPT_FRACTION * len(clusters), len(_select_measured(clusters, substitutes))):
                kept, names = _select_measured(clusters, substitutes), tuple(substitutes)
            _draw_panel(ax, kept, *names)
            if omitted_count := len(clusters.dropna(subset=list(names))) - len(kept):
                text = f"Omitted as mostly prior: {omitted_count:,} of {len(clusters):,}"
                ax.annotate(text, (0, 1.02), xycoords="axes fraction", va="bottom", fontsize=SMALL_FONT_PT)
            if kept.empty:
                ax.set(xticks=[], yticks=[])
    return get_figure(axes[0])


def _select_measured(clusters: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """Select the clusters that have all the parameters `names`, none of which mostly repeats its prior."""
    is_prior_dominated = np.any([mask_prior_dominated(clusters, name) for name in names], axis=0)
    return clusters[clusters.reindex(columns=list(names)).notna().all(axis=1) & ~is_prior_dominated]


def _draw_panel(ax: Axes, clusters: pd.DataFrame, x_name: str, y_name: str | None = None) -> None:
    limit_ticks(ax)
    if y_name is None:
        bin_count = int(np.clip(2 * len(clusters) ** 0.5, 8, 40))
        # Rounded, since a range of a few ulps cannot be divided into bins
        ax.hist(clusters[x_name].round(9), bin_count, color=BLUE, histtype="stepfilled")
        ax.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    else:
        intervals = (get_credible_intervals(clusters, name) for name in (x_name, y_name))
        draw_clusters(ax, clusters[x_name].to_numpy(), clusters[y_name].to_numpy(), *intervals)
    for axis, name in (ax.xaxis, x_name), (ax.yaxis, y_name):
        axis.set_label_text(get_label(name).axis_label if name else "Clusters")
        if name in _LOGARITHMIC_AXES:
            values = get_plotted_values(clusters[name].to_numpy(), get_credible_intervals(clusters, name))
            set_log_scale(ax, "x" if axis is ax.xaxis else "y", values, 1.7)


def get_plotted_values(values: FloatArray, intervals: FloatArray) -> FloatArray:
    """Return what the axis limits must contain: `values`, and their `intervals` if `draw_clusters` draws those."""
    return np.r_[values, intervals.ravel()] if len(values) <= _MAX_ERROR_BARS else values


def draw_clusters(
    ax: Axes, x: FloatArray, y: FloatArray, x_intervals: FloatArray | None, y_intervals: FloatArray
) -> None:
    """Draw markers that shrink and fade with their number, and error bars over the intervals, of shape (2, n)."""
    if len(x) <= _MAX_ERROR_BARS:
        x_errors = None if x_intervals is None else compute_bar_lengths(x, x_intervals)
        y_errors = compute_bar_lengths(y, y_intervals)
        ax.errorbar(x, y, y_errors, x_errors, "none", color=BLUE, alpha=0.35, elinewidth=0.6)
    relative_count = np.clip(len(x) / _MAX_ERROR_BARS, 1, 100)
    ax.plot(x, y, "o", color=BLUE, markersize=3.2 / relative_count**0.2, alpha=relative_count**-0.25, markeredgewidth=0)


def draw_comparison(
    comparisons: Sequence[PairedValues], options: FigureOptions, labels: Sequence[str] = ("reference", "fitted")
) -> Figure:
    """Draw a row for each parameter: the fitted values and their differences, against the reference values.

    `labels` name the reference values and the fitted ones.
    """
    reference, fitted = (escape_mathtext(label, _MAX_LABEL_LENGTH) for label in labels)
    layout = PanelLayout(1.6, rows=len(comparisons), widths=(1, 2.4), gap=0.6, left=0.6, bottom=0.4)
    with options.create_panels(options.get_width(2), layout) as axes:
        for pairs, value_ax, difference_ax in zip(comparisons, axes[::2], axes[1::2], strict=True):
            label = get_label(pairs.name).axis_label
            plotted = np.r_[get_plotted_values(pairs.fitted, pairs.intervals), pairs.reference]
            draw_clusters(value_ax, pairs.reference, pairs.fitted, None, pairs.intervals)
            draw_clusters(difference_ax, pairs.reference, pairs.differences, None, pairs.difference_intervals)
            for ax in value_ax, difference_ax:
                limit_ticks(ax, 4 if ax is value_ax else 7)
                ax.set_xlabel(f"{label}, {reference}")
            if pairs.is_logarithmic:
                set_log_scale(value_ax, "x", plotted, 1.7)
                set_log_scale(value_ax, "y", plotted, 1.7)
                set_log_scale(difference_ax, "x", pairs.reference, 1.7)
            bounds = np.r_[value_ax.get_xlim(), value_ax.get_ylim()]
            limits = bounds.min(), bounds.max()
            value_ax.plot(limits, limits, color=GREY, linewidth=0.6, zorder=0)
            value_ax.set(xlim=limits, ylim=limits, ylabel=f"{label}, {fitted}")
            difference_ax.axhline(0, color=GREY, linewidth=0.6, zorder=0)
            difference_ax.set_ylabel(
                f"log({fitted} / {reference})" if pairs.is_logarithmic else f"{fitted} − {reference}"
            )
    return get_figure(axes[0])
