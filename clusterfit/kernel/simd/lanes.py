"""A numba type for a SIMD vector of eight float32 lanes, and its operations.

numba's vectoriser skips short and nested loops, and the likelihood has both. With this type the kernel states its
vectors explicitly, and LLVM maps them to any processor. Offsets count float32 elements from the start of a
C-contiguous array and are not bounds-checked, so an array that is read near its end comes from `allocate_padded`.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from clusterfit.arrays import FloatArray
from clusterfit.kernel.jit import compile_inline
from clusterfit.kernel.simd import WIDTH

FLOAT_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)
_INTEGER_VECTOR = ir.VectorType(ir.IntType(32), WIDTH)
_MANTISSA_BITS, _EXPONENT_BIAS = 23, 127
_ROUNDING_CONSTANT = 1.5 * 2**_MANTISSA_BITS  # adding it rounds a float32 to an integer, which is then its low bits
_MIN_EXPONENT = -40 * math.log2(math.e)
_SCRATCH_SIZE = WIDTH * WIDTH

# Untyped, because callers never pass an intrinsic's first argument, the typing context.
intrinsic: Any = extending.intrinsic


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


lanes_type = _LanesType()


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, FLOAT_VECTOR)


def allocate_padded(shape: tuple[int, ...]) -> FloatArray:
    """Allocate float32 zeros, with room after the last element for one more vector load."""
    size = math.prod(shape)
    return np.zeros(size + WIDTH, np.float32)[:size].reshape(shape)


def pad_to_lanes(values: FloatArray) -> FloatArray:
    """Copy `values` as float32, padding the last axis with zeros to a multiple of `WIDTH`."""
    *others, length = values.shape
    lanes = allocate_padded((*others, length + -length % WIDTH))
    lanes[..., :length] = values
    return lanes


def emit_broadcast(context: Any, builder: Any, value: Any, numba_type: Any) -> Any:
    """Emit the conversion of a number to a vector. A vector is returned unchanged."""
    if numba_type == lanes_type:
        return value
    scalar = context.cast(builder, value, numba_type, types.float32)
    first = builder.insert_element(FLOAT_VECTOR(ir.Undefined), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _INTEGER_VECTOR([0] * WIDTH))


def call_llvm(builder: Any, name: str, result: Any, value: Any) -> Any:
    signature = ir.FunctionType(result, [value.type])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), [value])


def _define_operator(functions: list[Any], emit: Callable[[Any, Any, Any], Any]) -> None:
    def typer(context: Any) -> Any:
        return lambda left, right: lanes_type if lanes_type in (left, right) else None

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pairs = zip(arguments, signature.args, strict=True)
        return emit(builder, *(emit_broadcast(context, builder, *pair) for pair in pairs))

    for function in functions:
        type_callable(function)(typer)
        for operands in [(_LanesType, _LanesType), (_LanesType, types.Number), (types.Number, _LanesType)]:
            lower_builtin(function, *operands)(lower)


CONTRACT_FLAGS = ["contract"]
_define_operator([operator.add, operator.iadd], lambda builder, a, b: builder.fadd(a, b, flags=CONTRACT_FLAGS))
_define_operator([operator.sub, operator.isub], lambda builder, a, b: builder.fsub(a, b, flags=CONTRACT_FLAGS))
_define_operator([operator.mul, operator.imul], lambda builder, a, b: builder.fmul(a, b, flags=CONTRACT_FLAGS))
_define_operator([operator.truediv], lambda builder, a, b: builder.fdiv(a, b))


def emit_address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.bitcast(builder.gep(data, [arguments[1]]), FLOAT_VECTOR.as_pointer())


def _is_float32_contiguous(array: Any) -> bool:
    return bool(array.dtype == types.float32 and array.layout == "C")


@intrinsic
def load_lanes(_: Any, array: Any, offset: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(emit_address(context, builder, signature, arguments), align=4, typ=FLOAT_VECTOR)

    return (lanes_type(array, types.intp), emit) if _is_float32_contiguous(array) else None


@intrinsic
def store_lanes(_: Any, array: Any, offset: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], emit_address(context, builder, signature, arguments), align=4)

    return (types.void(array, types.intp, lanes_type), emit) if _is_float32_contiguous(array) else None


@intrinsic
def accumulate_lanes(_: Any, array: Any, offset: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = emit_address(context, builder, signature, arguments)
        before = builder.load(pointer, align=4, typ=FLOAT_VECTOR)
        builder.store(builder.fadd(before, arguments[2], flags=CONTRACT_FLAGS), pointer, align=4)

    return (types.void(array, types.intp, lanes_type), emit) if _is_float32_contiguous(array) else None


@intrinsic
def store_sequence(_: Any, array: Any, offset: Any, first: Any) -> Any:
    """Store `WIDTH` consecutive integers, from `first`, in an int32 `array`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lane = builder.insert_element(_INTEGER_VECTOR(ir.Undefined), arguments[2], ir.IntType(32)(0))
        repeated = builder.shuffle_vector(lane, lane, _INTEGER_VECTOR([0] * WIDTH))
        pointer = builder.bitcast(emit_address(context, builder, signature, arguments), _INTEGER_VECTOR.as_pointer())
        builder.store(builder.add(repeated, _INTEGER_VECTOR(list(range(WIDTH)))), pointer, align=4)

    return (types.void(array, types.intp, types.int32), emit) if array == types.int32[::1] else None


