"""The last stage: from posterior draws to a Fit."""

from collections import Counter
from dataclasses import asdict
from typing import Any

import numpy as np

from clusterfit.arrays import FloatArray
from clusterfit.catalog.catalog import Catalog
from clusterfit.grids.loading import list_grid_notes
from clusterfit.inference import fit_warnings, per_star
from clusterfit.inference.classification import classify_stars
from clusterfit.inference.estimates import compute_estimate, compute_estimates, inherit_prior_fraction
from clusterfit.inference.explanations import ModelComparison
from clusterfit.inference.failures import detect_failures
from clusterfit.inference.mass.measurement import measure_masses
from clusterfit.inference.mass.recalibration import recalibrate_membership
from clusterfit.inference.plot_data import collect_cluster_arrays, collect_field_arrays
from clusterfit.inference.predictive import run_predictive_check
from clusterfit.inference.star_table import make_star_table
from clusterfit.inference.structure_and_motion import estimate_structure_and_motion, update_structure_summary
from clusterfit.inference.white_dwarf_age import draw_white_dwarf_ages
from clusterfit.membership.result import MembershipResult
from clusterfit.model.correction_prior import load_correction_prior
from clusterfit.model.likelihood.population import Population
from clusterfit.model.model import Model
from clusterfit.order_statistics import compute_median, compute_quantiles
from clusterfit.photometry.extinction import DEFAULT_RV
from clusterfit.result.fit import Fit
from clusterfit.result.summary import (
    MAIN_PARAMETERS,
    WHITE_DWARF_AGE,
    Corrections,
    Cut,
    Evidence,
    GridSummary,
    Procedure,
    Summary,
)
from clusterfit.sampling.sampler import PROPOSALS, Draws
from clusterfit.settings import Settings

_POPULATION_COUNT = 40  # posterior draws for the isochrone's credible band
_STAR_STRIDE, _CHECK_STRIDE = 2, 8  # among those draws: for the stars' properties, and for the predictive check
_MAX_STAR_EVALUATIONS = 2_000_000  # stars times draws, beyond which the first stride grows to the second
_MASS_STRIDE = 4  # among those draws, for the mass function
# Of cluster_mass. The second is approximate: unobserved stars add to the mass and lower the mean mass.
_MASS_EXPONENTS = {"jacobi_radius_pc": 1 / 3, "relaxation_time_myr": 1.0}
_MIN_CUT_PROBABILITY, _MIN_CUT_LOSS = 0.5, 3  # for a cut to be reported; the loss is in stars


