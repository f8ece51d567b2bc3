"""Sky maps of the stars and of their extinction, and the radial density profile."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Circle

from clusterfit.arrays import FloatArray
from clusterfit.membership import king
from clusterfit.membership.footprint import Footprint, SkyProjection
from clusterfit.plotting.fit.selection import select_complete_rows, select_member_extinctions
from clusterfit.plotting.fit.stars import MEMBERSHIP_COLOURS, draw_membership_legend, draw_stars
from clusterfit.plotting.intervals import compute_bar_lengths, compute_poisson_intervals
from clusterfit.plotting.layout.axes import InnerTickLocator, add_colour_bar, set_log_scale
from clusterfit.plotting.layout.legend import draw_legend_row
from clusterfit.plotting.layout.panels import FigureOptions, PanelLayout, build_pair_layout, get_figure
from clusterfit.plotting.layout.style import GREY, MAX_VECTOR_POINTS, VERMILION
from clusterfit.result.fit import Fit

_EM_STEPS = 200
_SUBRING_COUNT = 8  # a ring's area is summed over thin ones, since it may lie partly outside the footprint


@dataclass(frozen=True)
class RadialProfile:
    """Star counts in rings. Lengths are in arcmin, or in the catalog's unit if it has no sky coordinates.

    Attributes
    ----------
    radii, areas : ndarray, shape (n_rings,)
        Each ring's equal-area radius, and its area inside the footprint.
    star_counts, member_counts : ndarray, shape (n_rings,)
        The number of stars, and the sum of their membership probabilities.
    core_radius : float, optional
        That of the King profile, if the fit has one.
    model : ndarray, shape (n_points, 2), optional
        Radii, and the surface density of the King profile plus the field.
    """

    radii: FloatArray
    areas: FloatArray
    star_counts: FloatArray
    member_counts: FloatArray
    core_radius: float | None = None
    model: FloatArray | None = None


def plot_sky(fit: Fit, options: FigureOptions) -> Figure:
    """Plot the stars' offsets from the centre, beside their radial density profile."""
    stars, profile, width = select_complete_rows(fit, "x", "y"), compute_radial_profile(fit), options.get_width(2)
    offsets, p_member = stars[:, :2] - _find_centre(fit), stars[:, 2]
    with options.create_panels(width, build_pair_layout(width)) as (ax, profile_ax):
        draw_stars(ax, offsets, p_member)
        _configure_map(ax, offsets, fit.is_on_sky)
        if p_member.any():
            draw_membership_legend(ax)
        if profile.core_radius:
            ax.add_patch(Circle((0, 0), profile.core_radius, fill=False, color=VERMILION, linewidth=0.9, zorder=3))
        draw_radial_profile(profile_ax, profile, fit.is_on_sky)
    return get_figure(ax)


def plot_extinction(fit: Fit, options: FigureOptions) -> Figure:
    """Plot the members' offsets from the centre, coloured by their A_V."""
    members, width = select_member_extinctions(fit), options.get_width()
    offsets, av = members[:, :2] - _find_centre(fit), members[:, 2]
    panel_size, (low, high) = min(width - 1.15, 4.5), np.quantile(av, [0.02, 0.98])
    with options.create_panels(width, PanelLayout(panel_size, right=width - panel_size - 0.5)) as (ax,):
        size = np.clip(8 * panel_size * len(av) ** -0.25, 1, 5) ** 2
        dots = ax.scatter(offsets[:, 0], offsets[:, 1], size, av, cmap="viridis_r", vmin=low, vmax=high, linewidths=0)
        dots.set_rasterized(len(av) > MAX_VECTOR_POINTS)
        _configure_map(ax, offsets, fit.is_on_sky)
        add_colour_bar(ax, dots, "$A_V$ (mag)", extend="both")
    return get_figure(ax)


