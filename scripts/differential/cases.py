"""The kinds of case. Each turns a number into a model, with its inputs and outputs by turn."""

import functools
import warnings
from collections.abc import Callable
from itertools import product
from random import Random
from typing import Any

import control
import numpy as np
import onnx
from graph import Graph, Value, as_model, need, session
from layers import C, w
from onnx import helper, numpy_helper
from onnx.backend.test.case.node import collect_testcases
from shipped import ALL_LAYERS

Arrays = dict[str, np.ndarray]
Case = tuple[onnx.ModelProto, Arrays]


def finish(g: Graph, name: str, infos: list[onnx.ValueInfoProto], outputs: list[Value]) -> Case:
    graph = helper.make_graph(g.nodes, name, infos, [value.info() for value in outputs])
    values = [*g.values[: len(infos)], *outputs]
    arrays = {f"turn_{k}/{v.name}": turn for v in values for k, turn in enumerate(v.turns)}
    return as_model(graph), arrays


def inputs(g: Graph) -> list[onnx.ValueInfoProto]:
    """Adds inputs to the graph. A third of the graphs meet an empty axis."""
    rng, least = g.rng, g.rng.choice([0, 1, 1])
    sizes = {symbol: [rng.randint(2, 5), rng.randint(1, 7), 1, least] for symbol in "ABC"}
    for lengths in sizes.values():
        rng.shuffle(lengths)
    infos = []
    for dtype in [np.float32, np.float32, rng.choice([np.int64, np.float32, bool])]:
        dims: list[int | str] = rng.choices(["A", "A", "B", "C", 1, 2, 3], k=rng.randint(1, 4))
        shapes = [[sizes[d][turn] if isinstance(d, str) else d for d in dims] for turn in range(4)]
        scale = 1 if dtype == np.float32 else 2
        arrays = [np.trunc(g.floats(*shape) * 4 * scale) / 4 for shape in shapes]
        arrays = [array > 0 if dtype is bool else array.astype(dtype) for array in arrays]
        g.values.append(Value(g.name(), arrays))
        infos.append(g.values[-1].info(dims))
    return infos


def random_graph(seed: int) -> Case:
    """Odd seeds have control flow."""
    g = Graph(Random(seed), [])
    infos = inputs(g)
    g.grow(control.ALL_STEPS if seed % 2 else control.PLAIN_STEPS, g.rng.randint(3, 12))
    return finish(g, f"seed_{seed}", infos, list(dict.fromkeys([g.values[-1], g.pick(), g.pick()])))


def shuffled(items: list[Any]) -> list[Any]:
    """Any run of them is then a fair sample."""
    return Random(0).sample(items, len(items))


@functools.cache
def pairs() -> list[tuple[str, str, bool]]:
    return shuffled(list(product(ALL_LAYERS, ALL_LAYERS, (False, True))))


def layer_pair(number: int) -> Case:
    """Two layers in a row, at a fixed shape or at an open one."""
    first, second, is_open = pairs()[number]
    g, shapes = Graph(Random(number), []), [(1, C, 8, 6), (2, C, 5, 4)][: 1 + is_open]
    g.values.append(x := Value(g.name(), [4 * w(g, *shape) for shape in shapes], exact=False))
    outputs = g.keep(ALL_LAYERS[second](g, ALL_LAYERS[first](g, x)))
    info = x.info(["N", C, "H", "W"] if is_open else shapes[0])
    return finish(g, f"{first}_then_{second}{'_open' * is_open}", [info], outputs)


@functools.cache
def node_tests() -> list[tuple[Any, bool]]:
    with warnings.catch_warnings(action="ignore"):
        return shuffled(list(product(collect_testcases(None), (False, True))))


def node_test(number: int) -> Case:
    """One of the standard's tests that ONNX Runtime passes: as it is published, or as an exporter
    would write it, with all inputs but the first as constants."""
    test, is_exported = node_tests()[number]
    model, (given, expected) = onnx.ModelProto(), test.data_sets[0]
    model.CopyFrom(test.model)
    graph = model.graph
    graph.name = test.name + "_exported" * is_exported
    text = str(graph)
    need(not any(draw in text for draw in ("Random", "Bernoulli", "training_dropout")))
    need(all(isinstance(x, np.ndarray | np.generic) for x in (*given, *expected)))
    need(all(x.dtype.kind in "biuf" and x.dtype.isbuiltin == 1 for x in (*given, *expected)))
    need(all(info.type.HasField("tensor_type") for info in (*graph.input, *graph.output)))
    feed = {info.name: np.asarray(x) for info, x in zip(graph.input, given, strict=True)}
    if is_exported:
        need(len(feed) > 1)
        for info in graph.input[1:]:
            graph.initializer.append(numpy_helper.from_array(feed.pop(info.name), info.name))
        del graph.input[1:]
        model.ir_version = max(model.ir_version, 4)
    for theirs, right in zip(session(model).run(None, feed), expected, strict=True):
        need(np.allclose(theirs, right, 1e-3, 1e-3, equal_nan=True))
    outputs = {info.name: np.asarray(x) for info, x in zip(graph.output, expected, strict=True)}
    return model, {f"turn_0/{name}": array for name, array in (feed | outputs).items()}


# Each kind's cases by number, and how many there are.
KINDS: dict[str, tuple[Callable[[int], Case], Callable[[], int]]] = {
    "graphs": (random_graph, lambda: 2**63),
    "pairs": (layer_pair, lambda: len(pairs())),
    "standard": (node_test, lambda: len(node_tests())),
}
