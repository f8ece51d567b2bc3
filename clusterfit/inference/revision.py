"""Revisions of the membership result that need a first photometric solution."""

from dataclasses import replace

import numpy as np

from clusterfit.inference.confirmation import confirm_photometrically, fit_dominant_sequence
from clusterfit.membership.catalog_type import is_filled_by_cluster
from clusterfit.membership.result import MembershipResult
from clusterfit.model.model import Model
from clusterfit.preprocess.stars import MIN_STARS
from clusterfit.settings import Settings

_MODULUS_MARGIN = 1.5  # mag by which the cluster may be nearer than the first solution
_LIMIT_STEP = 0.5  # mag; a rounded limit lets fits with other grids or priors mostly use the same colours


def reclassify_filled_field(membership: MembershipResult, model: Model, settings: Settings) -> MembershipResult:
    """Treat a raw field as a member list if the cluster fills it and it has no priors other than from positions."""
    has_other_priors = membership.has_kinematics or membership.has_catalog_priors or membership.control_sample
    if settings.kind != "auto" or has_other_priors:
        return membership
    if membership.needs_photometric_detection and not confirm_photometrically(membership, model).is_detected:
        # The field's density was fitted to every star, so it absorbs a cluster that dominates the catalog.
        member_list = _convert_to_member_list(membership)
        if list_model := fit_dominant_sequence(member_list, model.grid, settings):
            return replace(mask_late_dwarf_colours(member_list, list_model), is_colour_limit_final=True)
    if not membership.candidate:
        return membership
    photometric_fraction = 1 - model.convert_point(model.start).get("field_fraction", 1)
    positional_fraction = np.average(model.components.membership_priors, weights=model.components.weights)
    is_filled = is_filled_by_cluster(photometric_fraction, positional_fraction)
    return _convert_to_member_list(membership) if is_filled else membership


def _convert_to_member_list(membership: MembershipResult) -> MembershipResult:
    structure = {name: value for name, value in membership.structure.items() if name in ("ra", "dec")}
    notes = (*membership.notes, "The cluster fills the field, so it was fitted as a member list.")
    return replace(
        membership,
        is_field=False,
        is_converted_field=True,
        needs_photometric_detection=False,
        priors=None,
        candidate=None,
        structure=structure,
        notes=notes,
    )


def mask_late_dwarf_colours(membership: MembershipResult, model: Model) -> MembershipResult:
    """Mask the colours of late M dwarfs when no parallax constrains the distance.

    The model inflates these stars' scatter, which biases `distance_modulus` upward.
    """
    if membership.is_colour_limit_final or model.parallax or "distance_modulus" not in model.space.names:
        return membership
    magnitudes = model.features.values[model.features.has_main_colour, 0]
    onset = _LIMIT_STEP * round(
        model.compute_population(model.start, has_all_stars=False).late_dwarf_magnitude / _LIMIT_STEP
    )
    limit = max(onset - _MODULUS_MARGIN, float(np.median(magnitudes)))
    if (count := np.sum(magnitudes > limit)) < MIN_STARS:
        return membership
    note = (
        f"The colours of {count:,} stars fainter than {model.features.observables[0]} = {limit:.1f} "
        "were not used. With no parallax, the models of such late M dwarfs would bias the distance."
    )
    return replace(membership, colour_faint_limit=limit, notes=(*membership.notes, note))
