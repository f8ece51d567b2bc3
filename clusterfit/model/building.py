"""Compose a Model from the membership analysis, a grid and the user's settings."""

from dataclasses import replace
from functools import partial

from clusterfit.grids.grid import Grid
from clusterfit.membership.result import MembershipResult, is_parallax_significant
from clusterfit.model.components import fit_components
from clusterfit.model.correction_prior import CorrectionPrior, load_correction_prior
from clusterfit.model.model import Model
from clusterfit.model.parameter_space import ParameterSpace, apply_priors
from clusterfit.model.stellar_constraints import prepare_constraints
from clusterfit.model.term import PriorContext
from clusterfit.model.terms import TERMS
from clusterfit.preprocess.extinction_map import correct_extinction
from clusterfit.preprocess.features import compute_features
from clusterfit.preprocess.selection import infer_selection
from clusterfit.settings import Settings

_INITIAL_AV = 1.0  # mag: typical of open clusters, and used for the priors until a search finds a better value


def compose_model(
    membership: MembershipResult, grid: Grid, settings: Settings, correction_prior: CorrectionPrior | None = None
) -> Model:
    """Compose the model, before any search. `correction_prior` is the bundled one by default."""
    correction_prior = correction_prior or load_correction_prior()
    parallax = membership.parallax
    structure = membership.structure
    features = compute_features(membership.sample)
    features = features.subtract_modulus_offsets(membership.modulus_offsets, membership.modulus_offset_variances)
    features = features.mask_faint_colours(membership.colour_faint_limit)
    selection = infer_selection(features, membership.sample.sample_limits, settings.complete)
    # A user's prior on av_spread is of the whole spread, so no part of that is mapped.
    is_mapped = "av_spread" not in map(str.lower, settings.priors) and (
        membership.priors is not None or not membership.is_field
    )
    features, extinction_map = correct_extinction(
        features, membership.positions if is_mapped else None, membership.priors
    )
    components = fit_components(membership, features, selection)
    position = (structure["ra"], structure["dec"]) if "ra" in structure else None
    distance_pc = 1000 / parallax[0] if parallax and is_parallax_significant(*parallax) else None
    context = PriorContext(
        grid,
        features,
        components,
        correction_prior,
        settings.complete,
        position,
        distance_pc,
        _INITIAL_AV,
        extinction_map.sigma,
    )
    build_space = partial(_build_space, context, settings)
    space = build_space(distance_pc, _INITIAL_AV)
    mean_corrections = correction_prior.compute_mean(grid.name, features.bands) * settings.corrections
    constraints = prepare_constraints(membership.sample, features)
    return Model(
        grid,
        features,
        space,
        components,
        selection,
        mean_corrections,
        parallax,
        build_space,
        constraints,
        extinction_map,
    )


def _build_space(context: PriorContext, settings: Settings, distance_pc: float | None, av: float) -> ParameterSpace:
    context = replace(context, distance_pc=distance_pc, av=av)
    parameters = [parameter for term in TERMS for parameter in term.build_parameters(context)]
    if not settings.corrections:
        parameters = [parameter.fix_if(parameter.correction is not None, 0.0) for parameter in parameters]
    return ParameterSpace(apply_priors(parameters, settings.priors, context.grid.name))
