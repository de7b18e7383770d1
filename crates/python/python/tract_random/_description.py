"""What a session tells of its model."""

from dataclasses import dataclass, field

# ONNX's names for tract's types, where they are more than another case.
_TYPES = {"F16": "float16", "F32": "float", "F64": "double"}
_TYPES |= {f"I{bits}": f"int{bits}" for bits in (8, 16, 32, 64)}
_TYPES |= {f"U{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)}


def onnx_type(tract_type: str) -> str:
    """Such as ``tensor(float)`` for ``F32``."""
    return f"tensor({_TYPES.get(tract_type, tract_type.lower())})"


@dataclass(frozen=True)
class NodeArg:
    """An input or an output, as in ONNX Runtime.

    Attributes:
        name: Its name in the model's file.
        type: Such as ``"tensor(float)"``.
        shape: For each axis a length, a symbol, or ``None`` if it is open and has no name.
    """

    name: str
    type: str
    shape: list[int | str | None]


@dataclass(frozen=True)
class RandomNode:
    """A random node. ``str`` gives a line that also has its parameters.

    Attributes:
        stream: The name of its stream, which is its key in captured noise.
        type: The type of its output, as in ``NodeArg``.
        shape: The shape of its output, as in ``NodeArg``.
        distribution: Such as ``"normal"``.
        generator: Such as ``"philox"``.
        seed: Its own seed, which counts when neither the request nor the session has one.
        repeats: Whether it stands in a Loop or a Scan, and so may draw several times in a request.
    """

    stream: str
    type: str
    shape: list[int | str | None]
    distribution: str
    generator: str
    seed: int | float | None
    repeats: bool
    _line: str = field(repr=False)

    def __str__(self) -> str:
        return self._line


@dataclass(frozen=True)
class ModelMetadata:
    """The texts of an ONNX file, under ONNX Runtime's names. One that is not set is empty."""

    producer_name: str
    graph_name: str
    domain: str
    description: str
    graph_description: str
    version: int
    custom_metadata_map: dict[str, str]


def model_metadata(fields: dict[str, str]) -> ModelMetadata:
    """The runtime's metadata under ONNX Runtime's names."""
    prefix = "metadata_props."
    return ModelMetadata(
        producer_name=fields.get("producer_name", ""),
        graph_name=fields.get("graph_name", ""),
        domain=fields.get("domain", ""),
        description=fields.get("doc_string", ""),
        graph_description=fields.get("graph_doc_string", ""),
        version=int(fields.get("model_version", 0)),
        custom_metadata_map={
            key.removeprefix(prefix): text for key, text in fields.items() if key.startswith(prefix)
        },
    )
