"""Learn the mean and the covariance of the default grid's systematic errors: learn_corrections.py DATA [--out FILE]

Each training cluster is fitted under wide priors on its corrections. Gaussian approximations of the likelihoods then
give the means, by least squares, and the standard deviations, by MacKay's (1992) updates. No published value is read.
"""

import argparse
import json
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.linalg import block_diag
from threadpoolctl import threadpool_limits

import clusterfit
from clusterfit.arrays import FloatArray
from clusterfit.grids.loading import load_grid
from clusterfit.inference.mode_search import search_modes
from clusterfit.inference.targets import TargetFactory
from clusterfit.membership.assessment import assess_membership
from clusterfit.model.building import compose_model
from clusterfit.model.correction_prior import (
    CORRECTION_PRIOR_PATH,
    CorrectionPrior,
    compute_temperature_response,
    compute_unit_covariances,
)
from clusterfit.model.terms.systematics import SHAPES
from clusterfit.photometry.bands import BANDS, list_bands
from clusterfit.settings import Settings

# The training set is every second cluster of the Gaia survey, and these. It excludes the held-out clusters.
MULTIBAND_CLUSTERS = (
    "Collinder_135",
    "Melotte_20",
    "Melotte_25",
    "NGC_1039",
    "NGC_188",
    "NGC_1960",
    "NGC_2516",
    "NGC_2632",
    "NGC_2682",
)
HELD_OUT_CLUSTERS = ("NGC_2168", "Melotte_22", "IC_2602", "NGC_2451A")
WIDE_PRIOR = CorrectionPrior(
    grid="",
    source="",
    means={},
    temperature_sigmas=[0.015, 0.03, 0.02, 0.04, 0.08, 0.12, 0.2, 0.04],
    gaia_sigmas=[2.5, 2.5, 2, 3, 5, 6, 8, 3],
    other_sigmas=[2, 1.5, 1.5, 2, 3, 4, 5, 2],
)
WIDE_SIGMAS = np.array([WIDE_PRIOR.temperature_sigmas, WIDE_PRIOR.gaia_sigmas, WIDE_PRIOR.other_sigmas])
MAX_BANDS_PER_FIT = 5  # with more, the features would average some of them
MIN_RELATIVE_PRECISION = 0.5  # of a direction's likelihood, relative to the wide prior's
DEGREES_OF_FREEDOM = 4  # a Student t over catalogs, so that one with its own defect does not set the sigmas
PRIOR_PSEUDOCOUNT = 8  # the wide sigmas count as this many clusters
ITERATION_COUNT = 12
# The prior must also cover a cluster that matches the grid. So this fraction of the mean is added to each sigma in
# quadrature, and the means of warm and hot stars, which are degenerate with reddening, stay within one sigma of zero.
MEAN_FRACTION_IN_SIGMA = 0.3

type TrainingCatalog = tuple[Any, list[str] | None]  # a table or a path, and the bands to fit


class GaussianLikelihood(NamedTuple):
    """exp(gradient @ x - x @ precision @ x / 2), where x is the flattened corrections (n_shapes, n_bands)."""

    bands: list[str]
    precision: FloatArray
    gradient: FloatArray


def approximate_likelihood(catalog: TrainingCatalog) -> GaussianLikelihood | None:
    """Return None if the catalog cannot be fitted or has no cluster."""
    source, bands = catalog
    settings = Settings().with_options(bands=bands)
    try:
        membership = assess_membership(clusterfit.read_catalog(source), settings)
    except clusterfit.InputError:  # the catalog has these bands only in colours with others
        return None
    if not membership.is_detected:
        return None
    with threadpool_limits(1):
        model = compose_model(membership, load_grid(settings.grid), settings, WIDE_PRIOR)
        model, (mode, *_) = search_modes(model, TargetFactory(), np.random.default_rng(0))
    # The first two corrections change luminosity and no colour.
    axes = [axis for axis, parameter in enumerate(model.space.free) if parameter.correction is not None][2:]
    colours = block_diag(*[model.features.projection[:, 1:]] * len(SHAPES))
    effects = np.array([model.space.free[axis].correction.ravel() for axis in axes]) @ colours
    to_parameters = np.linalg.solve(effects.T, colours.T)
    posterior = np.linalg.inv(np.linalg.inv(mode.precision)[np.ix_(axes, axes)])
    precision = to_parameters.T @ (posterior - np.diag(model.space.prior_scales[axes] ** -2.0)) @ to_parameters
    return GaussianLikelihood(model.features.bands, precision, to_parameters.T @ posterior @ mode.point[axes])


def list_training_catalogs(data_directory: Path) -> list[TrainingCatalog]:
    names = pd.read_csv(data_directory / "survey/reference.csv", usecols=["cluster"])["cluster"][::2]
    member_lists = dict(list(pd.read_parquet(data_directory / "survey/members.parquet").groupby("Cluster")))
    catalogs: list[TrainingCatalog] = [(member_lists[name], None) for name in names if name not in HELD_OUT_CLUSTERS]
    paths = (path for name in MULTIBAND_CLUSTERS for path in (data_directory / "multiband").glob(f"{name}__*"))
    for path in sorted(paths):
        bands = list_bands(clusterfit.read_catalog(path).photometry)
        # Every fit includes the bands that constrain the cluster best.
        reference = [b for b in bands if b in ("G", "BP", "RP")] or [b for b in bands if b in ("V", "B")]
        others, count = [band for band in bands if band not in reference], MAX_BANDS_PER_FIT - len(reference)
        catalogs += [(path, reference + others[start : start + count]) for start in range(0, len(others), count)]
    return catalogs


