"""Type aliases for numpy arrays. They document the dtype without enforcing it."""

from typing import Any

from numpy.typing import NDArray

type FloatArray = NDArray[Any]
type IntArray = NDArray[Any]
type BoolArray = NDArray[Any]
type StringArray = NDArray[Any]
