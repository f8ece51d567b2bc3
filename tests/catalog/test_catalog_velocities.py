"""The names and units of radial velocities, and the columns that only resemble them."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from clusterfit import read_catalog

VELOCITIES, ERRORS = np.array([-8.1, np.nan, 33.0, -7.2]), np.array([0.5, np.nan, 1.0, 2.0])


def read_columns(cells, **options):
    return read_catalog(pd.DataFrame({"Vmag": [10.0, 11, 12, 13], "B-V": [0.1, 0.3, 0.5, 0.7]} | cells), **options)


@pytest.mark.parametrize(
    ("name", "error_name", "factor"),
    [
        ("radial_velocity", "radial_velocity_error", 1),
        ("dr2_radial_velocity", "dr2_radial_velocity_error", 1),
        ("RV", "e_RV", 1),
        ("RVDR2", "e_RVDR2", 1),
        ("Vr", "e_Vr", 1),
        ("HRV", "e_HRV", 1),
        ("VRAD", "E_VRAD", 1),
        ("VHELIO_AVG", "VHELIO_AVG_ERR", 1),
        ("RV (km/s)", "RV_err (km/s)", 1),
        ("RV [m/s]", "e_RV [m/s]", 1000),
    ],
)
def test_velocities_are_read_in_km_per_s(name, error_name, factor):
    catalog = read_columns({name: factor * VELOCITIES, error_name: factor * ERRORS})
    assert_allclose(catalog.radial_velocity.values, VELOCITIES)
    assert_allclose(catalog.radial_velocity.errors, ERRORS)
    assert list(catalog.photometry) == ["V", "B-V"]
    assert not catalog.dropped
    assert catalog.gaia_release is None


@pytest.mark.parametrize("name", ["V-R", "VR", "R-V", "R_V"])
def test_colours_and_extinction_ratio_are_not_velocities(name):
    assert read_columns({name: [0.1, 0.2, 0.3, 0.45]}).radial_velocity is None


@pytest.mark.parametrize(
    ("values", "cause"),
    [([3.1, 2.9, 3.4, 4.0], "R_V"), (1000 * VELOCITIES, "m/s"), (["1.5", "SB2", "9.0", "8.0"], "'SB2'")],
)
def test_doubtful_column_is_ignored_with_a_note(values, cause):
    catalog = read_columns({"RV": values})
    assert catalog.radial_velocity is None
    assert any(note.startswith("Ignored RV") and cause in note for note in catalog.notes)


def test_named_column_is_used_and_fill_values_are_missing():
    catalog = read_columns({"RV": [3.1, 0, -9999, 4.0]}, columns={"rv": "RV"})
    assert_allclose(catalog.radial_velocity.values, [3.1, np.nan, np.nan, 4.0])
    assert catalog.radial_velocity.errors is None
