"""Convert table cells to numbers and text."""

import re
import unicodedata
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clusterfit.arrays import BoolArray, FloatArray

LIMIT_MARKER = np.inf  # encodes "<15.2" or ">15.2"; infinities in the input are read as missing
DEGREES_PER_HOUR = 15
NUMBER_PATTERN = r"[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?"
SPREADSHEET_ERROR_PATTERN = r"#(N/A|REF!|VALUE!|DIV/0!|NAME\?|NUM!|NULL!)"
MISSING_PATTERN = (
    rf"(?i)^(|[-.*?~–—…]+|[+-]?(nan|inf|infinity)|null|none|n/?a|<na>|indef|masked|\\n|\\nodata|"
    rf"{SPREADSHEET_ERROR_PATTERN})$"
)
_SEXAGESIMAL_PATTERN = (
    r"^(?P<sign>[+-]?)\s*(?P<leading>\d{1,3})[\s:hd°]+(?P<minutes>[0-5]?\d(?:\.\d*)?)"
    r"(?:[\s:m'′]+(?P<seconds>(?:[0-5]?\d|60)(?:\.\d*)?))?[ms'′\"″]*$"
)
_GROUPED_NUMBER = re.compile(r"([+-]?[1-9]\d{0,2}(?:[.,' ]\d{3})+)[.,](\d+)")
_ANNOTATED_NUMBER = re.compile(rf"(?P<limit>[<>≤≥]=?)?\s*(?P<number>{NUMBER_PATTERN})\s*(?P<unit>m|mag|%)?")
_SENTINELS = np.array([10**digits - step for digits in range(2, 7) for step in (1, 0.1, 0.01, 0.001, 0.0001)], "f4")
_MAX_ABSOLUTE_VALUE = 1e6  # no magnitude or astrometric value is this large


@dataclass
class NumericCells:
    """A column parsed as numbers.

    Attributes
    ----------
    values : ndarray, shape (n_rows,)
        NaN for both missing and unparsable cells.
    is_sexagesimal : bool
        Whether any cell was a sexagesimal angle.
    unreadable : int
        The number of unparsable cells.
    example : tuple of (int, str)
        The row index and the text of the first unparsable cell.
    """

    values: FloatArray
    is_sexagesimal: bool = False
    unreadable: int = 0
    example: tuple[int, str] = (0, "")

    def append_batch(self, batch: NumericCells) -> None:
        """Append `batch` in place: concatenating all batches at the end would need twice the memory."""
        start = len(self.values)
        if batch.unreadable and not self.unreadable:
            self.example = (start + batch.example[0], batch.example[1])
        self.unreadable += batch.unreadable
        self.is_sexagesimal |= batch.is_sexagesimal
        self.values.resize(start + len(batch.values), refcheck=False)
        self.values[start:] = batch.values


def is_sentinel(values: FloatArray) -> BoolArray:
    """Return a mask of the missing-value sentinels, such as 99, 99.999 and -9999.99, in single precision too."""
    absolute = np.abs(values)
    mask = absolute >= _MAX_ABSOLUTE_VALUE
    candidates = np.flatnonzero((absolute > _SENTINELS[0] - 1) & ~mask)
    mask[candidates] = np.isin(absolute[candidates].astype(np.float32), _SENTINELS)
    return mask


def mask_sentinels(values: FloatArray) -> FloatArray:
    """Return a copy of `values` with NaN for each sentinel."""
    return np.where(is_sentinel(values), np.nan, values)


def to_text(cells: pa.Array) -> pa.Array:
    """Convert `cells` to text without padding. A null becomes the empty string."""
    if pa.types.is_floating(cells.type):
        # pandas converts integers to floats if one is missing, so 12.0 is the id "12".
        values = cells.to_numpy(zero_copy_only=False)
        is_missing = ~np.isfinite(values)
        filled = np.where(is_missing, 0, values)
        # A float above 2**53 has lost digits, and keeps its exponent to show it.
        is_integer = (filled == np.round(filled)).all() and (np.abs(filled) < 2.0**53).all()
        cells = pa.array(filled.astype(np.int64) if is_integer else filled, mask=is_missing)
    return pc.utf8_trim(cells.cast(pa.large_string()), " \t\r\n\0\xa0").fill_null("")


