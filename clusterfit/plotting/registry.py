"""The registry of a fit's figures. It imports only the standard library, so command-line help can read it.

To add a figure, write ``plot_NAME(fit, options) -> Figure`` in a module of `plotting.fit`, and add its
`FigureSpec` to `FIGURES`. `Result.plot`, ``clusterfit plot`` and the report then find it.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any

from clusterfit.errors import InputError


@dataclass(frozen=True)
class FigureSpec:
    """One figure of a fit.

    Attributes
    ----------
    function : str
        ``module:function`` under `plotting.fit`. It is imported on first use, since it loads matplotlib.
    caption : str
        The figure's caption in the report.
    requirements : tuple of str
        What the fit must have for the figure to be drawn: keys of `availability.REQUIREMENTS`.
    keywords : tuple of str
        The keyword arguments that `function` takes after the `Fit` and the `FigureOptions`.
    """

    function: str
    caption: str
    requirements: tuple[str, ...] = ("cluster",)
    keywords: tuple[str, ...] = ()

    def load_function(self) -> Callable[..., Any]:
        """Import and return the function that draws the figure."""
        return resolve_name(f"clusterfit.plotting.fit.{self.function}")


LIMIT_KEYWORDS = ("xlim", "ylim")
_DIAGRAM_KEYWORDS = ("isochrones", *LIMIT_KEYWORDS, "layers")
FIGURES = {
    "cmd": FigureSpec(
        "cmd:plot_cmd",
        "Colour-magnitude diagram, with the best-fit isochrone and its equal-mass binary sequence, which include "
        "any fitted corrections to the model colours. "
        "The bars are median uncertainties, or the fitted scatter in colour where the catalog gives none. "
        "The arrow is the extinction vector. The side panel shows the members' colour residuals from the isochrone.",
        requirements=(),
        keywords=("bands", *_DIAGRAM_KEYWORDS),
    ),
    "absolute_cmd": FigureSpec(
        "cmd:plot_absolute_cmd",
        "Colour-magnitude diagram in absolute magnitudes and dereddened colours. Each star is corrected for its "
        "own distance and extinction where the fit gives them, and otherwise for the cluster's.",
        keywords=("bands", *_DIAGRAM_KEYWORDS),
    ),
    "colour_colour": FigureSpec(
        "cmd:plot_colour_colour",
        "Colour-colour diagram, which does not depend on distance. The arrow is the extinction vector.",
        requirements=("two_colours",),
        keywords=("colours", *_DIAGRAM_KEYWORDS),
    ),
    "corner": FigureSpec(
        "corner:plot_corner",
        "The posterior, including systematic errors, with its 68% and 95% credible regions. "
        "The titles give the median and the total errors, or a one-sided limit.",
        keywords=("parameters",),
    ),
    "trace": FigureSpec(
        "chains:plot_trace", "The chains, without systematic errors.", ("cluster", "chains"), ("parameters",)
    ),
    "autocorrelation": FigureSpec(
        "chains:plot_autocorrelation", "Each chain's autocorrelation.", ("cluster", "chains"), ("parameters",)
    ),
    "density": FigureSpec(
        "cmd:plot_density",
        "Hess diagrams of the stars, weighted by membership probability, and of the model with the catalog's errors.",
        keywords=("bands",),
    ),
    "sky": FigureSpec(
        "sky:plot_sky",
        "The stars on the sky, and their radial density profile. "
        "A raw field also has the fitted King profile, and a circle at its core radius.",
        requirements=("positions",),
    ),
    "extinction": FigureSpec(
        "sky:plot_extinction", "Each member's extinction, on the sky.", ("cluster", "positions", "extinction_spread")
    ),
    "motions": FigureSpec("motions:plot_motions", "Proper motions, with a zoom on the members.", ("motions",)),
    "mass_function": FigureSpec(
        "mass_function:plot_mass_function",
        "The masses of the members' primary stars, with the fitted mass function. "
        "Where a range is shaded, the slopes were measured in it, assuming that the catalog is complete there.",
    ),
    "binaries": FigureSpec(
        "binaries:plot_binaries",
        "The binary fraction against the primary's mass, and the distribution of mass ratios, in the complete range.",
        ("cluster", "binaries"),
    ),
    "network": FigureSpec("network:plot_network", "The fitted model as a Bayesian network."),
}
DEFAULT_FIGURES = ("corner", "cmd", "trace")
FIGURE_FORMATS = ("pdf", "png")


def get_figure_spec(name: str) -> FigureSpec:
    """Return the entry of `FIGURES` for `name`, or raise `InputError`."""
    if name not in FIGURES:
        raise InputError(f"There is no figure {name!r}. Choose from {', '.join(FIGURES)}.")
    return FIGURES[name]


def list_file_names(figure_names: Iterable[str]) -> list[str]:
    """List the file names of these figures, in every format."""
    return [f"{name}.{file_format}" for name in figure_names for file_format in FIGURE_FORMATS]
