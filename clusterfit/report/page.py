"""report.html: one page that needs no network."""

from base64 import b64encode
from collections.abc import Mapping
from dataclasses import replace
from pathlib import PureWindowsPath

from clusterfit.plotting.availability import find_unmet_requirement
from clusterfit.plotting.fit.diagram.data import Diagram
from clusterfit.plotting.fit.diagram.projection import Projection
from clusterfit.plotting.formatting import NO_CLUSTER_MESSAGE, format_estimate
from clusterfit.plotting.registry import FIGURES
from clusterfit.report import statements, tables
from clusterfit.report.interactive import build_report_data
from clusterfit.report.markup import format_latex_table
from clusterfit.report.methods import Methods
from clusterfit.report.preview import PREVIEW_FILE
from clusterfit.report.priors import describe_prior
from clusterfit.report.web.assets import bundle_scripts, render_template
from clusterfit.result.fit import Fit
from clusterfit.result.summary import Summary

REPORT_SCRIPT = "report/report.js"
# In a survey's directory, two levels above its reports: its page, and the script that those reports share
SURVEY_PAGE_FILE, SHARED_SCRIPT_FILE = "index.html", "reports.js"
_MAX_SINGLE_COLUMN_PIXELS = 1500  # 5 inches at 300 dpi
_STRUCTURE_ROWS = (  # key, label and decimals
    ("ra", "Centre, RA (deg)", 4),
    ("dec", "Centre, Dec (deg)", 4),
    ("core_radius_arcmin", "King core radius (arcmin)", 1),
    ("core_radius", "King core radius (the catalog's unit)", 1),
    ("pmra", "Proper motion in RA (mas/yr)", 2),
    ("pmdec", "Proper motion in Dec (mas/yr)", 2),
    ("parallax", "Corrected parallax (mas)", 3),
)


def render_report(fit: Fit, files: Mapping[str, bytes], diagram: Diagram | None = None) -> bytes:
    """Render the report.

    Parameters
    ----------
    fit : Fit
        The fit to describe.
    files : mapping of str to bytes
        The figures, by file name. PNGs are embedded. If there is a survey's `PREVIEW_FILE`, the report loads the
        survey's `SHARED_SCRIPT_FILE` instead of embedding its 1.5 MB, and shows the preview if that is missing.
    diagram : Diagram, optional
        The fit's default CMD, if it has already been built.
    """
    summary, structure, has_cluster = _remove_directories(fit.info), fit.info.structure, fit.info.has_cluster
    figures = [
        (_describe_image(summary, spec.caption), spec.caption if has_cluster else NO_CLUSTER_MESSAGE, png)
        for name, spec in FIGURES.items()
        if (png := files.get(f"{name}.png")) and not find_unmet_requirement(fit, name)
    ]
    values = (format_estimate(summary, name) for name in summary.parameters)
    unestimated = structure.keys() - summary.parameters.keys()  # all of them, in formats 1 and 2
    shares_script = PREVIEW_FILE in files
    return render_template(
        "report/page.html.jinja",
        summary=summary,
        subtitle=statements.describe_data(summary),
        status=statements.classify_status(summary),
        details=statements.describe_fit(summary),
        figures=[(alt, caption, b64encode(png).decode(), _is_wide(png)) for alt, caption, png in figures],
        errors_note=" ".join([statements.ERRORS_NOTE, *statements.describe_prior_mark(values)]),
        tables=has_cluster and [tables.build_detailed_table(summary, n) for n in tables.partition_parameters(summary)],
        latex_table=format_latex_table(tables.build_paper_table(summary)),
        structure=[(label, f"{structure[key]:.{n}f}") for key, label, n in _STRUCTURE_ROWS if key in unestimated],
        binaries=tables.list_binary_rows(summary),
        priors=[describe_prior(name, prior) for name, prior in summary.priors.items()],
        methods=has_cluster and Methods(summary),
        data=build_report_data(fit, diagram or Projection.from_bands(fit).build_diagram()),
        survey_page=(shares_script or summary.survey) and SURVEY_PAGE_FILE,
        preview=shares_script and (PREVIEW_FILE, _describe_image(summary, FIGURES["cmd"].caption)),
        shared_script=shares_script and SHARED_SCRIPT_FILE,
        script=not shares_script and bundle_scripts(REPORT_SCRIPT),
    )


def _remove_directories(summary: Summary) -> Summary:
    """Replace the paths of the inputs with their file names, since a report is passed to others."""
    settings, source = summary.settings, summary.catalog["source"]
    paths = [settings.get(option) for option in ("catalog", "control_field", "measured", "grid")]
    # PureWindowsPath splits at both kinds of separator.
    names = {path: PureWindowsPath(path).name for path in (*paths, *settings.get("filters", {}).values()) if path}
    for path in source, summary.grid.name:  # as the user typed them, which may be relative
        if (name := PureWindowsPath(path).name) in names.values():
            names[path] = name

    def shorten_paths(text: str) -> str:
        for path in sorted(names, key=len, reverse=True):
            text = text.replace(path, names[path])
        return text

    return replace(
        summary,
        catalog=summary.catalog | {"source": shorten_paths(source)},
        grid=replace(summary.grid, name=shorten_paths(summary.grid.name)),
        notes=list(map(shorten_paths, summary.notes)),
        warnings=list(map(shorten_paths, summary.warnings)),
    )


def _describe_image(summary: Summary, caption: str) -> str:
    """Write the alternative text of a figure: its subject, and the result that it illustrates."""
    if not summary.has_cluster:
        return f"The stars of {summary.name}. {NO_CLUSTER_MESSAGE}"
    age, distance, ebv = (format_estimate(summary, name) for name in ("age_myr", "distance_pc", "ebv"))
    subject = caption.partition(". ")[0].rstrip(".")
    return f"{subject}. {summary.name} has an age of {age} Myr, a distance of {distance} pc and E(B-V) of {ebv}."


def _is_wide(png: bytes) -> bool:
    return int.from_bytes(png[16:20]) > _MAX_SINGLE_COLUMN_PIXELS  # the width field of the PNG header
