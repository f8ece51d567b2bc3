"""Tests of a detection against the photometry. A spatial overdensity can be a galaxy or an artefact."""

from dataclasses import replace

import numpy as np

from clusterfit.grids.grid import Grid
from clusterfit.inference.mode_search import search_modes
from clusterfit.inference.targets import TargetFactory
from clusterfit.membership.catalog_type import MIN_FILLING_FRACTION
from clusterfit.membership.result import MembershipResult
from clusterfit.model.building import compose_model
from clusterfit.model.field_density import compute_narrow_field_log_ratio
from clusterfit.model.model import Model
from clusterfit.model.terms.contamination import MIN_DENSITY
from clusterfit.settings import Settings

# Log-likelihood ratios of the isochrone, and the spatial one that counts as weak evidence of a centre
_MIN_LOG_RATIO = 8.0  # with a spatial detection; an isochrone fitted to noise reaches about half of it
_MIN_LOG_RATIO_WITHOUT_POSITIONS = 15.0  # real fields with no cluster reach 9
_MIN_WEAK_SPATIAL_LOG_RATIO = 8.0
_MIN_DOMINANT_FRACTION = 0.5  # of the stars, on the isochrone; a field's nearby dwarfs can form a minor sequence
_MAX_SEQUENCE_AV_SPREAD = 0.25  # mag; with more, one distance imitates a reddened field
_FIELD_MODULUS_SIGMA = 1.0  # mag: the spread in distance modulus of field stars of one colour
_NULL_MEMBER_FRACTIONS = np.geomspace(1e-3, 0.99, 40)[:, None]


def confirm_photometrically(membership: MembershipResult, model: Model) -> MembershipResult:
    """Revoke a detection in a raw field with no kinematics, unless the isochrone explains the colours."""
    if not membership.is_field or membership.has_kinematics:
        return membership
    log_ratio, weights = compute_isochrone_log_ratio(model), model.components.weights
    if not membership.needs_photometric_detection:
        if log_ratio > _MIN_LOG_RATIO:
            return membership
        reason = "the most probable members follow no isochrone"
        return replace(membership, non_detection_reason=reason)
    # Members that are uniform over the field, but a small fraction of its stars, are a cluster's outskirts.
    is_central = membership.structure.get("detection_gain", np.inf) > _MIN_WEAK_SPATIAL_LOG_RATIO
    if is_central or _compute_isochrone_fraction(model) > MIN_FILLING_FRACTION:
        excess = log_ratio - compute_narrow_field_log_ratio(model.features, weights)
        if excess > _MIN_LOG_RATIO_WITHOUT_POSITIONS:
            return membership
    sky = "there are no positions" if membership.positions is None else "there is no significant overdensity on the sky"
    return replace(membership, non_detection_reason=f"{sky}, and the colours show no sequence")


def fit_dominant_sequence(member_list: MembershipResult, grid: Grid, settings: Settings) -> Model | None:
    """Return the optimized model of `member_list` if most stars lie on one isochrone at one distance, or else None.

    The alternative is the same model with a spread of distances, as field stars have. Both use the default priors.
    """
    settings, targets, rng = replace(settings, priors={}), TargetFactory(1), np.random.default_rng(0)
    model, modes = search_modes(compose_model(member_list, grid, settings), targets, rng)
    av_spread = model.convert_point(model.start)["av_spread"]
    if _compute_isochrone_fraction(model) < _MIN_DOMINANT_FRACTION or av_spread > _MAX_SEQUENCE_AV_SPREAD:
        return None
    spread = replace(member_list, modulus_offset_variances=np.full(len(member_list.sample), _FIELD_MODULUS_SIGMA**2))
    spread_modes = search_modes(compose_model(spread, grid, settings), targets, rng, previous=model)[1]
    return model if max(m.log_prob for m in modes) > max(m.log_prob for m in spread_modes) else None


def _compute_isochrone_fraction(model: Model) -> float:
    """Return the weighted fraction of stars that the isochrone explains at the best point."""
    p_isochrone = model.compute_population(model.start).compute_responsibilities()[0]
    return float(np.average(p_isochrone, weights=model.components.weights))


def compute_isochrone_log_ratio(model: Model) -> float:
    """Return the log-likelihood at the best point, minus that of members with the field's or the outliers' density."""
    priors, outliers, field = model.posterior.get_background_densities()
    weights = model.posterior.weights
    fractions = _NULL_MEMBER_FRACTIONS
    null = [
        np.log(fractions * priors * members + (1 - fractions) * (1 - priors) * field + MIN_DENSITY) @ weights
        for members in (field, outliers)
    ]
    return float(model.posterior.compute_pointwise(model.start[None])[0].astype(float) @ weights - np.max(null))
