"""Registration of user-defined bands at run time, from transmission curves or passbands."""

import re
from pathlib import Path

import numpy as np

from clusterfit.arrays import FloatArray
from clusterfit.errors import InputError
from clusterfit.photometry import passbands
from clusterfit.photometry.band import Band, MagnitudeSystem
from clusterfit.photometry.bands import BANDS, find_band, make_user_band
from clusterfit.photometry.spectra import WAVELENGTHS_UM

PassbandDefinitions = dict[str, tuple[FloatArray, MagnitudeSystem, float]]  # name: passband, zero point, AB - Vega

_NAME_PATTERN = re.compile(r"[A-Za-z]\w*", re.ASCII)  # a band's name appears in colours, parameter names and labels
_MIN_CURVE_POINTS = 3
_MAX_OUTSIDE_FRACTION = 0.005  # of a curve's area beyond the model spectra; about equal to the error in mag
_SVO_ENERGY_COUNTER = "0"  # the value of DetectorType
_ZERO_POINT_PATTERN = re.compile(r"(?i)\bZP[_ ]?(VEGA|AB)\s*[=:]\s*([-+]?\d+\.?\d*)")
_ANGSTROMS_BY_UNIT = {r"angstr\w*|Å|AA|(?<=[(\[_])A": 1, r"nm|nanomet\w*": 10, r"[uµμ]m|micron\w*|micromet\w*": 1e4}
_MIN_UNLABELLED_ANGSTROMS = 3000  # the atmospheric cut-off; smaller wavelengths are as likely to be nm or micron
_FORMAT_ADVICE = (
    "Give SVO's VOTable, or wavelengths and transmissions in two columns under a line that names the unit: "
    "# wavelength in Angstroms, nm or micron."
)


def register_filter(name: str, path: str | Path, zero_point: MagnitudeSystem = "Vega") -> Band:
    """Register a transmission curve as a band of this process.

    The same name and curve may be registered again, as each worker process must.

    Parameters
    ----------
    name : str
        The band's name: a letter, then letters, digits or underscores.
    path : str or Path
        Two columns of wavelength and response per photon, or a VOTable from the SVO Filter Profile Service. Wavelengths
        are in Angstroms, unless the header names nm or micron.
    zero_point : {"Vega", "AB"}
        The band's magnitude system.

    Returns
    -------
    Band

    Raises
    ------
    InputError
        If the file is not a curve that the model spectra cover and resolve, or `name` is invalid or in use.
    """
    wavelength_um, response, ab_minus_vega = _read_curve(Path(path))
    passband = passbands.build_passband(wavelength_um, response)
    if not np.isfinite(passband).all():
        raise InputError(f"{path} is too narrow for the model spectra, whose wavelength bins are 0.7% wide.")
    return register_passband(name, passband, zero_point, ab_minus_vega)


def register_passband(
    name: str, passband: FloatArray, zero_point: MagnitudeSystem, ab_minus_vega: float | None = None
) -> Band:
    """Register a binned passband as a band of this process.

    Parameters
    ----------
    name : str
        The band's name: a letter, then letters, digits or underscores.
    passband : ndarray, shape (n_bins,)
        Weights on `WAVELENGTHS_UM` that sum to 1.
    zero_point : {"Vega", "AB"}
        The band's magnitude system.
    ab_minus_vega : float, optional
        In mag. By default, the value for which Vega has magnitude 0.

    Returns
    -------
    Band

    Raises
    ------
    InputError
        If `name` is invalid, or already has a different definition. Tables are cached by name, so a definition can
        never change.
    """
    if not _NAME_PATTERN.fullmatch(name):
        raise InputError(f"{name!r} is not a valid band name. Use a letter, then letters, digits or underscores.")
    offset = passbands.compute_ab_minus_vega(passband) if ab_minus_vega is None else ab_minus_vega
    band = make_user_band(name, round(passbands.compute_pivot_wavelength(passband), 3), zero_point, round(offset, 3))
    if existing_name := find_band(name):
        if BANDS[existing_name] != band or not np.array_equal(passbands.get_passband(existing_name), passband):
            raise InputError(f"There is already a band {existing_name}. Give the filter {name} another name.")
        return BANDS[existing_name]
    BANDS[name], passbands.REGISTERED_PASSBANDS[name] = band, passband
    return band


def get_registered_passbands() -> PassbandDefinitions:
    """Return this process's user-defined bands, for `register_passbands` in another process."""
    registered = passbands.REGISTERED_PASSBANDS.items()
    return {name: (passband, BANDS[name].zero_point, BANDS[name].ab_minus_vega) for name, passband in registered}


