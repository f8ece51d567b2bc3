"""Assign roles to the columns of a table, once for all of its rows."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from itertools import chain

import pyarrow as pa

from clusterfit.arrays import FloatArray
from clusterfit.catalog import gaia
from clusterfit.catalog.cells import strip_decimal_zero
from clusterfit.catalog.columns import fluxes, names, quality_flags, roles, stromgren, unused
from clusterfit.catalog.columns.column import Column, MappingContext
from clusterfit.catalog.columns.error_columns import read_gaia_snr, select_error_columns
from clusterfit.catalog.columns.magnitude_systems import compute_system_offsets
from clusterfit.catalog.columns.names import Heading, rank_roles
from clusterfit.catalog.columns.position_columns import join_split_angle, select_offset_columns
from clusterfit.catalog.columns.releases import Releases, identify_releases, map_release_bands, rank_release
from clusterfit.catalog.columns.roles import SKY_ROLES, TEXT_ROLES, Overrides, is_observable
from clusterfit.catalog.columns.text_columns import select_text_columns
from clusterfit.catalog.columns.units import split_unit
from clusterfit.catalog.columns.value_columns import select_value_columns
from clusterfit.catalog.limits import MAX_NAME_LENGTH
from clusterfit.catalog.raw_table import LoadedColumns, RawTable, format_items
from clusterfit.errors import InputError
from clusterfit.photometry.bands import BANDS, USER_SYSTEM, list_bands, parse_observable

# The base names of the numeric columns that have no role, but are needed to interpret others
_AUXILIARY_NAMES = {*names.SLOAN_PRIMED_NAMES, names.EPOCH_NAME, names.LONGITUDE_NAME, *stromgren.INDEX_COLOURS}
_AUXILIARY_NAMES.update(*names.GAIA_FLUX_NAMES.values(), *names.GAIA_SNR_NAMES.values(), *names.SOLUTION_NAMES.values())
_AUXILIARY_NAMES.update(*names.SPLIT_ANGLE_NAMES.values(), filter(None, chain(*names.OFFSET_NAMES)))


@dataclass(frozen=True)
class MappedTable:
    """A table's columns by role, in standard units. A Catalog can be built from any subset of its rows.

    Attributes
    ----------
    source : str
    n_rows : int
    values, errors : dict of str to Column
        The measurements and their uncertainties, both keyed by the role of the measurement.
    gaia_filters : dict of str to str
        "G", "BP" or "RP" for each band whose column has Gaia photometry.
    gaia_snr : dict of str to ndarray
        The flux over its uncertainty, by Gaia filter.
    quality : dict of str to QualityMasks
        By observable.
    ids : pyarrow.Array or None
    text_labels : dict of str to str
        The labels of the text columns, by role.
    overrides : Overrides
    is_base9 : bool
        Whether this is a BASE-9 file, in which a negative uncertainty disables a value.
    notes : list of str
    system_offsets : dict of str to float
        By observable, the offset (mag) that converts it to its standard magnitude system.
    releases : Releases
    solution : dict of str to ndarray
        The columns of Gaia's astrometric solution, keyed like `names.SOLUTION_NAMES`.
    """

    source: str
    n_rows: int
    values: dict[str, Column]
    errors: dict[str, Column]
    gaia_filters: dict[str, str]
    gaia_snr: dict[str, FloatArray]
    quality: dict[str, quality_flags.QualityMasks]
    ids: pa.Array | None
    text_labels: dict[str, str]
    overrides: Overrides
    is_base9: bool
    notes: list[str]
    system_offsets: dict[str, float]
    releases: Releases
    solution: dict[str, FloatArray]


def map_table(
    table: RawTable, user_columns: Mapping[str, str], magnitude_system: str | None, extra_indices: Collection[int]
) -> tuple[MappedTable, dict[int, pa.Array]]:
    """Load `table` and assign roles to its columns. Also return the columns at `extra_indices`, as text."""
    overrides = roles.parse_overrides(table, user_columns)
    headings = list(map(names.parse_heading, table.names))
    table = replace(
        table,
        units=[
            unit[:MAX_NAME_LENGTH] or split_unit(name[:MAX_NAME_LENGTH])[1]
            for name, unit in zip(table.names, table.units, strict=True)
        ],
    )
    loaded = _load_relevant_columns(table, headings, overrides, extra_indices)
    columns = [Column(i, table.get_label(i), headings[i], table.units[i], cells) for i, cells in loaded.numbers.items()]
    columns = fluxes.convert_fluxes(sorted(columns, key=lambda column: column.index))
    context = MappingContext(table, headings, columns, overrides, notes := list(table.notes))
    values, ambiguous = select_value_columns(context)
    _require_band(context, values, ambiguous)
    if ambiguous:
        notes.append(f"Ignored as ambiguous: {'; '.join(ambiguous)}.")
    for role in SKY_ROLES:
        if role not in {*values, *overrides} and (angle := join_split_angle(role, context, loaded.texts)):
            values[role] = angle
    values |= select_offset_columns(context, is_required=not values.keys() >= {*SKY_ROLES})
    errors = select_error_columns(context, values)
    stromgren.add_index_colours(context, values, errors)
    text_indices = select_text_columns(context, loaded.texts)
    releases = identify_releases(context, loaded.texts, values)
    if bands := map_release_bands(releases.photometry, values, overrides, notes):
        values, errors = _rename_bands(values, bands), _rename_bands(errors, bands)
        overrides = _rename_bands(overrides, bands)
    gaia_filters, gaia_snr = _identify_gaia_filters(values), {}
    gaia_headings = [column.heading for role, column in values.items() if parse_observable(role).keys() & gaia_filters]
    for band, gaia_filter in gaia_filters.items():
        if band not in errors and roles.get_error_role(band) not in overrides:
            gaia_snr[gaia_filter] = read_gaia_snr(context, gaia_filter, rank_release(gaia_headings[0]))
    system_offsets = compute_system_offsets(context, values, magnitude_system)
    notes += unused.describe_unused_photometry(context, {c.index for c in chain(values.values(), errors.values())})
    solution_keys = {name: key for key, spellings in names.SOLUTION_NAMES.items() for name in spellings}
    return MappedTable(
        source=table.source,
        n_rows=loaded.n_rows,
        values=values,
        errors=errors,
        gaia_filters=gaia_filters,
        gaia_snr={gaia_filter: snr for gaia_filter, snr in gaia_snr.items() if snr is not None},
        quality=_read_quality_masks(context, loaded.texts, values, text_indices),
        ids=strip_decimal_zero(loaded.texts[text_indices["id"]]) if "id" in text_indices else None,
        text_labels={role: table.get_label(index) for role, index in text_indices.items()},
        overrides=overrides,
        is_base9=context.has_names("mass1", "massratio"),
        notes=notes,
        system_offsets=system_offsets,
        releases=releases,
        solution={key: column.values for column in columns if (key := solution_keys.get(column.heading.base_name))},
    ), {index: loaded.texts[index] for index in extra_indices}


def _identify_gaia_filters(values: dict[str, Column]) -> dict[str, str]:
    """Map each band that has Gaia photometry to G, BP or RP. A user's filter is identified by its column's name."""
    filters = {}
    for role in filter(is_observable, values):
        bands = parse_observable(role)
        column_bands = next((b for b in map(parse_observable, values[role].role_ranks) if len(b) == len(bands)), bands)
        for band, column_band in zip(bands, column_bands, strict=True):
            if gaia.get_release(source_band := column_band if BANDS[band].system == USER_SYSTEM else band):
                filters[band] = gaia.strip_release(source_band)
    return filters


def _rename_bands[Value](by_role: dict[str, Value], bands: dict[str, str]) -> dict[str, Value]:
    """Apply the mapping `bands` to the keys of `by_role`: "e_BP-RP" -> "e_BP_dr2-RP_dr2"."""
    pattern = rf"(?:^|(?<=-)|(?<=^e_))({'|'.join(bands)})(?=-|$)"
    return {re.sub(pattern, lambda match: bands[match[1]], role): value for role, value in by_role.items()}


def _load_relevant_columns(
    table: RawTable, headings: list[Heading], overrides: Overrides, extra_indices: Collection[int]
) -> LoadedColumns:
    """Load only the columns that may be used: a Gaia table has hundreds."""
    specified = {role: index for role, index in overrides.items() if index is not None}
    numbers = {index for role, index in specified.items() if role not in TEXT_ROLES}
    value_indices = {i for i, heading in enumerate(headings) if fluxes.get_flux_factor(heading, table.units[i])}
    value_indices |= {i for i, heading in enumerate(headings) if _is_numeric(heading)}
    value_stems = {headings[index].stem for index in value_indices | numbers}
    value_indices |= unused.list_possible_photometry(headings, table.units)
    angles = {index for role, index in specified.items() if role in SKY_ROLES}
    texts = {*extra_indices, *(index for role, index in specified.items() if role in TEXT_ROLES)}
    for index, heading in enumerate(headings):
        candidates = rank_roles(heading).keys()
        owners = [value for value, _ in names.list_value_headings(heading) if not rank_roles(value).keys() & SKY_ROLES]
        is_sign = heading.text.lower() in names.DEC_SIGN_NAMES
        if is_sign or candidates & TEXT_ROLES or quality_flags.parse_flag_name(heading.text):
            texts.add(index)
        elif index in value_indices or any(owner.stem in value_stems or _is_numeric(owner) for owner in owners):
            numbers.add(index)
        if candidates & SKY_ROLES:
            angles.add(index)
    return table.load_columns(numbers, angles, texts)


def _is_numeric(heading: Heading) -> bool:
    return bool(heading.letter or rank_roles(heading).keys() - TEXT_ROLES or heading.base_name in _AUXILIARY_NAMES)


def _require_band(context: MappingContext, values: dict[str, Column], ambiguous: list[str]) -> None:
    """Raise InputError if no column is a band, or if one column holds the magnitudes of several filters."""
    table = context.table
    filter_labels = [heading.text for heading in context.headings if heading.base_name in names.FILTER_COLUMN_NAMES]
    if filter_labels and not ambiguous and sum(map(is_observable, values)) < 2:
        raise InputError(
            f"{table.source} appears to have one row per star and filter, since it has a column {filter_labels[0]}. "
            "Pivot it to one row per star, with a column for each band, as pandas.DataFrame.pivot does. "
            "If it has such columns already, name two or more with --column BAND=NAME."
        )
    if values.keys() & BANDS:
        return
    if ambiguous:
        raise InputError(
            f"{table.source}: several surveys use these column names, so specify the band of each: "
            f"{format_items(ambiguous)}. `clusterfit bands` lists the other surveys' bands."
        )
    placeholder = "NAME" if any(table.names) else "NUMBER"
    causes = "".join(f"{note} " for note in context.notes if note.startswith("Ignored"))
    raise InputError(
        f"{table.source} has no recognised column with magnitudes in it. {causes}Name one for each band, as in "
        f"--column J={placeholder} --column Ks={placeholder}. {table.list_columns()}"
    )


def _read_quality_masks(
    context: MappingContext, texts: dict[int, pa.Array], values: dict[str, Column], text_indices: dict[str, int]
) -> dict[str, quality_flags.QualityMasks]:
    """Combine 2MASS's flags and the per-band flags, for the observables in `values` and their bands."""
    quality = quality_flags.parse_two_mass_flags({role: texts[index] for role, index in text_indices.items()})
    role_by_label = {column.label.lower().strip("_"): role for role, column in values.items() if is_observable(role)}
    for index, cells in texts.items():
        prefix, label = quality_flags.parse_flag_name(context.table.names[index]) or ("", "")
        if (role := role_by_label.get(label.lower().strip("_"))) and (
            prefix == "l" or role in quality_flags.TWO_MASS_BANDS
        ):
            masks = quality_flags.parse_band_flag(prefix, cells, context.has_names("ucac4"))
            quality[role] = masks | quality.get(role, masks)
    bands = list_bands(filter(is_observable, values))
    return {role: masks for role, masks in quality.items() if role in bands or role in values}
