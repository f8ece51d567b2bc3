"""The explorer's state, and its answers to the page's requests. Nothing here knows HTTP."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
from msgspec import Meta

from clusterfit.bundled import BUNDLED_GRIDS
from clusterfit.catalog.reading import read_catalog
from clusterfit.errors import InputError
from clusterfit.explorer.command import format_fit_command
from clusterfit.explorer.dataset import Dataset
from clusterfit.fitting import fit
from clusterfit.grids.grid import Grid
from clusterfit.grids.interpolation import interpolate_isochrone
from clusterfit.grids.isochrone import mask_empty_segments
from clusterfit.grids.loading import load_grid
from clusterfit.photometry.combining import solve_combination
from clusterfit.plotting.fit.diagram.axes import is_fitted
from clusterfit.plotting.fit.diagram.data import ModelCurves
from clusterfit.plotting.fit.diagram.projection import Projection
from clusterfit.plotting.fit.selection import MIN_MEMBER_PROBABILITY
from clusterfit.report.interactive import describe_diagram_axes, describe_plot, pack_model_curves
from clusterfit.report.result import Result, load_result
from clusterfit.report.web.packing import pack_curve, pack_table
from clusterfit.result.columns import Column
from clusterfit.result.passbands import restore_passbands
from clusterfit.settings import Settings, derive_cluster_name, read_settings

_MAX_MODULUS, _MAX_EBV = 28.0, 7.0  # mag: beyond the Local Group, and about the model's largest extinction
_SLIDER_MAX_MODULUS, _SLIDER_MAX_EBV = 20.0, 3.0  # unless the fit needs more
_CUSTOM_GRID = "custom"  # the page's key for a grid given by path; it can name no path itself
_FIGURE_LAYERS = ("members", "field", "isochrone", "binaries", "errors")


class AxesRequest(msgspec.Struct):
    """The observables of the x and y axes."""

    colour: str
    magnitude: str


class IsochroneRequest(AxesRequest):
    """The grid's key and the sliders' values."""

    grid: str
    logage: float
    mh: float
    distance_modulus: Annotated[float, Meta(ge=0, le=_MAX_MODULUS)]
    ebv: Annotated[float, Meta(ge=0, le=_MAX_EBV)]


class FigureRequest(IsochroneRequest):
    """The visible ranges, and the figure's size and format."""

    xlim: str
    ylim: str
    journal: str
    columns: int
    file_format: Literal["pdf", "png"]


class FitRequest(AxesRequest):
    """The grid's key, and whether to fit only the bands on the axes."""

    grid: str
    shown_bands_only: bool


