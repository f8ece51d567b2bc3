"""Assignment of roles to columns."""

import numpy as np
import pandas as pd
import pytest
from astropy.table import Table
from hypothesis import example, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from clusterfit.catalog.reading import read_catalog
from clusterfit.errors import InputError
from clusterfit.photometry.bands import BANDS

# (value, error) as each archive spells them
NAMES = {
    "J": [("j_m", "j_msigcom"), ("Jmag", "e_Jmag"), ("J", "J_err"), ("J_2MASS", "sigJ_2MASS")],
    "H": [("h_m", "h_msigcom"), ("Hmag", "e_Hmag"), ("H", "eH"), ("mag_H", "mag_H_error")],
    "Ks": [("k_m", "k_msigcom"), ("ks_m", "ks_msigcom"), ("Kmag", "e_Kmag"), ("K", "sigma_K")],
    "G": [("phot_g_mean_mag", "phot_g_mean_mag_error"), ("gaiaGmag", "e_gaiaGmag")],
    "BP": [("phot_bp_mean_mag", "phot_bp_mean_mag_error"), ("BPmag", "e_BPmag"), ("G_BP", "sigG_BP")],
    "RP": [("phot_rp_mean_mag", "phot_rp_mean_mag_error"), ("RPmag", "e_RPmag"), ("G_RP", "sigG_RP")],
    "B": [("Bmag", "e_Bmag"), ("B", "Berr")],
    "V": [("Vmag", "e_Vmag"), ("V", "V_unc")],
    "g_sdss": [("psfMag_g", "psfMagErr_g"), ("g_sdss", "e_g_sdss")],
    "y_ps1": [("yMeanPSFMag", "yMeanPSFMagErr"), ("ps1ymag", "e_ps1ymag"), ("y_ps", "sigy_ps")],
    "parallax": [("parallax", "parallax_error"), ("Plx", "e_Plx")],
    "pmra": [("pmra", "pmra_error"), ("pmRA", "e_pmRA")],
    "pmdec": [("pmdec", "pmdec_error"), ("pmDE", "e_pmDE")],
}
IRRELEVANT_NAMES = [
    "ruwe",
    "l",
    "R_V",
    "Vsini",
    "Teff",
    "A_V",
    "E(B-V)",
    "j_snr",
    "FUVmag",
    "true_mass",
    "true_member",
]


def draw_measurements(roles, seed=0, size=30):
    """Return values and errors by role. The magnitudes are correlated, as in real catalogs."""
    rng = np.random.default_rng(seed)
    magnitudes = rng.uniform(9, 17, size)
    return {
        role: (
            (magnitudes + rng.normal(0, 0.3, size) if role in BANDS else rng.normal(1, 1, size)).round(3),
            rng.uniform(0.01, 0.2, size).round(3),
        )
        for role in roles
    }


SDSS_TO_AB = {"u_sdss": -0.04, "z_sdss": 0.02}


def assert_matches_truth(catalog, truth):
    assert catalog.photometry.keys() == truth.keys() & BANDS.keys()
    for role, (values, errors) in truth.items():
        measurement = catalog.photometry[role] if role in BANDS else getattr(catalog, role)
        assert_allclose([measurement.values, measurement.errors], [values + SDSS_TO_AB.get(role, 0), errors])
    assert catalog.membership is None


def get_labels(catalog):
    return {name: measurement.column for name, measurement in catalog.photometry.items()}


def read_columns(*names, **options):
    """Read columns with these `names`, each 0.1 mag fainter than the previous one."""
    magnitudes = np.linspace(10.01, 16, 20)
    return read_catalog(pd.DataFrame({name: magnitudes + i / 10 for i, name in enumerate(names)}), **options)


@given(st.data(), st.sets(st.sampled_from(list(NAMES))), st.sampled_from(",;|\t "), st.integers(0, 999))
def test_roles_are_independent_of_spelling_order_case_and_separator(read_text, data, roles, separator, seed):
    truth = draw_measurements(sorted({"J", *roles}), seed)
    columns = {}
    for role, pair in truth.items():
        columns |= dict(zip(data.draw(st.sampled_from(NAMES[role])), pair, strict=True))
    columns |= dict.fromkeys(data.draw(st.lists(st.sampled_from(IRRELEVANT_NAMES))), np.linspace(0.1, 0.9, 30))
    frame = pd.DataFrame(columns)[data.draw(st.permutations(list(columns)))]
    frame = frame.rename(columns=data.draw(st.sampled_from([str, str.upper, str.lower])))
    assert_matches_truth(read_text(frame.to_csv(index=False, sep=separator)), truth)


