"""The options of a fit: their defaults, validation and TOML representation."""

import math
import re
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from clusterfit.bundled import BUNDLED_GRIDS
from clusterfit.errors import InputError
from clusterfit.photometry.bands import normalize_magnitude_system, normalize_observable
from clusterfit.sampling import MAX_STEPS, MIN_ESS

_CHOICES = {"sampler": ("mh", "nested"), "kind": ("auto", "members", "field")}
_MIN_VALUES = {"seed": 0, "min_ess": 50, "max_steps": 20}  # empirical
OPEN_LIMIT = 99.0  # mag: represents an open end of a range, since JSON has no infinity
_PATH_OPTIONS = ("catalog", "control_field", "measured", "grid")
_MAPPING_OPTIONS = ("columns", "select", "priors", "limits", "filters")
_BAND_OPTIONS = ("bands", "limits")  # validated after the user-defined bands are registered


@dataclass(frozen=True)
class Settings:
    """The options of a fit. They are the keyword arguments of `clusterfit.fit` and the keys of config.toml.

    The constructor does not validate them; `with_options` does.

    Attributes
    ----------
    catalog : str or None
        The path of the catalog.
    bands : sequence of str, or None
        The bands and colours to fit, such as ["J", "Ks"] or "J,Ks". By default, all that the catalog has.
    grid : str
        "parsec", "mist", or the path of an isochrone file or directory.
    filters : mapping of str to str
        The path of a transmission curve for each user-defined band.
    columns : mapping of str to str
        The name or number of the catalog column for each role, such as {"J": "jmag"}.
    select : mapping of str to str
        Keep only the rows with these values, by column, such as {"Cluster": "Pleiades"}.
    priors : mapping of str to str
        Priors by parameter, in the parameter's unit, such as {"logage": "normal:8.2,0.1"}.
    bright_limit, faint_limit : float or None
        Exclude stars brighter or fainter than these, in mag, in the first band.
    limits : mapping of str to (float, float)
        The range, in mag, to which the sample was or is to be cut, by band or colour. None leaves an end open.
    complete : bool
        Whether the catalog has every member within the limits, apart from incompleteness at the faint end.
    astrometry : bool
        Whether to use parallaxes, proper motions and radial velocities.
    parallax_zero_point : float or None
        The offset to subtract from the parallaxes, in mas. By default, Gaia's published zero point.
    kind : {"auto", "members", "field"}
        Whether the catalog is a member list or a raw field. "auto" infers it from the data.
    masks : sequence of (float, float, float)
        Circles to exclude: RA and Dec in degrees, and the radius in arcmin.
    control_field : str or None
        The path of a catalog of nearby field stars.
    measured : str or None
        The path of a table of individual stars' measured masses, radii or temperatures.
    sampler : {"mh", "nested"}
        Metropolis-Hastings, or nested sampling, which needs nautilus.
    seed : int
        The random seed, 0 or more.
    min_ess : int
        The effective sample size at which sampling may stop, 50 or more.
    max_steps : int
        The maximum number of steps per chain, 20 or more.
    magnitude_system : {"AB", "Vega", "Vega-Sirius", "ST"} or None
        The system of the HST and JWST magnitudes whose columns declare none.
    corrections : bool
        Whether to correct the isochrones' colours and luminosities. If False, every correction is fixed at 0.
    """

    catalog: str | None = None
    bands: Sequence[str] | None = None
    grid: str = "parsec"
    filters: Mapping[str, str] = field(default_factory=dict)
    columns: Mapping[str, str] = field(default_factory=dict)
    select: Mapping[str, str] = field(default_factory=dict)
    priors: Mapping[str, str] = field(default_factory=dict)
    bright_limit: float | None = None
    faint_limit: float | None = None
    limits: Mapping[str, Sequence[float]] = field(default_factory=dict)
    complete: bool = False
    astrometry: bool = True
    parallax_zero_point: float | None = None
    kind: str = "auto"
    masks: Sequence[Sequence[float]] = ()
    control_field: str | None = None
    measured: str | None = None
    sampler: str = "mh"
    seed: int = 0
    min_ess: int = MIN_ESS
    max_steps: int = MAX_STEPS
    magnitude_system: str | None = None
    corrections: bool = True

    @property
    def reader_options(self) -> dict[str, Any]:
        """The keyword arguments of `read_catalog` that apply to both the catalog and its control field."""
        return {"columns": self.columns, "magnitude_system": self.magnitude_system}

    def with_options(self, **options: Any) -> Settings:
        """Return a copy with validated `options`, and register their user-defined bands in this process.

        Parameters
        ----------
        **options
            New values of the attributes. None leaves one unchanged, and mappings are merged key by key.

        Returns
        -------
        Settings

        Raises
        ------
        InputError
            If an option is unknown or its value is invalid.
        """
        known = [option.name for option in fields(self)]
        if unknown := [name for name in options if name not in known]:
            raise InputError(f"There is no option {unknown[0]!r}. The options are {', '.join(known)}.")
        options = {name: value for name, value in options.items() if value is not None}
        settings = self._apply_options({name: value for name, value in options.items() if name not in _BAND_OPTIONS})
        _register_bands(settings, options)
        return settings._apply_options({name: value for name, value in options.items() if name in _BAND_OPTIONS})

    def _apply_options(self, options: Mapping[str, Any]) -> Settings:
        changes = {name: _validate_option(name, value) for name, value in options.items()}
        for name in changes.keys() & _MAPPING_OPTIONS:
            changes[name] = {**getattr(self, name), **changes[name]}
        return replace(self, **changes)

    def as_dict(self) -> dict[str, Any]:
        """Convert to the types that JSON and TOML parsers return, omitting the options that are None."""
        options = asdict(self) | {"masks": list(self.masks)}
        return {name: value for name, value in options.items() if value is not None}


