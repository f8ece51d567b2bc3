"""Ticks, linked axes, scales and colour bars."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from clusterfit.arrays import FloatArray


class InnerTickLocator(MaxNLocator):
    """Omits ticks within the fraction `margin` of either end, where a label would touch an adjacent panel's."""

    def __init__(self, max_intervals: int, margin: float = 0.02, steps: Sequence[float] = (1, 2, 5, 10)) -> None:
        super().__init__(max_intervals, steps=steps)
        self._margin = margin

    def tick_values(self, vmin: float, vmax: float) -> Any:
        low, high = sorted(vmin + np.array([self._margin, 1 - self._margin]) * (vmax - vmin))
        ticks = np.asarray(super().tick_values(low, high))
        return ticks[(ticks >= low) & (ticks <= high)]


def limit_ticks(ax: Axes, x: int | None = 5, y: int | None = 5) -> None:
    """Allow at most `x` and `y` tick intervals on the two axes. None leaves that axis unchanged."""
    for axis, count in (ax.xaxis, x), (ax.yaxis, y):
        if count:
            axis.set_major_locator(MaxNLocator(count, steps=[1, 2, 5, 10], min_n_ticks=2))


def link_axis(ax: Axes, other: Axes, which: Literal["x", "y"]) -> None:
    """Make the x or y limits of `ax` and `other` follow each other, starting from those of `other`."""
    if getattr(ax, f"get_shared_{which}_axes")().joined(ax, other):
        return
    try:
        getattr(ax, f"share{which}")(other)
    except ValueError:  # the caller's `ax` already shares this axis with a third Axes

        def copy_limits(source: Axes) -> None:
            limits = getattr(source, f"get_{which}lim")()
            for target in ax, other:
                if getattr(target, f"get_{which}lim")() != limits:
                    target.set(**{f"{which}lim": limits})

        copy_limits(other)
        for panel in ax, other:
            panel.callbacks.connect(f"{which}lim_changed", copy_limits)


def set_log_scale(ax: Axes, which: str, values: FloatArray, margin_factor: float = 1.25) -> None:
    """Make the x or y axis logarithmic, with limits around the positive `values` and decimal tick labels."""
    values = values[values > 0]
    low, high = (values.min() / margin_factor, values.max() * margin_factor) if len(values) else (1, 10)
    ax.set(**{f"{which}scale": "log", f"{which}lim": (low, high)})
    axis, decades = getattr(ax, f"{which}axis"), np.log10(high / low)
    decades += which == "x" and ax.bbox.width < 2 * ax.figure.dpi  # fewer labels fit in under two inches
    steps = (1,) if decades > 2.6 else (1, 2, 5) if decades > 1 else (1, 1.5, 2, 3, 5, 7)
    axis.set_major_locator(LogLocator(subs=steps, numticks=12))
    axis.set_major_formatter(lambda value, _: f"{value:g}")
    axis.set_minor_formatter(NullFormatter())


def add_colour_bar(ax: Axes, mappable: ScalarMappable, label: str, **options: Any) -> None:
    """Add a colour bar in the right margin of `ax`."""
    width_in = ax.get_position().width * ax.figure.bbox.width / ax.figure.dpi
    bar_ax = ax.inset_axes((1 + 0.06 / width_in, 0, 0.09 / width_in, 1))
    limit_ticks(ax.figure.colorbar(mappable, bar_ax, label=label, **options).ax, None, 4)
