"""The columns of a table of measured stars that constrain nothing."""

import pandas as pd

from clusterfit import read_catalog
from clusterfit.catalog.stellar_constraints import attach_stellar_constraints


def test_unused_columns_are_named_in_a_note():
    catalog = read_catalog(pd.DataFrame({"id": ["a", "b"], "J": [10.0, 11], "Ks": [9.8, 10.5]}))
    measured = pd.DataFrame({"id": ["a"], "mass": 1.2, "e_mass": 0.01})
    assert attach_stellar_constraints(catalog, measured).notes == catalog.notes
    note = attach_stellar_constraints(catalog, measured.assign(**{"log g": 4.2, "[Fe/H]": 0.1})).notes[-1]
    assert note.startswith("Ignored log g, [Fe/H] in")
    assert "--prior mh=" in note
    assert "log g gives a radius" in note
