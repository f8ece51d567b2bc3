"""Compare this checkout with any other checkout of clusterfit, with default settings and figures, in one run.

git worktree add ../other REVISION && ../other/scripts/setup.sh
python scripts/benchmark_release.py DATA ../other/.venv/bin/python [flagship] [bands] [rich] [survey]
"""

import json
import sys
import tempfile
from collections.abc import Mapping
from functools import partial
from pathlib import Path

import pandas as pd
from benchmark_features import simulate_catalog
from measure import (
    NGC_2168_CATALOGS,
    SEEDS,
    SURVEY_MEMBERS,
    compute_clusters_per_cpu_hour,
    create_parser,
    get_min_ess,
    measure_command,
)

MIN_BAND_COUNT = 9

type Releases = Mapping[str, list[object]]  # the command of each checkout


def measure_fits(releases: Releases, directory: Path, path: Path, *options: object) -> pd.DataFrame:
    rows = {}
    for name, command in releases.items():
        usage = measure_command(*command, "fit", path, *options, "--out", directory / name)
        summary = json.loads((directory / name / "summary.json").read_text())
        sampling = summary["timing"]["sampling_cpu_s"]
        ess = get_min_ess(summary["parameters"])
        rows[name] = {"cpu_s": usage.cpu_s, "sampling_cpu_s": sampling, "ess_per_cpu_s": ess / sampling}
    return pd.DataFrame(rows).T


def print_comparison(runs: dict[object, pd.DataFrame]) -> None:
    table = pd.concat(runs).unstack()
    for quantity in "cpu_s", "sampling_cpu_s":
        table[quantity, "speed-up"] = table[quantity, "other"] / table[quantity, "ours"]
    table.loc["median"] = table.median()
    print(table.sort_index(axis=1).round(2).to_string(), end="\n\n", flush=True)


def benchmark_flagship(data: Path, releases: Releases, directory: Path) -> None:
    for bands, relative_path in NGC_2168_CATALOGS.items():
        fit = partial(measure_fits, releases, directory, data / relative_path, "--bands", bands)
        print_comparison({f"{bands} {seed}": fit("--seed", seed) for seed in SEEDS})


def benchmark_bands(data: Path, releases: Releases, directory: Path) -> None:
    """Fit the real catalogs with at least MIN_BAND_COUNT bands. Each checkout fits those that it supports."""
    index = pd.read_csv(data / "multiband/index.csv")
    band_counts = index["bands"].str.split().str.len()
    files = index["file"][band_counts >= MIN_BAND_COUNT]
    print_comparison({file: measure_fits(releases, directory, data / "multiband" / file) for file in files})


def benchmark_rich(data: Path, releases: Releases, directory: Path) -> None:
    simulate_catalog(100_000).to_csv(path := directory / "rich.csv", index=False)
    print_comparison({"100,000 simulated stars": measure_fits(releases, directory, path)})


def benchmark_survey(data: Path, releases: Releases, directory: Path) -> None:
    for name, command in releases.items():
        out = directory / f"{name}_survey"
        usage = measure_command(*command, "survey", data / SURVEY_MEMBERS, "--group-by", "Cluster", "--out", out)
        count = len(list(out.glob("clusters/*/")))
        megabytes = sum(file.stat().st_size for file in out.rglob("*") if file.is_file()) / 1e6
        rate = compute_clusters_per_cpu_hour(count, usage.cpu_s)
        print(f"{name}: {rate:.0f} clusters per CPU hour, {megabytes / count:.2f} MB each", flush=True)


if __name__ == "__main__":
    functions = benchmark_flagship, benchmark_bands, benchmark_rich, benchmark_survey
    parts = {function.__name__.removeprefix("benchmark_"): function for function in functions}
    arguments = create_parser(__doc__, "the other checkout", parts).parse_args()
    # -P: the other interpreter must not import this checkout from the working directory.
    pythons = {"ours": sys.executable, "other": arguments.python}
    commands: Releases = {name: [python, "-P", "-m", "clusterfit"] for name, python in pythons.items()}
    with tempfile.TemporaryDirectory() as directory:
        for name, command in commands.items():  # compiles the kernel, if necessary
            measure_command(*command, "fit", "--example", "--out", Path(directory) / name)
        for part in arguments.parts:
            parts[part](arguments.data, commands, Path(directory))
