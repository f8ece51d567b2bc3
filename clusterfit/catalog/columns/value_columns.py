"""Select the column of each measured quantity."""

import re
from typing import NamedTuple

import numpy as np

from clusterfit.catalog.catalog import ASTROMETRIC_QUANTITIES
from clusterfit.catalog.cells import DEGREES_PER_HOUR
from clusterfit.catalog.columns import ambiguity, cameras, membership
from clusterfit.catalog.columns.column import Column, MappingContext
from clusterfit.catalog.columns.names import LETTER_RANK, SPELLINGS, Heading
from clusterfit.catalog.columns.releases import UNTAGGED_RANK, rank_release
from clusterfit.catalog.columns.roles import SKY_ROLES, TEXT_ROLES, get_unit, is_observable
from clusterfit.catalog.columns.units import is_unknown_unit
from clusterfit.catalog.columns.velocities import describe_velocity_problem
from clusterfit.errors import InputError
from clusterfit.photometry.bands import BANDS

_PAIRED_ROLES = {"dec": "ra"} | {role: quantity.paired_role for role, quantity in ASTROMETRIC_QUANTITIES.items()}
_OPTICAL_MATCH_NAMES = ("opt", "dopt", "nopt")  # of VizieR's 2MASS table, whose Bmag and Rmag are photographic
# A column with fewer distinct values than this fraction of the best candidate's holds cluster means; empirical
_MIN_DISTINCT_FRACTIONS = dict.fromkeys(SKY_ROLES, 0.9) | dict.fromkeys(ASTROMETRIC_QUANTITIES, 0.5)


class _AmbiguousColumn(NamedTuple):
    label: str
    roles: list[str]
    cause: str = ""


def select_value_columns(context: MappingContext) -> tuple[dict[str, Column], list[str]]:
    """Return the column of each role, in standard units, and for each ambiguous name the options that resolve it.

    A name needs no resolution if other columns supply all of its possible bands.
    """
    overrides = context.overrides
    ambiguous: list[_AmbiguousColumn] = []
    candidates = _collect_candidates(context, ambiguous)
    selected: dict[str, Column] = {}
    for role in dict.fromkeys([*BANDS, *SPELLINGS, *candidates, *overrides]):
        if not (is_observable(role) or role in (*SKY_ROLES, *ASTROMETRIC_QUANTITIES, "membership")):
            continue
        if column := context.get_override_column(role):
            selected[role] = column
        elif role in candidates and role not in overrides:
            paired = selected.get(_PAIRED_ROLES.get(role, ""))
            selected[role] = _select_candidate(role, candidates[role], paired, context.notes)
    _remove_older_releases(selected, context)
    context.notes.extend(_describe_assumed_two_mass(selected, context))
    if len(sky_roles := selected.keys() & SKY_ROLES) == 1 and not overrides.keys() & SKY_ROLES:
        (role,) = sky_roles
        if selected[role].heading.base_name in ("alpha", "delta"):  # alone, an abundance or a difference
            del selected[role]
    for role, column in selected.items():
        context.check_parsable(column, role)
        if role != "membership" and is_unknown_unit(column.unit):
            context.notes.append(
                f"{column.label} has the unknown unit {column.unit!r}, and is read in {get_unit(role)}."
            )
        selected[role] = _convert_to_standard_unit(role, column)
        if role in BANDS and (cause := ambiguity.describe_range_error(selected[role])):
            raise InputError(f"{context.table.source}: column {column.label} cannot be {role}, because {cause}")
    return selected, [
        f"{label} ({cause}{' or '.join(f'--column {band}={label}' for band in bands)})"
        for label, possible_bands, cause in ambiguous
        if (bands := [band for band in possible_bands if band not in {*selected, *overrides}])
    ]


def _describe_assumed_two_mass(selected: dict[str, Column], context: MappingContext) -> list[str]:
    """Return a note if names such as "mj", which 2MASS's catalogs do not use, are read as its bands."""
    columns = {role: selected[role] for role in ("J", "H", "Ks") if role in selected and role not in context.overrides}
    labels = {role: c.label for role, c in columns.items() if c.heading.letter and c.heading.letter_form == "m{}"}
    return [
        f"2MASS's bands are assumed for {', '.join(labels.values())}. For another survey's, name one of them, as in "
        f"--column {role}_vista={label}."
        for role, label in list(labels.items())[:1]
    ]


def _remove_older_releases(selected: dict[str, Column], context: MappingContext) -> None:
    """Remove Gaia photometry that is tagged with an older release than the rest.

    If the first band is DR2's, untagged names are taken to be DR2's too.
    """
    roles = [role for role in selected if is_observable(role) and BANDS[role.split("-")[0]].system == "Gaia"]
    ranks = {role: rank_release(selected[role].heading) for role in roles}
    tagged = {role: rank for role, rank in ranks.items() if rank != UNTAGGED_RANK}
    latest_rank = min([*tagged.values(), *(ranks[role] for role in roles[:1])], default=UNTAGGED_RANK)
    if older := [role for role, rank in tagged.items() if rank > latest_rank and role not in context.overrides]:
        labels = ", ".join(selected.pop(role).label for role in older)
        context.notes.append(f"Ignored {labels}: the table also has photometry from a later Gaia release.")


