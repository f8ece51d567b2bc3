"""Time each feature through the command line and through Python, on simulated catalogs.

python scripts/benchmark_features.py [PART ...] [--rows REGEX]

The parts are fits, options, models, reading, grids, outputs, surveys and starting. --rows keeps only the
rows whose labels match, such as --rows 'list of 1,000|--limit'.

The command line's times include start-up; Python's are for a process that has already made a similar call.
"""

import argparse
import re
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from astropy.table import Table
from measure import CLUSTERFIT, measure_command, write_parsec_file

import clusterfit
from clusterfit.grids.loading import load_grid
from clusterfit.photometry.passbands import get_passband
from clusterfit.photometry.spectra import WAVELENGTHS_UM
from clusterfit.plotting.registry import FIGURES
from clusterfit.simulation import Simulation

BANDS = {2: "J,Ks", 3: "G,BP,RP", 6: "G,BP,RP,J,H,Ks", 9: "G,BP,RP,J,H,Ks,B,V,I"}
BANDS[16] = BANDS[9] + ",U,R,g_decam,r_decam,i_decam,W1,W2"
ROW_PATTERN = re.compile("")
FORMATS = {"csv": "csv", "csv.gz": None, "ecsv": "ascii.ecsv", "tbl": "ipac", "vot": "votable", "fits": "fits"}


def simulate_catalog(stars: int, bands: int = 3, field: bool = False, seed: int = 0) -> pd.DataFrame:
    """Simulate a raw field with 90% field stars, or a member list with 5%."""
    field_count = int(stars * (0.9 if field else 0.05))
    simulation = Simulation(
        *(8.9, -0.05, 1300.0, 0.15, BANDS[bands].split(","), stars - field_count),
        binary_fraction=0.4,
        av_spread=0.05,
        field_stars=field_count,
        survey="2mass" if bands == 2 else "gaia",
        radius_arcmin=30.0,
    )
    table = simulation.draw_catalog(load_grid("parsec"), np.random.default_rng(seed))
    return table.drop(columns=table.filter(like="true_").columns).round(6)


def is_selected(*labels: str) -> bool:
    return any(map(ROW_PATTERN.search, labels))


def print_row(label: str, arguments: list | None, call: Callable[[], object] | None, **environment: str) -> None:
    """Time the command `arguments` and the Python `call`, and print one row of the table."""
    if not is_selected(label):
        return
    cells = [label, "", "", "", ""]
    if arguments:
        usage = measure_command(*CLUSTERFIT, *arguments, **environment)
        cells[1:4] = f"{usage.wall_s:.1f}", f"{usage.cpu_s:.1f}", f"{usage.peak_mb:.0f}"
    if call:
        start = time.perf_counter()
        outcome = call()
        cells[4] = f"{time.perf_counter() - start:.2f}"
        if isinstance(outcome, clusterfit.Result) and outcome.status != "ok":
            cells[0] += f" ({outcome.status})"
    print("|", " | ".join(cells), "|", flush=True)


def benchmark_fits(directory: Path) -> None:
    cases = [(stars, 3, False) for stars in (100, 1000, 10_000, 100_000)]
    cases += [(1000, bands, False) for bands in (2, 6, 9, 16)]
    cases += [(stars, bands, True) for bands in (2, 3) for stars in (10_000, 100_000)]
    cases += [(1_000_000, 3, True)]
    for stars, bands, field in cases:
        label = f"Fit {'a raw field' if field else 'a list'} of {stars:,}, {bands} bands"
        if is_selected(label):
            simulate_catalog(stars, bands, field).to_csv(path := directory / "stars.csv", index=False)
            print_row(label, ["fit", path, "--out", directory / "fit"], partial(clusterfit.fit, path))


def benchmark_options(directory: Path) -> None:
    stars, path, renamed = simulate_catalog(1000), directory / "stars.csv", directory / "renamed.csv"
    stars.to_csv(path, index=False)
    stars.rename(columns={"RP": "mine", "e_RP": "e_mine"}).to_csv(renamed, index=False)
    np.savetxt(curve := directory / "mine.dat", np.column_stack([1e4 * WAVELENGTHS_UM, get_passband("RP")]))
    giant = {"id": [stars["id"][stars["G"].idxmin()]], "teff": 4900, "e_teff": 80}
    pd.DataFrame(giant).to_csv(measured := directory / "measured.csv", index=False)
    for source, flags, options in [
        (path, ["--measured", measured], {"measured": measured}),
        (path, ["--limit", "BP-RP=0.7,2.0"], {"limits": {"BP-RP": (0.7, 2.0)}}),
        (path, ["--complete"], {"complete": True}),
        (renamed, ["--filter", f"mine={curve}"], {"filters": {"mine": curve}}),
    ]:
        command = ["fit", source, *flags, "--out", directory / "fit"]
        print_row(f"Fit 1,000 with `{flags[0]}`", command, partial(clusterfit.fit, source, **options))


