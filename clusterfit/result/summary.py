"""The typed content of summary.json. docs/results.md describes each key."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from typing import Any, Literal

import msgspec

FORMAT = 3
VERSION = version("clusterfit")
MAIN_DESCRIPTIONS = {"mh": "[M/H]", "logage": "log age", "distance_modulus": "the distance modulus", "av": "A_V"}
MAIN_PARAMETERS = tuple(MAIN_DESCRIPTIONS)  # in the sampled parameterization
WHITE_DWARF_AGE = "white_dwarf_logage"
WHITE_DWARF_NOTE = "The white-dwarf age rests on an initial-final mass relation that was itself calibrated on clusters."
# The parameters of the paper's table, in order. A fit has only those that its catalog can measure.
HEADLINE_PARAMETERS = (
    *("z", "mh", "age_myr", "logage", "age_spread", WHITE_DWARF_AGE, "distance_pc", "distance_modulus"),
    *("ebv", "av", "rv", "binary_fraction", "mass_slope", "observed_mass_slope", "observed_mass", "cluster_mass"),
    *("half_number_radius_pc", "half_mass_radius_pc", "core_radius_pc", "tidal_radius_pc", "jacobi_radius_pc"),
    *("relaxation_time_myr", "mass_segregation_ratio", "ra", "dec", "parallax", "pmra", "pmdec"),
    *("radial_velocity", "U", "V", "W"),
)
MAX_PRIOR_FRACTION = 0.5  # above it, a value is marked as mostly repeating its prior
RARE_CLASSES = ("blue_straggler", "white_dwarf")  # the stellar classes whose counts are reported
_NULLABLE_KEYS = ("z_prior_share", "corrections")  # saved as null; any other key whose value is None is omitted

Status = Literal["ok", "unreliable", "not_converged", "no_cluster"]
SummaryDict = dict[str, Any]  # a summary as JSON types


@dataclass(frozen=True)
class OneSidedBound:
    """A 95% credible bound, for a parameter that the data constrain on one side only.

    Attributes
    ----------
    side : {"upper", "lower"}
        Whether 95% of the posterior lies below or above `value`.
    value : float
        The bound, in the parameter's unit.
    """

    side: Literal["upper", "lower"]
    value: float

    @property
    def sign(self) -> str:
        return "<" if self.side == "upper" else ">"


@dataclass(frozen=True, kw_only=True)
class Estimate:
    """The marginal posterior of one parameter, in its natural unit.

    Attributes
    ----------
    median : float
        The median, including the stellar models' systematic uncertainty.
    lower, upper : float
        The 16th and 84th percentiles of `Fit.draws`, which exclude the systematic uncertainty.
    err : float
        Half the width of that interval, but at most `err_total`.
    lower_total, upper_total : float
        The 16th and 84th percentiles including the systematic uncertainty: the credible interval to publish.
    err_total : float
        Half the width of that interval.
    limit : OneSidedBound or None
        The 95% bound, if the data constrain the parameter on one side only.
    ess, rhat : float or None
        The effective sample size and R-hat. None if the parameter has no chain.
    fixed : bool
        Whether the parameter was held fixed.
    prior_fraction : float or None
        The fraction of the posterior precision that comes from the prior, from 0 to 1. None in formats 1 and 2.
    """

    median: float
    lower: float
    upper: float
    err: float
    lower_total: float
    upper_total: float
    err_total: float
    limit: OneSidedBound | None = None
    ess: float | None = None
    rhat: float | None = None
    fixed: bool = False
    prior_fraction: float | None = None

    @property
    def is_prior_dominated(self) -> bool:
        """Whether the interval mostly repeats the prior. A fixed value or a one-sided bound has no interval."""
        return not (self.fixed or self.limit) and (self.prior_fraction or 0) > MAX_PRIOR_FRACTION


@dataclass(frozen=True)
class Corrections:
    """The fitted corrections to the isochrone's colours.

    Attributes
    ----------
    largest : float
        The largest correction, in mag.
    learned_on : str
        A sentence that names the data on which the corrections' prior was calibrated.
    band_groups : list of list of str
        Groups of bands that were averaged.
    """

    largest: float
    learned_on: str
    band_groups: list[list[str]] = field(default_factory=list)


@dataclass(frozen=True)
class Cut:
    """A selection cut that was applied to the sample before the fit.

    Attributes
    ----------
    kind : str
        A machine-readable code for the type of cut.
    words : str
        A description, such as "no stars bluer than BP-RP = 0.70".
    chance : float
        The probability that the cut exists; 1 for a cut that the user stated.
    """

    kind: str
    words: str
    chance: float


@dataclass(frozen=True)
class MassFunction:
    """The range that is assumed to be complete, in which the mass function and the binaries were measured.

    Attributes
    ----------
    band : str
    bright_limit, faint_limit : float
        The range in that band, in mag.
    min_mass, max_mass : float
        The initial masses of single stars at those limits, in solar masses.
    n_members : float
        The sum of the membership probabilities in the range.
    overdispersion : float
        The factor on the slopes' variances, which exceeds 1 if the counts scatter more than Poisson numbers do.
    """

    band: str
    bright_limit: float
    faint_limit: float
    min_mass: float
    max_mass: float
    n_members: float
    overdispersion: float


@dataclass(frozen=True)
class BinnedFraction:
    """A fraction in the bin from `low` to `high`: its median, 68% credible interval and prior fraction."""

    low: float
    high: float
    median: float
    lower: float
    upper: float
    prior_fraction: float

    @property
    def is_prior_dominated(self) -> bool:
        """Whether the interval mostly repeats the prior."""
        return self.prior_fraction > MAX_PRIOR_FRACTION


@dataclass(frozen=True)
class Binaries:
    """The unresolved binaries with mass ratios above 0.2, in the complete range.

    Attributes
    ----------
    by_primary_mass : list of BinnedFraction
        The binary fraction, in bins of the primary's initial mass in solar masses.
    mass_ratios : list of BinnedFraction
        The fraction of the binaries in each bin of mass ratio.
    """

    by_primary_mass: list[BinnedFraction]
    mass_ratios: list[BinnedFraction]


@dataclass(frozen=True)
class GridSummary:
    """The grid's name, its relation between Z and [M/H], and the R_V that applies if the fit has no `rv`."""

    name: str
    z_relation: str
    r_v: float


