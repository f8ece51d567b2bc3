"""Extinction against Gaia's published law, the classical ratios, and the integral that the basis approximates."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from clusterfit.grids.interpolation import interpolate_isochrone
from clusterfit.grids.loading import load_grid
from clusterfit.photometry.extinction import TERM_COUNT, extinction_basis
from clusterfit.photometry.passbands import get_passband
from clusterfit.photometry.spectra import SPECTRA_AXES
from clusterfit.photometry.synthesis import compute_extinction_coefficients, integrate_extinction

# ESA's "Gaia EDR3 extinction law" for the main sequence, on the curve of Fitzpatrick et al. 2019:
# A_band / A_0 in X = Teff / 5040 K and A = A_0, as multiples of 1, X, X^2, X^3, A, A^2, A^3, XA, AX^2, XA^2.
GAIA_LAW = {
    "G": [0.259022, 0.936761, -0.437446, 0.0783508, -1.36127e-3, 7.97223e-4, -2.52365e-5, -0.0299815,
          5.55506e-3, 4.02778e-4],
    "BP": [0.888089, 0.113184, 0.0846338, -0.0371266, -2.96141e-3, 5.38661e-4, -1.31018e-5, -0.0164152,
           3.23902e-3, 1.69011e-4],
    "RP": [0.382720, 0.505895, -0.314981, 0.0665302, -3.83780e-3, 6.50491e-5, 1.57894e-6, -3.48741e-3,
           1.10877e-3, -1.83131e-5],
}  # fmt: skip


def compute_dwarf_extinction(bands, teff, av, rv=3.1, grid="parsec"):
    """Compute the extinction (n_stars, n_bands) at each of `teff` along a young main sequence."""
    unreddened, reddened = (interpolate_isochrone(load_grid(grid), bands, 0, 7.3, av=x, rv=rv) for x in (0, av))
    main_sequence = slice(unreddened["log_teff"].idxmax())
    log_teffs = unreddened["log_teff"].cummax()[main_sequence]
    return np.column_stack(
        [np.interp(np.log10(teff), log_teffs, (reddened - unreddened)[b][main_sequence]) for b in bands]
    )


@pytest.mark.parametrize("grid", ["parsec", "mist"])
@pytest.mark.parametrize(("av", "tolerance"), [(0.5, 0.02), (2, 0.025), (5, 0.025), (10, 0.03), (20, 0.045)])
def test_gaia_extinction_matches_the_published_law(grid, av, tolerance):
    teff = np.arange(4000, 10001, 500)
    x = teff / 5040
    powers = np.broadcast_arrays(1, x, x**2, x**3, av, av**2, av**3, x * av, av * x**2, x * av**2)
    published = av * np.array(list(GAIA_LAW.values())) @ np.array(powers)
    actual = compute_dwarf_extinction(list(GAIA_LAW), teff, av, grid=grid)
    assert_allclose(actual, published.T, rtol=tolerance)


@pytest.mark.parametrize("rv", [2.5, 3.1, 4.0, 5.5])
def test_av_equals_solar_v_extinction_and_ebv_equals_hot_star_excess(rv):
    sun, hot = compute_dwarf_extinction(["B", "V"], [5772, 20000], 1.0, rv)
    assert sun[1] == pytest.approx(1, abs=0.01)
    assert hot[0] - hot[1] == pytest.approx(1 / rv, rel=0.07)


def test_near_infrared_extinction_matches_the_published_power_law():
    """Decleir et al. 2022 measured A(lambda) / A_V = 0.386 lambda^-1.71 in the diffuse Galaxy."""
    actual = compute_dwarf_extinction(["J", "H", "Ks"], [10000], 1.0)[0]
    assert_allclose(actual, 0.386 * np.array([1.235, 1.646, 2.16]) ** -1.71, rtol=0.05)


@pytest.mark.parametrize("band", ["G", "BP", "RP", "U", "V", "J", "F606W_acs", "VIS_euclid", "W2"])
def test_basis_matches_the_integral_between_fitted_nodes(band):
    av, rv = (x.ravel() for x in np.meshgrid([0.1, 1.5, 4, 8, 15, 20], [2.3, 2.5, 3.3, 4.0, 5.5]))
    is_warm = SPECTRA_AXES[1] > np.log10(3400)
    exact = integrate_extinction(get_passband(band), av, rv)[:, -2][:, is_warm]
    fitted = np.moveaxis(compute_extinction_coefficients(band)[-2][is_warm] @ extinction_basis(av, rv).T, -1, 0)
    assert (np.abs(fitted - exact) <= np.maximum(0.02, 0.01 * exact)).all()


def test_basis_broadcasts_and_is_zero_at_zero_av():
    basis = extinction_basis(np.array([[0.0], [2.0]]), [2.5, 3.1, 5.0])
    assert basis.shape == (2, 3, TERM_COUNT)
    assert not basis[0].any()
    assert_allclose(basis[1, 1], extinction_basis(2.0))
