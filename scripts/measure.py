"""Code that the benchmarks share: arguments, cases, timing of a command, and a grid in PARSEC's file format."""

import argparse
import os
import shutil
import subprocess
import sys
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from clusterfit.grids.loading import load_grid
from clusterfit.result.summary import MAIN_PARAMETERS

CLUSTERFIT = [sys.executable, "-m", "clusterfit"]
SEEDS = (1, 2, 3)
# Relative to the data directory
NGC_2168_CATALOGS = {"J,Ks": "ngc2168/jhk_members.csv", "G,BP,RP": "ngc2168/gaia_dr3_members.txt"}
SURVEY_MEMBERS = "survey/members.parquet"
PARSEC_NAMES = {"J": "Jmag", "H": "Hmag", "Ks": "Ksmag", "G": "Gmag", "BP": "G_BPmag", "RP": "G_RPmag"}


@dataclass(frozen=True)
class ResourceUsage:
    wall_s: float
    cpu_s: float  # including the children that it waited for
    peak_mb: float  # of the largest process


# A process's peak memory starts from its parent's, so a small launcher starts the command.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
sys.exit(status)
"""


def measure_command(*command: object, **environment: str) -> ResourceUsage:
    """Run `command` with bytecode caching on, as in any install. Exit status 3, an unreliable fit, is accepted."""
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    launch = [sys.executable, "-c", _LAUNCHER, *map(str, command)]
    process = subprocess.run(launch, env=variables | environment, capture_output=True, text=True, check=False)
    if process.returncode not in (0, 3):
        sys.exit(f"{command} failed:\n{process.stderr[-2000:]}")
    return ResourceUsage(*map(float, process.stdout.split()))


def create_parser(description: str, other_program: str, parts: Collection[str]) -> argparse.ArgumentParser:
    """Create the parser for a comparison with `other_program`: DATA PYTHON [PART ...]."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="the data directory")
    parser.add_argument("python", type=_check_interpreter, help=f"an interpreter that has {other_program}")
    parser.add_argument("parts", nargs="*", choices=list(parts), default=list(parts), help="default: all")
    return parser


def _check_interpreter(command: str) -> str:
    if not shutil.which(command):
        raise argparse.ArgumentTypeError(f"{command} is not an executable file")
    return command


def get_min_ess(parameters: Mapping[str, Mapping[str, Any]]) -> float:
    """Return the minimum effective sample size of the main parameters in a summary; 0 if one has no chain."""
    return min(parameters.get(name, {}).get("ess") or 0.0 for name in MAIN_PARAMETERS)


def compute_clusters_per_cpu_hour(cluster_count: int, cpu_s: float) -> float:
    return 3600 * cluster_count / cpu_s


def write_parsec_file(path: Path) -> int:
    """Write the bundled isochrones above Z = 0.005 and log age 6.8 in PARSEC's layout, and return their count."""
    grid = load_grid("parsec")
    z, logage = (np.repeat(axis, np.diff(grid.starts)) for axis in np.meshgrid(grid.z, grid.logage, indexing="ij"))
    names = {"initial_mass": "Mini", "log_l": "logL", "log_teff": "logTe", "log_g": "logg"} | PARSEC_NAMES
    table = grid.points[list(names)].rename(columns=names)
    for name, values in {"label": 1, "logAge": logage, "Zini": z}.items():
        table.insert(0, name, values)
    table = table[(z > 0.005) & (logage > 6.8)]
    header = "# Photometric system: 2MASS JHKs and Gaia EDR3\n# "
    path.write_text(header + table.to_csv(sep=" ", index=False, float_format="%.7g"))
    return table.groupby(["Zini", "logAge"]).ngroups
