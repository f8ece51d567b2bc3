"""The arguments of `isochrone` and `simulate`: any form of each parameter, as a number or an astropy Quantity."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from clusterfit.arrays import FloatArray
from clusterfit.errors import InputError
from clusterfit.grids.grid import Grid

type Scalar = Any  # a real number, or an astropy Quantity with one value

_ALTERNATIVES = {"logage": "age_myr", "mh": "z", "distance_pc": "distance_modulus", "ebv": "av"}
_UNITS = {"logage": "dex(yr)", "age_myr": "Myr", "distance_pc": "pc", "radial_velocity": "km/s"}
_UNITS |= dict.fromkeys(("distance_modulus", "ebv", "av", "av_spread", "error", "faint_limit"), "mag")
_UNITS |= dict.fromkeys(("radius_arcmin", "core_radius_arcmin", "tidal_radius_arcmin"), "arcmin")
_UNITS |= dict.fromkeys(("mh", "age_spread"), "dex")
_RANGES = {"age_myr": (0, math.inf), "z": (0, 0.2), "distance_modulus": (-100, 100), "av": (0, math.inf)}


def convert_to_number(name: str, value: Scalar) -> float:
    """Return the argument `name` in its documented unit. A plain number is taken to be in that unit."""
    unit = _UNITS.get(name, "")
    try:
        return float(value.to_value(unit) if getattr(value, "unit", "") != "" else value)
    except (TypeError, ValueError) as error:  # astropy's UnitConversionError is both
        quantity = f", or a Quantity that converts to {unit}" if unit else ""
        raise InputError(f"{name} must be one number{quantity}, got {value!r}.") from error


def resolve_forms(
    forms: Sequence[tuple[Scalar, Scalar]], grid: Grid, rv: float, defaults: Mapping[str, float]
) -> dict[str, float]:
    """Return `logage`, `mh`, `distance_pc` and `ebv`. `forms` pairs each with its alternative; one may be None."""
    converters: dict[str, Callable[[FloatArray], FloatArray]] = {
        "age_myr": lambda age_myr: np.log10(age_myr) + 6,
        "z": grid.convert_z_to_mh,
        "distance_modulus": lambda modulus: 10 ** (modulus / 5 + 1),  # importing the model for it would take 0.2 s
        "av": lambda av: av / rv,
    }
    values = dict(defaults)
    for (name, alternative), (value, alternative_value) in zip(_ALTERNATIVES.items(), forms, strict=True):
        if value is not None and alternative_value is not None:
            raise InputError(f"{name} and {alternative} are two forms of one parameter. Give one of them.")
        if value is not None:
            values[name] = convert_to_number(name, value)
        elif alternative_value is not None:
            number, (low, high) = convert_to_number(alternative, alternative_value), _RANGES[alternative]
            if not (low < number < high or (alternative == "av" and number == 0)):
                raise InputError(f"{alternative} must be between {low:g} and {high:g}, got {number:g}.")
            values[name] = float(converters[alternative](np.array(number)))
        elif name not in values:
            raise InputError(f"Give {name} or {alternative}.")
    return values
