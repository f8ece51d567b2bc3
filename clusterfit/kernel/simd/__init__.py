"""Explicit SIMD vectors for numba."""

WIDTH = 8  # float32 lanes in a vector: one AVX2 register
