"""A mixture of triangular transport maps, each from a standard normal latent vector z to one mode of the target.

A map gives x = mean + B v. The first coordinates of v are tabulated: v_j is the quantile Phi(z_j) of a density that is
linear between nodes, at which::

    ln q(v_j | v_1 ... v_(j-1)) = f_j(v_j) + b_j g_j(v_j) + c_j h_j(v_j) + constant

The others are Gaussian: v_j = b_j + exp(c_j) z_j. Every b_j and c_j is linear in features of the earlier tabulated
coordinates. A feature is a tabulated function of one coordinate, alone or times another coordinate.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from clusterfit.arrays import FloatArray, IntArray
from clusterfit.kernel.jit import compile_cached, compile_inline, compile_internal
from clusterfit.kernel.simd import WIDTH
from clusterfit.kernel.simd import lanes as simd

NODE_COUNT = 6 * WIDTH
_NO_MODE = -1
_MIN_PROBABILITY = 1e-15  # of a tail; limits a latent coordinate to about 8
_QUANTILE_ITERATIONS = 4  # of Newton's method, which then reaches the precision of float64


class TransportMap(NamedTuple):
    """The tables of one map. In a mixture, every array has one more leading axis, of length n_modes.

    Attributes
    ----------
    log_constant : ()
        ln(the map's weight in the mixture / |det B|).
    mean : (n_dim,)
    basis, inverse_basis : (n_dim, n_dim)
        B and its inverse.
    nodes : (n_tabulated, NODE_COUNT)
        Increasing values of v_j.
    densities : (n_tabulated, 3, NODE_COUNT), float32
        f, g and h at the nodes.
    features : (n_features, NODE_COUNT)
        Each feature's function, at the nodes of its coordinate. The first feature is constant.
    partners : (n_features,)
        The coordinate that multiplies each feature, or -1.
    feature_ends : (n_tabulated,)
        The index after each coordinate's last feature.
    coefficients : (n_features, padded 2 n_dim), float32
        Of b_j in column 2 j, and of c_j in the next.
    tails : (n_tabulated, 2)
        An onset and a factor. Where a tabulated log-density is that far below its peak, its slope is multiplied.
    """

    log_constant: FloatArray
    mean: FloatArray
    basis: FloatArray
    inverse_basis: FloatArray
    nodes: FloatArray
    densities: FloatArray
    features: FloatArray
    partners: IntArray
    feature_ends: IntArray
    coefficients: FloatArray
    tails: FloatArray


def mix_maps(maps: Sequence[TransportMap], weights: FloatArray) -> TransportMap:
    """Stack `maps` into a mixture with normalized `weights` (n_modes,)."""
    stacked = TransportMap(*map(np.array, zip(*maps, strict=True)))
    return stacked._replace(log_constant=stacked.log_constant + np.log(weights))


def transport_latents(mixture: TransportMap, modes: IntArray, latents: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Map `latents` (n_points, n_dim) through their `modes`. Return the points, and the mixture's log-density there."""
    return _apply_mixture(modes, latents, False, *mixture)


def invert_points(mixture: TransportMap, modes: IntArray, points: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the latents that `modes` map to `points` (n_points, n_dim), and the mixture's log-density at these."""
    return _apply_mixture(modes, np.ascontiguousarray(points), True, *mixture)


def compute_log_density(mixture: TransportMap, points: FloatArray) -> FloatArray:
    return invert_points(mixture, np.full(len(points), _NO_MODE), points)[1]


@compile_cached
def _apply_mixture(
    modes: IntArray, inputs: FloatArray, is_inverse: bool, *arrays: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """The mixture is passed as separate arrays, which numba unboxes several times faster than a named tuple."""
    mixture, (count, n_dim) = TransportMap(*arrays), inputs.shape
    outputs, log_densities, unused = np.empty_like(inputs), np.empty(count), np.empty(n_dim)
    workspace = (
        np.empty(n_dim),
        np.empty(mixture.coefficients.shape[2], np.float32),
        np.empty(NODE_COUNT, np.float32),
        np.empty(NODE_COUNT),
    )
    for index in range(count):
        point, latent = (inputs[index], outputs[index]) if is_inverse else (outputs[index], inputs[index])
        log_density, own = -np.inf, modes[index]
        if own != _NO_MODE:
            log_density = _apply_map(mixture, own, point, latent, is_inverse, np.bool_(True), *workspace)
        for mode in range(len(mixture.mean)):
            if mode != own:
                other = _apply_map(mixture, mode, point, unused, np.bool_(True), np.bool_(False), *workspace)
                log_density = np.logaddexp(log_density, other)
        log_densities[index] = log_density
    return outputs, log_densities


@compile_internal
def _apply_map(
    mixture: TransportMap,
    mode: int,
    point: FloatArray,
    latent: FloatArray,
    is_inverse: bool,
    needs_latent: bool,
    v: FloatArray,
    parameters: FloatArray,
    density: FloatArray,
    cdf: FloatArray,
) -> float:
    """Fill `point` from `latent`, or the reverse, and return ln(weight q(point)). The last four are workspaces."""
    n_dim, (_, tabulated_count, _), width = len(point), mixture.nodes.shape, len(parameters)
    if is_inverse:
        for i in range(np.uintp(n_dim)):
            total = 0.0
            for j in range(np.uintp(n_dim)):
                total += mixture.inverse_basis[mode, i, j] * (point[j] - mixture.mean[mode, j])
            v[i] = total
    first_row, feature, probability = mode * mixture.coefficients.shape[1], 1, 1.0
    for column in range(0, width, WIDTH):
        simd.store_lanes(parameters, column, simd.load_lanes(mixture.coefficients, first_row * width + column))
    for j in range(tabulated_count):
        nodes = mixture.nodes[mode, j]
        _tabulate_density(mixture, mode, j, parameters, density)
        total = cdf[0] = 0.0
        for node in range(np.uintp(NODE_COUNT - 1)):
            after = node + np.uintp(1)
            total += 0.5 * (density[node] + density[after]) * (nodes[after] - nodes[node])
            cdf[after] = total
        if is_inverse and not nodes[0] <= v[j] <= nodes[-1]:
            return -np.inf
        value = v[j] if is_inverse else total * 0.5 * math.erfc(-latent[j] / math.sqrt(2))
        node = _find_interval(nodes if is_inverse else cdf, value)
        low, high, spacing = np.float64(density[node]), np.float64(density[node + 1]), nodes[node + 1] - nodes[node]
        if is_inverse:
            fraction = (value - nodes[node]) / spacing
            if needs_latent:
                area = spacing * fraction * (low + 0.5 * fraction * (high - low))
                latent[j] = _compute_normal_quantile((cdf[node] + area) / total)
        else:
            area = (value - cdf[node]) / spacing
            fraction = min(2 * area / (low + math.sqrt(max(low * low + 2 * area * (high - low), 0.0))), 1.0)
            v[j] = nodes[node] + fraction * spacing
        probability *= (low + fraction * (high - low)) / total
        while feature < mixture.feature_ends[mode, j]:
            before, partner = mixture.features[mode, feature, node], mixture.partners[mode, feature]
            value = before + fraction * (mixture.features[mode, feature, node + 1] - before)
            value *= 1.0 if partner < 0 else v[partner]
            for column in range(2 * j // WIDTH * WIDTH, width, WIDTH):
                coefficients = simd.load_lanes(mixture.coefficients, (first_row + feature) * width + column)
                simd.accumulate_lanes(parameters, column, value * coefficients)
            feature += 1
    log_density = mixture.log_constant[mode] + math.log(probability)
    for j in range(tabulated_count, n_dim):
        shift, log_scale = parameters[2 * j], np.float64(parameters[2 * j + 1])
        if is_inverse:
            latent[j] = (v[j] - shift) * math.exp(-log_scale)
        else:
            v[j] = shift + latent[j] * math.exp(log_scale)
        log_density -= 0.5 * (latent[j] ** 2 + math.log(2 * math.pi)) + log_scale
    if not is_inverse:
        for i in range(np.uintp(n_dim)):
            total = 0.0
            for j in range(np.uintp(n_dim)):
                total += mixture.basis[mode, i, j] * v[j]
            point[i] = mixture.mean[mode, i] + total
    return log_density


@compile_inline
def _tabulate_density(mixture: TransportMap, mode: int, j: int, parameters: FloatArray, density: FloatArray) -> None:
    """Fill `density` with coordinate `j`'s conditional density at its nodes, relative to its peak."""
    start = (mode * mixture.densities.shape[1] + j) * 3 * NODE_COUNT
    minimum = _tabulate_energy(mixture.densities, start, parameters[2 * j], parameters[2 * j + 1], density)
    onset, rate = mixture.tails[mode, j, 0], mixture.tails[mode, j, 1]
    for node in range(0, NODE_COUNT, WIDTH):
        energy = simd.load_lanes(density, node) - minimum
        energy = simd.select_below(energy, onset, energy, onset + rate * (energy - onset))
        simd.store_lanes(density, node, simd.exp(0.0 - energy))


@compile_inline
def _tabulate_energy(tables: FloatArray, start: int, b: float, c: float, energies: FloatArray) -> float:
    """Fill `energies` with -(f + b g + c h), from the `tables` at offset `start`, and return their minimum."""
    lowest = simd.broadcast_scalar(np.inf)
    for node in range(0, NODE_COUNT, WIDTH):
        energy = 0.0 - simd.load_lanes(tables, start + node)
        energy -= b * simd.load_lanes(tables, start + NODE_COUNT + node)
        energy -= c * simd.load_lanes(tables, start + 2 * NODE_COUNT + node)
        simd.store_lanes(energies, node, energy)
        lowest = simd.select_below(energy, lowest, energy, lowest)
    return simd.reduce_min(lowest)


@compile_cached
def differentiate_in_tilts(nodes: FloatArray, tables: FloatArray, tilts: FloatArray, g: FloatArray) -> FloatArray:
    """Return the derivatives of one coordinate's ln q in the `tilts` b and c, (2, n_points).

    They are `g` and h = g ** 2 / 2, less their conditional means. `tables` (3, NODE_COUNT) holds f, g and h.
    """
    derivatives = np.empty_like(tilts)
    spans, energies = np.empty(NODE_COUNT, np.float32), np.empty(NODE_COUNT, np.float32)
    for node in range(NODE_COUNT):
        spans[node] = nodes[min(node + 1, NODE_COUNT - 1)] - nodes[max(node - 1, 0)]
    for point in range(len(g)):
        minimum = _tabulate_energy(tables, 0, tilts[0, point], tilts[1, point], energies)
        total = g_sum = h_sum = simd.broadcast_scalar(0.0)
        for node in range(0, NODE_COUNT, WIDTH):
            masses = simd.exp(minimum - simd.load_lanes(energies, node)) * simd.load_lanes(spans, node)
            total += masses
            g_sum += masses * simd.load_lanes(tables, NODE_COUNT + node)
            h_sum += masses * simd.load_lanes(tables, 2 * NODE_COUNT + node)
        derivatives[0, point] = g[point] - simd.reduce_sum(g_sum) / simd.reduce_sum(total)
        derivatives[1, point] = g[point] ** 2 / 2 - simd.reduce_sum(h_sum) / simd.reduce_sum(total)
    return derivatives


@compile_inline
def _find_interval(table: FloatArray, value: float) -> int:
    """Return the index of the interval of an increasing `table` (NODE_COUNT,) that holds `value`."""
    index = 0
    for node in range(np.uintp(1), np.uintp(NODE_COUNT - 1)):
        index += table[node] <= value
    return index


@compile_inline
def _compute_normal_quantile(probability: float) -> float:
    """Invert the standard normal CDF by Newton's method on its logarithm. numba cannot call scipy's `ndtri`."""
    log_tail = math.log(max(min(probability, 1 - probability), _MIN_PROBABILITY))
    z = math.sqrt(-2 * log_tail) - 1
    for _ in range(_QUANTILE_ITERATIONS):
        tail = 0.5 * math.erfc(z / math.sqrt(2))
        z += (math.log(tail) - log_tail) * tail * math.sqrt(2 * math.pi) * math.exp(0.5 * z * z)
    return math.copysign(z, probability - 0.5)