def strip_decimal_zero(text: pa.Array) -> pa.Array:
    """Restore ids or flags that were saved as floats: "222.0" -> "222"."""
    return pc.replace_substring_regex(text, r"^(\d+)\.0$", r"\1")


def match_cells(text: pa.Array, pattern: str) -> BoolArray:
    """Return a mask of the cells that contain a match of the regular expression `pattern`."""
    return pc.match_substring_regex(text, pattern).to_numpy(zero_copy_only=False)


def parse_numbers(cells: pa.Array, *, allow_sexagesimal: bool = False) -> NumericCells:
    """Parse a column as numbers.

    Parameters
    ----------
    cells : pyarrow.Array, length n_rows
        Numbers or text. Text may have a decimal comma, grouped thousands, a limit sign, "mag" or "%".
    allow_sexagesimal : bool
        Whether to parse angles such as "06 08 59.5", in the unit of their first field.

    Returns
    -------
    NumericCells
        The values, with `LIMIT_MARKER` for a limit, and the count of unparsable cells.
    """
    try:
        values = _to_floats(cells)
    except pa.ArrowInvalid, pa.ArrowNotImplementedError:
        return _parse_text(to_text(cells), allow_sexagesimal)
    return NumericCells(np.where(np.isfinite(values), values, np.nan))


def _to_floats(cells: pa.Array) -> FloatArray:
    return cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)


def _parse_text(original: pa.Array, allow_sexagesimal: bool) -> NumericCells:
    """Parse plain numbers and angles in vectorized passes, then each distinct remaining cell in Python."""
    text = pc.replace_substring(pc.replace_substring(original, ",", "."), "−", "-")
    is_number = match_cells(text, f"^{NUMBER_PATTERN}$")
    numbers = NumericCells(np.full(len(text), np.nan))
    numbers.values[is_number] = _to_floats(text.filter(is_number))
    numbers.values[np.isinf(numbers.values)] = np.nan
    remaining = np.flatnonzero(~is_number)
    remaining = remaining[~match_cells(text.take(remaining), MISSING_PATTERN)]
    if allow_sexagesimal and (is_angle := match_cells(text.take(remaining), _SEXAGESIMAL_PATTERN)).any():
        numbers.values[remaining[is_angle]] = _parse_sexagesimal(text.take(remaining[is_angle]))
        numbers.is_sexagesimal, remaining = True, remaining[~is_angle]
    if len(remaining):
        encoded = original.take(remaining).dictionary_encode()
        parsed = np.array([_parse_annotated_number(cell) for cell in encoded.dictionary.to_pylist()])
        numbers.values[remaining] = parsed[encoded.indices.to_numpy()]
        if len(failed := remaining[np.isnan(numbers.values[remaining])]):
            numbers.unreadable, numbers.example = len(failed), (int(failed[0]), original[failed[0]].as_py())
    return numbers


def _parse_sexagesimal(text: pa.Array) -> FloatArray:
    fields = pc.extract_regex(text, _SEXAGESIMAL_PATTERN)
    padded = (pc.utf8_lpad(fields.field(name), 1, "0") for name in ("leading", "minutes", "seconds"))
    leading, minutes, seconds = map(_to_floats, padded)
    return np.where(match_cells(text, "^-"), -1, 1) * (leading + minutes / 60 + seconds / 3600)


def _parse_annotated_number(cell: str) -> float:
    """Parse a number with grouped thousands, a limit sign, "mag" or "%". Return NaN for anything else.

    Grouped forms are "1,234.5", "1.234,5" and "1 234,5". Without decimals, "1,234" has a decimal comma.
    """
    cell = unicodedata.normalize("NFKC", cell).replace("−", "-")
    if (match := _GROUPED_NUMBER.fullmatch(cell)) and cell.count(cell[match.end(1)]) == 1:
        return float(re.sub("[.,' ]", "", match[1]) + "." + match[2])
    if not (match := _ANNOTATED_NUMBER.fullmatch(cell.replace(",", "."))):
        return np.nan
    return LIMIT_MARKER if match["limit"] else float(match["number"]) / (100 if match["unit"] == "%" else 1)
