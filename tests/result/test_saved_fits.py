"""A saved fit round-trips, opens in other tools, and is written atomically beside other files."""

import contextlib
import json
from pathlib import Path

import arviz
import numpy as np
import pandas as pd
import pytest
from astropy.table import Table

import clusterfit
from clusterfit.errors import InputError
from clusterfit.result.io.directory import finish_interrupted_save, publish_files
from clusterfit.result.io.ecsv import encode_ecsv

SUMMARY = {"clusterfit": "0"}


@pytest.fixture(scope="module")
def saved(example_fit, tmp_path_factory):
    directory = tmp_path_factory.mktemp("fit")
    example_fit.save(directory, plots=False)
    return directory


def read_visible_files(directory):
    return {path.name: path.read_bytes() for path in directory.glob("[!.]*")}


def test_result_round_trips(example_fit, saved):
    loaded = clusterfit.load_result(saved)
    assert loaded.record == example_fit.record
    for attribute in "draws", "total_draws", "plot_data":
        np.testing.assert_equal(getattr(loaded, attribute), getattr(example_fit, attribute))
    pd.testing.assert_frame_equal(loaded.stars, example_fit.stars)


def test_arviz_reads_posterior_with_matching_ess(example_fit, saved):
    draws = arviz.from_netcdf(saved / "posterior.nc").posterior["logage"]
    assert draws.dims == ("chain", "draw")
    assert arviz.ess(draws.to_numpy()) == pytest.approx(example_fit.parameters["logage"]["ess"], rel=0.05)


def test_astropy_reads_star_table(example_fit, saved):
    stars = Table.read(saved / "stars.ecsv")
    assert {"row", "id", "p_member", "mass", "mass_err", "mass_ratio", "p_binary", "excluded"} < set(stars.columns)
    assert list(stars["id"]) == list(example_fit.stars["id"])
    assert (stars["mass"].unit, stars["J"].unit, stars["p_member"].unit) == ("solMass", "mag", None)


def test_strings_round_trip_through_ecsv():
    texts = ["#1", "a,b", 'say "x"', "000", "5853498713190525696", "=1+1", "\u03b1 Per", "nan"]
    frame = pd.DataFrame({"id": texts, "x": np.r_[np.nan, np.arange(7.0)], "ok": True})
    table = Table.read(encode_ecsv(frame, {}).decode(), format="ascii.ecsv")
    assert list(table["id"]) == texts
    assert table["ok"].all()
    np.testing.assert_equal(np.ma.filled(table["x"], np.nan), frame["x"].to_numpy())


def test_saved_config_reproduces_fit(example_fit, saved):
    assert clusterfit.fit(config=saved / "config.toml").parameters == example_fit.parameters


def test_newer_format_and_empty_directory_are_rejected(saved, tmp_path):
    with pytest.raises(InputError, match="not a complete saved fit"):
        clusterfit.load_result(tmp_path)
    (tmp_path / "summary.json").write_text(
        json.dumps(json.loads((saved / "summary.json").read_text()) | {"format": 99})
    )
    with pytest.raises(InputError, match="Upgrade clusterfit"):
        clusterfit.load_result(tmp_path)


def test_saving_replaces_only_managed_files(tmp_path):
    (tmp_path / "notes.txt").write_bytes(b"mine")
    publish_files(tmp_path, SUMMARY, {"a": b"1", "b": b"1"})
    publish_files(tmp_path, SUMMARY, {"a": b"2"})
    assert read_visible_files(tmp_path).keys() == {"a", "notes.txt", "summary.json"}
    assert (read_visible_files(tmp_path)["a"], read_visible_files(tmp_path)["notes.txt"]) == (b"2", b"mine")


@pytest.mark.parametrize("name", ["summary.json", "config.toml", "stars.ecsv"])
def test_unmanaged_file_is_never_overwritten(example_fit, tmp_path, name):
    (tmp_path / name).write_bytes(b'{"files": ["stars.ecsv"]}')
    before = read_visible_files(tmp_path)
    with pytest.raises(InputError, match="did not write"):
        example_fit.save(tmp_path, plots=False)
    assert read_visible_files(tmp_path) == before


@pytest.mark.parametrize("operation", ["write_bytes", "rename", "unlink", "replace"])
@pytest.mark.parametrize("call_count", range(3))
def test_interrupted_save_is_atomic(tmp_path, monkeypatch, operation, call_count):
    publish_files(tmp_path, SUMMARY, {"a": b"old", "b": b"old"})
    original, allowed = getattr(Path, operation), iter(range(call_count))

    def call_or_interrupt(*arguments, **options):
        if next(allowed, None) is None:
            raise KeyboardInterrupt
        return original(*arguments, **options)

    with monkeypatch.context() as patch, contextlib.suppress(KeyboardInterrupt):
        patch.setattr(Path, operation, call_or_interrupt)
        publish_files(tmp_path, SUMMARY, {"a": b"new", "c": b"new"})
    finish_interrupted_save(tmp_path)
    files = read_visible_files(tmp_path)
    assert json.loads(files.pop("summary.json"))["files"] == sorted(files)
    assert files in ({"a": b"old", "b": b"old"}, {"a": b"new", "c": b"new"})


@pytest.mark.parametrize("other", ["survey", "comparison"])
def test_fit_never_replaces_another_result_type(example_fit, tmp_path, other):
    publish_files(tmp_path, SUMMARY | {"holds": other}, {"table": b"1"})
    with pytest.raises(InputError, match=f"holds a {other}"):
        example_fit.save(tmp_path, plots=False)
    assert read_visible_files(tmp_path)["table"] == b"1"
