"""Simulated catalogs, drawn star by star.

The simulation has only the isochrones in common with the likelihood, so it can test it. A constant with no source is
an arbitrary but plausible value.
"""

from __future__ import annotations  # so that inspect.signature works without importing astropy

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import gammaincinv, ndtr, ndtri

from clusterfit.arrays import FloatArray
from clusterfit.catalog import gaia
from clusterfit.catalog.quality.calibration import remove_calibration
from clusterfit.errors import InputError
from clusterfit.grids.grid import Grid
from clusterfit.grids.interpolation import interpolate_isochrone
from clusterfit.grids.loading import load_grid
from clusterfit.parameter_forms import Scalar, convert_to_number, resolve_forms
from clusterfit.phase_space import add_astrometry, draw_positions, draw_radial_velocities
from clusterfit.photometry.bands import BANDS
from clusterfit.photometry.extinction import DEFAULT_RV, check_rv
from clusterfit.settings import Settings

if TYPE_CHECKING:
    from astropy.table import Table

MAX_STARS, _MAX_RADIUS_ARCMIN = 2_000_000, 600  # these bound memory use, and the flat-sky approximation's error
SURVEYS = ("2mass", "gaia")
_2MASS_TEN_SIGMA_MAG = {"J": 15.8, "H": 15.1, "Ks": 14.3}  # Skrutskie et al. 2006
_2MASS_ERROR_FLOOR_MAG, _2MASS_EXTRA_DEPTH_MAG = 0.022, 0.4  # typical fields are deeper than those limits
_GAIA_FAINT_LIMIT_MAG, _INCOMPLETENESS_SCALE_MAG = 19.0, 0.15  # of the logistic selection function
_MAX_ERROR_MAG = 0.36  # a three-sigma detection; a band with a larger uncertainty is not detected
_MIN_MASS_RATIO, _MASS_NODE_COUNT = 0.2, 2000  # mass ratios are uniform; the nodes tabulate the mass function
_FADING_MAG_PER_LN_MASS = 5  # of brown dwarfs below the grid's lowest mass
_AGE_COUNT = 15  # equally probable ages that represent an age spread
_AV_SHAPES = np.geomspace(0.1, 2, 60)
_FIELD_LOGAGES = (8.6, 9.1, 9.4, 9.6, 9.75, 9.9, 10.0)
_FIELD_MH_PER_LOGAGE, _FIELD_DISTANCE_GAMMA = -0.15, (3, 600)  # from [M/H] = 0 at the youngest; shape, scale in pc
_FIELD_AV_FACTOR, _FIELD_AV_OFFSET, _FIELD_AV_LOG_SCATTER = 1.6, 0.2, 0.2  # see `_draw_field_stars`
_BATCH_MARGIN, _MIN_BATCH_SIZE, _MAX_BATCH_SIZE = 1.3, 1000, 500_000  # of rejection sampling
_MAX_DRAWS_PER_DETECTION, _DETECTION_PSEUDOCOUNT = 2000, 200  # rejection sampling fails beyond this ratio


