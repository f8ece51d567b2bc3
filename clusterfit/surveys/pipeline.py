"""`clusterfit.survey`: find the targets, resume, fit, and save the table and the page."""

import math
import os
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from astropy.table import Table

from clusterfit.errors import InputError
from clusterfit.result.io.directory import list_managed_files
from clusterfit.settings import Settings, read_settings
from clusterfit.surveys import DEFAULT_TIMEOUT_S, store
from clusterfit.surveys.dispatch import CompletedTask, print_warning, run_tasks, show_progress
from clusterfit.surveys.executors import open_dask_executor, open_local_executor
from clusterfit.surveys.inputs import SurveyTarget, find_targets
from clusterfit.surveys.members import MEMBERS_FILE, encode_members
from clusterfit.surveys.overlap import describe_overlaps, find_overlaps
from clusterfit.surveys.page import list_page_file_names, render_page_files
from clusterfit.surveys.reference import read_reference
from clusterfit.surveys.resume import ResumePlan, make_plan
from clusterfit.surveys.table import STATUSES, TABLE_FILES, build_dataframe, encode_table_files, to_astropy_table
from clusterfit.surveys.task_builder import TaskBuilder
from clusterfit.surveys.tasks import REJECTED, UNREADABLE

_MAX_IDENTICAL_REJECTIONS = 10  # a new survey whose first fits are all rejected with one message stops; empirical


def survey(
    source: Any,
    out: str | Path,
    *,
    group_by: str | None = None,
    manifest: Any = None,
    config: str | Path | None = None,
    workers: int | None = None,
    scheduler: Any = None,
    timeout: float = DEFAULT_TIMEOUT_S,
    overwrite: bool = False,
    plots: bool | None = None,
    formats: str | Sequence[str] = (),
    reference: Any = None,
    reference_columns: Mapping[str, str] | None = None,
    progress: bool = True,
    **options: Any,
) -> Table:
    """Fit every cluster in a table, a directory of catalogs or a manifest. A second call resumes the first.

    A cluster whose fit fails gets a row with the status "failed", and the others continue.

    Parameters
    ----------
    source : str, Path, astropy.table.Table or pandas.DataFrame
        A table of stars with a column of cluster names, a directory with one catalog per cluster, or a
        manifest with a `catalog` column.
    out : str or Path
        The output directory.
    group_by : str, optional
        The column of cluster names, unless it is called `cluster`.
    manifest : str, Path, astropy.table.Table or pandas.DataFrame, optional
        A table with one row per cluster, whose cells override `options` for that cluster.
    config : str or Path, optional
        A TOML file of options, which `options` override.
    workers : int, optional
        The number of single-threaded worker processes. By default, one per usable core.
    scheduler : str, optional
        The address of a Dask scheduler, to use instead of `workers`.
    timeout : float
        The time limit for each fit, in seconds, excluding start-up and compilation.
    overwrite : bool
        Whether to delete saved results that were fitted from other inputs.
    plots : bool, optional
        True draws each cluster's figures too, and False draws none. By default, only the survey's are drawn.
    formats : str or sequence of str
        Formats of the table besides ECSV: "parquet", "fits" or "mrt".
    reference : str, Path, astropy.table.Table or pandas.DataFrame, optional
        Published values, which the page compares with the results. They do not affect any fit.
    reference_columns : mapping of str to str, optional
        The column of `reference` for a parameter or for "cluster", such as {"logage": "AgeNN"}.
    progress : bool
        Whether to show a progress bar on stderr.
    **options
        The options of `clusterfit.fit`: the attributes of `clusterfit.settings.Settings`.

    Returns
    -------
    astropy.table.Table
        One row per cluster, sorted by name, as saved in `out`/clusters.ecsv.

    Raises
    ------
    InputError
        If an argument or input is invalid, `out` is locked or holds conflicting results, or the workers
        or the scheduler are unavailable.
    """
    out = Path(out).expanduser()
    _check_arguments(source, out, workers, scheduler, timeout)
    table_formats = _parse_formats(formats)
    settings = replace(read_settings(config) if config else Settings(), catalog=None).with_options(**options)
    builder = TaskBuilder(bool(plots), min(float(timeout), sys.float_info.max))
    builder.check_common_inputs(settings)
    targets, notes = find_targets(source, settings, group_by, manifest, [config, reference])
    if reference is not None:  # read now, so that an error in it is raised before the fits
        reference = read_reference(reference, reference_columns or {}, [target.name for target in targets])
    elif reference_columns:
        raise InputError("--reference-column needs --reference FILE. Give the table too.")
    has_figures = plots is None or plots
    page_files = list_page_file_names(has_figures, reference is not None)
    for note in notes:
        print_warning(note)
    with store.lock_directory(out, [TABLE_FILES[name] for name in table_formats] + [MEMBERS_FILE, *page_files]):
        table_formats |= {name for name, file in TABLE_FILES.items() if file in list_managed_files(out)}
        plan = make_plan(out, targets, builder, overwrite)
        if plan.pending:
            with (
                open_local_executor(workers) if scheduler is None else open_dask_executor(scheduler) as executor,
                show_progress(plan.pending, len(targets), progress) as mark_done,
            ):
                _save_outcomes(out, plan, run_tasks(plan.pending, builder, executor), mark_done)
        _remove_stale_results(out, plan)
        rows = [plan.results[name].row for name in sorted(plan.results)]
        members = encode_members({row["cluster"]: out / row["folder"] for row in rows if row["n_members"] > 0})
        frame = build_dataframe(rows, find_overlaps(members))
        for note in describe_overlaps(frame):
            print_warning(note)
            notes.append(note)
        counts = {status: int((frame["status"] == status).sum()) for status in STATUSES}
        links = {name: saved.linked_file for name, saved in plan.results.items()}
        files = encode_table_files(frame, table_formats) | {MEMBERS_FILE: members}
        files |= render_page_files(out.resolve().name, frame, links, reference, notes, list(files), has_figures)
        store.save_survey(out, {"clusters": counts, "warnings": notes}, files)
    return to_astropy_table(frame)


