"""Pair each quantity with the column of its uncertainties."""

import re
from dataclasses import replace

import numpy as np

from clusterfit.arrays import FloatArray
from clusterfit.catalog.catalog import ASTROMETRIC_QUANTITIES
from clusterfit.catalog.cells import NumericCells, mask_sentinels
from clusterfit.catalog.columns import names
from clusterfit.catalog.columns.column import Column, MappingContext
from clusterfit.catalog.columns.releases import UNTAGGED_RANK, rank_release
from clusterfit.catalog.columns.roles import get_error_role, get_unit, is_observable
from clusterfit.photometry.bands import list_bands

MIN_ERROR_FLAG, MAX_ERROR_FLAG = 8, 10  # mag; 2MASS writes 8.888 or 9.999 where it could not measure an uncertainty
_MAX_MEASURED_VALUE = 30  # mag; a larger value is a fill value
_MAX_MEDIAN_ERROR = 1  # mag; no survey's typical uncertainty is this large
_UCAC4_ERROR_UNIT = 0.01  # mag
_SIGN_TEST_PERCENTILE = 10  # "sh" is DAOPHOT's sharpness, not an uncertainty, if this percentile is negative


def select_error_columns(context: MappingContext, values: dict[str, Column]) -> dict[str, Column]:
    """Return the uncertainty columns by role, in standard units.

    The bands of a colour are included, because V-R may come with e_V and e_R.
    """
    observables = list(filter(is_observable, values))
    errors = {}
    for role in dict.fromkeys([*observables, *list_bands(observables), *filter(values.get, ASTROMETRIC_QUANTITIES)]):
        if (error_role := get_error_role(role)) in context.overrides:
            column = context.get_override_column(error_role)
        else:
            column = find_error_column(role, values.get(role), context.unassigned_columns, context.columns)
        if column is None:
            continue
        context.check_parsable(column, error_role)
        column = column.to_unit(get_unit(role))
        if is_observable(role) and (median := _compute_median_error(column, values.get(role))) >= _MAX_MEDIAN_ERROR:
            if not (context.has_names("ucac4") and column.is_integer):
                context.notes.append(
                    f"Ignored {column.label}: its uncertainties (median {median:g}) cannot be "
                    "in mag, and the file gives no unit. Convert them to mag to use them."
                )
                continue
            context.notes.append(f"{column.label} is read in hundredths of a magnitude, which is UCAC4's unit.")
            column = replace(column, numbers=NumericCells(np.abs(column.values))).scale_values(_UCAC4_ERROR_UNIT)
        errors[role] = column
    return errors


def read_gaia_snr(context: MappingContext, band: str, release_rank: int) -> FloatArray | None:
    """Return the flux over its uncertainty in the Gaia `band`, from columns that are untagged or of `release_rank`."""
    ranks = dict.fromkeys((release_rank, UNTAGGED_RANK))
    usable = [column for rank in ranks for column in context.columns if rank_release(column.heading) == rank]
    for column in usable:
        if column.heading.base_name in names.GAIA_SNR_NAMES[band]:
            context.check_parsable(column, get_error_role(band))
            return column.values
    for flux in (column for column in usable if column.heading.base_name in names.GAIA_FLUX_NAMES[band]):
        if error := find_error_column("", flux, usable, context.columns):
            for column in (flux, error):
                context.check_parsable(column, get_error_role(band))
            with np.errstate(divide="ignore", invalid="ignore"):
                return flux.values / error.values
    return None


def find_error_column(
    role: str, value: Column | None, candidates: list[Column], columns: list[Column]
) -> Column | None:
    """Find the candidate that is named after the column `value`, or else after its filter and no other column."""
    matches = []
    for column in candidates:
        is_empty = not len(column.sample) and not column.numbers.unreadable
        if is_empty or column.is_text or _is_reddening(column, columns):
            continue
        for heading, rank in names.list_value_headings(column.heading):
            if rank == names.S_PREFIX_RANK and not _is_non_negative(column):
                continue
            owners = [c for c in columns if (c.heading.base_name, c.heading.tags) == (heading.base_name, heading.tags)]
            # "e_pmRA_" belongs to "pmRA_" and not to "pmra", and "e_gmag" to "gmag" and not to "Gmag".
            exact = [owner for owner in owners if owner.heading.text in column.heading.text]
            owners = [owner for owner in exact if len(owner.label) == max(len(c.label) for c in exact)] or owners
            if value and any(owner.index == value.index for owner in owners):
                matches.append(((0, rank, column.index < value.index, column.index), column))
            elif not owners and (_is_same_filter(heading, value) or _is_same_role(role, heading, value)):
                matches.append(((1, rank, False, column.index), column))
    matches = [(key, column) for key, column in matches if not role or column.is_convertible(get_unit(role))]
    return min(matches, key=lambda match: match[0])[1] if matches else None


def _is_non_negative(column: Column) -> bool:
    return len(column.sample) > 0 and bool(np.percentile(column.sample, _SIGN_TEST_PERCENTILE) >= 0)


def _is_reddening(column: Column, columns: list[Column]) -> bool:
    """Check whether `column` is "ebv" and denotes the reddening. In a table with "ev" it is the uncertainty of B-V."""
    prefix = column.heading.text.partition("b")[0]
    siblings = (other for other in columns if other.heading.text in (f"{prefix}v", f"{prefix}vmag", f"{prefix}ub"))
    return bool(re.fullmatch("e_?b_?v", column.heading.text)) and not any(siblings)


def _is_same_filter(error: names.Heading, value: Column | None) -> bool:
    """Check that `error` names the filter of `value`, whichever band that is mapped to. "e_G" is not that of "gmag"."""
    if not value or error.stem != value.heading.stem or error.tags - value.heading.tags:
        return False
    letter = value.heading.letter
    return letter.lower() not in names.AMBIGUOUS_LETTERS or letter in error.text


def _is_same_role(role: str, error: names.Heading, value: Column | None) -> bool:
    if role not in names.rank_roles(error):
        return False
    if value and len({rank_release(error), rank_release(value.heading)} - {UNTAGGED_RANK}) == 2:
        return False
    is_ambiguous = len(role) == 1 and role.lower() in names.AMBIGUOUS_LETTERS and not error.system
    return not is_ambiguous or role in error.text or "phot" in error.base_name


def _compute_median_error(column: Column, value: Column | None) -> float:
    """Return the median uncertainty of the measured stars, or 0. For the others, `column` may hold a limit."""
    errors = mask_sentinels(column.values)
    if value:
        errors = errors[np.abs(value.values) < _MAX_MEASURED_VALUE]
    is_flag = (errors >= MIN_ERROR_FLAG) & (errors < MAX_ERROR_FLAG) & (not column.is_integer)
    errors = errors[(errors > 0) & ~is_flag]
    return float(np.median(errors)) if len(errors) else 0.0
