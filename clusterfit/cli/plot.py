"""clusterfit plot and clusterfit compare"""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import clusterfit
from clusterfit.cli import options
from clusterfit.errors import InputError
from clusterfit.plotting.layers import LAYERS
from clusterfit.plotting.registry import FIGURES

Journal = Annotated[str, Option(metavar="aas|aa|mnras", help="The journal whose column widths to use.")]
Width = Annotated[int | None, Option("--columns", min=1, max=2, metavar="1|2", help="Width; automatic by default.")]
Parameters = Annotated[str | None, Option(metavar="z,logage,...", help="Parameters to show, as in parameters.ecsv.")]
_BANDS_HELP = "The magnitude first, and the last two for the colour. Any of the catalog's."
_FIGURES_HELP = f"From {', '.join(FIGURES)}. By default, all that apply to the fit."
_PANELS_HELP = f"{_BANDS_HELP} Repeat it for more panels, or give all."
_LIMITS_HELP = "of the first diagram in --figures."
_LAYERS_HELP = f"What the diagrams show: default, all, or any of {', '.join(LAYERS)}."
_DIRECTORIES_HELP = "Directories that `clusterfit fit` or `clusterfit survey` wrote."
_ABSOLUTE_HELP = "The CMD's magnitudes; absolute for different clusters by default."
_ISOCHRONE_HELP = "Overlay a file of apparent magnitudes, or the fit with these values replaced. Repeatable."
_LABEL_HELP = "A name for each --isochrone, in order."
Isochrones = Annotated[options.Repeated, Option("--isochrone", metavar="FILE|logage=8.2,...", help=_ISOCHRONE_HELP)]
IsochroneLabels = Annotated[options.Repeated, Option("--isochrone-label", metavar="TEXT", help=_LABEL_HELP)]


def label_isochrones(isochrones: list[str] | None, labels: list[str] | None) -> list[str] | dict[str, str] | None:
    """Return `isochrones` keyed by `labels`, or unchanged if there are no labels."""
    if not labels:
        return isochrones
    if not len(isochrones or ()) == len(labels) == len(set(labels)):
        raise InputError("Give each --isochrone an --isochrone-label of its own, or give no labels.")
    return dict(zip(labels, isochrones or (), strict=True))


def plot_fit(
    directory: Annotated[Path, Argument(metavar="DIR", help="A directory that `clusterfit fit` wrote.")],
    figures: Annotated[str | None, Option(metavar="cmd,corner,...", help=_FIGURES_HELP)] = None,
    journal: Journal = "aas",
    columns: Width = None,
    parameters: Parameters = None,
    bands: Annotated[options.Repeated, Option(metavar="G,BP,RP", help=_PANELS_HELP)] = None,
    colours: Annotated[str | None, Option(metavar="U-B,B-V", help="For colour_colour, the vertical one first.")] = None,
    isochrones: Isochrones = None,
    isochrone_labels: IsochroneLabels = None,
    xlim: Annotated[str | None, Option(metavar="0.6,1.4", help=f"The colour range {_LIMITS_HELP}")] = None,
    ylim: Annotated[str | None, Option(metavar="16.5,13", help=f"The magnitude range {_LIMITS_HELP}")] = None,
    layers: Annotated[str | None, Option(metavar="default,inset", help=_LAYERS_HELP)] = None,
    title: Annotated[str | None, Option(help='Replaces the cluster\'s name; "" for none.')] = None,
) -> None:
    """Redraw the figures of a saved fit."""
    from clusterfit.report.saving import redraw_figures

    layout = {"journal": journal, "columns": columns, "title": title}
    content = {"parameters": parameters, "bands": bands, "colours": colours, "xlim": xlim, "ylim": ylim}
    overlays = label_isochrones(isochrones, isochrone_labels)
    figure_names = redraw_figures(directory, figures, isochrones=overlays, layers=layers, **layout, **content)
    print(f"Saved {', '.join(figure_names)} in {directory}", file=sys.stderr)


def compare_fits(
    directories: Annotated[list[Path], Argument(metavar="DIR DIR...", help=_DIRECTORIES_HELP)],
    out: Annotated[Path, Option(metavar="DIR", help="Where to save the table and figures.")] = Path("comparison"),
    labels: Annotated[list[str] | None, Option("--label", metavar="TEXT", help="Each fit's name, in order.")] = None,
    no_plots: options.NoPlots = False,
    journal: Journal = "aas",
    columns: Width = None,
    parameters: Parameters = None,
    bands: Annotated[str | None, Option(metavar="G,BP,RP", help=_BANDS_HELP)] = None,
    isochrones: Isochrones = None,
    isochrone_labels: IsochroneLabels = None,
    absolute: Annotated[bool | None, Option("--absolute/--apparent", help=_ABSOLUTE_HELP)] = None,
) -> None:
    """Compare saved fits, or two surveys."""
    overlays = label_isochrones(isochrones, isochrone_labels)
    comparison = clusterfit.compare(directories, labels=labels)
    print(comparison, flush=True)
    comparison.save(out, not no_plots, parameters, bands, overlays, absolute, journal=journal, columns=columns)
    print(f"Saved in {out}", file=sys.stderr)
