"""Results saved by release 0.2.0 must always load completely.

format_2.tar.xz holds a member-list fit, a raw-field fit and a survey of simulated stars that commit 1912dd7
saved, with the directory removed from their paths, and the survey's input. Never regenerate it.
"""

import json
import tarfile
from pathlib import Path

import h5py
import numpy as np
import pytest
from astropy.table import Table

import clusterfit
from clusterfit.plotting.formatting import format_with_error
from clusterfit.report.methods import Methods
from clusterfit.report.saving import redraw_figures

SURVEY_FIT = "survey/clusters/Sim_0-2693c1a678"


@pytest.fixture
def saved_directory(tmp_path):
    with tarfile.open(Path(__file__).with_name("format_2.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


def read_summary(directory):
    return json.loads((directory / "summary.json").read_text())


@pytest.mark.parametrize("name", ["fit", "field", SURVEY_FIT])
def test_every_saved_key_draw_and_star_is_loaded(saved_directory, name):
    saved, result = read_summary(saved_directory / name), clusterfit.load_result(saved_directory / name)
    for key in saved.keys() - {"format", "files", "sizes"}:
        assert result.record[key] == saved[key], key
    with h5py.File(saved_directory / name / "posterior.nc") as file:
        for parameter in file["posterior"].keys() - {"chain", "draw"}:
            np.testing.assert_equal(result.draws[parameter], file["posterior"][parameter][()])
    stars = Table.read(saved_directory / name / "stars.ecsv")
    assert list(result.stars) == stars.colnames
    np.testing.assert_allclose(result.stars["p_member"], stars["p_member"], atol=1e-5)


def test_the_methods_give_the_parallax_that_the_release_used(saved_directory):
    result = clusterfit.load_result(saved_directory / "fit")
    structure, paragraph = result.record["structure"], Methods(result.info).paragraph
    assert format_with_error(structure["parallax"] - 0.02, structure["parallax_error"]) in paragraph
    assert all(text in paragraph for text in ("reduced by 0.02 mas", "Lindegren et al. 2021", "Hamiltonian"))


def test_redrawing_a_raw_field_keeps_its_summary(saved_directory):
    before = read_summary(saved_directory / "field")
    redraw_figures(saved_directory / "field")
    after = read_summary(saved_directory / "field")
    assert all(after[key] == before[key] for key in before.keys() - {"files", "sizes"})
    assert {"sky.png", "motions.png", "cmd.pdf", "corner.pdf"} <= set(after["files"])


def test_old_fit_compares_with_new_fit_and_saves_in_current_format(saved_directory, example_fit):
    comparison = clusterfit.compare(saved_directory / "fit", saved_directory / SURVEY_FIT, example_fit)
    assert len(comparison.fits) == 3
    result = clusterfit.load_result(saved_directory / "field")
    result.save(saved_directory / "again", plots=False)
    assert read_summary(saved_directory / "again")["format"] == 3
    assert clusterfit.load_result(saved_directory / "again").record == result.record


def test_a_survey_is_not_resumed_with_results_of_another_release(saved_directory):
    before = (saved_directory / SURVEY_FIT / "summary.json").read_bytes()
    with pytest.raises(clusterfit.InputError, match="2 fitted with another version of clusterfit"):
        clusterfit.survey(saved_directory / "survey.csv", saved_directory / "survey", min_ess=50)
    assert (saved_directory / SURVEY_FIT / "summary.json").read_bytes() == before
