"""Steps that compute on a tensor's elements."""

import numpy as np
from graph import Graph, Operand, Step, Value, need
from shapes import axis_of, joined, length


def number(g: Graph) -> Value:
    return g.pick(lambda value: value.dtype != bool)


def real(g: Graph, ranks: range = range(6)) -> Value:
    return g.pick(lambda value: value.is_float and value.rank in ranks)


def partner(g: Graph, x: Value) -> Operand:
    """A second operand: another value, or a constant that may be neutral or absorbing."""
    if g.rng.randrange(3):
        return g.pick(lambda value: value.dtype == x.dtype and value.exact >= x.exact)
    if x.is_float and x.rank and g.rng.randrange(2):
        # One number for each index of some axes, which may also widen an axis of length 1.
        lengths = [set(x.lengths(axis)) for axis in range(g.rng.randrange(x.rank), x.rank)]
        fixed = [max(own) if len(own) == 1 and g.rng.randrange(2) else 1 for own in lengths]
        return g.floats(
            *[
                g.rng.choice([1, 2]) if own == {1} else n
                for own, n in zip(lengths, fixed, strict=True)
            ]
        )
    return np.full([1] * g.rng.randint(0, 2), g.rng.choice([0, 1, 1, 2, -1, 3]), x.dtype)


def binary(g: Graph) -> None:
    x = g.pick()
    operands = g.rng.sample([x, partner(g, x)], 2)
    ops = ["And", "Or", "Xor"] if x.dtype == bool else ["Add", "Sub", "Mul", "Min", "Max"] * 2
    if x.exact:
        ops += ["Equal", "Less", "Greater", "LessOrEqual", "GreaterOrEqual"]
    g.keep(g.node(g.rng.choice(ops), *operands))


def divide(g: Graph) -> None:
    x = number(g)
    divisor = g.node("Add", g.node("Abs", partner(g, x)), np.array(g.rng.randint(1, 3), x.dtype))
    if g.rng.randrange(2):
        divisor = g.node("Neg", divisor)
    g.keep(g.node("Div" if x.is_float else g.rng.choice(["Div", "Mod"]), x, divisor), exact=False)


def unary(g: Graph) -> None:
    x = g.pick()
    smooth = ["Tanh", "Sigmoid", "Sin", "Erf", "Softplus", "Elu", "HardSwish", "Gelu", "Softsign"]
    ops = ["Not"] if x.dtype == bool else ["Neg", "Abs", "Identity", "Relu"]
    ops += smooth * x.is_float + ["Floor", "Ceil", "Round", "Sign"] * x.exact
    op = g.rng.choice(ops)
    g.keep(g.node(op, x), exact=op not in smooth)


def cast(g: Graph) -> None:
    types = [np.float32, np.float32, np.int64, np.int64, np.int32, bool]
    g.keep(g.cast(g.pick(lambda value: value.exact), g.rng.choice(types)))


def choose(g: Graph) -> None:
    x = number(g)
    if g.rng.randrange(3):
        g.keep(g.node("Where", g.pick(lambda value: value.dtype == bool), x, partner(g, x)))
    else:
        g.keep(g.node("Clip", x, np.array(-1, x.dtype), np.array(g.rng.randint(0, 2), x.dtype)))


def filled(g: Graph) -> None:
    """Arithmetic on a tensor of one known value, which alone may give the result its shape."""
    rng, types = g.rng, [np.float32, np.int64, np.int32, bool, bool]

    def constant(dtype: type) -> np.ndarray:
        return np.full([1] * rng.randrange(2), rng.choice([0, 0, 1, 1, 2]), dtype)

    x, dtype = g.pick(lambda value: value.exact), rng.choice(types)
    if rng.randrange(3):
        value = g.node("Expand", constant(dtype), g.node("Shape", x))
    else:
        value = g.node("And" if dtype is bool else "Mul", g.cast(x, dtype), np.zeros((), dtype))
    for _ in range(rng.randint(1, 3)):
        if rng.randrange(2):
            dtype = rng.choice(types)
            value = g.cast(value, dtype)
        other = constant(dtype) if rng.randrange(2) else g.cast(g.pick(lambda v: v.exact), dtype)
        operands = rng.sample([value, g.operand(other)], 2)
        if dtype is not bool:
            op = rng.choice(["Mul", "Mul", "Add", "Sub", "Div", "Less", "Equal"])
            if op == "Div":
                operands = [value, g.operand(np.array(2, dtype))]
            value = g.node(op, *operands)
            dtype = bool if op in ("Less", "Equal") else dtype
        elif rng.randrange(3):
            op = rng.choice(["And", "And", "Or", "Xor", "Not"])
            value = g.node(op, *([value] if op == "Not" else operands))
        else:
            dtype = rng.choice(types[:3])
            branches = [g.cast(other, dtype), g.operand(constant(dtype))]
            value = g.node("Where", value, *rng.sample(branches, 2))
    g.keep(value)


