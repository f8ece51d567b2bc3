"""Render a survey's index.html and its figures."""

from collections import Counter
from collections.abc import Collection, Mapping
from typing import Any

import pandas as pd

from clusterfit.model.labels import get_label
from clusterfit.plotting.formatting import format_flag
from clusterfit.plotting.registry import list_file_names
from clusterfit.plotting.survey.reference import PairedValues, pair_with_reference
from clusterfit.report.page import REPORT_SCRIPT, SHARED_SCRIPT_FILE, SURVEY_PAGE_FILE
from clusterfit.report.web.assets import bundle_scripts, render_template
from clusterfit.surveys.flags import MEANINGS
from clusterfit.surveys.page_data import build_page_data
from clusterfit.surveys.table import STATUSES
from clusterfit.surveys.tasks import ERROR_FILE, VERSION


def list_page_file_names(figures: bool, comparison: bool) -> list[str]:
    """List the files that `render_page_files` may return, given whether it has figures and a reference table."""
    names = ["population", "galaxy"] * figures + ["comparison"] * (figures and comparison)
    return [SURVEY_PAGE_FILE, SHARED_SCRIPT_FILE, *list_file_names(names)]


def render_page_files(
    title: str,
    frame: pd.DataFrame,
    links: Mapping[str, str],
    reference: pd.DataFrame | None,
    notes: list[str],
    tables: Collection[str],
    figures: bool,
) -> dict[str, bytes]:
    """Render the survey's page, its figures, and the script that its clusters' reports share.

    Parameters
    ----------
    title : str
        The survey's name.
    frame : pandas.DataFrame
        The survey's table, with a row for each cluster.
    links : mapping of str to str
        For each cluster, the file to open in its directory, or an empty string.
    reference : pandas.DataFrame or None
        Reference values, indexed by cluster, with a column for each parameter.
    notes : list of str
        Paragraphs to show under the title.
    tables : collection of str
        The file names of the survey's table, to link to.
    figures : bool
        Whether to draw the figures. They show only fits with the status ok.

    Returns
    -------
    dict of str to bytes
        The content of each file, by file name.
    """
    ok_fits = frame[frame["status"] == "ok"].set_index("cluster")
    comparisons = [] if reference is None else pair_with_reference(ok_fits, reference)
    files = _render_figures(ok_fits, comparisons) if figures and len(ok_fits) else {}
    status_counts = Counter(frame["status"])
    flag_counts = Counter(flag for text in frame["flags"] for flag in text.split() if flag not in STATUSES)
    statuses = [_describe_tag(status, status_counts[status]) for status in STATUSES if status in status_counts]
    flags = [_describe_tag(flag, count) for flag, count in flag_counts.most_common()]
    all_tags = [*flags, *(_describe_tag(status, status_counts[status]) for status in STATUSES)]
    page = render_template(
        "surveys/page.html.jinja",
        title=title,
        version=VERSION,
        total=len(frame),
        not_ok_count=len(frame) - len(ok_fits),
        statuses=statuses,
        flags=flags,
        notes=notes,
        tables=sorted(tables),
        files=files,
        has_reference=reference is not None,
        comparisons=[(get_label(pairs.name), pairs) for pairs in comparisons],
        data=build_page_data(frame, links, comparisons) | {"tags": {tag["name"]: tag for tag in all_tags}},
        script=bundle_scripts("surveys/survey.js"),
    )
    return files | {SURVEY_PAGE_FILE: page, SHARED_SCRIPT_FILE: bundle_scripts(REPORT_SCRIPT).encode()}


def render_failure_page(name: str, messages: list[str], has_traceback: bool) -> bytes:
    """Render the report of the cluster `name`, whose fit failed."""
    context = {"name": name, "messages": messages, "error_file": has_traceback and ERROR_FILE}
    return render_template("surveys/failure.html.jinja", survey_page=SURVEY_PAGE_FILE, **context)


def _describe_tag(name: str, count: int) -> dict[str, Any]:
    """Describe a status or a flag that `count` clusters have."""
    return {"name": name, "count": count, "label": format_flag(name), "meaning": MEANINGS.get(name, "See the report.")}


def _render_figures(ok_fits: pd.DataFrame, comparisons: list[PairedValues]) -> dict[str, bytes]:
    from clusterfit.plotting.layout.panels import FigureOptions
    from clusterfit.plotting.layout.style import encode_figure
    from clusterfit.plotting.survey.galaxy import draw_galaxy
    from clusterfit.plotting.survey.population import draw_comparison, draw_population

    flagged_count = (ok_fits["flags"] != "").sum()
    warning = f"Warnings on {flagged_count:,} of {len(ok_fits):,} fits: see their flags" if flagged_count else ""
    options = FigureOptions(warning=warning)
    figures = {"population": draw_population(ok_fits, options)}
    if len(with_positions := ok_fits.dropna(subset="X")):
        figures["galaxy"] = draw_galaxy(with_positions, options)
    if comparisons:
        figures["comparison"] = draw_comparison(comparisons, options)
    return dict(file for name, figure in figures.items() for file in encode_figure(name, figure).items())
