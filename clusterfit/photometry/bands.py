"""The registry of bands, and the parsing of observables: bands ("V") and colours ("B-V")."""

from collections.abc import Iterable, Sequence

from clusterfit.errors import InputError
from clusterfit.photometry.band import Band, MagnitudeSystem
from clusterfit.photometry.systems import iter_bundled_bands

BANDS: dict[str, Band] = {band.name: band for band in iter_bundled_bands()}  # `register_passband` adds to it
USER_SYSTEM = "Other"
CATALOG_MAGNITUDE_SYSTEMS = ("AB", "Vega", "Vega-Sirius", "ST")
_V_WAVELENGTH_UM = 0.55


def make_user_band(
    name: str, wavelength_um: float = _V_WAVELENGTH_UM, zero_point: MagnitudeSystem = "Vega", ab_minus_vega: float = 0.0
) -> Band:
    """Make the record of a band that is not bundled, without registering it."""
    label = r"\mathrm{" + name.replace("_", r"\_") + "}"
    return Band(name, USER_SYSTEM, wavelength_um, label, name, zero_point, ab_minus_vega)


def get_band(name: str) -> Band:
    """Return the registered band `name`, or else a placeholder at the wavelength of V that is valid only for labels.

    A saved fit may name a user-defined band that this process has not registered.
    """
    return BANDS.get(name) or make_user_band(name)


def find_band(text: str) -> str | None:
    """Return the registered name that matches `text` in any case, or None. "K" matches "Ks"."""
    lower_name = "ks" if text.lower() == "k" else text.lower()
    return text if text in BANDS else next((name for name in BANDS if name.lower() == lower_name), None)


def normalize_observable(text: str) -> str:
    """Return the standard spelling of a band or colour.

    Parameters
    ----------
    text : str
        A band or colour in any case, such as "ks" or "bp-rp".

    Returns
    -------
    str
        Such as "Ks" or "BP-RP".

    Raises
    ------
    InputError
        If `text` is neither a registered band nor the difference of two distinct ones.
    """
    parts = [find_band(part.strip()) or "" for part in text.split("-")]
    if not all(parts) or len(parts) > 2 or len(set(parts)) < len(parts):
        raise InputError(f"{text!r} is not a band or a colour such as B-V. {_format_band_advice(text)}")
    return "-".join(parts)


def _format_band_advice(text: str) -> str:
    """Return advice that lists the bands whose filter name matches an unknown part of `text`."""
    unknown = {part.strip().lower() for part in text.split("-") if not find_band(part.strip())}
    candidates = [name for name, band in BANDS.items() if band.filter.lower() in unknown]
    advice = "`clusterfit bands` lists the bands, and --filter adds one."
    return f"Is it {' or '.join(candidates)}? {advice}" if candidates else advice


def normalize_magnitude_system(text: object) -> str:
    """Return the element of `CATALOG_MAGNITUDE_SYSTEMS` that matches `text` in any case, or raise InputError."""
    for system in CATALOG_MAGNITUDE_SYSTEMS:
        if system.lower() == str(text).lower():
            return system
    expected = " or ".join(CATALOG_MAGNITUDE_SYSTEMS)
    raise InputError(f"magnitude_system (--magnitude-system) must be {expected}, got {text!r}.")


def parse_observable(observable: str) -> dict[str, int]:
    """Return the sign of each band in `observable`: "B-V" -> {"B": 1, "V": -1}."""
    return dict(zip(observable.split("-"), (1, -1), strict=False))


def list_bands(observables: Iterable[str]) -> list[str]:
    """List the distinct bands in `observables`, in order of first appearance."""
    return list(dict.fromkeys(band for name in observables for band in parse_observable(name)))


def build_sign_matrix(bands: Iterable[str], observables: Sequence[str]) -> list[list[int]]:
    """Return each band's coefficient (1, -1 or 0) in each observable, (n_bands, n_observables)."""
    return [[parse_observable(name).get(band, 0) for name in observables] for band in bands]


def format_math_label(observable: str) -> str:
    """Format `observable` as matplotlib mathtext, with the enclosing dollar signs."""
    return "$" + " - ".join(get_band(band).label for band in parse_observable(observable)) + "$"
