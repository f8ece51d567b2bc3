"""Checks that the model describes the stars at all. Any failure makes the fit's status `unreliable`."""

from collections.abc import Iterable, Iterator
from itertools import pairwise, starmap

import numpy as np

from clusterfit.arrays import FloatArray
from clusterfit.grids.interpolation import interpolate_columns
from clusterfit.inference.fit_warnings import FitWarning, report_failure
from clusterfit.inference.predictive import PosteriorPredictiveCheck
from clusterfit.membership.result import MembershipResult
from clusterfit.model.model import Model
from clusterfit.model.parameter_space import ParameterSpace
from clusterfit.order_statistics import compute_median
from clusterfit.photometry.bands import BANDS, list_bands
from clusterfit.photometry.combining import solve_combination
from clusterfit.preprocess.stars import MIN_STARS, StarSample

_BLUE_LIMIT_MARGIN = 0.1  # mag beyond the hottest model star, which exceeds any zero-point error
_MAX_OFF_ISOCHRONE = 0.5  # of the most probable members
_MAX_OUTLIERS = 0.4  # the same limit where no field fraction is fitted, since outlier_fraction is bounded at 0.5
_MAX_PRIOR_SIGMAS = 5.0
# Their priors are physical. Others, such as the mass function's slope, also depend on how a list was selected.
_PHYSICALLY_BOUNDED = ("binary_fraction", "evolved_scatter")


def detect_failures(
    model: Model,
    membership: MembershipResult,
    conflicts: Iterable[FitWarning],
    points: FloatArray,
    check: PosteriorPredictiveCheck,
    on_isochrone_count: float,
) -> list[FitWarning]:
    """List the failures, each with its probable cause. `points` are the draws, (n_draws, n_free)."""
    failures = [*_check_blue_limit(model, membership.sample), *starmap(report_failure, membership.failures.items())]
    failures += conflicts
    outlier_fraction = model.convert_point(points.mean(axis=0))["outlier_fraction"]
    is_mostly_off = check.off_isochrone > _MAX_OFF_ISOCHRONE or outlier_fraction > _MAX_OUTLIERS
    if on_isochrone_count < MIN_STARS / 2:
        message = "Hardly any star lies on the isochrone. Check the bands' names and the priors."
        failures.append(report_failure("no_members", message))
    elif is_mostly_off and not membership.expects_field_stars:
        message = (
            f"{check.off_isochrone:.0%} of the most probable members lie off the isochrone. "
            "The list may hold field stars or a second cluster, or a band may be misnamed."
        )
        failures.append(report_failure("off_isochrone", message))
    return [*failures, *_check_prior_tension(model.space, points)]


def _check_blue_limit(model: Model, sample: StarSample) -> Iterator[FitWarning]:
    """Flag a median colour that is bluer than the hottest model star, which reddening cannot produce."""
    bands = sorted(list_bands(sample.observables), key=lambda band: BANDS[band].wavelength_um)
    grid, priors = model.grid, model.components.membership_priors
    youngest = interpolate_columns(
        grid, model.features.bands, float(np.clip(0, grid.mh[0], grid.mh[-1])), grid.logage[0]
    )
    for blue, red in pairwise(bands):
        if (weights := solve_combination(f"{blue}-{red}", sample.observables)) is None:
            continue
        colours = sample.values[:, weights != 0] @ weights[weights != 0]
        colours = colours[np.isfinite(colours) & (priors >= np.median(priors))]
        if (
            len(colours) >= MIN_STARS
            and np.median(colours) < (youngest[blue] - youngest[red]).min() - _BLUE_LIMIT_MARGIN
        ):
            advice = "Bands may be swapped, or AB magnitudes taken for Vega's. See `clusterfit inspect`."
            problem = f"The median {blue}-{red}, {np.median(colours):.2f}, is bluer than any star."
            yield report_failure("impossible_colours", f"{problem} {advice}")
            return


def _check_prior_tension(space: ParameterSpace, points: FloatArray) -> Iterator[FitWarning]:
    sigmas = {}
    for parameter, median in zip(space.free, compute_median(points.T), strict=True):
        if parameter.correction is not None or parameter.name in _PHYSICALLY_BOUNDED:
            prior = parameter.prior
            deviation = (prior.parameterization.from_coordinate(median) - prior.mean) / prior.sigma
            # An unusually small scatter is no sign of a wrong model.
            sigmas[parameter.name] = deviation if parameter.is_sampled_as_root else abs(deviation)
    name = max(sigmas, key=sigmas.__getitem__, default="")
    if name and sigmas[name] > _MAX_PRIOR_SIGMAS:
        advice = "A band may be misnamed, saturated or on another zero point."
        yield report_failure("far_in_prior", f"{name} lies {sigmas[name]:.1f} sigma from its prior's mean. {advice}")
