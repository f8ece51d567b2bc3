"""Autocovariances of chains, by the Fourier transform. Steps run along the last axis."""

import numpy as np

from clusterfit.arrays import FloatArray


def compute_autocovariance(draws: FloatArray) -> FloatArray:
    """Compute each chain's autocovariance at every lag. It has the shape of `draws`."""
    return invert_power(compute_power(draws), draws.shape[-1])


def compute_power(draws: FloatArray) -> FloatArray:
    """Compute the power spectrum of the centred draws, padded so that no lag wraps around."""
    fft_size = 1 << (2 * draws.shape[-1] - 1).bit_length()
    spectrum = np.fft.rfft(draws - draws.mean(axis=-1, keepdims=True), fft_size)
    return spectrum.real**2 + spectrum.imag**2


def invert_power(power: FloatArray, step_count: int) -> FloatArray:
    return np.fft.irfft(power)[..., :step_count] / step_count
