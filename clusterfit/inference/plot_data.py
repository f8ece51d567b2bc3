"""The fitted model as the plain arrays from which figures are drawn. Their keys are saved."""

import numpy as np

from clusterfit.arrays import FloatArray
from clusterfit.grids.interpolation import interpolate_columns, stack_bands
from clusterfit.grids.isochrone import mask_empty_segments
from clusterfit.membership.result import MembershipResult
from clusterfit.model.likelihood.knots import EXTRAPOLATED_KNOT_COUNT
from clusterfit.model.likelihood.population import Population
from clusterfit.model.model import Model
from clusterfit.photometry.bands import build_sign_matrix

_MIN_CELL_WEIGHT = 1e-7  # of the total; lighter cells are not saved


def collect_field_arrays(model: Model, membership: MembershipResult) -> dict[str, FloatArray]:
    """Collect the arrays that exist whether or not a cluster was detected."""
    arrays = {"limits": np.array([model.selection.bright_limit, model.selection.faint_limit])}
    if footprint := membership.footprint:
        mask = footprint.is_covered.astype(np.int8)
        arrays |= {"footprint": mask, "footprint_corner": footprint.origin, "footprint_pixel": footprint.pixel_size}
    if membership.is_detected and membership.candidate and membership.candidate.king:
        arrays["king_centre"] = membership.candidate.king.centre
    return arrays


def collect_cluster_arrays(
    model: Model, point: FloatArray, best: Population, draws: list[Population]
) -> dict[str, FloatArray]:
    """Collect the isochrones and the members' density. `best` is the population at `point`."""
    features, bands, values = model.features, model.features.bands, model.convert_point(point)
    arguments = model.grid, bands, values["mh"], values["logage"], values["distance_modulus"]
    tables = [interpolate_columns(*arguments, av, values["rv"]) for av in (values["av"], values["av"] + 1)]
    uncorrected, reddened = (stack_bands(table, bands) for table in tables)
    curves = np.full((len(draws), max(len(draw.isochrone) for draw in draws), len(bands)), np.nan, np.float32)
    for curve, draw in zip(curves, draws, strict=True):
        curve[: len(draw.isochrone)] = _mask_unmodelled_knots(draw)
    cells, unmixing = best.build_member_density(), features.unmixing
    kept = cells.weights > _MIN_CELL_WEIGHT * cells.weights.sum()
    # Bands that were averaged retain the differences of the segment's single stars.
    singles = best.cell_magnitudes[kept] @ build_sign_matrix(bands, features.observables)
    reddening = np.median(reddened - uncorrected, axis=0)
    # Figures show the stars as observed, so the cells regain the spread that the extinction map removed.
    mapped = model.extinction_map.sigma * reddening @ features.projection
    covariances = cells.covariances[kept] + np.outer(mapped, mapped)
    return {
        "isochrone": _mask_unmodelled_knots(best),
        "isochrone_mass": best.knot_masses,
        "isochrone_draws": curves,
        "grid_isochrone": mask_empty_segments(uncorrected, tables[0]["initial_mass"]).astype(np.float32),
        "reddening": reddening,
        "member_shares": cells.weights[kept] / cells.weights[kept].sum(),
        "member_means": (singles + (cells.means[kept] - singles @ features.mixing) @ unmixing).astype(np.float32),
        "member_covariances": (unmixing.T @ covariances @ unmixing).astype(np.float32),
        "member_masses": best.cell_masses[kept],
        "member_mass_ratios": best.cell_mass_ratios[kept],
        "member_systems": best.cell_system_counts[kept] / cells.weights.sum(),
    }


def _mask_unmodelled_knots(population: Population) -> FloatArray:
    """Return the isochrone with NaN in its gaps and below the grid's lowest mass, where colours are not modelled."""
    curve = mask_empty_segments(population.isochrone, population.knot_masses)
    curve[:EXTRAPOLATED_KNOT_COUNT] = np.nan
    return curve
