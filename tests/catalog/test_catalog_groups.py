"""--select and --group-by."""

import unicodedata

import pandas as pd
import pytest
from numpy.testing import assert_allclose

from clusterfit.catalog.reading import read_catalog, read_groups
from clusterfit.errors import InputError

ACCENTED = "Pléiades"
STARS = pd.DataFrame(
    {
        "Cluster": ["NGC 1", "007", "NGC 1", ACCENTED, "", unicodedata.normalize("NFD", ACCENTED)],
        "kept": [1, 1, 0, 1, 1, 1],
        "Jmag": [10.5, 11.5, 99.999, 13.5, 14.5, 15.5],
    }
)


@pytest.fixture(params=["csv", "parquet", "memory"])
def source(request, tmp_path):
    if request.param == "memory":
        return STARS
    getattr(STARS, f"to_{request.param}")(tmp_path / "stars", index=False)
    return tmp_path / "stars"


def test_groups_preserve_names_order_and_rows(source):
    groups = read_groups(source, "cluster")
    assert list(groups.sizes.items()) == [("NGC 1", 2), ("007", 1), (ACCENTED, 2), ("", 1)]
    assert (len(groups), "007" in groups, "7" in groups) == (4, True, False)
    assert list(groups[ACCENTED].rows) == [3, 5]
    assert_allclose(groups[ACCENTED].photometry["J"].values, [13.5, 15.5])
    assert [catalog.dropped for catalog in groups.values()] == [{"J: missing": 1}, {}, {}, {}]


def test_group_equals_selection(source):
    selected = read_catalog(source, select={"Cluster": "NGC 1"})
    assert selected.describe() == read_groups(source, "Cluster")["NGC 1"].describe()


def test_multiple_selections_are_intersected(source):
    assert list(read_catalog(source, select={"Cluster": "NGC 1", "2": "1"}).rows) == [0]
    assert read_groups(source, "Cluster", select={"kept": "0"}).sizes == {"NGC 1": 1}


def test_group_arrays_are_copies():
    groups = read_groups(STARS, "Cluster")
    groups["007"].photometry["J"].values[:] = 0
    assert groups["007"].photometry["J"].values == [11.5]


def test_multiple_clusters_add_note():
    assert "--select Cluster=NAME" in read_catalog(STARS).notes[0]


def test_invalid_selection_raises_input_error():
    with pytest.raises(InputError, match=r"no row has Cluster = 'ngc_1'.* values: 'NGC 1'"):
        read_catalog(STARS, select={"Cluster": "ngc_1"})
    with pytest.raises(InputError, match="no row that the other selections keep"):
        read_catalog(STARS, select={"kept": "0", "Cluster": "007"})
    with pytest.raises(InputError, match="no column 'Name', given in --group-by"):
        read_groups(STARS, "Name")
