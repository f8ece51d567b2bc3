"""The per-star quantities that the likelihood marginalizes: membership, mass, companion and extinction."""

import numpy as np
from scipy.special import ndtri

from clusterfit.arrays import FloatArray
from clusterfit.grids.interpolation import interpolate_columns
from clusterfit.inference.estimates import compute_estimate
from clusterfit.model.likelihood.population import Population
from clusterfit.model.model import Model
from clusterfit.model.terms.distance import convert_modulus_to_distance
from clusterfit.result.summary import Estimate

_MIN_ISOCHRONE_PROBABILITY = 0.01  # below it a star is given no mass
_QUANTILE_COUNT = 201  # that represent a normal distribution; odd, so that the median is exact
_TURN_OFF_MASS_FRACTION = 0.72  # of the most massive surviving star; more massive stars constrain the age


def infer_star_properties(populations: list[Population]) -> dict[str, FloatArray]:
    """Average each star's properties over posterior draws. Masses are conditional on membership."""
    sums = 0.0
    for population in populations:
        mass, ratio = population.cell_masses, population.cell_mass_ratios
        widths = np.diff(population.knot_masses)[population.cell_segments]
        p_on, p_off, means = population.compute_responsibilities(mass, mass**2 + widths**2 / 12, ratio > 0, ratio)
        sums = sums + np.vstack([p_on, p_off, means * p_on]) / len(populations)
    p_on, p_off, *moments = np.asarray(sums)
    with np.errstate(divide="ignore", invalid="ignore"):
        mass, mass_squared, p_binary, ratio = np.where(p_on > _MIN_ISOCHRONE_PROBABILITY, moments / p_on, np.nan)
        return {
            "p_member": (p_on + p_off).clip(0, 1),
            "mass": mass,
            "mass_err": np.sqrt((mass_squared - mass**2).clip(0)),
            "mass_ratio": ratio / p_binary,
            "p_binary": p_binary.clip(0, 1),
            "p_isochrone": p_on.clip(0, 1),
        }


def make_field_star_properties(count: int) -> dict[str, FloatArray]:
    undefined = {name: np.full(count, np.nan) for name in ("mass", "mass_err", "mass_ratio", "p_binary")}
    return {"p_member": np.zeros(count), **undefined, "p_isochrone": np.zeros(count)}


def estimate_member_count(p_member: FloatArray) -> Estimate:
    """Estimate the number of the catalog's stars that are members, taking their memberships to be independent."""
    deviates = ndtri((np.arange(_QUANTILE_COUNT) + 0.5) / _QUANTILE_COUNT)
    return compute_estimate((p_member.sum() + np.sqrt(p_member @ (1 - p_member).clip(0)) * deviates).clip(0))


def count_turn_off_stars(properties: dict[str, FloatArray], population: Population) -> float:
    return float(
        properties["p_isochrone"] @ (properties["mass"] > _TURN_OFF_MASS_FRACTION * population.knot_masses[-1])
    )


def infer_physical_properties(
    model: Model, point: FloatArray, population: Population, modulus_offsets: FloatArray, reddening: FloatArray
) -> dict[str, FloatArray]:
    """Return each star's properties if it is on the isochrone of `population`, which is that of `point`.

    `modulus_offsets` (n_stars,) are in mag, and `reddening` (n_bands,) is per magnitude of A_V.
    """
    values, features, cells = model.convert_point(point), model.features, population.build_member_density()
    curve = interpolate_columns(model.grid, features.bands[:1], values["mh"], values["logage"])
    atmospheres = [
        np.interp(population.cell_masses, curve["initial_mass"], curve[name]) for name in ("log_teff", "log_g")
    ]
    # Given a cell, a star's excess A_V is the Gaussian regression on its offset from the cell's mean.
    extinction_vector, noise = reddening @ features.projection, np.median(features.covariances, axis=0)
    av_offsets, av_sigmas = population.cell_av_moments
    whitened_vectors = np.linalg.solve(cells.covariances + noise, extinction_vector[None, :, None])[..., 0]
    coefficients = av_sigmas[:, None] ** 2 * whitened_vectors
    single_colours = population.cell_magnitudes @ features.projection @ features.main_colour
    intercepts = (coefficients * cells.means).sum(axis=1) - av_offsets
    p_on, _, means = population.compute_responsibilities(*atmospheres, single_colours, intercepts, *coefficients.T)
    log_teff, log_g, single_colours, intercepts, *star_coefficients = np.where(
        p_on > _MIN_ISOCHRONE_PROBABILITY, means, np.nan
    )
    av_excess = model.extinction_map.offsets + (features.imputed.T * star_coefficients).sum(axis=0) - intercepts
    mapped_colours = model.extinction_map.offsets * (extinction_vector @ features.main_colour)
    return {
        "teff": 10**log_teff,
        "log_g": log_g,
        "distance_pc": convert_modulus_to_distance(values["distance_modulus"] + modulus_offsets),
        "av": (values["av"] + av_excess).clip(0),
        "residual": features.imputed @ features.main_colour + mapped_colours - single_colours,
    }