@dataclass(frozen=True)
class Evidence:
    """The Bayesian evidence.

    Attributes
    ----------
    log_z, log_z_err : float
        Its natural logarithm, and the numerical uncertainty of that.
    fingerprints : dict of str to str
        Digests of the inputs that must be equal for two evidences to be comparable.
    """

    log_z: float
    log_z_err: float
    fingerprints: dict[str, str]


@dataclass(frozen=True, kw_only=True)
class Procedure:
    """The steps of a fit that its parameters do not show, from which the methods paragraph is written.

    Attributes
    ----------
    gaia_release : {"DR2", "EDR3", "DR3", "DR4"} or None
        The release of the astrometry that was used.
    parallax : float or None
        The parallax in the likelihood, in mas, if one constrained the distance.
    parallax_zero_point_source : str or None
        The source of its zero point, such as "lindegren2021" or "user".
    photometric_corrections : list of str
        The names of the published corrections that were applied.
    used_catalog_membership : bool
        Whether the catalog's membership probabilities were used.
    stellar_classes : list of str
        Those of RARE_CLASSES that were modelled.
    proposals : list of str
        The moves of the Metropolis-Hastings sampler.
    extinction_map_sigma : float
        The rms, in mag of A_V, of the map by which the stars were corrected; 0 if there was none.
    """

    gaia_release: str | None = None
    parallax: float | None = None
    parallax_zero_point_source: str | None = None
    photometric_corrections: list[str] = field(default_factory=list)
    used_catalog_membership: bool = False
    stellar_classes: list[str] = field(default_factory=list)
    proposals: list[str] = field(default_factory=list)
    extinction_map_sigma: float = 0.0


