"""The membership stage: select the stars, classify the catalog, and detect the cluster."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit

from clusterfit.arrays import FloatArray, IntArray
from clusterfit.catalog.catalog import Catalog, ParallaxZeroPoint
from clusterfit.errors import InputError
from clusterfit.membership.catalog_type import (
    find_bimodality,
    has_narrow_sequence,
    is_member_list,
    is_nearly_all_members,
)
from clusterfit.membership.comotion import Comotion, fit_comotion
from clusterfit.membership.detection import (
    exceeds_field_variation,
    is_cluster,
    is_second_cluster,
    list_mask_circles,
    select_target,
)
from clusterfit.membership.footprint import (
    Circle,
    Footprint,
    SkyProjection,
    mark_inside_circles,
    measure_uneven_depth,
)
from clusterfit.membership.kinematics import DIMENSIONS, MAGNITUDE_BIN_COUNT, PARALLAX, Astrometry
from clusterfit.membership.mixture import (
    MAX_PROBABILITY,
    Candidate,
    MembershipData,
    find_candidates,
    find_residual_candidate,
    fit_member_list,
    refit_field,
)
from clusterfit.membership.result import MembershipResult
from clusterfit.membership.structure import measure_structure
from clusterfit.membership.velocity_priors import apply_radial_velocities
from clusterfit.preprocess.stars import MIN_STARS, StarSample, select_stars
from clusterfit.settings import OPEN_LIMIT, Settings

_MAX_CONTRADICTING_PRIOR = 1e-3  # a kinematic probability below it contradicts a catalog's member
_MAGNITUDE_BIN_QUANTILES = np.linspace(0, 1, MAGNITUDE_BIN_COUNT + 1)[1:-1] ** 1.5  # narrower among the bright stars
_NO_OVERDENSITY = "there is no significant overdensity, on the sky or in the astrometry"


def assess_membership(catalog: Catalog, settings: Settings, control: Catalog | None = None) -> MembershipResult:
    """Compute membership priors from everything but the isochrone. `control` is a control field."""
    catalog.require_one_cluster()
    sample = select_stars(catalog, settings)
    projection, positions = _project_positions(catalog)
    if settings.masks and not projection:
        raise InputError(f"{catalog.source} has no positions to mask. Name them with --column ra=NAME and dec=NAME.")
    masks = [(projection.project_positions(ra, dec), radius) for ra, dec, radius in settings.masks if projection]
    if positions is not None:
        sample = sample.exclude_stars(mark_inside_circles(positions[sample.rows], masks), "masked")
    astrometry, rows = _read_astrometry(catalog, settings), sample.rows
    catalog_priors = (
        catalog.membership if catalog.membership is not None and np.nansum(catalog.membership) > 0 else None
    )
    comotion = _fit_comotion(catalog, astrometry, rows) if settings.kind != "field" else None
    is_list = settings.kind == "members"
    if settings.kind == "auto" and control is None:
        sample_priors = None if catalog_priors is None else catalog_priors[rows]
        is_list = is_member_list(sample, comotion, sample_priors)
    analysis = _Analysis(projection, positions, astrometry, control, settings)
    result = analysis.assess_member_list(sample) if is_list else analysis.assess_field(sample, masks)
    if settings.kind == "auto" and control is None and not result.is_detected and has_narrow_sequence(sample):
        result = analysis.assess_member_list(sample)  # whose unrelated motions are then reported
    if space := find_bimodality(None if positions is None else positions[rows], astrometry and astrometry[rows]):
        message = f"The stars form two separate groups {space}, like two clusters. Fit each."
        result = replace(result, failures=result.failures | {"two_clusters": message})
    if comotion and comotion.is_unrelated and not result.is_field:
        if catalog_priors is not None:  # stars that the catalog calls non-members need not move with the cluster
            comotion = _fit_comotion(catalog, astrometry, rows[~(catalog_priors[rows] < 0.5)])
        if comotion and comotion.is_unrelated:
            message = (
                f"The stars do not move together: about {comotion.fraction:.0%} share a distance and a velocity. "
                "If the catalog includes field stars, fit it with --field."
            )
            result = replace(result, failures=result.failures | {"not_comoving": message})
    if catalog_priors is not None:
        result = _apply_catalog_priors(result, catalog_priors[result.sample.rows])
    if comotion and comotion.has_group and not result.is_detected:
        advice = f"About {comotion.fraction:.0%} of the stars move together: to fit them, add --members"
        result = replace(result, non_detection_reason=f"{result.non_detection_reason}. {advice}")
    result = measure_structure(result, projection, positions, astrometry, _select_zero_point(catalog, settings))
    return apply_radial_velocities(result, catalog) if settings.astrometry and result.is_detected else result


def _fit_comotion(catalog: Catalog, astrometry: Astrometry | None, rows: IntArray) -> Comotion | None:
    ra, dec = (None if angles is None else angles[rows] for angles in (catalog.ra, catalog.dec))
    return fit_comotion(astrometry[rows], ra, dec) if astrometry else None


def _project_positions(catalog: Catalog) -> tuple[SkyProjection | None, FloatArray | None]:
    """Return the projection and the positions. Those in pixels or arcsec have no projection, and keep their units."""
    if catalog.ra is not None and catalog.dec is not None and np.isfinite(catalog.ra + catalog.dec).mean() >= 0.5:
        projection = SkyProjection.from_coordinates(catalog.ra, catalog.dec)
        positions = projection.project_positions(catalog.ra, catalog.dec)
    elif catalog.x is not None and catalog.y is not None and np.isfinite(catalog.x + catalog.y).mean() >= 0.5:
        projection, positions = None, np.column_stack([catalog.x, catalog.y])
    else:
        return None, None
    return (projection, positions) if (np.nanstd(positions, axis=0) > 1e-3).all() else (None, None)


def _select_zero_point(catalog: Catalog, settings: Settings) -> ParallaxZeroPoint:
    if settings.parallax_zero_point is None and catalog.parallax_zero_point:
        return catalog.parallax_zero_point
    values = np.full(len(catalog), settings.parallax_zero_point or 0.0)
    return ParallaxZeroPoint(values, DIMENSIONS[PARALLAX].systematic_error, "user")


def _read_astrometry(catalog: Catalog, settings: Settings) -> Astrometry | None:
    values, errors = np.full((len(DIMENSIONS), len(catalog)), np.nan), np.zeros((len(DIMENSIONS), len(catalog)))
    for axis, column in enumerate(getattr(catalog, dimension.name) for dimension in DIMENSIONS):
        if column and settings.astrometry and np.isfinite(column.values).sum() >= MIN_STARS:
            values[axis], errors[axis] = column.values, 0 if column.errors is None else column.errors
    values[PARALLAX] -= _select_zero_point(catalog, settings).values
    mask = np.isfinite(values)
    return Astrometry(np.where(mask, values, 0), np.where(mask, errors, 0) ** 2, 1.0 * mask) if mask.any() else None


@dataclass(frozen=True)
class _Analysis:
    """The `positions` and `astrometry` cover every row of the catalog."""

    projection: SkyProjection | None
    positions: FloatArray | None
    astrometry: Astrometry | None
    control: Catalog | None
    settings: Settings

    def select_control_sample(self, sample: StarSample) -> StarSample | None:
        settings = replace(self.settings, bright_limit=sample.magnitudes[0] - 1, faint_limit=sample.magnitudes[-1])
        return None if self.control is None else select_stars(self.control, settings, sample.observables)

    def collect_data(self, sample: StarSample, footprint: Footprint | None = None) -> MembershipData:
        edges = np.quantile(sample.magnitudes, _MAGNITUDE_BIN_QUANTILES)
        control, control_sample = None, self.select_control_sample(sample)
        if self.control and control_sample and (astrometry := _read_astrometry(self.control, self.settings)):
            control = astrometry[control_sample.rows], np.searchsorted(edges, control_sample.magnitudes)
        positions = self.positions[sample.rows] if footprint and self.positions is not None else None
        bins = np.searchsorted(edges, sample.magnitudes)
        return MembershipData(bins, positions, footprint, self.astrometry and self.astrometry[sample.rows], control)

    def assess_member_list(self, sample: StarSample) -> MembershipResult:
        candidate = fit_member_list(self.collect_data(sample)) if self.astrometry else None
        priors = candidate.priors if candidate else None
        return MembershipResult(
            sample, False, priors, candidate=candidate, control_sample=self.select_control_sample(sample)
        )

    def assess_field(self, sample: StarSample, masks: list[Circle]) -> MembershipResult:
        if self.positions is None and self.astrometry is None:
            if self.control or self.settings.kind == "field":
                return MembershipResult(sample, True, control_sample=self.select_control_sample(sample))
            return MembershipResult(sample, True, needs_photometric_detection=True)
        footprint, notes = None, list[str]()
        if self.positions is not None:
            sample = sample.exclude_stars(np.isnan(self.positions[sample.rows].sum(axis=1)), "no position")
            sample, notes = _equalize_depth(sample, self.positions, bool(self.astrometry))
            footprint = Footprint.from_positions(self.positions[sample.rows]).exclude_circles(masks)
        data = self.collect_data(sample, footprint)
        target, others = select_target(find_candidates(data), footprint)
        circles, others = list_mask_circles(others), [other for other in others if exceeds_field_variation(other, data)]
        if circles and footprint and self.positions is not None and not self.astrometry:
            is_inside = mark_inside_circles(self.positions[sample.rows], circles)
            sample, footprint = (
                sample.exclude_stars(is_inside, "in another cluster"),
                footprint.exclude_circles(circles),
            )
            notes.append(f"{is_inside.sum()} stars in a second overdensity, away from the centre, were excluded.")
            data = self.collect_data(sample, footprint)
            target = select_target(find_candidates(data), footprint)[0]
        is_detected = is_cluster(target, footprint)
        target = refit_field(target, data) if is_detected else target
        if is_detected and is_nearly_all_members(target) and self.settings.kind == "auto" and not notes:
            return self.assess_member_list(sample)
        result = MembershipResult(
            sample, True, footprint=footprint, control_sample=self.select_control_sample(sample), notes=tuple(notes)
        )
        if not is_detected and not self.astrometry:  # a cluster may fill the field
            return replace(
                result, needs_photometric_detection=True, structure={"detection_gain": target.log_likelihood_ratio}
            )
        if is_detected and footprint:
            if not others and is_second_cluster(second := find_residual_candidate(data, target), target, footprint):
                others = [second] if exceeds_field_variation(second, data) else []
            if others:
                result = replace(result, warnings={"second_cluster": self.describe_second_cluster(others[0], target)})
        return replace(
            result, priors=target.priors, non_detection_reason="" if is_detected else _NO_OVERDENSITY, candidate=target
        )

    def describe_second_cluster(self, other: Candidate, target: Candidate) -> str:
        assert other.king and target.king
        second, fitted = (
            "RA {:.3f}, Dec {:+.3f}".format(*self.projection.deproject_position(position))
            if self.projection
            else "x = {:.6g}, y = {:.6g}".format(*position)
            for position in (other.king.centre, target.king.centre)
        )
        return (
            f"There is a second cluster or overdensity at {second}. The fit is of the one at {fitted}. "
            "To fit the other, use a field that is centred on it."
        )


def _equalize_depth(sample: StarSample, positions: FloatArray, has_astrometry: bool) -> tuple[StarSample, list[str]]:
    """Cut a field of uneven depth in magnitude or, if the user set the faint limit, in area. Also return a note.

    The area is cut only where a deep region could be taken for the target: at the centre, and without astrometry.
    """
    positions, band = positions[sample.rows], sample.observables[0]
    has_faint_limit = sample.limits[band][1][1] < OPEN_LIMIT
    if (has_faint_limit and has_astrometry) or not (depth := measure_uneven_depth(positions, sample.magnitudes)):
        return sample, []
    cause = "The limiting magnitude varies across the field, so"
    if not has_faint_limit:
        sample = sample.exclude_stars(sample.magnitudes > depth.common_limit, "fainter than the field's common depth")
        return sample, [
            f"{cause} the catalog was cut at {band} = {depth.common_limit:.1f}. --faint-limit overrides that."
        ]
    deep_positions = positions[sample.magnitudes >= depth.deep_magnitude]
    deep_area = Footprint.from_positions(positions).restrict_to_stars(deep_positions)
    if not deep_area.mark_covered(deep_area.centre):
        return sample, []
    is_shallow = ~deep_area.mark_covered(positions)
    note = (
        f"{cause} {is_shallow.sum():,} stars in regions that do not reach {band} = {depth.deep_magnitude:.1f} were "
        f"excluded. --faint-limit {depth.common_limit:.1f} uses the whole field."
    )
    return sample.exclude_stars(is_shallow, "in a region shallower than the faint limit"), [note]


def _apply_catalog_priors(result: MembershipResult, catalog_priors: FloatArray) -> MembershipResult:
    """Replace the computed priors by the catalog's. Both come from the same astrometry, so they are not multiplied."""
    computed = (
        np.full(len(catalog_priors), np.nanmean(np.r_[catalog_priors, 0.5])) if result.priors is None else result.priors
    )
    priors = np.where(np.isnan(catalog_priors), computed, catalog_priors.clip(1 - MAX_PROBABILITY, MAX_PROBABILITY))
    if result.has_kinematics:
        # Where they contradict each other, either may be wrong, so their log-odds are averaged.
        is_contradicted = (computed < _MAX_CONTRADICTING_PRIOR) & (priors > 0.5)
        priors = np.where(is_contradicted, expit((logit(computed) + logit(priors)) / 2), priors)
    if np.sum(catalog_priors > 0.5) >= MIN_STARS:
        result = replace(result, non_detection_reason="", needs_photometric_detection=False)
    return replace(result, priors=priors, has_catalog_priors=True)
