"""Kinematic membership with a dimension beyond parallax and proper motion."""

import numpy as np

from clusterfit.membership.kinematics import DIMENSIONS, MAGNITUDE_BIN_COUNT, Astrometry, Dimension
from clusterfit.membership.mixture import MembershipData, find_candidates, refit_field

RADIAL_VELOCITY = Dimension("radial_velocity", "radial velocity", 0.1, lambda parallax: 2.0, (3.7, 1.0))  # km/s
CLUSTER_MEAN, CLUSTER_DISPERSION = np.array([1.0, 2.0, -2.5, 25.0]), np.array([0.01, 0.1, 0.1, 0.7])
FIELD_MEAN, FIELD_DISPERSION = np.array([0.9, 1.0, -1.5, 0.0]), np.array([0.5, 3.0, 3.0, 30.0])
ERRORS = np.array([0.2, 0.5, 0.5, 1.0])  # large enough that astrometry alone misclassifies many stars


def fit_cluster(astrometry):
    bins = np.arange(astrometry.values.shape[1]) % MAGNITUDE_BIN_COUNT
    data = MembershipData(bins, None, None, astrometry)
    (candidate,) = find_candidates(data)
    return refit_field(candidate, data)


def test_radial_velocities_of_some_stars_improve_separation_and_give_mean():
    rng, is_member = np.random.default_rng(0), np.arange(1500) < 300
    means = np.where(is_member, CLUSTER_MEAN[:, None], FIELD_MEAN[:, None])
    dispersions = np.where(is_member, CLUSTER_DISPERSION[:, None], FIELD_DISPERSION[:, None])
    values, is_measured = rng.normal(means, np.hypot(dispersions, ERRORS[:, None])), np.ones(means.shape)
    is_measured[3] = has_velocity = rng.random(len(is_member)) < 0.5
    arrays = values * is_measured, ERRORS[:, None] ** 2 * is_measured, is_measured
    baseline = fit_cluster(Astrometry(*(array[:3] for array in arrays)))
    extended = fit_cluster(Astrometry(*arrays, dimensions=(*DIMENSIONS, RADIAL_VELOCITY)))

    cluster = extended.kinematics
    assert (np.abs(cluster.mean - CLUSTER_MEAN) < 3 * cluster.mean_error).all()
    assert cluster.mean_error[3] < 0.2
    baseline_errors, extended_errors = ((fit.priors - is_member) ** 2 for fit in (baseline, extended))  # Brier scores
    assert extended_errors[has_velocity].mean() < 0.5 * baseline_errors[has_velocity].mean()
    assert extended_errors[~has_velocity].mean() < 1.1 * baseline_errors[~has_velocity].mean()
