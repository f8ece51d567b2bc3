"""`clusterfit.fit_population`: read the draws, divide out their priors, sample the line, and check the result."""

import math
from collections.abc import Sequence
from dataclasses import asdict, replace
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax

from clusterfit.arrays import FloatArray
from clusterfit.errors import InputError
from clusterfit.inference.estimates import compute_estimate
from clusterfit.sampling import diagnostics as chain_diagnostics
from clusterfit.surveys.population.diagnostics import collect_warnings, compute_diagnostics
from clusterfit.surveys.population.likelihood import PopulationLikelihood, Scale
from clusterfit.surveys.population.posterior import PRIOR_BOUND, infer_covariates, sample_line
from clusterfit.surveys.population.result import Axis, PopulationFit, describe_variable
from clusterfit.surveys.population.sample import PopulationSample, read_sample
from clusterfit.surveys.population.variables import Variable, WeightedDraws
from clusterfit.surveys.table import read_survey_table

_MAX_BIN_COUNT, _MIN_CLUSTERS_PER_BIN = 8, 10  # of the figure's binned means
_BIN_OFFSETS = np.sinh(np.linspace(-6, 6, 121)) * PRIOR_BOUND / np.sinh(6)  # standardized; finest near the line


def fit_population(
    directory: str | Path,
    y: str,
    x: str,
    *,
    x_range: Sequence[float] | None = None,
    exclude: str | Sequence[str] = (),
    seed: int = 0,
    out: str | Path | None = None,
) -> PopulationFit:
    """Fit a line with intrinsic scatter to a survey's clusters, with each cluster's own prior divided out.

    It reads the saved draws of the clusters whose status is ok, and refits none.

    Parameters
    ----------
    directory : str or Path
        The output directory of a finished survey.
    y : str
        A parameter, such as "mh", or its logarithm, as in "log10(observed_mass)".
    x : str
        Another parameter or any numeric column of clusters.ecsv, such as "R_GC", or its logarithm.
    x_range : (float, float), optional
        Use only the clusters whose median `x` is in this range.
    exclude : str or sequence of str
        The name of a cluster to leave out, or several.
    seed : int, default 0
        The random seed.
    out : str or Path, optional
        A directory in which to save the table and the figure.

    Returns
    -------
    PopulationFit
        Check its `status` before using its `parameters`.

    Raises
    ------
    InputError
        If `directory` holds no finished survey, an argument is invalid, or fewer than three clusters can be used.
    """
    if not (isinstance(seed, Integral) and seed >= 0):
        raise InputError(f"seed (--seed) must be a non-negative integer, got {seed!r}.")
    directory, x_variable, y_variable = Path(directory).expanduser(), Variable.from_text(x), Variable.from_text(y)
    frame, columns = read_survey_table(directory)
    excluded_names = [exclude] if isinstance(exclude, str) else list(exclude)
    sample = read_sample(directory, frame, x_variable, y_variable, _parse_range(x_range), excluded_names, seed)
    axes = describe_variable(x_variable, columns), describe_variable(y_variable, columns)
    population = _fit_sample(sample, *axes, np.random.default_rng(seed))
    if out is not None:
        population.save(out)
    return population


def _fit_sample(sample: PopulationSample, x_axis: Axis, y_axis: Axis, rng: np.random.Generator) -> PopulationFit:
    x = np.array([np.median(draws.values) for draws in sample.x])
    if np.allclose(x, x[0], rtol=1e-9, atol=0):
        raise InputError(f"x (--x) is {x[0]:g} for every cluster, so there is no slope to fit.")
    x_scale, y_scale = Scale.from_draws(sample.x), Scale.from_draws(sample.y)
    # The fitted scatter absorbs the typical systematic error, and a cluster keeps only its excess over that.
    systematic_error = float(np.median([draws.systematic_error for draws in sample.y]))
    y = [replace(d, systematic_error=max(d.systematic_error**2 - systematic_error**2, 0) ** 0.5) for d in sample.y]
    likelihood = PopulationLikelihood.from_draws(y, y_scale, infer_covariates(sample.x, x_scale))
    chains = sample_line(likelihood, rng)
    diagnostics = compute_diagnostics(likelihood, sample, chains)
    draws, parameters = _estimate_parameters(chains.points, x_scale, y_scale, systematic_error, rng)

    point = np.median(chains.points, axis=(0, 1))
    bins = _fit_bins(likelihood, point, x_scale.standardize_values(x))
    bins = bins * [x_scale.unit, y_scale.unit, y_scale.unit] + [x_scale.origin, y_scale.origin, 0]
    clusters = pd.DataFrame(list(map(_summarize_likelihood, y)), columns=["y", "y_lower", "y_upper"])
    clusters = pd.DataFrame({"cluster": sample.names, "x": x}).join(clusters).assign(ess=diagnostics.cluster_ess)
    residual_sigmas = np.array([_compute_residual_sigma(*pair, parameters) for pair in zip(sample.x, y, strict=True)])
    return PopulationFit(
        x=x_axis,
        y=y_axis,
        parameters=parameters,
        draws=draws,
        pivot=x_scale.origin,
        warnings_by_flag=collect_warnings(sample, chains, diagnostics, residual_sigmas),
        log_likelihood_variance=diagnostics.log_likelihood_variance,
        systematic_error=systematic_error,
        approximate_count=sum(a.is_approximate or b.is_approximate for a, b in zip(sample.x, y, strict=True)),
        excluded=sample.excluded,
        clusters=clusters,
        bins=bins,
    )


