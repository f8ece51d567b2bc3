"""The bundled bands' records."""

from itertools import combinations

import numpy as np
import pytest
from matplotlib.mathtext import MathTextParser

from clusterfit.grids.bolometric import synthesize_magnitudes
from clusterfit.grids.grid import Grid
from clusterfit.grids.loading import load_grid
from clusterfit.photometry.bands import BANDS, format_math_label, normalize_observable
from clusterfit.photometry.cameras import INTERCHANGEABLE_BANDS, MAX_CAMERA_DIFFERENCE_MAG
from clusterfit.photometry.passbands import compute_ab_minus_vega, compute_pivot_wavelength, get_passband
from clusterfit.photometry.systems import VEGA_MAGNITUDES


def test_pivot_wavelengths_and_ab_offsets_match_the_curves():
    for name, band in BANDS.items():
        assert band.wavelength_um == pytest.approx(compute_pivot_wavelength(get_passband(name)), rel=0.003), name
        if not band.system.startswith("Gaia"):
            expected = compute_ab_minus_vega(get_passband(name)) - VEGA_MAGNITUDES.get(name, 0)
            assert band.ab_minus_vega == pytest.approx(expected, abs=0.003), name


@pytest.mark.parametrize(
    ("name", "published"),
    # Blanton & Roweis 2007; Jarrett et al. 2011; Hewett et al. 2006
    [("J", 0.91), ("H", 1.39), ("Ks", 1.85), ("W1", 2.699), ("W2", 3.339), ("K_ukidss", 1.900)],
)
def test_ab_offsets_match_published_values(name, published):
    assert BANDS[name].ab_minus_vega == pytest.approx(published, abs=0.015)


def test_names_are_case_insensitive_and_labels_are_unique_valid_mathtext():
    assert [normalize_observable(name.lower()) for name in BANDS] == list(BANDS)
    assert len({band.label for band in BANDS.values()}) == len(BANDS)
    parser = MathTextParser("path")
    assert all(parser.parse(format_math_label(name)).width > 0 for name in BANDS)


def test_bands_beyond_one_micron_are_infrared():
    assert [BANDS[name].is_infrared for name in ("J", "W1", "F160W_wfc3", "y_ps1")] == [True, True, True, False]


def test_only_interchangeable_cameras_agree_within_the_tolerance():
    grid = load_grid("parsec")
    stars = Grid.from_stars(grid.points[grid.starts[-108] : grid.starts[-72]].query("3.6 < log_teff < 4.5"), 0.05)
    hst = [band for band in BANDS.values() if band.system.startswith("HST")]
    for first, second in combinations(hst, 2):
        if first.filter == second.filter:
            difference = synthesize_magnitudes(stars, first.name) - synthesize_magnitudes(stars, second.name)
            is_interchangeable = any({first.name, second.name} <= group for group in INTERCHANGEABLE_BANDS)
            assert (np.percentile(np.abs(difference), 95) < MAX_CAMERA_DIFFERENCE_MAG) == is_interchangeable, (
                first,
                second,
            )


def test_synthetic_gaia_dr2_magnitudes_match_a_native_mist_file(shared_data):
    grid = load_grid(shared_data / "isochrones/mist/v1.2_logage9.3_feh0.10_UBVRIplus_excerpt.csv")
    for band in ("G_dr2", "BP_dr2", "RP_dr2"):
        assert 0 < np.abs(synthesize_magnitudes(grid, band) - grid.points[band]).max() < 0.02
