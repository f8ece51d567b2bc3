"""Measure the coverage of the credible intervals, on simulated clusters with field stars: half 2MASS and half Gaia.

python scripts/validate_calibration.py [--clusters 400] [--simulate-from mist] [--perfect-models] [--out FILE]

The true Z and age, the binary fraction, the mass function and the differential extinction are drawn from the default
priors. Unless --perfect-models, so are the systematics: the offsets of the isochrone's Z and age from the true ones,
R_V, the corrections with their means, and the scatters. Distance modulus and extinction are uniform over the range
that each survey reaches. The intervals are those of `total_draws`. The cluster mass's residuals are relative.
"""

import argparse
import os
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from functools import cache, partial
from types import SimpleNamespace

import numpy as np
import pandas as pd
from scipy import stats
from tqdm import tqdm

import clusterfit
from clusterfit.arrays import FloatArray
from clusterfit.grids.grid import Grid
from clusterfit.grids.loading import load_grid
from clusterfit.membership.assessment import assess_membership
from clusterfit.model.building import compose_model
from clusterfit.model.model import Model
from clusterfit.model.terms import scatter
from clusterfit.model.terms.distance import convert_modulus_to_distance
from clusterfit.model.terms.systematics import evaluate_shapes
from clusterfit.photometry.extinction import DEFAULT_RV
from clusterfit.preprocess.features import compute_colour_response
from clusterfit.result.summary import MAIN_PARAMETERS
from clusterfit.settings import Settings
from clusterfit.simulation import Simulation

BANDS = {"2mass": ["J", "H", "Ks"], "gaia": ["G", "BP", "RP"]}
MODULUS_RANGES = {"2mass": (6.5, 10.5), "gaia": (7.0, 12.0)}
MAX_AV = 2.5
CHECKED_PARAMETERS = (*MAIN_PARAMETERS, "rv", "binary_fraction", "mass_slope", "cluster_mass")
MASS_SAMPLE_SIZE = 200_000  # drawn to measure the cluster's total mass per catalogued member


