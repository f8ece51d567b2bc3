"""Read a table of published values, which are compared with finished fits and never affect one."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from astropy import units

from clusterfit.arrays import FloatArray
from clusterfit.catalog.cells import is_sentinel
from clusterfit.catalog.formats.registry import open_table
from clusterfit.catalog.raw_table import RawTable, format_items
from clusterfit.errors import InputError
from clusterfit.plotting.survey.reference import LOGARITHMIC_PARAMETERS
from clusterfit.surveys import cluster_tables
from clusterfit.surveys.cluster_tables import tokenize_name
from clusterfit.surveys.table import PARAMETER_UNITS

_OPTION = "--reference-column"
_AMBIGUOUS_PARAMETERS = ("z", "U", "V", "W")  # Z is often a height; the others magnitudes, or in another frame


def read_reference(source: Any, columns: Mapping[str, str], names: Sequence[str]) -> pd.DataFrame:
    """Read the published parameters of a survey's clusters.

    Parameters
    ----------
    source : str, Path, astropy.table.Table or pandas.DataFrame
        A table with one row per cluster.
    columns : mapping of str to str
        The name or number of the column for a parameter or for "cluster". Others are recognized by name.
    names : sequence of str
        The survey's clusters.

    Returns
    -------
    pandas.DataFrame
        A column for each parameter that `source` has, in the units of clusters.ecsv, indexed by those of
        `names` that it lists. Missing values are NaN.

    Raises
    ------
    InputError
        If `source` has no usable columns, lists none of `names` or one of them twice, or has a non-numeric value.
    """
    if unknown := [name for name in columns if name not in ("cluster", *PARAMETER_UNITS)]:
        raise InputError(f"{_OPTION} cannot set {unknown[0]!r}. Choose from cluster, {', '.join(PARAMETER_UNITS)}.")
    with open_table(source) as table:
        indices = _find_parameter_columns(table)
        indices |= {name: table.find_column(column, _OPTION) for name, column in columns.items()}
        name_index = indices.pop("cluster", cluster_tables.find_name_column(table))
        if name_index is None or not indices:
            missing, example = ("of names", "cluster") if name_index is None else ("named after a parameter", "logage")
            raise InputError(
                f"{table.source} has no column {missing}. "
                f"Name one, as in {_OPTION} {example}=NAME. {table.list_columns()}"
            )
        texts = table.load_columns((), (), {name_index, *indices.values()}).texts
    listed = texts[name_index].to_pylist()
    if not (rows := cluster_tables.match_names(names, listed)):
        raise InputError(
            f"{table.source} lists none of the survey's clusters: it has {format_items(map(repr, listed), 3)}, and the "
            f"survey has {format_items(map(repr, names), 3)}. Give {_OPTION} cluster=NAME, or rename them."
        )
    tokenized = set(map(tokenize_name, names))
    cluster_tables.reject_duplicate_names(table.source, [name for name in listed if tokenize_name(name) in tokenized])
    values = {}
    for name in filter(indices.__contains__, PARAMETER_UNITS):
        numbers = cluster_tables.parse_numeric_column(table, indices[name], texts[indices[name]])
        values[name] = _convert_units(table, indices[name], name, numbers)[list(rows.values())]
    return pd.DataFrame(values, list(rows))


def _find_parameter_columns(table: RawTable) -> dict[str, int]:
    """Return the index of each column that is named after a parameter, except `_AMBIGUOUS_PARAMETERS`."""

    def normalize_name(text: str) -> str:
        return re.sub("[^a-z0-9]", "", text.lower())

    parameters = {normalize_name(name): name for name in PARAMETER_UNITS if name not in _AMBIGUOUS_PARAMETERS}
    indices: dict[str, int] = {}
    for index, text in enumerate(table.names):
        if name := parameters.get(normalize_name(text)) or parameters.get(normalize_name(_split_unit(text)[0])):
            indices.setdefault(name, index)
    return indices


def _split_unit(heading: str) -> tuple[str, str]:
    """Split a heading such as `Dist (kpc)` into its name and unit."""
    match = re.fullmatch(r"(.+?)\s*[(\[]\s*(\w+)\s*[)\]]", heading)
    return (match[1], match[2]) if match else (heading, "")


def _convert_units(table: RawTable, index: int, name: str, values: FloatArray) -> FloatArray:
    """Convert column `index` to the unit of parameter `name`, with NaN for sentinel and invalid values."""
    if name not in LOGARITHMIC_PARAMETERS:
        return np.where(is_sentinel(values), np.nan, values)
    unit_name = table.units[index] or _split_unit(table.names[index])[1]
    unit = units.Unit(unit_name, parse_strict="silent")
    scale = unit.to(PARAMETER_UNITS[name]) if unit.is_equivalent(PARAMETER_UNITS[name]) else 1
    return np.where(values > 0, values * scale, np.nan)
