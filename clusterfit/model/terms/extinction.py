"""The cluster's median extinction A_V, and the R_V of its extinction curve."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from clusterfit.arrays import FloatArray
from clusterfit.kernel.deferred import import_lazily, mark_jitable
from clusterfit.kernel.simd import WIDTH
from clusterfit.model.knot_layout import D_AV, D_RV, MAGNITUDE_PLANES, PHOTOMETRY, ROW_PLANES
from clusterfit.model.label import Label
from clusterfit.model.parameters import Parameter, make_parameter
from clusterfit.model.priors import Parameterization
from clusterfit.model.term import PriorContext, Record, Term
from clusterfit.photometry.extinction import DEFAULT_RV, MAX_AV, RV_RANGE, TERM_COUNT, extinction_basis

simd = import_lazily("clusterfit.kernel.simd.lanes")


def _convert_av_to_ebv(av: FloatArray) -> FloatArray:
    return av / DEFAULT_RV


def _convert_ebv_to_av(ebv: FloatArray) -> FloatArray:
    return ebv * DEFAULT_RV


_EBV = Parameterization("ebv", _convert_av_to_ebv, _convert_ebv_to_av)
AV = make_parameter("av", Label("Extinction", "A_V", "$A_V$", "mag"), 0, MAX_AV, alternative=_EBV)
# A Student t: sight lines scatter by 0.18 (Schlafly et al. 2016), and dense clouds reach 5.
RV = make_parameter("rv", Label("Extinction law", "R_V", "$R_V$"), *RV_RANGE, DEFAULT_RV, 0.14, 2)
# With one colour R_V is not measured, and heavy tails would only absorb a misfit of the sequence's shape.
_ONE_COLOUR_RV = make_parameter(RV.name, RV.label, *RV_RANGE, DEFAULT_RV, 0.2)
_AV_NODE_COUNT, _RV_NODE_COUNT = 501, 33  # steps of 0.04 mag and of 0.1


def _configure_parameters(context: PriorContext) -> list[Parameter]:
    """Gaia's two colours count as one, since G is nearly the sum of BP and RP."""
    features = context.features
    return [AV, _ONE_COLOUR_RV if features.has_one_colour or features.is_gaia_only else RV]


class ExtinctionTable(NamedTuple):
    """`extinction_basis` and its derivative in A_V, (n_av, n_rv, 2, n_basis), on evenly spaced `av` and `rv`."""

    av: FloatArray
    rv: FloatArray
    basis: FloatArray


@cache
def tabulate_extinction(has_ebv_prior: bool) -> ExtinctionTable:
    """Tabulate along the coordinate `av`, which is 3.1 E(B-V) if `has_ebv_prior`."""
    av, rv = np.linspace(0, MAX_AV, _AV_NODE_COUNT), np.linspace(*RV_RANGE, _RV_NODE_COUNT)
    basis = extinction_basis(av[:, None] * (rv / DEFAULT_RV if has_ebv_prior else np.ones_like(rv)), rv)
    return ExtinctionTable(av, rv, np.stack([basis, np.gradient(basis, av, axis=0, edge_order=2)], axis=2))


@mark_jitable
def interpolate_basis(parameters: Record, table: ExtinctionTable, basis: FloatArray) -> None:
    """Fill `basis` (2, 3, n_basis): for each of the table's two planes, its value and derivatives in A_V and R_V."""
    av_step, rv_step = table.av[1] - table.av[0], table.rv[1] - table.rv[0]
    x, y = (parameters.av - table.av[0]) / av_step, (parameters.rv - table.rv[0]) / rv_step
    i, j = min(max(int(x), 0), len(table.av) - 2), min(max(int(y), 0), len(table.rv) - 2)
    for plane in range(2):
        for k in range(basis.shape[2]):
            origin = table.basis[i, j, plane, k]
            dx, dy = table.basis[i + 1, j, plane, k] - origin, table.basis[i, j + 1, plane, k] - origin
            cross_term = table.basis[i + 1, j + 1, plane, k] - origin - dx - dy
            basis[plane, 0, k] = origin + (x - i) * dx + (y - j) * (dy + (x - i) * cross_term)
            basis[plane, 1, k] = (dx + (y - j) * cross_term) / av_step
            basis[plane, 2, k] = (dy + (x - i) * cross_term) / rv_step


@mark_jitable
def add_reddened_magnitudes(knots: Any, count: int, plane_count: int, band_count: int) -> None:
    """Add each knot's absolute magnitude plus its extinction, and set the derivatives in A_V and R_V."""
    rows, magnitudes, basis = knots.rows, knots.magnitudes, knots.extinction_basis
    width, bands = rows.shape[2], magnitudes.shape[2]
    for knot in range(count):
        for band in range(0, bands, WIDTH):
            source, target = knot * ROW_PLANES * width + PHOTOMETRY + band, knot * MAGNITUDE_PLANES * bands + band
            for plane in range(plane_count):
                reddened = simd.load_lanes(rows, source + plane * width)
                for k in range(TERM_COUNT):
                    coefficient = simd.load_lanes(rows, source + plane * width + (k + 1) * band_count)
                    reddened += simd.load_scalar(basis, k) * coefficient
                simd.accumulate_lanes(magnitudes, target + plane * bands, reddened)
            d_av, d_rv = simd.broadcast_scalar(0.0), simd.broadcast_scalar(0.0)
            for k in range(TERM_COUNT):
                coefficient = simd.load_lanes(rows, source + (k + 1) * band_count)
                d_av += simd.load_scalar(basis, 3 * TERM_COUNT + k) * coefficient
                d_rv += simd.load_scalar(basis, 2 * TERM_COUNT + k) * coefficient
            simd.store_lanes(magnitudes, target + D_AV * bands, d_av)
            simd.store_lanes(magnitudes, target + D_RV * bands, d_rv)


@mark_jitable
def backpropagate_extinction(knots: Any, count: int, band_count: int, gradient: Record) -> None:
    """Add the derivatives in A_V and R_V, through the knots' magnitudes and extinction vectors."""
    rows, magnitudes, basis = knots.rows, knots.magnitudes, knots.extinction_basis
    width, bands = rows.shape[2], magnitudes.shape[2]
    av, rv = simd.broadcast_scalar(0.0), simd.broadcast_scalar(0.0)
    for knot in range(count):
        for band in range(0, bands, WIDTH):
            source, offset = knot * ROW_PLANES * width + PHOTOMETRY + band, knot * MAGNITUDE_PLANES * bands + band
            magnitude_gradient = simd.load_lanes(knots.magnitude_gradient, knot * bands + band)
            av += magnitude_gradient * simd.load_lanes(magnitudes, offset + D_AV * bands)
            rv += magnitude_gradient * simd.load_lanes(magnitudes, offset + D_RV * bands)
            vector_gradient = simd.load_lanes(knots.extinction_vector_gradient, knot * bands + band)
            for k in range(TERM_COUNT):
                basis_gradient = vector_gradient * simd.load_lanes(rows, source + (k + 1) * band_count)
                av += basis_gradient * simd.load_scalar(basis, 4 * TERM_COUNT + k)
                rv += basis_gradient * simd.load_scalar(basis, 5 * TERM_COUNT + k)
    gradient.av += simd.reduce_sum(av)
    gradient.rv += simd.reduce_sum(rv)


TERM = Term(
    parameters=(AV, RV),
    configure=_configure_parameters,
    derived_labels={"ebv": Label("Reddening", "E(B-V)", "$E(B-V)$", "mag")},
)
