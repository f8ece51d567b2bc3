"""Gaia's band names by data release, and its published uncertainties, for catalogs that lack their own.

The curves are those of Gaia's science performance pages, as PyGaia 3.2.2 (Gaia DPAC) gives them. DR4's are
its predictions. DR2 has none, and takes DR3's.
"""

import re

import numpy as np

from clusterfit.arrays import FloatArray

BANDS = ("G", "BP", "RP")
BAND_SUFFIXES = {2: "_dr2", 3: "", 4: "_dr4"}  # by data release
DEFAULT_RELEASE = 3
TWO_PARAMETERS, FIVE_PARAMETERS, SIX_PARAMETERS = 3, 31, 95  # values of astrometric_params_solved
MAG_PER_RELATIVE_FLUX = 2.5 / np.log(10)

_NODE_MAGNITUDES = np.arange(5, 22, 2)  # mag; the nodes of the photometric curves
_DR3_ERRORS_MMAG = {
    "G": [0.72, 0.16, 0.16, 0.17, 0.19, 0.27, 0.74, 2.4, 9.4],
    "BP": [0.68, 0.67, 0.44, 0.47, 0.62, 1.3, 4.5, 21, 94],
    "RP": [1.4, 0.51, 0.28, 0.34, 0.51, 1.6, 6.9, 32, 110],
}
# Photometric errors fall as the square root of the number of observations.
_DR4_OBSERVATION_RATIOS = {"G": 620 / 351, "BP": 70 / 40, "RP": 70 / 40}
_DR4_PARALLAX_ERROR_SCALE = 0.749
_DR3_ERROR_RATIOS = {"parallax": 1.0, "pmra": 1.03, "pmdec": 0.89}
_DR4_ERROR_RATIOS = {"parallax": 1.0, "pmra": 0.58, "pmdec": 0.50}


def estimate_magnitude_error(band: str, magnitudes: FloatArray, release: int) -> FloatArray:
    """Return the typical error (mag) of `band`, one of `BANDS`, at `magnitudes` in the same band."""
    errors = np.exp(np.interp(magnitudes, _NODE_MAGNITUDES, np.log(_DR3_ERRORS_MMAG[band]))) / 1000
    return errors / np.sqrt(_DR4_OBSERVATION_RATIOS[band]) if release == 4 else errors


def estimate_parallax_error(g: FloatArray, release: int) -> FloatArray:
    """Return the sky-averaged parallax error (mas) at the G magnitudes `g`."""
    z = 10 ** (0.4 * (np.maximum(g, 13) - 15))
    return np.sqrt(40 + 800 * z + 30 * z**2) / 1000 * (_DR4_PARALLAX_ERROR_SCALE if release == 4 else 1)


def get_error_ratio(role: str, release: int) -> float:
    """Return the error of `role` (parallax, pmra or pmdec) over the parallax error, per year if a motion."""
    return (_DR4_ERROR_RATIOS if release == 4 else _DR3_ERROR_RATIOS)[role]


def strip_release(observable: str) -> str:
    """Remove the release from a band or colour: "BP_dr2-RP_dr2" -> "BP-RP"."""
    return re.sub(r"\b(G|BP|RP)_dr[24]\b", r"\1", observable)


def get_release(band: str) -> int | None:
    """Return the data release of a Gaia band, or None for any other band."""
    base = strip_release(band)
    matches = (release for release, suffix in BAND_SUFFIXES.items() if band == base + suffix)
    return next(matches) if base in BANDS else None


def estimate_magnitude(band: str, values: dict[str, FloatArray], row_count: int) -> FloatArray:
    """Return `band`, one of `BANDS`, from the observables in `values`.

    Where it is missing it is approximated from the others: G lies about midway between BP and RP.
    """
    values = {strip_release(name): magnitudes for name, magnitudes in values.items()}
    colour_terms = {"BP": 0.5, "G": 0.0, "RP": -0.5}
    colour = np.nan_to_num(values.get("BP-RP", np.ones(row_count)), nan=1.0)
    magnitudes = values.get(band, np.full(row_count, np.nan))
    for other in filter(values.__contains__, BANDS):
        estimate = values[other] + (colour_terms[band] - colour_terms[other]) * colour
        magnitudes = np.where(np.isnan(magnitudes), estimate, magnitudes)
    return magnitudes


def compute_bp_rp(values: dict[str, FloatArray], row_count: int) -> FloatArray:
    """Return BP-RP from the observables in `values`, with NaN where it is missing."""
    values = {strip_release(name): magnitudes for name, magnitudes in values.items()}
    if {"BP", "RP"} <= values.keys():
        return values["BP"] - values["RP"]
    return values.get("BP-RP", np.full(row_count, np.nan))
