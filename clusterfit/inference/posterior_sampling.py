"""The sampling stage."""

from collections.abc import Callable
from functools import partial

import numpy as np

from clusterfit.arrays import FloatArray
from clusterfit.inference.estimates import list_diagnosed
from clusterfit.inference.targets import TargetFactory
from clusterfit.model.model import Model
from clusterfit.result.summary import select_monitored
from clusterfit.sampling.nested import sample_nested
from clusterfit.sampling.optimization import Mode
from clusterfit.sampling.sampler import CHAIN_COUNT, Draws, sample_modes
from clusterfit.settings import Settings

_PRIOR_DRAWS_PER_CHAIN = 250
_WORK_BUDGET = 1.2e7  # for each chain, in the unit of `Posterior.work_per_point`


def sample_posterior(
    model: Model,
    modes: list[Mode],
    settings: Settings,
    targets: TargetFactory,
    rng: np.random.Generator,
    report: Callable[[str], object],
    is_reliable: bool,
) -> Draws:
    """Sample until convergence. A step has several moves only if the model `is_reliable`, as far as is known."""
    names = model.space.names
    if settings.sampler == "nested":
        report("nested sampling")
        return sample_nested(model.log_likelihood, model.prior_transform, len(names), rng, settings.min_ess)
    target, monitor = targets.build_target(model), partial(_compute_monitored, model)
    budget = _WORK_BUDGET / model.posterior.work_per_point if is_reliable else 0
    return sample_modes(target, modes, rng, settings.min_ess, settings.max_steps, report, monitor, budget)


def sample_prior(model: Model, rng: np.random.Generator) -> Draws:
    """Draw from the prior, which is the posterior when no cluster is detected."""
    points = model.prior_transform(rng.random((CHAIN_COUNT * _PRIOR_DRAWS_PER_CHAIN, len(model.names))))
    points = points.reshape(CHAIN_COUNT, _PRIOR_DRAWS_PER_CHAIN, -1)
    return Draws(points, model.log_prior(points), False)


def _compute_monitored(model: Model, points: FloatArray) -> list[FloatArray]:
    """Return the draws that the stopping rule covers, in the parameterizations whose diagnostics are reported.

    These are not always the sampled coordinates: under a prior on E(B-V), A_V also varies with R_V.
    """
    draws = model.parameters(points)
    return [draws[name] for name in select_monitored(list_diagnosed(model.space, draws))]
