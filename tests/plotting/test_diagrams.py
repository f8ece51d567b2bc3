"""Diagrams in any bands, absolute and colour-colour diagrams, and overlays."""

from dataclasses import replace

import numpy as np
import pytest
from edits import add_stellar_classes, replace_summary
from matplotlib.legend import Legend
from scipy.spatial import KDTree

import clusterfit
from clusterfit import InputError
from clusterfit.plotting.availability import select_figures
from clusterfit.plotting.fit.cmd import build_diagram
from clusterfit.plotting.fit.diagram.axes import select_cmd_axes, select_colour_colour_axes
from clusterfit.plotting.fit.diagram.interpolation import POINTS_PER_SEGMENT, interpolate_curve
from clusterfit.plotting.fit.diagram.projection import Projection
from clusterfit.report.saving import redraw_figures


def get_legend_labels(figure):
    return [text.get_text() for legend in figure.findobj(Legend) for text in legend.get_texts()]


def with_bands(fit, *bands):
    catalog = fit.info.catalog | {"bands": fit.info.catalog["bands"] | {band: {} for band in bands}}
    return replace(replace_summary(fit, catalog=catalog), stars=fit.stars.assign(**dict.fromkeys(bands, 12.0)))


def test_saved_fit_plots_in_unfitted_bands(example_fit, tmp_path):
    example_fit.save(tmp_path, plots=False)
    fit = clusterfit.load_result(tmp_path)
    diagram, stars = Projection.from_bands(fit, "J,H").build_diagram(), fit.stars.dropna(subset=["J", "H"])
    np.testing.assert_allclose(diagram.points, np.c_[stars["J"] - stars["H"], stars["J"]])
    assert abs(np.nanmedian(diagram.curves.compute_residuals(diagram.points[diagram.p_member > 0.9]))) < 0.03
    assert "Isochrone in unfitted bands" in get_legend_labels(fit.plot_cmd("J,H"))
    with pytest.raises(InputError, match="only in the bands that were fitted"):
        fit.plot_density("J,H")
    assert "density" not in redraw_figures(tmp_path, bands=["J,H"], parameters="av")


def test_multiple_panels_have_one_legend(example_fit):
    figure = example_fit.plot_cmd(["J,Ks", "H,Ks"], layers="all")
    assert [ax.get_ylabel() for ax in figure.axes] == ["$J$ (mag)", "$H$ (mag)"]
    assert len(get_legend_labels(figure)) == len(set(get_legend_labels(figure))) > 5
    panel_axes = select_cmd_axes(with_bands(example_fit, "U", "B", "V", "W1"), "all")
    assert panel_axes == [("J-Ks", "J"), ("B-V", "V"), ("J-W1", "J")]


def test_colour_colour_axes_are_selected_and_validated(example_fit, field_fit):
    assert select_colour_colour_axes(example_fit) == select_colour_colour_axes(example_fit, "j,h,k") == ("H-Ks", "J-H")
    ax, stars = example_fit.plot_colour_colour().axes[0], example_fit.stars.query("p_member > 0.5")
    drawn = [line for line in ax.lines if line.get_marker() == "o" and not line.get_gid()][-1].get_xydata()
    np.testing.assert_allclose(drawn, np.c_[stars["H"] - stars["Ks"], stars["J"] - stars["H"]])
    assert with_bands(example_fit, "U", "B", "V").plot_colour_colour("U,B,V").axes[0].yaxis_inverted()
    assert not ax.yaxis_inverted() and "colour_colour" not in select_figures(field_fit, None)
    gridless = replace_summary(example_fit, settings=example_fit.info.settings | {"grid": "gone.dat"})
    assert "colour_colour" not in select_figures(gridless, None)
    for colours in "J,H", "J-H", "J-H,H-J", "J,J,H", "U-B,B-V":
        with pytest.raises(InputError):
            example_fit.plot_colour_colour(colours)


def test_absolute_diagram_removes_high_extinction_in_wide_bands(field_fit):
    fit = replace(field_fit, draws=field_fit.draws | {"av": np.full((1, 1), 3.0)})
    names = ["BP-RP", "G"]
    reddened, reference = (
        fit.interpolate_grid_isochrone(names, **columns)[names] for columns in ({}, {"av": 0, "distance_modulus": 0})
    )
    stars = reddened.assign(p_member=1.0, p_isochrone=1.0)
    diagram = build_diagram(Projection.from_bands(replace(fit, stars=stars.assign(excluded=""))), is_absolute=True)
    assert np.ptp((reddened - reference)["G"]) > 0.4
    assert np.quantile(np.abs(diagram.points - reference.to_numpy()), 0.9) < 0.03


