"""`compare` on two surveys."""

import json

import numpy as np
import pytest
from astropy.table import Table
from synthetic_surveys import write_cluster, write_table

import clusterfit
from clusterfit.cli.main import main
from clusterfit.errors import InputError


def write_survey(directory, logages, prior="logage uniform from 6 to 10", unreliable_name=None):
    """Write clusters whose ages have errors of 0.1 dex."""
    deviations, rows = np.repeat([-0.1, 0, 0.1], [30, 40, 30]), []
    for name, logage in logages.items():
        keys = {"status": "unreliable", "warnings": ["Bad."]} if name == unreliable_name else {}
        rows.append(write_cluster(directory, name, {"logage": logage + deviations}, {"logage": prior}, **keys))
    return write_table(directory, rows)


@pytest.fixture(scope="module")
def surveys(tmp_path_factory):
    directory = tmp_path_factory.mktemp("surveys")
    first = write_survey(directory / "old", {"NGC 1": 8.0, "NGC 2": 8.5, "NGC 3": 9.0, "NGC 4": 7.0, "M 5": 8.0})
    logages = {"ngc_01": 8.1, "NGC 2": 8.7, "NGC 3": 9.6, "NGC 4": 9.0}
    return first, write_survey(directory / "$new_", logages, "logage normal(9, 1) from 6 to 10", "NGC 4")


def test_command_reports_differences_and_their_causes(surveys, tmp_path, capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["compare", *map(str, surveys), "--out", str(tmp_path), "--parameters", "logage"])
    text = " ".join(capsys.readouterr().out.split())
    assert "in both: 4, of 5 in old and 4 in $new_" in text and "status: 1 (1 ok to unreliable)" in text
    assert "differ in priors: 4" in text and "differ in grid" not in text
    statistics = json.loads((tmp_path / "summary.json").read_bytes())["parameters"]["logage"]
    expected = {"n_clusters": 3, "median_difference": 0.2, "scatter": 0.14826, "unit": "dex", "n_discrepant": 1}
    assert statistics == pytest.approx(expected)
    differences = Table.read(tmp_path / "differences.ecsv")
    assert list(differences["cluster"]) == ["NGC 1", "NGC 2", "NGC 3", "NGC 4"]
    np.testing.assert_allclose(differences["logage_tension"], np.array([1, 2, 6, 20]) / 2**0.5)
    assert (tmp_path / "comparison.png").exists()


def test_invalid_comparison_is_rejected(surveys, tmp_path):
    first, second = surveys
    with pytest.raises(InputError, match="1 of these 2 are surveys"):
        clusterfit.compare(first, next(second.glob("clusters/*")))
    with pytest.raises(InputError, match="no cluster in common"):
        clusterfit.compare(first, write_survey(tmp_path / "other", {"IC 1": 8.0}))
    with pytest.raises(InputError, match="not of surveys"):
        clusterfit.compare(first, second, out=tmp_path / "out", bands="J,Ks")
    with pytest.raises(InputError, match="no parameter 'age'"):
        clusterfit.compare(first, second).plot("age")
    with pytest.raises(InputError, match="holds a survey"):
        clusterfit.compare(first, second, out=first, plots=False)
