"""The layers, limits and inset of a diagram, and the warnings above it."""

import inspect
import re

import numpy as np
import pytest
from edits import add_stellar_classes, replace_summary
from test_diagrams import get_legend_labels
from test_figure_layout import find_layout_errors

import clusterfit
from clusterfit import InputError
from clusterfit.cli.main import main
from clusterfit.grids.isochrone import mask_empty_segments
from clusterfit.plotting import plots
from clusterfit.plotting.fit.diagram.projection import Projection


def test_default_cmd_has_four_legend_entries_and_no_rings(example_fit):
    figure = add_stellar_classes(example_fit).plot_cmd()
    assert sorted(get_legend_labels(figure)) == ["Corrected isochrone", "Equal-mass binaries", "Field", "Members"]
    assert not any(line.get_fillstyle() == "none" for line in figure.axes[0].lines)


def test_only_the_requested_layers_are_drawn(example_fit):
    (ax,) = example_fit.plot_cmd(layers=["members", "isochrone"], title="").axes
    stars, curve = ax.lines
    assert len(stars.get_xdata()) == (example_fit.stars["p_member"] > 0.5).sum()
    np.testing.assert_equal(curve.get_xydata(), Projection.from_bands(example_fit).build_curves().best_fit)
    assert not ax.collections and not ax.texts
    assert get_legend_labels(ax.figure) == ["Members", "Corrected isochrone"]


def test_all_layers_fit_in_one_column(example_fit):
    figure = add_stellar_classes(example_fit).plot_cmd(layers="all")
    assert {"0.5–0.9", "Binary", "Uncorrected isochrone", "Posterior"} <= set(get_legend_labels(figure))
    assert find_layout_errors(figure) == []


@pytest.mark.parametrize(("xlim", "ylim"), [((0.1, 0.6), (14, 11)), ("0.6,0.1", "11,14")])
def test_limits_are_exact_and_keep_the_error_bars_in_view(example_fit, xlim, ylim):
    ax, residual_ax = example_fit.plot_cmd(xlim=xlim, ylim=ylim).axes
    assert (ax.get_xlim(), ax.get_ylim(), residual_ax.get_ylim()) == ((0.1, 0.6), (14, 11), (14, 11))
    ends = np.concatenate(ax.containers[0].lines[2][0].get_segments())
    assert ((ends > [0.1, 11]) & (ends < [0.6, 14])).all()


@pytest.mark.parametrize(
    "options", [{"xlim": (1, 1)}, {"ylim": (1, np.inf)}, {"xlim": "a,b"}, {"ylim": 3}, {"layers": ["rings"]}]
)
def test_invalid_limits_and_layers_raise_input_error(example_fit, options):
    with pytest.raises(InputError, match=r"lim must be two|no layer 'rings'"):
        example_fit.plot_cmd(**options)


def test_inset_magnifies_the_turn_off_and_hides_few_members(field_fit):
    ax = field_fit.plot_cmd(layers="default,inset").axes[0]
    (inset,) = ax.child_axes
    diagram = Projection.from_bands(field_fit).build_diagram()
    table = clusterfit.isochrone(logage=9.5, mh=0, distance_pc=900, ebv=0.05, bands="BP-RP,G")  # the simulated truth
    assert inset.viewLim.contains(*table[np.argmin(table["BP-RP"])]["BP-RP", "G"])
    assert abs(inset.viewLim.height) < abs(ax.viewLim.height) / 3
    assert find_layout_errors(ax.figure) == []
    members = ax.transData.transform(diagram.points[diagram.p_member > 0.5])
    assert inset.get_window_extent().count_contains(members) < 0.02 * len(members)


def test_plot_command_gives_the_limits_to_the_first_diagram_only(example_fit, tmp_path, monkeypatch):
    figures = {}
    monkeypatch.setattr(plots, "encode_figure", lambda name, figure: figures.update({name: figure}) or {})
    example_fit.save(tmp_path, plots=False)
    options = ["--figures", "trace,cmd,absolute_cmd", "--ylim", "14,11", "--layers", "members"]
    with pytest.raises(SystemExit, match="0"):
        main(["plot", str(tmp_path), *options])
    assert figures["cmd"].axes[0].get_ylim() == (14, 11) != figures["absolute_cmd"].axes[0].get_ylim()
    assert get_legend_labels(figures["cmd"]) == get_legend_labels(figures["absolute_cmd"]) == ["Members"]


@pytest.mark.parametrize("name", ["cmd", "corner", "trace"])
def test_long_warning_wraps_between_words(example_fit, name):
    flags = ["poor_fit", "several_modes", "parallax_conflict", "impossible_colours", "grid_edge", "off_isochrone"]
    figure = replace_summary(example_fit, flags=flags).plot(name)
    (text,) = (text.get_text() for text in figure.axes[0].texts if text.get_text().startswith("Warning"))
    assert "\n" in text and re.sub(r"\s", " ", text) == "Warning: " + ", ".join(flags).replace("_", " ")
    assert find_layout_errors(figure) == []


@pytest.mark.parametrize("grid", ["parsec", "mist"])
@pytest.mark.parametrize("logage", [9.25, 9.42, 9.9])
def test_no_chord_joins_the_rgb_tip_to_the_clump(grid, logage):
    table = clusterfit.isochrone(logage=logage, mh=-0.33, bands="V,I", grid=grid)
    magnitudes, masses = np.array(table["I"]), np.array(table["initial_mass"])
    steps, is_drawn = np.diff(magnitudes), np.isfinite(mask_empty_segments(magnitudes[:, None], masses)[1:, 0])
    tip = np.argmax((steps > 0) & (magnitudes[1:] < -3))
    clump = tip + np.argmax(magnitudes[tip:] > -1)
    assert clump - tip > 10 and not is_drawn[tip + 1 : clump].any()
    assert is_drawn[:tip][steps[:tip] < -0.02].all() and is_drawn[clump:].any()


def test_public_signatures_can_be_inspected(example_fit):
    owners = {clusterfit: clusterfit.__all__, example_fit: [name for name in dir(example_fit) if name[0] != "_"]}
    functions = [item for owner, names in owners.items() for name in names if callable(item := getattr(owner, name))]
    signatures = {f.__name__: inspect.signature(f) for f in functions if f is not InputError}
    assert {"xlim", "ylim", "layers"} <= signatures["plot_cmd"].parameters.keys() and "simulate" in signatures