@intrinsic
def broadcast_scalar(_: Any, number: Any) -> Any:
    return lanes_type(number), lambda context, builder, _, values: emit_broadcast(context, builder, values[0], number)


def _build_reduction(combine: Callable[[Any, Any, Any], Any]) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        value, half = arguments[0], WIDTH // 2
        while half:
            permutation = _INTEGER_VECTOR([index ^ half for index in range(WIDTH)])
            value, half = combine(builder, value, builder.shuffle_vector(value, value, permutation)), half // 2
        return builder.extract_element(value, ir.IntType(32)(0))

    return types.float32(lanes_type), emit


def _emit_minimum(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


@intrinsic
def reduce_sum(_: Any, value: Any) -> Any:
    return _build_reduction(lambda builder, a, b: builder.fadd(a, b))


@intrinsic
def reduce_min(_: Any, value: Any) -> Any:
    return _build_reduction(_emit_minimum)


@intrinsic
def load_scalar(_: Any, array: Any, offset: Any) -> Any:
    """Load one element, addressed as in `load_lanes`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = builder.bitcast(emit_address(context, builder, signature, arguments), ir.FloatType().as_pointer())
        return builder.load(pointer, typ=ir.FloatType())

    return (types.float32(array, types.intp), emit) if _is_float32_contiguous(array) else None


@intrinsic
def select_below(_: Any, value: Any, limit: Any, then: Any, otherwise: Any) -> Any:
    """Return, lane by lane, `then` where `value` < `limit` and `otherwise` elsewhere."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        a, b, c, d = (emit_broadcast(context, builder, *pair) for pair in zip(arguments, signature.args, strict=True))
        return builder.select(builder.fcmp_ordered("<", a, b), c, d)

    return lanes_type(value, limit, then, otherwise), emit


@intrinsic
def allocate_scratch(_: Any) -> Any:
    """Allocate WIDTH x WIDTH vectors on the stack. LLVM keeps them in registers where the indices are constant."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return cgutils.alloca_once(builder, FLOAT_VECTOR, size=_SCRATCH_SIZE)

    return types.CPointer(lanes_type)(), emit


@intrinsic
def transpose_lanes(_: Any, lanes: Any) -> Any:
    """Transpose in place the first `WIDTH` vectors of a scratch buffer."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointers = [builder.gep(arguments[0], [ir.IntType(32)(row)]) for row in range(WIDTH)]
        rows, size = [builder.load(pointer, typ=FLOAT_VECTOR) for pointer in pointers], 1
        while size < WIDTH:  # swap the blocks of this size that lie off the diagonal
            keep = _INTEGER_VECTOR([i + (WIDTH - size) * bool(i & size) for i in range(WIDTH)])
            swap = _INTEGER_VECTOR([i + (WIDTH if i & size else size) for i in range(WIDTH)])
            rows = [
                builder.shuffle_vector(rows[i & ~size], rows[i | size], swap if i & size else keep)
                for i in range(WIDTH)
            ]
            size *= 2
        for pointer, row in zip(pointers, rows, strict=True):
            builder.store(row, pointer)

    return types.void(lanes), emit


@intrinsic
def sqrt(_: Any, value: Any) -> Any:
    name = f"llvm.sqrt.v{WIDTH}f32"
    return lanes_type(lanes_type), lambda context, builder, _, values: call_llvm(builder, name, FLOAT_VECTOR, values[0])


@intrinsic
def mask_below(_: Any, value: Any, limit: Any) -> Any:
    """Return an integer in which bit i is set if lane i of `value` is below that of `limit`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        a, b = (emit_broadcast(context, builder, *pair) for pair in zip(arguments, signature.args, strict=True))
        return builder.zext(builder.bitcast(builder.fcmp_ordered("<", a, b), ir.IntType(WIDTH)), ir.IntType(64))

    return types.int64(value, limit), emit


@intrinsic
def count_trailing_zeros(_: Any, mask: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], cgutils.false_bit)

    return types.int64(types.int64), emit


@compile_inline
def find_first_not_below(table: FloatArray, start: int, limit: float) -> int:
    """Return the first index from `start` at which `table` is not below `limit`. One must exist.

    It tests a vector at a time, so a short search takes no branch that depends on the data.
    """
    count = WIDTH
    while count == WIDTH:
        count = count_trailing_zeros(~mask_below(load_lanes(table, start), limit))
        start += count
    return start


@intrinsic
def _scale_by_power(_: Any, value: Any, rounded: Any) -> Any:
    """(x, n + _ROUNDING_CONSTANT) -> x * 2 ** n, by adding the low bits of the second to the first's exponent"""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits, integer = (builder.bitcast(argument, _INTEGER_VECTOR) for argument in arguments)
        exponent = builder.shl(integer, _INTEGER_VECTOR([_MANTISSA_BITS] * WIDTH))
        return builder.bitcast(builder.add(bits, exponent), FLOAT_VECTOR)

    return lanes_type(lanes_type, lanes_type), emit


@intrinsic
def _split_mantissa(_: Any, value: Any) -> Any:
    """x -> (e, m) with x = m * 2 ** e and 1 <= m < 2"""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits, shift = builder.bitcast(arguments[0], _INTEGER_VECTOR), _INTEGER_VECTOR([_MANTISSA_BITS] * WIDTH)
        exponent = builder.sub(builder.lshr(bits, shift), _INTEGER_VECTOR([_EXPONENT_BIAS] * WIDTH))
        mantissa = builder.bitcast(builder.sub(bits, builder.shl(exponent, shift)), FLOAT_VECTOR)
        parts = [builder.sitofp(exponent, FLOAT_VECTOR), mantissa]
        return context.make_tuple(builder, signature.return_type, parts)

    return types.UniTuple(lanes_type, 2)(lanes_type), emit


def _compute_exp2(fraction: FloatArray) -> FloatArray:
    return 2.0**fraction


_E0, _E1, _E2, _E3, _E4 = (
    np.polynomial.Chebyshev.interpolate(_compute_exp2, 4, domain=[-0.5, 0.5])
    .convert(kind=np.polynomial.Polynomial)
    .coef
)


@compile_inline
def exp2(x: Any) -> Any:
    """Approximate 2 ** x within 1e-5 for x < 120. It is floored at exp(-40), since denormal products are slow."""
    x = select_below(_MIN_EXPONENT, x, x, _MIN_EXPONENT)
    rounded = x + _ROUNDING_CONSTANT
    f = x - (rounded - _ROUNDING_CONSTANT)
    return _scale_by_power(_E0 + f * (_E1 + f * (_E2 + f * (_E3 + f * _E4))), rounded)


@compile_inline
def exp(x: Any) -> Any:
    return exp2(x * math.log2(math.e))


@compile_inline
def log(x: Any) -> Any:
    """Approximate ln(x) within 1e-6 for x > 0, by the series of artanh about sqrt(2)."""
    exponent, mantissa = _split_mantissa(x)
    t = (mantissa - math.sqrt(2.0)) / (mantissa + math.sqrt(2.0))
    t2 = t * t
    return (exponent + 0.5) * math.log(2.0) + t * (2.0 + t2 * (2 / 3 + t2 * (2 / 5 + t2 * (2 / 7))))
