"""Validate the magnitudes, colours and uncertainties of some rows of a mapped table."""

import numpy as np

from clusterfit.arrays import BoolArray, FloatArray, IntArray
from clusterfit.catalog import gaia
from clusterfit.catalog.catalog import Measurement
from clusterfit.catalog.cells import LIMIT_MARKER, mask_sentinels
from clusterfit.catalog.columns.error_columns import MAX_ERROR_FLAG, MIN_ERROR_FLAG
from clusterfit.catalog.columns.mapping import MappedTable
from clusterfit.catalog.columns.roles import get_error_role, is_disabled, is_observable
from clusterfit.catalog.quality.calibration import calibrate_photometry
from clusterfit.catalog.quality.imputation import impute_errors
from clusterfit.photometry.bands import BANDS, parse_observable

_MIN_MAGNITUDE, _MAX_MAGNITUDE = -5, 30  # mag; a value outside this range is a fill value
_MAX_COLOUR = 9.8  # mag, in absolute value; 9.9 and 9.999 stand for a missing colour
_SYSTEMS_WITH_BLANK_LIMIT_ERRORS = ("2MASS", "WISE")  # a magnitude without an uncertainty is an upper limit


def read_photometry(
    table: MappedTable, rows: IntArray, dropped: dict[str, int], notes: list[str]
) -> tuple[dict[str, Measurement], dict[str, list[str]]]:
    """Return the calibrated measurements by observable, and by correction the observables that it changed."""
    values, catalog_errors, rejections = {}, {}, {}
    for name in filter(is_observable, table.values):
        catalog_errors[name] = _read_errors(table, name, rows)
        values[name], rejections[name] = _read_valid_values(table, name, rows, catalog_errors[name])
    counts = {name: int(np.isfinite(valid).sum()) for name, valid in values.items()}
    selected = _select_independent_observables(counts, set(table.overrides))
    for name in values:
        if name in selected or not counts[name]:
            dropped |= {f"{name}: {reason}": count for reason, count in rejections[name].items() if count}

    is_uncorrected = _mark_uncorrected_edr3_rows(table, rows, notes)
    calibrated, corrections = calibrate_photometry({name: values[name] for name in selected}, is_uncorrected, notes)
    photometry = {}
    names_by_note: dict[str, list[str]] = {}
    for name in selected:
        errors, note = catalog_errors[name], ""
        if errors is None:
            errors, note = _derive_errors(table, name, rows, values)
        if errors is not None:
            magnitudes = values[name if name in BANDS else selected[0]]
            errors = impute_errors(name, values[name], np.where(errors >= 0, errors, np.nan), magnitudes, notes)
        if errors is None:
            note = "No errors are given for {}: a fit infers the scatter from the stars."
        names_by_note.setdefault(note, []).append(name)
        photometry[name] = Measurement(table.values[name].label, calibrated[name], errors)
    notes += [note.format(", ".join(names)) for note, names in names_by_note.items() if note]
    return photometry, corrections


def _mark_uncorrected_edr3_rows(table: MappedTable, rows: IntArray, notes: list[str]) -> BoolArray:
    """Mark the rows whose G is EDR3's as published, and whose solution is not a five-parameter one."""
    solution = table.solution
    if table.releases.is_edr3 and "G" in table.values and "corr" not in table.values["G"].heading.base_name:
        if "solved_parameters" in solution:
            return np.isin(solution["solved_parameters"][rows], (gaia.TWO_PARAMETERS, gaia.SIX_PARAMETERS))
        if "pseudocolour" in solution:
            return solution["pseudocolour"][rows] > 0
        if "wavenumber" in solution:
            return ~(solution["wavenumber"][rows] > 0)
        notes.append(
            "EDR3's correction of G for six-parameter solutions, up to 0.026 mag, was not applied: "
            "the table lacks astrometric_params_solved."
        )
    return np.zeros(len(rows), bool)


def _read_errors(table: MappedTable, name: str, rows: IntArray) -> FloatArray | None:
    """Return the table's uncertainties of the observable `name`, or None if `rows` have none."""
    if name not in table.errors:
        return None
    errors = mask_sentinels(table.errors[name].values[rows])
    return errors if (errors >= 0).any() or table.is_base9 else None


