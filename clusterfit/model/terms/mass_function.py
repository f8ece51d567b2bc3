"""The mass function of the primaries: a power law above one solar mass, with a log-normal turnover below."""

from clusterfit.kernel.deferred import mark_jitable
from clusterfit.model.label import Label
from clusterfit.model.parameters import make_parameter
from clusterfit.model.term import Record, Stage, Term

# Salpeter's slope and Chabrier's turnover, with room for the effect of evaporation
MASS_SLOPE = make_parameter("mass_slope", Label("Mass-function slope", "alpha", r"$\alpha$"), -3, 6, 2.3, 0.6)
MASS_TURNOVER = make_parameter("mass_turnover", Label("Mass-function turnover", "beta", r"$\beta$"), 0, 4, 0.4, 0.35)


@mark_jitable
def _add_log_weight(parameters: Record, constants: Record, segment: Record) -> None:
    """Add ln(dN / d ln m) = (1 - slope) ln m - turnover min(ln m, 0)^2."""
    log_mass = segment.log_mass
    segment.log_weight += (1 - parameters.mass_slope) * log_mass - parameters.mass_turnover * min(log_mass, 0.0) ** 2


@mark_jitable
def _backpropagate_log_weight(
    parameters: Record, constants: Record, segment: Record, segment_gradient: Record, gradient: Record
) -> None:
    upstream, low_log_mass = segment_gradient.log_weight, min(segment.log_mass, 0.0)
    gradient.mass_slope -= upstream * segment.log_mass
    gradient.mass_turnover -= upstream * low_log_mass**2
    segment_gradient.log_mass += upstream * (1 - parameters.mass_slope - 2 * parameters.mass_turnover * low_log_mass)


TERM = Term(parameters=(MASS_SLOPE, MASS_TURNOVER), segment=Stage(_add_log_weight, _backpropagate_log_weight))
