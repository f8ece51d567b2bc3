"""Resuming refits only what changed, and never deletes a result or a user's file silently."""

import json
import shutil

import pandas as pd
import pytest
from survey_helpers import (
    NAMES,
    PRIORS,
    build_table,
    get_fit_path,
    index_by_name,
    read_files,
    read_mtimes,
    run_survey,
    simulate_stars,
)

from clusterfit import InputError, load_result
from clusterfit.cli.main import main
from clusterfit.surveys import task_builder
from clusterfit.surveys.naming import derive_directory_name


def list_refitted(out, before):
    return {name for name, mtime in read_mtimes(out).items() if before.get(name) != mtime}


def test_resume_refits_nothing_when_input_moves(baseline, saved_out, tmp_path):
    before = read_mtimes(saved_out)
    for source in baseline.source, shutil.copy(baseline.source, tmp_path / "moved.csv"), build_table(NAMES):
        run_survey(source, saved_out, priors=dict(reversed(PRIORS.items())), timeout=99)
        assert not list_refitted(saved_out, before)
        assert (saved_out / "clusters.ecsv").read_bytes() == baseline.ecsv


def test_resume_keeps_result_after_figures_are_redrawn(baseline, saved_out):
    with pytest.raises(SystemExit, match="0"):
        main(["plot", str(get_fit_path(saved_out, "Sim 0"))])
    before = read_mtimes(saved_out)
    run_survey(baseline.source, saved_out)
    assert not list_refitted(saved_out, before) and list(saved_out.glob("clusters/*/cmd.png"))


def test_resume_fits_only_new_clusters_and_incomplete_results(saved_out):
    before = read_mtimes(saved_out)
    (get_fit_path(saved_out, "Sim 2") / "posterior.nc").unlink()
    assert len(run_survey(build_table([*NAMES, "new"]), saved_out)) == 7
    assert list_refitted(saved_out, before) == {derive_directory_name("Sim 2"), derive_directory_name("new")}


def test_resume_refits_truncated_results(baseline, saved_out):
    def get_path(index, name):
        return get_fit_path(saved_out, f"Sim {index}") / name

    truncated_sizes = {
        get_path(0, "posterior.nc"): 5000,
        get_path(1, "summary.json"): 700,
        get_path(2, "summary.json"): 0,
    }
    for path, size in (truncated_sizes | {get_path(3, "stars.ecsv"): 2000, saved_out / "summary.json": 9}).items():
        path.write_bytes(path.read_bytes()[:size])
    record = json.loads(get_path(4, "summary.json").read_text())
    del record["parameters"]["logage"]
    get_path(4, "summary.json").write_text(json.dumps(record))
    get_path(5, "config.toml").write_text("# edited")
    get_path(1, "notes.txt").write_text("mine")
    before = read_mtimes(saved_out)
    run_survey(baseline.source, saved_out)
    assert list_refitted(saved_out, before) == {derive_directory_name(name) for name in NAMES[:5]}
    assert (saved_out / "clusters.ecsv").read_bytes() == baseline.ecsv
    assert (saved_out / "members.parquet").read_bytes() == (baseline.out / "members.parquet").read_bytes()
    assert [load_result(get_path(index, "")).name for index in range(6)] == NAMES
    assert get_path(1, "notes.txt").read_text() == "mine"


@pytest.mark.parametrize(("column", "text"), [("prior_agee", "fixed:8"), ("prior_logage", "nromal:8,0.1")])
def test_invalid_prior_aborts_single_cluster_survey(tmp_path, warm_pool, column, text):
    simulate_stars().to_csv(tmp_path / "a.csv", index=False)
    manifest = pd.DataFrame({"cluster": ["a"], "catalog": [str(tmp_path / "a.csv")], column: [text]})
    with pytest.raises(InputError, match=column.removeprefix("prior_")):
        run_survey(manifest, tmp_path / "out")
    assert not read_mtimes(tmp_path / "out")


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"seed": 1}, "6 fitted with other settings"),
        ({"priors": PRIORS | {"logage": "uniform:8,9"}}, "6 fitted with other settings"),
        ({"manifest": pd.DataFrame({"cluster": ["Sim 1"], "faint_limit": [15]})}, "Sim 1: 1 fitted with other"),
        ({"grid": "mist"}, "6 fitted with another grid"),
        ({"select": {"cluster": "Sim 0"}}, "5 no longer in the input"),
    ],
)
def test_changed_options_are_rejected_without_modifying_files(baseline, saved_out, options, reason):
    before = read_files(saved_out)
    with pytest.raises(InputError, match=f"{reason}.*--overwrite"):
        run_survey(baseline.source, saved_out, **options)
    assert read_files(saved_out) == before


