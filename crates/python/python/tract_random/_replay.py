"""Runs an ONNX model in ONNX Runtime, rewritten to read captured noise in place of drawing."""

import contextlib
import copy
import itertools
import os
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx.inliner
import onnxruntime
from google.protobuf.message import DecodeError
from numpy.typing import NDArray
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, helper

from ._description import RandomNode
from ._session import Arrays

_DOMAIN = "tract.random"
_STANDARD = {"RandomUniform", "RandomUniformLike", "RandomNormal", "RandomNormalLike"}
_STANDARD |= {"Bernoulli", "Multinomial", "Dropout"}


def read(source: str | os.PathLike[str] | bytes) -> ModelProto:
    """An ONNX model with its external data, whatever the file is called."""
    try:
        if isinstance(source, bytes):
            return onnx.load_from_string(source)
        return onnx.load(source, format="protobuf")
    except (DecodeError, IsADirectoryError) as error:
        raise ValueError("compare needs an ONNX model: ONNX Runtime does not read NNEF") from error


def _subgraphs(node: NodeProto) -> list[GraphProto]:
    return [attribute.g for attribute in node.attribute if attribute.HasField("g")]


def _graphs(graph: GraphProto) -> Iterator[GraphProto]:
    yield graph
    for node in graph.node:
        for body in _subgraphs(node):
            yield from _graphs(body)


def _random_nodes(nodes: Iterable[NodeProto]) -> Iterator[NodeProto]:
    for node in nodes:
        if node.domain == _DOMAIN or node.domain in ("", "ai.onnx") and node.op_type in _STANDARD:
            yield node
        for body in _subgraphs(node):
            yield from _random_nodes(body.node)


def name_streams_plainly(model: ModelProto) -> bool:
    """Make each stream's name the output of its node, and tell whether that changed the model.

    It is otherwise in local functions, and where subgraphs repeat a name.
    """
    changed = any(True for function in model.functions for _ in _random_nodes(function.node))
    if changed:
        model.CopyFrom(onnx.inliner.inline_local_functions(model))
    counts = Counter(node.output[0] for node in _random_nodes(model.graph.node))
    numbers = itertools.count()
    for graph in list(_graphs(model.graph)):
        for place, node in reversed(list(enumerate(graph.node))):
            if not _subgraphs(node) and any(_random_nodes([node])) and counts[node.output[0]] > 1:
                name, node.output[0] = node.output[0], f"tract_random.stream.{next(numbers)}"
                graph.node.insert(place + 1, helper.make_node("Identity", node.output[:1], [name]))
                changed = True
    return changed


@contextlib.contextmanager
def as_file(model: ModelProto) -> Iterator[Path]:
    """The model as a file, which may be larger than the 2 GB that bytes can be."""
    with tempfile.TemporaryDirectory() as folder:
        # Saving moves the weights out of the model that it is given.
        path = Path(folder, "model.onnx")
        onnx.save(copy.deepcopy(model), path, save_as_external_data=True)
        yield path


def run(
    model: ModelProto, feed: Arrays, streams: list[RandomNode], noise: dict[str, NDArray[Any]]
) -> list[NDArray[Any]]:
    """ONNX Runtime's outputs on this noise."""
    model = copy.deepcopy(model)
    types = {value.name: value.type.tensor_type.elem_type for value in model.graph.input}
    typed: dict[str, Any] = {
        name: np.asarray(value, helper.tensor_dtype_to_np_dtype(types[name]))
        for name, value in feed.items()
    }
    typed |= _read_noise_from_inputs(model, streams, noise)
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    # Its rewrites, some of which are approximate, are no part of what the model means.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    with as_file(model) as path:
        session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        return list(session.run(None, typed))


def give_every_value(model: ModelProto) -> list[str]:
    """Make the outputs all tensors that the old ones need, in order, and describe their nodes."""
    graph = model.graph
    inferred = onnx.shape_inference.infer_shapes(model).graph.value_info
    others = {value.name for value in inferred if not value.type.HasField("tensor_type")}
    needed, found = {output.name for output in graph.output}, {}
    for node in reversed(graph.node):
        if names := [name for name in node.output if name and name in needed]:
            bodies = (inner for body in _subgraphs(node) for inner in _graphs(body))
            for body in bodies:
                needed.update(name for inner in body.node for name in inner.input)
                needed.update(output.name for output in body.output)
            needed.update(node.input)
            for name in reversed([name for name in names if name not in others]):
                found[name] = f"the node {node.name or names[0]!r} ({node.op_type}), in {name!r}"
    if found:
        graph.ClearField("output")
        graph.output.extend(onnx.ValueInfoProto(name=name) for name in reversed(found))
    return [found.get(output.name, output.name) for output in graph.output]


