"""Gaia's releases, and the zero point of its parallaxes."""

import numpy as np
import pandas as pd
import pytest
from astropy.coordinates import SkyCoord
from numpy.testing import assert_allclose
from zero_point import zpt

from clusterfit.catalog.reading import read_catalog

G = np.linspace(8.1, 19, 40)
STARS = pd.DataFrame({"phot_g_mean_mag": G, "bp_rp": G / 10, "parallax": 1 + G / 100})
BANDS = {2: ["G_dr2", "BP_dr2-RP_dr2"], 3: ["G", "BP-RP"], 4: ["G_dr4", "BP_dr4-RP_dr4"]}


def make_designations(release):
    return [f"Gaia {release} {number}" for number in range(len(G))]


@pytest.mark.parametrize(
    ("columns", "release"),
    [
        ({}, 3),
        ({"designation": make_designations("DR2")}, 2),
        ({"designation": make_designations("EDR3")}, 3),
        ({"designation": make_designations("DR4"), "dr3_source_id": range(40)}, 4),
        ({"ref_epoch": 2015.5, "dr3_source_id": range(40)}, 2),
        ({"ref_epoch": 2016.0, "DR2Name": make_designations("DR2")}, 3),
        ({"ref_epoch": 2017.5}, 4),
        ({"GaiaDR2": range(40)}, 2),
        ({"GaiaDR2": range(40), "source_id": range(40)}, 3),
        ({"DR2Name": make_designations("DR2"), "teff_gspphot": 5000.0}, 3),
        ({"teff_val": 5000.0}, 2),
        ({"dr2_radial_velocity": 10.0}, 3),
    ],
)
def test_release_determines_bands_and_zero_point(read_text, columns, release):
    catalog = read_text(STARS.assign(**columns).to_csv(index=False))
    assert (
        list(catalog.photometry)
        == [catalog.resolve_observable("G"), catalog.resolve_observable("BP-RP")]
        == BANDS[release]
    )
    assert all(measurement.errors is not None for measurement in catalog.photometry.values())
    is_unstated = release == 3 and not columns.keys() & {"designation", "ref_epoch"}
    assert any("DR3 is assumed" in note for note in catalog.notes) == is_unstated
    values = catalog.parallax_zero_point.values
    assert np.ptp(values) > 0.01 if release == 3 else (values == {2: -0.029, 4: 0}[release]).all()


def test_column_tag_and_override_take_precedence_over_table_release():
    table = STARS.rename(columns={"phot_g_mean_mag": "Gmag_DR2", "parallax": "Plx_EDR3"})
    catalog = read_catalog(table.assign(e_Gmag_DR2=0.01))
    assert (list(catalog.photometry), catalog.columns["e_G_dr2"]) == (BANDS[2], "e_Gmag_DR2")
    assert catalog.parallax_zero_point.source == "lindegren2021"
    assert list(read_catalog(table, columns={"G": "Gmag_DR2"}).photometry) == BANDS[3]
    assert list(read_catalog(STARS, columns={"G_dr2": "phot_g_mean_mag"}).photometry) == BANDS[2]


def test_zero_point_matches_lindegren_and_error_grows_with_imputation():
    is_six_parameter = np.arange(len(G)) % 4 == 0
    wavenumber = np.linspace(1.62, 1.36, len(G))
    table = STARS.assign(
        ra=120 + G / 100,
        dec=-60 + G / 100,
        nu_eff_used_in_astrometry=np.where(is_six_parameter, np.nan, wavenumber),
        pseudocolour=np.where(is_six_parameter, wavenumber, np.nan),
    )
    latitude = SkyCoord(table["ra"], table["dec"], unit="deg").barycentricmeanecliptic.lat.deg
    zpt.load_tables()
    expected = zpt.get_zpt(G, wavenumber, wavenumber, latitude, np.where(is_six_parameter, 95, 31))
    zero_points = [read_catalog(table).parallax_zero_point]
    assert_allclose(zero_points[0].values, expected, atol=1e-5)
    table = table.assign(Vmag=G + 0.3)
    for removed in (
        ["nu_eff_used_in_astrometry", "pseudocolour"],
        ["bp_rp"],
        ["ra", "dec"],
        ["phot_g_mean_mag"],
    ):
        table = table.drop(columns=removed)
        zero_points.append(read_catalog(table).parallax_zero_point)
        assert zero_points[-1].error > zero_points[-2].error
        assert abs(np.mean(zero_points[-1].values - expected)) < zero_points[-1].error


def test_zero_point_is_finite_for_every_row(read_text):
    catalog = read_text("Gmag,plx,nueff,pscol\n3.5,9.1,2.5,\n21.5,0.1,,0.5\n,1.5,,\n15.5,,,\n")
    assert (np.abs(catalog.parallax_zero_point.values) < 0.15).all()
    assert read_text("Gmag\n12.5\n").parallax_zero_point is None


def test_ngc2168_zero_point_matches_expected_value(shared_data):
    zero_point = read_catalog(shared_data / "ngc2168/gaia_dr3_members.txt").parallax_zero_point
    assert_allclose([np.median(zero_point.values), zero_point.error], [-0.042, 0.010], atol=0.002)
