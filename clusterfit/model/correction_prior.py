"""The prior on the isochrones' systematic errors, which scripts/learn_corrections.py learns from many clusters."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from clusterfit.arrays import FloatArray
from clusterfit.catalog.gaia import strip_release
from clusterfit.model.knot_layout import SHAPE_COUNT
from clusterfit.photometry.bands import BANDS

CORRECTION_PRIOR_PATH = Path(__file__).with_suffix(".json")
_TREND_BANDWIDTH = 0.25  # in ln wavelength: about the spacing of broad bands
_TEMPERATURE_EXPONENT = -1.5  # of wavelength; a change of temperature moves blue bands more than Wien's law says


@dataclass(frozen=True)
class CorrectionPrior:
    """The mean and covariance of the corrections. Each list runs over the basis functions.

    Attributes
    ----------
    grid : str
        The grid that the means belong to.
    source : str
        A sentence that names the training data.
    means : dict
        By band, mag.
    temperature_sigmas : list of float
        In BP-RP (mag), of a temperature error, which moves all colours together.
    gaia_sigmas, other_sigmas : list of float
        In each band independently, in units of the band's zero-point error.
    """

    grid: str
    source: str
    means: dict[str, list[float]]
    temperature_sigmas: list[float]
    gaia_sigmas: list[float]
    other_sigmas: list[float]

    def compute_mean(self, grid: str, bands: Sequence[str]) -> FloatArray:
        """Return the mean, (n_shapes, n_bands). Gaia's releases share theirs; other unmeasured bands take the trend."""
        if grid != self.grid or not self.means:
            return np.zeros((SHAPE_COUNT, len(bands)))
        return np.transpose([self.means.get(strip_release(band)) or self._fit_trend(band) for band in bands])

    def _fit_trend(self, band: str) -> FloatArray:
        """Regress the means locally on ln wavelength. The trend is constant beyond the measured bands."""
        log_wavelengths = np.log([BANDS[measured].wavelength_um for measured in self.means])
        centre = np.clip(np.log(BANDS[band].wavelength_um), log_wavelengths.min(), log_wavelengths.max())
        offsets = log_wavelengths - centre
        weights = np.exp(-0.25 * (offsets / _TREND_BANDWIDTH) ** 2)
        design = np.column_stack([weights, weights * offsets])
        return np.linalg.lstsq(design, weights[:, None] * list(self.means.values()))[0][0]

    def compute_covariance(self, bands: Sequence[str]) -> FloatArray:
        """Return the covariance between bands, (n_shapes, n_bands, n_bands), in mag^2."""
        variances = np.square([self.temperature_sigmas, self.gaia_sigmas, self.other_sigmas])
        return np.einsum("ks,kab->sab", variances, compute_unit_covariances(bands))


@cache
def load_correction_prior() -> CorrectionPrior:
    return CorrectionPrior(**json.loads(CORRECTION_PRIOR_PATH.read_bytes()))


def compute_temperature_response(bands: Sequence[str]) -> FloatArray:
    """Return each band's response to a change of temperature that moves BP-RP by 1 mag."""
    response = np.array([BANDS[band].wavelength_um ** _TEMPERATURE_EXPONENT for band in ("BP", "RP", *bands)])
    return response[2:] / (response[0] - response[1])


def compute_unit_covariances(bands: Sequence[str]) -> FloatArray:
    """Return the covariances (3, n_bands, n_bands) of a unit temperature, Gaia and other-band error."""
    response = compute_temperature_response(bands)
    independent = np.diag([BANDS[band].zero_point_error ** 2 for band in bands])
    is_gaia = np.array([BANDS[band].is_gaia for band in bands])
    return np.array([np.outer(response, response), independent * is_gaia, independent * ~is_gaia])
