"""Column names and magnitude systems of the bands outside Gaia and 2MASS."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from astropy import units as u
from astropy.table import QTable
from numpy.testing import assert_allclose

from clusterfit.catalog.reading import read_catalog
from clusterfit.errors import InputError
from clusterfit.photometry.bands import BANDS

MAGNITUDES = np.linspace(12.01, 18, 20)


def read_columns(names, table_name="", **options):
    """Read columns of magnitudes, or of colours where a name has a hyphen."""
    table = {name: MAGNITUDES / (20 if "-" in name or "_rp" in name else 1) for name in names.split()}
    return read_catalog(QTable(table, meta={"name": table_name}), **options)


@pytest.mark.parametrize(
    ("value", "error", "band"),
    [
        ("w1mpro", "w1sigmpro", "W1"),
        ("w2mpro", "w2mpro_error", "W2"),
        ("W1mag", "e_W1mag", "W1"),
        ("3.6mag", "e_3.6mag", "IRAC1"),
        ("[4.5]", "e_[4.5]", "IRAC2"),
        ("IRAC_1", "IRAC_1_err", "IRAC1"),
        ("y_decam", "e_y_decam", "Y_decam"),
        ("DECam_Y", "DECam_Y_err", "Y_decam"),
        ("WAVG_MAG_PSF_G", "WAVG_MAGERR_PSF_G", "g_decam"),
        ("wavg_mag_psf_y", "wavg_magerr_psf_y", "Y_decam"),
        ("g_psf", "e_g_psf", "g_skymapper"),
        ("g_psfMag", "g_psfMagErr", "g_lsst"),
        ("gPSFMag", "gPSFMagErr", "g_ps1"),
        ("ksAperMag3", "ksAperMag3Err", "Ks_vista"),
        ("kAperMag3", "kAperMag3Err", "K_ukidss"),
        ("ACS_F555W", "ACS_F555W_err", "F555W_acs"),
        ("F555W_UVIS", "e_F555W_UVIS", "F555W_wfc3"),
        ("F438W_VEGA", "F438W_ERR", "F438W_wfc3"),
        ("F150Wmag_Vega", "e_F150Wmag", "F150W_nircam"),
        ("__3_6_", "e__3_6_", "IRAC1"),
        ("v_jkc_mag", "v_jkc_mag_error", "V"),
        ("mV", "eV", "V"),
        ("F775", "E_775", "F775W_acs"),
        ("mag_F158", "magerr_F158", "F158_roman"),
        ("VIS", "VIS_err", "VIS_euclid"),
    ],
)
def test_archive_column_names_map_to_bands(value, error, band):
    catalog = read_catalog(pd.DataFrame({value: MAGNITUDES, error: 0.02}))
    assert list(catalog.photometry) == [band]
    assert_allclose(catalog.photometry[band].values, MAGNITUDES)
    assert catalog.columns == {f"e_{band}": error}


@pytest.mark.parametrize(
    ("names", "table_name", "expected"),
    [
        ("F475W_wfc3 F475W_wfc3-F814W_wfc3", "", "F475W_wfc3 F475W_wfc3-F814W_wfc3"),
        ("F606W F606W-F814W", "HST/ACS", "F606W_acs F606W_acs-F814W_acs"),
        ("V F814W", "", "V F814W_acs"),
        ("F438W F555W F814W", "", "F438W_wfc3 F555W_wfc3 F814W_wfc3"),
        ("F555W F814W", "HST/WFPC2 photometry", "F555W_wfpc2 F814W_wfpc2"),
        ("r_sdss g_sdss-r_sdss", "", "r_sdss g_sdss-r_sdss"),
        ("W1 J-W1 W1-W2", "", "W1 J-W1 W1-W2"),
        ("jAperMag3 ksAperMag3", "", "J_vista Ks_vista"),
        ("Ymag Jmag Ksmag", "II/348/vvv2", "Y_vista J_vista Ks_vista"),
        ("Jmag Kmag", "II/316/gps6", "J_ukidss K_ukidss"),
        ("u g r i z", "", "u_sdss g_sdss r_sdss i_sdss z_sdss"),
        ("Vmag b-y", "", "V b_stromgren-y_stromgren"),
        ("m_F814W M_F606W", "", "F814W_acs"),
        ("u v g r i z", "", " ".join(f"{letter}_skymapper" for letter in "uvgriz")),
        ("g bp_rp", "", "G BP-RP"),
        ("mj mh mk", "", "J H Ks"),
        ("mg MV Jmag bp_rp", "", "J BP-RP"),
        ("F555W F555-F814", "ACS", "F555W_acs F555W_acs-F814W_acs"),
    ],
)
def test_table_context_resolves_band_names(names, table_name, expected):
    assert " ".join(read_columns(names, table_name).photometry) == expected


def test_camera_override_applies_to_other_filters():
    catalog = read_columns("F555W F555W-F814W", columns={"F555W_wfpc2": "F555W"})
    assert list(catalog.photometry) == ["F555W_wfpc2", "F555W_wfpc2-F814W_wfpc2"]


def test_assumed_camera_or_survey_adds_note():
    assert "F814W names no camera. It is read as F814W_acs" in read_columns("F814W").notes[0]
    assert "u, g, r, i, z are assumed to be SDSS's" in read_columns("u g r i z").notes[0]


@pytest.mark.parametrize(
    ("names", "suggestion"), [("F555W", "F555W_wfpc2=F555W"), ("u g r i z y", "g_ps1=g"), ("g r bp_rp", "G=g")]
)
def test_ambiguous_band_is_rejected_with_suggestion(names, suggestion):
    with pytest.raises(InputError, match=f"--column {suggestion}"):
        read_columns(names)


@pytest.mark.parametrize("name", ["Halpha", "Y", "r_mine"])
def test_band_registered_at_run_time_is_recognized(monkeypatch, name):
    assert list(read_columns(f"Vmag {name}").photometry) == ["V"]
    monkeypatch.setitem(BANDS, name, replace(BANDS["R"], name=name, system="mine", filter=name))
    assert (
        list(read_columns(f"Vmag {name}").photometry) == list(read_columns(f"Vmag {name}mag").photometry) == ["V", name]
    )


def test_wise_magnitude_without_error_is_upper_limit(read_text):
    assert read_text("w2mpro,w2sigmpro\n12.5,0.03\n17.5,null\n").dropped == {"W2: upper limit": 1}


@pytest.mark.parametrize(
    ("header", "cells", "expected"),
    [  # AB minus Vega: Blanton & Roweis 2007
        ("J [mag(AB)],Ks (ABmag)", "12.91,13.55", [12.0, 11.7]),
        ("J_AB,J-Ks", "12.91,-0.64", [12.0, 0.3]),
        ("i_sdss [Vega],r_sdss [AB]", "12.0,13.0", [13.0, 12.37]),
        ("J [mag(Vega)],Ks [mag]", "12.0,11.7", [12.0, 11.7]),
    ],
)
def test_declared_magnitude_system_is_converted(read_text, header, cells, expected):
    catalog = read_text(f"{header}\n{cells}\n0,99.99\n")
    values = [measurement.values for measurement in catalog.photometry.values()]
    assert_allclose(values, np.transpose([expected, [np.nan] * 2]), atol=0.03)


@pytest.mark.parametrize("unit", [u.ABmag, u.STmag])
def test_astropy_magnitude_units_are_converted(unit):
    magnitudes = ([12.91] * u.ABmag).to(unit, u.spectral_density(1.235 * u.um))
    catalog = read_catalog(QTable({"J": magnitudes, "e_J": [0.02] * u.mag}))
    assert_allclose([catalog.photometry["J"].values, catalog.photometry["J"].errors], [[12], [0.02]], atol=0.01)
    assert "was added to convert J to its standard magnitude system" in catalog.notes[0]


def test_instrument_that_is_not_stated_gets_note_or_error():
    assert "F160W names no camera. It is read as F160W_wfc3." in read_columns("F160W").notes
    assert not any("camera" in note for note in read_columns("F160W", "HST/WFC3").notes)
    assert "2MASS's bands are assumed for mj, mk" in read_columns("mj mk").notes[0]
    with pytest.raises(InputError, match=r"names NICMOS, which is not bundled.*--column F160W_wfc3=F160W"):
        read_columns("F160W", "HST/NICMOS")
    assert list(read_columns("F160W", "HST/NICMOS", columns={"F160W_wfc3": "F160W"}).photometry) == ["F160W_wfc3"]


@pytest.mark.parametrize(
    ("header", "option", "offset"),
    [
        ("F200W,F115W", "ab", -1.7),
        ("F200W,F115W", "Vega", 0),
        ("F200W,F115W", "Vega-Sirius", 0),
        ("F200W_VEGA,F115W", "AB", 0),
        ("# All magnitudes are in the AB system\nF200W,F115W", None, -1.7),
        ("# J: AB mag\n# F200W: Vega magnitude\nF200W,J", None, 0),
        ("F200W_nircam,J", None, 0),
        ("F200W_nircam,J", "AB", -1.7),
    ],
)
def test_jwst_magnitude_system_comes_from_column_option_or_header(read_text, header, option, offset):
    photometry = read_text(f"{header}\n18.5,19.5\n", magnitude_system=option).photometry
    assert_allclose(photometry["F200W_nircam"].values, 18.5 + offset)
    assert "J" not in photometry or photometry["J"].values == 19.5


@pytest.mark.parametrize(
    ("header", "option", "message"),
    [
        ("F200W,F115W", None, "magnitude system of F115W, F200W.*--magnitude-system AB"),
        ("# AB magnitudes\nF200W,g_sdss", None, "magnitude system of F200W"),
        ("F200W,F115W", "Sirius", "must be AB or Vega"),
        ("J,Ks", "AB", "no HST or JWST band"),
    ],
)
def test_unknown_magnitude_system_is_rejected(read_text, header, option, message):
    with pytest.raises(InputError, match=message):
        read_text(f"{header}\n18.5,19.5\n", magnitude_system=option)


def test_hst_magnitudes_default_to_vega_with_note():
    assert any("Vega magnitudes are assumed for F775W" in note for note in read_columns("F775W").notes)
    converted = read_columns("F775W", magnitude_system="AB").photometry["F775W_acs"]
    assert_allclose(converted.values, MAGNITUDES - 0.398)


@pytest.mark.parametrize(
    ("header", "cells", "band", "expected"),
    [
        ("g_psfFlux,g_psfFluxErr", "3630780,36307.8", "g_lsst", 15),
        ("G_PSFFLUX,G_PSFFLUXERR", "3630780,36307.8", "g_lsst", 15),
        ("flux_F200W [uJy],flux_F200W_err [nJy]", "36.3078,363.078", "F200W_nircam", 20 - 1.7),
        ("F3.6 (mJy),e_F3.6", "3.63078,0.0363078", "IRAC1", 15 - 2.811),
    ],
)
def test_flux_is_converted_to_magnitude(read_text, header, cells, band, expected):
    measurement = read_text(f"{header}\n{cells}\n-1.5,2.5\n").photometry[band]
    assert_allclose(measurement.values, [expected, np.nan], atol=1e-4)
    assert_allclose(measurement.errors[0], 0.010857, atol=1e-6)


def test_magnitude_is_preferred_to_flux(read_text):
    assert read_text("g_psfFlux,g_psfMag\n3630780,15.5\n").photometry["g_lsst"].values == 15.5


def test_stromgren_indices_give_colours(read_text):
    catalog = read_text("V,b-y,e_b-y,m1,e_m1,c1\n12.5,0.3,0.03,0.15,0.04,0.5\n13.5,0.4,0.03,9.999,0.04,0.4\n")
    v_b, u_v = (catalog.photometry[name] for name in ("v_stromgren-b_stromgren", "u_stromgren-v_stromgren"))
    assert_allclose([v_b.values, u_v.values], [[0.45, np.nan], [0.95, np.nan]])
    assert_allclose(v_b.errors[0], 0.05)
