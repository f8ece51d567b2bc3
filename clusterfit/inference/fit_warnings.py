"""Warnings about a posterior: non-convergence, multimodality, bounds, and weak constraints."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from clusterfit.arrays import FloatArray
from clusterfit.inference.predictive import PosteriorPredictiveCheck
from clusterfit.model.parameter_space import ParameterSpace
from clusterfit.model.parameters import Parameter
from clusterfit.model.terms.isochrone import GRID_PARAMETERS
from clusterfit.order_statistics import compute_median, compute_quantiles
from clusterfit.result.summary import MAIN_DESCRIPTIONS, Estimate, Status, describe_monitored, get_worst_diagnostics
from clusterfit.sampling import MAX_RHAT
from clusterfit.settings import Settings

_MIN_TURN_OFF_STARS = 1.5
_MAX_PRIOR_FRACTION = 0.9  # of the precision of [M/H]
_MIN_MODE_SEPARATION = 0.2  # dex or mag; the systematic error would merge closer modes
_MIN_MODE_PROBABILITY, _MAX_VALLEY_DENSITY = 0.05, 0.25  # the latter relative to the lower of the adjacent peaks
_BOUND_SIGMAS, _MAX_PROBABILITY_AT_BOUND = 0.3, 0.05  # a Gaussian that is cut 1 sigma from its mean has 0.08 there
# Empirical limits of an acceptable fit, as fractions of the members
_MAX_EXCESS_VARIATION, _MAX_OFF_ISOCHRONE, _MAX_BRIGHT_OFF_ISOCHRONE = 0.15, 0.35, 0.7


class FitWarning(NamedTuple):
    """A `flag` for programs, a `message` for users, and the `status` that it gives the fit."""

    flag: str
    message: str
    status: Status = "ok"


def report_failure(flag: str, message: str) -> FitWarning:
    """Return a warning that makes the fit's status `unreliable`."""
    return FitWarning(flag, message, "unreliable")


def report_non_detection(reason: str) -> FitWarning:
    return FitWarning("no_cluster", f"No cluster was found: {reason}.", "no_cluster")


def report_non_convergence(estimates: dict[str, Estimate], settings: Settings) -> FitWarning:
    message = "Nested sampling reached its limit on evaluations before it converged. Narrow the priors."
    if settings.sampler != "nested":
        ess, rhat = get_worst_diagnostics(estimates)
        message = (
            f"The chains did not converge in {settings.max_steps:,} steps. "
            f"Over {describe_monitored(estimates)}, the smallest ESS is {ess:.0f} "
            f"(needs {settings.min_ess}) and the largest R-hat is {rhat:.3f} (needs under {MAX_RHAT}). "
            "Raise --max-steps, or narrow the priors."
        )
    return FitWarning("not_converged", message, "not_converged")


def check_posterior(
    space: ParameterSpace, draws: dict[str, FloatArray], turn_off_stars: float, z_prior_fraction: float | None
) -> Iterator[FitWarning]:
    for parameter, bounds in zip(space.free, space.bounds.T, strict=True):
        if description := MAIN_DESCRIPTIONS.get(parameter.name):
            values = draws[parameter.name].ravel()
            yield from _check_bounds(parameter, values, bounds)
            if len(peaks := find_separate_peaks(values)) > 1 and peaks[-1][0] - peaks[0][0] >= _MIN_MODE_SEPARATION:
                listed = " and ".join(f"{value:.2f} ({probability:.0%})" for value, probability in peaks)
                yield FitWarning("several_modes", f"There are several solutions, with {description} near {listed}.")
    if (z_prior_fraction or 0) > _MAX_PRIOR_FRACTION:
        yield FitWarning("z_from_prior", "These stars barely constrain Z: its posterior is close to its prior.")
    if "logage" in space.names and turn_off_stars < _MIN_TURN_OFF_STARS:
        yield FitWarning("no_turn_off", "Hardly any member lies near the turn-off, so the age is weakly constrained.")


def check_goodness_of_fit(check: PosteriorPredictiveCheck, is_field: bool) -> Iterator[FitWarning]:
    """Warn of a poor fit. Positions overestimate faint stars' membership, so a raw field is judged by its brightest."""
    if check.p_value < 0.01 and check.misplaced > _MAX_EXCESS_VARIATION:
        problem = f"{check.misplaced:.0%} of the members have colours that the model does not predict"
    elif check.off_isochrone > _MAX_OFF_ISOCHRONE and not is_field:
        problem = f"{check.off_isochrone:.0%} of the most probable members lie off the isochrone"
    elif check.bright_off_isochrone > _MAX_BRIGHT_OFF_ISOCHRONE:
        problem = "most of the brightest members lie off the isochrone"
    else:
        return
    yield FitWarning("poor_fit", f"The fit is poor: {problem}. Inspect the colour-magnitude diagram.")


def _check_bounds(parameter: Parameter, values: FloatArray, bounds: FloatArray) -> Iterator[FitWarning]:
    for bound in bounds:
        is_physical = parameter.name == "av" and bound < 1e-9  # zero extinction is a valid result
        if (
            not is_physical
            and np.mean(np.abs(values - bound) < _BOUND_SIGMAS * values.std()) > _MAX_PROBABILITY_AT_BOUND
        ):
            is_grid_edge = parameter.name in GRID_PARAMETERS and np.isclose(bound, parameter.bounds).any()
            flag, limit = ("grid_edge", "edge of the grid") if is_grid_edge else ("prior_bound", "bound of its prior")
            message = (
                f"The posterior of {MAIN_DESCRIPTIONS[parameter.name]} is truncated by the {limit}, at {bound:.2f}."
            )
            yield FitWarning(flag, f"{message} The true value may lie beyond.")


def find_separate_peaks(values: FloatArray) -> list[tuple[float, float]]:
    """Return the median and probability of each part of a distribution that a deep minimum separates."""
    counts, edges = np.histogram(values, 60, range=tuple(compute_quantiles(values, [0.005, 0.995])))
    smoothed = np.convolve(counts, np.hanning(9), "same")
    envelope = np.minimum(np.maximum.accumulate(smoothed), np.maximum.accumulate(smoothed[::-1])[::-1])
    labels = np.searchsorted(edges[1:][smoothed < _MAX_VALLEY_DENSITY * envelope], values)
    probabilities = np.bincount(labels) / len(values)
    return [
        (float(compute_median(values[labels == k])), float(probabilities[k]))
        for k in np.flatnonzero(probabilities > _MIN_MODE_PROBABILITY)
    ]