@dataclass(frozen=True)
class ImperfectSimulation(Simulation):
    """A simulation whose stars deviate from the isochrone by `corrections` and `scatters`."""

    corrections: FloatArray | None = None  # (n_shapes, n_bands), mag
    scatters: dict[str, float] = field(default_factory=dict)

    def compute_isochrone(self, grid: Grid, av: float) -> pd.DataFrame:
        points = super().compute_isochrone(grid, av)
        if self.corrections is not None:
            points[self.bands] += evaluate_shapes(points["log_teff"], points["log_g"]) @ self.corrections
        return points

    def _observe_stars(self, stars: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
        if self.scatters:
            # The scatter term's forward function runs on plain arrays too.
            segment = SimpleNamespace(
                cool_profile=scatter.compute_cool_profile(stars["true_log_teff"]),
                evolved_profile=scatter.compute_evolved_profile(stars["true_log_g"], stars["true_mass"]),
                **dict.fromkeys(["late_dwarf_scatter", "band_variance", "colour_variance", "achromatic_variance"], 0.0),
            )
            scatter.TERM.segment.forward(SimpleNamespace(**self.scatters), None, segment)
            offsets = np.outer(compute_colour_response(self.bands), rng.normal(0, np.sqrt(segment.colour_variance)))
            offsets += rng.normal(0, np.sqrt(segment.achromatic_variance))
            stars[self.bands] += (offsets + rng.normal(0, np.sqrt(segment.band_variance), offsets.shape)).T
        return super()._observe_stars(stars, rng)

    def estimate_cluster_mass(self, grid: Grid, rng: np.random.Generator) -> float:
        """Estimate the mass of all surviving stars and companions, detected or not, down to the grid's lowest mass."""
        stars = self._draw_members(MASS_SAMPLE_SIZE, grid, rng)
        mass = (stars["true_mass"] * (1 + stars["true_mass_ratio"])).sum()
        return float(mass * self.stars / len(self._observe_stars(stars, rng)))


@cache
def build_reference_model(survey: str) -> Model:
    """Build a model for its default priors, which depend on the catalog's bands."""
    grid, rng = load_grid("parsec"), np.random.default_rng(0)
    stars = Simulation(8.5, 0.0, 1000.0, 0.1, BANDS[survey], 100, survey=survey).draw_catalog(grid, rng)
    return compose_model(assess_membership(clusterfit.read_catalog(stars), Settings()), grid, Settings())


def draw_cluster(
    survey: str, grid: Grid, has_perfect_models: bool, rng: np.random.Generator
) -> tuple[ImperfectSimulation, dict[str, float]]:
    """Return a simulation drawn from the priors, and its true parameters."""
    model, model_values = build_reference_model(survey), {"mh": np.inf, "logage": np.inf}
    while not all(
        nodes[0] <= model_values[name] <= nodes[-1] for name, nodes in (("mh", grid.mh), ("logage", grid.logage))
    ):
        # A whole batch is needed, since the true values are drawn with stratified quantiles.
        points = model.prior_transform(rng.random((1000, len(model.names))))
        points[:, model.names.index("av")] = rng.uniform(0, MAX_AV)  # the prior on av_spread is conditional on it
        model_values, truth = (
            model.convert_point(batch[0]) for batch in (points, model.space.draw_true_values(points, rng))
        )
        truth["distance_modulus"] = rng.uniform(*MODULUS_RANGES[survey])
        if has_perfect_models:
            model_values = truth = truth | {"rv": DEFAULT_RV}
    # The means belong to the fitted grid; with another grid, its differences replace them.
    corrections = model.mean_corrections * (grid is model.grid) + sum(
        model_values[p.name] * p.correction for p in model.space.parameters if p.correction is not None
    )
    member_count = int(np.exp(rng.uniform(np.log(100), np.log(1000))))
    simulation = ImperfectSimulation(
        model_values["logage"],
        model_values["mh"],
        convert_modulus_to_distance(truth["distance_modulus"]),
        truth["av"] / model_values["rv"],
        model.features.bands,
        member_count,
        **{name: model_values[name] for name in ("rv", "binary_fraction", "mass_slope", "mass_turnover", "av_spread")},
        field_stars=int(member_count * rng.uniform(0.05, 0.3)),
        survey=survey,
        **({} if has_perfect_models else {"corrections": corrections, "scatters": model_values}),
    )
    return simulation, truth | {"cluster_mass": simulation.estimate_cluster_mass(grid, rng)}


def run_trial(seed: int, grid_name: str, has_perfect_models: bool) -> tuple[dict, pd.DataFrame]:
    """Simulate and fit one cluster. Return its row of results, and its star table with the true values."""
    rng, survey, grid = np.random.default_rng(seed), list(BANDS)[seed % 2], load_grid(grid_name)
    simulation, truth = draw_cluster(survey, grid, has_perfect_models, rng)
    table = simulation.draw_catalog(grid, rng)
    result = clusterfit.fit(table, kind="members", seed=seed, threads=1)
    row = {"seed": seed, "survey": survey, "members": simulation.stars, "converged": result.converged}
    draws = result.draws | result.total_draws
    for name in CHECKED_PARAMETERS:
        estimate, true_value = result.parameters[name], truth[name]
        residual, error = estimate["median"] - true_value, estimate["err_total"]
        if name in draws:
            rank = np.mean(draws[name] < true_value)
        else:  # the mass has no draws, so it is approximated as log-normal on each side of its median
            bound = estimate["lower_total" if residual > 0 else "upper_total"]
            rank = stats.norm.cdf(np.log(true_value / estimate["median"]) / abs(np.log(bound / estimate["median"])))
            residual, error = residual / true_value, error / true_value
        row |= {
            f"true_{name}": true_value,
            f"{name}_residual": residual,
            f"{name}_rank": rank,
            f"{name}_err_total": error,
        }
    stars = result.stars.join(table.filter(like="true_")).query("excluded == ''")
    return row | {"status": result.status} | result.record["timing"], stars.assign(survey=survey)


def score_stars(stars: pd.DataFrame) -> pd.Series:
    """Return the masses' coverage, and each probability's largest calibration error in five bins of 100+ stars."""
    members = stars[stars["true_member"] & stars["mass"].notna()]
    scores = {"mass within 2 errors": (abs(members["mass"] - members["true_mass"]) < 2 * members["mass_err"]).mean()}
    for probability, label in (
        (stars["p_member"], stars["true_member"]),
        (members["p_binary"], members["true_mass_ratio"] > 0),
    ):
        bins = (probability - label).groupby((5 * probability).clip(0, 4.5) // 1).agg(["mean", "size"])
        scores[f"{probability.name} calibration error"] = bins.query("size >= 100")["mean"].abs().max()
    return pd.Series(scores).round(3)


def score_trials(trials: pd.DataFrame) -> pd.DataFrame:
    rows = {}
    for name in CHECKED_PARAMETERS:
        tail, residual = (trials[f"{name}_rank"] - 0.5).abs(), trials[f"{name}_residual"]
        rows[name] = {
            "in_68": (tail < 0.34).mean(),
            "in_95": (tail < 0.475).mean(),
            "within_2_err_total": (residual.abs() < 2 * trials[f"{name}_err_total"]).mean(),
            "median_residual": residual.median(),
            "rms_residual": np.sqrt((residual**2).mean()),
        }
    return pd.DataFrame(rows).round(3)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--clusters", type=int, default=400)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--simulate-from", default="parsec")
    parser.add_argument("--perfect-models", action="store_true", help="simulate no systematic errors")
    parser.add_argument("--workers", type=int, default=os.cpu_count())
    parser.add_argument("--out", help="a CSV file with one row for each trial")
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.clusters)
    run_seed = partial(run_trial, grid_name=arguments.simulate_from, has_perfect_models=arguments.perfect_models)
    with ProcessPoolExecutor(arguments.workers) as pool:
        rows, stars = zip(*tqdm(pool.map(run_seed, seeds), total=len(seeds), disable=None), strict=True)
    trials = pd.DataFrame(rows)
    if arguments.out:
        trials.to_csv(arguments.out, index=False)
    rich = trials.query("survey == 'gaia' and members >= 300")
    for title, subset in [("all", trials), *trials.groupby("survey"), ("gaia, 300+ members", rich)]:
        print(f"\n{title}: {len(subset)} clusters, {subset['converged'].mean():.1%} converged")
        print(score_trials(subset).to_string())
    print(pd.concat(stars, ignore_index=True).groupby("survey").apply(score_stars, include_groups=False))
