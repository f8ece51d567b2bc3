"""Compare synthetic magnitudes with independent tables, and measure the error of the extinction basis.

python scripts/validate_bands.py --wheels DIRECTORY
"""

import argparse
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
from build_grids import PARSEC_COLUMNS, read_mist_corrections, read_parsec_table

from clusterfit.grids.bolometric import compute_absolute_magnitudes, synthesize_magnitudes
from clusterfit.grids.grid import Grid
from clusterfit.grids.isochrone import THEORY_COLUMNS
from clusterfit.grids.lookup import interpolate_table
from clusterfit.grids.readers.band_columns import MIST_COLUMN_NAMES
from clusterfit.photometry.bands import BANDS
from clusterfit.photometry.extinction import extinction_basis
from clusterfit.photometry.passbands import get_passband
from clusterfit.photometry.spectra import SPECTRA_AXES
from clusterfit.photometry.synthesis import compute_extinction_coefficients, integrate_extinction

DECAM_COLUMNS = {f"DECAM_{name.upper()}MAG": f"{name}_decam" for name in "ugrizY"}
MIST_BANDS = [name for name, band in BANDS.items() if band.system in ("Gaia DR2", "WISE", "SkyMapper")]
DWARF_QUERY = "LABEL == 1 and log_g > 3.5 and 3.6021 < log_teff < 4.5"  # 4,000 to 32,000 K


def select_parsec_stars(wheel_directory: Path, query: str) -> list[Grid]:
    """Select the points of PARSEC's isochrones that match `query`, as one Grid for each metallicity."""
    table = read_parsec_table(wheel_directory).rename(columns=PARSEC_COLUMNS | DECAM_COLUMNS).query(query)
    columns = [*PARSEC_COLUMNS.values(), *DECAM_COLUMNS.values()]
    return [Grid.from_stars(rows[columns], mh) for mh, rows in table.groupby("MH")]


def format_summary(differences: dict[str, np.ndarray]) -> str:
    rows = {name: [np.median(x), np.percentile(np.abs(x), 95), np.abs(x).max()] for name, x in differences.items()}
    return pd.DataFrame(rows, index=["median", "95% within", "maximum"]).T.round(3).to_string()


def compare_with_tables(grids: list[Grid], mist: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Compute synthetic minus tabulated magnitudes by band, using reference bands from each table's own authors."""
    axes = [mist[axis] for axis in ("mh", "log_teff", "log_g")]
    theory_grids = [replace(grid, points=grid.points[THEORY_COLUMNS]) for grid in grids]

    def compute_mist_magnitudes(grid: Grid, band: str) -> np.ndarray:
        correction, v_correction = (interpolate_table(grid, axes, mist[MIST_COLUMN_NAMES[x]]) for x in (band, "V"))
        return compute_absolute_magnitudes(grid, "V") + v_correction - correction

    differences = {}
    for band in MIST_BANDS:
        differences[band] = [synthesize_magnitudes(g, band) - compute_mist_magnitudes(g, band) for g in theory_grids]
    for band in DECAM_COLUMNS.values():
        differences[band] = [synthesize_magnitudes(grid, band) - grid.points[band] for grid in grids]
    return {band: np.concatenate(parts) for band, parts in differences.items()}


def compare_cameras(grids: list[Grid]) -> dict[str, np.ndarray]:
    hst = [band for band in BANDS.values() if band.system.startswith("HST")]
    magnitudes = {band.name: np.concatenate([synthesize_magnitudes(grid, band.name) for grid in grids]) for band in hst}
    pairs = [(first.name, second.name) for first, second in combinations(hst, 2) if first.filter == second.filter]
    return {f"{first}-{second}": magnitudes[first] - magnitudes[second] for first, second in pairs}


def compute_basis_errors() -> pd.DataFrame:
    """Compute each band's maximum error over the model spectra of 3,500 K or more."""
    av, rv = (x.ravel() for x in np.meshgrid([0.3, 1, 2, 4, 6, 8, 12, 15, 20], [2.3, 2.6, 3.1, 4, 4.8, 5.5]))
    is_warm, is_typical, rows = SPECTRA_AXES[1] > np.log10(3490), (av <= 4) & (rv == 3.1), {}
    for band in BANDS:
        exact = np.moveaxis(integrate_extinction(get_passband(band), av, rv), 0, -1)[:, is_warm]
        error = np.abs(compute_extinction_coefficients(band)[:, is_warm] @ extinction_basis(av, rv).T - exact)
        rows[band] = error[..., is_typical].max(), (error / np.maximum(0.02, 0.01 * exact)).max()
    return pd.DataFrame(rows, index=["mag, to A_V = 4 at R_V = 3.1", "over 0.02 mag or 1%, anywhere"]).T


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--wheels", type=Path, required=True)
    wheel_directory = parser.parse_args().wheels
    print("Dwarfs: synthetic minus independently tabulated (mag)")
    dwarfs = select_parsec_stars(wheel_directory, DWARF_QUERY)
    print(format_summary(compare_with_tables(dwarfs, read_mist_corrections(wheel_directory))))
    print("\nAll stars of 4,000 to 32,000 K, unreddened: one HST camera minus another (mag)")
    print(format_summary(compare_cameras(select_parsec_stars(wheel_directory, "3.6021 < log_teff < 4.5"))))
    errors = compute_basis_errors()
    print("\nThe fitted extinction's error: the worst bands")
    print(errors.sort_values(errors.columns[1]).tail(15).round(3).to_string())
    print(errors.max().round(3).to_string())
