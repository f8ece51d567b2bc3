"""Split whitespace-separated rows by character position, which blank cells and cells with spaces require."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from itertools import pairwise
from operator import itemgetter

import numpy as np

SPACED_ANGLE = re.compile(r"[-+−]?\d{1,3} +[0-5]?\d +(?:[0-5]?\d|60)(?:\.\d*)?")
_DECIMAL_WORD = re.compile(r"\s[-+]?\d*[.,]\d+(?!\S)")


class FixedWidthColumns:
    """The columns of a fixed-width table. `boundaries` are the positions of a space between each two."""

    def __init__(self, boundaries: Sequence[int]) -> None:
        self._length = boundaries[-1] + 1
        self._get_cells = itemgetter(*(slice(*ends) for ends in pairwise([0, *boundaries, None])))
        self._get_gaps = itemgetter(*boundaries)

    def split_row(self, line: str) -> list[str] | None:
        """Return the cells of `line`, or None if it is not aligned. Only an angle or text may contain a space."""
        padded = line.ljust(self._length)
        if "".join(self._get_gaps(padded)).strip() or '"' in line or "\t" in line:
            return None
        cells = list(map(str.strip, self._get_cells(padded)))
        if len(line.split()) == len(cells) - cells.count(""):
            return cells
        spaced_cells = (cell for cell in cells if len(cell.split()) > 1)
        return cells if all(map(_is_one_value, spaced_cells)) else None


def _is_one_value(cell: str) -> bool:
    """Check that a cell with spaces is an angle, or text that has not absorbed another column's number."""
    return bool(SPACED_ANGLE.fullmatch(cell) or (re.match(r"\S*[^\W\d]", cell) and not _DECIMAL_WORD.search(cell)))


def find_columns(header: str, rows: Sequence[str]) -> FixedWidthColumns | None:
    """Find the columns from the positions that are blank in `header`, which may be empty, and in all `rows`.

    Returns None unless every row is aligned, and each column has one name or, with no header, some row is full.
    """
    is_filled = np.zeros(max(map(len, [header, *rows])) + 1, bool)
    for line in (header, *rows):
        characters = np.frombuffer(line.rstrip().encode("utf-32-le"), "<u4")
        is_filled[: len(characters)] |= ~np.isin(characters, [ord(" "), ord("\xa0")])
    starts, ends = np.flatnonzero(np.diff(is_filled, prepend=False)).reshape(-1, 2).T.tolist()
    names = list(re.finditer(r"\S+", header))
    named_runs = [bisect_right(starts, name.start()) - 1 for name in names] or list(range(len(starts)))
    if len(named_runs) < 2 or len(set(named_runs)) < len(named_runs):
        return None
    if not names and all(len(row.split()) != len(starts) for row in rows):
        return None
    boundaries = []
    for index, (left, right) in enumerate(pairwise(named_runs)):
        # The runs between two names belong to an angle or to text. Split at the widest gap; of equal gaps, at the
        # first if the next name is right-aligned.
        is_right_aligned = bool(names) and names[index + 1].end() == ends[right]
        runs = range(left, right) if is_right_aligned else reversed(range(left, right))
        boundaries.append(ends[max(runs, key=lambda run: starts[run + 1] - ends[run])])
    columns = FixedWidthColumns(boundaries)
    complete_rows = [row for row in rows if len(row.split()) == len(named_runs)]
    if len(complete_rows) == len(rows) and all(columns.split_row(row) != row.split() for row in rows):
        return None  # short rows can lie wholly under one long name
    return columns if all(map(columns.split_row, rows)) else None
