"""A subsample of a rich catalog, whose likelihood is nearly that of the whole and much faster."""

from dataclasses import replace

import numpy as np

from clusterfit.model.components import MixtureComponents
from clusterfit.preprocess.features import Features

# One magnitude has a total weight of about 20, so some 330 of its stars carry nearly all of its information.
MIN_STAR_WEIGHT = 0.06
_STARS_PER_STRATUM = 40  # of the subsample, in one range of magnitude
_MIN_RELATIVE_RATE = 0.15  # the sampling rate of a near-certain field star, relative to a member's


def subsample_stars(
    features: Features, components: MixtureComponents, weight: float
) -> tuple[Features, MixtureComponents]:
    """Select stars so that each represents up to `weight`, and reweight them.

    Selection is systematic through the colours within each range of magnitude, which has far less variance than random.
    """
    is_candidate, priors = components.is_candidate, components.membership_priors
    relative_rates = np.sqrt(priors / priors.max()).clip(_MIN_RELATIVE_RATE)
    rates = np.minimum(components.weights * relative_rates / weight, 1) * is_candidate
    is_probable = priors > np.average(priors, weights=rates + 1e-12)
    keys = features.imputed @ features.main_colour, is_probable, rates.cumsum() // _STARS_PER_STRATUM
    order = np.flatnonzero(is_candidate)[np.lexsort([key[is_candidate] for key in keys])]
    kept = ~is_candidate
    kept[order] |= np.diff(np.floor(0.5 + rates[order].cumsum()), prepend=0) > 0
    weights = components.weights[kept] / np.where(is_candidate, rates, 1)[kept]
    values, covariances, imputed = features.values[kept], features.covariances[kept], features.imputed[kept]
    even_odds_priors = components.even_odds_priors[kept]
    components = replace(components, membership_priors=priors[kept], even_odds_priors=even_odds_priors, weights=weights)
    return replace(features, values=values, covariances=covariances, imputed=imputed), components
