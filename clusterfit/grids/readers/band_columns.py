"""Identify the band in each column of an isochrone file.

There are three tables of names:

- `MIST_COLUMN_NAMES` are unambiguous.
- `_ALIASES_BY_SYSTEM` apply only if the header's photometric system matches their pattern.
- `_INSTRUMENTS` have columns that are named after their filters. The pattern must match the header's photometric
  system, or the start of the column's name, as in "ACS_WFC_F555W" and "uvf336w".
"""

import re
from collections.abc import Iterable, Sequence

from clusterfit.photometry.band import Band, MagnitudeSystem
from clusterfit.photometry.bands import BANDS, USER_SYSTEM
from clusterfit.photometry.systems import VEGA_MAGNITUDES

MIST_COLUMN_NAMES = {
    **{band: f"Bessell_{band}" for band in "UBVRI"},
    **{band: f"2MASS_{band}" for band in ("J", "H", "Ks")},
    **{band: f"Gaia_{band}_EDR3" for band in ("G", "BP", "RP")},
    **{f"{band}_sdss": f"SDSS_{band}" for band in "ugriz"},
    **{f"{band}_ps1": f"PS_{band}" for band in "grizy"},
    **{f"{band}_dr2": f"Gaia_{band}_DR2Rev" for band in ("G", "BP", "RP")},
    **{f"{band}_dr4": f"Gaia_{band}_DR4" for band in ("G", "BP", "RP")},
    **{f"{band}_skymapper": f"SkyMapper_{band}" for band in "uvgriz"},
    **{band: f"WISE_{band}" for band in ("W1", "W2")},
}
_ALIASES_BY_SYSTEM = {
    r"Gaia.{0,3}E?DR3": {"G": "G", "G_BP": "BP", "G_RP": "RP", "Gaia_G": "G", "Gaia_BP": "BP", "Gaia_RP": "RP"},
    r"Gaia.{0,3}DR2": {"G": "G_dr2", "G_BP": "BP_dr2", "G_RP": "RP_dr2"},
    r"Gaia.{0,3}DR4": {"G": "G_dr4", "G_BP": "BP_dr4", "G_RP": "RP_dr4"},
    r"2MASS": {"J": "J", "H": "H", "Ks": "Ks"},
    r"UBV|Johnson": {band: band for band in "UBVRI"} | {"Rc": "R", "Ic": "I"},
    r"SDSS|Sloan": {prefix + band: f"{band}_sdss" for band in "ugriz" for prefix in ("", "sdss_")},
    r"Pan-?STARRS": {band + suffix: f"{band}_ps1" for band in "grizy" for suffix in ("P1", "p1", "_p1")},
}
_INSTRUMENTS = {
    "HST ACS": r"ACS.?WFC",
    "HST WFC3": r"WFC3(?:_UVIS|_IR)?|^(?:uv|ir)(?=_?f\d)",
    "HST WFPC2": r"WFPC2",
    "JWST NIRCam": r"NIRCam|JWST(?!.*(?:MIRI|NIRISS|Nirspec))",
    "Roman": r"Roman",
    "Rubin": r"LSST|Rubin",
    "Euclid": r"Euclid",
    "DECam": r"DECam|\bDES\b",
    "SkyMapper": r"SkyMapper",
    "VISTA": r"VISTA",
    "UKIDSS": r"UKIDSS",
    "WISE": r"WISE",
    "IRAC": r"IRAC",
    "Stromgren": r"Stro?e?mgren",
}
_FILTER_ALIASES = {  # regular expressions
    "y_lsst": "Y",
    "F275W_wfc3": "F275W1",
    "F140M_nircam": "(?<=NIRCAM_)F140W",  # MIST v2's names of two medium filters
    "F480M_nircam": "F480W",
    **{f"IRAC{channel}": um for channel, um in enumerate((r"3\.?6", r"4\.?5", r"5\.?8", r"8\.?0"), 1)},
}
SYSTEM_LINE = re.compile(r"(?:photometric\W+system|transformations).*", re.IGNORECASE)


