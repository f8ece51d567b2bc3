"""Magnitude-dependent tempering of the likelihood.

Stars of one magnitude share the error that remains in the corrected isochrone and in its luminosity function, so
hundreds of M dwarfs must not outweigh the turn-off. The weights come from the stars' magnitudes alone, before any fit,
so that every mode and every grid is judged by the same likelihood.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from clusterfit.arrays import FloatArray
from clusterfit.kernel.deferred import mark_jitable

CHEBYSHEV_ORDER = 4
_MAX_WEIGHT_PER_MAG = 20.0  # the mean colour of this many stars is as precise as the corrected isochrone
_BANDWIDTH, _BIN_COUNT = 0.5, 60  # of the smoothed luminosity function; mag


@mark_jitable
def evaluate_chebyshev_basis(t: Any) -> Any:
    """Return T_1 to T_4 of 1 - 2 smoothstep(t), which are flat at t = 0 and 1."""
    x = 1 - t * t * (6 - 4 * t)
    second = 2 * x * x - 1
    return x, second, x * (2 * second - 1), 2 * second * second - 1


@mark_jitable
def differentiate_chebyshev_basis(t: Any) -> Any:
    x, dx = evaluate_chebyshev_basis(t)[0], -12 * t * (1 - t)
    return dx, dx * 4 * x, dx * (12 * x * x - 3), dx * x * (32 * x * x - 16)


def _build_basis(bright_limit: float, faint_limit: float, magnitudes: FloatArray) -> FloatArray:
    return np.array(evaluate_chebyshev_basis(((magnitudes - bright_limit) / (faint_limit - bright_limit)).clip(0, 1)))


@dataclass(frozen=True, eq=False)
class LikelihoodTempering:
    """ln(weight) as a series in the completeness's basis, which lets the likelihood's normalization include it."""

    bright_limit: float
    faint_limit: float
    intercept: float
    coefficients: FloatArray

    def evaluate_series(self, magnitudes: FloatArray) -> FloatArray:
        """Return the weights before clipping. They may slightly exceed 1."""
        return np.exp(
            self.intercept + self.coefficients @ _build_basis(self.bright_limit, self.faint_limit, magnitudes)
        )

    def compute_weights(self, magnitudes: FloatArray) -> FloatArray:
        return np.minimum(self.evaluate_series(magnitudes), 1)


def fit_tempering(
    magnitudes: FloatArray, priors: FloatArray, bright_limit: float, faint_limit: float
) -> LikelihoodTempering:
    """Fit weights that cap the stars per magnitude. Possible members count too: the field is no more exact."""
    counts, edges = np.histogram(magnitudes, _BIN_COUNT, (bright_limit, faint_limit), weights=np.sqrt(priors))
    centres = (edges[1:] + edges[:-1]) / 2
    kernel = np.exp(-0.5 * ((centres[:, None] - centres) / _BANDWIDTH) ** 2)
    stars_per_mag = kernel @ counts / kernel.sum(axis=1) / (edges[1] - edges[0])
    log_weights = -np.log(np.maximum(stars_per_mag / _MAX_WEIGHT_PER_MAG, 1))
    design = np.column_stack([np.ones(_BIN_COUNT), *_build_basis(bright_limit, faint_limit, centres)])
    intercept, *coefficients = np.linalg.lstsq(design, log_weights)[0]
    return LikelihoodTempering(bright_limit, faint_limit, float(intercept), np.array(coefficients))
