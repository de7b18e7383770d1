"""A random ONNX graph under construction, whose every value ONNX Runtime has already computed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import count
from random import Random
from typing import Any

import numpy as np
import onnx
import onnxruntime as ort
from onnx import helper, numpy_helper

OPSET = 21
MOST_ELEMENTS = 3000


class Unfit(Exception):
    """The step that was tried does not suit the values at hand."""


def need(condition: object) -> None:
    if not condition:
        raise Unfit


@dataclass(eq=False)
class Value:
    """A tensor, and what it holds in each turn. It is `exact` if no engine rounds it."""

    name: str
    turns: list[np.ndarray]
    exact: bool = True

    @property
    def rank(self) -> int:
        return self.turns[0].ndim

    @property
    def dtype(self) -> np.dtype:
        return self.turns[0].dtype

    @property
    def is_float(self) -> bool:
        return self.dtype.kind == "f"

    def lengths(self, axis: int) -> list[int]:
        return [turn.shape[axis] for turn in self.turns]

    def info(self, shape: Sequence[int | str | None] | None = None) -> onnx.ValueInfoProto:
        code = helper.np_dtype_to_tensor_dtype(self.dtype)
        return helper.make_tensor_value_info(self.name, code, shape or [None] * self.rank)


def as_model(graph: onnx.GraphProto) -> onnx.ModelProto:
    opsets = [helper.make_opsetid("", OPSET), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10)


def session(model: onnx.ModelProto) -> ort.InferenceSession:
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    return ort.InferenceSession(model.SerializeToString(), options)


Operand = Value | str | np.ndarray | np.generic | list[int] | int | None


@dataclass
class Graph:
    """A step adds pending nodes with `node`, and `keep` then runs them and adopts their results."""

    rng: Random
    values: list[Value]
    depth: int = 0
    numbers: "count[int]" = field(default_factory=count)
    nodes: list[onnx.NodeProto] = field(default_factory=list)
    pending: list[onnx.NodeProto] = field(default_factory=list)

    def name(self) -> str:
        return f"v{next(self.numbers)}"

    def inner(self, *inputs: Value) -> "Graph":
        """A subgraph, which sees this graph's values and its own inputs."""
        return Graph(self.rng, [*self.values, *inputs], self.depth + 1, self.numbers)

    def pick(self, suits: Callable[[Value], object] = lambda _: True) -> Value:
        """A value that suits, more often a recent one."""
        fitting = [value for value in self.values if suits(value)]
        need(fitting)
        return self.rng.choices(fitting, [(1 + age) ** 2 for age in range(len(fitting))])[0]

    def floats(self, *shape: int) -> np.ndarray:
        """Multiples of a quarter, whose sums and products are exact."""
        numbers = [self.rng.randint(-8, 8) / 4 for _ in range(int(np.prod(shape)))]
        return np.array(numbers, np.float32).reshape(shape)

    def operand(self, given: Operand) -> str:
        if given is None or isinstance(given, str):
            return given or ""
        if isinstance(given, Value):
            return given.name
        array = np.asarray(given, np.int64 if isinstance(given, list | int) else None)
        return self.node("Constant", value=numpy_helper.from_array(array))

    def many(self, op: str, outputs: int, *inputs: Operand, **attributes: Any) -> list[str]:
        operands = [self.operand(given) for given in inputs]
        names = [self.name() for _ in range(outputs)]
        self.pending.append(helper.make_node(op, operands, names, **attributes))
        return names

    def node(self, op: str, *inputs: Operand, **attributes: Any) -> str:
        return self.many(op, 1, *inputs, **attributes)[0]

    def cast(self, given: Operand, dtype: Any) -> str:
        return self.node("Cast", given, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def keep(self, *names: str, exact: bool = True, steady: Sequence[str] = ()) -> list[Value]:
        """Adopts the pending nodes if ONNX Runtime runs them in every turn with a tame result.

        All the rows of each value in `steady` must be equal.
        """
        text = b"".join(node.SerializeToString() for node in self.pending)
        read = [value for value in self.values if value.name.encode() in text]
        outputs = [onnx.ValueInfoProto(name=name) for name in (*names, *steady)]
        graph = helper.make_graph(self.pending, "step", [value.info() for value in read], outputs)
        try:
            runner = session(as_model(graph))
            turns = range(len(self.values[0].turns))
            results = [runner.run(None, {v.name: v.turns[turn] for v in read}) for turn in turns]
        except Exception as error:
            raise Unfit from error
        need(all((rows == rows[:1]).all() for result in results for rows in result[len(names) :]))
        exact = exact and all(value.exact for value in read)
        new = [Value(name, [result[k] for result in results]) for k, name in enumerate(names)]
        for value in new:
            need(all(t.ndim == value.rank <= 5 and t.size <= MOST_ELEMENTS for t in value.turns))
            reals = np.concatenate([turn.ravel().astype(float) for turn in value.turns])
            need((np.abs(reals) < 300).all())
            value.exact = not value.is_float or exact and bool((reals * 64 % 1 == 0).all())
        self.nodes += self.pending
        self.values += new
        self.pending = []
        return new

    def grow(self, steps: Sequence["Step"], size: int) -> None:
        """Takes `size` random steps."""
        for _ in range(size):
            for _attempt in range(20):
                try:
                    self.rng.choice(steps)(self)
                    break
                except Unfit:
                    self.pending = []


Step = Callable[[Graph], object]
