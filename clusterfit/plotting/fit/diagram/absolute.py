"""Convert a diagram to absolute magnitudes and dereddened colours."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from clusterfit.arrays import FloatArray
from clusterfit.errors import InputError
from clusterfit.plotting.fit.diagram.data import Diagram, ModelCurves
from clusterfit.plotting.fit.diagram.projection import Projection

_MIN_AV_MAG = 0.01  # keeps the extinction per unit A_V defined for an unreddened cluster
_POLYNOMIAL_DEGREE = 4  # empirical: of the extinction coefficients as a function of colour


def convert_to_absolute(projection: Projection, diagram: Diagram) -> Diagram:
    """Remove distance and extinction, using each star's values where the fit has them, and else the cluster's."""
    fit, curves = projection.fit, diagram.curves
    assert curves
    modulus, av = fit.get_model_median("distance_modulus"), fit.get_model_median("av")
    compute_vectors = _fit_extinction_vectors(projection, curves)

    def shift_points(points: FloatArray, modulus: ArrayLike = modulus, av: ArrayLike = av) -> FloatArray:
        return points - np.multiply.outer(modulus, [0, 1]) - np.expand_dims(av, -1) * compute_vectors(points[..., 0])

    stars = fit.stars.reindex(columns=["distance_pc", "av"]).iloc[diagram.rows].astype(float)
    moduli, extinctions = (5 * np.log10(stars["distance_pc"] / 10)).fillna(modulus), stars["av"].fillna(av)
    best_fit, draws = shift_points(curves.best_fit), shift_points(curves.draws)
    uncorrected = None if curves.uncorrected is None else shift_points(curves.uncorrected)
    curves = replace(curves, best_fit=best_fit, draws=draws, uncorrected=uncorrected)
    points = shift_points(diagram.points, moduli.to_numpy(), extinctions.to_numpy())
    overlays = {label: shift_points(curve) for label, curve in diagram.overlays.items()}
    return replace(diagram, points=points, curves=curves, overlays=overlays, is_absolute=True)


def _fit_extinction_vectors(projection: Projection, curves: ModelCurves) -> Callable[[FloatArray], FloatArray]:
    """Return a function from apparent colours (...) to the displacement (..., 2) per magnitude of A_V.

    The displacement depends on colour in wide bands.
    """
    fit, names = projection.fit, projection.names
    av = max(fit.get_model_median("av"), _MIN_AV_MAG)
    try:
        reddened, intrinsic = (fit.interpolate_grid_isochrone(names, av=value)[names].to_numpy() for value in (av, 0))
    except InputError:  # the grid's file is missing, so every star takes the saved vector
        return lambda colours: curves.extinction_vector
    coefficients = np.polynomial.polynomial.polyfit(reddened[:, 0], (reddened - intrinsic) / av, _POLYNOMIAL_DEGREE)
    bounds = reddened[:, 0].min(), reddened[:, 0].max()
    return lambda colours: np.moveaxis(np.polynomial.polynomial.polyval(colours.clip(*bounds), coefficients), 0, -1)
