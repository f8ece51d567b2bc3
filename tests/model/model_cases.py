"""Simulated catalogs of each type that the model supports, each with a point near its true parameters."""

from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np

import clusterfit
from clusterfit.grids.loading import load_grid
from clusterfit.membership.assessment import assess_membership
from clusterfit.model.building import compose_model
from clusterfit.model.correction_prior import load_correction_prior
from clusterfit.model.terms.systematics import SHAPES
from clusterfit.settings import Settings
from clusterfit.simulation import Simulation

GAIA_BANDS, NINE_BANDS = ["G", "BP", "RP"], ["G", "BP", "RP", "B", "V", "I", "J", "H", "Ks"]
TRUTH = {"mh": -0.1, "distance_modulus": 10.0, "binary_fraction": 0.3, "mass_slope": 2.3, "mass_turnover": 0.4}
TRUTH |= {"av_spread": 0.03, "fade": 1.0, "fade_width": 0.3, "faint_noise": 0.03, "outlier_fraction": 0.03}
TRUTH |= {"scatter": 0.015, "colour_scatter": 0.01, "cool_scatter": 0.04, "evolved_scatter": 0.03}
TRUTH |= {"completeness_1": 0.3, "completeness_2": -0.2, "completeness_3": 0.15, "completeness_4": -0.1}


@dataclass(frozen=True)
class Case:
    logage: float = 8.7
    bands: list = field(default_factory=lambda: GAIA_BANDS)
    simulation_options: dict = field(default_factory=dict)
    fit_options: dict = field(default_factory=dict)
    row_query: str = ""  # selects the stars that pass a cut
    dropped_columns: str = ""  # a regular expression


CASES = {
    "J and Ks": Case(8.2, ["J", "Ks"]),
    "old, in 2MASS": Case(9.5, ["J", "H", "Ks"]),
    "young": Case(7.4),
    "Gaia": Case(),
    "old": Case(9.6),
    "a colour": Case(dropped_columns="^(e_)?[BR]P$"),
    "six bands": Case(9.0, [*GAIA_BANDS, "J", "H", "Ks"]),
    "nine bands": Case(9.0, NINE_BANDS, {"ebv": 0.5, "rv": 4.0}),
    "no errors": Case(8.5, ["J", "H", "Ks"], dropped_columns="^e_"),
    "a prior on E(B-V)": Case(simulation_options={"rv": 3.8}, fit_options={"priors": {"ebv": "normal:0.2,0.05"}}),
    "a field": Case(simulation_options={"field_stars": 300, "radius_arcmin": 30.0}, fit_options={"kind": "field"}),
    "complete": Case(fit_options={"complete": True}),
    "no bright stars": Case(row_query="G > 14.5"),
    "none bright in the blue": Case(row_query="BP > 14.5"),
    "no blue stars": Case(row_query="BP - RP > 1.0"),
    "no red stars": Case(9.6, simulation_options={"faint_limit": 15.0, "stars": 300}, row_query="BP - RP < 1.3"),
    "no giants": Case(9.6, simulation_options={"faint_limit": 16.0}, row_query="true_log_g > 3.8"),
    "stated limits": Case(fit_options={"limits": {"BP-RP": (0.8, 1.7)}, "bright_limit": 13.5}),
}


def make_mean_corrections(bands):
    """Return arbitrary means (n_shapes, n_bands), in mag, each large enough to affect the likelihood."""
    return np.random.default_rng(0).normal(0, 0.006, (len(SHAPES), len(bands))) + np.linspace(0, 0.02, len(bands))


def compose_test_model(table, correction_prior=None, control=None, **options):
    """Compose a model without the search for its modes. The catalog is a member list by default."""
    settings = Settings().with_options(**{"kind": "members"} | options)
    control = None if control is None else clusterfit.read_catalog(control)
    membership = assess_membership(clusterfit.read_catalog(table), settings, control)
    return compose_model(membership, load_grid("parsec"), settings, correction_prior)


@cache
def build_case(name):
    """Return the model of `CASES[name]`, and a point near its true parameters."""
    case, rng = CASES[name], np.random.default_rng(0)
    cluster = {"ebv": 0.2, "rv": 3.1, "binary_fraction": 0.3, "av_spread": 0.03, "stars": 200} | case.simulation_options
    survey = "gaia" if "G" in case.bands else "2mass"
    simulation = Simulation(case.logage, TRUTH["mh"], 1000.0, bands=case.bands, survey=survey, **cluster)
    table = simulation.draw_catalog(load_grid("parsec"), rng)
    table[case.bands] += rng.normal(0, TRUTH["scatter"], table[case.bands].shape)
    table = table.query(case.row_query).copy() if case.row_query else table
    if name == "a colour":
        table = table.assign(**{"BP-RP": table["BP"] - table["RP"], "e_BP-RP": 0.005})
    elif len(case.bands) > 2:
        table.loc[table.index[::7], case.bands[-1]] = np.nan
    table = table.drop(columns=table.filter(regex=case.dropped_columns or "^$").columns)
    bands = compose_test_model(table, **case.fit_options).features.bands
    means = dict(zip(bands, make_mean_corrections(bands).T.tolist(), strict=True))
    correction_prior = replace(load_correction_prior(), grid=load_grid("parsec").name, means=means)
    model = compose_test_model(table, correction_prior, **case.fit_options)

    av = cluster["ebv"] * (3.1 if model.space.has_ebv_prior else cluster["rv"])
    truth = TRUTH | {"logage": case.logage, "av": av, "rv": cluster["rv"]}
    truth["field_fraction"] = cluster.get("field_stars", 10) / len(table)
    # The corrections deviate slightly from their means.
    point = model.space.prior_median + 0.15 * model.space.prior_scales * rng.standard_normal(len(model.names))
    for axis, parameter in enumerate(model.space.free):
        if parameter.name in truth:
            point[axis] = truth[parameter.name] ** (0.5 if parameter.is_sampled_as_root else 1)
    return model, point
