"""Separator detection in tables without numbers."""

import pytest

from clusterfit.catalog.formats.text_layout import SEPARATORS, detect_separator


def has_cluster_column(names):
    return len(names) > 1 and "cluster" in names


@pytest.mark.parametrize("separator", SEPARATORS)
def test_detect_separator_returns_header_and_data_start(separator):
    lines = ["# comment", "", f"cluster{separator}kind", f"a{separator}field"]
    layout = detect_separator(lines, has_cluster_column)
    assert (layout.separator, layout.names, layout.data_start) == (separator, ["cluster", "kind"], 3)


def test_title_that_contains_column_name_is_skipped():
    layout = detect_separator(["Our cluster list", "cluster;kind", "a;field"], has_cluster_column)
    assert (layout.separator, layout.data_start) == (";", 2)


def test_only_first_line_is_split_at_spaces():
    assert detect_separator(["name kind", "cluster field"], has_cluster_column) is None
