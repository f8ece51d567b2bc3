"""The cuts that may have been applied to the sample, as hyperplanes that touch its outermost stars.

No star lies beyond such a boundary, either because the cluster has none there or because the sample was cut. The
likelihood marginalizes over both, so a boundary is taken for a turn-off only as far as the colours support it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from clusterfit.arrays import BoolArray, FloatArray
from clusterfit.preprocess.features import Features
from clusterfit.settings import OPEN_LIMIT

_MARGIN = 0.01  # mag between a boundary and the outermost star
_BOUNDARY_STAR_FRACTION, _MIN_BOUNDARY_SIGMA = 0.05, 0.01  # the stars whose errors smooth a boundary; a floor, mag
_MAX_STATED_MARGIN = 0.5  # mag; a stated limit farther from the outermost star says nothing about the stars between
# Prior probabilities, which are empirical. Saturation is the commonest cut; the others come from target selection.
_CUT_PRIORS = {"bright": 0.15, "bright_in_blue": 0.04, "blue": 0.1, "red": 0.04, "giants": 0.05}
_SEVERAL_CUTS_PRIOR = 0.03
_NO_CUT_PRIOR = 1 - sum(_CUT_PRIORS.values()) - _SEVERAL_CUTS_PRIOR
_SOFT_CUT_FRACTION = 0.4  # cuts that leave no sharp boundary: saturation, or a cut in a band that is not fitted
_MAX_TAIL_STARS, _MAX_TAIL_FRACTION = 60, 0.25  # the outermost stars that measure a boundary's sharpness
# In a natural tail, the gap after the jth star from the end is proportional to j ** -exponent: 1 if it is exponential.
_TAIL_EXPONENTS = np.array([[0.5], [0.8], [1.1]])
_REMOVED_PER_TAIL_STAR = np.array([[0.25], [1.0], [4.0]])  # alternatives for the number of stars that a cut removed
_MIN_COLOUR_COVERAGE = 0.98  # a cut in a colour would have removed the stars that lack it
_BLUER_BAND_SLOPE = 0.5  # of a limit in a bluer band, relative to the slope of the sequence


@dataclass(frozen=True, eq=False)
class SelectionCut:
    """The half-space normal @ features > limit, which contains every star.

    Attributes
    ----------
    description : str
        The stars beyond it, as a phrase.
    noise : float
        A star's variance along the normal, mag^2.
    prior_odds : float
        That it is a real cut, given its sharpness, relative to the other candidates.
    """

    cut_type: str
    description: str
    normal: FloatArray
    limit: float
    noise: float
    prior_odds: float


@dataclass(frozen=True, eq=False)
class Selection:
    """The cuts that were applied, those that may have been, and the range of the stars' magnitudes."""

    known_cuts: tuple[SelectionCut, ...]
    candidate_cuts: tuple[SelectionCut, ...]
    bright_limit: float
    faint_limit: float

    @property
    def cuts(self) -> tuple[SelectionCut, ...]:
        return self.known_cuts + self.candidate_cuts

    @property
    def hypothesis_priors(self) -> FloatArray:
        """The probability that no candidate cut was applied, that each alone was, and that several were."""
        single = [cut.prior_odds for cut in self.candidate_cuts]
        odds = np.array([_NO_CUT_PRIOR, *single, _SEVERAL_CUTS_PRIOR / sum(_CUT_PRIORS.values()) * sum(single)])
        return (odds + 1e-9) / odds.sum()

    def mark_cuttable(self, values: FloatArray) -> BoolArray:
        """Mark the rows of `values` (n_stars, n_features) that have every colour that the candidate cuts use."""
        is_used = np.any([np.zeros(values.shape[1]), *(cut.normal for cut in self.candidate_cuts)], axis=0)
        return np.asarray(np.isfinite(values[:, is_used]).all(axis=1))

    def mark_inside(self, values: FloatArray) -> BoolArray:
        """Mark the rows of `values` (n_stars, n_features) that pass every cut."""
        return np.array([values @ cut.normal > cut.limit for cut in self.cuts]).min(axis=0)


