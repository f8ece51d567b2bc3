"""Compare fits, with Bayes factors where their evidences are comparable."""

from __future__ import annotations  # so that inspect.signature works without importing matplotlib

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from clusterfit.errors import InputError
from clusterfit.plotting.fit.selection import get_parameter_footnote
from clusterfit.plotting.formatting import format_estimate, format_flags, format_status, format_symmetric
from clusterfit.report.agreement import describe_disagreements, is_same_cluster
from clusterfit.report.markup import Cell, TextTable, format_plain_table, render_table_files
from clusterfit.report.statements import ERRORS_NOTE, STATUS_MESSAGES, format_z_prior_fraction
from clusterfit.report.tables import format_parameter_name
from clusterfit.result.fit import Fit, Names
from clusterfit.result.io.directory import publish_files
from clusterfit.result.summary import FORMAT, HEADLINE_PARAMETERS, VERSION, Evidence

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False)
class Comparison:
    """Two or more fits, as `compare` returns them. Printing it gives a table with a column for each.

    Attributes
    ----------
    fits : mapping of str to Fit
        The fits by label. The first is the reference for Bayes factors.

    Raises
    ------
    InputError
        If there are fewer than two fits.
    """

    fits: Mapping[str, Fit]

    def __post_init__(self) -> None:
        if len(self.fits) < 2:
            raise InputError(f"A comparison needs two different fits or more, got {len(self.fits)}.")

    @property
    def _evidences(self) -> dict[str, Evidence]:
        return {label: fit.info.evidence for label, fit in self.fits.items() if fit.info.evidence}

    @property
    def obstacle(self) -> str:
        """The reason why there are no Bayes factors, or an empty string if there are."""
        if failed := [label for label, fit in self.fits.items() if fit.info.status != "ok"]:
            return f"{', '.join(failed)} did not converge, found no cluster or is unreliable."
        if missing := [label for label, fit in self.fits.items() if not fit.info.evidence]:
            return f"there is no evidence for {', '.join(missing)}. Fit again with this release."
        fingerprints = [evidence.fingerprints for evidence in self._evidences.values()]
        if differing := [key for key in fingerprints[0] if len({digests.get(key) for digests in fingerprints}) > 1]:
            return f"the fits differ in their {' and '.join(differing)}, so their ln Z cannot be compared."
        return ""

    @property
    def log_bayes_factors(self) -> dict[str, tuple[float, float]]:
        """For each fit after the first, ln B against the first and its numerical error. Empty with an `obstacle`."""
        if self.obstacle:
            return {}
        (_, first), *rest = self._evidences.items()
        return {key: (other.log_z - first.log_z, math.hypot(other.log_z_err, first.log_z_err)) for key, other in rest}

    @property
    def disagreements(self) -> list[str]:
        """A sentence for each pair of fits of one cluster that differ by over two sigma."""
        return describe_disagreements(self.fits)

    def _build_table(self) -> TextTable:
        summaries = [fit.info for fit in self.fits.values()]
        rows: list[list[Cell]] = [
            ["Cluster", *(summary.name for summary in summaries)],
            ["Isochrones", *(summary.grid.name for summary in summaries)],
            ["Bands", *(", ".join(summary.bands) for summary in summaries)],
            ["Stars", *(f"{summary.n_stars:,}" for summary in summaries)],
            ["Status", *(summary.status.replace("_", " ") for summary in summaries)],
        ]
        for name in HEADLINE_PARAMETERS:
            if any(name in summary.parameters for summary in summaries):
                rows.append([format_parameter_name(name), *(format_estimate(summary, name) for summary in summaries)])
        if any(fractions := [format_z_prior_fraction(summary) for summary in summaries]):
            rows.append(["Fraction of Z from the prior", *fractions])
        if any(flags := [format_flags(summary) for summary in summaries]):
            rows.append(["Warnings", *flags])
        caveats = dict.fromkeys(caveat for summary in summaries for caveat in summary.caveats)
        note = f"No Bayes factors: {self.obstacle}"
        if factors := self.log_bayes_factors:
            rows.append(["ln Z", *(format_symmetric(e.log_z, e.log_z_err) for e in self._evidences.values())])
            rows.append(["ln B", "0", *(format_symmetric(*factor) for factor in factors.values())])
            note = f"ln B is the log Bayes factor against {next(iter(self.fits))}: above 0 favours the other fit."
        notes = [ERRORS_NOTE, *caveats, *self.disagreements, note]
        return TextTable("Comparison of fits", ["Fit", *self.fits], rows, notes)

    def __repr__(self) -> str:
        return format_plain_table(self._build_table())

    @property
    def _plottable_fits(self) -> dict[str, Fit]:
        """The fits that found a cluster, by legend label, which includes any status or flags."""
        fits = {label: fit for label, fit in self.fits.items() if fit.info.has_cluster}
        warnings = {label: format_status(fit.info) or format_flags(fit.info) for label, fit in fits.items()}
        return {f"{label} ({warning})" if warning else label: fits[label] for label, warning in warnings.items()}

    def plot_corner(self, parameters: Names = None, **options: Any) -> Figure:
        """Overlay the fits' posteriors, including systematic errors, as 68% and 95% credible regions.

        Parameters
        ----------
        parameters : str or sequence of str, optional
            As in `Result.plot_corner`. A parameter is shown if it is free in any of the fits.
        **options
            `journal`, `columns`, `title`, `figure` and `ax`, as in `Result.plot`.

        Returns
        -------
        matplotlib.figure.Figure

        Raises
        ------
        InputError
            If a parameter is unknown, all of `parameters` are fixed, or they are too many for `columns`.
        """
        from clusterfit.plotting.fit.corner import plot_overlaid_corner
        from clusterfit.plotting.layout.panels import FigureOptions, draw_notice

        options.setdefault("footnote", get_parameter_footnote(parameters))
        if not self._plottable_fits:
            return draw_notice(STATUS_MESSAGES["no_cluster"], FigureOptions(**options))
        return plot_overlaid_corner(self._plottable_fits, FigureOptions(**options), parameters)

    def plot_cmd(
        self, bands: Names = None, isochrones: Any = None, absolute: bool | None = None, **options: Any
    ) -> Figure:
        """Plot the fits' isochrones in one colour-magnitude diagram.

        Parameters
        ----------
        bands : str or sequence of str, optional
            The bands of one panel, as in `Result.plot_cmd`. The default is that of the first fit.
        isochrones : str, Path, table, list or dict, optional
            Further isochrones to overlay, as in `Result.plot_cmd`.
        absolute : bool, optional
            If True, show each fit's members and isochrone in absolute magnitudes and dereddened colours. If False,
            show every isochrone over the first fit's stars. The default is False only for fits of one cluster.
        **options
            `journal`, `columns`, `title`, `figure` and `ax`, as in `Result.plot`.

        Returns
        -------
        matplotlib.figure.Figure

        Raises
        ------
        InputError
            If the first fit lacks one of the bands, or an isochrone is invalid.
        """
        from clusterfit.plotting.fit.comparison import plot_overlaid_cmd
        from clusterfit.plotting.layout.panels import FigureOptions

        fits = self._plottable_fits or dict([next(iter(self.fits.items()))])
        first, *others = fits.values()
        if absolute is None:
            absolute = not all(is_same_cluster(first, other) for other in others)
        return plot_overlaid_cmd(fits, FigureOptions(**options), bands, isochrones, absolute and first.info.has_cluster)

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
        """Write the table, summary.json and the figures to a directory.

        Parameters
        ----------
        folder : str or Path
            The output directory. An earlier comparison there is replaced.
        plots : bool, default True
            Whether to draw the corner and cmd figures.
        parameters
            As in `plot_corner`.
        bands, isochrones, absolute
            As in `plot_cmd`.
        **options
            `journal`, `columns` and `title`, for both figures.

        Raises
        ------
        InputError
            If the directory holds a fit, or saving would replace a file that clusterfit did not write.
        """
        files = render_table_files("comparison", self._build_table())
        if plots:
            from clusterfit.plotting.layout.style import encode_figure

            files |= encode_figure("corner", self.plot_corner(parameters, **options))
            files |= encode_figure("cmd", self.plot_cmd(bands, isochrones, absolute, **options))
        header = {"format": FORMAT, "clusterfit": VERSION, "holds": "comparison", "compared": [*self.fits]}
        results = {key: getattr(self, key) for key in ("log_bayes_factors", "obstacle", "disagreements")}
        publish_files(Path(folder), header | results, files)
