"""Run ONNX and NNEF models with a seed per request, and the same noise on every machine.

``InferenceSession`` reads like ONNX Runtime's, and ``default_rng`` like NumPy's::

    session = tract_random.InferenceSession("voice.onnx")
    (audio,) = session.run(None, feed, seed=42)

    rates = tract_random.default_rng(42).gamma(2.5, size=(8, 1000))

``sample_tokens`` draws a language model's next tokens, ``convert`` writes NNEF, ``compare``
checks a model against ONNX Runtime, and the module ``tract_random.torch`` exports the sampling of
PyTorch that ONNX lacks.
"""

from ._compare import Comparison, Difference, compare
from ._description import ModelMetadata, NodeArg, RandomNode
from ._generator import Generator, default_rng
from ._lazy import LazyArray
from ._loading import ModelOptions, convert
from ._native import __version__
from ._onnxruntime import (
    ExecutionMode,
    GraphOptimizationLevel,
    RunOptions,
    SessionOptions,
    get_available_providers,
    get_device,
    set_default_logger_severity,
)
from ._session import InferenceSession
from ._tokens import sample_tokens

__all__ = [
    "Comparison",
    "Difference",
    "ExecutionMode",
    "Generator",
    "GraphOptimizationLevel",
    "InferenceSession",
    "LazyArray",
    "ModelMetadata",
    "ModelOptions",
    "NodeArg",
    "RandomNode",
    "RunOptions",
    "SessionOptions",
    "__version__",
    "compare",
    "convert",
    "default_rng",
    "get_available_providers",
    "get_device",
    "sample_tokens",
    "set_default_logger_severity",
]