def read_settings(path: str | Path) -> Settings:
    """Read a TOML file of options, such as a fit's config.toml.

    Parameters
    ----------
    path : str or Path
        The file. Relative paths in it are resolved against its directory.

    Returns
    -------
    Settings

    Raises
    ------
    InputError
        If the file is unreadable or has an invalid option.
    """
    try:
        options = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
        return Settings().with_options(**resolve_paths(Path(path).parent, options))
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot use the settings in {path}: {error}") from error


def derive_cluster_name(path: str | Path | None) -> str:
    """Derive the cluster's name from the catalog's path: data/Mel.22.csv.gz -> Mel.22"""
    return re.sub(r"(?i)(?<=.)(\.[a-z][a-z0-9]*)?(\.gz)?$", "", Path(path or "cluster").name, count=1)


def resolve_paths(directory: Path, options: Mapping[str, Any]) -> dict[str, Any]:
    """Resolve the relative paths among `options` against `directory`."""

    def resolve_path(name: str, value: Any) -> Any:
        if name == "filters" and isinstance(value, Mapping):
            return {band: resolve_path("catalog", path) for band, path in value.items()}
        return str(directory / value) if isinstance(value, str) and _is_path(name, value) else value

    return {name: resolve_path(name, value) for name, value in options.items()}


def _register_bands(settings: Settings, options: Mapping[str, Any]) -> None:
    """Register the user's filters, and the columns of the grid's file that `options` name, as bands."""
    # Imported here, so that --help loads no numpy
    for name, path in options.get("filters", {}).items():
        from clusterfit.photometry.filters import register_filter

        register_filter(str(name), path)
    if settings.grid not in BUNDLED_GRIDS and options.keys() & {"grid", "columns", *_BAND_OPTIONS}:
        from clusterfit.catalog.columns.roles import is_role
        from clusterfit.grids.readers.custom_bands import register_grid_bands

        texts = [role for role in settings.columns if not is_role(role)]
        for names in (options.get(option, ()) for option in _BAND_OPTIONS):
            texts += map(str, names) if isinstance(names, list | tuple | Mapping) else [str(names)]
        register_grid_bands(settings.grid, re.findall(r"\w+", " ".join(texts)))


def _is_path(name: str, value: str) -> bool:
    return name in _PATH_OPTIONS and not (name == "grid" and value.lower() in BUNDLED_GRIDS)


def _validate_option(name: str, value: Any) -> Any:
    def check_value(condition: bool, expected: str) -> None:
        if not condition:
            raise InputError(f"The option {name} must be {expected}, got {value!r}.")

    if name in _PATH_OPTIONS:
        check_value(isinstance(value, str | Path), "a path")
        # Absolute, so that a saved config.toml works from any directory
        return str(Path(value).absolute()) if _is_path(name, str(value)) else str(value).lower()
    if name in _CHOICES:
        check_value(value in _CHOICES[name], " or ".join(_CHOICES[name]))
        return value
    if name == "magnitude_system":
        return normalize_magnitude_system(value)
    if name in _MIN_VALUES:
        minimum = _MIN_VALUES[name]
        check_value(isinstance(value, Integral) and int(value) >= minimum, f"an integer, {minimum} or more")
        return int(value)
    if name == "bands":
        check_value(isinstance(value, str | Sequence) and len(value) > 0, "a list such as J,Ks")
        return list(dict.fromkeys(normalize_observable(str(band)) for band in _split_commas(value)))
    if name == "masks":
        check_value(isinstance(value, Sequence), "a list of RA,DEC,ARCMIN")
        return [_parse_mask(mask) for mask in value]
    if name == "limits":
        check_value(isinstance(value, Mapping), "a table of bands or colours and their ranges")
        return {normalize_observable(str(key)): _parse_range(key, ends) for key, ends in value.items()}
    if name == "filters":
        check_value(isinstance(value, Mapping), "a table of band names and transmission curve files")
        check_value(all(isinstance(path, str | Path) for path in value.values()), "a table of paths")
        return {str(band): str(Path(path).absolute()) for band, path in value.items()}
    if name in ("astrometry", "complete", "corrections"):
        check_value(isinstance(value, bool), "true or false")
        return value
    if name in _MAPPING_OPTIONS:
        check_value(isinstance(value, Mapping), "a table of names and values")
        return {str(key): str(text) for key, text in value.items()}
    check_value(isinstance(value, Real) and math.isfinite(value), "a number")
    return float(value)


def _split_commas(value: Any) -> Any:
    return value.split(",") if isinstance(value, str) else value


def _parse_range(name: str, ends: Any) -> list[float]:
    """Parse LOW,HIGH in mag. An omitted end is open."""
    try:
        pairs = zip(_split_commas(ends), (-OPEN_LIMIT, OPEN_LIMIT), strict=True)
        low, high = (open_end if end is None or str(end).strip() == "" else float(end) for end, open_end in pairs)
    except TypeError, ValueError:
        low = high = math.nan
    if not low < high:
        raise InputError(f"The limit {name}={ends} must be LOW,HIGH with LOW below HIGH. Leave one empty for no limit.")
    return [max(low, -OPEN_LIMIT), min(high, OPEN_LIMIT)]


def _parse_mask(mask: Any) -> list[float]:
    try:
        ra, dec, radius = map(float, _split_commas(mask))
    except TypeError, ValueError:
        ra = dec = radius = math.nan
    if not (0 <= ra <= 360 and abs(dec) <= 90 and radius > 0):
        raise InputError(f"The mask {mask!r} must be RA,DEC,ARCMIN: a centre in degrees and a positive radius.")
    return [ra, dec, radius]
