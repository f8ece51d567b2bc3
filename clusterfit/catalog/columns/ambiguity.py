"""Resolve ambiguous names: `gmag` in three surveys, `B` as a latitude, `G_RP` as a colour or a band.

The thresholds in this module are empirical.
"""

import re

import numpy as np

from clusterfit.catalog.columns.band_names import lookup_bands
from clusterfit.catalog.columns.column import Column, MappingContext
from clusterfit.catalog.columns.names import (
    AMBIGUOUS_LETTERS,
    BAND_BY_LETTER,
    LONGITUDE_NAME,
    SHORT_LETTER_FORMS,
    SLOAN_PRIMED_NAMES,
)
from clusterfit.photometry.bands import BANDS

_VIZIER_TABLE = re.compile(r"\b[IV]+[/_]\d+\w?[/_](ps1|[a-z]+)")
_SUFFIX_BY_VIZIER_TABLE = {"ps1": "ps1", "sdss": "sdss", "smss": "skymapper", "smssdr": "skymapper", "des": "decam"}
_SUFFIX_BY_VIZIER_TABLE |= dict.fromkeys(("vvv", "vhs", "vmc", "viking"), "vista")
_SUFFIX_BY_VIZIER_TABLE |= dict.fromkeys(("las", "gps", "gcs", "dxs"), "ukidss")
_SUFFIX_BY_FILTER_SET = {"ugriz": "sdss", "uvgriz": "skymapper"}  # surveys that their set of letters identifies
_MIN_SAMPLE_SIZE = 10  # values, for a column's statistics to be used
_MIN_MAGNITUDE, _MAX_MAGNITUDE = 2, 30  # mag; the range of a photometric column's median
_MIN_DISTINCT_COUNT = 3  # values, for a column that is named as a band to be rejected by its values
_MAX_FLAG_VALUE = 5  # integers up to this in a column J, H, K or G may be flags
_MIN_BAND_CORRELATION = 0.5  # with another band, for a bare letter to be a band
_COLOUR_BAND_BOUNDARY = 4.5  # mag; a column that may be either is a colour if its median is lower
_MAX_MEDIAN_COLOUR = 7  # mag, in absolute value, for a colour whose name has no hyphen
_MIN_GAIA_COLOUR = 0.3  # mag; the ratio below is noisy at smaller BP-RP
_MIN_GAIA_RATIO, _MAX_GAIA_RATIO = 0.3, 0.8  # the median (G - RP) / (BP - RP) of Gaia's G


def list_letter_bands(letter: str) -> list[str]:
    """List the bands to suggest for the ambiguous `letter`."""
    names = [BAND_BY_LETTER.get(letter.lower()), f"{letter.lower()}_sdss", f"{letter.lower()}_ps1"]
    return [name for name in names if name in BANDS]


def _find_survey_band(letter: str, metadata: str) -> str | None:
    """Return the band `letter` of the survey whose VizieR table `metadata` names, if it names exactly one."""
    suffixes = {_SUFFIX_BY_VIZIER_TABLE.get(name) for name in _VIZIER_TABLE.findall(metadata)} - {None}
    names = {f"{letter.lower()}_{suffix}" for suffix in suffixes if len(suffixes) == 1}
    return next((band for band in BANDS if band.lower() in names), None)


def resolve_infrared_band(role: str, column: Column, context: MappingContext) -> str:
    """Replace a 2MASS band with another near-infrared survey's, if there is evidence for that survey.

    The evidence is an override of a column that is named like `column`, or the survey's VizieR table in the metadata.
    """
    if role not in ("J", "H", "Ks"):
        return role
    siblings = _list_siblings(column, context.columns)
    for band in filter(BANDS.get, context.overrides):
        other = context.get_override_column(band)
        if BANDS[band].system in ("VISTA", "UKIDSS") and other and any(other is sibling for sibling in siblings):
            return next(name for name in BANDS if name[0] == role[0] and BANDS[name].system == BANDS[band].system)
    if re.search(r"II[/_]246", context.metadata):  # 2MASS
        return role
    return _find_survey_band(role, context.metadata) or _find_survey_band(role[0], context.metadata) or role


