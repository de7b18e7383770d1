"""Steps that compute shapes, or use them."""

import numpy as np
from graph import Graph, Operand, Step, Value, need

END = 2**63 - 1


def tensor(g: Graph) -> Value:
    return g.pick(lambda value: value.rank > 0)


def axis_of(g: Graph, x: Value) -> int:
    return g.rng.randrange(-x.rank, x.rank)


def dim(g: Graph, x: Value, axis: int) -> str:
    """One dimension as a list of one, in one of the ways in which exporters read it."""
    shape, axis = g.node("Shape", x), axis % x.rank
    match g.rng.randrange(4):
        case 0:
            return g.node("Unsqueeze", g.node("Gather", shape, axis), [0])
        case 1:
            return g.cast(g.node("Slice", g.cast(shape, np.int32), [axis], [axis + 1]), np.int64)
        case 2:
            return g.node("Shape", x, start=axis, end=axis + 1)
    return g.node("Gather", shape, [axis - x.rank])


def length(g: Graph) -> Operand:
    """A list of one small number: a constant, an expression of dimensions, or one from values."""
    x, rng = tensor(g), g.rng
    match rng.randrange(8):
        case 0 | 1:
            return [rng.randint(0, 3)]
        case 2:
            op = rng.choice(["Add", "Sub", "Mul", "Div", "Mod", "Min", "Max"])
            return g.node(op, dim(g, x, axis_of(g, x)), [rng.randint(1, 3)])
        case 3:
            return g.node(rng.choice(["Add", "Sub", "Min", "Max"]), length(g), length(g))
        case 4:
            half = g.node("Div", g.cast(dim(g, x, axis_of(g, x)), np.float32), np.float32(2))
            return g.cast(g.node(rng.choice(["Ceil", "Floor"]), half), np.int64)
        case 5:
            flags = g.cast(g.cast(g.pick(lambda value: value.exact), bool), np.int64)
            return g.node("Mod", g.node("ReduceSum", g.node("Reshape", flags, [-1])), [4])
    return dim(g, x, axis_of(g, x))


def joined(g: Graph, lengths: list[Operand]) -> str:
    need(lengths)
    return g.node("Concat", *lengths, axis=0)


def as_data(g: Graph) -> None:
    x = g.pick()
    match g.rng.randrange(3):
        case 0:
            g.keep(g.node(g.rng.choice(["Shape", "Size"]), x))
        case 1:
            g.keep(g.cast(length(g), g.rng.choice([np.int64, np.int32, np.float32])))
        case 2:
            g.keep(g.node(g.rng.choice(["Equal", "Less", "Greater"]), length(g), length(g)))


def reshape(g: Graph) -> None:
    x = tensor(g)
    dims: list[Operand] = [dim(g, x, axis) for axis in range(x.rank)]
    at = g.rng.randrange(x.rank)
    match g.rng.randrange(6):
        case 0:
            dims[at : at + 2] = [[-1]]
        case 1:
            dims[at : at + 1] = [[-1], length(g)]
        case 2:
            g.rng.shuffle(dims)
        case 3:
            dims[: at + 1] = [*([0] for _ in range(at)), [1], [-1]]
        case 4:
            need(at + 1 < x.rank)
            dims[at : at + 2] = [g.node("Mul", dims[at], dims[at + 1])]
        case 5:
            like = tensor(g)
            dims = [dim(g, like, axis) for axis in range(like.rank)]
    allows_zero, (target,) = g.rng.randrange(2), g.keep(joined(g, dims))
    for given, wanted in zip(x.turns, target.turns, strict=True):
        # A computed 0 that changes an empty input's shape is refused. With a -1 it has no meaning.
        zeros = [axis for axis, asked in enumerate(wanted) if asked == 0]
        is_empty = [axis < x.rank and given.shape[axis] == 0 for axis in zeros]
        is_literal = all(dims[k] == [0] or e for k, e in zip(zeros, is_empty, strict=True))
        need(allows_zero or is_literal or given.size > 0)
        need(-1 not in wanted or not (zeros if allows_zero else any(is_empty)))
    g.keep(g.node("Reshape", x, target, allowzero=allows_zero))


def rearrange(g: Graph) -> None:
    x = tensor(g)
    match g.rng.randrange(4):
        case 0:
            g.keep(g.node("Transpose", x, perm=g.rng.sample(range(x.rank), x.rank)))
        case 1:
            g.keep(g.node("Flatten", x, axis=g.rng.randint(0, x.rank)))
        case 2:
            g.keep(g.node("Unsqueeze", x, [g.rng.randint(-x.rank - 1, x.rank)]))
        case 3:
            g.keep(g.node("Squeeze", x, [axis_of(g, x)]))


def slice_(g: Graph) -> None:
    def bound() -> Operand:
        fixed: Operand = [g.rng.choice([0, 1, 2, -1, -2, 5, END, -END])]
        return g.rng.choice([fixed, fixed, length(g), g.node("Neg", length(g))])

    x, step = tensor(g), g.rng.choice([1, 1, 1, 2, 3, -1, -2])
    end = bound()
    # ONNX Runtime reads the largest end as "past the start" when it walks backwards.
    need(step > 0 or end != [END])
    g.keep(g.node("Slice", x, bound(), end, [axis_of(g, x)], [step]))


