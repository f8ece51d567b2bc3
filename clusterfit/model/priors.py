"""Priors, each normalized over its range, on any parameterization of a parameter."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from scipy.special import exprel, ndtr

from clusterfit.arrays import FloatArray
from clusterfit.errors import InputError

_ARGUMENTS = {"uniform": "LOW,HIGH", "normal": "MEAN,SIGMA", "fixed": "VALUE"}
# A tabulated prior's nodes: concentrated about its mean, and evenly spaced. The two sets share no node.
_CENTRAL_NODE_COUNT, _UNIFORM_NODE_COUNT = 300, 97
_JACOBIAN_STEP = 1e-7  # of the forward difference, in the sampled coordinate
_BOUND_TOLERANCE = 1e-4  # relative; messages print the bounds rounded, and users type them back


@dataclass(frozen=True)
class Parameterization:
    """One way to express a parameter, as an increasing function of the sampled coordinate."""

    name: str
    from_coordinate: Callable[[FloatArray], FloatArray] = np.asarray
    to_coordinate: Callable[[FloatArray], FloatArray] = np.asarray

    def compute_log_jacobian(self, coordinate: FloatArray) -> FloatArray:
        difference = self.from_coordinate(coordinate + _JACOBIAN_STEP) - self.from_coordinate(coordinate)
        return np.log(difference / _JACOBIAN_STEP)


@dataclass(frozen=True)
class Prior:
    """A normal or Student t distribution in `parameterization`, truncated to the range from `low` to `high`.

    It is uniform if `sigma` is infinite, and fixes the parameter if `low` equals `high`.
    """

    parameterization: Parameterization
    low: float
    high: float
    mean: float = 0.0
    sigma: float = math.inf
    degrees_of_freedom: float = math.inf

    @property
    def is_fixed(self) -> bool:
        return self.low == self.high

    def __str__(self) -> str:
        if self.is_fixed:
            return f"{self.parameterization.name} fixed at {self.low:g}"
        family = "normal" if math.isinf(self.degrees_of_freedom) else f"Student t{self.degrees_of_freedom:g}"
        distribution = "uniform" if math.isinf(self.sigma) else f"{family}({self.mean:z.3g}, {self.sigma:.3g})"
        return f"{self.parameterization.name} {distribution} from {self.low:.4g} to {self.high:.4g}"


@dataclass(frozen=True)
class SystematicError:
    """The standard deviation of an isochrone's model value about the true one: `sigmas`, linear between `nodes`."""

    nodes: tuple[float, ...]
    sigmas: tuple[float, ...]

    def __call__(self, true_value: FloatArray | float) -> FloatArray:
        return np.asarray(np.interp(true_value, self.nodes, self.sigmas))


@dataclass(frozen=True, eq=False)
class TabulatedDensity:
    """The density of one coordinate, with a logarithm that is linear between `nodes`. Any prior takes this form."""

    nodes: FloatArray
    log_densities: FloatArray

    @classmethod
    def from_unnormalized(cls, nodes: FloatArray, log_densities: FloatArray) -> TabulatedDensity:
        shifted = cls(nodes, log_densities - log_densities.max())
        return cls(nodes, shifted.log_densities - np.log(shifted.interval_masses.sum()))

    @cached_property
    def interval_masses(self) -> FloatArray:
        """The probability between each pair of adjacent nodes."""
        larger = np.maximum(self.log_densities[1:], self.log_densities[:-1])
        return np.diff(self.nodes) * np.exp(larger) * exprel(-np.abs(np.diff(self.log_densities)))

    @cached_property
    def sigma_points(self) -> FloatArray:
        """The 16th, 50th and 84th percentiles."""
        return self.compute_quantiles(np.array([0.16, 0.5, 0.84]))

    def compute_quantiles(self, probabilities: FloatArray) -> FloatArray:
        cdf = np.r_[0, self.interval_masses.cumsum()]
        index = (np.searchsorted(cdf, probabilities) - 1).clip(0, len(cdf) - 2)
        fraction = ((probabilities - cdf[index]) / (cdf[index + 1] - cdf[index] + 1e-300)).clip(0, 1)
        rise = np.diff(self.log_densities)[index].clip(-30, 30) + 1e-12
        return self.nodes[index] + np.diff(self.nodes)[index] * (np.log1p(fraction * np.expm1(rise)) / rise).clip(0, 1)


