"""From Monte Carlo to a star cluster in five steps. docs/tutorial.md explains each."""

import argparse
from itertools import pairwise
from pathlib import Path

import numpy as np
from matplotlib.animation import PillowWriter
from scipy import stats

import clusterfit
from clusterfit.arrays import FloatArray
from clusterfit.bundled import example_catalog
from clusterfit.plotting.layout.panels import FigureOptions, PanelLayout, get_figure
from clusterfit.plotting.layout.style import BLACK, BLUE, GREY, SKY_BLUE, VERMILION
from clusterfit.sampling.metropolis import Walk, walk
from clusterfit.sampling.proposals import RandomWalk
from clusterfit.sampling.sampler import sample

WIDTH_IN, LAYOUT, DPI = 4.2, PanelLayout(1.7), 130


def estimate_integral(output_directory: Path, rng: np.random.Generator) -> None:
    """Estimate the integral of x^3 from 0 to 1 as the mean of x^3 at random points."""
    values = rng.uniform(0, 1, 100_000) ** 3
    counts = np.arange(1, len(values) + 1)
    estimates, errors = values.cumsum() / counts, values.std() / np.sqrt(counts)
    print(f"1. Integral of x^3: {estimates[-1]:.4f} +/- {errors[-1]:.4f} (exact: 0.2500)")

    with FigureOptions().create_panels(WIDTH_IN, LAYOUT) as (ax,):
        ax.fill_between(counts, 0.25 - errors, 0.25 + errors, color=SKY_BLUE, alpha=0.4, lw=0, label="Exact ± 1σ")
        ax.plot(counts, estimates, color=BLACK, label="Estimate")
        ax.set(xscale="log", xlim=(10, 1e5), ylim=(0.1, 0.4), xlabel="Random points", ylabel="Integral of $x^3$")
        ax.legend()
    get_figure(ax).savefig(output_directory / "tutorial_integral.png", dpi=DPI)


def simulate_two_state_chain(output_directory: Path, rng: np.random.Generator) -> None:
    """Show that a Markov chain's distribution becomes independent of its initial state."""
    transitions = np.array([[0.9, 0.1], [0.4, 0.6]])
    probabilities = np.array([np.linalg.matrix_power(transitions, steps) for steps in range(21)])  # [step, start, end]
    states = [1]
    for draw in rng.random(20_000):
        states.append(int(draw < transitions[states[-1], 1]))
    stationary = probabilities[-1, 1]
    print(
        f"2. Probabilities after 20 steps: {stationary[0]:.4f} and {stationary[1]:.4f}; "
        f"one long walk spent {1 - np.mean(states):.4f} of its time in A"
    )

    with FigureOptions().create_panels(WIDTH_IN, LAYOUT) as (ax,):
        ax.axhline(0.8, color=GREY, lw=0.6)
        ax.plot(probabilities[:11, 0, 0], "o-", ms=3, color=BLUE, label="Starting in A")
        ax.plot(probabilities[:11, 1, 0], "s--", ms=3, color=VERMILION, label="Starting in B")
        ax.set(xlabel="Step", ylabel="Probability of being in A")
        ax.legend()
    get_figure(ax).savefig(output_directory / "tutorial_chain.png", dpi=DPI)


def sample_coin_bias(output_directory: Path) -> None:
    """Sample the probability of heads, given 41 heads in 100 tosses and a uniform prior."""

    def compute_log_prob(points: FloatArray) -> FloatArray:
        return stats.binom.logpmf(41, 100, points[:, 0])

    draws, exact = sample(compute_log_prob, lower=[0], upper=[1], min_ess=10_000).points.ravel(), stats.beta(42, 60)
    print(
        f"3. Probability of heads: {draws.mean():.4f} +/- {draws.std():.4f} "
        f"(exact: {exact.mean():.4f} +/- {exact.std():.4f})"
    )

    with FigureOptions().create_panels(WIDTH_IN, LAYOUT) as (ax,):
        p_heads = np.linspace(0.2, 0.65, 200)
        ax.hist(draws, 30, density=True, color=SKY_BLUE, label="Draws")
        ax.plot(p_heads, exact.pdf(p_heads), color=BLACK, label="Beta(42, 60)")
        ax.set(xlabel="Probability of heads", ylabel="Posterior density")
        ax.legend()
    get_figure(ax).savefig(output_directory / "tutorial_coin.png", dpi=DPI)