def register_passbands(definitions: PassbandDefinitions) -> None:
    """Register the bands that `get_registered_passbands` returned."""
    for name, definition in definitions.items():
        register_passband(name, *definition)


def _read_curve(path: Path) -> tuple[FloatArray, FloatArray, float | None]:
    """Read increasing wavelengths (micron), the response per photon, and AB - Vega (mag) if the file states it.

    A survey's Vega system need not give Vega magnitude 0: Gaia DR4's gives it 0.030 mag.
    """
    try:
        text = path.read_text(encoding="utf-8-sig", errors="replace")
        wavelengths, response, header = _read_votable_curve(path) if "<VOTABLE" in text else _parse_text_curve(text)
    except OSError as error:
        raise InputError(f"{path} could not be read ({error.strerror}).") from error
    except (ValueError, IndexError, KeyError) as error:
        raise InputError(f"{path} is not a transmission curve. {_FORMAT_ADVICE}") from error
    is_finite = np.isfinite(wavelengths).all() and np.isfinite(response).all()
    if not (is_finite and len(np.unique(wavelengths)) >= _MIN_CURVE_POINTS and response.max() > 0):
        raise InputError(f"{path} needs {_MIN_CURVE_POINTS} or more points, finite and not all zero. {_FORMAT_ADVICE}")
    unit_angstroms = _parse_wavelength_unit(header)
    angstroms = wavelengths * (unit_angstroms or 1)
    order = np.argsort(angstroms, kind="stable")
    wavelength_um, response = angstroms[order] / 1e4, response[order].clip(0)
    min_um, max_um = WAVELENGTHS_UM[[0, -1]]
    outside_response = response * ((wavelength_um < min_um) | (wavelength_um > max_um))
    if np.trapezoid(outside_response, wavelength_um) > _MAX_OUTSIDE_FRACTION * np.trapezoid(response, wavelength_um):
        coverage = f"{min_um * 1e4:,.0f} to {max_um * 1e4:,.0f} Angstroms"
        raise InputError(f"{path} transmits outside the model spectra's {coverage}. {_FORMAT_ADVICE}")
    if not unit_angstroms and (peak := 1e4 * wavelength_um[response.argmax()]) < _MIN_UNLABELLED_ANGSTROMS:
        raise InputError(f"{path} peaks at a wavelength of {peak:g}, and does not state the unit. {_FORMAT_ADVICE}")
    zero_points = {system.upper(): float(value) for system, value in _ZERO_POINT_PATTERN.findall(text)}
    return wavelength_um, response, zero_points["AB"] - zero_points["VEGA"] if len(zero_points) == 2 else None


def _parse_wavelength_unit(header: str) -> float | None:
    """Return the last unit that `header` names, in Angstroms. The unit of a number, as in "1.6 um", does not count."""
    positions = {
        match.start(): angstroms
        for pattern, angstroms in _ANGSTROMS_BY_UNIT.items()
        for match in re.finditer(rf"(?i)(?<![a-z\d])(?<!\d )(?:{pattern})(?![a-z])", header)
    }
    return positions[max(positions)] if positions else None


def _parse_text_curve(text: str) -> tuple[FloatArray, FloatArray, str]:
    """Parse wavelengths and responses from the first two columns. Also return the text above them."""
    lines = text.splitlines()
    rows = {index: fields for index, line in enumerate(lines) if (fields := _split_curve_row(line.split("#")[0]))}
    start = next((index for index, fields in rows.items() if re.match(r"[-+.\d]", fields[0])), len(lines))
    wavelengths, response = np.array([fields[:2] for index, fields in rows.items() if index >= start], float).T
    return wavelengths, response, "\n".join(lines[:start])


def _split_curve_row(line: str) -> list[str]:
    """Split `line` into fields. A comma is a decimal mark if whitespace or a semicolon separates the fields."""
    fields = re.findall(r'[^\s;,"]+(?:,[^\s;,"]+)*', line)
    return fields[0].split(",") if len(fields) == 1 else [field.replace(",", ".") for field in fields]


def _read_votable_curve(path: Path) -> tuple[FloatArray, FloatArray, str]:
    """Read wavelengths, responses per photon and the wavelength unit from SVO's VOTable."""
    from astropy.io import votable

    document = votable.parse(path, verify="ignore")
    table = document.get_first_table()
    wavelengths, response = (np.asarray(table.array[name], float) for name in ("Wavelength", "Transmission"))
    metadata = {item.name: str(getattr(item, "value", "")) for item in document.iter_fields_and_params()}
    if metadata.get("DetectorType") == _SVO_ENERGY_COUNTER:
        response = response / wavelengths
    return wavelengths, response, str(table.get_field_by_id_or_name("Wavelength").unit or "Angstrom")
