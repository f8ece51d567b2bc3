"""The memory layout of a block: `WIDTH` weighted Gaussians, one in each SIMD lane.

Its fields are the weight, the mean and the packed lower triangle of the covariance. Each field is one vector.
"""

import numpy as np

from clusterfit.arrays import FloatArray
from clusterfit.kernel.deferred import mark_jitable
from clusterfit.kernel.simd import WIDTH

MEAN_OFFSET = WIDTH


@mark_jitable
def get_triangle_index(i: int, j: int) -> int:
    """Return the packed index of row `i` and column `j` <= `i`. At (d, 0) it is the size of a d x d triangle."""
    return i * (i + 1) // 2 + j


@mark_jitable
def count_block_fields(d: int) -> int:
    return 1 + d + get_triangle_index(d, 0)


@mark_jitable
def get_covariance_offset(d: int, i: int, j: int) -> int:
    return (1 + d + get_triangle_index(i, j)) * WIDTH


def pack_lower_triangle(matrices: FloatArray) -> FloatArray:
    """Pack (..., d, d) as float32 (..., d (d + 1) / 2)."""
    return np.ascontiguousarray(matrices[..., np.tri(matrices.shape[-1], dtype=bool)], np.float32)