def remove_unconstrained_directions(fit: GaussianLikelihood) -> GaussianLikelihood:
    """Project out the directions that the stars barely constrain, along which the optimizer may stop anywhere."""
    factor = np.linalg.cholesky(block_diag(*WIDE_PRIOR.compute_covariance(fit.bands)))
    eigenvalues, eigenvectors = np.linalg.eigh(factor.T @ fit.precision @ factor)
    retained = eigenvectors[:, eigenvalues > MIN_RELATIVE_PRECISION]
    projector = np.linalg.solve(factor.T, retained @ retained.T @ factor.T)
    return GaussianLikelihood(fit.bands, projector @ fit.precision @ projector.T, projector @ fit.gradient)


def fit_hyperparameters(fits: list[GaussianLikelihood]) -> tuple[dict[str, FloatArray], FloatArray]:
    """Return each band's means (n_shapes,), and the temperature, Gaia and other sigmas (3, n_shapes)."""
    fits = [remove_unconstrained_directions(fit) for fit in fits]
    bands = sorted({band for fit in fits for band in fit.bands}, key=lambda band: BANDS[band].wavelength_um)
    indices_by_fit = [
        (np.arange(len(SHAPES))[:, None] * len(bands) + [bands.index(b) for b in fit.bands]).ravel() for fit in fits
    ]
    sigmas, robust_weights = WIDE_SIGMAS, np.ones(len(fits))
    for _ in range(ITERATION_COUNT):
        prior = replace(WIDE_PRIOR, temperature_sigmas=sigmas[0], gaia_sigmas=sigmas[1], other_sigmas=sigmas[2])
        # Each marginalizes over one fit's deviation from the mean.
        shrinkages = [
            np.linalg.inv(np.eye(len(f.gradient)) + f.precision @ block_diag(*prior.compute_covariance(f.bands)) / w)
            for f, w in zip(fits, robust_weights, strict=True)
        ]
        precision = np.linalg.inv(block_diag(*WIDE_PRIOR.compute_covariance(bands)))
        gradient = np.zeros(len(SHAPES) * len(bands))
        for fit, indices, shrinkage in zip(fits, indices_by_fit, shrinkages, strict=True):
            precision[np.ix_(indices, indices)] += shrinkage @ fit.precision
            gradient[indices] += shrinkage @ fit.gradient
        mean = np.linalg.solve(precision, gradient)
        total_squares = PRIOR_PSEUDOCOUNT * WIDE_SIGMAS**2
        total_counts = np.full(sigmas.shape, float(PRIOR_PSEUDOCOUNT))
        for index, (fit, indices, shrinkage) in enumerate(zip(fits, indices_by_fit, shrinkages, strict=True)):
            unit_covariances, band_count = compute_unit_covariances(fit.bands), len(fit.bands)
            variances = sigmas**2 / robust_weights[index]
            residual = (shrinkage @ (fit.gradient - fit.precision @ mean[indices])).reshape(-1, band_count)
            information = (shrinkage @ fit.precision).reshape(len(SHAPES), band_count, len(SHAPES), band_count)
            squares = variances**2 * np.einsum("sa,kab,sb->ks", residual, unit_covariances, residual)
            counts = variances * np.einsum("sasb,kab->ks", information, unit_covariances)  # effective parameters
            total_squares, total_counts = total_squares + robust_weights[index] * squares, total_counts + counts
            chi2 = (squares / sigmas**2).sum()
            robust_weights[index] = (DEGREES_OF_FREEDOM + counts.sum()) / (DEGREES_OF_FREEDOM + chi2)
        sigmas = np.sqrt(total_squares / total_counts)
    return dict(zip(bands, mean.reshape(len(SHAPES), -1).T, strict=True)), sigmas


def build_prior(means: dict[str, FloatArray], sigmas: FloatArray) -> CorrectionPrior:
    # Models are calibrated on the Sun. A temperature error common to all stars is degenerate with reddening, so its
    # fitted mean measures only the fits' bias toward A_V = 0, and is removed.
    responses = dict(zip(means, compute_temperature_response(list(means)), strict=True))
    common_error = (means["BP"] - means["RP"])[0] * np.eye(len(SHAPES))[0]
    means, sigmas = {band: mean - responses[band] * common_error for band, mean in means.items()}, sigmas.copy()
    sigmas[0, 0] = WIDE_SIGMAS[0, 0]
    sigmas[0] = np.hypot(sigmas[0], MEAN_FRACTION_IN_SIGMA * (means["BP"] - means["RP"]))
    shrinkage = np.minimum(sigmas[0] / (np.abs(means["BP"] - means["RP"]) + 1e-9), 1)
    shrinkage = np.where(np.isin(SHAPES, ("warm", "hot")), shrinkage, 1)
    source = (
        "Their prior was learned from Gaia's member lists of 165 open clusters, and from other bands in "
        f"{', '.join(MULTIBAND_CLUSTERS).replace('_', ' ')}."
    )
    relative_to_g = {band: (shrinkage * (mean - means["G"])).round(3).tolist() for band, mean in means.items()}
    return CorrectionPrior(load_grid("parsec").name, source, relative_to_g, *sigmas.round(3).tolist())


def format_prior(prior: CorrectionPrior) -> str:
    """Format as JSON, with one list on each line."""
    text = json.dumps(asdict(prior)).replace('], "', '],\n"').replace('}, "', '},\n"')
    return text.replace('"means": {', '\n"means": {\n')


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, default=CORRECTION_PRIOR_PATH, help="by default, the bundled prior")
    arguments = parser.parse_args()
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        fits = list(filter(None, pool.map(approximate_likelihood, list_training_catalogs(arguments.data))))
    text = format_prior(build_prior(*fit_hyperparameters(fits)))
    arguments.out.write_text(text + "\n")
    print(text)
