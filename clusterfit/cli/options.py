"""Options that several commands share."""

import inspect
from collections.abc import Callable
from functools import partial, wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from clusterfit.bundled import BUNDLED_GRIDS
from clusterfit.errors import InputError
from clusterfit.settings import Settings


def _create_option(panel: str, name: str, metavar: str | None, text: str) -> Any:
    return Option(name, metavar=metavar, help=text, rich_help_panel=panel, show_default=False)


# Each creates an option in one panel of --help.
_catalog, _model, _sampler = (partial(_create_option, panel) for panel in ("Catalog", "Model", "Sampler"))
Repeated = list[str] | None

Columns = Annotated[Repeated, _catalog("--column", "ROLE=NAME", "A column's name or number: J=jmag, e_J=15.")]
Select = Annotated[Repeated, _catalog("--select", "COLUMN=VALUE", "Keep only these rows.")]
MagnitudeSystem = Annotated[
    str | None, _catalog("--magnitude-system", "SYSTEM", "Of HST or JWST bands: AB, Vega, Vega-Sirius or ST.")
]
Measured = Annotated[Path | None, _catalog("--measured", "FILE", "Single stars' masses, radii or temperatures, by id.")]
Grid = Annotated[str | None, _model("--grid", "|".join([*BUNDLED_GRIDS, "PATH"]), "Isochrones; parsec by default.")]
Filters = Annotated[Repeated, _model("--filter", "NAME=FILE", "Define a band by its transmission curve.")]
Seed = Annotated[int | None, _sampler("--seed", "N", "The same seed gives the same result.")]
Config = Annotated[Path | None, Option("--config", metavar="FILE.toml", help="Options, such as a fit's config.toml.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace FILE if it exists.")]
NoPlots = Annotated[bool, Option("--no-plots", help="Draw no figures.")]

_PRIOR_HELP = "logage=normal:8.2,0.1, distance_pc=uniform:500,1500, binary_fraction=fixed:0"
_LIMIT_HELP = "The sample was, or is to be, cut to this range."
_COMPLETE_HELP = "No member is missing within the limits, except at the faint end."
_NO_ASTROMETRY_HELP = "Ignore parallaxes, proper motions and radial velocities."
_NO_CORRECTIONS_HELP = "Fit the grid's isochrones without colour corrections."
_ZERO_POINT_HELP = "Subtracted from parallaxes; Gaia's published one by default."
_MIN_ESS_HELP = f"Effective sample size; {Settings.min_ess} by default."
_MAX_STEPS_HELP = f"Maximum steps per chain; {Settings.max_steps} by default."


def parse_pairs(option: str, texts: Repeated) -> dict[str, str]:
    """Parse the NAME=VALUE arguments of the repeatable `option`."""
    pairs: dict[str, str] = {}
    for text in texts or []:
        key, equals, value = (part.strip() for part in text.partition("="))
        if not (key and equals):
            raise InputError(f"Cannot read {option} {text}. Write it as NAME=VALUE.")
        if pairs.setdefault(key, value) != value:
            raise InputError(f"{option} gives {key} two values. Keep one.")
    return pairs


def _parse_fit_options(
    bands: Annotated[str | None, _catalog("--bands", "J,Ks", "Bands to use. A fit takes all by default.")] = None,
    columns: Columns = None,
    select: Select = None,
    magnitude_system: MagnitudeSystem = None,
    bright_limit: Annotated[float | None, _catalog("--bright-limit", "MAG", "Exclude brighter stars.")] = None,
    faint_limit: Annotated[float | None, _catalog("--faint-limit", "MAG", "Exclude fainter stars.")] = None,
    limits: Annotated[Repeated, _catalog("--limit", "BP-RP=0.7,2.0", _LIMIT_HELP)] = None,
    complete: Annotated[bool, _catalog("--complete", None, _COMPLETE_HELP)] = False,
    no_astrometry: Annotated[bool, _catalog("--no-astrometry", None, _NO_ASTROMETRY_HELP)] = False,
    parallax_zero_point: Annotated[float | None, _catalog("--parallax-zero-point", "MAS", _ZERO_POINT_HELP)] = None,
    members: Annotated[bool, _catalog("--members", None, "Treat the catalog as a member list.")] = False,
    field: Annotated[bool, _catalog("--field", None, "Treat the catalog as a raw field.")] = False,
    masks: Annotated[Repeated, _catalog("--mask", "RA,DEC,ARCMIN", "Exclude a circle.")] = None,
    control_field: Annotated[Path | None, _catalog("--control-field", "FILE", "Nearby field stars.")] = None,
    grid: Grid = None,
    filters: Filters = None,
    priors: Annotated[Repeated, _model("--prior", "NAME=SPEC", _PRIOR_HELP)] = None,
    no_corrections: Annotated[bool, _model("--no-corrections", None, _NO_CORRECTIONS_HELP)] = False,
    sampler: Annotated[str | None, _sampler("--sampler", "mh|nested", "nested needs nautilus; mh by default.")] = None,
    seed: Seed = None,
    min_ess: Annotated[int | None, _sampler("--min-ess", "N", _MIN_ESS_HELP)] = None,
    max_steps: Annotated[int | None, _sampler("--max-steps", "N", _MAX_STEPS_HELP)] = None,
) -> dict[str, Any]:
    """Convert the options that `fit` and `survey` share to attributes of Settings. None means not given."""
    if members and field:
        raise InputError("Give --members or --field, not both.")
    return {
        "bands": bands,
        "magnitude_system": magnitude_system,
        "grid": grid,
        "bright_limit": bright_limit,
        "faint_limit": faint_limit,
        "parallax_zero_point": parallax_zero_point,
        "control_field": control_field,
        "sampler": sampler,
        "seed": seed,
        "min_ess": min_ess,
        "max_steps": max_steps,
        "columns": parse_pairs("--column", columns),
        "select": parse_pairs("--select", select),
        "priors": parse_pairs("--prior", priors),
        "limits": parse_pairs("--limit", limits),
        "filters": parse_pairs("--filter", filters),
        "complete": complete or None,
        "masks": masks or None,
        "astrometry": False if no_astrometry else None,
        "corrections": False if no_corrections else None,
        "kind": "members" if members else "field" if field else None,
    }


def add_fit_options(command: Callable[..., None]) -> Callable[..., None]:
    """Replace the parameter `fit_options` of `command` with the options of `_parse_fit_options`, for typer.

    typer reads a command's options from its signature, so this declares them once for several commands.
    """
    common = inspect.signature(_parse_fit_options).parameters

    @wraps(command)
    def run_command(**arguments: Any) -> None:
        fit_options = _parse_fit_options(**{name: arguments.pop(name) for name in common})
        command(**arguments, fit_options=fit_options)

    parameters = [
        parameter.replace(kind=parameter.KEYWORD_ONLY)
        for name, declared in inspect.signature(command).parameters.items()
        for parameter in (common.values() if name == "fit_options" else [declared])
    ]
    run_command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return run_command
