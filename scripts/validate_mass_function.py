"""Measure the mass function's and the binaries' accuracy, on simulated clusters and against published masses.

python scripts/validate_mass_function.py recovery|coverage|cuts|fields [--first-seed 2000] [--count N] [--out FILE]
python scripts/validate_mass_function.py published MEMBERS.parquet REFERENCE.csv [--stride 2 --offset 1] [--out FILE]

recovery  Gaia lists of 1,500 members, with slopes of 1.3 to 3.0 and binary fractions of 0.15 to 0.6
coverage  Gaia and 2MASS lists of 100 to 1,500 members, drawn from the priors as in validate_calibration.py
cuts      Lists like recovery's, with an undeclared cut at the bright, faint, blue or red end
fields    Raw Gaia cones with three field stars for each member, half of them without astrometry; with --field

The method was developed on seeds below 2000, and on the published clusters at `--offset 0`.
"""

import argparse
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from tqdm import tqdm
from validate_calibration import ImperfectSimulation, draw_cluster

import clusterfit
from clusterfit.grids.loading import load_grid
from clusterfit.result.summary import Summary

PARAMETERS = ("mass_slope", "observed_mass_slope", "binary_fraction", "observed_mass", "cluster_mass")
SLOPES, BINARY_FRACTIONS = (1.3, 1.8, 2.3, 3.0), (0.15, 0.3, 0.45, 0.6)
# The stars that each cut keeps
CUTS: dict[str, Callable[[pd.DataFrame], pd.Series]] = {
    "bright": lambda stars: stars["G"] > stars["G"].quantile(0.15),
    "faint": lambda stars: stars["G"] < stars["G"].quantile(0.6),
    "blue": lambda stars: (stars["BP"] - stars["RP"]).rank(pct=True) > 0.15,
    "red": lambda stars: (stars["BP"] - stars["RP"]).rank(pct=True) < 0.6,
}
DEFAULT_COUNTS = {"recovery": 32, "coverage": 100, "cuts": 48, "fields": 32}
PUBLISHED_MASSES = ("mass_hunt24", "mass_almeida23")
Row = dict[str, float | str]


