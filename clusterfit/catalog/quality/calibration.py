"""Published corrections to survey photometry, which the archives leave to their users.

The saturation curves are from Evans et al. 2018 for DR2, and from Riello et al. 2021 for EDR3 and DR3. Both are in
Gaia's documentation, under "Saturation correction".

EDR3's factor on the G flux of two- and six-parameter solutions is a polynomial in BP-RP (Riello et al. 2021), with
one set of coefficients for G from 13 to 16 and another for fainter stars. DR3's photometry includes it.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
from numpy.polynomial.polynomial import polyval

from clusterfit.arrays import BoolArray, FloatArray
from clusterfit.catalog import gaia
from clusterfit.photometry.bands import list_bands, parse_observable


class _SaturationCurve(NamedTuple):
    """Corrected minus published magnitude, as a polynomial in the published magnitude of `argument`."""

    argument: str
    faint_limit: float  # mag
    coefficients: tuple[float, ...]  # from the constant term up


_SATURATION_BRIGHT_LIMIT = 2.0  # mag; no curve was measured on brighter stars
_SATURATION_CURVES = {  # by release and band; G comes first, because BP's correction depends on it
    2: {
        "G": _SaturationCurve("G", 6.0, (-0.047344, 0.16405, -0.046799, 0.0035015)),
        "BP": _SaturationCurve("G", 4.0, (-2.0384, 0.95282, -0.11018)),
        "RP": _SaturationCurve("RP", 3.5, (-13.946, 13.239, -4.23, 0.4532)),
    },
    3: {
        "G": _SaturationCurve("G", 8.0, (-0.09892, 0.059, -0.009775, 0.0004934)),
        "BP": _SaturationCurve("G", 3.94, (-0.9921, -0.02598, 0.1833, -0.02862)),
        "RP": _SaturationCurve("RP", 3.45, (-14.94, 14.41, -4.657, 0.503)),
    },
}
_EDR3_BRIGHT_LIMIT, _EDR3_BREAK, _EDR3_COLOUR_RANGE = 13.0, 16.0, (0.25, 3.0)  # mag
_EDR3_BRIGHT_FACTOR = (1.00876, -0.02540, 0.01747, -0.00277)
_EDR3_FAINT_FACTOR = (1.00525, -0.02323, 0.01740, -0.00253)
# AB minus SDSS magnitude, from SDSS's documentation on flux calibration. g, r and i are AB within 0.01 mag.
_SDSS_AB_OFFSETS = {"u_sdss": -0.04, "z_sdss": 0.02}
_NOTES = {
    "gaia_dr2_saturation": "Gaia DR2's saturation correction (Evans et al. 2018)",
    "gaia_dr3_saturation": "Gaia's saturation correction (Riello et al. 2021)",
    "gaia_edr3_g": "EDR3's correction of G for two- and six-parameter solutions (Riello et al. 2021)",
    "sdss_ab": "The offset from SDSS to AB magnitudes (-0.04 mag in u, +0.02 mag in z)",
}


def calibrate_photometry(
    values: dict[str, FloatArray], needs_edr3_correction: BoolArray, notes: list[str]
) -> tuple[dict[str, FloatArray], dict[str, list[str]]]:
    """Apply the published corrections to the bands and colours in `values`, each (n_rows,) in mag.

    `needs_edr3_correction` (n_rows,) marks the rows whose G is EDR3's, from no five-parameter solution.
    Returns the corrected values and by correction the observables that it changed. Each adds a note.
    """
    corrected, applied = dict(values), dict[str, list[str]]()
    for correction, offsets in _iter_corrections(values, needs_edr3_correction):
        is_changed = np.zeros(len(needs_edr3_correction), bool)
        for name in values:
            offset = sum(sign * offsets.get(band, 0.0) for band, sign in parse_observable(name).items())
            corrected[name] = corrected[name] + offset
            if (is_offset := np.isfinite(values[name]) & (offset != 0)).any():
                applied.setdefault(correction, []).append(name)
                is_changed |= is_offset
        if count := int(is_changed.sum()):
            notes.append(f"{_NOTES[correction]} was applied to {count:,} star{'s' * (count > 1)}.")
    return corrected, applied


def remove_calibration(magnitudes: dict[str, FloatArray]) -> dict[str, FloatArray]:
    """Convert true magnitudes to those that Gaia and SDSS publish. This inverts `calibrate_photometry`.

    Parameters
    ----------
    magnitudes : dict of str to ndarray, shape (n_stars,)
        True magnitudes by band.

    Returns
    -------
    dict of str to ndarray, shape (n_stars,)
        The magnitudes with Gaia's saturation and SDSS's offsets from AB.
    """
    published = {band: values - _SDSS_AB_OFFSETS.get(band, 0.0) for band, values in magnitudes.items()}
    for release, curves in _SATURATION_CURVES.items():
        names = {base: base + gaia.BAND_SUFFIXES[release] for base in curves}
        for base, curve in curves.items():
            if (true := magnitudes.get(names[base])) is None:
                continue
            if curve.argument == base:
                nodes = np.linspace(_SATURATION_BRIGHT_LIMIT, curve.faint_limit, 1000)
                offsets = polyval(nodes, curve.coefficients)
                offset = np.interp(true, nodes + offsets, offsets, left=0, right=0)
            else:
                offset = _evaluate_saturation(curve, _select_release(published, release), len(true))
            published[names[base]] = true - offset
    return published


def _iter_corrections(
    values: dict[str, FloatArray], needs_edr3_correction: BoolArray
) -> Iterator[tuple[str, Mapping[str, FloatArray | float]]]:
    """Yield each correction's name, and by band what it adds (mag)."""
    row_count = len(needs_edr3_correction)
    for release, curves in _SATURATION_CURVES.items():
        if release_values := _select_release(values, release):
            suffix = gaia.BAND_SUFFIXES[release]
            offsets = {base + suffix: _evaluate_saturation(curves[base], release_values, row_count) for base in curves}
            yield f"gaia_dr{release}_saturation", offsets
    if needs_edr3_correction.any():
        yield "gaia_edr3_g", {"G": needs_edr3_correction * _compute_edr3_offset(values, row_count)}
    if _SDSS_AB_OFFSETS.keys() & list_bands(values):
        yield "sdss_ab", dict(_SDSS_AB_OFFSETS)


def _select_release(values: dict[str, FloatArray], release: int) -> dict[str, FloatArray]:
    return {name: value for name, value in values.items() if release in map(gaia.get_release, parse_observable(name))}


def _evaluate_saturation(curve: _SaturationCurve, values: dict[str, FloatArray], row_count: int) -> FloatArray:
    magnitudes = gaia.estimate_magnitude(curve.argument, values, row_count)
    is_in_range = (magnitudes > _SATURATION_BRIGHT_LIMIT) & (magnitudes < curve.faint_limit)
    return np.where(is_in_range, polyval(magnitudes, curve.coefficients), 0.0)


def _compute_edr3_offset(values: dict[str, FloatArray], row_count: int) -> FloatArray:
    g = gaia.estimate_magnitude("G", values, row_count)
    colour = gaia.compute_bp_rp(values, row_count).clip(*_EDR3_COLOUR_RANGE)
    factor = np.where(g > _EDR3_BREAK, polyval(colour, _EDR3_FAINT_FACTOR), polyval(colour, _EDR3_BRIGHT_FACTOR))
    return np.where((g >= _EDR3_BRIGHT_LIMIT) & np.isfinite(colour), -2.5 * np.log10(factor), 0.0)
