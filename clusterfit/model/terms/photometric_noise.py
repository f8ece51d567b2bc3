"""The photometric errors of bands for which the catalog gives none. They grow toward its faint limit."""

import math

from clusterfit.kernel.deferred import mark_jitable
from clusterfit.model.label import make_subscripted_label
from clusterfit.model.parameters import make_scale_parameter
from clusterfit.model.term import Record, Stage, Term

FAINT_NOISE = make_scale_parameter(
    "faint_noise", make_subscripted_label("Noise at the faint limit", r"\sigma", "faint", "mag"), 0.0, 0.5, 0.04, 0.09
)
_NOISE_GROWTH = 0.7  # e-folds per mag, between source-limited (0.46) and background-limited (0.92) photometry


@mark_jitable
def _compute_relative_noise(constants: Record, segment: Record) -> float:
    """Return the noise at the segment's magnitude over that at the faint limit."""
    return math.exp(_NOISE_GROWTH * min(segment.magnitude - constants.faint_limit, 0.0))


@mark_jitable
def _add_variance(parameters: Record, constants: Record, segment: Record) -> None:
    if parameters.faint_noise:
        segment.noise_variance += (parameters.faint_noise * _compute_relative_noise(constants, segment)) ** 2


@mark_jitable
def _backpropagate_variance(
    parameters: Record, constants: Record, segment: Record, segment_gradient: Record, gradient: Record
) -> None:
    noise = parameters.faint_noise
    if noise != 0:
        derivative = 2 * noise * _compute_relative_noise(constants, segment) ** 2 * segment_gradient.noise_variance
        gradient.faint_noise += derivative
        segment_gradient.magnitude += (segment.magnitude < constants.faint_limit) * _NOISE_GROWTH * noise * derivative


TERM = Term(
    parameters=(FAINT_NOISE,),
    configure=lambda context: [FAINT_NOISE.fix_if(not context.features.unit_noise_covariance.any(), 0.0)],
    constants=("faint_limit",),
    segment=Stage(_add_variance, _backpropagate_variance),
)
