"""A fit's parameters with the user's priors applied, and the space of the sampled coordinates."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from clusterfit.arrays import FloatArray
from clusterfit.errors import InputError
from clusterfit.model.parameters import Parameter
from clusterfit.model.priors import TabulatedDensity, compute_true_quantiles, parse_prior
from clusterfit.model.terms.isochrone import GRID_PARAMETERS
from clusterfit.photometry.extinction import DEFAULT_RV


def apply_priors(parameters: Sequence[Parameter], priors: Mapping[str, str], grid_name: str) -> tuple[Parameter, ...]:
    """Replace default priors by the user's `priors`, which are texts keyed by the name of any parameterization."""
    transforms = {t.name.lower(): (index, t) for index, p in enumerate(parameters) for t in p.parameterizations}
    names_by_index: dict[int, str] = {}
    parameters = list(parameters)
    for name, text in priors.items():
        if name.lower() not in transforms:
            known = ", ".join(transform.name for _, transform in transforms.values())
            raise InputError(f"There is no parameter {name!r} to give a prior. This fit has {known}.")
        index, transform = transforms[name.lower()]
        if names_by_index.setdefault(index, name) != name:
            raise InputError(f"{names_by_index[index]} and {name} are one parameter in two forms. Give it one prior.")
        parameter, bounds = parameters[index], np.array(parameters[index].bounds)
        low, high = bounds if transform is parameter.parameterizations[0] else transform.from_coordinate(bounds)
        range_name = f"the grid {grid_name}" if parameter.name in GRID_PARAMETERS else "its possible range"
        prior = parse_prior(transform, text, low, high, range_name)
        parameters[index] = replace(parameter, prior=prior, scale=None)
    return tuple(parameters)


@dataclass(frozen=True, eq=False)
class ParameterSpace:
    """A fit's `parameters`. The free ones are the coordinates of points (n_points, n_free)."""

    parameters: tuple[Parameter, ...]

    def __post_init__(self) -> None:
        if not self.free:
            raise InputError("Every parameter is fixed, so there is nothing to fit. Remove a --prior.")

    def __getitem__(self, name: str) -> Parameter:
        return {parameter.name: parameter for parameter in self.parameters}[name]

    @cached_property
    def free(self) -> tuple[Parameter, ...]:
        return tuple(parameter for parameter in self.parameters if not parameter.prior.is_fixed)

    @cached_property
    def names(self) -> list[str]:
        return [parameter.name for parameter in self.free]

    @cached_property
    def fixed(self) -> dict[str, float]:
        return {p.name: p.fixed_value for p in self.parameters if p.prior.is_fixed}

    @cached_property
    def densities(self) -> list[TabulatedDensity]:
        return [parameter.density for parameter in self.free]

    @cached_property
    def bounds(self) -> FloatArray:
        """The lower and upper bounds, (2, n_free)."""
        return np.column_stack([density.nodes[[0, -1]] for density in self.densities])

    @cached_property
    def _sigma_points(self) -> FloatArray:
        return np.column_stack([density.sigma_points for density in self.densities])

    @property
    def prior_median(self) -> FloatArray:
        return self._sigma_points[1].copy()

    @property
    def prior_scales(self) -> FloatArray:
        """Half of each prior's central 68% interval."""
        return (self._sigma_points[2] - self._sigma_points[0]) / 2

    @property
    def has_ebv_prior(self) -> bool:
        """Whether the coordinate `av` is 3.1 E(B-V), so that a prior on E(B-V) holds at any R_V."""
        return self["av"].prior.parameterization.name == "ebv"

    def compute_quantiles(self, probabilities: FloatArray) -> FloatArray:
        """Map points of the unit cube (n_points, n_free) to the prior."""
        columns = np.broadcast_to(probabilities, (len(probabilities), len(self.free))).T
        return np.column_stack([d.compute_quantiles(p) for d, p in zip(self.densities, columns, strict=True)])

    def convert_points(self, points: FloatArray) -> dict[str, FloatArray]:
        """Return every parameterization of every parameter, fixed ones too, at `points` (..., n_free)."""
        values: dict[str, FloatArray] = {}
        for parameter in self.parameters:
            first, *alternatives = parameter.parameterizations
            if parameter.prior.is_fixed:
                value = np.full(points.shape[:-1], parameter.fixed_value)
            else:
                value = first.from_coordinate(points[..., self.names.index(parameter.name)])
            if scale := parameter.scale:
                value = value * scale.compute_factor(values[scale.source])
            if parameter.quadrature_offset:
                value = np.hypot(value, parameter.quadrature_offset)
            # Only a parameter that is sampled directly has an alternative.
            values |= {parameter.name: value} | {t.name: t.from_coordinate(value) for t in alternatives}
        if self.has_ebv_prior:
            return values | {"av": values["ebv"] * values["rv"]}
        return values | {"ebv": values["ebv"] * DEFAULT_RV / values["rv"]}

    def draw_true_values(self, points: FloatArray, rng: np.random.Generator) -> FloatArray:
        """Copy `points` (..., n_free), replacing each model value that has a systematic error by a true value."""
        true_points, count = points.copy(), points[..., 0].size
        for axis, parameter in enumerate(self.free):
            if error := parameter.systematic_error:
                # Stratified, so that a narrow prior is returned with its own width
                quantiles = (rng.permutation(count).reshape(points.shape[:-1]) + 0.5) / count
                true_points[..., axis] = compute_true_quantiles(parameter.prior, error, points[..., axis], quantiles)
        for axis, parameter in enumerate(self.free):
            if (scale := parameter.scale) and scale.source in self.names:  # its value must not change with the source's
                source = self.names.index(scale.source)
                factor, true_factor = (scale.compute_factor(p[..., source]) for p in (points, true_points))
                true_points[..., axis] *= np.sqrt(factor / true_factor)
        return true_points
