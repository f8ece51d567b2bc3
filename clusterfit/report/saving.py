"""Render the files of a fit's output directory, and write them."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import tomli_w

from clusterfit.plotting.availability import select_figures
from clusterfit.plotting.fit.diagram.axes import is_fitted, select_cmd_axes
from clusterfit.plotting.fit.diagram.projection import Projection
from clusterfit.plotting.fit.selection import MIN_MEMBER_PROBABILITY
from clusterfit.plotting.formatting import format_flags
from clusterfit.plotting.registry import DEFAULT_FIGURES, FIGURES, list_file_names
from clusterfit.report.markup import TABLE_FORMATTERS, render_table_files
from clusterfit.report.page import render_report
from clusterfit.report.preview import PREVIEW_FILE, render_preview
from clusterfit.report.statements import describe_data, describe_status
from clusterfit.report.tables import build_paper_table, encode_parameter_table
from clusterfit.result.fit import Fit, Names
from clusterfit.result.io.directory import check_directory, list_managed_files, publish_files, read_managed_summary
from clusterfit.result.io.ecsv import encode_ecsv
from clusterfit.result.io.loading import load_fit
from clusterfit.result.io.mrt import encode_mrt
from clusterfit.result.io.netcdf import POSTERIOR_FILE, encode_netcdf
from clusterfit.result.star_columns import describe_star_columns, reduce_star_precision

REPORT_FILE, MEMBERS_FILE = "report.html", "stars.mrt"
_DATA_FILES = ("parameters.ecsv", "stars.ecsv", MEMBERS_FILE, POSTERIOR_FILE, "config.toml")
_NON_FIGURE_FILES = (*_DATA_FILES, *(f"parameters{suffix}" for suffix in TABLE_FORMATTERS), REPORT_FILE)
RESULT_FILE_NAMES = (*_NON_FIGURE_FILES, *list_file_names(FIGURES), PREVIEW_FILE)


def check_destination(directory: Path, plots: bool) -> None:
    """Raise `InputError` if a fit could not be saved in `directory`. Call it before fitting, to fail early."""
    check_directory(directory, [*_NON_FIGURE_FILES, *list_file_names(DEFAULT_FIGURES if plots else ())])


def render_result_files(fit: Fit, plots: bool, in_survey: bool = False) -> dict[str, bytes]:
    """Render every file of a fit's directory except summary.json.

    Parameters
    ----------
    fit : Fit
        The fit to render.
    plots : bool
        Whether to include the default figures.
    in_survey : bool
        Whether the fit is one of a survey's. It then has a small preview of its CMD, its report loads the
        survey's script, and it has stars.mrt only with `plots`.

    Returns
    -------
    dict of str to bytes
        The content of each file, by file name.
    """
    columns, stars = describe_star_columns(fit), reduce_star_precision(fit.stars)
    files = {
        **render_table_files("parameters", build_paper_table(fit.info)),
        "parameters.ecsv": encode_parameter_table(fit.info),
        "stars.ecsv": encode_ecsv(stars, columns),
        **(render_member_files(fit) if plots or not in_survey else {}),
        POSTERIOR_FILE: encode_netcdf(fit),
        "config.toml": tomli_w.dumps(fit.info.settings).encode(),
    }
    figures = _render_figures(fit, DEFAULT_FIGURES) if plots else {}
    diagram = Projection.from_bands(fit).build_diagram()
    if in_survey:
        figures[PREVIEW_FILE] = render_preview(diagram)
    return files | figures | {REPORT_FILE: render_report(fit, figures, diagram)}


def _render_figures(fit: Fit, figures: Iterable[str], **options: Any) -> dict[str, bytes]:
    from clusterfit.plotting.plots import render_figure_files  # deferred, since it loads matplotlib

    return render_figure_files(fit, figures, **options)


def save_result(fit: Fit, directory: Path, plots: bool) -> None:
    """Write summary.json and the files of `render_result_files`, including stars.mrt, to `directory`."""
    publish_files(directory, fit.info.to_dict(), render_result_files(fit, plots))


def redraw_figures(directory: Path, figures: Names = None, **options: Any) -> list[str]:
    """Replace a saved fit's figures and report, and add stars.mrt if it is missing. Other files are unchanged.

    The summary is not migrated, so that it stays in the format of the saved arrays.

    Parameters
    ----------
    directory : Path
        A saved fit.
    figures : str or sequence of str, optional
        Keys of `registry.FIGURES`. The default is every figure that the fit has the data for.
    **options
        The options of `Result.plot`. Each figure receives those that it takes.

    Returns
    -------
    list of str
        The names of the figures drawn.

    Raises
    ------
    InputError
        If a figure is unknown or unavailable, or would replace a file that clusterfit did not write.
    """
    fit = load_fit(directory)
    names = select_figures(fit, figures)
    check_directory(directory, [REPORT_FILE, *list_file_names(names)])
    if not figures and "density" in names and not is_fitted(fit, select_cmd_axes(fit, options.get("bands"))[0]):
        names.remove("density")
    files = _render_figures(fit, names, **options)
    if not os.path.lexists(directory / MEMBERS_FILE):
        files |= render_member_files(fit)
    existing = [directory / name for name in list_managed_files(directory) & {f"{name}.png" for name in FIGURES}]
    images = {path.name: path.read_bytes() for path in existing if path.is_file()} | files
    files[REPORT_FILE] = render_report(fit, images)
    publish_files(directory, read_managed_summary(directory), files, keep_others=True)
    return names


def render_member_files(fit: Fit) -> dict[str, bytes]:
    """Render stars.mrt, the members in the machine-readable format of journals and CDS, by file name.

    The result is empty if there are no members, since an empty table cannot be read.
    """
    summary, members = fit.info, fit.stars[fit.stars["p_member"] > MIN_MEMBER_PROBABILITY]
    if members.empty:
        return {}
    omitted, described = ("excluded", "x", "y") if fit.is_on_sky else ("excluded",), describe_star_columns(fit)
    columns = {name: described[name] for name in described if name not in omitted and members[name].notna().any()}
    notes = [
        f"The stars with a membership probability above {MIN_MEMBER_PROBABILITY}, from a fit of "
        f"{describe_data(summary)} by clusterfit {summary.clusterfit}.",
        *describe_status(summary),
        *([f"Warning: {flags}."] if (flags := format_flags(summary)) else []),
    ]
    return {MEMBERS_FILE: encode_mrt(members, columns, MEMBERS_FILE, f"Members of {summary.name}", notes)}
