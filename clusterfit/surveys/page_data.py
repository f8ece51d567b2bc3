"""The data behind the plots, the table and the gallery of a survey's page."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from clusterfit.model.labels import get_label
from clusterfit.plotting.formatting import PRIOR_MARK, format_interval, format_number
from clusterfit.plotting.layout.limits import pad_limits
from clusterfit.plotting.survey.reference import PairedValues, mask_prior_dominated
from clusterfit.report.interactive import describe_plot
from clusterfit.report.preview import PREVIEW_FILE
from clusterfit.report.web.packing import pack_table
from clusterfit.result.summary import MAX_PRIOR_FRACTION
from clusterfit.surveys.table import COLUMNS

_TABLE_PARAMETERS = ("age_myr", "distance_pc", "ebv", "mh", "binary_fraction", "cluster_mass", "mass_slope")
_AXIS_PARAMETERS = ("age_spread", "observed_mass_slope", "half_mass_radius_pc", "mass_segregation_ratio")
_LOGARITHMIC_COLUMNS = ("age_myr", "distance_pc", "cluster_mass", "half_mass_radius_pc", "n_members")
_OTHER_AXES = {"n_members": "Members", "R_GC": "Galactocentric radius (pc)", "Z": "Height above the plane (pc)"}
_POPULATION_PLOTS = {"population-1": ("age_myr", "n_members"), "population-2": ("distance_pc", "ebv")}  # x, y
_MAP_QUANTILE = 0.99  # of the clusters' offsets; a few distant ones would shrink the rest to a point

Cell = tuple[float, str] | None  # a sort key and its text


def build_page_data(frame: pd.DataFrame, links: Mapping[str, str], comparisons: list[PairedValues]) -> dict[str, Any]:
    """Build the input of survey.js. `render_page_files` describes the arguments."""
    rows = frame.to_dict("records")
    labels = {name: _format_label(name) for name in _TABLE_PARAMETERS}
    columns = [{"label": label, "cells": [_build_cell(row, name) for row in rows]} for name, label in labels.items()]
    fractions = [None if np.isnan(value) else (round(value, 3), f"{value:.0%}") for value in frame["z_prior_share"]]
    columns.append({"label": "Z from the prior", "cells": fractions})
    for pairs in comparisons:
        cells = {name: (d, f"{d:+z.2f}") for name, d in zip(pairs.clusters, pairs.differences.tolist(), strict=True)}
        label = f"Δ {get_label(pairs.name).description.lower()}" + f" ({pairs.unit})" * bool(pairs.unit)
        columns.append({"label": label, "cells": [cells.get(row["cluster"]) for row in rows]})
    labels |= {name: _format_label(name) for name in _AXIS_PARAMETERS}
    axes = {name: _describe_axis(frame, name, label) for name, label in (labels | _OTHER_AXES).items()}
    return {
        "clusters": pack_table(frame, {name: column for name, column in COLUMNS.items() if name != "warnings"}),
        "links": [links[row["cluster"]] for row in rows],
        "previewFile": PREVIEW_FILE,
        "columns": columns,
        "axes": [axis | {"column": name} for name, axis in axes.items() if axis],
        "maps": _describe_maps(frame.dropna(subset="X")),
        "populationPlots": _POPULATION_PLOTS if axes["age_myr"] else {},
    }


def _format_label(name: str) -> str:
    label = get_label(name)
    if name in ("ebv", "mh"):
        return label.symbol
    return label.description + f" ({label.text_unit})" * bool(label.unit)


def _build_cell(row: Mapping[Any, Any], name: str) -> Cell:
    """Build the cell of the parameter `name`. A one-sided limit sorts by the value that is shown."""
    if np.isnan(value := row[name]):
        return None
    if limit := re.search(rf"\b{name}([<>])(\S+)", row["limits"]):
        return float(limit[2]), " ".join(limit.groups())
    if not row[f"{name}_err_total"]:
        return round(value, 5), f"{format_number(value)} (fixed)"
    text = format_interval(value, row[f"{name}_lower_total"], row[f"{name}_upper_total"]).text
    return round(value, 5), text + PRIOR_MARK * bool(row[f"{name}_prior_fraction"] > MAX_PRIOR_FRACTION)


def _describe_axis(frame: pd.DataFrame, name: str, label: str) -> dict[str, Any]:
    """Describe an axis that holds every value of the column `name`. The result is empty if there are none."""
    column, is_log = frame[name], name in _LOGARITHMIC_COLUMNS
    if not len(values := (np.log10(column[column > 0]) if is_log else column.dropna()).to_numpy()):
        return {}
    limits = pad_limits(np.r_[values, values.mean() - 0.05, values.mean() + 0.05], 0.06, 0.06)
    axis = {"label": label, "isLog": is_log, "limits": [10**end for end in limits] if is_log else limits}
    return axis | {"omittedRows": np.flatnonzero(mask_prior_dominated(frame, name)).tolist()}


def _describe_maps(clusters: pd.DataFrame) -> list[dict[str, Any]]:
    if clusters.empty:
        return []
    x, y, z = clusters[["X", "Y", "Z"]].abs().quantile(_MAP_QUANTILE, interpolation="higher")
    plane, height = ((-1.1 * half_width - 1, 1.1 * half_width + 1) for half_width in (max(x, y), z))
    radii = clusters["R_GC"].quantile([1 - _MAP_QUANTILE, _MAP_QUANTILE], interpolation="nearest").to_numpy()
    radius = pad_limits(np.r_[radii - 50, radii + 50], 0.1, 0.1)
    labels = "X, towards the Galactic centre (pc)", "Y, along the rotation (pc)"
    return [
        describe_plot("plane", "The Galactic plane, with the Sun at 0, 0", ("X", "Y"), labels, (plane, plane)),
        describe_plot(
            "height", "Height above the plane", ("R_GC", "Z"), (_OTHER_AXES["R_GC"], "Z (pc)"), (radius, height)
        ),
    ]