def infer_selection(
    features: Features, stated_limits: Mapping[str, tuple[FloatArray, Sequence[float]]], is_complete: bool
) -> Selection:
    """Find the cuts. `stated_limits` has, by band or colour, the stars' values and the range that the user gave."""
    magnitude, band = np.eye(features.values.shape[1])[0], features.observables[0]
    bright, faint = float(features.values[:, 0].min() - _MARGIN), float(features.values[:, 0].max() + _MARGIN)
    known = [_fit_boundary(features, "faint", f"stars fainter than {band} = {faint:.1f}", -magnitude, 1.0)]
    for name, (values, limits) in stated_limits.items():
        known += _fit_stated_cuts(features, name, values, limits)
    if is_complete:
        return Selection(tuple(known), (), bright, faint)
    colour = features.find_widest_colour(_MIN_COLOUR_COVERAGE)
    magnitudes, colours = features.imputed[:, 0], features.imputed @ colour
    slope = magnitudes.std() / max(colours.std(), 0.02)
    boundaries = {
        "bright": (f"stars brighter than {band} = {bright:.1f}", magnitude),
        "bright_in_blue": (
            f"stars above a bright limit in a band bluer than {band}",
            magnitude + _BLUER_BAND_SLOPE * slope * colour,
        ),
        "blue": ("stars beyond a blue limit in colour", colour),
        "red": ("stars beyond a red limit in colour", -colour),
        "giants": ("red giants", magnitude - _find_giant_cut_slope(magnitudes, colours, slope) * colour),
    }
    candidates = [
        _fit_boundary(features, cut_type, *boundaries[cut_type], prior)
        for cut_type, prior in _CUT_PRIORS.items()
        if colour.any() or cut_type == "bright"
    ]
    return Selection(tuple(known), tuple(candidates), bright, faint)


def _find_giant_cut_slope(magnitudes: FloatArray, colours: FloatArray, sequence_slope: float) -> float:
    """Return the slope of the boundary that is faintest halfway from the bright stars' colour to the reddest."""
    midpoint = (np.median(colours[magnitudes <= np.quantile(magnitudes, 0.1)]) + colours.max()) / 2
    trials = sequence_slope * np.geomspace(0.15, 3, 20)
    return float(trials[np.argmax([np.min(magnitudes - slope * (colours - midpoint)) for slope in trials])])


def _fit_boundary(
    features: Features,
    cut_type: str,
    description: str,
    normal: FloatArray,
    prior: float,
    margin: float = _MARGIN,
    sigma: float = 0.0,
) -> SelectionCut:
    """Place a cut `margin` beyond the outermost star along `normal`, smoothed by the stars' errors and `sigma`."""
    stars = np.flatnonzero(features.mark_measured(normal))
    positions = features.imputed[stars] @ normal
    nearest = stars[np.argsort(positions)[: max(int(_BOUNDARY_STAR_FRACTION * len(stars)), 3)]]
    noise = float(np.median(normal @ features.covariances[nearest] @ normal)) + _MIN_BOUNDARY_SIGMA**2 + sigma**2
    # The boundary under the giants runs along the main sequence, whose own edge is sharp.
    bayes_factor = (
        1
        if cut_type == "giants"
        else _SOFT_CUT_FRACTION + (1 - _SOFT_CUT_FRACTION) * compute_cut_bayes_factor(positions)
    )
    return SelectionCut(cut_type, description, normal, float(positions.min() - margin), noise, prior * bayes_factor)


def compute_cut_bayes_factor(values: FloatArray) -> float:
    """Return the Bayes factor for a cut just below the lowest `values`, against a natural tail.

    Gaps between stars widen in a natural tail, and not at a cut. The test needs no isochrone, so it is not tempered.
    """
    count = min(_MAX_TAIL_STARS, int(_MAX_TAIL_FRACTION * len(values)))
    if count < 2:
        return 1.0
    gaps, ranks = np.diff(np.sort(values)[: count + 1]) + 1e-6, np.arange(1.0, count + 1)

    def compute_log_evidence(rates: FloatArray) -> float:
        """Treat the gaps as exponential with `rates` (n_alternatives, n_gaps), marginalizing a common scale."""
        return float(np.logaddexp.reduce(np.log(rates).sum(axis=1) - count * np.log(rates @ gaps)))

    cut_rates = (ranks + count * _REMOVED_PER_TAIL_STAR) ** _TAIL_EXPONENTS.mean()
    return float(np.exp(compute_log_evidence(cut_rates) - compute_log_evidence(ranks**_TAIL_EXPONENTS)))


def _fit_stated_cuts(features: Features, name: str, values: FloatArray, limits: Sequence[float]) -> list[SelectionCut]:
    """Express the user's limits by regression on the features, since their band or colour need not be fitted."""
    is_measured = np.isfinite(values)
    design, values = np.column_stack([features.imputed, np.ones(len(values))])[is_measured], values[is_measured]
    coefficients = np.linalg.lstsq(design, values)[0]
    sigma, normal, cuts = float(np.std(design @ coefficients - values)), coefficients[:-1].round(6), []
    for sign, limit, side in (1, limits[0], "below"), (-1, limits[1], "above"):
        if abs(limit) < OPEN_LIMIT:
            margin = min(np.min(sign * (values - limit)), _MAX_STATED_MARGIN)
            description = f"stars with {name} {side} {limit:g}"
            cuts.append(_fit_boundary(features, "stated", description, sign * normal, 1.0, margin, sigma))
    return cuts
