"""Compare default fits of well-known clusters with published values, which no fit uses.

python scripts/validate_clusters.py ../shared/data [PART...]
"""

import argparse
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from astropy.coordinates import SkyCoord
from astropy.table import Table

import clusterfit
from clusterfit.membership.assessment import assess_membership
from clusterfit.photometry.bands import BANDS
from clusterfit.result.summary import MAIN_PARAMETERS
from clusterfit.settings import Settings

COMPARED_PARAMETERS = ("logage", "av", "distance_modulus")
# The medians of five catalogs, which docs/validation.md lists
PUBLISHED = {
    "NGC 2168": (8.21, 0.59, 9.57),
    "Pleiades": (8.08, 0.18, 5.65),
    "Praesepe": (8.83, 0.03, 6.34),
    "M67": (9.58, 0.13, 9.64),
    "NGC 188": (9.79, 0.23, 11.30),
    "NGC 7419": (7.37, 4.95, 12.46),
    "IC 2602": (7.56, 0.15, 5.87),
    "NGC 2451A": (7.55, 0.07, 6.44),
    "Berkeley 20": (9.68, 0.46, 14.51),
    "NGC 2516": (8.10, 0.45, 8.05),
    "NGC 6242": (7.89, 1.26, 10.44),
}
MIN_DWARF_LOG_G, MAX_TURN_OFF_LOG_G = 3.4, 4.0
FIELDS = {
    "ngc188_2mass.ecsv": "NGC 188",
    "ngc188_gaia.fits": "NGC 188",
    "ngc188_ubvri.tsv": "NGC 188",
    "m67_gaia.csv": "M67",
    "ngc7419_gaia.dat": "NGC 7419",
}
# Fields that extend well beyond their clusters
WIDE_FIELDS = (
    "NGC_188__stetson.csv.gz",
    "NGC_1960__thompson.csv.gz",
    "NGC_2682__ps1_cone.csv.gz",
    "NGC_6791__an.csv.gz",
    "NGC_7790__phelps.csv.gz",
    "Dias_6__ocfit.csv.gz",
    "Ruprecht_42__perren_field.csv.gz",
)
MIN_PATCH_STARS = 30


def print_comparison(label: str, cluster: str, result: clusterfit.Result) -> None:
    cells = []
    for name, published in zip(COMPARED_PARAMETERS, PUBLISHED[cluster], strict=True):
        estimate = result.parameters[name]
        median, error = estimate["median"], estimate["err_total"]
        cells.append(f"{name} {median:.2f} +- {error:.2f} ({median - published:+.2f})")
    cpu_s = result.record["timing"]["sampling_cpu_s"]
    print(
        f"{label:26}",
        *cells,
        f"mh {result.parameters['mh']['median']:+.2f}",
        f"{result.record.get('n_members', 0) / result.record['n_stars']:.0%} members",
        result.status,
        f"{cpu_s:.1f} s",
        *result.record["flags"],
        flush=True,
    )


def compute_relative_ranges(results: list[clusterfit.Result]) -> dict[str, float]:
    """Return each parameter's range of medians, divided by the mean width of its 68% interval."""
    tables = {name: pd.DataFrame([result.parameters[name] for result in results]) for name in MAIN_PARAMETERS}
    return {name: round(float(np.ptp(runs["median"]) / (2 * runs["err"].mean())), 2) for name, runs in tables.items()}


def format_overlap(is_member: pd.Series, is_listed: pd.Series) -> str:
    common_count = (is_member & is_listed).sum()
    return (
        f"  finds {common_count / is_listed.sum():.1%} of {is_listed.sum()} listed; "
        + f"{common_count / is_member.sum():.1%} of our {is_member.sum()} are listed"
    )


def validate_ngc2168(data_directory: Path) -> None:
    members = data_directory / "ngc2168" / "jhk_members.csv"
    results = [clusterfit.fit(members, bands="J,Ks", seed=seed) for seed in range(5)]
    print_comparison(members.name, "NGC 2168", results[0])
    print("  five seeds:", compute_relative_ranges(results), {result.status for result in results})
    print_comparison(
        "gaia_dr3_members.txt", "NGC 2168", clusterfit.fit(data_directory / "ngc2168" / "gaia_dr3_members.txt")
    )
    field = clusterfit.fit(data_directory / "ngc2168" / "jhk_field.csv", bands="J,Ks")
    print_comparison("jhk_field.csv", "NGC 2168", field)
    stars = field.stars[field.stars["excluded"] == ""]
    is_listed = stars["id"].isin(results[0].stars["id"])
    ranks = stars["p_member"].rank()[is_listed]
    print(format_overlap(stars["p_member"] > 0.5, is_listed))
    print(f"  area under the ROC curve {(ranks.mean() - (len(ranks) + 1) / 2) / (~is_listed).sum():.2f}")


