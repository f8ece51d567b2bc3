"""Reading published isochrone files."""

from dataclasses import replace

import numpy as np
import pytest

from clusterfit.errors import InputError
from clusterfit.grids.interpolation import interpolate_isochrone
from clusterfit.grids.isochrone import THEORY_COLUMNS, compute_hr_coordinates
from clusterfit.grids.loading import list_grid_notes, load_grid
from clusterfit.grids.readers.native import read_isochrones

GAIA, UBVRI = "G BP RP", "U B V R I"
# path: Z, the number of ages, the first and last log age, the bands, and part of an expected note
GRIDS = {
    "basti": ([0.01258], 3, 8.477, 8.531, GAIA, "Z is fixed at 0.01258"),
    "dartmouth": ([0.01885], 52, 8.398, 10.176, f"J H Ks {UBVRI}", "[M/H] = +0.07"),
    "mist/MIST_iso_5fd2532653c27.iso.cmd": (
        [6.64289e-4],
        1,
        10.079,
        10.079,
        "g_ps1 r_ps1 i_ps1 z_ps1 y_ps1",
        "one age",
    ),
    "mist/mist_met_0.0.iso": ([0.0142], 1, 9, 9, "", "lacks J"),
    "mist/v1.2_logage9.3_feh0.10_UBVRIplus_excerpt.csv": (
        [0.01826],
        1,
        9.3,
        9.3,
        f"{UBVRI} J H Ks {GAIA} G_dr2 BP_dr2 RP_dr2",
        "no stars below 1.68",
    ),
    "parsec/cmd2.7_UBVRIJHK_Z0.0155_9ages.dat": ([0.0155], 9, 6, 10, UBVRI, "Bessell's, not 2MASS"),
    "parsec/cmd3.3_gaiaDR1_3Z_3ages.dat": ([0.0048313, 0.01471, 0.041619], 3, 6, 7, "", "DR1"),
    "parsec/cmd3.6_gaiaEDR3_Z0.0105.dat": ([0.0105], 63, 7, 10.1, GAIA, "one metallicity"),
    "parsec/cmd3.7_gaiaEDR3_3Z_11ages.dat": ([0.01, 0.015, 0.02], 11, 7, 9.5, GAIA, "lacks J"),
    "parsec/cmd3.7_gaiaEDR3_Z0.0152_10ages.dat": ([0.0152], 10, 7.5, 8.4, GAIA, "one metallicity"),
    "parsec/cmd3.8_sdss_handedited.dat": (
        [0.011307],
        1,
        6.95,
        6.95,
        "u_sdss g_sdss r_sdss i_sdss z_sdss",
        "one age",
    ),
}
REJECTED = {"mist/0020000M.track.eep.cmd": "Evolutionary tracks", "mist": "different bands", ".": "subdirectories"}


@pytest.mark.parametrize("name", GRIDS)
def test_native_grid_loads_and_reproduces_its_isochrones(shared_data, validate_grid, name):
    z, age_count, min_logage, max_logage, bands, note = GRIDS[name]
    path = shared_data / "isochrones" / name
    grid = load_grid(path)
    assert grid.z == pytest.approx(z, rel=1e-3)
    assert (len(grid.logage), grid.logage[0], grid.logage[-1]) == (age_count, min_logage, max_logage)
    assert grid.bands == bands.split()
    assert note in " ".join(list_grid_notes(grid, ["J"]))
    for node in read_isochrones(min(path.iterdir()) if path.is_dir() else path)[0][::4]:
        interpolated = interpolate_isochrone(grid, grid.bands or ["J"], node.mh, node.logage)
        tabulated, interpolated = (
            np.column_stack([compute_hr_coordinates(p), p[grid.bands[:2]]]) for p in (node.points, interpolated)
        )
        assert validate_grid.compute_distance_to_curve(tabulated, interpolated).max() < 0.005


@pytest.mark.parametrize("name", REJECTED)
def test_unsupported_paths_are_rejected(shared_data, name):
    with pytest.raises(InputError, match=REJECTED[name]):
        load_grid(shared_data / "isochrones" / name)


@pytest.mark.parametrize(("pattern", "in_magnitudes", "count"), [("cmd3.7_*", True, 43), ("cmd3.6_*", False, 63)])
def test_bundled_parsec_matches_native_isochrones_between_nodes(
    shared_data, validate_grid, pattern, in_magnitudes, count
):
    files = (shared_data / "isochrones" / "parsec").glob(pattern)
    natives = [isochrone for file in files for isochrone in read_isochrones(file)[0]]
    assert len(natives) == count
    for native in natives:
        distances = validate_grid.compute_median_distances(load_grid("parsec"), native, in_magnitudes)
        assert distances["main sequence"] < 0.01
        assert distances["post-main sequence"] < (0.05 if native.logage >= 7.25 else 0.1)


def test_bolometric_corrections_match_native_mist_magnitudes(shared_data):
    grid = load_grid(shared_data / "isochrones/mist/MIST_iso_5fd2532653c27.iso.cmd")
    tabulated = interpolate_isochrone(grid, ["g_ps1", "y_ps1"], -1.35, 10.079)
    theory_grid = replace(grid, points=grid.points[THEORY_COLUMNS])
    computed = interpolate_isochrone(theory_grid, ["g_ps1", "y_ps1"], -1.35, 10.079)
    assert 0 < (tabulated - computed)[["g_ps1", "y_ps1"]].abs().median().max() < 0.01


@pytest.mark.parametrize(
    ("name", "age_count", "ignored_count"),
    [("reader_cases/mass_steps_back.dat", 1, 1), ("public_files/wash_0.004807.dat.gz", 83, 37)],
)
def test_rows_whose_mass_steps_back_are_ignored(shared_data, name, age_count, ignored_count):
    grid = load_grid(shared_data / name)
    assert len(grid.logage) == age_count and grid.notes[-1].endswith(f"ignored: {ignored_count}.")
