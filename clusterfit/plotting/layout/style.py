"""The figures' style and encoding. The style applies only during drawing and saving, so rcParams are unchanged."""

import io
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib.style
from matplotlib.figure import Figure

from clusterfit.plotting.registry import FIGURE_FORMATS

# Okabe and Ito's palette, which stays distinct under the common colour vision deficiencies
BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY_BLUE = "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"
BLACK, GREY = "#1a1a1a", "#8c8c8c"
SERIES_COLOURS = (BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY_BLUE, BLACK)
_LINE_STYLES = ("solid", "dashed", "dashdot", "dotted")
ARROW_STYLE: dict[str, Any] = {"arrowstyle": "-|>", "color": BLACK, "mutation_scale": 6, "shrinkA": 0, "shrinkB": 0}
DEFAULT_DPI = 300
SMALL_FONT_PT = 7.5
LINE_HEIGHT_IN = 0.15  # of a title, a warning or a legend row
MAX_VECTOR_POINTS = 3000  # more markers are rasterised, to keep PDFs small

_TICK_PARAMS = {"direction": "in", "labelsize": SMALL_FONT_PT, "major.pad": 2.5}
_TICK_PARAMS |= {"major.size": 3, "major.width": 0.6, "minor.size": 1.6, "minor.width": 0.5}
_RC_PARAMS: dict[str, Any] = {
    "font.family": ["STIXGeneral", "DejaVu Sans"],  # both are bundled with matplotlib
    "mathtext.fontset": "stix",
    "font.size": 8.5,
    "axes.titlesize": "medium",
    "axes.titley": 1.0,  # automatic title placement would measure every tick label
    "axes.linewidth": 0.6,
    "axes.labelpad": 3,
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-7, 7),
    "lines.linewidth": 1.0,
    "patch.linewidth": 0.6,
    "legend.frameon": False,
    "legend.fontsize": SMALL_FONT_PT,
    **{f"{axis}tick.{name}": value for axis in "xy" for name, value in _TICK_PARAMS.items()},
    "xtick.top": True,
    "ytick.right": True,
    "figure.dpi": 150,
    "savefig.dpi": DEFAULT_DPI,
    "pdf.fonttype": 42,  # TrueType; journals reject matplotlib's default, Type 3
    "ps.fonttype": 42,
}
# Level 3 compresses a figure to within 5% of the default's size, in a fifth less time.
_FORMAT_OPTIONS: dict[str, dict[str, Any]] = {
    "pdf": {"metadata": {"CreationDate": None}},
    "png": {"pil_kwargs": {"compress_level": 3}},
}
_RC_PARAMS_LOCK = threading.RLock()  # rcParams are global to all threads


def get_series_style(index: int) -> dict[str, Any]:
    """Return the colour and line style of series `index`, so that lines also differ in greyscale."""
    return {"color": SERIES_COLOURS[index % len(SERIES_COLOURS)], "linestyle": _LINE_STYLES[index % len(_LINE_STYLES)]}


@contextmanager
def apply_paper_style() -> Iterator[None]:
    """Replace rcParams with the journal style for the duration of the block."""
    with _RC_PARAMS_LOCK, matplotlib.style.context(_RC_PARAMS, after_reset=True), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")  # the placeholder glyph already shows it
        yield


class PaperFigure(Figure):
    """A figure that is always saved in the journal style, and displays in a notebook without pyplot."""

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with apply_paper_style():
            super().savefig(*arguments, **options)

    def _repr_png_(self) -> bytes:
        return render_figure(self, "png", dpi=170)


def encode_figure(name: str, figure: Figure) -> dict[str, bytes]:
    """Render `figure` in every format, and return the contents by file name."""
    return {f"{name}.{file_format}": render_figure(figure, file_format) for file_format in FIGURE_FORMATS}


def render_figure(figure: Figure, file_format: str, dpi: float = DEFAULT_DPI) -> bytes:
    """Render `figure` as pdf or png. The output has no timestamp, so it is reproducible."""
    content = io.BytesIO()
    figure.savefig(content, format=file_format, dpi=dpi, **_FORMAT_OPTIONS[file_format])
    return content.getvalue()
