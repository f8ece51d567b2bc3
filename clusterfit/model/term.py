"""A term: one part of the model, with its parameters, priors, labels, forward pass and gradient."""

from __future__ import annotations  # so that inspect.signature works without the imports for type checking

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from clusterfit.model.label import Label
from clusterfit.model.parameters import Parameter

if TYPE_CHECKING:
    from clusterfit.grids.grid import Grid
    from clusterfit.model.components import MixtureComponents
    from clusterfit.model.correction_prior import CorrectionPrior
    from clusterfit.preprocess.features import Features

# In compiled code: numbers that are read and written as attributes. `likelihood.layout` defines their names.
type Record = Any


@dataclass(frozen=True)
class PriorContext:
    """What a default prior may depend on.

    Attributes
    ----------
    is_complete : bool
        The user's `complete` option.
    position : tuple of float or None
        The cluster's RA and Dec, degrees.
    distance_pc, av : float
        Preliminary estimates. The distance is None if there is none.
    mapped_av_spread : float
        The standard deviation of the extinction map, mag.
    """

    grid: Grid
    features: Features
    components: MixtureComponents
    correction_prior: CorrectionPrior
    is_complete: bool
    position: tuple[float, float] | None
    distance_pc: float | None
    av: float
    mapped_av_spread: float


class Stage(NamedTuple):
    """A term's jitable `forward` function in one stage of the likelihood, and the `backward` one for its gradient."""

    forward: Callable[..., Any]
    backward: Callable[..., Any]


@dataclass(frozen=True)
class Term:
    """One part of the model.

    Every stage function takes the records `parameters` and `constants` first. A backward function takes the record
    `gradient` last, and adds to it the log-likelihood's derivatives in the term's parameters. A term that shapes the
    isochrone or the mixture has no stage: `likelihood` calls its functions by name.

    Attributes
    ----------
    parameters : tuple of Parameter
        With their default priors. Each gets a field in `parameters` and `gradient`.
    configure : callable, optional
        Returns the parameters of one fit, where their priors depend on a `PriorContext`.
    derived_labels : mapping of str to Label
        For alternative parameterizations.
    constants : tuple of str
        Names of numbers from the data, which `Model.constants` supplies. Each gets a field in `constants`.
    scaling : Stage, optional
        forward(...) applies a `Parameter.scale` in place, before every other stage. backward(..., gradient) comes last.
    segment : Stage, optional
        forward(..., segment) adds to a segment's log weight and variances.
        backward(..., segment, segment_gradient, gradient) also adds to the derivatives in the segment's inputs.
    cells : Stage, optional
        forward(..., cells, first, end) scales the cells' weights. backward(..., cells, first, end, gradient).
    cluster : Stage, optional
        forward(...) returns a log-likelihood of the whole cluster. backward(..., gradient).
    """

    parameters: tuple[Parameter, ...] = ()
    configure: Callable[[PriorContext], Sequence[Parameter]] | None = None
    derived_labels: Mapping[str, Label] = field(default_factory=dict)
    constants: tuple[str, ...] = ()
    scaling: Stage | None = None
    segment: Stage | None = None
    cells: Stage | None = None
    cluster: Stage | None = None

    @property
    def labels(self) -> dict[str, Label]:
        return {parameter.name: parameter.label for parameter in self.parameters} | dict(self.derived_labels)

    def build_parameters(self, context: PriorContext) -> Sequence[Parameter]:
        return self.configure(context) if self.configure else self.parameters