def _list_siblings(column: Column, columns: list[Column]) -> list[Column]:
    """List the one-letter bands that are named in the form and the case of `column`, including itself."""
    styles = {c.index: (c.heading.letter_form, c.heading.letter.isupper()) for c in columns if c.heading.letter}
    return [other for other in columns if other.index in styles and styles[other.index] == styles.get(column.index)]


def resolve_letter_band(column: Column, context: MappingContext) -> str | None:
    """Return the band of a one-letter name such as `Vmag` or `r`: "" if it is no magnitude, None if ambiguous."""
    letter, columns = column.heading.letter, context.columns
    is_bare, default_band = column.heading.letter_form in SHORT_LETTER_FORMS, BAND_BY_LETTER.get(letter.lower())
    base_names = {other.heading.base_name for other in columns}
    is_latitude = letter in "bB" and LONGITUDE_NAME in base_names and not base_names & {"v", "eb", "berr"}
    siblings = {other.heading.letter.lower(): other for other in _list_siblings(column, columns)}
    may_be_absolute = column.heading.letter_form == "m{}" and letter.islower() and len(siblings) == 1  # "mg"
    if is_bare and (is_latitude or may_be_absolute or not has_magnitudes(column, columns)):
        return ""
    if letter.lower() not in AMBIGUOUS_LETTERS and letter != "v":
        return default_band
    if letter.isupper() and "mag" in column.heading.text:  # the case is deliberate: "Rmag"
        return default_band or _find_survey_band(letter, context.metadata) or ""
    if band := _find_survey_band(letter, context.metadata):
        return band
    optical = [x for x in "ubvgrizy" if x in siblings and (not is_bare or has_magnitudes(siblings[x], columns))]
    if suffix := _SUFFIX_BY_FILTER_SET.get("".join(optical)):
        band = f"{letter.lower()}_{suffix}"
        if letter.lower() == "u":
            context.notes.append(
                f"{', '.join(siblings[x].label for x in optical)} are assumed to be {BANDS[band].system}'s. "
                f"If they are another survey's, name each, as in --column u_lsst={column.label}."
            )
        return band
    if letter == "v":
        return "V"
    has_johnson_bands, has_johnson_colours = siblings.keys() & {"b", "v"}, base_names & {"bv", "vi"}
    is_gaia = "g" in siblings and _is_gaia_g(siblings["g"], columns, has_riz=bool({*optical} & {*"riz"}))
    # G and R together may be SDSS names in upper case, unless "e_G" shows that the case is deliberate.
    may_be_sdss = siblings.keys() >= {"g", "r"} and ("z" in siblings or all(other.label != "e_G" for other in columns))
    if letter.isupper() and is_bare and (has_johnson_bands or has_johnson_colours or is_gaia or not may_be_sdss):
        return default_band or ""  # the names in BANDS
    if letter.lower() == "g":
        return "G" if is_gaia else None
    return default_band if has_johnson_bands and (is_gaia or "g" not in siblings) else None


def has_plausible_values(column: Column, role: str, columns: list[Column]) -> bool:
    """Check that the values of `column`, and the other `columns`, agree with the observable `role` of its name."""
    base_names, text = {other.heading.base_name for other in columns}, column.heading.text
    if role == "RP" and "rp" in text and base_names & set(SLOAN_PRIMED_NAMES):
        return False
    if len({"-" in other for other in column.role_ranks}) > 1 and len(column.sample):
        return ("-" in role) == (np.median(column.sample) < _COLOUR_BAND_BOUNDARY)
    if "-" not in role:
        if len(text) <= 2 and not _is_in_magnitude_range(column):
            return False
        return not (describe_range_error(column) or _has_codes(column))
    if role in ("R-I", "G-Ks"):  # in lower case, or in a table with g-r, these are SDSS colours
        has_deliberate_case = text[0].isupper() and any(c.heading.text != c.heading.text.upper() for c in columns)
        is_johnson = role == "R-I" and base_names & {"bv", "vr", "vi", "v", "vmag"} and "gmag" not in base_names
        if not (has_deliberate_case or is_johnson):
            return False
    if "-" in text or not len(column.sample):
        return True
    return not column.is_text and not _is_categorical(column) and np.median(np.abs(column.sample)) < _MAX_MEDIAN_COLOUR


