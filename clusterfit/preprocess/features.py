"""The stars as the likelihood sees them. Their features are one magnitude and up to four colours.

However many bands a star has, they hold only that many independent numbers: its luminosity, temperature, reddening,
companion and Balmer jump. Adjacent bands are averaged, so that each adds precision at no cost.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from clusterfit.arrays import BoolArray, FloatArray, IntArray
from clusterfit.kernel import MAX_FEATURES
from clusterfit.photometry.bands import BANDS, build_sign_matrix, list_bands, parse_observable
from clusterfit.preprocess.imputation import reject_and_impute
from clusterfit.preprocess.stars import StarSample

_TYPICAL_ZERO_POINT_ERROR = 0.02  # mag
_TYPICAL_MODEL_ERROR = 0.015  # mag in a band; keeps a very precise band from dominating an average
_COVERAGE_QUANTILES = np.array([0.1, 0.4, 0.8])  # in magnitude: they divide the sequence into four ranges
_MIN_MEASURED_WEIGHT = 0.25  # of an averaged colour; with less it would be mostly imputed
_MAIN_COLOUR_COVERAGE = 0.8  # relative to that of the most often measured colour


@dataclass(frozen=True, eq=False)
class Features:
    """The stars' features, in mag.

    Attributes
    ----------
    mixing : (n_observables, n_features)
        features = observables @ mixing.
    groups : list of int arrays
        The observables that are averaged in each colour.
    values, imputed : (n_stars, n_features)
        With NaN where a colour is missing; and with it predicted from the star's other bands.
    covariances : (n_stars, n_features, n_features)
    unit_noise_covariance : (n_features, n_features)
        Of unit noise in the observables for which the catalog gives no errors.
    rejected_count : int
        Measurements that were inconsistent with their star's other bands.
    """

    observables: tuple[str, ...]
    mixing: FloatArray
    groups: list[IntArray]
    values: FloatArray
    covariances: FloatArray
    imputed: FloatArray
    unit_noise_covariance: FloatArray
    rejected_count: int

    @cached_property
    def bands(self) -> list[str]:
        return list_bands(self.observables)

    @property
    def has_one_colour(self) -> bool:
        return self.mixing.shape[1] == 2

    @property
    def is_gaia_only(self) -> bool:
        return all(BANDS[band].is_gaia for band in self.bands)

    @property
    def is_infrared(self) -> bool:
        return all(BANDS[band].is_infrared for band in self.bands)

    @cached_property
    def projection(self) -> FloatArray:
        """(n_bands, n_features): features = magnitudes @ projection."""
        return np.array(build_sign_matrix(self.bands, self.observables), float) @ self.mixing

    @property
    def band_groups(self) -> list[list[str]]:
        """For each colour, the band that each of its observables contributes."""
        bands = _assign_bands(self.observables)
        return [[bands[column] for column in group] for group in self.groups]

    @property
    def colour_bands(self) -> list[str]:
        return [group[0] for group in self.band_groups]

    @cached_property
    def colour_vector(self) -> FloatArray:
        """(n_features,): the change in a star that is redder by 1 mag in its widest colour."""
        return compute_colour_response(self.bands) @ self.projection

    @cached_property
    def unit_band_covariance(self) -> FloatArray:
        """(n_features, n_features): the covariance of unit scatter in every band."""
        scaled = self.projection * _compute_noise_factors(self.bands)[:, None]
        return scaled.T @ scaled

    @cached_property
    def main_colour(self) -> FloatArray:
        """(n_features,): the coefficients of the widest colour that most stars have."""
        return self.find_widest_colour(_MAIN_COLOUR_COVERAGE * np.isfinite(self.values[:, 1:]).mean(axis=0).max())

    @property
    def has_main_colour(self) -> BoolArray:
        return self.mark_measured(self.main_colour)

    @property
    def unmixing(self) -> FloatArray:
        """(n_features, n_observables): a change in the observables that changes one feature alone."""
        inverse = np.sign(self.mixing.T)
        inverse[:, 0], inverse[0] = 0, np.sum(build_sign_matrix(self.bands, self.observables), axis=0)
        return inverse

    def mark_measured(self, coefficients: FloatArray) -> BoolArray:
        """Mark the stars that have every feature of the linear combination `coefficients`."""
        return np.asarray(np.isfinite(self.values[:, coefficients != 0]).all(axis=1))

    def build_covariance(self, magnitude_sigma: float, colour_sigma: float, band_sigma: float) -> FloatArray:
        """Return the covariance of scatter that is common to all bands, in colour, and independent in each band."""
        achromatic, colour = self.projection.sum(axis=0), self.colour_vector
        correlated = magnitude_sigma**2 * np.outer(achromatic, achromatic) + colour_sigma**2 * np.outer(colour, colour)
        return correlated + band_sigma**2 * self.unit_band_covariance

    def find_widest_colour(self, min_coverage: float) -> FloatArray:
        """Return the coefficients of the widest colour that this fraction of the stars have, or zeros."""
        usable = np.flatnonzero(np.isfinite(self.values).mean(axis=0) >= min_coverage)
        coefficients = np.zeros(self.values.shape[1])
        coefficients[usable[self.colour_vector[usable].argmax()]] += 1
        coefficients[usable[self.colour_vector[usable].argmin()]] -= 1
        return np.r_[0, coefficients[1:]]

    def mask_faint_colours(self, faint_limit: float) -> Features:
        values = self.values.copy()
        values[values[:, 0] > faint_limit, 1:] = np.nan
        return replace(self, values=values)

    def subtract_modulus_offsets(self, offsets: FloatArray, variances: FloatArray) -> Features:
        """Subtract `offsets` (n_stars,), in mag, from the magnitudes, and add `variances` to their variances."""
        first = np.eye(self.values.shape[1])[0]
        shift, covariances = np.outer(offsets, first), np.multiply.outer(variances, np.outer(first, first))
        return replace(
            self, values=self.values - shift, imputed=self.imputed - shift, covariances=self.covariances + covariances
        )


def compute_colour_response(bands: Sequence[str]) -> FloatArray:
    """Return each band's change when the widest colour reddens by 1 mag and the first band is constant."""
    frequency = np.array([1 / BANDS[band].wavelength_um for band in bands])
    return (frequency - frequency[0]) / max(np.ptp(frequency), 0.1)


