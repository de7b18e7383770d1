"""Holds a model's outputs against ONNX Runtime's, on the same noise."""

from __future__ import annotations

import tempfile
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._loading import Model, native_source
from ._session import Arrays, InferenceSession, Seed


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
    """Each output's ``Difference``, by name. It prints as a table, and is true if all are ok."""

    def __init__(self, differences: dict[str, Difference]) -> None:
        self._differences = differences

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
        return "\n".join(f"{name}: {difference}" for name, difference in self.items())


def compare(
    model: Model, feed: Arrays, *, seed: Seed = 0, rtol: float = 5e-4, atol: float = 1e-4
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
    """
    try:
        import onnx
        import onnxruntime

        from . import _replay
    except ImportError as error:
        raise ImportError(f"{error}: pip install 'tract-random[compare]'") from error

    source = native_source(model)
    session = _load(source)
    proto = _replay.read(source)
    if _replay.name_streams_plainly(proto):
        session = _load(proto.SerializeToString())
    ours, noise = session.run_and_capture(None, feed, seed=seed)

    types = {value.name: value.type.tensor_type.elem_type for value in proto.graph.input}
    their_feed: dict[str, Any] = {
        name: np.asarray(value, onnx.helper.tensor_dtype_to_np_dtype(types[name]))
        for name, value in feed.items()
    }
    their_feed |= _replay.read_noise_from_inputs(proto, session.get_random_nodes(), noise)
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    # Its rewrites, some of which are approximate, are no part of what the model means.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    with tempfile.TemporaryDirectory() as folder:
        # A file with external data may be larger than the 2 GB that bytes can be.
        onnx.save(proto, path := Path(folder, "model.onnx"), save_as_external_data=True)
        theirs = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"]).run(
            None, their_feed
        )
    names = [output.name for output in session.get_outputs()]
    return Comparison(
        {
            name: _difference(a, b, rtol, atol)
            for name, a, b in zip(names, ours, theirs, strict=True)
        }
    )


def _load(model: Model) -> InferenceSession:
    # On the same noise, the engines' disagreement about Bernoulli does not show.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "we and ONNX Runtime disagree")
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
