"""The compiled log-posterior and its gradient: one forward pass through the stages, and one backward."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numba.typed import List

from clusterfit.arrays import FloatArray, IntArray
from clusterfit.kernel.jit import compile_cached, compile_internal
from clusterfit.kernel.mixture_density import PairWorkspace, allocate_pair_workspace, evaluate_batches
from clusterfit.kernel.star_batches import StarBatches
from clusterfit.model.likelihood import layout
from clusterfit.model.likelihood.cells import (
    Cells,
    ObservableBasis,
    allocate_cells,
    backpropagate_cells,
    compute_cells,
    find_first_observable,
)
from clusterfit.model.likelihood.companions import Systems, add_companions, allocate_systems, backpropagate_companions
from clusterfit.model.likelihood.constraints import PackedConstraints, add_constraints
from clusterfit.model.likelihood.knots import Knots, allocate_knots, backpropagate_knots, compute_knots
from clusterfit.model.likelihood.packed_grid import PackedGrid
from clusterfit.model.likelihood.selection import (
    PackedCuts,
    SelectionState,
    allocate_selection,
    apply_selection,
    backpropagate_selection,
)
from clusterfit.model.terms import contamination
from clusterfit.model.terms.extinction import ExtinctionTable


class KernelData(NamedTuple):
    """Everything that the kernel reads.

    `star_table` is described in `terms.contamination`, and follows the order and scales of `batches`.
    `certain_field_weight` is the weight of the stars that cannot be members, which are not in the batches.
    """

    coordinates: layout.CoordinateMap
    constants: FloatArray
    grid: PackedGrid
    extinction_table: ExtinctionTable
    basis: ObservableBasis
    cuts: PackedCuts
    constraints: PackedConstraints
    batches: StarBatches
    star_table: FloatArray
    certain_field_weight: float
    log_likelihood_constant: float


class Workspace(NamedTuple):
    """The cluster at one point: the value vector, and the result of each stage."""

    values: FloatArray
    knots: Knots
    systems: Systems
    cells: Cells
    selection: SelectionState


type Wrapper = Sequence[tuple[KernelData, Workspace, PairWorkspace]]


@compile_internal
def _allocate_workspace(data: KernelData) -> Workspace:
    knots, projection = allocate_knots(data.grid, data.extinction_table), data.basis.projection
    cells, values = allocate_cells(knots, projection.shape[1]), np.empty(len(data.coordinates.base), np.float32)
    return Workspace(values, knots, allocate_systems(knots, projection), cells, allocate_selection(cells, data.cuts))


@compile_internal
def _build_cluster(
    point: FloatArray, data: KernelData, workspace: Workspace, with_gradient: bool
) -> tuple[int, int, float]:
    """Fill `workspace`, and return the first observable segment, the knot count and the selection's log-likelihood."""
    values, knots, systems, cells, selection = workspace
    base, effects, is_root, _, _ = data.coordinates
    for index in range(len(base)):
        values[index] = base[index]
    for axis in range(len(point)):
        value = np.float32(point[axis] ** 2 if is_root[axis] else point[axis])
        for index in range(np.uintp(len(base))):
            values[index] += value * effects[np.uintp(axis), index]
    parameters, constants = layout.view_parameters(values), layout.view_constants(data.constants)
    layout.apply_scales(parameters, constants)
    count = compute_knots(values, data.grid, data.extinction_table, knots, with_gradient)
    first = find_first_observable(count, knots, constants.faint_limit)
    add_companions(first, count, knots, data.basis.projection, systems, with_gradient)
    compute_cells(parameters, constants, first, count, knots, systems, data.basis, cells)
    if with_gradient:
        cells.gradient[first:count] = 0
    return first, count, apply_selection(first, count - 1, data.basis.projection.shape[1], cells, data.cuts, selection)


@compile_cached
def compute_workspace(point: FloatArray, wrapper: Wrapper) -> tuple[Workspace, int, int]:
    data = wrapper[0][0]
    workspace = _allocate_workspace(data)
    first, count, _ = _build_cluster(point, data, workspace, np.bool_(False))
    return workspace, first, count


@compile_cached
def wrap_data(data: KernelData) -> Wrapper:
    """Put `data` in a typed list, with workspaces for one thread.

    numba would otherwise unbox and allocate each array at every call, which doubles its time.
    """
    wrapper, workspace = List(), _allocate_workspace(data)
    wrapper.append((data, workspace, allocate_pair_workspace(workspace.cells.blocks)))
    return wrapper