def _compute_noise_factors(bands: Sequence[str]) -> FloatArray:
    """Return a factor on each band's scatter. A band that is hard to calibrate is taken to be as hard to measure."""
    return np.array([max(BANDS[band].zero_point_error / _TYPICAL_ZERO_POINT_ERROR, 1) for band in bands])


def compute_features(sample: StarSample, template: Features | None = None) -> Features:
    """Compute the features of `sample`. A control field uses the definitions of its catalog's, the `template`."""
    bands = list_bands(sample.observables)
    signs = np.array(build_sign_matrix(bands, sample.observables), float)
    achromatic, colour = signs.sum(axis=0), compute_colour_response(bands) @ signs
    values, variances, is_valid = reject_and_impute(sample.values, sample.variances, achromatic, colour)
    mixing, groups = (
        (template.mixing, template.groups) if template else _build_mixing(sample, achromatic, colour, is_valid)
    )
    has_colours = is_valid[:, 1:] @ np.abs(mixing[1:, 1:]) > _MIN_MEASURED_WEIGHT
    imputed, feature_count = values @ mixing, mixing.shape[1]
    measured = np.where(np.column_stack([np.ones(len(sample), bool), has_colours]), imputed, np.nan)
    products = (mixing[:, :, None] * mixing[:, None]).reshape(len(mixing), -1)
    covariances = (variances @ products).reshape(-1, feature_count, feature_count)
    noise = mixing * (~sample.has_errors * (np.abs(signs.T) * _compute_noise_factors(bands)).max(axis=1))[:, None]
    rejected_count = int(np.sum(np.isfinite(sample.values) & ~is_valid))
    return Features(sample.observables, mixing, groups, measured, covariances, imputed, noise.T @ noise, rejected_count)


def _compute_coverage(is_valid: BoolArray) -> FloatArray:
    """Return each observable's fraction of valid stars, mostly in the magnitude range where that is lowest.

    What a whole range lacks, as through saturation, cannot be imputed well there.
    """
    ranges = np.split(is_valid, np.unique((len(is_valid) * _COVERAGE_QUANTILES).astype(int).clip(3, len(is_valid) - 3)))
    return 0.9 * np.min([stars.mean(axis=0) for stars in ranges], axis=0) + 0.1 * is_valid.mean(axis=0)


def _assign_bands(observables: Sequence[str]) -> list[str]:
    """Assign a distinct band to each observable: the one farther from the first band, unless it is already assigned."""
    first = np.log(BANDS[observables[0]].wavelength_um)
    assigned = [name if len(parse_observable(name)) == 1 else "" for name in observables]
    for column, name in enumerate(observables):
        choices = [band for band in parse_observable(name) if band not in assigned] or [name]
        assigned[column] = assigned[column] or max(
            choices, key=lambda band: band in BANDS and abs(np.log(BANDS[band].wavelength_um) - first)
        )
    return assigned


def _build_mixing(
    sample: StarSample, achromatic: FloatArray, colour: FloatArray, is_valid: BoolArray
) -> tuple[FloatArray, list[IntArray]]:
    """Group the colours at their widest gaps in frequency, and weight each by its coverage and precision."""
    bands = [BANDS[list_bands([name])[0]] for name in _assign_bands(sample.observables)]
    frequency = np.array([1 / band.wavelength_um for band in bands])
    order = 1 + np.argsort(-frequency[1:], kind="stable")
    gaps = np.sort(np.argsort(np.diff(frequency[order]), kind="stable")[: MAX_FEATURES - 2])
    noise = np.nan_to_num(np.nanmedian(np.where(np.isnan(sample.values), np.nan, sample.variances), axis=0))
    variances = noise + [band.zero_point_error**2 for band in bands] + _TYPICAL_MODEL_ERROR**2
    weights = _compute_coverage(is_valid) ** 2 / variances + 1e-9
    groups = [group[np.argsort(-weights[group], kind="stable")] for group in np.split(order, gaps + 1)]
    mixing = np.zeros((len(bands), 1 + len(groups)))
    for feature, group in enumerate(groups, 1):
        signs = np.where(colour[group] * colour[group[0]] < 0, -1, 1)  # so that all increase toward the red together
        mixing[group, feature] = signs * weights[group] / weights[group].sum()
    mixing[0] = np.eye(len(groups) + 1)[0] - achromatic @ mixing
    return mixing, groups
