import pytest
from hypothesis import given
from hypothesis import strategies as st

from clusterfit.plotting.formatting import format_number, round_to_error


@pytest.mark.parametrize(
    ("value", "error", "expected"),
    [
        (0.013258, 0.003774, ("0.0133", "0.0038")),
        (6488.2, 662.0, ("6490", "660")),
        (8.2, 0.0996, ("8.20", "0.10")),
        (812.4, 99.7, ("810", "100")),
        (-0.001, 0.13, ("0.00", "0.13")),
        (0.35, 0.0, ("0.35", "0")),
        (float("nan"), 1.0, ("nan", "1")),
    ],
)
def test_round_to_error_keeps_two_significant_figures(value, error, expected):
    assert round_to_error(value, error) == expected


@given(st.floats(-1e5, 1e5), st.floats(1e-6, 1e5))
def test_rounding_error_is_under_a_tenth_of_the_uncertainty(value, error):
    rounded = round_to_error(value, error)
    assert [float(text) for text in rounded] == pytest.approx([value, error], abs=0.051 * error, rel=0)
    assert len({len(text.partition(".")[2]) for text in rounded}) == 1


def test_format_number_omits_exponents_and_trailing_zeros():
    values = [0.0152, 849.99999999, 12000.0, 0.0, -1e-17]
    assert [*map(format_number, values)] == ["0.0152", "850", "12000", "0", "0"]
