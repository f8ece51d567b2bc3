"""Measure `fit_population`'s metallicity gradient, in dex/kpc. Surveys in OUT are resumed.

    python scripts/validate_population.py simulated OUT [--clusters 120]
    python scripts/validate_population.py real OUT --data ../shared/data
    python scripts/validate_population.py uncorrected OUT --data ../shared/data

simulated: surveys of simulated clusters with known gradients, fitted with the default priors.
real: the Gaia survey, beside spectroscopy, and split by whether a cluster trained the colour corrections.
uncorrected: the same survey without those corrections.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
from astropy.coordinates import SkyCoord
from learn_corrections import HELD_OUT_CLUSTERS
from measure import SURVEY_MEMBERS
from scipy.stats import linregress

import clusterfit
from clusterfit.galaxy import SOLAR_GALACTOCENTRIC_RADIUS_PC, compute_galactic_coordinates
from clusterfit.grids.loading import load_grid
from clusterfit.model.terms.isochrone import MH_SYSTEMATIC_ERROR
from clusterfit.simulation import Simulation
from clusterfit.surveys.table import read_survey_table

GRADIENTS_PER_KPC = (-0.06, 0.0, 0.05)
INTRINSIC_SCATTER = 0.08  # dex


def simulate_cluster(gradient: float, rng: np.random.Generator) -> pd.DataFrame:
    """Simulate a Gaia member list within 4 kpc, whose isochrone is off by the stellar models' systematic error."""
    centre = SkyCoord(l=rng.uniform(0, 360), b=rng.normal(0, 3), unit="deg", frame="galactic").icrs
    distance_pc, grid = rng.uniform(500, 4000), load_grid("parsec")
    radius_pc = compute_galactic_coordinates(centre.ra.deg, centre.dec.deg, distance_pc)["R_GC"]
    mh = rng.normal(gradient * (radius_pc - SOLAR_GALACTOCENTRIC_RADIUS_PC) / 1000, INTRINSIC_SCATTER)
    mh = float(np.clip(rng.normal(mh, MH_SYSTEMATIC_ERROR(mh)), grid.mh[0], grid.mh[-1]))
    logage, ebv, star_count = rng.uniform(7.8, 9.5), rng.uniform(0.02, 0.2) * distance_pc / 1000, rng.integers(80, 300)
    options = {"binary_fraction": 0.35, "survey": "gaia", "radius_arcmin": 15.0}
    simulation = Simulation(logage, mh, distance_pc, ebv, ["G", "BP", "RP"], int(star_count), **options)
    stars = move_cluster(simulation.draw_catalog(grid, rng).filter(regex="^(?!true_)"), centre)
    return stars.assign(true_mh=mh, true_radius_pc=radius_pc)


def move_cluster(stars: pd.DataFrame, centre: SkyCoord) -> pd.DataFrame:
    """Move `stars` to `centre`, with the parallax zero point of the new position."""
    origin = SkyCoord(stars["ra"].median(), stars["dec"].median(), unit="deg")
    moved = centre.spherical_offsets_by(*origin.spherical_offsets_to(SkyCoord(stars["ra"], stars["dec"], unit="deg")))
    moved_stars = stars.assign(ra=moved.ra.deg, dec=moved.dec.deg)
    before, after = (clusterfit.read_catalog(table).parallax_zero_point.values for table in (stars, moved_stars))
    return moved_stars.assign(parallax=stars["parallax"] + after - before)


def format_regression(radii_pc: pd.Series, values: pd.Series) -> str:
    line = linregress(radii_pc / 1000, values)
    return f"{line.slope:+.3f} +- {line.stderr:.3f}"


def report_gradient(label: str, directory: Path, names: pd.Index | None = None) -> None:
    """Print the gradient of the clusters `names`, by default all, beside the least-squares one of their medians."""
    table, start = read_survey_table(directory)[0].set_index("cluster"), time.process_time()
    excluded = [] if names is None else list(table.index.difference(names))
    population = clusterfit.fit_population(directory, "mh", "R_GC", exclude=excluded)
    slope, scatter = population.parameters["slope"], population.parameters["total_scatter"]
    used = table.loc[population.clusters["cluster"]]
    print(
        f"{label}, {len(used)} clusters: {1000 * slope['median']:+.3f} +- {1000 * slope['err']:.3f}, "
        f"total scatter {scatter['median']:.3f} +- {scatter['err']:.3f}, {population.status} {population.flags}; "
        f"medians {format_regression(used['R_GC'], used['mh'])}; {time.process_time() - start:.1f} CPU s",
        flush=True,
    )


def validate_simulated(arguments: argparse.Namespace) -> None:
    for index, gradient in enumerate(GRADIENTS_PER_KPC):
        clusters = (
            simulate_cluster(gradient, np.random.default_rng([index, number])).assign(cluster=f"Simulated {number}")
            for number in range(arguments.clusters)
        )
        directory = arguments.out / f"simulated{gradient:+.2f}"
        stars = pd.concat(clusters, ignore_index=True)
        clusterfit.survey(stars.filter(regex="^(?!true_)"), directory, workers=arguments.workers, plots=False)
        report_gradient(f"Simulated {gradient:+.2f}", directory)
        true_values = stars.groupby("cluster").first()
        print(f"  Its isochrones' [M/H]: {format_regression(true_values['true_radius_pc'], true_values['true_mh'])}")


def validate_real(arguments: argparse.Namespace) -> None:
    directory, has_corrections = arguments.out / arguments.part, arguments.part == "real"
    clusterfit.survey(
        arguments.data / SURVEY_MEMBERS, directory, workers=arguments.workers, corrections=has_corrections
    )
    reference = pd.read_csv(arguments.data / "survey/reference.csv", index_col="cluster")
    table = read_survey_table(directory)[0].set_index("cluster").join(reference["feh_spectroscopic"])
    observed = table[table["status"] == "ok"].dropna(subset=["feh_spectroscopic", "R_GC"])
    training_names = reference.index[::2].difference(HELD_OUT_CLUSTERS)
    report_gradient("All", directory)
    report_gradient("Training set of the corrections", directory, training_names)
    report_gradient("Held out", directory, table.index.difference(training_names))
    report_gradient("With spectra", directory, observed.index)
    print(f"Their spectroscopic [Fe/H]: {format_regression(observed['R_GC'], observed['feh_spectroscopic'])}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=["simulated", "real", "uncorrected"])
    parser.add_argument("out", type=Path)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--clusters", type=int, default=120, help="in each simulated survey")
    parser.add_argument("--workers", type=int)
    arguments = parser.parse_args()
    (validate_simulated if arguments.part == "simulated" else validate_real)(arguments)
