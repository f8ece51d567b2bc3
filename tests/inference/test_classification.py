"""Per-star classes and properties, in simulated clusters."""

import numpy as np
import pandas as pd
import pytest

import clusterfit
from clusterfit.grids.loading import load_grid
from clusterfit.grids.white_dwarfs import compute_cooling_sequence

GAIA_BANDS = ["G", "BP", "RP"]


def fit_table(table, **options):
    return clusterfit.fit(table, threads=1, min_ess=50, max_steps=60, **options)


def test_cooling_sequence_matches_sirius_b():
    """Sirius B: 1.02 solar masses, 25,000 K, M_V = 11.3, 125 Myr of cooling and a total age of 230 Myr."""
    sequence = compute_cooling_sequence(load_grid("parsec"), ["V", "F555W_wfc3"], 0.0, np.log10(230e6))
    star = sequence.iloc[(sequence["cooling_age_myr"] - 125).abs().argmin()]
    assert [star["mass"], star["teff"] / 25_000] == pytest.approx([1.02, 1], abs=0.1)
    assert star["V"] == pytest.approx(11.3, abs=0.3)
    assert star["F555W_wfc3"] == pytest.approx(star["V"], abs=0.1)


def test_white_dwarfs_are_classified_and_give_age(simulate_catalog):
    table = simulate_catalog(distance_pc=100.0, ebv=0.0, logage=8.8, stars=200)
    dwarfs = compute_cooling_sequence(load_grid("parsec"), GAIA_BANDS, 0.0, 8.8).iloc[[28, 32, 35, 38, 40]]
    table.loc[:4, GAIA_BANDS] = dwarfs[GAIA_BANDS].to_numpy() + 5
    result = fit_table(table, priors={"av": "fixed:0"})  # a hot star's temperature is degenerate with its reddening
    assert list(np.flatnonzero(result.stars["class"] == "white_dwarf")) == [0, 1, 2, 3, 4]
    assert result.stars["mass"][:5].to_numpy() == pytest.approx(dwarfs["mass"], abs=0.06)
    assert result.stars["cooling_age_myr"][:5].to_numpy() == pytest.approx(dwarfs["cooling_age_myr"], rel=0.3)
    assert result.parameters["white_dwarf_logage"]["median"] == pytest.approx(8.8, abs=0.2)


def test_blue_stragglers_are_classified_and_star_properties_are_recovered(simulate_catalog):
    table = simulate_catalog(logage=9.5, stars=400, av_spread=0.0, faint_limit=17.0)
    young = simulate_catalog(1, logage=8.9, stars=600, binary_fraction=0.0).query("1.7 < true_mass < 2.1").head(8)
    result = fit_table(pd.concat([young.assign(id="x" + young["id"]), table]))
    stars, others = result.stars, result.stars[8:].reset_index()
    assert (stars["p_blue_straggler"][:8] > 0.5).all()
    assert result.record["class_counts"]["blue_straggler"] <= 10
    assert "white_dwarf_logage" not in result.parameters
    assert np.nanmedian(np.abs(np.log10(others["teff"]) - table["true_log_teff"])) < 0.015
    assert np.nanmedian(np.abs(others["log_g"] - table["true_log_g"])) < 0.05


def test_per_star_extinction_is_recovered(simulate_catalog):
    table = simulate_catalog(binary_fraction=0.0, ebv=0.4, av_spread=0.3, faint_limit=18.0)
    residuals = fit_table(table, priors={"binary_fraction": "fixed:0"}).stars["av"] - table["true_av"]
    assert (residuals.groupby(pd.qcut(table["true_log_teff"], 4)).std() < 0.15).all()


def test_star_redder_than_turn_off_is_not_blue_straggler(simulate_catalog):
    table = simulate_catalog(logage=8.7, bands=["J", "Ks"], survey="2mass", stars=500)
    table = table.query("true_log_g > 3.4").sort_values("J")
    table.iloc[:2, table.columns.get_loc("Ks")] += np.array([-0.15, 0.15])
    probabilities = fit_table(table).stars["p_blue_straggler"]
    assert probabilities[0] == 0 and probabilities[1] > 0.5


