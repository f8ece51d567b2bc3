"""Resolve the `grid` option, a bundled grid's name or a path, to a Grid."""

from collections.abc import Sequence
from pathlib import Path

from clusterfit.bundled import BUNDLED_GRIDS
from clusterfit.errors import InputError
from clusterfit.grids.bolometric import TABULATED_BANDS
from clusterfit.grids.grid import Grid, load_bundled_grid
from clusterfit.photometry.bands import BANDS, USER_SYSTEM

_SOURCE_BY_IS_TABULATED = {
    True: "from its temperatures and luminosities with the MIST v1.2 bolometric corrections",
    False: "from model spectra, as offsets from the nearest Gaia, SDSS or 2MASS bands",
}


def load_grid(name: str | Path | Grid) -> Grid:
    """Load a bundled grid, or read native isochrone files.

    Parameters
    ----------
    name : str, Path or Grid
        A key of `BUNDLED_GRIDS` in any case, or an isochrone file or a directory of them. A Grid is returned as it is.

    Returns
    -------
    Grid

    Raises
    ------
    InputError
        If there is no such grid, or its files are invalid.
    """
    if isinstance(name, Grid):
        return name
    if str(name).lower() in BUNDLED_GRIDS:
        return load_bundled_grid(str(name).lower())
    if not Path(name).exists():
        choices = ", ".join(BUNDLED_GRIDS)
        raise InputError(f"There is no grid {str(name)!r}. Give {choices}, or an isochrone file or directory.")
    from clusterfit.grids.readers.native import read_native_grid

    return read_native_grid(Path(name))


def list_grid_notes(grid: Grid, bands: Sequence[str]) -> list[str]:
    """List the grid's notes, then how magnitudes or extinction are derived for any of `bands` that need it."""
    notes = list(grid.notes)
    for is_tabulated, source in _SOURCE_BY_IS_TABULATED.items():
        if missing := [band for band in bands if band not in grid.bands and (band in TABULATED_BANDS) == is_tabulated]:
            notes.append(f"The grid {grid.name} lacks {', '.join(missing)}: computed {source}.")
    return notes + [
        f"{band} is read from the grid, with the extinction of a band at {BANDS[band].wavelength_um:.2f} micron."
        for band in bands
        if band in grid.bands and BANDS[band].system == USER_SYSTEM
    ]