def validate_nearby_clusters(data_directory: Path) -> None:
    sources = {name: ("nearby_members.fits", {"Cluster": name}) for name in ("Pleiades", "Praesepe")}
    for cluster, (name, select) in (sources | {"M67": ("m67_members.csv", {})}).items():
        catalog = clusterfit.read_catalog(data_directory / "clusters" / name, select=select)
        for dropped_percent in 0, 2, 10:
            limit = (
                float(np.nanpercentile(catalog.photometry["J"].values, 100 - dropped_percent))
                if dropped_percent
                else None
            )
            for astrometry in True, False:
                result = clusterfit.fit(catalog, bands="J,Ks", faint_limit=limit, astrometry=astrometry)
                print_comparison(
                    f"{cluster} -{dropped_percent}% {'' if astrometry else 'no parallax'}", cluster, result
                )


def validate_raw_fields(data_directory: Path) -> None:
    for name, cluster in FIELDS.items():
        result = clusterfit.fit(data_directory / "fields" / name)
        print_comparison(name, cluster, result)
        if cluster == "M67":
            stars = result.stars[result.stars["G"] < 18]
            members = clusterfit.read_catalog(data_directory / "clusters" / "m67_members.csv")
            positions = SkyCoord(stars["ra"], stars["dec"], unit="deg")
            separations = positions.match_to_catalog_sky(SkyCoord(members.ra, members.dec, unit="deg"))[1]
            print(format_overlap(stars["p_member"] > 0.5, pd.Series(separations.arcsec < 1, stars.index)))


def validate_band_choices(data_directory: Path) -> None:
    for bands in "U,B,V", "B,V", "V,I", "B,V,R,I", "J,Ks", None:
        print_comparison(
            bands or "eight bands",
            "NGC 2168",
            clusterfit.fit(data_directory / "ngc2168/ubvri_jhk_members.csv", bands=bands),
        )
    for cluster in "IC 2602", "NGC 2451A":
        path = data_directory / f"multiband/{cluster.replace(' ', '_')}__douglas.csv.gz"
        print_comparison(f"{cluster} J,H,Ks", cluster, clusterfit.fit(path, bands="J,H,Ks"))
    print_comparison(
        "Pleiades, all bands",
        "Pleiades",
        clusterfit.fit(data_directory / "clusters/nearby_members.fits", select={"Cluster": "Pleiades"}),
    )


def validate_ground_photometry(data_directory: Path) -> None:
    print_comparison(
        "Berkeley 20 as members",
        "Berkeley 20",
        clusterfit.fit(data_directory / "formats/berkeley20_vizier_semicolons.tsv", kind="members"),
    )
    for name, cluster in ("ngc2516_spaced_angles.dat", "NGC 2516"), ("ngc6242_alpha_delta.dat", "NGC 6242"):
        print_comparison(name, cluster, clusterfit.fit(data_directory / "formats" / name))


def validate_extreme_clusters(data_directory: Path) -> None:
    for path in sorted((data_directory / "beyond").iterdir()):
        result = clusterfit.fit(path)
        cells = [
            f"{name} {result.parameters[name]['median']:.2f} +- {result.parameters[name]['err_total']:.2f}"
            for name in MAIN_PARAMETERS
        ]
        print(f"{path.name:26}", *cells, result.status, *result.record["flags"], flush=True)