def _save_outcomes(
    out: Path, plan: ResumePlan, completed: Iterator[CompletedTask], mark_done: Callable[[SurveyTarget], None]
) -> None:
    for target, provenance, outcome in completed if plan.results else _raise_if_all_rejected(completed):
        _remove_stale_results(out, plan)  # not earlier, so that an invalid option deletes no result
        if "cause" in outcome.summary and target.name in plan.results:
            print_warning(f"No figures for {target.name}. {outcome.summary['warnings'][0]}")
        else:
            plan.results[target.name] = store.save_cluster(out, target, outcome, provenance)
        mark_done(target)


def _raise_if_all_rejected(completed: Iterator[CompletedTask]) -> Iterator[CompletedTask]:
    """Yield from `completed`, unless the first fits are all rejected with one message: then an option is invalid.

    A single rejection may be due to its catalog, unless it mentions a prior, which only an option can set.
    """
    buffered, messages, rejected_count = [], set(), 0
    for target, provenance, outcome in completed:
        buffered.append((target, provenance, outcome))
        cause = outcome.summary.get("cause")
        message = outcome.summary["warnings"][0] if cause in (REJECTED, UNREADABLE) else ""
        messages.add(message.replace(str(target.settings.catalog), ""))
        rejected_count += cause == REJECTED  # not UNREADABLE: the largest files may be corrupt, and the rest valid
        if not message or len(messages) > 1 or rejected_count == _MAX_IDENTICAL_REJECTIONS:
            break
    if len(messages) == 1 and (len(buffered) > 1 or re.search(r"\bprior\b", min(messages))):
        raise InputError(message)
    yield from buffered
    yield from completed


def _remove_stale_results(out: Path, plan: ResumePlan) -> None:
    if plan.stale_directories:
        store.remove_results(out, plan.stale_directories)
        plan.stale_directories = []


def _check_arguments(source: Any, out: Path, workers: Any, scheduler: Any, timeout: Any) -> None:
    if workers is not None and not (isinstance(workers, Integral) and int(workers) >= 1):
        raise InputError(f"--workers must be an integer, 1 or more, got {workers!r}.")
    if workers is not None and scheduler is not None:
        raise InputError("Give --workers or --scheduler, not both: a Dask cluster has its own workers.")
    if not isinstance(timeout, Real) or math.isnan(timeout) or timeout <= 0:
        raise InputError(f"--timeout must be a positive number of seconds, got {timeout!r}.")
    if isinstance(source, str | os.PathLike) and Path(source).expanduser().resolve() == out.resolve():
        raise InputError(f"{out} is the input, so results would be read as catalogs. Choose another --out.")


def _parse_formats(formats: str | Sequence[str]) -> set[str]:
    texts = [formats] if isinstance(formats, str) else formats
    names = {name.strip().lower() for text in texts for name in text.split(",")}
    if unknown := names - TABLE_FILES.keys():
        raise InputError(f"There is no --format {min(unknown)!r}. Choose among {', '.join(TABLE_FILES)}.")
    return names | {"ecsv"}
