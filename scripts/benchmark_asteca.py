"""Compare clusterfit with ASteCA 0.8: the same stars, the same PARSEC grid and one thread each, in one run.

python scripts/benchmark_asteca.py DATA PYTHON [ngc2168] [gaia] [--count 30]

PYTHON is an interpreter that has ASteCA 0.8 and numba. The two programs alternate, fit by fit.
clusterfit has its default settings, and its time is that of the whole `fit` call. ASteCA has its tutorial's
settings, and its time covers calibration, sampling and the summary. Neither time includes imports,
compilation or reading files. Every ratio is clusterfit's value over ASteCA's.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from cpu_timing import measure_cpu_time
from measure import (
    NGC_2168_CATALOGS,
    PARSEC_NAMES,
    SEEDS,
    SURVEY_MEMBERS,
    compute_clusters_per_cpu_hour,
    create_parser,
    get_min_ess,
    write_parsec_file,
)

import clusterfit
from clusterfit.catalog.catalog import Catalog
from clusterfit.catalog.reading import read_catalog

DEFAULT_LIST_COUNT = 30
WAVELENGTHS_ANGSTROM = {"J": 12350.0, "Ks": 21590.0, "G": 6390.7, "BP": 5182.58, "RP": 7825.08}
TUTORIAL_PRIORS = {"met": (0.01, 0.02), "loga": (7.0, 9.5), "dm": (8.0, 10.5), "Av": (0.0, 2.0)}
DEFAULT_ERROR_MAG = 0.03  # for a catalog without errors, which ASteCA requires
THREAD_VARIABLES = ("NUMBA_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


@dataclass(frozen=True)
class Case:
    name: str
    catalog: Catalog
    bands: Sequence[str]  # the first is ASteCA's magnitude, and the last two make its colour
    asteca_priors: Mapping[str, tuple[float, float]]
    seed: int = 1


def select_complete_rows(table: pd.DataFrame, bands: Sequence[str]) -> Catalog:
    """Keep the stars that have all of `bands`, since ASteCA discards the others."""
    catalog = read_catalog(table)
    is_complete = np.isfinite([catalog.photometry[band].values for band in bands]).all(axis=0)
    return read_catalog(table.iloc[catalog.rows[is_complete]])


def load_ngc2168_cases(data_directory: Path) -> list[Case]:
    bands = ("J", "Ks")
    catalog = select_complete_rows(pd.read_csv(data_directory / NGC_2168_CATALOGS["J,Ks"]), bands)
    return [Case(f"NGC 2168, seed {seed}", catalog, bands, TUTORIAL_PRIORS, seed) for seed in SEEDS]


def select_held_out_names(names: Sequence[str], sizes: Mapping[str, int], count: int) -> list[str]:
    """Select `count` of the odd-indexed `names`, at evenly spaced ranks in size. Training used the even ones."""
    by_size = sorted(names[1::2], key=lambda name: (sizes[name], name))
    if not 0 < count <= len(by_size):
        sys.exit(f"--count must be between 1 and {len(by_size)}, got {count}.")
    return [by_size[int((index + 0.5) / count * len(by_size))] for index in range(count)]


def load_gaia_cases(data_directory: Path, count: int) -> list[Case]:
    """Load `count` member lists. Only names are read from reference.csv, so no published value affects a fit."""
    names = pd.read_csv(data_directory / "survey/reference.csv", usecols=["cluster"])["cluster"].tolist()
    groups = pd.read_parquet(data_directory / SURVEY_MEMBERS).groupby("Cluster")
    bands, cases = ("G", "BP", "RP"), []
    for name in select_held_out_names(names, groups.size().to_dict(), count):
        catalog = select_complete_rows(groups.get_group(name), bands)
        assert catalog.parallax
        # The tutorial's ranges of distance and extinction exclude many of these clusters.
        modulus = float(10 - 5 * np.log10(np.nanmedian(catalog.parallax.values)))
        priors = TUTORIAL_PRIORS | {"dm": (modulus - 0.5, modulus + 0.5), "Av": (0.0, 4.0)}
        cases.append(Case(name, catalog, bands, priors))
    return cases


def create_asteca_job(case: Case, grid_path: Path) -> dict[str, Any]:
    magnitude_band, colour_bands = case.bands[0], case.bands[-2:]
    measurements = [case.catalog.photometry[band] for band in (magnitude_band, *colour_bands)]
    magnitude, blue, red = (measurement.values for measurement in measurements)
    errors = np.full((3, len(case.catalog)), DEFAULT_ERROR_MAG)
    for row, measurement in zip(errors, measurements, strict=True):
        if measurement.errors is not None:
            np.copyto(row, measurement.errors, where=np.isfinite(measurement.errors))
    stars = {"mag": magnitude, "e_mag": errors[0], "color": blue - red, "e_color": np.hypot(*errors[1:])}
    return {
        "seed": case.seed,
        "priors": case.asteca_priors,
        "stars": {name: values.tolist() for name, values in stars.items()},
        "isochrones": {
            "isochs_path": str(grid_path),
            "mag": PARSEC_NAMES[magnitude_band],
            "color": [PARSEC_NAMES[band] for band in colour_bands],
            "magnitude_effl": WAVELENGTHS_ANGSTROM[magnitude_band],
            "color_effl": [WAVELENGTHS_ANGSTROM[band] for band in colour_bands],
        },
    }


def start_asteca_worker(python: str) -> subprocess.Popen[str]:
    """Start run_asteca.py, which exits at the end of its stdin."""
    command = [python, str(Path(__file__).with_name("run_asteca.py"))]
    environment = os.environ | dict.fromkeys(THREAD_VARIABLES, "1")
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment, text=True)


def run_asteca(worker: subprocess.Popen[str], case: Case, grid_path: Path) -> dict[str, Any]:
    assert worker.stdin and worker.stdout
    try:
        print(json.dumps(create_asteca_job(case, grid_path)), file=worker.stdin, flush=True)
        return json.loads(worker.stdout.readline())
    except BrokenPipeError, json.JSONDecodeError:
        worker.communicate()
        sys.exit(f"run_asteca.py exited with status {worker.returncode} on {case.name}: see its error above.")


def run_clusterfit(case: Case) -> dict[str, Any]:
    fit = partial(clusterfit.fit, case.catalog, bands=list(case.bands), seed=case.seed, threads=1)
    result, cpu_s = measure_cpu_time(fit)
    return {
        "cpu_s": cpu_s,
        "ess": get_min_ess(result.parameters),
        "logage": result.parameters["logage"]["median"],
        "status": result.info.status,
    }


def run_cases(cases: Sequence[Case], worker: subprocess.Popen[str], grid_path: Path) -> pd.DataFrame:
    """Return a row for each case, with columns (program, quantity)."""
    # Warm up both programs for these bands.
    run_clusterfit(cases[0])
    run_asteca(worker, cases[0], grid_path)
    rows = {
        f"{case.name} ({len(case.catalog)} stars)": {
            (program, quantity): value
            for program, result in [
                ("clusterfit", run_clusterfit(case)),
                ("ASteCA", run_asteca(worker, case, grid_path)),
            ]
            for quantity, value in result.items()
        }
        for case in cases
    }
    return pd.DataFrame.from_dict(rows, orient="index")


def format_report(runs: pd.DataFrame) -> str:
    programs = runs["clusterfit"], runs["ASteCA"]
    ours, theirs = (program["ess"] / program["cpu_s"] for program in programs)
    ratios = ours / theirs
    table = pd.concat([runs, ratios.rename(("ESS per CPU s", "ratio"))], axis=1)
    our_rate, their_rate = (compute_clusters_per_cpu_hour(len(runs), p["cpu_s"].sum()) for p in programs)
    return (
        f"{table.round(2).to_string()}\n"
        f"ESS per CPU second, medians: clusterfit {ours.median():.0f}, ASteCA {theirs.median():.0f}; "
        f"median ratio {ratios.median():.2f} (range {ratios.min():.2f} to {ratios.max():.2f})\n"
        f"Clusters per CPU hour: clusterfit {our_rate:.0f}, ASteCA {their_rate:.0f}; "
        f"ratio {our_rate / their_rate:.2f}\n"
    )


def main() -> None:
    parser = create_parser(__doc__, "ASteCA 0.8 and numba", ["ngc2168", "gaia"])
    parser.add_argument("--count", type=int, default=DEFAULT_LIST_COUNT, help="the number of Gaia lists")
    arguments = parser.parse_intermixed_args()
    case_lists = [
        load_gaia_cases(arguments.data, arguments.count) if part == "gaia" else load_ngc2168_cases(arguments.data)
        for part in arguments.parts
    ]
    with tempfile.TemporaryDirectory() as directory, start_asteca_worker(arguments.python) as worker:
        write_parsec_file(grid_path := Path(directory) / "grid.dat")
        for cases in case_lists:
            print(format_report(run_cases(cases, worker, grid_path)), flush=True)


if __name__ == "__main__":
    main()
