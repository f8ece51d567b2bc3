"""The Bayesian network of the terms that a fit used, in three columns. The central one is the per-star plate."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import batched
from typing import Any

from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch, FancyBboxPatch, Patch, Rectangle
from matplotlib.path import Path

from clusterfit.model.labels import get_label, is_correction
from clusterfit.model.structure_labels import STRUCTURE_LABELS
from clusterfit.plotting.formatting import has_colour_corrections
from clusterfit.plotting.layout.legend import LEGEND_MARGIN_IN, draw_legend_row
from clusterfit.plotting.layout.panels import MAX_SINGLE_COLUMN_IN, FigureOptions, PanelLayout, get_figure
from clusterfit.plotting.layout.style import ARROW_STYLE, BLACK, BLUE, GREY, SMALL_FONT_PT
from clusterfit.result.fit import Fit
from clusterfit.result.summary import HEADLINE_PARAMETERS, Summary

# Title, row, column, children and parameters
_PARAMETER_GROUPS = (
    ("Mixture weights", 1, -1, ["member"], ["field_fraction", "outlier_fraction"]),
    ("Population", 2, -1, ["mass"], ["mass_slope", "mass_turnover", "binary_fraction"]),
    ("Isochrone", 3, -1, ["true"], ["z", "age_myr", "age_spread"]),
    ("Distance, dust", 3, 1, ["true", "parallax"], ["distance_pc", "ebv", "rv", "av_spread"]),
    ("Scatter", 4, -1, ["observed"], ["scatter", "colour_scatter", "cool_scatter", "evolved_scatter", "faint_noise"]),
    ("Incompleteness", 5, -1, ["selected"], ["fade", "fade_width", "completeness"]),
)
_NODE_STYLES: dict[str, dict[str, Any]] = {
    "sampled": {"facecolor": "#dcecf7", "edgecolor": BLUE},
    "marginalised": {"facecolor": "white", "edgecolor": BLACK},
    "conditioned on": {"facecolor": "#d9d9d9", "edgecolor": GREY},
}
_DERIVED_NAMES = {*STRUCTURE_LABELS, "n_members"}  # computed after the fit, so not in the network
_SYMBOLS_PER_LINE, _MAX_SYMBOLS = 3, 6
_NODE_WIDTH, _NODE_HEIGHT = 0.72, 0.74  # in columns and rows


@dataclass(frozen=True)
class Node:
    """One box of the network. `role` is a key of `_NODE_STYLES`, and `column` is -1, 0 or 1."""

    text: str
    role: str
    row: int
    column: int
    children: Sequence[str] = ()


def plot_network(fit: Fit, options: FigureOptions) -> Figure:
    """Plot the network, with the number of stars on its plate."""
    nodes, width = build_network_nodes(fit.info), options.get_width()
    first, last = (extreme(node.row for node in nodes.values()) for extreme in (min, max))
    layout = PanelLayout(0.62 * (last - first + 1.3), left=0.06, right=0.06, bottom=0.04, top=LEGEND_MARGIN_IN)
    with options.create_panels(width, layout) as (ax,):
        ax.set(xlim=(-1.43, 1.43), ylim=(last + 0.8, first - 0.5))
        ax.set_axis_off()
        ax.add_patch(Rectangle((-0.55, first - 0.47), 1.06, last - first + 1.22, fill=False, color=GREY))
        ax.text(0, last + 0.57, f"{fit.info.n_stars:,} stars", ha="center", va="center", fontsize=SMALL_FONT_PT)
        boxes, box_style, font_size = {}, "round,pad=0,rounding_size=0.06", 7 if width < MAX_SINGLE_COLUMN_IN else None
        for name, node in nodes.items():
            x, box_width = node.column * 1.02, _NODE_WIDTH + 0.06 * abs(node.column)
            corner = x - box_width / 2, node.row - _NODE_HEIGHT / 2
            boxes[name] = FancyBboxPatch(corner, box_width, _NODE_HEIGHT, box_style, **_NODE_STYLES[node.role])
            ax.add_patch(boxes[name])
            ax.text(x, node.row, node.text, ha="center", va="center", fontsize=font_size, linespacing=1.1)
        for name, node in nodes.items():
            for child in filter(nodes.__contains__, node.children):
                ax.add_patch(_build_arrow(node, nodes[child], boxes[name], boxes[child]))
        draw_legend_row(ax, [(Patch(**style), role.capitalize()) for role, style in _NODE_STYLES.items()])
    return get_figure(ax)


def build_network_nodes(summary: Summary) -> dict[str, Node]:
    """Build the nodes for the parameters and data that the fit used, by name."""
    structure, estimates = summary.structure, summary.parameters
    mass_text = "Mass and\ncompanion" if summary.has_component("binary_fraction") else "Mass"
    nodes = {
        "member": Node("Member,\noutlier or field", "marginalised", 1, 0, ["mass", "observed"]),
        "mass": Node(mass_text, "marginalised", 2, 0, ["true"]),
        "true": Node("True\nmagnitudes", "marginalised", 3, 0, ["observed"]),
        "observed": Node("Observed\nmagnitudes", "conditioned on", 4, 0, ["selected"]),
        "selected": Node("In the\ncatalog", "conditioned on", 5, 0),
        "field": Node("Density of\nfield stars", "conditioned on", 5, 1, ["observed"]),
    }
    # Numbered parameters are grouped by their base name: completeness_2 -> completeness
    base_names = {name: name.rstrip("0123456789").removesuffix("_") for name in estimates if summary.is_free(name)}
    fixed_names = {name for name in HEADLINE_PARAMETERS if name in estimates and estimates[name].fixed}
    for title, row, column, children, names in _PARAMETER_GROUPS:
        free = [get_label(name).tex for name, base_name in base_names.items() if base_name in names]
        free = free if len(free) <= _MAX_SYMBOLS else [*free[: _MAX_SYMBOLS - 2], "…", free[-1]]
        lines = [", ".join(symbols) for symbols in batched(free, _SYMBOLS_PER_LINE, strict=False)]
        if fixed := [get_label(name).tex for name in names if name in fixed_names]:
            lines.append(f"{', '.join(fixed)} fixed")
        if lines:
            role = "sampled" if free else "conditioned on"
            nodes[title] = Node("\n".join([title, *lines]), role, row, column, children)
    grouped = {*HEADLINE_PARAMETERS, *(name for *_, names in _PARAMETER_GROUPS for name in names)}
    ungrouped = [
        name for name, base_name in base_names.items() if base_name not in grouped and name not in _DERIVED_NAMES
    ]
    lines = ["Corrections to\nmodel colours"] if has_colour_corrections(summary) else []
    if other_count := sum(not is_correction(name) for name in ungrouped):
        lines.append(f"{'and ' * len(lines)}{other_count} other term{'s' * (other_count > 1)}")
    if lines:
        nodes["systematics"] = Node("\n".join(lines), "sampled" if ungrouped else "marginalised", 4, 1, ["true"])
    if "parallax" in structure:
        nodes["parallax"] = Node("Members' mean\nparallax", "conditioned on", 2, 1)
    inputs = ["position"] * bool(summary.king_radii)
    inputs += [label for key, label in (("pmra", "motion"), ("parallax", "parallax")) if key in structure]
    if "membership" in summary.catalog["columns"]:
        inputs = ["published\nprobability"]
    if inputs:
        nodes["membership_prior"] = Node(",\n".join(inputs).capitalize(), "conditioned on", 0, 0, ["member"])
    return nodes


def _build_arrow(parent: Node, child: Node, start: Patch, end: Patch) -> FancyArrowPatch:
    style: dict[str, Any] = ARROW_STYLE | {"linewidth": 0.6}
    if child.row - parent.row > 1:  # route it around the rows between
        edge, detour, top, bottom = -_NODE_WIDTH / 2, -_NODE_WIDTH / 2 - 0.11, parent.row + 0.2, child.row - 0.2
        return FancyArrowPatch(path=Path([(edge, top), (detour, top), (detour, bottom), (edge, bottom)]), **style)
    return FancyArrowPatch((parent.column, parent.row), (child.column, child.row), patchA=start, patchB=end, **style)
