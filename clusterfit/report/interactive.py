"""The data behind the report's linked plots and its table of stars."""

from typing import Any

import numpy as np
import pandas as pd

from clusterfit.plotting.fit.diagram.data import Diagram, ModelCurves
from clusterfit.plotting.fit.selection import MIN_MEMBER_PROBABILITY
from clusterfit.plotting.layout.limits import Limits
from clusterfit.report.web.packing import pack_curve, pack_table
from clusterfit.result.columns import Column
from clusterfit.result.fit import Fit
from clusterfit.result.star_columns import describe_star_columns

MAX_STAR_COUNT = 200_000  # beyond it the field is subsampled, to bound the page's size and loading time
_LEADING_COLUMNS = ("id", "class", "p_member")
_TRAILING_COLUMNS = ("mass", "p_binary", "ra", "dec", "parallax", "pmra", "pmdec")
_FIELD_QUANTILE, _MEMBER_QUANTILE = 0.05, 0.002  # the tails that a map's initial limits may exclude


def build_report_data(fit: Fit, diagram: Diagram) -> dict[str, Any]:
    """Build the input of report.js, for the stars that were not excluded. `diagram` is the CMD to show."""
    stars, columns = fit.stars.copy(deep=False), describe_star_columns(fit)
    for name, values in zip((diagram.colour, diagram.magnitude), diagram.points.T, strict=True):
        stars[name] = pd.Series(values, stars.index[diagram.rows])
        columns.setdefault(name, Column(name, "mag"))
    stars = _subsample_field(stars[stars["p_member"].notna()])
    columns = {name: column for name, column in columns.items() if name != "excluded" and stars[name].notna().any()}
    cmd = describe_plot("cmd", "Colour-magnitude diagram", *describe_diagram_axes(diagram))
    plots = [cmd | {"curves": diagram.curves and pack_model_curves(diagram.curves)}]
    if "x" in columns:
        labels = ("East (arcmin)", "North (arcmin)") if fit.is_on_sky else ("x (catalog units)", "y (catalog units)")
        x_limits, y_limits = _compute_square_limits(stars, ["x", "y"], _MEMBER_QUANTILE)
        limits = x_limits[::-1] if fit.is_on_sky else x_limits, y_limits
        plots.append(describe_plot("sky", "Positions", ("x", "y"), labels, limits))
    if {"pmra", "pmdec"} <= columns.keys():
        limits = _compute_square_limits(stars, ["pmra", "pmdec"], _FIELD_QUANTILE)
        labels = "μα cos δ (mas/yr)", "μδ (mas/yr)"
        plots.append(describe_plot("motions", "Proper motions", ("pmra", "pmdec"), labels, limits))
    shown = (*_LEADING_COLUMNS, diagram.magnitude, diagram.colour, *_TRAILING_COLUMNS)
    return {
        "stars": pack_table(stars, columns),
        "classes": sorted(filter(None, stars["class"].dropna().unique())) if "class" in columns else [],
        "hasMembers": bool((stars["p_member"] > MIN_MEMBER_PROBABILITY).any()),
        "minMemberProbability": MIN_MEMBER_PROBABILITY,
        "shownColumns": [name for name in shown if name in columns],
        "sortColumn": diagram.magnitude,
        "plots": plots,
    }


def describe_diagram_axes(diagram: Diagram) -> tuple[tuple[str, str], tuple[str, str], Limits]:
    """Return the column names, the plain-text labels and the limits of the x and y axes."""
    labels = f"{diagram.colour.replace('-', ' − ')} (mag)", f"{diagram.magnitude} (mag)"
    return (diagram.colour, diagram.magnitude), labels, diagram.compute_limits()


def describe_plot(
    element_id: str, title: str, columns: tuple[str, str], labels: tuple[str, str], limits: Limits
) -> dict[str, Any]:
    """Describe a plot for scatter.js. The last three arguments each give the x and y axes."""
    x, y = ({"column": c, "label": text, "limits": ends} for c, text, ends in zip(columns, labels, limits, strict=True))
    return {"id": element_id, "title": title, "x": x, "y": y}


def pack_model_curves(curves: ModelCurves) -> dict[str, Any]:
    """Pack the isochrone and its equal-mass binary sequence."""
    return {"isochrone": pack_curve(curves.best_fit), "binaries": pack_curve(curves.compute_binary_sequence())}


def _subsample_field(stars: pd.DataFrame) -> pd.DataFrame:
    """Keep every member, and evenly spaced rows of the rest, up to `MAX_STAR_COUNT` in all."""
    if len(stars) <= MAX_STAR_COUNT:
        return stars
    is_kept = (stars["p_member"] > MIN_MEMBER_PROBABILITY).to_numpy(copy=True)
    field_rows, kept_count = np.flatnonzero(~is_kept), max(MAX_STAR_COUNT - is_kept.sum(), 0)
    is_kept[field_rows[np.linspace(0, len(field_rows) - 1, kept_count).astype(int)]] = True
    return stars[is_kept]


def _compute_square_limits(stars: pd.DataFrame, names: list[str], tail: float) -> Limits:
    """Compute equal ranges that hold nearly all members, and all stars but the fraction `tail` at each end."""
    points, ends = stars[names].to_numpy(float), []
    is_finite, is_member = np.isfinite(points).all(axis=1), stars["p_member"].to_numpy() > MIN_MEMBER_PROBABILITY
    for mask, quantile in (is_finite, tail), (is_finite & is_member, _MEMBER_QUANTILE):
        ends += list(np.quantile(points[mask], [quantile, 1 - quantile], axis=0)) if mask.any() else []
    low, high = np.quantile(ends or [[0, 0]], [0, 1], axis=0)
    (x, y), half_width = (low + high) / 2, 0.56 * (high - low).max() + 1e-3
    return (x - half_width, x + half_width), (y - half_width, y + half_width)
