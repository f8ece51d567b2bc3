"""A star's extinction in a band as a function of A_V and R_V: A_band = coefficients @ extinction_basis.

A_V is the extinction at 0.55 micron, which is also the Sun's in V. E(B-V) is nominal: A_V / R_V.
"""

import numpy as np
from numpy.typing import ArrayLike

from clusterfit.arrays import FloatArray
from clusterfit.errors import InputError

DEFAULT_RV = 3.1  # the Galactic mean (Cardelli et al. 1989), about which the curve is linear in 1 / R_V
RV_RANGE = (2.3, 5.5)  # Gordon et al. 2023 give their curve for 2.3 to 5.6
MAX_AV = 20.0  # mag; the upper limit of the coefficients' fit
TERM_COUNT = 5
_SATURATION_AV, _CROSS_TERM_AV, _SATURATION_PER_STEEPNESS = 32.0, 17.5, 1.35  # fitted; see `extinction_basis`


def check_rv(rv: float) -> None:
    """Raise InputError unless `rv` is within `RV_RANGE`."""
    low, high = RV_RANGE
    if not low <= rv <= high:
        raise InputError(f"rv or --rv must be from {low} to {high}, where the extinction curve is valid, got {rv:g}.")


def extinction_basis(av: ArrayLike, rv: ArrayLike = DEFAULT_RV) -> FloatArray:
    """Evaluate the five basis functions of A_V and R_V whose linear combination gives the extinction in a band.

    Parameters
    ----------
    av : array_like
        A_V, in mag. The coefficients are fitted from 0 to 20.
    rv : array_like, default 3.1
        R_V, which must broadcast with `av`. The coefficients are fitted from 2.3 to 5.5.

    Returns
    -------
    ndarray, shape (..., 5)
        The basis functions in mag, after the broadcast shape of `av` and `rv`. All are zero at `av` = 0.

    Notes
    -----
    With s = 3.1 / R_V - 1 and b = A_V / (A_V + 32), the functions are::

        A_V * [1, b, b^2 (1 + 1.35 s), s, s A_V / (A_V + 17.5)]

    Extinction shifts a broad band's effective wavelength to the red, where it is weaker, so A_band grows more slowly
    than A_V. The first three terms describe that at R_V = 3.1, where the last two vanish.

    The three constants minimise the largest error over broad optical and infrared bands, stars of 3,000 to 30,000 K,
    and the ranges above. docs/bands.md gives that error.
    """
    av, steepness = np.broadcast_arrays(np.asarray(av, float), DEFAULT_RV / np.asarray(rv, float) - 1)
    saturation = av / (av + _SATURATION_AV)
    quadratic_term = saturation**2 * (1 + _SATURATION_PER_STEEPNESS * steepness)
    cross_term = steepness * av / (av + _CROSS_TERM_AV)
    return av[..., None] * np.stack([np.ones_like(av), saturation, quadratic_term, steepness, cross_term], axis=-1)
