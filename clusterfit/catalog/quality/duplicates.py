"""Find rows that repeat a star, as in a concatenated table, a cross-match or a list of measurements.

The thresholds in this module are empirical.
"""

from collections.abc import Iterable

import numpy as np

from clusterfit.arrays import BoolArray, FloatArray, IntArray
from clusterfit.catalog.catalog import Catalog
from clusterfit.photometry.bands import BANDS

_MAX_SEPARATION_DEG = 2 / 3600  # between two surveys' positions of one star
_MAX_SEPARATION_PIXELS = 2.0
_MAX_MAGNITUDE_DIFFERENCE = 0.15  # mag, between two observers' values for one star
_MIN_AGREEMENT_FRACTION = 0.75  # of the pairs of rows with one id, for the ids to identify stars
_MIN_IDENTICAL_COUNT = 3  # fewer identical rows are no evidence that a table is repeated
_MIN_EXCESS_FACTOR = 5  # identical pairs over the number that rounding explains
_MAX_DECIMALS = 5  # of a magnitude in single precision
_FLOAT32_RTOL = 2e-7  # relative tolerance of single precision


def find_duplicates(catalog: Catalog, id_codes: IntArray | None) -> IntArray:
    """Return each row's earlier row of the same star, or -1. `id_codes` has one integer per id, and -1 for a blank."""
    rows = np.arange(len(catalog))
    if not catalog.photometry:
        return np.full(len(rows), -1)
    originals = rows.copy()
    photometry = [measurement.values for measurement in catalog.photometry.values()]
    coordinates = [values for values in (catalog.ra, catalog.dec, catalog.x, catalog.y) if values is not None]
    measured = rows[np.isfinite(photometry).any(axis=0)]
    has_position = np.isfinite(coordinates[0][measured]) if coordinates else np.zeros(len(measured), bool)

    def merge_identical_rows(subset: IntArray, columns: list[FloatArray]) -> None:
        originals[subset] = subset[_find_first_occurrences(_hash_rows(column[subset] for column in columns))]

    merge_identical_rows(measured[has_position], [*photometry, *coordinates])
    unlocated = measured[~has_position]
    if id_codes is not None:
        merge_identical_rows(unlocated[id_codes[unlocated] >= 0], [*photometry, id_codes])
    unlocated = unlocated[originals[unlocated] == unlocated]
    originals[unlocated] = unlocated[_find_unlocated_originals(catalog, unlocated)]
    if id_codes is not None:
        identified = measured[(id_codes[measured] >= 0) & (originals[measured] == measured)]
        earlier = identified[_find_first_occurrences(id_codes[identified])]
        later, earlier = identified[earlier != identified], earlier[earlier != identified]
        is_same = _is_same_star(catalog, later, earlier)
        originals[later[is_same]] = earlier[is_same]
    originals = originals[originals[originals]]  # each of the three steps may have merged another row's original
    return np.where(originals == rows, -1, originals)


def describe_duplicates(duplicate_of: IntArray, id_codes: IntArray | None, id_label: str) -> list[str]:
    """Return notes on the duplicate rows, and on the different stars that have the same id."""
    notes = []
    if count := (duplicate_of >= 0).sum():
        evidence = "an earlier row's values" if id_codes is None else f"an id in {id_label}, or an earlier row's values"
        notes.append(f"{count:,} rows repeat {evidence}. A fit counts each star once, by its first row.")
    if id_codes is not None:
        codes = id_codes[(id_codes >= 0) & (duplicate_of < 0)]
        if count := len(codes) - np.count_nonzero(np.bincount(codes)):
            notes.append(f"{count:,} rows share an id in {id_label} with a different star. Each counts as a star.")
    return notes


