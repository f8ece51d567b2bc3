"""Read the user's isochrones, such as published ones, for overlay on a diagram."""

import math
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from clusterfit.arrays import FloatArray
from clusterfit.errors import InputError
from clusterfit.photometry.combining import solve_combination
from clusterfit.photometry.extinction import DEFAULT_RV, check_rv
from clusterfit.plotting.fit.diagram.projection import Projection, project_values

# For each key that the user may write: the parameter that it sets, and the conversion
_PARAMETERIZATIONS: dict[str, tuple[str, Callable[[float], float]]] = {
    **{name: (name, float) for name in ("logage", "mh", "distance_modulus", "av", "ebv", "rv")},
    "age_myr": ("logage", lambda myr: math.log10(myr) + 6),
    "distance_pc": ("distance_modulus", lambda pc: 5 * math.log10(pc / 10)),
}


def build_overlays(projection: Projection, isochrones: Any) -> dict[str, FloatArray]:
    """Build a curve of shape (n_points, 2) for each of `isochrones`, by label. See `Result.plot_cmd` for the forms."""
    if not isinstance(isochrones, Mapping):
        sources = isochrones if isinstance(isochrones, list | tuple) else [isochrones] * (isochrones is not None)
        isochrones = {_get_default_label(source, number): source for number, source in enumerate(sources, 1)}
    return {
        str(label): (_interpolate_overlay if _is_parameter_string(source) else _read_overlay)(projection, source)
        for label, source in isochrones.items()
    }


def _is_parameter_string(source: Any) -> bool:
    return isinstance(source, str) and "=" in source and not os.path.isfile(source)  # noqa: PTH113


def _get_default_label(source: Any, number: int) -> str:
    if _is_parameter_string(source):
        return str(source)
    return Path(source).name if isinstance(source, str | Path) else f"Isochrone {number}"


def _interpolate_overlay(projection: Projection, text: str) -> FloatArray:
    """Interpolate the isochrone that `text` specifies. Omitted parameters take the fit's values."""
    values, grid = dict[str, float](), None
    for key, _, value in (part.partition("=") for part in text.split(",")):
        if (key := key.strip().lower()) == "grid":
            grid = value.strip()
            continue
        try:
            name, convert = _PARAMETERIZATIONS[key]
            if name in values or not math.isfinite(number := convert(float(value))):
                raise ValueError(value)
        except (KeyError, ValueError) as error:
            raise InputError(
                f"Cannot use {key}={value} in the isochrone {text!r}. Write it as logage=8.2,ebv=0.2, "
                f"with one number for any of {', '.join(_PARAMETERIZATIONS)}, and optionally a grid."
            ) from error
        values[name] = number
    check_rv(values.get("rv", DEFAULT_RV))
    if "ebv" in values:
        if "av" in values:
            raise InputError(f"The isochrone {text!r} has both av and ebv. Give one.")
        values["av"] = values.pop("ebv") * values.setdefault("rv", DEFAULT_RV)
    if values.get("av", 0) < 0:
        raise InputError(f"The isochrone {text!r} has a negative extinction. Give av or ebv of 0 or more.")
    return projection.interpolate_grid(grid, **values)[0]


def _read_overlay(projection: Projection, source: Any) -> FloatArray:
    """Read an isochrone from a table or file of apparent magnitudes."""
    from clusterfit.catalog.reading import read_catalog  # deferred, since it loads astropy

    table = read_catalog(source)
    x_weights, y_weights = (solve_combination(name, list(table.photometry)) for name in projection.names)
    if x_weights is None or y_weights is None:
        raise InputError(
            f"The isochrone in {table.source} has {', '.join(table.photometry)}, which do not give "
            f"{' and '.join(projection.names)}. Choose other --bands or --figures, or give its parameter values."
        )
    values = np.column_stack([measurement.values for measurement in table.photometry.values()])
    return project_values(values, np.column_stack([x_weights, y_weights]))
