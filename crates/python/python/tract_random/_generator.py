"""A stream of draws with the methods of NumPy's ``Generator``."""

from __future__ import annotations

import dataclasses
import math
import operator
import secrets
import threading
from collections.abc import MutableSequence, Sequence
from typing import Any, SupportsIndex, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._laws import Laws, Out, Size, Type, shape_of
from ._lazy import LazyArray, Recipe, Stream, least_shape

Entropy: TypeAlias = (
    "SupportsIndex | Sequence[int] | NDArray[np.integer[Any]] | np.random.SeedSequence | None"
)

_GENERATORS = ("philox", "xoshiro")
# A choice of fewer than one in this many is made without a permutation of them all.
_SPARSE = 64


def _key(seed: Any) -> int:
    if seed is None:
        return secrets.randbits(64)
    if isinstance(seed, int | np.integer) and 0 <= int(seed) < 2**64:
        return int(seed)
    if isinstance(seed, np.random.Generator | np.random.BitGenerator | np.random.RandomState):
        raise TypeError("a generator of NumPy's is no seed: give a number that it has drawn")
    if not isinstance(seed, np.random.SeedSequence):
        seed = np.random.SeedSequence(seed)
    return int(seed.generate_state(1, np.uint64)[0])


def default_rng(seed: Entropy | Generator = None, *, generator: str = "philox") -> Generator:
    """A ``Generator`` with this seed. One that is given as the seed is returned as it is."""
    return seed if isinstance(seed, Generator) else Generator(seed, generator=generator)