def simulate(
    *,
    bands: str | Sequence[str],
    stars: int,
    logage: Scalar = None,
    age_myr: Scalar = None,
    mh: Scalar = None,
    z: Scalar = None,
    distance_pc: Scalar = None,
    distance_modulus: Scalar = None,
    ebv: Scalar = None,
    av: Scalar = None,
    survey: str | None = None,
    grid: str | Path | None = None,
    filters: Mapping[str, str | Path] | None = None,
    seed: int | None = None,
    **options: Any,
) -> Table:
    """Simulate the catalog of a cluster with known parameters.

    Parameters
    ----------
    bands : str or sequence of str
        Single bands, such as "G,BP,RP". The first sets the catalog's limiting magnitude.
    stars : int
        The number of members in the catalog.
    logage, age_myr, mh, z, distance_pc, distance_modulus, ebv, av : float or Quantity
        One form each of the age, metallicity, distance and extinction, as for `isochrone`.
    survey : {"2mass", "gaia"}, optional
        Sets the uncertainties in its bands, and the limiting magnitude. "gaia" adds parallaxes and proper motions.
    grid : str or Path, optional
        A bundled grid's name, or an isochrone file or a directory of them; "parsec" by default.
    filters : mapping of str to path, optional
        The transmission curve of each user-defined band.
    seed : int, optional
        The random seed; 0 by default.
    **options
        Any of the following. None selects the default, and one with a unit may be a Quantity.

        binary_fraction : float, default 0
            The fraction of stars with an unresolved companion.
        mass_slope, mass_turnover : float, default 2.3 and 0.4
            The initial mass function's slope, and its curvature in ln(mass) below one solar mass.
        av_spread : float, default 0
            The standard deviation of the members' A_V, in mag. It is skewed to high values, about the cluster's median.
        age_spread : float, default 0
            The standard deviation of the members' log age, in dex. Ages beyond the grid are those at its end.
        field_stars : int, default 0
            The number of field stars in the catalog.
        error : float, default 0.01
            The uncertainty in bands that `survey` does not set, in mag.
        faint_limit : float, optional
            The magnitude of 50% completeness in the first band; the survey's by default.
        radius_arcmin : float, optional
            Gives the stars positions, in a cone of this radius.
        core_radius_arcmin, tidal_radius_arcmin : float, optional
            The members' King profile. By default they follow a Plummer profile, whose scale is a fifth of the cone.
        radial_velocity : float, optional
            The cluster's, in km/s. It gives a velocity to each star brighter than 15 in the first band.
        rv : float, default 3.1
            R_V, from 2.3 to 5.5.

    Returns
    -------
    astropy.table.Table
        One row for each star, with its true values in the `true_*` columns. `meta` has the cluster's true values.

    Raises
    ------
    InputError
        If an option is unknown or out of range, or almost no star is bright enough to detect.
    """
    from astropy.table import Table

    option_names = [option.name for option in fields(Simulation)]
    if unknown := [name for name in options if name not in option_names]:
        raise InputError(f"A simulation has no option {unknown[0]!r}. It has {', '.join(option_names)}.")
    settings = Settings().with_options(bands=bands, grid=grid, filters=filters, seed=seed)
    options = {name: value for name, value in options.items() if value is not None}
    options |= {name: convert_to_number(name, value) for name, value in options.items() if name != "field_stars"}
    check_rv(rv := options.get("rv", DEFAULT_RV))
    model_grid = load_grid(settings.grid)
    forms = (logage, age_myr), (mh, z), (distance_pc, distance_modulus), (ebv, av)
    options |= resolve_forms(forms, model_grid, rv, {})
    simulation = Simulation(bands=list(settings.bands or []), stars=stars, survey=survey and survey.lower(), **options)
    table = Table.from_pandas(simulation.draw_catalog(model_grid, np.random.default_rng(settings.seed)))
    true_values = {name: value for name, value in asdict(simulation).items() if value is not None}
    comments = ["Simulated by clusterfit: these are not real stars."]
    if releases := set(filter(None, map(gaia.get_release, simulation.bands))):
        comments.append(f"The Gaia columns imitate Gaia DR{max(releases)}.")
    table.meta.update(comments=comments, **true_values, grid=model_grid.name, seed=settings.seed)
    return table


