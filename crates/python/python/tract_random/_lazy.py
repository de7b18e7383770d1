"""A draw whose elements are made only when they are asked for."""

import math
import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from . import _native

Stream: TypeAlias = tuple[int, int, str]
"""A key, the number of a draw, and a generator."""


# How many of a parameter's last axes list classes or components, where any do.
_CORE_AXES = {
    "categorical": {"logits": 1},
    "token": {"logits": 1},
    "multinomial_counts": {"pvals": 1},
    "multivariate_hypergeometric": {"colors": 1},
    "multivariate_normal": {"mean": 1, "cov": 2},
}


def least_shape(distribution: str, parameters: Mapping[str, ArrayLike]) -> tuple[int, ...]:
    """The smallest shape of a draw that reads every element of its parameters."""
    shapes, vector = [], list[int]()
    for name, value in parameters.items():
        shape, core = np.shape(value), _CORE_AXES.get(distribution, {}).get(name, 0)
        if len(shape) < core:
            raise ValueError(f"{name} needs {'two axes' if core > 1 else 'an axis'}")
        shapes.append(shape[: len(shape) - core])
        vector += shape[-1:] if core and name != "logits" else ()
    return (*np.broadcast_shapes(*shapes), *vector[:1])


@dataclass(slots=True)
class Recipe:
    """An array to draw, wherever in a stream."""

    distribution: str
    parameters: list[tuple[str, str, ArrayLike]]
    """Each parameter's name in the distribution, its name in NumPy, and its value."""
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    finish: Callable[[NDArray[Any]], object] | None = None
    """Changes the drawn values in place, each by itself."""

    def fill(self, stream: Stream, starts: list[int], out: NDArray[Any]) -> None:
        """Fill the contiguous ``out`` with runs of equal length, one from each of ``starts``."""
        # Whole numbers are not drawn as bool, whose bytes are those of a small uint8.
        as_bytes = self.dtype == bool and self.distribution == "integer"
        target = out.view(np.uint8) if as_bytes else out
        _native.fill(self.distribution, self.parameters, stream, self.shape, starts, target)
        if self.finish:
            self.finish(out)


class LazyArray:
    """One draw of a ``Generator``, of which any part can be made alone, in any process.

    It comes from the methods of ``Generator.lazy``. Index it with integers and slices: the values
    are those of the whole array, and only they cost time and memory. It pickles, and
    ``dask.array.from_array`` takes it as it is.
    """

    __module__ = "tract_random"

    def __init__(self, recipe: Recipe, stream: Stream) -> None:
        self._recipe, self._stream = recipe, stream

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the whole array."""
        return self._recipe.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of its elements."""
        return self._recipe.dtype

    @property
    def ndim(self) -> int:
        """Its number of axes."""
        return len(self.shape)

    @property
    def size(self) -> int:
        """Its number of elements."""
        return math.prod(self.shape)

    def __bool__(self) -> bool:
        raise TypeError("a lazy array has no values until it is indexed")

    def __eq__(self, other: object) -> bool:
        return self is other if isinstance(other, LazyArray) else bool(self)

    __hash__ = object.__hash__

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("an array without axes has no length")
        return self.shape[0]

    def __repr__(self) -> str:
        return f"LazyArray({self._recipe.distribution}, shape={self.shape}, dtype={self.dtype})"

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self[...], dtype)

    def __getitem__(self, index: Any) -> Any:
        ranges, kept = self._select(index)
        out = np.zeros([len(indices) for indices in ranges], self.dtype)
        if out.size:
            self._recipe.fill(self._stream, self._starts(ranges), out)
        return out[kept]

    def _select(self, index: Any) -> tuple[list[range], tuple[Any, ...]]:
        """The indices along each axis, and the index that drops the axes given as integers."""
        parts = list(index) if isinstance(index, tuple) else [index]
        dots = [place for place, part in enumerate(parts) if part is ...]
        missing = self.ndim - len(parts) + len(dots)
        if missing < 0 or len(dots) > 1:
            raise IndexError(f"too many indices for the shape {self.shape}")
        place = dots[0] if dots else len(parts)
        parts[place : place + 1] = [slice(None)] * missing
        ranges = []
        for part, length in zip(parts, self.shape, strict=True):
            if isinstance(part, slice):
                ranges.append(range(length)[part])
            elif isinstance(part, int | np.integer) and not isinstance(part, bool):
                if not -length <= (at := operator.index(part)) < length:
                    raise IndexError(f"the index {at} is beyond an axis of length {length}")
                ranges.append(range(at % length, at % length + 1))
            else:
                raise IndexError(f"a lazy array takes integers and slices, not {part!r}")
        kept = [slice(None) if isinstance(part, slice) else 0 for part in parts]
        return ranges, (*kept, ...) if dots else tuple(kept)

    def _starts(self, ranges: list[range]) -> list[int]:
        """Where the runs of consecutive elements start, in the flat array."""
        outer = len(ranges)
        while outer and ranges[outer - 1] == range(self.shape[outer - 1]):
            outer -= 1
        if outer and ranges[outer - 1].step == 1:
            ranges = [*ranges[: outer - 1], ranges[outer - 1][:1]]
        starts = [0]
        for axis, indices in enumerate(ranges[:outer]):
            stride = math.prod(self.shape[axis + 1 :])
            starts = [start + index * stride for start in starts for index in indices]
        return starts
