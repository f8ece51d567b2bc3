"""Positions in pixels, in hours, and in fields that do not match the header."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from clusterfit.catalog.reading import read_catalog
from clusterfit.errors import InputError

UNIT_X, UNIT_Y, UNIT_Z = np.random.default_rng(0).uniform(0, 1, (3, 50))
V = np.linspace(10.1, 18, 50)


def read_columns(table, **options):
    return read_catalog(pd.DataFrame({"Vmag": V} | table), **options)


@pytest.mark.parametrize("scale", [25, 2000])
@pytest.mark.parametrize("names", ["x y", "X Y", "Xpos Ypos", "X_IMAGE Y_IMAGE", "x[pix] y[pix]", "dRA dDE"])
def test_pixel_columns_are_recognized(names, scale):
    x, y = names.split()
    catalog = read_columns({x: scale * UNIT_X, y: scale * UNIT_Y})
    assert_allclose([catalog.x, catalog.y], [scale * UNIT_X, scale * UNIT_Y])
    assert (catalog.columns, list(catalog.photometry)) == ({"x": x, "y": y}, ["V"])


@pytest.mark.parametrize(
    "table",
    [
        {"X": 300 + UNIT_X, "Y": 80 + UNIT_Y, "Z": -40 + UNIT_Z},
        {"X [pc]": 300 + UNIT_X, "Y [pc]": 80 + UNIT_Y},
        {"X": 1 + UNIT_X, "Y": V - 1},
        {"x": UNIT_X, "y": UNIT_Y, "ra": 50 + UNIT_X, "dec": UNIT_Y},
        {"x": UNIT_X, "y": ["edge", *map(str, UNIT_Y[1:])], "ra": 50 + UNIT_X, "dec": UNIT_Y},
    ],
)
def test_non_position_x_and_y_are_ignored(table):
    assert read_columns(table).x is None


def test_pixel_override_takes_precedence_over_sky_position():
    table = {"col": UNIT_X, "row": UNIT_Y, "ra": 50 + UNIT_X, "dec": UNIT_Y}
    catalog = read_columns(table, columns={"x": "col", "y": "row"})
    assert_allclose([catalog.x, catalog.y], [UNIT_X, UNIT_Y])
    assert catalog.ra is None
    assert read_columns({"x": UNIT_X, "y": UNIT_Y}, columns={"x": "none"}).y is None
    with pytest.raises(InputError, match="Add --column y=NAME"):
        read_columns(table, columns={"x": "col"})


@pytest.mark.parametrize("per_degree", [1, 1 / 15])
def test_aspect_ratio_distinguishes_hours_from_degrees(per_degree):
    catalog = read_columns({"alpha": (18 + UNIT_X) * per_degree, "delta": 40 + UNIT_Y})
    assert_allclose(catalog.ra, 18 + UNIT_X)
    assert any("in hours" in note for note in catalog.notes) == (per_degree != 1)


@pytest.mark.parametrize(
    ("header", "south", "north"),
    [
        ("RAJ2000 DEJ2000", "06 30 36.0  -00 30 36", "6 30 36 20 30 36.0"),
        ("RAh RAm RAs DE- DEd DEm DEs", "6 30 36.0 -0 30 36", "6 30 36 20 30 36"),
        ("RAh RAm RAs DE- DEd DEm DEs", "6 30 36.0 - 0 30 36", "6 30 36 +20 30 36"),
        ("alpha delta", "97.650-0.510", "97.650 20.510"),
    ],
)
def test_space_separated_fields_are_aligned_with_header(read_text, header, south, north):
    catalog = read_text(f"# A title\n#No {header} Vmag\n1 {south} 12.5\n2 {north} 13.5\n")
    assert_allclose([catalog.ra, catalog.dec], [[97.65, 97.65], [-0.51, 20.51]])
    assert_allclose(catalog.photometry["V"].values, [12.5, 13.5])


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("_RA _DE ra dec", "ra dec"),
        ("RA DE RAJ2000 dec", "RA DE"),
        ("pmRA* pmDE pmra pmdec", "pmRA* pmDE"),
        ("pmra pmRA* pmDE pmdec", "pmra pmdec"),
    ],
)
def test_paired_columns_come_from_same_source(names, expected):
    catalog = read_columns({name: UNIT_X + index for index, name in enumerate(names.split())})
    assert " ".join(catalog.columns.values()) == expected


@pytest.mark.parametrize(
    ("name", "ra", "dec"), [("ngc2516_spaced_angles", 119.5, -60.8), ("ngc6242_alpha_delta", 253.9, -39.5)]
)
def test_real_positions_match_cluster_centres(shared_data, name, ra, dec):
    catalog = read_catalog(shared_data / "formats" / f"{name}.dat")
    assert_allclose(np.nanmedian([catalog.ra, catalog.dec], axis=1), [ra, dec], atol=0.1)
    assert all(measurement.errors is not None for measurement in catalog.photometry.values())


def test_ra_above_360_is_wrapped(read_text):
    catalog = read_text("ra,dec,V\n359.5,61.1,12.5\n360.25,61.2,13.5\n999.9,61.3,14.5\n")
    assert_allclose(catalog.ra, [359.5, 0.25, np.nan])
