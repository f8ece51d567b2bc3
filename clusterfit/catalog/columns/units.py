"""Recognize and convert the units of columns."""

import re
import warnings
from typing import Any

from clusterfit.catalog.cells import DEGREES_PER_HOUR

MAGNITUDE_SYSTEM_PATTERN = r"(?:mag)?[ _(]*(ab|vega|st)[ _)]*(?:mag)?"  # "mag(AB)", "ABmag", "Vega"
_STANDARD_PATTERNS = {  # spellings that need no conversion, and therefore no import of astropy
    "mag": rf"mag.*|m|{MAGNITUDE_SYSTEM_PATTERN}",
    "deg": r"deg(rees?)?|°",
    "mas": r"mas",
    "mas/yr": r"mas ?/ ?y(ea)?r|mas[. ]?(yr|a)(\*\*|\^)?-1",
    "km/s": r"km ?/ ?s(ec)?|km[. ]?s(\*\*|\^)?-1",
}
_HOURS_PATTERN = r"h|hr|hours?|hourangle"
_SEXAGESIMAL_PATTERN = r"\"?(h:?m:?s|d:?m:?s|hh:mm:ss|dd:mm:ss)\"?"
_UNIT_PATTERNS = [pattern for unit, pattern in _STANDARD_PATTERNS.items() if unit != "mag"]
_UNIT_PATTERNS += [_HOURS_PATTERN, _SEXAGESIMAL_PATTERN, MAGNITUDE_SYSTEM_PATTERN]
_UNIT_PATTERNS += ["[′″]|[nuµμm]?Jy|m|[mc]?mag|%|rad|uas|arcsec(/yr)?|m/s|pix(els?)?|px|arcmin|k?pc"]
_ANY_UNIT = re.compile("|".join(_UNIT_PATTERNS), re.IGNORECASE)


def is_unit(text: str) -> bool:
    return bool(_ANY_UNIT.fullmatch(text.strip("[]() ")))


def split_unit(name: str) -> tuple[str, str]:
    """Split a column name into its text and unit: "Plx [mas]" -> ("Plx", "mas")."""
    match = re.fullmatch(r"(.+?)\s*[(\[]((?:mag\(\w+\))|[^()\[\]]+)[)\]]", name)
    return (match[1], match[2]) if match and is_unit(match[2]) else (name, "")


def get_conversion_factor(unit: str, target: str) -> float | None:
    """Return the factor from `unit` to `target`: 1 if `unit` is absent or unknown, None if it is incompatible."""
    unit = unit.strip("[] ")
    if re.fullmatch(rf"-*|{_STANDARD_PATTERNS.get(target, re.escape(target))}", unit, re.IGNORECASE):
        return 1.0
    if target == "deg" and re.fullmatch(_SEXAGESIMAL_PATTERN, unit):
        return 1.0
    if target == "deg" and re.fullmatch(_HOURS_PATTERN, unit):
        return DEGREES_PER_HOUR
    if (parsed := _parse_unit(unit)) is None:
        return 1.0
    return float(parsed.to(target)) if parsed.is_equivalent(target) else None


def is_unknown_unit(unit: str) -> bool:
    """Check whether `unit` is stated, but cannot be interpreted."""
    unit = unit.strip("[]- ")
    return bool(unit) and not (is_unit(unit) or unit.lower().startswith("mag")) and _parse_unit(unit) is None


def get_jansky_factor(unit: str) -> float | None:
    """Return the factor from `unit` to Jy, or None if it is not a flux density per unit of frequency."""
    if not re.search("Jy|Hz", unit) or (parsed := _parse_unit(unit.strip("[] "))) is None:
        return None
    return float(parsed.to("Jy")) if parsed.is_equivalent("Jy") else None


def _parse_unit(unit: str) -> Any:
    """Return the astropy unit, or None if `unit` is unknown."""
    from astropy import units

    with warnings.catch_warnings(action="ignore"):
        for unit_format in ("generic", "cds", "vounit"):
            parsed = units.Unit(unit, format=unit_format, parse_strict="silent")
            if not isinstance(parsed, units.UnrecognizedUnit):
                return parsed
    return None
