"""The public result of a fit: its data, and the tables, figures and files that are made from them."""

from __future__ import annotations  # so that inspect.signature works without importing matplotlib or astropy

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from clusterfit.plotting.fit.diagram.axes import PanelBands
from clusterfit.plotting.layers import LayerNames
from clusterfit.plotting.layout.limits import RequestedRange
from clusterfit.report.saving import save_result
from clusterfit.report.tables import build_parameter_table, format_terminal_summary
from clusterfit.result.exports import build_data_tree, build_sky_coordinates
from clusterfit.result.fit import Fit, Names
from clusterfit.result.io.loading import load_fit
from clusterfit.result.summary import SummaryDict

if TYPE_CHECKING:
    from astropy.coordinates import SkyCoord
    from astropy.table import Table
    from matplotlib.figure import Figure
    from xarray import DataTree


class Result(Fit):
    """A finished fit, as `fit` and `load_result` return it. Printing it gives the main parameters.

    Attributes
    ----------
    info : Summary
        The content of summary.json, with typed fields.
    draws : dict of str to ndarray, shape (n_chains, n_steps)
        Posterior draws of every form of every parameter, without the stellar models' systematic errors.
    total_draws : dict of str to ndarray, shape (n_chains, n_steps)
        Draws that include the systematic error, for the parameters that have one.
    log_probs : ndarray, shape (n_chains, n_steps)
        The log-posterior of each draw.
    stars : pandas.DataFrame
        A row for each row of the catalog, with membership probabilities and per-star estimates.
    plot_data : dict of str to ndarray
        The model's isochrones and mixture components, from which the figures are drawn.
    """

    @classmethod
    def from_fit(cls, fit: Fit) -> Result:
        """Wrap the data of `fit` without copying them."""
        return cls(fit.info, fit.draws, fit.total_draws, fit.log_probs, fit.stars, fit.plot_data)

    @cached_property
    def record(self) -> SummaryDict:
        """The content of summary.json, as a dict. `info` is the same, with typed fields."""
        return self.info.to_dict()

    @property
    def name(self) -> str:
        """The cluster's name."""
        return self.info.name

    @property
    def status(self) -> str:
        """One of ``"ok"``, ``"unreliable"``, ``"not_converged"`` and ``"no_cluster"``."""
        return self.info.status

    @property
    def converged(self) -> bool:
        """Whether the sampler met its stopping rule."""
        return self.info.converged

    @property
    def parameters(self) -> dict[str, dict[str, Any]]:
        """For each parameter, its median, errors, percentiles, limit and diagnostics, as in summary.json."""
        return dict(self.record["parameters"])

    @property
    def warnings(self) -> list[str]:
        """Reasons why the fit may be unreliable."""
        return list(self.info.warnings)

    @property
    def notes(self) -> list[str]:
        """Informational messages about the data and the fit."""
        return list(self.info.notes)

    @property
    def summary(self) -> Table:
        """A row for each parameter, as in parameters.ecsv."""
        return build_parameter_table(self.info)

    def __repr__(self) -> str:
        return format_terminal_summary(self.info)

    def to_skycoord(self, draws: int | None = None, seed: int = 0) -> SkyCoord:
        """Return the cluster's centre, distance and velocity, as galpy and gala take them.

        Parameters
        ----------
        draws : int, optional
            The number of random draws from the total uncertainties. By default, one coordinate at the medians.
        seed : int
            The random seed of the draws.

        Returns
        -------
        astropy.coordinates.SkyCoord
            In ICRS, with the proper motion and the radial velocity where the fit measured them.

        Warns
        -----
        UserWarning
            If the fit has only one of those two. galpy and gala would take the other to be zero.

        Raises
        ------
        InputError
            If the fit found no cluster, its catalog has no sky positions, or `draws` is not positive.
        """
        return build_sky_coordinates(self, draws, seed)

    def to_arviz(self) -> DataTree:
        """Return the posterior in ArviZ's layout. It needs the extra ``clusterfit[arviz]``.

        Returns
        -------
        xarray.DataTree
            With the groups of posterior.nc, other than the figures' `constant_data`: `posterior`, `posterior_total`,
            `sample_stats` and `observed_data`.

        Raises
        ------
        InputError
            If xarray, which ArviZ installs, is missing.
        """
        return build_data_tree(self)

    def plot(self, name: str, /, **options: Any) -> Figure:
        """Draw a figure by name. If the fit lacks the data for it, the figure is a notice that says so.

        Parameters
        ----------
        name : str
            A key of `clusterfit.plotting.registry.FIGURES`, such as ``"cmd"``.
        **options
            The arguments of the matching ``plot_NAME`` method, and any of the following.

        Other Parameters
        ----------------
        journal : {"aas", "aa", "mnras"}, default "aas"
            The journal whose column widths are used.
        columns : {1, 2}, optional
            The width in journal columns. The default depends on the figure.
        title : str, optional
            The default is the cluster's name. An empty string removes the title and the warning flags.
        figure : matplotlib.figure.FigureBase, optional
            An empty figure or subfigure to draw in, using the caller's style.
        ax : matplotlib.axes.Axes or array of Axes, optional
            Existing axes to draw in, one for each panel.

        Returns
        -------
        matplotlib.figure.Figure
            A new figure is not registered with pyplot.

        Raises
        ------
        InputError
            If `name` or an option is invalid, or `ax` has the wrong number of axes.
        """
        from clusterfit.plotting.plots import plot_figure

        return plot_figure(self, name, **options)

    def plot_cmd(
        self,
        bands: PanelBands = None,
        isochrones: Any = None,
        *,
        xlim: RequestedRange = None,
        ylim: RequestedRange = None,
        layers: LayerNames = None,
        **options: Any,
    ) -> Figure:
        """Plot the colour-magnitude diagram, with the fitted isochrone and the members' colour residuals.

        Parameters
        ----------
        bands : str or sequence, optional
            Such as ``"J,Ks"`` or ``"G,BP,RP"``: the first band is the magnitude, and the last two form the colour.
            Any of the catalog's bands may be used. A list of such strings gives a panel for each, and ``"all"``
            gives one for each photometric system. The default is chosen from the fitted bands.
        isochrones : str, Path, table, list or dict, optional
            Isochrones to overlay: one, a list, or a dict by label. Each is a table or file of apparent
            magnitudes, or parameter values such as ``"logage=8.2,distance_pc=850,ebv=0.2"``.
        xlim, ylim : (float, float), optional
            The ranges of colour and magnitude in every panel, in mag and in either order.
        layers : str or sequence of str, optional
            What to draw. The default is ``"members"``, ``"field"``, ``"isochrone"``, ``"binaries"``, ``"errors"``,
            ``"extinction"`` and ``"residuals"``. The others are ``"membership"``, ``"classes"``, ``"uncorrected"``,
            ``"posterior"`` and ``"inset"``. ``"default"`` and ``"all"`` stand for those groups.
        **options
            `journal`, `columns`, `title`, `figure` and `ax`, as in `plot`.

        Returns
        -------
        matplotlib.figure.Figure

        Raises
        ------
        InputError
            If the fit lacks one of the bands, or an isochrone, a range or a layer is invalid.
        """
        return self.plot("cmd", bands=bands, isochrones=isochrones, xlim=xlim, ylim=ylim, layers=layers, **options)

    def plot_absolute_cmd(self, bands: PanelBands = None, isochrones: Any = None, **options: Any) -> Figure:
        """Plot the colour-magnitude diagram in absolute magnitudes and dereddened colours.

        Parameters
        ----------
        bands : str or sequence, optional
            The bands of each panel, as in `plot_cmd`.
        isochrones : str, Path, table, list or dict, optional
            Isochrones to overlay, as in `plot_cmd`.
        **options
            `xlim`, `ylim` and `layers`, as in `plot_cmd`, and the options of `plot`.

        Returns
        -------
        matplotlib.figure.Figure

        Raises
        ------
        InputError
            If the fit lacks one of the bands, or an isochrone is invalid.
        """
        return self.plot("absolute_cmd", bands=bands, isochrones=isochrones, **options)

    def plot_colour_colour(self, colours: Names = None, isochrones: Any = None, **options: Any) -> Figure:
        """Plot a colour-colour diagram, with the fitted isochrone and the extinction vector.

        Parameters
        ----------
        colours : str or sequence of str, optional
            Such as ``"U-B,B-V"``, with the y axis first, or ``"U,B,V"`` for the same.
        isochrones : str, Path, table, list or dict, optional
            Isochrones to overlay, as in `plot_cmd`.
        **options
            `xlim`, `ylim` and `layers`, as in `plot_cmd`, and the options of `plot`.

        Returns
        -------
        matplotlib.figure.Figure

        Raises
        ------
        InputError
            If the fit lacks one of the bands, or an isochrone is invalid.
        """
        return self.plot("colour_colour", colours=colours, isochrones=isochrones, **options)

    def plot_corner(self, parameters: Names = None, **options: Any) -> Figure:
        """Plot the posterior, including systematic errors, with its 68% and 95% credible regions.

        Parameters
        ----------
        parameters : str or sequence of str, optional
            Keys of `draws`, as a list or a comma-separated string. Fixed parameters are omitted.
            The default is Z, age, distance and E(B-V).
        **options
            `journal`, `columns`, `title`, `figure` and `ax`, as in `plot`.

        Returns
        -------
        matplotlib.figure.Figure

        Raises
        ------
        InputError
            If a parameter is unknown, all of `parameters` are fixed, or they are too many for `columns`.
        """
        return self.plot("corner", parameters=parameters, **options)

    def plot_trace(self, parameters: Names = None, **options: Any) -> Figure:
        """Plot the chains against the step, with their ESS and R-hat.

        Parameters
        ----------
        parameters : str or sequence of str, optional
            Keys of `draws`, as a list or a comma-separated string. Fixed parameters are omitted.
            The default is [M/H], log age, the distance modulus and A_V.
        **options
            `journal`, `columns`, `title`, `figure` and `ax`, as in `plot`.

        Returns
        -------
        matplotlib.figure.Figure

        Raises
        ------
        InputError
            If a parameter is unknown, or all of `parameters` are fixed.
        """
        return self.plot("trace", parameters=parameters, **options)

    def plot_autocorrelation(self, parameters: Names = None, **options: Any) -> Figure:
        """Plot each chain's autocorrelation against the lag.

        Parameters
        ----------
        parameters : str or sequence of str, optional
            Keys of `draws`, as a list or a comma-separated string. Fixed parameters are omitted.
            The default is [M/H], log age, the distance modulus and A_V.
        **options
            `journal`, `columns`, `title`, `figure` and `ax`, as in `plot`.

        Returns
        -------
        matplotlib.figure.Figure

        Raises
        ------
        InputError
            If a parameter is unknown, or all of `parameters` are fixed.
        """
        return self.plot("autocorrelation", parameters=parameters, **options)

    def plot_density(self, bands: Names = None, **options: Any) -> Figure:
        """Plot Hess diagrams of the members and of the model.

        Parameters
        ----------
        bands : str or sequence of str, optional
            The bands of one panel, as in `plot_cmd`.
        **options
            `journal`, `columns`, `title`, `figure` and `ax`, as in `plot`.

        Returns
        -------
        matplotlib.figure.Figure

        Raises
        ------
        InputError
            If one of `bands` was not fitted.
        """
        return self.plot("density", bands=bands, **options)

    def plot_sky(self, **options: Any) -> Figure:
        """Plot the stars on the sky, and their radial density profile.

        Parameters
        ----------
        **options
            `journal`, `columns`, `title`, `figure` and `ax`, as in `plot`.

        Returns
        -------
        matplotlib.figure.Figure
        """
        return self.plot("sky", **options)

    def plot_extinction(self, **options: Any) -> Figure:
        """Plot the members' A_V on the sky, if it varies between them.

        Parameters
        ----------
        **options
            `journal`, `columns`, `title`, `figure` and `ax`, as in `plot`.

        Returns
        -------
        matplotlib.figure.Figure
        """
        return self.plot("extinction", **options)

    def plot_motions(self, **options: Any) -> Figure:
        """Plot the proper motions, with a zoom on the members.

        Parameters
        ----------
        **options
            `journal`, `columns`, `title`, `figure` and `ax`, as in `plot`.

        Returns
        -------
        matplotlib.figure.Figure
        """
        return self.plot("motions", **options)

    def plot_mass_function(self, **options: Any) -> Figure:
        """Plot the members' primary masses, with the fitted mass function.

        Parameters
        ----------
        **options
            `journal`, `columns`, `title`, `figure` and `ax`, as in `plot`.

        Returns
        -------
        matplotlib.figure.Figure
        """
        return self.plot("mass_function", **options)

    def plot_binaries(self, **options: Any) -> Figure:
        """Plot the binary fraction against primary mass, and the distribution of mass ratios.

        Parameters
        ----------
        **options
            `journal`, `columns`, `title`, `figure` and `ax`, as in `plot`.

        Returns
        -------
        matplotlib.figure.Figure
        """
        return self.plot("binaries", **options)

    def plot_network(self, **options: Any) -> Figure:
        """Plot the fitted model as a Bayesian network.

        Parameters
        ----------
        **options
            `journal`, `columns`, `title`, `figure` and `ax`, as in `plot`.

        Returns
        -------
        matplotlib.figure.Figure
        """
        return self.plot("network", **options)

    def save(self, folder: str | Path, plots: bool = True) -> None:
        """Write the tables, posterior, figures and report to a directory.

        Parameters
        ----------
        folder : str or Path
            The output directory. An earlier fit there is replaced, and other files are unchanged.
        plots : bool, default True
            Whether to draw the corner, cmd and trace figures.

        Raises
        ------
        InputError
            If saving would replace a file that clusterfit did not write.
        """
        save_result(self, Path(folder), plots)


def load_result(folder: str | Path) -> Result:
    """Read a saved fit.

    Parameters
    ----------
    folder : str or Path
        A directory that `Result.save` or ``clusterfit fit`` wrote, in this release or an earlier one.

    Returns
    -------
    Result

    Raises
    ------
    InputError
        If the directory does not hold a complete fit, or its files come from different fits.
    """
    return Result.from_fit(load_fit(Path(folder)))
