"""Common layers on images. A wrong rewrite shows only where two of them meet."""

from collections.abc import Callable

import numpy as np
from arithmetic import real, width
from graph import Graph, Operand, Step, Value, need

Layer = Callable[[Graph, Operand], str]
C = 4
ONE, NHWC, NCHW, SWAP = [1] * 4, [0, 2, 3, 1], [0, 3, 1, 2], [0, 1, 3, 2]
F32 = np.float32


def w(g: Graph, *shape: int) -> np.ndarray:
    """Weights that keep the size of what they multiply."""
    values = np.random.default_rng(g.rng.getrandbits(32)).standard_normal(shape)
    return np.asarray(values / max(2, np.sqrt(np.prod(shape) / C / 16)), F32)


def conv(size: int, group: int = 1, **attributes: object) -> Layer:
    return lambda g, x: g.node(
        "Conv", x, w(g, C, C // group, size, size), w(g, C), group=group, **attributes
    )


def transposed(size: int, group: int = 1, **attributes: object) -> Layer:
    return lambda g, x: g.node(
        "ConvTranspose", x, w(g, C, C // group, size, size), w(g, C), group=group, **attributes
    )


def plain(op: str, *constants: Operand, **attributes: object) -> Layer:
    return lambda g, x: g.node(op, x, *constants, **attributes)


def with_channels(op: str, side: int, offset: float = 0) -> Layer:
    """Arithmetic with one number per channel, which is the first operand or the second."""
    return lambda g, x: g.node(op, *[w(g, C, 1, 1) + F32(offset), x][:: 1 - 2 * side])


def with_computed(op: str, side: int) -> Layer:
    """The same with numbers that only the run tells."""
    return lambda g, x: g.node(op, *[g.node("ReduceMean", x, [0, 2, 3]), x][:: 1 - 2 * side])


def linear(*widths: int) -> Layer:
    def layer(g: Graph, x: Operand) -> str:
        y = g.node("Transpose", x, perm=NHWC)
        for before, after in zip((C, *widths), (*widths, C), strict=True):
            y = g.node("Add", g.node("MatMul", y, w(g, before, after)), w(g, after))
        return g.node("Transpose", y, perm=NCHW)

    return layer


def last_column(g: Graph, x: Operand) -> str:
    product = g.node("MatMul", g.node("Transpose", x, perm=NHWC), w(g, C, C))
    last = g.node("Gather", g.node("Add", w(g, C), product), [-1], axis=2)
    return g.node("Transpose", last, perm=NCHW)


def computed_weights(op: str) -> Layer:
    def layer(g: Graph, x: Operand) -> str:
        gain = g.node("Tanh", g.node("ReduceMean", x))
        return g.node(op, x, g.node("Mul", w(g, C, C, 3, 3), gain), pads=ONE, strides=[2, 1])

    return layer


def on_tokens(block: Layer) -> Layer:
    """A layer on sequences, which takes an image's pixels as its tokens."""

    def layer(g: Graph, x: Operand) -> str:
        tokens = g.node("Transpose", g.node("Reshape", x, [0, C, -1]), perm=[0, 2, 1])
        result = g.node("Transpose", block(g, tokens), perm=[0, 2, 1])
        return g.node("Reshape", result, g.node("Shape", x))

    return layer


def recurrent(op: str, gates: int, **attributes: object) -> Layer:
    def block(g: Graph, tokens: Operand) -> str:
        weights = [w(g, 1, gates * C, C), w(g, 1, gates * C, C), w(g, 1, 2 * gates * C)]
        steps = g.node("Transpose", tokens, perm=[1, 0, 2])
        states = g.node(op, steps, *weights, hidden_size=C, **attributes)
        return g.node("Transpose", g.node("Squeeze", states, [1]), perm=[1, 0, 2])

    return on_tokens(block)


def norm(op: str, **attributes: object) -> Layer:
    return lambda g, x: g.node(op, x, w(g, C), w(g, C), epsilon=1e-2, **attributes)


def torch_group_norm(g: Graph, x: Operand) -> str:
    groups, ones = g.node("Reshape", x, [0, 2, -1]), np.ones(2, F32)
    normal = g.node("InstanceNormalization", groups, ones, 0 * ones, epsilon=1e-2)
    return g.node("Reshape", normal, g.node("Shape", x))


def rms_norm(g: Graph, x: Operand) -> str:
    mean = g.node("ReduceMean", g.node("Pow", x, F32(2)), [3])
    return g.node("Div", x, g.node("Sqrt", g.node("Add", mean, F32(1e-2))))


def spelled_gelu(g: Graph, x: Operand) -> str:
    gate = g.node("Add", g.node("Erf", g.node("Div", x, F32(np.sqrt(2)))), F32(1))
    first, second, third = g.rng.sample([x, gate, F32(0.5)], 3)
    return g.node("Mul", first, g.node("Mul", second, third))


def shared_heads(g: Graph, x: Operand) -> str:
    """Attention as exporters spell it out, with the channels as heads that share keys in twos."""
    few = g.node("Tanh", g.node("Slice", x, [0], [2], [1]))
    repeated = g.node("Expand", g.node("Unsqueeze", few, [2]), [1, 1, 2, 1, 1])
    keys = g.node("Reshape", repeated, g.node("Shape", x))
    scaled = g.node("Mul", g.node("Transpose", keys, perm=SWAP), F32(0.3))
    return g.node("MatMul", g.node("Softmax", g.node("MatMul", x, scaled)), keys)


def snake(g: Graph, x: Operand) -> str:
    wave = g.node("Pow", g.node("Sin", g.node("Mul", x, w(g, C, 1, 1))), F32(4))
    return g.node("Where", g.node("IsNaN", x), F32(0), g.node("Add", x, wave))


def resize(scale: float, **attributes: object) -> Layer:
    return plain("Resize", None, np.array([1, 1, scale, scale], F32), **attributes)


LAYERS: dict[str, Layer] = {
    "conv": conv(3, pads=ONE),
    "conv_same_upper": conv(3, auto_pad="SAME_UPPER"),
    "conv_same_lower": conv(2, auto_pad="SAME_LOWER"),
    "conv_same_lower_strided": conv(3, auto_pad="SAME_LOWER", strides=[2, 3]),
    "conv_strided": conv(3, pads=[1, 0, 0, 1], strides=[2, 2]),
    "conv_wide": lambda g, x: g.node(
        "Conv",
        g.node("Conv", g.node("Conv", x, w(g, 64, C, 1, 1)), w(g, 16, 64, 3, 3), pads=ONE),
        w(g, C, 16, 1, 1),
    ),
    "conv_computed": computed_weights("Conv"),
    "pointwise": conv(1),
    "pointwise_strided": conv(1, strides=[2, 2]),
    "pointwise_grouped": conv(1, 2),
    "dilated_strided": conv(2, strides=[2, 2], dilations=[2, 2], pads=ONE),
    "depthwise": conv(3, C, pads=ONE),
    "transposed": transposed(3, strides=[2, 2], pads=ONE, output_padding=[1, 1]),
    "transposed_grouped": transposed(1, 2),
    "transposed_dilated": transposed(2, dilations=[2, 1]),
    "transposed_computed": computed_weights("ConvTranspose"),
    "residual": lambda g, x: g.node("Add", x, conv(3, pads=ONE)(g, x)),
    "max_pool": plain("MaxPool", kernel_shape=[3, 3], strides=[2, 2], pads=ONE),
    "mean_pool": plain("AveragePool", kernel_shape=[2, 2], strides=[2, 2], pads=ONE, ceil_mode=1),
    "mean_pool_same": plain("AveragePool", kernel_shape=[3, 3], auto_pad="SAME_UPPER"),
    "global_pool": plain("GlobalAveragePool"),
    "excite": lambda g, x: g.node("Mul", x, g.node("Sigmoid", g.node("GlobalAveragePool", x))),
    "instance_norm": norm("InstanceNormalization"),
    "group_norm": norm("GroupNormalization", num_groups=2),
    "torch_group_norm": torch_group_norm,
    "batch_norm": lambda g, x: g.node(
        "BatchNormalization", x, w(g, C), w(g, C), w(g, C), abs(w(g, C)) + F32(0.5)
    ),
    "layer_norm": lambda g, x: g.node("LayerNormalization", x, w(g, 1), epsilon=1e-2),
    "rms_norm": rms_norm,
    "lrn": plain("LRN", size=3, alpha=0.5),
    "softmax": plain("Softmax"),
    "channel_softmax": plain("Softmax", axis=1),
    "log_softmax": plain("LogSoftmax", axis=2),
    "relu": plain("Relu"),
    "leaky": plain("LeakyRelu", alpha=0.2),
    "leaky_negative": plain("LeakyRelu", alpha=-1.5),
    "prelu": with_channels("PRelu", 1),
    "silu": lambda g, x: g.node("Mul", x, g.node("Sigmoid", x)),
    "gelu": plain("Gelu", approximate="tanh"),
    "spelled_gelu": spelled_gelu,
    "snake": snake,
    "clip": plain("Clip", F32(-0.3), F32(0.6)),
    "cube": plain("Pow", F32(3)),
    "plus": with_channels("Add", 1),
    "times": with_channels("Mul", 0),
    "times_one": plain("Mul", F32(1)),
    "minus": with_channels("Sub", 1),
    "taken_from": with_channels("Sub", 0),
    "taken_from_one": lambda g, x: g.node("Sub", F32(1), x),
    "over": with_channels("Div", 1, 3),
    "under": lambda g, x: g.node("Clip", with_channels("Div", 0)(g, x), F32(-3), F32(3)),
    "least": with_channels("Min", 1),
    "times_computed": with_computed("Mul", 1),
    "taken_from_computed": with_computed("Sub", 0),
    "pad_zero": plain("Pad", [0, 0, 1, 2, 0, 0, 2, 1]),
    "pad_one": plain("Pad", [0, 0, 1, 2, 0, 0, 2, 1], F32(1)),
    "pad_reflect": plain("Pad", [0, 0, 1, 1, 0, 0, 1, 1], mode="reflect"),
    "crop_start": plain("Slice", [1, 1], [99, 99], [2, 3]),
    "crop_end": plain("Slice", [0], [-1], [3]),
    "step": plain("Slice", [1], [99], [3], [2]),
    "flip": plain("Slice", [-1], [-99], [1], [-1]),
    "transpose": plain("Transpose", perm=SWAP),
    "nearest": resize(2, coordinate_transformation_mode="asymmetric", nearest_mode="floor"),
    "bilinear": resize(1.5, mode="linear"),
    "cumsum": plain("CumSum", 3),
    "triangle": plain("Trilu"),
    "linear": linear(),
    "large_linear": linear(260, 260),
    "last_column": last_column,
    "gram": lambda g, x: g.node("MatMul", x, g.node("Transpose", x, perm=SWAP)),
    "attention": on_tokens(
        lambda g, x: g.node("MultiHeadAttention", x, x, x, domain="com.microsoft", num_heads=2)
    ),
    "shared_heads": shared_heads,
    "lstm": recurrent("LSTM", 4),
    "gru": recurrent("GRU", 3, linear_before_reset=1),
    "concat": lambda g, x: g.node("Concat", x, g.node("Tanh", x), axis=3),
    "swap": lambda g, x: g.node("Concat", *g.many("Split", 2, x, [1, 3], axis=1)[::-1], axis=1),
    "pixel_shuffle": lambda g, x: g.node(
        "DepthToSpace", g.node("Concat", x, x, g.node("Neg", x), x, axis=1), blocksize=2, mode="CRD"
    ),
    "reshape": plain("Reshape", [0, 0, 2, -1]),
    "mean": plain("ReduceMean", [3]),
    "below_max": lambda g, x: g.node("Sub", x, g.node("ReduceMax", x, [2, 3])),
    "gather": plain("Gather", [-1, 0, 0, -1], axis=2),
    "tile": plain("Tile", [1, 1, 2, 1]),
    "expand": lambda g, x: g.node("Expand", g.node("ReduceSum", x, [3]), [1, 1, 1, 6]),
}


def image(g: Graph) -> Value:
    """A value with C channels and some pixels: one that is there, or another one broadcast."""
    x = real(g, range(1, 5))
    need(all(min(x.lengths(axis)) > 0 for axis in range(x.rank)))
    if x.rank == 4:
        need(width(x, 1) == C)
        return x
    spread = g.node("Unsqueeze", x, [[0, 1, 2], [0, 1], [1]][x.rank - 1])
    shape = [1, C, g.rng.choice([1, 3]) if x.rank == 1 else 1, 1]
    if g.rng.randrange(2):
        return g.keep(g.node("Expand", spread, shape))[0]
    return g.keep(g.node(g.rng.choice(["Add", "Mul"]), g.floats(*shape), spread))[0]


def layers(g: Graph) -> None:
    """A few layers in a row."""
    x = image(g)
    # A quotient by nearly 0 would magnify the rounding of all that came before.
    names = [name for name in LAYERS if name != "under" or x.exact]
    for _ in range(g.rng.randint(1, 3)):
        need(all(min(x.lengths(axis)) > 0 for axis in range(x.rank)))
        (x,) = g.keep(LAYERS[g.rng.choice(names)](g, x), exact=False)
        names = [name for name in names if name != "under"]


STEPS: list[Step] = [layers] * 4
