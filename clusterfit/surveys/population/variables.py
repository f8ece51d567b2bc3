"""Read one variable of one cluster as a fixed number of draws, with the weights that divide out its prior."""

import json
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from scipy.special import ndtri

from clusterfit.arrays import FloatArray
from clusterfit.errors import InputError
from clusterfit.galaxy import compute_galactic_coordinates
from clusterfit.model.terms.distance import convert_modulus_to_distance
from clusterfit.result.io.directory import SUMMARY_FILE
from clusterfit.result.io.migration import migrate_summary
from clusterfit.result.io.netcdf import POSTERIOR_FILE, compute_checksum
from clusterfit.result.summary import FORMAT, Estimate, Summary
from clusterfit.surveys.population.saved_priors import SavedPrior, rebuild_prior

DRAW_COUNT = 1600  # per cluster, evenly spaced through its chains; about as many as a default fit saves
_DISTANCE_COLUMNS = ("X", "Y", "Z", "R_GC")  # of the table; their draws follow from the distance's
_NORMAL_QUANTILES = ndtri((np.arange(DRAW_COUNT) + 0.5) / DRAW_COUNT)
_MIN_RELATIVE_VALUE = 1e-3  # of the median, under log10; a quantized draw can be zero


@dataclass(frozen=True)
class Variable:
    """A parameter or a column of the survey's table, or its base-10 logarithm."""

    name: str
    is_logarithmic: bool = False

    @classmethod
    def from_text(cls, text: str) -> Variable:
        match = re.fullmatch(r"log10\((.+)\)", text)
        return cls(match[1], True) if match else cls(text)

    def __str__(self) -> str:
        return f"log10({self.name})" if self.is_logarithmic else self.name


@dataclass(frozen=True)
class WeightedDraws:
    """One cluster's draws of a variable. Weighted by 1 / prior, they sample its likelihood.

    Attributes
    ----------
    values : ndarray, shape (DRAW_COUNT,)
        In chain order. Those of two variables of one cluster are paired.
    log_priors : ndarray of shape (DRAW_COUNT,), or float
        The prior's log density in the variable, up to a constant.
    systematic_error : float
        The standard deviation of `values` about the true value, which they do not include.
    bounds : tuple of float
        The prior's range.
    ess : float
        The chains' effective sample size.
    prior_fraction : float
        The fraction of the precision that comes from a prior that `log_priors` does not hold.
    is_approximate : bool
        Whether the draws were generated from percentiles, since the fit saved none.
    """

    values: FloatArray
    log_priors: FloatArray | float = 0.0
    systematic_error: float = 0.0
    bounds: tuple[float, float] = (-math.inf, math.inf)
    ess: float = DRAW_COUNT
    prior_fraction: float = 0.0
    is_approximate: bool = False


