"""The mass function of the members and of the model."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.special import ndtr

from clusterfit.arrays import FloatArray
from clusterfit.model.labels import get_label
from clusterfit.model.mass_terms import compute_mass_terms
from clusterfit.plotting.fit.stars import MEMBERSHIP_COLOURS
from clusterfit.plotting.formatting import format_estimate
from clusterfit.plotting.intervals import compute_bar_lengths, compute_poisson_intervals
from clusterfit.plotting.layout.axes import set_log_scale
from clusterfit.plotting.layout.legend import LEGEND_MARGIN_IN, LegendEntries, draw_legend_row
from clusterfit.plotting.layout.panels import FigureOptions, PanelLayout, get_figure
from clusterfit.plotting.layout.style import BLACK, GREY, VERMILION
from clusterfit.result.fit import Fit
from clusterfit.result.summary import MassFunction

PRIMARY_MASS_LABEL = r"Mass of the primary ($M_\odot$)"
_CURVE_POINT_COUNT = 100
_MIN_P_ISOCHRONE = 0.3  # empirical: stars of lower probability do not set the range of masses
_MIN_PLOTTED_COUNT = 0.5  # a bin's count must round to at least one system


@dataclass(frozen=True)
class MassHistogram:
    """Numbers of systems in bins of the primary's mass.

    Attributes
    ----------
    edges : ndarray, shape (n_bins + 1,)
        The bin edges, in solar masses.
    observed : ndarray, shape (n_bins,)
        The sum of the stars' `p_isochrone`.
    expected, complete : ndarray, shape (n_bins,)
        The model's counts, after and before the selection function.
    """

    edges: FloatArray
    observed: FloatArray
    expected: FloatArray
    complete: FloatArray


def plot_mass_function(fit: Fit, options: FigureOptions) -> Figure:
    """Plot the members' masses, with the measured mass function; or for formats 1 and 2, with the isochrone fit's."""
    if fit.info.mass_function:
        return _draw_measured_mass_function(fit, fit.info.mass_function, options)
    return draw_mass_function(compute_mass_histogram(fit), _format_slope(fit, "mass_slope"), options)


def _format_slope(fit: Fit, name: str) -> str:
    return f"{get_label(name).tex} = {format_estimate(fit.info, name).tex}"


def _select_masses(fit: Fit) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return the primaries' masses, their `p_isochrone`, and bins of equal logarithmic width that span them."""
    masses, weights = fit.stars[["mass", "p_isochrone"]].dropna().to_numpy().T
    knots = fit.plot_data["isochrone_mass"]
    member_masses = masses[weights >= min(_MIN_P_ISOCHRONE, weights.max())] if len(masses) else knots
    bin_count = int(np.clip(np.sqrt(weights.sum()) / 1.5, 4, 16))
    max_mass = np.clip(knots[-1], 1.0001 * member_masses.max(), 1.03 * member_masses.max())  # the isochrone's end
    return masses, weights, np.geomspace(0.97 * member_masses.min(), max_mass, bin_count + 1)


def _align_edges(edges: FloatArray, min_mass: float, max_mass: float) -> FloatArray:
    """Return bins of about the width of `edges`, none of which straddles `min_mass` or `max_mass`."""
    ends = np.unique([min(edges[0], min_mass), min_mass, max_mass, max(edges[-1], max_mass)])
    counts = np.rint(np.diff(np.log(ends)) / np.log(edges[1] / edges[0])).clip(1).astype(int)
    parts = [np.geomspace(*pair, count + 1)[:-1] for pair, count in zip(pairwise(ends), counts, strict=True)]
    return np.concatenate([*parts, ends[-1:]])


def _draw_measured_mass_function(fit: Fit, limits: MassFunction, options: FigureOptions) -> Figure:
    """Draw the quoted mass function and power law, each normalized to the members in the complete range."""
    masses, weights, edges = _select_masses(fit)
    edges, estimates = _align_edges(edges, limits.min_mass, limits.max_mass), fit.info.parameters
    observed, centres = np.histogram(masses, edges, weights=weights)[0], np.sqrt(edges[1:] * edges[:-1])
    is_complete = (centres > limits.min_mass) & (centres < limits.max_mass)
    complete_masses = np.geomspace(limits.min_mass, limits.max_mass, _CURVE_POINT_COUNT)
    span_dex = max(np.log10(limits.max_mass / limits.min_mass), 1e-3)

    def evaluate_curve(curve_masses: FloatArray, slope: float, turnover: float) -> FloatArray:
        curve, reference = (
            np.exp([1 - slope, -turnover] @ compute_mass_terms(m)) for m in (curve_masses, complete_masses)
        )
        return curve * observed[is_complete].sum() / span_dex / reference.mean()

    with _create_panel(options) as (ax,):
        members, plotted = _draw_counts(ax, edges, observed * is_complete)
        _, outer = _draw_counts(ax, edges, observed * ~is_complete, color=GREY, markerfacecolor="white")
        shading = ax.axvspan(limits.min_mass, limits.max_mass, color="0.94", linewidth=0, zorder=0)
        curve_masses = np.geomspace(edges[0], edges[-1], _CURVE_POINT_COUNT)
        curve = evaluate_curve(curve_masses, estimates["mass_slope"].median, estimates["mass_turnover"].median)
        (model,) = ax.plot(curve_masses, curve, color=VERMILION, linewidth=0.9)
        line = evaluate_curve(complete_masses, estimates["observed_mass_slope"].median, 0)
        (power_law,) = ax.plot(complete_masses, line, "--", color=BLACK, linewidth=0.7)
        plotted = np.r_[plotted, outer, line]
        set_log_scale(ax, "y", np.r_[plotted, 2 * plotted.max(), plotted.min() / 3])
        _finish_panel(ax, edges, [(members, "Members"), (shading, "Complete range")])
        labels = [_format_slope(fit, name) for name in ("mass_slope", "observed_mass_slope")]
        is_falling = estimates["observed_mass_slope"].median > 1
        ax.legend([model, power_law], labels, loc="lower left" if is_falling else "lower right", frameon=False)
    return get_figure(ax)


