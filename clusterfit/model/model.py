"""The posterior of one catalog, as `build_model` returns it."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from clusterfit.arrays import FloatArray
from clusterfit.errors import InputError
from clusterfit.grids.grid import Grid
from clusterfit.kernel.blocks import pack_lower_triangle
from clusterfit.kernel.mixture_density import compute_mixture_density
from clusterfit.kernel.simd.lanes import allocate_padded, pad_to_lanes
from clusterfit.kernel.star_batches import build_star_batches
from clusterfit.model.components import MixtureComponents
from clusterfit.model.likelihood.cells import ObservableBasis
from clusterfit.model.likelihood.constraints import pack_constraints
from clusterfit.model.likelihood.evaluation import KernelData
from clusterfit.model.likelihood.layout import build_coordinate_map, pack_constants
from clusterfit.model.likelihood.packed_grid import pack_grid
from clusterfit.model.likelihood.population import Population
from clusterfit.model.likelihood.posterior import Posterior
from clusterfit.model.likelihood.selection import pack_cuts
from clusterfit.model.parameter_space import ParameterSpace
from clusterfit.model.stellar_constraints import ConstraintData
from clusterfit.model.subsampling import MIN_STAR_WEIGHT, subsample_stars
from clusterfit.model.terms import completeness, contamination
from clusterfit.model.terms.extinction import tabulate_extinction
from clusterfit.preprocess.extinction_map import ExtinctionMap
from clusterfit.preprocess.features import Features
from clusterfit.preprocess.selection import Selection

_MANY_GIANTS = 8.0  # weighted; with more, coarse segments of the giant branch ripple the likelihood


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """The posterior of one catalog. It is immutable, thread-safe and can be pickled.

    A point is an array (n_free,) in the order of `names`, and a batch of points is (n_points, n_free).

    Attributes
    ----------
    mean_corrections : (n_shapes, n_bands)
        In mag.
    parallax : tuple of float or None
        The cluster's parallax and its error, mas.
    build_space : callable
        Builds the parameters and priors for a preliminary distance (pc) and A_V.
    extinction_map : ExtinctionMap
        What was subtracted from `features`.
    best_point : tuple of float or None
        The highest point that a search found.
    """

    grid: Grid
    features: Features
    space: ParameterSpace
    components: MixtureComponents
    selection: Selection
    mean_corrections: FloatArray
    parallax: tuple[float, float] | None
    build_space: Callable[[float | None, float], ParameterSpace]
    constraints: ConstraintData
    extinction_map: ExtinctionMap
    best_point: tuple[float, ...] | None = None
    has_many_giants: bool = False

    @property
    def names(self) -> list[str]:
        """The coordinates' names. A scale is sampled as its square root, named `sqrt_NAME`.

        Under their default priors, `av_spread` and `age_spread` are also rescaled. `parameters` gives their values.
        """
        return [f"sqrt_{p.name}" if p.is_sampled_as_root else p.name for p in self.space.free]

    @property
    def lower(self) -> FloatArray:
        """The coordinates' lower bounds, (n_free,)."""
        return self.space.bounds[0].copy()

    @property
    def upper(self) -> FloatArray:
        """The coordinates' upper bounds, (n_free,)."""
        return self.space.bounds[1].copy()

    @property
    def start(self) -> FloatArray:
        """The highest point found, (n_free,); before any search, the priors' medians."""
        return self.space.prior_median if self.best_point is None else np.array(self.best_point)

    @property
    def constants(self) -> dict[str, float]:
        """The numbers that terms may declare in `Term.constants`."""
        parallax, error = self.parallax or (0.0, 0.0)
        limits = {"bright_limit": self.selection.bright_limit, "faint_limit": self.selection.faint_limit}
        has_scales = {f"is_{name}_scaled": bool(self.space[name].scale) for name in ("age_spread", "av_spread")}
        return limits | {"parallax": parallax, "parallax_error": error} | has_scales

    def log_prob(self, points: ArrayLike) -> Any:
        """Compute the log-likelihood plus the log-prior.

        Parameters
        ----------
        points : (..., n_free) array_like

        Returns
        -------
        float or (...) ndarray
            It is -inf outside the bounds.
        """
        return self._evaluate_points(points).sum(axis=-1)

    def log_likelihood(self, points: ArrayLike) -> Any:
        """Compute the tempered log-likelihood, in which stars at populous magnitudes have weights below 1.

        Parameters
        ----------
        points : (..., n_free) array_like

        Returns
        -------
        float or (...) ndarray
            It is -inf outside the bounds.
        """
        return self._evaluate_points(points).take(0, axis=-1)

    def log_prior(self, points: ArrayLike) -> Any:
        """Compute the log-prior, which is normalized.

        Parameters
        ----------
        points : (..., n_free) array_like

        Returns
        -------
        float or (...) ndarray
            It is -inf outside the bounds.
        """
        return self._evaluate_points(points).take(1, axis=-1)

    def prior_transform(self, unit_cube: ArrayLike) -> FloatArray:
        """Map uniform numbers to draws from the prior, as nested samplers require.

        Parameters
        ----------
        unit_cube : (n_free,) or (n_points, n_free) array_like
            From 0 to 1.

        Returns
        -------
        ndarray
            Points, of the same shape.
        """
        probabilities = self._validate_points(unit_cube)
        return self.space.compute_quantiles(np.atleast_2d(probabilities)).reshape(probabilities.shape)

    def parameters(self, points: ArrayLike) -> dict[str, FloatArray]:
        """Convert points to parameters in their natural units.

        Parameters
        ----------
        points : (..., n_free) array_like

        Returns
        -------
        dict of str to (...) ndarray
            Every parameterization of every parameter, fixed ones too. Age and metallicity are the isochrone's model
            values, as in `Result.draws`.
        """
        return self.space.convert_points(self._validate_points(points))

    def convert_point(self, point: FloatArray) -> dict[str, float]:
        return {name: float(value) for name, value in self.parameters(point).items()}

    def adapt_to_point(self, point: FloatArray) -> Model:
        """Return the model with priors for the distance and A_V at `point`, and segments for its number of giants."""
        values = self.convert_point(point)
        member_count = (1 - values.get("field_fraction", 0)) * self.components.weights.sum()
        has_many_giants = bool(
            member_count * self.compute_population(point, has_all_stars=False).giant_fraction > _MANY_GIANTS
        )
        return replace(
            self, space=self.build_space(values["distance_pc"], round(values["av"], 1)), has_many_giants=has_many_giants
        )

    def with_best_point(self, point: FloatArray) -> Model:
        """Return the model with `point` as its `start`. The compiled posteriors are unaffected, and shared."""
        model = replace(self, best_point=tuple(point))
        vars(model).update({name: value for name, value in vars(self).items() if isinstance(value, Posterior)})
        return model

    def subsample_stars(self, weight: float) -> Model:
        """Return nearly the same model on fewer stars, each of which represents its neighbours up to `weight`."""
        features, components = subsample_stars(self.features, self.components, weight)
        return replace(self, features=features, components=components)

    def compute_population(self, point: FloatArray, has_all_stars: bool = True) -> Population:
        """Evaluate the population. Only its responsibilities need `has_all_stars`, which is slow for a rich catalog."""
        posterior = self.full_posterior if has_all_stars else self.posterior
        return Population.from_point(posterior, point, self.components.tempering.evaluate_series)

    def compute_fingerprints(self) -> dict[str, str]:
        """Hash the parts that must be equal for two fits' evidences to be comparable."""
        features, components = self.features, self.components
        parts: dict[str, list[Any]] = {
            "stars": [features.values, features.covariances, self.parallax or 0, self.constraints.log_values],
            "selection": [[*cut.normal, cut.limit, cut.prior_odds] for cut in self.selection.cuts],
            "field density": [
                components.membership_priors,
                components.weights,
                components.field.means,
                components.outliers.means,
            ],
        }
        contents = {name: b"".join(np.round(np.asarray(a, float), 5).tobytes() for a in parts[name]) for name in parts}
        return {name: hashlib.sha256(content).hexdigest()[:16] for name, content in contents.items()}

    @cached_property
    def posterior(self) -> Posterior:
        """The compiled posterior that is sampled. A magnitude with hundreds of stars is represented by a subsample."""
        subsampled = self.subsample_stars(MIN_STAR_WEIGHT)
        return (self if len(subsampled.features.values) == len(self.features.values) else subsampled).full_posterior

    @cached_property
    def full_posterior(self) -> Posterior:
        """The compiled posterior of every star, for per-star results."""
        features, components, weights = self.features, self.components, self.components.weights
        candidates = np.flatnonzero(components.is_candidate)
        batches, order, log_scales = build_star_batches(
            features.values[candidates], features.covariances[candidates], weights[candidates]
        )
        order, is_cuttable = candidates[order], self.selection.mark_cuttable(features.values)
        # Every density is that of a sample in which stars are retained in proportion to the tempering weight.
        prior = components.even_odds_priors[order]
        retained = components.tempering.compute_weights(features.values[:, 0])[order]
        outliers, field = (
            retained * compute_mixture_density(batches, g) for g in (components.outliers, components.field)
        )
        star_table = pad_to_lanes(
            np.array([prior, prior * outliers, (1 - prior) * field, batches.weights, ~is_cuttable[order]])
        )
        star_table[contamination.PRIOR_ROW, len(prior) :] = 1
        offsets = {p.name: c for p, c in zip(completeness.COEFFICIENTS, components.tempering.coefficients, strict=True)}
        colour_covariance = np.outer(features.colour_vector, features.colour_vector)
        cross = np.outer(features.projection.sum(axis=0), features.colour_vector)
        unit_covariances = np.array(
            [features.unit_band_covariance, colour_covariance, features.unit_noise_covariance, cross + cross.T]
        )
        projection = allocate_padded(features.projection.shape)
        projection[:] = features.projection
        data = KernelData(
            build_coordinate_map(self.space, self.mean_corrections, offsets),
            pack_constants(self.constants),
            pack_grid(self.grid, tuple(features.bands), len(self.constraints.log_values) > 0, self.has_many_giants),
            tabulate_extinction(self.space.has_ebv_prior),
            ObservableBasis(projection, pack_lower_triangle(unit_covariances)),
            pack_cuts(self.selection, float(components.expected_member_weights @ is_cuttable)),
            pack_constraints(self.constraints, components.outliers),
            batches,
            star_table,
            float(np.delete(weights, candidates).sum()),
            # The prior at even odds and the member fraction each contain a factor of 1/2 that the other replaces.
            float(log_scales @ batches.weights + weights.sum() * np.log(2)),
        )
        return Posterior(data, order, len(weights), log_scales)

    def __getstate__(self) -> dict[str, Any]:
        """Omit the compiled posteriors, which are large and quick to rebuild."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __repr__(self) -> str:
        bands = ", ".join(self.features.observables)
        return f"<Model of {len(self.features.values):,} stars in {bands}, with {len(self.names)} parameters>"

    def _validate_points(self, points: ArrayLike) -> FloatArray:
        array, count = np.asarray(points, float), len(self.space.free)
        if array.shape[-1:] != (count,):
            raise InputError(f"A point needs {count} numbers, one for each of `names`, got the shape {array.shape}.")
        return array

    def _evaluate_points(self, points: ArrayLike) -> FloatArray:
        array = self._validate_points(points)
        values = self.posterior.compute_likelihood_and_prior(array.reshape(-1, array.shape[-1]))
        return values.reshape(*array.shape[:-1], 2)
