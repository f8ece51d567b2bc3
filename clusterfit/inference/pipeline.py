"""A fit, from the catalog to the result, as one sequence of stages."""

import time
from collections.abc import Callable

import numpy as np

from clusterfit.catalog.catalog import Catalog
from clusterfit.grids.grid import Grid
from clusterfit.inference.confirmation import confirm_photometrically
from clusterfit.inference.conflicts import Solution, search_default_model
from clusterfit.inference.explanations import ModelComparison, compare_explanations
from clusterfit.inference.mode_search import search_modes
from clusterfit.inference.posterior_sampling import sample_posterior, sample_prior
from clusterfit.inference.revision import mask_late_dwarf_colours, reclassify_filled_field
from clusterfit.inference.summarizing import summarize_fit
from clusterfit.inference.targets import TargetFactory
from clusterfit.membership.assessment import assess_membership
from clusterfit.membership.result import MembershipResult
from clusterfit.model.building import compose_model
from clusterfit.model.model import Model
from clusterfit.result.fit import Fit
from clusterfit.settings import Settings


def run_pipeline(
    name: str,
    catalog: Catalog,
    control: Catalog | None,
    grid: Grid,
    settings: Settings,
    threads: int,
    report: Callable[[str], object],
) -> Fit:
    """Run every stage, and pass each one's name to `report`. No stage writes a file or depends on `threads`."""
    rng, targets = np.random.default_rng(settings.seed), TargetFactory(threads)

    report("finding the cluster")
    membership = assess_membership(catalog, settings, control)
    model = compose_model(membership, grid, settings)
    model.log_prob(model.start)  # loads the kernel before the timer starts
    cpu_start, wall_start = time.process_time(), time.perf_counter()

    if membership.is_detected:
        report("searching")
        (model, modes), default, membership = optimize_model(model, membership, settings, targets, rng)
        membership = confirm_photometrically(membership, default[0] if default else model)

    if membership.is_detected:
        comparison = compare_explanations((model, modes), default, targets, rng)
        chains = sample_posterior(model, modes, settings, targets, rng, report, is_reliable=not comparison.failures)
    else:
        comparison, chains = ModelComparison(), sample_prior(model, rng)
    timing = {
        "sampling_cpu_s": time.process_time() - cpu_start,
        "sampling_wall_s": time.perf_counter() - wall_start,
        "evaluations": targets.evaluation_count,
    }

    report("summarising")
    return summarize_fit(name, catalog, settings, model, membership, comparison, chains, timing, rng)


def optimize_model(
    model: Model, membership: MembershipResult, settings: Settings, targets: TargetFactory, rng: np.random.Generator
) -> tuple[Solution, Solution | None, MembershipResult]:
    """Find the posterior's modes; and again, if the first solution revises the membership or the usable colours.

    Also return any solution with the default priors, since the catalog's type must not depend on the user's.
    """
    model, modes = search_modes(model, targets, rng)
    default = search_default_model(model, membership, settings, targets, rng)
    reference, reference_modes = default or (model, modes)
    # In a raw field, a mode with no members can hold more probability than the highest one.
    revised = reclassify_filled_field(membership, reference.with_best_point(reference_modes[0].point), settings)
    revised = mask_late_dwarf_colours(revised, model)
    if revised is not membership:
        model, modes = search_modes(compose_model(revised, model.grid, settings), targets, rng, previous=model)
        default = search_default_model(model, revised, settings, targets, rng)
    return (model, modes), default, revised
