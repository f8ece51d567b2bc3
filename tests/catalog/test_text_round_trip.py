"""Random tables are read back unchanged from every text layout, and damaged ones raise InputError or are read."""

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from text_layouts import REMARKS, WRITERS, make_frame

from clusterfit.errors import InputError


@pytest.mark.parametrize("layout", WRITERS)
@settings(max_examples=6)
@given(seed=st.integers(0, 10**6))
def test_table_is_read_back_unchanged(read_text, layout, seed):
    write_frame, allows_pipes = WRITERS[layout]
    frame = make_frame(seed, [remark for remark in REMARKS if allows_pipes or "|" not in remark])
    catalog = read_text(write_frame(frame))
    assert list(catalog.ids) == list(frame["source_id"])
    actual = [catalog.ra, catalog.dec, *(catalog.photometry[name].values for name in ("J", "V", "B-V"))]
    assert_array_equal([*actual, catalog.parallax.values], frame[["ra", "dec", "Jmag", "Vmag", "B-V", "Plx"]].T)


@pytest.mark.parametrize(
    ("separator", "decimal"), [(",", "."), (";", "."), ("|", "."), ("\t", "."), (" ", "."), (";", ","), (" ", ",")]
)
@settings(max_examples=6)
@given(seed=st.integers(0, 10**6), other_names=st.lists(st.sampled_from(["ra", "source_id"]), unique=True))
def test_headerless_table_is_read_back_unchanged(read_text, separator, decimal, seed, other_names):
    frame = make_frame(seed)[["Jmag", "dec", *other_names]]
    text = frame.to_csv(index=False, header=False, sep=separator, decimal=decimal)
    assert_array_equal(read_text(text, columns={"J": "1"}).photometry["J"].values, frame["Jmag"])


@settings(max_examples=60)
@given(
    layout=st.sampled_from(list(WRITERS)[:10]),
    edits=st.lists(
        st.tuples(st.integers(0, 400), st.integers(0, 30), st.text(' \t\n,;|"#-.1e', max_size=4)), max_size=5
    ),
)
def test_damaged_text_is_read_or_raises_input_error(read_text, layout, edits):
    text = WRITERS[layout][0](make_frame(0)[:5])
    for start, length, replacement in edits:
        text = text[:start] + replacement + text[start + length :]
    try:
        assert 0 < len(read_text(text)) <= text.count("\n") + 1
    except InputError as error:
        assert isinstance(error.__cause__, pa.ArrowInvalid | None)  # any other cause is a fault in the parser


@pytest.mark.parametrize("magnitudes", [(12.5, 13.5), (12, 13)])
def test_short_rows_under_long_names_are_split_at_spaces(read_text, magnitudes):
    catalog = read_text("designation phot_g_mean_mag\n" + "".join(f"S{m:.0f} {m}\n" for m in magnitudes))
    assert_array_equal(catalog.photometry["G"].values, magnitudes)


def test_spaced_angles_beside_blank_cells_are_read(read_text):
    catalog = read_text(
        " Vmag Pop          RAJ2000      DEJ2000\n"
        "13.25         16 02 00.000 -22 12 00.00\n"
        "      North   16 06 00.000 -23 30 00.00\n"
    )
    assert_array_equal(catalog.photometry["V"].values, [13.25, np.nan])
    np.testing.assert_allclose([catalog.ra, catalog.dec], [[240.5, 241.5], [-22.2, -23.5]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (" Jmag  Kmag\n12.25 11.25\n13.2", "line 3 appears to be truncated"),
        ("     ra  Jmag\n0  10.5 12.25\n1  10.6 13.25\n", "has 2 names, but the rows have 3 fields"),
        ("designation Jmag Kmag\nS1 12.5     11.5\nS2 13.5     12.5\nS3 14.5\n", "line 4 has 2 fields"),
        ("Jmag Kmag\n12.25 11.25\n13.25\n14.25 13.25\n", "line 3 has 1 fields"),
    ],
)
def test_rows_that_positions_do_not_explain_are_rejected(read_text, text, message):
    with pytest.raises(InputError, match=message):
        read_text(text)


def test_line_longer_than_the_csv_module_default_is_read(read_text):
    catalog = read_text("Jmag,Kmag,remark\n12.25,11.25," + "x" * 140_000 + "\n13.25,12.25,ok\n")
    assert_array_equal(catalog.photometry["J"].values, [12.25, 13.25])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# %ECSV 1.0\n", "needs a list of columns"),
        ("# %ECSV 1.0\n# ---\n# delimiter: ',,'\n# datatype: [{name: Jmag}]\nJmag\n1.5\n", "one character"),
        ("# %ECSV 1.0\n# ---\n# datatype: Jmag\nJmag\n1.5\n", "no list of columns"),
        ("# %ECSV 1.0\n# ---\n# datatype: [{unit: mag}]\nJmag\n1.5\n", "column with no name"),
        ('{"metadata": [{"name": "Jmag"}, {}], "data": [[1.5, 2.5]]}', "column with no name"),
        ('{"metadata": [{"name": "Jmag"}], "data": [1.5]}', "row without 1 values"),
        ("#---Details of Columns:\n    Jmag (mag) (F5.2) J magnitude\n-----\n", "not between two rulers"),
    ],
)
def test_damaged_header_is_described(read_text, text, message):
    with pytest.raises(InputError, match=message):
        read_text(text)


@pytest.mark.parametrize("separator", [",", " "])
def test_column_limit_applies_before_the_layout_is_inferred(read_text, separator):
    with pytest.raises(InputError, match="limit of 5,000 columns"):
        read_text("Jmag Kmag\n12.25 11.25\n" + separator.join(["x"] * 20_000) + "\n13.25 12.25\n")
