"""Corrections to the isochrone's magnitudes: in each band, a sum of smooth basis functions along the sequence.

The parameters depend on the bands, so they have no fields of their own. Each is a linear combination of the
coefficients (n_shapes, n_bands) that follow the named parameters in the value vector.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from clusterfit.arrays import FloatArray
from clusterfit.kernel.deferred import import_lazily, mark_jitable
from clusterfit.kernel.simd import WIDTH
from clusterfit.model.knot_layout import FIRST_SHAPE, MAGNITUDE_PLANES, ROW_PLANES, SHAPE_COUNT
from clusterfit.model.label import Label
from clusterfit.model.parameters import Parameter, make_parameter
from clusterfit.model.term import PriorContext, Term
from clusterfit.photometry.bands import BANDS

simd = import_lazily("clusterfit.kernel.simd.lanes")

# The log Teff at which each ramp starts, and at which it reaches 1. Models are calibrated on the Sun, so the ramps
# start from 5,750 K. They are shorter among M dwarfs, where missing molecular opacities change colours quickly.
_RAMPS = {
    "warm": (3.76, 3.9),
    "hot": (3.9, 4.3),
    "cool": (3.76, 3.66),
    "cold": (3.66, 3.56),
    "colder": (3.56, 3.50),
    "coldest": (3.50, 3.40),
}
SHAPES = ("zero", *_RAMPS, "giant")
_GIANT_LOG_G_RAMP, _GIANT_LOG_TEFF_RAMP = (2.6, 3.4), (3.76, 3.85)  # over each, the giants' step falls from 1 to 0
_LUMINOSITY_SIGMA = 0.03  # mag in every band: helium and the bolometric zero point
_GIANT_LUMINOSITY_SIGMA = 0.1  # mag: overshooting and mass loss set the red clump's luminosity
# Fractions of each band's extinction. In Gaia's wide bands ours differs by up to 2.6% from the published law.
_EXTINCTION_LAW_ERROR, _GAIA_EXTINCTION_LAW_ERROR = 0.01, 0.02
_HORIZONTAL_BRANCH_AMPLITUDE = 8.0  # gives about 0.35 mag in B-V: from the red clump to the instability strip
_ZERO_POINT_DEGREES_OF_FREEDOM = 4  # a Student t, since one night's calibration can be grossly wrong
_BOUND_SIGMAS = 7.0
_SHAPE_DESCRIPTIONS = {"zero": "all stars", "giant": "giants", "coldest": "the coldest stars"}


def make_correction_label(name: str) -> Label | None:
    """Return the label of `offset_BAND` or `correction_SHAPE_BAND`, and None for any other name."""
    if not (match := re.fullmatch(r"(?:offset|correction_([a-z]+))_(.+)", name)):
        return None
    shape, band = match.groups()
    text = re.sub("[^A-Za-z0-9.+-]+", " ", band).strip()
    tex = BANDS[band].label if band in BANDS else r"\mathrm{" + text.replace(" ", r"\ ") + "}"
    if not shape:
        return Label(f"Zero point in {text}", f"Delta_{band}", rf"$\Delta {tex}$", "mag")
    description = f"Correction to {text} for {_SHAPE_DESCRIPTIONS.get(shape, f'{shape} stars')}"
    return Label(description, "", rf"$\Delta_\mathrm{{{shape}}} {tex}$", "mag")


def evaluate_shapes(log_teff: FloatArray, log_g: FloatArray, horizontal_branch: FloatArray | float = 0.0) -> FloatArray:
    """Return the basis functions, (n_stars, n_shapes).

    A cluster with a horizontal branch has no hot dwarfs, so the `hot` shape is reused to shift that branch's colour.
    """
    giant = np.interp(log_g, _GIANT_LOG_G_RAMP, [1, 0]) * np.interp(log_teff, _GIANT_LOG_TEFF_RAMP, [1, 0])
    giant = np.maximum(giant, horizontal_branch)
    ramps = {
        name: ((log_teff - start) / (end - start)).clip(0, 1) * (1 - giant) for name, (start, end) in _RAMPS.items()
    }
    ramps["hot"] += _HORIZONTAL_BRANCH_AMPLITUDE * horizontal_branch
    return np.column_stack([np.ones(len(giant)), *ramps.values(), giant])


def _configure_parameters(context: PriorContext) -> list[Parameter]:
    """Declare the deviations from the mean: each shape in each colour, and the luminosity of all stars and of giants.

    Each is what its colour adds to the prediction from the earlier colours, so that their priors are independent.
    """
    features, bands = context.features, context.features.bands
    achromatic = np.eye(len(SHAPES))[:, :, None] * np.ones(len(bands))
    parameters = [
        _make_correction(f"offset_{bands[0]}", _LUMINOSITY_SIGMA, achromatic[0]),
        _make_correction(f"correction_giant_{bands[0]}", _GIANT_LUMINOSITY_SIGMA, achromatic[-1]),
    ]
    colours, covariances = features.projection[:, 1:], context.correction_prior.compute_covariance(bands)
    covariances[0] += context.av**2 * _compute_extinction_law_covariance(bands)
    for index, (shape, covariance) in enumerate(zip(SHAPES, covariances, strict=True)):
        factor = np.linalg.cholesky(colours.T @ covariance @ colours)
        responses = np.linalg.solve(factor, colours.T @ covariance)
        for band, sigma, response in zip(features.colour_bands, np.diag(factor), responses, strict=True):
            coefficients = np.zeros_like(achromatic[0])
            coefficients[index] = (response - response[0]) / sigma
            is_heavy_tailed = index == 0 and not BANDS[band].has_one_calibration
            name = f"correction_{shape}_{band}" if index else f"offset_{band}"
            parameters.append(_make_correction(name, sigma, coefficients, is_heavy_tailed))
    return parameters


def _compute_extinction_law_covariance(bands: Sequence[str]) -> FloatArray:
    """Return the law's covariance (n_bands, n_bands) at A_V = 1, without the part that distance or A_V would mimic."""
    # Extinction is about A_V at 0.55 micron, and falls faster than 1 / wavelength.
    extinction = np.array([(0.55 / BANDS[band].wavelength_um) ** 1.3 for band in bands])
    is_gaia = [BANDS[band].is_gaia for band in bands]
    errors = extinction * np.where(is_gaia, _GAIA_EXTINCTION_LAW_ERROR, _EXTINCTION_LAW_ERROR)
    degenerate = np.column_stack([1 / errors, extinction / errors])
    return np.outer(errors, errors) * (np.eye(len(bands)) - degenerate @ np.linalg.pinv(degenerate))


