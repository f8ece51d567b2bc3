"""The status comes from comparing the fit with other explanations of simulated stars."""

import numpy as np
import pandas as pd
import pytest

import clusterfit

BANDS = ["G", "BP", "RP"]


def fit_table(table, **options):
    return clusterfit.fit(table, threads=1, min_ess=50, max_steps=150, **options).record


def replace_photometry(host, donors):
    columns = [name for name in host if any(band in name.split("_") for band in BANDS)]
    return host.iloc[: len(donors)].assign(**{name: donors[name].to_numpy()[: len(host)] for name in columns})


def test_coeval_cluster_is_single_population(simulate_catalog):
    summary = fit_table(simulate_catalog())
    assert summary["p_single_population"] > 0.99
    assert not {"multiple_populations", "prior_conflict", "parallax_conflict"} & set(summary["flags"])


def test_two_extinctions_at_one_age_are_single_population(simulate_catalog):
    donors = pd.concat([simulate_catalog(stars=150, ebv=ebv, seed=seed) for seed, ebv in enumerate([0.2, 0.5])])
    assert fit_table(replace_photometry(simulate_catalog(), donors))["p_single_population"] > 0.5


@pytest.mark.parametrize(
    "populations",
    [[(7.0, 0.2), (9.4, 0.2)], list(zip(np.linspace(7, 9.6, 10), np.tile([0.05, 0.7, 0.2, 0.4, 1.0], 2), strict=True))],
    ids=["two ages", "mixed"],
)
def test_mixed_ages_are_multiple_populations(simulate_catalog, populations):
    donors = pd.concat(
        simulate_catalog(stars=300 // len(populations), logage=logage, ebv=ebv, seed=seed)
        for seed, (logage, ebv) in enumerate(populations)
    )
    summary = fit_table(replace_photometry(simulate_catalog(), donors))
    assert (summary["status"], summary["flags"][0]) == ("unreliable", "multiple_populations")
    assert summary["p_single_population"] < 0.01


def test_absolute_magnitudes_conflict_with_parallax(simulate_catalog):
    table = simulate_catalog(stars=150)
    summary = fit_table(table.assign(**{band: table[band] - 10 for band in BANDS}))
    assert (summary["status"], summary["flags"][0]) == ("unreliable", "parallax_conflict")


def test_rejected_age_prior_is_named(simulate_catalog):
    summary = fit_table(simulate_catalog(), priors={"logage": "normal:9.5,0.05"})
    assert (summary["status"], summary["flags"][0]) == ("unreliable", "prior_conflict")
    assert "log age near 8." in summary["warnings"][0]
    assert "9.5" in summary["warnings"][0]


def test_correct_fixed_values_are_no_conflict(simulate_catalog):
    summary = fit_table(simulate_catalog(), priors={"logage": "fixed:8.7", "ebv": "fixed:0.2"})
    assert "prior_conflict" not in summary["flags"]
    assert summary["p_single_population"] > 0.99
