"""Steps that hold subgraphs, nested in any way, and steps on sequences."""

import arithmetic
import layers
import numpy as np
import onnx
import shapes
from graph import Graph, Operand, Step, Value, need
from onnx import helper

DEEPEST = 3


def body(outer: Graph, *inputs: Value) -> Graph:
    need(outer.depth < DEEPEST)
    inner = outer.inner(*inputs)
    inner.grow(ALL_STEPS, outer.rng.randint(1, 4))
    return inner


def finish(inner: Graph, inputs: list[onnx.ValueInfoProto], *outputs: Operand) -> onnx.GraphProto:
    infos = [onnx.ValueInfoProto(name=inner.node("Identity", output)) for output in outputs]
    return helper.make_graph(inner.nodes + inner.pending, inner.name(), inputs, infos)


def condition(g: Graph) -> str:
    op = g.rng.choice(["Less", "Greater", "Equal"])
    return g.node("Squeeze", g.node(op, shapes.length(g), shapes.length(g)), [0])


def kin(g: Graph, like: Value) -> Value:
    return g.pick(lambda value: (value.dtype, value.rank) == (like.dtype, like.rank))


def as_input(g: Graph, turns: list[np.ndarray]) -> Value:
    """A body's input. Later iterations may round it, whatever its first value is."""
    return Value(g.name(), turns, exact=turns[0].dtype.kind != "f")


def branch(g: Graph) -> None:
    first, second = body(g), body(g)
    results = [first.pick() for _ in range(g.rng.randint(1, 2))]
    others = [kin(second, result) for result in results]
    sides = {"then_branch": finish(first, [], *results), "else_branch": finish(second, [], *others)}
    g.keep(*g.many("If", len(results), condition(g), **sides), exact=False)


def loop(g: Graph) -> None:
    turns = len(g.values[0].turns)
    initial = [g.pick() for _ in range(g.rng.randint(0, 2))]
    iteration = as_input(g, [np.array(0)] * turns)
    holds = as_input(g, [np.array(True)] * turns)
    carried = [as_input(g, value.turns) for value in initial]
    inner = body(g, iteration, holds, *carried)
    results: list[Operand] = [kin(inner, value) for value in carried]
    rows = [inner.pick() for _ in range(g.rng.randint(int(not carried), 1))]
    conditions: list[Operand] = [holds, holds, condition(inner)]
    goes_on = g.rng.choice(conditions)
    inputs = [value.info() for value in (iteration, holds, *carried)]
    # Engines differ on the other axes of a scan output without rows.
    trips = g.node("Squeeze", g.node("Clip", shapes.length(g), len(rows), 3), [0])
    starts = np.array(True) if rows else g.rng.choice([None, condition(g)])
    # By the standard a scan output keeps its shape. ONNX Runtime only counts its elements.
    sizes = [inner.node("Shape", row) for row in rows]
    graph, count = finish(inner, inputs, goes_on, *results, *rows, *sizes), len(results + rows)
    outputs = g.many("Loop", count + len(sizes), trips, starts, *initial, body=graph)
    g.keep(*outputs[:count], exact=False, steady=outputs[count:])


def scan(g: Graph) -> None:
    x, initial = shapes.tensor(g), [g.pick() for _ in range(g.rng.randint(0, 2))]
    axis = g.rng.randrange(x.rank)
    need(min(x.lengths(axis)) > 0)
    states = [as_input(g, value.turns) for value in initial]
    step = Value(g.name(), [np.asarray(turn.take(0, axis)) for turn in x.turns], x.exact)
    inner = body(g, *states, step)
    results, row = [kin(inner, state) for state in states], inner.pick()
    options = {
        "scan_input_axes": [axis],
        "scan_input_directions": [g.rng.randrange(2)],
        "scan_output_axes": [g.rng.randint(0, row.rank)],
        "scan_output_directions": [g.rng.randrange(2)],
        "body": finish(inner, [value.info() for value in (*states, step)], *results, row),
    }
    g.keep(*g.many("Scan", len(states) + 1, *initial, x, num_scan_inputs=1, **options), exact=False)


def item(g: Graph, like: Value) -> Value:
    """A tensor for a sequence. ONNX Runtime joins an empty one whatever its shape is."""
    value = kin(g, like)
    need(value is like or all(turn.size for turn in value.turns + like.turns))
    return value


def collected(g: Graph, start: str, like: Value) -> str:
    """A sequence to which a loop has appended."""
    iteration = as_input(g, [np.array(0)] * len(like.turns))
    holds = as_input(g, [np.array(True)] * len(like.turns))
    inner, before = body(g, iteration, holds), g.name()
    element = helper.np_dtype_to_tensor_dtype(like.dtype)
    inputs = [iteration.info(), holds.info()]
    inputs.append(helper.make_tensor_sequence_value_info(before, element, None))
    graph = finish(inner, inputs, holds, inner.node("SequenceInsert", before, item(inner, like)))
    trips = g.node("Squeeze", g.node("Min", shapes.length(g), [3]), [0])
    return g.node("Loop", trips, None, start, body=graph)


def sequence(g: Graph) -> None:
    x, rng = shapes.tensor(g), g.rng
    axis = shapes.axis_of(g, x)

    def position() -> Operand:
        positions: list[Operand] = [0, -1, 1, g.node("Squeeze", shapes.length(g), [0])]
        return rng.choice(positions)

    match rng.randrange(3):
        case 0:
            items = g.node("SequenceConstruct", x, item(g, x))
        case 1:
            items = g.node("SplitToSequence", x, rng.choice([None, 1, 2]), axis=axis)
        case _:
            items = g.node("SequenceEmpty", dtype=helper.np_dtype_to_tensor_dtype(x.dtype))
            items = g.node("SequenceInsert", items, x)
    for _ in range(rng.randint(0, 2)):
        match rng.randrange(3):
            case 0:
                items = g.node("SequenceInsert", items, item(g, x), rng.choice([None, position()]))
            case 1:
                items = g.node("SequenceErase", items, rng.choice([None, position()]))
            case 2:
                items = collected(g, items, x)
    joined = g.node("ConcatFromSequence", items, axis=axis, new_axis=rng.randrange(2))
    read = rng.choice([joined, joined, g.node("SequenceAt", items, position())])
    g.keep(g.node("SequenceLength", items), read, exact=False)


PLAIN_STEPS: list[Step] = shapes.STEPS + arithmetic.STEPS + layers.STEPS
ALL_STEPS: list[Step] = [*PLAIN_STEPS, branch, loop, scan, sequence]