def compute_radial_profile(fit: Fit) -> RadialProfile:
    """Count the stars in logarithmic rings around the centre, and evaluate the King profile if there is one."""
    plot_data, stars, centre = fit.plot_data, select_complete_rows(fit, "x", "y"), _find_centre(fit)
    radii, p_member = np.linalg.norm(stars[:, :2] - centre, axis=1), stars[:, 2]
    inner, outer = np.sort(radii)[min(12, len(radii) // 4)] + 1e-6, radii.max() + 1e-3
    edges = np.r_[0, np.geomspace(inner, outer, int(np.clip(np.sqrt(len(radii)) / 1.5, 4, 16)))]
    areas, subring_edges = np.pi * np.diff(edges**2), np.linspace(edges[:-1], edges[1:], _SUBRING_COUNT, endpoint=False)
    if "footprint" in plot_data:
        footprint = Footprint(plot_data["footprint_corner"], plot_data["footprint_pixel"], plot_data["footprint"] > 0)
        subring_areas = footprint.compute_ring_areas(centre, np.r_[subring_edges.T.ravel(), outer])
        areas = subring_areas.reshape(-1, _SUBRING_COUNT).sum(axis=1)
    ring_radii, is_covered = np.sqrt((edges[1:] ** 2 + edges[:-1] ** 2) / 2), areas > 0
    star_counts, member_counts = (np.histogram(radii, edges, weights=w)[0][is_covered] for w in (None, p_member))
    profile = RadialProfile(ring_radii[is_covered], areas[is_covered], star_counts, member_counts)
    names = [f"{name}_radius{'_arcmin' * fit.is_on_sky}" for name in ("core", "tidal")]
    measured_radii = [fit.info.parameters[name].median for name in names if name in fit.info.parameters]
    if not (king_radii := measured_radii or fit.info.king_radii):
        return profile
    mean_densities = np.diff(king.integrate_king_profile(edges, *king_radii)) / np.diff(np.pi * edges**2)
    amplitude, background = _fit_amplitudes(np.array([mean_densities * areas, areas])[:, is_covered], star_counts)
    model_radii = np.geomspace(inner / 3, outer, 100)
    model = np.column_stack([model_radii, amplitude * king.compute_king_profile(model_radii, *king_radii) + background])
    return replace(profile, core_radius=king_radii[0], model=model)


def _fit_amplitudes(templates: FloatArray, counts: FloatArray) -> FloatArray:
    """Scale the `templates` (n_templates, n_rings) so that their sum fits the Poisson `counts`."""
    totals = templates.sum(axis=1) + 1e-300
    amplitudes = counts.sum() / len(templates) / totals
    for _ in range(_EM_STEPS):
        amplitudes *= templates @ (counts / (amplitudes @ templates + 1e-300)) / totals
    return amplitudes


def draw_radial_profile(ax: Axes, profile: RadialProfile, is_on_sky: bool) -> None:
    """Draw the surface densities of all stars and of the members, with Poisson intervals, and the model."""
    entries, bounds = [], list[float]()
    styles = ("All stars", GREY, "s"), ("Members", MEMBERSHIP_COLOURS[-1], "o")
    for counts, (label, colour, marker) in zip((profile.star_counts, profile.member_counts), styles, strict=True):
        if (mask := counts >= 1).any():
            density = counts[mask] / profile.areas[mask]
            intervals = compute_poisson_intervals(counts[mask]) / profile.areas[mask]
            bounds.extend(intervals.flat)
            style: dict[str, Any] = {"fmt": marker, "markersize": 2.5, "color": colour, "linewidth": 0.6}
            bars = ax.errorbar(profile.radii[mask], density, compute_bar_lengths(density, intervals), **style)
            entries.append((bars.lines[0], label))
    if profile.model is not None:
        entries.append((ax.plot(*profile.model.T, color=VERMILION, zorder=1)[0], "King profile and field"))
    length_unit, area_unit = ("arcmin", "arcmin$^2$") if is_on_sky else ("catalog units", "unit area")
    ax.set(xlabel=f"Radius ({length_unit})", ylabel=f"Stars per {area_unit}")
    set_log_scale(ax, "x", profile.radii)
    set_log_scale(ax, "y", np.array(bounds), margin_factor=1.5)
    draw_legend_row(ax, entries)


def _find_centre(fit: Fit) -> FloatArray:
    """Return the measured centre, or else the median position weighted by membership probability."""
    if fit.is_on_sky and "ra" in fit.info.parameters:
        projection = SkyProjection.from_coordinates(fit.stars["ra"].to_numpy(), fit.stars["dec"].to_numpy())
        return projection.project_positions(fit.info.structure["ra"], fit.info.structure["dec"])
    if "king_centre" in fit.plot_data:
        return fit.plot_data["king_centre"]
    stars = select_complete_rows(fit, "x", "y")
    return np.quantile(stars[:, :2], 0.5, axis=0, weights=stars[:, 2] + 1e-9, method="inverted_cdf")


def _configure_map(ax: Axes, offsets: FloatArray, is_on_sky: bool) -> None:
    """Set square limits around `offsets`. East is to the left; pixel coordinates keep their direction."""
    half_width = 1.04 * np.quantile(np.abs(offsets), 0.999, method="higher")
    ax.set(xlim=(-half_width, half_width), ylim=(-half_width, half_width))
    if is_on_sky:
        ax.set(xlim=(half_width, -half_width), xlabel="East (arcmin)", ylabel="North (arcmin)")
    else:
        ax.set(xlabel=r"$\Delta x$ (catalog units)", ylabel=r"$\Delta y$ (catalog units)")
    ax.set_aspect("equal", anchor="NW")
    for axis in ax.xaxis, ax.yaxis:
        axis.set_major_locator(InnerTickLocator(6, margin=0.03))