def _read_valid_values(
    table: MappedTable, name: str, rows: IntArray, errors: FloatArray | None
) -> tuple[FloatArray, dict[str, int]]:
    """Return the values with NaN where rejected, and the counts of rejections by the first reason that applies.

    The reasons are saved in summary.json, so their text must not change.
    """
    values = table.values[name].values[rows]
    is_limit, (is_detected, is_contaminated) = values == LIMIT_MARKER, np.zeros((2, len(rows)), bool)
    if name in BANDS:
        is_in_range = (values > _MIN_MAGNITUDE) & (values < _MAX_MAGNITUDE) & (values != 0) & (values != -1)
    else:
        is_in_range = np.abs(values) < _MAX_COLOUR
    if errors is not None and name in BANDS:  # the limit of an undetected star may take the place of its uncertainty
        is_limit |= ~is_in_range & (errors > MAX_ERROR_FLAG) & (errors < _MAX_MAGNITUDE)
    masks: dict[str, BoolArray] = {"missing": ~is_in_range & ~is_limit}
    for role in {name, *parse_observable(name)} & table.quality.keys():
        is_limit |= table.quality[role].is_limit[rows]
        is_detected |= table.quality[role].is_detected[rows]
        is_contaminated |= table.quality[role].is_contaminated[rows]
    masks["upper limit"] = is_limit
    if errors is not None:
        if table.is_base9:
            masks["switched off by a negative error"] = errors < 0
        elif name in BANDS and BANDS[name].system in _SYSTEMS_WITH_BLANK_LIMIT_ERRORS:
            masks["upper limit"] |= ~(errors >= 0) & ~is_detected
        masks["error is a flag"] = errors > MIN_ERROR_FLAG
    masks["contaminated"] = is_contaminated
    counts, is_valid = {}, np.ones(len(rows), bool)
    for reason, mask in masks.items():
        counts[reason] = int((is_valid & mask).sum())
        is_valid &= ~mask
    return np.where(is_valid, values + table.system_offsets.get(name, 0), np.nan), counts


def _select_independent_observables(counts: dict[str, int], specified: set[str]) -> list[str]:
    """Select linearly independent observables, and list the bands first. `counts` are their numbers of valid values.

    Bands are preferred to colours, unless the user `specified` the colour or it has over twice as many values.
    In the graph where a colour joins two bands and a band joins itself to zero, a cycle is a linear dependence.
    """

    def get_priority(name: str) -> int:
        if name not in BANDS:
            return 0 if name in specified else 2
        is_sparse = any(name in parse_observable(other) and count > 2 * counts[name] for other, count in counts.items())
        return 3 if is_sparse and name not in specified else 1

    components = {node: node for node in [*BANDS, "zero"]}
    selected = set()
    for name in sorted(filter(counts.get, counts), key=get_priority):
        first, second = (components[node] for node in [*parse_observable(name), "zero"][:2])
        if first != second:
            selected.add(name)
            components = {node: first if root == second else root for node, root in components.items()}
    return sorted((name for name in counts if name in selected), key=lambda name: name not in BANDS)


def _derive_errors(
    table: MappedTable, name: str, rows: IntArray, values: dict[str, FloatArray]
) -> tuple[FloatArray | None, str]:
    """Derive uncertainties from those of a colour's bands, Gaia's fluxes or its curves.

    Also return a note on their origin, with a {} placeholder for the observables.
    """
    if is_disabled(get_error_role(name), table.overrides):
        return None, ""
    variance, origins = np.zeros(len(rows)), []
    for band in parse_observable(name):
        gaia_filter = table.gaia_filters.get(band, "")
        if (errors := _read_errors(table, band, rows)) is not None:
            origins.append("the uncertainties of its bands")
            errors[(errors < 0) | (errors > MIN_ERROR_FLAG)] = np.nan
        elif gaia_filter in table.gaia_snr and ((snr := table.gaia_snr[gaia_filter][rows]) > 0).any():
            origins.append("Gaia's fluxes")
            errors = gaia.MAG_PER_RELATIVE_FLUX / np.where(snr > 0, snr, np.nan)
        elif gaia_filter:
            origins.append("Gaia's published uncertainty curves")
            by_filter = {
                "-".join(table.gaia_filters.get(term, term) for term in parse_observable(observable)): magnitudes
                for observable, magnitudes in values.items()
            }
            magnitudes = gaia.estimate_magnitude(gaia_filter, by_filter, len(rows))
            release = gaia.get_release(band) or table.releases.photometry
            errors = gaia.estimate_magnitude_error(gaia_filter, magnitudes, release)
        else:
            return None, ""
        variance += errors**2
    return np.sqrt(variance), f"Uncertainties of {{}} come from {' and '.join(dict.fromkeys(origins))}."
