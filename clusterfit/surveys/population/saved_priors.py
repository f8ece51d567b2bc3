"""Rebuild the prior that a saved fit used for one parameter, from its summary."""

import re
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from clusterfit.grids.loading import load_grid
from clusterfit.model.parameters import ConditionalScale
from clusterfit.model.priors import (
    Parameterization,
    Prior,
    SystematicError,
    TabulatedDensity,
    marginalize_true_value,
    parse_prior,
    tabulate_prior,
)
from clusterfit.model.terms.age_spread import AGE_SPREAD
from clusterfit.model.terms.distance import DISTANCE_MODULUS
from clusterfit.model.terms.extinction import AV
from clusterfit.model.terms.isochrone import AGE_MYR
from clusterfit.result.summary import Summary

_BASE_NAMES = {"z": "mh", "age_myr": "logage", "distance_pc": "distance_modulus", "ebv": "av"}  # by alternative name
_ALTERNATIVES = {
    "age_myr": AGE_MYR,
    "distance_pc": DISTANCE_MODULUS.parameterizations[1],
    "ebv": AV.parameterizations[1],
}
_PRIOR_TEXT = re.compile(  # as `Prior.__str__` writes a free parameter's
    r"(?P<root>sqrt\()?(?P<name>\S+?)\)? "
    r"(?:uniform|(?:normal|Student t(?P<degrees>\S+))\((?P<mean>\S+), (?P<sigma>\S+)\))"
    r" from (?P<low>\S+) to (?P<high>\S+)"
)


@dataclass(frozen=True)
class SavedPrior:
    """The prior of a fit's draws, in a coordinate in which it is smooth.

    Attributes
    ----------
    density : TabulatedDensity
        Of the coordinate's model value, which the draws hold.
    source : Parameterization
        The saved draws that give the coordinate.
    target : Parameterization
        From the coordinate to the requested quantity.
    systematic_error : float
        The standard deviation of the model value about the true one, in the coordinate.
    scale : ConditionalScale or None
        The factor by which the sampled value was multiplied, if the prior is conditional on another parameter.
    """

    density: TabulatedDensity
    source: Parameterization
    target: Parameterization
    systematic_error: float
    scale: ConditionalScale | None


def get_base_name(name: str) -> str:
    """Return the parameter of which `name` is a parameterization: "age_myr" -> "logage"."""
    return _BASE_NAMES.get(name, name)


def rebuild_prior(summary: Summary, name: str) -> SavedPrior | None:
    """Return the prior behind the draws of `name`, or None if it is fixed or is derived from other parameters."""
    if name == "av_spread" and summary.parameters[name].prior_fraction is not None:
        return None  # from format 3, its draws include the extinction map's spread, which has no prior
    base_name = get_base_name(name)
    if not (match := _PRIOR_TEXT.fullmatch(summary.priors.get(base_name, ""))):
        return None
    # The summary rounds a prior to three digits, but the settings have the user's own text.
    requested = {key.lower(): text for key, text in summary.settings.get("priors", {}).items()}
    # Format 1 added its error floors after the fit, so its prior was on the model value.
    model_error, error_floor = (
        summary.model_errors.get(base_name, 0.0),
        (summary.error_floors or {}).get(base_name, 0.0),
    )
    grid = summary.settings["grid"] if "z" in (name, match["name"]) else ""
    density = _tabulate_density(match[0], requested.get(match["name"].lower(), ""), round(model_error, 3), grid)
    if match["root"]:
        source = target = Parameterization(name, np.square, np.sqrt)
    else:
        # Under a prior on E(B-V), the coordinate is 3.1 E(B-V), which differs from A_V if R_V is free.
        source = _get_parameterization("ebv" if match["name"] == "ebv" else base_name, grid)
        target = _get_parameterization(name, grid)
    scale = AGE_SPREAD.scale if name == AGE_SPREAD.name and name not in requested else None
    return SavedPrior(density, source, target, model_error + error_floor, scale)


@lru_cache(maxsize=16)
def _get_parameterization(name: str, grid_name: str) -> Parameterization:
    if name == "z":
        grid = load_grid(grid_name)
        return Parameterization(name, grid.convert_mh_to_z, grid.convert_z_to_mh)
    return _ALTERNATIVES.get(name, Parameterization(name))


@lru_cache(maxsize=1024)
def _tabulate_density(saved_text: str, requested_text: str, model_error: float, grid_name: str) -> TabulatedDensity:
    match = _PRIOR_TEXT.fullmatch(saved_text)
    assert match
    parameterization = _get_parameterization(match["name"], grid_name)
    low, high, *shape = (float(text) for text in match.group("low", "high", "mean", "sigma", "degrees") if text)
    prior = Prior(parameterization, low, high, *shape)
    if requested_text:
        prior = parse_prior(
            parameterization, requested_text, *((low, high) if shape else (-np.inf, np.inf)), "its range"
        )
    if model_error:
        return marginalize_true_value(prior, SystematicError((0.0,), (model_error,)))
    return tabulate_prior(prior)
