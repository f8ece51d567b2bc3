"""Decide which saved results are still valid, and which targets remain to be fitted."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from clusterfit.catalog.raw_table import format_items
from clusterfit.errors import InputError
from clusterfit.report.saving import check_destination
from clusterfit.surveys.inputs import SurveyTarget
from clusterfit.surveys.naming import derive_directory_name
from clusterfit.surveys.store import CLUSTERS_DIRECTORY, SavedResult, read_saved_results
from clusterfit.surveys.task_builder import TaskBuilder
from clusterfit.surveys.tasks import TIMEOUT


@dataclass
class ResumePlan:
    """The valid results by cluster name, the targets to fit, and the directories whose results are to be deleted.

    A target is in both `results` and `pending` if it lacks only its figures.
    """

    results: dict[str, SavedResult]
    pending: list[SurveyTarget]
    stale_directories: list[str]


def make_plan(out: Path, targets: list[SurveyTarget], builder: TaskBuilder, overwrite: bool) -> ResumePlan:
    """Compare `targets` with the results in `out`. Raise InputError if a fit would be lost without `overwrite`."""
    unmatched, plan = read_saved_results(out), ResumePlan({}, [], [])
    conflicts: dict[str, list[str]] = {}  # by cluster: why its saved fit would be deleted
    for target in targets:
        directory = out / CLUSTERS_DIRECTORY / derive_directory_name(target.name)
        saved = unmatched.pop(directory.name, None)
        if saved and not _should_retry(saved, builder.timeout_s):
            if changes := _describe_changes(saved, target, builder):
                plan.stale_directories.append(directory.name)
                if not saved.failure_cause:
                    conflicts[target.name] = changes
            elif saved.is_complete:
                plan.results[target.name] = saved
                if saved.failure_cause or saved.provenance["plots"] or not builder.plots:
                    continue
        if directory.exists():
            check_destination(directory, builder.plots)
        plan.pending.append(target)
    for directory_name, saved in unmatched.items():
        if saved.provenance:
            plan.stale_directories.append(directory_name)
            if not saved.failure_cause:
                conflicts[saved.row["cluster"]] = ["no longer in the input"]
    if conflicts and not overwrite:
        counts = Counter(reason for reasons in conflicts.values() for reason in reasons)
        raise InputError(
            f"{out} holds results that do not belong to this run, for {format_items(conflicts, 3)}: "
            f"{'; '.join(f'{count:,} {reason}' for reason, count in counts.items())}. "
            "Choose another --out to keep them, or add --overwrite to delete them and continue."
        )
    return plan


def _describe_changes(saved: SavedResult, target: SurveyTarget, builder: TaskBuilder) -> list[str]:
    if not saved.provenance:
        return ["not fitted by a survey"]
    try:
        return [f"fitted with {change}" for change in builder.list_changes(saved.provenance, target)]
    except InputError, OSError:
        return ["with an input that can no longer be read"]


def _should_retry(saved: SavedResult, timeout_s: float) -> bool:
    """Retry a timeout only with a longer one. Always retry other failures, which are quick or may be transient."""
    cause = saved.failure_cause
    return timeout_s > saved.provenance["timeout"] if cause == TIMEOUT else cause is not None