@dataclass(frozen=True, kw_only=True)
class Summary:
    """The content of summary.json. Each field is a saved key.

    Attributes
    ----------
    format : int
        The version of the file format.
    clusterfit : str
        The version of the package that made the fit.
    name : str
        The cluster's name.
    status : {"ok", "unreliable", "not_converged", "no_cluster"}
        Whether the estimates can be used.
    converged : bool
        Whether the sampler met its stopping rule.
    n_stars : int
        The number of stars used.
    n_members : float or None
        The sum of the membership probabilities. None if there is no cluster.
    weighted_members : float or None
        The effective number of members, after likelihood tempering.
    class_counts : dict of str to int
        The number of stars of each `class`. Empty if the stars were not classified.
    bands : list of str
        The fitted observables: bands and colours.
    kind : {"members", "field"}
        Whether the catalog was treated as a member list or a raw field.
    parameters : dict of str to Estimate
        The estimate of each parameter, in each parameterization.
    warnings : list of str
        Problems with the fit. If `status` is not "ok", the first gives the cause.
    flags : list of str
        Machine-readable codes for the warnings.
    notes : list of str
        Routine remarks.
    z_prior_share : float or None
        The fraction of the metallicity's precision that comes from its prior, from 0 to 1.
    p_single_population : float or None
        The probability that one coeval population explains the stars, and not several of different ages.
    model_errors : dict of str to float
        One-sigma systematic uncertainties of the stellar models, by parameter. The posterior includes them.
    error_floors : dict of str to float, or None
        One-sigma uncertainties that were added after the fit, in format 1 only.
    corrections : Corrections or None
        The fitted corrections to the isochrone's colours.
    cuts : list of Cut
        The stated and inferred selection cuts.
    mass_function : MassFunction or None
        The complete range. None if there is no cluster, and in formats 1 and 2.
    binaries : Binaries or None
        The binary fraction against mass, and the mass ratios. Also None if `binary_fraction` is fixed.
    turn_off_stars : float or None
        The number of members near the turn-off, which decides the flag `no_turn_off`.
    predictive_check : dict or None
        The statistics of the posterior predictive check.
    structure : dict of str to float
        The centre (deg), King radii, mean proper motion (mas/yr) and parallax (mas), where measured.
    procedure : Procedure
        The input to the methods paragraph.
    catalog : dict
        The catalog's source, and what `clusterfit inspect` reports.
    excluded : dict of str to int
        The number of excluded stars, by reason.
    grid : GridSummary
        The isochrone grid.
    priors : dict of str to str
        The priors, by parameter.
    settings : dict
        The options, as from `Settings.as_dict`.
    timing : dict
        `sampling_cpu_s` and `sampling_wall_s`, in seconds, and the number of likelihood `evaluations`.
    evidence : Evidence or None
        The Bayesian evidence, if it was computed.
    survey : dict or None
        Digests of the inputs, if a survey made the fit.
    """

    format: int = FORMAT
    clusterfit: str = VERSION
    name: str
    status: Status
    converged: bool
    n_stars: int
    n_members: float | None = None
    weighted_members: float | None = None
    class_counts: dict[str, int] = field(default_factory=dict)
    bands: list[str]
    kind: Literal["members", "field"]
    parameters: dict[str, Estimate]
    warnings: list[str]
    flags: list[str]
    notes: list[str] = field(default_factory=list)
    z_prior_share: float | None = None
    p_single_population: float | None = None
    model_errors: dict[str, float] = field(default_factory=dict)
    error_floors: dict[str, float] | None = None
    corrections: Corrections | None = None
    cuts: list[Cut] = field(default_factory=list)
    mass_function: MassFunction | None = None
    binaries: Binaries | None = None
    turn_off_stars: float | None = None
    predictive_check: dict[str, Any] | None = None
    structure: dict[str, float]
    procedure: Procedure
    catalog: dict[str, Any]
    excluded: dict[str, int]
    grid: GridSummary
    priors: dict[str, str]
    settings: dict[str, Any]
    timing: dict[str, int | float]
    evidence: Evidence | None = None
    survey: dict[str, Any] | None = None

    def __post_init__(self) -> None:
        required_keys = {
            "parameters": MAIN_PARAMETERS,
            "catalog": ("source", "n_rows", "bands", "columns", "dropped"),
            "settings": ("grid", "sampler", "seed", "min_ess"),
        }
        for attribute, keys in required_keys.items():
            if missing := [key for key in keys if key not in getattr(self, attribute)]:
                raise ValueError(f"`{attribute}` lacks `{missing[0]}`")
        # Added here, so that no summary has a white-dwarf age without its caveat
        object.__setattr__(self, "notes", self.notes + [c for c in self.caveats if c not in self.notes])

    @classmethod
    def from_dict(cls, record: Mapping[str, Any]) -> Summary:
        """Validate the content of a summary.json in the current format.

        Parameters
        ----------
        record : mapping
            The parsed JSON. Unknown keys are ignored.

        Returns
        -------
        Summary

        Raises
        ------
        ValueError
            If a key is missing or has the wrong type. The message names the key.
        """
        return msgspec.convert(record, cls)  # its ValidationError is a ValueError

    def to_dict(self) -> SummaryDict:
        """Convert to JSON types, as saved in summary.json."""
        record = msgspec.to_builtins(self, enc_hook=lambda numpy_value: numpy_value.tolist())
        return {key: value for key, value in record.items() if value is not None or key in _NULLABLE_KEYS}

    @property
    def has_cluster(self) -> bool:
        """Whether a cluster was detected. If not, `parameters` describes only the priors."""
        return self.status != "no_cluster"

    @property
    def caveats(self) -> list[str]:
        """Sentences that must accompany the headline parameters wherever they are reported."""
        return [WHITE_DWARF_NOTE] if WHITE_DWARF_AGE in self.parameters else []

    @property
    def king_radii(self) -> list[float]:
        """The core and tidal radii, in the unit of the stars' `x` and `y`. Empty if there is no King profile."""
        keys = (f"{name}_radius{unit}" for unit in ("_arcmin", "") for name in ("core", "tidal"))
        return [self.structure[key] for key in keys if key in self.structure]

    @property
    def has_chains(self) -> bool:
        """Whether the draws are Markov chains, and not from nested sampling."""
        return bool(self.settings["sampler"] != "nested")

    def is_free(self, name: str) -> bool:
        """Return whether the fit has the parameter `name`, and it is not fixed."""
        return name in self.parameters and not self.parameters[name].fixed

    def has_component(self, name: str) -> bool:
        """Return whether the fit has the parameter `name`, and it is not disabled by being fixed at 0."""
        return self.is_free(name) or (name in self.parameters and self.parameters[name].median != 0)


def select_monitored(names: Collection[str]) -> list[str]:
    """Select from the free parameters' `names` those that the stopping rule covers: the main ones, or all."""
    return [name for name in MAIN_PARAMETERS if name in names] or list(names)


def get_worst_diagnostics(estimates: Mapping[str, Estimate]) -> tuple[float, float]:
    """Return the minimum ESS and maximum R-hat of the parameters that the stopping rule covers."""
    chains = {name: (row.ess, row.rhat) for name, row in estimates.items() if row.ess and row.rhat}
    monitored = [chains[name] for name in select_monitored(chains)]
    return min(ess for ess, _ in monitored), max(rhat for _, rhat in monitored)


def describe_monitored(estimates: Mapping[str, Estimate]) -> str:
    """Name the parameters that the stopping rule covers, as a phrase."""
    labels = [label for name, label in MAIN_DESCRIPTIONS.items() if not estimates[name].fixed]
    return join_with_and(labels) or "all free parameters"


def join_with_and(items: Sequence[str]) -> str:
    """Join `items` as "a, b and c"."""
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))