def compute_mass_histogram(fit: Fit) -> MassHistogram:
    """Bin the stars and the model's cells by primary mass, normalising the model to the observed total."""
    plot_data, knots, (masses, weights, edges) = fit.plot_data, fit.plot_data["isochrone_mass"], _select_masses(fit)
    means, sigmas = plot_data["member_means"][:, 0], np.sqrt(plot_data["member_covariances"][:, 0, 0])
    bright_cdf, faint_cdf = ndtr((plot_data["limits"][:, None] - means) / sigmas)
    selected_weights = plot_data["member_shares"] * (faint_cdf - bright_cdf)

    def bin_cells(cell_weights: FloatArray) -> FloatArray:
        """Spread each cell over its segment of the isochrone, which may be wider than a bin."""
        totals = np.bincount(np.searchsorted(knots, plot_data["member_masses"]), cell_weights, len(knots) + 1)[:-1]
        cumulative = np.interp(np.log(edges), np.log(knots), np.cumsum(totals))
        return np.diff(cumulative) * weights.sum() / max(selected_weights.sum(), 1e-30)

    observed = np.histogram(masses, edges, weights=weights)[0]
    return MassHistogram(edges, observed, bin_cells(selected_weights), bin_cells(plot_data["member_systems"]))


def draw_mass_function(histogram: MassHistogram, annotation: str, options: FigureOptions) -> Figure:
    """Draw `histogram` in systems per dex, with Poisson intervals on the observed counts."""
    edges, widths_dex = histogram.edges, np.diff(np.log10(histogram.edges))
    with _create_panel(options) as (ax,):
        members, plotted = _draw_counts(ax, edges, histogram.observed)
        expected = ax.stairs(histogram.expected / widths_dex, edges, baseline=None, color=VERMILION, linewidth=0.9)
        masses, densities = np.sqrt(edges[1:] * edges[:-1]), histogram.complete / widths_dex
        (complete,) = ax.plot(masses, densities, "--", color=VERMILION, linewidth=0.7)
        densities = np.maximum(densities, _MIN_PLOTTED_COUNT / widths_dex)
        set_log_scale(ax, "y", np.r_[plotted, densities / 2, densities * 2])
        _finish_panel(ax, edges, [(members, "Members"), (expected, "Model, selected"), (complete, "Model, complete")])
        ax.text(0.96, 0.94, annotation, ha="right", va="top", transform=ax.transAxes)
    return get_figure(ax)


def _create_panel(options: FigureOptions) -> AbstractContextManager[list[Axes]]:
    width = options.get_width()
    return options.create_panels(
        width, PanelLayout(min(0.66 * width, 3.2), left=0.55, bottom=0.38, top=LEGEND_MARGIN_IN)
    )


def _draw_counts(ax: Axes, edges: FloatArray, counts: FloatArray, **style: Any) -> tuple[Artist, FloatArray]:
    """Draw the non-empty bins' `counts` per dex, and return their markers and the ends of their Poisson intervals."""
    mask = counts >= _MIN_PLOTTED_COUNT
    masses, widths_dex = np.sqrt(edges[1:] * edges[:-1])[mask], np.diff(np.log10(edges))[mask]
    density, intervals = counts[mask] / widths_dex, compute_poisson_intervals(counts[mask]) / widths_dex
    style = {"fmt": "o", "markersize": 2.5, "linewidth": 0.6, "color": MEMBERSHIP_COLOURS[-1], **style}
    return ax.errorbar(masses, density, compute_bar_lengths(density, intervals), **style)[0], intervals.ravel()


def _finish_panel(ax: Axes, edges: FloatArray, entries: LegendEntries) -> None:
    ax.set(xlabel=PRIMARY_MASS_LABEL, ylabel="Systems per dex")
    set_log_scale(ax, "x", edges, margin_factor=1.05)
    draw_legend_row(ax, entries)
