"""Save user-defined passbands with a fit, so that any process can compute isochrones in them."""

from collections.abc import Iterable, Mapping

import numpy as np

from clusterfit.arrays import FloatArray
from clusterfit.photometry.bands import BANDS
from clusterfit.photometry.filters import register_passband
from clusterfit.photometry.passbands import REGISTERED_PASSBANDS

_PREFIX = "passband_"
_OFFSET_PREFIX = "ab_minus_vega_"  # formats 1 and 2 have no such key: Vega had a magnitude of 0


def get_passband_arrays(bands: Iterable[str]) -> dict[str, FloatArray]:
    """Return the transmission (n_wavelengths,) and AB - Vega offset, in mag, of the user-defined `bands`."""
    arrays = {}
    for band in filter(REGISTERED_PASSBANDS.__contains__, bands):
        arrays[f"{_PREFIX}{BANDS[band].zero_point}_{band}"] = REGISTERED_PASSBANDS[band]
        arrays[_OFFSET_PREFIX + band] = np.array(BANDS[band].ab_minus_vega)
    return arrays


def get_passband_dimensions(keys: Iterable[str]) -> dict[str, tuple[str, ...]]:
    """Return the netCDF dimensions of those `keys` that define a passband."""
    dimensions = {_PREFIX: ("wavelength",), _OFFSET_PREFIX: ()}
    return {key: dimensions[prefix] for key in keys for prefix in dimensions if key.startswith(prefix)}


def restore_passbands(plot_data: Mapping[str, FloatArray]) -> None:
    """Register the user-defined passbands in `plot_data` in this process."""
    for key in plot_data:
        if key.startswith(_PREFIX):
            _, zero_point, band = key.split("_", 2)
            offset = float(plot_data[_OFFSET_PREFIX + band]) if _OFFSET_PREFIX + band in plot_data else None
            register_passband(band, plot_data[key], "AB" if zero_point == "AB" else "Vega", offset)
