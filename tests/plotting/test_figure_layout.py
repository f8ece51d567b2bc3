"""No text is clipped by the page or overlaps other text."""

from itertools import combinations
from unittest.mock import patch

import pytest
from edits import add_stellar_classes, make_unreliable
from matplotlib.text import Text

from clusterfit.model.labels import is_correction
from clusterfit.plotting.availability import select_figures
from clusterfit.plotting.layout.style import render_figure
from clusterfit.plotting.registry import FIGURES
from clusterfit.report.comparison import Comparison

DPI = 144


def find_layout_errors(figure):
    drawn, draw = [], Text.draw

    def record_text(text, renderer):
        draw(text, renderer)
        if text.get_visible() and text.get_text():
            # A box includes padding around the glyphs.
            drawn.append((text.get_text(), Text.get_window_extent(text, renderer).padded(-1)))

    with patch.object(Text, "draw", record_text):
        render_figure(figure, "png", DPI)
    assert drawn
    width, height = figure.get_size_inches() * DPI
    clipped = [text for text, box in drawn if box.x0 < 0 or box.y0 < 0 or box.x1 > width or box.y1 > height]
    return clipped + [(a, b) for (a, one), (b, other) in combinations(drawn, 2) if one.overlaps(other)]


def test_layout_check_detects_overlaps_and_clipping(small_fit):
    figure = small_fit.plot_trace()
    for x, text in (0.5, "one"), (0.51, "two"), (0.99, "off the page"):
        figure.text(x, 0.5, text)
    assert find_layout_errors(figure) == ["off the page", ("one", "two")]


@pytest.mark.parametrize("fixture_name", ["example_fit", "field_fit", "small_fit", "fixed_fit", "empty_fit"])
def test_text_fits_at_the_default_width(request, fixture_name):
    fit = request.getfixturevalue(fixture_name)
    assert {name: errors for name in select_figures(fit, None) if (errors := find_layout_errors(fit.plot(name)))} == {}


@pytest.mark.parametrize("name", FIGURES)
def test_text_fits_at_the_alternative_width(field_fit, name):
    columns = 1 if name in ("sky", "motions") else 2
    assert find_layout_errors(add_stellar_classes(field_fit).plot(name, journal="aa", columns=columns)) == []


@pytest.mark.parametrize("name", ["cmd", "corner", "trace", "mass_function", "network"])
def test_text_fits_with_warnings_limits_and_many_nuisance_parameters(example_fit, name):
    assert find_layout_errors(make_unreliable(example_fit).plot(name)) == []


@pytest.mark.parametrize("columns", [1, 2])
def test_legend_fits_with_multiple_panels_and_long_labels(example_fit, columns):
    isochrones = {"W" * 90: "logage=8", r"$\bad{ _x$": "logage=8.4"}
    assert (
        find_layout_errors(
            add_stellar_classes(example_fit).plot_cmd(["J,Ks", "H,Ks", "J,H", "Ks,J"], isochrones, columns=columns)
        )
        == []
    )


def test_text_fits_in_a_seven_parameter_corner_plot(field_fit):
    names = "mh,logage,distance_modulus,av,binary_fraction,av_spread,"
    names += next(name for name in field_fit.draws if is_correction(name) and field_fit.info.is_free(name))
    assert find_layout_errors(field_fit.plot_corner(names)) == []


def test_text_fits_in_comparison_figures(example_fit, small_fit, field_fit, empty_fit):
    comparison = Comparison({"_a $b^$": example_fit, "long " * 20: small_fit, "c": field_fit, "d": empty_fit})
    assert find_layout_errors(comparison.plot_corner()) == find_layout_errors(comparison.plot_cmd()) == []
    assert find_layout_errors(comparison.plot_cmd(absolute=False)) == []
