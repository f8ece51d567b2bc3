"""Report the columns that resemble photometry and have no role."""

import re
import shlex
from collections.abc import Collection

from clusterfit.catalog.columns.ambiguity import resembles_band
from clusterfit.catalog.columns.column import Column, MappingContext
from clusterfit.catalog.columns.names import Heading, is_recognized_name, list_value_headings, parse_heading
from clusterfit.catalog.raw_table import format_items
from clusterfit.photometry.bands import BANDS

_MAGNITUDE_NAME = re.compile(r"mag(?!e)|f\d{3}(w|m|n|lp)")  # of a base name; "ximage" is a position


def list_possible_photometry(headings: list[Heading], units: list[str]) -> set[int]:
    """Return the indices of the columns that have a photometric name or unit, or a column of uncertainties."""
    names_with_errors = {value.base_name for heading in headings for value, _ in list_value_headings(heading)}
    return {
        index
        for index, (heading, unit) in enumerate(zip(headings, units, strict=True))
        if _has_magnitude_name(heading) or _has_colour_name(heading) or "mag" in unit.lower()
        or (heading.base_name and heading.base_name in names_with_errors)
    }  # fmt: skip


def describe_unused_photometry(context: MappingContext, used_indices: Collection[int]) -> list[str]:
    """Return a note on the unused photometry that no other note names and that the user did not disable."""
    mentioned = {*re.split(r"[\s=]+", re.sub(r"[,.:;()]+(?=\s|$)|(?<=\s)\(", "", " ".join(context.notes)))}
    base_names = {heading.base_name for heading in context.headings}
    possible = list_possible_photometry(context.headings, context.table.units)
    options = [
        f"--column {_suggest_role(column)}={shlex.quote(column.label)}"
        for column in context.unassigned_columns
        if column.index not in used_indices and column.label not in mentioned
        if column.index in possible or column.is_from_flux
        if not column.role_ranks.keys() & context.overrides
        if not any(value.base_name in base_names for value, _ in list_value_headings(column.heading))
        if _resembles_photometry(column, context.columns)
    ]
    if not options:
        return []
    return [
        f"Ignored columns that resemble photometry. To use one, name its band: {format_items(options, 100)}. "
        "`clusterfit bands` lists the bands, and --filter adds one."
    ]


def _has_magnitude_name(heading: Heading) -> bool:
    return bool(_MAGNITUDE_NAME.search(heading.base_name) or (heading.letter and heading.letter_form == "m{}"))


def _has_colour_name(heading: Heading) -> bool:
    terms = heading.text.split("-")
    return len(terms) == 2 and all(is_recognized_name(t) or _has_magnitude_name(parse_heading(t)) for t in terms)


def _resembles_photometry(column: Column, columns: list[Column]) -> bool:
    if _has_colour_name(column.heading):
        return not column.is_integer
    has_name = _has_magnitude_name(column.heading) or column.is_from_flux
    return resembles_band(column, columns, must_correlate=not has_name)


def _suggest_role(column: Column) -> str:
    """Return the only role that the name of `column` allows, or else a placeholder."""
    if len(column.role_ranks) == 1 and not column.heading.letter and (role := min(column.role_ranks)) in BANDS:
        return role
    return "BAND-BAND" if _has_colour_name(column.heading) else "BAND"
