"""Surveys on a real Dask scheduler and workers, in separate processes on the loopback interface."""

import json
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from survey_helpers import (
    NAMES,
    build_command,
    build_table,
    has_exited,
    index_by_name,
    read_mtimes,
    run_survey,
    wait_until,
)

from clusterfit import InputError

distributed, config = pytest.importorskip("distributed"), pytest.importorskip("dask.config")

DASK = [sys.executable, "-m", "dask"]
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@pytest.fixture
def dask_cluster(tmp_path, start_process, list_attempts):
    (directory := tmp_path / "dask").mkdir()
    options = {"cwd": directory, "stderr": subprocess.DEVNULL}
    scheduler = start_process([*DASK, "scheduler", *LOOPBACK, "--port", "0", "--scheduler-file", "at.json"], **options)
    wait_until(lambda: (directory / "at.json").exists() and (directory / "at.json").read_text().endswith("}"))
    address = json.loads((directory / "at.json").read_text())["address"]
    worker = [*DASK, "worker", address, *LOOPBACK, "--nthreads", "1", "--no-nanny", "--local-directory", "."]
    return address, scheduler, [start_process(worker, **options) for _ in range(2)]


def test_dask_table_matches_local_after_worker_kill(tmp_path, warm_pool, dask_cluster, list_attempts, native_grid):
    address, scheduler, workers = dask_cluster
    stars = build_table([*NAMES, "hangs once"])
    options = {"grid": native_grid, "priors": {"ebv": "fixed:0.2", "binary_fraction": "fixed:0"}}
    run_survey(stars, tmp_path / "local_out", **options)
    with distributed.Client(address, set_as_default=False) as client:
        client.wait_for_workers(2)
    with ThreadPoolExecutor(1) as thread:
        try:
            remote = thread.submit(run_survey, stars, tmp_path / "dask_out", scheduler=address, workers=None, **options)
            wait_until(lambda: (tmp_path / "dask_out").exists() or remote.done())
            native_grid.unlink()  # the client has read it, and the workers must not need the file
            fit_process = psutil.Process(wait_until(lambda: list_attempts("hangs once") or remote.done())[0])
            wait_until(lambda: read_mtimes(tmp_path / "dask_out"))
            (busy_worker,) = [worker for worker in workers if worker.pid == fit_process.ppid()]
            busy_worker.kill()
            table = remote.result(240)
        finally:
            scheduler.kill()
    assert has_exited(fit_process) and len(set(list_attempts("hangs once"))) == 2
    assert "failed" not in index_by_name(table, "status").values()
    names = "clusters.ecsv", "members.parquet"
    tables = [[(tmp_path / out / name).read_bytes() for name in names] for out in ("dask_out", "local_out")]
    assert tables[0] == tables[1]


def test_lost_scheduler_raises_and_survey_resumes(baseline, tmp_path, warm_pool, dask_cluster, list_attempts):
    address, scheduler, _ = dask_cluster
    stars, out = build_table(["Sim 0", "hangs"]), tmp_path / "out"
    with ThreadPoolExecutor(1) as thread, config.set({"distributed.comm.timeouts.connect": "2s"}):
        try:
            remote = thread.submit(run_survey, stars, out, scheduler=address, workers=None)
            wait_until(lambda: read_mtimes(out) or remote.done())
        finally:
            scheduler.kill()
        with pytest.raises(InputError, match="Lost the Dask scheduler"):
            remote.result(240)
    saved = read_mtimes(out)
    assert run_survey(stars.head(40), out)["logage"][0] == baseline.table["logage"][0] and read_mtimes(out) == saved


def test_lost_scheduler_exits_2_without_traceback(tmp_path, dask_cluster, list_attempts, start_process, monkeypatch):
    address, scheduler, _ = dask_cluster
    build_table(["hangs"]).to_csv(source := tmp_path / "stars.csv", index=False)
    monkeypatch.setenv("DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT", "5s")
    process = start_process(build_command(source, tmp_path / "out", "--scheduler", address), stderr=subprocess.PIPE)
    wait_until(lambda: list_attempts("hangs") or process.poll() is not None)
    scheduler.kill()
    errors = process.communicate(timeout=240)[1].decode()
    assert process.returncode == 2 and "Lost the Dask scheduler" in errors and "Traceback" not in errors


def test_unreachable_scheduler_raises_input_error(tmp_path):
    with socket.socket() as unused, config.set({"distributed.comm.timeouts.connect": "200ms"}):
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="Cannot reach a Dask scheduler"):
            run_survey(build_table("a"), tmp_path, scheduler=f"tcp://127.0.0.1:{unused.getsockname()[1]}", workers=None)
