"""Draw the registered figures of a fit by name. Importing this module loads matplotlib."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from clusterfit.plotting.availability import find_unmet_requirement
from clusterfit.plotting.fit.selection import get_parameter_footnote
from clusterfit.plotting.formatting import format_flags, format_status, shorten_text
from clusterfit.plotting.layout.panels import FigureOptions, draw_notice
from clusterfit.plotting.layout.style import encode_figure
from clusterfit.plotting.registry import FIGURES, LIMIT_KEYWORDS, get_figure_spec
from clusterfit.result.fit import Fit
from clusterfit.result.summary import Summary

_FIGURE_KEYWORDS = {keyword for spec in FIGURES.values() for keyword in spec.keywords}


def plot_figure(fit: Fit, name: str, **options: Any) -> Figure:
    """Draw the figure `name`, or a notice if `fit` does not meet its requirements.

    `options` holds the figure's own keywords and the fields of `FigureOptions`.
    """
    spec = get_figure_spec(name)
    keywords = {key: options.pop(key) for key in _FIGURE_KEYWORDS if key in options}
    options.setdefault("footnote", get_parameter_footnote(keywords.get("parameters")))
    layout = build_figure_options(fit.info, **options)
    if reason := find_unmet_requirement(fit, name):
        return draw_notice(reason, replace(layout, ax=None if layout.ax is None else np.ravel(layout.ax)[0]))
    return spec.load_function()(fit, layout, **keywords)


def build_figure_options(summary: Summary, title: str | None = None, **options: Any) -> FigureOptions:
    """Add the title and the warning. A status other than ok is always shown, and the flags only with a title."""
    status = f"({label})" if (label := format_status(summary)) else ""
    if title == "" or options.get("ax") is not None:
        return FigureOptions(warning=status, **options)
    title = shorten_text(summary.name, 18 if status else 32) if title is None else title
    flags = format_flags(summary)
    return FigureOptions(title=f"{title} {status}".strip(), warning=flags and f"Warning: {flags}", **options)


def render_figure_files(fit: Fit, figures: Iterable[str], **options: Any) -> dict[str, bytes]:
    """Draw figures of a fit and encode them as PDF and PNG.

    Parameters
    ----------
    fit : Fit
        The fit to plot.
    figures : iterable of str
        Keys of `registry.FIGURES`.
    **options
        Fields of `FigureOptions`, and keywords of any figure. Each figure receives only those that it takes.
        Only the first such figure receives `xlim` and `ylim`, since the others have different axes.

    Returns
    -------
    dict of str to bytes
        The content of each file, by file name.
    """
    files: dict[str, bytes] = {}
    for name in figures:
        unused = _FIGURE_KEYWORDS - {*FIGURES[name].keywords}
        figure = plot_figure(fit, name, **{key: value for key, value in options.items() if key not in unused})
        files |= encode_figure(name, figure)
        options = {key: value for key, value in options.items() if key in unused or key not in LIMIT_KEYWORDS}
    return files
