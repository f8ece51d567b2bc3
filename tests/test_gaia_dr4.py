"""Gaia DR4: its bands, its parallax bias, and downloads that state the release only in their query."""

import numpy as np
import pytest
from astropy.table import Table
from numpy.testing import assert_allclose

import clusterfit
from clusterfit.catalog.reading import read_catalog
from clusterfit.cli.main import main
from clusterfit.photometry.bands import BANDS

ARCHIVE_NAMES = {f"{band}_dr4": f"phot_{band.lower()}_mean_mag" for band in ("G", "BP", "RP")}
CLUSTER = {"logage": 8.7, "mh": 0.0, "distance_pc": 1500.0, "ebv": 0.25}


def simulate_download(seed=0, stars=300):
    table = clusterfit.simulate(**CLUSTER, bands=list(ARCHIVE_NAMES), survey="gaia", stars=stars, seed=seed)
    for band, name in ARCHIVE_NAMES.items():
        table[name.replace("mag", "flux_over_error")] = 1.0857 / table[f"e_{band}"]
        table.rename_column(band, name)
    table.remove_columns([name for name in table.colnames if name.startswith(("true_", "e_", "id"))])
    table.meta = {"QUERY": f"SELECT {', '.join(table.colnames)} FROM gaiadr4.gaia_source"}
    return table


@pytest.mark.parametrize("suffix", ["ecsv", "fits", "parquet", "hdf5"])
def test_release_is_read_from_query_alone(tmp_path, suffix):
    table = simulate_download(stars=20)
    del table["tentative_parallax_bias"]
    table.write(path := tmp_path / f"stars.{suffix}", **({"path": "stars"} if suffix == "hdf5" else {}))
    catalog = read_catalog(path)
    assert (list(catalog.photometry), catalog.gaia_release) == (list(ARCHIVE_NAMES), "DR4")
    assert not catalog.parallax_zero_point.values.any()
    assert any("lacks tentative_parallax_bias" in note for note in catalog.notes)


@pytest.mark.parametrize(
    ("comment", "release"),
    [
        ("SELECT * FROM gaiadr3.gaia_source JOIN gaiadr4.dr3_neighbourhood", "DR3"),
        ("SELECT * FROM gaiadr4.gaia_source JOIN gaiadr3.tmass_psc_xsc_best_neighbour", "DR4"),
        ("Members from Gaia DR3, to be improved with Gaia DR4", "DR3"),
        ("Members from Gaia DR4", "DR4"),
    ],
)
def test_mention_of_other_release_does_not_override_table_release(comment, release):
    table = Table({"phot_g_mean_mag": [12.0], "parallax": [1.0]}, meta={"comments": [comment]})
    assert read_catalog(table).gaia_release == release


def test_parallax_bias_column_sets_zero_point_and_release():
    bias = [-0.01, -0.02, -0.06, np.nan]
    table = Table({"Gmag": [12.0, 13, 14, 15], "plx": [1.0, 1.1, 1.2, 1.3], "tentative_parallax_bias": bias})
    catalog = read_catalog(table)
    assert list(catalog.photometry) == ["G_dr4"]
    assert_allclose(catalog.parallax_zero_point.values, [-0.01, -0.02, -0.06, -0.02])


def test_missing_errors_come_from_dr4_curves():
    table = Table({"Gmag": [15.0, 17.0], "plx": [1.0, 1.1], "pmra": [2.0, 2.1], "pmdec": [3.0, 3.1]})
    dr3, dr4 = read_catalog(table), read_catalog(table, columns={"G_dr4": "Gmag"})
    assert_allclose(dr4.photometry["G_dr4"].errors / dr3.photometry["G"].errors, (351 / 620) ** 0.5)
    assert_allclose(dr4.parallax.errors / dr3.parallax.errors, 0.749)
    assert_allclose([dr4.pmra.errors, dr4.pmdec.errors], np.outer([0.58, 0.50], dr4.parallax.errors))


def test_dr4_is_fainter_and_redder_than_dr3_by_its_zero_points():
    stars = clusterfit.isochrone(logage=8.0, mh=0.0, bands="G,G_dr4,BP-RP,BP_dr4-RP_dr4").to_pandas()
    dwarfs = stars[stars["initial_mass"].between(0.7, 4)]
    assert (dwarfs["G_dr4"] - dwarfs["G"]).between(0.014, 0.035).all()
    assert (dwarfs["BP_dr4-RP_dr4"] - dwarfs["BP-RP"]).between(0.014, 0.035).all()


def test_bundled_bands_match_esa_curves_given_as_filters(shared_data, unregister_added_bands):
    filters = {f"Esa{band}": shared_data / f"gaia_dr4/dr4_{band.lower()}.par" for band in ("G", "BP", "RP")}
    cluster = CLUSTER | {"ebv": 1.0}
    stars = clusterfit.isochrone(**cluster, bands=[*filters, *ARCHIVE_NAMES], filters=filters)
    for user_band, bundled in zip(filters, ARCHIVE_NAMES, strict=True):
        assert BANDS[user_band].ab_minus_vega == BANDS[bundled].ab_minus_vega
        assert_allclose(stars[user_band], stars[bundled], atol=0.003)


def test_user_filter_uses_file_zero_points_and_gaia_flux_errors(write_curve_file, tmp_path):
    path = write_curve_file("G")
    path.write_text("# ZP_VEGA = 25.6273 +/- 0.0015, ZP_AB = 25.7189 +/- 0.0015\n" + path.read_text())
    table, options = simulate_download(), {"columns": {"OwnG": "phot_g_mean_mag"}, "filters": {"OwnG": path}}
    result = clusterfit.fit(table, max_steps=20, **options)
    assert BANDS["OwnG"].ab_minus_vega == 0.092
    is_used = result.stars["excluded"] == ""
    assert_allclose(result.stars["e_OwnG"][is_used], 1.0857 / table["phot_g_mean_flux_over_error"][is_used], 1e-3)
    result.save(tmp_path / "fit", plots=False)
    assert_allclose(
        clusterfit.load_result(tmp_path / "fit").isochrone("OwnG")["OwnG"], result.isochrone("OwnG")["OwnG"]
    )


def test_simulated_download_recovers_extinction_and_distance(tmp_path):
    simulate_download(seed=3).write(tmp_path / "stars.ecsv")
    result = clusterfit.fit(tmp_path / "stars.ecsv", bands="G,BP,RP", seed=1)
    assert (result.status, result.record["bands"]) == ("ok", list(ARCHIVE_NAMES))
    for name, truth in ("av", 3.1 * CLUSTER["ebv"]), ("distance_pc", CLUSTER["distance_pc"]):
        assert abs(result.parameters[name]["median"] - truth) < 2 * result.parameters[name]["err_total"]


@pytest.mark.parametrize(("bands", "release"), [("G,BP,RP", "DR3"), (",".join(ARCHIVE_NAMES), "DR4")])
def test_simulate_command_writes_a_csv_that_states_its_release(tmp_path, bands, release):
    cluster = ["--logage", "9", "--mh", "0", "--distance", "900", "--ebv", "0.1", "--stars", "20", "--survey", "gaia"]
    with pytest.raises(SystemExit, match="0"):
        main(["simulate", *cluster, "--bands", bands, "--out", str(tmp_path / "stars.csv")])
    assert read_catalog(tmp_path / "stars.csv").gaia_release == release