def benchmark_models(directory: Path) -> None:
    stars = simulate_catalog(1000)
    print_row("`build_model`, 1,000 stars", None, partial(clusterfit.build_model, stars))
    if is_selected(label := "`log_prob` at 10,000 points, 1,000 stars"):
        model = clusterfit.build_model(stars)
        print_row(label, None, partial(model.log_prob, np.tile(model.start, (10_000, 1))))
    cluster = {"logage": 8.9, "mh": 0, "ebv": 0.15, "bands": BANDS[3], "survey": "gaia"}
    for count in 1000, 100_000:
        flags = [f"--{name}={value}" for name, value in (cluster | {"distance": 1300, "stars": count}).items()]
        command = ["simulate", *flags, "--out", directory / "simulated.csv", "--overwrite"]
        call = partial(clusterfit.simulate, **cluster, distance_pc=1300, stars=count)
        print_row(f"Simulate {count:,} stars", command, call)
    if is_selected(label := "Compare two fits"):
        saved, out = [directory / "parsec", directory / "mist"], directory / "comparison"
        for path in saved:
            clusterfit.fit(stars, grid=path.name).save(path, plots=False)
        print_row(label, ["compare", *saved, "--out", out], partial(clusterfit.compare, saved, out=out))


def benchmark_reading(directory: Path) -> None:
    stars = simulate_catalog(100_000)
    for suffix, name in (FORMATS | {"parquet": None}).items():
        path, label = directory / f"stars.{suffix}", f"Read 100,000 rows, .{suffix}"
        if not is_selected(label):
            continue
        if name:
            Table.from_pandas(stars).write(path, format=name, overwrite=True)
        else:
            (stars.to_parquet if suffix == "parquet" else stars.to_csv)(path, index=False)
        print_row(label, ["inspect", path], partial(clusterfit.read_catalog, path))


def benchmark_grids(directory: Path) -> None:
    count = write_parsec_file(path := directory / "grid.dat")
    isochrone = ["isochrone", "--logage", 8.5, "--mh", 0, "--bands", "J,Ks"]
    call = partial(clusterfit.isochrone, logage=8.5, mh=0, bands="J,Ks")
    print_row("An isochrone, bundled grid", isochrone, call)
    print_row(f"An isochrone, native grid of {count}", [*isochrone, "--grid", path], partial(call, grid=path))


def benchmark_outputs(directory: Path) -> None:
    for stars in 1000, 100_000:
        saves = f"Save {stars:,} stars: tables and report", f"Save {stars:,} stars: with figures"
        load, plot = f"Load {stars:,} stars", f"All {len(FIGURES)} figures, {stars:,} stars"
        if not is_selected(*saves, load, plot):
            continue
        result, out = clusterfit.fit(simulate_catalog(stars, field=stars > 1000)), directory / "outputs"
        result.save(out)
        for label, plots in zip(saves, (False, True), strict=True):
            print_row(label, None, partial(result.save, out, plots=plots))
        print_row(load, None, partial(clusterfit.load_result, out))
        print_row(plot, ["plot", out], None)


def benchmark_surveys(directory: Path) -> None:
    table = pd.concat(simulate_catalog(200, seed=seed).assign(cluster=f"c{seed}") for seed in range(80))
    table.to_parquet(path := directory / "survey.parquet")
    for workers in 1, 2:
        command = ["survey", path, "--group-by", "cluster", "--workers", workers, "--out", directory / f"by{workers}"]
        call = partial(clusterfit.survey, path, out=directory / "python", group_by="cluster", workers=workers)
        print_row(f"Survey of 80, {workers} at a time", command, call if workers == 2 else None)


def benchmark_starting(directory: Path) -> None:
    example = ["fit", "--example", "--out", directory / "example"]
    print_row("`--help`", ["--help"], None)
    print_row("The example, first run", example, None, NUMBA_CACHE_DIR=str(directory / "empty"))
    print_row("The example", example, None)


if __name__ == "__main__":
    parts = {name.removeprefix("benchmark_"): item for name, item in globals().items() if name.startswith("benchmark_")}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--rows", type=re.compile, default=ROW_PATTERN, metavar="REGEX")
    arguments = parser.parse_args()
    ROW_PATTERN = arguments.rows
    clusterfit.fit(simulate_catalog(100))
    print("| Task | Command, s | CPU s | MB | Python, s |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as directory:
        for part in arguments.parts:
            parts[part](Path(directory))
