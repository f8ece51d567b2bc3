"""The compiled posterior behind plain arrays, with its evaluations divided among threads."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import cast

import numpy as np

from clusterfit.arrays import FloatArray, IntArray
from clusterfit.gaussian_mixture import GaussianMixture
from clusterfit.kernel.mixture_density import compute_mixture_density
from clusterfit.model.likelihood.evaluation import (
    KernelData,
    Workspace,
    Wrapper,
    compute_workspace,
    evaluate_points,
    wrap_data,
)
from clusterfit.model.terms.contamination import FIELD_ROW, OUTLIER_ROW, PRIOR_ROW

# Work is measured in stars times points. Building the cells costs as much as some 300 stars, and less work than the
# minimum does not repay a thread's overhead.
_CELL_COST_IN_STARS, _MIN_WORK_PER_THREAD = 300, 5000
_NO_GRADIENTS = np.empty((0, 0))


@dataclass(frozen=True, eq=False)
class Posterior:
    """The posterior at points (n_points, n_free). No result depends on `threads`.

    Attributes
    ----------
    order : (n_batched,)
        The indices of the stars in the batches. The rest of the `star_count` are certainly field stars.
    log_scales : (n_batched,)
        ln(true density / the kernel's scaled density).
    """

    data: KernelData
    order: IntArray
    star_count: int
    log_scales: FloatArray

    @property
    def weights(self) -> FloatArray:
        """The likelihood weights of the stars in `order`."""
        return self.data.batches.weights

    @cached_property
    def work_per_point(self) -> int:
        """The cost of one evaluation, in stars with three features."""
        return (len(self.order) + _CELL_COST_IN_STARS) * self.data.batches.values.shape[1] // 3

    @cached_property
    def _wrappers(self) -> threading.local:
        return threading.local()

    @property
    def _wrapper(self) -> Wrapper:
        """The calling thread's own, since it holds workspaces."""
        if not hasattr(self._wrappers, "value"):
            self._wrappers.value = wrap_data(self.data)
        return cast(Wrapper, self._wrappers.value)

    def resample_segments(self, density: float) -> Posterior:
        """Return the posterior with `density` times as many segments."""
        grid = self.data.grid._replace(segment_density=density, max_knots=int(density * self.data.grid.max_knots) + 3)
        return replace(self, data=self.data._replace(grid=grid))

    def compute_likelihood_and_prior(self, points: FloatArray, threads: int = 1) -> FloatArray:
        """Return their logarithms, (n_points, 2)."""
        return self._evaluate_points(points, _NO_GRADIENTS, threads)[:, :2]

    def compute_value(self, points: FloatArray, threads: int = 1, gradients: FloatArray = _NO_GRADIENTS) -> FloatArray:
        """Return the log-posterior (n_points,), and fill any `gradients` (n_points, n_free)."""
        return self._evaluate_points(points, gradients, threads)[:, 2].copy()

    def compute_value_and_gradient(self, points: FloatArray, threads: int = 1) -> tuple[FloatArray, FloatArray]:
        gradients = np.zeros(points.shape)
        return self.compute_value(points, threads, gradients), gradients

    def compute_workspace(self, point: FloatArray) -> tuple[Workspace, int, int]:
        """Return the cluster at `point`, its first observable segment and its knot count."""
        return compute_workspace(np.array(point, float), self._wrapper)

    def compute_pointwise(self, points: FloatArray) -> FloatArray:
        """Return each star's unweighted, scaled log-likelihood, (n_points, n_batched)."""
        pointwise = np.zeros((len(points), self.data.star_table.shape[1]), np.float32)
        points, out = np.array(points, float, order="C"), np.empty((len(points), 3))
        evaluate_points(points, self._wrapper, out, _NO_GRADIENTS, pointwise)
        return pointwise[:, : len(self.order)]

    def compute_star_densities(self, point: FloatArray) -> FloatArray:
        """Return every star's density under the whole mixture. It is infinite for certain field stars."""
        return self._unscale_densities(np.exp(self.compute_pointwise(point[None])[0].astype(float)), np.inf)

    def compute_densities_under(self, mixture: GaussianMixture) -> FloatArray:
        """Return every star's density under `mixture` convolved with its errors. It is 0 for certain field stars."""
        return self._unscale_densities(compute_mixture_density(self.data.batches, mixture), 0.0)

    def _unscale_densities(self, scaled: FloatArray, fill_value: float) -> FloatArray:
        densities = np.full(self.star_count, fill_value)
        densities[self.order] = scaled * np.exp(self.log_scales)
        return densities

    def get_background_densities(self) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Return, for the stars in `order`, the membership prior at even odds and the outlier and field densities."""
        table = self.data.star_table[:, : len(self.order)].astype(float)
        prior = table[PRIOR_ROW]
        return prior, table[OUTLIER_ROW] / prior, table[FIELD_ROW] / (1 - prior + 1e-12)

    def _evaluate_points(self, points: FloatArray, gradients: FloatArray, threads: int) -> FloatArray:
        points, out, count = np.array(points, float, order="C"), np.empty((len(points), 3)), len(points)
        no_pointwise = np.empty((count, 0), np.float32)
        if (chunk_count := min(threads, count, count * self.work_per_point // _MIN_WORK_PER_THREAD)) <= 1:
            evaluate_points(points, self._wrapper, out, gradients, no_pointwise)
            return out
        chunks = [slice(count * i // chunk_count, count * (i + 1) // chunk_count) for i in range(chunk_count)]

        def evaluate_chunk(chunk: slice) -> None:
            evaluate_points(points[chunk], self._wrapper, out[chunk], gradients[chunk], no_pointwise)

        futures = [_get_thread_pool(threads, os.getpid()).submit(evaluate_chunk, chunk) for chunk in chunks[1:]]
        evaluate_chunk(chunks[0])
        for future in futures:
            future.result()
        return out


@cache
def _get_thread_pool(threads: int, process_id: int) -> ThreadPoolExecutor:
    """Return one pool for each process, since a forked child inherits a pool but not its threads."""
    return ThreadPoolExecutor(threads - 1)
