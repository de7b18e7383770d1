"""A model's source and options, and its conversion to NNEF."""

from __future__ import annotations

import os
import warnings
from collections.abc import Mapping
from typing import TYPE_CHECKING, Literal, TypeAlias, TypedDict

from . import _native

if TYPE_CHECKING:
    from typing_extensions import Unpack

Path: TypeAlias = str | os.PathLike[str]
Model: TypeAlias = Path | bytes | bytearray | memoryview


class ModelOptions(TypedDict, total=False):
    """The keyword arguments with which ``InferenceSession`` and ``convert`` change a model.

    Attributes:
        dims: Values for symbolic dimensions, such as ``{"batch": 1}``.
        generator: ``"philox"`` or ``"xoshiro"``, or ``"torch"``, ``"onnxruntime"`` or ``"tract"``
            for that engine's numbers. The default is what the model says, else ``"philox"``.
        time_axis: The axis along which noise is addressed by absolute frame, so that a longer
            input keeps the noise of a shorter one: for all streams, or by stream name.
        seed_input: ``"one"`` or ``"per-row"`` makes the seed a last input called ``seed``.
        f32_to_f16: Converts the model, with its inputs and outputs, to float16.
        noise: ``False`` takes the noise out for good, as ``run(noise=False)`` does for one run.
        carry_state: Whether a Scan or a recurrent layer with a constant initial state goes on from
            the session's previous request. By default only a pulsed model does.
        workarounds: ``False`` leaves the ops that are not random to tract's own importer.
        optimize: ``False`` evaluates every op as it stands, which is slow and is the reference.
        max_tensor_bytes: The size above which an op may not make a tensor that is larger than its
            inputs. The default is 4 GiB.
        external_data: The bytes of each file of ONNX external data, by the name that the model has
            for it. A model that is given as a path finds the others beside itself.
    """

    dims: Mapping[str, int] | None
    generator: str | None
    time_axis: int | Mapping[str, int] | None
    seed_input: Literal["one", "per-row"] | None
    f32_to_f16: bool
    noise: bool
    carry_state: bool | None
    workarounds: bool
    optimize: bool
    max_tensor_bytes: int | None
    external_data: Mapping[str, bytes | bytearray | memoryview] | None


def native_options(options: ModelOptions, threads: int | None = 1) -> _native.Options:
    """Check the options that need no model, and hand them over."""
    if unknown := sorted(options.keys() - ModelOptions.__optional_keys__):
        known = ", ".join(ModelOptions.__annotations__)
        raise TypeError(f"unknown option {unknown[0]!r}: the model's options are {known}")
    dims, limit = options.get("dims") or {}, options.get("max_tensor_bytes")
    for name, value in dims.items():
        if not 0 <= value < 2**32:
            raise ValueError(f"dims[{name!r}] must be from 0 to 2**32 - 1, not {value}")
    for name, count in (("threads", threads or 0), ("max_tensor_bytes", limit or 0)):
        if not 0 <= count < 2**64:
            raise ValueError(f"{name} cannot be {count}")
    seed_input = options.get("seed_input")
    if seed_input not in (None, "one", "per-row"):
        raise ValueError(f"seed_input must be 'one' or 'per-row', not {seed_input!r}")
    axis = options.get("time_axis")
    time_axes: list[tuple[str | None, int]] = []
    if axis is not None:
        time_axes += axis.items() if isinstance(axis, Mapping) else [(None, axis)]
    return _native.Options(
        list(dims.items()),
        options.get("generator"),
        time_axes,
        None if seed_input is None else seed_input == "per-row",
        options.get("f32_to_f16", False),
        options.get("noise", True),
        options.get("carry_state"),
        options.get("workarounds", True),
        options.get("optimize", True),
        threads,
        limit,
    )


def native_model(
    model: Model, options: ModelOptions
) -> tuple[Path | bytes, list[tuple[str, bytes]]]:
    """A model, and the files of external data that are given for it."""
    files = options.get("external_data") or {}
    for name, data in files.items():
        if not isinstance(data, bytes | bytearray | memoryview):
            raise TypeError(f"external_data[{name!r}] must be bytes, not {type(data).__name__}")
    return native_source(model), [(name, bytes(data)) for name, data in files.items()]


def native_source(model: Model) -> Path | bytes:
    """A model as a path or as ``bytes``."""
    if isinstance(model, bytes | bytearray | memoryview):
        return bytes(model)
    if isinstance(model, str | os.PathLike):
        return model
    raise TypeError(
        f"a model is a path or bytes, not {type(model).__name__}: "
        "give an onnx.ModelProto as model.SerializeToString()"
    )


def convert(
    model: Model, out: Path, *, stock: bool = False, **options: Unpack[ModelOptions]
) -> None:
    """Write a model as NNEF, with the same noise. The result appears whole or not at all.

    Args:
        model: The path or the bytes of an ONNX or NNEF model.
        out: A name that ends in ``.nnef.tar`` or ``.nnef.tgz``, or a folder.
        stock: Write NNEF that tract loads without this extension, and without session seeds.
        **options: See ``ModelOptions``. Their effect is stored in the result.
    """
    for name in ("generator", "time_axis", "seed_input"):
        if stock and options.get(name) is not None:
            raise ValueError(f"stock tract has no {name}")
    draws = _native.convert(native_model(model, options), native_options(options), out, stock)
    if draws and stock:
        warnings.warn(
            "in stock tract only a node's own seed repeats a run, with stock tract's numbers",
            stacklevel=2,
        )
