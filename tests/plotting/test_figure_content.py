"""The figures' data agree with the fit."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from edits import add_stellar_classes, replace_summary
from matplotlib.contour import ContourSet
from matplotlib.text import Text

from clusterfit import InputError, read_catalog
from clusterfit.model.labels import get_label
from clusterfit.plotting.fit.corner import CREDIBLE_LEVELS, draw_corner
from clusterfit.plotting.fit.diagram.data import ModelCurves
from clusterfit.plotting.fit.diagram.projection import Projection
from clusterfit.plotting.fit.mass_function import compute_mass_histogram
from clusterfit.plotting.fit.network import build_network_nodes
from clusterfit.plotting.fit.sky import compute_radial_profile
from clusterfit.plotting.formatting import format_estimate
from clusterfit.plotting.layout.panels import FigureOptions
from clusterfit.plotting.layout.style import render_figure


def get_figure_text(figure):
    return "\n".join(text.get_text() for text in figure.findobj(Text))


def get_contour_paths(ax):
    """Return the paths of the line contours, the inner one first."""
    (lines,) = (item for item in ax.collections if isinstance(item, ContourSet) and not item.filled)
    return lines.get_paths()[::-1]


@pytest.mark.parametrize("correlation", [0, 0.9])
def test_contours_enclose_68_and_95_percent_of_draws(correlation):
    points = np.random.default_rng(0).multivariate_normal([0, 0], [[1, correlation], [correlation, 1]], 20_000)
    figure = draw_corner([{"mh": points[:, 0], "av": points[:, 1]}], ["mh", "av"], FigureOptions())
    inner, outer = (path.contains_points(points).mean() for path in get_contour_paths(figure.axes[1]))
    assert "68% (inner)" in get_figure_text(figure) and "95% (outer)" in get_figure_text(figure)
    assert CREDIBLE_LEVELS == (0.68, 0.95)
    assert (inner, outer) == (pytest.approx(0.68, abs=0.02), pytest.approx(0.95, abs=0.01))


def test_overlaid_contours_are_clipped_at_a_prior_bound():
    mh, av = np.random.default_rng(0).standard_normal((2, 2000))
    posteriors = [{"mh": mh, "av": np.abs(av)}, {"mh": mh, "av": av}]
    ax = draw_corner(posteriors, ["mh", "av"], FigureOptions()).axes[1]
    clip_path = ax.collections[0].get_clip_path().get_fully_transformed_path()
    assert ax.get_ylim()[0] < -2
    assert ax.transData.inverted().transform(clip_path.vertices)[:, 1].min() == pytest.approx(0, abs=0.01)


@pytest.mark.parametrize("values", [[0.5, 0.5, 0.5, 0.5], [0.1, 0.2, 0.3, 0.9]])
def test_corner_plot_accepts_constant_chains(values, caplog):
    draws = np.repeat(values, 50).reshape(4, 50)
    figure = draw_corner([{"mh": draws, "av": draws[::-1]}], ["mh", "av"], FigureOptions())
    assert len(get_contour_paths(figure.axes[1])) == 2 and not caplog.records


def test_corner_plot_includes_systematic_errors(example_fit):
    figure, estimate = example_fit.plot_corner("mh,logage"), example_fit.parameters["mh"]
    assert estimate["err_total"] > estimate["err"] / 0.85  # so that draws without systematic errors would fail below
    assert format_estimate(example_fit.info, "mh", prior_mark="").tex in get_figure_text(figure)
    half_width = np.ptp(get_contour_paths(figure.axes[1])[0].vertices[:, 0]) / 2
    assert half_width == pytest.approx(1.51 * estimate["err_total"], rel=0.15)  # 68% of a 2-D normal


def test_corner_plot_omits_fixed_parameters(example_fit, small_fit, fixed_fit):
    assert [ax.get_xlabel() for ax in example_fit.plot_corner().axes[-4:]] == [
        *("$Z$", "Age (Myr)", "$d$ (pc)", "$E(B-V)$ (mag)")
    ]
    assert [ax.get_xlabel() for ax in small_fit.plot_corner().axes] == ["Age (Myr)"]
    assert r"$\alpha$" in get_figure_text(fixed_fit.plot_corner())
    with pytest.raises(InputError, match="did not vary"):
        small_fit.plot_corner("z,ebv")
    with pytest.raises(InputError, match=r"no draws of 'agee'.*age_myr"):
        small_fit.plot_corner("agee")


def test_every_parameter_has_a_symbol(field_fit, small_fit):
    for name in {*field_fit.parameters, *small_fit.parameters}:
        assert get_label(name).tex != name.replace("_", " "), name


def test_colour_columns_give_the_same_diagram_as_magnitudes(field_fit, gaia_cone):
    diagram = Projection.from_bands(field_fit).build_diagram()
    stars = gaia_cone[(gaia_cone.index % 10 > 0) & (field_fit.stars["BP-RP"].notna())]
    assert (diagram.colour, diagram.magnitude) == ("BP-RP", "G")
    g = read_catalog(stars).photometry["G"].values  # corrected for saturation
    np.testing.assert_allclose(diagram.points, np.c_[stars["BP"] - stars["RP"], g], atol=1e-5)
    assert abs(np.nanmedian(diagram.curves.compute_residuals(diagram.points[diagram.p_member > 0.9]))) < 0.02
    assert (diagram.curves.extinction_vector > 0).all()


@pytest.mark.parametrize(
    ("bands", "colour", "magnitude"),
    [(None, "J-Ks", "J"), ("ks,j", "J-Ks", "Ks"), ("H,J,Ks", "J-Ks", "H"), (["J", "H-Ks"], "H-Ks", "J")],
)
def test_bands_select_the_colour_and_magnitude(small_fit, bands, colour, magnitude):
    diagram, stars = Projection.from_bands(small_fit, bands).build_diagram(), small_fit.stars.dropna(subset="J")
    blue, red = colour.split("-")
    np.testing.assert_allclose(diagram.points, np.c_[stars[blue] - stars[red], stars[magnitude]])
    assert ((diagram.errors[:, 0] > 0.005) & (diagram.errors[:, 0] < 0.3)).all()  # the fitted scatter


@pytest.mark.parametrize("bands", ["G", "G,G", "G,RP", "J,Ks", "BP-RP,G", "G,BP,RP,J", "G,nonsense"])
def test_invalid_bands_raise_input_error(field_fit, bands):
    with pytest.raises(InputError):
        field_fit.plot_cmd(bands)


def test_residuals_use_the_nearest_branch():
    best_fit = np.array([[1, 10], [0, 5], [np.nan, np.nan], [2, 8], [2, 4]])
    curves = ModelCurves(best_fit, np.arange(1.0, 6), best_fit[None], np.ones(2))
    stars = np.array([[1.9, 6], [0.3, 6], [0.5, 9], [0, 12]])
    np.testing.assert_allclose(curves.compute_residuals(stars), [-0.1, 0.1, -0.3, np.nan])
    np.testing.assert_allclose(curves.compute_binary_sequence(), [[1, 9.2474], [0, 4.2474]], atol=1e-4)


def test_residuals_are_nan_near_a_horizontal_segment():
    best_fit = np.array([[0.5, 8], [0.5, 5], [1, 5.01], [1, 2]])
    curves = ModelCurves(best_fit, np.arange(1.0, 5), best_fit[None], np.ones(2))
    stars = np.array([[0.7, 4.95], [0.8, 5.1], [0.7, 6], [1.02, 4.95]])
    np.testing.assert_allclose(curves.compute_residuals(stars), [np.nan, np.nan, 0.2, 0.02])


@pytest.mark.parametrize("fixture_name", ["example_fit", "field_fit"])
def test_model_density_and_mass_function_match_the_members(request, fixture_name):
    fit = request.getfixturevalue(fixture_name)
    projection, counts = Projection.from_bands(fit), compute_mass_histogram(fit)
    diagram, quantiles = projection.build_diagram(), [0.25, 0.5, 0.75]
    data = np.quantile(diagram.points[diagram.p_member > 0.5], quantiles, axis=0)
    assert (np.abs(np.quantile(projection.simulate_members(), quantiles, axis=0) - data) < [0.12, 0.35]).all()
    assert np.mean((counts.observed - counts.expected) ** 2 / (counts.expected + 1)) < 3
    assert (counts.complete >= 0.999 * counts.expected).all()


def test_king_profile_matches_the_ring_counts(field_fit):
    profile = compute_radial_profile(field_fit)
    expected = np.interp(profile.radii, *profile.model.T) * profile.areas
    assert profile.star_counts.sum() == pytest.approx(field_fit.record["n_stars"], rel=0.01)
    assert np.mean((profile.star_counts - expected) ** 2 / expected) < 3


def test_pixel_positions_keep_their_unit_and_king_profile(field_fit):
    structure = {key.removesuffix("_arcmin"): value for key, value in field_fit.info.structure.items()}
    pixels = replace(replace_summary(field_fit, structure=structure), stars=field_fit.stars.drop(columns=["ra", "dec"]))
    figure = pixels.plot_sky()
    assert "arcmin" not in get_figure_text(figure) and "King profile" in get_figure_text(figure)
    assert not figure.axes[0].xaxis_inverted() and field_fit.plot_sky().axes[0].xaxis_inverted()


def test_extinction_is_mapped_only_where_it_varies(field_fit):
    reddened = add_stellar_classes(field_fit)
    (dots,) = reddened.plot_extinction().axes[0].collections
    assert len(dots.get_offsets()) == (reddened.stars["p_member"] > 0.5).sum()
    assert np.corrcoef(dots.get_offsets()[:, 0], dots.get_array())[0, 1] > 0.8
    assert "no spread" in get_figure_text(replace(reddened, stars=reddened.stars.assign(av=0.3)).plot_extinction())


def test_white_dwarf_age_adds_a_footnote(example_fit):
    fit = replace(
        add_stellar_classes(example_fit), draws=example_fit.draws | {"white_dwarf_logage": example_fit.draws["mh"]}
    )
    assert "calibrated on clusters" in get_figure_text(fit.plot_corner("logage,white_dwarf_logage"))
    assert "calibrated on clusters" not in get_figure_text(fit.plot_corner())


def test_network_contains_only_fitted_terms(field_fit, fixed_fit):
    raw, member_list = build_network_nodes(field_fit.info), build_network_nodes(fixed_fit.info)
    assert {"membership_prior", "parallax"} <= raw.keys() - member_list.keys()
    assert (raw["Isochrone"].role, member_list["Isochrone"].role) == ("sampled", "conditioned on")
    assert "companion" in raw["mass"].text and "companion" not in member_list["mass"].text


def test_figures_show_the_status_and_unmet_requirements(example_fit):
    nested = replace_summary(
        example_fit, status="not_converged", settings=example_fit.info.settings | {"sampler": "nested"}
    )
    assert "(not converged)" in get_figure_text(nested.plot_cmd())
    assert "Nested sampling has no chains" in get_figure_text(nested.plot_trace())


def test_only_large_catalogs_are_rasterized_in_pdf(example_fit):
    stars = pd.concat([example_fit.stars] * 134, ignore_index=True)
    stars["Ks"] += np.random.default_rng(0).normal(0, 0.02, len(stars))
    pdf = render_figure(replace(example_fit, stars=stars).plot_cmd(), "pdf")
    assert len(stars) > 100_000 and len(pdf) < 500_000
    assert b"/Subtype /Image" not in render_figure(example_fit.plot_cmd(), "pdf")
