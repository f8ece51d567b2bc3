"""`isochrone` and `simulate` take every form of a parameter, and Quantities."""

import numpy as np
import pytest
from astropy import units

import clusterfit
from clusterfit.grids.loading import load_grid

CLUSTER = {"logage": 8.0, "mh": -0.2, "distance_pc": 1000.0, "ebv": 0.2}


@pytest.mark.parametrize(
    ("name", "form"),
    [
        ("logage", {"age_myr": 100}),
        ("logage", {"age_myr": 0.1 * units.Gyr}),
        ("logage", {"logage": units.Dex(100 * units.Myr)}),
        ("mh", {"mh": -0.2 * units.dex}),
        ("distance_pc", {"distance_pc": 1 * units.kpc}),
        ("distance_pc", {"distance_modulus": 10 * units.mag}),
        ("ebv", {"av": 620 * units.mmag}),
    ],
)
def test_every_form_gives_the_same_isochrone(name, form):
    table = clusterfit.isochrone(**CLUSTER | {name: None} | form, bands="J")
    np.testing.assert_allclose(table["J"], clusterfit.isochrone(**CLUSTER, bands="J")["J"], atol=1e-5)


def test_every_form_gives_the_same_simulation():
    options = {"bands": "J,Ks", "stars": 20, "rv": 4}
    forms = {"age_myr": 100, "z": load_grid("parsec").convert_mh_to_z(-0.2), "distance_modulus": 10, "av": 0.8}
    table = clusterfit.simulate(**forms, **options, radius_arcmin=0.5 * units.deg)
    expected = clusterfit.simulate(**CLUSTER, **options, radius_arcmin=30)
    for name in "J", "dec":
        np.testing.assert_allclose(table[name], expected[name], atol=1e-4)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"age_myr": 100}, "logage and age_myr are two forms"),
        ({"mh": None}, "Give mh or z"),
        ({"distance_pc": 3 * units.Myr}, "distance_pc must be one number, or a Quantity that converts to pc"),
        ({"logage": [8, 9]}, "logage must be one number"),
        ({"logage": None, "age_myr": -5}, "age_myr must be between"),
        ({"ebv": None, "av": np.nan}, "av must be between"),
    ],
)
def test_invalid_form_is_named(arguments, message):
    with pytest.raises(clusterfit.InputError, match=message):
        clusterfit.isochrone(**CLUSTER | arguments, bands="J")
