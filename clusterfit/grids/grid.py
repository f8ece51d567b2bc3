"""A rectangular grid of matched isochrones: its construction, its file format and its pickling."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from clusterfit.arrays import FloatArray, IntArray
from clusterfit.bundled import BUNDLED_GRIDS
from clusterfit.errors import InputError
from clusterfit.grids.isochrone import THEORY_COLUMNS, Isochrone, resample_isochrone
from clusterfit.grids.matching import match_grid
from clusterfit.photometry.filters import PassbandDefinitions, get_registered_passbands, register_passbands

_PRIMORDIAL_X, _X_PER_Z, _PARSEC_SOLAR_Z_OVER_X = 0.7515, 2.78, 0.0207  # see `compute_parsec_z`
_DUPLICATE_TOLERANCE = 2e-4  # where two of Dartmouth's files have the same age, their last digits may differ
_QUANTIZATION_STEPS = {"initial_mass": 1e-7, "log_teff": 1e-4, "log_l": 2e-4}  # solar masses, dex, dex
_DEFAULT_QUANTIZATION_STEP = 5e-4  # mag, or dex in log g
_UNENCODED_FIELDS = ("mh", "z", "logage", "starts", "path_starts")
_BUNDLED_GRID_CACHE: dict[str, Grid] = {}


def compute_parsec_z(mh: FloatArray | float) -> FloatArray:
    """Convert [M/H] to Z with PARSEC's helium law, Y = 0.2485 + 1.78 Z, for which X = 0.7515 - 2.78 Z."""
    z_over_x = _PARSEC_SOLAR_Z_OVER_X * 10 ** np.asarray(mh)
    return _PRIMORDIAL_X * z_over_x / (1 + _X_PER_Z * z_over_x)


def compute_parsec_mh(z: FloatArray | float) -> FloatArray:
    """Invert `compute_parsec_z`."""
    return np.log10(z / (_PRIMORDIAL_X - _X_PER_Z * np.asarray(z)) / _PARSEC_SOLAR_Z_OVER_X)