@example(bands={"BP", "G_dr2"}, seed=0)
@example(bands={"G", "RP_dr4"}, seed=0)
@example(bands={"BP", "RP_dr2", "G_dr4"}, seed=0)
@given(st.sets(st.sampled_from(list(BANDS)), min_size=1), st.integers(0, 999))
def test_canonical_band_names_are_recognized_in_any_combination(read_text, bands, seed):
    truth = draw_measurements(sorted(bands), seed)
    columns = {f"{prefix}{band}": truth[band][i] for band in truth for i, prefix in enumerate(["", "e_"])}
    assert_matches_truth(
        read_text(f"# Simulated in {','.join(truth)}\n" + pd.DataFrame(columns).to_csv(index=False)), truth
    )


@given(st.permutations(range(5)))
def test_headerless_file_is_read_by_column_number(read_text, order):
    truth = draw_measurements(["J", "Ks"])
    columns = np.array([*truth["J"], *truth["Ks"], np.arange(30)])[list(order)]
    text = pd.DataFrame(columns.T).to_csv(header=False, index=False, sep=" ")
    numbers = {role: str(order.index(i) + 1) for i, role in enumerate(["J", "e_J", "k", "Ks_err"])}
    assert_matches_truth(read_text(text, columns=numbers), truth)
    with pytest.raises(InputError, match="by number, from 1 to 5"):
        read_text(text)


@pytest.mark.parametrize("suffix", ["csv", "ecsv"])
@pytest.mark.parametrize("bands", [["J", "Ks", "G", "BP", "RP", "g_sdss"], ["G", "R", "I"], list(BANDS)])
def test_simulated_truth_columns_are_ignored(tmp_path, suffix, bands):
    truth = draw_measurements([*bands, "parallax", "pmra", "pmdec"])
    table = Table({"id": np.arange(30) + 1, "ra": np.linspace(92, 93, 30), "dec": np.linspace(24, 25, 30)})
    for role, (values, errors) in truth.items():
        table[role], table[f"e_{role}" if role in BANDS else f"{role}_error"] = values, errors
    table["true_mass"], table["true_mass_ratio"], table["true_member"] = 1.5, 0.5, np.arange(30) % 2
    table.meta["comments"] = [
        "Simulated cluster: log age 8.2, [M/H] 0, 850 pc",
        "Simulated in J, Ks and Gaia DR3",
    ]
    table.write(tmp_path / f"stars.{suffix}", **({"comment": "# "} if suffix == "csv" else {}))
    catalog = read_catalog(tmp_path / f"stars.{suffix}")
    assert_matches_truth(catalog, truth)
    # SDSS's offsets and DR4's missing parallax bias each get a note.
    assert (len(catalog.notes), catalog.dropped) == (("u_sdss" in bands) + ("G_dr4" in bands), {})


def test_ambiguous_name_requires_override():
    with pytest.raises(InputError, match="--column G=gmag or --column g_sdss=gmag or --column g_ps1=gmag"):
        read_columns("gmag", "rmag")
    with pytest.raises(InputError, match="several surveys"):
        read_columns("G", "R", "I")
    catalog = read_columns("Jmag", "gmag")
    assert get_labels(catalog) == {"J": "Jmag"}
    assert "Ignored as ambiguous: gmag" in catalog.notes[0]
    resolved = read_columns("Jmag", "gmag", columns={"g_ps1": "gmag"})
    assert get_labels(resolved) == {"J": "Jmag", "g_ps1": "gmag"}
    assert not any("ambiguous" in note for note in resolved.notes)


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["Gmag", "gmag"], {"G": "Gmag"}),
        (["GMAG", "Gmag"], {"G": "Gmag"}),
        (["Umag", "Rmag", "Imag"], {"U": "Umag", "R": "Rmag", "I": "Imag"}),
        (["bmag", "vmag", "rmag"], {"B": "bmag", "V": "vmag", "R": "rmag"}),
        (["Gmag_DR2", "Gmag_EDR3", "BPmag_DR2"], {"G": "Gmag_EDR3"}),
        (["Jmag", "gpmag", "rpmag"], {"J": "Jmag"}),
        (["Jmag", "l", "b"], {"J": "Jmag"}),
        (["Jmag", "Bmag", "Rmag", "dopt"], {"J": "Jmag"}),
    ],
)
def test_other_columns_resolve_ambiguous_name(names, expected):
    assert get_labels(read_columns(*names)) == expected


