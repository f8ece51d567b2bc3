"""Read a LaTeX tabular, longtable or deluxetable."""

import re

from clusterfit.catalog.formats.delimited import read_cells
from clusterfit.catalog.formats.input_file import InputFile
from clusterfit.catalog.limits import MAX_COLUMNS, check_limit
from clusterfit.catalog.raw_table import RawTable

_ENVIRONMENT = r"\{(?:tabular|longtable|deluxetable)[*x]?\}"
_TABLE_START = re.compile(rf"\s*\\begin{_ENVIRONMENT}")
_ARGUMENT = r"\{(?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*\})*\}"  # with braces nested up to three deep
# The atomic groups keep the time linear if a table has no end.
_BODY = re.compile(rf"(?>.*?\\begin{_ENVIRONMENT})(?:\[\w*\]|{_ARGUMENT})*+(.*?)\\end{_ENVIRONMENT}")
_DELUXE_BODY = re.compile(r"(?>.*?\\tablehead\s*\{)(?>(.*?)\}\s*\\startdata)(.*?)\\enddata")
_PAGE_BREAK_ROWS = re.compile(r"\\end(?:first)?head(?:.*\\end(?:head|foot|lastfoot))?")  # of a longtable
_LAYOUT_COMMAND = re.compile(
    rf"\\(?:hline|tableline|(?:top|mid|bottom)rule|(?:cline|cmidrule|noalign|caption|label)(?:\(\w*\))?{_ARGUMENT})"
)
_MULTICOLUMN = re.compile(rf"\\multicolumn\{{(\d{{1,3}})\}}{_ARGUMENT}({_ARGUMENT})")
_CELL_REPLACEMENTS = {  # applied in order
    r"\\(?:math\w\w|text(?:rm|bf|it|tt)|colhead|rm|ph[nd]|[lc]?dots|nodata)(?![a-z])": "",
    r"\\frac\{([^{}]*)\}\{([^{}]*)\}": r"\1/\2",
    r"\^\{?(?:\\prime){2}|\\arcsec": "″",
    r"\^\{?\\prime|\\arcmin": "′",
    r"\^\{?\\circ|\\degr?(?![a-z])": "°",
    r"\^\{*([hms])\}": r"\1",
    r"\\mu *": "u",
    r"(?<=[a-z″′°}])(?:\\[,; ]|~)(?=[a-z])": " ",
    r"\\[,; ]|[$\\{}]": "",
}


def is_latex(file: InputFile) -> bool:
    return any(map(_TABLE_START.match, file.first_lines))


def read_latex(file: InputFile) -> RawTable:
    """Read the file's one table. astropy's readers allow neither a longtable nor a deluxetable's row of units."""
    lines = file.read_lines()
    if (table_count := sum(bool(_TABLE_START.match(line)) for line in lines)) > 1:
        raise file.make_multiple_tables_error(f"{table_count} tables")
    text = " ".join(re.sub(r"(?<!\\)%.*", "", line) for line in lines)
    if not (match := _DELUXE_BODY.match(text) or _BODY.match(text)):
        raise ValueError(r"the table has no \end")
    body = _LAYOUT_COMMAND.sub("", _PAGE_BREAK_ROWS.sub("", r"\\".join(match.groups())))
    rows = []
    for row in re.split(r"\\\\(?:\[[-.\d]+[a-z]{2}\])?", body):
        if row.strip() and not _MULTICOLUMN.fullmatch(row.strip()):  # a single spanning cell is a subheading
            cells = re.split(r"(?<!\\)&", _MULTICOLUMN.sub(lambda span: span[2] + "&" * (int(span[1]) - 1), row))
            check_limit(file.source, len(cells), MAX_COLUMNS, "columns")
            rows.append(list(map(_remove_markup, cells)))
    return read_cells(file, rows)


def _remove_markup(cell: str) -> str:
    r"""Convert `cell` to plain text: $K_\mathrm{s}$ -> K_s, $-$0.5 -> -0.5, $\mathrm{mas\,yr^{-1}}$ -> mas yr^-1."""
    if re.search(r"[$\\{~]", cell):
        for pattern, replacement in _CELL_REPLACEMENTS.items():
            cell = re.sub(pattern, replacement, cell)
    return cell.strip()
