"""A fit as the objects of other libraries: astropy's SkyCoord, and ArviZ's DataTree."""

import warnings
from typing import Any

import numpy as np

from clusterfit.errors import InputError
from clusterfit.result.fit import Fit

# By a fit's name: SkyCoord's keyword, and the unit
_COMPONENTS = {
    "ra": ("ra", "deg"),
    "dec": ("dec", "deg"),
    "distance_pc": ("distance", "pc"),
    "pmra": ("pm_ra_cosdec", "mas/yr"),
    "pmdec": ("pm_dec", "mas/yr"),
    "radial_velocity": ("radial_velocity", "km/s"),
}


def build_sky_coordinates(fit: Fit, draws: int | None, seed: int) -> Any:
    """Implement `Result.to_skycoord`. A fit in format 1 or 2 has its centre and motion only in `structure`."""
    from astropy.coordinates import SkyCoord
    from astropy.units import Quantity

    info, structure = fit.info, fit.info.structure
    if not info.has_cluster:
        raise InputError(f"No cluster was found in {info.name}, so it has no coordinates.")
    if "ra" not in structure:
        raise InputError(f"{info.name} has no sky position, because its catalog has no ra and dec.")
    if draws is not None and not (isinstance(draws, int | np.integer) and draws > 0):
        raise InputError(f"draws must be a positive integer or None, got {draws!r}.")
    normals = {name: (structure[name], structure.get(f"{name}_error", 0)) for name in _COMPONENTS if name in structure}
    normals |= {name: (row.median, row.err_total) for name, row in info.parameters.items() if name in _COMPONENTS}
    has_motion = normals.keys() >= {"pmra", "pmdec"}
    if not has_motion:
        normals = {name: pair for name, pair in normals.items() if name not in ("pmra", "pmdec")}
    if has_motion != ("radial_velocity" in normals):
        missing = "radial velocity" if has_motion else "proper motion"
        warnings.warn(f"{info.name} has no {missing}, so an orbit from these coordinates is wrong.", stacklevel=3)
    values: dict[str, Any] = {name: mean for name, (mean, _) in normals.items()}
    if draws:
        rng = np.random.default_rng(seed)
        values = {name: rng.normal(mean, sigma, draws) for name, (mean, sigma) in sorted(normals.items())}
        if info.is_free("distance_pc"):
            values["distance_pc"] = rng.choice((fit.draws | fit.total_draws)["distance_pc"].ravel(), draws)
    return SkyCoord(
        **{key: Quantity(values[name], unit) for name, (key, unit) in _COMPONENTS.items() if name in values}
    )


def build_data_tree(fit: Fit) -> Any:
    """Implement `Result.to_arviz`."""
    try:
        import xarray
    except ImportError as error:
        raise InputError('to_arviz needs ArviZ. Install it with: pip install ".[arviz]"') from error

    coordinates = dict(zip(("chain", "draw"), map(np.arange, fit.log_probs.shape), strict=True))
    groups = {
        group: xarray.Dataset({name: (("chain", "draw"), values) for name, values in arrays.items()}, coordinates)
        for group, arrays in fit.chain_groups.items()
    }
    groups["observed_data"] = xarray.Dataset({name: ("star", column.to_numpy()) for name, column in fit.stars.items()})
    return xarray.DataTree.from_dict(groups)