def test_absolute_diagram_uses_per_star_distance_and_extinction(example_fit):
    def get_points(fit, **columns):
        stars = fit.stars.drop(columns=["distance_pc", "av"], errors="ignore").assign(**columns)
        return build_diagram(Projection.from_bands(replace(fit, stars=stars)), is_absolute=True).points

    distance, av = 10 ** (example_fit.get_model_median("distance_modulus") / 5 + 1), example_fit.get_model_median("av")
    baseline = get_points(example_fit)
    assert np.abs(get_points(example_fit, distance_pc=10 * distance) - baseline - [0, -5]).max() < 1e-6
    assert (
        np.abs(
            baseline
            - get_points(example_fit, av=av + 1)
            - Projection.from_bands(example_fit).build_curves().extinction_vector
        ).max()
        < 0.02
    )
    gridless = replace_summary(example_fit, settings=example_fit.info.settings | {"grid": "gone.dat"})
    np.testing.assert_allclose(get_points(gridless), baseline, atol=0.01)


def test_overlays_from_values_table_and_file_agree(example_fit, tmp_path):
    table = clusterfit.isochrone(logage=9, mh=0.1, distance_pc=500, ebv=0.1, bands="J,Ks", grid="mist")
    table.write(tmp_path / "theirs.csv")
    values = "age_myr=1000, mh=0.1,distance_pc=500,EBV=0.1,grid=mist"
    figure = example_fit.plot_cmd(isochrones=[values, table, tmp_path / "theirs.csv"])
    assert {"Isochrone 2", "theirs.csv"} <= set(get_legend_labels(figure))
    for line in figure.axes[0].lines[-3:]:
        drawn = np.isfinite(line.get_ydata())
        assert drawn.mean() > 0.8
        expected = np.c_[table["J"] - table["Ks"], table["J"]]
        np.testing.assert_allclose(line.get_xydata()[drawn], expected[drawn], atol=1e-4)
    with pytest.raises(InputError, match="do not give J-H"):
        example_fit.plot_cmd("J,H", table)


@pytest.mark.parametrize(
    "text", ["age=8", "logage=old", "logage=nan", "logage=20", "distance_pc=0", "av=1,ebv=1", "av=-1", "rv=0", "no.csv"]
)
def test_invalid_overlay_raises_input_error(example_fit, text):
    with pytest.raises(InputError):
        example_fit.plot_cmd(isochrones=text)


def test_stellar_classes_are_marked_within_the_limits(example_fit):
    fit = add_stellar_classes(example_fit)
    ax = fit.plot_cmd(layers="default,classes").axes[0]
    dwarf = fit.stars[fit.stars["class"] == "white_dwarf"].iloc[0]
    markers = {line.get_gid(): line.get_xydata() for line in ax.lines}
    assert len(markers["blue_straggler"]) == 2 and {"Blue straggler", "White dwarf"} <= set(
        get_legend_labels(ax.figure)
    )
    np.testing.assert_allclose(markers["white_dwarf"], [[dwarf["J"] - dwarf["Ks"], dwarf["J"]]])
    assert ax.get_xlim()[0] < markers["white_dwarf"][0, 0] < -1


def test_interpolation_passes_through_knots_and_keeps_breaks():
    def sample_ellipse(count):
        angles = np.linspace(0, np.pi, count)
        return np.c_[np.cos(angles) / 4, np.sin(angles)]

    knots, reference = sample_ellipse(7), KDTree(sample_ellipse(5000))
    smooth, polygon = interpolate_curve(knots), (knots[1:] + knots[:-1]) / 2
    np.testing.assert_equal(smooth[::POINTS_PER_SEGMENT], knots)
    assert reference.query(smooth)[0].mean() < reference.query(polygon)[0].mean() / 4 and smooth[:, 1].max() == 1
    knots[3] = np.nan
    assert list(np.isnan(interpolate_curve(knots)[:, 0])) == [
        2 * POINTS_PER_SEGMENT < n < 4 * POINTS_PER_SEGMENT for n in range(len(smooth))
    ]


def test_isochrone_breaks_between_the_rgb_tip_and_the_red_clump(simulate_catalog):
    plot_data = clusterfit.fit(simulate_catalog(logage=9.6, stars=100), threads=1, max_steps=20).plot_data
    for name in "grid_isochrone", "isochrone":
        giants = plot_data[name][len(plot_data[name]) // 2 :, 2]
        assert np.isnan(giants).any(), name
    assert np.nanmax(np.diff(plot_data["grid_isochrone"][:, 2])) < 0.3
