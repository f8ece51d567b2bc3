"""Convert magnitudes in a declared system (AB, Vega or ST) to the standard system of their band."""

import re
from collections.abc import Mapping

import numpy as np

from clusterfit.catalog.columns.column import Column, MappingContext
from clusterfit.catalog.columns.roles import is_observable
from clusterfit.catalog.columns.units import MAGNITUDE_SYSTEM_PATTERN
from clusterfit.errors import InputError
from clusterfit.photometry.bands import BANDS, CATALOG_MAGNITUDE_SYSTEMS, list_bands, parse_observable

_SYSTEM_BY_TAG = {"ab": "AB", "vega": "Vega", "st": "ST"}
_SYSTEM_NAME = r"\b(AB|ST|(?i:vega(?:-sirius)?))"
_SYSTEM_STATEMENT = re.compile(  # "AB magnitudes", "VEGAMAG", "magnitudes are in AB"
    rf"{_SYSTEM_NAME}[ _-]?(?i:mag|system|scale)"
    rf"|(?i:mag(?:nitude)?s?(?: are)?(?: [io]n)?(?: the)?)[ (:=]+{_SYSTEM_NAME}\b"
)
_ST_EQUALS_AB_UM = 0.54754  # the wavelength at which the two systems agree
_MIN_OFFSET = 1e-9  # mag; a smaller offset is rounding error


def compute_system_offsets(
    context: MappingContext, values: Mapping[str, Column], magnitude_system: str | None
) -> dict[str, float]:
    """Return the offset (mag) to add to each observable that needs one. `magnitude_system` is the user's option.

    The difference of two AB magnitudes has the plain unit "mag", so a colour inherits the system of its bands.
    """
    declared = {role: _get_declared_system(column) for role, column in values.items() if is_observable(role)}
    systems = {role: next(filter(None, map(declared.get, [role, *parse_observable(role)])), "") for role in declared}
    undeclared = {role: values[role] for role, system in systems.items() if not system}
    if magnitude_system and not any(BANDS[band].is_hst_or_jwst for band in list_bands(declared)):
        raise InputError(
            f"{context.table.source} has no HST or JWST band, to which --magnitude-system applies. For another "
            "band, state the system in the column's name, as in J_AB."
        )
    defaults = _select_default_systems(context, undeclared, magnitude_system)
    offsets = {}
    for role, column in ((role, values[role]) for role in declared):
        band_systems = {b: systems[role] or defaults.get(b, BANDS[b].zero_point) for b in parse_observable(role)}
        offset = sum(sign * _compute_band_offset(b, band_systems[b]) for b, sign in parse_observable(role).items())
        if abs(offset) > _MIN_OFFSET:
            offsets[role] = offset
            system = next(system for band, system in band_systems.items() if system != BANDS[band].zero_point)
            context.notes.append(
                f"{column.label} is in {system} magnitudes, so {offset:+.3f} mag was added to convert "
                f"{role} to its standard magnitude system."
            )
    return offsets


def _select_default_systems(
    context: MappingContext, undeclared: Mapping[str, Column], magnitude_system: str | None
) -> dict[str, str]:
    """Return the system of each HST or JWST band in the `undeclared` columns, from the option or else the header.

    Failing those, a column that has a band's exact name is in that band's system. Other HST columns are read as
    Vega magnitudes, as in most stellar catalogs. For JWST no system is dominant, so InputError is raised.
    """
    bands = list_bands(undeclared)
    is_mixed = not all(BANDS[band].is_hst_or_jwst for band in bands)
    systems = {
        band: magnitude_system or _find_stated_system(context.table.metadata, BANDS[band].filter, is_mixed)
        for band in bands
        if BANDS[band].is_hst_or_jwst
    }
    unstated = {band for band, system in systems.items() if not system}
    roles = [role for role, column in undeclared.items() if unstated & {*list_bands([role])} and column.label != role]
    labels = ", ".join(undeclared[role].label for role in roles)
    if any(BANDS[band].system.startswith("JWST") for band in list_bands(roles)):
        raise InputError(
            f"{context.table.source} does not state the magnitude system of {labels}, and JWST catalogs use several. "
            "Give --magnitude-system AB, Vega or Vega-Sirius."
        )
    if roles:
        context.notes.append(f"Vega magnitudes are assumed for {labels}. If not, give --magnitude-system AB or ST.")
    if "Vega-Sirius" in systems.values():
        context.notes.append("Vega-Sirius magnitudes are read as Vega's. The fit's zero points absorb the difference.")
    return {band: system.removesuffix("-Sirius") for band, system in systems.items() if system}


def _find_stated_system(metadata: list[str], filter_name: str, is_mixed: bool) -> str:
    """Return the only system that `metadata` states, or "". Lines that name the filter take precedence.

    The other lines count only if the table has no other telescope's bands, that is, unless `is_mixed`.
    """
    for lines in ([line for line in metadata if filter_name in line.upper()], [] if is_mixed else metadata):
        names = {"".join(groups).lower() for line in lines for groups in _SYSTEM_STATEMENT.findall(line)}
        if len(names) == 1:
            return next(system for system in CATALOG_MAGNITUDE_SYSTEMS if system.lower() in names)
    return ""


def _get_declared_system(column: Column) -> str:
    if match := re.fullmatch(MAGNITUDE_SYSTEM_PATTERN, column.unit.strip("[] "), re.IGNORECASE):
        return _SYSTEM_BY_TAG[match[1].lower()]
    return next((system for tag, system in _SYSTEM_BY_TAG.items() if tag in column.heading.tags), "")


def _compute_band_offset(name: str, system: str) -> float:
    band = BANDS[name]
    to_ab = {"AB": 0.0, "Vega": band.ab_minus_vega, "ST": -5 * np.log10(band.wavelength_um / _ST_EQUALS_AB_UM)}
    return float(to_ab[system] - to_ab[band.zero_point])
