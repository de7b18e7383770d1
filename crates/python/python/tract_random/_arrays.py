"""Python's values as arrays, without NumPy's rounding of large whole numbers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def exact_array(given: Any, name: str = "it") -> NDArray[Any]:
    """``numpy.asarray``, in a type that holds each whole number exactly. ``name`` is for errors."""
    array = np.asarray(given)
    # NumPy gives a list of large whole numbers the type float or object.
    is_list = array.dtype.kind == "f" and not hasattr(given, "dtype")
    if array.dtype != object and not (is_list and (np.abs(array) >= np.float64(2**53)).any()):
        return array
    objects = np.asarray(given, object)
    numbers = objects.ravel().tolist()
    if not all(isinstance(number, int | float | np.number | np.bool_) for number in numbers):
        return array
    wholes = [int(number) for number in numbers if not isinstance(number, float | np.inexact)]
    low, high = min(wholes, default=0), max(wholes, default=0)
    for dtype in (np.int64, np.uint64) if len(wholes) == len(numbers) else ():
        if np.iinfo(dtype).min <= low and high <= np.iinfo(dtype).max:
            return objects.astype(dtype)
    if max(-low, high).bit_length() < 1024 and all(float(whole) == whole for whole in wholes):
        return objects.astype(np.float64)
    raise ValueError(f"no 64-bit type holds all of {name}, with its numbers from {low} to {high}")
