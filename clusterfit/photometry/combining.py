"""Linear combinations of observables."""

from collections.abc import Sequence

import numpy as np

from clusterfit.arrays import FloatArray
from clusterfit.photometry.bands import build_sign_matrix, list_bands


def solve_combination(target: str, observables: Sequence[str]) -> FloatArray | None:
    """Express a band or colour as a linear combination of others.

    Parameters
    ----------
    target : str
        The band or colour to express, such as "B".
    observables : sequence of str
        The available bands and colours, such as ["V", "B-V"].

    Returns
    -------
    ndarray of shape (n_observables,) or None
        The coefficients, or None if no combination equals `target`.
    """
    bands = list_bands([*observables, target])
    signs = np.array(build_sign_matrix(bands, observables), float)
    target_signs = np.ravel(build_sign_matrix(bands, [target]))
    coefficients = np.linalg.lstsq(signs, target_signs)[0].round(6)
    return coefficients if np.allclose(signs @ coefficients, target_signs) else None
