"""A fit's parameters as tables, rounded by their errors. A fit that found no cluster shows no numbers."""

from __future__ import annotations  # so that inspect.signature works without importing astropy

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from clusterfit.model.labels import get_label
from clusterfit.plotting import formatting
from clusterfit.plotting.formatting import (
    PRIOR_MARK,
    Formula,
    append_text,
    format_estimate,
    format_interval,
    round_to_error,
    sanitize_text,
)
from clusterfit.report.markup import Cell, TextTable, format_plain_table
from clusterfit.report.statements import (
    ERRORS_NOTE,
    describe_complete_range,
    describe_data,
    describe_fit,
    describe_prior_mark,
    describe_status,
    describe_z_prior,
)
from clusterfit.result.io.ecsv import encode_spaced_ecsv
from clusterfit.result.summary import HEADLINE_PARAMETERS, Summary

if TYPE_CHECKING:
    from astropy.table import Table

_NUMERIC_COLUMNS = (
    "median",
    "err_total",
    "err",
    "lower_total",
    "upper_total",
    "lower",
    "upper",
    "ess",
    "rhat",
    "prior_fraction",
)
_DISPLAY_FORMATS = dict.fromkeys((*_NUMERIC_COLUMNS, "limit_value"), ".5g") | {
    "ess": ".0f",
    "rhat": ".3f",
    "prior_fraction": ".2f",
}
_DETAILED_HEADER = ("Parameter", "Value, with total error", "Statistical error", "Statistical 68% credible interval")


def partition_parameters(summary: Summary) -> tuple[list[str], list[str]]:
    """Split the fit's parameter names into the headline ones and the rest."""
    headline = [name for name in (*HEADLINE_PARAMETERS, "n_members") if name in summary.parameters]
    return headline, [name for name in summary.parameters if name not in headline]


def build_parameter_table(summary: Summary) -> Table:
    """Build the table of parameters.ecsv: every parameter at full precision, the headline ones first."""
    from astropy.table import Table

    table = Table(_collect_parameter_columns(summary), meta=_collect_parameter_metadata(summary))
    for name, text in _DISPLAY_FORMATS.items():
        table[name].format = text
    return table


def encode_parameter_table(summary: Summary) -> bytes:
    """Encode the table of `build_parameter_table` as ECSV, without loading astropy."""
    return encode_spaced_ecsv(
        _collect_parameter_columns(summary), _DISPLAY_FORMATS, _collect_parameter_metadata(summary)
    )


def _collect_parameter_columns(summary: Summary) -> dict[str, Any]:
    names = [name for group in partition_parameters(summary) for name in group]
    estimates = [summary.parameters[name] for name in names]
    limits = [estimate.limit if summary.has_cluster else None for estimate in estimates]
    columns: dict[str, Any] = {
        "parameter": names,
        "rounded": [str(format_estimate(summary, name)).replace("±", "+/-") for name in names],
        "unit": [get_label(name).unit for name in names],
        **{key: np.array([getattr(estimate, key) for estimate in estimates], float) for key in _NUMERIC_COLUMNS},
        "limit": [limit.side if limit else "" for limit in limits],
        "limit_value": [limit.value if limit else np.nan for limit in limits],
        "fixed": [estimate.fixed for estimate in estimates],
        "description": [get_label(name).description for name in names],
    }
    return columns if summary.has_cluster else columns | dict.fromkeys(_DISPLAY_FORMATS, np.full(len(names), np.nan))


def _collect_parameter_metadata(summary: Summary) -> dict[str, Any]:
    record = summary.to_dict()
    return {
        "name": sanitize_text(summary.name),
        "status": summary.status,
        "z_prior_share": None if summary.z_prior_share is None else float(summary.z_prior_share),
        "warnings": list(map(sanitize_text, summary.warnings)),
        "notes": summary.caveats,
        **{key: record[key] for key in ("mass_function", "binaries") if key in record},
    }


def format_parameter_name(name: str) -> Formula:
    """Format the description, symbol and unit of the parameter `name`."""
    label = get_label(name)
    text, tex = (label.description + f" {symbol}" * bool(label.symbol) for symbol in (label.symbol, label.tex))
    return Formula(f"{text} ({label.text_unit})", f"{tex} ({label.tex_unit})") if label.unit else Formula(text, tex)


def list_binary_rows(summary: Summary) -> list[tuple[Formula, Formula]]:
    """List the names and values of the binary fraction by primary mass, and of the distribution of mass ratios."""
    if not (binaries := summary.binaries):
        return []
    groups = [
        (binaries.by_primary_mass, ".3g", "Binary fraction, {} Msun", r"Binary fraction, {} $M_\odot$"),
        (binaries.mass_ratios, ".2f", "Binaries with q of {}", "Binaries with $q$ of {}"),
    ]
    rows = []
    for bins, number_format, text, tex in groups:
        for row in bins if len(bins) > 1 else ():
            span, value = (
                f"{row.low:{number_format}} to {row.high:{number_format}}",
                format_interval(row.median, row.lower, row.upper),
            )
            rows.append(
                (Formula(text.format(span), tex.format(span)), append_text(value, PRIOR_MARK * row.is_prior_dominated))
            )
    return rows


def build_paper_table(summary: Summary) -> TextTable:
    """Build a table of the headline parameters that fits one journal column."""
    rows = [(format_parameter_name(name), format_estimate(summary, name)) for name in partition_parameters(summary)[0]]
    rows += list_binary_rows(summary)
    notes = [ERRORS_NOTE, *describe_prior_mark(value for _, value in rows), *describe_z_prior(summary)]
    notes = [*notes, *describe_complete_range(summary), *summary.caveats] if summary.has_cluster else []
    notes = [*describe_status(summary), *notes, f"Fit of {describe_data(summary)}."]
    notes += [f"Warning: {warning}" for warning in summary.warnings]
    return TextTable(f"Parameters of {summary.name}.", ("Parameter", "Value"), rows, notes)


def build_detailed_table(summary: Summary, names: Sequence[str]) -> TextTable:
    """Build the report's table of `names`, with statistical errors and, for Markov chains, diagnostics."""
    header = (*_DETAILED_HEADER, "ESS", "R-hat") if summary.has_chains else _DETAILED_HEADER
    rows: list[Sequence[Cell]] = []
    for name in names:
        estimate, details = summary.parameters[name], ["", "", "", ""]
        if not estimate.fixed:
            lower, upper = (round_to_error(bound, estimate.err)[0] for bound in (estimate.lower, estimate.upper))
            details[:2] = round_to_error(0, estimate.err)[1], f"{lower} to {upper}"
        if estimate.ess and summary.has_chains:
            details[2:] = f"{estimate.ess:.0f}", f"{estimate.rhat:.3f}"
        rows.append([format_parameter_name(name), format_estimate(summary, name), *details[: len(header) - 2]])
    return TextTable("", header, rows)


def format_terminal_summary(summary: Summary) -> str:
    """Format the headline parameters and the description of the fit as plain text."""
    caption = sanitize_text(f"{summary.name}: {describe_data(summary)}")
    if not summary.has_cluster:
        return "\n".join([caption, "", formatting.NO_CLUSTER_MESSAGE, *describe_fit(summary)])
    rows = [row[:3] for row in build_detailed_table(summary, partition_parameters(summary)[0]).rows]
    notes = [*describe_prior_mark(row[1] for row in rows), *describe_fit(summary), *describe_status(summary)]
    notes += [f"See the warnings: {flags}."] if (flags := formatting.format_flags(summary)) else []
    return format_plain_table(TextTable(caption, ("Parameter", "Median, total error", "Statistical"), rows, notes))
