"""The samplers on distributions with analytic solutions."""

import arviz
import numpy as np
import pytest
from scipy import stats

from clusterfit.sampling import moves
from clusterfit.sampling.diagnostics import compute_bulk_ess, compute_diagnostics, compute_tail_ess
from clusterfit.sampling.nested import sample_nested
from clusterfit.sampling.optimization import find_modes
from clusterfit.sampling.sampler import sample, sample_modes
from clusterfit.sampling.target import Target

ESS = 4000
DATA = np.random.default_rng(1).normal(3.0, 2.0, 500)
PRIOR = stats.norm(1.0, 0.5)
PRECISION = 1 / 0.5**2 + len(DATA) / 2.0**2
MEAN_POSTERIOR = stats.norm((1.0 / 0.5**2 + DATA.sum() / 2.0**2) / PRECISION, PRECISION**-0.5)
WIDE, NARROW = stats.multivariate_normal([-5, -5], 0.5), stats.multivariate_normal([6, 4], 0.01)


def compute_binomial_log_prob(points):
    return stats.binom.logpmf(41, 100, points[:, 0])


def compute_mean_log_likelihood(points):
    return -(((DATA.mean() - points[:, 0]) ** 2 + DATA.var()) / 8 + np.log(8 * np.pi) / 2) * len(DATA)


def compute_bimodal_log_prob(points):
    return np.atleast_1d(np.logaddexp(np.log(0.2) + WIDE.logpdf(points), np.log(0.8) + NARROW.logpdf(points)))


MEAN_EVIDENCE = compute_mean_log_likelihood(np.array([[3.0]]))[0] + PRIOR.logpdf(3.0) - MEAN_POSTERIOR.logpdf(3.0)


def is_consistent(draws, exact):
    """Check that the Kolmogorov-Smirnov statistic is below its 0.1% critical value for ESS independent draws."""
    return stats.kstest(draws.ravel(), exact.cdf).statistic < 1.95 / np.sqrt(ESS)


def has_log_evidence(draws, exact):
    log_z, error = draws.log_evidence
    return abs(log_z - exact) < min(0.1, 4 * error + 1e-3)


def drop_proposal_ratio(monkeypatch):
    for name in "transport_latents", "invert_points":
        function = getattr(moves, name)
        monkeypatch.setattr(moves, name, lambda *arguments, f=function: (f(*arguments)[0], np.zeros(len(arguments[1]))))


def test_binomial_posterior_and_evidence_are_exact():
    draws = sample(compute_binomial_log_prob, [0], [1], min_ess=ESS)
    assert draws.converged
    assert is_consistent(draws.points, stats.beta(42, 60))
    assert has_log_evidence(draws, -np.log(101))


def test_binomial_posterior_is_biased_without_the_proposal_ratio(monkeypatch):
    drop_proposal_ratio(monkeypatch)
    assert not is_consistent(sample(compute_binomial_log_prob, [0], [1], min_ess=ESS).points, stats.beta(42, 60))


def test_normal_mean_posterior_and_evidence_are_exact():
    draws = sample(lambda p: compute_mean_log_likelihood(p) + PRIOR.logpdf(p[:, 0]), [-10], [10], min_ess=ESS)
    assert is_consistent(draws.points, MEAN_POSTERIOR)
    assert has_log_evidence(draws, MEAN_EVIDENCE)


def test_correlated_ten_dimensional_gaussian_is_recovered():
    widths, centre = np.geomspace(0.01, 3, 10), np.linspace(-4, 4, 10)
    correlation = 0.9 ** np.abs(np.subtract.outer(range(10), range(10)))
    exact = stats.multivariate_normal(centre, correlation * np.outer(widths, widths))
    draws = sample(lambda p: np.atleast_1d(exact.logpdf(p)), [-30] * 10, [30] * 10, min_ess=ESS)
    points = draws.points.reshape(-1, 10)
    assert draws.converged
    assert all(is_consistent(points[:, k], stats.norm(centre[k], widths[k])) for k in range(10))
    assert np.abs(np.corrcoef(points.T) - correlation).max() < 0.06
    assert has_log_evidence(draws, 0)


