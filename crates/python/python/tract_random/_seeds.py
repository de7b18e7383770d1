"""Checks a seed or a step, which is one whole number or one for each row."""

import operator
from collections.abc import Iterable, Mapping
from typing import Any, SupportsIndex, TypeAlias

import numpy as np

Seed: TypeAlias = SupportsIndex | Iterable[SupportsIndex]


def _one(what: str, bits: int, number: Any) -> int:
    if not hasattr(number, "__index__"):
        raise TypeError(f"a {what} is a whole number, or one for each row, not {number!r}")
    if not 0 <= (whole := operator.index(number)) < 2**bits:
        raise ValueError(f"a {what} is a whole number from 0 to 2**{bits} - 1, not {number}")
    return whole


def _one_or_rows(what: str, bits: int, given: Any) -> int | list[int]:
    if isinstance(given, int | str | bytes) or not np.iterable(given):
        return _one(what, bits, given)
    if isinstance(given, set | frozenset | Mapping):
        kind = type(given).__name__
        raise TypeError(f"the {what}s of the rows need an order, which a {kind} lacks")
    return [_one(what, bits, row) for row in given]


def native_seed(seed: Any) -> int | list[int]:
    """The seed, as the native module takes it."""
    return _one_or_rows("seed", 64, seed)


def native_step(step: Any) -> int | list[int]:
    """The step, as the native module takes it."""
    return _one_or_rows("step", 32, step)