def test_resume_rejects_another_version(baseline, saved_out, monkeypatch):
    monkeypatch.setattr(task_builder, "VERSION", "99")
    with pytest.raises(InputError, match="another version"):
        run_survey(baseline.source, saved_out)


def test_resume_of_older_format_reports_only_the_version(baseline, saved_out):
    for path in saved_out.glob("clusters/*/summary.json"):
        summary = json.loads(path.read_text())
        provenance = {key: value for key, value in summary["survey"].items() if key not in ("measured", "filters")}
        path.write_text(json.dumps(summary | {"survey": provenance | {"version": "0.1.0"}}))
    with pytest.raises(InputError, match=r": \d+ fitted with another version of clusterfit\. Choose"):
        run_survey(baseline.source, saved_out)


@pytest.mark.parametrize(("edited", "reason"), [("in/a.csv", "other data"), ("control.csv", "another control field")])
def test_resume_detects_modified_catalog(tmp_path, warm_pool, edited, reason):
    (tmp_path / "in").mkdir()
    for name in "in/a.csv", "control.csv":
        simulate_stars().to_csv(tmp_path / name, index=False)
    assert run_survey(tmp_path / "in", tmp_path / "out", control_field=tmp_path / "control.csv")["n_stars"][0] > 30
    simulate_stars().iloc[1:].to_csv(tmp_path / edited, index=False)
    with pytest.raises(InputError, match=f"1 fitted with {reason}"):
        run_survey(tmp_path / "in", tmp_path / "out", control_field=tmp_path / "control.csv")


def test_resume_detects_modified_grid(tmp_path, warm_pool, native_grid):
    options = {"grid": native_grid, "priors": {"ebv": "fixed:0.2"}}
    assert run_survey(build_table(["a"]), tmp_path / "out", **options)["n_stars"][0] > 30
    native_grid.write_text(native_grid.read_text().rsplit("\n", 2)[0] + "\n")
    with pytest.raises(InputError, match="1 fitted with another grid"):
        run_survey(build_table(["a"]), tmp_path / "out", **options)


def test_overwrite_refits_only_changed_clusters_and_keeps_user_files(baseline, saved_out):
    stars, before = build_table(NAMES[:5]), read_mtimes(saved_out)
    stars.loc[45, "J"] += 0.01
    removed = get_fit_path(saved_out, "Sim 5")
    (removed / "notes.txt").write_text("mine")
    copy = shutil.copytree(get_fit_path(saved_out, "Sim 0"), saved_out / "clusters" / "my-copy")
    with pytest.raises(InputError, match="1 fitted with other data; 1 no longer in the input"):
        run_survey(stars, saved_out)
    table = run_survey(stars, saved_out, overwrite=True)
    assert list_refitted(saved_out, before) == {derive_directory_name("Sim 1"), copy.name}
    old = index_by_name(baseline.table, "logage")
    assert [name for name, age in index_by_name(table, "logage").items() if age != old[name]] == ["Sim 1"]
    assert len(table) == 5 and [path.name for path in removed.iterdir()] == ["notes.txt"]


def test_invalid_prior_with_overwrite_deletes_no_result(baseline, saved_out):
    before = read_files(saved_out)
    with pytest.raises(InputError, match="no parameter 'agee'"):
        run_survey(baseline.source, saved_out, priors={"agee": "fixed:8"}, overwrite=True)
    assert read_files(saved_out) == before


@pytest.mark.parametrize(
    "name",
    [
        "clusters.ecsv",
        "members.parquet",
        "index.html",
        "summary.json",
        "clusters",
        f"clusters/{derive_directory_name('Sim 3')}/stars.ecsv",
    ],
)
def test_unmanaged_file_is_never_overwritten(baseline, tmp_path, name):
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match="another --out"):
        run_survey(baseline.source, tmp_path, overwrite=True)
    assert (tmp_path / name).read_text() == "mine" and not read_mtimes(tmp_path)


def test_unmanaged_summary_is_not_repaired_as_truncated(baseline, saved_out):
    (summary := get_fit_path(saved_out, "Sim 3") / "summary.json").write_text('{"mine": ')
    with pytest.raises(InputError, match="did not write"):
        run_survey(baseline.source, saved_out, overwrite=True)
    assert summary.read_text() == '{"mine": '


def test_fit_directory_and_newer_survey_format_are_rejected(baseline, saved_out):
    with pytest.raises(InputError, match="holds a fit"):
        run_survey(baseline.source, get_fit_path(saved_out, "Sim 0"), overwrite=True)
    summary = saved_out / "summary.json"
    summary.write_text(json.dumps(json.loads(summary.read_text()) | {"format": 2}))
    with pytest.raises(InputError, match="newer clusterfit"):
        run_survey(baseline.source, saved_out)
