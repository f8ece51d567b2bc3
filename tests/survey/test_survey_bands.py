"""Limits, user-defined filters and grid-defined bands are passed to every fit of a survey."""

import pandas as pd
import pytest
from survey_helpers import build_table, get_fit_path, index_by_name, read_mtimes, run_survey, simulate_stars

import clusterfit
from clusterfit import InputError


def test_manifest_sets_limits_and_filters(tmp_path, write_curve_file):
    write_curve_file("Ks")
    simulate_stars(0).to_csv(tmp_path / "a.csv", index=False)
    simulate_stars(0).rename(columns={"Ks": "Krow", "e_Ks": "e_Krow"}).to_csv(tmp_path / "b.csv", index=False)
    (tmp_path / "list.csv").write_text(
        'cluster,catalog,limit_J,complete,bands,filter_Krow\na,a.csv,"9,",yes,,\nb,b.csv,,,"J,Krow",curve.dat\n'
    )
    table = run_survey(tmp_path / "list.csv", tmp_path / "out")
    a, b = (clusterfit.load_result(get_fit_path(tmp_path / "out", name)).info for name in "ab")
    assert index_by_name(table, "n_stars") == {"a": (simulate_stars(0)["J"] >= 9).sum(), "b": 40} and a.n_stars < 40
    assert (a.settings["complete"], b.settings["complete"], b.bands) == (True, False, ["J", "Krow"])


def test_resume_detects_changed_filter_curve_but_not_moved_one(
    tmp_path, warm_pool, write_curve_file, unregister_added_bands
):
    stars, out = build_table("a").rename(columns={"Ks": "Krun", "e_Ks": "e_Krun"}), tmp_path / "out"
    first = run_survey(stars, out, filters={"Krun": write_curve_file("Ks")})
    before = read_mtimes(out)
    run_survey(stars, out, filters={"Krun": write_curve_file("Ks", "moved.dat")})
    assert read_mtimes(out) == before and first["status"][0] == "ok"
    unregister_added_bands()
    changed = {"Krun": write_curve_file("K_ukidss")}
    with pytest.raises(InputError, match="another filter curve"):
        run_survey(stars, out, filters=changed)
    again = run_survey(stars, out, filters=changed, overwrite=True)
    assert again["status"][0] == "ok" and again["distance_pc"][0] != first["distance_pc"][0]


def test_manifest_accepts_grid_defined_band(tmp_path, native_grid, unregister_added_bands):
    native_grid.write_text(native_grid.read_text().replace("Ksmag", "Ownmag"))
    manifest = pd.DataFrame({"cluster": ["a"], "catalog": [str(tmp_path / "a.csv")], "column_Own": ["second"]})
    simulate_stars(0).rename(columns={"Ks": "second"}).drop(columns="e_Ks").to_csv(tmp_path / "a.csv", index=False)
    run_survey(manifest, tmp_path / "out", grid=native_grid)
    result = clusterfit.load_result(get_fit_path(tmp_path / "out", "a"))
    assert any("Own is read from the grid" in note for note in result.notes)
    assert result.parameters["distance_pc"]["median"] == pytest.approx(300, rel=0.2)
