"""Medians, credible intervals and one-sided bounds from posterior draws."""

from dataclasses import replace
from typing import Literal

import numpy as np

from clusterfit.arrays import FloatArray
from clusterfit.model.parameter_space import ParameterSpace
from clusterfit.model.parameters import Parameter
from clusterfit.model.priors import tabulate_prior
from clusterfit.order_statistics import compute_quantiles
from clusterfit.photometry.extinction import DEFAULT_RV
from clusterfit.result.summary import Estimate, OneSidedBound
from clusterfit.sampling.diagnostics import compute_diagnostics

_PROBABILITIES, _PRIOR_PROBABILITIES = np.array([0.16, 0.5, 0.84]), np.array([0.01, 0.16, 0.84, 0.99])
# A side is unconstrained if the likelihood in the prior's outermost decile exceeds this fraction of its peak,
_MIN_TAIL_LIKELIHOOD = 0.35
_MIN_SIGMA_FOR_BOUND = {"logage": 0.3, "mh": 0.3, "distance_modulus": 0.5}  # and the posterior is this wide (dex, mag)


def compute_estimate(draws: FloatArray, total_draws: FloatArray | None = None, prior_fraction: float = 0.0) -> Estimate:
    """Summarize the model value's `draws`, and the `total_draws` that include systematic error.

    The default `prior_fraction` is that of a quantity with an unbounded, uniform prior.
    """
    low, median, high = lower, _, upper = compute_quantiles(draws, _PROBABILITIES).tolist()
    if total_draws is not None and not np.array_equal(total_draws, draws):
        low, median, high = compute_quantiles(total_draws, _PROBABILITIES).tolist()
    # A narrow prior constrains the true value, and would constrain the model value if the models were exact.
    err, err_total = min(upper - lower, high - low) / 2, (high - low) / 2
    return Estimate(
        median=median,
        lower=lower,
        upper=upper,
        err=err,
        lower_total=low,
        upper_total=high,
        err_total=err_total,
        prior_fraction=prior_fraction,
    )


def list_diagnosed(space: ParameterSpace, draws: dict[str, FloatArray]) -> list[str]:
    """List the quantities that have their own ESS and R-hat: the free parameters, and what R_V varies."""
    through_rv = [name for name in ("av", "ebv") if "av" in space.names or np.ptp(draws[name]) > 1e-12]
    return list(dict.fromkeys([*space.names, *through_rv]))


def compute_estimates(
    space: ParameterSpace, draws: dict[str, FloatArray], total_draws: dict[str, FloatArray], has_chains: bool
) -> dict[str, Estimate]:
    """Estimate every parameterization of every parameter, with convergence diagnostics if `has_chains`.

    A parameterization that is a function of its parameter alone has that parameter's diagnostics.
    """
    diagnosed = list_diagnosed(space, draws)
    diagnostics: dict[str, tuple[float | None, float | None]] = dict.fromkeys(diagnosed, (None, None))
    if has_chains:
        pairs = np.transpose(compute_diagnostics(np.array([draws[name] for name in diagnosed]))).tolist()
        diagnostics = dict(zip(diagnosed, map(tuple, pairs), strict=True))
    estimates = {}
    for parameter in space.parameters:
        is_sampled = has_chains and parameter.name in space.names
        side = _find_bounded_side(space, parameter.name, total_draws[parameter.name]) if is_sampled else None
        prior_fraction = (
            compute_prior_fraction(parameter, _recover_coordinates(space, parameter, total_draws))
            if is_sampled
            else 1.0
        )
        for name in (transform.name for transform in parameter.parameterizations):
            estimate = compute_estimate(draws[name], total_draws[name], prior_fraction)
            source = name if name == "ebv" else parameter.name
            bound = side and OneSidedBound(side, float(np.percentile(total_draws[name], 95 if side == "upper" else 5)))
            if source in diagnostics:
                ess, rhat = diagnostics[source]
                estimates[name] = replace(estimate, ess=ess, rhat=rhat, limit=bound)
            else:
                estimates[name] = replace(estimate, fixed=True)
    return estimates


def _find_bounded_side(space: ParameterSpace, name: str, values: FloatArray) -> Literal["upper", "lower"] | None:
    """Return the side on which the data bound the parameter, if they bound it on one side only."""
    if name not in _MIN_SIGMA_FOR_BOUND or values.std() < _MIN_SIGMA_FOR_BOUND[name]:
        return None
    counts = np.histogram(values, space[name].density.compute_quantiles(np.linspace(0, 1, 11)))[0]
    is_open_below, is_open_above = counts[[0, -1]] > _MIN_TAIL_LIKELIHOOD * counts.max()
    return None if is_open_below == is_open_above else "upper" if is_open_below else "lower"


def _recover_coordinates(space: ParameterSpace, parameter: Parameter, values: dict[str, FloatArray]) -> FloatArray:
    """Invert `ParameterSpace.convert_points` for one parameter."""
    if parameter.name == "av" and space.has_ebv_prior:
        return values["ebv"] * DEFAULT_RV
    value = values[parameter.name]
    if parameter.quadrature_offset:
        value = np.sqrt((value**2 - parameter.quadrature_offset**2).clip(0))
    if scale := parameter.scale:
        value = value / scale.compute_factor(_recover_coordinates(space, space[scale.source], values))
    return parameter.parameterizations[0].to_coordinate(value)


def compute_prior_fraction(parameter: Parameter, coordinates: FloatArray) -> float:
    """Return the fraction of the posterior precision that the prior supplies, from draws of the true coordinate."""
    lowest, low, high, highest = tabulate_prior(parameter.prior).compute_quantiles(_PRIOR_PROBABILITIES)
    lower, _, upper = compute_quantiles(coordinates, _PROBABILITIES)
    # Far out in a heavy tail, as for a globular cluster, the prior contributes nothing however wide the posterior is.
    coverage = min(np.count_nonzero((coordinates >= lowest) & (coordinates <= highest)) / (0.9 * coordinates.size), 1)
    return float(coverage * min((upper - lower) / (high - low), 1) ** 2)


def propagate_prior_fraction(values: FloatArray, inputs: FloatArray) -> float:
    """Return the prior fraction of a derived quantity with the draws `values` (n,).

    `inputs` (n_parameters, n) are the joint draws of parameters, each in units of its prior's sigma. In a Gaussian
    posterior, a prior contributes the square of that covariance to the variance. For the parameter itself, this is the
    fraction of `compute_prior_fraction`.
    """
    covariances = inputs @ (values - values.mean()) / len(values)
    return float(min((covariances**2).sum() / (values.var() + 1e-30), 1))


def inherit_prior_fraction(estimate: Estimate, source: Estimate, exponent: float) -> Estimate:
    """Give `estimate` the prior fraction that it takes from `source`, to whose power `exponent` it is proportional."""
    inherited, total = exponent * source.err_total * estimate.median, estimate.err_total * source.median
    return replace(estimate, prior_fraction=(source.prior_fraction or 0) * min(inherited / (total + 1e-30), 1) ** 2)
