"""The token sampler of a server."""

import secrets
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._seeds import Seed, native_seed, native_step


def _numbers(name: str, given: ArrayLike, rows: int) -> list[float]:
    array = np.asarray(given)
    if array.dtype.kind not in "iuf" or array.shape not in ((), (rows,)):
        raise ValueError(f"{name} is a number, or one for each of {rows} rows, not {given!r}")
    return list(array.ravel().astype(float).tolist())


def _history(row: int, tokens: Any) -> list[int]:
    array = np.asarray(tokens)
    if array.ndim != 1 or array.size and array.dtype.kind not in "iu":
        raise TypeError(f"the history of row {row} must be a list of whole numbers")
    return list(array.tolist())


def sample_tokens(
    logits: ArrayLike,
    *,
    seed: Seed | None = None,
    step: Seed | None = None,
    temperature: ArrayLike = 1.0,
    top_k: ArrayLike = 0,
    top_p: ArrayLike = 1.0,
    min_p: ArrayLike = 0.0,
    history: Iterable[ArrayLike] | None = None,
    repetition_penalty: ArrayLike = 1.0,
    presence_penalty: ArrayLike = 0.0,
    frequency_penalty: ArrayLike = 0.0,
    bias: Mapping[int, float] | Sequence[Mapping[int, float] | None] | None = None,
) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
    """Draw the next token for each row of ``logits``, of the shape ``[rows, vocabulary]``.

    It returns the tokens, and the logarithm of each one's probability under the law that it was
    drawn from. The order is the bias, the repetition penalty, presence and frequency, and then the
    stages of ``Generator.token``. Each setting is one for all rows, or a list with one for each.
    A token outside the vocabulary, or a row with no token left, raises ``ValueError``.

    Args:
        logits: They are not changed.
        seed: With one for each row, a row's token is call number ``step`` of
            ``default_rng(seed).token`` on that row alone. With one for all, it is that call on the
            whole batch. The default is a seed from the system.
        step: A whole number below 2**32, or one for each seed. The default is 0.
        temperature: Divides the logits. 0 gives the first largest one.
        top_k: Keeps this many of the largest logits, or with 0 all.
        top_p: Of those, keeps the fewest largest that hold this share of the probability.
        min_p: Keeps those that are at least this many times as likely as the likeliest.
        history: For each row, the tokens so far.
        repetition_penalty: Divides a positive logit of a token in the history, and multiplies a
            negative one.
        presence_penalty: Is taken from the logit of a token in the history.
        frequency_penalty: Is taken from it once for each time that the token is there.
        bias: For some tokens, what is added to their logits. ``-inf`` bans one.
    """
    array = np.asarray(logits)
    if array.ndim != 2 or array.dtype.kind not in "iuf":
        given = f"{array.dtype} of the shape {array.shape}"
        raise ValueError(f"the logits must be numbers of the shape [rows, vocabulary], not {given}")
    if seed is None and step is not None:
        raise ValueError("a step needs a seed")
    numbers = {
        "temperature": temperature,
        "top_k": top_k,
        "top_p": top_p,
        "min_p": min_p,
        "repetition_penalty": repetition_penalty,
        "presence_penalty": presence_penalty,
        "frequency_penalty": frequency_penalty,
    }
    if isinstance(bias, Sequence) and len(bias) != len(array):
        raise ValueError(f"bias has {len(bias)} entries, and the logits have {len(array)} rows")
    biases = bias if isinstance(bias, Sequence) else [bias]
    try:
        return _native.sample_tokens(
            np.require(array, "f4" if array.dtype == np.float32 else "f8", ["C", "A"]),
            secrets.randbits(64) if seed is None else native_seed(seed),
            0 if step is None else native_step(step),
            [(name, _numbers(name, given, len(array))) for name, given in numbers.items()],
            None if history is None else [_history(*row) for row in enumerate(history)],
            [list((own or {}).items()) for own in biases],
        )
    except OverflowError as error:
        raise ValueError(f"a token lies outside the vocabulary: {error}") from None
