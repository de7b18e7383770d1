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


class ExecutionMode(enum.Enum):
    """ONNX Runtime's modes. Here the nodes always run one after another."""

    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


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
        self.execution_mode = ExecutionMode.ORT_SEQUENTIAL
        self.enable_cpu_mem_arena: bool = True
        self.enable_mem_pattern: bool = True
        self._entries: dict[str, str] = {}
        self._dims: dict[str, int] = {}

    def add_session_config_entry(self, key: str, value: str) -> None:
        """Keep one of ONNX Runtime's settings. It has no effect."""
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        """What ``add_session_config_entry`` was given."""
        return self._entries[key]

    def add_free_dimension_override_by_name(self, name: str, value: int) -> None:
        """Give a symbolic dimension a value, as the session's ``dims`` does."""
        self._dims[name] = value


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


def get_device() -> str:
    """``"CPU"``."""
    return "CPU"


def set_default_logger_severity(severity: int) -> None:
    """Accepted as ONNX Runtime's. There is no log."""
