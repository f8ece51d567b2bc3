"""A reference log-posterior in plain numpy, which integrates over a fine grid of mass and mass ratio.

It shares no formula or constant with the code that it checks, so a change to the model must be made here too. It reads
only a Model's inputs: the isochrone grid, the stars, what was fitted to them beforehand (cuts, tempering coefficients,
field and outlier mixtures), and the parameters with their priors. It omits a globular cluster's horizontal branch.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import stats
from scipy.special import eval_chebyt, logsumexp, ndtr

from clusterfit.grids.bolometric import compute_absolute_magnitudes
from clusterfit.grids.interpolation import interpolate_isochrone
from clusterfit.kernel.interpolation import build_interpolator, interpolate_rows
from clusterfit.photometry.bands import BANDS

MASS_RATIOS = np.linspace(0.2, 1, 81)[1::2]
STEP_MAG = 0.015  # of the integration along the isochrone
# Below the grid's lowest mass, magnitudes are linear in ln mass. Primaries extend this far, and reach the late dwarfs'
# maximum scatter over the first part of that range.
MAG_PER_LN_MASS, EXTRAPOLATION_MAG, EXTRAPOLATION_RAMP_MAG = -5.0, 3.5, 0.7
MAX_LATE_DWARF_SCATTER = 0.35  # mag
COOL_BAND_FRACTION, EVOLVED_BAND_FRACTION = 0.1, 0.05  # of each variance, independent between bands
ACHROMATIC_PER_COLOUR = 4.0  # an evolved star's scatter in magnitude, over that in colour
NOISE_GROWTH = 0.7  # e-folds per mag
CHEBYSHEV_ORDER = 4
RETAINED_EXPONENT = 2.0  # the prior probability that a cut retains less than a fraction f is f to this power
MIN_LOSS = 1e-4  # stars that a cut removes for each one retained
MIN_CANDIDATE_PRIOR = 2e-4  # at even odds; below it a star is certainly a field star
# A star's A_V: the fraction of single stars in the red tail, and each Gaussian's mean and sigma per unit of spread
TAIL_FRACTION, AV_PER_BLUE_SCALE, AV_FLOOR = 0.4, 1.2, 0.02
CORE, BINARIES, TAIL_MEAN, TAIL_SIGMAS = (-0.28, 0.45), (0.25, 0.72), 0.95, (0.475, 0.575)
COVARIANCE_INDICES = np.r_[0, 1, np.full(len(MASS_RATIOS), 2)]  # by ratio
MAX_AGE_RATES = np.array([6.0, 2.5])  # mag/dex, in magnitude and colour


@dataclass
class Systems:
    """Stellar systems on a grid of mass ratio and primary mass. The first two ratios are of single stars."""

    weights: np.ndarray  # (n_ratios, n_masses)
    means: np.ndarray  # (n_ratios, n_masses, n_features)
    covariances: np.ndarray  # (3, n_masses, n_features, n_features): of the core, the tail and the binaries
    masses: np.ndarray


def compute_ramp(x, start, end):
    """Return 0 at `start` and 1 at `end`, linear between them and constant outside."""
    return np.clip((np.asarray(x) - start) / (end - start), 0, 1)


def compute_cool_profile(log_teff):
    """Return 0 at 4,800 K, 0.25 at 4,000 K, 1 at 3,300 K and 2.5 at 2,450 K."""
    ramps = (0.25, 3.68, 3.6), (0.75, 3.6, 3.52), (1.5, 3.52, 3.39)
    return sum(rise * compute_ramp(log_teff, start, end) for rise, start, end in ramps)


def compute_evolved_profile(log_g, mass):
    """Return the larger of rotation's profile, which grows with mass and radius, and that of all giants."""
    by_gravity = compute_ramp(log_g, 4.25, 3.65) + compute_ramp(log_g, 3.65, 1.5)
    by_mass = 0.25 + 0.45 * compute_ramp(mass, 1.2, 2) + 0.3 * compute_ramp(mass, 2, 4)
    return np.maximum(by_gravity * by_mass, 0.8 * compute_ramp(log_g, 3.4, 2.8))


def compute_correction_shapes(log_teff, log_g):
    """Return (n_stars, 8): a constant; the dwarfs' warm, hot, cool, cold, colder and coldest ramps; and the giants."""
    giant = compute_ramp(log_g, 3.4, 2.6) * compute_ramp(log_teff, 3.85, 3.76)
    ranges = (3.76, 3.9), (3.9, 4.3), (3.76, 3.66), (3.66, 3.56), (3.56, 3.5), (3.5, 3.4)
    dwarfs = [(1 - giant) * compute_ramp(log_teff, start, end) for start, end in ranges]
    return np.column_stack([np.ones(len(giant)), *dwarfs, giant])


