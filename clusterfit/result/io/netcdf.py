"""posterior.nc: the draws in ArviZ's layout, and the arrays that redraw the figures.

netCDF-4 is HDF5 with named dimensions. Written with h5py, it takes a fraction of h5netcdf's time and space.
"""

import hashlib
import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from clusterfit.arrays import FloatArray
from clusterfit.photometry.bands import list_bands
from clusterfit.result.fit import Fit
from clusterfit.result.passbands import get_passband_arrays, get_passband_dimensions
from clusterfit.result.plot_data import PLOT_DATA_DIMENSIONS
from clusterfit.result.summary import Summary

POSTERIOR_FILE = "posterior.nc"
_CHAIN_AXES = ("chain", "draw")
_NO_COORDINATE_NAME = "This is a netCDF dimension but not a netCDF variable."  # prescribed by netCDF-4
_MIN_COMPRESSED_BYTES = 256  # below this, compression saves less than it costs
_MAX_COMPRESSED_FLOAT_BYTES = 2**21  # above this, deflating measured values would take most of a save's time


def compute_checksum(summary: Summary) -> str:
    """Hash the medians, to tie a posterior.nc to its summary.json."""
    medians = sorted((name, float(estimate.median)) for name, estimate in summary.parameters.items())
    return hashlib.sha256(repr(medians).encode()).hexdigest()[:20]


def encode_netcdf(fit: Fit) -> bytes:
    """Return the content of posterior.nc: the draws, the per-star table and the plot data of `fit`."""
    content = io.BytesIO()
    # HDF5 1.10 needs no index, of 2 kB, for an array that is one chunk.
    with h5py.File(content, "w", libver=("v110", "v110"), track_order=True) as file:
        file.attrs["fit"] = compute_checksum(fit.info)
        for group, arrays in fit.chain_groups.items():
            _write_group(file, group, arrays, dict.fromkeys(arrays, _CHAIN_AXES))
        stars = {str(name): column.to_numpy() for name, column in fit.stars.items()}
        _write_group(file, "observed_data", stars, dict.fromkeys(stars, ("star",)))
        plot_data = get_passband_arrays(list_bands(fit.observables)) | fit.plot_data
        _write_group(file, "constant_data", plot_data, PLOT_DATA_DIMENSIONS | get_passband_dimensions(plot_data))
    return content.getvalue()


def _write_group(file: Any, name: str, arrays: Mapping[str, FloatArray], axes: Mapping[str, Sequence[str]]) -> None:
    group, scales = file.create_group(name, track_order=True), {}
    for key, array in arrays.items():
        if array.dtype.kind in "OU":  # only fixed-width strings compress
            array = np.array([str(text).encode() for text in array], "S")
            array = array.astype(h5py.string_dtype("utf-8", array.itemsize))
        variable = _create_dataset(group, key, array)
        for index, (axis, size) in enumerate(zip(axes[key], array.shape, strict=True)):
            if axis not in scales and axis in _CHAIN_AXES:
                scales[axis] = _create_dataset(group, axis, np.arange(size))
                scales[axis].make_scale(axis)
            elif axis not in scales:
                scales[axis] = group.create_dataset(axis, (size,), "f4")
                scales[axis].make_scale(f"{_NO_COORDINATE_NAME}{size:10}")
            variable.dims[index].attach_scale(scales[axis])


def _create_dataset(group: Any, name: str, array: FloatArray) -> Any:
    if array.nbytes < _MIN_COMPRESSED_BYTES or _is_large_and_dense(array):
        return group.create_dataset(name, data=array)
    # The shuffle filter groups the zero bytes of quantized values, but obscures repeated draws in a float64 chain.
    shuffle = array.dtype != np.float64
    return group.create_dataset(name, data=array, chunks=array.shape, shuffle=shuffle, compression=4)


def _is_large_and_dense(array: FloatArray) -> bool:
    """Whether `array` is a long column of floats that are mostly finite and nonzero, and so would compress little."""
    if array.dtype.kind != "f" or array.nbytes <= _MAX_COMPRESSED_FLOAT_BYTES:
        return False
    return bool(np.mean(np.abs(array) > 0) > 0.5)


def _read_group(group: Any) -> dict[str, FloatArray]:
    """Read the variables of `group`, without its dimension scales, which netCDF stores as datasets too."""
    variables = {key: dataset for key, dataset in group.items() if not dataset.is_scale}
    return {key: (item.asstr() if item.dtype.kind in "OS" else item)[()] for key, item in variables.items()}


def read_netcdf(path: Path) -> tuple[dict[str, dict[str, FloatArray]], str]:
    """Return the arrays, by group and name, and the checksum of the summary that they belong to."""
    with h5py.File(path, "r") as file:
        return {name: _read_group(group) for name, group in file.items()}, file.attrs.get("fit", "")
