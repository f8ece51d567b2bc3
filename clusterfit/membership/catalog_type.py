"""Every rule that classifies a catalog as a member list or a raw field, under `kind = "auto"`.

`is_member_list` uses the data alone. A raw field is reclassified if `is_nearly_all_members` after the mixture in
position and kinematics is fitted, or if `is_filled_by_cluster` after the first photometric search. One with no
overdensity is also reclassified by `fit_dominant_sequence`, in `inference/confirmation.py`.
"""

import numpy as np

from clusterfit.arrays import FloatArray
from clusterfit.membership.comotion import Comotion
from clusterfit.membership.kinematics import Astrometry
from clusterfit.membership.mixture import Candidate
from clusterfit.order_statistics import compute_median, compute_quantiles
from clusterfit.preprocess.stars import MIN_STARS, StarSample

# These thresholds are empirical.
MAX_SEQUENCE_WIDTH = 0.42
MIN_FILLING_FRACTION = 0.3  # of members, in a field that the cluster fills
_MIN_MEMBER_FRACTION = 0.6  # of a list's stars: comoving, or with a catalog probability of at least 0.5
_MIN_COLOUR_COVERAGE = 0.6
_MIN_LIST_MEMBER_FRACTION = 0.9
_MIN_MEMBER_EXCESS = 3.5  # photometric over positional member fraction; ordinary fields reach 2.4
_MIN_GROUP_FRACTION = 0.1  # of the stars, in a second cluster
_MIN_GROUP_SEPARATION = 6.0  # in units of the two groups' mean radius


def is_member_list(sample: StarSample, comotion: Comotion | None, catalog_priors: FloatArray | None) -> bool:
    if catalog_priors is not None and np.mean(catalog_priors >= 0.5) > _MIN_MEMBER_FRACTION:
        return True
    if comotion and comotion.is_above(_MIN_MEMBER_FRACTION):
        return True
    # A field of mostly dwarfs can look like one sequence, which its astrometry then refutes.
    return not (comotion and comotion.is_unrelated) and has_narrow_sequence(sample)


def has_narrow_sequence(sample: StarSample) -> bool:
    return compute_sequence_width(sample) < MAX_SEQUENCE_WIDTH


def is_nearly_all_members(candidate: Candidate) -> bool:
    return bool(candidate.weights.mean() > _MIN_LIST_MEMBER_FRACTION)


def is_filled_by_cluster(photometric_fraction: float, positional_fraction: float) -> bool:
    """Whether colours imply far more members than positions do.

    An annulus around a crowded core has no profile to detect, and the cluster's own stars are taken for its field.
    """
    return photometric_fraction >= max(MIN_FILLING_FRACTION, _MIN_MEMBER_EXCESS * positional_fraction)


def compute_sequence_width(sample: StarSample) -> float:
    """Return the intrinsic scatter in colour at a fixed magnitude, over that of all stars.

    It is near 1 for a field and near 0 for one cluster's sequence. For several colours, it is the median.
    """
    widths = []
    for column, name in enumerate(sample.observables[1:], 1):
        is_measured, is_band = np.isfinite(sample.values[:, column]), "-" not in name
        colours = (sample.values[:, column] - is_band * sample.magnitudes)[is_measured]
        if is_measured.sum() >= _MIN_COLOUR_COVERAGE * np.isfinite(sample.values[:, 1:]).sum(axis=0).max():
            noise = np.median((sample.variances[:, column] + is_band * sample.variances[:, 0])[is_measured])
            # The divisors convert each statistic of a normal distribution to its sigma.
            local = (np.median(np.abs(np.diff(colours))) / 0.954) ** 2 - noise
            total = (np.ptp(np.quantile(colours, [0.05, 0.95])) / 3.29) ** 2 - noise
            widths.append(np.sqrt(max(local, 0) / total) if total > 0 else 1.0)
    return float(np.median(widths))


def find_bimodality(positions: FloatArray | None, astrometry: Astrometry | None) -> str:
    """Name the space in which the stars form two distant, compact groups, as in two joined lists; or return ""."""
    if positions is not None and _is_bimodal(positions[np.isfinite(positions).all(axis=1)]):
        return "on the sky"
    for group, axes in reversed(astrometry.groups.items()) if astrometry else ():
        if astrometry and _is_bimodal(astrometry.values[axes].T[astrometry.is_measured[axes].all(axis=0)]):
            return f"in {group}"
    return ""


def _is_bimodal(points: FloatArray) -> bool:
    if len(points) < 2 * MIN_STARS:
        return False
    ranges = np.array([compute_quantiles(column, [0.05, 0.95]) for column in points.T])
    axis = np.ptp(ranges, axis=1).argmax()
    is_upper = points[:, axis] > ranges[axis].mean()
    if min(is_upper.sum(), (~is_upper).sum()) < max(MIN_STARS, _MIN_GROUP_FRACTION * len(points)):
        return False
    groups = points[is_upper], points[~is_upper]
    centres = [compute_median(group.T) for group in groups]
    radii = [
        compute_quantiles(np.linalg.norm(g - centre, axis=1), 0.68) for g, centre in zip(groups, centres, strict=True)
    ]
    separation = np.linalg.norm(centres[0] - centres[1])
    return bool(separation > _MIN_GROUP_SEPARATION * sum(radii) / 2 > 0)
