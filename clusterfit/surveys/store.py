"""Read and write a survey's output directory. The clusters' summaries hold their provenance, and all state."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import tomli_w
from filelock import FileLock, Timeout

from clusterfit.errors import InputError
from clusterfit.report.saving import REPORT_FILE, RESULT_FILE_NAMES
from clusterfit.result.io import directory as storage
from clusterfit.result.io.directory import LOCK_FILE, SUMMARY_FILE
from clusterfit.result.summary import FORMAT, VERSION, SummaryDict
from clusterfit.surveys.inputs import SurveyTarget
from clusterfit.surveys.members import MEMBERS_FILE
from clusterfit.surveys.naming import derive_directory_name, escape_surrogates
from clusterfit.surveys.page import list_page_file_names, render_failure_page
from clusterfit.surveys.table import SURVEY_FORMAT, TABLE_FILES, Row, build_row
from clusterfit.surveys.task_builder import Provenance
from clusterfit.surveys.tasks import ERROR_FILE, FAILED, Outcome

CLUSTERS_DIRECTORY = "clusters"
_SURVEY_LOCK_FILE = ".clusterfit-survey-lock"


@dataclass(frozen=True)
class SavedResult:
    """What a run keeps in memory of a cluster's directory.

    `provenance` is empty if no survey wrote it, and `linked_file` is the file that the survey's page links to,
    if any.
    """

    row: Row
    provenance: Provenance
    failure_cause: str | None
    is_complete: bool
    linked_file: str


@contextmanager
def lock_directory(out: Path, file_names: Iterable[str]) -> Iterator[None]:
    """Lock `out`, and check that `file_names` can be saved. The OS releases the lock however the process ends."""
    survey_files = [*TABLE_FILES.values(), MEMBERS_FILE, *list_page_file_names(True, True)]
    storage.repair_truncated_summary(out, survey_files, "survey")
    storage.check_directory(out, (), "survey")
    with ExitStack() as stack:
        try:
            out.mkdir(parents=True, exist_ok=True)
            stack.enter_context(FileLock(out / _SURVEY_LOCK_FILE, timeout=0))
        except Timeout as error:
            raise InputError(f"Another survey is running in {out}. Wait for it, or choose another --out.") from error
        except OSError as error:
            raise storage.create_save_error(out, error.strerror) from error
        storage.finish_interrupted_save(out)
        if storage.read_managed_summary(out).get("format", 0) > SURVEY_FORMAT:
            raise InputError(f"{out} was written by a newer clusterfit. Upgrade, or choose another --out.")
        storage.check_directory(out, file_names, "survey")
        storage.check_directory(out / CLUSTERS_DIRECTORY, ())
        yield


def read_saved_results(out: Path) -> dict[str, SavedResult]:
    """Return the clusters' results by directory name, ignoring the directories that the user added or copied."""
    results = {}
    for directory in sorted((out / CLUSTERS_DIRECTORY).glob("*-*/")):
        storage.finish_interrupted_save(directory)
        storage.repair_truncated_summary(directory, [*RESULT_FILE_NAMES, ERROR_FILE])
        if {"name", "status"} <= (summary := storage.read_managed_summary(directory)).keys():
            saved = _parse_summary(summary, directory.name, storage.has_complete_files(directory, summary))
            if directory.name == derive_directory_name(summary["name"]) or not saved.provenance:
                results[directory.name] = saved
    return results


def save_cluster(out: Path, target: SurveyTarget, outcome: Outcome, provenance: Provenance) -> SavedResult:
    """Save one cluster's fit, or its failure with the settings that reproduce it."""
    summary, files = {**outcome.summary, "survey": provenance}, outcome.files
    if summary["status"] == FAILED:
        settings = target.settings.as_dict()
        summary = {"format": FORMAT, "clusterfit": VERSION, "name": target.name, "settings": settings} | summary
        files = files | {"config.toml": escape_surrogates(tomli_w.dumps(settings)).encode()}
        files[REPORT_FILE] = render_failure_page(target.name, outcome.summary["warnings"], ERROR_FILE in files)
    directory_name = derive_directory_name(target.name)
    storage.publish_files(out / CLUSTERS_DIRECTORY / directory_name, summary, files)
    return _parse_summary(summary | {"files": files}, directory_name, True)


def save_survey(out: Path, summary: SummaryDict, files: Mapping[str, bytes]) -> None:
    """Replace the survey's top-level files."""
    storage.publish_files(out, {"format": SURVEY_FORMAT, "clusterfit": VERSION, "holds": "survey", **summary}, files)


def remove_results(out: Path, directory_names: Iterable[str]) -> None:
    """Delete the survey's table and page, and then the managed files in these clusters' directories."""
    save_survey(out, {}, {})
    for directory in (out / CLUSTERS_DIRECTORY / name for name in directory_names):
        for name in [*(storage.list_managed_files(directory) - {SUMMARY_FILE}), SUMMARY_FILE, LOCK_FILE]:
            (directory / name).unlink(missing_ok=True)
        with suppress(OSError):  # it still holds the user's files
            directory.rmdir()


def _parse_summary(summary: SummaryDict, directory_name: str, is_complete: bool) -> SavedResult:
    try:
        row = build_row(summary, f"{CLUSTERS_DIRECTORY}/{directory_name}")
    except ValueError, KeyError, TypeError:  # the summary is incomplete, so the cluster is refitted
        row, is_complete = {"cluster": summary["name"]}, False
    linked_file = REPORT_FILE if REPORT_FILE in summary["files"] else ""
    return SavedResult(row, summary.get("survey", {}), summary.get("cause"), is_complete, linked_file)
