"""The evidence from posterior draws, by bridge sampling (Meng & Wong 1996, Statistica Sinica 6, 831)."""

import numpy as np
from scipy.special import expit

from clusterfit.arrays import FloatArray
from clusterfit.sampling.diagnostics import compute_bulk_ess
from clusterfit.sampling.moves import TransportMove
from clusterfit.sampling.target import LogProb

_PROPOSALS_PER_DRAW, _MAX_PROPOSALS = 0.05, 2000  # each costs an evaluation of the target
_MIN_PROPOSALS = 80
_ITERATION_COUNT = 12  # of the fixed-point equation for ln Z


def estimate_log_evidence(
    log_prob: LogProb, move: TransportMove, log_weights: FloatArray, rng: np.random.Generator
) -> tuple[float, float]:
    """Estimate ln Z and its standard error, from the draws' `log_weights` (n_chains, n_steps) under `move`.

    The proposal distribution is the move's mixture, which was fitted to other draws.
    """
    proposal_count = int(np.clip(_PROPOSALS_PER_DRAW * log_weights.size, _MIN_PROPOSALS, _MAX_PROPOSALS))
    proposal_log_weights = move.draw_log_weights(log_prob, proposal_count, rng)
    log_z = float(np.median(log_weights))
    for _ in range(_ITERATION_COUNT):
        proposal_terms, draw_terms = expit(proposal_log_weights - log_z) + 1e-30, expit(log_z - log_weights) + 1e-30
        log_z += float(np.log(proposal_terms.mean() / draw_terms.mean()))
    sizes = proposal_count, compute_bulk_ess(draw_terms)
    variance = sum(x.var() / x.mean() ** 2 / n for x, n in zip((proposal_terms, draw_terms), sizes, strict=True))
    return move.log_evidence + log_z, float(np.sqrt(variance))
