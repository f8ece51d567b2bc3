"""Measure the accuracy of the radii, the mass segregation and the radial velocity.

python scripts/validate_structure.py ../shared/data [PART...] [--clusters 100] [--first-seed 0]

A fit reports 68% intervals. The 95% intervals here are 1.96 times as long on each side, in the logarithm for a radius.
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from validate_calibration import ImperfectSimulation

import clusterfit
from clusterfit.catalog.reading import read_groups
from clusterfit.galaxy import compute_galactic_coordinates
from clusterfit.grids.loading import load_grid
from clusterfit.inference import summarizing
from clusterfit.inference.structure.dynamics import compute_jacobi_radius
from clusterfit.membership import assessment
from clusterfit.membership.footprint import ARCMIN_PER_RADIAN
from clusterfit.phase_space import draw_positions
from clusterfit.result.summary import Estimate

CATALOG_TYPES = ("Gaia list", "Gaia field", "2MASS field")
ZERO_POINT_DIFFERENCE = 0.5  # km/s, between Gaia and the reference surveys
SEGREGATED_CLUSTERS = {
    "M67": ("clusters/m67_members.csv", "fields/m67_gaia.csv"),
    "NGC 188": ("fields/ngc188_gaia.fits", "fields/ngc188_2mass.ecsv", "fields/ngc188_ubvri.tsv"),
}


def simulate_cluster(seed: int, catalog_type: str) -> tuple[pd.DataFrame, dict[str, float]]:
    """Return an unsegregated cluster with a King profile, which its cone may cut, and its true values."""
    rng, grid = np.random.default_rng(seed), load_grid("parsec")
    is_gaia, is_list = catalog_type.startswith("Gaia"), catalog_type.endswith("list")
    lower, upper = [500, 100, 1, 4], [2500 if is_gaia else 1200, 1500, 3, 20]
    distance, count, core, concentration = np.exp(rng.uniform(np.log(lower), np.log(upper)))
    pc_per_arcmin, velocity = distance / ARCMIN_PER_RADIAN, rng.normal(0, 25)
    king_radii = core / pc_per_arcmin, core * concentration / pc_per_arcmin
    radius = min(king_radii[1] * rng.uniform(0.6, 1.4), 300)
    simulation = ImperfectSimulation(
        *(rng.uniform(7.7, 9.6), rng.normal(0, 0.1), distance, rng.uniform(0, 0.4)),
        ["G", "BP", "RP"] if is_gaia else ["J", "H", "Ks"],
        int(count),
        binary_fraction=rng.uniform(0.2, 0.5),
        field_stars=int(count * (rng.uniform(0, 0.1) if is_list else rng.uniform(2, 6))),
        survey="gaia" if is_gaia else "2mass",
        radius_arcmin=radius,
        core_radius_arcmin=king_radii[0],
        tidal_radius_arcmin=king_radii[1],
        radial_velocity=velocity if is_gaia else None,
    )
    table, population = (
        simulation.draw_catalog(grid, rng),
        draw_positions(np.ones(10**5, bool), radius, king_radii, rng),
    )
    east, north = (population["ra"] - 92) * np.cos(np.radians(population["dec"])), population["dec"] - 24
    half_radius = 60 * np.median(np.hypot(east, north)) * pc_per_arcmin
    galactic = compute_galactic_coordinates(92, 24, distance)
    jacobi_radius = compute_jacobi_radius(
        simulation.estimate_cluster_mass(grid, rng), np.hypot(galactic["R_GC"], galactic["Z"])
    )
    truth = {"ra": 92, "dec": 24, "half_number_radius_pc": half_radius, "half_mass_radius_pc": half_radius}
    truth |= {"core_radius_pc": core, "tidal_radius_pc": core * concentration, "jacobi_radius_pc": jacobi_radius}
    return table, truth | {"mass_segregation_ratio": 1, "radial_velocity": velocity}


def score_estimates(estimates: dict[str, Estimate], truth: dict[str, float]) -> list[dict[str, object]]:
    """Return each estimate's deviation from the truth, in units of its interval on that side."""
    rows = []
    for name in (name for name in truth if name in estimates):
        estimate, is_ratio = estimates[name], name.endswith(("_pc", "_ratio"))
        values = np.array([estimate.lower_total, estimate.median, estimate.upper_total, truth[name]])
        low, median, high, true = np.log(values) if is_ratio else values
        score = (median - true) / (median - low if true < median else high - median)
        row = {"name": name, "score": score, "offset": median - true, "error": (high - low) / 2, "limit_holds": np.nan}
        if limit := estimate.limit:
            row["limit_holds"] = float((truth[name] < limit.value) == (limit.side == "upper"))
        rows.append(row)
    return rows


def print_coverage(rows: list[dict[str, object]]) -> None:
    table = pd.DataFrame(rows).groupby("name", sort=False)
    statistics = {
        "fits": ("score", "size"),
        "within_68": ("score", lambda scores: (scores.abs() < 1).mean()),
        "within_95": ("score", lambda scores: (scores.abs() < 1.96).mean()),
        "above_95": ("score", lambda scores: (scores > 1.96).mean()),
        "median_offset": ("offset", "median"),
        "median_error": ("error", "median"),
        "limits": ("limit_holds", "count"),
        "limits_that_hold": ("limit_holds", "sum"),
    }
    print(table.agg(**statistics).round(3).to_string(), flush=True)


