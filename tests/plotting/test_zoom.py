"""The extinction arrow and the linked panels follow a change of axis limits."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

from clusterfit.plotting.fit.diagram.axes import select_colour_colour_axes
from clusterfit.plotting.fit.diagram.projection import Projection


def assert_arrow_is_accurate_and_visible(ax, extinction_vector):
    """Check the rendered positions, and return the A_V of the label."""
    ax.figure.draw_without_rendering()
    artists = {text.get_gid(): text for text in ax.texts}
    arrow, label = artists["extinction_arrow"], artists["extinction_label"]
    av = float(label.get_text().partition("=")[2])
    pixels = np.array(arrow.arrow_patch._posA_posB)
    tail, head = ax.transData.inverted().transform(pixels)
    assert_allclose(head - tail, av * extinction_vector, rtol=1e-6)
    assert all(ax.bbox.contains(*point) for point in [*pixels, *label.get_window_extent().corners()])
    assert 0.079 < np.abs((pixels[1] - pixels[0]) / ax.bbox.size).max() <= 0.2
    return av


def zoom_axes(ax, x_factor, y_factor):
    for limits, set_limits, factor in ((ax.get_xlim(), ax.set_xlim, x_factor), (ax.get_ylim(), ax.set_ylim, y_factor)):
        set_limits(np.mean(limits) + factor * (limits - np.mean(limits)))


@pytest.mark.parametrize("name", ["cmd", "colour_colour"])
@pytest.mark.parametrize("factors", [(1, 1), (0.3, 1), (1, 0.1), (0.003, 0.003), (2, 2), (-0.5, -0.5)])
def test_arrow_length_matches_its_label_after_zoom(example_fit, name, factors):
    projection = (
        Projection.from_bands(example_fit)
        if name == "cmd"
        else Projection(example_fit, *select_colour_colour_axes(example_fit, None))
    )
    ax = example_fit.plot(name).axes[0]
    zoom_axes(ax, *factors)
    assert_arrow_is_accurate_and_visible(ax, projection.build_curves().extinction_vector)


def test_arrow_follows_zoom_of_the_residual_panel(example_fit):
    ax, residual_ax = example_fit.plot_cmd().axes
    residual_ax.set_ylim(12.2, 12)
    assert (
        assert_arrow_is_accurate_and_visible(ax, Projection.from_bands(example_fit).build_curves().extinction_vector)
        == 0.1
    )


@pytest.mark.parametrize("name", ["cmd", "absolute_cmd", "density"])
def test_second_panel_follows_the_magnitude_axis(example_fit, name):
    first, second = example_fit.plot(name).axes[:2]
    colour_limits = second.get_xlim()
    first.set(xlim=(0.1, 0.4), ylim=(13, 2))
    assert second.get_ylim() == (13, 2)
    assert second.get_xlim() == ((0.1, 0.4) if name == "density" else colour_limits)


@pytest.mark.parametrize("sharey", [False, True, "col"])
def test_residual_panel_follows_on_user_axes(example_fit, sharey):
    axes = Figure().subplots(2, 2, sharey=sharey)[1]
    example_fit.plot_cmd(ax=axes)
    for source, target, limits in (*axes, (13, 11)), (*axes[::-1], (14, 10)):
        source.set_ylim(limits)
        assert target.get_ylim() == limits


def test_colour_ticks_avoid_the_edges_after_zoom(example_fit):
    ax = example_fit.plot_cmd().axes[0]
    ax.set_xlim(0, 0.4)
    assert_allclose(ax.get_xticks(), [0.1, 0.2, 0.3])