def compute_mass_function(mass, slope, turnover):
    """Return dN / d ln m: a power law, times a log-normal turnover below one solar mass."""
    return mass ** (1 - slope) * np.where(mass < 1, np.exp(-turnover * np.log(mass) ** 2), 1)


def sum_chebyshev_series(coefficients, magnitudes, selection):
    """Sum orders 1 and above, in a smoothstep of the magnitudes between the catalog's limits."""
    position = compute_ramp(magnitudes, selection.bright_limit, selection.faint_limit)
    smoothstep = 3 * position**2 - 2 * position**3
    return sum(c * eval_chebyt(order, 1 - 2 * smoothstep) for order, c in enumerate(coefficients, 1))


def compute_av_gaussians(av, spread):
    """Return the mean excess and the sigma of A_V, (2, 3): of the core, the tail and the binaries."""
    blue = (spread**-2 + (AV_PER_BLUE_SCALE / (av + AV_FLOOR)) ** 2) ** -0.5 if spread else 0.0
    tail = TAIL_MEAN * spread, np.dot(TAIL_SIGMAS, [spread, blue])
    return np.transpose([np.multiply(CORE, blue), tail, np.multiply(BINARIES, blue)])


@cache
def build_age_rate_interpolator(grid, bands):
    """Tabulate ln mass, and the first band's and the colour's derivatives in log age between matched grid points."""
    magnitudes = np.column_stack([compute_absolute_magnitudes(grid, band) for band in bands])
    logages = grid.logage[(np.searchsorted(grid.starts, np.arange(len(magnitudes)), "right") - 1) % len(grid.logage)]
    columns = np.column_stack([logages, magnitudes])
    sums = np.zeros_like(columns)
    for younger, older in grid.paths.T.reshape(2, 2, -1):
        for rows in younger, older:
            np.add.at(sums, rows, columns[older] - columns[younger])
    rates, frequencies = sums[:, 1:] / sums[:, :1], np.array([1 / BANDS[band].wavelength_um for band in bands])
    response = (frequencies - frequencies[0]) / np.ptp(frequencies)
    rates = np.column_stack([rates[:, 0], np.linalg.lstsq(response[:, None], (rates - rates[:, :1]).T)[0][0]])
    rates /= np.maximum(np.abs(rates / MAX_AGE_RATES).max(axis=1), 1)[:, None]
    log_masses = np.log(grid.points[["initial_mass"]].to_numpy())
    return build_interpolator(grid.mh, grid.logage, [log_masses, rates], grid.paths, grid.path_starts)


