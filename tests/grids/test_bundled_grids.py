"""The grids that ship with the package."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.interpolate import interpn

from clusterfit.bundled import BUNDLED_GRIDS, get_bundled_path
from clusterfit.errors import InputError
from clusterfit.grids.grid import Grid
from clusterfit.grids.interpolation import interpolate_isochrone
from clusterfit.grids.isochrone import compute_hr_coordinates
from clusterfit.grids.loading import list_grid_notes, load_grid
from clusterfit.grids.lookup import interpolate_table
from clusterfit.photometry.bands import BANDS
from clusterfit.photometry.spectra import SPECTRA_AXES


@pytest.fixture(params=["parsec", "MIST"])
def grid(request):
    return load_grid(request.param)


def test_interpolation_reproduces_node_isochrones(grid, validate_grid):
    nodes = [(mh, logage) for mh in grid.mh for logage in grid.logage]
    for node in {*range(0, len(nodes), 23), len(nodes) - 1}:
        tabulated = grid.points[grid.starts[node] : grid.starts[node + 1]]
        curves = [
            np.column_stack([compute_hr_coordinates(p), p[grid.bands[:3]]])
            for p in (tabulated, interpolate_isochrone(grid, ["J", "H", "Ks"], *nodes[node]))
        ]
        assert validate_grid.compute_distance_to_curve(*curves).max() < 0.005


def test_interpolation_is_continuous_across_nodes(grid, validate_grid):
    step = 1e-5
    crossings = [((0.1, age - step), (0.1, age + step)) for age in grid.logage[1 : -1 : len(grid.logage) // 20]]
    crossings += [((mh - step, age), (mh + step, age)) for mh in grid.mh[-4:-1] for age in (7.02, 9.43)]
    for sides in crossings:
        below, above = (interpolate_isochrone(grid, ["G"], *side) for side in sides)
        curves = [
            np.column_stack([compute_hr_coordinates(p), p["G"], np.log(p["initial_mass"])]) for p in (below, above)
        ]
        assert validate_grid.compute_distance_to_curve(*curves).max() < 0.005
        assert validate_grid.compute_distance_to_curve(*curves[::-1]).max() < 0.005


def test_solar_model_matches_solar_temperature_and_magnitudes(grid):
    isochrone = interpolate_isochrone(grid, ["V", "G", "Ks"], 0.04, np.log10(4.57e9))
    sun = {name: np.interp(1, isochrone["initial_mass"], isochrone[name]) for name in isochrone}
    assert 10 ** sun["log_teff"] == pytest.approx(5772, abs=100)
    assert_allclose([sun["V"], sun["G"], sun["Ks"]], [4.81, 4.67, 3.27], atol=0.15)


def test_magnitudes_are_finite_and_masses_increase(grid):
    for mh, logage in [(grid.mh[0], 6.0), (-0.13, 7.02), (0.21, 9.43), (grid.mh[-1], 10.2)]:
        isochrone = interpolate_isochrone(grid, list(BANDS), mh, logage)
        assert np.isfinite(isochrone.to_numpy()).all()
        assert isochrone["initial_mass"].is_monotonic_increasing


def test_z_conversion_is_exact_at_nodes_and_invertible(grid):
    assert load_grid("parsec").convert_mh_to_z(0.0) == pytest.approx(0.01471, abs=5e-6)
    assert_allclose(grid.convert_mh_to_z(grid.mh), grid.z)
    mh = np.linspace(-1.4, 0.3, 20)
    assert_allclose(grid.convert_z_to_mh(grid.convert_mh_to_z(mh)), mh, atol=1e-6)


def test_parsec_spans_globular_to_metal_rich_open_clusters():
    grid = load_grid("parsec")
    assert grid.mh[0] <= -2.1 and grid.mh[-1] == 0.5
    turn_offs = [interpolate_isochrone(grid, ["G"], mh, 9.9).query("log_g > 3.8")["log_teff"].max() for mh in grid.mh]
    assert (np.diff(turn_offs) < -0.005).all()


def test_mist_solar_mh_converts_to_its_initial_solar_z():
    assert load_grid("mist").convert_mh_to_z(0.0) == pytest.approx(0.0185)


def test_table_interpolation_matches_scipy(grid):
    table = np.random.default_rng(0).normal(size=(*map(len, SPECTRA_AXES), 2))
    mh = np.repeat(np.repeat(grid.mh, len(grid.logage)), np.diff(grid.starts))
    coordinates = zip([mh, grid.points["log_teff"], grid.points["log_g"]], SPECTRA_AXES, strict=True)
    stars = np.column_stack([np.clip(x, axis[0], axis[-1]) for x, axis in coordinates])
    assert_allclose(interpolate_table(grid, SPECTRA_AXES, table), interpn(SPECTRA_AXES, table, stars), atol=1e-5)


def test_modulus_shifts_magnitudes_but_not_colours(grid):
    near = interpolate_isochrone(grid, ["B", "V"], 0, 8, av=1)
    far = interpolate_isochrone(grid, ["V", "B-V"], 0, 8, modulus=10, av=1)
    assert_allclose(far["V"], near["V"] + 10)
    assert_allclose(far["B-V"], near["B"] - near["V"], atol=1e-9)


@pytest.mark.parametrize(
    ("mh", "logage", "message"),
    [
        (0.6, 8, r"\[M/H\] = 0.6 is outside"),
        (-2.3, 8, r"\[M/H\] = -2.3 is outside"),
        (0, 5.9, "log age = 5.9 is outside .* from 6 to 10.2"),
        (0, 10.3, "log age = 10.3 is outside"),
        (0, np.nan, "log age = nan is outside"),
    ],
)
def test_values_outside_the_grid_are_rejected(grid, mh, logage, message):
    with pytest.raises(InputError, match=message):
        interpolate_isochrone(grid, ["J"], mh, logage)


def test_notes_list_computed_bands():
    assert list_grid_notes(load_grid("parsec"), ["J", "G", "V", "g_sdss"]) == []
    assert "lacks g_ps1: computed" in list_grid_notes(load_grid("parsec"), ["J", "g_ps1"])[0]
    assert "lacks W1: computed from model spectra" in list_grid_notes(load_grid("parsec"), ["J", "W1"])[0]


def test_save_and_load_round_trip_exactly(tmp_path):
    grid = load_grid("mist")
    grid.save(tmp_path / "grid.npz")
    loaded = Grid.load(tmp_path / "grid.npz")
    assert loaded.points.equals(grid.points)
    assert (loaded.paths == grid.paths).all()


def test_registry_entry_defines_a_bundled_grid(monkeypatch):
    monkeypatch.setattr("clusterfit.grids.grid._BUNDLED_GRID_CACHE", {})
    monkeypatch.setitem(BUNDLED_GRIDS, "added", replace(BUNDLED_GRIDS["mist"], display_name="Added 1.0"))
    assert load_grid("Added").name == "Added 1.0"
    with pytest.raises(InputError, match="Give parsec, mist, added, or"):
        load_grid("absent")


def test_bundled_data_is_under_25_mb():
    directory = get_bundled_path("isochrones", "parsec.npz").parent
    assert 1e6 < sum(file.stat().st_size for file in directory.iterdir()) < 25e6


def test_young_isochrones_have_no_placeholder_magnitudes(grid):
    for mh in grid.mh:
        for logage in grid.logage[grid.logage < 7]:
            points = interpolate_isochrone(grid, ["G", "Ks"], mh, logage)
            corrections = points[["G", "Ks"]].add(2.5 * points["log_l"] - 4.74, axis=0)
            assert corrections.abs().max().max() < 10
