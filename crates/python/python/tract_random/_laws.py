"""NumPy's distributions in terms of ours: names, defaults and conventions."""

import operator
from collections.abc import Callable, Iterable
from typing import Any, Generic, SupportsIndex, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from ._lazy import Recipe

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


def _value(name: str, given: Any) -> Any:
    """A parameter as a Python number, or as an array of a type that holds it exactly."""
    if isinstance(given, int | float):
        return given
    array = np.asarray(given)
    # NumPy gives a list of large whole numbers the type float or object.
    is_list = array.dtype.kind == "f" and not isinstance(given, np.ndarray | np.generic)
    if array.dtype == object or is_list and array.size and np.abs(array).max() >= 2**53:
        array = _exact(name, np.asarray(given, object))
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{name} must be a real number or an array of them, not {array.dtype}")
    if array.dtype.itemsize > 8:
        array = array.astype(np.float64)
    return array if array.ndim else array.item()


def _exact(name: str, objects: NDArray[Any]) -> NDArray[Any]:
    numbers = objects.ravel().tolist()
    if not all(isinstance(number, int | np.integer) for number in numbers):
        return np.array(objects.tolist())
    low, high = min(numbers, default=0), max(numbers, default=0)
    for dtype in (np.int64, np.uint64):
        if np.iinfo(dtype).min <= low and high <= np.iinfo(dtype).max:
            return objects.astype(dtype)
    if all(float(number) == number for number in numbers):
        return objects.astype(np.float64)
    raise ValueError(f"no 64-bit type holds all of {name}, from {low} to {high}")


def _shape(value: Any) -> tuple[int, ...]:
    return value.shape if isinstance(value, np.ndarray) else ()


def _rate(name: str, scale: Any) -> Any:
    scale = np.asarray(_value(name, scale), np.float64)
    if not (valid := np.isfinite(scale) & (scale >= 0)).all():
        raise ValueError(f"{name} = {scale[~valid].flat[0]}: must be finite and at least 0")
    with np.errstate(divide="ignore", over="ignore"):
        return 1 / np.abs(scale)


def lomax(values: NDArray[Any]) -> None:
    """Turn exponential values into those of NumPy's ``pareto``. Pickles hold this name."""
    with np.errstate(over="ignore"):
        np.minimum(np.expm1(values, out=values), np.finfo(values.dtype).max, out=values)


