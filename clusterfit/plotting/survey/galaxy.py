"""A survey's clusters in the Galaxy, coloured by age."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Circle

from clusterfit.galaxy import SOLAR_GALACTOCENTRIC_RADIUS_PC
from clusterfit.model.labels import get_label
from clusterfit.plotting.layout.axes import add_colour_bar, limit_ticks
from clusterfit.plotting.layout.legend import LEGEND_MARGIN_IN, draw_legend_row
from clusterfit.plotting.layout.limits import pad_limits
from clusterfit.plotting.layout.panels import FigureOptions, PanelLayout, get_figure
from clusterfit.plotting.layout.style import GREY, MAX_VECTOR_POINTS, VERMILION

_SUN_STYLE: dict[str, Any] = {"marker": "+", "markersize": 6, "color": VERMILION, "linestyle": "none"}
_RING_STYLE: dict[str, Any] = {"color": GREY, "linewidth": 0.4, "linestyle": "dashed"}
_RING_STEPS_KPC = np.array([0.1, 0.5, 1, 2, 5, 10, 20, 50, 200, 1000])
_MAX_RINGS_PER_SIDE = 6  # on each side of the Sun


def draw_galaxy(clusters: pd.DataFrame, options: FigureOptions) -> Figure:
    """Draw the clusters in the Galactic plane, and their heights against Galactocentric radius.

    Parameters
    ----------
    clusters : pandas.DataFrame
        A row for each cluster, with `logage`, and with `X`, `Y`, `Z` and `R_GC` in pc.
    options : FigureOptions
        The figure's size and headings.

    Returns
    -------
    matplotlib.figure.Figure
    """
    x, y, z, radius = clusters[["X", "Y", "Z", "R_GC"]].to_numpy().T / 1000
    solar_radius, width = SOLAR_GALACTOCENTRIC_RADIUS_PC / 1000, options.get_width(2)
    half_width, half_height = 1.1 * np.abs([x, y]).max(), 1.15 * np.abs(z).max() + 1e-3
    layout = PanelLayout((width - 1.75) / 2, widths=(1, 1), gap=0.62, right=0.63, top=LEGEND_MARGIN_IN)
    style: dict[str, Any] = {"c": clusters["logage"], "cmap": "viridis", "linewidths": 0, "zorder": 2}
    style |= {"s": np.clip(16 * len(x) ** -0.25, 1.2, 5) ** 2, "rasterized": len(x) > MAX_VECTOR_POINTS}
    with options.create_panels(width, layout) as (plane_ax, height_ax):
        step = _RING_STEPS_KPC[np.searchsorted(_RING_STEPS_KPC[:-1], half_width / 4)]
        ring_radii = step * (round(solar_radius / step) + np.arange(-_MAX_RINGS_PER_SIDE, _MAX_RINGS_PER_SIDE + 1))
        for ring_radius in ring_radii[ring_radii > 0]:
            plane_ax.add_patch(Circle((solar_radius, 0), ring_radius, fill=False, **_RING_STYLE))
        plane_ax.scatter(x, y, **style)
        (sun,) = plane_ax.plot(0, 0, **_SUN_STYLE)
        plane_ax.set(xlim=(-half_width, half_width), ylim=(-half_width, half_width), aspect="equal")
        plane_ax.set(xlabel="$X$, towards the Galactic centre (kpc)", ylabel="$Y$, along the rotation (kpc)")
        dots = height_ax.scatter(radius, z, **style)
        height_ax.plot(solar_radius, 0, **_SUN_STYLE)
        height_ax.set(xlim=pad_limits(np.r_[radius, solar_radius]), ylim=(-half_height, half_height))
        height_ax.set(xlabel=r"$R_\mathrm{GC}$ (kpc)", ylabel="$Z$ (kpc)")
        add_colour_bar(height_ax, dots, get_label("logage").axis_label)
        for ax in plane_ax, height_ax:
            limit_ticks(ax, 6, 6)
        ring_entry = Line2D([], [], **_RING_STYLE), f"Galactocentric radius, every {step:g} kpc"
        draw_legend_row(plane_ax, [(sun, "Sun"), ring_entry])
    return get_figure(plane_ax)
