"""Reject inconsistent measurements and impute missing ones, with the catalog's own colour-colour relations.

No isochrone is used, so members and field stars are treated alike, and so are rival models.
"""

import numpy as np

from clusterfit.arrays import BoolArray, FloatArray
from clusterfit.order_statistics import compute_median

_STARS_PER_BIN, _MAX_STARS_PER_BIN, _MAX_BINS = 25, 400, 24  # of the running median
_MIN_SCATTER = 0.02  # mag about a relation
_REJECTION_SIGMAS, _REJECTION_MAG = 4.5, 0.1  # a measurement is rejected if it deviates by both
_EXTRAPOLATION_ERROR = 0.15  # mag for each magnitude past the outermost bin
_ITERATIONS = 4  # the first fits the relations, and each of the rest may reject one band of a star
_MAX_SORTED_STARS = 100_000  # far more than the bins use
# mag added to the scatter of colour at a given magnitude: at first, and once the relations are fitted
_INITIAL_COLOUR_SIGMA, _MIN_COLOUR_SIGMA = 3, 0.05


def reject_and_impute(
    values: FloatArray, variances: FloatArray, achromatic: FloatArray, colour: FloatArray
) -> tuple[FloatArray, FloatArray, BoolArray]:
    """Replace missing and rejected measurements by their predictions from the star's others.

    Each star is fitted with a magnitude and a colour. Its magnitude also predicts its colour, through an extra
    pseudo-observable, which identifies the bad one among three bands.

    Parameters
    ----------
    values, variances : (n_stars, n_observables)
        In mag, with NaN for a missing value.
    achromatic, colour : (n_observables,)
        The observables' changes for a fainter star and for a redder one.

    Returns
    -------
    values, variances, is_valid : (n_stars, n_observables)
        `is_valid` marks what was measured and not rejected.
    """
    star_count, observable_count = values.shape
    is_valid = np.column_stack([np.isfinite(values), np.ones(star_count, bool)])
    measured, noise = np.pad(np.nan_to_num(values), [(0, 0), (0, 1)]), np.pad(variances, [(0, 0), (0, 1)])
    design = np.column_stack([np.r_[achromatic, 0], np.r_[colour, 1]])
    coefficients = np.column_stack([values[:, 0], np.zeros(star_count)])
    for iteration in range(-1, _ITERATIONS):
        residuals, (scatters, extrapolation_errors) = measured - coefficients @ design.T, np.empty((2, *measured.shape))
        for column, rows in enumerate(is_valid.T):
            predictor = coefficients[:, 0 if column == observable_count else 1]
            median, scatters[:, column], extrapolation_errors[:, column] = _compute_running_median(
                predictor, residuals[:, column], rows, is_constant=iteration < 0
            )
            residuals[:, column] -= median
        sigmas = np.hypot(scatters, extrapolation_errors)
        sigmas[:, -1] = 2 * sigmas[:, -1] + (_INITIAL_COLOUR_SIGMA if iteration < 0 else _MIN_COLOUR_SIGMA)
        total_variances = np.maximum(sigmas**2, noise + _MIN_SCATTER**2)
        update, fit_variances = _solve_least_squares(design, residuals, is_valid / total_variances)
        if iteration > 0 and observable_count > 2:
            leverage_complement = (1 - fit_variances / total_variances).clip(0.02)
            deviations = np.abs((residuals - update @ design.T) / leverage_complement)  # leave-one-out
            scores = (
                deviations * np.sqrt(leverage_complement / total_variances) * is_valid * (deviations > _REJECTION_MAG)
            )
            stars = np.flatnonzero((scores.max(axis=1) > _REJECTION_SIGMAS) & (is_valid[:, :-1].sum(axis=1) > 2))
            is_valid[stars, scores[stars].argmax(axis=1)] = False
            update, fit_variances = _solve_least_squares(design, residuals, is_valid / total_variances)
        coefficients += update
    predicted = measured - residuals + update @ design.T
    if observable_count > 3:  # with fewer, the scatter cannot be attributed to one band
        noise = np.maximum(noise, scatters**2 - _MIN_SCATTER**2)
    imputed, noise = np.where(is_valid, measured, predicted), np.where(is_valid, noise, sigmas**2 + fit_variances)
    return imputed[:, :-1], noise[:, :-1], is_valid[:, :-1]


def _compute_running_median(
    x: FloatArray, y: FloatArray, is_valid: BoolArray, is_constant: bool
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return, at every `x`, the median of the valid `y`, their robust scatter about it, and its extrapolation error."""
    order = np.flatnonzero(is_valid)[:: np.count_nonzero(is_valid) // _MAX_SORTED_STARS + 1]
    order = order[np.argsort(x[order], kind="stable")]
    if not len(order):
        return np.zeros(len(x)), np.ones(len(x)), np.zeros(len(x))
    bin_count = 1 if is_constant else int(np.clip(len(order) // _STARS_PER_BIN, 1, _MAX_BINS))
    size = min(len(order) // bin_count, _MAX_STARS_PER_BIN)
    rows = order[np.linspace(0, len(order) - 1, bin_count * size).round().astype(int)].reshape(bin_count, size)
    centres = compute_median(x[rows])
    median = np.interp(x, centres, compute_median(y[rows]))
    scatter = np.interp(x, centres, 1.4826 * compute_median(np.abs(y[rows] - median[rows])))
    return median, scatter, (not is_constant) * _EXTRAPOLATION_ERROR * np.abs(x - x.clip(centres[0], centres[-1]))


def _solve_least_squares(
    design: FloatArray, residuals: FloatArray, weights: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return each star's two coefficients, and the variance of its fitted value of each observable."""
    products = (design[:, :, None] * design[:, None]).reshape(len(design), -1)
    a, b, _, c = (weights @ products + [1e-3, 0, 0, 1e-3]).T
    inverse = np.column_stack([c, -b, -b, a]) / (a * c - b * b)[:, None]
    return np.einsum("nij,nj->ni", inverse.reshape(-1, 2, 2), (weights * residuals) @ design), inverse @ products.T