def make_simulation(trial: str, seed: int, rng: np.random.Generator) -> ImperfectSimulation:
    if trial == "coverage":
        simulation = draw_cluster("gaia" if seed % 4 else "2mass", load_grid("parsec"), False, rng)[0]
        return replace(simulation, stars=int(np.exp(rng.uniform(np.log(100), np.log(1500)))), field_stars=0)
    simulation = ImperfectSimulation(
        *(rng.uniform(7.8, 8.7), 0.0, rng.uniform(900, 2000), rng.uniform(0.05, 0.3), ["G", "BP", "RP"], 1500),
        mass_slope=SLOPES[seed // 4 % 4],
        binary_fraction=BINARY_FRACTIONS[(seed + seed // 16 * (trial == "cuts")) % 4],
        survey="gaia",
    )
    return replace(simulation, stars=600, field_stars=1800, radius_arcmin=30) if trial == "fields" else simulation


def compute_power_law_slope(simulation: ImperfectSimulation, min_mass: float, max_mass: float) -> float:
    """Return the maximum-likelihood slope of one power law, for infinitely many primaries in the range."""
    span = np.log(max_mass / min_mass)
    offsets = (np.arange(1000) + 0.5) / 1000 * span
    curvature = simulation.mass_turnover * np.minimum(np.log(min_mass) + offsets, 0) ** 2
    mean = np.average(offsets, weights=np.exp((1 - simulation.mass_slope) * offsets - curvature))
    return float(brentq(lambda slope: np.average(offsets, weights=np.exp((1 - slope) * offsets)) - mean, -30, 30))


def run_trial(trial: str, seed: int) -> Row:
    rng, grid = np.random.default_rng(seed), load_grid("parsec")
    simulation = make_simulation(trial, seed, rng)
    stars, group, options = simulation.draw_catalog(grid, rng), "all", {}
    members = stars[stars["true_member"]]
    masses = members["true_mass"] * (1 + members["true_mass_ratio"])
    # The undetected stars are drawn too, since the cluster's mass is that of one realization.
    undetected = simulation._draw_members(200_000, grid, rng)
    detected = simulation._observe_stars(undetected, rng)
    undetected = undetected.drop(detected.index)
    undetected = undetected.sample(
        rng.poisson(len(undetected) * len(members) / len(detected)), replace=True, random_state=rng
    )
    cluster_mass = masses.sum() + (undetected["true_mass"] * (1 + undetected["true_mass_ratio"])).sum()
    if trial == "cuts":
        group = list(CUTS)[seed % 4]
        stars = stars[CUTS[group](stars)]
    elif trial == "fields":
        options = {"astrometry": seed // 16 % 2 == seed % 2, "kind": "field"}
        group = "with astrometry" if options["astrometry"] else "positions only"
    summary = clusterfit.fit(stars.filter(regex="^(?!true_)"), seed=seed, threads=1, **options).info
    row: Row = {"seed": seed, "group": group, "status": summary.status, "stars": simulation.stars}
    if not (limits := summary.mass_function):
        return row
    truth = {
        "mass_slope": simulation.mass_slope,
        "observed_mass_slope": compute_power_law_slope(simulation, limits.min_mass, limits.max_mass),
        "binary_fraction": simulation.binary_fraction,
        "observed_mass": masses[masses.index.intersection(stars.index)].sum(),
        "cluster_mass": cluster_mass,
    }
    row |= describe_fit(summary) | {f"{name}_true": value for name, value in truth.items()}
    if summary.binaries:
        row |= {
            f"by_mass_{i}_z": compute_z_score(simulation.binary_fraction, b.lower, b.median, b.upper)
            for i, b in enumerate(summary.binaries.by_primary_mass)
        }
        row |= {
            f"ratio_{i}_z": compute_z_score((b.high - b.low) / 0.8, b.lower, b.median, b.upper)
            for i, b in enumerate(summary.binaries.mass_ratios)
        }
    for name, value in truth.items():
        estimate = summary.parameters[name]
        values = np.array([value, estimate.lower_total, estimate.median, estimate.upper_total])
        row[f"{name}_z"] = compute_z_score(*(np.log(values) if name.endswith("_mass") else values))
    return row


def compute_z_score(truth: float, lower: float, median: float, upper: float) -> float:
    """Return median - truth, in units of the 68% interval's half on the side of the truth."""
    return (median - truth) / max(median - lower if truth < median else upper - median, 1e-9)


def describe_fit(summary: Summary) -> Row:
    estimates = {name: summary.parameters[name] for name in (*PARAMETERS, "mass_turnover", "logage")}
    row: Row = {name: estimate.median for name, estimate in estimates.items()}
    row |= {f"{name}_lower": estimate.lower_total for name, estimate in estimates.items()}
    row |= {f"{name}_upper": estimate.upper_total for name, estimate in estimates.items()}
    return row | vars(summary.mass_function)


def print_simulated_scores(rows: pd.DataFrame) -> None:
    print(f"{len(rows)} simulated clusters: {rows['status'].value_counts().to_dict()}. Masses' errors are in dex.")
    for group, fits in rows.dropna(subset="mass_slope").groupby("group"):
        scores = {}
        for name in PARAMETERS:
            columns = fits[[name, f"{name}_true", f"{name}_lower", f"{name}_upper"]].to_numpy().T
            median, truth, lower, upper = np.log10(columns) if name.endswith("_mass") else columns
            residuals, errors = median - truth, (upper - lower) / 2
            scores[name] = {
                **{"bias": residuals.mean(), "bias_error": residuals.std() / np.sqrt(len(fits))},
                **{"rms": np.sqrt(np.mean(residuals**2)), "max_residual": np.abs(residuals).max()},
                **{"median_error": np.median(errors), "max_error": errors.max()},
                **score_coverage(fits[f"{name}_z"]),
            }
        for name in "by_mass", "ratio":
            scores[f"binaries: {name}"] = score_coverage(fits.filter(regex=rf"{name}_\d_z").stack().dropna())
        print(f"\n{group} ({len(fits)})\n{pd.DataFrame(scores).T.round(3).to_string(na_rep='')}")


def score_coverage(z_scores: pd.Series) -> dict[str, float]:
    return {"within_1_sigma": (z_scores.abs() < 1).mean(), "within_2_sigma": (z_scores.abs() < 2).mean()}


def fit_published(members_path: str, reference_path: str, selection: slice) -> pd.DataFrame:
    """Fit the clusters that have both published masses. The reference is joined only after the fits."""
    reference = pd.read_csv(reference_path, index_col="cluster")
    if "n_catalogs" in reference:  # the census's well-studied clusters, as in docs/validation.md
        reference = reference[reference["n_catalogs"] >= 3]
    reference = reference[list(PUBLISHED_MASSES)].dropna()
    groups = [pair for pair in pd.read_parquet(members_path).groupby("Cluster") if pair[0] in reference.index]
    rows = []
    for name, stars in tqdm(groups[selection], disable=None):
        summary = clusterfit.fit(stars, threads=1).info
        rows.append(
            {"cluster": name, "status": summary.status, **(describe_fit(summary) if summary.has_cluster else {})}
        )
    return pd.DataFrame(rows).join(reference, on="cluster")


def print_published_scores(rows: pd.DataFrame) -> None:
    fits = rows[rows["status"] == "ok"]
    errors = np.log10(fits["cluster_mass_upper"] / fits["cluster_mass_lower"]) / 2
    print(f"{len(fits)} of {len(rows)} fits are ok. The median error of cluster_mass is {errors.median():.3f} dex.")
    fits = fits.assign(geometric_mean=np.sqrt(fits[list(PUBLISHED_MASSES)].prod(axis=1)))
    for name, other in (
        *(("cluster_mass", other) for other in ("geometric_mean", *PUBLISHED_MASSES)),
        PUBLISHED_MASSES,
    ):
        residuals = np.log10(fits[name] / fits[other]).dropna()
        rms = np.sqrt(np.mean(residuals**2))
        print(f"{name} - {other}: median {residuals.median():+.3f} dex, rms {rms:.3f}, {len(residuals)} clusters")
    print(
        fits[[*PARAMETERS[:3], "min_mass", "faint_limit", "overdispersion"]]
        .quantile([0.16, 0.5, 0.84])
        .round(2)
        .to_string()
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("trial", choices=[*DEFAULT_COUNTS, "published"])
    parser.add_argument("paths", nargs="*", help="For `published`: the members, and the reference table")
    parser.add_argument("--first-seed", type=int, default=2000)
    parser.add_argument("--count", type=int)
    parser.add_argument("--seed-step", type=int, default=1, help="For `cuts`, a step of 4 repeats one type of cut")
    parser.add_argument("--stride", type=int, default=2)
    parser.add_argument("--offset", type=int, default=1)
    parser.add_argument("--out", help="A CSV file for each cluster's row")
    arguments = parser.parse_args()
    if len(arguments.paths) != 2 * (arguments.trial == "published"):
        parser.error("`published` takes two paths, and the other trials take none.")
    if arguments.trial == "published":
        rows = fit_published(*arguments.paths, slice(arguments.offset, None, arguments.stride))
        print_published_scores(rows)
    else:
        count = arguments.count or DEFAULT_COUNTS[arguments.trial]
        seeds = range(arguments.first_seed, arguments.first_seed + count * arguments.seed_step, arguments.seed_step)
        rows = pd.DataFrame([run_trial(arguments.trial, seed) for seed in tqdm(seeds, disable=None)])
        print_simulated_scores(rows)
    if arguments.out:
        rows.to_csv(arguments.out, index=False)


if __name__ == "__main__":
    main()