def summarize_fit(
    name: str,
    catalog: Catalog,
    settings: Settings,
    model: Model,
    membership: MembershipResult,
    comparison: ModelComparison,
    chains: Draws,
    timing: dict[str, float],
    rng: np.random.Generator,
) -> Fit:
    space, sample, is_detected = model.space, membership.sample, membership.is_detected
    draws, total_draws = model.parameters(chains.points), model.parameters(space.draw_true_values(chains.points, rng))
    plot_data = collect_field_arrays(model, membership)
    statistics: dict[str, Any] = {}
    class_names: list[str] = []
    if is_detected:
        points = chains.points.reshape(-1, len(space.free))
        point = _select_representative_point(model, points, chains.log_probs.ravel())
        subset = points[np.linspace(0, len(points) - 1, _POPULATION_COUNT, dtype=int)]
        best, populations = model.compute_population(point), [model.compute_population(p) for p in subset]
        properties = per_star.infer_star_properties(populations[:: _choose_star_stride(model)])
        weighted_count = float(model.components.weights @ properties["p_member"])
        p_member = _select_counting_probabilities(model, membership, properties["p_member"])
        isochrones = subset[::_MASS_STRIDE], populations[::_MASS_STRIDE]
        second_stage = measure_masses(model, points, (point, best), isochrones, p_member, rng.spawn(1)[0])
        measured = {key: values.reshape(chains.log_probs.shape) for key, values in second_stage.draws.items()}
        draws, total_draws = draws | measured, total_draws | measured
        estimates = compute_estimates(space, draws, total_draws, has_chains=True) | second_stage.estimates
        check = run_predictive_check(model, populations[::_CHECK_STRIDE], properties["p_isochrone"], rng)
        statistics = {
            "weighted_members": weighted_count,
            "turn_off_stars": per_star.count_turn_off_stars(properties, best),
            "predictive_check": asdict(check),
            "z_prior_share": None if estimates["mh"].fixed else estimates["mh"].prior_fraction,
            "p_single_population": comparison.p_single_population,
            "model_errors": {
                p.name: float(p.systematic_error(estimates[p.name].median)) for p in space.free if p.systematic_error
            },
            "corrections": _summarize_corrections(model, best),
            "cuts": _summarize_cuts(model, populations, weighted_count),
            "mass_function": second_stage.mass_function,
            "binaries": second_stage.binaries,
        }
        if chains.log_evidence:
            log_z, error = chains.log_evidence
            error = float(np.hypot(error, _estimate_discretization_error(model, subset[::_STAR_STRIDE])))
            statistics["evidence"] = Evidence(log_z, error, model.compute_fingerprints())
        on_isochrone_count = float(properties["p_isochrone"].sum())
        warnings = detect_failures(model, membership, comparison.failures, points, check, on_isochrone_count)
        warnings += [] if chains.converged else [fit_warnings.report_non_convergence(estimates, settings)]
        warnings += fit_warnings.check_posterior(
            space, draws, statistics["turn_off_stars"], statistics["z_prior_share"]
        )
        warnings += [fit_warnings.FitWarning(*warning) for warning in membership.warnings.items()]
        warnings += fit_warnings.check_goodness_of_fit(check, membership.expects_field_stars)
        plot_data |= collect_cluster_arrays(model, point, best, populations)
        reddening, medians = plot_data["reddening"], {key: estimate.median for key, estimate in estimates.items()}
        properties |= per_star.infer_physical_properties(model, point, best, membership.modulus_offsets, reddening)
        properties, class_names = classify_stars(model, point, best, properties)
        statistics["n_members"] = float(properties["p_member"].sum())
        estimates["n_members"] = per_star.estimate_member_count(properties["p_member"])
        statistics["class_counts"] = dict(Counter(properties["class"].tolist()))
        ages = draw_white_dwarf_ages(model, medians, properties["p_white_dwarf"], reddening, estimates["av"].err, rng)
        if ages is not None:
            estimates[WHITE_DWARF_AGE] = compute_estimate(ages)
        masses = second_stage.masses
        estimates |= estimate_structure_and_motion(
            membership, properties, draws, total_draws, masses.cluster, masses.per_system, rng
        )
        for key in estimates.keys() & _MASS_EXPONENTS:
            estimates[key] = inherit_prior_fraction(estimates[key], estimates["cluster_mass"], _MASS_EXPONENTS[key])
    else:
        estimates = compute_estimates(space, draws, total_draws, has_chains=False)
        warnings = [fit_warnings.report_non_detection(membership.non_detection_reason)]
        properties = per_star.make_field_star_properties(len(sample))
    summary = Summary(
        name=name,
        status=warnings[0].status if warnings else "ok",
        converged=chains.converged,
        n_stars=len(sample),
        bands=list(sample.observables),
        kind="field" if membership.is_field else "members",
        parameters=estimates,
        warnings=[warning.message for warning in warnings],
        flags=list(dict.fromkeys(warning.flag for warning in warnings)),
        notes=_collect_notes(catalog, model, membership),
        **statistics,
        structure=update_structure_summary(membership.structure, estimates) if is_detected else {},
        procedure=_describe_procedure(catalog, settings, model, membership, class_names),
        catalog={"source": catalog.source, **catalog.describe()},
        excluded=dict(sorted(Counter(filter(None, sample.exclusion_reasons)).items())),
        grid=GridSummary(model.grid.name, model.grid.z_relation, DEFAULT_RV),
        priors={parameter.name: str(parameter.prior) for parameter in space.parameters},
        settings=settings.as_dict(),
        timing=timing,
    )
    names = [transform.name for key in MAIN_PARAMETERS for transform in space[key].parameterizations]
    total_draws = {key: total_draws[key] for key in names if not estimates[key].fixed}
    return Fit(
        summary, draws, total_draws, chains.log_probs, make_star_table(catalog, membership, properties), plot_data
    )


def _select_counting_probabilities(model: Model, membership: MembershipResult, p_member: FloatArray) -> FloatArray:
    """Return `p_member` for the mass function, recalibrated if the priors come from positions alone."""
    has_fitted_priors = membership.is_field and membership.priors is not None and not membership.has_catalog_priors
    if has_fitted_priors and not membership.has_kinematics:
        return recalibrate_membership(p_member, model.features.values[:, 0], model.components)
    return p_member


