"""The members' intrinsic scatter about the isochrone, which grows among cool and evolved stars."""

import numpy as np

from clusterfit.arrays import FloatArray
from clusterfit.kernel.deferred import mark_jitable
from clusterfit.model.label import make_subscripted_label
from clusterfit.model.parameters import Parameter, make_scale_parameter
from clusterfit.model.term import PriorContext, Record, Stage, Term

MIN_BAND_SCATTER = 0.012  # mag: real colour-colour relations are tighter than any model can match
_CELL_ACCURACY = 0.004  # mag: the cells follow the isochrone no more closely
MAX_LATE_DWARF_SCATTER = 0.35  # mag in every band, at which colours carry no information
_ACHROMATIC_PER_COLOUR = 4.0  # rotation moves an evolved star more in magnitude than in colour
_COOL_BAND_FRACTION, _EVOLVED_BAND_FRACTION = 0.1, 0.05  # of each variance, independent between bands (empirical)


def _declare_scatter(name: str, description: str, subscript: str, *bounds_and_prior: float) -> Parameter:
    return make_scale_parameter(
        name, make_subscripted_label(description, r"\sigma", subscript, "mag"), *bounds_and_prior
    )


# Flat-field errors, crowding and variability
SCATTER = _declare_scatter("scatter", "Scatter in each band", "band", MIN_BAND_SCATTER, 0.15, 0.008, 0.04)
COLOUR_SCATTER = _declare_scatter("colour_scatter", "Scatter in colour", "col", 0.0, 0.15, 0.014, 0.04)
# Spots and flares
COOL_SCATTER = _declare_scatter("cool_scatter", "Scatter of cool dwarfs", "cool", 0.0, 0.5, 0.06, 0.06)
# Rotation, which widens turn-offs
EVOLVED_SCATTER = _declare_scatter("evolved_scatter", "Scatter of evolved stars", "evol", 0.0, 0.3, 0.04, 0.03)
_ONE_COLOUR_SCATTER = make_scale_parameter(SCATTER.name, SCATTER.label, _CELL_ACCURACY, 0.15, 0.008, 0.04)
_INFRARED_COOL_SCATTER = make_scale_parameter(COOL_SCATTER.name, COOL_SCATTER.label, 0.0, 0.5, 0.022, 0.05)


def _configure_parameters(context: PriorContext) -> list[Parameter]:
    """Fix each scatter that the catalog's bands cannot distinguish from another."""
    features, has_one_colour = context.features, context.features.has_one_colour
    return [
        _ONE_COLOUR_SCATTER if has_one_colour else SCATTER.fix_if(features.is_gaia_only, MIN_BAND_SCATTER),
        COLOUR_SCATTER.fix_if(has_one_colour, 0.0),
        _INFRARED_COOL_SCATTER if features.is_infrared else COOL_SCATTER,
        EVOLVED_SCATTER,
    ]


def compute_cool_profile(log_teff: FloatArray) -> FloatArray:
    """Return the factor on `cool_scatter`: 0 above 4,800 K, 1 at 3,300 K and 2.5 at 2,450 K."""
    return np.interp(log_teff, [3.39, 3.52, 3.6, 3.68], [2.5, 1, 0.25, 0])


def compute_evolved_profile(log_g: FloatArray, mass: FloatArray) -> FloatArray:
    """Return the factor on `evolved_scatter`: 0 at zero age, 1 at the turn-off and 2 for supergiants.

    Rotation spreads massive stars most, and giants of any mass differ in their mass loss.
    """
    rotation = np.interp(log_g, [1.5, 3.65, 4.25], [2, 1, 0]) * np.interp(mass, [1.2, 2.0, 4.0], [0.25, 0.7, 1])
    return np.maximum(rotation, np.interp(log_g, [2.8, 3.4], [0.8, 0]))


def compute_late_dwarf_scatter(absolute_g: FloatArray) -> FloatArray:
    """Return the fixed scatter (mag) in every band of the latest M dwarfs, whose atmospheric dust is not modelled.

    It depends on luminosity rather than temperature, so that no age explains these stars better than another.
    """
    return np.interp(absolute_g, [12.3, 13.2], [0, MAX_LATE_DWARF_SCATTER])


@mark_jitable
def _add_variances(parameters: Record, constants: Record, segment: Record) -> None:
    cool, evolved = parameters.cool_scatter * segment.cool_profile, parameters.evolved_scatter * segment.evolved_profile
    segment.band_variance += parameters.scatter**2 + _COOL_BAND_FRACTION * cool**2 + _EVOLVED_BAND_FRACTION * evolved**2
    segment.band_variance += segment.late_dwarf_scatter**2
    segment.colour_variance += parameters.colour_scatter**2 + cool**2 + evolved**2
    segment.achromatic_variance += (_ACHROMATIC_PER_COLOUR * evolved) ** 2


@mark_jitable
def _backpropagate_variances(
    parameters: Record, constants: Record, segment: Record, segment_gradient: Record, gradient: Record
) -> None:
    cool, evolved = parameters.cool_scatter * segment.cool_profile, parameters.evolved_scatter * segment.evolved_profile
    band, colour = segment_gradient.band_variance, segment_gradient.colour_variance
    achromatic = _ACHROMATIC_PER_COLOUR**2 * segment_gradient.achromatic_variance
    cool_gradient = 2 * cool * (colour + _COOL_BAND_FRACTION * band)
    evolved_gradient = 2 * evolved * (colour + _EVOLVED_BAND_FRACTION * band + achromatic)
    gradient.scatter += 2 * parameters.scatter * band
    gradient.colour_scatter += 2 * parameters.colour_scatter * colour
    gradient.cool_scatter += cool_gradient * segment.cool_profile
    gradient.evolved_scatter += evolved_gradient * segment.evolved_profile
    segment_gradient.cool_profile += cool_gradient * parameters.cool_scatter
    segment_gradient.evolved_profile += evolved_gradient * parameters.evolved_scatter
    segment_gradient.late_dwarf_scatter += 2 * band * segment.late_dwarf_scatter


TERM = Term(
    parameters=(SCATTER, COLOUR_SCATTER, COOL_SCATTER, EVOLVED_SCATTER),
    configure=_configure_parameters,
    segment=Stage(_add_variances, _backpropagate_variances),
)
