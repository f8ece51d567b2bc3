"""Render the explorer's page, and the part of it that shows a fit's result."""

from clusterfit.explorer.session import Session
from clusterfit.plotting.layout.journals import JOURNAL_WIDTHS_IN
from clusterfit.report import statements, tables
from clusterfit.report.web.assets import bundle_scripts, render_template


def render_page(session: Session) -> bytes:
    """Render the whole page, with its scripts."""
    return render_template(
        "explorer/page.html.jinja",
        name=session.dataset.name,
        journals=JOURNAL_WIDTHS_IN,
        script=bundle_scripts("explorer/explorer.js"),
    )


def render_result(session: Session) -> str:
    """Render the status, parameters and command of the session's fit as HTML, which is empty if there is no fit."""
    if not (result := session.dataset.result):
        return ""
    return render_template(
        "explorer/result.html.jinja",
        summary=result.info,
        subtitle=statements.describe_data(result.info),
        status=statements.classify_status(result.info),
        details=statements.describe_fit(result.info),
        table=tables.build_paper_table(result.info),
        errors_note=statements.ERRORS_NOTE,
        command=session.format_command(),
    ).decode()
