"""Compare two surveys, cluster by cluster."""

from __future__ import annotations  # so that inspect.signature works without importing matplotlib

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from clusterfit.catalog.raw_table import format_items
from clusterfit.errors import InputError
from clusterfit.model.labels import get_label
from clusterfit.plotting.intervals import compute_bar_lengths, get_credible_intervals
from clusterfit.plotting.survey.reference import PairedValues, pair_with_reference
from clusterfit.report.agreement import MAX_TENSION_SIGMA
from clusterfit.report.markup import TextTable, format_plain_table, render_table_files
from clusterfit.result.columns import Column
from clusterfit.result.fit import Names, split_names
from clusterfit.result.io.directory import publish_files
from clusterfit.result.io.ecsv import encode_ecsv
from clusterfit.result.summary import FORMAT, MAIN_PARAMETERS, VERSION
from clusterfit.surveys.cluster_tables import match_names
from clusterfit.surveys.table import PARAMETER_UNITS, read_survey_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_TEXT_COLUMNS = ("status", "grid", "priors")  # reported for both surveys
_REDUNDANT_PARAMETERS = ("z", "age_myr", "distance_pc", "ebv")  # of the printed table, which has their other forms


@dataclass(frozen=True, eq=False, repr=False)
class SurveyComparison:
    """Two surveys, as `compare` returns them. Printing it gives a table with a row for each parameter.

    Attributes
    ----------
    surveys : mapping of str to pandas.DataFrame
        By label, each survey's rows for the clusters in both, indexed by the first survey's names.
    cluster_counts : mapping of str to int
        By label, the number of clusters in each survey.
    """

    surveys: Mapping[str, pd.DataFrame]
    cluster_counts: Mapping[str, int]

    @property
    def differences(self) -> pd.DataFrame:
        """A row for each cluster in both surveys, with the columns of differences.ecsv."""
        first, second = self.surveys.values()
        columns = {f"{key}_{n}": frame[key] for key in _TEXT_COLUMNS for n, frame in enumerate((first, second), 1)}
        for name in PARAMETER_UNITS:
            if (difference := second[name] - first[name]).notna().any():
                columns |= {f"{name}_difference": difference, f"{name}_tension": self._compute_tensions(name)}
        return pd.DataFrame(columns).reset_index()

    def _compute_tensions(self, name: str) -> pd.Series:
        """Divide each difference by the two total errors on the facing sides, in quadrature. NaN if both are zero."""
        first, second = self.surveys.values()
        (first_minus, first_plus), (second_minus, second_plus) = (
            compute_bar_lengths(frame[name].to_numpy(), get_credible_intervals(frame, name))
            for frame in (first, second)
        )
        difference = second[name] - first[name]
        errors = np.where(difference > 0, np.hypot(first_plus, second_minus), np.hypot(first_minus, second_plus))
        return difference / np.where(errors > 0, errors, np.nan)

    def _pair_values(self, names: list[str]) -> list[PairedValues]:
        """Pair the parameters `names`, for the clusters that are ok in both surveys."""
        first, second = (frame[frame["status"] == "ok"] for frame in self.surveys.values())
        return pair_with_reference(second, first[names])

    def _compute_statistics(self) -> dict[str, dict[str, Any]]:
        return {
            pairs.name: {
                "n_clusters": len(pairs.clusters),
                "median_difference": pairs.offset,
                "scatter": pairs.scatter,
                "unit": pairs.unit,
                "n_discrepant": int(
                    (self._compute_tensions(pairs.name)[pairs.clusters].abs() > MAX_TENSION_SIGMA).sum()
                ),
            }
            for pairs in self._pair_values([name for name in PARAMETER_UNITS if name not in _REDUNDANT_PARAMETERS])
        }

    @property
    def notes(self) -> list[str]:
        """Sentences on the clusters in common, and on the differences in status, grid and priors."""
        (label, first), (other_label, second) = self.surveys.items()
        sizes = " and ".join(f"{count:,} in {name}" for name, count in self.cluster_counts.items())
        notes = [
            f"Clusters in both: {len(first):,}, of {sizes}. The table has {other_label} minus {label}, for those that "
            "are ok in both. The scatter is 1.4826 times the median absolute deviation. Sigma combines the two total "
            "errors as if they were independent."
        ]
        for key in _TEXT_COLUMNS:
            if (is_changed := (first[key] != second[key]) & (first[key] != "") & (second[key] != "")).any():
                changes = (first[key] + " to " + second[key])[is_changed].value_counts().items()
                details = format_items((f"{count:,} {change}" for change, count in changes), 5)
                notes.append(
                    f"Clusters that differ in {key}: {is_changed.sum():,}{f' ({details})' * (key != 'priors')}."
                )
        return notes

    def _build_table(self) -> TextTable:
        header = ["Parameter", "Clusters", "Median difference", "Scatter", f"Over {MAX_TENSION_SIGMA:g} sigma"]
        rows = [
            [
                get_label(name).description + f" ({row['unit']})" * bool(row["unit"]),
                *(f"{row['n_clusters']:,}", f"{row['median_difference']:+z.3f}"),
                *(f"{row['scatter']:.3f}", f"{row['n_discrepant']:,}"),
            ]
            for name, row in self._compute_statistics().items()
        ]
        return TextTable("Comparison of surveys", header, rows, self.notes)

    def __repr__(self) -> str:
        return format_plain_table(self._build_table())

    def plot(self, parameters: Names = None, **options: Any) -> Figure:
        """Plot the second survey's values and their differences against the first's.

        Parameters
        ----------
        parameters : str or sequence of str, optional
            Parameters of the survey table, one in each row of panels. By default, the four main ones.
        **options
            `journal`, `columns`, `title`, `figure` and `ax`, as in `Result.plot`.

        Returns
        -------
        matplotlib.figure.Figure

        Raises
        ------
        InputError
            If a parameter is unknown.
        """
        from clusterfit.plotting.layout.panels import FigureOptions, draw_notice
        from clusterfit.plotting.survey.population import draw_comparison

        names = list(dict.fromkeys(split_names(parameters or MAIN_PARAMETERS)))
        if unknown := [name for name in names if name not in PARAMETER_UNITS]:
            raise InputError(f"A survey has no parameter {unknown[0]!r}. Choose from {', '.join(PARAMETER_UNITS)}.")
        if not (comparisons := self._pair_values(names)):
            return draw_notice("No cluster has these values in both surveys.", FigureOptions(**options))
        return draw_comparison(comparisons, FigureOptions(**options), list(self.surveys))

    def save(
        self,
        folder: str | Path,
        plots: bool = True,
        parameters: Names = None,
        bands: Names = None,
        isochrones: Any = None,
        absolute: bool | None = None,
        **options: Any,
    ) -> None:
        """Write the table, differences.ecsv, summary.json and the figure to a directory.

        The arguments are those of `Comparison.save`, but `bands`, `isochrones` and `absolute` raise InputError.
        """
        if bands or isochrones or absolute is not None:
            raise InputError("--bands, --isochrone and --absolute apply to a comparison of fits, not of surveys.")
        columns = {}
        for name, unit in PARAMETER_UNITS.items():
            columns[f"{name}_difference"] = Column(f"{get_label(name).description}: second minus first", unit)
            columns[f"{name}_tension"] = Column("That difference over the two total errors in quadrature")
        files = render_table_files("comparison", self._build_table())
        files["differences.ecsv"] = encode_ecsv(self.differences, columns, {"compared": [*self.surveys]})
        if plots:
            from clusterfit.plotting.layout.style import encode_figure

            files |= encode_figure("comparison", self.plot(parameters, **options))
        header = {"format": FORMAT, "clusterfit": VERSION, "holds": "comparison", "compared": [*self.surveys]}
        publish_files(Path(folder), header | {"parameters": self._compute_statistics(), "notes": self.notes}, files)


def compare_surveys(directories: Mapping[str, Path]) -> SurveyComparison:
    """Match the clusters of two surveys by name. `directories` is keyed by label."""
    first, second = frames = [read_survey_table(path)[0].set_index("cluster") for path in directories.values()]
    if not (rows := match_names(list(first.index), list(second.index))):
        examples = (
            f"{label} has {format_items(map(repr, f.index), 3)}" for label, f in zip(directories, frames, strict=True)
        )
        raise InputError(f"The surveys have no cluster in common: {', and '.join(examples)}.")
    first = first.loc[list(rows)]
    matched = first, second.iloc[list(rows.values())].set_axis(first.index)
    return SurveyComparison(
        dict(zip(directories, matched, strict=True)), dict(zip(directories, map(len, frames), strict=True))
    )
