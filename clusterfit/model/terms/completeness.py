"""The catalog's completeness: a smooth function of magnitude, times an exponential cutoff at the faint limit."""

from typing import Any

from clusterfit.kernel.blocks import MEAN_OFFSET
from clusterfit.kernel.deferred import import_lazily, mark_jitable
from clusterfit.kernel.simd import WIDTH
from clusterfit.model.label import Label, make_subscripted_label
from clusterfit.model.parameters import Parameter, make_parameter, make_scale_parameter
from clusterfit.model.term import PriorContext, Record, Stage, Term
from clusterfit.preprocess.tempering import CHEBYSHEV_ORDER, differentiate_chebyshev_basis, evaluate_chebyshev_basis

simd = import_lazily("clusterfit.kernel.simd.lanes")

CUTOFF_AMPLITUDE = make_scale_parameter(
    "fade", make_subscripted_label("Incompleteness at the faint limit", r"\tau", "fade"), 0.0, 30.0, 1.7, 0.8
)
# A detection limit takes effect over a few tenths of a magnitude.
CUTOFF_SCALE = make_scale_parameter(
    "fade_width", make_subscripted_label("Scale of that incompleteness", "w", "fade", "mag"), 0.1, 3.0, 0.52, 0.14
)
_FIRST_COEFFICIENT_SIGMA = 0.6  # e-folds across the catalog's range; order n gets 1/n of it, as in a random walk
_MAX_SCALED_MAGNITUDE = 5.0  # cutoff scales past the faint limit, beyond which the loss is constant
_MAX_LOG_LOSS = 15.0  # e-folds; more would produce slow denormal numbers


def make_coefficient_label(order: int | str) -> Label:
    return make_subscripted_label("Completeness term", "c", str(order))


COEFFICIENTS = tuple(
    make_parameter(f"completeness_{n}", make_coefficient_label(n), -4, 4, 0, _FIRST_COEFFICIENT_SIGMA / n)
    for n in range(1, CHEBYSHEV_ORDER + 1)
)


def _configure_parameters(context: PriorContext) -> list[Parameter]:
    is_complete = context.is_complete
    coefficients = (coefficient.fix_if(is_complete, 0.0) for coefficient in COEFFICIENTS)
    return [CUTOFF_AMPLITUDE.fix_if(is_complete, 0.0), CUTOFF_SCALE.fix_if(is_complete, 0.5), *coefficients]


@mark_jitable
def _compute_position(constants: Record, segment: Record) -> float:
    """Return the segment's magnitude as a fraction of the catalog's range."""
    position = (segment.magnitude - constants.bright_limit) / (constants.faint_limit - constants.bright_limit)
    return min(max(position, 0.0), 1.0)


@mark_jitable
def _sum_series(parameters: Record, basis: Any) -> float:
    low_orders = parameters.completeness_1 * basis[0] + parameters.completeness_2 * basis[1]
    return low_orders + parameters.completeness_3 * basis[2] + parameters.completeness_4 * basis[3]


@mark_jitable
def _add_log_weight(parameters: Record, constants: Record, segment: Record) -> None:
    segment.log_weight += _sum_series(parameters, evaluate_chebyshev_basis(_compute_position(constants, segment)))


@mark_jitable
def _backpropagate_log_weight(
    parameters: Record, constants: Record, segment: Record, segment_gradient: Record, gradient: Record
) -> None:
    position, upstream = _compute_position(constants, segment), segment_gradient.log_weight
    basis, derivatives = evaluate_chebyshev_basis(position), differentiate_chebyshev_basis(position)
    gradient.completeness_1 += upstream * basis[0]
    gradient.completeness_2 += upstream * basis[1]
    gradient.completeness_3 += upstream * basis[2]
    gradient.completeness_4 += upstream * basis[3]
    magnitude_range = constants.faint_limit - constants.bright_limit
    segment_gradient.magnitude += upstream * _sum_series(parameters, derivatives) / magnitude_range


@mark_jitable
def _compute_scaled_magnitudes(parameters: Record, constants: Record, cells: Any, offset: int) -> Any:
    """Return how far past the faint limit the cells of one block lie, in cutoff scales."""
    scaled = (simd.load_lanes(cells.blocks, offset + MEAN_OFFSET) - constants.faint_limit) * (1 / parameters.fade_width)
    return simd.select_below(scaled, _MAX_SCALED_MAGNITUDE, scaled, _MAX_SCALED_MAGNITUDE)


@mark_jitable
def _apply_cutoff(parameters: Record, constants: Record, cells: Any, first: int, end: int) -> None:
    """Multiply each cell's weight by exp(-fade exp((magnitude - faint_limit) / fade_width))."""
    for segment in range(first, end):
        offset = segment * cells.blocks.shape[1] * WIDTH
        log_loss = parameters.fade * simd.exp(_compute_scaled_magnitudes(parameters, constants, cells, offset))
        completeness = simd.exp(0.0 - simd.select_below(log_loss, _MAX_LOG_LOSS, log_loss, _MAX_LOG_LOSS))
        simd.store_lanes(cells.blocks, offset, simd.load_lanes(cells.blocks, offset) * completeness)


@mark_jitable
def _backpropagate_cutoff(
    parameters: Record, constants: Record, cells: Any, first: int, end: int, gradient: Record
) -> None:
    amplitude_total, scale_total = simd.broadcast_scalar(0.0), simd.broadcast_scalar(0.0)
    for segment in range(first, end):
        offset = segment * cells.blocks.shape[1] * WIDTH
        scaled = _compute_scaled_magnitudes(parameters, constants, cells, offset)
        growth, upstream = simd.exp(scaled), simd.load_lanes(cells.gradient, offset)
        # The derivatives of minus the log-likelihood, in the amplitude and in the cell's magnitude
        d_amplitude = simd.select_below(parameters.fade * growth, _MAX_LOG_LOSS, upstream * growth, 0.0)
        d_magnitude = d_amplitude * (parameters.fade / parameters.fade_width)
        d_magnitude = simd.select_below(scaled, _MAX_SCALED_MAGNITUDE, d_magnitude, 0.0)
        amplitude_total, scale_total = amplitude_total - d_amplitude, scale_total + d_magnitude * scaled
        simd.accumulate_lanes(cells.gradient, offset + MEAN_OFFSET, 0.0 - d_magnitude)
    gradient.fade += simd.reduce_sum(amplitude_total)
    gradient.fade_width += simd.reduce_sum(scale_total)


TERM = Term(
    parameters=(CUTOFF_AMPLITUDE, CUTOFF_SCALE, *COEFFICIENTS),
    configure=_configure_parameters,
    constants=("bright_limit", "faint_limit"),
    segment=Stage(_add_log_weight, _backpropagate_log_weight),
    cells=Stage(_apply_cutoff, _backpropagate_cutoff),
)
