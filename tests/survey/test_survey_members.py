"""members.parquet, and the clusters that share their stars."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from astropy.table import Table
from survey_helpers import NAMES, build_table, get_fit_path, index_by_name, run_survey

from clusterfit.errors import InputError
from clusterfit.result.columns import Column
from clusterfit.result.io.ecsv import encode_ecsv
from clusterfit.surveys import members
from clusterfit.surveys.overlap import find_overlaps


def encode_members(tmp_path, catalogs):
    for index, stars in enumerate(catalogs.values()):
        (tmp_path / str(index)).mkdir()
        stars = pd.DataFrame({"p_member": 0.9} | stars).assign(id=lambda frame: (frame.index + 1).map("{:03}".format))
        (tmp_path / str(index) / "stars.ecsv").write_bytes(encode_ecsv(stars, {"G": Column("Magnitude G", "mag")}))
    return members.encode_members({name: tmp_path / str(index) for index, name in enumerate(catalogs)})


def test_members_are_those_of_each_saved_fit(baseline):
    table = Table.read(baseline.out / "members.parquet")
    assert table.colnames[0] == "cluster" and list(dict.fromkeys(table["cluster"])) == NAMES
    stars = Table.read(get_fit_path(baseline.out, "Sim 3") / "stars.ecsv")
    expected, actual = stars[stars["p_member"] >= 0.5], table[table["cluster"] == "Sim 3"]
    for name in "row", "id", "p_member", "mass", "J":
        assert list(actual[name]) == list(expected[name])
        assert (actual[name].unit, actual[name].description) == (expected[name].unit, expected[name].description)


def test_members_have_every_fits_columns_across_row_groups(tmp_path, monkeypatch):
    monkeypatch.setattr(members, "_CLUSTERS_PER_ROW_GROUP", 1)
    catalogs = {"nan": {"G": [10.0, 11, 12], "p_member": [0.5, 0.49, np.nan]}, '=χ, "a"\n': {"J": [9.0]}}
    frame = pd.read_parquet(io.BytesIO(encode_members(tmp_path, catalogs)))
    assert frame[["cluster", "id"]].to_numpy().tolist() == [[name, "001"] for name in catalogs]
    np.testing.assert_array_equal(frame[["G", "J"]], [[10, np.nan], [np.nan, 9]])
    (tmp_path / "1" / "stars.ecsv").write_text("J\n9\n")
    with pytest.raises(InputError, match=r"stars\.ecsv is damaged"):
        members.encode_members({"a": tmp_path / "1"})


def test_stars_are_matched_by_position_or_else_by_photometry_and_never_by_id(tmp_path):
    ra, magnitudes = np.linspace(10, 11, 20), np.linspace(10, 15, 20)
    catalogs = {
        "large": {"ra": ra, "dec": 5.0, "G": magnitudes},
        "inside": {"ra": np.r_[ra[:3] + 0.1 / 3600, 50], "dec": 5.0, "G": 9.0},
        "half": {"ra": np.r_[ra[10:12], 60, 61], "dec": 5.0, "G": 9.0},
        "adjacent": {"ra": ra, "dec": 5 + 1 / 3600, "G": magnitudes},
        "no positions": {"G": magnitudes},
        "its copy": {"G": magnitudes[::-1]},
        "other magnitudes": {"G": magnitudes + 0.001},
    }
    assert find_overlaps(encode_members(tmp_path, catalogs)).T.to_dict("list") == {
        "inside": ["large", 0.75],
        "no positions": ["its copy", 1.0],
        "its copy": ["no positions", 1.0],
    }
    assert find_overlaps(members.encode_members({})).empty


def test_resumed_survey_notes_a_duplicate_and_adds_its_members(baseline, saved_out, capsys):
    assert set(baseline.table["shares_stars_with"]) == {""}
    table = run_survey(build_table([*NAMES, "Copy"]), saved_out)
    partners = {name: other for name, other in index_by_name(table, "shares_stars_with").items() if other}
    assert partners == {"Copy": "Sim 0", "Sim 0": "Copy"}
    (note,) = json.loads((saved_out / "summary.json").read_bytes())["warnings"]
    assert "2 (Copy and Sim 0)" in note and note in capsys.readouterr().err
    before, after = (pd.read_parquet(out / "members.parquet") for out in (baseline.out, saved_out))
    pd.testing.assert_frame_equal(after[after["cluster"] != "Copy"].reset_index(drop=True), before)
    assert (after["cluster"] == "Copy").sum() > 30