def reduce(g: Graph) -> None:
    x = g.pick(lambda value: value.rank > 0 and value.dtype != bool)
    axis, keep = g.rng.randrange(x.rank), g.rng.randrange(2)
    match g.rng.randrange(5):
        case 0:
            g.keep(g.node("ReduceSum", x, [axis], keepdims=keep))
        case 1:
            need(min(x.lengths(axis)) > 0)
            op = g.rng.choice(["ReduceMax", "ReduceMin", "ReduceMean", "ReduceL1", "ReduceProd"])
            g.keep(g.node(op, x, [axis], keepdims=keep), exact=op != "ReduceMean")
        case 2:
            need(x.exact and min(x.lengths(axis)) > 0)
            op, last = g.rng.choice(["ArgMax", "ArgMin"]), g.rng.randrange(2)
            g.keep(g.node(op, x, axis=axis, keepdims=keep, select_last_index=last))
        case 3:
            g.keep(g.node("CumSum", x, axis, exclusive=keep, reverse=g.rng.randrange(2)))
        case 4:
            op = g.rng.choice(["Softmax", "LogSoftmax"])
            g.keep(g.node(op, x, axis=axis_of(g, x)), exact=False)


def width(x: Value, axis: int) -> int:
    """The length of an axis that has the same one in every turn."""
    need(len(set(x.lengths(axis))) == 1 and x.lengths(axis)[0] > 0)
    return x.lengths(axis)[0]


def product(g: Graph) -> None:
    x = real(g, range(1, 6))
    match g.rng.randrange(4):
        case 0:
            other: Operand = real(g, range(1, 6))
        case 1:
            need(x.rank > 1)
            other = g.node("Transpose", x, perm=[*range(x.rank - 2), x.rank - 1, x.rank - 2])
        case _:
            other = g.floats(*[1] * g.rng.randrange(2), width(x, -1), g.rng.randint(1, 3))
    g.keep(g.node("MatMul", x, other))


def window(g: Graph) -> None:
    x, rng = real(g, range(3, 5)), g.rng
    axes, size = x.rank - 2, rng.randint(1, 3)
    need(all(min(x.lengths(axis)) > 0 for axis in range(1, x.rank)))
    pads = [rng.randrange(size) for _ in range(2 * axes)]
    # ONNX Runtime pools an input that is shorter than the window, which the standard does not.
    need(all(min(x.lengths(2 + k)) + pads[k] + pads[axes + k] >= size for k in range(axes)))
    common = {"pads": pads, "strides": [rng.randint(1, 2)] * axes, "kernel_shape": [size] * axes}
    match rng.randrange(5):
        case 0:
            g.keep(g.node("Conv", x, g.floats(2, width(x, 1), *[size] * axes), **common))
        case 1:
            g.keep(g.node("ConvTranspose", x, g.floats(width(x, 1), 2, *[size] * axes), **common))
        case 2:
            op = rng.choice(["MaxPool", "AveragePool"])
            g.keep(g.node(op, x, ceil_mode=rng.randrange(2), **common), exact=False)
        case 3:
            scales = np.array([1, 1] + [rng.choice([0.5, 1.5, 2])] * axes, np.float32)
            mode = rng.choice(["nearest", "linear"])
            g.keep(g.node("Resize", x, None, scales, mode=mode), exact=False)
        case 4:
            sizes = joined(g, [g.node("Add", length(g), [1]) for _ in range(axes)])
            spatial = list(range(2, x.rank))
            g.keep(g.node("Resize", x, None, None, sizes, axes=spatial, mode="linear"), exact=False)


def recurrent(g: Graph) -> None:
    x, rng = real(g, range(3, 4)), g.rng
    need(min(x.lengths(0) + x.lengths(1)) > 0)
    op, gates = rng.choice([("RNN", 1), ("GRU", 3), ("LSTM", 4)])
    direction, sides = rng.choice([("forward", 1), ("reverse", 1), ("bidirectional", 2)])
    weights = [g.floats(sides, 2 * gates, inner) / 4 for inner in (width(x, 2), 2)]
    state = None
    if rng.randrange(2):
        first = g.node("ReduceMax", x, [0, 2])
        state = g.node("Expand", g.node("Tanh", first), [sides, 1, 2])
    options = {"linear_before_reset": rng.randrange(2)} if op == "GRU" else {}
    inputs = [x, *weights, g.floats(sides, 4 * gates), None, state]
    g.keep(*g.many(op, 2, *inputs, hidden_size=2, direction=direction, **options), exact=False)


def draw(g: Graph) -> None:
    """A draw that has one possible value, so that engines agree on it."""
    g.keep(g.node("RandomUniformLike", real(g), low=0.5, high=0.5))


STEPS: list[Step] = [binary, binary, binary, divide, unary, cast, choose, reduce, reduce, product]
STEPS += [product, window, recurrent, draw, filled]