def _estimate_parameters(
    points: FloatArray, x_scale: Scale, y_scale: Scale, systematic_error: float, rng: np.random.Generator
) -> tuple[dict[str, FloatArray], dict[str, dict[str, Any]]]:
    """Convert the standardized `points` (n_chains, n_steps, 3) to draws and estimates in the variables' units.

    The data cannot tell how much of `systematic_error` differs between clusters, so that part has a uniform prior,
    up to the fitted scatter. The remainder is common to all clusters, and widens the intercept's total interval.
    """
    value, slope, scatter = np.moveaxis(points * y_scale.unit + [y_scale.origin, 0, 0], -1, 0)
    slope = slope / x_scale.unit
    independent_error = rng.random(scatter.shape) * np.minimum(scatter, systematic_error)
    common_offset = rng.normal(0, np.sqrt(systematic_error**2 - independent_error**2))
    draws = {"slope": slope, "intercept": value - slope * x_scale.origin, "value_at_pivot": value}
    draws |= {"intrinsic_scatter": np.sqrt(scatter**2 - independent_error**2), "total_scatter": scatter}
    ess, rhat = chain_diagnostics.compute_diagnostics(np.array(list(draws.values())))
    parameters = {}
    for index, (name, values) in enumerate(draws.items()):
        estimate = compute_estimate(values, values + common_offset * (name in ("intercept", "value_at_pivot")))
        # The offset is symmetric, so it would only add noise to the median.
        parameters[name] = asdict(estimate) | {"median": float(np.median(values))}
        parameters[name] |= {"ess": float(ess[index]), "rhat": float(rhat[index])}
    return draws, parameters


def _compute_residual_sigma(x: WeightedDraws, y: WeightedDraws, parameters: dict[str, dict[str, Any]]) -> float:
    """Return one cluster's offset from the line, in units of its errors and the scatter in quadrature."""
    intercept, slope, scatter = (parameters[name]["median"] for name in ("intercept", "slope", "total_scatter"))
    residuals = y.values - intercept - slope * x.values
    return float(residuals.mean() / np.sqrt(residuals.var() + y.systematic_error**2 + scatter**2))


def _parse_range(x_range: Any) -> tuple[float, float]:
    try:
        low, high = (-math.inf, math.inf) if x_range is None else map(float, x_range)
    except TypeError, ValueError:
        low = high = math.nan
    if not low < high:
        raise InputError(f"x_range (--x-range) must be two numbers, the lower first, got {x_range!r}.")
    return low, high


def _summarize_likelihood(draws: WeightedDraws) -> FloatArray:
    """Return the median, and the 16th and 84th percentiles, under a flat prior."""
    weights = softmax(-np.broadcast_to(draws.log_priors, draws.values.shape))
    return np.quantile(draws.values, [0.5, 0.16, 0.84], weights=weights, method="inverted_cdf")


def _fit_bins(likelihood: PopulationLikelihood, point: FloatArray, x: FloatArray) -> pd.DataFrame:
    """Refit the intercept of `point` in equally populated bins of `x`, and return their standardized means."""
    if (bin_count := min(len(x) // _MIN_CLUSTERS_PER_BIN, _MAX_BIN_COUNT)) < 2:
        return pd.DataFrame(columns=["x", "y", "y_error"], dtype=float)
    terms = np.array([likelihood.compute_cluster_terms(point + np.array([offset, 0, 0])) for offset in _BIN_OFFSETS])
    rows = []
    for indices in np.array_split(np.argsort(x), bin_count):
        probabilities = softmax(terms[:, indices].sum(axis=1) + np.log(np.gradient(_BIN_OFFSETS)))
        centre, offset = x[indices].mean(), probabilities @ _BIN_OFFSETS
        error = np.sqrt(probabilities @ (_BIN_OFFSETS - offset) ** 2)
        rows.append((centre, point[0] + point[1] * centre + offset, error))
    return pd.DataFrame(rows, columns=["x", "y", "y_error"])
