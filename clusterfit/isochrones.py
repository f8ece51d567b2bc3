"""The public `isochrone` function."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

from astropy.table import Table

from clusterfit.errors import InputError
from clusterfit.grids.interpolation import interpolate_isochrone
from clusterfit.grids.loading import list_grid_notes, load_grid
from clusterfit.parameter_forms import Scalar, convert_to_number, resolve_forms
from clusterfit.photometry.bands import list_bands
from clusterfit.photometry.extinction import DEFAULT_RV, check_rv
from clusterfit.settings import Settings


def isochrone(
    *,
    bands: str | Sequence[str],
    logage: Scalar = None,
    age_myr: Scalar = None,
    mh: Scalar = None,
    z: Scalar = None,
    distance_pc: Scalar = None,
    distance_modulus: Scalar = None,
    ebv: Scalar = None,
    av: Scalar = None,
    rv: Scalar = None,
    grid: str | Path | None = None,
    filters: Mapping[str, str | Path] | None = None,
) -> Table:
    """Interpolate a grid's isochrone, in apparent magnitudes.

    Parameters
    ----------
    bands : str or sequence of str
        Bands and colours, such as "J,Ks,J-Ks".
    logage, age_myr : float or Quantity
        One of log10(age / yr) and the age in Myr.
    mh, z : float or Quantity
        One of [M/H] in dex and the mass fraction of metals.
    distance_pc, distance_modulus : float or Quantity, optional
        One of the distance in pc and the true modulus in mag; 10 pc by default.
    ebv, av : float or Quantity, optional
        One of the nominal E(B-V) and A_V, which is `rv` times it, in mag; 0 by default.
    rv : float, optional
        R_V, from 2.3 to 5.5; 3.1 by default.
    grid : str or Path, optional
        A bundled grid's name, or an isochrone file or a directory of them; "parsec" by default.
    filters : mapping of str to path, optional
        The transmission curve of each user-defined band.

    Returns
    -------
    astropy.table.Table
        `initial_mass` (solar masses, non-decreasing), `log_teff`, `log_l` and `log_g`, then each of `bands` in mag.
        Its `meta` has `grid`, `logage`, `mh`, `distance_pc`, `ebv`, `r_v`, and `notes` on the grid and the bands.

    Raises
    ------
    InputError
        If a value is missing, repeated, in the wrong unit or out of range, a band is unknown, or a file is invalid.
    """
    check_rv(rv := DEFAULT_RV if rv is None else convert_to_number("rv", rv))
    settings = Settings().with_options(bands=bands, grid=grid, filters=filters)
    model_grid, observables = load_grid(settings.grid), list(settings.bands or [])
    forms = (logage, age_myr), (mh, z), (distance_pc, distance_modulus), (ebv, av)
    values = resolve_forms(forms, model_grid, rv, {"distance_pc": 10.0, "ebv": 0.0})
    logage, mh, distance_pc, ebv = (values[name] for name in ("logage", "mh", "distance_pc", "ebv"))
    if not 0 < distance_pc < math.inf:
        raise InputError(f"distance_pc (--distance) must be positive and finite, got {distance_pc:g}.")
    if not 0 <= ebv < math.inf:
        raise InputError(f"ebv (--ebv) must be non-negative and finite, got {ebv:g}.")
    points = interpolate_isochrone(model_grid, observables, mh, logage, 5 * math.log10(distance_pc / 10), rv * ebv, rv)
    table = Table.from_pandas(points, units={"initial_mass": "solMass"} | dict.fromkeys(observables, "mag"))
    table.meta.update(grid=model_grid.name, logage=logage, mh=mh, distance_pc=distance_pc, ebv=ebv, r_v=rv)
    table.meta["notes"] = list_grid_notes(model_grid, list_bands(observables))
    return table