class Generator(Laws[Any]):
    """Draws arrays, with the names, arguments and result types of ``numpy.random.Generator``.

    The values are not NumPy's: each call is the next draw of the seed's stream, so the first gives
    what ``tract-random sample --seed`` does, whatever the machine. A call that fails does not
    count. Threads may share a generator, and it pickles.

    Parameters are numbers or arrays, and broadcast to ``size``. Every distribution takes ``dtype``,
    and an array to fill as ``out``.

    Args:
        seed: A whole number below 2**64 is the stream's key. A larger one, a sequence or a
            ``SeedSequence`` is hashed to a key. The default is a key from the system.
        generator: ``"philox"``, or the faster ``"xoshiro"``.
    """

    __module__ = "tract_random"

    def __init__(self, seed: Entropy = None, *, generator: str = "philox") -> None:
        if generator not in _GENERATORS:
            raise ValueError(f"unknown generator {generator!r}: there are {_GENERATORS}")
        self.__setstate__({"key": _key(seed), "generator": generator, "draws": 0, "children": 0})

    def __getstate__(self) -> dict[str, Any]:
        state = self._key, self._generator, self._draws, self._children
        return dict(zip(("key", "generator", "draws", "children"), state, strict=True))

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._key: int = state["key"]
        self._generator: str = state["generator"]
        self._draws: int = state["draws"]
        self._children: int = state["children"]
        self._lock = threading.RLock()

    def __repr__(self) -> str:
        return f"<Generator {self._generator}, seed {self._key}, {self._draws} draws made>"

    @property
    def seed(self) -> int:
        """The seed that repeats this generator from its start."""
        return self._key

    @property
    def lazy(self) -> Laws[LazyArray]:
        """The same distributions, whose results are made piece by piece, as they are indexed.

        ``rng.lazy.normal(size=n)[a:b]`` is ``rng.normal(size=n)[a:b]``, and counts as that draw.
        """
        return _LazyLaws(self)

    def spawn(self, n_children: int) -> list[Generator]:
        """New generators, independent of this one and of each other, that follow from its seed."""
        if n_children < 0:
            raise ValueError(f"n_children cannot be {n_children}")
        with self._lock:
            numbers = range(self._children, self._children + n_children)
            self._children = numbers.stop
        seeds = [np.random.SeedSequence(self._key, spawn_key=(number,)) for number in numbers]
        return [Generator(seed, generator=self._generator) for seed in seeds]

    def _fill(self, recipe: Recipe, out: NDArray[Any]) -> Stream:
        """Fill ``out`` with the start of the next draw, and return that draw's place."""
        # The values are made outside the lock, or a forked process could inherit it locked.
        with self._lock:
            number, self._draws = self._draws, self._draws + 1
        stream = self._key, number, self._generator
        try:
            recipe.fill(stream, [0], out)
        except BaseException:
            with self._lock:
                self._draws -= self._draws == number + 1
            raise
        return stream

    def _make(self, recipe: Recipe, out: Out, is_scalar: bool) -> Any:
        if out is not None:
            if out.dtype != recipe.dtype:
                raise TypeError(f"out has the type {out.dtype}, and dtype is {recipe.dtype}")
            if out.shape != recipe.shape:
                raise ValueError(f"out has the shape {out.shape}, and size is {recipe.shape}")
            if not out.flags.writeable:
                raise ValueError("out is read-only")
        if out is not None and out.flags.carray and out.dtype.isnative:
            values = out
        else:
            # Memory that is not cleared holds bytes that are no bool.
            allocate = np.zeros if recipe.dtype == bool else np.empty
            values = allocate(recipe.shape, recipe.dtype.newbyteorder("="))
        self._fill(recipe, values)
        if out is None:
            return values.item() if is_scalar else values
        if values is not out:
            out[...] = values
        return out

    def integers(
        self,
        low: ArrayLike,
        high: ArrayLike | None = None,
        size: Size = None,
        dtype: Type = None,
        endpoint: bool = False,
        *,
        out: Out = None,
    ) -> Any:
        """Whole numbers in [low, high), or in [0, low). With ``endpoint`` the bound is included."""
        drawn = super().integers(low, high, size, dtype, endpoint, out=out)
        # Of NumPy's methods, this alone gives a scalar of NumPy's, unless the type is Python's.
        if isinstance(drawn, np.ndarray) or dtype is int or dtype is bool:
            return drawn
        return np.dtype(np.int64 if dtype is None else dtype).type(drawn)

    def bytes(self, length: int) -> bytes:
        """This many random bytes."""
        return self.integers(256, size=operator.index(length), dtype=np.uint8).tobytes()  # type: ignore[no-any-return]

    def _orders(self, shape: tuple[int, ...]) -> NDArray[np.int64]:
        """An array whose rows along the last axis are permutations."""
        self._fill(
            Recipe("permutation", [], shape, np.dtype(np.int64)),
            orders := np.empty(shape, np.int64),
        )
        return orders

    def permutation(self, x: int | ArrayLike, axis: int = 0) -> NDArray[Any]:
        """The numbers below ``x`` in a random order, or a copy of ``x`` shuffled along ``axis``."""
        if isinstance(x, int | np.integer):
            return self._orders((max(int(x), 0),))
        x = np.asanyarray(x)
        return x.take(self._orders((x.swapaxes(0, axis).shape[0],)), axis)

    def shuffle(self, x: NDArray[Any] | MutableSequence[Any], axis: int = 0) -> None:
        """Put the slices of an array along ``axis``, or the items of a list, in a random order."""
        if isinstance(x, np.ndarray):
            if not x.flags.writeable:
                raise ValueError("the array is read-only")
            x[...] = self.permutation(x, axis)
            return
        if not isinstance(x, MutableSequence):
            raise TypeError(f"shuffle takes an array or a list, not a {type(x).__name__}")
        if axis != 0:
            raise NotImplementedError("only an array has an axis other than 0")
        items = list(x)
        for place, index in enumerate(self._orders((len(items),)).tolist()):
            x[place] = items[index]

    def permuted(self, x: ArrayLike, *, axis: int | None = None, out: Out = None) -> NDArray[Any]:
        """A copy of ``x`` with each line along ``axis`` shuffled by itself, or all its elements."""
        x = np.asarray(x)
        if out is not None and out.shape != x.shape:
            raise ValueError(f"out has the shape {out.shape}, and x has {x.shape}")
        lines = x.ravel() if axis is None else x.swapaxes(axis, -1)
        lines = np.take_along_axis(lines, self._orders(lines.shape), -1)
        result = lines.reshape(x.shape) if axis is None else lines.swapaxes(axis, -1).copy()
        if out is None:
            return result
        np.copyto(out, result, casting="safe")
        return out

    def choice(
        self,
        a: int | ArrayLike,
        size: Size = None,
        replace: bool = True,
        p: ArrayLike | None = None,
        axis: int = 0,
        shuffle: bool = True,
    ) -> Any:
        """Items of ``a`` along ``axis``, or numbers below ``a``, with the probabilities ``p``.

        Without ``replace`` no item comes twice. The order is random whatever ``shuffle`` says.
        """
        items = np.asarray(a)
        count = operator.index(items.item()) if items.ndim == 0 else items.shape[axis]
        shape = () if size is None else shape_of(size)
        wanted = math.prod(shape)
        if count <= 0 < wanted:
            raise ValueError("a must be positive or not empty, unless no samples are taken")
        weights = None if p is None else _probabilities(p, count)
        if not replace:
            indices = self._distinct(count, wanted, weights).reshape(shape)
        elif weights is None:
            indices = self.integers(count, size=shape)
        else:
            sums = np.cumsum(weights)
            indices = np.asarray(
                (sums / sums[-1]).searchsorted(self.random(shape), "right"), np.int64
            )
        if items.ndim == 0:
            return indices.item() if size is None else indices
        if size is not None and items.ndim == 1:
            # `take` would give the one item of an empty shape by itself, and that may be a list.
            return items[indices.ravel()].reshape(shape)
        return items.take(indices, axis)

    def _distinct(self, count: int, wanted: int, weights: NDArray[Any] | None) -> NDArray[Any]:
        """The first ``wanted`` draws without replacement from the numbers below ``count``."""
        available = max(count, 0) if weights is None else np.count_nonzero(weights)
        if wanted > available:
            raise ValueError(f"cannot take {wanted} of {available} items without replacement")
        if weights is not None:
            # Exponential clocks with these rates ring in the order of successive draws.
            (possible,) = weights.nonzero()
            with np.errstate(over="ignore"):
                times = self.standard_exponential(possible.size) / weights[possible]
            return possible[np.argsort(times, kind="stable")[:wanted]].astype(np.int64)
        if wanted * _SPARSE > count:
            return self._orders((max(count, 0),))[:wanted].copy()
        # Fisher and Yates's shuffle, which remembers only the places that it has changed.
        moved: dict[int, int] = {}
        chosen = np.empty(wanted, np.int64)
        for place, other in enumerate(self.integers(np.arange(wanted), count, wanted).tolist()):
            chosen[place], moved[other] = moved.get(other, other), moved.get(place, place)
        return chosen


