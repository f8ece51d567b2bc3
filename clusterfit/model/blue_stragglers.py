"""A fitted cluster's main-sequence turn-off, and the density of the blue stragglers blueward of it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from clusterfit.arrays import BoolArray, FloatArray
from clusterfit.grids.interpolation import stack_bands
from clusterfit.model.likelihood.population import Population
from clusterfit.model.model import Model
from clusterfit.model.stellar_classes import (
    SALPETER_SLOPE,
    Columns,
    StellarClassModel,
    build_class_model,
    compute_apparent_isochrone,
)
from clusterfit.model.terms.differential_extinction import TAIL_FRACTION, compute_av_moments
from clusterfit.preprocess.features import Features

_REJUVENATION_DEX = np.array([0.15, 0.3, 0.5, 0.8, 1.3])  # how much younger than the cluster a straggler looks
# Stragglers form at a constant rate, so each of those isochrones is weighted by the interval of age that it represents.
_AGE_WEIGHTS = -np.gradient(np.r_[1, 10**-_REJUVENATION_DEX, -(10 ** -_REJUVENATION_DEX[-1])])[1:-1]
_MASS_RATIOS = np.geomspace(1.04, 2.0, 9)  # to the turn-off mass: at most two stars merged
_MIN_MAIN_SEQUENCE_LOG_G = 3.6
_COMPANION_MAG = 0.45  # the typical brightening by a companion
_COMPANION_COLOUR_SCATTER = 0.15  # mag: a companion may be a cool dwarf, or the donor's hot core
_SCATTER = (0.15, 0.04, 0.015)  # in magnitude, in colour and in each band (mag)
_MIN_COLOUR_SEPARATION = 0.5  # of the bluest straggler from the turn-off, in standard deviations of a star's colour
_AV_STEP = 0.1  # mag; of the finite difference that gives the extinction vector


@dataclass(frozen=True, eq=False)
class TurnOff:
    """The upper end of the fitted isochrone's main sequence.

    Attributes
    ----------
    end_mass, end_magnitude : float
        The initial mass (solar masses) and the first feature (mag) at the end of the main sequence.
    magnitude, colour : float
        The first feature and the main colour at the main sequence's bluest point, in mag.
    correction, extinction_vector : (n_features,)
        At the bluest point: the fitted correction to the isochrone, and the change per magnitude of A_V.
    """

    end_mass: float
    end_magnitude: float
    magnitude: float
    colour: float
    correction: FloatArray
    extinction_vector: FloatArray

    def mark_bluer(self, features: Features) -> BoolArray:
        return np.asarray(features.imputed @ features.main_colour < self.colour)


def locate_turn_off(model: Model, values: Mapping[str, float], population: Population) -> TurnOff:
    """Locate the turn-off for the parameter `values`, which are those of `population`."""
    features, stars = model.features, _compute_main_sequence(model, values, values["logage"])
    curve = stack_bands(stars, features.bands) @ features.projection
    bluest = (curve @ features.main_colour).argmin()
    reddened = compute_apparent_isochrone(model, {**values, "av": values["av"] + _AV_STEP}, values["logage"])
    nearest_knot = np.abs(population.knot_masses - stars["initial_mass"][bluest]).argmin()
    correction = population.corrections[nearest_knot] @ features.projection
    return TurnOff(
        float(stars["initial_mass"][-1]),
        float(curve[-1, 0] + correction[0]),
        float(curve[bluest, 0] + correction[0]),
        float((curve[bluest] + correction) @ features.main_colour),
        correction,
        (stack_bands(reddened, features.bands)[bluest] @ features.projection - curve[bluest]) / _AV_STEP,
    )


def build_blue_straggler_model(
    model: Model, values: Mapping[str, float], turn_off: TurnOff
) -> StellarClassModel | None:
    """Model stragglers as main-sequence stars of younger isochrones that are more massive and bluer than `turn_off`.

    Return None if the colours cannot separate them from it. A hot star's colour hardly depends on its temperature, so
    above a young cluster's turn-off a blue star is as well explained by lower extinction.
    """
    features, colour = model.features, model.features.main_colour
    if not (stars := _tabulate_stragglers(model, values, turn_off.end_mass)):
        return None
    means = stack_bands(stars, features.bands) @ features.projection + turn_off.correction
    vector, covariance = turn_off.extinction_vector, features.build_covariance(*_SCATTER)
    separations = turn_off.colour - means @ colour
    if not separations.max() > _MIN_COLOUR_SEPARATION * np.sqrt(
        colour @ covariance @ colour + (values["av_spread"] * vector @ colour) ** 2
    ):
        return None
    # Most retain the companion, or the third star, that formed them. So each appears alone, then with one.
    rows = np.tile(np.flatnonzero(separations > 0), 2)
    means, masses = means[rows], stars["initial_mass"][rows]
    means[len(rows) // 2 :] -= _COMPANION_MAG * features.projection.sum(axis=0)
    covariances = np.array([covariance, covariance + features.build_covariance(0, _COMPANION_COLOUR_SCATTER, 0)])
    counts = stars["age_weight"][rows] * masses ** (1 - SALPETER_SLOPE)  # the masses are uniform in their logarithm
    covariances = covariances.repeat(len(rows) // 2, axis=0)
    # Each is reddened as a single member is: in the core of the distribution of A_V, or in its tail.
    offsets, sigmas = (moments[[0, -1]] for moments in compute_av_moments(values["av"], values["av_spread"]))
    means = np.concatenate([means + offset * vector for offset in offsets])
    covariances = np.concatenate([covariances + sigma**2 * np.outer(vector, vector) for sigma in sigmas])
    counts, rows = np.outer([1 - TAIL_FRACTION, TAIL_FRACTION], counts).ravel(), np.tile(rows, 2)
    properties = {"mass": np.tile(masses, 2), "log_g": stars["log_g"][rows], "teff": 10 ** stars["log_teff"][rows]}
    stragglers = build_class_model(model, counts, means, covariances, properties)
    # Their scatter exceeds the isochrone's, so without this limit they would also claim its red outliers.
    return stragglers and replace(stragglers, is_eligible=turn_off.mark_bluer(features))


def _tabulate_stragglers(model: Model, values: Mapping[str, float], turn_off_mass: float) -> Columns:
    """Tabulate the younger main sequences above `turn_off_mass`. The result is empty if the grid has none."""
    masses, tables = _MASS_RATIOS * turn_off_mass, []
    for logage, weight in zip(values["logage"] - _REJUVENATION_DEX, _AGE_WEIGHTS, strict=True):
        if logage < model.grid.logage[0]:
            break
        stars = _compute_main_sequence(model, values, logage)
        if len(surviving := masses[masses < stars["initial_mass"][-1]]):
            table = {name: np.interp(surviving, stars["initial_mass"], column) for name, column in stars.items()}
            tables.append(table | {"age_weight": np.full(len(surviving), weight)})
    return {name: np.concatenate([table[name] for table in tables]) for name in tables[0]} if tables else {}


def _compute_main_sequence(model: Model, values: Mapping[str, float], logage: float) -> Columns:
    """Return the apparent isochrone of `logage`, up to the end of its main sequence.

    Pre-main-sequence stars also have a low log g, and stripped evolved stars a high one. So the search for the end
    starts at the highest log g in the lower half of the mass range.
    """
    stars = compute_apparent_isochrone(model, values, logage)
    log_g, masses = stars["log_g"], stars["initial_mass"]
    start = np.argmax(log_g * (masses < masses[-1] / 2)) + 1
    end = start + np.argmax(np.append(log_g[start:] < _MIN_MAIN_SEQUENCE_LOG_G, True))
    return {name: column[:end] for name, column in stars.items()}
