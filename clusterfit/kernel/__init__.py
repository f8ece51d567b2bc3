"""Compiled numerical building blocks: SIMD vectors, grid interpolation and Gaussian mixture densities."""

MAX_FEATURES = 5  # a magnitude and four colours