def prepend_stars(table, magnitudes, colours):
    """Prepend stars of these G `magnitudes` and BP-RP `colours`. Their other columns are copied from `table`."""
    magnitudes, colours = np.array(magnitudes), np.array(colours)
    stars = table.head(len(magnitudes)).assign(G=magnitudes, BP=magnitudes + 0.4 * colours)
    stars = stars.assign(RP=stars["BP"] - colours, id="x" + stars["id"])
    return pd.concat([stars, table], ignore_index=True)


def prepend_star_above_sequence(table, magnitude_offset, colour_offset):
    """Prepend a star at these offsets (mag) from the brightest G and the bluest BP-RP of `table`."""
    return prepend_stars(table, [table["G"].min() + magnitude_offset], [table.eval("BP - RP").min() + colour_offset])


@pytest.mark.parametrize(("logage", "av_spread"), [(6.8, 0.05), (7.4, 0.5)])
def test_turn_off_too_hot_to_separate_in_colour_has_no_blue_stragglers(simulate_catalog, logage, av_spread):
    table = simulate_catalog(logage=logage, av_spread=av_spread, ebv=0.7, stars=900, mass_slope=1.5, faint_limit=15.0)
    result = fit_table(prepend_star_above_sequence(table, -0.5, -0.2), priors={"logage": f"fixed:{logage}"})
    assert result.record["turn_off_stars"] > 5
    assert result.stars["p_blue_straggler"].max() == 0


@pytest.mark.parametrize(("max_mass", "has_straggler"), [(1.2, False), (3.0, True)])
def test_blue_straggler_requires_populated_turn_off(simulate_catalog, max_mass, has_straggler):
    table = simulate_catalog(logage=9.0, stars=400).query(f"true_mass < {max_mass}")
    stars = fit_table(prepend_stars(table, [10.3], [0.25]), priors={"logage": "fixed:9"}).stars
    assert (stars["class"][0] == "blue_straggler") == has_straggler
    assert (stars["p_blue_straggler"].max() > 0) == has_straggler


def test_differential_extinction_does_not_admit_stragglers_redder_than_turn_off(simulate_catalog):
    table = simulate_catalog(logage=9.0, ebv=0.6, av_spread=0.4, stars=400)
    turn_off = table.query("1.5 < true_mass < 1.8")
    magnitude, colour = turn_off["G"].median() - 2.5, turn_off.eval("BP - RP").median()
    stars = fit_table(prepend_stars(table, [magnitude, magnitude], [colour + 0.05, colour - 0.5])).stars
    assert stars["p_blue_straggler"][0] == 0 and stars["p_blue_straggler"][1] > 0.5


def test_membership_prior_decides_between_straggler_and_field_star_above_turn_off(simulate_catalog):
    """Both stars are bluer than the zero-age main sequence, where the stragglers' density is negligible."""
    members = simulate_catalog(logage=9.0, ebv=0.5).assign(pmem=0.9)
    interlopers = simulate_catalog(1, logage=9.6, ebv=0.9, distance_pc=700.0, stars=100).assign(pmem=0.6)
    table = pd.concat([members, interlopers.assign(id="f" + interlopers["id"])])
    table = prepend_stars(table, [11.0, 11.1], [-0.1, -0.1])[["id", *GAIA_BANDS, "pmem"]]
    table.loc[:1, "pmem"] = [0.8, 0.2]
    stars = fit_table(table).stars
    assert list(stars["class"][:2]) == ["blue_straggler", "field"]
    assert (stars["p_member"][:2] >= stars["p_blue_straggler"][:2] - 1e-6).all()


def test_bright_blue_stars_of_raw_field_are_not_blue_stragglers(simulate_catalog):
    table = simulate_catalog(logage=9.6, field_stars=2000, radius_arcmin=30.0, distance_pc=1500.0)
    stars = fit_table(table[["id", "ra", "dec", *GAIA_BANDS]]).stars
    assert (stars["class"] == "blue_straggler").sum() <= 1
