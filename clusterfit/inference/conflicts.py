"""Conflicts between the stars' photometry and the parallax, the user's priors or the user's grid.

Each is decided by searching again without the suspect, and comparing the two explanations' evidences in the Laplace
approximation.
"""

from dataclasses import replace

import numpy as np
from scipy.special import logsumexp

from clusterfit.bundled import BUNDLED_GRIDS
from clusterfit.errors import InputError
from clusterfit.grids.loading import load_grid
from clusterfit.inference.confirmation import compute_isochrone_log_ratio
from clusterfit.inference.fit_warnings import FitWarning, report_failure
from clusterfit.inference.mode_search import search_modes
from clusterfit.inference.targets import TargetFactory
from clusterfit.membership.kinematics import MAG_PER_LN_DISTANCE
from clusterfit.membership.result import MembershipResult, is_parallax_significant
from clusterfit.model.building import compose_model
from clusterfit.model.model import Model
from clusterfit.model.priors import tabulate_prior
from clusterfit.result.summary import MAIN_DESCRIPTIONS, MAIN_PARAMETERS
from clusterfit.sampling.optimization import Mode
from clusterfit.settings import Settings

_MIN_LOG_BAYES_FACTOR = 5.0  # very strong evidence, on the scale of Kass & Raftery 1995
# The models' errors have heavier tails than the likelihood allows, so the solutions must also differ by this much.
_MIN_SIGMAS, _MIN_PARALLAX_FRACTION = 3.0, 0.3
_MIN_LOG_RATIO_PER_MEMBER = 0.55  # of the isochrone against none; 97% of real member lists exceed it
_UNRELATED_PARALLAX_DENSITY = 0.1  # per mas, of a parallax that is in another unit or of other stars

type Solution = tuple[Model, list[Mode]]


def compute_log_evidence(modes: list[Mode]) -> float:
    """Return the Laplace approximation of ln Z."""
    return float(logsumexp([mode.log_mass for mode in modes]) + len(modes[0].point) / 2 * np.log(2 * np.pi))


def check_parallax(
    model: Model, modes: list[Mode], rival_log_odds: float, targets: TargetFactory, rng: np.random.Generator
) -> list[FitWarning]:
    """Compare the fit with one to which the parallax is unrelated.

    That takes a search, so it needs a weak parallax, tension at the best mode, or an isochrone that explains little.
    The explanation must also exceed `rival_log_odds`, which are those of multiple populations against the fit.
    """
    if not model.parallax or "distance_modulus" not in model.space.names:
        return []
    parallax, error = model.parallax
    member_count = model.components.expected_member_weights.sum()
    is_weak = compute_isochrone_log_ratio(model) < _MIN_LOG_RATIO_PER_MEMBER * member_count
    if is_parallax_significant(parallax, error) and not is_weak and _compute_tension(model, modes[0]) < _MIN_SIGMAS:
        return []
    photometric, photometric_modes = search_modes(replace(model, parallax=None), targets, rng, previous=model)
    log_evidence = compute_log_evidence(photometric_modes) + np.log(_UNRELATED_PARALLAX_DENSITY)
    implied = 1000 / photometric.convert_point(photometric.start)["distance_pc"]
    tolerance = max(_MIN_SIGMAS * error, _MIN_PARALLAX_FRACTION * implied)
    log_ratio = log_evidence - compute_log_evidence(modes)
    if log_ratio < max(_MIN_LOG_BAYES_FACTOR, rival_log_odds) or abs(implied - parallax) < tolerance:
        return []
    message = (
        f"The members' parallax, {parallax:.3g} mas, is inconsistent with their photometry, which needs about "
        f"{implied:.2g} mas. Check that parallaxes are in mas and magnitudes are apparent, or add --no-astrometry."
    )
    return [report_failure("parallax_conflict", message)]


def _compute_tension(model: Model, mode: Mode) -> float:
    """Return the difference between the parallax's and the photometry's moduli, in sigmas, if both are Gaussian."""
    assert model.parallax
    (parallax, error), axis = model.parallax, model.space.names.index("distance_modulus")
    residual = (1000 / model.convert_point(mode.point)["distance_pc"] - parallax) / error
    parallax_fraction = np.linalg.inv(mode.precision)[axis, axis] / (MAG_PER_LN_DISTANCE * error / parallax) ** 2
    return float(abs(residual) / np.sqrt(max(1 - parallax_fraction, 1e-3)))


def search_default_model(
    model: Model, membership: MembershipResult, settings: Settings, targets: TargetFactory, rng: np.random.Generator
) -> Solution | None:
    """Search with the default priors of the main parameters, and with the default grid if the user's is narrower.

    Returns None if the fit already has those.
    """
    main_names = {t.name.lower() for name in MAIN_PARAMETERS for t in model.space[name].parameterizations}
    priors = {name: text for name, text in settings.priors.items() if name.lower() not in main_names}
    grid = model.grid
    default_grid = grid if str(settings.grid).lower() in BUNDLED_GRIDS else load_grid(Settings.grid)
    if np.ptp(grid.logage) < np.ptp(default_grid.logage) - 1 or np.ptp(grid.mh) < np.ptp(default_grid.mh) / 2:
        grid = default_grid
    if grid is model.grid and len(priors) == len(settings.priors):
        return None
    try:
        return search_modes(compose_model(membership, grid, replace(settings, priors=priors)), targets, rng)
    except InputError:  # a band that only the user's grid has
        return None


def check_priors(model: Model, modes: list[Mode], default: Model, default_modes: list[Mode]) -> list[FitWarning]:
    """Compare the fit with that of `search_default_model`, and name the prior or grid that excludes its solution."""
    if compute_log_evidence(default_modes) - compute_log_evidence(modes) < _MIN_LOG_BAYES_FACTOR:
        return []
    preferred, sigmas = default.convert_point(default_modes[0].point), {}
    variances = dict(zip(default.space.names, np.diag(np.linalg.inv(default_modes[0].precision)), strict=True))
    for name in set(MAIN_PARAMETERS) & set(variances):
        parameter, systematic_error = model.space[name], default.space[name].systematic_error
        low = high = parameter.fixed_value
        if not parameter.prior.is_fixed:
            low, high = tabulate_prior(parameter.prior).compute_quantiles(np.array([0.025, 0.975]))
        error = np.sqrt(variances[name] + (systematic_error(preferred[name]) ** 2 if systematic_error else 0))
        is_restricted = parameter.prior != default.space[name].prior
        sigmas[name] = is_restricted * abs(preferred[name] - np.clip(preferred[name], low, high)) / error
    name = max(sorted(sigmas), key=sigmas.__getitem__, default="")
    if sigmas.get(name, 0) < _MIN_SIGMAS:
        return []
    low, high = model.space[name].bounds
    cause, advice = f"the prior {model.space[name].prior}", "Widen or remove that --prior."
    if not low <= preferred[name] <= high:
        cause, advice = f"the grid {model.grid.name}, from {low:.2f} to {high:.2f}", "Give a wider --grid."
    message = f"The stars need {MAIN_DESCRIPTIONS[name]} near {preferred[name]:.2f}, which conflicts with {cause}."
    return [report_failure("prior_conflict", f"{message} {advice}")]
