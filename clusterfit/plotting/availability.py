"""Which figures a fit has the data for. This module loads no matplotlib."""

from collections.abc import Callable

from clusterfit.errors import InputError
from clusterfit.plotting.fit.diagram.axes import list_colour_colour_axes
from clusterfit.plotting.fit.selection import select_complete_rows, select_member_extinctions
from clusterfit.plotting.formatting import NO_CLUSTER_MESSAGE
from clusterfit.plotting.registry import DEFAULT_FIGURES, FIGURES, get_figure_spec
from clusterfit.result.fit import Fit, Names, split_names

MIN_EXTINCTION_SPREAD_MAG = 0.02  # standard deviation of the members' A_V; empirical: below it a map shows only noise


def _has_extinction_spread(fit: Fit) -> bool:
    av = select_member_extinctions(fit)[:, 2]
    return len(av) > 1 and float(av.std()) > MIN_EXTINCTION_SPREAD_MAG


# For each requirement: a predicate that is truthy if the fit meets it, and the message if it does not
REQUIREMENTS: dict[str, tuple[Callable[[Fit], object], str]] = {
    "cluster": (lambda fit: fit.info.has_cluster, NO_CLUSTER_MESSAGE),
    "chains": (lambda fit: fit.info.has_chains, "Nested sampling has no chains."),
    "positions": (lambda fit: "x" in fit.stars, "The catalog has no positions."),
    "motions": (lambda fit: len(select_complete_rows(fit, "pmra", "pmdec")), "The catalog has no proper motions."),
    "two_colours": (list_colour_colour_axes, "The stars have only one colour."),
    "binaries": (lambda fit: fit.info.binaries, "The fit did not measure binaries."),
    "extinction_spread": (_has_extinction_spread, "The fit finds no spread in extinction."),
}


def find_unmet_requirement(fit: Fit, name: str) -> str:
    """Return the message of the first requirement of the figure `name` that `fit` fails, or an empty string."""
    requirements = (REQUIREMENTS[key] for key in get_figure_spec(name).requirements)
    return next((message for is_met, message in requirements if not is_met(fit)), "")


def select_figures(fit: Fit, requested: Names) -> list[str]:
    """Validate the `requested` figure names. With none, return the defaults and every other available figure."""
    if not requested:
        return [name for name in FIGURES if name in DEFAULT_FIGURES or not find_unmet_requirement(fit, name)]
    names = list(dict.fromkeys(name.lower().replace("-", "_") for name in split_names(requested)))
    for name in names:
        if reason := find_unmet_requirement(fit, name):
            raise InputError(f"This fit has no {name} figure. {reason} Omit it from --figures.")
    return names