class Laws(Generic[Drawn]):
    """The distributions whose elements can be made in any order.

    Parameters are numbers or arrays, and broadcast to ``size``, which by default is their own
    shape. ``dtype`` is float16, float32 or float64 (the default) for a continuous law, and any
    numeric type (int64 by default) for a discrete one. ``out`` is an array to fill and return.
    """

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
        values = [(own, name, _value(name, given)) for own, (name, given) in parameters.items()]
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

    def random(self, size: Size = None, dtype: Type = None, out: Out = None) -> Drawn:
        """Uniform values in [0, 1)."""
        return self._draw("uniform", size, dtype, out)

    def uniform(
        self,
        low: ArrayLike = 0.0,
        high: ArrayLike = 1.0,
        size: Size = None,
        *,
        dtype: Type = None,
        out: Out = None,
    ) -> Drawn:
        """Uniform values in [low, high), which never round to ``high``."""
        return self._draw("uniform", size, dtype, out, low=("low", low), high=("high", high))

    def integers(
        self,
        low: ArrayLike,
        high: ArrayLike | None = None,
        size: Size = None,
        dtype: Type = None,
        endpoint: bool = False,
        *,
        out: Out = None,
    ) -> Drawn:
        """Whole numbers in [low, high), or in [0, low). With ``endpoint`` the bound is included."""
        if high is None:
            low, high = 0, low
        low, high = _value("low", low), _value("high", high)
        if endpoint:
            is_roomy = np.all(np.less(high, 2**53))
            high = (
                np.add(high, 1, dtype=np.result_type(high, np.int64))
                if is_roomy
                else np.asarray(high, object) + 1
            )
        if size is not None and 0 in (size := shape_of(size)):
            low, high = 0, 1
        is_bool = np.dtype(out.dtype if dtype is None and out is not None else dtype) == bool
        if is_bool and np.any(np.asarray(high) > 2):
            raise ValueError("high is out of bounds for bool")
        return self._draw(
            "integer", size, dtype, out, np.int64, low=("low", low), high=("high", high)
        )

    def standard_normal(self, size: Size = None, dtype: Type = None, out: Out = None) -> Drawn:
        """Normal values with mean 0 and standard deviation 1."""
        return self._draw("normal", size, dtype, out)

    def normal(
        self,
        loc: ArrayLike = 0.0,
        scale: ArrayLike = 1.0,
        size: Size = None,
        *,
        dtype: Type = None,
        out: Out = None,
    ) -> Drawn:
        """Normal values with mean ``loc`` and standard deviation ``scale``."""
        return self._draw("normal", size, dtype, out, mean=("loc", loc), std=("scale", scale))

    def truncated_normal(
        self,
        loc: ArrayLike = 0.0,
        scale: ArrayLike = 1.0,
        low: ArrayLike = -np.inf,
        high: ArrayLike = np.inf,
        size: Size = None,
        *,
        dtype: Type = None,
        out: Out = None,
    ) -> Drawn:
        """``normal``, given that the value lies between ``low`` and ``high``. NumPy lacks it."""
        return self._draw(
            "truncated_normal",
            size,
            dtype,
            out,
            mean=("loc", loc),
            std=("scale", scale),
            low=("low", low),
            high=("high", high),
        )

    def lognormal(
        self,
        mean: ArrayLike = 0.0,
        sigma: ArrayLike = 1.0,
        size: Size = None,
        *,
        dtype: Type = None,
        out: Out = None,
    ) -> Drawn:
        """Values whose logarithm is normal, with this ``mean`` and standard deviation."""
        return self._draw("lognormal", size, dtype, out, mean=("mean", mean), std=("sigma", sigma))

    def standard_exponential(
        self, size: Size = None, dtype: Type = None, method: str = "zig", out: Out = None
    ) -> Drawn:
        """Exponential values with mean 1. Both of NumPy's values for ``method`` give the same."""
        return self._draw("exponential", size, dtype, out)

    def exponential(
        self, scale: ArrayLike = 1.0, size: Size = None, *, dtype: Type = None, out: Out = None
    ) -> Drawn:
        """Exponential values with mean ``scale``."""
        return self._draw(
            "exponential", size, dtype, out, rate=("1 / scale", _rate("scale", scale))
        )

    def gumbel(
        self,
        loc: ArrayLike = 0.0,
        scale: ArrayLike = 1.0,
        size: Size = None,
        *,
        dtype: Type = None,
        out: Out = None,
    ) -> Drawn:
        """Values of the Gumbel law for maxima, with mode ``loc``."""
        return self._draw("gumbel", size, dtype, out, loc=("loc", loc), scale=("scale", scale))

    def standard_gamma(
        self, shape: ArrayLike, size: Size = None, dtype: Type = None, out: Out = None
    ) -> Drawn:
        """Gamma values with scale 1."""
        return self._draw("gamma", size, dtype, out, alpha=("shape", shape))

    def gamma(
        self,
        shape: ArrayLike,
        scale: ArrayLike = 1.0,
        size: Size = None,
        *,
        dtype: Type = None,
        out: Out = None,
    ) -> Drawn:
        """Gamma values, whose mean is ``shape * scale``."""
        return self._draw("gamma", size, dtype, out, alpha=("shape", shape), scale=("scale", scale))

    def beta(
        self, a: ArrayLike, b: ArrayLike, size: Size = None, *, dtype: Type = None, out: Out = None
    ) -> Drawn:
        """Beta values in [0, 1], whose mean is ``a / (a + b)``."""
        return self._draw("beta", size, dtype, out, alpha=("a", a), beta=("b", b))

    def dirichlet(
        self, alpha: ArrayLike, size: Size = None, *, dtype: Type = None, out: Out = None
    ) -> Drawn:
        """Vectors that sum to 1. The last axis of ``alpha`` is added to ``size``."""
        alpha = _value("alpha", alpha)
        size = None if size is None else shape_of(size) + _shape(alpha)[-1:]
        return self._draw("dirichlet", size, dtype, out, alpha=("alpha", alpha))

    def chisquare(
        self, df: ArrayLike, size: Size = None, *, dtype: Type = None, out: Out = None
    ) -> Drawn:
        """Chi-squared values with ``df`` degrees of freedom."""
        return self._draw("chi_squared", size, dtype, out, df=("df", df))

    def standard_t(
        self, df: ArrayLike, size: Size = None, *, dtype: Type = None, out: Out = None
    ) -> Drawn:
        """Values of Student's t with ``df`` degrees of freedom."""
        return self._draw("student_t", size, dtype, out, df=("df", df))

    def standard_cauchy(self, size: Size = None, *, dtype: Type = None, out: Out = None) -> Drawn:
        """Cauchy values with median 0 and scale 1."""
        return self._draw("cauchy", size, dtype, out)

    def weibull(
        self, a: ArrayLike, size: Size = None, *, dtype: Type = None, out: Out = None
    ) -> Drawn:
        """Weibull values with shape ``a`` and scale 1. As in NumPy, ``a`` = 0 gives 0."""
        is_zero = np.equal(a := _value("a", a), 0)
        k, scale = np.where(is_zero, 1, a), np.where(is_zero, 0, 1)
        return self._draw("weibull", size, dtype, out, k=("a", k), scale=("scale", scale))

    def pareto(
        self, a: ArrayLike, size: Size = None, *, dtype: Type = None, out: Out = None
    ) -> Drawn:
        """Lomax values with shape ``a``: as in NumPy, a classical Pareto value less 1."""
        return self._draw("exponential", size, dtype, out, finish=lomax, rate=("a", a))

    def triangular(
        self,
        left: ArrayLike,
        mode: ArrayLike,
        right: ArrayLike,
        size: Size = None,
        *,
        dtype: Type = None,
        out: Out = None,
    ) -> Drawn:
        """Values whose density rises from ``left`` to ``mode`` and falls to ``right``."""
        return self._draw(
            "triangular",
            size,
            dtype,
            out,
            low=("left", left),
            mode=("mode", mode),
            high=("right", right),
        )

    def bernoulli(
        self, p: ArrayLike = 0.5, size: Size = None, *, dtype: Type = None, out: Out = None
    ) -> Drawn:
        """``True`` with probability ``p``. The default type is bool. NumPy lacks it."""
        return self._draw("bernoulli", size, dtype, out, np.bool_, p=("p", p))

    def poisson(
        self, lam: ArrayLike = 1.0, size: Size = None, *, dtype: Type = None, out: Out = None
    ) -> Drawn:
        """Poisson counts with mean ``lam``."""
        return self._draw("poisson", size, dtype, out, np.int64, rate=("lam", lam))

    def binomial(
        self, n: ArrayLike, p: ArrayLike, size: Size = None, *, dtype: Type = None, out: Out = None
    ) -> Drawn:
        """The successes in ``n`` trials of probability ``p``."""
        return self._draw("binomial", size, dtype, out, np.int64, n=("n", n), p=("p", p))

    def geometric(
        self, p: ArrayLike, size: Size = None, *, dtype: Type = None, out: Out = None
    ) -> Drawn:
        """The trials up to and with the first success, each of probability ``p``."""
        return self._draw("geometric", size, dtype, out, np.int64, p=("p", p))

    def categorical(
        self, logits: ArrayLike, size: Size = None, *, dtype: Type = None, out: Out = None
    ) -> Drawn:
        """Indices into the last axis of ``logits``, with the softmax's probabilities.

        The other axes of ``logits`` broadcast to ``size``. NumPy lacks it.
        """
        return self._from_logits("categorical", logits, size, dtype, out)

    def token(
        self,
        logits: ArrayLike,
        temperature: ArrayLike = 1.0,
        top_k: ArrayLike = 0,
        top_p: ArrayLike = 1.0,
        min_p: ArrayLike = 0.0,
        size: Size = None,
        *,
        dtype: Type = None,
        out: Out = None,
    ) -> Drawn:
        """A language model's next token: ``categorical`` after these stages, in this order.

        ``temperature`` divides the logits, and at 0 gives the first largest. ``top_k`` keeps that
        many classes, or at 0 all. ``top_p`` keeps the fewest that hold that share of the
        probability, and ``min_p`` those at least that many times as likely as the likeliest. Ties
        are kept. A setting broadcasts to the shape of ``logits`` without its last axis.
        """
        settings = {"temperature": temperature, "top_k": top_k, "top_p": top_p, "min_p": min_p}
        return self._from_logits("token", logits, size, dtype, out, settings)

    def _from_logits(
        self,
        distribution: str,
        logits: ArrayLike,
        size: Size,
        dtype: Type,
        out: Out,
        settings: dict[str, ArrayLike] | None = None,
    ) -> Drawn:
        classes = _value("logits", logits)
        if not _shape(classes):
            raise ValueError("logits needs an axis of classes")
        own_shape = classes.shape[:-1]
        axes = len(shape_of(size) if size is not None else own_shape if out is None else out.shape)
        if classes.ndim > axes + 1:
            raise ValueError(f"logits of shape {classes.shape} do not broadcast to the size {size}")
        # With one axis more than the output, each row of logits gives one sample.
        rows = classes.reshape((1,) * (axes + 1 - classes.ndim) + classes.shape)
        named = {
            name: (name, value) for name, value in ({"logits": rows} | (settings or {})).items()
        }
        return self._draw(distribution, size, dtype, out, np.int64, None, own_shape, **named)
