"""Legends above a panel, where they hide no data."""

from collections.abc import Sequence
from typing import Any

from matplotlib import rcParams
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties
from matplotlib.legend import Legend
from matplotlib.textpath import text_to_path
from matplotlib.transforms import ScaledTranslation

from clusterfit.plotting.formatting import shorten_text
from clusterfit.plotting.layout.style import LINE_HEIGHT_IN, SMALL_FONT_PT

LegendEntries = Sequence[tuple[Artist, str]]

LEGEND_MARGIN_IN = LINE_HEIGHT_IN + 0.06  # a top margin that holds one legend row
_FONT = FontProperties(family="STIXGeneral", size=SMALL_FONT_PT)
_LINE_HANDLE_WIDTH_IN, _MARKER_HANDLE_WIDTH_IN = 0.28, 0.17  # including the padding
_HINTING_FACTOR = 0.92  # hinted glyphs are slightly wider than their outlines
_MAX_CHARACTER_WIDTH_IN = 0.11


def draw_legend_row(ax: Axes, entries: LegendEntries, row: int = 0, handle_length: float | None = None) -> None:
    """Draw `entries` on one line above `ax`. `row` counts up from the axes; `handle_length` is in font sizes."""
    offset_in = 0.03 + row * FontProperties(size=rcParams["legend.fontsize"]).get_size_in_points() / 50
    transform = ax.transAxes + ScaledTranslation(0, offset_in, ax.figure.dpi_scale_trans)
    style: dict[str, Any] = {"loc": "lower left", "bbox_to_anchor": (0, 1), "bbox_transform": transform}
    style |= {"borderpad": 0, "borderaxespad": 0, "frameon": False, "handletextpad": 0.4, "columnspacing": 0.9}
    legend = Legend(ax, *zip(*entries, strict=True), ncols=len(entries), handlelength=handle_length or 1.5, **style)
    for text in legend.get_texts():
        text.set_parse_math(False)
    ax.add_artist(legend).set_clip_on(False)


class WrappedLegend:
    """One legend for a whole figure, wrapped to `width` inches.

    Each of `groups` stays on one row if it fits, and joins the previous row if there is room.

    Attributes
    ----------
    rows : list of list of (Artist, str)
        The entries of each row, from the top.
    height : float
        The top margin that the legend needs, in inches.
    """

    def __init__(self, groups: Sequence[LegendEntries], width: float) -> None:
        self.rows: list[list[tuple[Artist, str]]] = []
        max_label_width = _HINTING_FACTOR * (width - _LINE_HANDLE_WIDTH_IN)
        for group in groups:
            entries = [(artist, _truncate_label(label, max_label_width)) for artist, label in group]
            for part in [entries] if _measure_row(entries) <= width else [[entry] for entry in entries]:
                if self.rows and _measure_row([*self.rows[-1], *part]) <= width:
                    self.rows[-1] += part
                elif part:
                    self.rows.append(part)
        self.height = 0.06 + LINE_HEIGHT_IN * len(self.rows)

    def draw_above(self, ax: Axes) -> None:
        for row, entries in enumerate(reversed(self.rows)):
            draw_legend_row(ax, entries, row, 0.6 if _has_only_markers(entries) else 1.5)


def _has_only_markers(entries: LegendEntries) -> bool:
    return all(getattr(artist, "get_linestyle", str)() == "None" for artist, _ in entries)


def _measure_text(text: str) -> float:
    """Return the width of `text` in inches. Non-ASCII characters count as M, since the font may lack them."""
    ascii_text = "".join(character if character.isascii() else "M" for character in text)
    return float(text_to_path.get_text_width_height_descent(ascii_text, _FONT, False)[0] / 72)


def _measure_row(entries: LegendEntries) -> float:
    handle_width = _MARKER_HANDLE_WIDTH_IN if _has_only_markers(entries) else _LINE_HANDLE_WIDTH_IN
    return sum(_measure_text(label) + handle_width for _, label in entries)


def _truncate_label(label: str, width: float) -> str:
    length = 70
    while _measure_text(shorten_text(label, length)) > width and length > width / _MAX_CHARACTER_WIDTH_IN:
        length -= 4
    return shorten_text(label, length)
