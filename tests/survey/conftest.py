import os
import shutil
import subprocess
from types import SimpleNamespace

import pandas as pd
import psutil
import pytest
from survey_helpers import FAULTS_DIRECTORY, NAMES, build_table, run_survey

from clusterfit.grids.interpolation import interpolate_isochrone
from clusterfit.grids.loading import load_grid
from clusterfit.surveys import executors
from clusterfit.surveys.pool import WorkerPool


@pytest.fixture(scope="session")
def session_pool():
    pool = WorkerPool()
    yield SimpleNamespace(run_task=pool.run_task, close=lambda: None)
    pool.close()


@pytest.fixture
def warm_pool(session_pool, monkeypatch):
    """Run surveys in one real worker process, since starting it takes longer than their fits."""
    monkeypatch.setattr(executors, "WorkerPool", lambda: session_pool)


@pytest.fixture(scope="session")
def baseline(tmp_path_factory, session_pool):
    """Six simulated clusters, fitted by one worker without interruption."""
    directory = tmp_path_factory.mktemp("baseline")
    build_table(NAMES).to_csv(directory / "stars.csv", index=False)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(executors, "WorkerPool", lambda: session_pool)
        table = run_survey(directory / "stars.csv", directory / "out")
    ecsv = (directory / "out" / "clusters.ecsv").read_bytes()
    return SimpleNamespace(source=directory / "stars.csv", out=directory / "out", table=table, ecsv=ecsv)


@pytest.fixture
def saved_out(baseline, tmp_path, warm_pool):
    """A copy of the baseline survey's output directory."""
    return shutil.copytree(baseline.out, tmp_path / "out")


@pytest.fixture
def list_attempts(tmp_path, monkeypatch):
    """Inject faults into new worker processes. Return a function that lists the PIDs that attempted a cluster."""
    (attempts := tmp_path / "attempts").mkdir()
    monkeypatch.setenv("PYTHONPATH", str(FAULTS_DIRECTORY), prepend=os.pathsep)
    monkeypatch.setenv("SURVEY_TEST_ATTEMPTS", str(attempts))
    return lambda name: list(map(int, (attempts / name).read_text().split())) if (attempts / name).exists() else []


@pytest.fixture
def start_process():
    """Return a function that starts a process, which is killed when the test ends."""
    processes = []

    def launch_command(command, **options):
        processes.append(psutil.Popen(command, **{"stdout": subprocess.DEVNULL} | options))
        return processes[-1]

    yield launch_command
    for process in processes:
        with process:
            if process.poll() is None:
                process.kill()


@pytest.fixture
def native_grid(tmp_path):
    """A file with three of the bundled isochrones, in the layout of PARSEC's CMD 3."""
    names = {"initial_mass": "Mini", "log_l": "logL", "log_teff": "logTe", "log_g": "logg"}
    tables = [
        interpolate_isochrone(load_grid("parsec"), ["J", "Ks"], 0.0, logage)
        .iloc[::2]
        .rename(columns=names | {"J": "Jmag", "Ks": "Ksmag"})
        .assign(Zini=0.0147, MH=0.0, logAge=logage, label=1)
        for logage in (8.5, 8.6, 8.7)
    ]
    path = tmp_path / "isochrones.dat"
    path.write_text("# Photometric system: 2MASS\n# " + pd.concat(tables).to_csv(sep=" ", index=False))
    return path
