"""Transport maps, and the move in them, on targets from which exact draws are known."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from clusterfit.sampling import moves
from clusterfit.sampling.moves import TransportMove
from clusterfit.sampling.optimization import find_modes
from clusterfit.sampling.score_matching import Evaluations, fit_transport_map
from clusterfit.sampling.target import Target
from clusterfit.sampling.transport import compute_log_density, invert_points, mix_maps, transport_latents
from clusterfit.sampling.warmup import run_warmup

COUNT = 4000
MARGINALS = [stats.gamma(1.5), stats.norm(1, 2), stats.norm(0, 1)]
LOWER, UPPER = np.array([0.0, -20, -20]), np.array([30.0, 20, 20])


def build_target(log_prob, lower=LOWER, upper=UPPER):
    """The last coordinate is in the maps' Gaussian block."""
    return replace(Target.from_log_prob(log_prob, lower, upper), leading_indices=[0], nonlinear_indices=[1])


def build_independent_target(marginals):
    return build_target(lambda p: sum(m.logpdf(x + 1e-9) for m, x in zip(marginals, p.T, strict=True)))


def draw_points(marginals, count, rng):
    return np.column_stack([marginal.rvs(count, rng) for marginal in marginals]).clip(LOWER, UPPER)


def fit_map(target, points):
    return fit_transport_map(target, Evaluations(points, *target.value_and_gradient(points)), np.ones(len(points)))


@pytest.fixture(scope="module")
def inaccurate_move():
    """Both maps are offset from the target and too narrow, and their weights are wrong."""
    rng, maps = np.random.default_rng(0), []
    for shape, mean in (1.2, -0.5), (3.0, 2.0):
        marginals = [stats.gamma(shape, scale=0.7), stats.norm(mean, 1.3), stats.norm(mean / 4, 0.7)]
        maps.append(fit_map(build_independent_target(marginals), draw_points(marginals, 300, rng)))
    weights = np.array([0.2, 0.8])
    return TransportMove(mix_maps(maps, weights), weights, log_evidence=0.0, leading_count=1)


def test_inverse_recovers_the_latents_and_the_density(inaccurate_move):
    rng = np.random.default_rng(1)
    latents, modes = 1.4 * rng.standard_normal((500, 3)).clip(-3, 3), rng.integers(2, size=500)
    points, log_densities = transport_latents(inaccurate_move.mixture, modes, latents)
    recovered, recovered_log_densities = invert_points(inaccurate_move.mixture, modes, points)
    np.testing.assert_allclose(recovered, latents, atol=1e-5)
    np.testing.assert_allclose(recovered_log_densities, log_densities, atol=1e-4)


def test_fitted_map_has_the_density_of_its_jacobian_and_of_a_curved_target():
    def compute_log_prob(points):
        x, y, z = points.T
        return stats.norm.logpdf(x) + stats.norm.logpdf(y, x) + stats.norm.logpdf(z, x * y, np.exp(x / 5))

    rng = np.random.default_rng(2)
    x, noise = rng.standard_normal(800), rng.standard_normal((2, 800))
    points = np.column_stack([x, x + noise[0], x * (x + noise[0]) + np.exp(x / 5) * noise[1]])
    mixture = mix_maps([fit_map(build_target(compute_log_prob, np.full(3, -40.0), np.full(3, 40.0)), points)], [1.0])
    assert np.std(compute_log_prob(points) - compute_log_density(mixture, points)) < 0.3
    for latent in rng.standard_normal((20, 3)):
        mapped, log_densities = transport_latents(mixture, np.zeros(4, np.intp), latent + 1e-3 * np.eye(4, 3, -1))
        log_jacobian = np.linalg.slogdet((mapped[1:] - mapped[0]) / 1e-3)[1]
        assert log_densities[0] == pytest.approx(stats.norm.logpdf(latent).sum() - log_jacobian, abs=0.01)


def count_inconsistent_marginals(move, step_count):
    """Start from exact draws, and count the marginals that fail a Kolmogorov-Smirnov test at 0.1% afterwards."""
    target, rng = build_independent_target(MARGINALS), np.random.default_rng(3)
    start = draw_points(MARGINALS, COUNT, rng)
    first_map = type(move.mixture)(*(array[:1] for array in move.mixture))
    responsibilities = np.exp(compute_log_density(first_map, start) - compute_log_density(move.mixture, start))
    state = move.build_state(start, target.log_prob(start), (rng.random(COUNT) > responsibilities).astype(np.intp))
    end = move.run_chains(target.log_prob, state, step_count, rng).points[-1]
    assert (end != start).any(axis=1).mean() > 0.9
    return sum(stats.kstest(x, marginal.cdf).pvalue < 1e-3 for x, marginal in zip(end.T, MARGINALS, strict=True))


@pytest.mark.parametrize("log_evidence", [20.0, -3.0, -20.0], ids=["global", "mixed", "local"])
def test_move_preserves_the_target_despite_inaccurate_maps(inaccurate_move, log_evidence):
    assert count_inconsistent_marginals(replace(inaccurate_move, log_evidence=log_evidence), 40) == 0


def test_move_is_biased_if_the_choice_of_its_kind_is_left_out_of_the_ratio(inaccurate_move, monkeypatch):
    rotate_latents = moves._rotate_latents

    def report_all_as_global(*arguments):
        modes, is_local = rotate_latents(*arguments)
        return modes, np.zeros_like(is_local)

    monkeypatch.setattr(moves, "_rotate_latents", report_all_as_global)
    assert count_inconsistent_marginals(replace(inaccurate_move, log_evidence=-3.0), 40) > 0


def test_readaptation_adds_a_mode_where_the_maps_miss_states():
    wide, narrow = stats.multivariate_normal([-5, -5], 0.5), stats.multivariate_normal([6, 4], 0.1)
    rng, bounds = np.random.default_rng(0), (np.full(2, -10.0), np.full(2, 10.0))
    target = Target.from_log_prob(lambda p: np.logaddexp(wide.logpdf(p), narrow.logpdf(p)), *bounds)
    adaptation = run_warmup(target, find_modes(target, np.array([[-5.0, -5]])), rng)
    move, points = adaptation.fit_move(), np.vstack([wide.rvs(300, rng), narrow.rvs(100, rng)])
    history = move.build_state(points, target.log_prob(points), np.zeros(400, np.intp)).select_rows(np.newaxis)
    move = adaptation.readapt_maps(move, history, adds_mode=True)
    modes = rng.choice(len(move.mode_weights), 1000, p=move.mode_weights)
    proposed = transport_latents(move.mixture, modes, rng.standard_normal((1000, 2)))[0]
    assert all(np.mean(np.linalg.norm(proposed - peak.mean, axis=1) < 2) > 0.2 for peak in (wide, narrow))
