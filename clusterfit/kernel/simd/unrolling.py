"""Small matrix algebra on SIMD vectors, with no loops left in the machine code.

LLVM does not unroll triangular loops, which then run through memory at half the speed. A function decorated with
`unroll_function` is instead traced: it runs as Python at compile time, on objects that emit its arithmetic.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from clusterfit.kernel import MAX_FEATURES
from clusterfit.kernel.simd import WIDTH
from clusterfit.kernel.simd import lanes as simd


@dataclass(frozen=True)
class TracedLanes:
    """A vector whose operators emit LLVM instructions."""

    builder: Any
    value: Any

    def _emit_operation(self, operation: Callable[..., Any], other: TracedLanes | float) -> TracedLanes:
        operand = other.value if isinstance(other, TracedLanes) else simd.FLOAT_VECTOR([float(other)] * WIDTH)
        return TracedLanes(self.builder, operation(self.value, operand, flags=simd.CONTRACT_FLAGS))

    def __add__(self, other: TracedLanes | float) -> TracedLanes:
        return self._emit_operation(self.builder.fadd, other)

    def __sub__(self, other: TracedLanes | float) -> TracedLanes:
        return self._emit_operation(self.builder.fsub, other)

    def __mul__(self, other: TracedLanes | float) -> TracedLanes:
        return self._emit_operation(self.builder.fmul, other)

    def compute_inverse_sqrt(self, minimum: float) -> TracedLanes:
        """1 / sqrt(max(self, least))"""
        builder, floor = self.builder, simd.FLOAT_VECTOR([minimum] * WIDTH)
        clamped = builder.select(builder.fcmp_ordered(">", self.value, floor), self.value, floor)
        root = simd.call_llvm(builder, f"llvm.sqrt.v{WIDTH}f32", simd.FLOAT_VECTOR, clamped)
        return TracedLanes(builder, builder.fdiv(simd.FLOAT_VECTOR([1.0] * WIDTH), root))


@dataclass(frozen=True)
class TracedMemory:
    """The target of `get_pointer` or `allocate_scratch`. Indices count vectors."""

    context: Any
    builder: Any
    pointer: Any

    def _emit_address(self, index: int, kind: Any) -> Any:
        start = self.builder.bitcast(self.pointer, kind.as_pointer())
        return self.builder.gep(start, [ir.IntType(64)(index)])

    def __getitem__(self, index: int) -> TracedLanes:
        return TracedLanes(
            self.builder,
            self.builder.load(self._emit_address(index, simd.FLOAT_VECTOR), align=4, typ=simd.FLOAT_VECTOR),
        )

    def __setitem__(self, index: int, lanes: TracedLanes) -> None:
        self.builder.store(lanes.value, self._emit_address(index, simd.FLOAT_VECTOR), align=4)

    def load_scalar(self, index: int) -> TracedLanes:
        """Broadcast one element to every lane. `index` counts float32 elements."""
        value = self.builder.load(self._emit_address(index, ir.FloatType()), typ=ir.FloatType())
        return TracedLanes(self.builder, simd.emit_broadcast(self.context, self.builder, value, types.float32))


def sum_terms(terms: list[TracedLanes]) -> TracedLanes:
    return sum(terms[1:], terms[0])


@simd.intrinsic
def get_pointer(_: Any, array: Any, offset: Any) -> Any:
    """Return a pointer into `array` for a traced function, with `offset` counted as in `load_lanes`."""
    return types.CPointer(simd.lanes_type)(array, types.intp), simd.emit_address


def unroll_function(function: Callable[..., TracedLanes | None]) -> Any:
    """Trace `function` once for each feature count, which is its first argument.

    Callers pass the other arguments as pointers, vectors or numbers.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        traced_arguments = [
            TracedMemory(context, builder, value)
            if isinstance(kind, types.CPointer)
            else TracedLanes(builder, simd.emit_broadcast(context, builder, value, kind))
            for value, kind in zip(cgutils.unpack_tuple(builder, arguments[1]), signature.args[1], strict=True)
        ]
        result, done = cgutils.alloca_once(builder, simd.FLOAT_VECTOR, zfill=True), builder.append_basic_block()
        switch = builder.switch(arguments[0], done)
        for d in range(2, MAX_FEATURES + 1):
            builder.position_at_end(builder.append_basic_block())
            switch.add_case(d, builder.block)
            if lanes := function(d, *traced_arguments):
                builder.store(lanes.value, result)
            builder.branch(done)
        builder.position_at_end(done)
        return builder.load(result, typ=simd.FLOAT_VECTOR)

    def typer(_: Any, d: Any, *rest: Any) -> Any:
        return simd.lanes_type(types.intp, types.StarArgTuple.from_types(rest)), emit

    typer.__name__ = function.__name__
    return simd.intrinsic(typer)
