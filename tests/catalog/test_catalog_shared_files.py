"""Real downloads, compared with the counts in their README."""

import pytest

from clusterfit.catalog.reading import read_catalog, read_groups
from clusterfit.errors import InputError

# file: rows, then the observables
FILES = {
    "ngc2168/jhk_field.csv": (7586, "J H Ks"),
    "ngc2168/jhk_members.csv": (715, "J H Ks"),
    "ngc2168/ubvri_jhk_members.csv": (715, "J H Ks U B V R I"),
    "ngc2168/2mass_lamost_members.csv": (182, "J H Ks"),
    "ngc2168/gaia_dr3_members.txt": (1243, "G BP RP"),
    "clusters/m67_members.csv": (1518, "G BP RP J H Ks u_sdss g_sdss r_sdss i_sdss z_sdss W1 W2"),
    "clusters/nearby_members.fits": (
        5327,
        "G BP RP J H Ks u_sdss g_sdss r_sdss " + "".join(f"{x}_skymapper " for x in "uvgriz") + "W1 W2",
    ),
    "clusters/ngc188_base9.phot": (1259, "G BP RP J H Ks g_ps1 r_ps1 i_ps1 z_ps1 y_ps1"),
    "fields/ngc188_2mass.ecsv": (5014, "J H Ks"),
    "fields/ngc188_gaia.fits": (4876, "G BP RP"),
    "fields/m67_gaia.csv": (10718, "G BP-RP"),
    "fields/ngc7419_gaia.dat": (6470, "G BP-RP"),
    "fields/ngc188_ubvri.tsv": (7894, "U B V R I"),
    "formats/irsa_2mass.tbl": (502, "J H Ks"),
    "formats/vizier_2mass_15_tables.xml": (11, "Ks"),
    "formats/xmatch_2mass.csv": (11, "J H Ks"),
    "formats/gaia_archive.vot": (2, "G BP RP"),
    "formats/gaia_archive.ecsv": (5, "G BP RP"),
    "formats/berkeley20_vizier_semicolons.tsv": (362, "V V-R"),
    "formats/ngc2168_vizier_pipes.tsv": (1355, "V B-V"),
    "formats/praesepe_webda.peo": (701, "V B-V U-B"),
    "formats/praesepe_cds.fits": (893, "J Ks"),
    "formats/m67_aas_mrt.txt": (1807, "G BP RP g_ps1 r_ps1 i_ps1 z_ps1"),
    "formats/m67_tabs.csv": (923, "J H Ks B V"),
    "formats/m67_vizier_plain_text.dat": (2410, "B V I"),
    "formats/ngc2516_spaced_angles.dat": (1264, "V B-V U-B V-I"),
    "formats/ngc6242_alpha_delta.dat": (4798, "V B-V U-B V-I"),
}
UPPER_LIMITS = {"fields/ngc188_2mass.ecsv": [36, 268, 670], "formats/irsa_2mass.tbl": [27, 66, 101]}
NO_HEADER = "formats/ngc2168_no_header.txt"


def test_every_shared_file_has_expected_values(shared_data):
    directories = ("ngc2168", "clusters", "fields", "formats")
    present = {f"{directory}/{file.name}" for directory in directories for file in (shared_data / directory).iterdir()}
    assert present == {*FILES, NO_HEADER}


@pytest.mark.parametrize("name", FILES)
def test_shared_file_is_read_without_options(shared_data, name):
    description = read_catalog(shared_data / name).describe()
    assert (description["n_rows"], " ".join(description["bands"])) == FILES[name]
    for band, summary in description["bands"].items():
        dropped_count = sum(count for reason, count in description["dropped"].items() if reason.startswith(f"{band}:"))
        assert summary["n"] + dropped_count == description["n_rows"]
    if name in UPPER_LIMITS:
        assert [description["dropped"][f"{band}: upper limit"] for band in ("J", "H", "Ks")] == UPPER_LIMITS[name]


def test_headerless_file_is_read_by_column_number(shared_data):
    with pytest.raises(InputError, match="--column J=NUMBER"):
        read_catalog(shared_data / NO_HEADER)
    description = read_catalog(shared_data / NO_HEADER, columns={"J": "14", "H": "15", "Ks": "16"}).describe()
    derived = read_catalog(shared_data / "ngc2168/jhk_field.csv").describe()
    assert description["n_rows"] == 7586
    assert [band["median"] for band in description["bands"].values()] == [
        b["median"] for b in derived["bands"].values()
    ]