@dataclass(frozen=True)
class Simulation:
    """The true parameters of a simulated catalog.

    The attributes are the parameters of `simulate`, with `bands` in their standard spelling and `survey` in lower
    case. Construction raises InputError if one is out of range.
    """

    logage: float
    mh: float
    distance_pc: float
    ebv: float
    bands: Sequence[str]
    stars: int
    binary_fraction: float = 0.0
    mass_slope: float = 2.3
    mass_turnover: float = 0.4
    av_spread: float = 0.0
    field_stars: int = 0
    survey: str | None = None
    error: float = 0.01
    faint_limit: float | None = None
    radius_arcmin: float | None = None
    rv: float = DEFAULT_RV
    core_radius_arcmin: float | None = None
    tidal_radius_arcmin: float | None = None
    radial_velocity: float | None = None
    age_spread: float = 0.0

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            if isinstance(value, float) and not math.isfinite(value):
                raise InputError(f"Cannot simulate: {name} must be finite, got {value}.")
        radius, is_valid_count = self.radius_arcmin, self.stars >= 0 and 0 < self.stars + self.field_stars <= MAX_STARS
        core, tidal = self.core_radius_arcmin, self.tidal_radius_arcmin
        is_valid_king = (core is None and tidal is None) or (radius is not None and 0 < (core or 0) < (tidal or 0))
        checks = [
            ("field_stars", "non-negative", self.field_stars >= 0),
            ("stars", f"non-negative, and total 1 to {MAX_STARS:,} with the field stars", is_valid_count),
            ("distance_pc", "positive", self.distance_pc > 0),
            *((name, "non-negative", getattr(self, name) >= 0) for name in ("ebv", "av_spread", "age_spread", "error")),
            ("binary_fraction", "from 0 to 1", 0 <= self.binary_fraction <= 1),
            ("radius_arcmin", f"in (0, {_MAX_RADIUS_ARCMIN}]", radius is None or 0 < radius <= _MAX_RADIUS_ARCMIN),
            ("core_radius_arcmin", "positive, with a larger tidal radius and a cone's radius", is_valid_king),
            ("survey", " or ".join(SURVEYS), self.survey in (None, *SURVEYS)),
            ("bands", "single bands, not colours", len(self.bands) > 0 and set(self.bands) <= set(BANDS)),
        ]
        for name, requirement, is_met in checks:
            if not is_met:
                flag, value = name.removesuffix("_pc").removesuffix("_arcmin").replace("_", "-"), getattr(self, name)
                raise InputError(f"Cannot simulate: {name} (--{flag}) must be {requirement}, got {value!r}.")
        check_rv(self.rv)
        if self.survey and BANDS[self.bands[0]].system.lower().split()[0] != self.survey:
            requirement = f"start with a {self.survey} band, which sets the limiting magnitude"
            raise InputError(f"Cannot simulate: bands (--bands) must {requirement}, got {self.bands[0]}.")

    def compute_isochrone(self, grid: Grid, av: float) -> pd.DataFrame:
        """Interpolate the members' isochrone at 10 pc, with the extinction `av` in mag."""
        return interpolate_isochrone(grid, self.bands, self.mh, self.logage, av=av, rv=self.rv)

    def draw_catalog(self, grid: Grid, rng: np.random.Generator) -> pd.DataFrame:
        """Draw the catalog, with the standard column names followed by the `true_*` columns."""
        members = self._draw_detected(self.stars, True, grid, rng)
        parts = [members, self._draw_detected(self.field_stars, False, grid, rng)]
        catalog = pd.concat([part for part in parts if len(part)]).sample(frac=1, random_state=rng, ignore_index=True)
        catalog.insert(0, "id", [f"sim{number}" for number in range(1, len(catalog) + 1)])
        if self.radius_arcmin:
            core, tidal, is_member = (
                self.core_radius_arcmin,
                self.tidal_radius_arcmin,
                catalog["true_member"].to_numpy(),
            )
            king_radii = (core, tidal) if core and tidal else None
            catalog = catalog.assign(**draw_positions(is_member, self.radius_arcmin, king_radii, rng))
        if self.survey == "gaia":
            catalog = add_astrometry(catalog, self.bands[0], rng)
        if self.radial_velocity is not None:
            catalog = catalog.assign(**draw_radial_velocities(catalog, self.bands[0], self.radial_velocity, rng))
        return catalog[sorted(catalog, key=lambda name: name.startswith("true_"))]

    def _draw_detected(self, count: int, is_member: bool, grid: Grid, rng: np.random.Generator) -> pd.DataFrame:
        """Draw batches of members or of field stars until `count` are detected."""
        batches: list[pd.DataFrame] = []
        drawn = 0
        while (detected := sum(map(len, batches))) < count:
            if drawn > _MAX_DRAWS_PER_DETECTION * (detected + _DETECTION_PSEUDOCOUNT):
                advice = "Lower distance_pc (--distance) or ebv (--ebv)."
                raise InputError(f"Cannot simulate: only {detected} of {drawn:,} stars are bright enough. {advice}")
            size = _BATCH_MARGIN * (count - detected) * (drawn + 1) / (detected + 1) + _MIN_BATCH_SIZE
            size = int(min(size, _MAX_BATCH_SIZE))
            stars = self._draw_members(size, grid, rng) if is_member else self._draw_field_stars(size, grid, rng)
            batches.append(self._observe_stars(stars.assign(true_member=is_member), rng))
            drawn += size
        return pd.concat(batches).head(count) if count else pd.DataFrame()

    def _draw_members(self, count: int, grid: Grid, rng: np.random.Generator) -> pd.DataFrame:
        """Draw `count` members, before noise and selection."""
        av = self.rv * self.ebv
        if self.age_spread:
            deviates = ndtri((np.arange(_AGE_COUNT) + 0.5) / _AGE_COUNT)
            logages = np.clip(self.logage + self.age_spread * deviates / deviates.std(), *grid.logage[[0, -1]])
            groups = [
                replace(self, logage=logage, age_spread=0)
                ._draw_members(count // _AGE_COUNT + 1, grid, rng)
                .assign(true_logage=logage)
                for logage in logages
            ]
            return pd.concat(groups).sample(frac=1, random_state=rng, ignore_index=True)
        distances, av_offsets = np.full(count, self.distance_pc), _draw_av_offsets(av, self.av_spread, count, rng)
        base, reddened = self.compute_isochrone(grid, av), self.compute_isochrone(grid, av + 1)
        stars = self._draw_systems(base, reddened, distances, av_offsets, rng)
        return stars.assign(true_av=av + av_offsets)

    def _draw_field_stars(self, count: int, grid: Grid, rng: np.random.Generator) -> pd.DataFrame:
        """Draw about `count` stars from a toy disc of mostly old stars, before noise and selection.

        A_V rises exponentially with distance, on the scale of the cluster's, to a factor times the cluster's A_V plus
        an offset in mag. It has log-normal scatter.
        """
        groups, max_av = [], _FIELD_AV_FACTOR * self.rv * self.ebv + _FIELD_AV_OFFSET
        for logage in np.clip(_FIELD_LOGAGES, grid.logage[0], grid.logage[-1]):
            mh = float(np.clip(_FIELD_MH_PER_LOGAGE * (logage - _FIELD_LOGAGES[0]), grid.mh[0], grid.mh[-1]))
            base, reddened = (interpolate_isochrone(grid, self.bands, mh, logage, av=av, rv=self.rv) for av in (0, 1))
            distances = rng.gamma(*_FIELD_DISTANCE_GAMMA, count // len(_FIELD_LOGAGES) + 1)
            av = max_av * -np.expm1(-distances / self.distance_pc)
            av *= rng.lognormal(0, _FIELD_AV_LOG_SCATTER, len(av))
            groups.append(self._draw_systems(base, reddened, distances, av, rng).assign(true_av=av))
        return pd.concat(groups).sample(frac=1, random_state=rng, ignore_index=True)

    def _draw_systems(
        self,
        base: pd.DataFrame,
        reddened: pd.DataFrame,
        distances: FloatArray,
        av: FloatArray,
        rng: np.random.Generator,
    ) -> pd.DataFrame:
        """Draw a single or binary star from the isochrone `base` at each of `distances` (pc).

        `av` is each star's A_V in addition to the isochrone's. `reddened` is the isochrone with A_V higher by 1 mag.
        """
        count, log_mass = len(distances), np.log(base["initial_mass"].to_numpy())
        nodes = np.linspace(log_mass[0], log_mass[-1], _MASS_NODE_COUNT)
        midpoints = (nodes[1:] + nodes[:-1]) / 2
        density = np.exp((1 - self.mass_slope) * midpoints - self.mass_turnover * midpoints.clip(max=0) ** 2)
        cdf = np.r_[0, density.cumsum()]
        log_primary = np.interp(rng.random(count), cdf / cdf[-1], nodes)
        mass_ratio = rng.uniform(_MIN_MASS_RATIO, 1, count) * (rng.random(count) < self.binary_fraction)
        stars = {}
        for band in self.bands:
            fluxes = []
            for log_component in log_primary, log_primary + np.log(mass_ratio.clip(1e-9)):
                magnitude = np.interp(log_component, log_mass, base[band])
                per_av = np.interp(log_component, np.log(reddened["initial_mass"]), reddened[band]) - magnitude
                fading = _FADING_MAG_PER_LN_MASS * (log_mass[0] - log_component).clip(0)
                fluxes.append(10 ** (-0.4 * (magnitude + av * per_av + fading)))
            stars[band] = -2.5 * np.log10(sum(fluxes)) + 5 * np.log10(distances / 10)
        stars |= {"true_mass": np.exp(log_primary), "true_mass_ratio": mass_ratio, "true_distance": distances}
        stars |= {f"true_{name}": np.interp(log_primary, log_mass, base[name]) for name in ("log_teff", "log_g")}
        return pd.DataFrame(stars)

    def _observe_stars(self, stars: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
        """Add instrumental effects and noise to `stars`, and return those that are detected.

        The effects are those that reading a catalog corrects: Gaia's saturation and SDSS's zero points.
        """
        stars = stars.assign(**remove_calibration({band: stars[band].to_numpy() for band in self.bands}))
        for band in self.bands:
            errors = self._compute_errors(band, stars[band].to_numpy())
            is_detected = errors < max(_MAX_ERROR_MAG, 2 * self.error)
            stars[band] = np.where(is_detected, rng.normal(stars[band], errors), np.nan)
            stars[f"e_{band}"] = np.where(stars[band].isna(), np.nan, errors)
        survey_limits = {"2mass": _2MASS_TEN_SIGMA_MAG.get(self.bands[0]), "gaia": _GAIA_FAINT_LIMIT_MAG}
        limit = survey_limits.get(self.survey or "", np.inf) if self.faint_limit is None else self.faint_limit
        return stars[stars[self.bands[0]] + rng.logistic(0, _INCOMPLETENESS_SCALE_MAG, len(stars)) < limit]

    def _compute_errors(self, band: str, magnitudes: FloatArray) -> FloatArray:
        """Compute the uncertainties in mag. A signal-to-noise ratio of 10 is 0.1086 mag."""
        if self.survey == "gaia" and (release := gaia.get_release(band)):
            return gaia.estimate_magnitude_error(gaia.strip_release(band), magnitudes, release)
        if self.survey and band in _2MASS_TEN_SIGMA_MAG:
            noise = 0.1086 * 10 ** (0.4 * (magnitudes - _2MASS_TEN_SIGMA_MAG[band] - _2MASS_EXTRA_DEPTH_MAG))
            return np.hypot(_2MASS_ERROR_FLOOR_MAG, noise)
        return np.full(len(magnitudes), self.error)


def _draw_av_offsets(median: float, sigma: float, count: int, rng: np.random.Generator) -> FloatArray:
    """Draw A_V minus its `median`, in mag, from a shifted gamma distribution with the standard deviation `sigma`.

    The shape is 2, or less if A_V could then be negative.
    """
    deviates = rng.standard_normal(count)
    if not sigma:
        return 0 * deviates
    shape = np.interp(median / sigma, gammaincinv(_AV_SHAPES, 0.5) / np.sqrt(_AV_SHAPES), _AV_SHAPES)
    offsets = sigma / np.sqrt(shape) * (gammaincinv(shape, ndtr(deviates)) - gammaincinv(shape, 0.5))
    return offsets.clip(-median)
