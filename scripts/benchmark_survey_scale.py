"""Measure how a survey scales, on a simulated table of 7,000 clusters and 1.5 million stars.

    python scripts/benchmark_survey_scale.py [--seconds 60] [--workers N] [--keep DIR]

1. Runs the survey for --seconds after its first result, then stops it.
2. Fits the same clusters again from a table that holds only them.
3. Fills the output directory with copies of those results in place of the other fits, and times a rerun:
   the resume scan, the tables, the page and its figures.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from measure import CLUSTERFIT

from clusterfit.cores import count_usable_cores
from clusterfit.grids.loading import load_grid
from clusterfit.settings import Settings
from clusterfit.simulation import Simulation
from clusterfit.surveys import DEFAULT_TIMEOUT_S
from clusterfit.surveys.inputs import find_targets
from clusterfit.surveys.naming import derive_directory_name
from clusterfit.surveys.store import save_cluster
from clusterfit.surveys.task_builder import TaskBuilder
from clusterfit.surveys.tasks import Outcome

POPULATION_COUNT, POPULATION_SIZE = 40, 6000


def simulate_table(clusters: int, stars: int) -> pd.DataFrame:
    """Simulate Gaia member lists with log-normal sizes, each a sample of one of a few simulated populations."""
    rng, grid = np.random.default_rng(0), load_grid("parsec")
    populations = [
        Simulation(
            *rng.uniform([7.3, -0.2, 500, 0], [9.4, 0.2, 2500, 0.6]).tolist(),
            bands=["G", "BP", "RP"],
            stars=POPULATION_SIZE,
            binary_fraction=0.35,
            survey="gaia",
            radius_arcmin=30.0,
        ).draw_catalog(grid, rng)
        for _ in range(POPULATION_COUNT)
    ]
    weights = rng.lognormal(0, 0.9, clusters).clip(max=30)
    sizes = (20 + rng.multinomial(stars - 20 * clusters, weights / weights.sum())).clip(max=POPULATION_SIZE)
    rows = [
        index % POPULATION_COUNT * POPULATION_SIZE + rng.choice(POPULATION_SIZE, size, replace=False)
        for index, size in enumerate(sizes)
    ]
    table = pd.concat(populations).filter(regex="^(?!true_)").iloc[np.concatenate(rows)]
    return table.assign(cluster=np.repeat([f"Simulated {index}" for index in range(clusters)], sizes))


@dataclass
class SurveyUsage:
    first_result_s: float
    wall_s: float
    parent_mb: float
    worker_mb: float
    parent_cpu_s: float  # from the first result on


def measure_survey(table: Path, out: Path, workers: int, seconds: float = np.inf) -> SurveyUsage:
    """Run a survey, and sample its memory at 20 Hz, since the system's peak figure would include this script's."""
    command = [*CLUSTERFIT, "survey", table, "--out", out, "--workers", str(workers)]
    start, first, peaks, cpu = time.perf_counter(), None, {}, []
    with psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as run:
        while run.poll() is None and (first is None or time.perf_counter() < start + first + seconds):
            if first is None and any(out.glob("clusters/*/summary.json")):
                first = time.perf_counter() - start
            with suppress(psutil.NoSuchProcess):
                for process in run, *(children := run.children()):
                    peaks[process.pid] = max(peaks.get(process.pid, 0), process.memory_info().rss / 2**20)
                if first and children:
                    cpu.append(sum(run.cpu_times()[:2]))
            time.sleep(0.05)
        if run.poll() is None:
            run.terminate()
        elif run.returncode:
            raise SystemExit(f"{command} ended with status {run.returncode}")
    wall, parent = time.perf_counter() - start, peaks.pop(run.pid)
    return SurveyUsage(first, wall, parent, max(peaks.values(), default=0), float(np.ptp(cpu or [0])))


def read_summaries(out: Path) -> dict[str, dict]:
    summaries = [json.loads(path.read_bytes()) for path in out.glob("clusters/*/summary.json")]
    return {summary["name"]: summary for summary in summaries}


def compute_wall_time_per_cluster(out: Path) -> float:
    """Return the mean wall time from the survey's lock, taken once the table is read, to its last result."""
    times = [path.stat().st_mtime for path in out.glob("clusters/*/summary.json")]
    return (max(times) - (out / ".clusterfit-survey-lock").stat().st_mtime) / len(times)


def fill_with_copies(table: Path, out: Path, summaries: dict[str, dict]) -> None:
    builder, templates = TaskBuilder(False, DEFAULT_TIMEOUT_S), list(summaries.values())
    for index, target in enumerate(find_targets(table, Settings(), None, None, [])[0]):
        if target.name not in summaries:
            template = templates[index % len(templates)]
            stars = (out / "clusters" / derive_directory_name(template["name"]) / "stars.ecsv").read_bytes()
            # Only the target's number of rows is copied, since the templates are the largest clusters.
            lines = stars.splitlines(keepends=True)
            row_count = sum(line.startswith(b"#") for line in lines) + 1 + int(target.row_count)
            copy = Outcome(template | {"name": target.name}, {"stars.ecsv": b"".join(lines[:row_count])})
            save_cluster(out, target, copy, builder.build_task(target)[2])


def run_benchmark(directory: Path, options: argparse.Namespace) -> None:
    stars = simulate_table(options.clusters, options.stars)
    stars.to_parquet(directory / "large.parquet", index=False)
    large = measure_survey(directory / "large.parquet", directory / "large", options.workers, options.seconds)
    summaries = read_summaries(directory / "large")
    subset = stars[stars["cluster"].isin(summaries)]
    subset.to_parquet(directory / "small.parquet", index=False)
    small = measure_survey(directory / "small.parquet", directory / "small", options.workers)
    report = {
        name: {
            "clusters in the table": f"{table['cluster'].nunique():,}",
            "stars in the table": f"{len(table):,}",
            "clusters fitted (the largest)": len(summaries),
            "first result (s)": f"{run.first_result_s:.1f}",
            "peak memory, parent (MB)": f"{run.parent_mb:.0f}",
            "peak memory, largest worker (MB)": f"{run.worker_mb:.0f}",
            "wall time per cluster (s)": f"{compute_wall_time_per_cluster(directory / name):.2f}",
            "parent's CPU per cluster (s)": f"{run.parent_cpu_s / len(summaries):.3f}",
        }
        for name, run, table in (("large", large, stars), ("small", small, subset))
    }
    print(f"Simulated tables; workers: {options.workers}\n{pd.DataFrame(report).to_string()}", flush=True)
    fill_with_copies(directory / "large.parquet", directory / "large", summaries)
    rerun = measure_survey(directory / "large.parquet", directory / "large", options.workers)
    print(
        f"\nRerun with all {options.clusters:,} results saved (copies): {rerun.wall_s:.1f} s, {rerun.parent_mb:.0f} MB"
    )
    for name in "clusters.ecsv", "index.html", "population.pdf":
        print(f"{name}: {(directory / 'large' / name).stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--clusters", type=int, default=7000)
    parser.add_argument("--stars", type=int, default=1_500_000)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--workers", type=int, default=count_usable_cores())
    parser.add_argument("--keep", type=Path, help="a new directory in which to keep the tables and results")
    arguments = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    if arguments.keep:
        arguments.keep.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as directory:
        run_benchmark(arguments.keep or Path(directory), arguments)
