"""Fitted values paired with a reference table's. This module loads no matplotlib, since the survey page uses it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from clusterfit.arrays import BoolArray, FloatArray
from clusterfit.model.labels import get_label
from clusterfit.plotting.intervals import compute_bar_lengths, get_credible_intervals
from clusterfit.result.summary import MAX_PRIOR_FRACTION

LOGARITHMIC_PARAMETERS = ("age_myr", "distance_pc", "cluster_mass", "z")
_SIGMA_PER_MAD = 1.4826  # for a normal distribution
_MIN_BOUND_RATIO = 1e-6  # maps a bound at or below zero to a finite difference, which matplotlib can draw


@dataclass(frozen=True)
class PairedValues:
    """One parameter, for the clusters that have it in both tables.

    Attributes
    ----------
    name : str
        The parameter.
    clusters : list of str
        The clusters' names.
    fitted, reference : ndarray, shape (n_clusters,)
        The posterior medians and the reference values, in the parameter's unit.
    intervals : ndarray, shape (2, n_clusters)
        The 16th and 84th percentiles of the fits, including systematic errors.
    prior_dominated_count : int
        The number of fitted values that mostly repeat their priors.
    """

    name: str
    clusters: list[str]
    fitted: FloatArray
    intervals: FloatArray
    reference: FloatArray
    prior_dominated_count: int = 0

    @property
    def is_logarithmic(self) -> bool:
        return self.name in LOGARITHMIC_PARAMETERS

    @property
    def unit(self) -> str:
        """The unit of the differences."""
        return "dex" if self.is_logarithmic or self.name == "logage" else get_label(self.name).text_unit

    @property
    def differences(self) -> FloatArray:
        return self._subtract_reference(self.fitted)

    @property
    def difference_intervals(self) -> FloatArray:
        return self._subtract_reference(self.intervals)

    def _subtract_reference(self, values: FloatArray) -> FloatArray:
        if not self.is_logarithmic:
            return values - self.reference
        return np.log10(np.maximum(values, _MIN_BOUND_RATIO * self.fitted) / self.reference)

    @property
    def offset(self) -> float:
        return float(np.median(self.differences))

    @property
    def scatter(self) -> float:
        return float(_SIGMA_PER_MAD * np.median(np.abs(self.differences - self.offset)))

    @property
    def two_sigma_coverage(self) -> float:
        """The fraction of clusters within twice the error on the side that faces the reference value."""
        lower_errors, upper_errors = compute_bar_lengths(self.differences, self.difference_intervals)
        errors = np.where(self.differences > 0, lower_errors, upper_errors)
        return float(np.mean(np.abs(self.differences) <= 2 * errors))


def mask_prior_dominated(clusters: pd.DataFrame, name: str) -> BoolArray:
    """Mark the rows of a survey's table whose value in the column `name` is fixed, or mostly repeats its prior."""
    return clusters.reindex(columns=[f"{name}_prior_fraction"]).to_numpy(float)[:, 0] > MAX_PRIOR_FRACTION


def pair_with_reference(fitted: pd.DataFrame, reference: pd.DataFrame) -> list[PairedValues]:
    """Pair each column of `reference` with that of `fitted`. Both are indexed by cluster.

    For each parameter, `fitted` has the columns NAME, NAME_lower_total and NAME_upper_total.
    """
    comparisons = []
    for name in reference:
        columns = [name, f"{name}_lower_total", f"{name}_upper_total"]
        matched = fitted[columns].assign(reference=reference[name]).dropna()
        if len(matched):
            medians, values = matched[[name, "reference"]].to_numpy(float).T
            intervals = get_credible_intervals(matched, name)
            count = int(mask_prior_dominated(fitted.loc[matched.index], name).sum())
            comparisons.append(PairedValues(name, list(matched.index), medians, intervals, values, count))
    return comparisons