@pytest.mark.parametrize(("g", "is_gaia"), [(12.6, True), (13.2, False)])
def test_gmag_is_gaia_only_between_bp_and_rp(read_text, g, is_gaia):
    assert ("G" in read_text(f"gmag,bpmag,rpmag\n{g},13.0,12.0\n").photometry) == is_gaia


def test_vizier_header_identifies_survey(read_text):
    assert get_labels(read_text("#Name: II/349/ps1\ngmag;rmag\n15.5;14.5\n")) == {
        "g_ps1": "gmag",
        "r_ps1": "rmag",
    }


def test_g_rp_values_distinguish_colour_from_band(read_text):
    assert list(read_text("Gmag,G_RP\n12.5,0.5\n").photometry) == ["G", "G-RP"]
    assert list(read_text("Gmag,G_RP\n12.5,12.0\n").photometry) == ["G", "RP"]


def test_velocity_is_not_read_as_band():
    frame = pd.DataFrame({"Jmag": np.linspace(10, 15, 40), "V": np.random.default_rng(0).normal(12, 2, 40)})
    catalog = read_catalog(frame)
    assert list(catalog.photometry) == ["J"]
    assert "--column V=V" in catalog.notes[0]


@pytest.mark.parametrize("name", ["E(BP-RP)", "E_BP_RP", "E_BP-RP_"])
def test_reddening_is_not_read_as_error(read_text, name):
    assert "e_BP-RP" not in read_text(f"Gmag,BP-RP,{name}\n12.5,1.0,0.3\n").columns


@pytest.mark.parametrize(
    ("header", "row", "expected"),
    [
        ("v ev bv ebv", "12.5 0.01 0.5 0.02", {"e_V": "ev", "e_B-V": "ebv"}),
        ("Vmag e_Vmag B-V ebv", "12.5 0.01 0.5 0.3", {"e_V": "e_Vmag"}),
        ("Vmag e_Vm", "12.5 0.01", {"e_V": "e_Vm"}),
        ("V SV B SB P", "12.5 0.01 13.5 0.02 0.9", {"e_V": "SV", "e_B": "SB", "membership": "P"}),
        ("H sh P", "12.5 -0.01 3.75", {}),
        ("V P", "12.5 0", {}),
        ("V Pmb", "12.5 95", {"membership": "Pmb"}),
        ("V probs", "12.5 0.5", {"membership": "probs"}),
    ],
)
def test_short_error_and_membership_names_are_recognized(read_text, header, row, expected):
    assert read_text(f"{header}\n{row}\n").columns == expected


def test_total_2mass_error_is_preferred(read_text):
    assert read_text("j_m,j_cmsig,j_msigcom\n12.5,0.01,0.02\n").columns == {"e_J": "j_msigcom"}


def test_competing_columns_add_note_and_accept_override(read_text):
    text = "Jmag,Jmag\n12.5,13.5\n"
    assert "J is column 1 (Jmag), not 2 (Jmag)" in read_text(text).notes[0]
    assert read_text(text, columns={"J": "2"}).photometry["J"].values == [13.5]
    with pytest.raises(InputError, match="columns 1 and 2 are all named 'Jmag'"):
        read_text(text, columns={"J": "Jmag"})


def test_none_override_disables_role(read_text):
    catalog = read_text("J,H,e_J,plx\n12.5,12.0,0.1,1.5\n", columns={"H": "none", "e_J": "None", "plx": "none"})
    assert list(catalog.photometry) == ["J"]
    assert catalog.photometry["J"].errors is catalog.parallax is None


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"FUV": "Jmag"}, "no such role"),
        ({"J": "absent"}, "no column 'absent'.*Its columns are Jmag, Hmag"),
        ({"J": "3"}, "no column '3'"),
        ({"K": "Jmag", "Ks": "Hmag"}, "role Ks twice"),
        ({"J": "Jmag", "H": "Jmag"}, "both J and H"),
        ({"J": "none", "H": "none"}, "no recognised column with magnitudes"),
    ],
)
def test_invalid_override_raises_input_error(columns, message):
    with pytest.raises(InputError, match=message):
        read_columns("Jmag", "Hmag", columns=columns)


