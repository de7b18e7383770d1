"""NumPy's distributions in terms of ours: names, defaults and conventions."""

from .continuous import Continuous, lomax
from .discrete import Discrete
from .drawing import Drawn, Out, Size, Type, shape_of
from .vectors import Vectors

# Stored pickles of lazy arrays name `lomax` in this module.
__all__ = ["Laws", "Out", "Size", "Type", "lomax", "shape_of"]


class Laws(Continuous[Drawn], Discrete[Drawn], Vectors[Drawn]):
    """The distributions whose elements can be made in any order.

    Parameters are numbers or arrays, and broadcast to ``size``, which by default is their own
    shape. ``dtype`` is float16, float32 or float64 (the default) for a continuous law, and any
    numeric type (int64 by default) for a discrete one. ``out`` is an array to fill and return.
    """
