"""Trace and autocorrelation plots of the Markov chains."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from clusterfit.model.labels import get_label
from clusterfit.plotting.fit.selection import select_parameters
from clusterfit.plotting.layout.axes import limit_ticks
from clusterfit.plotting.layout.limits import pad_limits
from clusterfit.plotting.layout.panels import FigureOptions, PanelLayout, get_figure
from clusterfit.plotting.layout.style import GREY, LINE_HEIGHT_IN, SERIES_COLOURS, SMALL_FONT_PT
from clusterfit.result.fit import Fit, Names
from clusterfit.result.summary import MAIN_PARAMETERS
from clusterfit.sampling.autocovariance import compute_autocovariance

_MAX_PLOTTED_STEPS = 300  # per chain; more would only overplot
_NEGLIGIBLE_CORRELATION = 0.05  # empirical; the lag axis extends to three times the lag that reaches it


def plot_trace(fit: Fit, options: FigureOptions, parameters: Names = None) -> Figure:
    """Plot each chain's draws against the step, with a panel for each of `parameters`."""
    names = select_parameters([fit], parameters, MAIN_PARAMETERS)
    with _create_panels(fit, names, options, "Step after warm-up") as axes:
        for ax, name in zip(axes, names, strict=True):
            step_count = (draws := fit.draws[name]).shape[1]
            steps = np.arange(0, step_count, -(-step_count // _MAX_PLOTTED_STEPS))
            for chain, colour in zip(draws, SERIES_COLOURS, strict=False):
                ax.plot(steps, chain[steps], color=colour, linewidth=0.35)
            ax.set(xlim=(0, step_count), ylim=pad_limits(draws[:, steps]))
    return get_figure(axes[0])


def plot_autocorrelation(fit: Fit, options: FigureOptions, parameters: Names = None) -> Figure:
    """Plot each chain's autocorrelation against the lag, with a panel for each of `parameters`."""
    names = select_parameters([fit], parameters, MAIN_PARAMETERS)
    covariances = [compute_autocovariance(fit.draws[name]) for name in names]
    correlations = [values / (values[:, :1] + 1e-300) for values in covariances]
    # A sample autocorrelation always crosses zero, so argmax finds a lag.
    max_lag = max(int(np.argmax(values.mean(axis=0) < _NEGLIGIBLE_CORRELATION)) for values in correlations)
    with _create_panels(fit, names, options, "Lag (steps)") as axes:
        for ax, values in zip(axes, correlations, strict=True):
            plotted = values[:, : max(3 * max_lag, 20) + 1]
            ax.axhline(0, color=GREY, linewidth=0.5)
            for chain, colour in zip(plotted, SERIES_COLOURS, strict=False):
                ax.plot(chain, color=colour, linewidth=0.7)
            ax.set(xlim=(0, plotted.shape[1] - 1), ylim=(min(-0.25, plotted.min() - 0.05), 1.1), ylabel="Correlation")
            ax.set_yticks([0, 0.5, 1])
    return get_figure(axes[0])


@contextmanager
def _create_panels(fit: Fit, names: list[str], options: FigureOptions, x_label: str) -> Iterator[list[Axes]]:
    """Yield a panel for each parameter in `names`, titled with its label, ESS and R-hat."""
    layout = PanelLayout(0.62, len(names), gap=LINE_HEIGHT_IN + 0.04, right=0.16, top=LINE_HEIGHT_IN + 0.04)
    with options.create_panels(options.get_width(), layout) as axes:
        for ax, name in zip(axes, names, strict=True):
            estimate = fit.info.parameters[name]
            ax.set_title(get_label(name).axis_label, loc="left", pad=3)
            diagnostics = f"ESS {estimate.ess:.0f}, R-hat {estimate.rhat:.3f}"
            ax.set_title(diagnostics, loc="right", pad=3, fontsize=SMALL_FONT_PT)
            ax.tick_params(labelbottom=ax is axes[-1])
            limit_ticks(ax, 5, 4)
        axes[-1].set_xlabel(x_label)
        yield axes