def _choose_star_stride(model: Model) -> int:
    stride = _POPULATION_COUNT * len(model.full_posterior.order) // _MAX_STAR_EVALUATIONS
    return min(max(stride, _STAR_STRIDE), _CHECK_STRIDE)


def _collect_notes(catalog: Catalog, model: Model, membership: MembershipResult) -> list[str]:
    grid_notes = list_grid_notes(model.grid, model.features.bands)
    notes = [*catalog.notes, *membership.sample.notes, *membership.notes, *grid_notes]
    if count := model.features.rejected_count:
        notes.append(f"Measurements that disagree with their star's other bands were not used: {count:,}.")
    if sigma := model.extinction_map.sigma:
        notes.append(
            "Neighbouring stars have similar extinction, so each was corrected by a map with an rms of "
            f"{sigma:.2f} mag in A_V. av_spread includes it."
        )
    if membership.is_detected and (used := len(model.posterior.order)) < (total := len(model.full_posterior.order)):
        notes.append(
            f"The likelihood uses a weighted subsample of {used:,} of the {total:,} possible members, "
            "drawn at the most populous magnitudes. Per-star results cover every star."
        )
    return notes


def _describe_procedure(
    catalog: Catalog, settings: Settings, model: Model, membership: MembershipResult, class_names: list[str]
) -> Procedure:
    corrections, observables = catalog.photometric_corrections.items(), set(model.features.observables)
    return Procedure(
        gaia_release=catalog.gaia_release if membership.has_kinematics else None,
        parallax=model.parallax[0] if model.parallax and "distance_modulus" in model.space.names else None,
        parallax_zero_point_source=membership.parallax_zero_point_source,
        photometric_corrections=[name for name, corrected in corrections if observables & set(corrected)],
        used_catalog_membership=membership.has_catalog_priors,
        stellar_classes=class_names,
        proposals=list(PROPOSALS) if membership.is_detected and settings.sampler == "mh" else [],
        extinction_map_sigma=float(model.extinction_map.sigma),
    )


def _estimate_discretization_error(model: Model, points: FloatArray) -> float:
    """Estimate the change in ln Z if the segments were halved, by importance sampling at `points`."""
    changes = model.posterior.resample_segments(2.0).compute_value(points) - model.log_prob(points)
    return float(np.logaddexp.reduce(changes) - np.log(len(changes)))


def _select_representative_point(model: Model, points: FloatArray, log_probs: FloatArray) -> FloatArray:
    """Return the medians, so that the plotted isochrone is the reported one; between modes, a nearby point."""
    medians, is_main = compute_median(points.T), np.isin(model.space.names, MAIN_PARAMETERS)
    distances = (((points - medians) / (points.std(axis=0) + 1e-12))[:, is_main] ** 2).sum(axis=1)
    nearest = points[np.argsort(distances)[: max(len(points) // 20, 1)]]
    choices = np.array([medians, nearest.mean(axis=0), nearest[0]])
    return choices[np.argmax((model.log_prob(choices) > compute_quantiles(log_probs, 0.1)) | (np.arange(3) == 2))]


def _summarize_corrections(model: Model, population: Population) -> Corrections | None:
    if not population.corrections.any():
        return None
    magnitudes, selection, features = population.isochrone[:, 0], model.selection, model.features
    observable = population.corrections[(magnitudes > selection.bright_limit) & (magnitudes < selection.faint_limit)]
    largest = float(np.abs(observable @ features.projection[:, 1:]).max(initial=0))
    return Corrections(
        largest, load_correction_prior().source, [group for group in features.band_groups if len(group) > 1]
    )


def _summarize_cuts(model: Model, populations: list[Population], member_count: float) -> list[Cut]:
    """List the cuts that the user stated, and the most probable of the candidates if some cut is probable."""
    cuts = [Cut(cut.cut_type, cut.description, 1.0) for cut in model.selection.known_cuts if cut.cut_type == "stated"]
    probabilities = np.mean(
        [p.cut_probabilities * (member_count * p.cut_losses > _MIN_CUT_LOSS) for p in populations], axis=0
    )
    if model.selection.candidate_cuts and probabilities.sum() > _MIN_CUT_PROBABILITY:
        # The candidates are often degenerate, so the reported probability is that of any.
        hypotheses = [(cut.cut_type, cut.description) for cut in model.selection.candidate_cuts]
        hypotheses.append(("several", "stars at more than one end of its sequence"))
        cuts.append(Cut(*hypotheses[int(probabilities[1:].argmax())], float(probabilities.sum())))
    return cuts
