"""A cluster's white-dwarf cooling sequence, for hydrogen atmospheres (Bedard et al. 2020).

The initial-final mass relation is that of Cummings et al. 2018, which was itself calibrated on clusters.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np
import pandas as pd

from clusterfit.arrays import FloatArray
from clusterfit.bundled import get_bundled_path
from clusterfit.grids.grid import Grid
from clusterfit.photometry.bands import BANDS

_INITIAL_MASSES, _FINAL_MASSES = (0.83, 2.85, 3.60, 7.20), (0.5554, 0.71695, 0.8572, 1.2414)  # solar masses
_MIN_COOLING_AGE_YR, _COOLING_AGE_COUNT = 1e6, 48  # the sequence's sampling, even in log age (empirical)


@cache
def _load_cooling_tables() -> dict[str, FloatArray]:
    """Load each tabulated quantity, (n_gravities, n_temperatures), in order of decreasing temperature."""
    with np.load(get_bundled_path("isochrones", "white_dwarfs.npz")) as stored:
        return dict(stored)


@cache
def _tabulate_magnitudes(band: str) -> FloatArray:
    """Tabulate absolute magnitudes. The spectra are smooth, so a missing band is interpolated in wavelength."""
    tables = _load_cooling_tables()
    if band in tables:
        return tables[band]
    if base := BANDS[band].base_band:
        return tables[base] + BANDS[base].ab_minus_vega - BANDS[band].ab_minus_vega
    nodes = sorted((BANDS[name] for name in tables if name in BANDS), key=lambda node: node.wavelength_um)
    to_ab = [record.ab_minus_vega * (record.zero_point == "Vega") for record in (*nodes, BANDS[band])]
    position = np.interp(BANDS[band].wavelength_um, [node.wavelength_um for node in nodes], range(len(nodes)))
    weights = (1 - np.abs(position - np.arange(len(nodes)))).clip(0)
    return np.stack([tables[node.name] for node in nodes], axis=-1) @ weights + weights @ to_ab[:-1] - to_ab[-1]


def compute_cooling_sequence(grid: Grid, bands: Sequence[str], mh: float, logage: float) -> pd.DataFrame:
    """Compute the white dwarfs of a cluster.

    Parameters
    ----------
    grid : Grid
        Gives the progenitors' lifetimes, through the highest initial mass of each isochrone.
    bands : sequence of str
    mh : float
        [M/H], in dex. The nearest node is used.
    logage : float
        log10(age / yr).

    Returns
    -------
    DataFrame
        `initial_mass` and `mass` (solar masses), `cooling_age_myr`, `teff` (K), `log_g`, and the absolute magnitude in
        each band, in order of cooling age. It is empty if no progenitor has yet become a white dwarf.
    """
    last_rows = grid.starts[1:].reshape(len(grid.mh), -1)[np.abs(grid.mh - mh).argmin()] - 1
    max_masses = grid.points["initial_mass"].to_numpy()[last_rows]
    min_age, max_age = _MIN_COOLING_AGE_YR, 10**logage - 10 ** np.interp(-_INITIAL_MASSES[-1], -max_masses, grid.logage)
    ages = np.geomspace(min_age, max_age, _COOLING_AGE_COUNT) if max_age > 2 * min_age else np.empty(0)
    initial_masses = np.interp(np.log10(10**logage - ages), grid.logage, max_masses)
    masses, tables = np.interp(initial_masses, _INITIAL_MASSES, _FINAL_MASSES), _load_cooling_tables()

    def interpolate_in_age(table: FloatArray) -> FloatArray:
        tracks = zip(np.log(np.maximum.accumulate(tables["age"], axis=1) + 1), table, strict=True)
        return np.transpose([np.interp(np.log(ages), log_ages, track) for log_ages, track in tracks])

    track_masses, track_indices = interpolate_in_age(tables["mass"]), np.arange(len(tables["mass"]))
    positions = np.array([np.interp(mass, row, track_indices) for mass, row in zip(masses, track_masses, strict=True)])
    weights = (1 - np.abs(positions.reshape(-1, 1) - track_indices)).clip(0)
    outputs = {"teff": tables["teff"], "log_g": tables["log_g"]} | {band: _tabulate_magnitudes(band) for band in bands}
    columns = {name: (interpolate_in_age(table) * weights).sum(axis=1) for name, table in outputs.items()}
    return pd.DataFrame({"initial_mass": initial_masses, "mass": masses, "cooling_age_myr": ages / 1e6, **columns})
