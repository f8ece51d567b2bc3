"""Bilinear interpolation in [M/H] and log age between a grid's four surrounding, point-matched isochrones."""

from typing import Any, NamedTuple

import numpy as np

from clusterfit.arrays import FloatArray, IntArray
from clusterfit.kernel.jit import compile_cached, compile_inline
from clusterfit.kernel.simd import WIDTH
from clusterfit.kernel.simd.lanes import allocate_padded, load_lanes, store_lanes


class GridInterpolator(NamedTuple):
    """Per-point columns of a grid, in the layout that compiled interpolation reads."""

    mh: FloatArray
    logage: FloatArray
    rows: FloatArray
    paths: IntArray
    path_starts: IntArray
    max_path_length: int


def build_interpolator(
    mh: FloatArray, logage: FloatArray, column_groups: list[FloatArray], paths: IntArray, path_starts: IntArray
) -> GridInterpolator:
    """Build an interpolator whose rows are `column_groups`, each (n_points, n_columns), side by side."""
    rows = allocate_padded((len(column_groups[0]), sum(group.shape[1] for group in column_groups)))
    np.concatenate(column_groups, axis=1, out=rows)
    return GridInterpolator(mh, logage, rows, paths, path_starts, int(np.diff(path_starts).max()))


def interpolate_rows(interpolator: GridInterpolator, mh: float, logage: float) -> FloatArray:
    """Return the interpolated isochrone, (n_points, n_columns)."""
    out = allocate_padded((interpolator.max_path_length, interpolator.rows.shape[1]))
    return out[: _interpolate_path(interpolator, float(mh), float(logage), out)].astype(float)


@compile_inline
def _find_interval(nodes: FloatArray, value: float) -> tuple[int, float, float]:
    """Return the interval that holds `value`, the fraction across it, and the derivative of that fraction."""
    if len(nodes) == 1:
        return 0, 0.0, 0.0
    cell = 0
    while cell < len(nodes) - 2 and nodes[cell + 1] <= value:
        cell += 1
    rate = 1 / (nodes[cell + 1] - nodes[cell])
    return cell, min(max((value - nodes[cell]) * rate, 0.0), 1.0), rate


@compile_inline
def locate_cell(interpolator: GridInterpolator, mh: float, logage: float) -> tuple[Any, Any, Any, Any, float, float]:
    """Return the first and last steps of the isochrone's path, its fractions in [M/H] and age, and their rates."""
    i, mh_fraction, mh_rate = _find_interval(interpolator.mh, mh)
    j, age_fraction, age_rate = _find_interval(interpolator.logage, logage)
    cell = i * max(len(interpolator.logage) - 1, 1) + j
    first, end = np.intp(interpolator.path_starts[cell]), np.intp(interpolator.path_starts[cell + 1])
    return first, end - 1, np.float32(mh_fraction), np.float32(age_fraction), mh_rate, age_rate


@compile_inline
def get_corner_offsets(interpolator: GridInterpolator, step: int) -> tuple[int, int, int, int]:
    """Return the offsets in `interpolator.rows` of the four points at one step of a path."""
    paths, index, width = interpolator.paths, np.uintp(step), interpolator.rows.shape[1]
    return paths[index, 0] * width, paths[index, 1] * width, paths[index, 2] * width, paths[index, 3] * width


@compile_inline
def interpolate_lanes(
    rows: FloatArray, corners: tuple[int, int, int, int], column: int, mh_fraction: float, age_fraction: float
) -> tuple[Any, Any, Any]:
    """Interpolate `WIDTH` columns of one point. Also return their derivatives in the two fractions."""
    origin, mh_corner = load_lanes(rows, corners[0] + column), load_lanes(rows, corners[2] + column)
    age_difference = load_lanes(rows, corners[1] + column) - origin
    cross_term = load_lanes(rows, corners[3] + column) - mh_corner - age_difference
    mh_derivative = mh_corner - origin + age_fraction * cross_term
    return (
        origin + age_fraction * age_difference + mh_fraction * mh_derivative,
        mh_derivative,
        age_difference + mh_fraction * cross_term,
    )


@compile_cached
def _interpolate_path(interpolator: GridInterpolator, mh: float, logage: float, out: FloatArray) -> int:
    first, last, mh_fraction, age_fraction, _, _ = locate_cell(interpolator, mh, logage)
    width = interpolator.rows.shape[1]
    for step in range(first, last + 1):
        corners = get_corner_offsets(interpolator, step)
        for column in range(0, width, WIDTH):
            value = interpolate_lanes(interpolator.rows, corners, column, mh_fraction, age_fraction)[0]
            store_lanes(out, (step - first) * width + column, value)
    return last + 1 - first