def validate_coverage(arguments: argparse.Namespace) -> None:
    for index, catalog_type in enumerate(CATALOG_TYPES):
        rows, statuses = [], []
        for seed in range(arguments.first_seed, arguments.first_seed + arguments.clusters):
            table, truth = simulate_cluster(len(CATALOG_TYPES) * seed + index, catalog_type)
            result = clusterfit.fit(table, threads=1)
            rows += score_estimates(result.info.parameters, truth)
            statuses.append(result.status)
        print(f"Simulated {catalog_type}s:", pd.Series(statuses).value_counts().to_dict())
        print_coverage(rows)


def validate_velocities(arguments: argparse.Namespace) -> None:
    """Compare census clusters with APOGEE and Gaia-ESO, and with their own fits without radial velocities."""
    catalogs = read_groups(arguments.data / "census/members.parquet", "Cluster")
    reference = pd.read_csv(arguments.data / "independent/radial_velocities.csv")
    rows, shifts = [], []
    for cluster in reference.itertuples():
        catalog = catalogs[cluster.Cluster]
        full, without, reseeded = (
            clusterfit.fit(source, threads=1, seed=seed).info.parameters
            for source, seed in ((catalog, 0), *((replace(catalog, radial_velocity=None), seed) for seed in (0, 1)))
        )
        for name in "logage", "distance_modulus", "av":
            for change, other in ("velocities", full), ("another seed", reseeded):
                shift = other[name].median - without[name].median
                shifts.append((name, change, shift, abs(shift) / without[name].err_total))
        if velocity := full.get("radial_velocity"):
            error = np.linalg.norm([velocity.err, cluster.radial_velocity_err, ZERO_POINT_DIFFERENCE])
            rows.append((cluster.Cluster, velocity.median - cluster.radial_velocity, error))
    table = pd.DataFrame(rows, columns=["cluster", "offset", "error"])
    is_within = table["offset"].abs() < 2 * table["error"]
    print(
        f"{len(table)} of {len(reference)} clusters have a velocity. Median offset {table['offset'].median():+.2f} "
        f"km/s; median absolute offset {table['offset'].abs().median():.2f}; {is_within.mean():.0%} within two sigma."
    )
    print(table[~is_within].round(2).to_string(index=False))
    changes = pd.DataFrame(shifts, columns=["name", "change", "shift", "sigmas"]).groupby(["name", "change"])
    statistics = {"median_shift": ("shift", "median"), "median_sigmas": ("sigmas", "median")}
    print(changes.agg(**statistics, max_sigmas=("sigmas", "max")).round(3).to_string())


def validate_segregation(arguments: argparse.Namespace) -> None:
    for cluster, paths in SEGREGATED_CLUSTERS.items():
        for path in paths:
            estimates = clusterfit.fit(arguments.data / path, threads=1).info.parameters
            names = [name for name in ("mass_segregation_ratio", "core_radius_arcmin") if name in estimates]
            cells = (f"{name} {estimates[name].median:.2f} +- {estimates[name].err_total:.2f}" for name in names)
            print(f"{cluster:8}{path:28}", *cells, flush=True)


def measure_cost(arguments: argparse.Namespace) -> None:
    """Time the two stages that this script validates, inside fits of census lists and of a simulated large field."""
    catalogs = read_groups(arguments.data / "census/members.parquet", "Cluster")
    names = [name for name, size in catalogs.sizes.items() if size >= 80][::40]
    cluster = {"logage": 8.7, "mh": 0, "distance_pc": 1000, "ebv": 0.2, "radial_velocity": 20, "radius_arcmin": 120}
    field = clusterfit.simulate(**cluster, bands="G,BP,RP", survey="gaia", stars=5000, field_stars=995_000)
    for label, sources in (
        (f"{len(names)} census lists", [catalogs[name] for name in names]),
        ("A million rows", [field]),
    ):
        times = np.array([time_stages(source) for source in sources])
        velocity_ms, structure_ms, fit_ms = 1000 * np.median(times, axis=0)
        print(f"{label}: {velocity_ms:.1f} ms before sampling and {structure_ms:.1f} ms after, of {fit_ms:.0f} ms")


def time_stages(catalog: object) -> list[float]:
    """Return the CPU seconds of the velocities' membership step, of the structure stage, and of the whole fit."""
    times = []

    def patch_with_timer(module: object, name: str) -> object:
        function = getattr(module, name)

        def call_with_timer(*arguments: object) -> object:
            start, result = time.process_time(), function(*arguments)
            times.append(time.process_time() - start)
            return result

        return patch.object(module, name, call_with_timer)

    with (
        patch_with_timer(assessment, "apply_radial_velocities"),
        patch_with_timer(summarizing, "estimate_structure_and_motion"),
    ):
        start = time.process_time()
        clusterfit.fit(catalog, threads=1)
    return [sum(times[:-1]), times[-1], time.process_time() - start]


PARTS = {
    "coverage": validate_coverage,
    "velocities": validate_velocities,
    "segregation": validate_segregation,
    "cost": measure_cost,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="the data directory")
    parser.add_argument("parts", nargs="*", choices=list(PARTS), default=list(PARTS), help="default: all")
    parser.add_argument("--clusters", type=int, default=100, help="simulations of each type of catalog")
    parser.add_argument("--first-seed", type=int, default=0)
    options = parser.parse_args()
    for part in options.parts:
        PARTS[part](options)