def _collect_candidates(
    context: MappingContext, ambiguous: list[_AmbiguousColumn]
) -> dict[str, list[tuple[int, Column]]]:
    """Return each role's (rank, column) pairs. Append each ambiguous column and its bands to `ambiguous`."""
    candidates: dict[str, list[tuple[int, Column]]] = {}
    implausible: list[tuple[Column, str]] = []
    notes = context.notes
    for column in context.unassigned_columns:
        if not (column.numbers.unreadable or np.isfinite(column.values).any()):
            continue
        ranks, label = column.role_ranks, column.label
        if column.heading.letter:
            band = ambiguity.resolve_letter_band(column, context) if column.is_convertible("mag") else ""
            if band is None:
                ambiguous.append(_AmbiguousColumn(label, ambiguity.list_letter_bands(column.heading.letter)))
            elif not band:
                implausible += [(column, role) for role in ranks]
            if band in ("B", "R") and any(map(context.has_names, _OPTICAL_MATCH_NAMES)):
                notes.append(f"Ignored {label}, the photographic magnitude of a 2MASS source's optical counterpart.")
                continue
            ranks = {band: min(ranks.values(), default=LETTER_RANK)} if band else {}
        elif camera := cameras.find_camera_candidates(column, context):
            if camera.is_ambiguous:
                name = camera.unbundled_camera
                cause = name and f"the table names {name}, which is not bundled: give --filter, or approximate it with "
                ambiguous.append(_AmbiguousColumn(label, camera.roles, cause))
                continue
            if len(camera.roles) > 1 or not camera.is_stated:
                notes.append(cameras.describe_assumed_camera(label, camera.roles))
            ranks = {camera.roles[0]: ranks[camera.roles[0]]}
        if not column.heading.system:
            ranks = {ambiguity.resolve_infrared_band(role, column, context): rank for role, rank in ranks.items()}
        for role in (role for role in ranks if role not in TEXT_ROLES and _has_usable_type(column, role, notes)):
            if not is_observable(role) or ambiguity.has_plausible_values(column.to_unit("mag"), role, context.columns):
                candidates.setdefault(role, []).append((ranks[role], column))
            elif len(ranks) == 1 and role in BANDS:
                implausible.append((column, role))
    has_band = bool(BANDS.keys() & {*candidates, *context.overrides})
    for column, band in implausible:
        is_other_quantity = len(column.label) <= 2 and column.label not in BANDS and has_band  # "b", "mh"
        if band not in {*candidates, *context.overrides} and not is_other_quantity:
            advice = f"its values do not resemble magnitudes. If they are, give --column {band}={column.label}."
            notes.append(f"Ignored {column.label}: {ambiguity.describe_range_error(column) or advice}")
    return candidates


def _has_usable_type(column: Column, role: str, notes: list[str]) -> bool:
    """Check for probabilities if `role` is membership, and otherwise for a compatible unit, with a note if not."""
    if role == "membership":
        return membership.has_probabilities(column)
    if not (is_usable := column.numbers.is_sexagesimal or column.is_convertible(get_unit(role))):
        notes.append(f"Ignored {column.label}: it is in {column.unit}, and {role} is in {get_unit(role)}.")
    elif role == "radial_velocity" and (problem := describe_velocity_problem(column)):
        notes.append(f"Ignored {column.label}: {problem}")
        return False
    return is_usable


def _select_candidate(
    role: str, candidates: list[tuple[int, Column]], paired: Column | None, notes: list[str]
) -> Column:
    """Select among the (rank, column) `candidates`, preferring the source of the `paired` role's column.

    In a table with "Gmag" and "RA", VizieR's "GMAG" is the absolute magnitude and its "_RA" is rounded.
    """
    if role in _MIN_DISTINCT_FRACTIONS and len(candidates) > 1:
        distinct_counts = [len(column.distinct_values) for _, column in candidates]
        min_count = max(distinct_counts) * _MIN_DISTINCT_FRACTIONS[role]
        candidates = [pair for pair, count in zip(candidates, distinct_counts, strict=True) if count >= min_count]
    if paired:
        same_style = [pair for pair in candidates if _mask_axis(pair[1].heading) == _mask_axis(paired.heading)]
        candidates = sorted(same_style or candidates, key=lambda pair: abs(pair[1].index - paired.index - 1))

    def get_sort_key(candidate: tuple[int, Column]) -> tuple[int, bool, int, bool]:
        rank, heading = candidate[0], candidate[1].heading
        is_secondary = candidate[1].is_from_flux or (not is_observable(role) and heading.system not in ("", "Gaia"))
        return rank_release(heading), is_secondary, rank, "MAG" in heading.text or heading.text.startswith("_")

    best, *others = (column for _, column in sorted(candidates, key=get_sort_key))
    alternatives = [
        f"{other.index + 1} ({other.label})"
        for other in others
        if role not in SKY_ROLES and rank_release(other.heading) == rank_release(best.heading)
        if other.is_from_flux == best.is_from_flux and not np.array_equal(other.values, best.values, equal_nan=True)
    ]
    if alternatives:
        notes.append(
            f"{role} is column {best.index + 1} ({best.label}), not {' or '.join(alternatives)}. "
            f"--column {role}=NAME selects another."
        )
    return best


def _mask_axis(heading: Heading) -> str:
    """Replace the coordinate axis in a name, so that a pair compares equal: "pmRA*" and "pmDE" -> "pmX"."""
    axis = r"(?i)(ra|dec?|alpha|delta)(\*|_?cos.*)?"
    return re.sub(axis, lambda match: "X" if match[1][0].isupper() else "x", heading.text, count=1)


def _convert_to_standard_unit(role: str, column: Column) -> Column:
    if role == "membership":
        return membership.normalize_probabilities(column)
    if role == "ra" and column.numbers.is_sexagesimal:
        is_in_hours = "d:m" not in column.unit and np.nanmax(column.values) <= 24
        return column.scale_values(DEGREES_PER_HOUR if is_in_hours else 1)
    return column.to_unit(get_unit(role))
