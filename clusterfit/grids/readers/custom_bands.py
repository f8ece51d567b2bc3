"""Bands that are defined only by a column of the user's isochrone files.

The files give the magnitudes, but extinction needs a passband. Its wavelength is inferred from how the magnitudes
depend on temperature.
"""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from clusterfit.arrays import FloatArray
from clusterfit.errors import InputError
from clusterfit.grids.grid import Grid
from clusterfit.grids.isochrone import THEORY_COLUMNS, drop_placeholders
from clusterfit.grids.lookup import interpolate_table
from clusterfit.grids.readers.band_columns import find_band_column, parse_zero_point
from clusterfit.grids.readers.blocks import read_blocks
from clusterfit.grids.readers.native import extract_standard_columns, list_isochrone_files
from clusterfit.photometry.band import Band
from clusterfit.photometry.bands import find_band
from clusterfit.photometry.filters import register_passband
from clusterfit.photometry.spectra import SPECTRA_AXES, WAVELENGTHS_UM
from clusterfit.photometry.synthesis import compute_ab_magnitudes

_WIDTH_BINS, _STRIDE_BINS = 30, 2  # trial passbands are 20% wide, like broad bands, and 1.4% apart
_RELIABLE_TEFF_QUERY = "3.62 < log_teff < 4.5"  # 4,200 to 32,000 K, where spectral libraries agree
_MAX_STARS = 1000  # bounds the run time
_MIN_TEFF_SPAN_DEX = 0.05  # a narrower range does not constrain the wavelength
_MAX_MISFIT_MAG = 0.1  # mean absolute residual; a column that no passband fits this well is not a magnitude


def register_grid_bands(grid: str | Path, names: Iterable[str]) -> list[Band]:
    """Register each unknown name that is a column of the isochrone files as a band.

    Call it before the grid is loaded, and again in each worker process.

    Parameters
    ----------
    grid : str or Path
        An isochrone file or a directory of them. Nothing is registered if it does not exist.
    names : iterable of str
        Candidate names. Those that are already bands, or that match no column, are ignored.

    Returns
    -------
    list of Band
        The new bands.

    Raises
    ------
    InputError
        If no passband can be inferred for a matching column.
    """
    unknown_names = [name for name in dict.fromkeys(names) if not find_band(name)]
    files = list_isochrone_files(Path(grid)) if unknown_names and Path(grid).exists() else []
    blocks = next((file_blocks for file in files if (file_blocks := list(read_blocks(file)))), [])
    bands = []
    for name in unknown_names if blocks else []:
        if column := find_band_column(name, blocks[0].table.columns):
            stars = pd.concat(extract_standard_columns(block).assign(mag=block.table[column]) for block in blocks)
            passband = _infer_passband(stars, f"{column} in {grid}", name)
            bands.append(register_passband(name, passband, parse_zero_point(blocks[0].header) or "Vega"))
    return bands


def _infer_passband(stars: pd.DataFrame, source: str, name: str) -> FloatArray:
    """Find the top-hat passband (n_bins,) whose synthetic magnitudes best fit `stars["mag"]`, up to a constant."""
    advice = f"Give its transmission curve with --filter {name}=FILE."
    if not {*THEORY_COLUMNS, "mh"} <= set(stars):
        raise InputError(f"{source} does not belong to an isochrone.")
    mh = stars["mh"].iloc[0]
    stars = drop_placeholders(stars.loc[stars["mh"] == mh, [*THEORY_COLUMNS, "mag"]]).query(_RELIABLE_TEFF_QUERY)
    stars = stars.iloc[:: 1 + len(stars) // _MAX_STARS]
    if not stars["log_teff"].max() - stars["log_teff"].min() > _MIN_TEFF_SPAN_DEX:
        raise InputError(f"{source} spans too narrow a range of temperature to infer its wavelength. {advice}")
    bins = np.arange(len(WAVELENGTHS_UM))
    starts = bins[:-_WIDTH_BINS:_STRIDE_BINS]
    trials = [((bins >= start) & (bins < start + _WIDTH_BINS)) / _WIDTH_BINS for start in starts]
    table = np.stack([compute_ab_magnitudes(passband) for passband in trials], axis=-1)
    synthetic = interpolate_table(Grid.from_stars(stars, mh), SPECTRA_AXES, table)
    offsets = (stars["mag"] + 2.5 * stars["log_l"]).to_numpy()[:, None] - synthetic
    misfits = np.abs(offsets - np.median(offsets, axis=0)).mean(axis=0)
    if misfits.min() > _MAX_MISFIT_MAG:
        raise InputError(f"{source} does not behave like a magnitude. {advice}")
    return trials[misfits.argmin()]
