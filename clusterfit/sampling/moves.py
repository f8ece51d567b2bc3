"""The Metropolis-Hastings move: a rotation of the latent vector of a transport map.

A chain's state is a mode k and a latent vector z, which that mode's map takes to the point x. With e ~ N(0, I)::

    z'_j = rho_j z_j + sqrt(1 - rho_j^2) e_j

A global move draws k' by the modes' weights. Its rho is negative in the leading coordinates, which makes successive
draws anticorrelated, and 0 in the others. A local move keeps k, and has rho = cos(angle) for a random angle. Both are
reversible under the mixture's density q. So with the importance weight w = pi / q, and the probability s(w) of choosing
that kind of move::

    R = w(y) s(w(y)) / (w(x) s(w(x)))

Where q is too low, a global move is rarely accepted, so a higher weight makes the local move more probable.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from clusterfit.arrays import BoolArray, FloatArray, IntArray
from clusterfit.kernel.jit import compile_cached, compile_inline
from clusterfit.sampling.metropolis import is_accepted
from clusterfit.sampling.target import LogProb
from clusterfit.sampling.transport import TransportMap, invert_points, transport_latents

_LEADING_CORRELATION = -0.35  # more would raise the ESS of a mean, but lower that of a width
_MIN_ANGLE, _MAX_ANGLE = 0.1, 1.2  # radians; the logarithm of a local move's angle is uniform
# The probability of a local move rises from the minimum to the maximum, as a logistic function of ln(w / Z).
_MIN_LOCAL_PROBABILITY, _MAX_LOCAL_PROBABILITY = 0.01, 0.9
_LOCAL_LOG_WEIGHT, _LOCAL_STEEPNESS = 3.6, 1.5
_KIND, _ANGLE, _MODE, _ACCEPTANCE = range(4)  # the uses of a move's uniform random numbers


class State(NamedTuple):
    """The chains' states. A history has one more leading axis, of length n_steps.

    Attributes
    ----------
    points, latents : (n_chains, n_dim)
    log_probs, log_weights, modes : (n_chains,)
        ln pi, ln(w / Z) for an estimate Z of the target's integral, and the index of the mode.
    """

    points: FloatArray
    latents: FloatArray
    log_probs: FloatArray
    log_weights: FloatArray
    modes: IntArray

    def select_rows(self, index: Any) -> State:
        """Apply one NumPy `index` to every array."""
        return State(*(array[index] for array in self))


@dataclass(frozen=True)
class TransportMove:
    """The move in one fixed `mixture`, whose `mode_weights` are normalized.

    `log_evidence` is a rough ln Z, and the first `leading_count` latent coordinates are anticorrelated.
    """

    mixture: TransportMap
    mode_weights: FloatArray
    log_evidence: float
    leading_count: int

    def build_state(self, points: FloatArray, log_probs: FloatArray, modes: IntArray) -> State:
        latents, log_densities = invert_points(self.mixture, modes, points)
        return State(points, latents, log_probs, log_probs - log_densities - self.log_evidence, modes)

    def draw_log_weights(self, log_prob: LogProb, count: int, rng: np.random.Generator) -> FloatArray:
        """Return ln(w / Z) for `count` independent draws from the mixture."""
        modes = rng.choice(len(self.mode_weights), count, p=self.mode_weights)
        latents = rng.standard_normal((count, self.mixture.mean.shape[1]))
        points, log_densities = transport_latents(self.mixture, modes, latents)
        return log_prob(points) - log_densities - self.log_evidence

    def run_chains(
        self,
        log_prob: LogProb,
        state: State,
        step_count: int,
        rng: np.random.Generator,
        moves_per_step: int = 1,
        record_proposal: Callable[[State, BoolArray], object] | None = None,
    ) -> State:
        """Return the history of `step_count` steps. `record_proposal` receives each proposal, and which are local."""
        move_count, cdf = step_count * moves_per_step, self.mode_weights.cumsum()
        history = State(*(np.repeat(array[None], move_count + 1, axis=0) for array in state))
        all_latents = rng.standard_normal((move_count, *state.latents.shape))
        all_uniforms = rng.random((move_count, len(state.modes), 4))
        for index, (latents, uniforms) in enumerate(zip(all_latents, all_uniforms, strict=True)):
            modes, is_local = _rotate_latents(
                index, history.latents, history.log_weights, history.modes, cdf, self.leading_count, uniforms, latents
            )
            points, log_densities = transport_latents(self.mixture, modes, latents)
            proposal = points, latents, log_prob(points), log_densities, modes
            _accept_proposals(index, is_local, uniforms, self.log_evidence, *history, *proposal)
            if record_proposal:
                record_proposal(State(*proposal), is_local)
        return history.select_rows(slice(moves_per_step, None, moves_per_step))


@compile_inline
def _compute_local_probability(log_weight: float) -> float:
    odds_against = math.exp(_LOCAL_STEEPNESS * (_LOCAL_LOG_WEIGHT - log_weight))
    return _MIN_LOCAL_PROBABILITY + (_MAX_LOCAL_PROBABILITY - _MIN_LOCAL_PROBABILITY) / (1 + odds_against)


@compile_cached
def _rotate_latents(
    index: int,
    all_latents: FloatArray,
    all_log_weights: FloatArray,
    all_modes: IntArray,
    mode_cdf: FloatArray,
    leading_count: int,
    uniforms: FloatArray,
    noise: FloatArray,
) -> tuple[IntArray, BoolArray]:
    """Replace `noise` by latents proposed from row `index` of a history. Return their modes, and which are local."""
    latents, log_weights, modes = all_latents[index], all_log_weights[index], all_modes[index]
    new_modes, is_local = np.zeros(len(modes), np.intp), np.empty(len(modes), np.bool_)
    for chain in range(len(modes)):
        is_local[chain] = uniforms[chain, _KIND] < _compute_local_probability(log_weights[chain])
        if is_local[chain]:
            correlation = math.cos(_MIN_ANGLE * (_MAX_ANGLE / _MIN_ANGLE) ** uniforms[chain, _ANGLE])
            new_modes[chain], count = modes[chain], latents.shape[1]
        else:
            correlation, count = _LEADING_CORRELATION, leading_count
            for mode in range(len(mode_cdf) - 1):
                new_modes[chain] += mode_cdf[mode] < uniforms[chain, _MODE]
        for j in range(count):
            noise[chain, j] = correlation * latents[chain, j] + math.sqrt(1 - correlation**2) * noise[chain, j]
    return new_modes, is_local


@compile_cached
def _accept_proposals(
    index: int, is_local: BoolArray, uniforms: FloatArray, log_evidence: float, *arrays: FloatArray
) -> None:
    """Fill the row after `index` of a history, and convert the proposal's log-densities to its `log_weights`.

    `arrays` are the fields of the history and of the proposal, which numba unboxes faster than two named tuples.
    """
    history, proposal = State(*arrays[:5]), State(*arrays[5:])
    for chain in range(len(is_local)):
        old = history.log_weights[index, chain]
        new = proposal.log_weights[chain] = proposal.log_probs[chain] - proposal.log_weights[chain] - log_evidence
        forward, reverse = _compute_local_probability(old), _compute_local_probability(new)
        choice_ratio = reverse / forward if is_local[chain] else (1 - reverse) / (1 - forward)
        accepted = is_accepted(new - old + math.log(choice_ratio), uniforms[chain, _ACCEPTANCE])
        _append_value(history.log_probs, proposal.log_probs, index, chain, accepted)
        _append_value(history.log_weights, proposal.log_weights, index, chain, accepted)
        _append_value(history.modes, proposal.modes, index, chain, accepted)
        _append_vector(history.points, proposal.points, index, chain, accepted)
        _append_vector(history.latents, proposal.latents, index, chain, accepted)


@compile_inline
def _append_value(rows: FloatArray, proposed: FloatArray, index: int, chain: int, accepted: bool) -> None:
    rows[index + 1, chain] = proposed[chain] if accepted else rows[index, chain]


@compile_inline
def _append_vector(rows: FloatArray, proposed: FloatArray, index: int, chain: int, accepted: bool) -> None:
    for j in range(np.uintp(rows.shape[2])):
        rows[index + 1, chain, j] = proposed[chain, j] if accepted else rows[index, chain, j]