def _hash_rows(columns: Iterable[FloatArray]) -> IntArray:
    """Return a 64-bit hash of each row: sorting hashes is many times as fast as sorting rows."""
    hashes = np.zeros(1, np.uint64)
    for column in columns:
        bits = np.where(np.isnan(column), np.inf, column + 0.0).view(np.uint64)
        hashes = (hashes ^ bits ^ (bits >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> np.uint64(29)
    return hashes


def _find_first_occurrences(keys: IntArray) -> IntArray:
    _, first, groups = np.unique(keys, return_index=True, return_inverse=True)
    return first[groups]


def _find_unlocated_originals(catalog: Catalog, rows: IntArray) -> IntArray:
    """Return the index into `rows`, which have no position, of each one's original.

    Rounding alone makes some stars identical, so identical rows are merged only in significant excess. If the whole
    table is repeated, stars that were identical within one copy stay distinct.
    """
    astrometry = [measurement.values[rows] for measurement in catalog.astrometry.values()]
    photometry = {name: measurement.values[rows] for name, measurement in catalog.photometry.items()}
    hashes = _hash_rows([*photometry.values(), *astrometry])
    _, first, groups, counts = np.unique(hashes, return_index=True, return_inverse=True, return_counts=True)
    if len(counts) < _MIN_IDENTICAL_COUNT or counts.max() == 1:
        return np.arange(len(rows))
    if (copy_count := np.gcd.reduce(counts)) > 1:
        order, starts = np.argsort(groups, kind="stable"), (np.cumsum(counts) - counts).repeat(counts)
        originals = np.empty_like(order)
        originals[order] = order[starts + (np.arange(len(rows)) - starts) % (counts // copy_count).repeat(counts)]
        return originals
    min_pair_count = _MIN_IDENTICAL_COUNT + _MIN_EXCESS_FACTOR * _estimate_coincident_pairs(photometry, astrometry)
    return first[groups] if (counts * (counts - 1) // 2).sum() >= min_pair_count else np.arange(len(rows))


def _estimate_coincident_pairs(photometry: dict[str, FloatArray], astrometry: list[FloatArray]) -> float:
    """Estimate the number of identical pairs of different stars, from the pairs one last digit apart in magnitude.

    A tenth of all values end in a zero, so the precision is the first at which over a third are already rounded.
    """
    bands = np.array([values for name, values in photometry.items() if name in BANDS])
    others = [*(values for name, values in photometry.items() if name not in BANDS), *astrometry]
    valid = bands[np.isfinite(bands)]
    is_rounded = [3 * np.isclose(valid, valid.round(d), _FLOAT32_RTOL).sum() > valid.size for d in range(_MAX_DECIMALS)]
    digits = np.round(bands * 10.0 ** [*is_rounded, True].index(True))
    hashes, shifted = np.sort(_hash_rows([*digits, *others])), np.sort(_hash_rows([*(digits + 1), *others]))
    return float((np.searchsorted(hashes, shifted, "right") - np.searchsorted(hashes, shifted)).sum() / 2)


def _is_same_star(catalog: Catalog, first: IntArray, second: IntArray) -> BoolArray:
    """Mark the pairs of rows with one id, `first` and `second`, that are one star. Ids may restart in each field."""
    differences = np.abs([band.values[first] - band.values[second] for band in catalog.photometry.values()])
    agrees, is_comparable = ~(differences > _MAX_MAGNITUDE_DIFFERENCE).any(axis=0), np.isfinite(differences).any(axis=0)
    is_same = np.full(len(first), np.sum(agrees & is_comparable) > _MIN_AGREEMENT_FRACTION * np.sum(is_comparable))
    if catalog.ra is not None and catalog.dec is not None:
        delta_ra = (catalog.ra[first] - catalog.ra[second] + 180) % 360 - 180
        delta_dec = catalog.dec[first] - catalog.dec[second]
        separation = np.hypot(delta_ra * np.cos(np.radians(catalog.dec[first])), delta_dec)
        return np.where(np.isfinite(separation), separation < _MAX_SEPARATION_DEG, is_same)
    if catalog.x is not None and catalog.y is not None:
        # A star has other pixel coordinates in another frame, so a large separation is no evidence.
        separation = np.hypot(catalog.x[first] - catalog.x[second], catalog.y[first] - catalog.y[second])
        is_same |= agrees & (separation <= _MAX_SEPARATION_PIXELS)
    return is_same
