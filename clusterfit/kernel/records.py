"""Access to numbers by name in compiled code. A field is a constant offset, and an unknown one does not compile."""

from typing import Any

import numba
import numpy as np
from numba.core import cgutils

from clusterfit.kernel.simd.lanes import intrinsic


def build_record_view(dtype: np.dtype) -> Any:
    """Build a compiled function that views the start of a contiguous array as one record of `dtype`."""
    record_type = numba.from_dtype(dtype)

    def emit_view(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        return builder.bitcast(data, context.get_value_type(record_type))

    @intrinsic
    def view_record(_: Any, array: Any) -> Any:
        return record_type(array), emit_view

    return view_record


def build_record_allocator(dtype: np.dtype) -> Any:
    """Build a compiled function that returns a zeroed record of `dtype`, on its caller's stack."""
    record_type = numba.from_dtype(dtype)

    def emit_allocation(context: Any, builder: Any, *_: Any) -> Any:
        return cgutils.alloca_once(builder, context.get_data_type(record_type), zfill=True)

    @intrinsic
    def allocate_record(_: Any) -> Any:
        return record_type(), emit_allocation

    return allocate_record
