"""Decide whether two fits are of the same cluster and, if so, whether their parameters agree."""

import math
import re
from collections.abc import Mapping
from itertools import combinations

import numpy as np

from clusterfit.model.labels import get_label
from clusterfit.plotting.fit.selection import mask_members
from clusterfit.result.fit import Fit
from clusterfit.result.summary import MAIN_PARAMETERS
from clusterfit.settings import derive_cluster_name

MAX_TENSION_SIGMA = 2.0  # the conventional 95% level; larger differences are reported


def is_same_cluster(first: Fit, second: Fit) -> bool:
    """Match by position if both fits have one, and otherwise by a common catalog or a non-default name."""
    fits = first, second
    if all("ra" in fit.info.structure and "x" in fit.stars for fit in fits):
        (ra, dec), (other_ra, other_dec) = np.radians([[f.info.structure[key] for key in ("ra", "dec")] for f in fits])
        cosine = np.sin(dec) * np.sin(other_dec) + np.cos(dec) * np.cos(other_dec) * np.cos(ra - other_ra)
        return bool(60 * np.degrees(np.arccos(min(cosine, 1))) < min(map(_compute_half_member_radius, fits)))
    first_bands, second_bands = (
        {(band, stats["n"], stats["median"]) for band, stats in fit.info.catalog["bands"].items() if stats["n"]}
        for fit in fits
    )
    names = {re.sub(r"[\W_]", "", fit.info.name).lower() for fit in fits}
    return bool(first_bands & second_bands) or (len(names) == 1 and first.info.name != derive_cluster_name(None))


def _compute_half_member_radius(fit: Fit) -> float:
    """Compute the radius that contains half of the members, in arcmin."""
    members = fit.stars.loc[mask_members(fit.stars["p_member"].to_numpy()), ["x", "y"]]
    return float(((members - members.median()) ** 2).sum(axis=1, skipna=False).median() ** 0.5)


def describe_disagreements(fits: Mapping[str, Fit]) -> list[str]:
    """Describe each pair of fits of one cluster whose main parameters differ by over `MAX_TENSION_SIGMA`."""
    sentences = []
    for (label, fit), (other_label, other) in combinations(fits.items(), 2):
        if fit.info.has_cluster and other.info.has_cluster and is_same_cluster(fit, other):
            tensions = {name: _compute_tension(fit, other, name) for name in MAIN_PARAMETERS}
            names = [name for name in tensions if tensions[name] > MAX_TENSION_SIGMA]
            phrases = [f"{get_label(name).description.lower()} ({tensions[name]:.1f} sigma)" for name in names]
            if phrases:
                sentences.append(f"{label} and {other_label} are of one cluster, but disagree in {', '.join(phrases)}.")
    return sentences


def _compute_tension(first: Fit, second: Fit, name: str) -> float:
    """Compute the difference in units of the total errors on the facing sides, or 0 if both values are fixed."""
    low, high = sorted((first.info.parameters[name], second.info.parameters[name]), key=lambda row: row.median)
    error = math.hypot(low.upper_total - low.median, high.median - high.lower_total)
    return (high.median - low.median) / error if error > 0 else 0.0
