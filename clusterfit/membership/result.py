"""What is known of the cluster and its members before the isochrone is fitted."""

from dataclasses import dataclass, field

import numpy as np

from clusterfit.arrays import FloatArray
from clusterfit.membership.footprint import Footprint, SkyProjection
from clusterfit.membership.mixture import Candidate
from clusterfit.membership.radial_velocity import RadialVelocities
from clusterfit.preprocess.stars import StarSample

_MIN_PARALLAX_SNR = 4.0  # below it, the inverse of a parallax is a poor estimate of distance


@dataclass(frozen=True)
class MembershipResult:
    """The result of the membership analysis, which later stages may revise.

    Attributes
    ----------
    is_field : bool
        Whether the catalog is a raw field and not a member list.
    is_converted_field : bool
        Whether it is a raw field that the cluster fills, and that is therefore fitted as a member list.
    priors : (n_stars,) or None
        Each star's membership probability, before its photometry is used.
    non_detection_reason : str
        Empty if a cluster was detected.
    parallax : tuple of float or None
        The cluster's corrected parallax and its error, mas.
    modulus_offsets, modulus_offset_variances : (n_stars,)
        Each star's distance modulus minus the cluster's, if it is a member, mag; and its variance.
    needs_photometric_detection : bool
        Whether positions are absent or show no cluster, so that only a sequence in the colours can.
    colour_faint_limit : float
        The magnitude beyond which no colour is used.
    is_colour_limit_final : bool
        Whether `colour_faint_limit` is already derived from a solution that superseded the first one.
    failures, warnings : dict of str to str
        Messages by flag. A failure makes the fit unreliable.
    positions : (n_stars, 2) or None
        Projected, in arcmin or the catalog's own units.
    projection : SkyProjection or None
        That of `positions`, if they are on the sky.
    structure : dict
        As in a fit's summary.
    """

    sample: StarSample
    is_field: bool
    priors: FloatArray | None = None
    non_detection_reason: str = ""
    parallax: tuple[float, float] | None = None
    modulus_offsets: FloatArray = field(default_factory=lambda: np.zeros(1))
    modulus_offset_variances: FloatArray = field(default_factory=lambda: np.zeros(1))
    parallax_zero_point_source: str | None = None
    has_catalog_priors: bool = False
    needs_photometric_detection: bool = False
    colour_faint_limit: float = np.inf
    is_colour_limit_final: bool = False
    is_converted_field: bool = False
    failures: dict[str, str] = field(default_factory=dict)
    warnings: dict[str, str] = field(default_factory=dict)
    positions: FloatArray | None = None
    projection: SkyProjection | None = None
    footprint: Footprint | None = None
    candidate: Candidate | None = None
    structure: dict[str, float] = field(default_factory=dict)
    radial_velocities: RadialVelocities | None = None
    control_sample: StarSample | None = None
    notes: tuple[str, ...] = ()

    @property
    def is_detected(self) -> bool:
        return not self.non_detection_reason

    @property
    def expects_field_stars(self) -> bool:
        """Whether many of the stars may be off the isochrone in a good fit."""
        return self.is_field or self.is_converted_field

    @property
    def has_kinematics(self) -> bool:
        return bool(self.candidate and self.candidate.kinematics)


def is_parallax_significant(parallax: float, error: float) -> bool:
    return parallax > _MIN_PARALLAX_SNR * error
