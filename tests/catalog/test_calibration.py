"""Published corrections to Gaia's and SDSS's photometry."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import clusterfit
from clusterfit.catalog.reading import read_catalog


def make_gaia_table(g, colour, release="DR3", **columns):
    g = np.asarray(g, float)
    return pd.DataFrame(
        {
            "designation": [f"Gaia {release} {index}" for index in range(len(g))],
            "phot_g_mean_mag": g,
            "phot_bp_mean_mag": g + np.divide(colour, 2),
            "phot_rp_mean_mag": g - np.divide(colour, 2),
            **columns,
        }
    )


def compute_offsets(table):
    """Return what reading added to each observable, (n_observables, n_rows)."""
    return np.array(
        [measurement.values - table[measurement.column] for measurement in read_catalog(table).photometry.values()]
    )


@pytest.mark.parametrize(
    ("release", "expected"),
    [
        ("DR3", [[0.0034, 0.0134, 0], [-0.1931, 0, 0], [-0.1618, 0, 0]]),
        ("DR2", [[0.1182, 0.0406, 0], [-0.1716, 0, 0], [-0.2048, 0, 0]]),
        ("DR4", np.zeros((3, 3))),
    ],
)
def test_saturation_correction_uses_curves_of_release(release, expected):
    table = make_gaia_table([3.0, 5.0, 8.5], 1.0, release)
    assert_allclose(compute_offsets(table), expected, atol=2e-4)
    assert any("saturation" in note for note in read_catalog(table).notes) == (release != "DR4")


def test_colour_includes_saturation_of_both_bands():
    table = pd.DataFrame({"phot_g_mean_mag": [3.0, 12.0], "bp_rp": [1.0, 1.0]})
    assert_allclose(compute_offsets(table)[1], [-0.1931 + 0.1618, 0], atol=2e-4)


@pytest.mark.parametrize(
    "solution",
    [
        {"astrometric_params_solved": [95, 95, 95, 95, 31]},
        {"pseudocolour": [1.4, 1.4, 1.4, 1.4, np.nan]},
        {"nu_eff_used_in_astrometry": [np.nan] * 4 + [1.4]},
    ],
)
def test_g_of_six_parameter_solutions_is_corrected_in_edr3_and_not_in_dr3(solution):
    g, colour = [12.9, 14.0, 17.0, 17.0, 17.0], np.array([2.0, 2.0, 2.0, 4.0, 2.0])
    factors = np.array([1, 1.00568, 1.00815, 1.02385, 1])
    offsets = compute_offsets(make_gaia_table(g, colour, "EDR3", **solution))
    assert_allclose(offsets, [-2.5 * np.log10(factors), [0] * 5, [0] * 5], atol=1e-5)
    assert not compute_offsets(make_gaia_table(g, colour, "DR3", **solution)).any()
    assert not compute_offsets(make_gaia_table(g, colour, "EDR3", teff_gspphot=5e3, **solution)).any()


def test_corrected_edr3_g_is_unchanged():
    table = make_gaia_table([17.0], 2.0, "EDR3", astrometric_params_solved=95)
    assert not compute_offsets(table.rename(columns={"phot_g_mean_mag": "phot_g_mean_mag_corrected"})).any()


def test_edr3_table_without_solution_types_adds_note():
    notes = read_catalog(make_gaia_table([17.0], 2.0, "EDR3")).notes
    assert any("lacks astrometric_params_solved" in note for note in notes)


def test_sdss_u_and_z_are_converted_to_ab():
    table = pd.DataFrame({f"{band}_sdss": [17.5, 18.5] for band in "ugriz"})
    assert_allclose(compute_offsets(table)[:, 0], [-0.04, 0, 0, 0, 0.02], atol=1e-9)


@pytest.mark.parametrize("bands", ["G,BP,RP,u_sdss,z_sdss", "G_dr2,BP_dr2,RP_dr2"])
def test_simulated_catalog_recovers_isochrone_magnitudes(bands):
    cluster = {"logage": 7.7, "mh": 0.0, "distance_pc": 100.0, "ebv": 0.0, "bands": bands}
    stars = clusterfit.simulate(**cluster, stars=3000, error=0.0, mass_slope=1.0, seed=1)
    isochrone = clusterfit.isochrone(**cluster)
    assert np.sum(stars[bands.split(",")[2]] < 3.4) > 10
    for band, measurement in read_catalog(stars).photometry.items():
        expected = np.interp(np.log(stars["true_mass"]), np.log(isochrone["initial_mass"]), isochrone[band])
        is_calibrated = np.asarray(stars[bands.split(",")[0]] > 2.8)
        assert_allclose(measurement.values[is_calibrated], expected[is_calibrated], atol=2e-3)