@pytest.mark.parametrize(
    ("name", "clusters", "rows"),
    [("clusters/nearby_members.fits", 9, 5327), ("survey/members.parquet", 336, 89800)],
)
def test_group_sizes_match_expected_counts(shared_data, name, clusters, rows):
    sizes = read_groups(shared_data / name, "Cluster").sizes
    assert (len(sizes), sum(sizes.values())) == (clusters, rows)


# file: its observables, the other columns that must be in use, and the first star's position
SMALL_FILES = {
    "ab_units.ecsv": ("J Ks", {}, None),
    "alpha_delta.txt": ("V B-V", {"ra": "alpha", "dec": "delta"}, None),
    "blank_cluster.csv": ("G BP-RP", {}, None),
    "cut_error_name.txt": ("V B-V", {"e_V": "e_Vm"}, None),
    "dr2_by_name.csv": ("G_dr2 BP_dr2-RP_dr2", {}, None),
    "dr2_id_dr3_photometry.csv": ("G BP RP", {}, None),
    "dr4.csv": ("G_dr4 BP_dr4-RP_dr4", {}, None),
    "ebv_is_an_error.txt": ("V B-V", {"e_V": "ev", "e_B-V": "ebv"}, None),
    "g_beside_bp_rp.csv": ("G BP-RP", {}, None),
    "pmb.csv": ("V B-V", {"membership": "Pmb"}, None),
    "probs.csv": ("G BP-RP", {"membership": "probs"}, None),
    "s_for_sigma.csv": ("B V", {"e_V": "SV", "e_B": "SB", "membership": "P"}, None),
    "sign_in_degrees.txt": ("V B-V", {}, (118.5353, -61.0140)),
    "spaced_angles.txt": ("V B-V", {}, (118.9556, -60.4882)),
    "touching_fields.txt": ("V B-V", {}, (250.1556, -43.3120)),
    "two_clusters_by_name.csv": ("G BP-RP", {}, None),
    "two_positions.csv": ("G BP-RP", {"ra": "ra", "dec": "dec"}, None),
    "two_proper_motions.csv": ("G BP-RP", {}, None),
    "ugriz.csv": ("u_sdss g_sdss r_sdss i_sdss z_sdss", {}, None),
}


@pytest.mark.parametrize("name", SMALL_FILES)
def test_irregular_small_file_is_read(shared_data, name):
    bands, columns, position = SMALL_FILES[name]
    catalog = read_catalog(shared_data / "small" / name)
    assert " ".join(catalog.photometry) == bands
    assert catalog.columns.items() >= columns.items()
    assert (catalog.clusters is not None) == name.startswith("two_clusters")
    if position:
        assert (catalog.ra[0], catalog.dec[0]) == pytest.approx(position, abs=1e-4)


@pytest.mark.parametrize(
    ("name", "bands"),
    [
        ("lmc_hodge2.csv.gz", "F475W_wfc3 F475W_wfc3-F814W_wfc3"),
        ("lmc_ngc1644.csv.gz", "F555W_acs F555W_acs-F814W_acs"),
        ("m5_gaia.ecsv.gz", "G BP-RP"),
        ("m15_bvi.tsv.gz", "B V I"),
    ],
)
def test_globular_and_lmc_catalogs_have_bands_and_errors(shared_data, name, bands):
    catalog = read_catalog(shared_data / "beyond" / name)
    assert " ".join(catalog.photometry) == bands
    assert all(measurement.errors is not None for measurement in catalog.photometry.values())


GAIA_BANDS, ACS_BANDS = "G BP RP", "F555W_acs F775W_acs"
STROMGREN_COLOURS = " ".join(f"{blue}_stromgren-{red}_stromgren" for blue, red in ("by", "vb", "uv"))
TWO_COLUMNS = {"columns": {"V": "1", "B-V": "2"}}


