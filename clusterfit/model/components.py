"""The mixture's fixed parts: the densities of outliers and field stars, and each star's prior and weight.

They come from positions and kinematics alone. Learned from an isochrone's residuals, they would confirm a wrong one.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit

from clusterfit.arrays import BoolArray, FloatArray
from clusterfit.gaussian_mixture import GaussianMixture
from clusterfit.membership.result import MembershipResult
from clusterfit.model.field_density import (
    CONTROL_FIELD_WIDTH,
    decontaminate_field,
    fit_contaminant_density,
    fit_field_density,
)
from clusterfit.model.outlier_density import fit_outlier_density
from clusterfit.preprocess.features import Features, compute_features
from clusterfit.preprocess.selection import Selection
from clusterfit.preprocess.tempering import LikelihoodTempering, fit_tempering

MIN_CANDIDATE_PRIOR = 2e-4  # at even odds; below it no photometry could make a star a member
_FIELD_WEIGHT_EXPONENT = 4  # on a star's field probability, so that only near-certain field stars train the density
_NORMALIZATION_PAIR_COUNT = 3000  # of stratified, antithetic draws; gives an integral inside the cuts to about 0.5%


@dataclass(frozen=True, eq=False)
class MixtureComponents:
    """The fixed parts of the mixture.

    Attributes
    ----------
    outliers, field : GaussianMixture
        In the features. Times the tempering weight, each integrates to 1 inside the cuts.
    membership_priors : (n_stars,)
        Each star's probability before its photometry is used; all 0.5 unless `has_membership_priors`.
    even_odds_priors : (n_stars,)
        If `fits_field_fraction`, the same for a catalog with equal numbers of members and field stars.
    weights : (n_stars,)
        The exponent of each star's likelihood.
    """

    outliers: GaussianMixture
    field: GaussianMixture
    membership_priors: FloatArray
    even_odds_priors: FloatArray
    tempering: LikelihoodTempering
    weights: FloatArray
    has_membership_priors: bool
    fits_field_fraction: bool

    @property
    def is_candidate(self) -> BoolArray:
        """Which stars may be members. The likelihood does not evaluate the others' photometry."""
        return self.even_odds_priors >= min(MIN_CANDIDATE_PRIOR, self.even_odds_priors.max())

    @property
    def expected_member_weights(self) -> FloatArray:
        """Each star's contribution to the weighted number of members."""
        return self.weights * (self.membership_priors if self.has_membership_priors else 1)


def fit_components(membership: MembershipResult, features: Features, selection: Selection) -> MixtureComponents:
    magnitudes, has_priors = features.values[:, 0], membership.priors is not None
    priors = np.full(len(magnitudes), 0.5) if membership.priors is None else membership.priors
    if membership.control_sample:
        control = compute_features(membership.control_sample, template=features).imputed
        field = fit_field_density(features, control, np.ones(len(control)), CONTROL_FIELD_WIDTH)
    else:
        weights = (
            (1 - priors) ** _FIELD_WEIGHT_EXPONENT if has_priors else np.full(len(priors), 1.0 * membership.is_field)
        )
        broad = fit_contaminant_density(features, priors) if has_priors and not membership.is_field else None
        field = fit_field_density(features, features.imputed, weights, broad=broad)
        if has_priors and membership.is_field:
            field = decontaminate_field(field, features.imputed, priors)
    tempering = fit_tempering(
        magnitudes, priors if has_priors else 2 * priors, selection.bright_limit, selection.faint_limit
    )
    fits_field_fraction = membership.is_field or membership.has_catalog_priors or not has_priors
    return MixtureComponents(
        _normalize_inside_cuts(fit_outlier_density(features, features.imputed, priors), selection, tempering),
        _normalize_inside_cuts(field, selection, tempering),
        priors,
        expit(logit(priors) - logit(priors.mean())) if fits_field_fraction else priors,
        tempering,
        tempering.compute_weights(magnitudes),
        has_priors,
        fits_field_fraction,
    )


def _normalize_inside_cuts(
    density: GaussianMixture, selection: Selection, tempering: LikelihoodTempering
) -> GaussianMixture:
    rng = np.random.default_rng(0)  # the model does not depend on a fit's seed
    noise = rng.standard_normal((_NORMALIZATION_PAIR_COUNT, density.means.shape[1]))
    quantiles = (np.arange(_NORMALIZATION_PAIR_COUNT) + 0.5) / _NORMALIZATION_PAIR_COUNT
    draws = np.concatenate([density.transform_noise(sign * noise, quantiles) for sign in (1, -1)])
    integral = np.mean(selection.mark_inside(draws) * tempering.compute_weights(draws[:, 0]))
    return replace(density, weights=density.weights / max(integral, 1e-9))