def _make_correction(name: str, sigma: float, coefficients: FloatArray, is_heavy_tailed: bool = False) -> Parameter:
    label, bound = make_correction_label(name), _BOUND_SIGMAS * sigma
    assert label
    degrees_of_freedom = _ZERO_POINT_DEGREES_OF_FREEDOM if is_heavy_tailed else np.inf
    parameter = make_parameter(name, label, -bound, bound, 0.0, float(sigma), degrees_of_freedom)
    return replace(parameter, correction=coefficients)


@mark_jitable
def add_corrections(coefficients: FloatArray, knots: Any, count: int, plane_count: int) -> None:
    """Add to the knots' magnitudes each basis function times its flattened `coefficients`."""
    rows, magnitudes, width, bands = knots.rows, knots.magnitudes, knots.rows.shape[2], knots.magnitudes.shape[2]
    for knot in range(count):
        for band in range(0, bands, WIDTH):
            for plane in range(plane_count):
                source = (knot * ROW_PLANES + plane) * width + FIRST_SHAPE
                target = (knot * MAGNITUDE_PLANES + plane) * bands + band
                total = simd.load_lanes(magnitudes, target)
                for shape in range(SHAPE_COUNT):
                    total += simd.load_scalar(rows, source + shape) * simd.load_lanes(
                        coefficients, shape * bands + band
                    )
                simd.store_lanes(magnitudes, target, total)


@mark_jitable
def backpropagate_corrections(knots: Any, count: int, coefficient_gradient: FloatArray) -> None:
    rows, width, bands = knots.rows, knots.rows.shape[2], knots.magnitudes.shape[2]
    for knot in range(count):
        for band in range(0, bands, WIDTH):
            upstream = simd.load_lanes(knots.magnitude_gradient, knot * bands + band)
            for shape in range(SHAPE_COUNT):
                basis = simd.load_scalar(rows, knot * ROW_PLANES * width + FIRST_SHAPE + shape)
                simd.accumulate_lanes(coefficient_gradient, shape * bands + band, basis * upstream)


TERM = Term(configure=_configure_parameters)
