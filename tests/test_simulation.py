"""Simulated catalogs follow their parameters."""

import numpy as np
import pytest

import clusterfit
from clusterfit.errors import InputError
from clusterfit.grids.interpolation import interpolate_isochrone
from clusterfit.grids.loading import load_grid


def test_single_stars_lie_on_the_isochrone_and_binaries_are_brighter(simulate_catalog):
    stars = simulate_catalog(stars=4000, survey=None, error=0.0)
    curve = interpolate_isochrone(load_grid("parsec"), ["G"], 0.0, 8.7, 10.0, 0.62)
    excess = np.interp(np.log(stars["true_mass"]), np.log(curve["initial_mass"]), curve["G"]) - stars["G"]
    single = stars["true_mass_ratio"] == 0
    assert single.mean() == pytest.approx(0.7, abs=0.03)
    assert excess[single].abs().max() < 1e-3
    assert excess[~single].min() > 0
    assert excess[~single].max() == pytest.approx(0.753, abs=0.02)


def test_masses_follow_the_mass_function_slope(simulate_catalog):
    masses = simulate_catalog(stars=40_000, logage=7.0, survey=None, mass_slope=2.0)["true_mass"]
    assert masses.between(1, 2).sum() / masses.between(2, 4).sum() == pytest.approx(2, rel=0.1)


def test_survey_sets_uncertainties_and_limiting_magnitude(simulate_catalog):
    stars = simulate_catalog(stars=2000, field_stars=500, survey="2mass", bands=["J", "Ks"]).sort_values("J")
    assert (len(stars), stars["true_member"].sum()) == (2500, 2000)
    assert 15.5 < stars["J"].quantile(0.95) < 16.2
    assert stars["e_J"].iloc[0] < 0.025 < 0.07 < stars["e_J"].iloc[-1]


def test_extinction_follows_rv():
    cluster = {"logage": 8.0, "mh": 0.0, "distance_pc": 10.0, "bands": "B,V", "stars": 300, "error": 0.0}
    unreddened, reddened = (clusterfit.simulate(**cluster, ebv=ebv, rv=4.5).to_pandas() for ebv in (0.0, 0.5))
    hot_star_extinction = (reddened[["B", "V"]] - unreddened[["B", "V"]])[unreddened["true_log_teff"] > 4].mean()
    assert (hot_star_extinction["V"], hot_star_extinction["B"] - hot_star_extinction["V"]) == pytest.approx(
        (4.5 * 0.5, 0.5), rel=0.07
    )


def test_parallaxes_include_the_zero_point_and_its_systematic_error(simulate_catalog):
    residuals = []
    for seed in range(40):
        catalog = clusterfit.read_catalog(simulate_catalog(seed, stars=600, radius_arcmin=30.0))
        zero_point, parallax = catalog.parallax_zero_point, catalog.parallax
        corrected = np.average(parallax.values - zero_point.values, weights=parallax.errors**-2)
        residuals.append((corrected - 1) / zero_point.error)
    assert abs(np.mean(residuals)) < 0.45 and np.std(residuals) == pytest.approx(1, abs=0.3)


def test_unknown_option_error_lists_the_valid_options():
    with pytest.raises(InputError, match=r"no option 'radius'.*radius_arcmin"):
        clusterfit.simulate(logage=8, mh=0, distance_pc=10, ebv=0, bands="V", stars=5, radius=3)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"stars": 0}, r"stars \(--stars\) must be .* got 0"),
        ({"stars": 10**8}, "total 1 to 2,000,000"),
        ({"ebv": -1.0}, r"ebv \(--ebv\) must be non-negative, got -1"),
        ({"distance_pc": 1e9}, "only 0 of .* bright enough"),
        ({"logage": 12.0}, "outside the grid"),
        ({"survey": "2mass"}, "must start with a 2mass band"),
        ({"rv": 1.0}, "--rv must be"),
        ({"radius_arcmin": 601.0}, r"radius_arcmin \(--radius\) must be"),
        ({"mass_turnover": np.nan}, "mass_turnover must be finite"),
    ],
)
def test_out_of_range_parameters_are_rejected(simulate_catalog, change, message):
    with pytest.raises(InputError, match=message):
        simulate_catalog(**change)


@pytest.mark.parametrize("ebv", [0.1, 1.0])
def test_differential_extinction_is_skewed_and_non_negative(simulate_catalog, ebv):
    av = simulate_catalog(stars=8000, survey=None, ebv=ebv, av_spread=0.5)["true_av"]
    assert (av.median(), av.std()) == pytest.approx((3.1 * ebv, 0.5), abs=0.025)
    assert av.min() >= 0
    assert av.skew() > 1


def test_age_spread_widens_the_pre_main_sequence(simulate_catalog):
    stars = simulate_catalog(stars=3000, survey=None, logage=7.0, age_spread=0.2, binary_fraction=0.0)
    assert (stars["true_logage"].mean(), stars["true_logage"].std()) == pytest.approx((7, 0.2), abs=0.015)
    dwarfs = stars[stars["true_mass"].between(0.4, 0.45)]
    assert dwarfs["G"].corr(dwarfs["true_logage"]) > 0.8


def test_king_radii_need_each_other_and_a_cone(simulate_catalog):
    with pytest.raises(InputError, match="core_radius_arcmin"):
        simulate_catalog(core_radius_arcmin=3.0, tidal_radius_arcmin=20.0)