def build_systems(model, p, mean_corrections):
    """Build the cluster for the parameter values `p`, a dict by name."""
    features, selection, bands = model.features, model.selection, model.features.bands
    isochrone, reddened = (
        interpolate_isochrone(model.grid, bands, p["mh"], p["logage"], p["distance_modulus"], av, p["rv"])
        for av in (p["av"], p["av"] + 0.01)
    )
    nodes, per_av = np.log(isochrone["initial_mass"].to_numpy()), (reddened - isochrone)[bands].to_numpy() / 0.01
    corrections = mean_corrections + sum(
        p[parameter.name] * parameter.correction
        for parameter in model.space.parameters
        if parameter.correction is not None
    )
    shapes = compute_correction_shapes(isochrone["log_teff"], isochrone["log_g"])
    magnitudes = isochrone[bands].to_numpy() + shapes @ corrections
    arc_length = np.r_[0, np.abs(np.diff(isochrone[bands], axis=0)).max(axis=1).cumsum()]
    edges = np.interp(np.arange(0, arc_length[-1], STEP_MAG), arc_length, nodes)
    edges = np.r_[nodes[0] + np.arange(EXTRAPOLATION_MAG, 0, -4 * STEP_MAG) / MAG_PER_LN_MASS, edges]
    log_mass = (edges[1:] + edges[:-1]) / 2

    def interpolate_columns(columns, at=log_mass):
        return np.column_stack([np.interp(at, nodes, column) for column in np.transpose(columns)])

    def compute_extrapolation(at):
        return MAG_PER_LN_MASS * (at - nodes[0]).clip(max=0)

    def compute_fluxes(at):
        return 10 ** (-0.4 * (interpolate_columns(magnitudes, at) + compute_extrapolation(at)[:, None]))

    companions = [0, 0, *(compute_fluxes(log_mass + np.log(ratio)) for ratio in MASS_RATIOS)]
    means = -2.5 * np.log10([compute_fluxes(log_mass) + companion for companion in companions]) @ features.projection
    extinction, achromatic = interpolate_columns(per_av) @ features.projection, features.projection.sum(axis=0)
    av_means, av_sigmas = compute_av_gaussians(p["av"], p["av_spread"])
    means += np.multiply.outer(av_means[COVARIANCE_INDICES], extinction)

    primary = interpolate_columns(magnitudes)[:, 0] + compute_extrapolation(log_mass)
    coefficients = [p[f"completeness_{order}"] for order in range(1, CHEBYSHEV_ORDER + 1)]
    log_loss = p["fade"] * np.exp(((means[..., 0] - selection.faint_limit) / p["fade_width"]).clip(max=20))
    completeness = np.exp(sum_chebyshev_series(coefficients, primary, selection) - log_loss)
    tempering = model.components.tempering
    retained = np.exp(tempering.intercept + sum_chebyshev_series(tempering.coefficients, primary, selection)).clip(0, 1)
    fractions = np.r_[
        (1 - p["binary_fraction"]) * np.array([1 - TAIL_FRACTION, TAIL_FRACTION]),
        np.full(len(MASS_RATIOS), p["binary_fraction"] / len(MASS_RATIOS)),
    ]
    counts = np.diff(edges) * compute_mass_function(np.exp(log_mass), p["mass_slope"], p["mass_turnover"])
    weights = fractions[:, None] * counts * completeness * retained

    log_teff, log_g = interpolate_columns(isochrone[["log_teff", "log_g"]].to_numpy()).T
    cool = p["cool_scatter"] * compute_cool_profile(log_teff)
    evolved = p["evolved_scatter"] * compute_evolved_profile(log_g, np.exp(log_mass))
    absolute_g = interpolate_isochrone(model.grid, ["G"], p["mh"], p["logage"])[["G"]]
    late_dwarf = interpolate_columns(compute_ramp(absolute_g, 12.3, 13.2))[:, 0]
    late_dwarf += (1 - late_dwarf) * compute_ramp(compute_extrapolation(log_mass), 0, EXTRAPOLATION_RAMP_MAG)
    noise = p["faint_noise"] * np.exp(NOISE_GROWTH * (primary - selection.faint_limit).clip(max=0))
    rows = interpolate_rows(build_age_rate_interpolator(model.grid, tuple(bands)), p["mh"], p["logage"])
    age_rates = np.column_stack([np.interp(log_mass, rows[:, 0], rates) for rates in rows[:, 1:].T])
    age_vectors = p["age_spread"] * age_rates @ [achromatic, features.colour_vector]
    covariances = np.multiply.outer(av_sigmas**2, extinction[:, :, None] * extinction[:, None])
    covariances += age_vectors[:, :, None] * age_vectors[:, None]
    band_variance = p["scatter"] ** 2 + COOL_BAND_FRACTION * cool**2 + EVOLVED_BAND_FRACTION * evolved**2
    for variance, unit_covariance in [
        (band_variance + (MAX_LATE_DWARF_SCATTER * late_dwarf) ** 2, features.unit_band_covariance),
        (p["colour_scatter"] ** 2 + cool**2 + evolved**2, np.outer(features.colour_vector, features.colour_vector)),
        ((ACHROMATIC_PER_COLOUR * evolved) ** 2, np.outer(achromatic, achromatic)),
        (noise**2, features.unit_noise_covariance),
    ]:
        covariances += variance[:, None, None] * unit_covariance
    return Systems(weights, means, covariances, np.exp(log_mass))


def sum_weight_inside(systems, cuts):
    sigmas = [np.sqrt(c.normal @ systems.covariances @ c.normal + c.noise)[COVARIANCE_INDICES] for c in cuts]
    fractions = [ndtr((systems.means @ c.normal - c.limit) / sigma) for c, sigma in zip(cuts, sigmas, strict=True)]
    return (systems.weights * np.min(fractions, axis=0)).sum()


def mark_cuttable(model):
    """Mark the stars that have every feature that a candidate cut uses."""
    is_missing = np.isnan(model.features.values)
    return np.array([not any(cut.normal[row].any() for cut in model.selection.candidate_cuts) for row in is_missing])


def compute_selection_log_likelihood(model, systems):
    """Marginalize over no candidate cut, each one alone, and all. A region that was not cut is empty by chance."""
    known, candidates = model.selection.known_cuts, model.selection.candidate_cuts
    member_count = model.components.expected_member_weights @ mark_cuttable(model)
    uncut, inside_all = sum_weight_inside(systems, known), sum_weight_inside(systems, known + candidates)
    hypotheses = [((), 0), *(((cut,), 1) for cut in candidates), (candidates, 2)]
    terms = []
    for prior, (cuts, cut_count) in zip(model.selection.hypothesis_priors, hypotheses, strict=True):
        retained = sum_weight_inside(systems, known + cuts)
        loss = (uncut - retained) / inside_all + MIN_LOSS
        # A cut must lie in the gap between the last star that it retained and the first that it removed.
        log_gap = np.log(RETAINED_EXPONENT * loss / (1 + member_count * loss))
        log_position = cut_count * log_gap - RETAINED_EXPONENT * np.log(1 + loss)
        terms.append(np.log(prior) + member_count * np.log(inside_all / retained) + log_position)
    return logsumexp(terms)


