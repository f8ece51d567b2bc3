"""Small simulated surveys, and helpers that run and inspect them."""

import sys
import time
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

import clusterfit
from clusterfit.grids.loading import load_grid
from clusterfit.simulation import Simulation
from clusterfit.surveys.naming import derive_directory_name

FAULTS_DIRECTORY = Path(__file__).parent / "faults"
PRIORS = {"mh": "fixed:0", "ebv": "fixed:0.2", "binary_fraction": "fixed:0"}
FAST_OPTIONS = {"min_ess": 50, "priors": PRIORS}
TIMEOUT_S = 240  # long enough to compile the kernel
NAMES = [f"Sim {index}" for index in range(6)]


@cache
def simulate_stars(index=0, stars=40):
    """Simulate a member list in J and Ks. Its distance increases with `index`."""
    cluster = Simulation(8.6, 0.0, get_distance_pc(index), 0.2, ["J", "Ks"], stars, survey="2mass")
    return cluster.draw_catalog(load_grid("parsec"), np.random.default_rng(index))[["J", "e_J", "Ks", "e_Ks"]].round(4)


def get_distance_pc(index):
    return 300.0 * 1.3**index


def build_table(names):
    return pd.concat([simulate_stars(i % 6).assign(cluster=name) for i, name in enumerate(names)], ignore_index=True)


def run_survey(source, out, **options):
    return clusterfit.survey(source, out, **FAST_OPTIONS | {"workers": 1, "plots": False, "progress": False} | options)


def build_arguments(source, out, *extra_arguments):
    priors = [f"--prior={name}={text}" for name, text in PRIORS.items()]
    return list(map(str, ["survey", source, "--out", out, "--min-ess", 50, "--no-plots", *priors, *extra_arguments]))


def build_command(source, out, *extra_arguments):
    return [sys.executable, "-m", "clusterfit", *build_arguments(source, out, *extra_arguments)]


def read_mtimes(out):
    """Return the modification time of each cluster's summary.json, by directory name."""
    return {path.parent.name: path.stat().st_mtime_ns for path in out.glob("clusters/*/summary.json")}


def get_fit_path(out, name):
    return out / "clusters" / derive_directory_name(name)


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def index_by_name(table, column):
    return dict(zip(table["cluster"].tolist(), table[column].tolist(), strict=True))


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT_S
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.005)
    return value


def has_exited(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