def _read_noise_from_inputs(
    model: ModelProto, streams: list[RandomNode], noise: dict[str, NDArray[Any]]
) -> dict[str, Any]:
    """Replace the nodes of these streams, and return the feed for the inputs that this adds."""
    replay = _Replay(model)
    feed: dict[str, Any] = {}
    for stream in streams:
        name = replay.inputs[stream.stream] = replay.fresh()
        element = TensorProto.DataType.Value(stream.type.removeprefix("tensor(")[:-1].upper())
        # A node in a branch that is not taken has drawn nothing.
        nothing = np.zeros(0, helper.tensor_dtype_to_np_dtype(element))
        if stream.repeats:
            keys = (f"{stream.stream}#{draw}" for draw in itertools.count())
            feed[name] = [noise[key] for key in itertools.takewhile(noise.__contains__, keys)] or [
                nothing
            ]
            model.graph.input.append(helper.make_tensor_sequence_value_info(name, element, None))
        else:
            feed[name] = noise.get(stream.stream, nothing)
            model.graph.input.append(helper.make_tensor_value_info(name, element, None))
    zero = replay.fresh()
    replay.rewrite(model.graph, {stream.stream: zero for stream in streams if stream.repeats})
    model.graph.node.insert(0, _constant(zero, np.int64(0)))
    return feed


def _constant(name: str, value: np.generic) -> NodeProto:
    return helper.make_node(
        "Constant", [], [name], value=onnx.numpy_helper.from_array(np.asarray(value))
    )


def _counter(name: str) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, TensorProto.INT64, [])


def _insert(items: Any, place: int, new: list[Any]) -> None:
    for item in reversed(new):
        items.insert(place, item)


class _Replay:
    """A stream in a Loop or a Scan reads a sequence, at a counter that the bodies hand on."""

    def __init__(self, model: ModelProto) -> None:
        self.inputs: dict[str, str] = {}
        self._numbers = itertools.count()
        self._types: dict[str, int] = {}
        if any(node.op_type == "Dropout" for node in _random_nodes(model.graph.node)):
            for graph in _graphs(onnx.shape_inference.infer_shapes(model).graph):
                self._types |= {tensor.name: tensor.data_type for tensor in graph.initializer}
                for value in (*graph.input, *graph.value_info, *graph.output):
                    self._types[value.name] = value.type.tensor_type.elem_type

    def fresh(self) -> str:
        return f"tract_random.replay.{next(self._numbers)}"

    def rewrite(self, graph: GraphProto, counters: dict[str, str]) -> dict[str, str]:
        """Rewrite a graph that starts with these counters, and return those that it ends with."""
        nodes: list[NodeProto] = []
        counters = dict(counters)
        for node in graph.node:
            if _subgraphs(node):
                nodes.append(self._control_flow(node, counters))
            elif any(_random_nodes([node])) and node.output[0] in self.inputs:
                nodes += self._draw(node, counters)
            else:
                nodes.append(node)
        graph.ClearField("node")
        graph.node.extend(nodes)
        return counters

    def _control_flow(self, node: NodeProto, counters: dict[str, str]) -> NodeProto:
        inside = [inner.output[0] for inner in _random_nodes([node]) if inner.output[0] in counters]
        if node.op_type == "Loop":
            node.input.extend([""] * (2 - len(node.input)))
            states, leading_inputs, leading_outputs = len(node.input) - 2, 2, 1
        elif node.op_type == "Scan":
            scanned = helper.get_node_attr_value(node, "num_scan_inputs")
            states, leading_inputs, leading_outputs = len(node.input) - scanned, 0, 0
        else:
            states, leading_inputs, leading_outputs = 0, None, 0
        for body in _subgraphs(node):
            starts = {stream: counters[stream] for stream in inside}
            if leading_inputs is not None:
                starts = {stream: self.fresh() for stream in inside}
                _insert(
                    body.input,
                    leading_inputs + states,
                    [_counter(name) for name in starts.values()],
                )
            ends = self.rewrite(body, starts)
            results = [self.fresh() for _ in inside]
            for stream, result in zip(inside, results, strict=True):
                body.node.append(helper.make_node("Identity", [ends[stream]], [result]))
            _insert(body.output, leading_outputs + states, [_counter(name) for name in results])
        if leading_inputs is not None:
            _insert(node.input, leading_inputs + states, [counters[stream] for stream in inside])
        counters |= {stream: self.fresh() for stream in inside}
        node.output.extend([""] * (states - len(node.output)))
        _insert(node.output, states, [counters[stream] for stream in inside])
        return node

    def _draw(self, node: NodeProto, counters: dict[str, str]) -> list[NodeProto]:
        nodes = []

        def add(op: str, *inputs: str, output: str = "", **attributes: Any) -> str:
            nodes.append(helper.make_node(op, inputs, [output or self.fresh()], **attributes))
            return str(nodes[-1].output[0])

        def constant(value: np.generic) -> str:
            nodes.append(_constant(name := self.fresh(), value))
            return name

        stream = node.output[0]
        noise = self.inputs[stream]
        if stream in counters:
            noise = add("SequenceAt", noise, counters[stream])
            counters[stream] = add("Add", counters[stream], constant(np.int64(1)))
        if node.op_type != "Dropout":
            add("Identity", noise, output=stream)
            return nodes

        x, ratio, training = node.input
        ratio = add("Cast", ratio or constant(np.float64(0.5)), to=TensorProto.DOUBLE)
        dropped = add("Mul", ratio, add("Cast", training, to=TensorProto.DOUBLE))
        element = self._types.get(x) or self._types.get(stream) or TensorProto.FLOAT
        kept = add("Cast", add("Sub", constant(np.float64(1)), dropped), to=element)
        zero = add("Cast", constant(np.float64(0)), to=element)
        add("Where", noise, add("Div", x, kept), zero, output=stream)
        for mask in filter(None, node.output[1:]):
            add("Identity", noise, output=mask)
        return nodes
