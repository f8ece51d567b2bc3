"""Make modified copies of a fit, which is far faster than fitting a catalog that has each property."""

from dataclasses import replace

import numpy as np
import pandas as pd

from clusterfit.result.summary import Summary


def replace_summary(fit, **keys):
    """Replace `keys` of the fit's summary, with values in the types of summary.json."""
    return replace(fit, info=Summary.from_dict(fit.info.to_dict() | keys))


def with_estimates(fit, **changes):
    """Update each parameter's estimate with a dict of keys, or remove it with None. A new one copies A_V's."""
    estimates = fit.info.to_dict()["parameters"]
    estimates |= {name: keys and estimates.get(name, estimates["av"]) | keys for name, keys in changes.items()}
    return replace_summary(fit, parameters={name: keys for name, keys in estimates.items() if keys})


def add_stellar_classes(fit):
    """Classify the first members as two blue stragglers, a white dwarf and an outlier. A_V increases eastward."""
    stars, (magnitude, other) = fit.stars.copy(), fit.info.bands[:2]
    members = stars["p_member"] > 0.5
    stars = stars.drop(columns=["class", "teff", "log_g", "distance_pc", "av"], errors="ignore")
    stars.insert(2, "class", np.where(members, np.where(stars["p_binary"] > 0.5, "binary", "single"), "field"))
    rare = stars.index[members][:4]
    stars.loc[rare, "class"] = ["blue_straggler", "blue_straggler", "white_dwarf", "other_member"]
    stars.loc[rare[2], other] += 2 if "-" not in other else -2
    eastward_rank = stars.get("x", stars[magnitude]).rank(pct=True)
    per_star_values = {
        "teff": 5772.4,
        "log_g": 4.438,
        "distance_pc": fit.get_model_median("distance_pc"),
        "av": 0.3 * eastward_rank,
    }
    for name, values in per_star_values.items():
        stars.insert(3, name, pd.Series(values, stars.index).where(members))
    fit = with_estimates(fit, white_dwarf_logage={"median": 8.8, "lower_total": 8.7, "upper_total": 8.9})
    return replace(replace_summary(fit, class_counts=stars["class"].value_counts().to_dict()), stars=stars)


def make_unreliable(fit):
    """Add every kind of warning, limit, cut and correction to the fit's summary."""
    nuisances = ["correction_cool_J", "correction_giant_F555W_acs", *(f"completeness_{n}" for n in range(8))]
    fit = with_estimates(
        fit,
        age_myr={"median": 160.2, "lower_total": 125.0, "upper_total": 221.4, "limit": None},
        ebv={"err_total": 0.012, "limit": {"side": "upper", "value": 0.0412}},
        rv={"fixed": False},
        field_fraction=None,
        **{name: {"fixed": False} for name in [*nuisances, "new_$term"]},
    )
    return replace_summary(
        fit,
        status="unreliable",
        flags=["unreliable", "poor_fit", "no_turn_off"],
        warnings=["J and Ks look swapped.", "The fit is poor."],
        notes=["A routine remark."],
        z_prior_share=0.624,
        error_floors=None,
        model_errors={"logage": 0.06, "mh": 0.08},
        corrections={"largest": 0.261, "learned_on": "Learned on 9 clusters.", "band_groups": [["J", "H"]]},
        cuts=[
            {"kind": "blue", "words": "no stars bluer than J-Ks = 0.2", "chance": 0.97},
            {"kind": "faint", "words": "no stars fainter than J = 15", "chance": 1.0},
        ],
    )
