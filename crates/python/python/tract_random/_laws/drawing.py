"""How NumPy's arguments become a recipe for an array."""

import operator
from collections.abc import Callable, Iterable
from typing import Any, Generic, SupportsIndex, TypeAlias, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .._arrays import exact_array
from .._lazy import Recipe

Size: TypeAlias = SupportsIndex | Iterable[SupportsIndex] | None
Out: TypeAlias = NDArray[Any] | None
Type: TypeAlias = DTypeLike | None
Drawn = TypeVar("Drawn")


def shape_of(size: Any) -> tuple[int, ...]:
    """NumPy's ``size`` as a shape."""
    is_one = isinstance(size, int) or not np.iterable(size)
    shape = (operator.index(size),) if is_one else tuple(map(operator.index, size))
    if shape and min(shape) < 0:
        raise ValueError(f"size cannot be negative: {size}")
    return shape


def value_of(name: str, given: Any) -> Any:
    """A parameter as a Python number, or as an array of a type that holds it exactly."""
    if isinstance(given, int | float):
        return given
    array = exact_array(given, name)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{name} must be a real number or an array of them, not {array.dtype}")
    if array.dtype.itemsize > 8:
        array = array.astype(np.float64)
    return array if array.ndim else array.item()


class Drawing(Generic[Drawn]):
    """What every distribution's method calls."""

    def _make(self, recipe: Recipe, out: Out, is_scalar: bool) -> Drawn:
        raise NotImplementedError

    def _draw(
        self,
        distribution: str,
        size: Size,
        dtype: Type,
        out: Out,
        default: DTypeLike = np.float64,
        finish: Callable[[NDArray[Any]], object] | None = None,
        own_shape: tuple[int, ...] | None = None,
        **parameters: tuple[str, Any],
    ) -> Drawn:
        """Draw with ``parameters``, each of which is given as its name in NumPy and its value.

        ``own_shape`` is the shape without ``size`` or ``out``, where it is not the parameters'.
        """
        values = [(own, name, value_of(name, given)) for own, (name, given) in parameters.items()]
        if size is not None:
            shape = shape_of(size)
        elif out is not None:
            shape = out.shape
        elif own_shape is not None:
            shape = own_shape
        else:
            shapes = [value.shape for _, _, value in values if isinstance(value, np.ndarray)]
            shape = np.broadcast_shapes(*shapes) if shapes else ()
        if dtype is None:
            dtype = default if out is None else out.dtype
        recipe = Recipe(distribution, values, shape, np.dtype(dtype), finish)
        return self._make(recipe, out, size is None and out is None and not shape)