@compile_cached
def evaluate_points(
    points: FloatArray,
    wrapper: Wrapper,
    out: FloatArray,
    point_gradients: FloatArray,
    pointwise: FloatArray,
) -> None:
    """Evaluate the posterior at `points` (n_points, n_free).

    Parameters
    ----------
    out : (n_points, 3)
        Receives the log-likelihood, the log-prior and their sum. All are -inf outside the bounds.
    point_gradients : (n_points, n_free), or empty
        Receives the gradient of their sum.
    pointwise : (n_points, padded stars), or with no columns
        Receives each star's log-likelihood.
    """
    (data, workspace, pairs), with_gradient = wrapper[0], len(point_gradients) > 0
    coordinates, projection = data.coordinates, data.basis.projection
    values, knots, systems, cells, selection = workspace
    density = np.zeros(data.star_table.shape[1], np.float32)
    background = np.empty_like(density)
    value_gradient = np.empty_like(values)
    intervals, prior_gradient = np.empty(points.shape[1], np.uintp), np.empty(points.shape[1])
    for index in range(len(points)):
        out[index] = _evaluate_log_prior(points[index], coordinates, intervals, prior_gradient)
        if out[index, 1] == -np.inf:
            continue
        first, count, log_likelihood = _build_cluster(points[index], data, workspace, with_gradient)
        value_gradient[:] = 0
        parameters, gradient = layout.view_parameters(values), layout.view_parameters(value_gradient)
        constants, normalizations = layout.view_constants(data.constants), selection.normalizations
        contamination.fill_background(parameters, data.star_table, normalizations, background)
        gradient_background = background[: len(background) if with_gradient else 0]
        evaluate_batches(
            data.batches, cells.blocks, first, count - 1, pairs, density, gradient_background, cells.gradient
        )
        log_likelihood = contamination.add_star_likelihoods(
            log_likelihood, parameters, data, selection, density, background, pointwise[index], gradient
        )
        if len(data.constraints.log_values):
            column = data.grid.constraint_column
            log_likelihood += add_constraints(
                data.constraints, first, count, knots.rows, cells, column, normalizations[-1], pairs, gradient
            )
        out[index, 0] = log_likelihood + layout.sum_cluster_terms(parameters, constants) + data.log_likelihood_constant
        out[index, 2] += out[index, 0]
        if not with_gradient:
            continue
        layout.backpropagate_cluster_terms(parameters, constants, gradient)
        backpropagate_selection(first, count - 1, projection.shape[1], cells, data.cuts, selection)
        backpropagate_cells(parameters, constants, first, count, knots, systems, data.basis, cells, gradient)
        backpropagate_companions(first, count, knots, projection, systems)
        backpropagate_knots(count, data.grid.band_count, knots, value_gradient)
        layout.backpropagate_scales(parameters, constants, gradient)
        for axis in range(points.shape[1]):
            derivative = np.float32(0)
            for k in range(np.uintp(len(values))):
                derivative += value_gradient[k] * coordinates.effects[np.uintp(axis), k]
            jacobian = 2 * points[index, axis] if coordinates.is_root[axis] else 1
            point_gradients[index, axis] = prior_gradient[axis] + derivative * jacobian


@compile_internal
def _evaluate_log_prior(
    point: FloatArray, coordinates: layout.CoordinateMap, intervals: IntArray, gradient: FloatArray
) -> float:
    """Return the log-prior and fill its `gradient`. The binary searches for `intervals` are interleaved for speed."""
    nodes, table, log_prior = coordinates.prior_nodes, coordinates.log_prior, 0.0
    for axis in range(np.uintp(len(point))):
        if not nodes[axis, 0] <= point[axis] <= nodes[axis, -1]:
            return -np.inf
        intervals[axis] = 0
    length = nodes.shape[1] - 1
    while length > 1:
        half = np.uintp(length // 2)
        for axis in range(np.uintp(len(point))):
            intervals[axis] += half * np.uintp(nodes[axis, intervals[axis] + half] <= point[axis])
        length -= length // 2
    for axis in range(np.uintp(len(point))):
        low, high = intervals[axis], intervals[axis] + np.uintp(1)
        gradient[axis] = (table[axis, high] - table[axis, low]) / (nodes[axis, high] - nodes[axis, low])
        log_prior += table[axis, low] + gradient[axis] * (point[axis] - nodes[axis, low])
    return log_prior
