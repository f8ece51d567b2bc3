"""The Metropolis-Hastings acceptance rule, and a random-walk step."""

from typing import Any, NamedTuple

import numpy as np

from clusterfit.arrays import BoolArray, FloatArray
from clusterfit.kernel.deferred import mark_jitable
from clusterfit.sampling.proposals import RandomWalk
from clusterfit.sampling.target import LogProb


class Walk(NamedTuple):
    """The outcome of one random-walk step of every chain.

    Attributes
    ----------
    points : ndarray, shape (n_chains, n_dim)
        The points after the step.
    log_probs : ndarray, shape (n_chains,)
        The log-probability at `points`.
    proposed : ndarray, shape (n_chains, n_dim)
        The proposed points.
    accepted : ndarray of bool, shape (n_chains,)
        Whether each proposal was accepted.
    """

    points: FloatArray
    log_probs: FloatArray
    proposed: FloatArray
    accepted: BoolArray


@mark_jitable
def is_accepted(log_ratio: Any, uniform: Any) -> Any:
    """Accept with probability min(1, R), where R = pi(y) q(x | y) / (pi(x) q(y | x)). A NaN ratio is a rejection."""
    return log_ratio > np.log(uniform)


def walk(
    log_prob: LogProb, points: FloatArray, log_probs: FloatArray, proposal: RandomWalk, rng: np.random.Generator
) -> Walk:
    """Advance every chain by one random-walk Metropolis step.

    The proposal is symmetric, so y is accepted from x with probability min(1, pi(y) / pi(x)).

    Parameters
    ----------
    log_prob : callable
        Maps points (n_chains, n_dim) to ln pi (n_chains,), up to a constant.
    points : ndarray, shape (n_chains, n_dim)
        The current points.
    log_probs : ndarray, shape (n_chains,)
        `log_prob(points)`.
    proposal : RandomWalk
        The distribution of the steps.
    rng : numpy.random.Generator
        The source of the steps and of the acceptance draws.

    Returns
    -------
    Walk
        The named tuple (points, log_probs, proposed, accepted).
    """
    proposed = proposal.propose(points, rng)
    new_log_probs = log_prob(proposed)
    accepted = is_accepted(new_log_probs - log_probs, rng.random(len(points)))
    points, log_probs = np.where(accepted[:, None], proposed, points), np.where(accepted, new_log_probs, log_probs)
    return Walk(points, log_probs, proposed, accepted)
