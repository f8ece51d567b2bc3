"""The result of `fit_population`, with its table, its figure and its saved files."""

from __future__ import annotations  # so that inspect.signature works without importing matplotlib

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd

from clusterfit.arrays import FloatArray
from clusterfit.model.labels import get_label
from clusterfit.plotting.formatting import format_interval
from clusterfit.plotting.survey.text import escape_mathtext
from clusterfit.report.markup import Cell, TextTable, format_plain_table, render_table_files
from clusterfit.result.columns import Column
from clusterfit.result.io.directory import publish_files
from clusterfit.result.io.ecsv import encode_ecsv
from clusterfit.result.summary import FORMAT, VERSION
from clusterfit.surveys.population.diagnostics import WARNING_ONLY_FLAGS
from clusterfit.surveys.population.sample import describe_exclusions
from clusterfit.surveys.population.variables import Variable
from clusterfit.surveys.table import PARAMETER_UNITS

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_COLUMN_SYMBOLS = {"R_GC": r"$R_\mathrm{GC}$", **{name: f"${name}$" for name in ("X", "Y", "Z", "l", "b")}}
_SAVED_KEYS = (
    "median",
    "lower",
    "upper",
    "err",
    "lower_total",
    "upper_total",
    "err_total",
    "ess",
    "rhat",
)  # of each parameter, in parameters.ecsv


class Axis(NamedTuple):
    """A variable's `name` as given, its `unit` in plain text, and its `label` for matplotlib."""

    name: str
    unit: str
    label: str


def describe_variable(variable: Variable, columns: Mapping[str, Column]) -> Axis:
    """Describe a parameter, or one of the survey's `columns`."""
    if variable.name in PARAMETER_UNITS or variable.name not in columns:
        label = get_label(variable.name)
        symbol, unit, tex_unit = label.tex, "dex" if "dex" in label.unit else label.text_unit, label.tex_unit
    else:
        symbol, unit = _COLUMN_SYMBOLS.get(variable.name, escape_mathtext(variable.name)), columns[variable.name].unit
        tex_unit = escape_mathtext(unit)
    text = f"{symbol} ({tex_unit})" if unit else symbol
    return Axis(str(variable), "dex", f"log {text}") if variable.is_logarithmic else Axis(str(variable), unit, text)