def repeat(g: Graph) -> None:
    x = g.pick()
    counts: list[Operand] = [g.rng.choice([[1], [1], length(g)]) for _ in range(x.rank)]
    match g.rng.randrange(3):
        case 0:
            g.keep(g.node("Tile", x, joined(g, counts)))
        case 1:
            g.keep(g.node("Expand", x, joined(g, [length(g), *counts][g.rng.randrange(2) :])))
        case 2:
            g.keep(g.node("Expand", x, g.node("Shape", g.pick())))


def generate(g: Graph) -> None:
    if g.rng.randrange(2):
        bounds = [g.node("Squeeze", g.rng.choice([[0], length(g)]), [0]), None, None]
        bounds[1:] = [g.node("Squeeze", length(g), [0]), g.operand(g.rng.choice([1, 1, 2, -1]))]
        dtype = g.rng.choice([np.int64, np.int64, np.int32, np.float32])
        g.keep(g.node("Range", *(g.cast(bound, dtype) for bound in bounds)))
        return
    shape = joined(g, [length(g) for _ in range(g.rng.randint(1, 3))])
    number = np.array([g.rng.choice([0, 1, 1, 2])], g.rng.choice([np.float32, np.int64, bool]))
    g.keep(g.node("Expand", number, shape))
    g.keep(g.cast(g.node("ConstantOfShape", g.node("Shape", g.pick())), number.dtype))


def pad(g: Graph) -> None:
    x = g.pick(lambda value: value.rank > 0 and value.dtype != bool)
    mode = g.rng.choice(["constant", "constant", "edge", "reflect", "wrap"])
    crop: list[Operand] = [[-1]] if mode == "constant" else []
    amounts = joined(g, [g.rng.choice([[0], [1], length(g), *crop]) for _ in range(2)])
    g.keep(g.node("Pad", x, amounts, np.array(2, x.dtype), [axis_of(g, x)], mode=mode))


def concat(g: Graph) -> None:
    x = tensor(g)
    count = g.rng.randint(1, 2)
    others = [g.pick(lambda v: (v.rank, v.dtype) == (x.rank, x.dtype)) for _ in range(count)]
    axis = g.rng.randrange(x.rank)
    # ONNX Runtime does not check the other axes of an empty input.
    need(all(v.lengths(k) == x.lengths(k) for v in others for k in range(x.rank) if k != axis))
    g.keep(g.node("Concat", x, *others, axis=axis))


def split(g: Graph) -> None:
    x = tensor(g)
    axis = axis_of(g, x)
    if g.rng.randrange(2):
        g.keep(*g.many("Split", 2, x, axis=axis, num_outputs=2))
        return
    first = g.node("Min", length(g), dim(g, x, axis))
    sizes = joined(g, [first, g.node("Sub", dim(g, x, axis), first)])
    g.keep(*g.many("Split", 2, x, sizes, axis=axis))


def index(g: Graph) -> None:
    x = tensor(g)
    axis, wholes = axis_of(g, x), g.pick(lambda value: value.dtype == np.int64)
    inside = g.node("Mod", wholes, g.node("Squeeze", g.node("Max", dim(g, x, axis), [1]), [0]))
    need(min(x.lengths(axis)) > 0)
    match g.rng.randrange(5):
        case 0:
            fixed: list[Operand] = [0, -1, [0], [-1, 0]]
            g.keep(g.node("Gather", x, g.rng.choice(fixed), axis=axis))
        case 1:
            g.keep(g.node("Gather", x, inside, axis=axis))
        case 2:
            g.keep(g.node("GatherElements", x, inside, axis=axis))
        case 3:
            # ONNX Runtime does not look at the indices into an empty tensor.
            need(all(turn.size for turn in x.turns))
            g.keep(g.node("GatherND", x, g.node("Unsqueeze", inside, [-1])))
        case 4:
            need(x.dtype != bool)
            taken = g.node("GatherElements", x, inside, axis=axis)
            g.keep(g.node("ScatterElements", x, inside, taken, axis=axis, reduction="add"))


def select(g: Graph) -> None:
    x = g.pick(lambda value: value.rank > 0 and value.exact)
    axis = axis_of(g, x)
    match g.rng.randrange(4):
        case 0:
            g.keep(g.node("NonZero", x))
        case 1:
            k = g.node("Min", length(g), dim(g, x, axis))
            g.keep(*g.many("TopK", 2, x, k, axis=axis, largest=g.rng.randrange(2)))
        case 2:
            flags = g.cast(g.pick(lambda value: value.rank == 1 and value.exact), bool)
            g.keep(g.node("Compress", x, flags, axis=axis))
        case 3:
            g.keep(g.node("Trilu", x, g.node("Squeeze", length(g), [0]), upper=g.rng.randrange(2)))


STEPS: list[Step] = [as_data, reshape, rearrange, slice_, repeat, generate, pad, concat, split]
STEPS += [index, select, reshape, rearrange, slice_]
