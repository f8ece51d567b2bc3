"""stars.ecsv and stars.mrt, and the stellar classes in every output."""

from dataclasses import replace

import numpy as np
import pytest
from astropy.table import Table
from edits import add_stellar_classes, make_unreliable, replace_summary

import clusterfit
from clusterfit.bundled import example_catalog
from clusterfit.inference.star_table import make_star_table
from clusterfit.membership.assessment import assess_membership
from clusterfit.report.saving import redraw_figures, render_member_files, render_result_files
from clusterfit.result.star_columns import describe_star_columns
from clusterfit.settings import Settings


def read_members(fit, table_format="ascii.mrt"):
    return Table.read(render_member_files(fit)["stars.mrt"].decode("ascii"), format=table_format)


def test_every_row_gets_its_class_and_the_bands_that_were_not_fitted():
    catalog = clusterfit.read_catalog(example_catalog())
    membership = assess_membership(catalog, Settings().with_options(bands="J,Ks", faint_limit=13))
    table = make_star_table(catalog, membership, {"class": np.full(len(membership.sample), "single")})
    used = table["excluded"] == ""
    assert 0 < used.sum() < len(table) and list(table["class"]) == list(np.where(used, "single", ""))
    np.testing.assert_equal(table["H"][used].to_numpy(), catalog.photometry["H"].values[used])
    np.testing.assert_equal(table["e_H"][used].to_numpy(), catalog.photometry["H"].errors[used])


def test_every_column_is_described(example_fit, tmp_path):
    (fit := add_stellar_classes(example_fit)).save(tmp_path, plots=False)
    stars = Table.read(tmp_path / "stars.ecsv")
    assert all(column.description not in (None, name) for name, column in stars.columns.items())
    assert [str(stars[name].unit) for name in ("teff", "distance_pc", "e_H")] == ["K", "pc", "mag"]
    assert "not fitted" in stars["H"].description and "not fitted" not in stars["J"].description
    assert list(clusterfit.load_result(tmp_path).stars["class"]) == list(fit.stars["class"])


def test_positions_are_in_arcmin_only_on_the_sky(example_fit):
    stars = example_fit.stars.drop(columns=["ra", "dec"], errors="ignore").assign(x=1.0)
    assert describe_star_columns(replace(example_fit, stars=stars))["x"].unit == ""
    assert describe_star_columns(replace(example_fit, stars=stars.assign(ra=1.0)))["x"].unit == "arcmin"


@pytest.mark.parametrize("table_format", ["ascii.mrt", "ascii.cds"])
def test_member_table_round_trips_through_astropy(example_fit, table_format):
    fit = add_stellar_classes(example_fit)
    fit.stars.loc[fit.stars.index[::7], "p_member"] = 0.2
    fit.stars.loc[fit.stars.index[::5], "mass"] = np.nan
    table, members, columns = (
        read_members(fit, table_format),
        fit.stars.query("p_member > 0.5"),
        describe_star_columns(fit),
    )
    assert list(table["row"]) == list(members["row"]) and list(table["class"]) == list(members["class"])
    for name in "mass", "J", "p_member":
        np.testing.assert_allclose(np.ma.filled(table[name], np.nan), members[name].round(3), atol=1e-9)
    assert set(table["teff"]) == {5772} and str(table["log_g"].unit) == "dex(cm / s2)"
    assert all(table[name].description == columns[name].description for name in table.colnames)


def test_member_table_escapes_user_text(example_fit):
    ids = ["-" * 90, "#1", "α Per", "a\nb", "007", "5853498713190525696"]
    stars = example_fit.stars.query("p_member > 0.5").head(len(ids)).assign(id=ids)
    fit = replace(replace_summary(make_unreliable(example_fit), name="χ\n" + "=" * 200), stars=stars)
    assert [text.encode().decode("unicode_escape") for text in read_members(fit)["id"]] == ids
    assert "do not rely" in " ".join(render_member_files(fit)["stars.mrt"].decode().split())
    assert render_member_files(replace(fit, stars=stars.assign(p_member=0.0))) == {}


def test_redraw_adds_the_member_table_only_if_missing(example_fit, tmp_path):
    assert "stars.mrt" not in render_result_files(example_fit, plots=False, in_survey=True)
    example_fit.save(tmp_path, plots=False)
    saved = (path := tmp_path / "stars.mrt").read_text()
    path.unlink()
    redraw_figures(tmp_path, "network")
    assert path.read_text() == saved
    path.write_text("Title: mine")
    redraw_figures(tmp_path, "network")
    assert path.read_text() == "Title: mine"


def test_every_output_with_the_white_dwarf_age_has_its_caveat(example_fit, tmp_path):
    (fit := add_stellar_classes(example_fit)).save(tmp_path / "fit", plots=False)
    clusterfit.compare(example_fit, fit, out=tmp_path / "both", plots=False)
    texts = {path: path.read_text("latin-1") for path in tmp_path.glob("*/[!.]*")} | {"terminal": repr(fit)}
    matching_texts = [" ".join(t.split()) for t in texts.values() if "dwarf log age" in t or "dwarf_logage" in t]
    assert len(matching_texts) == 10 and all("itself calibrated on clusters" in text for text in matching_texts)
    assert "2 blue stragglers and 1 white dwarf." in repr(fit)
    assert "calibrated on clusters" not in repr(example_fit)
