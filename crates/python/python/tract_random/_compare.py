"""Holds a model's outputs against ONNX Runtime's, on the same noise."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._loading import Model, native_source
from ._session import Arrays, BernoulliWarning, InferenceSession, Seed


@dataclass(frozen=True, eq=False)
class Difference:
    """How one output differs between the engines.

    Attributes:
        error: The largest absolute difference. It is infinite if the shapes or types differ, or if
            only one engine gives NaN.
        ok: Whether floats are within the tolerance, and other values equal.
        ours: Our output.
        theirs: ONNX Runtime's.
    """

    error: float
    ok: bool
    ours: NDArray[Any] = field(repr=False)
    theirs: NDArray[Any] = field(repr=False)

    def __str__(self) -> str:
        ours, theirs = (f"{array.dtype} {array.shape}" for array in (self.ours, self.theirs))
        found = f"largest error {self.error:.3g}" if ours == theirs else f"{ours}, not {theirs}"
        return f"{found}: {'ok' if self.ok else 'FAILED'}"


class Comparison(Mapping[str, Difference]):
    """Each output's ``Difference``, by name. It prints as a table, and is true if all are ok.

    Attributes:
        first_node: With ``nodes=True``, the first node whose value differs, with its op and by how
            much. It is ``None`` if none does.
    """

    def __init__(self, differences: dict[str, Difference], first_node: str | None = None) -> None:
        self._differences = differences
        self.first_node = first_node

    @property
    def ok(self) -> bool:
        """Whether every output agrees."""
        return all(difference.ok for difference in self.values())

    def __bool__(self) -> bool:
        return self.ok

    def __getitem__(self, name: str) -> Difference:
        return self._differences[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._differences)

    def __len__(self) -> int:
        return len(self._differences)

    def __repr__(self) -> str:
        lines = [f"{name}: {difference}" for name, difference in self.items()]
        if self.first_node:
            lines.append(f"first to differ: {self.first_node}")
        return "\n".join(lines)


def compare(
    model: Model,
    feed: Arrays,
    *,
    seed: Seed = 0,
    rtol: float = 5e-4,
    atol: float = 1e-4,
    nodes: bool = False,
) -> Comparison:
    """Run an ONNX model here and in ONNX Runtime, and report each output's error.

    We draw the noise, and ONNX Runtime runs a copy of the model that reads it in place of each
    random node. No state is carried. It needs the extra ``tract-random[compare]``.

    Args:
        model: The path or the bytes of an ONNX model.
        feed: An array for each input.
        seed: The seed of the noise.
        rtol: A float may differ by ``atol + rtol * abs(theirs)``.
        atol: See ``rtol``.
        nodes: Also compare the value of every node of the main graph, in a second run that holds
            them all in memory, and name the first that differs.
    """
    try:
        from . import _replay
    except ImportError as error:
        raise ImportError(f"{error}: pip install 'tract-random[compare]'") from error

    source = native_source(model)
    session = _load(source)
    proto = _replay.read(source)
    if _replay.name_streams_plainly(proto):
        session = _load(proto.SerializeToString())
    ours, noise = session.run_and_capture(None, feed, seed=seed)
    theirs = _replay.run(proto, feed, session.get_random_nodes(), noise)
    differences = {
        output.name: _difference(a, b, rtol, atol)
        for output, a, b in zip(session.get_outputs(), ours, theirs, strict=True)
    }
    if not nodes:
        return Comparison(differences)

    producers = _replay.give_every_value(proto)
    with _replay.as_file(proto) as path:
        session = _load(path)
    ours, noise = session.run_and_capture(None, feed, seed=seed)
    theirs = _replay.run(proto, feed, session.get_random_nodes(), noise)
    found = (
        f"{producer}: {difference}"
        for producer, a, b in zip(producers, ours, theirs, strict=True)
        if not (difference := _difference(a, b, rtol, atol)).ok
    )
    return Comparison(differences, next(found, None))


def _load(model: Model) -> InferenceSession:
    # On the same noise, the engines' disagreement about Bernoulli does not show.
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", BernoulliWarning)
        return InferenceSession(model, carry_state=False)


def _difference(ours: NDArray[Any], theirs: NDArray[Any], rtol: float, atol: float) -> Difference:
    if (ours.shape, ours.dtype) != (theirs.shape, theirs.dtype):
        return Difference(np.inf, False, ours, theirs)
    differs = np.asarray((ours != theirs) & ((ours == ours) | (theirs == theirs)))
    if not differs.any() or ours.dtype == object:
        return Difference(np.inf if differs.any() else 0.0, not differs.any(), ours, theirs)
    is_float = ours.dtype.kind == "f"
    a, b = (array[differs].astype(np.float64 if is_float else object) for array in (ours, theirs))
    errors = np.nan_to_num(np.abs(a - b).astype(np.float64), nan=np.inf, posinf=np.inf)
    ok = is_float and bool(np.isclose(a, b, rtol, atol).all())
    return Difference(float(errors.max()), ok, ours, theirs)