def sample_normal_mean(output_directory: Path, rng: np.random.Generator) -> None:
    """Sample the mean of 500 unit-variance normal draws, with a prior of 0 +/- 1, one Metropolis step at a time."""
    data = rng.normal(0.5, 1, 500)

    def compute_log_prob(means: FloatArray) -> FloatArray:
        return -0.5 * ((data - means) ** 2).sum(axis=1) - 0.5 * means[:, 0] ** 2

    exact = stats.norm(data.sum() / (len(data) + 1), (len(data) + 1) ** -0.5)
    start, proposal = np.array([[exact.mean() - 0.22]]), RandomWalk(np.full((1, 1, 1), 0.1))
    steps = [Walk(start, compute_log_prob(start), start, np.ones(1, bool))]
    for _ in range(10_000):
        steps.append(walk(compute_log_prob, steps[-1].points, steps[-1].log_probs, proposal, rng))
    path = np.ravel([step.points for step in steps])
    draws = path[200:]
    print(
        f"4. Mean: {draws.mean():.4f} +/- {draws.std():.4f} "
        f"(exact: {exact.mean():.4f} +/- {exact.std():.4f}); "
        f"{np.mean(np.diff(path) != 0):.0%} of proposals accepted"
    )

    means = exact.mean() + np.linspace(-0.3, 0.3, 200)
    with FigureOptions().create_panels(WIDTH_IN, LAYOUT) as (ax,):
        ax.hist(draws, 40, density=True, color=SKY_BLUE, label="Draws")
        ax.plot(means, exact.pdf(means), color=BLACK, label="Exact posterior")
        ax.set(xlabel="Mean", ylabel="Posterior density")
        ax.legend()
    get_figure(ax).savefig(output_directory / "tutorial_mean.png", dpi=DPI)
    save_walk_animation(steps[:31], means, exact.pdf(means), output_directory / "tutorial_walk.gif")


def save_walk_animation(steps: list[Walk], means: FloatArray, density: FloatArray, path: Path) -> None:
    """Animate the proposals, with the chain's trace running downwards under the posterior."""
    with FigureOptions().create_panels(WIDTH_IN, PanelLayout(1.1, rows=2, top=0.22)) as (density_ax, trace_ax):
        density_ax.plot(means, density, color=BLACK)
        density_ax.set(xlim=means[[0, -1]], xticklabels=[], ylabel="Posterior density")
        trace_ax.set(xlim=means[[0, -1]], ylim=(len(steps), -1), xlabel="Mean", ylabel="Step")
        (current_marker,), (proposal_marker,) = (
            density_ax.plot([], "o", color=BLACK, ms=4),
            density_ax.plot([], ms=6, ls="none"),
        )
        writer = PillowWriter(fps=2)
        with writer.saving(get_figure(density_ax), path, dpi=110):
            for number, (before, after) in enumerate(pairwise(steps), 1):
                old, new, proposed = before.points.item(), after.points.item(), after.proposed.item()
                outcome, colour, marker = ("accepted", BLUE, "o") if new == proposed else ("rejected", VERMILION, "x")
                current_marker.set_data([old], np.interp([old], means, density))
                proposal_marker.set(
                    data=([proposed], np.interp([proposed], means, density)), color=colour, marker=marker
                )
                density_ax.set_title(f"Proposal {number}: {outcome}", color=colour)
                trace_ax.plot([old, new], [number - 1, number], color=GREY, lw=0.7, zorder=1)
                trace_ax.plot(proposed, number, marker, color=colour, ms=3)
                writer.grab_frame()


def fit_cluster(output_directory: Path, catalog: Path | None) -> None:
    """Apply the same sampler to a cluster's colours and magnitudes."""
    if catalog:
        print(f"5. Fitting {catalog}")
    else:
        print("5. No --catalog: fitting the bundled example, which is simulated, not the real NGC 2168")
    result = clusterfit.fit(catalog or example_catalog(), bands="J,Ks")
    print(result)
    result.plot_cmd().savefig(output_directory / "tutorial_cmd.png", dpi=DPI)
    result.plot_corner().savefig(output_directory / "tutorial_corner.png", dpi=DPI)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--catalog", type=Path, help="NGC 2168's members, with J and Ks")
    parser.add_argument(
        "--out",
        dest="output_directory",
        metavar="DIR",
        type=Path,
        default=Path("out_tutorial"),
        help="the directory for the figures",
    )
    options, rng = parser.parse_args(arguments), np.random.default_rng(1)
    options.output_directory.mkdir(parents=True, exist_ok=True)
    estimate_integral(options.output_directory, rng)
    simulate_two_state_chain(options.output_directory, rng)
    sample_coin_bias(options.output_directory)
    sample_normal_mean(options.output_directory, rng)
    try:
        fit_cluster(options.output_directory, options.catalog)
    except clusterfit.InputError as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
