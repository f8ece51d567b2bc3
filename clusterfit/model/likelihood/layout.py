"""The kernel's layout and stages, generated from the terms' declarations."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from clusterfit.arrays import BoolArray, FloatArray
from clusterfit.kernel.jit import compile_inline
from clusterfit.kernel.records import build_record_allocator, build_record_view
from clusterfit.kernel.simd.lanes import pad_to_lanes
from clusterfit.model.parameter_space import ParameterSpace
from clusterfit.model.term import Stage
from clusterfit.model.terms import TERMS

# The value vector holds these named parameters, then the corrections' coefficients (n_shapes, padded bands).
_INACTIVE_VALUES = {parameter.name: parameter.inactive_value for term in TERMS for parameter in term.parameters}
PARAMETER_DTYPE = np.dtype([(parameter.name, "f4") for term in TERMS for parameter in term.parameters], align=True)
CORRECTIONS_OFFSET = len(_INACTIVE_VALUES)
_CONSTANT_NAMES = tuple(dict.fromkeys(name for term in TERMS for name in term.constants))

# The fields of a segment. Inputs are values at its midpoint; the first band's apparent magnitude is `magnitude`.
# The rates are derivatives in log age.
_SEGMENT_INPUTS = (
    *("log_mass", "magnitude", "cool_profile", "evolved_profile", "late_dwarf_scatter"),
    *("magnitude_rate", "colour_rate"),
)
# Variances (mag^2): independent in each band, in colour, of unreported photometric errors, and common to all bands
_SEGMENT_OUTPUTS = (
    *("log_weight", "band_variance", "colour_variance", "noise_variance", "achromatic_variance"),
    "magnitude_colour_covariance",
)


def _make_segment_dtype(input_type: str, output_type: str) -> np.dtype:
    fields = [(name, input_type) for name in _SEGMENT_INPUTS] + [(name, output_type) for name in _SEGMENT_OUTPUTS]
    return np.dtype(fields, align=True)


view_parameters = build_record_view(PARAMETER_DTYPE)
view_constants = build_record_view(np.dtype([(name, "f8") for name in _CONSTANT_NAMES], align=True))
# The fields that the terms accumulate are float64.
allocate_segment = build_record_allocator(_make_segment_dtype("f4", "f8"))
allocate_segment_gradient = build_record_allocator(_make_segment_dtype("f8", "f4"))


def _chain_functions(functions: Sequence[Callable[..., Any]], sums_results: bool = False) -> Callable[..., Any]:
    """Build one compiled function that calls each of `functions` in turn with its own arguments."""
    if len(functions) == 1:
        return functions[0]
    first, rest = functions[0], _chain_functions(functions[1:], sums_results)

    def call_each(*arguments: Any) -> None:
        first(*arguments)
        rest(*arguments)

    def sum_each(*arguments: Any) -> float:
        return float(first(*arguments) + rest(*arguments))

    return compile_inline(sum_each if sums_results else call_each)


def _compose_stage(name: str, sums_results: bool = False) -> Stage:
    forward, backward = zip(*filter(None, (getattr(term, name) for term in TERMS)), strict=True)
    return Stage(_chain_functions(forward, sums_results), _chain_functions(backward))


apply_scales, backpropagate_scales = _compose_stage("scaling")
apply_segment_terms, backpropagate_segment_terms = _compose_stage("segment")
apply_cell_terms, backpropagate_cell_terms = _compose_stage("cells")
sum_cluster_terms, backpropagate_cluster_terms = _compose_stage("cluster", sums_results=True)


class CoordinateMap(NamedTuple):
    """The map from a point of the sampler to the value vector, and the point's prior.

    Attributes
    ----------
    base : (n_values,)
    effects : (n_free, n_values)
        values = base + x @ effects, where x is the point with its `is_root` coordinates squared.
    is_root : (n_free,)
    prior_nodes, log_prior : (n_free, n_nodes)
        The log-prior is linear between the nodes, and -inf outside them.
    """

    base: FloatArray
    effects: FloatArray
    is_root: BoolArray
    prior_nodes: FloatArray
    log_prior: FloatArray


def build_coordinate_map(
    space: ParameterSpace, mean_corrections: FloatArray, offsets: Mapping[str, float]
) -> CoordinateMap:
    """Lay out a fit's parameters. `mean_corrections` (n_shapes, n_bands) and the named `offsets` are added to them.

    Raises
    ------
    ValueError
        If a parameter is neither declared by a term nor a correction, since the likelihood would ignore it.
    """
    named = [parameter.name for parameter in space.parameters if parameter.correction is None]
    if unknown := [name for name in (*named, *offsets) if name not in _INACTIVE_VALUES]:
        raise ValueError(f"No term in clusterfit.model.terms.TERMS declares the parameter {unknown[0]!r}.")

    def pack_values(rows: Sequence[tuple[Mapping[str, float], FloatArray]]) -> FloatArray:
        named = [[values.get(name, 0.0) for name in _INACTIVE_VALUES] for values, _ in rows]
        return np.hstack(
            [named, pad_to_lanes(np.array([corrections for _, corrections in rows])).reshape(len(rows), -1)]
        )

    zeros = 0 * mean_corrections
    effects = pack_values([({p.name: 1}, zeros if p.correction is None else p.correction) for p in space.free])
    fixed = [p.fixed_value * p.correction for p in space.parameters if p.prior.is_fixed and p.correction is not None]
    values = _INACTIVE_VALUES | dict.fromkeys(space.names, 0.0) | space.fixed
    base = pack_values([(values, mean_corrections + sum(fixed)), (offsets, zeros)]).sum(axis=0)
    return CoordinateMap(
        base.astype(np.float32),
        effects.astype(np.float32),
        np.array([parameter.is_sampled_as_root for parameter in space.free]),
        np.array([density.nodes for density in space.densities]),
        np.array([density.log_densities for density in space.densities]),
    )


def pack_constants(constants: Mapping[str, float]) -> FloatArray:
    """Order the `constants` that the terms declare as `view_constants` reads them. A missing one is a KeyError."""
    return np.array([constants[name] for name in _CONSTANT_NAMES], float)
