"""Surveys survive crashes, timeouts and interruptions, and leave no process behind."""

import itertools
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import psutil
import pytest
from survey_helpers import (
    FAULTS_DIRECTORY,
    build_command,
    build_table,
    get_fit_path,
    has_exited,
    index_by_name,
    read_mtimes,
    run_survey,
    wait_until,
)

from clusterfit import InputError
from clusterfit.surveys.pool import WorkerPool
from clusterfit.surveys.tasks import Task
from clusterfit.worker_process import WorkerProcess


def test_killed_survey_resumes_to_same_table(baseline, tmp_path, start_process, warm_pool):
    out = tmp_path / "out"
    kill_conditions = [
        lambda process: process.children(),  # its workers are starting
        lambda _: any(out.glob("clusters/*")),  # its first result is being written
        lambda _: len(read_mtimes(out)) >= 4,
    ]
    for condition in kill_conditions:
        process = start_process(build_command(baseline.source, out, "--workers", 2))
        wait_until(lambda: condition(process))  # noqa: B023
        workers = process.children()
        process.kill()
        assert process.wait() == -signal.SIGKILL
        wait_until(lambda: all(map(has_exited, workers)))  # noqa: B023
    saved = read_mtimes(out)
    assert not (out / "clusters.ecsv").exists()
    run_survey(baseline.source, out)
    assert (out / "clusters.ecsv").read_bytes() == baseline.ecsv
    assert saved.items() <= read_mtimes(out).items()


class Interruption(BaseException):
    pass


def test_interrupted_commit_resumes_to_same_table(baseline, tmp_path, warm_pool, monkeypatch):
    """An exception replaces the signal, since the intervals between renames are too short to hit with one."""
    replace = Path.replace
    for last_step in itertools.count(0, 2):
        out, steps = shutil.copytree(baseline.out, tmp_path / str(last_step)), itertools.count()
        shutil.rmtree(get_fit_path(out, "Sim 0"))

        def replace_or_interrupt(path, target, last_step=last_step, steps=steps):
            if next(steps) == last_step:
                raise Interruption
            return replace(path, target)

        monkeypatch.setattr(Path, "replace", replace_or_interrupt)
        try:
            run_survey(baseline.source, out)
            break
        except Interruption:
            run_survey(baseline.source, out)
        assert (out / "clusters.ecsv").read_bytes() == baseline.ecsv
        assert not list(out.rglob(".clusterfit-committed"))
    assert last_step >= 8


def test_errors_timeouts_and_crashes_fail_only_their_rows(tmp_path, list_attempts, monkeypatch):
    monkeypatch.syspath_prepend(FAULTS_DIRECTORY)
    stars, out = build_table(["dies", "dies once", "hangs", "raises", "sound"]), tmp_path / "out"
    table = run_survey(stars, out, workers=2, timeout=10)
    assert list(table["status"]) == ["failed", "ok", "failed", "failed", "ok"]
    assert list(table["logage"].mask) == [True, False, True, True, False]
    messages = index_by_name(table, "message")
    assert "crashed twice" in messages["dies"] and "after 10 s" in messages["hangs"]
    assert "ZeroDivisionError: on purpose" in messages["raises"]
    assert "Traceback" in (get_fit_path(out, "raises") / "error.txt").read_text()
    assert [len(list_attempts(name)) for name in table["cluster"]] == [2, 2, 1, 1, 1]
    assert not any(psutil.pid_exists(pid) for name in table["cluster"] for pid in list_attempts(name))


def test_resume_retries_failures_but_timeouts_only_with_longer_timeout(tmp_path, warm_pool):
    stars = build_table(["slow"])
    assert run_survey(stars, tmp_path, timeout=0.001)["status"][0] == "failed"
    before = read_mtimes(tmp_path)
    assert run_survey(stars, tmp_path, timeout=0.001)["status"][0] == "failed" and read_mtimes(tmp_path) == before
    assert run_survey(stars, tmp_path)["status"][0] == "ok"
    assert run_survey(stars.head(3), tmp_path / "few")["status"][0] == "failed"
    assert run_survey(stars, tmp_path / "few")["status"][0] == "ok"  # a failed result needs no --overwrite


@pytest.mark.parametrize("signal_number", [signal.SIGKILL, signal.SIGINT])
def test_survey_locks_output_and_worker_exits_with_parent(tmp_path, list_attempts, start_process, signal_number):
    build_table(["hangs"]).to_csv(source := tmp_path / "stars.csv", index=False)
    process = start_process(
        build_command(source, tmp_path / "out"),
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job ignores it
    )
    worker = psutil.Process(wait_until(lambda: list_attempts("hangs"))[0])
    with pytest.raises(InputError, match="Another survey is running"):
        run_survey(source, tmp_path / "out")
    process.send_signal(signal_number)
    wait_until(lambda: has_exited(worker))
    errors = process.communicate()[1].decode()
    if signal_number == signal.SIGINT:
        assert process.returncode == 130 and "again to resume" in errors and "Traceback" not in errors


def test_worker_startup_failure_aborts_survey(baseline, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "executable", shutil.which("false"))
    with pytest.raises(InputError, match="Cannot start a worker"):
        run_survey(baseline.source, tmp_path)
    assert not read_mtimes(tmp_path)


def test_pool_rejects_task_from_another_version():
    with pytest.raises(InputError, match="same version"):
        WorkerPool().run_task(Task("a", b"", "", False, 1, version="0.0"), b"")


def test_worker_gets_new_process_group_on_windows(monkeypatch):
    """Windows ignores `start_new_session`, and would deliver Ctrl-C to the worker too."""
    monkeypatch.setattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0x200, raising=False)
    monkeypatch.setattr(subprocess, "Popen", popen := Mock())
    WorkerProcess("clusterfit.surveys.worker")
    assert popen.call_args.kwargs["creationflags"] == 0x200


def test_no_thread_reads_stdin_while_worker_imports_numpy():
    """On Windows, that would deadlock."""
    script = """
import os, sys, threading
def audit_import(event, arguments):
    if event == "import" and arguments[0] == "numpy":
        print(threading.active_count(), os.path.samestat(os.fstat(0), os.stat(os.devnull)), flush=True)
        os._exit(0)
sys.addaudithook(audit_import)
from clusterfit.surveys.worker import main
main()
"""
    assert subprocess.run([sys.executable, "-c", script], input=b"", capture_output=True).stderr == b"1 True\n"
