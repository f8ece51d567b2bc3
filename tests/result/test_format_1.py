"""Results saved by release 0.1.0 must always load completely.

format_1.tar.xz holds a fit and a survey of simulated stars that it saved, with the directory removed from their
paths, and the survey's input. Never regenerate it.
"""

import json
import shutil
import tarfile
from pathlib import Path

import h5py
import numpy as np
import pytest
from astropy.table import Table

import clusterfit
from clusterfit.report.methods import Methods
from clusterfit.report.saving import redraw_figures
from clusterfit.result.io.migration import migrate_format_1

SURVEY_FIT = "survey/clusters/Sim_0-2693c1a678"


@pytest.fixture
def extracted(tmp_path):
    with tarfile.open(Path(__file__).with_name("format_1.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


def read_summary(directory):
    return json.loads((directory / "summary.json").read_text())


@pytest.mark.parametrize("subdirectory", ["fit", SURVEY_FIT])
def test_every_saved_key_draw_and_star_is_loaded(extracted, subdirectory):
    saved, result = read_summary(extracted / subdirectory), clusterfit.load_result(extracted / subdirectory)
    for key in saved.keys() - {"format", "files", "parameters", "warnings"}:
        assert result.record[key] == saved[key], key
    assert result.warnings + result.notes == saved["warnings"]
    for name, estimate in saved["parameters"].items():
        assert estimate.items() <= result.parameters[name].items()
    assert result.draws.keys() == saved["parameters"].keys() - {"cluster_mass"}
    with h5py.File(extracted / subdirectory / "posterior.nc") as file:
        for name in "logage", "distance_pc":
            np.testing.assert_equal(result.draws[name], file["posterior"][name][()])
            interval = np.percentile(file["posterior_total"][name], [16, 84]).tolist()
            assert [result.parameters[name][end] for end in ("lower_total", "upper_total")] == interval
    stars = Table.read(extracted / subdirectory / "stars.ecsv")
    assert list(result.stars) == stars.colnames
    np.testing.assert_allclose(result.stars["p_member"], stars["p_member"])


def test_migration_separates_notes_from_warnings(extracted):
    warnings = [
        "The fit is poor: most of the brightest members lie off the isochrone.",
        "The posterior of [M/H] presses against the edge of the grid, at 0.50.",
        "No cluster was found: no group of stars stands out from the field.",
        "Nested sampling reached its cap before it converged. Narrow the priors.",
        "The chains did not converge in 20 steps: the smallest ESS is 9.",
        "There are several solutions, with log age near 8.10 (60%) and 8.70 (40%).",
        "These stars say little about Z: its value mostly repeats the prior.",
        "Hardly any member lies near the turn-off, so the age is weakly constrained.",
    ]
    record = read_summary(extracted / "fit")
    (note,) = (text for text in record["warnings"] if text.startswith("Measurements with BP"))
    migrated = migrate_format_1(record | {"warnings": [*warnings, note], "status": "no_cluster"}, {})
    assert (migrated["warnings"], migrated["notes"]) == (warnings, [note])
    assert {(estimate["ess"], estimate["rhat"]) for estimate in migrated["parameters"].values()} == {(None, None)}


def test_redrawing_keeps_format_1_summary(extracted):
    before = read_summary(extracted / "fit")
    assert len(redraw_figures(extracted / "fit")) == 11
    after = read_summary(extracted / "fit")
    assert all(after[key] == before[key] for key in before.keys() - {"files"})
    page = (extracted / "fit" / "report.html").read_text()
    assert page.count("<img") == 11
    assert "Colour shift of cool dwarfs" in page and "Zero point in BP" in page
    paragraph = Methods(clusterfit.load_result(extracted / "fit").info).paragraph
    assert "added in quadrature to an allowance for the models' error of 0.12 dex in [M/H]" in paragraph


def test_old_fit_compares_with_new_fit_and_saves_in_current_format(extracted, example_fit):
    comparison = clusterfit.compare(extracted / "fit", extracted / SURVEY_FIT, example_fit, out=extracted / "compared")
    assert list(comparison.fits) == ["fit", "Sim_0-2693c1a678", example_fit.name]
    assert {"cmd.png", "corner.pdf", "comparison.tex"} <= set(read_summary(extracted / "compared")["files"])
    result = clusterfit.load_result(extracted / "fit")
    result.save(extracted / "again", plots=False)
    assert read_summary(extracted / "again")["format"] == 3
    assert clusterfit.load_result(extracted / "again").record == result.record


def test_mismatched_posterior_is_rejected(extracted):
    shutil.copy(extracted / SURVEY_FIT / "posterior.nc", extracted / "fit")
    with pytest.raises(clusterfit.InputError, match="from different fits"):
        clusterfit.load_result(extracted / "fit")


def test_survey_of_another_release_is_not_resumed(extracted):
    before = (extracted / SURVEY_FIT / "summary.json").read_bytes()
    options = {key: json.loads(before)["settings"][key] for key in ("min_ess", "priors")}
    with pytest.raises(clusterfit.InputError, match="1 fitted with another version of clusterfit"):
        clusterfit.survey(extracted / "survey.csv", extracted / "survey", **options)
    assert (extracted / SURVEY_FIT / "summary.json").read_bytes() == before
