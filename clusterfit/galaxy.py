"""Galactic coordinates of clusters."""

import numpy as np
from numpy.typing import ArrayLike

from clusterfit.arrays import FloatArray

SOLAR_GALACTOCENTRIC_RADIUS_PC = 8122.0  # from the Galactic centre, as in astropy's Galactocentric frame
KM_S_PER_MAS_YR_KPC = 4.74047
CIRCULAR_VELOCITY_KM_S = 233.4  # that frame's solar velocity of 245.6, less the Sun's peculiar 12.2
# astropy's rotation from ICRS to Galactic axes. Importing astropy.coordinates takes longer than a mode search.
_ICRS_TO_GALACTIC = np.array(
    [
        [-0.054875657712592, -0.873437051955616, -0.483835073616716],
        [0.494109437192727, -0.444829721223295, 0.746982183986668],
        [-0.867666137559659, -0.198076337273001, 0.455983813687302],
    ]
)


def compute_unit_vectors(ra: ArrayLike, dec: ArrayLike) -> FloatArray:
    """Convert ICRS `ra` and `dec` (...), in degrees, to Cartesian unit vectors (..., 3)."""
    ra, dec = np.radians(ra), np.radians(dec)
    return np.stack([np.cos(dec) * np.cos(ra), np.cos(dec) * np.sin(ra), np.sin(dec)], axis=-1)


def compute_local_basis(ra: float, dec: float) -> FloatArray:
    """Return the ICRS unit vectors (3, 3) that point east, north and outward at `ra` and `dec`, in degrees."""
    return compute_unit_vectors([ra + 90, ra, ra], [0, dec + 90, dec])


def compute_space_velocities(
    ra: float, dec: float, distance_pc: FloatArray, pmra: FloatArray, pmdec: FloatArray, radial_velocity: FloatArray
) -> FloatArray:
    """Return heliocentric U, V and W (3, ...) in km/s, from degrees, pc, mas/yr and km/s. U points to the centre."""
    scale = KM_S_PER_MAS_YR_KPC * distance_pc / 1000
    rotation = _ICRS_TO_GALACTIC @ compute_local_basis(ra, dec).T
    return np.tensordot(rotation, [scale * pmra, scale * pmdec, radial_velocity], 1)


def compute_galactic_coordinates(ra: ArrayLike, dec: ArrayLike, distance_pc: ArrayLike) -> dict[str, FloatArray]:
    """Convert ICRS positions and distances to Galactic coordinates. NaN propagates.

    Parameters
    ----------
    ra, dec : array_like, shape () or (n,)
        In degrees.
    distance_pc : array_like, shape () or (n,)

    Returns
    -------
    dict of str to ndarray
        `l` and `b` in degrees; heliocentric `X`, `Y` and `Z` in pc; and `R_GC`, the Galactocentric radius in the
        plane, in pc.
    """
    direction = _ICRS_TO_GALACTIC @ compute_unit_vectors(ra, dec).T
    x, y, z = direction * np.asarray(distance_pc)
    longitude, latitude = np.degrees([np.arctan2(direction[1], direction[0]), np.arcsin(direction[2])])
    galactocentric_radius = np.hypot(SOLAR_GALACTOCENTRIC_RADIUS_PC - x, y)
    return {"l": longitude % 360, "b": latitude, "X": x, "Y": y, "Z": z, "R_GC": galactocentric_radius}
