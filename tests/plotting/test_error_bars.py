"""Error bars of positive or skewed quantities span asymmetric intervals."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

from clusterfit.plotting.fit.mass_function import MassHistogram, draw_mass_function
from clusterfit.plotting.fit.sky import RadialProfile, draw_radial_profile
from clusterfit.plotting.layout.panels import FigureOptions
from clusterfit.plotting.survey.population import draw_comparison, draw_population
from clusterfit.plotting.survey.reference import pair_with_reference

PERCENTILES = {  # the 16th, 50th and 84th; median - err_total is negative for av and cluster_mass
    "logage": (7.2, 8.0, 8.1),
    "distance_modulus": (9.9, 10.0, 10.3),
    "av": (0.01, 0.05, 0.4),
    "mh": (-0.3, 0.0, 0.1),
    "binary_fraction": (0.1, 0.2, 0.5),
    "cluster_mass": (50.0, 100.0, 1000.0),
    "mass_slope": (-2.5, -2.3, -1.5),
}
POISSON_INTERVALS = np.array([[0.1728, 3.2995], [6.8913, 14.2669]])  # for counts of 1 and 10


@pytest.fixture
def clusters():
    columns = {
        name + suffix: [value]
        for name, values in PERCENTILES.items()
        for suffix, value in zip(("_lower_total", "", "_upper_total"), values, strict=True)
    }
    return pd.DataFrame(columns, ["a"])


def get_bar_ends(ax, axis):
    """Return the ends along `axis` of the first errorbar's bars, with shape (n, 2)."""
    collections = ax.containers[0].lines[2]
    return np.array(collections[0 if axis == "x" else -1].get_segments())[..., "xy".index(axis)]


@pytest.mark.parametrize(
    ("panel", "axis", "name"),
    [
        (1, "x", "distance_modulus"),
        (1, "y", "av"),
        (2, "x", "logage"),
        (2, "y", "mh"),
        (4, "y", "cluster_mass"),
        (5, "x", "cluster_mass"),
        (5, "y", "mass_slope"),
    ],
)
def test_population_bars_span_the_percentiles_within_the_limits(clusters, panel, axis, name):
    ax = draw_population(clusters, FigureOptions()).axes[panel]
    lower, _, upper = PERCENTILES[name]
    assert_allclose(get_bar_ends(ax, axis), [[lower, upper]])
    minimum, maximum = getattr(ax, f"get_{axis}lim")()
    assert minimum < lower < upper < maximum


def test_comparison_bars_span_the_percentiles(clusters):
    reference = pd.DataFrame({"cluster_mass": [200.0], "av": [0.1]}, ["a"])
    axes = draw_comparison(pair_with_reference(clusters, reference), FigureOptions()).axes
    expected = [[50, 1000], np.log10([0.25, 5]), [0.01, 0.4], [-0.09, 0.3]]
    assert_allclose([get_bar_ends(ax, "y")[0] for ax in axes], expected)
    assert axes[0].get_ylim()[1] > 1000


@pytest.mark.parametrize(
    ("name", "reference", "expected"),
    [
        ("cluster_mass", 24, 0),
        ("cluster_mass", 26, 1),
        ("cluster_mass", 9900, 1),
        ("cluster_mass", 10100, 0),
        ("logage", 6.5, 1),
        ("logage", 8.3, 0),
    ],
)
def test_coverage_uses_the_error_that_faces_the_reference(clusters, name, reference, expected):
    (pairs,) = pair_with_reference(clusters, pd.DataFrame({name: [reference]}, ["a"]))
    assert pairs.two_sigma_coverage == expected


def test_mass_function_bars_are_poisson_intervals():
    counts = np.array([1.0, 10.0, 0.5])
    ax = draw_mass_function(MassHistogram(np.logspace(-1, 2, 4), counts, counts, counts), "", FigureOptions()).axes[0]
    ends = get_bar_ends(ax, "y")
    assert_allclose(ends[:2], POISSON_INTERVALS, rtol=1e-3)
    assert ends.min() > ax.get_ylim()[0] > 0


def test_radial_profile_bars_are_poisson_intervals():
    counts, ax = np.array([1.0, 10.0]), Figure().subplots()
    profile = RadialProfile(np.array([1.0, 2.0]), np.full(2, 4.0), counts, counts, None, None)
    draw_radial_profile(ax, profile, is_on_sky=True)
    assert_allclose(get_bar_ends(ax, "y"), POISSON_INTERVALS / 4, rtol=1e-3)