@dataclass(frozen=True)
class SavedCluster:
    """A cluster's `row` of the survey's table, its `summary`, and the open `groups` of its posterior.nc."""

    row: Mapping[str, Any]
    summary: Summary
    groups: Mapping[str, Any]
    rng: np.random.Generator

    def read_variable(self, variable: Variable) -> WeightedDraws | None:
        """Return the draws of `variable`, or None if the cluster has no value, or none above zero for a logarithm."""
        name = variable.name
        if name in self.summary.parameters:
            draws = self._read_parameter(name)
        elif not math.isfinite(value := self.row.get(name, math.nan)):
            return None
        elif name in _DISTANCE_COLUMNS:
            distances = convert_modulus_to_distance(self._read_values("distance_modulus"))
            ra, dec = (np.array([self.row[key]]) for key in ("ra", "dec"))
            draws = WeightedDraws(compute_galactic_coordinates(ra, dec, distances)[name])
        else:
            error = np.nan_to_num(self.row.get(f"{name}_error", 0.0))
            draws = WeightedDraws(value + error * self.rng.permutation(_NORMAL_QUANTILES))
        return _take_logarithm(draws) if variable.is_logarithmic else draws

    def _read_parameter(self, name: str) -> WeightedDraws:
        estimate, prior = self.summary.parameters[name], rebuild_prior(self.summary, name)
        if prior:
            draws = self._divide_prior(name, prior)
        else:
            group = "posterior_total" if name in self.groups["posterior_total"] else "posterior"
            draws = WeightedDraws(self._read_values(name, group), prior_fraction=estimate.prior_fraction or 0.0)
        is_approximate = not estimate.fixed and name not in self.groups["posterior"]
        return replace(draws, ess=min(estimate.ess or DRAW_COUNT, DRAW_COUNT), is_approximate=is_approximate)

    def _divide_prior(self, name: str, prior: SavedPrior) -> WeightedDraws:
        nodes, target, error = prior.density.nodes, prior.target, prior.systematic_error
        scales = prior.scale.compute_factor(self._read_values(prior.scale.source)) if prior.scale else 1.0
        sampled = (self._read_values(prior.source.name) / scales).clip(*prior.source.from_coordinate(nodes[[0, -1]]))
        coordinates = prior.source.to_coordinate(sampled)
        log_priors = np.interp(coordinates, nodes, prior.density.log_densities)
        log_priors -= target.compute_log_jacobian(coordinates) + np.log(scales)
        values = self._read_values(name) if name in ("av", "ebv") else target.from_coordinate(coordinates) * scales
        low, high = target.from_coordinate(nodes[[0, -1]]) * np.max(scales)
        error = np.ptp(target.from_coordinate(np.median(coordinates) + np.array([-error, error]))) / 2 if error else 0.0
        return WeightedDraws(values, log_priors, error, (low, high))

    def _read_values(self, name: str, group: str = "posterior") -> FloatArray:
        if name not in self.groups[group]:
            return self._generate_values(self.summary.parameters[name])
        values = self.groups[group][name][()].ravel()
        return values[np.linspace(0, len(values) - 1, DRAW_COUNT).round().astype(int)].astype(float)

    def _generate_values(self, estimate: Estimate) -> FloatArray:
        """Draw from two half-normal distributions that have the median and percentiles of `estimate`."""
        deviates = self.rng.permutation(_NORMAL_QUANTILES)
        errors = np.where(deviates < 0, estimate.median - estimate.lower_total, estimate.upper_total - estimate.median)
        return estimate.median + deviates * errors


def _take_logarithm(draws: WeightedDraws) -> WeightedDraws | None:
    if (median := np.median(draws.values)) <= 0:
        return None
    values = draws.values.clip(_MIN_RELATIVE_VALUE * median)
    low, high = (math.log10(bound) if bound > 0 else -math.inf for bound in draws.bounds)
    # A variable with no known prior is taken to have a flat one in its logarithm too.
    log_priors = draws.log_priors + np.log(values) if np.ndim(draws.log_priors) else 0.0
    error = draws.systematic_error / (median * math.log(10))
    return replace(draws, values=np.log10(values), log_priors=log_priors, systematic_error=error, bounds=(low, high))


def read_cluster(
    directory: Path, row: Mapping[str, Any], variables: tuple[Variable, ...], rng: np.random.Generator
) -> list[WeightedDraws | None]:
    """Read `variables` from the fit in `directory`. Raise InputError if its files are missing or damaged."""
    try:
        record = json.loads((directory / SUMMARY_FILE).read_bytes())
        if record["format"] > FORMAT:
            raise ValueError(f"it has format {record['format']}; upgrade clusterfit")
        summary = migrate_summary(record, {})
        with h5py.File(directory / POSTERIOR_FILE, "r") as file:
            if record["format"] > 1 and file.attrs.get("fit") != compute_checksum(summary):
                raise ValueError(f"its {POSTERIOR_FILE} and {SUMMARY_FILE} are from different fits")
            groups = {name: file[name] for name in ("posterior", "posterior_total")}
            return list(map(SavedCluster(row, summary, groups, rng).read_variable, variables))
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{directory} is not a complete saved fit ({error}). Delete it, and run the survey again."
        ) from error
