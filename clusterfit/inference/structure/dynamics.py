"""The Jacobi radius and the relaxation time."""

import numpy as np

from clusterfit.arrays import FloatArray
from clusterfit.galaxy import CIRCULAR_VELOCITY_KM_S

_G = 4.30091e-3  # pc (km/s)^2 per solar mass
_MYR_PER_PC_S_KM = 0.977792
_DEPROJECTION = 4 / 3  # the half-mass radius in space over that on the sky
_MIN_SYSTEM_COUNT = 10  # keeps the Coulomb logarithm positive


def compute_jacobi_radius(mass: FloatArray, galactocentric_distance_pc: FloatArray) -> FloatArray:
    """Return the radius in pc of a cluster of `mass` solar masses on a circular orbit, for a flat rotation curve."""
    return np.cbrt(_G * mass / 2 * (galactocentric_distance_pc / CIRCULAR_VELOCITY_KM_S) ** 2)


def compute_relaxation_time(mass: FloatArray, mean_mass: FloatArray, half_mass_radius_pc: FloatArray) -> FloatArray:
    """Return Spitzer's half-mass relaxation time in Myr. Masses are in solar masses, and the radius is projected."""
    count = np.maximum(mass / mean_mass, _MIN_SYSTEM_COUNT)
    dynamical_time = np.sqrt((_DEPROJECTION * half_mass_radius_pc) ** 3 / (_G * mass))
    return 0.138 * count / np.log(0.4 * count) * dynamical_time * _MYR_PER_PC_S_KM
