"""The vector-point diagram of proper motions."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from clusterfit.arrays import FloatArray
from clusterfit.plotting.fit.selection import MIN_MEMBER_PROBABILITY, select_complete_rows
from clusterfit.plotting.fit.stars import draw_membership_legend, draw_stars
from clusterfit.plotting.layout.axes import limit_ticks
from clusterfit.plotting.layout.panels import FigureOptions, PanelLayout, build_pair_layout, get_figure
from clusterfit.plotting.layout.style import VERMILION
from clusterfit.result.fit import Fit


def plot_motions(fit: Fit, options: FigureOptions) -> Figure:
    """Plot the proper motions in mas/yr. With three members or more, a second panel zooms in on them."""
    stars = select_complete_rows(fit, "pmra", "pmdec")
    members = stars[stars[:, 2] > MIN_MEMBER_PROBABILITY, :2]
    low, high = np.quantile(stars[:, :2], [0.05, 0.95], axis=0)
    if len(members) < 3:
        with options.create_panels(options.get_width(), PanelLayout(options.get_width() - 0.62)) as (ax,):
            _draw_panel(ax, stars, (low + high) / 2, 0.6 * (high - low).max() + 0.01)
        return get_figure(ax)
    centre, width = np.median(members, axis=0), options.get_width(2)
    radius = 1.6 * np.quantile(np.abs(members - centre), 0.9) + 0.01
    low, high = np.minimum(low, centre - 2 * radius), np.maximum(high, centre + 2 * radius)
    with options.create_panels(width, build_pair_layout(width)) as (ax, zoom_ax):
        _draw_panel(ax, stars, (low + high) / 2, 0.6 * (high - low).max())
        _draw_panel(zoom_ax, stars, centre, radius)
        ax.add_patch(Rectangle(centre - radius, 2 * radius, 2 * radius, fill=False, color=VERMILION, zorder=3))
        draw_membership_legend(ax)
    return get_figure(ax)


def _draw_panel(ax: Axes, stars: FloatArray, centre: FloatArray, half_width: float) -> None:
    """Draw the `stars`, with columns pmra, pmdec and p_member, that lie in a square around `centre`."""
    visible = stars[(np.abs(stars[:, :2] - centre) <= half_width).all(axis=1)]
    draw_stars(ax, visible[:, :2], visible[:, 2])
    x_limits, y_limits = np.add.outer(centre, [-half_width, half_width])
    ax.set(xlim=x_limits, ylim=y_limits, xlabel=r"$\mu_\alpha\,\cos\,\delta$ (mas/yr)", ylabel=r"$\mu_\delta$ (mas/yr)")
    ax.set_aspect("equal", anchor="NW")
    limit_ticks(ax, 6, 6)
