"""Create a figure's panels, at a journal's size or on the caller's figure or axes."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from textwrap import wrap
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, FigureBase

from clusterfit.errors import InputError
from clusterfit.plotting.formatting import shorten_text
from clusterfit.plotting.layout.journals import JOURNAL_WIDTHS_IN
from clusterfit.plotting.layout.legend import LEGEND_MARGIN_IN
from clusterfit.plotting.layout.style import LINE_HEIGHT_IN, SMALL_FONT_PT, VERMILION, PaperFigure, apply_paper_style

MAX_SINGLE_COLUMN_IN = 5  # between every journal's one-column and two-column widths
_TITLE_CHARACTERS_PER_INCH, _WARNING_CHARACTERS_PER_INCH = 12, 19
_WARNING_STYLE: dict[str, Any] = {"color": VERMILION, "fontsize": SMALL_FONT_PT, "parse_math": False, "zorder": 5}


@dataclass(frozen=True)
class PanelLayout:
    """A grid of panels with fixed margins, since measuring the text to set them would double the drawing time.

    Attributes
    ----------
    height : float
        The height of each row of panels, in inches.
    rows : int
        The number of rows.
    widths : sequence of float
        The relative width of each column.
    gap, left, right, bottom, top : float
        The space between panels and the four margins, in inches.
    """

    height: float
    rows: int = 1
    widths: Sequence[float] = (1,)
    gap: float = 0.05
    left: float = 0.5
    right: float = 0.12
    bottom: float = 0.36
    top: float = 0.06


@dataclass(frozen=True)
class FigureOptions:
    """The options that every figure takes.

    Attributes
    ----------
    journal : {"aas", "aa", "mnras"}
        The journal whose column widths are used.
    columns : {1, 2}, optional
        The width in journal columns. The default depends on the figure.
    title : str
        Text above the first panel.
    figure : matplotlib.figure.FigureBase, optional
        An empty figure or subfigure to fill.
    ax : matplotlib.axes.Axes or array of Axes, optional
        Existing axes, one for each panel.
    warning : str
        Text under the title, or inside the first panel if `ax` is given.
    footnote : str
        Up to two lines below the panels.

    Raises
    ------
    InputError
        If `journal` or `columns` is invalid.
    """

    journal: str = "aas"
    columns: int | None = None
    title: str = ""
    figure: FigureBase | None = None
    ax: Any = None
    warning: str = ""
    footnote: str = ""

    def __post_init__(self) -> None:
        if self.journal not in JOURNAL_WIDTHS_IN:
            raise InputError(f"journal must be one of {', '.join(JOURNAL_WIDTHS_IN)}, got {self.journal!r}.")
        if self.columns not in (None, 1, 2):
            raise InputError(f"columns must be 1 or 2, got {self.columns!r}.")

    def get_width(self, default_columns: int = 1) -> float:
        """Return the figure's width in inches, using `default_columns` if `columns` is None."""
        return JOURNAL_WIDTHS_IN[self.journal][(self.columns or default_columns) - 1]

    @contextmanager
    def create_panels(
        self, width: float, layout: PanelLayout, triangle: bool = False, max_count: int | None = None
    ) -> Iterator[list[Axes]]:
        """Yield up to `max_count` axes in row-major order; with `triangle`, only the lower triangle's.

        A new figure is `width` inches wide and uses the journal style. The caller's figure or axes keep their style.
        """
        column_counts = [row + 1 if triangle else len(layout.widths) for row in range(layout.rows)]
        cells = [(row, column) for row, count in enumerate(column_counts) for column in range(count)][:max_count]
        layout = replace(layout, bottom=layout.bottom + 2 * LINE_HEIGHT_IN * bool(self.footnote))
        top = layout.top + LINE_HEIGHT_IN * (bool(self.title) + len(self._wrap_warning(width - layout.left)))
        if self.ax is not None:
            grid = np.asarray(self.ax, object)
            axes = [grid[cell] for cell in cells] if triangle and grid.ndim == 2 else list(grid.flat)
            if len(axes) != len(cells):
                raise InputError(f"This figure has {len(cells)} panels, but ax has {len(axes)}.")
            if self.warning:
                axes[0].annotate(self.warning, (0.03, 0.97), xycoords="axes fraction", va="top", **_WARNING_STYLE)
            if self.footnote:
                axes[-1].annotate(self.footnote, (0.03, 0.03), xycoords="axes fraction", fontsize=SMALL_FONT_PT)
            yield axes
        elif self.figure is not None:
            yield self._add_axes(self.figure, layout, top, cells)
        else:
            with apply_paper_style():
                height = layout.rows * (layout.height + layout.gap) - layout.gap + layout.bottom + top
                yield self._add_axes(PaperFigure((width, height)), layout, top, cells)

    def _wrap_warning(self, width: float) -> list[str]:
        """Split the warning between words, into lines of up to `width` inches."""
        line_length = max(int(width * _WARNING_CHARACTERS_PER_INCH), 1)
        return wrap(self.warning, line_length, break_long_words=False, break_on_hyphens=False)

    def _add_axes(self, figure: FigureBase, layout: PanelLayout, top: float, cells: Sequence[Any]) -> list[Axes]:
        """Add the axes and their headings. `top` is the whole top margin in inches, including the headings."""
        width, height = figure.bbox.size / figure.dpi  # type: ignore[attr-defined]
        inner_width, inner_height = width - layout.left - layout.right, height - layout.bottom - top
        panel_width = (inner_width + layout.gap) / len(layout.widths) - layout.gap
        panel_height = (inner_height + layout.gap) / layout.rows - layout.gap
        gaps = {"wspace": layout.gap / panel_width, "hspace": layout.gap / panel_height}
        margins = {"left": layout.left / width, "right": 1 - layout.right / width}
        margins |= {"bottom": layout.bottom / height, "top": 1 - top / height}
        grid = figure.add_gridspec(layout.rows, len(layout.widths), width_ratios=layout.widths, **margins, **gaps)
        axes = [figure.add_subplot(grid[cell]) for cell in cells]
        anchor: dict[str, Any] = {"xycoords": "axes fraction", "textcoords": "offset points", "va": "bottom"}
        if self.warning:
            warning = "\n".join(self._wrap_warning(width - layout.left))
            axes[0].annotate(warning, (0, 1), (0, 72 * layout.top), linespacing=1.2, **anchor, **_WARNING_STYLE)
        if self.footnote:
            figure.text(layout.left / width, 0.04 / height, self.footnote, fontsize=SMALL_FONT_PT, va="bottom")
        if self.title:
            title = shorten_text(self.title, int(inner_width * _TITLE_CHARACTERS_PER_INCH))
            axes[0].annotate(title, (0, 1), (0, 72 * (top - LINE_HEIGHT_IN)), parse_math=False, **anchor)
        return axes


def get_figure(ax: Axes) -> Figure:
    """Return the top-level figure of `ax`, which may be in a subfigure."""
    return ax.figure.figure


def build_pair_layout(width: float) -> PanelLayout:
    """Build a layout of two square panels with legends: side by side in two columns, and stacked in one."""
    if width > MAX_SINGLE_COLUMN_IN:
        return PanelLayout((width - 1.24) / 2, widths=(1, 1), gap=0.62, top=LEGEND_MARGIN_IN)
    return PanelLayout(width - 0.62, rows=2, gap=0.6, top=LEGEND_MARGIN_IN)


def draw_notice(text: str, options: FigureOptions) -> Figure:
    """Draw `text` in an empty panel, as a substitute for a figure that would mislead."""
    with options.create_panels(options.get_width(), PanelLayout(0.8, left=0.12, bottom=0.06)) as (ax,):
        ax.text(0.5, 0.5, text, ha="center", va="center", transform=ax.transAxes, parse_math=False)
        ax.set(xticks=[], yticks=[])
    return get_figure(ax)
