"""Validate the positions and the `ASTROMETRIC_QUANTITIES` of some rows of a mapped table."""

import numpy as np

from clusterfit.arrays import BoolArray, FloatArray, IntArray
from clusterfit.catalog import gaia
from clusterfit.catalog.catalog import ASTROMETRIC_QUANTITIES, Measurement
from clusterfit.catalog.cells import DEGREES_PER_HOUR, is_sentinel, mask_sentinels
from clusterfit.catalog.columns.mapping import MappedTable
from clusterfit.catalog.columns.roles import OFFSET_ROLES, SKY_ROLES, is_disabled
from clusterfit.catalog.quality.imputation import impute_errors

_MIN_CONSTANT_COUNT = 3  # stars with one identical value, for it to be taken as the cluster's mean; empirical
_MIN_STARS_FOR_ASPECT_RATIO = 10  # empirical
_MIN_ASPECT_RATIO, _MAX_ASPECT_RATIO = 7, 30  # a field's height over its width is near 15 if hours are read as degrees


def read_positions(
    table: MappedTable, rows: IntArray, dropped: dict[str, int], notes: list[str]
) -> dict[str, FloatArray]:
    """Return `ra` and `dec` (degrees), or else `x` and `y`, or nothing. An override of `x` takes precedence."""
    positions = _read_sky_positions(table, rows, dropped, notes) if table.overrides.get("x") is None else {}
    if positions or "x" not in table.values:
        return positions
    x, y = (table.values[role].values[rows] for role in OFFSET_ROLES)
    is_valid = np.isfinite(x + y) & ~(is_sentinel(x) & is_sentinel(y))  # in one coordinate, 999.9 is a valid pixel
    return _mask_positions(table, {"x": x, "y": y}, is_valid, dropped, notes)


def _read_sky_positions(
    table: MappedTable, rows: IntArray, dropped: dict[str, int], notes: list[str]
) -> dict[str, FloatArray]:
    if missing := [role for role in SKY_ROLES if role not in table.values]:
        if len(missing) == 1 and not table.overrides.keys() & SKY_ROLES:
            notes.append(
                f"Positions are not used: no column for {missing[0]}. Name it with --column {missing[0]}=NAME."
            )
        return {}
    ra, dec = (table.values[role].values[rows] for role in SKY_ROLES)
    is_valid = (ra >= -180) & (ra <= 540) & (np.abs(dec) <= 90)  # a field at RA 0 may continue on either side
    if not table.values["ra"].unit and _is_in_hours(ra[is_valid], dec[is_valid]):
        notes.append(f"{table.values['ra'].label} is read in hours: in degrees, the field would be a narrow strip.")
        ra = ra * DEGREES_PER_HOUR
    return _mask_positions(table, {"ra": np.where(is_valid, ra, np.nan) % 360, "dec": dec}, is_valid, dropped, notes)


def _is_in_hours(ra: FloatArray, dec: FloatArray) -> bool:
    """Check the aspect ratio of the central 80% of the field."""
    if len(ra) < _MIN_STARS_FOR_ASPECT_RATIO or ra.min() < 0 or ra.max() > 24:
        return False
    width, height = (np.subtract(*np.percentile(values, [90, 10])) for values in (ra, dec))
    width *= np.cos(np.radians(np.median(dec)))
    return bool(_MIN_ASPECT_RATIO * width < height < _MAX_ASPECT_RATIO * width)


def _mask_positions(
    table: MappedTable, pair: dict[str, FloatArray], is_valid: BoolArray, dropped: dict[str, int], notes: list[str]
) -> dict[str, FloatArray]:
    """Return `pair` with NaN in the invalid rows, or nothing if the positions are unusable."""
    if not is_valid.all():
        dropped["position: missing"] = int((~is_valid).sum())
    if not is_valid.any() or all(_is_constant(table, role, values[is_valid]) for role, values in pair.items()):
        notes.append("Positions are not used: they are missing, out of range or the same for every star.")
        return {}
    return {role: np.where(is_valid, values, np.nan) for role, values in pair.items()}


def read_astrometry(
    table: MappedTable, rows: IntArray, photometry: dict[str, Measurement], dropped: dict[str, int], notes: list[str]
) -> dict[str, Measurement]:
    """Return the measurements of the `ASTROMETRIC_QUANTITIES` that the table has, by role."""
    magnitudes = {name: measurement.values for name, measurement in photometry.items()}
    reference_magnitudes = next(iter(magnitudes.values()), np.full(len(rows), np.nan))
    astrometry: dict[str, Measurement] = {}
    roles_by_origin: dict[str, list[str]] = {}
    for role in filter(table.values.get, ASTROMETRIC_QUANTITIES):
        label, values = table.values[role].label, mask_sentinels(table.values[role].values[rows])
        errors = table.errors[role].values[rows] if role in table.errors else np.full(len(rows), np.nan)
        values[(errors <= 0) & (values == errors)] = np.nan  # one fill value, such as 0 or -9.999, in both columns
        errors = np.where(errors > 0, mask_sentinels(errors), np.nan)
        quantity, origin = ASTROMETRIC_QUANTITIES[role], ""
        if quantity.is_sparse:
            values[(values == 0) & np.isnan(errors)] = np.nan  # a fill value
        is_valid = np.isfinite(values)
        if _is_constant(table, role, values[is_valid]):
            notes.append(f"Ignored {label}: it is the same for every star, so it is not a per-star {role}.")
            continue
        if not (is_valid.all() or quantity.is_sparse):
            dropped[f"{role}: missing"] = int((~is_valid).sum())
        if not is_valid.any():
            continue
        can_estimate = quantity.has_gaia_error_model and not is_disabled(quantity.error_role, table.overrides)
        if can_estimate and np.isnan(errors[is_valid]).all():
            if (parallax := astrometry.get("parallax")) and parallax.errors is not None:
                errors, origin = parallax.errors, "are scaled from the parallax uncertainties, as for Gaia"
            else:
                g = gaia.estimate_magnitude("G", magnitudes, len(rows))
                errors = gaia.estimate_parallax_error(g, table.releases.parallax)
                origin = "come from Gaia's published uncertainty curve"
            errors = errors * gaia.get_error_ratio(role, table.releases.parallax)
        astrometry[role] = Measurement(label, values, impute_errors(role, values, errors, reference_magnitudes, notes))
        roles_by_origin.setdefault("are not given" if astrometry[role].errors is None else origin, []).append(role)
    notes += [f"Uncertainties of {', '.join(roles)} {origin}." for origin, roles in roles_by_origin.items() if origin]
    return astrometry


def _is_constant(table: MappedTable, role: str, values: FloatArray) -> bool:
    """Check whether `values` repeat one number. A column that the user named is exempt."""
    return role not in table.overrides and len(values) >= _MIN_CONSTANT_COUNT and np.ptp(values) == 0
