"""The distributions of counts and indices."""

import numpy as np
from numpy.typing import ArrayLike

from .drawing import Drawing, Drawn, Out, Size, Type, shape_of, value_of


class Discrete(Drawing[Drawn]):
    """The methods that give whole numbers."""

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
        low, high = value_of("low", low), value_of("high", high)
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

    def negative_binomial(
        self, n: ArrayLike, p: ArrayLike, size: Size = None, *, dtype: Type = None, out: Out = None
    ) -> Drawn:
        """The failures before the ``n``-th success, in trials of probability ``p``."""
        return self._draw("negative_binomial", size, dtype, out, np.int64, n=("n", n), p=("p", p))

    def hypergeometric(
        self,
        ngood: ArrayLike,
        nbad: ArrayLike,
        nsample: ArrayLike,
        size: Size = None,
        *,
        dtype: Type = None,
        out: Out = None,
    ) -> Drawn:
        """The good items among ``nsample`` that are taken without replacement."""
        return self._draw(
            "hypergeometric",
            size,
            dtype,
            out,
            np.int64,
            ngood=("ngood", ngood),
            nbad=("nbad", nbad),
            nsample=("nsample", nsample),
        )

    def logseries(
        self, p: ArrayLike, size: Size = None, *, dtype: Type = None, out: Out = None
    ) -> Drawn:
        """Counts from 1, with probabilities proportional to ``p ** k / k``."""
        return self._draw("logseries", size, dtype, out, np.int64, p=("p", p))

    def zipf(
        self, a: ArrayLike, size: Size = None, *, dtype: Type = None, out: Out = None
    ) -> Drawn:
        """Counts from 1 to below 2**63, with probabilities proportional to ``k ** -a``."""
        return self._draw("zeta", size, dtype, out, np.int64, a=("a", a))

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
        classes = value_of("logits", logits)
        if not np.shape(classes):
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
