"""Layers as ONNX Runtime's tools write them: quantised, halved or fused.

The quantised ones have small weights, so that a rounding which tips stays within the tolerance.
"""

import numpy as np
from graph import Graph, Operand
from layers import F32, LAYERS, ONE, C, Layer, on_tokens, w

MICROSOFT = "com.microsoft"
STEP, WEIGHT_STEP, ZERO = F32(1 / 32), F32(2**-16), np.uint8(120)


def some_bytes(g: Graph, *shape: int) -> np.ndarray:
    return np.random.default_rng(g.rng.getrandbits(32)).integers(0, 256, shape, np.uint8)


def dynamic(op: str, *shape: int, **attributes: object) -> Layer:
    def layer(g: Graph, x: Operand) -> str:
        steps, step, zero = g.many("DynamicQuantizeLinear", 3, g.node("Tanh", x))
        sums = g.node(op, steps, some_bytes(g, *shape), zero, ZERO, **attributes)
        return g.node("Mul", g.cast(sums, F32), g.node("Mul", step, 4 * WEIGHT_STEP))

    return layer


def qdq(op: str, axis: int, *shape: int, **attributes: object) -> Layer:
    def layer(g: Graph, x: Operand) -> str:
        rounded = g.node("DequantizeLinear", g.node("QuantizeLinear", x, STEP, ZERO), STEP, ZERO)
        terms = abs(w(g, C)) * WEIGHT_STEP, some_bytes(g, C)
        weights = g.node("DequantizeLinear", some_bytes(g, *shape), *terms, axis=axis)
        return g.node(op, rounded, weights, *[w(g, C)] * (op == "Conv"), **attributes)

    return layer


def in_blocks(g: Graph, x: Operand) -> str:
    weights = some_bytes(g, C, 1, 16), w(g, C, 1) / 8, some_bytes(g, C, 1)
    return g.node("MatMulNBits", x, *weights, domain=MICROSOFT, K=C, N=C, bits=4, block_size=32)


def halved(g: Graph, x: Operand) -> str:
    small = g.cast(g.node("Tanh", x), np.float16)
    y = g.node("Conv", small, (w(g, C, C, 3, 3) / 64).astype(np.float16), pads=ONE)
    return g.cast(g.node("Relu", y), F32)


def grouped_attention(g: Graph, x: Operand) -> str:
    wide, steps = g.node("MatMul", x, w(g, C, 32) / 4), g.node("Shape", x, start=1, end=2)
    last = g.node("Expand", g.node("Sub", steps, 1), g.node("Shape", x, end=1))
    sizes = g.cast(last, np.int32), g.cast(steps, np.int32)
    given = wide, None, None, None, None, *sizes
    y, *_ = g.many("GroupQueryAttention", 3, *given, domain=MICROSOFT, num_heads=2, kv_num_heads=1)
    return g.node("MatMul", y, w(g, 16, C))


def experts(g: Graph, x: Operand) -> str:
    """All experts are chosen, so that no rounding can tip the choice."""
    logits = g.node("Flatten", g.node("MatMul", g.node("Tanh", x), w(g, C, 3)), axis=2)
    weights = w(g, 3, 8, C), w(g, 3, 8), w(g, 3, C, 8) / 4
    return g.node("MoE", x, logits, *weights, domain=MICROSOFT, k=3, activation_type="silu")


def linear_attention(g: Graph, x: Operand) -> str:
    small = g.node("Tanh", x)
    decay, heads = g.node("Neg", g.node("Abs", small)), {"q_num_heads": 1, "kv_num_heads": 1}
    given = small, small, x, None, decay
    return g.many("LinearAttention", 2, *given, domain=MICROSOFT, update_rule="gated", **heads)[0]


SHIPPED: dict[str, Layer] = {
    "dynamic_conv": dynamic("ConvInteger", C, C, 3, 3, pads=ONE),
    "dynamic_linear": on_tokens(dynamic("MatMulInteger", C, C)),
    "qdq_conv": qdq("Conv", 0, C, C // 2, 3, 3, pads=ONE, group=2, strides=[1, 2]),
    "qdq_linear": on_tokens(qdq("MatMul", 1, C, C)),
    "linear_in_blocks": on_tokens(in_blocks),
    "halved_conv": halved,
    "fused_conv": lambda g, x: g.node(
        "FusedConv", x, w(g, C, C, 3, 3), w(g, C), domain=MICROSOFT, pads=ONE, activation="Relu"
    ),
    "skip_norm": on_tokens(
        lambda g, x: g.node(
            "SkipLayerNormalization", x, x, w(g, C), w(g, C), domain=MICROSOFT, epsilon=1e-2
        )
    ),
    "experts": on_tokens(experts),
    "linear_attention": on_tokens(linear_attention),
    "grouped_attention": on_tokens(grouped_attention),
}
ALL_LAYERS = LAYERS | SHIPPED
