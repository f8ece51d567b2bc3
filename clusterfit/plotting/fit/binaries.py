"""The binary fraction against primary mass, and the distribution of mass ratios."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from clusterfit.arrays import FloatArray
from clusterfit.plotting.fit.mass_function import PRIMARY_MASS_LABEL
from clusterfit.plotting.formatting import format_estimate
from clusterfit.plotting.intervals import compute_bar_lengths
from clusterfit.plotting.layout.axes import set_log_scale
from clusterfit.plotting.layout.legend import LegendEntries, draw_legend_row
from clusterfit.plotting.layout.panels import FigureOptions, build_pair_layout, get_figure
from clusterfit.plotting.layout.style import BLUE, VERMILION
from clusterfit.result.fit import Fit
from clusterfit.result.summary import BinnedFraction


def plot_binaries(fit: Fit, options: FigureOptions) -> Figure:
    """Plot both distributions, beside the one fraction and the uniform mass ratios that the fit assumes."""
    binaries, fraction, width = fit.info.binaries, fit.info.parameters["binary_fraction"], options.get_width(2)
    assert binaries
    with options.create_panels(width, build_pair_layout(width)) as (mass_ax, ratio_ax):
        edges = _get_edges(binaries.by_primary_mass)
        entries = _draw_bins(mass_ax, binaries.by_primary_mass, np.sqrt(edges.prod(axis=0)), np.ones(edges.shape[1]))
        band = mass_ax.axhspan(fraction.lower_total, fraction.upper_total, color=VERMILION, alpha=0.2, linewidth=0)
        mass_ax.set(xlabel=PRIMARY_MASS_LABEL, ylabel="Binary fraction", ylim=(0, 1))
        set_log_scale(mass_ax, "x", edges.ravel(), margin_factor=1.05)
        draw_legend_row(mass_ax, [(band, f"All masses: {format_estimate(fit.info, 'binary_fraction')}"), *entries])

        edges = _get_edges(binaries.mass_ratios)
        entries = _draw_bins(ratio_ax, binaries.mass_ratios, edges.mean(axis=0), edges[1] - edges[0])
        uniform = ratio_ax.axhline(1 / np.ptp(edges), color=VERMILION, linewidth=0.9, linestyle="--")
        ratio_ax.set(xlabel="Mass ratio", ylabel="Probability density", ylim=(0, 1.15 * ratio_ax.get_ylim()[1]))
        draw_legend_row(ratio_ax, [(uniform, "Uniform"), *entries])
    return get_figure(mass_ax)


def _get_edges(bins: Sequence[BinnedFraction]) -> FloatArray:
    return np.transpose([(row.low, row.high) for row in bins])


def _draw_bins(ax: Axes, bins: Sequence[BinnedFraction], centres: FloatArray, divisors: FloatArray) -> LegendEntries:
    """Draw each bin's fraction over its divisor, and return the legend's entry for any that mostly repeat the prior."""
    style: dict[str, Any] = {"marker": "o", "markersize": 3, "color": BLUE, "linestyle": "none"}
    for row, centre, divisor in zip(bins, centres, divisors, strict=True):
        median, *interval = np.array([[row.median], [row.lower], [row.upper]]) / divisor
        errors, widths = compute_bar_lengths(median, np.array(interval)), [[centre - row.low], [row.high - centre]]
        face = "white" if row.is_prior_dominated else BLUE
        ax.errorbar([centre], median, errors, np.abs(widths), linewidth=0.6, markerfacecolor=face, **style)
    entry = Line2D([], [], markerfacecolor="white", **style), "Mostly the prior"
    return [entry] * any(row.is_prior_dominated for row in bins)