def compute_star_density(values, noise, weights, means, covariances):
    """Evaluate a Gaussian mixture at one star's measured features. `weights` and `means` may have a leading axis."""
    is_measured = np.isfinite(values)
    total, offsets = (covariances + noise)[:, is_measured][:, :, is_measured], (means - values)[..., is_measured]
    chi2 = ((offsets[..., None, :] @ np.linalg.inv(total))[..., 0, :] * offsets).sum(axis=-1)
    return (weights * np.exp(-0.5 * chi2) / np.sqrt(np.linalg.det(2 * np.pi * total))).sum()


def compute_isochrone_density(values, noise, weights, means, covariances):
    """Sum `compute_star_density` over the arrays of `Systems`, whose ratios share three covariances."""
    rows = [np.equal(COVARIANCE_INDICES, index) for index in range(len(covariances))]
    groups = zip(rows, covariances, strict=True)
    return sum(compute_star_density(values, noise, weights[row], means[row], group) for row, group in groups)


def compute_component_densities(model, systems):
    """Return the isochrone's, the outliers' and the field's density at each star, (3, n_stars)."""
    features, known, rows = model.features, model.selection.known_cuts, []
    uncut = sum_weight_inside(systems, known)
    inside_all = sum_weight_inside(systems, known + model.selection.candidate_cuts)
    for values, noise, is_cuttable in zip(features.values, features.covariances, mark_cuttable(model), strict=True):
        # A companion brightens a star by up to 0.75 mag.
        max_offset = 0.4 + 6 * np.sqrt(systems.covariances[1, :, 0, 0] + noise[0, 0])
        is_near = np.abs(systems.means[0, :, 0] - values[0] - 0.38) < max_offset
        nearby = (array[:, is_near] for array in (systems.weights, systems.means, systems.covariances))
        isochrone = compute_isochrone_density(values, noise, *nearby) / (inside_all if is_cuttable else uncut)
        mixtures = model.components.outliers, model.components.field
        background = [compute_star_density(values, noise, m.weights, m.means, m.covariances) for m in mixtures]
        rows.append([isochrone, *background])
    return np.transpose(rows)


def compute_log_likelihood(model, point, mean_corrections):
    """Return each star's log-likelihood, and the term of the whole sample that is added to their weighted sum."""
    p = model.convert_point(point)
    systems, priors = build_systems(model, p, mean_corrections), model.components.membership_priors
    isochrone, outliers, field = compute_component_densities(model, systems)
    outliers, field = model.components.weights * [outliers, field]
    member = (1 - p["outlier_fraction"]) * isochrone + p["outlier_fraction"] * outliers
    field_fraction = p.get("field_fraction", 0.5)
    if "field_fraction" in p:
        # The fitted field fraction replaces the one that the priors imply.
        odds = priors / (1 - priors) * (1 - priors.mean()) / priors.mean()
        priors = odds / (1 + odds)
    pointwise = 2 * ((1 - field_fraction) * priors * member + field_fraction * (1 - priors) * field)
    pointwise = np.where(priors < MIN_CANDIDATE_PRIOR, 2 * field_fraction, pointwise)  # their photometry is not used
    sample_term = compute_selection_log_likelihood(model, systems)
    if model.parallax:
        sample_term += stats.norm.logpdf(1000 / p["distance_pc"], *model.parallax)
    return np.log(pointwise), sample_term


def compute_prior_density(prior, coordinate):
    """Return the density of the sampled coordinate, for a `prior` on any parameterization."""
    if np.isinf(prior.sigma):
        distribution = stats.uniform(prior.low, prior.high - prior.low)
    else:
        distribution = stats.t(prior.degrees_of_freedom, prior.mean, prior.sigma)
    above, below = (prior.parameterization.from_coordinate(coordinate + step) for step in (1e-6, -1e-6))
    normalization = np.ptp(distribution.cdf([prior.low, prior.high]))
    return distribution.pdf((above + below) / 2) * (above - below) / 2e-6 / normalization


def compute_log_prior(model, point):
    total = 0.0
    for parameter, coordinate, low, high in zip(model.space.free, point, model.lower, model.upper, strict=True):
        if error := parameter.systematic_error:
            true_values = np.linspace(low, high, 4001)[1::2]
            sigma = np.interp(true_values, error.nodes, error.sigmas)
            normalization = ndtr((high - true_values) / sigma) - ndtr((low - true_values) / sigma)
            conditional = stats.norm.pdf(coordinate, true_values, sigma) / normalization
            total += np.log((compute_prior_density(parameter.prior, true_values) * conditional).mean() * (high - low))
        else:
            total += np.log(compute_prior_density(parameter.prior, coordinate))
    return total