def test_separated_modes_have_the_correct_weights():
    draws = sample(compute_bimodal_log_prob, [-10, -10], [10, 10], min_ess=ESS)
    assert draws.converged
    assert np.mean(draws.points[..., 0] > 0, axis=1) == pytest.approx([0.8] * 4, abs=0.04)
    assert has_log_evidence(draws, 0)


def test_curved_ridge_with_a_funnel_is_recovered():
    def compute_log_prob(points):
        x, y, z = points.T
        return stats.norm.logpdf(x) + stats.norm.logpdf(y, x**2, 0.3) + stats.norm.logpdf(z, 0, np.exp(x / 2))

    draws = sample(compute_log_prob, [-8, -5, -60], [8, 60, 60], min_ess=ESS)
    x, y, z = draws.points.T
    assert draws.converged
    assert all(is_consistent(values, stats.norm()) for values in (x, (y - x**2) / 0.3, z / np.exp(x / 2)))
    assert has_log_evidence(draws, 0)


def test_heavy_tails_are_recovered():
    draws = sample(lambda p: stats.t.logpdf(p, 2).sum(axis=1), [-300] * 2, [300] * 2, min_ess=ESS)
    assert draws.converged
    assert np.mean(np.abs(draws.points) > stats.t.ppf(0.99, 2)) == pytest.approx(0.02, abs=0.005)
    assert has_log_evidence(draws, 0)


def test_ring_is_recovered():
    """One triangular map cannot follow it, so the sampler must adapt again."""
    draws = sample(lambda p: stats.norm.logpdf(np.hypot(*p.T), 5, 0.3), [-10, -10], [10, 10], min_ess=1000)
    assert draws.converged
    assert np.histogram(np.arctan2(*draws.points.T), 4)[0] / draws.log_probs.size == pytest.approx([0.25] * 4, abs=0.05)
    assert has_log_evidence(draws, np.log(2 * np.pi * 5))


def test_distribution_with_its_mode_at_a_bound_is_recovered():
    draws = sample(lambda p: -p[:, 0], [0], [40], min_ess=ESS)
    assert is_consistent(draws.points, stats.expon())
    assert draws.converged


def test_seed_determines_the_draws():
    first, again, other = (sample(compute_binomial_log_prob, [0], [1], seed=seed).points[:, :100] for seed in (5, 5, 6))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_reaching_max_steps_reports_non_convergence():
    target = Target.from_log_prob(compute_binomial_log_prob, np.zeros(1), np.ones(1))
    draws = sample_modes(target, find_modes(target, np.array([[0.5]])), np.random.default_rng(0), max_steps=40)
    assert not draws.converged
    assert draws.points.shape == (4, 40, 1)


@pytest.mark.parametrize(("autocorrelation", "chain_offset"), [(0.0, 0.0), (0.9, 0.0), (0.5, 1.0)])
def test_diagnostics_match_arviz(autocorrelation, chain_offset):
    chains = np.random.default_rng(2).standard_normal((4, 2000))
    for step in range(1, 2000):
        chains[:, step] += autocorrelation * chains[:, step - 1]
    chains = np.round(chains + chain_offset * np.arange(4)[:, None], 1)  # with ties, as rejections produce
    assert compute_tail_ess(chains) == pytest.approx(arviz.ess(chains, method="tail", prob=(0.05, 0.95)), rel=0.05)
    assert compute_diagnostics(chains)[1] == pytest.approx(arviz.rhat(chains), abs=1e-3)
    assert compute_bulk_ess(chains) == pytest.approx(arviz.ess(chains), rel=0.05)


def test_nested_sampling_gives_the_exact_evidence():
    draws = sample_nested(compute_mean_log_likelihood, PRIOR.ppf, 1, np.random.default_rng(0))
    log_z, error = draws.log_evidence
    assert log_z == pytest.approx(MEAN_EVIDENCE, abs=min(0.1, 4 * error))
    assert draws.points.mean() == pytest.approx(MEAN_POSTERIOR.mean(), abs=0.15 * MEAN_POSTERIOR.std())


def test_diagnostics_of_stacked_quantities_equal_their_own():
    draws = np.random.default_rng(3).standard_normal((3, 4, 101)).cumsum(axis=2).round()
    assert np.transpose(compute_diagnostics(draws)) == pytest.approx(np.array([*map(compute_diagnostics, draws)]))
