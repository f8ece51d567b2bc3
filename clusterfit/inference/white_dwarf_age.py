"""An independent age from the white dwarfs' colours: in an older cluster they are less massive and larger."""

from collections.abc import Mapping

import numpy as np

from clusterfit.arrays import FloatArray
from clusterfit.gaussian_mixture import GaussianMixture
from clusterfit.model.model import Model
from clusterfit.model.stellar_classes import build_white_dwarf_model

_LOGAGES = np.arange(7.7, 10.15, 0.05)
_AV_NODES = np.linspace(-3, 3, 13)  # in sigma
_COLOUR_ERROR_AS_AV = 0.05  # mag: the zero points and the isochrone's corrections, which are degenerate with A_V
_MIN_MAGNITUDE_DENSITY = 0.03  # per mag; penalizes an age that has no white dwarfs as faint as those observed
_OUTLIER_FRACTION = 0.1  # of white dwarfs, such as those with helium atmospheres or from mergers
_IFMR_ERROR = 0.1  # dex in age, from the initial-final mass relation
_DRAW_COUNT = 1000


def draw_white_dwarf_ages(
    model: Model,
    values: Mapping[str, float],
    probabilities: FloatArray,
    reddening: FloatArray,
    av_error: float,
    rng: np.random.Generator,
) -> FloatArray | None:
    """Draw log ages from the stars whose white-dwarf `probabilities` exceed 0.5, or return None if there are none.

    `reddening` (n_bands,) is per magnitude of A_V. The stars share `av_error`, to which their colours are sensitive.
    """
    if not (is_selected := probabilities > 0.5).any():
        return None
    logages = _LOGAGES[(model.grid.logage[0] < _LOGAGES) & (model.grid.logage[-1] > _LOGAGES)]
    shifts = np.outer(_AV_NODES * np.hypot(av_error, _COLOUR_ERROR_AS_AV), reddening @ model.features.projection)
    stars, noise = model.features.values[is_selected], model.features.covariances[is_selected]
    densities = np.zeros((len(logages), len(shifts), len(stars)))
    for logage, density in zip(logages, densities, strict=True):
        if white_dwarfs := build_white_dwarf_model(model, {**values, "logage": logage}):
            for star, is_measured in enumerate(np.isfinite(stars)):
                mixture, covariances = white_dwarfs.density, white_dwarfs.density.covariances + noise[star]
                joint, marginal = (
                    GaussianMixture(
                        mixture.weights + 1e-30, mixture.means[:, axes], covariances[:, axes][:, :, axes]
                    ).compute_log_density((stars[star] - shifts)[:, axes])
                    for axes in (is_measured, [0])
                )
                density[:, star] = np.exp(joint) / (np.exp(marginal) + _MIN_MAGNITUDE_DENSITY)
    if not densities.any():
        return None
    log_likelihoods = np.log(densities / (densities.max(axis=(0, 1)) + 1e-300) + _OUTLIER_FRACTION).sum(axis=2)
    posterior = np.exp(log_likelihoods - log_likelihoods.max()) @ np.exp(-0.5 * _AV_NODES**2)
    return rng.normal(rng.choice(logages, _DRAW_COUNT, p=posterior / posterior.sum()), _IFMR_ERROR)
