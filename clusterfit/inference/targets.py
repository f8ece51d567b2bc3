"""The adapter from a Model to the sampler's Target."""

from dataclasses import dataclass

import numpy as np

from clusterfit.arrays import FloatArray
from clusterfit.membership.kinematics import MAG_PER_LN_DISTANCE
from clusterfit.model.model import Model
from clusterfit.model.parameters import Parameter
from clusterfit.sampling.target import Target

# Optima that differ by less than these (dex or mag), about the isochrones' systematic errors, are one mode.
_MODE_TOLERANCES = {"mh": 0.08, "logage": 0.08, "distance_modulus": 0.25, "av": 0.2}
# Single stars constrain the age, so it is the least smooth. R_V has heavy tails, along which the others shift.
_LEADING_PARAMETERS = ("logage", "rv", "mh", "av", "distance_modulus")
_MIN_GAUSSIAN_BOUND_SIGMAS = 5.0
_COARSE_SEGMENT_DENSITY = 0.5


@dataclass
class TargetFactory:
    """Builds targets that divide their evaluations among `threads`, and counts the evaluations of all of them."""

    threads: int = 1
    evaluation_count: int = 0

    def build_target(self, model: Model, is_coarse: bool = False) -> Target:
        """Build the target. Its approximate precision has long segments; if `is_coarse`, so has its value."""
        coarse = model.posterior.resample_segments(_COARSE_SEGMENT_DENSITY)
        posterior = coarse if is_coarse else model.posterior
        names, scales = model.space.names, model.space.prior_scales

        def count_points(points: FloatArray) -> FloatArray:
            self.evaluation_count += len(points)
            return points

        if model.parallax and "distance_modulus" in names:
            (parallax, error), axis = model.parallax, names.index("distance_modulus")
            scales[axis] = min(scales[axis], MAG_PER_LN_DISTANCE * error / max(parallax, error))
        leading = [names.index(name) for name in _LEADING_PARAMETERS if name in names] or [0]
        return Target(
            lambda points: posterior.compute_value(count_points(points), self.threads),
            lambda points: posterior.compute_value_and_gradient(count_points(points), self.threads),
            model.lower,
            model.upper,
            scales,
            leading,
            [index for index, p in enumerate(model.space.free) if index not in leading and not _is_nearly_gaussian(p)],
            lambda points: coarse.compute_pointwise(count_points(points)) * np.sqrt(posterior.weights),
            np.array([_MODE_TOLERANCES.get(name, np.inf) for name in names]),
        )


def _is_nearly_gaussian(parameter: Parameter) -> bool:
    """Whether `parameter` is no scale, and its prior is far from its bounds."""
    prior = parameter.prior
    margin = min(prior.mean - prior.low, prior.high - prior.mean)
    return not parameter.is_sampled_as_root and margin > _MIN_GAUSSIAN_BOUND_SIGMAS * prior.sigma
