"""Compute and parse axis limits. This module loads no matplotlib."""

import math
from collections.abc import Sequence

import numpy as np

from clusterfit.arrays import BoolArray, FloatArray
from clusterfit.errors import InputError

Range = tuple[float, float]  # left and right, or bottom and top
Limits = tuple[Range, Range]  # of the x and y axes
RequestedRange = str | Sequence[float | None] | None  # such as "0.6,1.4" or (0.6, None)


def pad_limits(values: FloatArray, lower_pad: float = 0.04, upper_pad: float = 0.04) -> Range:
    """Return the range of `values`, extended at each end by these fractions of its span."""
    low, high = values.min(), values.max()
    span = max(high - low, 1e-3)
    return float(low - lower_pad * span), float(high + upper_pad * span)


def resolve_range(name: str, requested: RequestedRange, default: Range) -> Range:
    """Validate the option `name`, and give it the direction of `default`, which also replaces an omitted end."""
    if requested is None:
        return default
    try:
        pairs = zip(requested.split(",") if isinstance(requested, str) else requested, default, strict=True)
        low, high = sorted(fallback if end is None or end == "" else float(end) for end, fallback in pairs)
    except TypeError, ValueError:
        low = high = math.nan
    if not -math.inf < low < high < math.inf:
        raise InputError(f"{name} must be two different finite numbers, such as 0.6,1.4, got {requested!r}.")
    return (low, high) if default[0] < default[1] else (high, low)


def mask_visible(points: FloatArray, limits: Limits) -> BoolArray:
    """Mark the `points`, of shape (n_points, 2), that lie within `limits`."""
    low, high = np.sort(limits).T
    return ((points >= low) & (points <= high)).all(axis=1)
