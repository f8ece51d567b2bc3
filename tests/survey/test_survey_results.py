"""The content of a survey's output, and its independence of order and names."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from astropy.table import Table
from hypothesis import given
from hypothesis import strategies as st
from survey_helpers import (
    FAST_OPTIONS,
    NAMES,
    build_arguments,
    build_table,
    get_distance_pc,
    index_by_name,
    read_mtimes,
    run_survey,
    simulate_stars,
)

import clusterfit
from clusterfit.cli.main import main
from clusterfit.surveys.naming import derive_directory_name, derive_seed

ODD_NAMES = ["../x", "NGC 2168/b", "=1+1", "<b>", "m67", "M67", "007", "7", "CON", '#a "b", c', "h & χ Per", "nan"]


def test_each_row_matches_its_saved_fit(baseline):
    table = Table.read(baseline.out / "clusters.ecsv")
    assert list(table["cluster"]) == NAMES and set(table["status"]) == {"ok"}
    assert table.meta["format"] == 1 and table["distance_pc_err_total"].unit == "pc"
    for index, row in enumerate(table):
        assert row["distance_pc"] == pytest.approx(get_distance_pc(index), rel=0.14)
        result = clusterfit.load_result(baseline.out / row["folder"])
        assert (result.name, result.record["n_stars"]) == (row["cluster"], row["n_stars"])
        for name in "logage", "z", "cluster_mass", "mass_slope":
            estimate = result.parameters[name]
            row_values = row[name], row[f"{name}_err"], row[f"{name}_err_total"]
            assert row_values == (estimate["median"], estimate["err"], estimate["err_total"])
            assert all(row[f"{name}_{end}"] == estimate[end] for end in ("lower_total", "upper_total"))
        assert sum(path.stat().st_size for path in (baseline.out / row["folder"]).iterdir()) < 400_000
    assert list(table["logage"]) == list(baseline.table["logage"])


def test_cluster_config_reproduces_its_fit(baseline, tmp_path):
    directory = baseline.out / baseline.table["folder"][3]
    with pytest.raises(SystemExit, match="0"):
        main(["fit", "--config", str(directory / "config.toml"), "--out", str(tmp_path), "--no-plots"])
    assert clusterfit.load_result(tmp_path).parameters == clusterfit.load_result(directory).parameters
    assert (tmp_path / "stars.ecsv").read_bytes() == (directory / "stars.ecsv").read_bytes()


def test_fit_is_independent_of_order_and_other_clusters(baseline, tmp_path, warm_pool):
    stars = build_table(NAMES)
    table = run_survey(pd.concat([stars[stars.cluster == name] for name in ("Sim 4", "Sim 1")]), tmp_path)
    assert index_by_name(table, "logage").items() < index_by_name(baseline.table, "logage").items()
    assert len({*baseline.table["seed"], derive_seed(1, "Sim 4")}) == 7


def test_special_names_round_trip_in_every_format(tmp_path, warm_pool):
    out = tmp_path / "deep" / "out"
    # Too few stars for a fit, except in the first two
    stars = build_table(ODD_NAMES).groupby("cluster").head(3)
    run_survey(pd.concat([build_table(ODD_NAMES[:2]), stars]), out, formats="parquet,FITS")
    assert [path.name for path in out.parent.iterdir()] == ["out"]
    assert len({name.casefold() for name in read_mtimes(out)}) == len(ODD_NAMES)
    table = Table.read(out / "clusters.ecsv")
    assert list(table["cluster"]) == sorted(ODD_NAMES) and index_by_name(table, "status")["../x"] == "ok"
    for row in table:
        assert json.loads((out / row["folder"] / "summary.json").read_bytes())["name"] == row["cluster"]
    parquet, fits = pd.read_parquet(out / "clusters.parquet"), Table.read(out / "clusters.fits")
    assert list(parquet) == fits.colnames == table.colnames and list(parquet["cluster"]) == sorted(ODD_NAMES)
    assert [name.encode().decode("unicode_escape") for name in fits["cluster"]] == sorted(ODD_NAMES)
    for other in parquet["logage"], fits["logage"].filled(np.nan):
        np.testing.assert_array_equal(other, table["logage"].filled(np.nan))


@given(st.text(min_size=1, max_size=300))
def test_directory_name_is_short_ascii_and_distinct(name):
    directory = derive_directory_name(name)
    assert len(directory) < 60 and directory.isascii() and directory.replace("-", "").replace("_", "").isalnum()
    assert directory.casefold() != derive_directory_name(f"x{name}").casefold()


def test_rows_report_status_and_mask_values_without_cluster(tmp_path, warm_pool):
    rng = np.random.default_rng(0)
    field = simulate_stars(0, 400).assign(ra=rng.uniform(10, 11, 400), dec=rng.uniform(0, 1, 400), cluster="empty")
    field["Ks"] = field["J"] - rng.uniform(
        0.2, 1, 400
    )  # a sequence would be detected as a cluster that fills the field
    manifest = pd.DataFrame({"cluster": ["empty", "short"], "kind": ["field", ""], "max_steps": [None, 20]})
    empty, short = run_survey(pd.concat([field, build_table(["short"])]), tmp_path, manifest=manifest, min_ess=5000)
    assert (empty["status"], short["status"]) == ("no_cluster", "not_converged")
    assert "No cluster" in empty["message"] and "did not converge" in short["message"]
    assert "not_converged" in short["flags"].split() and np.isfinite(short["logage"])
    saved = Table.read(tmp_path / "clusters.ecsv")
    assert all(column.mask[0] for column in saved.itercols() if column.dtype.kind == "f")


def test_adding_figures_leaves_table_unchanged(tmp_path, warm_pool):
    stars = build_table(["one"])
    directory = tmp_path / run_survey(stars, tmp_path)["folder"][0]
    before = (tmp_path / "clusters.ecsv").read_bytes()
    assert not list(tmp_path.rglob("*.png"))
    run_survey(stars, tmp_path, plots=True)
    assert (directory / "cmd.png").exists() and (tmp_path / "population.png").exists()
    assert (tmp_path / "clusters.ecsv").read_bytes() == before
    mtimes = read_mtimes(tmp_path)
    run_survey(stars, tmp_path)
    assert read_mtimes(tmp_path) == mtimes


def test_command_reports_failed_row_and_exits_0(tmp_path, warm_pool, capsys):
    stars = pd.concat([build_table(["good", ""]), build_table(["tiny"]).head(4)])
    stars.rename(columns={"cluster": "group"}).to_csv(tmp_path / "stars.csv", index=False)
    with pytest.raises(SystemExit, match="0"):
        main(build_arguments(tmp_path / "stars.csv", tmp_path / "out", "--group-by", "GROUP", "--workers", 1))
    printed = capsys.readouterr()
    assert printed.out == "2 clusters: 1 ok, 1 failed\n"
    for text in "40 rows have no value in the column", "tiny failed", "2 of 2 clusters", "left":
        assert text in printed.err


def test_script_needs_no_main_guard(baseline, tmp_path):
    (tmp_path / "script.py").write_text(
        "import clusterfit\n"
        "print('ran')\n"
        f"table = clusterfit.survey({str(baseline.source)!r}, 'out', plots=False, **{FAST_OPTIONS!r})\n"
        "print(len(table), callable(clusterfit.survey))\n"
    )
    process = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert process.stdout == "ran\n6 True\n"
    assert (tmp_path / "out" / "clusters.ecsv").read_bytes() == baseline.ecsv
