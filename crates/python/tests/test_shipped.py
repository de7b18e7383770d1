"""Quantised ops and ONNX Runtime's own, held to ONNX Runtime in every way to run them."""

import itertools

import numpy as np
import pytest
import tract_random
from conftest import model as from_text
from one_node import (
    F16,
    F32,
    I8,
    I32,
    U8,
    Fed,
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
from onnx import TensorProto, helper


def nibbles(kind, *shape):
    low, high = (0, 16) if kind == TensorProto.UINT4 else (-8, 8)
    return helper.make_tensor("", kind, shape, rng.integers(low, high, shape).ravel().tolist())


def integer_cases():
    for a, b in [(U8, U8), (U8, I8), (I8, I8)]:
        for rows, depth, columns in [((), 5, 3), ((2, 7), 301, 37), ((1, 1), 64, 16)]:
            x, weights = Fed(q(a, *rows, depth), "BS"[: len(rows)]), q(b, depth, columns)
            case(".MatMulInteger", x, weights)
            case(".MatMulInteger", x, weights, Fed(q(a)), q(b, columns))
            case(".MatMulInteger", x, Fed(weights), q(a), q(b))
            terms = steps(columns), q(b, columns)
            case(".QLinearMatMul", x, steps(), q(a), weights, *terms, F32(0.5), a(3))
        x, weights = Fed(q(a, 2, 9, 40), "BS"), q(b, 40, 19)
        case(
            "MatMulIntegerToFloat", x, weights, Fed(steps()), steps(19), Fed(q(a)), q(b, 19), w(19)
        )
        case("MatMulIntegerToFloat", x, Fed(q(b, 2, 40, 5), "B"), steps(), steps(1))
        x, bias = Fed(q(a, 5, 40), "B"), I32(99 * w(19))
        case("QGemm", x, steps(), q(a), weights, steps(19), q(b, 19), bias, alpha=0.5)
        case("QGemm", x, steps(), q(a), weights.T, steps(), q(b), bias, F32(0.3), a(5), transB=1)
        for group, more in [(1, {"pads": [1, 2, 0, 1]}), (3, {"strides": [2, 3]}), (6, {})]:
            x, weights = Fed(q(a, 2, 6, 9, 23), "N_HW"), q(b, 12, 6 // group, 3, 2)
            case(".ConvInteger", x, weights, Fed(q(a)), q(b), group=group, **more)
            terms = steps(), q(a), weights, steps(12), np.full(12, 2, b), F32(0.2), a(7)
            case(".QLinearConv", x, *terms, I32(99 * w(12)), group=group, **more)
        case("QLinearConv", Fed(q(a, 1, 5, 7, 6)), *terms, group=6, channels_last=1)
    for b in (U8, I8):
        x = Fed(w(2, 3, 40), "BS")
        case("DynamicQuantizeMatMul", x, q(b, 40, 19), steps(19), q(b, 19), w(19))
        case("DynamicQuantizeMatMul", x, q(b, 40, 19), steps())
        for shape in [(2,), (2, 32)]:
            terms = [
                term
                for _ in "WR"
                for term in (steps(*shape) / 8, np.full(shape, 120 * (b == U8), b))
            ]
            given = Fed(w(5, 2, 6), "SB"), q(b, 2, 6, 32), q(b, 2, 8, 32), w(2, 64), *[None] * 4
            more = {"hidden_size": 8, "direction": "bidirectional"}
            case("DynamicQuantizeLSTM", *given, *terms, outputs="yhc", **more)
        case("DynamicQuantizeLSTM", *given[:7], w(2, 24), *terms, outputs="yhc", **more)


def qlinear_cases():
    for a in (U8, I8):
        x, z, out = (
            (Fed(q(a, 2, 4, 6, 5), "N"), steps(), q(a)),
            (q(a, 4, 1, 5), steps(), q(a)),
            (F32(0.04), a(9)),
        )
        case("QLinearAdd", *x, *z, *out)
        case("QLinearMul", *x, *z, *out)
        case("QLinearSigmoid", *x, F32(1 / 128), a(0))
        case("QLinearLeakyRelu", *x, *out, alpha=0.2)
        for opset in (11, 13):
            case("QLinearSoftmax", *x, F32(1 / 256), a(np.iinfo(a).min), axis=2, opset=opset)
        case("QLinearConcat", *out, *x, Fed(q(a, 2, 1, 6, 5), "N"), steps(), q(a), axis=1)
        case("QLinearWhere", w(6, 5) > 0, *x, *z, *out)
        for last in (0, 1):
            case("QLinearGlobalAveragePool", *x, *out, channels_last=last)
            case(
                "QLinearAveragePool",
                *x,
                *out,
                kernel_shape=[2, 3],
                pads=[1] * 4,
                channels_last=last,
            )
        case("NhwcMaxPool", x[0], kernel_shape=[2, 2], strides=[2, 1])
        case("QuantizeLinear", Fed(w(3, 4)), steps(4), q(a, 4), axis=1)
        case("DequantizeLinear", *x)
    for kind in (TensorProto.UINT4, TensorProto.INT4):
        weights, zeros = nibbles(kind, 33, 5), nibbles(kind, 3, 5)
        case(".DequantizeLinear", weights, Fed(steps(3, 5)), zeros, axis=0, block_size=16)


def block_cases():
    for bits, block, depth, level in [
        (4, 32, 96, 0),
        (4, 32, 70, 4),
        (4, 128, 256, 4),
        (4, 16, 40, 1),
        (4, 128, 1600, 0),  # The matrix product cuts this depth inside a block.
        (8, 32, 64, 0),
        (8, 32, 70, 4),
        (2, 32, 96, 0),
        (2, 32, 96, 4),
    ]:
        count = -(-depth // block)
        more = {"K": depth, "N": 21, "bits": bits, "block_size": block, "accuracy_level": level}
        weights = q(U8, 21, count, block * bits // 8), steps(21, count)
        tolerance = 0.02 if level == 4 else 1e-4
        packed = q(U8, 21, -(-count * bits // 8))
        for rows, rest in [((1, 1), ()), ((2, 7), (packed, None, w(21)))]:
            case(
                "MatMulNBits",
                Fed(w(*rows, depth), "BS"),
                *weights,
                *rest,
                tolerance=tolerance,
                **more,
            )
    more = {"K": 64, "N": 21, "bits": 4, "block_size": 32}
    case("MatMulNBits", Fed(w(3, 64)), q(U8, 21, 2, 16), steps(42), 8 + w(42), **more)
    case(
        "MatMulNBits",
        Fed(w(3, 64, dtype=F16)),
        q(U8, 21, 2, 16),
        F16(steps(42)),
        tolerance=2e-3,
        **more,
    )
    for kind in (0, 1):
        case(
            "MatMulBnb4",
            Fed(w(2, 3, 48), "B"),
            q(U8, 120),
            steps(8),
            K=48,
            N=5,
            block_size=32,
            quant_type=kind,
        )
    ids = Fed(np.array([[0, 19, -1], [3, -20, 17]]), "BS")
    for bits, zeros in itertools.product((4, 8), (False, True)):
        table, packed = q(U8, 20, 6 * bits), [q(U8, 20, -(-3 * bits // 8))] * zeros
        case("GatherBlockQuantized", table, ids, steps(20, 3), *packed, bits=bits, block_size=16)
    for kind, axis, blocked in itertools.product(
        (TensorProto.UINT4, TensorProto.INT4), (0, 1), (0, 1)
    ):
        shape, more = [[2, 40], [20, 3]][blocked], {"gather_axis": axis, "quantize_axis": blocked}
        given = nibbles(kind, 20, 40), ids, steps(*shape), *[nibbles(kind, *shape)] * axis
        case("GatherBlockQuantized", *given, block_size=16, **more)
    case(
        "GatherBlockQuantized",
        table,
        Fed(np.array([20, 1, -21])),
        steps(20, 3),
        bits=8,
        block_size=16,
    )


def fused_cases():
    for dtype, tolerance in [(F32, 1e-4), (F16, 4e-3)]:
        x, skip = (Fed(w(2, 3, 8, dtype=dtype), "BS") for _ in range(2))
        terms = w(3, 8, dtype=dtype)
        for count in (1, 2, 3):
            case(
                "SkipLayerNormalization",
                x,
                skip,
                *terms[:count],
                outputs="y--s",
                tolerance=tolerance,
            )
        for count in (1, 2):
            case(
                "SkipSimplifiedLayerNormalization",
                x,
                skip,
                *terms[:count],
                outputs="y--s",
                epsilon=0.1,
                tolerance=tolerance,
            )
    x = Fed(w(2, 3, 8), "BS")
    case("SkipLayerNormalization", x, w(3, 8), w(8))
    for axis in (-1, 1):
        case(".SimplifiedLayerNormalization", Fed(w(2, 3, 8)), w(*(3, 8)[axis == -1 :]), axis=axis)
    for op, *bias in [
        ("Gelu",),
        ("FastGelu",),
        ("FastGelu", w(8)),
        ("BiasGelu", w(8)),
        ("QuickGelu",),
    ]:
        case(op, x, *bias)
    case("QuickGelu", x, alpha=1.0)
    ids, segments, mask = (
        Fed(I32(rows), "BS")
        for rows in ([[4, 0, 2], [1, 1, 3]], [[0, 1, 1]] * 2, [[1, 1, 0], [1, 0, 0]])
    )
    case(
        "EmbedLayerNormalization",
        ids,
        segments,
        w(5, 8),
        w(7, 8),
        w(2, 8),
        w(8),
        w(8),
        mask,
        outputs="yms",
    )
    case(
        "EmbedLayerNormalization",
        ids,
        None,
        w(5, 8),
        w(7, 8),
        None,
        w(8),
        w(8),
        None,
        I32([[6, 2, 2]]),
        outputs="ym",
    )
    tables = q(U8, 5, 8), q(U8, 7, 8), q(U8, 2, 8), q(U8, 8), q(U8, 8)
    case(
        "QEmbedLayerNormalization", ids, segments, *tables, mask, *steps(5), *q(U8, 5), outputs="ym"
    )
    image, weights = Fed(w(2, 4, 6, 5), "N_HW"), (w(3, 4, 3, 3), w(3))
    for name, *given in [
        ("Relu",),
        ("Tanh",),
        ("Sigmoid",),
        ("LeakyRelu", 0.3),
        ("Clip", -1.0, 2.0),
        ("HardSigmoid", 0.3, 0.4),
    ]:
        more = {"activation_params": given} if given else {}
        case("FusedConv", image, *weights, activation=name, pads=[1] * 4, **more)
    case("FusedConv", image, *weights, Fed(w(2, 3, 4, 3)), activation="Relu")
    alpha, beta, gamma = (
        {"activation_alpha": 0.3},
        {"activation_beta": 0.6},
        {"activation_gamma": 2.0},
    )
    activations = {
        "Relu": {},
        "Softplus": {},
        "Softsign": {},
        "Elu": alpha,
        "LeakyRelu": alpha,
        "ThresholdedRelu": alpha,
        "HardSigmoid": alpha | beta,
        "ScaledTanh": alpha | beta,
        "ParametricSoftplus": alpha | beta,
        "Selu": alpha | gamma,
    }
    for name, more in activations.items():
        case(
            "FusedGemm",
            Fed(w(3, 8), "B"),
            w(5, 8),
            w(5),
            transB=1,
            beta=0.5,
            activation=name,
            **more,
        )
    for flags in itertools.product((0, 1), repeat=4):
        more = dict(zip(("transA", "transB", "transBatchA", "transBatchB"), flags, strict=True))
        case("FusedMatMul", Fed(w(3, 3, 3, 3)), Fed(w(3, 3, 3, 3)), alpha=0.5, **more)
    case("FusedMatMul", Fed(w(4)), w(5, 4), transA=1, transB=1)


def attention_cases():
    x, weights, heads = Fed(w(2, 3, 8), "BS"), (w(8, 24) / 3, w(24)), {"num_heads": 2}
    flags = I32([[1, 1, 0], [0, 1, 1]])
    masks = [None, Fed(I32([2, 3]), "B"), Fed(flags, "BS"), Fed(I32(w(2, 3, 3) > -0.5), "BSS")]
    for mask, causal in itertools.product(masks, (0, 1)):
        case("Attention", x, *weights, mask, unidirectional=causal, tolerance=2e-3, **heads)
        key, value = Fed(w(2, 3, 8), "BS"), Fed(w(2, 3, 12), "BS")
        case(
            "MultiHeadAttention",
            x,
            key,
            value,
            w(28),
            mask,
            unidirectional=causal,
            tolerance=2e-3,
            **heads,
        )
    case("Attention", Fed(w(2, 4, 8)), *weights, Fed(I32([3, 4, 0, 2])), scale=0.2, **heads)
    case(
        "Attention",
        x,
        *weights,
        masks[2],
        None,
        Fed(w(1, 2, 3, 3)),
        mask_filter_value=-2.0,
        **heads,
    )
    case("Attention", x, *weights, qkv_hidden_sizes=[6, 6, 12], **heads)
    past = Fed(w(2, 2, 2, 5, 4), "_B_P")
    case("Attention", x, *weights, None, past, outputs="yp", unidirectional=1, **heads)
    given = Fed(q(U8, 2, 3, 8), "BS"), q(I8, 8, 24), w(24), steps(), steps(24) / 3
    case("QAttention", *given, masks[1], U8(120), np.zeros(24, I8), **heads)
    case(
        "QAttention",
        *given,
        None,
        U8(120),
        np.zeros(24, I8),
        past,
        outputs="yp",
        unidirectional=1,
        **heads,
    )
    cache = [Fed(w(2, 2, 5, 4), "B_P") for _ in "kv"]
    case("MultiHeadAttention", x, *cache, w(24), **heads)
    for count in (1, 3):
        new = [Fed(w(2, count, 8), "BS") for _ in "qkv"]
        case(
            "MultiHeadAttention",
            *new,
            None,
            None,
            Fed(w(2, 1, count, 5 + count)),
            *cache,
            outputs="ykv",
            unidirectional=1,
            scale=0.3,
            **heads,
        )


def grouped_cases():
    angles = w(40, 8)
    tables, heads = (np.cos(angles), np.sin(angles)), {"num_heads": 4, "kv_num_heads": 2}
    for count, cached, lengths in [(5, 0, [5, 5]), (1, 6, [7, 7]), (3, 20, [23]), (1, 9, [7, 10])]:
        batch, sizes = len(lengths), (Fed(I32(lengths) - 1, "B"), Fed(I32(max(lengths))))
        new = [Fed(w(batch, count, width), "BS") for width in (128, 64, 64)]
        past = [w(batch, 2, cached, 32) for _ in "kv"]
        for row, length in enumerate(lengths):
            past[0][row, :, length - count :] = past[1][row, :, length - count :] = 0
        given = *new, *(Fed(part, "B_P") for part in past), *sizes
        options = [
            {},
            {"local_window_size": 3},
            {"softcap": 1.5, "scale": 0.4},
            {"smooth_softmax": 1},
            {"causal": 0},
        ]
        for more in options:
            case("GroupQueryAttention", *given, outputs="ykv", **heads, **more)
        for interleaved in (0, 1):
            packed = Fed(w(batch, count, 256), "BS"), None, None, *given[3:], *tables
            case(
                "GroupQueryAttention",
                *packed,
                outputs="ykv",
                do_rotary=1,
                rotary_interleaved=interleaved,
                **heads,
            )
        places = Fed(np.arange(count) + np.full((batch, 1), 2), "BS")
        bias = Fed(w(batch, 1, count, max(lengths)), "B_ST")
        case(
            "GroupQueryAttention",
            *given,
            *tables,
            places,
            bias,
            w(4),
            outputs="ykv",
            do_rotary=1,
            **heads,
        )
    halves = [Fed(F16(part.array), part.names) for part in given[:5]]
    case(
        "GroupQueryAttention",
        *halves,
        *sizes,
        *map(F16, tables),
        outputs="ykv",
        do_rotary=1,
        tolerance=4e-3,
        **heads,
    )
    for places, interleaved in itertools.product(
        (np.array([2]), np.array([[4, 0, 9], [1, 2, 3]])), (0, 1)
    ):
        given, more = (Fed(places), *tables), {"interleaved": interleaved}
        case("RotaryEmbedding", Fed(w(2, 3, 32), "BS"), *given, **more)
        case("RotaryEmbedding", Fed(w(2, 5, 3, 16), "B_S"), *given, **more)
        case(
            "RotaryEmbedding",
            Fed(w(2, 3, 48), "BS"),
            *given,
            num_heads=2,
            rotary_embedding_dim=16,
            **more,
        )


CASES = collected(
    integer_cases, qlinear_cases, block_cases, fused_cases, attention_cases, grouped_cases
)


@pytest.mark.parametrize("name", CASES)
def test_an_op_agrees_with_onnx_runtime(name, tmp_path):
    model, feed, tolerance = CASES[name]
    assert_gives(model, feed, by_onnx_runtime(model, feed), tolerance, tmp_path)


@pytest.mark.parametrize("extremes", [(-128, 127), (-64, 64), (-65, 64), (-64, 65)])
def test_products_of_bytes_never_saturate(extremes):
    x, weights = np.full((3, 4096), 255, U8), np.tile(I8(extremes), (4096, 9))
    model, feed = made(".MatMulInteger", Fed(x), weights)
    (got,) = tract_random.InferenceSession(model).run(None, feed)
    assert np.array_equal(got, I32(x) @ I32(weights))


@pytest.mark.parametrize("columns", [63, 64, 100, 150])
def test_sums_of_bytes_are_exact_in_tiles_of_every_width(columns):
    x, weights = q(U8, 7, 37), q(I8, 37, columns)
    model, feed = made(".MatMulInteger", Fed(x), weights, U8(3))
    (got,) = tract_random.InferenceSession(model).run(None, feed)
    assert np.array_equal(got, (I32(x) - 3) @ I32(weights))

    x, weights = q(U8, 2, 5, columns + 2), q(U8, 7, 5, 3)
    model, feed = made(".ConvInteger", Fed(x), weights, U8(3), U8(120))
    (got,) = tract_random.InferenceSession(model).run(None, feed)
    windows = np.lib.stride_tricks.sliding_window_view(I32(x) - 3, 3, axis=2)
    assert np.array_equal(got, np.einsum("ncpk,ock->nop", windows, I32(weights) - 120))


@pytest.mark.parametrize(("op", "expected"), [(".ReduceMax", np.max), (".ReduceMin", np.min)])
def test_the_range_of_a_row_heeds_infinities_and_nan_of_either_sign(op, expected):
    x = w(8, 131)
    x[1], x[2], x[3] = -abs(x[1]), -np.inf, np.inf
    x[4, 70], x[5, 130], x[6, 0], x[7, 9] = np.nan, -np.nan, -np.inf, np.inf
    model, feed = made(op, Fed(x), np.array([1]), keepdims=0)
    (got,) = tract_random.InferenceSession(model).run(None, feed)
    assert np.array_equal(got, expected(x, 1), equal_nan=True)


@pytest.mark.parametrize(("level", "bits"), [(0, 4), (4, 4), (4, 8)])
def test_a_row_has_the_same_bits_in_any_batch_and_on_any_threads(level, bits):
    more = {"K": 512, "N": 300, "bits": bits, "block_size": 32, "accuracy_level": level}
    x = w(23, 512)
    model, _ = made("MatMulNBits", Fed(x, "B"), q(U8, 300, 16, 4 * bits), steps(300, 16), **more)
    (whole,) = tract_random.InferenceSession(model, threads=3).run(None, {"in0": x})
    alone = tract_random.InferenceSession(model)
    assert np.array_equal(whole, [alone.run(None, {"in0": row[None]})[0][0] for row in x])


def test_g_idx_names_the_block_of_each_weight(tmp_path):
    x, data, scales, groups = (
        w(3, 64),
        q(U8, 21, 2, 16),
        steps(21, 2),
        I32(rng.permutation(64) // 32),
    )
    model, feed = made("MatMulNBits", Fed(x), data, scales, None, groups, K=64, N=21, block_size=32)
    weights = (F32(np.stack([data & 15, data >> 4], -1)).reshape(21, 64) - 8) * scales[:, groups]
    assert_gives(model, feed, [x @ weights.T], 1e-5, tmp_path)


def test_what_is_not_supported_is_refused_by_name():
    x, heads = Fed(w(1, 3, 8)), {"num_heads": 2}
    refused = {
        "do_rotary": made("Attention", x, w(8, 24), w(24), do_rotary=1, **heads),
        "gate_weight": made("GatedAdd", x, x, x, w(8, 1)),
        "fewer than 8 bits": made(".QuantizeLinear", x, F32(1), nibbles(TensorProto.INT4, 1)),
        "zero points": made(
            "MatMulNBits", x, q(U8, 4, 1, 8), steps(4), q(U8, 3), K=8, N=4, block_size=16
        ),
    }
    for cause, (model, _) in refused.items():
        with pytest.raises(ValueError, match=f'"it".*{cause}'):
            tract_random.InferenceSession(model)


def test_lengths_beyond_the_cache_are_an_error():
    new, past = Fed(w(1, 1, 8)), Fed(w(1, 1, 4, 8))
    sizes, heads = (Fed(I32([9])), Fed(I32(5))), {"num_heads": 1, "kv_num_heads": 1}
    model, feed = made(
        "GroupQueryAttention", new, new, new, past, past, *sizes, outputs="ykv", **heads
    )
    with pytest.raises(Exception, match="do not fit its cache"):
        tract_random.InferenceSession(model).run(None, feed)


def test_a_top_k_mask_in_f16_keeps_its_kth_value():
    text = """g (float16[64,9] x) => (bool[64,9] below) {
        k = Constant<value = int64[1] {1}>()  logits = Tanh(x)  top, at = TopK(logits, k)
        below = Less(logits, top) }"""
    feed = {"x": w(64, 9, dtype=F16)}
    (below,) = tract_random.InferenceSession(from_text(text)).run(None, feed)
    assert not below.all(axis=1).any()
