"""The stage that compares the best fit with other explanations of the same stars."""

from typing import NamedTuple

import numpy as np
from scipy.special import logit

from clusterfit.inference.conflicts import Solution, check_parallax, check_priors
from clusterfit.inference.fit_warnings import FitWarning
from clusterfit.inference.single_population import check_single_population, compute_single_population_probability
from clusterfit.inference.targets import TargetFactory


class ModelComparison(NamedTuple):
    """A failure for each explanation that is preferred to the fit's, and the probability of one coeval population."""

    failures: tuple[FitWarning, ...] = ()
    p_single_population: float | None = None


def compare_explanations(
    solution: Solution, default: Solution | None, targets: TargetFactory, rng: np.random.Generator
) -> ModelComparison:
    """Judge the user's priors against any `default` solution, and the stars under the default priors."""
    model, modes = default or solution
    probability = compute_single_population_probability(model, modes)
    multiple_log_odds = -np.inf if probability is None else -logit(probability)
    failures = (
        *check_parallax(model, modes, multiple_log_odds, targets, rng),
        *(check_priors(*solution, *default) if default else []),
        *check_single_population(probability),
    )
    return ModelComparison(failures, probability)