@pytest.mark.parametrize("visits", ["01 12 14 21 07", "01 12 2D 3F 07", "1A 2B 2D 3F 07"])
def test_codes_under_band_name_are_not_magnitudes(read_text, visits):
    catalog = read_text("Vis,Vmag\n" + "".join(f"{visit},1{i}.5\n" for i, visit in enumerate(visits.split())))
    assert list(catalog.photometry) == ["V"]
    assert "--column VIS_euclid=Vis" in catalog.notes[0]


@pytest.mark.parametrize(("header", "columns"), [("Bmag,Vmag", {}), ("b,v", {}), ("one,two", {"V": "two"})])
def test_instrumental_magnitudes_are_rejected_with_cause(read_text, header, columns):
    with pytest.raises(InputError, match=r"median is -10\.5\. Instrumental"):
        read_text(f"{header}\n-9.1,-9.5\n-10.1,-10.5\n-11.1,-11.5\n", columns=columns)


def test_unused_photometry_is_listed_with_option():
    magnitudes = np.linspace(10.01, 16, 20)
    photometry = dict.fromkeys(["NUVmag", "F658N", "T1"], magnitudes) | {"g-r": magnitudes / 20, "e_T1": 0.01}
    others = {"X_IMAGE": magnitudes, "rv": np.tile([10.5, 12.5], 10), "e_rv": 0.5, "e_NUVmag": 0.1}
    frame = pd.DataFrame({"Vmag": magnitudes, "Bmag": magnitudes + 1} | photometry | others)
    options = "--column BAND=NUVmag, --column BAND=F658N, --column BAND=T1, --column BAND-BAND=g-r."
    assert f"name its band: {options}" in read_catalog(frame, columns={"B": "none"}).notes[0]


@pytest.mark.parametrize(
    ("header", "columns", "expected"),
    [
        ("Jmag,e_J,Kmag,e_K", {"J_vista": "Jmag"}, {"e_J_vista": "e_J", "e_Ks_vista": "e_K"}),
        ("mz,ez,my,ey", {"Z_vista": "mz", "Y_vista": "my"}, {"e_Z_vista": "ez", "e_Y_vista": "ey"}),
        ("F555W,E_555,F658N,E_658", {"V": "F555W"}, {"e_V": "E_555"}),
        ("gmag,e_G,Gmag,other", {"g_sdss": "gmag"}, {"e_G": "e_G"}),
    ],
)
def test_error_column_follows_its_magnitude(read_text, header, columns, expected):
    assert read_text(f"{header}\n12.5,0.01,11.5,0.02\n", columns=columns).columns == expected


def test_limits_in_error_column_leave_other_errors_in_use(read_text):
    catalog = read_text("Vmag,e_Vmag\n21.5,0.02\n,25.9\n99.0,26.1\n,25.8\n")
    assert catalog.photometry["V"].errors[0] == 0.02
    assert catalog.dropped == {"V: upper limit": 3}


def test_limit_flag_matches_name_with_underscores(read_text):
    assert read_text("l__3_6_,__3_6_\n,12.5\n>,15.5\n").dropped == {"IRAC1: upper limit": 1}


@pytest.mark.parametrize("columns", [{}, {"V": "mag"}])
def test_one_row_per_filter_is_rejected_with_cause(read_text, columns):
    with pytest.raises(InputError, match="one row per star and filter"):
        read_text("id,filter,mag\n1,B,13.5\n1,V,12.5\n", columns=columns)


def test_source_extractor_positions_are_recognized(read_text):
    catalog = read_text("ALPHA_SKY_1 DELTA_SKY_1 Vmag\n120.5 -30.5 12.5\n")
    assert catalog.columns == {"ra": "ALPHA_SKY_1", "dec": "DELTA_SKY_1"}


def test_unknown_unit_adds_note(read_text):
    assert "Plx has the unknown unit 'mas?'" in read_text("Vmag,Plx\nmag,mas?\n12.5,1.5\n").notes[0]
