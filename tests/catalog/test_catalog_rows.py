"""Detection of duplicate rows and of tables with several clusters."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from clusterfit.catalog.columns.clusters import find_cluster_column
from clusterfit.catalog.formats.registry import open_table
from clusterfit.catalog.reading import read_catalog
from clusterfit.errors import InputError


def make_table(size=300, decimals=3, seed=0):
    rng = np.random.default_rng(seed)
    v = rng.uniform(10, 18, size)
    return pd.DataFrame(
        {
            "id": np.arange(size),
            "ra": rng.uniform(100, 101, size),
            "dec": rng.uniform(20, 21, size),
            "V": v.round(decimals),
            "B-V": (0.15 * (v - 10) + rng.normal(0, 0.03, size)).round(decimals),
        }
    )


@pytest.mark.parametrize("decimals", [1, 2, 6])
@pytest.mark.parametrize("omitted", [[], ["id"], ["ra", "dec"], ["id", "ra", "dec"]])
def test_concatenated_copies_are_marked_as_duplicates(omitted, decimals):
    table = make_table(decimals=decimals).drop(columns=omitted)
    assert (read_catalog(table).duplicate_of == -1).all()
    catalog = read_catalog(pd.concat([table] * 5))
    assert_array_equal(catalog.duplicate_of, [-1] * 300 + [*range(300)] * 4)
    assert catalog.notes[-1].startswith("1,200 rows repeat")
    assert (read_catalog(pd.concat([table] * 5).sample(frac=1, random_state=0)).duplicate_of < 0).sum() == 300


def test_partial_duplicates_are_detected_from_photometry_alone():
    table = make_table()[["V", "B-V"]]
    assert_array_equal(read_catalog(pd.concat([table, table[:30]])).duplicate_of[300:], range(30))


@pytest.mark.parametrize("decimals", [1, 2])
@pytest.mark.parametrize("bands", [["V"], ["V", "B-V"], ["V", "B"]])
def test_rounding_coincidences_are_not_duplicates(bands, decimals):
    table = make_table(20_000, decimals).eval("B = V + `B-V`").round(decimals)[bands]
    assert table.duplicated().sum() > 1000
    assert (read_catalog(table).duplicate_of == -1).all()


@pytest.mark.parametrize("omitted", [[], ["ra", "dec"]])
def test_repeated_id_is_duplicate_only_if_rows_agree(omitted):
    first = make_table().drop(columns=omitted)
    remeasured = first[:40].assign(V=first["V"] + 0.03)
    assert_array_equal(read_catalog(pd.concat([first, remeasured])).duplicate_of[300:], range(40))
    fields = read_catalog(pd.concat([first, make_table(seed=1).drop(columns=omitted)]))
    assert (fields.duplicate_of == -1).all()
    assert "300 rows share an id in id with a different star" in fields.notes[-1]


@pytest.mark.parametrize("column", ["Cluster", "Name"])
def test_multiple_clusters_are_read_but_rejected_for_fit(column):
    table = make_table().assign(**{column: ["NGC_1", "NGC_2", "King 3"] * 100})
    catalog = read_catalog(table)
    assert catalog.clusters == (column, ["NGC_1", "NGC_2", "King 3"])
    with pytest.raises(InputError, match=f"NGC_1, NGC_2, King 3.*--select {column}=NAME.*survey"):
        catalog.require_one_cluster()
    read_catalog(table, select={column: "King 3"}).require_one_cluster()
    with open_table(table) as raw:
        assert raw.names[find_cluster_column(raw)] == column


@pytest.mark.parametrize(
    ("column", "names"),
    [
        ("Cluster", ["IC 1", "IC\xa01", "", "--"] * 75),
        ("Name", [f"HD {number}" for number in range(300)]),
        ("Name", ["Alcyone", "Maia", "Atlas"] + ["anon"] * 297),
        ("Name", [*range(30)] * 10),
    ],
)
def test_blanks_and_star_names_are_not_clusters(column, names):
    table = make_table().assign(**{column: names})
    assert read_catalog(table).clusters is read_catalog(pd.concat([table] * 5)).clusters is None