@dataclass(frozen=True, eq=False, repr=False)
class PopulationFit:
    """A line with intrinsic scatter, as `fit_population` returns it. Printing it gives its table.

    Attributes
    ----------
    x, y : Axis
        Each variable's `name`, `unit` and `label`.
    parameters : dict of str to dict
        `slope`, per unit of `x`; `intercept`, at x = 0; `value_at_pivot`; `intrinsic_scatter`; and `total_scatter`,
        which includes the stellar models' errors. Each has the keys of `Result.parameters`, such as `median`, `err`
        and `err_total`.
    draws : dict of str to ndarray, shape (n_chains, n_steps)
        Their posterior draws.
    pivot : float
        The clusters' mean `x`.
    warnings_by_flag : dict of str to str
        Each warning, by its code.
    log_likelihood_variance : float
        The Monte Carlo variance of the log-likelihood across the posterior, due to the clusters' finite draws.
    systematic_error : float
        The clusters' median systematic error in `y`.
    approximate_count : int
        The number of clusters whose percentiles were used, since they saved no draws of a variable.
    excluded : dict of str to int
        The number of clusters that were not used, by reason.
    clusters : pandas.DataFrame
        For each `cluster` used: its median `x`; the median `y` and the 68% interval `y_lower` to `y_upper` under a
        flat prior; and `ess`, its effective number of draws under the population.
    bins : pandas.DataFrame
        The population's mean `y`, with its `y_error`, in bins of `x`.
    """

    x: Axis
    y: Axis
    parameters: dict[str, dict[str, Any]]
    draws: dict[str, FloatArray]
    pivot: float
    warnings_by_flag: dict[str, str]
    log_likelihood_variance: float
    systematic_error: float
    approximate_count: int
    excluded: dict[str, int]
    clusters: pd.DataFrame
    bins: pd.DataFrame

    @property
    def flags(self) -> list[str]:
        """The codes of the warnings."""
        return list(self.warnings_by_flag)

    @property
    def warnings(self) -> list[str]:
        """Reasons why the result may be unreliable."""
        return list(self.warnings_by_flag.values())

    @property
    def status(self) -> str:
        """Either "ok", or "unreliable" if the draws cannot support the result."""
        return "unreliable" if self.warnings_by_flag.keys() - WARNING_ONLY_FLAGS else "ok"

    @property
    def notes(self) -> list[str]:
        """Informational messages about the sample and the errors."""
        notes = [describe_exclusions(self.excluded)]
        if self.systematic_error:
            notes.append(
                f"An unknown part of the stellar models' systematic error, {self.systematic_error:.2g} {self.y.unit}, "
                "is common to all clusters. The intervals of the intercept and the intrinsic scatter allow for that. "
                f"The slope's omits any part that varies with {self.x.name}."
            )
        if self.approximate_count:
            notes.append(
                f"Clusters with no saved draws of a variable, whose percentiles were used: {self.approximate_count:,}."
            )
        return list(filter(None, notes))

    def _get_unit(self, name: str) -> str:
        if name != "slope" or not self.x.unit:
            return self.y.unit
        return f"{self.y.unit} per {self.x.unit}".strip()

    def _format_parameter(self, name: str, factor: float = 1.0) -> Cell:
        return format_interval(
            *(factor * self.parameters[name][key] for key in ("median", "lower_total", "upper_total"))
        )

    def _format_slope(self) -> tuple[Cell, str]:
        """Return the slope and its unit, per kpc if `x` is in pc."""
        if self.x.unit == "pc":
            return self._format_parameter("slope", 1000), self._get_unit("slope").removesuffix("pc") + "kpc"
        return self._format_parameter("slope"), self._get_unit("slope")

    def _build_table(self) -> TextTable:
        pivot = f"{self.y.name} at {self.x.name} = {self.pivot:.5g} {self.x.unit}".strip()
        has_model_errors = bool(self.systematic_error)
        rows: list[list[Cell]] = [
            ["Slope", *self._format_slope()],
            [f"Intercept, at {self.x.name} = 0", self._format_parameter("intercept"), self.y.unit],
            [pivot, self._format_parameter("value_at_pivot"), self.y.unit],
            ["Intrinsic scatter", self._format_parameter("intrinsic_scatter"), self.y.unit],
            *[["Scatter with model errors", self._format_parameter("total_scatter"), self.y.unit]] * has_model_errors,
            ["Clusters", f"{len(self.clusters):,}", ""],
            ["Median effective draws per cluster", f"{self.clusters['ess'].median():,.0f}", ""],
            ["Monte Carlo variance of ln L", f"{self.log_likelihood_variance:.3f}", ""],
            ["Status", self.status, ""],
        ]
        notes = ["Medians and 68% credible intervals.", *(f"Warning: {text}" for text in self.warnings), *self.notes]
        caption = f"{self.y.name} against {self.x.name}, with each cluster's prior divided out"
        return TextTable(caption, ["Quantity", "Value", "Unit"], rows, notes)

    def __repr__(self) -> str:
        return format_plain_table(self._build_table())

    def plot(self, **options: Any) -> Figure:
        """Plot the clusters without their priors, their binned means, and the line with its total scatter.

        Parameters
        ----------
        **options
            `journal`, `columns`, `title`, `figure` and `ax`, as in `Result.plot`.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from clusterfit.plotting.layout.panels import FigureOptions
        from clusterfit.plotting.survey.relation import draw_relation

        flags = ", ".join(flag.replace("_", " ") for flag in self.flags)
        options.setdefault("warning", flags and f"{'Warning' if self.status == 'ok' else 'Unreliable'}: {flags}")
        slope, unit = self._format_slope()
        labels = self.x.label, self.y.label, f"Slope {getattr(slope, 'tex', slope)} {escape_mathtext(unit)}"
        return draw_relation(self.clusters, self.bins, self.draws, labels, FigureOptions(**options))

    def save(self, directory: str | Path, plots: bool = True, **options: Any) -> None:
        """Write summary.json, the tables and the figure.

        Parameters
        ----------
        directory : str or Path
            The output directory. An earlier population fit there is replaced.
        plots : bool, default True
            Whether to draw the figure.
        **options
            `journal`, `columns` and `title`, for the figure.

        Raises
        ------
        InputError
            If the directory holds another type of result, or a file that clusterfit did not write would be replaced.
        """
        header = {"x": self.x.name, "y": self.y.name, "pivot": self.pivot, "status": self.status}
        rows = [
            {"name": name, "unit": self._get_unit(name)} | {key: estimate[key] for key in _SAVED_KEYS}
            for name, estimate in self.parameters.items()
        ]
        descriptions = {"x": f"Median {self.x.name}", "y": f"Median {self.y.name}, under a flat prior"}
        descriptions |= {"y_lower": "Its 16th percentile", "y_upper": "Its 84th percentile"}
        descriptions |= {"ess": "Effective number of draws under the population"}
        files = render_table_files("population", self._build_table())
        files["parameters.ecsv"] = encode_ecsv(pd.DataFrame(rows), {}, header)
        files["clusters.ecsv"] = encode_ecsv(
            self.clusters, {k: Column(text) for k, text in descriptions.items()}, header
        )
        if plots:
            from clusterfit.plotting.layout.style import encode_figure

            files |= encode_figure("population", self.plot(**options))
        keys = ("parameters", "warnings", "flags", "notes", "log_likelihood_variance", "excluded")
        summary = {"format": FORMAT, "clusterfit": VERSION, "holds": "population", **header}
        summary |= {"n_clusters": len(self.clusters), **{key: getattr(self, key) for key in keys}}
        publish_files(Path(directory).expanduser(), summary, files)