def _has_codes(column: Column) -> bool:
    """Check for text or integers, such as visit numbers, under a filter's name that does not say "mag"."""
    if "mag" in column.heading.base_name or column.heading.letter:  # `has_magnitudes` checks bare letters
        return False
    is_bare_filter = bool(lookup_bands(column.heading.base_name))
    has_few_integers = is_bare_filter and column.is_integer and len(column.distinct_values) >= _MIN_DISTINCT_COUNT
    return column.is_text or _is_categorical(column) or has_few_integers


def describe_range_error(column: Column) -> str:
    """Explain why the values of `column` cannot be apparent magnitudes, or return "" if they can."""
    if column.is_text or len(column.distinct_values) < _MIN_DISTINCT_COUNT:
        return ""
    if (median := np.median(column.distinct_values)) <= 0:
        return f"its median is {median:.4g}. Instrumental or absolute magnitudes must be converted to apparent ones."
    if median >= _MAX_MAGNITUDE:
        return f"its median is {median:.4g}. A flux needs its unit, as in the name '{column.heading.text} [nJy]'."
    return ""


def _is_in_magnitude_range(column: Column) -> bool:
    if not len(values := column.distinct_values[column.distinct_values != 0]):
        return column.has_malformed_numbers
    return not column.is_text and bool(_MIN_MAGNITUDE < np.median(values) < _MAX_MAGNITUDE)


def resembles_band(column: Column, columns: list[Column], must_correlate: bool) -> bool:
    """Check for decimal magnitudes which, if `must_correlate`, are correlated with a band among `columns`."""
    if column.is_integer or not _is_in_magnitude_range(column):
        return False
    return not must_correlate or max(_list_band_correlations(column, columns), default=0) > _MIN_BAND_CORRELATION


def _is_categorical(column: Column) -> bool:
    return column.is_integer and len(column.sample) >= _MIN_SAMPLE_SIZE


def has_magnitudes(column: Column, columns: list[Column]) -> bool:
    """Check that a column named by a bare letter has magnitudes, and not flags, radii, latitudes or velocities."""
    if not _is_in_magnitude_range(column):
        return False
    if column.has_malformed_numbers:
        return True
    if column.heading.letter in "JHKG" and (not column.is_integer or column.sample.min() > _MAX_FLAG_VALUE):
        return True
    if _is_categorical(column):
        return False
    return max(_list_band_correlations(column, columns), default=1) > _MIN_BAND_CORRELATION


def _list_band_correlations(column: Column, columns: list[Column]) -> list[float]:
    bands = [c for c in columns if c is not column and BANDS.keys() & c.role_ranks and not _is_categorical(c)]
    return [value for other in bands if (value := _compute_correlation(column, other)) is not None]


def _compute_correlation(first: Column, second: Column) -> float | None:
    x, y = first.values, second.values
    is_valid = (x > _MIN_MAGNITUDE) & (x < _MAX_MAGNITUDE) & (y > _MIN_MAGNITUDE) & (y < _MAX_MAGNITUDE)
    x, y = x[is_valid], y[is_valid]
    if len(x) < _MIN_SAMPLE_SIZE:
        return None
    return float(np.corrcoef(x, y)[0, 1]) if np.ptp(x) and np.ptp(y) else 0.0


def _is_gaia_g(column: Column, columns: list[Column], has_riz: bool) -> bool:
    """Check for Gaia's G, which lies between BP and RP.

    The g of SDSS and Pan-STARRS is fainter than BP, and seldom appears without r, i or z.
    """
    bp, rp = (
        next((c.values for c in columns if band in c.role_ranks and has_plausible_values(c, band, [])), None)
        for band in ("BP", "RP")
    )
    if bp is None or rp is None:
        other_roles = {role for other in columns if other is not column for role in other.role_ranks}
        return not has_riz and "BP-RP" in other_roles and "G" not in other_roles
    g = column.values
    with np.errstate(invalid="ignore"):
        is_valid = (np.abs(bp) < _MAX_MAGNITUDE) & (np.abs(g) < _MAX_MAGNITUDE) & (bp - rp > _MIN_GAIA_COLOUR)
    ratios = (g[is_valid] - rp[is_valid]) / (bp[is_valid] - rp[is_valid])
    return bool(is_valid.any() and _MIN_GAIA_RATIO < np.median(ratios) < _MAX_GAIA_RATIO)