def _probabilities(p: ArrayLike, count: int) -> NDArray[np.float64]:
    given = np.asarray(p)
    weights = given.astype(np.float64)
    if weights.shape != (count,):
        raise ValueError(f"p must have the shape ({count},), not {weights.shape}")
    if not (weights >= 0).all():
        raise ValueError("p must be at least 0, and not NaN")
    rounding = np.finfo(given.dtype if given.dtype.kind == "f" else np.float64).eps
    if abs(weights.sum() - 1) > math.sqrt(rounding):
        raise ValueError(f"p must sum to 1, not to {weights.sum()}")
    return weights


class _LazyLaws(Laws[LazyArray]):
    def __init__(self, generator: Generator) -> None:
        self._generator = generator

    def _make(self, recipe: Recipe, out: Out, is_scalar: bool) -> LazyArray:
        if out is not None:
            raise TypeError("a lazy array takes no out")
        # The caller may change its arrays before the values are made.
        parameters = [
            (own, name, value.copy() if isinstance(value, np.ndarray) else value)
            for own, name, value in recipe.parameters
        ]
        recipe = dataclasses.replace(recipe, parameters=parameters)
        # An array is checked as it is used, so each of its elements is used once, now.
        values = {own: value for own, _, value in parameters}
        trial = dataclasses.replace(recipe, shape=least_shape(recipe.distribution, values))
        trial.fill((0, 0, "philox"), [0], np.zeros(trial.shape, trial.dtype))
        return LazyArray(recipe, self._generator._fill(recipe, np.zeros(0, recipe.dtype)))
