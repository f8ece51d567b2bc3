"""Unresolved binaries, with a uniform distribution of mass ratios."""

from typing import Any

import numpy as np

from clusterfit.kernel.deferred import import_lazily, mark_jitable
from clusterfit.kernel.simd import WIDTH
from clusterfit.model.label import make_subscripted_label
from clusterfit.model.parameters import make_parameter
from clusterfit.model.term import Record, Stage, Term
from clusterfit.model.terms.differential_extinction import TAIL_FRACTION

simd = import_lazily("clusterfit.kernel.simd.lanes")

# About a third for solar-type stars above a mass ratio of 0.2, and more for massive ones
BINARY_FRACTION = make_parameter(
    "binary_fraction", make_subscripted_label("Binary fraction", "f", "bin"), 0, 1, 0.4, 0.14
)
# The last edge is below 1, where the companion of a giant would be a giant too.
MASS_RATIO_EDGES = np.array([0.2, 0.38, 0.51, 0.62, 0.73, 0.86, 0.995])
# Fractions by lane. The first and last lanes divide the single stars by their A_V.
SINGLE_FRACTIONS = np.r_[1 - TAIL_FRACTION, np.zeros(WIDTH - 2), TAIL_FRACTION].astype(np.float32)
BINARY_FRACTIONS = np.r_[0, np.diff(MASS_RATIO_EDGES) / np.ptp(MASS_RATIO_EDGES), 0].astype(np.float32)
_FRACTION_DERIVATIVES = BINARY_FRACTIONS - SINGLE_FRACTIONS


@mark_jitable
def _compute_lane_fractions(parameters: Record) -> Any:
    return simd.load_lanes(SINGLE_FRACTIONS, 0) + parameters.binary_fraction * simd.load_lanes(_FRACTION_DERIVATIVES, 0)


@mark_jitable
def _scale_weights(parameters: Record, constants: Record, cells: Any, first: int, end: int) -> None:
    blocks, fractions = cells.blocks, _compute_lane_fractions(parameters)
    for segment in range(first, end):
        offset = segment * blocks.shape[1] * WIDTH
        simd.store_lanes(blocks, offset, simd.load_lanes(blocks, offset) * fractions)


@mark_jitable
def _backpropagate_weights(
    parameters: Record, constants: Record, cells: Any, first: int, end: int, gradient: Record
) -> None:
    total = simd.broadcast_scalar(0.0)
    for segment in range(first, end):
        total += simd.load_lanes(cells.gradient, segment * cells.gradient.shape[1] * WIDTH)
    derivatives, fractions = simd.load_lanes(_FRACTION_DERIVATIVES, 0), _compute_lane_fractions(parameters)
    gradient.binary_fraction += simd.reduce_sum(total * derivatives / (fractions + 1e-9))


TERM = Term(parameters=(BINARY_FRACTION,), cells=Stage(_scale_weights, _backpropagate_weights))
