"""The isochrone of a finished fit, with and without the fitted corrections."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from edits import replace_summary

from clusterfit import InputError
from clusterfit.grids.interpolation import interpolate_isochrone
from clusterfit.grids.loading import load_grid


@pytest.mark.parametrize("grid", ["parsec", "mist"])
def test_uncorrected_isochrone_matches_grid_in_any_bands(example_fit, grid):
    fit = replace_summary(example_fit, settings=example_fit.info.settings | {"grid": grid})
    fit = replace(fit, draws=fit.draws | {"rv": np.full(fit.log_probs.shape, 4.0)})
    values = [np.median(fit.draws[name]) for name in ("mh", "logage", "distance_modulus", "av", "rv")]
    table, expected = fit.isochrone("b,V,B-V"), interpolate_isochrone(load_grid(grid), ["B", "V"], *values)
    np.testing.assert_allclose(table["B-V"], expected["B"] - expected["V"], atol=1e-5)
    np.testing.assert_allclose(table["V"], expected["V"], atol=1e-5)
    assert (table["V"].unit, table["initial_mass"].unit) == ("mag", "solMass")
    assert fit.isochrone().colnames[-2:] == ["J", "Ks"]


def test_corrected_isochrone_matches_plot_data(example_fit):
    table, drawn = example_fit.isochrone("Ks,J-Ks", corrected=True), example_fit.plot_data["isochrone"]
    j, ks = drawn[np.isfinite(drawn).all(axis=1)].T
    np.testing.assert_allclose([table["Ks"], table["J-Ks"]], [ks, j - ks])
    assert (np.diff(table["initial_mass"]) >= 0).all()


def test_unavailable_isochrone_raises_input_error(example_fit):
    with pytest.raises(InputError, match=r"H was not fitted.*J, Ks, or use corrected=False"):
        example_fit.isochrone("J-H", corrected=True)
    with pytest.raises(InputError, match="No cluster"):
        replace_summary(example_fit, status="no_cluster").isochrone()


def test_user_filter_is_restored_in_new_process(tmp_path):
    (tmp_path / "mine.txt").write_text("11000 0\n11500 1\n13500 1\n14000 0\n")
    fit_and_save = (
        "from clusterfit.photometry.filters import register_filter; register_filter('Mine', 'mine.txt');"
        "from clusterfit.bundled import example_catalog as stars;"
        "fit = clusterfit.fit(stars(), columns={'Mine': 'J'}, bands='Mine,Ks', max_steps=100, threads=1);"
        "fit.save('out', plots=False);"
    )
    print_isochrones = "print([fit.isochrone('mine-Ks', c)['Mine-Ks'][5].round(5) for c in (True, False)])"
    before, after = (
        subprocess.check_output([sys.executable, "-c", f"import clusterfit; {setup}{print_isochrones}"], cwd=tmp_path)
        for setup in (fit_and_save, "fit = clusterfit.load_result('out');")
    )
    assert before == after and b"nan" not in after
