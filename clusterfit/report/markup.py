"""Format a table as plain text, Markdown or LaTeX, escaping user-supplied text for each."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from textwrap import wrap

from clusterfit.plotting.formatting import Formula, sanitize_text

Cell = str | Formula


@dataclass(frozen=True)
class TextTable:
    """A table of formatted cells, with a caption above it and notes below."""

    caption: str
    header: Sequence[Cell]
    rows: Sequence[Sequence[Cell]]
    notes: Sequence[str] = ()


_TERMINAL_WIDTH = 100
_LATEX_ESCAPES = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{character: f"${character}$" for character in "<>|"},
    **{character: f"{{{character}}}" for character in "[]*`"},  # special after a line break, or in a ligature
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    '"': "''",
    "±": r"$\pm$",
    "−": "$-$",
    "–": "--",
    "—": "---",
    "’": "'",
    "°": r"$^\circ$",
    "λ": r"$\lambda$",
    "ο": "o",
    **{character: f"\\{name}{{}}" for character, name in zip("øØłŁßæ", ("o", "O", "l", "L", "ss", "ae"), strict=True)},
}
_COMBINING_MARKS = "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327"
_LATEX_ACCENTS = dict(zip(_COMBINING_MARKS, "`'^~=u.\"rHvc", strict=True))


def escape_latex(cell: Cell) -> str:
    """Escape `cell` for LaTeX with no packages.

    pylatexenc is unsuitable: it writes commands that plain LaTeX lacks, and leaves [, * and -- active.
    """
    if isinstance(cell, Formula):
        return cell.tex
    if cell.isascii() and cell.isalnum():
        return cell
    text = unicodedata.normalize("NFC", sanitize_text(cell))
    return "-{}".join("".join(map(_escape_latex_character, part)) for part in re.split("-(?=-)", text))


def escape_latex_prose(text: str, formulas: Mapping[str, str]) -> str:
    """Escape running `text`, and replace each whole-word key of `formulas` with its LaTeX value."""
    alternatives = "|".join(map(re.escape, sorted(formulas, key=len, reverse=True)))
    text = re.sub(r"(?<=[ (])-(?=\d)", "−", text)
    parts = re.split(rf"((?<!\w)(?:{alternatives})(?!\w)|\s+)", text)
    return "".join(" " if part.isspace() else formulas.get(part) or escape_latex(part) for part in parts)


def _escape_latex_character(character: str) -> str:
    if character in _LATEX_ESCAPES or character.isascii():
        return _LATEX_ESCAPES.get(character, character)
    if "α" <= character <= "ω":
        return f"$\\{unicodedata.name(character).split()[-1].lower()}$"
    base, *marks = list(unicodedata.normalize("NFD", character))
    if base.isascii() and len(marks) == 1 and marks[0] in _LATEX_ACCENTS:
        return f"\\{_LATEX_ACCENTS[marks[0]]}{{{base}}}"
    return f"{{[}}U+{ord(character):04X}{{]}}"  # pdflatex fails on a character that it has no font for


def format_latex_table(table: TextTable) -> str:
    """Format `table` as a standard LaTeX float."""
    star, alignment = _get_latex_layout(table)
    lines = [
        rf"\begin{{table{star}}}",
        rf"\caption{{{escape_latex(table.caption)}}}",
        r"\centering",
        rf"\begin{{tabular}}{{{alignment}}}",
        r"\hline\hline",
        _format_latex_row(table.header),
        r"\hline",
        *map(_format_latex_row, table.rows),
        r"\hline",
        r"\end{tabular}",
        rf"\par\smallskip\parbox{{\linewidth}}{{\footnotesize {escape_latex(' '.join(table.notes))}}}",
        rf"\end{{table{star}}}",
    ]
    return "\n".join(lines) + "\n"


def format_deluxetable(table: TextTable) -> str:
    """Format `table` as an AASTeX deluxetable."""
    star, alignment = _get_latex_layout(table)
    headings = " & ".join(rf"\colhead{{{escape_latex(cell)}}}" for cell in table.header)
    lines = [
        rf"\begin{{deluxetable{star}}}{{{alignment}}}",
        rf"\tablecaption{{{escape_latex(table.caption)}}}",
        rf"\tablehead{{{headings}}}",
        r"\startdata",
        "\n".join(map(_format_latex_row, table.rows)).removesuffix(r" \\"),
        r"\enddata",
        rf"\tablecomments{{{escape_latex(' '.join(table.notes))}}}",
        rf"\end{{deluxetable{star}}}",
    ]
    return "\n".join(lines) + "\n"


def _get_latex_layout(table: TextTable) -> tuple[str, str]:
    """Return the environment's star, with which a wide table spans both journal columns, and the alignment."""
    return "*" * (len(table.header) > 2), "l" + "c" * (len(table.header) - 1)


def _format_latex_row(cells: Sequence[Cell]) -> str:
    return " & ".join(map(escape_latex, cells)) + r" \\"


def format_markdown_table(table: TextTable) -> str:
    def escape_cell(cell: Cell) -> str:
        return re.sub(r"[\\`*_\[\]<>|#$&~!@]|:(?=//)", r"\\\g<0>", sanitize_text(str(cell)))

    rows = [[*map(escape_cell, row)] for row in (table.header, ["---"] * len(table.header), *table.rows)]
    body = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    return f"**{escape_cell(table.caption)}**\n\n{body}\n\n{escape_cell(' '.join(table.notes))}\n"


def format_plain_table(table: TextTable) -> str:
    """Format `table` in aligned columns. All but user-supplied text is ASCII, so any terminal or log can show it."""
    rows = [[sanitize_text(str(cell)).replace("±", "+/-") for cell in row] for row in (table.header, *table.rows)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["   ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows]
    notes = [line for note in table.notes for line in wrap(sanitize_text(note), _TERMINAL_WIDTH)]
    return "\n".join([sanitize_text(table.caption), "", *lines, "", *notes]).rstrip()


# By file suffix
TABLE_FORMATTERS = {".tex": format_latex_table, "_aas.tex": format_deluxetable, ".md": format_markdown_table}


def render_table_files(stem: str, table: TextTable) -> dict[str, bytes]:
    """Render `table` in each format of `TABLE_FORMATTERS`, by file name."""
    return {stem + suffix: format_table(table).encode() for suffix, format_table in TABLE_FORMATTERS.items()}
