"""Monotone cubic interpolation of an isochrone, whose knots are far apart wherever stars are few.

scipy's PchipInterpolator supports neither breaks nor many curves with different abscissae.
"""

import numpy as np

from clusterfit.arrays import FloatArray

POINTS_PER_SEGMENT = 5
_AXIS_SCALES = np.array([4.0, 1.0])  # of colour and magnitude in arc lengths: a diagram's typical aspect ratio


def interpolate_curve(knots: FloatArray) -> FloatArray:
    """Interpolate `knots` (..., n_knots, 2) to shape (..., POINTS_PER_SEGMENT * (n_knots - 1) + 1, 2).

    Each Hermite segment stays between its knots, so no hook or tip is overshot. NaNs remain as breaks.
    """
    chords = np.diff(knots, axis=-2)
    lengths = np.linalg.norm(chords * _AXIS_SCALES, axis=-1, keepdims=True) + 1e-9
    secants = chords / lengths
    before, after = secants[..., :-1, :], secants[..., 1:, :]
    # The harmonic mean of adjacent secants, which is zero at an extremum and NaN next to a break
    tangents = 2 * np.maximum(before * after, 0) / np.where(before + after == 0, 1, before + after)
    start_tangents = np.concatenate([secants[..., :1, :], np.where(np.isnan(tangents), after, tangents)], axis=-2)
    end_tangents = np.concatenate([np.where(np.isnan(tangents), before, tangents), secants[..., -1:, :]], axis=-2)
    t = np.arange(1, POINTS_PER_SEGMENT + 1)[:, None] / POINTS_PER_SEGMENT
    start_excess, end_excess = ((side * lengths - chords)[..., None, :] for side in (start_tangents, end_tangents))
    cubic_terms = t * (1 - t) * ((1 - t) * start_excess - t * end_excess)
    points = knots[..., :-1, None, :] + t * chords[..., None, :] + cubic_terms
    points[..., -1, :] = knots[..., 1:, :]
    return np.concatenate([knots[..., :1, :], points.reshape(*knots.shape[:-2], -1, 2)], axis=-2)
