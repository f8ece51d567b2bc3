"""The roles that a column can have, as spelled in --column ROLE=NAME."""

import re
from collections.abc import Mapping
from contextlib import suppress

from clusterfit.catalog.catalog import ASTROMETRIC_QUANTITIES
from clusterfit.catalog.raw_table import RawTable
from clusterfit.errors import InputError
from clusterfit.photometry.bands import BANDS, normalize_observable

SKY_ROLES = ("ra", "dec")
OFFSET_ROLES = ("x", "y")
TEXT_ROLES = ("id", "ph_qual", "rd_flg", "cc_flg")
_NON_PHOTOMETRIC_ROLES = (*SKY_ROLES, *OFFSET_ROLES, *ASTROMETRIC_QUANTITIES, "membership", *TEXT_ROLES)
_ALIASES = {"de": "dec"} | {alias: role for role, entry in ASTROMETRIC_QUANTITIES.items() for alias in entry.aliases}

type Overrides = dict[str, int | None]  # from --column: by role, the column index, or None if the role is disabled


def is_observable(role: str) -> bool:
    """Check whether `role` is a band or a colour."""
    return role.split("-")[0] in BANDS


def is_disabled(role: str, overrides: Overrides) -> bool:
    """Check whether the user specified --column ROLE=none."""
    return role in overrides and overrides[role] is None


def get_unit(role: str) -> str:
    if role in ASTROMETRIC_QUANTITIES:
        return ASTROMETRIC_QUANTITIES[role].unit
    return "deg" if role in SKY_ROLES else "mag"


def get_error_role(role: str) -> str:
    return ASTROMETRIC_QUANTITIES[role].error_role if role in ASTROMETRIC_QUANTITIES else f"e_{role}"


def normalize_role(text: str) -> str:
    """Return the canonical spelling of a role: "k" -> "Ks", "J_err" -> "e_J", "e_plx" -> "parallax_error"."""
    error_match = re.fullmatch(r"e_(.+)|(.+)_err(?:or)?", text.strip(), re.IGNORECASE)
    name = (error_match[1] or error_match[2] if error_match else text).strip()
    role = _ALIASES.get(name.lower(), name.lower())
    with suppress(InputError):
        role = normalize_observable(name)
    if is_observable(role) or role in (ASTROMETRIC_QUANTITIES if error_match else _NON_PHOTOMETRIC_ROLES):
        return get_error_role(role) if error_match else role
    raise InputError(
        f"--column {text}: there is no such role. The roles are a band (see `clusterfit bands`) or a colour "
        f"(B-V), its uncertainty (e_J), {', '.join(_NON_PHOTOMETRIC_ROLES)}, "
        f"and {', '.join(map(get_error_role, ASTROMETRIC_QUANTITIES))}."
    )


def is_role(text: str) -> bool:
    """Check whether --column accepts `text` as a role."""
    with suppress(InputError):
        return bool(normalize_role(text))
    return False


def parse_overrides(table: RawTable, columns: Mapping[str, str]) -> Overrides:
    """Resolve the user's `columns`, which map roles to column names or numbers, to column indices."""
    overrides: Overrides = {}
    for text, name in columns.items():
        if (role := normalize_role(text)) in overrides:
            raise InputError(f"--column gives the role {role} twice. Keep one.")
        index = None if str(name).strip().lower() == "none" else table.find_column(name, f"--column {text}")
        conflicts = [other for other in overrides if index is not None and overrides[other] == index]
        if conflicts and is_observable(role) and is_observable(conflicts[0]):
            raise InputError(f"{table.source}: --column gives {name} as both {conflicts[0]} and {role}. Keep one.")
        overrides[role] = index
    return overrides