@pytest.mark.parametrize(
    ("name", "options", "row_count", "observables"),
    [
        ("reader_cases/two_columns_no_header.csv", TWO_COLUMNS, 6, "V B-V"),
        ("reader_cases/pipes_in_a_cell.csv", {}, 5, "V B-V"),
        ("reader_cases/spaced_angles_blank_cells.txt", {}, 5, "G BP-RP"),
        ("reader_cases/ap_fixed_width_two_line.txt", {}, 40, GAIA_BANDS),
        ("reader_cases/side_tables.fits", {}, 4, "J Ks IRAC1 IRAC2"),
        ("reader_cases/visit_column.tsv", {}, 5, ACS_BANDS),
        ("reader_cases/visit_column_numeric.tsv", {}, 5, ACS_BANDS),
        ("reader_cases/m_for_magnitude.csv", {"columns": {"J_vista": "mj"}}, 5, "J_vista H_vista Ks_vista"),
        ("reader_cases/filters_without_w.txt", {"columns": {"F555W_acs": "F555W"}}, 5, "F555W_acs F555W_acs-F814W_acs"),
        ("reader_cases/gaia_archive.json", {}, 3, "G BP-RP"),
        ("reader_cases/gaia_synthetic.csv", {}, 4, "B V I g_sdss r_sdss"),
        ("reader_cases/stromgren_indices.tsv", {}, 5, f"V {STROMGREN_COLOURS}"),
        ("reader_cases/rubin_fluxes.csv", {}, 4, "g_lsst r_lsst"),
        ("reader_cases/nircam_ab_unlabelled.csv", {"magnitude_system": "AB"}, 250, "F115W_nircam F200W_nircam"),
        ("reader_cases/cdots.tex", {}, 40, GAIA_BANDS),
        ("reader_cases/longtable.tex", {}, 40, GAIA_BANDS),
        ("reader_cases/stray.xlsx", {}, 30, "J H Ks"),
        ("reader_cases/stray2.xlsx", {}, 30, "J H Ks"),
        ("reader_cases/irac_underscores.fits", {}, 4, "J Ks IRAC1 IRAC2"),
        ("public_files/phy241.csv.gz", TWO_COLUMNS, 1240, "V B-V"),
        ("public_files/binks_2547.dat.gz", {}, 223, f"{GAIA_BANDS} J H Ks J_vista Ks_vista"),
        ("public_files/ucc_ngc1333.parquet.gz", {}, 94, "G BP-RP"),
        ("public_files/ucc_ngc6611.parquet.gz", {}, 1126, "G BP-RP"),
        ("public_files/NGC_6134_vvv.csv.gz", {}, 580, "J H Ks"),
        ("public_files/m35.json.gz", {}, 429, "G BP-RP"),
        ("public_files/ngc1333_rebull.fit.gz", {}, 6881, "J H Ks IRAC1 IRAC2 IRAC3 IRAC4"),
        ("public_files/onc_acs.tsv.gz", {}, 8185, f"F435W_acs {ACS_BANDS} F850LP_acs"),
    ],
)
def test_irregular_file_has_expected_rows_and_observables(shared_data, name, options, row_count, observables):
    catalog = read_catalog(shared_data / name, **options)
    assert (len(catalog), " ".join(catalog.photometry)) == (row_count, observables)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("big.h5", "limit of 10,000,000 rows"),
        ("formula.xlsx", "formula with no saved value"),
        ("nicmos.tsv", "names NICMOS"),
        ("nircam_ab_unlabelled.csv", "--magnitude-system"),
        ("row_per_filter.csv", "one row per star and filter"),
    ],
)
def test_ambiguous_or_oversized_file_is_rejected_with_its_cause(shared_data, name, message):
    with pytest.raises(InputError, match=message):
        read_catalog(shared_data / "reader_cases" / name)


def test_irregular_values_are_converted_or_noted(shared_data):
    def read_case(name, **options):
        return read_catalog(shared_data / "reader_cases" / name, **options)

    assert read_case("arcsec_units.tex").parallax.values[0] == pytest.approx(1.3829)
    assert read_case("ra_over_360.csv").ra[read_case("ra_over_360.csv").ra < 1] == pytest.approx([0.131, 0.05, 0.204])
    assert [band.values[0] for band in read_case("rubin_fluxes.csv").photometry.values()] == pytest.approx(
        [20, 19.5], abs=0.005
    )
    assert read_case("gaia_archive.json").ids[0] == "5000000000000000101"
    assert read_case("limit_in_error_column.csv").dropped == {"F435W_acs: upper limit": 4}
    assert any("lost digits" in note for note in read_case("gaia_ids.xlsx").notes)
    assert any("mag_f606w" in note for note in read_case("f606w_beside_f814w.csv").notes)
    columns = read_case("sextractor_pair.dat", columns={"V": "MAG_AUTO_1", "I": "MAG_AUTO_2"}).columns
    assert (columns["ra"], columns["dec"]) == ("ALPHA_SKY_1", "DELTA_SKY_1")
