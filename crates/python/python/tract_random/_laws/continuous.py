"""The distributions of real numbers."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .drawing import Drawing, Drawn, Out, Size, Type, value_of


def _rate(name: str, scale: Any) -> Any:
    scale = np.asarray(value_of(name, scale), np.float64)
    if not (valid := np.isfinite(scale) & (scale >= 0)).all():
        raise ValueError(f"{name} = {scale[~valid].flat[0]}: must be finite and at least 0")
    with np.errstate(divide="ignore", over="ignore"):
        return 1 / np.abs(scale)


def lomax(values: NDArray[Any]) -> None:
    """Turn exponential values into those of NumPy's ``pareto``."""
    with np.errstate(over="ignore"):
        np.minimum(np.expm1(values, out=values), np.finfo(values.dtype).max, out=values)


class Continuous(Drawing[Drawn]):
    """The methods that give real numbers."""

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
        is_zero = np.equal(a := value_of("a", a), 0)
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

    def laplace(
        self,
        loc: ArrayLike = 0.0,
        scale: ArrayLike = 1.0,
        size: Size = None,
        *,
        dtype: Type = None,
        out: Out = None,
    ) -> Drawn:
        """Double exponential values around ``loc``."""
        return self._draw("laplace", size, dtype, out, loc=("loc", loc), scale=("scale", scale))

    def logistic(
        self,
        loc: ArrayLike = 0.0,
        scale: ArrayLike = 1.0,
        size: Size = None,
        *,
        dtype: Type = None,
        out: Out = None,
    ) -> Drawn:
        """Values whose distribution function is a sigmoid, centred on ``loc``."""
        return self._draw("logistic", size, dtype, out, loc=("loc", loc), scale=("scale", scale))

    def rayleigh(
        self, scale: ArrayLike = 1.0, size: Size = None, *, dtype: Type = None, out: Out = None
    ) -> Drawn:
        """The length of a vector of two normals with standard deviation ``scale``."""
        return self._draw("rayleigh", size, dtype, out, scale=("scale", scale))

    def power(
        self, a: ArrayLike, size: Size = None, *, dtype: Type = None, out: Out = None
    ) -> Drawn:
        """Values in [0, 1] whose distribution function is ``x ** a``."""
        return self._draw("power", size, dtype, out, a=("a", a))

    def wald(
        self,
        mean: ArrayLike,
        scale: ArrayLike,
        size: Size = None,
        *,
        dtype: Type = None,
        out: Out = None,
    ) -> Drawn:
        """Inverse Gaussian values, whose variance is ``mean ** 3 / scale``."""
        return self._draw("wald", size, dtype, out, mean=("mean", mean), scale=("scale", scale))

    def vonmises(
        self,
        mu: ArrayLike,
        kappa: ArrayLike,
        size: Size = None,
        *,
        dtype: Type = None,
        out: Out = None,
    ) -> Drawn:
        """Angles in [-pi, pi] that gather around ``mu`` as ``kappa`` grows."""
        return self._draw("vonmises", size, dtype, out, mu=("mu", mu), kappa=("kappa", kappa))

    def f(
        self,
        dfnum: ArrayLike,
        dfden: ArrayLike,
        size: Size = None,
        *,
        dtype: Type = None,
        out: Out = None,
    ) -> Drawn:
        """The ratio of two chi-squared values, each over its degrees of freedom."""
        return self._draw("f", size, dtype, out, dfnum=("dfnum", dfnum), dfden=("dfden", dfden))

    def noncentral_chisquare(
        self,
        df: ArrayLike,
        nonc: ArrayLike,
        size: Size = None,
        *,
        dtype: Type = None,
        out: Out = None,
    ) -> Drawn:
        """The sum of ``df`` squared normals, whose squared means add up to ``nonc``."""
        return self._draw(
            "noncentral_chisquare", size, dtype, out, df=("df", df), nonc=("nonc", nonc)
        )

    def noncentral_f(
        self,
        dfnum: ArrayLike,
        dfden: ArrayLike,
        nonc: ArrayLike,
        size: Size = None,
        *,
        dtype: Type = None,
        out: Out = None,
    ) -> Drawn:
        """``f``, with a noncentral chi-squared value in the numerator."""
        return self._draw(
            "noncentral_f",
            size,
            dtype,
            out,
            dfnum=("dfnum", dfnum),
            dfden=("dfden", dfden),
            nonc=("nonc", nonc),
        )
