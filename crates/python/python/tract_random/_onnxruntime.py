"""The options of ONNX Runtime's session, for programs that no longer install it."""

import enum
from collections.abc import Sequence
from typing import Any, TypeAlias

CPU = "CPUExecutionProvider"
Providers: TypeAlias = Sequence[str | tuple[str, dict[Any, Any]]]


class GraphOptimizationLevel(enum.Enum):
    """ONNX Runtime's levels. All but ``ORT_DISABLE_ALL`` optimise in the same way."""

    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_ALL = 99


class SessionOptions:
    """Stands for ONNX Runtime's class. Any attribute may be set, and these have an effect.

    Attributes:
        intra_op_num_threads: The session's ``threads``, if it is above 0.
        graph_optimization_level: ``ORT_DISABLE_ALL`` stands for ``optimize=False``.
        enable_profiling: Times each node, until the session's ``end_profiling``.
        profile_file_prefix: How the path of the profile's file starts.
    """

    def __init__(self) -> None:
        self.intra_op_num_threads: int = 0
        self.inter_op_num_threads: int = 0
        self.log_severity_level: int = -1
        self.graph_optimization_level = GraphOptimizationLevel.ORT_ENABLE_ALL
        self.enable_profiling: bool = False
        self.profile_file_prefix: str = "onnxruntime_profile_"


class RunOptions:
    """Stands for ONNX Runtime's class.

    Attributes:
        terminate: Set it, from any thread, to end the requests that were given these options.
    """

    def __init__(self) -> None:
        self.terminate: bool = False


def get_available_providers() -> list[str]:
    """The one provider that there is: the CPU."""
    return [CPU]