@lru_cache(maxsize=256)
def tabulate_prior(prior: Prior) -> TabulatedDensity:
    """Tabulate `prior` as a density of the sampled coordinate."""
    transform, bounds = prior.parameterization, np.array([prior.low, prior.high])
    scale = min(2 * prior.sigma, 1e3 * (prior.high - prior.low))
    first, last = np.arcsinh((bounds - prior.mean) / scale)
    central = prior.mean + scale * np.sinh(np.linspace(first, last, _CENTRAL_NODE_COUNT))
    lower, upper = transform.to_coordinate(bounds)
    nodes = np.sort(np.r_[transform.to_coordinate(central[1:-1]), np.linspace(lower, upper, _UNIFORM_NODE_COUNT + 2)])
    chi2 = ((transform.from_coordinate(nodes) - prior.mean) / prior.sigma) ** 2
    if not math.isinf(prior.degrees_of_freedom):
        chi2 = (prior.degrees_of_freedom + 1) * np.log1p(chi2 / prior.degrees_of_freedom)
    return TabulatedDensity.from_unnormalized(nodes, transform.compute_log_jacobian(nodes) - chi2 / 2)


@lru_cache(maxsize=8)
def _tabulate_joint_density(prior: Prior, error: SystematicError) -> tuple[FloatArray, FloatArray]:
    """Return evenly spaced model values, and their joint density with each interval of the true value.

    The prior's range also truncates the model value.
    """
    true = tabulate_prior(prior)
    midpoints = (true.nodes[1:] + true.nodes[:-1]) / 2
    model_values, sigma = np.linspace(true.nodes[0], true.nodes[-1], len(true.nodes)), error(midpoints)
    normalization = ndtr((model_values[-1] - midpoints) / sigma) - ndtr((model_values[0] - midpoints) / sigma)
    chi2 = (((model_values[:, None] - midpoints) / sigma) ** 2).clip(max=400)
    return model_values, np.exp(-0.5 * chi2) * (true.interval_masses / sigma / normalization)


@lru_cache(maxsize=8)
def marginalize_true_value(prior: Prior, error: SystematicError) -> TabulatedDensity:
    """Return the prior of the isochrone's model value, given `prior` on the true value."""
    model_values, joint = _tabulate_joint_density(prior, error)
    return TabulatedDensity.from_unnormalized(model_values, np.log(joint.sum(axis=1)))


def compute_true_quantiles(
    prior: Prior, error: SystematicError, model_values: FloatArray, probabilities: FloatArray
) -> FloatArray:
    """Return quantiles of the true value given each model value, on which alone the likelihood depends."""
    (model_nodes, joint), nodes = _tabulate_joint_density(prior, error), tabulate_prior(prior).nodes
    rows = np.rint(np.interp(model_values, model_nodes, np.arange(len(model_nodes))))
    first, end = int(rows.min()), int(rows.max()) + 1
    cdf = np.pad(joint[first:end].cumsum(axis=1), [(0, 0), (1, 0)])
    # Each row runs from 0 to 1, so adding its index joins the rows into one increasing table.
    table = cdf / cdf[:, -1:] + np.arange(first, end)[:, None]
    return np.interp(rows + probabilities, table.ravel(), np.tile(nodes, end - first))


def parse_prior(parameterization: Parameterization, text: str, low: float, high: float, range_name: str) -> Prior:
    """Parse a prior such as `normal:8.2,0.1`, for a parameter that `range_name` bounds by `low` and `high`."""
    name, (family, _, arguments) = parameterization.name, text.strip().lower().partition(":")
    try:
        numbers = [float(number) for number in arguments.split(",")]
    except ValueError:
        numbers = []
    if family not in _ARGUMENTS or len(numbers) != len(_ARGUMENTS[family].split(",")) or not np.isfinite(numbers).all():
        choices = ", ".join(f"{choice}:{usage}" for choice, usage in _ARGUMENTS.items())
        raise InputError(f"Cannot read the prior {name}={text}. Write one of {choices}.")
    if family == "normal" and numbers[1] <= 0:
        raise InputError(f"The prior {name}={text} needs a sigma above 0. For one value, use fixed:VALUE.")
    if family == "uniform" and numbers[0] >= numbers[1]:
        raise InputError(f"The prior {name}={text} needs LOW below HIGH. For one value, use fixed:VALUE.")
    first, last = numbers if family == "uniform" else (numbers[0], numbers[0])
    tolerance = _BOUND_TOLERANCE * min(abs(low), abs(high))
    if last < low - tolerance or first > high + tolerance or (family == "uniform" and (last <= low or first >= high)):
        raise InputError(
            f"The prior {name}={text} lies outside {range_name}. Keep {name} from {low:.5g} to {high:.5g}."
        )
    if family == "normal":
        return Prior(parameterization, low, high, *numbers)
    return Prior(parameterization, min(max(first, low), high), max(min(last, high), low))