class Session:
    """One catalog or fit being explored. `explore` describes the arguments.

    Attributes
    ----------
    dataset : Dataset
        The stars. Each fit replaces it.
    """

    def __init__(self, source: Any, config: str | Path | None, name: str | None, options: dict[str, Any]) -> None:
        if isinstance(source, str | os.PathLike) and Path(source).is_dir():
            source = load_result(Path(source))
        if isinstance(source, Result):
            if config or any(value not in (None, {}) for value in options.values()):
                raise InputError("A saved fit keeps its own options. To change them, explore its catalog.")
            restore_passbands(source.plot_data)
            self._options = dict(source.info.settings)
            self._catalog = self._options.pop("catalog", None)
            self.dataset = replace(Dataset.from_result(source), name=name or source.name)
        else:
            tables = {key: options.pop(key) for key in ("control_field", "measured") if options.get(key) is not None}
            path = str(source) if isinstance(source, str | os.PathLike) else None
            settings = (read_settings(config) if config else Settings()).with_options(**options)
            self._catalog, self._options = source, replace(settings, catalog=None).as_dict() | tables
            catalog = read_catalog(source, select=settings.select, **settings.reader_options)
            name = name or " ".join(settings.select.values()) or derive_cluster_name(path)
            self.dataset = Dataset.from_catalog(name, catalog)
        self._grid_sources = {key: key for key in BUNDLED_GRIDS}
        if (grid := self._options["grid"]) not in BUNDLED_GRIDS and (Path(grid).exists() or not self.dataset.result):
            self._grid_sources = {_CUSTOM_GRID: grid} | self._grid_sources
        self._grids = {key: load_grid(grid_source) for key, grid_source in self._grid_sources.items()}
        self.dataset.select_default_axes()

    def describe_controls(self) -> dict[str, Any]:
        """Describe the choices, ranges and initial values of the page's controls, and any fit's command."""
        dataset, result = self.dataset, self.dataset.result
        colour, magnitude = dataset.select_default_axes()
        grid = result.info.settings["grid"] if result else self._options["grid"]
        return {
            "colours": dataset.colours,
            "magnitudes": dataset.magnitudes,
            "grids": {key: self._describe_grid(each) for key, each in self._grids.items()},
            "selected": {
                "colour": colour,
                "magnitude": magnitude,
                "grid": grid if grid in self._grids else next(iter(self._grids)),
            },
            "values": dataset.values,
        }

    def format_command(self) -> str:
        """Format the command that repeats the current fit, or return an empty string if there is none."""
        result = self.dataset.result
        return format_fit_command(result.info.settings, result.name) if result else ""

    def describe_stars(self, request: AxesRequest) -> dict[str, Any]:
        """Pack the stars on the requested axes, with the fitted isochrone if those bands were fitted."""
        dataset = self.dataset
        diagram = dataset.build_diagram(request.colour, request.magnitude)
        columns = {"id": Column("")} | ({"class": Column("")} if "class" in dataset.stars else {})
        columns |= {"p_member": Column(""), request.magnitude: Column("", "mag"), request.colour: Column("", "mag")}
        stars = dataset.stars.iloc[diagram.rows].copy()
        stars[[request.colour, request.magnitude]] = diagram.points
        fitted = self._get_fitted_curves(dataset, request)
        return describe_plot("cmd", dataset.name, *describe_diagram_axes(diagram)) | {
            "stars": pack_table(stars, columns),
            "shownColumns": [name for name in columns if diagram.has_membership or name != "p_member"],
            "hasMembership": diagram.has_membership,
            "minMemberProbability": MIN_MEMBER_PROBABILITY,
            "fitted": fitted and pack_curve(fitted.best_fit),
        }

    def describe_isochrone(self, request: IsochroneRequest) -> dict[str, Any]:
        """Pack the sliders' isochrone and its binary sequence."""
        return pack_model_curves(self._interpolate_curves(request))

    def render_figure(self, request: FigureRequest) -> bytes:
        """Draw the view at a journal's size, with the sliders' values beneath it."""
        from clusterfit.plotting.fit.cmd import draw_diagrams  # deferred, since it loads matplotlib
        from clusterfit.plotting.layout.panels import FigureOptions
        from clusterfit.plotting.layout.style import render_figure
        from clusterfit.plotting.plots import build_figure_options

        dataset, curves = self.dataset, self._interpolate_curves(request)
        fitted = self._get_fitted_curves(dataset, request)
        diagram = dataset.build_diagram(request.colour, request.magnitude)
        diagram = replace(diagram, curves=curves, overlays={"Fit": fitted.best_fit} if fitted else {})
        grid_name = BUNDLED_GRIDS[request.grid].display_name if request.grid in BUNDLED_GRIDS else "Isochrone"
        footnote = (
            f"{grid_name}: log age = {request.logage:.2f}, [M/H] = ${request.mh:z.2f}$,\n"
            f"$(m-M)_0$ = {request.distance_modulus:.2f}, $E(B-V)$ = {request.ebv:.3f}, $R_V$ = {dataset.rv:.2f}"
        )
        layout: dict[str, Any] = {"journal": request.journal, "columns": request.columns, "footnote": footnote}
        if dataset.result:  # a status other than ok is shown on every figure
            options = build_figure_options(dataset.result.info, title="", **layout)
        else:
            options = FigureOptions(**layout)
        figure = draw_diagrams([diagram], options, request.xlim, request.ylim, _FIGURE_LAYERS)
        return render_figure(figure, request.file_format)

    def run_fit(self, request: FitRequest) -> None:
        """Fit the catalog with the requested grid, and replace `dataset`. The sliders do not affect the fit."""
        if self._catalog is None:
            raise InputError("This fit was made from a table in memory. To fit it again, explore that table.")
        self._get_grid(request.grid)
        self.dataset.check_axes(request.colour, request.magnitude)
        options: dict[str, Any] = self._options | {"grid": self._grid_sources[request.grid]}
        if request.shown_bands_only:
            observables = self.dataset.observables
            weights = (solve_combination(name, observables) for name in (request.magnitude, request.colour))
            options["bands"] = [observables[index] for row in weights if row is not None for index in row.nonzero()[0]]
        self.dataset = Dataset.from_result(fit(self._catalog, name=self.dataset.name, **options))

    def _describe_grid(self, grid: Grid) -> dict[str, Any]:
        values = self.dataset.values
        ranges = {
            "logage": grid.logage[[0, -1]].tolist(),
            "mh": grid.mh[[0, -1]].tolist(),
            "distance_modulus": [0, min(max(_SLIDER_MAX_MODULUS, values["distance_modulus"] + 2), _MAX_MODULUS)],
            "ebv": [0, min(max(_SLIDER_MAX_EBV, values["ebv"] + 1), _MAX_EBV)],
        }
        is_bundled = any(grid.name == bundled.display_name for bundled in BUNDLED_GRIDS.values())
        return {"name": grid.name if is_bundled else Path(grid.name).name, "ranges": ranges}

    def _get_grid(self, key: str) -> Grid:
        if key not in self._grids:
            raise InputError(f"There is no grid {key!r}. Choose from {', '.join(self._grids)}.")
        return self._grids[key]

    def _interpolate_curves(self, request: IsochroneRequest) -> ModelCurves:
        self.dataset.check_axes(request.colour, request.magnitude)
        names, rv = [request.colour, request.magnitude], self.dataset.rv
        values = request.mh, request.logage, request.distance_modulus, request.ebv * rv, rv
        table = interpolate_isochrone(self._get_grid(request.grid), names, *values)
        masses = table["initial_mass"].to_numpy()
        curve = mask_empty_segments(table[names].to_numpy(), masses)
        return ModelCurves(curve, masses, draws=np.empty((0, 1, 2)), extinction_vector=np.full(2, np.nan))

    @staticmethod
    def _get_fitted_curves(dataset: Dataset, request: AxesRequest) -> ModelCurves | None:
        if not dataset.result or not is_fitted(dataset.result, [request.colour, request.magnitude]):
            return None
        return Projection(dataset.result, request.colour, request.magnitude).build_curves()
