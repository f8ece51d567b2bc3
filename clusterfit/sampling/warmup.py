"""Adaptation of the transport maps to the target, from warm-up chains that are then discarded.

The first maps are fitted to draws from each mode's Laplace approximation. Many chains then explore with widened tails,
and the maps are refitted to the gradients at all of their proposals.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations

import numpy as np
from scipy.special import softmax

from clusterfit.arrays import BoolArray, FloatArray, IntArray
from clusterfit.sampling.moves import State, TransportMove
from clusterfit.sampling.optimization import Mode
from clusterfit.sampling.score_matching import Evaluations, fit_transport_map
from clusterfit.sampling.target import Target
from clusterfit.sampling.transport import TransportMap, mix_maps

MAX_MODES = 6  # that the warm-up starts from
_MAX_MAP_COUNT = 8  # after readaptations
_MAX_LOG_MASS_DEFICIT = 7.5  # of a mode's Laplace approximation below the best, for the warm-up to start from it
_MIN_MODE_PROBABILITY = 3e-3  # a mode is dropped only if no estimate reached it, since a poor map gives a low one
_INITIAL_POINTS_PER_DIMENSION, _MIN_INITIAL_POINTS = 2, 30  # their sum, for each mode
_CHAIN_COUNT, _ROUND_STEPS, _READAPTATION_STEPS = 32, (3, 8), 9
_EXTRA_STEPS_PER_MODE = 0.4  # as a fraction of a round
_MAX_POINTS_PER_MODE = 1200  # the latest
_MAX_MERGE_DISTANCE_SQUARED = 3.0  # Mahalanobis, in the leading coordinates and for the summed covariances
# `TransportMap.tails`, and a factor on both for the first coordinate
_EXPLORING_TAILS, _SAMPLING_TAILS, _FIRST_TAIL_FACTOR = (0.8, 0.6), (2.5, 0.75), 0.7
_EXPLORING_WEIGHT_FLOOR, _SAMPLING_WEIGHT_FLOOR = 0.3, 0.03  # added to each mode's probability
# A point has full weight down to this many standard deviations of ln pi below the upper quartile, and half its weight
# this much further in ln pi.
_FULL_WEIGHT_SIGMAS, _HALF_WEIGHT_DROP = 2.0, 3.0
_REVISITED_STATE_COUNT = 96  # of a discarded run
_TAIL_FRACTION = 0.3  # of its parent's probability: a new mode's, until it is measured
_EVIDENCE_PROBABILITY = 0.3  # this quantile of the states' ln w is near ln Z, whether the maps are accurate or not


@dataclass
class _Component:
    """One mode's training data, the latest estimate of its probability, and the highest so far."""

    evaluations: Evaluations
    probability: float
    max_probability: float
    _fit: tuple[Evaluations, TransportMap] | None = None

    def add_evaluations(self, evaluations: Evaluations, is_selected: BoolArray | bool = True) -> None:
        is_selected = np.isfinite(evaluations.log_probs) & is_selected
        arrays = zip(self.evaluations, evaluations, strict=True)
        self.evaluations = Evaluations(
            *(np.concatenate([a, b[is_selected]])[-_MAX_POINTS_PER_MODE:] for a, b in arrays)
        )

    def compute_weights(self) -> FloatArray:
        points, log_probs, _ = self.evaluations
        full_weight_drop = _FULL_WEIGHT_SIGMAS * np.sqrt(points.shape[1] / 2)
        excess = np.sort(log_probs)[3 * len(log_probs) // 4] - full_weight_drop - log_probs
        return 1 / (1 + (excess.clip(0) / _HALF_WEIGHT_DROP) ** 2)

    def fit_map(self, target: Target) -> TransportMap:
        """Fit a map to the evaluations, unless they are unchanged since the last one."""
        if self._fit is None or self._fit[0] is not self.evaluations:
            self._fit = self.evaluations, fit_transport_map(target, self.evaluations, self.compute_weights())
        return self._fit[1]

    def compute_moments(self, indices: Sequence[int]) -> tuple[FloatArray, FloatArray]:
        points, weights = self.evaluations.points[:, indices], self.compute_weights()
        return np.average(points, axis=0, weights=weights), np.atleast_2d(np.cov(points.T, aweights=weights))


@dataclass
class Adaptation:
    """The training data of each mode, and the warm-up chains' `points`, their `log_probs` and their `modes`."""

    target: Target
    rng: np.random.Generator
    components: list[_Component] = field(default_factory=list)
    points: FloatArray = field(init=False)
    log_probs: FloatArray = field(init=False)
    modes: IntArray = field(init=False)

    def add_mode(self, mode: Mode, probability: float) -> None:
        """Add a mode, with training points from its Gaussian approximation that are reflected at the bounds."""
        lower, span = self.target.lower, self.target.upper - self.target.lower
        noise = self.rng.standard_normal((_MIN_INITIAL_POINTS + _INITIAL_POINTS_PER_DIMENSION * len(lower), len(lower)))
        points = mode.point + noise @ np.linalg.inv(np.linalg.cholesky(mode.precision))
        points = (lower + span - np.abs((points - lower) % (2 * span) - span)).clip(lower, self.target.upper)
        component = _Component(Evaluations(points[:0], np.empty(0), points[:0]), probability, probability)
        component.add_evaluations(Evaluations(points, *self.target.value_and_gradient(points)))
        self.components.append(component)

    def initialize_chains(self) -> None:
        """Start an equal number of chains at each mode's typical training points."""
        self.modes = np.arange(_CHAIN_COUNT) % len(self.components)
        self.points, self.log_probs = np.empty((_CHAIN_COUNT, len(self.target.lower))), np.empty(_CHAIN_COUNT)
        for mode, component in enumerate(self.components):
            weights, is_in_mode = component.compute_weights() ** 4, self.modes == mode
            rows = self.rng.choice(len(weights), is_in_mode.sum(), p=weights / weights.sum())
            self.points[is_in_mode], self.log_probs[is_in_mode], _ = (array[rows] for array in component.evaluations)

    def fit_move(self, is_exploring: bool = False) -> TransportMove:
        maps = [component.fit_map(self.target) for component in self.components]
        floor = _EXPLORING_WEIGHT_FLOOR if is_exploring else _SAMPLING_WEIGHT_FLOOR
        weights = np.array([component.probability + floor for component in self.components])
        weights /= weights.sum()
        move = _widen_tails(
            TransportMove(mix_maps(maps, weights), weights, 0.0, len(self.target.leading_indices)), is_exploring
        )
        log_weights = np.sort(self.build_state(move).log_weights)
        return replace(move, log_evidence=float(log_weights[int(_EVIDENCE_PROBABILITY * len(log_weights))]))

    def build_state(self, move: TransportMove) -> State:
        return move.build_state(self.points, self.log_probs, self.modes)

    def run_exploration(self, move: TransportMove, step_count: int) -> None:
        """Advance the chains, add their proposals to the training data, and measure each mode's probability."""
        gradients: list[FloatArray] = []
        proposals: list[tuple[FloatArray, ...]] = []

        def compute_log_prob(points: FloatArray) -> FloatArray:
            log_probs, batch_gradients = self.target.value_and_gradient(points)
            gradients.append(batch_gradients)
            return log_probs

        def record_proposal(proposal: State, is_local: BoolArray) -> None:
            proposals.append((*proposal, is_local))

        step_count = round(step_count * (1 + _EXTRA_STEPS_PER_MODE * (len(self.components) - 1)))
        history = move.run_chains(compute_log_prob, self.build_state(move), step_count, self.rng, 1, record_proposal)
        self.points, _, self.log_probs, _, self.modes = history.select_rows(-1)
        points, _, log_probs, log_weights, modes, is_local = map(np.concatenate, zip(*proposals, strict=True))
        evaluations = Evaluations(points, log_probs, np.concatenate(gradients))
        # Importance sampling underestimates a mode whose map is poor, but chains that reach that mode stay in it.
        importance = softmax(np.where(is_local, -np.inf, log_weights).clip(-1e30))
        for mode, component in enumerate(self.components):
            component.add_evaluations(evaluations, modes == mode)
            occupancy = np.mean(history.modes[step_count // 2 :] == mode)
            component.probability = float(importance[modes == mode].sum() + occupancy) / 2
            component.max_probability = max(component.max_probability, component.probability)

    def merge_overlapping_modes(self) -> None:
        if len(self.components) == 1:
            return
        moments = [component.compute_moments(self.target.leading_indices) for component in self.components]
        for kept, merged in combinations(range(len(moments)), 2):
            offset, covariance = moments[kept][0] - moments[merged][0], moments[kept][1] + moments[merged][1]
            if offset @ np.linalg.solve(covariance, offset) < _MAX_MERGE_DISTANCE_SQUARED:
                component, other = self.components[kept], self.components.pop(merged)
                component.add_evaluations(other.evaluations)
                component.probability += other.probability
                component.max_probability += other.max_probability
                self.modes = np.where(self.modes == merged, kept, self.modes - (self.modes > merged))
                return self.merge_overlapping_modes()

    def drop_negligible_modes(self) -> None:
        """Drop them, and restart any of their chains as copies of the others."""
        is_kept = np.array([component.max_probability > _MIN_MODE_PROBABILITY for component in self.components])
        self.components = [self.components[mode] for mode in np.flatnonzero(is_kept)]
        chains = np.resize(np.flatnonzero(is_kept[self.modes]), _CHAIN_COUNT)
        self.points, self.log_probs = self.points[chains], self.log_probs[chains]
        self.modes = (is_kept.cumsum() - 1)[self.modes[chains]]

    def readapt_maps(self, move: TransportMove, history: State, adds_mode: bool) -> TransportMove:
        """Refit `move` after a run that mixed slowly, by exploring from the states of its `history`.

        A curved ridge needs several maps, but has no further maximum for the optimizer to find. So `adds_mode` gives
        the region of highest importance weight its own.
        """
        rows = np.linspace(0, history.modes.size - 1, _REVISITED_STATE_COUNT, dtype=int)
        states = history.select_rows(np.unravel_index(rows, history.modes.shape))
        evaluations = Evaluations(states.points, *self.target.value_and_gradient(states.points))
        for mode, component in enumerate(self.components):
            component.add_evaluations(evaluations, states.modes == mode)
        self.points, _, self.log_probs, _, self.modes = states.select_rows(
            self.rng.permutation(len(rows))[:_CHAIN_COUNT]
        )
        if adds_mode and len(self.components) < _MAX_MAP_COUNT:
            self._add_tail_mode(states)
            move = self.fit_move()
        self.run_exploration(_widen_tails(move, is_exploring=True), _READAPTATION_STEPS)
        return self.fit_move()

    def _add_tail_mode(self, states: State) -> None:
        """Split the mode of the highest-weighted of `states`, giving the part nearer that state to a new mode."""
        worst, indices = states.select_rows(states.log_weights.argmax()), self.target.leading_indices
        parent = self.components[worst.modes]
        centre, covariance = parent.compute_moments(indices)
        normal = np.linalg.solve(covariance, worst.points[indices] - centre)
        boundary = normal @ (worst.points[indices] + centre) / 2
        precision = self.target.approximate_precisions(worst.points[None])[0]
        self.add_mode(Mode(worst.points, float(worst.log_probs), precision), _TAIL_FRACTION * parent.probability)
        is_moved = parent.evaluations.points[:, indices] @ normal > boundary
        self.components[-1].add_evaluations(parent.evaluations, is_moved)
        if np.sum(~is_moved) > _MIN_INITIAL_POINTS + _INITIAL_POINTS_PER_DIMENSION * len(worst.points):
            parent.evaluations = Evaluations(*(array[~is_moved] for array in parent.evaluations))
        is_moved = (self.modes == worst.modes) & (self.points[:, indices] @ normal > boundary)
        self.modes = np.where(is_moved, len(self.components) - 1, self.modes)


def run_warmup(target: Target, modes: list[Mode], rng: np.random.Generator) -> Adaptation:
    """Explore from the first `MAX_MODES` of `modes`, which are in order of decreasing mass."""
    adaptation = Adaptation(target, rng)
    modes = [mode for mode in modes[:MAX_MODES] if mode.log_mass > modes[0].log_mass - _MAX_LOG_MASS_DEFICIT]
    for mode, probability in zip(modes, softmax([mode.log_mass for mode in modes]), strict=True):
        adaptation.add_mode(mode, probability)
    adaptation.initialize_chains()
    for step_count in _ROUND_STEPS:
        adaptation.merge_overlapping_modes()
        adaptation.run_exploration(adaptation.fit_move(is_exploring=True), step_count)
        adaptation.drop_negligible_modes()
    adaptation.merge_overlapping_modes()
    return adaptation


def _widen_tails(move: TransportMove, is_exploring: bool) -> TransportMove:
    tails = np.empty_like(move.mixture.tails)
    tails[:] = _EXPLORING_TAILS if is_exploring else _SAMPLING_TAILS
    tails[:, 0] *= _FIRST_TAIL_FACTOR
    return replace(move, mixture=move.mixture._replace(tails=tails))