def validate_star_classes(data_directory: Path) -> None:
    """Classify the nearest clusters' binaries and white dwarfs."""
    for cluster in "Hyades", "Praesepe":
        result = clusterfit.fit(data_directory / "clusters/nearby_members.fits", select={"Cluster": cluster})
        star_table, age = result.stars, result.parameters.get("white_dwarf_logage", {"median": np.nan})
        is_below = (
            star_table["G"] - 5 * np.log10(star_table["distance_pc"].median() / 10)
            > 5 * (star_table["BP"] - star_table["RP"]) + 8
        )
        print(f"{cluster}: log age {result.parameters['logage']['median']:.2f}", result.record["class_counts"])
        print(f"  below the sequence: {dict(Counter(star_table['class'][is_below]))}, log age {age['median']:.2f}")
        if cluster == "Hyades":
            for condition in "distance_pc < 42", "distance_pc > 52":
                is_binary = star_table.query(f"6 < G < 12 and {condition}")["p_binary"].dropna() > 0.5
                print(f"  {condition}: {is_binary.sum()} binaries of {len(is_binary)}", flush=True)


def validate_blue_stragglers(data_directory: Path) -> None:
    """Count stragglers in the clusters of Li et al. 2023, and in the census's clusters under 16 Myr.

    Each sample is split into alternate clusters, in order of name. The classification was tuned on the first part.
    """
    published = list(pd.read_csv(data_directory / "stragglers/members.csv.gz").groupby("Cluster"))
    young = pd.read_csv(data_directory / "census/reference.csv").query("n_catalogs >= 3 and logage < 7.2")["cluster"]
    census = pd.read_parquet(data_directory / "census/members.parquet").groupby("Cluster")

    def mark_stragglers(members: pd.DataFrame) -> np.ndarray:
        return clusterfit.fit(members).stars.reindex(columns=["p_blue_straggler"]).to_numpy()[:, 0] > 0.5

    for start, part in enumerate(["Tuning", "Held out"]):
        classes = Counter[tuple[str, bool]]()
        for _, members in published[start::2]:
            is_straggler = mark_stragglers(members.drop(columns="published_class"))
            classes.update(zip(members["published_class"], is_straggler.tolist(), strict=True))
        print(f"{part}: published class, and whether p_blue_straggler > 0.5:", dict(sorted(classes.items())))
        has_stragglers = [mark_stragglers(census.get_group(name)).any() for name in sorted(young)[start::2]]
        print(f"{part}: {sum(has_stragglers)} of {len(has_stragglers)} young clusters have stragglers", flush=True)


def validate_age_spreads(data_directory: Path) -> None:
    """Fit simulated spreads at 10 Myr, and compare the binaries of NGC 2203's turn-off and main sequence."""
    for age_spread in 0.0, 0.2:
        rows = []
        for seed, distance_pc in enumerate(np.geomspace(500, 2000, 10)):
            cluster = {"logage": 7.0, "mh": 0.0, "distance_pc": distance_pc, "ebv": 0.3, "binary_fraction": 0.3}
            stars = clusterfit.simulate(
                **cluster, bands="G,BP,RP", stars=500, survey="gaia", age_spread=age_spread, seed=100 + seed
            )
            parameters = clusterfit.fit(stars).parameters
            rows.append({name: parameters[name]["median"] for name in ("age_spread", "binary_fraction")})
        print(f"Simulated spread of {age_spread} dex:", pd.DataFrame(rows).agg(["min", "max"]).round(2), sep="\n")
    stars = clusterfit.fit(data_directory / "beyond/lmc_ngc2203.csv.gz").stars.query("p_isochrone > 0.5")
    dwarfs = stars[stars["log_g"] > MIN_DWARF_LOG_G]
    is_turn_off = (dwarfs["log_g"] < MAX_TURN_OFF_LOG_G).rename("NGC 2203's turn-off")
    statistics = {"stars": "size", "mean_p_binary": "mean", "classed_binary": lambda p: (p > 0.5).mean()}
    print(dwarfs["p_binary"].groupby(is_turn_off).agg(**statistics).round(2))


