"""Each star's class, with blue stragglers and white dwarfs added to the fitted mixture."""

from dataclasses import replace

import numpy as np

from clusterfit.arrays import FloatArray
from clusterfit.inference.per_star import count_turn_off_stars
from clusterfit.model.blue_stragglers import TurnOff, build_blue_straggler_model, locate_turn_off
from clusterfit.model.likelihood.population import Population
from clusterfit.model.model import Model
from clusterfit.model.stellar_classes import build_white_dwarf_model

# Expected numbers in a catalog. A cluster has about two stragglers; few catalogs reach the white dwarfs.
_PRIOR_COUNTS = {"blue_straggler": 2.0, "white_dwarf": 0.3}
_MIN_TURN_OFF_STARS = (
    5.0  # with fewer, the turn-off is an extrapolation, and a star above it may belong on the isochrone
)
_EM_STEPS = 20
_MEMBER_FRACTION_STEPS, _MEMBER_FRACTION_PSEUDOCOUNT = 8, 2.0
_MIN_MASS_ERROR = 0.06  # solar masses: the scatter of final masses, and the spacing of the stragglers' grid


def classify_stars(
    model: Model, point: FloatArray, population: Population, properties: dict[str, FloatArray]
) -> tuple[dict[str, FloatArray], list[str]]:
    """Return the stars' `properties` under the extended mixture at `point`, and the names of the added classes."""
    components, posterior = model.components, model.full_posterior
    # The features no longer hold the part of the spread that the extinction map explains.
    values = model.convert_point(point) | {"av_spread": population.parameters["av_spread"]}
    has_turn_off = count_turn_off_stars(properties, population) >= _MIN_TURN_OFF_STARS
    turn_off = locate_turn_off(model, values, population) if has_turn_off else None
    candidates = {
        "blue_straggler": turn_off and build_blue_straggler_model(model, values, turn_off),
        "white_dwarf": build_white_dwarf_model(model, values),
    }
    classes = {name: class_model for name, class_model in candidates.items() if class_model}
    # Each star's odds of belonging to a class of which one star is expected in the catalog
    member_count = components.weights @ properties["p_member"] + 1e-9
    scales = (1 - values.get("field_fraction", 0.5)) * components.weights / member_count
    scales *= components.even_odds_priors / posterior.compute_star_densities(point)
    densities = {name: posterior.compute_densities_under(classes[name].density) for name in classes}
    odds = np.reshape(
        [scales * densities[name] * classes[name].is_eligible for name in classes], (len(classes), len(scales))
    )
    counts, prior_counts = np.ones((len(classes), 1)), np.reshape([_PRIOR_COUNTS[name] for name in classes], (-1, 1))
    for _ in range(_EM_STEPS):
        class_odds = counts * odds
        responsibilities = class_odds / (1 + class_odds.sum(axis=0))
        counts = responsibilities.sum(axis=1, keepdims=True) + prior_counts
    p_ordinary = 1 - responsibilities.sum(axis=0)
    p_on, p_member = p_ordinary * properties["p_isochrone"], p_ordinary * properties["p_member"]
    p_binary = p_on * np.nan_to_num(properties["p_binary"])
    probabilities = {
        "single": p_on - p_binary,
        "binary": p_binary,
        "other_member": p_member - p_on,
        "field": p_ordinary - p_member,
    }
    probabilities |= dict.fromkeys(candidates, 0 * p_ordinary) | dict(zip(classes, responsibilities, strict=True))
    if turn_off and "blue_straggler" in classes:
        probabilities |= _reassign_to_stragglers(model, turn_off, probabilities)
    labels = np.array(list(probabilities))[np.argmax(list(probabilities.values()), axis=0)]
    result = properties | {"p_member": (1 - probabilities["field"]).clip(0, 1), "p_isochrone": p_on, "class": labels}
    result |= {f"p_{name}": probabilities[name] for name in candidates} | {
        "cooling_age_myr": np.full(len(p_on), np.nan)
    }
    for name, class_model in classes.items():
        if not (is_in_class := labels == name).any():
            continue
        density, table = class_model.density, class_model.properties
        for column, cell_values in (table | {"mass_err": table["mass"] ** 2}).items():
            moments = posterior.compute_densities_under(replace(density, weights=density.weights * cell_values))
            # A star that is in the class by its position alone may be too far from every Gaussian to have a value.
            means = moments / np.where(densities[name] > 0, densities[name], np.nan)
            result[column] = np.where(is_in_class, means, result[column])
        variances = (result["mass_err"] - result["mass"] ** 2)[is_in_class].clip(0)
        result["mass_err"][is_in_class] = np.hypot(_MIN_MASS_ERROR, np.sqrt(variances))
        for column in "p_binary", "mass_ratio", "residual":
            result[column] = np.where(is_in_class, np.nan, result[column])
    return result, list(classes)


def _reassign_to_stragglers(
    model: Model, turn_off: TurnOff, probabilities: dict[str, FloatArray]
) -> dict[str, FloatArray]:
    """Return the `probabilities` that change because a straggler is defined by its position in the CMD.

    The class includes the outliers that are bluer and brighter than `turn_off`. Above the end of the main sequence, the
    field's density is trained on few stars, the stragglers among them, and is too high. So a blue star's field
    probability there is limited to what the membership priors alone imply.
    """
    is_bluer, magnitudes = turn_off.mark_bluer(model.features), model.features.values[:, 0]
    p_straggler, p_other, p_field = (probabilities[name] for name in ("blue_straggler", "other_member", "field"))
    from_outliers, from_field = p_other * (is_bluer & (magnitudes < turn_off.magnitude)), np.zeros(len(p_field))
    if model.components.has_membership_priors and (is_above := is_bluer & (magnitudes < turn_off.end_magnitude)).any():
        priors, p_off = model.components.membership_priors, (p_straggler + p_other + p_field)[is_above]
        p_member = _recalibrate_priors(priors[is_above], p_off, float(priors.mean()))
        from_field[is_above] = (p_field[is_above] - p_off * (1 - p_member)).clip(0)
    return {
        "blue_straggler": p_straggler + from_outliers + from_field,
        "other_member": p_other - from_outliers,
        "field": p_field - from_field,
    }


def _recalibrate_priors(priors: FloatArray, weights: FloatArray, catalog_fraction: float) -> FloatArray:
    """Adjust a subset's membership `priors` from the catalog's member fraction to that of the subset's other stars.

    `weights` are the probabilities of being in the subset. Where field stars dominate it, the priors decrease.
    """
    totals, posteriors = weights.sum() - weights + _MEMBER_FRACTION_PSEUDOCOUNT, priors
    for _ in range(_MEMBER_FRACTION_STEPS):
        member_counts = weights @ posteriors - weights * posteriors + _MEMBER_FRACTION_PSEUDOCOUNT * catalog_fraction
        member_terms = priors * member_counts * (1 - catalog_fraction + 1e-9)
        posteriors = member_terms / (member_terms + (1 - priors) * (totals - member_counts) * catalog_fraction + 1e-30)
    return posteriors
