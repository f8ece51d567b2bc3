"""The binary fraction, from the likelihood of every star in the complete range at full weight.

Binaries of low mass ratio resemble scatter, or an error in the isochrone's colour. Those are therefore fitted again
with the binary fraction, while the cluster's age, metallicity, distance and extinction keep their values.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from clusterfit.arrays import BoolArray, FloatArray
from clusterfit.gaussian_mixture import GaussianMixture
from clusterfit.inference.mass.selection import compute_brighter_fractions, compute_inside_fractions, select_colour_cuts
from clusterfit.inference.targets import TargetFactory
from clusterfit.model.model import Model
from clusterfit.model.parameter_space import ParameterSpace
from clusterfit.model.parameters import Parameter, make_scale_parameter
from clusterfit.model.priors import TabulatedDensity
from clusterfit.model.stellar_constraints import ConstraintData
from clusterfit.model.terms import completeness
from clusterfit.model.terms.scatter import MIN_BAND_SCATTER, SCATTER
from clusterfit.preprocess.features import Features
from clusterfit.preprocess.selection import Selection, SelectionCut
from clusterfit.preprocess.tempering import LikelihoodTempering
from clusterfit.sampling.optimization import Schedule, find_maxima

_MAX_EVALUATED_STARS = 3000  # beyond it, a weighted subsample represents the stars
_SCHEDULE = Schedule(iteration_count=20, precision_iterations=(), step_factors=(1.0, 0.35))
_REFITTED_NAMES = ("binary_fraction", "mass_slope", "mass_turnover", "field_fraction")  # with scales and corrections
_COMPLETENESS_NAMES = tuple(parameter.name for parameter in completeness.TERM.parameters)
_ZEROED_NAMES = tuple(p.name for p in (completeness.CUTOFF_AMPLITUDE, *completeness.COEFFICIENTS))
# The added noise takes the place of the first stage's floor.
_FREE_SCATTER = make_scale_parameter(SCATTER.name, SCATTER.label, 0.002, 0.15, 0.008, 0.04)
# In each band, mag. Photometry that is more precise than the isochrone would measure the isochrone's errors instead.
_ADDED_NOISE = 0.01
_SYSTEMATIC_ERROR = 0.05  # fractional, of the binary fraction: the bins of mass ratio only approximate the sequence
_PRIOR_SLOPE_STEP = 1e-3  # of a central difference in the binary fraction


@dataclass(frozen=True, eq=False)
class BinaryFit:
    """The Laplace approximation at full weight.

    Attributes
    ----------
    model : Model
        Of the stars in the complete range.
    point : (n_free,)
        Its highest point.
    displacement : (n_free,)
        The expected change in `point` if the binary fraction is one standard deviation higher.
    """

    model: Model
    point: FloatArray
    displacement: FloatArray

    def tabulate_posterior(self) -> TabulatedDensity:
        """Return the binary fraction's posterior: its exact prior, times a Gaussian marginal likelihood."""
        space = self.model.space
        axis, prior = space.names.index("binary_fraction"), space["binary_fraction"].density
        peak, precision = self.point[axis], self.displacement[axis] ** -2.0 - space.prior_scales[axis] ** -2.0
        below, above = np.interp(peak + np.array([-1, 1]) * _PRIOR_SLOPE_STEP, prior.nodes, prior.log_densities)
        offsets, slope = prior.nodes - peak, (below - above) / (2 * _PRIOR_SLOPE_STEP)
        log_likelihoods = slope * offsets - 0.5 * max(precision, 0) * offsets**2
        log_likelihoods /= 1 + max(precision, 0) * (_SYSTEMATIC_ERROR * peak) ** 2
        return TabulatedDensity.from_unnormalized(prior.nodes, prior.log_densities + log_likelihoods)


