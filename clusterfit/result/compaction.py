"""Reduce the precision of a fit's arrays, for surveys, which save thousands of fits. The summary is unchanged.

Thinning the chains would shift the percentiles. Quantizing preserves them, and its zero bits compress well.
"""

from dataclasses import replace

import numpy as np

from clusterfit.arrays import FloatArray
from clusterfit.result.fit import Fit
from clusterfit.result.star_columns import reduce_star_precision
from clusterfit.result.summary import HEADLINE_PARAMETERS

_PRESERVED_QUANTILES = np.array([0, 5, 16, 50, 84, 95, 100]) / 100  # range, one-sided bounds, interval and median
# Minimum quantization steps per sigma, which keep the rounding error well below the Monte Carlo error
_HEADLINE_STEPS, _NUISANCE_STEPS = 32, 8
_MAX_DRAW_COUNT = 160_000  # summed over the parameters; each draw compresses to about a byte
_ISOCHRONE_STEP_MAG = 2.0**-10  # less than the line width in a figure


def compact_fit(fit: Fit) -> Fit:
    """Return a copy of `fit` with quantized, single-precision arrays.

    The chains of HEADLINE_PARAMETERS are always kept, and the others in order up to _MAX_DRAW_COUNT draws.
    """

    def quantize_parameter(name: str, values: FloatArray) -> FloatArray:
        return quantize_draws(values, _HEADLINE_STEPS if name in HEADLINE_PARAMETERS else _NUISANCE_STEPS)

    free = [name for name in fit.draws if fit.info.is_free(name)]
    max_parameter_count = max(_MAX_DRAW_COUNT // fit.log_probs.size - len(fit.total_draws), 1)
    kept = [name for name in free if name in HEADLINE_PARAMETERS]
    kept += [name for name in free if name not in HEADLINE_PARAMETERS][: max(max_parameter_count - len(kept), 0)]
    draws = {name: values for name, values in fit.draws.items() if name in kept or name not in free}
    draws |= {name: quantize_parameter(name, draws[name]) for name in kept}
    total_draws = {name: quantize_parameter(name, values) for name, values in fit.total_draws.items()}
    plot_data = {name: a.astype(np.float32) if a.dtype.kind == "f" else a for name, a in fit.plot_data.items()}
    if (isochrones := plot_data.get("isochrone_draws")) is not None:
        plot_data["isochrone_draws"] = np.round(isochrones / _ISOCHRONE_STEP_MAG) * _ISOCHRONE_STEP_MAG
    log_probs, stars = quantize_draws(fit.log_probs, _NUISANCE_STEPS), reduce_star_precision(fit.stars)
    return replace(fit, draws=draws, total_draws=total_draws, log_probs=log_probs, stars=stars, plot_data=plot_data)


def quantize_draws(values: FloatArray, steps_per_sigma: int) -> FloatArray:
    """Round `values` to multiples of a power of 2, in float32.

    The order statistics that determine _PRESERVED_QUANTILES are not rounded, and no other draw crosses them.
    """
    ranks = _PRESERVED_QUANTILES * (values.size - 1)
    anchors = np.sort(values, axis=None)[np.sort(np.r_[np.floor(ranks), np.ceil(ranks)]).astype(int)]
    low, high = np.percentile(values, [16, 84])
    if not 0 < high - low < np.inf:
        return values.astype(np.float32)
    step = 2 ** np.floor(np.log2((high - low) / 2 / steps_per_sigma))
    below, above = anchors[np.searchsorted(anchors, values, "right") - 1], anchors[np.searchsorted(anchors, values)]
    return np.clip(np.round(values / step) * step, below, above).astype(np.float32)
