"""Interpretation of cells: colours, errors, limits, sentinels, positions, membership and ids."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from clusterfit.catalog.reading import read_catalog
from clusterfit.errors import InputError

NAN = np.nan


@pytest.mark.parametrize(
    ("header", "row", "observables"),
    [
        ("V,B-V,U-B", "12.5,0.5,-0.1", ["V", "B-V", "U-B"]),
        ("phot_g_mean_mag,bp_rp", "12.5,0.9", ["G", "BP-RP"]),
        ("Gmag,BPmag,RPmag,BP-RP", "12.5,13.0,12.0,1.0", ["G", "BP", "RP"]),
        ("Vmag,V-R,R-I,V-I", "12.5,0.4,0.3,0.7", ["V", "V-I", "V-R"]),
    ],
)
def test_observables_are_linearly_independent(read_text, header, row, observables):
    assert list(read_text(f"{header}\n{row}\n").photometry) == observables


def test_colour_replaces_sparse_band_or_follows_override(read_text):
    assert list(read_text("Vmag,Bmag,B-V\n12.5,13,0.5\n13.5,,0.6\n14.5,,0.7\n").photometry) == ["V", "B-V"]
    assert list(read_text("J,Ks,colour\n12.5,12.1,0.4\n", columns={"J-K": "colour"}).photometry) == [
        "J",
        "J-Ks",
    ]


@pytest.mark.parametrize("cell", ["", "99.999", "-9999.99", "-999", "0", "null", "NaN", "--", "inf", "#N/A", "1e20"])
def test_sentinels_are_missing(read_text, cell):
    catalog = read_text(f"Vmag,Jmag\n12.5,11.5\n{cell},12.5\n")
    assert_allclose(catalog.photometry["V"].values, [12.5, NAN])
    assert catalog.dropped == {"V: missing": 1}


def test_values_near_sentinels_are_kept(read_text):
    catalog = read_text("Vmag,B-V,pmra\n9.999,0,99.5\n12.5,9.999,-9999.99\n")
    assert_allclose(catalog.photometry["V"].values, [9.999, 12.5])
    assert_allclose(catalog.photometry["B-V"].values, [0, NAN])
    assert_allclose(catalog.pmra.values, [99.5, NAN])


@pytest.mark.parametrize(
    ("name", "detection", "limit"),
    [
        ("ph_qual", "AAA", "UAA"),
        ("Qflg", "aab", "uab"),
        ("rd_flg", "222", "022"),
        ("rd_flg", "222", "22"),
        ("rd_flg", "222.0", "22.0"),
        ("Rflg", "222", "000"),
        ("q_Jmag", "A", "U"),
        ("l_Jmag", "", ">"),
    ],
)
def test_flagged_upper_limits_are_dropped(read_text, name, detection, limit):
    catalog = read_text(f"Jmag,{name}\n12.5,{detection}\n17.5,{limit}\n")
    assert_allclose(catalog.photometry["J"].values, [12.5, NAN])
    assert catalog.dropped == {"J: upper limit": 1}


def test_2mass_errors_mark_limits_and_flags(read_text):
    catalog = read_text("j_m,j_msigcom\n12.5,0.02\n17.5,null\n4.5,9.999\n>17,0.1\n")
    assert_allclose(catalog.photometry["J"].values, [12.5, NAN, NAN, NAN])
    assert catalog.dropped == {"J: upper limit": 2, "J: error is a flag": 1}


@pytest.mark.parametrize("flags", ["cc_flg 000 0c0", "Cflg 0 0p0", "UCAC4,q_Hmag 1-1,5 1-2,25"])
def test_contaminated_2mass_magnitude_is_dropped(read_text, flags):
    catalog = read_text("Jmag,Hmag,{}\n12.5,12.1,{}\n13.5,13.1,{}\n".format(*flags.split()))
    assert catalog.dropped == {"H: contaminated": 1}
    assert_allclose(catalog.photometry["H"].values, [12.1, NAN])


def test_wise_flags_are_not_applied_to_2mass(read_text):
    assert read_text("Jmag,ph_qual\n12.5,UUUU\n").dropped == {}


def test_missing_error_is_imputed_from_similar_magnitudes():
    v = np.linspace(10, 20, 300)
    errors = 0.01 * (v - 9)
    catalog = read_catalog(pd.DataFrame({"V": v, "e_V": np.where(np.arange(300) == 240, NAN, errors)}))
    assert_allclose(catalog.photometry["V"].errors, errors, rtol=0.01)
    assert "1 missing uncertainties were imputed" in catalog.notes[0]


@pytest.mark.parametrize(
    ("names", "cells"),
    [
        ("phot_g_mean_flux_over_error", "2000.0"),
        ("phot_g_mean_flux_over_error", "2,000.0"),
        ("phot_g_mean_flux_over_error", "2.000,0"),
        ("phot_g_mean_flux_over_error", "2\xa0000,0"),
        ("phot_g_mean_flux;phot_g_mean_flux_error", "2,000,000.0;1000"),
        ("FG;e_FG", "4000;2"),
    ],
)
def test_gaia_errors_are_derived_from_fluxes(read_text, names, cells):
    catalog = read_text(f"# Gaia DR3\nGmag;{names}\n12.5;{cells}\n")
    assert_allclose(catalog.photometry["G"].errors, 1.0857 / 2000, rtol=1e-4)
    assert catalog.notes == ["Uncertainties of G come from Gaia's fluxes."]


def test_unparsable_flux_is_rejected(read_text):
    with pytest.raises(InputError, match=r"'2\.000\.0' in column RFG"):
        read_text("Gmag;RFG\n12.5;2.000.0\n13.5;900\n")


def test_gaia_errors_fall_back_to_published_curves(read_text):
    catalog = read_text("phot_g_mean_mag,bp_rp,parallax,pmra\n15,1.0,1.1,2.5\n20,1.0,1.2,2.6\n")
    # Gaia DR3's summary: about 0.03 mas at G = 15, and 0.5 mas and a few mmag at G = 20
    assert_allclose(catalog.parallax.errors, [0.03, 0.5], rtol=0.3)
    assert_allclose(catalog.pmra.errors, catalog.parallax.errors, rtol=0.1)
    g, colour = (catalog.photometry[name].errors for name in ("G", "BP-RP"))
    assert g[0] < 0.001 < g[1] < 0.01 < colour[1] < 0.15
    assert "Uncertainties of G, BP-RP come from Gaia's published uncertainty curves." in catalog.notes


def test_derived_motion_errors_do_not_depend_on_letter_case(read_text):
    text = "phot_g_mean_mag,pmra,pmdec\n15.5,1.5,2.5\n"
    assert_allclose(read_text(text.upper()).pmdec.errors, read_text(text).pmdec.errors)
    assert read_text("Jmag,pmra\n15.5,1.5\n").pmra.errors is None


def test_colour_error_is_quadrature_sum_of_band_errors(read_text):
    assert_allclose(read_text("Vmag,B-V,e_Vmag,e_Bmag\n12.5,0.5,0.03,0.04\n").photometry["B-V"].errors, 0.05)


def test_errors_too_large_for_mag_are_ignored_or_rescaled(read_text):
    unknown = read_text("Vmag,e_Vmag\n12.5,20\n13.5,30\n")
    assert unknown.photometry["V"].errors is None
    assert "Ignored e_Vmag" in unknown.notes[0]
    assert_allclose(read_text("UCAC4,Vmag,e_Vmag\n1-1,12.5,2\n1-2,13.5,3\n").photometry["V"].errors, [0.02, 0.03])


def test_gaia_dr2_adds_note(read_text):
    for release, has_note in (("DR2", True), ("DR3", False)):
        notes = read_text(f"designation,phot_g_mean_mag\nGaia {release} 123,12.5\n").notes
        assert any("looks like Gaia DR2" in note for note in notes) == has_note


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("RAJ2000,DEJ2000", "06 30 36.0,-00 30 36"),
        ("ra,dec", "06:30:36,-0:30:36"),
        ("RA,Dec", "6h30m36s,-0d30m36s"),
        ("ra [h],dec", "6.51,-0.51"),
        ("RA_ICRS,DE_ICRS", "97.65,-0.51"),
    ],
)
def test_position_notations_are_converted_to_degrees(read_text, header, cells):
    catalog = read_text(f"Jmag,{header}\n12.5,{cells}\n13.5,,\n")
    assert_allclose([catalog.ra, catalog.dec], [[97.65, NAN], [-0.51, NAN]])
    assert catalog.dropped == {"position: missing": 1}


def test_ra_without_dec_adds_note(read_text):
    catalog = read_text("Jmag,ra\n12.5,10.5\n")
    assert catalog.ra is None
    assert "--column dec=NAME" in catalog.notes[-1]


def test_cluster_mean_columns_are_ignored(read_text):
    rows = "".join(f"1{i}.5,10.0,20.0,10.{i},20.{i},1.2\n" for i in range(4))
    catalog = read_text(f"Jmag,ra,dec,RAJ2000,DEJ2000,plx\n{rows}")
    assert (catalog.columns["ra"], catalog.columns["dec"], catalog.parallax) == ("RAJ2000", "DEJ2000", None)


@pytest.mark.parametrize("fill_value", ["0", "-9.999", "-9999"])
def test_fill_value_in_parallax_and_error_is_missing(read_text, fill_value):
    catalog = read_text(f"Jmag,plx,e_plx\n12.5,{fill_value},{fill_value}\n13.5,0,0.1\n14.5,-0.2,0.1\n")
    assert_allclose(catalog.parallax.values, [NAN, 0, -0.2])


@pytest.mark.parametrize(
    ("name", "cells", "expected"),
    [
        ("proba", "0.25 1 0", [0.25, 1, 0]),
        ("Pmem", "25 99 1", [0.25, 0.99, 0.01]),
        ("Prob", "25% 99% 1%", [0.25, 0.99, 0.01]),
        ("Pmem [%]", "0.5 1 0", [0.005, 0.01, 0]),
        ("PMemb", "0.25 99 -1", [0.25, NAN, NAN]),
        ("member", "1 0 1", [1, 0, 1]),
        ("Memb", "Y N Y", None),
        ("Memb", "1 2 3", None),
        ("true_member", "1 0 1", None),
    ],
)
def test_membership_is_normalized_to_fractions(read_text, name, cells, expected):
    membership = read_text(f"Jmag,{name}\n" + "".join(f"12.5,{cell}\n" for cell in cells.split())).membership
    assert membership is None if expected is None else np.allclose(membership, expected, equal_nan=True)


def test_ids_are_preserved_exactly(read_text):
    ids = ["007", "6917528997577384321", "=1+1", "1e5"]
    assert list(read_text("id,Jmag\n" + "".join(f"{name},12.5\n" for name in ids)).ids) == ids
    assert list(read_text("Jmag\n12.5\n13.5\n").ids) == ["1", "2"]
    assert list(read_text("Name,No,Jmag\nM 1,7,12.5\nM 1,8,13.5\n").ids) == ["7", "8"]
    assert list(read_catalog(pd.DataFrame({"id": [1, None, 3], "Jmag": 12.5})).ids) == ["1", "", "3"]


def test_rounded_and_repeated_ids_add_notes(read_text):
    assert "lost digits" in read_text("source_id,Jmag\n3.42501E+18,12.5\n").notes[-1]
    assert "lost digits" in read_catalog(pd.DataFrame({"source_id": [3.4e18 + 512], "Jmag": 12.5})).notes[-1]
    assert "repeat an id" in read_text("id,Jmag\n1,12.5\n2,13.5\n2,13.6\n").notes[-1]


def test_description_is_json_serializable(read_text):
    catalog = read_text("j_m,j_msigcom\n12.0,0.02\n13.0,0.03\n17.5,\n")
    assert json.loads(json.dumps(catalog.describe())) == {
        "n_rows": 3,
        "bands": {"J": {"column": "j_m", "n": 2, "median": 12.5}},
        "columns": {"e_J": "j_msigcom"},
        "dropped": {"J: upper limit": 1},
        "notes": [],
    }
