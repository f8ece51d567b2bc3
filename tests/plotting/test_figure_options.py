"""Sizes, fonts, the caller's axes, and matplotlib's global state."""

import io

import matplotlib
import pytest
from matplotlib.figure import Figure

from clusterfit import InputError
from clusterfit.plotting.layout.style import render_figure


@pytest.mark.parametrize(
    ("journal", "columns", "width_mm"),
    [("aas", 1, 85.1), ("aas", 2, 180.3), ("aa", 1, 88), ("aa", 2, 180), ("mnras", 1, 85.8), ("mnras", 2, 178.5)],
)
def test_figure_width_matches_the_journal(small_fit, journal, columns, width_mm):
    figure = small_fit.plot_trace(journal=journal, columns=columns)
    assert figure.get_figwidth() * 25.4 == pytest.approx(width_mm, abs=0.1)


def test_invalid_options_raise_input_error(example_fit):
    with pytest.raises(InputError, match="aas, aa, mnras"):
        example_fit.plot_cmd(journal="nature")
    with pytest.raises(InputError, match="1 or 2"):
        example_fit.plot_cmd(columns=3)
    with pytest.raises(InputError, match="unreadable"):
        example_fit.plot_corner("z,mh,av,ebv,logage", columns=1)
    with pytest.raises(InputError, match="4 panels"):
        example_fit.plot_trace(ax=Figure().subplots(2))


def test_savefig_embeds_truetype_fonts(small_fit):
    content = io.BytesIO()
    small_fit.plot_cmd().savefig(content, format="pdf")
    assert b"/FontFile2" in content.getvalue() and b"/Type3" not in content.getvalue()


def test_rc_params_are_neither_read_nor_changed(small_fit):
    from matplotlib import pyplot

    expected = render_figure(small_fit.plot_corner(), "pdf")
    with matplotlib.rc_context({"text.usetex": True, "font.size": 30, "savefig.bbox": "tight"}):
        before = dict(matplotlib.rcParams.copy())
        assert render_figure(small_fit.plot_corner(), "pdf") == expected
        assert dict(matplotlib.rcParams.copy()) == before
    assert pyplot.get_fignums() == []


def test_figure_has_a_png_repr(small_fit):
    assert small_fit.plot_corner()._repr_png_().startswith(b"\x89PNG")


def test_figures_draw_into_user_axes_and_subfigures(example_fit):
    figure = Figure((10, 5))
    left, right = figure.subfigures(1, 2)
    ax = left.subplots()
    assert example_fit.plot_cmd(ax=ax) is example_fit.plot_corner("z,av", figure=right) is figure
    assert (len(left.axes), len(right.axes)) == (1, 3)
    assert ax.yaxis_inverted() and ax.get_ylabel() == "$J$ (mag)"
    assert render_figure(figure, "png", 50)

    grid = Figure().subplots(2, 2)
    example_fit.plot_corner("z,av", ax=grid)
    assert [ax.has_data() for ax in grid.flat] == [True, False, True, True]