def validate_corrupted_catalogs(data_directory: Path) -> None:
    """Fit corrupted catalogs, and print each result that is not marked unreliable, for comparison with the truth."""
    member_lists = [stars for _, stars in pd.read_parquet(data_directory / "survey/members.parquet").groupby("Cluster")]
    member_lists = [stars.drop(columns="Cluster") for stars in member_lists if len(stars) < 400][::12][:20]
    corrupted = {
        "two clusters": [(pd.concat(pair), None) for pair in zip(member_lists[:10], member_lists[10:], strict=True)],
        "G and RP swapped": [
            (stars.rename(columns={"Gmag": "RPmag", "RPmag": "Gmag"}), None) for stars in member_lists[:10]
        ],
        "parallaxes in arcsec": [
            (stars.assign(Plx=stars.Plx / 1000, e_Plx=stars.e_Plx / 1000), None) for stars in member_lists[:10]
        ],
        "JHKs in AB": [],
    }
    index = pd.read_csv(data_directory / "multiband/index.csv").query(
        "kind == 'members' and bands.str.contains('J H Ks')"
    )
    for file in index.drop_duplicates("cluster")["file"][:10]:
        stars = pd.read_csv(data_directory / "multiband" / file)
        in_ab = stars.assign(**{band: stars[band] + BANDS[band].ab_minus_vega for band in ("J", "H", "Ks")})
        corrupted["JHKs in AB"].append((in_ab, "J,H,Ks"))
    for fault, catalogs in corrupted.items():
        # The status does not need converged chains.
        results = [clusterfit.fit(stars, bands=bands, min_ess=50, max_steps=100) for stars, bands in catalogs]
        print(
            fault,
            dict(Counter((result.status, *result.record["flags"][:1]) for result in results)),
            flush=True,
        )
        print(*(result for result in results if result.status in ("ok", "not_converged")), sep="\n")


def validate_empty_fields(data_directory: Path) -> None:
    """Fit the outer parts of real fields with default options. Each should give `no_cluster`."""
    for path in [
        *(data_directory / "fields" / name for name in FIELDS),
        *(data_directory / "multiband" / name for name in WIDE_FIELDS),
    ]:
        statuses = [clusterfit.fit(patch, min_ess=50, max_steps=100).status for patch in generate_outer_patches(path)]
        print(f"{path.name:36}", dict(Counter(statuses)), flush=True)


def generate_outer_patches(path: Path) -> Iterator[Table]:
    """Yield the outer annulus, and then each of its quadrants."""
    catalog = clusterfit.read_catalog(path)
    membership = assess_membership(catalog, Settings(kind="field"))
    x, y = (membership.positions - membership.candidate.king.centre).T
    is_outer = np.hypot(x, y) > 0.7 * membership.footprint.radius
    table = Table({name: getattr(catalog, name) for name in (("x", "y") if catalog.ra is None else ("ra", "dec"))})
    for role, measurement in (catalog.photometry | catalog.astrometry).items():
        table[role] = measurement.values
        if measurement.errors is not None:
            table[f"e_{role}"] = measurement.errors
    for patch in is_outer, *(is_outer & (sign * a > np.abs(b)) for sign in (1, -1) for a, b in ((x, y), (y, x))):
        if patch.sum() >= MIN_PATCH_STARS:
            yield table[membership.sample.rows[patch]]


def compare_with_emcee(data_directory: Path) -> None:
    from emcee import EnsembleSampler, moves

    path, rng = data_directory / "ngc2168/jhk_members.csv", np.random.default_rng(0)
    model, result = clusterfit.build_model(path, bands="J,Ks"), clusterfit.fit(path, bands="J,Ks", min_ess=1500)
    starts = model.start + 0.01 * (model.prior_transform(rng.random((64, len(model.names)))) - model.start)
    sampler = EnsembleSampler(*starts.shape, model.log_prob, moves=moves.DEMove(), vectorize=True)
    sampler.run_mcmc(starts, 6000)
    emcee_draws = model.parameters(sampler.get_chain(discard=2000, thin=10))
    for name in MAIN_PARAMETERS:
        low, median, high = np.percentile(result.draws[name], [16, 50, 84])
        offset, width = (
            (np.median(emcee_draws[name]) - median) / (high - low),
            np.ptp(np.percentile(emcee_draws[name], [16, 84])) / (high - low),
        )
        print(f"{name:18} emcee is off by {offset:+.2f} of our 68% interval, and {width:.2f} as wide")


if __name__ == "__main__":
    parts = {
        "ngc2168": validate_ngc2168,
        "bands": validate_band_choices,
        "nearby": validate_nearby_clusters,
        "fields": validate_raw_fields,
        "ground": validate_ground_photometry,
        "beyond": validate_extreme_clusters,
        "stars": validate_star_classes,
        "stragglers": validate_blue_stragglers,
        "spreads": validate_age_spreads,
        "faults": validate_corrupted_catalogs,
        "empty": validate_empty_fields,
        "emcee": compare_with_emcee,
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=list(parts))
    arguments = parser.parse_args()
    for part in arguments.parts:
        parts[part](arguments.data)
