"""The sampler's pipeline: find the modes, warm up, freeze the move, and run four chains until they converge."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from clusterfit.arrays import FloatArray
from clusterfit.sampling import MAX_RHAT, MAX_STEPS, MIN_ESS
from clusterfit.sampling.diagnostics import compute_diagnostics, compute_tail_ess
from clusterfit.sampling.evidence import estimate_log_evidence
from clusterfit.sampling.moves import State
from clusterfit.sampling.optimization import Mode, draw_global_starts, find_modes
from clusterfit.sampling.target import LogProb, Target
from clusterfit.sampling.warmup import run_warmup

CHAIN_COUNT = 4  # Vehtari et al. 2021
PROPOSALS = ("transport",)  # the moves' names in a saved summary
_MIN_TAIL_ESS_FRACTION = 0.625  # of `min_ess`
_BURN_IN_MOVES = 8  # before each run
# Moves of each chain before the first convergence check. With fewer, R-hat is rarely below its limit.
_FIRST_BATCH_MOVES, _FIRST_BATCH_MOVES_PER_ESS = 150, 0.5
_BATCH_DIVISOR = 7  # each later batch extends the chains by this fraction
_MAX_MOVES_PER_STEP = 4
# A run is discarded if it would need this many first batches to reach twice `min_ess`. Each discard raises the limit.
_MAX_BATCHES, _MAX_BATCHES_GROWTH = 6.5, 1.5
# After a discard, or this many first batches, so is a run with this fraction of high ln(w / Z); a few times at most.
_IRREGULAR_BATCHES, _MAX_HIGH_WEIGHT_FRACTION, _HIGH_LOG_WEIGHT, _MAX_COVERAGE_DISCARDS = 1.6, 0.02, 3.0, 3


@dataclass(frozen=True)
class Draws:
    """Draws from a distribution, without the warm-up.

    Attributes
    ----------
    points : ndarray, shape (n_chains, n_steps, n_dim)
        The draws.
    log_probs : ndarray, shape (n_chains, n_steps)
        The log-probability of each draw.
    converged : bool
        Whether the stopping rule was met before the limit on steps.
    log_evidence : tuple of (float, float) or None
        The natural logarithm of the integral of the unnormalized density, and its standard error. None if the
        Metropolis-Hastings chains did not converge.
    """

    points: FloatArray
    log_probs: FloatArray
    converged: bool
    log_evidence: tuple[float, float] | None = None


def sample(
    log_prob: LogProb, lower: Sequence[float], upper: Sequence[float], seed: int = 0, min_ess: int = MIN_ESS
) -> Draws:
    """Sample a bounded distribution by Metropolis-Hastings, and estimate its evidence.

    A global search finds the modes, and a warm-up fits a transport map to each. Four chains then run until every
    coordinate has R-hat below 1.01 and a bulk effective sample size of `min_ess`, or for 6,000 steps each.

    Parameters
    ----------
    log_prob : callable
        Maps points (n_points, n_dim) to log-probabilities (n_points,), up to a constant. It is called only within the
        bounds, and NaN counts as -inf. Its gradient is taken by finite differences.
    lower, upper : sequence of float, length n_dim
        The finite bounds of each coordinate.
    seed : int, default 0
        The random seed, which determines the draws.
    min_ess : int, default 400
        The bulk effective sample size that each coordinate must reach.

    Returns
    -------
    Draws
        The draws, (4, n_steps, n_dim), with their log-probabilities, convergence flag and log evidence.

    Raises
    ------
    ValueError
        If `log_prob` is not finite at any point of the global search.

    Examples
    --------
    >>> draws = sample(lambda points: -0.5 * points[:, 0] ** 2, lower=[-10], upper=[10])
    >>> draws.converged
    True
    """
    target = Target.from_log_prob(log_prob, np.asarray(lower, float), np.asarray(upper, float))
    rng = np.random.default_rng(seed)
    return sample_modes(target, find_modes(target, draw_global_starts(target, rng)), rng, min_ess)


def sample_modes(
    target: Target,
    modes: list[Mode],
    rng: np.random.Generator,
    min_ess: int = MIN_ESS,
    max_steps: int = MAX_STEPS,
    report: Callable[[str], object] = lambda stage: None,
    compute_monitored: Callable[[FloatArray], list[FloatArray]] | None = None,
    move_budget: float = math.inf,
) -> Draws:
    """Warm up from known modes, and sample until the monitored quantities converge.

    A run that mixes too slowly is used to refit the maps and then discarded, so the returned draws always come from
    one fixed transition kernel.

    Parameters
    ----------
    target : Target
    modes : list of Mode
        In order of decreasing mass, as `find_modes` returns them.
    rng : numpy.random.Generator
    min_ess : int
        The bulk effective sample size that each monitored quantity must reach, with R-hat below `MAX_RHAT`.
        Its tail effective sample size must reach 5/8 of it.
    max_steps : int
        The limit on each chain's steps, including discarded runs. A step is one move, or up to four where
        this limit would otherwise leave too few.
    report : callable
        Receives a progress message at each stage.
    compute_monitored : callable, optional
        Maps points (n_chains, n_steps, n_dim) to the monitored quantities, each (n_chains, n_steps). By default they
        are the target's leading coordinates.
    move_budget : float
        Steps are given more than one move only as far as `max_steps` of them would take no more moves than this.

    Returns
    -------
    Draws
    """
    report("warming up")
    adaptation = run_warmup(target, modes, rng)
    move, remaining_steps, max_batches = adaptation.fit_move(), max_steps, _MAX_BATCHES
    first_moves, discard_count = _FIRST_BATCH_MOVES + _FIRST_BATCH_MOVES_PER_ESS * min_ess, 0
    max_moves_per_step = min(max(move_budget / max_steps, 1), _MAX_MOVES_PER_STEP)
    while True:
        moves_per_step = int(min(np.ceil(max_batches * first_moves / remaining_steps), max_moves_per_step))
        first_steps = int(first_moves / moves_per_step)
        state = adaptation.build_state(move).select_rows(slice(CHAIN_COUNT))
        state = move.run_chains(target.log_prob, state, _BURN_IN_MOVES, rng).select_rows(-1)
        history = move.run_chains(target.log_prob, state, min(first_steps, remaining_steps), rng, moves_per_step)
        while True:
            points, step_count = np.ascontiguousarray(history.points.swapaxes(0, 1)), len(history.modes)
            monitored = compute_monitored(points) if compute_monitored else points.T[target.leading_indices].mT
            ess, has_converged = _check_convergence(np.array(monitored), min_ess)
            report(f"sampling: {ess:.0f} of {min_ess} effective samples")
            can_restart = step_count < remaining_steps / 3
            is_irregular = discard_count > 0 or step_count > _IRREGULAR_BATCHES * first_steps
            if can_restart and is_irregular and discard_count <= _MAX_COVERAGE_DISCARDS and _is_underrated(history):
                break
            if has_converged:
                log_evidence = estimate_log_evidence(target.log_prob, move, history.log_weights.T, rng)
                return Draws(points, history.log_probs.T.copy(), True, log_evidence)
            if step_count == remaining_steps:
                return Draws(points, history.log_probs.T.copy(), converged=False)
            if can_restart and step_count * max(2 * max(min_ess, MIN_ESS) / ess, 1) > max_batches * first_steps:
                break
            batch_size = min(max(step_count // _BATCH_DIVISOR, 1), remaining_steps - step_count)
            batch = move.run_chains(target.log_prob, history.select_rows(-1), batch_size, rng, moves_per_step)
            history = State(*map(np.concatenate, zip(history, batch, strict=True)))
        move = adaptation.readapt_maps(move, history, adds_mode=discard_count > 0)
        remaining_steps, max_batches = remaining_steps - step_count, max_batches * _MAX_BATCHES_GROWTH
        discard_count += 1


def _check_convergence(monitored: FloatArray, min_ess: int) -> tuple[float, bool]:
    """Return the smallest bulk ESS of `monitored` (n_quantities, n_chains, n_steps), and whether the rule is met."""
    ess, rhat = compute_diagnostics(monitored)
    has_mixed = ess.min() >= min_ess and rhat.max() < MAX_RHAT
    return ess.min(), bool(has_mixed and compute_tail_ess(monitored).min() >= _MIN_TAIL_ESS_FRACTION * min_ess)


def _is_underrated(history: State) -> bool:
    """Whether the maps leave out part of the target.

    All chains share the maps, so R-hat cannot reveal a region that they rarely propose. Its edges have high weights.
    """
    return bool(np.mean(history.log_weights > _HIGH_LOG_WEIGHT) > _MAX_HIGH_WEIGHT_FRACTION)
