"""The ops that onnxruntime-genai's builder writes for decoders beyond the plainest."""

import itertools

import numpy as np
import pytest
import tract_random
from one_node import (
    F16,
    F32,
    I8,
    I32,
    U8,
    Fed,
    assert_agrees,
    assert_gives,
    by_onnx_runtime,
    case,
    collected,
    made,
    q,
    rng,
    steps,
    w,
)

RULES = ["linear", "gated", "delta", "gated_delta"]


def linear_attention_cases():
    for rule, (queries, keys, values) in itertools.product(
        RULES, [(2, 2, 2), (4, 2, 2), (2, 2, 4)]
    ):
        given = [Fed(w(2, 5, width) / 3, "BS") for width in (queries * 8, keys * 8, values * 6)]
        state = Fed(w(2, values, 8, 6), "B") if queries == 2 else None
        decay = Fed(-abs(w(2, 5, values * (8 if queries == 4 else 1))), "BS")
        rate = Fed(abs(w(2, 5, 1 if queries == 4 else values)) / 2, "BS")
        gates = decay if "gated" in rule else None, rate if "delta" in rule else None
        more = {"q_num_heads": queries, "kv_num_heads": values, "update_rule": rule}
        case("LinearAttention", *given, state, *gates, outputs="ys", **more)
    for tokens, gate in itertools.product([(2, 3), (6,)], ["none", "softplus", "sigmoid"]):
        given = [Fed(w(*tokens, *head) / 3) for head in [(2, 8), (2, 8), (4, 6)]]
        size = (8,) * (gate == "sigmoid")
        rest = None, Fed(-abs(w(*tokens, 4, *size))), Fed(w(*tokens, 4)), Fed(w(2, 4, 6, 8))
        rest += (w(4), w(4, *size)) * (gate != "none")
        more = {"gate_activation": gate, "beta_activation": "sigmoid", "outputs": "ys"}
        case("GatedDeltaNet", *given, *rest, qk_l2_norm=1, **more)
        case("GatedDeltaNet", Fed(w(*tokens, 56) / 3), None, None, *rest, scale=0.5, **more)
    for count, dilation in itertools.product((1, 7), (1, 2)):
        weights, more = (w(6, 1, 4), w(6)), {"outputs": "ys", "dilation": dilation}
        x, past = Fed(w(2, 6, count), "B_S"), Fed(w(2, 6, 3 * dilation), "B")
        case("CausalConvWithState", x, weights[0], **more)
        case("CausalConvWithState", x, *weights, past, activation="silu", **more)
        x, past = Fed(w(2, count, 2, 3), "BS"), Fed(w(2, 3 * dilation, 2, 3), "B")
        case("CausalConvWithState", x, *weights, past, channels_last=1, **more)


def gate_cases():
    for dtype, tolerance in [(F32, 1e-4), (F16, 4e-3)]:
        x, y = (Fed(w(2, 3, 8, dtype=dtype), "BS") for _ in "xy")
        case("GatedAdd", x, y, Fed(w(2, 3, 1, dtype=dtype), "BS"), tolerance=tolerance)
        case("LinearAttentionGate", x, w(8), w(8), y, outputs="db", tolerance=tolerance)
        for name in ("silu", "sigmoid"):
            case("GatedRMSNorm", x, w(4, dtype=dtype), y, activation=name, tolerance=tolerance)
    angles, places = w(40, 8), Fed(rng.integers(0, 40, (3, 2, 5)), "_BS")
    for layout, interleaved in itertools.product((0, 1), (0, 1)):
        given = Fed(w(2, 5, 32), "BS"), places, np.cos(angles), np.sin(angles)
        more = {"mrope_layout": layout, "interleaved": interleaved, "num_heads": 2}
        case("MRotaryEmbedding", *given, mrope_section=[4, 3, 1], scale=1.0 + layout, **more)


