"""Rebuild isochrones/gaia_dr4.npz: python scripts/build_gaia_dr4.py G_CURVE BP_CURVE RP_CURVE

The curves are ESA's (ExtPhotSystemDR4 v3.5), each as a text file of wavelength in Angstroms and response per
photon. Only the differences from DR3 in the model spectra's magnitudes and extinction are stored.
"""

import argparse
from pathlib import Path

import numpy as np

from clusterfit.catalog import gaia
from clusterfit.photometry import synthesis
from clusterfit.photometry.passbands import build_passband, get_passband

OUTPUT_PATH = Path(__file__).resolve().parents[1] / "isochrones" / "gaia_dr4.npz"


def compute_offsets(base_band: str, curve_path: Path) -> np.ndarray:
    """Return DR4 minus DR3, (1 + n_terms, n_mh, n_teff, n_logg): AB magnitude, then extinction terms."""
    angstroms, response = np.loadtxt(curve_path).T
    dr4, dr3 = (
        np.concatenate(
            [synthesis.compute_ab_magnitudes(passband)[..., None], synthesis.fit_extinction_coefficients(passband)], -1
        )
        for passband in (build_passband(angstroms / 1e4, response), get_passband(base_band))
    )
    return np.rint(np.moveaxis(dr4 - dr3, -1, 0) / synthesis.OFFSET_STEP_MAG).astype(np.int16)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("curves", type=Path, nargs=3)
    paths = zip(gaia.BANDS, parser.parse_args().curves, strict=True)
    np.savez_compressed(OUTPUT_PATH, **{f"{band}_dr4": compute_offsets(band, path) for band, path in paths})
