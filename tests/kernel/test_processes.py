"""The compiled kernel in a forked child, and in an installation with no writable cache directory."""

import multiprocessing
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import clusterfit
from clusterfit.bundled import get_bundled_path

FORK_SCRIPT = """
import multiprocessing, threading
import clusterfit

stars = clusterfit.simulate(logage=9, mh=0, distance_pc=500, ebv=0.1, bands="J,Ks", stars=100, survey="2mass")

def fit_logage():
    return clusterfit.fit(stars, threads=2, min_ess=50).parameters["logage"]["median"]

expected = fit_logage()
assert any("ThreadPool" in thread.name for thread in threading.enumerate())
with multiprocessing.get_context("fork").Pool(1) as pool:
    assert pool.apply_async(fit_logage).get(timeout=120) == expected
"""

READ_ONLY_SCRIPT = """
import os
import clusterfit
from clusterfit.model.likelihood.evaluation import evaluate_points

assert clusterfit.__file__.startswith(os.getcwd()) and evaluate_points.stats.cache_path is None
assert all(callable(getattr(clusterfit, name)) for name in clusterfit.__all__)
print(len(clusterfit.isochrone(logage=8, mh=0, bands="V")))
"""


def run_script(script, **options):
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False, **options)
    assert process.returncode == 0, process.stderr
    return process.stdout


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="cannot fork here")
def test_forked_child_fits_after_parent_used_threads():
    assert run_script(FORK_SCRIPT) == ""


def test_read_only_install_without_home_directory_works(tmp_path):
    source = Path(clusterfit.__file__).parent
    package = shutil.copytree(source, tmp_path / "clusterfit", ignore=shutil.ignore_patterns("__pycache__"))
    (data := tmp_path / "clusterfit_data" / "isochrones").mkdir(parents=True)
    (data.parent / "__init__.py").touch()
    for path in get_bundled_path("isochrones", "parsec.npz").parent.iterdir():
        shutil.copy(path, data)
    # A file at each cache directory's path blocks even the superuser, whom permissions would not.
    for directory in [path.parent for path in package.rglob("__init__.py")]:
        (directory / "__pycache__").touch()
    (home := tmp_path / "home").touch()
    environment = {name: text for name, text in os.environ.items() if not name.startswith(("NUMBA_", "XDG_"))}
    environment |= dict.fromkeys(["HOME", "USERPROFILE", "LOCALAPPDATA"], str(home))
    row_count = int(run_script(READ_ONLY_SCRIPT, cwd=tmp_path, env=environment))
    assert row_count == len(clusterfit.isochrone(logage=8, mh=0, bands="V"))