@dataclass(frozen=True, eq=False)
class Grid:
    """Isochrones on a rectangular grid in [M/H] and log age, with equivalent points matched across each cell.

    Attributes
    ----------
    name : str
        A bundled grid's display name, or the path of the native files.
    z_relation : str
        A sentence that states how Z follows from [M/H].
    notes : list of str
        Caveats about the files, for the user.
    mh, z : ndarray, shape (n_mh,)
        The metallicity nodes, as [M/H] in dex and as a mass fraction.
    logage : ndarray, shape (n_ages,)
        The age nodes, as log10(age / yr).
    points : DataFrame
        All isochrones concatenated, by metallicity and then by age, with the columns of `Isochrone.points`.
    starts : ndarray, shape (n_mh * n_ages + 1,)
        The first row of each isochrone in `points`, then the row count.
    paths : ndarray, shape (n_path_points, 4)
        Equivalent rows of `points` at a cell's four corners, concatenated over the cells.
    path_starts : ndarray, shape (n_cells + 1,)
        The first row of each cell in `paths`, then the row count.
    """

    name: str
    z_relation: str
    notes: list[str]
    mh: FloatArray
    z: FloatArray
    logage: FloatArray
    points: pd.DataFrame
    starts: IntArray
    paths: IntArray
    path_starts: IntArray

    @property
    def bands(self) -> list[str]:
        """The bands that the grid itself tabulates."""
        return [name for name in self.points.columns if name not in THEORY_COLUMNS]

    def convert_mh_to_z(self, mh: FloatArray) -> FloatArray:
        """Convert [M/H] to Z: exactly at the nodes, and following PARSEC's relation between them."""
        return compute_parsec_z(mh + np.interp(mh, self.mh, compute_parsec_mh(self.z) - self.mh))

    def convert_z_to_mh(self, z: FloatArray) -> FloatArray:
        """Invert `convert_mh_to_z`."""
        nodes = compute_parsec_mh(self.z)
        return compute_parsec_mh(z) - np.interp(compute_parsec_mh(z), nodes, nodes - self.mh)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle a bundled grid by name, since every installation has it. Include the user-defined bands."""
        name = next((name for name, grid in _BUNDLED_GRID_CACHE.items() if grid is self), None)
        return _restore_grid, (name or vars(self), get_registered_passbands())

    def save(self, path: Path) -> None:
        """Write an .npz file. Columns and paths are delta-encoded integers, which compress tenfold."""
        steps = {name: _QUANTIZATION_STEPS.get(name, _DEFAULT_QUANTIZATION_STEP) for name in self.points.columns}
        quantized = {name: np.rint(self.points[name] / step).astype(np.int64) for name, step in steps.items()}
        arrays = {name: np.diff(values, prepend=0) for name, values in quantized.items()}
        arrays |= {name: getattr(self, name) for name in _UNENCODED_FIELDS}
        arrays["paths"] = np.diff(self.paths, axis=0, prepend=0).astype(np.int32)
        header = json.dumps({"name": self.name, "z_relation": self.z_relation, "steps": steps})
        np.savez_compressed(path, header=header, allow_pickle=False, **arrays)

    @classmethod
    def load(cls, path: Path) -> Grid:
        """Read a file that `save` wrote."""
        with np.load(path) as stored:
            header = json.loads(str(stored["header"]))
            columns = {name: np.cumsum(stored[name]) * step for name, step in header["steps"].items()}
            points = pd.DataFrame(columns, copy=False)
            arrays = {name: stored[name] for name in _UNENCODED_FIELDS}
            arrays["paths"] = np.cumsum(stored["paths"], axis=0, dtype=np.int32)
        return cls(header["name"], header["z_relation"], notes=[], points=points, **arrays)

    @classmethod
    def from_stars(cls, points: pd.DataFrame, mh: float) -> Grid:
        """Wrap unordered stars of one metallicity, to compute their magnitudes. The result cannot be interpolated."""
        nodes, starts, empty = np.array([mh]), np.array([0, len(points)]), np.zeros(0, int)
        return cls("", "", [], nodes, compute_parsec_z(nodes), np.zeros(1), points, starts, empty, empty)


def load_bundled_grid(name: str) -> Grid:
    """Load the grid with the key `name` in `BUNDLED_GRIDS`, once per process."""
    if name not in _BUNDLED_GRID_CACHE:
        _BUNDLED_GRID_CACHE[name] = replace(Grid.load(BUNDLED_GRIDS[name].path), name=BUNDLED_GRIDS[name].display_name)
    return _BUNDLED_GRID_CACHE[name]


def _restore_grid(state: str | dict[str, Any], definitions: PassbandDefinitions) -> Grid:
    register_passbands(definitions)
    return load_bundled_grid(state) if isinstance(state, str) else Grid(**state)


def build_grid(isochrones: Sequence[Isochrone], name: str, z_relation: str) -> Grid:
    """Resample and match `isochrones`.

    Raises InputError unless they have the same bands and fill a rectangular grid, with one isochrone at each node.
    """
    by_node: dict[tuple[float, float], Isochrone] = {}
    for isochrone in isochrones:
        node = round(isochrone.mh, 4), round(isochrone.logage, 3)  # tabulated ages accumulate rounding: 10.10001
        first, points = by_node.setdefault(node, isochrone).points, isochrone.points
        is_comparable = first.shape == points.shape and first.columns.equals(points.columns)
        if first is not points and not (is_comparable and np.allclose(first, points, 0, _DUPLICATE_TOLERANCE)):
            raise InputError(
                f"{name} has two different isochrones at [M/H] = {node[0]:g}, log age = {node[1]:g}. "
                "Keep one set of models in one photometric system."
            )
    mh_nodes, age_nodes = (sorted(set(axis)) for axis in zip(*by_node, strict=True))
    if missing := [(mh, logage) for mh in mh_nodes for logage in age_nodes if (mh, logage) not in by_node]:
        raise InputError(
            f"{name} has no isochrone at [M/H] = {missing[0][0]:g}, log age = {missing[0][1]:g}. "
            "Every metallicity needs the same ages."
        )
    if len({tuple(isochrone.points.columns) for isochrone in isochrones}) > 1:
        raise InputError(f"The files in {name} contain different bands. Keep one photometric system there.")
    curves_by_mh = [[resample_isochrone(by_node[mh, logage].points) for logage in age_nodes] for mh in mh_nodes]
    curves = [curve for same_mh in curves_by_mh for curve in same_mh]
    starts = np.cumsum([0, *map(len, curves)])
    matches = match_grid(curves_by_mh, np.array(mh_nodes))
    cell_paths = _build_cell_paths(matches, starts[:-1].reshape(len(mh_nodes), -1))
    points, path_starts = pd.concat(curves, ignore_index=True), np.cumsum([0, *map(len, cell_paths)])
    paths = np.concatenate(cell_paths).astype(np.int32)
    z = np.array([by_node[mh, age_nodes[0]].z for mh in mh_nodes])
    return Grid(name, z_relation, [], np.array(mh_nodes), z, np.array(age_nodes), points, starts, paths, path_starts)


def _build_cell_paths(matches: list[IntArray], first_rows: IntArray) -> list[IntArray]:
    """Build each cell's equivalent rows, (n_path_points, 4), from `match_grid`'s and `first_rows` (n_mh, n_ages).

    An axis with one node has one cell, with repeated corners.
    """
    last_mh, last_age = np.array(first_rows.shape) - 1
    paths = []
    for i in range(max(last_mh, 1)):
        for j, rows in enumerate(matches):
            mh_indices, age_indices = [i, min(i + 1, last_mh)], [j, min(j + 1, last_age)]
            path = (rows[:, mh_indices] + first_rows[np.ix_(mh_indices, age_indices)]).reshape(-1, 4)
            paths.append(path[np.diff(path, axis=0, prepend=-1).any(axis=1)])
    return paths
