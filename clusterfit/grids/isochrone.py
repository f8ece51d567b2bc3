"""A single tabulated isochrone, and the resampling that precedes matching."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from clusterfit.arrays import FloatArray

THEORY_COLUMNS = ["initial_mass", "log_teff", "log_l", "log_g"]
_MAX_CHORD_DEVIATION_MAG = 0.002  # a point this close to the chord through its neighbours is redundant
_MIN_PLACEHOLDER_MAG = 50.0  # stars outside a grid's model atmospheres get magnitudes such as 999.999
_MAX_STEP_MAG = 0.15  # keeps the spacing even enough to match neighbouring isochrones
# Empirical: from the giants' tip, the bundled grids fade by over a magnitude within this ln(initial mass) per
# magnitude. Clusters younger than 1 Gyr, whose stars have no helium flash, take ten times as much.
_MIN_FLASH_FADING_MAG, _MAX_FLASH_LOG_MASS_PER_MAG = 1.0, 3e-4
_MAX_CHORD_SPAN = 64  # points; the time to find a chord grows as the square of this


@dataclass(frozen=True)
class Isochrone:
    """An isochrone as its authors tabulated it.

    Attributes
    ----------
    mh, z : float
        The metallicity, as [M/H] in dex and as a mass fraction.
    logage : float
        log10(age / yr).
    points : DataFrame
        `THEORY_COLUMNS`, then the absolute magnitude in each band, in evolutionary order.
    """

    mh: float
    z: float
    logage: float
    points: pd.DataFrame


def compute_hr_coordinates(points: pd.DataFrame) -> FloatArray:
    """Compute (10 log Teff, 2.5 log L), (n_points, 2): both axes of the HR diagram in magnitudes."""
    return np.column_stack([10 * points["log_teff"], 2.5 * points["log_l"]])


def compute_step_lengths(curve: FloatArray) -> FloatArray:
    """Compute the Euclidean length of each segment, (n_points - 1,), of `curve` (n_points, n_coordinates)."""
    return np.linalg.norm(np.diff(curve, axis=0), axis=1)


def drop_placeholders(points: pd.DataFrame) -> pd.DataFrame:
    """Drop the rows with a placeholder or NaN in any band."""
    return points[(points.drop(columns=THEORY_COLUMNS).abs() < _MIN_PLACEHOLDER_MAG).all(axis=1)]


def resample_isochrone(points: pd.DataFrame) -> pd.DataFrame:
    """Drop the redundant points, keep every vertex, and subdivide steps longer than `_MAX_STEP_MAG`.

    The initial mass is made monotonic, since rounding and thermal pulses make the tabulated one decrease in places.
    """
    points = drop_placeholders(points).dropna().astype(float)
    points["initial_mass"] = points["initial_mass"].cummax()
    hr_curve = compute_hr_coordinates(points)
    curve = np.column_stack([hr_curve, 2.5 * np.log10(points["initial_mass"]), points.drop(columns=THEORY_COLUMNS)])
    vertex_indices = _find_vertices(curve)
    subdivisions = np.ceil(compute_step_lengths(hr_curve[vertex_indices]) / _MAX_STEP_MAG).clip(1)
    vertex_rows = np.r_[0, np.cumsum(subdivisions)]
    rows = np.arange(vertex_rows[-1] + 1)
    columns = zip(points.columns, points.to_numpy()[vertex_indices].T, strict=True)
    return pd.DataFrame({name: np.interp(rows, vertex_rows, column) for name, column in columns})


def _find_vertices(curve: FloatArray) -> list[int]:
    """Simplify `curve` greedily: extend each chord while all the points that it skips are within the tolerance."""
    spans = np.ones(len(curve), int)  # of the longest valid chord from each point
    starts = np.arange(len(curve))
    for span in range(2, _MAX_CHORD_SPAN + 1):
        starts = starts[starts + span < len(curve)]
        offsets = curve[starts[:, None] + np.arange(1, span + 1)] - curve[starts, None]
        skipped, chord = offsets[:, :-1], offsets[:, -1:]
        projections = skipped @ chord.mT / (chord @ chord.mT + 1e-12)
        is_straight = np.abs(skipped - projections.clip(0, 1) * chord).max(axis=(1, 2)) < _MAX_CHORD_DEVIATION_MAG
        starts = starts[is_straight & (np.hypot(chord[:, 0, 0], chord[:, 0, 1]) < _MAX_STEP_MAG)]
        if not len(starts):
            break
        spans[starts] = span
    indices = [0]
    while indices[-1] < len(curve) - 1:
        indices.append(indices[-1] + int(spans[indices[-1]]))
    return indices


def mask_empty_segments(points: FloatArray, masses: FloatArray) -> FloatArray:
    """Set the rows of `points` (n_points, n_columns) to NaN where a plotted curve would have no stars.

    That is where `masses` (n_points,) do not increase, and where the last column, a magnitude, fades from the tip
    of the giant branch to the red clump.
    """
    is_populated, magnitudes = np.diff(masses, prepend=0) > 0, points[:, -1]
    is_fading = np.concatenate([[False], magnitudes[1:] >= magnitudes[:-1], [False]])
    runs = np.flatnonzero(np.diff(is_fading)).reshape(-1, 2)
    for start, end in runs[magnitudes[runs[:, 1]] - magnitudes[runs[:, 0]] > _MIN_FLASH_FADING_MAG]:
        run = slice(start, end + 1)
        fading, log_mass_range = magnitudes[run] - magnitudes[start], np.log(masses[run] / masses[start])
        is_flash = (fading > _MIN_FLASH_FADING_MAG) & (log_mass_range < _MAX_FLASH_LOG_MASS_PER_MAG * fading)
        is_populated[start + 1 : start + 1 + np.flatnonzero(is_flash).max(initial=0)] = False
    return np.where(is_populated[:, None], points, np.nan)
