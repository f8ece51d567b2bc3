"""Split the lines of a text table into fields, and find its separator, its header and its first data row."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from clusterfit.catalog.cells import NUMBER_PATTERN, SPREADSHEET_ERROR_PATTERN
from clusterfit.catalog.columns.names import DEC_SIGN_NAMES, is_recognized_name, parse_heading, rank_roles
from clusterfit.catalog.columns.roles import SKY_ROLES
from clusterfit.catalog.columns.units import is_unit
from clusterfit.catalog.formats.fixed_width import SPACED_ANGLE, FixedWidthColumns, find_columns
from clusterfit.catalog.limits import MAX_LINE_LENGTH
from clusterfit.catalog.raw_table import make_empty_table_error
from clusterfit.errors import InputError

SPACES = " "
SEPARATORS = ("\t", "|", ";", ",", SPACES)  # in order of precedence: the later ones also occur inside cells
COMMENT_LINE = re.compile(rf"\s*(?!{SPREADSHEET_ERROR_PATTERN})(#|```)")
EMPTY_LINE = re.compile(r'[\s,;|"]*$')
RULER_LINE = re.compile(r"[\s,;|+:]*[-=][-=\s,;|+:]*$")
_NUMERIC_CELL = re.compile(rf"{NUMBER_PATTERN}( ?mag)?|[+-]?\d+,\d+")
_DECIMAL_CELL = re.compile(r"[-+−]?(\d+[ :]+\d+[ :]+)?\d*[.,]\d+([eE][-+]?\d+)?( ?mag)?")
_MAX_TITLE_LINES = 10  # content lines that are searched for the header of a table without numbers
_MAX_HEADER_DISTANCE = 5  # lines from the names to the first row, with units and rulers between them
_MAX_COMMENT_CANDIDATES = 200  # comment lines above the data that are searched for a header; bounds the time
_ADJACENT_NUMBERS = re.compile(r"(\.\d+)(?=[-+]\d+\.\d)")
_QUOTED_FIELD = re.compile(r'(?:"[^"]*"|\S)+')
# With a wrong candidate separator, a whole line is one field.
csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_LENGTH))


@dataclass(frozen=True)
class TextLayout:
    """The structure of a delimited table.

    Attributes
    ----------
    separator : str
        One of `SEPARATORS`. `SPACES` stands for any run of whitespace.
    names, units : list of str
        One per column, "" where absent.
    data_start : int
        The number of lines before the data.
    header_lines : frozenset of str
        Lines to skip if they recur, as in concatenated downloads.
    fixed_columns : FixedWidthColumns or None
        The columns' positions, if the separator is `SPACES` and the first rows are aligned.
    """

    separator: str
    names: list[str]
    units: list[str]
    data_start: int
    header_lines: frozenset[str] = frozenset()
    fixed_columns: FixedWidthColumns | None = None


def strip_quote_padding(text: str, separator: str) -> str:
    """Remove the space in `a, "b"`, after which a CSV parser would not recognize the quote."""
    return re.sub(rf'(^|{re.escape(separator)}) +"(?![\s{re.escape(separator)}]|$)', r'\1"', text, flags=re.M)


def split_line(line: str, separator: str) -> list[str]:
    """Split `line` at `separator` into cells without padding, respecting quotes."""
    line = collapse_spaces(line) if separator == SPACES else strip_quote_padding(line.rstrip("\n"), separator)
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator), [])]


def is_content(line: str) -> bool:
    """Check that `line` is neither a comment nor empty."""
    return not (COMMENT_LINE.match(line) or EMPTY_LINE.match(line))


def _iter_leading_layouts(lines: list[str], separator: str) -> Iterator[TextLayout]:
    """Yield a layout for each of the first content lines, with that line as the header.

    Lines that start with a bar or a backslash are IPAC's or Markdown's, and are skipped. Any title splits at spaces
    and may contain a column's name, so with that separator only the first line is a candidate.
    """
    indices = [index for index, line in enumerate(lines) if is_content(line) and line[0] not in "|\\"]
    for index in indices[: 1 if separator == SPACES else _MAX_TITLE_LINES]:
        names = split_line(lines[index], separator)
        yield TextLayout(separator, names, [""] * len(names), index + 1)


def detect_separator(lines: list[str], is_header: Callable[[list[str]], bool]) -> TextLayout | None:
    """Find the first of `SEPARATORS` that splits a line into a recognized header, in a table without numbers.

    Parameters
    ----------
    lines : list of str
        The first lines of the file, including comments and blank lines.
    is_header : callable
        Takes the fields of a line, and returns whether they are the table's column names.

    Returns
    -------
    TextLayout or None
        The separator, the column names and `data_start`, which is the header's line number
        from 1. None if `is_header` accepts no candidate.
    """
    layouts = (layout for separator in SEPARATORS for layout in _iter_leading_layouts(lines, separator))
    return next((layout for layout in layouts if is_header(layout.names)), None)


def find_layout(source: str, lines: list[str]) -> TextLayout:
    """Infer the layout of the catalog that starts with `lines`, which may have no recognized column name.

    The separator is the one that gives a recognized header, and then the most decimal numbers in rows of equal length.
    """
    content = [index for index, line in enumerate(lines) if is_content(line) and not RULER_LINE.match(line)]
    if not content:
        raise make_empty_table_error(source)
    scored = [result for separator in SEPARATORS if (result := _score_separator(lines, content, separator))]
    if not scored:
        raise InputError(f"{source} is not a table: its lines have no columns in common. Save it as CSV.")
    best = max(scored, key=lambda result: result[1])[0]
    if any(map(is_recognized_name, best.names)):
        return best
    for layout, _ in scored:
        for index in content:
            names = split_line(lines[index], layout.separator)
            if index < layout.data_start and 2 * sum(map(is_recognized_name, names)) >= max(len(names), 3):
                raise InputError(
                    f"{source}: the header on line {index + 1} has {len(names)} names, but the rows have "
                    f"{len(layout.names)} fields. Give each column one name, and quote cells that have the separator."
                )
    return best


def _score_separator(lines: list[str], content: list[int], separator: str) -> tuple[TextLayout, tuple[int, ...]] | None:
    """Return the layout for `separator` and its sort key, or None if it gives no table."""
    lines, fixed_columns = _align_lines(lines, content) if separator == SPACES else (lines, None)
    if not (layout := _infer_layout(lines, content, separator)):
        return None
    rows = [split_line(lines[index], separator) for index in content if index >= layout.data_start]
    count = sum(bool(_DECIMAL_CELL.fullmatch(cell)) for row in rows if len(row) == len(layout.names) for cell in row)
    score = count > 0, any(map(is_recognized_name, layout.names)), count, any(layout.names)
    return replace(layout, fixed_columns=fixed_columns), score


def _align_lines(lines: list[str], content: list[int]) -> tuple[list[str], FixedWidthColumns | None]:
    """Apply `align_fields` to the data lines, with the most probable header above them."""
    first_row = next((index for index in content if _count_numbers(lines[index].split())), 0)
    first_row = next((index for index in content if _count_numbers(lines[index].split()) > 1), first_row)
    above = lines[max(first_row - _MAX_HEADER_DISTANCE, 0) : first_row]
    headers = [re.sub(r"^[# ]+", lambda match: " " * len(match[0]), line) for line in above]
    header = max(headers, key=lambda line: sum(map(is_recognized_name, line.split())), default="")
    rows = {index: lines[index] for index in content if index >= first_row}
    fixed_columns = find_columns(header, list(rows.values()))
    aligned = {index: align_fields(line, header.split(), fixed_columns) for index, line in rows.items()}
    return [aligned.get(index, line) for index, line in enumerate(lines)], fixed_columns


def _infer_layout(lines: list[str], content: list[int], separator: str) -> TextLayout | None:
    """Return the layout for `separator`, or None if it gives no table. `content` indexes the content lines.

    Titles have few numbers or none, so the rows with numbers determine the column count.
    """
    rows = {index: split_line(lines[index], separator) for index in content}
    data = [index for index in content if _count_numbers(rows[index])]
    width = Counter(len(rows[index]) for index in reversed(data or content[-1:])).most_common(1)[0][0]
    if width < 2 and (separator != SPACES or re.search("[A-Za-z][,;|]", lines[content[0]])):
        return None
    first_row = next((index for index in data if len(rows[index]) == width), len(lines))
    if data and all(len(rows[index]) == width and not rows[index][-1] for index in data):
        # The rows have a trailing separator, which the header may lack.
        rows = {index: row + [""] * (len(row) == width - 1) for index, row in rows.items()}
    comments = [index for index in range(first_row) if COMMENT_LINE.match(lines[index])][-_MAX_COMMENT_CANDIDATES:]
    rows |= {index: split_line(lines[index].lstrip().lstrip("#"), separator) for index in comments}
    header = _select_header({index: row for index, row in rows.items() if len(row) == width}, content, first_row)
    if header is None:
        return TextLayout(separator, [""] * width, [""] * width, first_row) if data else None
    units, data_start = [""] * width, header + 1
    for index in range(header + 1, len(lines)):
        if index in content:
            precedes_ruler = index + 1 < len(lines) and RULER_LINE.match(lines[index + 1])
            if _count_numbers(rows[index]) or not (precedes_ruler or any(map(is_unit, rows[index]))):
                break
            units = rows[index] if len(rows[index]) == width else units
        if not COMMENT_LINE.match(lines[index]):
            data_start = index + 1
    return TextLayout(separator, rows[header], units, data_start, frozenset(lines[header:data_start]))


def _select_header(rows: dict[int, list[str]], content: list[int], first_row: int) -> int | None:
    """Return the line index of the header among `rows`. A comment that lists bands does not outrank a real header."""
    scores = {}
    for index, row in sorted(rows.items()):
        words = [cell for cell in row if not _NUMERIC_CELL.fullmatch(cell)]
        if (number_count := len(row) - len(words)) and not any(map(is_recognized_name, words)):
            continue  # a row of data, whose numbers would be slow to look up as names
        name_count = len(set(filter(is_recognized_name, row)))
        if (index < first_row and not number_count) or name_count > max(number_count, 1):
            scores[index] = (index in content and name_count > 1, name_count, index in content, len(set(row)))
    return max(scores, key=scores.__getitem__, default=None)


def _count_numbers(row: list[str]) -> int:
    return sum(bool(_NUMERIC_CELL.fullmatch(cell)) for cell in row)


def collapse_spaces(line: str) -> str:
    """Replace each run of whitespace outside quotes with one space."""
    if "  " not in (line := line.strip()) and line.isprintable():
        return line
    return " ".join(_QUOTED_FIELD.findall(line) if '"' in line else line.split())


def align_fields(line: str, names: Sequence[str], fixed_columns: FixedWidthColumns | None) -> str:
    """Return `line` single-spaced, with one field per name if a common layout explains the difference.

    The layouts are `fixed_columns`, numbers with no space before a sign, sexagesimal angles with spaces, and a
    declination whose sign has a name in the header but no field of its own.
    """
    if fixed_columns and (cells := fixed_columns.split_row(line)):
        return '"' + '" "'.join(cells) + '"'
    line = collapse_spaces(line)
    if line.count(" ") + 1 == len(names) or '"' in line:
        return line
    fields = _ADJACENT_NUMBERS.sub(r"\1 ", line).split(" ")
    for index, name in enumerate(names[: len(fields)]):
        excess_count, angle = len(fields) - len(names), " ".join(fields[index : index + 3])
        if excess_count >= 2 and SPACED_ANGLE.fullmatch(angle) and rank_roles(parse_heading(name)).keys() & SKY_ROLES:
            fields[index : index + 3] = [angle.replace(" ", ":")]
        elif excess_count == -1 and name.lower() in DEC_SIGN_NAMES and angle.lstrip("+-−")[:1].isdigit():
            fields.insert(index, "-" if angle[0] in "-−" else "+")
    return " ".join(fields) if len(fields) == len(names) else line