def fit_binaries(
    model: Model, point: FloatArray, limits: tuple[float, float], cuts: Sequence[SelectionCut]
) -> BinaryFit:
    """Maximize the posterior of the stars between the magnitudes `limits`, starting from `point`."""
    coordinates = {"scatter": np.sqrt(MIN_BAND_SCATTER)} | dict(zip(model.space.names, point, strict=True))
    model = _build_untempered_model(model, limits, cuts)
    names = model.space.names
    start = np.clip([0 if name in _ZEROED_NAMES else coordinates[name] for name in names], model.lower, model.upper)
    axes = [index for index, parameter in enumerate(model.space.free) if _is_refitted(parameter)]
    target = TargetFactory().build_target(model).restrict_coordinates(axes, start)
    (mode,) = find_maxima(target, start[None, axes], _SCHEDULE)
    covariance = np.linalg.inv(target.approximate_precisions(mode.point[None], mode.precision[None])[0])
    index, displacement = axes.index(names.index("binary_fraction")), np.zeros(len(start))
    start[axes], displacement[axes] = mode.point, covariance[index] / np.sqrt(covariance[index, index])
    return BinaryFit(model, start, displacement)


def _is_refitted(parameter: Parameter) -> bool:
    is_scale = parameter.is_sampled_as_root and parameter.name not in _COMPLETENESS_NAMES
    return is_scale or parameter.correction is not None or parameter.name in _REFITTED_NAMES


def _remove_scatter_floor(parameter: Parameter) -> Parameter:
    """Free the default scatter in each band. A floor above the stars' own scatter would hide the faint companions."""
    if parameter.name != _FREE_SCATTER.name:
        return parameter
    is_default = parameter.prior in (SCATTER.prior, SCATTER.fix_if(True, MIN_BAND_SCATTER).prior)
    return _FREE_SCATTER if is_default else parameter


def _add_noise(features: Features, kept: BoolArray) -> Features:
    """Select the `kept` stars, and add `_ADDED_NOISE` to their features and to their errors."""
    covariance = _ADDED_NOISE**2 * features.unit_band_covariance
    rng = np.random.default_rng(0)  # the data do not depend on a fit's seed
    noise = rng.standard_normal((kept.sum(), len(covariance))) @ np.linalg.cholesky(covariance).T
    values, imputed = features.values[kept] + noise, features.imputed[kept] + noise
    return replace(features, values=values, imputed=imputed, covariances=features.covariances[kept] + covariance)


def _build_untempered_model(model: Model, limits: tuple[float, float], cuts: Sequence[SelectionCut]) -> Model:
    """Restrict `model` to the stars between `limits`, each with a weight of 1, and take `cuts` as known."""
    features, components, (bright, faint), cuts = model.features, model.components, limits, select_colour_cuts(cuts)
    kept, faint_cut = (features.values[:, 0] > bright) & (features.values[:, 0] <= faint), model.selection.known_cuts[0]
    bright_cut = replace(faint_cut, cut_type="bright", normal=-faint_cut.normal, limit=bright, noise=1e-4)

    def normalize_density(density: GaussianMixture) -> GaussianMixture:
        fractions = np.diff(compute_brighter_fractions(density, np.array(limits)), axis=0)[0]
        integral = density.weights @ (fractions * compute_inside_fractions(density, cuts))
        return replace(density, weights=density.weights / max(integral, 1e-9))

    model = replace(
        model,
        space=ParameterSpace(tuple(map(_remove_scatter_floor, model.space.parameters))),
        features=_add_noise(features, kept),
        components=replace(
            components,
            outliers=normalize_density(components.outliers),
            field=normalize_density(components.field),
            membership_priors=components.membership_priors[kept],
            even_odds_priors=components.even_odds_priors[kept],
            tempering=LikelihoodTempering(bright, faint, 0.0, 0 * components.tempering.coefficients),
            weights=np.ones(kept.sum()),
        ),
        selection=Selection((replace(faint_cut, limit=-faint, noise=1e-4), bright_cut, *cuts), (), bright, faint),
        constraints=ConstraintData(*(array[:0] for array in vars(model.constraints).values())),
    )
    weight = model.components.is_candidate.sum() / _MAX_EVALUATED_STARS
    return model.subsample_stars(weight) if weight > 1 else model
