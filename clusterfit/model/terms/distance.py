"""The distance modulus, which shifts every magnitude and which the cluster's parallax measures."""

import math
from typing import Any

import numpy as np

from clusterfit.arrays import FloatArray
from clusterfit.kernel.deferred import import_lazily, mark_jitable
from clusterfit.kernel.simd import WIDTH
from clusterfit.model.knot_layout import MAGNITUDE_PLANES, VALUE
from clusterfit.model.label import Label
from clusterfit.model.parameters import make_parameter
from clusterfit.model.priors import Parameterization
from clusterfit.model.term import Record, Stage, Term

simd = import_lazily("clusterfit.kernel.simd.lanes")


def convert_distance_to_modulus(distance_pc: FloatArray) -> FloatArray:
    return 5 * np.log10(distance_pc) - 5


def convert_modulus_to_distance(modulus: FloatArray) -> FloatArray:
    return 10 ** (modulus / 5 + 1)


_LABEL = Label("Distance modulus", "(m-M)_0", "$(m-M)_0$", "mag")
_DISTANCE_PC = Parameterization("distance_pc", convert_modulus_to_distance, convert_distance_to_modulus)
# A Student t: most clusters lie within a few kpc, and a few in other galaxies.
DISTANCE_MODULUS = make_parameter("distance_modulus", _LABEL, 0, 28, 11, 2.5, 3, alternative=_DISTANCE_PC)


@mark_jitable
def initialize_magnitudes(parameters: Record, knots: Any, count: int, plane_count: int) -> None:
    """Set the knots' magnitudes to the distance modulus, and their derivatives below `plane_count` to zero."""
    magnitudes, bands = knots.magnitudes, knots.magnitudes.shape[2]
    for knot in range(count):
        for band in range(0, bands, WIDTH):
            for plane in range(plane_count):
                value = simd.broadcast_scalar(parameters.distance_modulus if plane == VALUE else np.float32(0))
                simd.store_lanes(magnitudes, (knot * MAGNITUDE_PLANES + plane) * bands + band, value)


@mark_jitable
def backpropagate_distance(knots: Any, count: int, gradient: Record) -> None:
    total = simd.broadcast_scalar(0.0)
    for offset in range(0, count * knots.magnitude_gradient.shape[1], WIDTH):
        total += simd.load_lanes(knots.magnitude_gradient, offset)
    gradient.distance_modulus += simd.reduce_sum(total)


@mark_jitable
def _compute_parallax_likelihood(parameters: Record, constants: Record) -> float:
    """Return the Gaussian log-likelihood of the cluster's parallax (mas). An error of 0 means that there is none."""
    if constants.parallax_error == 0:
        return 0.0
    residual = (10 ** (2 - parameters.distance_modulus / 5) - constants.parallax) / constants.parallax_error
    return -0.5 * residual**2 - math.log(constants.parallax_error * math.sqrt(2 * math.pi))


@mark_jitable
def _backpropagate_parallax(parameters: Record, constants: Record, gradient: Record) -> None:
    if constants.parallax_error > 0:
        predicted = 10 ** (2 - parameters.distance_modulus / 5)
        residual = (predicted - constants.parallax) / constants.parallax_error
        gradient.distance_modulus += residual / constants.parallax_error * predicted * math.log(10) / 5


TERM = Term(
    parameters=(DISTANCE_MODULUS,),
    derived_labels={"distance_pc": Label("Distance", "d", "$d$", "pc")},
    constants=("parallax", "parallax_error"),
    cluster=Stage(_compute_parallax_likelihood, _backpropagate_parallax),
)