def expert_cases():
    x, logits = Fed(w(2, 5, 64), "BS"), Fed(w(10, 4), "T")
    gated = {"activation_type": "swiglu", "swiglu_fusion": 1}
    gated |= {"activation_alpha": 1.7, "activation_beta": 1.0, "swiglu_limit": 2.0}
    for normalize, name in itertools.product(
        (0, 1), ["relu", "gelu", "silu", "identity", "swiglu"]
    ):
        more, width = (gated, 64) if name == "swiglu" else ({"activation_type": name}, 32)
        weights = w(4, width, 64) / 8, w(4, width), w(4, 64, 32), w(4, 64)
        case("MoE", x, logits, *weights, k=2, normalize_routing_weights=normalize, **more)
    # ONNX Runtime's QMoE normalises the weights whatever the attribute says.
    for bits, block, zeros in itertools.product((2, 4, 8), (0, 32), (0, 1)):
        layers, points = [], []
        for columns, depth in [(128, 64), (64, 64)]:
            shape = (4, columns, depth // block) if block else (4, columns)
            scales = steps(*shape) * F32(16 / 2**bits)
            layers += q(U8, 4, columns, depth * bits // 8), scales, w(4, columns)
            points += [q(U8, *shape[:-1], -(-shape[-1] * bits // 8))] * zeros
        more = gated | {"k": 3, "expert_weight_bits": bits, "normalize_routing_weights": 1}
        more |= {"block_size": block} if block else {}
        tolerance = 0.02 if bits != 4 and block else 1e-4
        case("QMoE", x, logits, *layers, *[None] * 3, *points, tolerance=tolerance, **more)
        if bits == 4 and block and not zeros:
            case("QMoE", x, logits, *layers, *[None] * 6, Fed(abs(w(10, 4)), "T"), **more)
            case("QMoE", x, logits, *layers, accuracy_level=4, tolerance=0.03, **more)


def cache_cases():
    heads = {"num_heads": 4, "kv_num_heads": 2, "outputs": "ykv"}
    for bits, form, (count, cached) in itertools.product(
        (8, 4), ("PER_TENSOR", "PER_CHANNEL"), [(1, 6), (5, 0)]
    ):
        new = [Fed(w(2, count, width), "BS") for width in (64, 32, 32)]
        past = [Fed(q(I8 if bits == 8 else U8, 2, 2, cached, 2 * bits), "B_P") for _ in "kv"]
        sizes = Fed(I32([count + cached - 1] * 2), "B"), Fed(I32(count + cached))
        shape = (1,) if form == "PER_TENSOR" else (1, 2, 1, 16)
        scales = [steps(*shape) * F32(2 ** (8 - bits)) for _ in "kv"]
        more = {"k_quant_type": form, "v_quant_type": form, "kv_cache_bit_width": bits}
        case("GroupQueryAttention", *new, *past, *sizes, *[None] * 5, *scales, **heads, **more)


CASES = collected(linear_attention_cases, gate_cases, expert_cases, cache_cases)


@pytest.mark.parametrize("name", CASES)
def test_an_op_agrees_with_onnx_runtime(name, tmp_path):
    model, feed, tolerance = CASES[name]
    assert_gives(model, feed, by_onnx_runtime(model, feed), tolerance, tmp_path)


@pytest.mark.parametrize("capacity", [4, 7])
def test_a_sliding_cache_follows_onnx_runtime_through_many_steps(capacity):
    angles, caches, total = w(60, 8), [np.zeros((1, 2, capacity, 16), F32)] * 2, 0
    for count in [9, 1, 1, 1, 3, 1, 12, 1, 1]:
        total += count
        new = [Fed(w(1, count, width), "BS") for width in (64, 32, 32)]
        sizes = Fed(I32([total - 1]), "B"), Fed(I32(total))
        given = (
            *new,
            *(Fed(cache, "B_C") for cache in caches),
            *sizes,
            np.cos(angles),
            np.sin(angles),
        )
        more = {"local_window_size": 4, "sliding_window_cache": 1, "do_rotary": 1}
        model, feed = made(
            "GroupQueryAttention", *given, outputs="ykv", num_heads=4, kv_num_heads=2, **more
        )
        y, *caches = tract_random.InferenceSession(model).run(None, feed)
        right, *right_caches = by_onnx_runtime(model, feed)
        assert_agrees(y, right, 1e-4)
        resident = 4 + (total - 4) % (capacity - 3)
        for got, expected in zip(caches, right_caches, strict=True):
            assert got.shape == expected.shape
            assert_agrees(got[:, :, :resident], expected[:, :, :resident], 1e-4)


def test_a_padded_chunk_gives_what_its_valid_tokens_give():
    new, past = (
        [Fed(w(2, 4, width), "BS") for width in (64, 32, 32)],
        [Fed(w(2, 2, 12, 16), "B_C") for _ in "kv"],
    )
    given = *new, *past, Fed(I32([6, 4]), "B"), Fed(I32(12)), *[None] * 9, Fed(I32([4, 2]), "B")
    model, feed = made("GroupQueryAttention", *given, outputs="ykv", num_heads=4, kv_num_heads=2)
    got, right = tract_random.InferenceSession(model).run(None, feed), by_onnx_runtime(model, feed)
    for row, count in enumerate([4, 2]):
        assert_agrees(got[0][row, :count], right[0][row, :count], 1e-4)


def attention(query, key, value, seen):
    """The definition, on `[batch, heads, steps, size]`, with the heads merged."""
    scores = np.where(seen, query @ key.swapaxes(2, 3) / np.sqrt(query.shape[3]), -np.inf)
    weights = np.exp(scores - scores.max(3, keepdims=True))
    y = (weights / weights.sum(3, keepdims=True) @ value).swapaxes(1, 2)
    return F32(y.reshape(*y.shape[:2], -1))


def by_head(x, heads):
    return x.reshape(*x.shape[:2], heads, -1).swapaxes(1, 2)


# ONNX Runtime runs the ops below only where its caller binds their buffers, so NumPy is the oracle.
@pytest.mark.parametrize("op", ["MultiHeadAttention", "DecoderMaskedMultiHeadAttention"])
def test_beams_share_a_cache_of_a_fixed_size(op, tmp_path):
    new, past, beams = w(3, 4, 1, 8), w(2, 4, 2, 9, 4), I32(rng.integers(0, 2, (2, 2, 9)))
    fed, cached = [Fed(part, "B") for part in (*new, *past)], Fed(I32([5]))
    rest = (
        [None, *fed[3:], cached]
        if op == "MultiHeadAttention"
        else [*fed[3:], cached, Fed(I32([2]))]
    )
    model, feed = made(op, *fed[:3], None, None, *rest, Fed(beams), outputs="ykv", num_heads=2)
    present = past.copy()
    present[:, :, :, 5:] = 0
    present[:, :, :, 5:6] = [by_head(part, 2) for part in new[1:]]
    rows = (beams + I32([0, 2])[:, None, None]).reshape(4, 1, 9, 1)
    rows[:, :, 5] = np.arange(4)[:, None, None]
    key, value = (np.take_along_axis(cache, rows, 0) for cache in present)
    y = attention(by_head(new[0], 2), key, value, np.arange(9) <= 5)
    assert_gives(model, feed, [y, *present], 1e-4, tmp_path)


def test_an_attention_gives_its_scores(tmp_path):
    new = w(3, 4, 3, 8)
    model, feed = made("MultiHeadAttention", *map(Fed, new), outputs="y--s", num_heads=2)
    query, key, value = (by_head(part, 2) for part in new)
    expected = attention(query, key, value, True), query @ key.swapaxes(2, 3) / 2
    assert_gives(model, feed, expected, 1e-5, tmp_path)


def test_sparse_attention_sees_the_blocks_of_its_layouts(tmp_path):
    layouts = np.array([[[1, 0, 0], [1, 1, 0], [0, 0, 1]], [[1, 0, 0], [0, 1, 0], [1, 0, 1]]], bool)
    starts, columns = I32([[0, 1, 3, 4], [0, 1, 2, 4]]), I32([[0, 0, 1, 2, -1], [0, 1, 0, 2, -1]])
    new, past = [w(1, 40, width) for width in (64, 32, 32)], np.zeros((1, 2, 48, 16), F32)
    given = *(Fed(part, "BS") for part in new), Fed(past, "B_C"), Fed(past, "B_C"), starts, columns
    more = {"num_heads": 4, "kv_num_heads": 2, "sparse_block_size": 16}
    model, feed = made("SparseAttention", *given, Fed(I32(40)), Fed(I32([40]), "B"), **more)
    seen = np.tile(layouts, (2, 1, 1)).repeat(16, 1).repeat(16, 2)[:, :40, :40] & np.tri(
        40, dtype=bool
    )
    key, value = (by_head(part, 2).repeat(2, 1) for part in new[1:])
    assert_gives(model, feed, [attention(by_head(new[0], 4), key, value, seen)], 1e-4, tmp_path)
