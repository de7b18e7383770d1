"""The distributions of vectors."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from .._lazy import least_shape
from .drawing import Drawing, Drawn, Out, Size, Type, shape_of, value_of


def _with_implied_last(given: ArrayLike) -> NDArray[np.float64]:
    """NumPy's ``pvals``, whose last is what the others leave."""
    given = np.asarray(value_of("pvals", given))
    pvals = given.astype(np.float64)
    if not pvals.ndim or not pvals.shape[-1]:
        raise ValueError("pvals needs an axis with a class or more")
    if not ((pvals >= 0) & (pvals <= 1)).all():
        raise ValueError("pvals must be from 0 to 1")
    rest = 1 - pvals[..., :-1].sum(-1)
    rounding = max(4 * float(np.finfo(given.dtype).eps) if given.dtype.kind == "f" else 0, 1e-12)
    if (rest < -rounding).any():
        raise ValueError(f"pvals without the last must sum to at most 1, not {1 - rest.min()}")
    # A last one that is right but for rounding is kept, since the rest would lose a small one.
    pvals[..., -1] = np.where(abs(rest - pvals[..., -1]) > rounding, rest, pvals[..., -1]).clip(0)
    return pvals


class Vectors(Drawing[Drawn]):
    """The methods that add a last axis to ``size``."""

    def dirichlet(
        self, alpha: ArrayLike, size: Size = None, *, dtype: Type = None, out: Out = None
    ) -> Drawn:
        """Vectors that sum to 1. The last axis of ``alpha`` is added to ``size``."""
        alpha = value_of("alpha", alpha)
        size = None if size is None else shape_of(size) + np.shape(alpha)[-1:]
        return self._draw("dirichlet", size, dtype, out, alpha=("alpha", alpha))

    def multinomial(
        self,
        n: ArrayLike,
        pvals: ArrayLike,
        size: Size = None,
        *,
        dtype: Type = None,
        out: Out = None,
    ) -> Drawn:
        """How often each class along the last axis of ``pvals`` comes up in ``n`` trials.

        As in NumPy, the last class has the probability that the others leave.
        """
        parameters = {"n": n, "pvals": _with_implied_last(pvals)}
        return self._vectors("multinomial_counts", size, dtype, out, np.int64, parameters)

    def multivariate_hypergeometric(
        self,
        colors: ArrayLike,
        nsample: ArrayLike,
        size: Size = None,
        method: str = "marginals",
        *,
        dtype: Type = None,
        out: Out = None,
    ) -> Drawn:
        """The items of each colour among ``nsample`` that are taken without replacement.

        Both of NumPy's values for ``method`` give the same.
        """
        if method not in ("marginals", "count"):
            raise ValueError(f"method must be 'marginals' or 'count', not {method!r}")
        parameters = {"colors": colors, "nsample": nsample}
        return self._vectors("multivariate_hypergeometric", size, dtype, out, np.int64, parameters)

    def multivariate_normal(
        self,
        mean: ArrayLike,
        cov: ArrayLike,
        size: Size = None,
        check_valid: str = "warn",
        tol: float = 1e-8,
        *,
        method: str = "svd",
        dtype: Type = None,
        out: Out = None,
    ) -> Drawn:
        """Normal vectors with the covariance ``cov``, which may be singular, or a stack of such.

        A ``cov`` that is not symmetric and positive semidefinite, beyond its type's rounding, is
        replaced as in NumPy, through its singular values. Only then do the values depend on the
        machine. If that changes it by more than ``tol``, ``check_valid`` says what happens.
        ``method`` has no effect.
        """
        if check_valid not in ("warn", "raise", "ignore"):
            raise ValueError(f"check_valid must be warn, raise or ignore, not {check_valid!r}")
        if method not in ("svd", "eigh", "cholesky"):
            raise ValueError(f"method must be svd, eigh or cholesky, not {method!r}")

        def draw(cov: ArrayLike) -> Drawn:
            parameters = {"mean": mean, "cov": cov}
            return self._vectors("multivariate_normal", size, dtype, out, np.float64, parameters)

        try:
            return draw(cov)
        except ValueError as error:
            if "its matrix is not" not in (problem := str(error)):
                raise
        _, sizes, axes = np.linalg.svd(cov := np.asarray(cov, np.float64))
        mended = axes.swapaxes(-1, -2) * sizes[..., None, :] @ axes
        if check_valid != "ignore" and not np.allclose(mended, cov, tol, tol):
            if check_valid == "raise":
                raise ValueError(problem)
            warnings.warn(problem, RuntimeWarning, stacklevel=2)
        return draw(mended)

    def _vectors(
        self,
        distribution: str,
        size: Size,
        dtype: Type,
        out: Out,
        default: DTypeLike,
        parameters: dict[str, Any],
    ) -> Drawn:
        values = {name: value_of(name, value) for name, value in parameters.items()}
        own_shape = least_shape(distribution, values)
        size = None if size is None else shape_of(size) + own_shape[-1:]
        named = {name: (name, value) for name, value in values.items()}
        return self._draw(distribution, size, dtype, out, default, None, own_shape, **named)
