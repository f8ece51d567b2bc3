"""Generate the column names of the bands that `names.SPELLINGS` does not list.

They are derived from the band records, so a user's filter is recognized like any other. In the forms below, {f} is
the filter and {s} the system's suffix or an alias of it: "F814W_UVIS" is F814W_wfc3.
"""

import re
from functools import lru_cache

from clusterfit.photometry.bands import BANDS

_SUFFIX_ALIASES = {
    "acs": "acswfc wfc hstacs",
    "wfc3": "uvis wfc3uvis wfc3ir hstwfc3",
    "wfpc2": "hstwfpc2",
    "nircam": "jwst jwstnircam",
    "roman": "wfi romanwfi",
    "lsst": "rubin",
    "decam": "des decaps",
    "skymapper": "smss",
    "vista": "vircam vvv vhs vmc",
    "ukidss": "ukirt wfcam",
    "stromgren": "stroemgren strömgren",
}
_SYSTEM_FORMS = ("{f}{s}", "{s}{f}", "{f}mag{s}", "{f}{s}mag", "{s}{f}mag", "mag{f}{s}", "{s}mag{f}", "mag{s}{f}")
_FILTER_FORMS = ("{f}", "{f}mag", "mag{f}", "m{f}")
_ARCHIVE_FORMS = {  # by system; they rank after the forms above
    "WISE": ("{f}mpro", "{f}mpropm", "wise{f}", "{f}wise", "{f}magwise", "allwise{f}"),
    "SkyMapper": ("{f}psf",),
    "DECam": ("wavgmagpsf{f}",),
    "VISTA": ("{f}apermag3", "{f}ap3", "{f}mag3"),
    "UKIDSS": ("{f}apermag3", "{f}ap3", "{f}mag3"),
}
_IRAC_MICRONS = {"IRAC1": "36", "IRAC2": "45", "IRAC3": "58", "IRAC4": "80"}  # "3.6mag", "[3.6]"
_SYSTEMS_IN_SPELLINGS = ("Gaia", "Gaia DR2", "Gaia DR4", "2MASS", "Johnson-Cousins", "SDSS", "Pan-STARRS")
_MIN_RANK = 20  # after every rank in `names`


def normalize_name(text: str) -> str:
    """Convert `text` to lower case, and remove its punctuation and whitespace."""
    return re.sub(r"[\W_]", "", text.lower())


def lookup_bands(base_name: str) -> dict[str, int]:
    """Return the bands that `base_name` may denote, with its rank. "f814w" denotes one band per camera."""
    return dict(_build_band_index(tuple(BANDS)).get(base_name, {}))


def list_system_suffixes(band: str) -> list[str]:
    """Return the system suffix of `band` and its aliases. The list is empty if the name has no suffix."""
    suffix = normalize_name(band.removeprefix(BANDS[band].filter))
    return [suffix, *_SUFFIX_ALIASES.get(suffix, "").split()] if suffix else []


@lru_cache(maxsize=1)
def _build_band_index(names: tuple[str, ...]) -> dict[str, dict[str, int]]:
    """Map each spelling of the bands `names` to those bands and its rank."""
    index: dict[str, dict[str, int]] = {}
    for name in names:
        band = BANDS[name]
        if band.system in _SYSTEMS_IN_SPELLINGS:
            continue
        filter_name, suffixes = normalize_name(band.filter), list_system_suffixes(name)
        spellings = [form.format(f=filter_name, s=suffix) for suffix in suffixes for form in _SYSTEM_FORMS]
        if len(filter_name) > 2 or not suffixes:  # many surveys use each single letter, and Ks
            spellings += [form.format(f=filter_name) for form in _FILTER_FORMS]
        spellings += [form.format(f=filter_name) for form in _ARCHIVE_FORMS.get(band.system, ())]
        if band.system.startswith("HST") and filter_name.endswith("w"):
            spellings.append(filter_name.removesuffix("w"))
        if microns := _IRAC_MICRONS.get(name):
            spellings += [f"{microns}mag", f"mag{microns}", f"irac{microns}", f"i{name[-1]}mag", microns]
        for rank, spelling in enumerate(spellings, _MIN_RANK):
            index.setdefault(spelling, {}).setdefault(name, rank)
    return index
