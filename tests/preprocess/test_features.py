"""Many bands are projected on a magnitude and a few colours, and an inconsistent measurement is rejected."""

import numpy as np
import pandas as pd
import pytest

import clusterfit
from clusterfit.kernel import MAX_FEATURES
from clusterfit.preprocess.features import compute_colour_response, compute_features
from clusterfit.preprocess.imputation import reject_and_impute
from clusterfit.preprocess.stars import select_stars
from clusterfit.settings import Settings

BANDS = ["G", "BP", "RP", "B", "V", "I", "J", "H", "Ks"]


@pytest.fixture(scope="module")
def table(simulate_catalog):
    return simulate_catalog(bands=BANDS, survey=None, faint_limit=17.0, stars=400).sort_values("G", ignore_index=True)


def test_averaged_bands_preserve_magnitude_and_propagate_errors(table):
    features = compute_features(select_stars(clusterfit.read_catalog(table), Settings()))
    assert features.values.shape[1] == MAX_FEATURES < len(features.bands)
    assert np.abs(features.projection).sum(axis=1).min() > 0  # every band is used
    # A change of distance changes only the first feature.
    np.testing.assert_allclose(features.projection.sum(axis=0), np.eye(MAX_FEATURES)[0], atol=1e-12)
    is_unchanged = np.isclose(features.values, table[features.bands].to_numpy() @ features.projection).all(axis=1)
    assert is_unchanged.mean() > 0.95
    expected = 0.01**2 * features.projection.T @ features.projection
    np.testing.assert_allclose(np.median(features.covariances, axis=0), expected, atol=1e-8)


@pytest.mark.parametrize("band", ["G", "B", "V", "H"])
@pytest.mark.parametrize("error", [0.6, -2.0])
def test_outlying_band_is_rejected_and_imputed(table, band, error):
    original, column, rows = table[BANDS].to_numpy(), BANDS.index(band), np.arange(60, 360, 20)
    values = original.copy()
    values[rows, column] += error
    imputed, _, is_valid = reject_and_impute(
        values, np.full(original.shape, 1e-4), np.ones(len(BANDS)), compute_colour_response(BANDS)
    )
    assert (is_valid[rows] == (np.arange(len(BANDS)) != column)).all()
    assert np.abs(imputed - original)[rows].max() < 0.1
    assert np.delete(is_valid, rows, axis=0).mean() > 0.99


@pytest.mark.parametrize("bands", [BANDS, ["G", "BP", "RP", "J", "Ks"]])
def test_outlying_band_does_not_remove_membership(table, bands):
    rows, truth = np.arange(60, 360, 20), {"mh": 0, "logage": 8.7, "distance_pc": 1000, "av": 0.62}
    corrupted = table.assign(J=table["J"] + np.isin(table.index, rows))
    priors = {name: f"fixed:{value}" for name, value in truth.items()}
    model = clusterfit.build_model(corrupted, bands=bands, priors=priors, kind="members", threads=1)
    on_isochrone, _, _ = model.compute_population(model.start).compute_responsibilities()
    assert len(on_isochrone) == len(table) and model.features.rejected_count >= len(rows)
    assert on_isochrone[rows].min() > 0.5 and on_isochrone[rows].mean() > 0.9


def test_colour_outlier_retains_its_errors(table):
    with_hot_star = table.copy()
    with_hot_star.loc[0, BANDS] -= 2 * compute_colour_response(BANDS)
    features = compute_features(select_stars(clusterfit.read_catalog(with_hot_star), Settings()))
    assert np.sqrt(np.diag(features.covariances[0])).max() < 0.05


def test_saturated_infrared_measurements_are_masked_and_named(table):
    stars = table[["G", "BP", "RP"]].assign(J_vista=np.maximum(table["J"], 11.5))
    sample = select_stars(clusterfit.read_catalog(stars), Settings())
    is_masked = np.isnan(sample.values[:, sample.observables.index("J_vista")])
    assert is_masked.any() and (is_masked == (table["J"][sample.rows] < 12)).all()
    assert "in J_vista from VISTA" in sample.notes[0]


def test_error_for_single_band_names_the_ignored_column(table):
    catalog = clusterfit.read_catalog(table[["V", "I"]].set_axis(["mag_f606w", "mag_f814w"], axis=1))
    with pytest.raises(clusterfit.InputError, match="--column F606W_acs=mag_f606w"):
        select_stars(catalog, Settings())


def test_too_few_colours_names_the_discarded_measurements(simulate_catalog):
    table = simulate_catalog(stars=30)
    table = table.assign(**{"BP-RP": table["BP"] - table["RP"], "e_BP-RP": 0.6})
    with pytest.raises(clusterfit.InputError, match=r"fewer than 10 stars with a colour.*errors above 0\.5"):
        clusterfit.fit(table[["G", "BP-RP", "e_BP-RP"]])


@pytest.mark.parametrize(("bright_count", "is_kept"), [(9, True), (10, False)])
def test_faint_bp_is_kept_with_larger_error_only_if_colours_are_too_few(bright_count, is_kept):
    magnitudes = np.r_[np.linspace(18, 19, bright_count), np.linspace(19.8, 20, 15)]
    table = pd.DataFrame({"G": magnitudes, "BP-RP": np.linspace(1.5, 2, len(magnitudes)), "e_BP-RP": 0.04})
    sample = select_stars(clusterfit.read_catalog(table), Settings())
    assert np.isfinite(sample.values[bright_count:, 1]).tolist() == [is_kept] * 15
    assert sample.variances[[0, -1], 1] == pytest.approx([0.04**2, 0.04**2 + is_kept * 0.3**2])
    assert any("0.3 mag more error" in note for note in sample.notes) == is_kept
