"""The declaration of a parameter, with its label and default prior."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from clusterfit.arrays import FloatArray
from clusterfit.model.label import Label
from clusterfit.model.priors import (
    Parameterization,
    Prior,
    SystematicError,
    TabulatedDensity,
    marginalize_true_value,
    tabulate_prior,
)


class ConditionalScale(NamedTuple):
    """A function `compute_factor` of the sampled coordinate of an earlier parameter, which is named `source`."""

    source: str
    compute_factor: Callable[[Any], Any]


@dataclass(frozen=True, eq=False)
class Parameter:
    """One parameter of the model.

    Attributes
    ----------
    name : str
    label : Label
    parameterizations : tuple of Parameterization
        The first is the one that the likelihood reads.
    bounds : tuple of float
        The valid range in the first parameterization, which a user's prior cannot exceed.
    prior : Prior
        Of the true value.
    systematic_error : SystematicError, optional
        Set where the stars measure only the isochrone's model value.
    correction : (n_shapes, n_bands), optional
        What one unit of the parameter adds to the isochrone's magnitudes, mag.
    inactive_value : float
        What the likelihood reads in a fit that lacks the parameter.
    scale : ConditionalScale, optional
        A factor on the sampled value, which conditions the prior on another parameter. A user's prior removes it.
    quadrature_offset : float
        A part of the value that is known beforehand, and is added in quadrature to the sampled part.
    """

    name: str
    label: Label
    parameterizations: tuple[Parameterization, ...]
    bounds: tuple[float, float]
    prior: Prior
    systematic_error: SystematicError | None = None
    correction: FloatArray | None = None
    inactive_value: float = 0.0
    scale: ConditionalScale | None = None
    quadrature_offset: float = 0.0

    @property
    def is_sampled_as_root(self) -> bool:
        return self.parameterizations[0].from_coordinate is np.square

    @property
    def density(self) -> TabulatedDensity:
        """The prior of the sampled coordinate."""
        error = self.systematic_error
        return marginalize_true_value(self.prior, error) if error else tabulate_prior(self.prior)

    @property
    def fixed_value(self) -> float:
        transform, value = self.prior.parameterization, self.prior.low
        return float(value if transform.name == self.name else transform.to_coordinate(np.array(value)))

    def fix_if(self, condition: object, value: float) -> Parameter:
        """Return the parameter fixed at `value` if `condition` holds, and otherwise unchanged."""
        return replace(self, prior=Prior(self.parameterizations[0], value, value)) if condition else self


def make_parameter(
    name: str, label: Label, low: float, high: float, *distribution: float, alternative: Parameterization | None = None
) -> Parameter:
    """Declare a parameter that is sampled directly.

    Parameters
    ----------
    name : str
    label : Label
    low, high : float
        The bounds.
    *distribution : float
        None for a uniform prior; a mean and sigma for a normal one; and the degrees of freedom for a Student t.
    alternative : Parameterization, optional
        A second parameterization, which is reported too and accepts a user's prior.
    """
    transforms = (Parameterization(name), *filter(None, [alternative]))
    bounds = float(low), float(high)
    return Parameter(name, label, transforms, bounds, Prior(transforms[0], *bounds, *distribution))


def make_scale_parameter(
    name: str, label: Label, low: float, high: float, typical: float, root_sigma: float
) -> Parameter:
    """Declare a non-negative scale whose square root is sampled, since its logarithm would have a long tail.

    The root has a normal prior about sqrt(`typical`), with the standard deviation `root_sigma`.
    """
    prior = Prior(Parameterization(f"sqrt({name})"), math.sqrt(low), math.sqrt(high), math.sqrt(typical), root_sigma)
    return Parameter(name, label, (Parameterization(name, np.square, np.sqrt),), (low, high), prior)