def identify_band_columns(columns: Sequence[str], header: str) -> tuple[dict[str, str], list[str]]:
    """Return the column of each band, and notes on columns that resemble a band but are in another system."""
    system, by_base_name = _extract_system_text(header), {_strip_suffix(column): column for column in columns}
    bands = {band: column for band, column in MIST_COLUMN_NAMES.items() if column in columns}
    for pattern, aliases in _ALIASES_BY_SYSTEM.items():
        if re.search(pattern, system, re.IGNORECASE):
            bands |= {band: by_base_name[name] for name, band in aliases.items() if name in by_base_name}
    notes = []
    if "G" not in bands and any(name == "G" or name.startswith("Gaia_G") for name in by_base_name):
        release = re.search(r"DR[124]", system + " ".join(columns))
        notes.append(
            f"The grid's Gaia magnitudes are for {release[0] if release else 'an unstated release'}, "
            "not EDR3 or DR3, and are not used for G, BP or RP."
        )
    if "K" in by_base_name and "Ks" not in bands:
        is_bessell = re.search(r"Bessell|UBV|Johnson", system, re.IGNORECASE)
        if "J" in bands and not is_bessell:
            bands["Ks"] = by_base_name["K"]
        else:
            bands = {band: column for band, column in bands.items() if band not in ("J", "H")}
            description = "Bessell's, not 2MASS," if is_bessell else "not labelled as 2MASS"
            notes.append(f"The grid's JHK magnitudes are {description} and are not used for J, H or Ks.")
    for band in BANDS.values():
        if band.system == USER_SYSTEM:
            match = find_band_column(band.name, columns)
        else:
            unassigned = {name: column for name, column in by_base_name.items() if column not in bands.values()}
            match = _find_instrument_column(band, unassigned, system) if band.system in _INSTRUMENTS else None
        if match:
            bands.setdefault(band.name, match)
    return bands, notes


def find_band_column(band: str, columns: Iterable[str]) -> str | None:
    """Find the column of a user-defined band: "T1" matches "T1mag", and "umag" matches "u*mag"."""
    return next((column for column in columns if band in (re.sub(r"\W", "", column), _strip_suffix(column))), None)


def parse_zero_point(header: str, instrument_pattern: str = "") -> MagnitudeSystem | None:
    """Return the first magnitude system that the header's photometric system names after `instrument_pattern`."""
    match = re.search(rf"(?i:{instrument_pattern}).*?\b(AB|Vega)", _extract_system_text(header))
    return None if not match else "AB" if match[1] == "AB" else "Vega"


def compute_zero_point_shift(name: str, column: str, header: str) -> float:
    """Compute the offset in mag from a file's `column` to the conventional zero point of the band `name`.

    PARSEC's Roman magnitudes need one. So do MIST's Stromgren magnitudes: its zeropoints.txt gives Vega magnitude 0
    in them, unlike the standard stars.
    """
    band = BANDS[name]
    if band.system == "Stromgren" and column == f"Stromgren_{band.filter}":
        return VEGA_MAGNITUDES[name]
    file_zero_point = parse_zero_point(header, _INSTRUMENTS[band.system]) if band.system in _INSTRUMENTS else None
    if file_zero_point in (None, band.zero_point):
        return 0.0
    return band.ab_minus_vega if band.zero_point == "AB" else -band.ab_minus_vega


def _extract_system_text(header: str) -> str:
    return " ".join(dict.fromkeys(SYSTEM_LINE.findall(header)))


def _strip_suffix(column: str) -> str:
    """Strip "mag" or "_fSBmag". PARSEC 2.0, which has rotation, uses the latter for a spherical star's magnitudes."""
    return re.sub(r"(_fSB)?mag$", "", column)


def _find_instrument_column(band: Band, by_base_name: dict[str, str], system: str) -> str | None:
    """Find the column that is named after the band's filter, with the instrument as its prefix or in `system`.

    Case matters only in one-letter names, where it distinguishes SDSS's z from UKIDSS's Z.
    """
    instrument = _INSTRUMENTS[band.system]
    filter_pattern = f"{band.filter}|{_FILTER_ALIASES.get(band.name, band.filter)}"
    filter_pattern = filter_pattern if len(band.filter) == 1 else f"(?i:{filter_pattern})"
    quantifier = "?" if re.search(instrument, system, re.IGNORECASE) else ""
    pattern = re.compile(rf"(?:(?i:{instrument})[-_]?){quantifier}\[?(?:{filter_pattern})\]?")
    return next((column for name, column in by_base_name.items() if pattern.fullmatch(name)), None)
