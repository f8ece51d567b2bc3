"""Fits of simulated catalogs, one of each kind that the figures must support."""

import pytest

import clusterfit

FAST_OPTIONS = {"threads": 1, "min_ess": 50, "max_steps": 400}


@pytest.fixture(scope="session")
def gaia_cone(simulate_catalog):
    cluster = {"logage": 9.5, "distance_pc": 900.0, "ebv": 0.05, "stars": 250}
    return simulate_catalog(1, **cluster, field_stars=1200, faint_limit=18, radius_arcmin=40)


@pytest.fixture(scope="session")
def field_fit(gaia_cone):
    """A raw field with G and BP-RP, which some stars lack."""
    colours = (gaia_cone["BP"] - gaia_cone["RP"]).where(gaia_cone.index % 10 > 0)
    table = gaia_cone.drop(columns=["BP", "RP", "e_BP", "e_RP"]).assign(bp_rp=colours)
    return clusterfit.fit(table, name="A simulated field with a very long name, cut in the middle", **FAST_OPTIONS)


@pytest.fixture(scope="session")
def empty_fit(gaia_cone):
    return clusterfit.fit(gaia_cone[~gaia_cone["true_member"]], kind="field", **FAST_OPTIONS)


def fit_thirty_stars(simulate_catalog, **options):
    bands = ["J", "H", "Ks"]
    table = simulate_catalog(2, logage=8.2, distance_pc=850.0, bands=bands, stars=30, survey="2mass")[bands]
    return clusterfit.fit(table, kind="members", name=r"NGC_2168 & $\bad{ <b>$", **FAST_OPTIONS, **options)


@pytest.fixture(scope="session")
def small_fit(simulate_catalog):
    """No errors, and one of the four main parameters free."""
    return fit_thirty_stars(
        simulate_catalog, priors={"z": "fixed:0.0152", "distance_pc": "fixed:850", "ebv": "fixed:0.2"}
    )


@pytest.fixture(scope="session")
def fixed_fit(simulate_catalog):
    fixed = {"mh": 0, "logage": 8.2, "distance_pc": 850, "ebv": 0.2, "binary_fraction": 0, "age_spread": 0}
    return fit_thirty_stars(simulate_catalog, priors={name: f"fixed:{value}" for name, value in fixed.items()})
