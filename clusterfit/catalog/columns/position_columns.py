"""Select the position columns that need more than a name lookup: split angles, and offsets in pixels or arcsec."""

import numpy as np
import pyarrow as pa

from clusterfit.catalog.cells import DEGREES_PER_HOUR, NumericCells, match_cells
from clusterfit.catalog.columns.ambiguity import has_magnitudes
from clusterfit.catalog.columns.column import Column, MappingContext
from clusterfit.catalog.columns.names import DEC_SIGN_NAMES, OFFSET_NAMES, SPLIT_ANGLE_NAMES
from clusterfit.catalog.columns.roles import OFFSET_ROLES, is_disabled
from clusterfit.errors import InputError


def join_split_angle(role: str, context: MappingContext, texts: dict[int, pa.Array]) -> Column | None:
    """Combine columns such as RAh, RAm and RAs into the sky coordinate `role`, in degrees."""
    by_base_name = {column.heading.base_name: column for column in context.columns}
    parts = [by_base_name[name] for name in SPLIT_ANGLE_NAMES[role] if name in by_base_name]
    if len(parts) < 2 or parts[0].heading.base_name != SPLIT_ANGLE_NAMES[role][0]:
        return None
    absolute = sum(np.abs(part.values) / 60**power for power, part in enumerate(parts))
    is_negative = np.signbit(parts[0].values)
    for index, heading in enumerate(context.headings):
        if role == "dec" and heading.text.lower() in DEC_SIGN_NAMES:
            is_negative = match_cells(texts[index], "[-−]")
    degrees = np.where(is_negative, -1, 1) * absolute * (DEGREES_PER_HOUR if role == "ra" else 1)
    return Column(parts[0].index, " ".join(part.label for part in parts), parts[0].heading, "", NumericCells(degrees))


def select_offset_columns(context: MappingContext, is_required: bool) -> dict[str, Column]:
    """Return both `x` and `y`, or neither. Unparsable cells are an error only if `is_required` or in an override."""
    if any(is_disabled(role, context.overrides) for role in OFFSET_ROLES):
        return {}
    specified = {role: column for role in OFFSET_ROLES if (column := context.get_override_column(role))}
    selected = _find_offset_pair(context) | specified
    if len(selected) == 1:
        (missing,) = set(OFFSET_ROLES) - selected.keys()
        raise InputError(f"{context.table.source}: a position needs both x and y. Add --column {missing}=NAME.")
    if not (is_required or specified) and any(column.numbers.unreadable for column in selected.values()):
        return {}
    for role, column in selected.items():
        context.check_parsable(column, role)
    return selected


def _find_offset_pair(context: MappingContext) -> dict[str, Column]:
    """Find a pair of `OFFSET_NAMES`. A third axis, or a unit of length, indicates Galactic coordinates instead."""
    numeric = [column for column in reversed(context.unassigned_columns) if len(column.sample) and not column.is_text]
    candidates = [c for c in numeric if not (c.heading.letter and has_magnitudes(c, context.columns))]
    by_base_name = {column.heading.base_name: column for column in candidates}
    for names in OFFSET_NAMES:
        x, y, z = map(by_base_name.get, names)
        if x and y and not z and "pc" not in x.unit:
            return {"x": x, "y": y}
    return {}
