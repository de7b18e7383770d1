"""What is fused, packed or split over threads gives what the plain ops give."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
import tract_random
from conftest import model
from one_node import assert_agrees, by_onnx_runtime, w

ARITHMETIC = [
    "a = Mul(x, row)  b = Sub(column, a)  c = Neg(b)  y = Div(c, x)",
    "a = Less(x, row)  b = Abs(x)  c = Sqrt(b)  d = Where(a, c, column)  y = Add(d, x)",
    "a = IsNaN(x)  b = Greater(x, column)  c = Or(a, b)  d = Not(c)  y = Cast<to = 1>(d)",
    "a = Cast<to = 6>(row)  b = Cast<to = 1>(a)  c = Max(b, x)  y = LeakyRelu<alpha = 0.3>(c)",
    "a = Add(x, x)  b = Mul(a, a)  c = Tanh(b)  d = Sigmoid(a)  y = Min(c, d)",
    "a = Neg(row)  b = Mul(a, column)  c = Equal(b, x)  y = Where(c, row, b)",
]
ATTENTION = """g (float[B,6,S,16] q, float[B,{groups},P,16] past)
    => (float[B,6,S,16] y, float[B,{groups},T,16] cache)
    <int64[1] at = {{2}}, int64[5] repeats = {{1, 1, {shared}, 1, 1}},
     int64[4] heads = {{0, 6, -1, 16}}, float s = {{0.25}}> {{
    cache = Concat<axis = 2>(past, past)  one = Unsqueeze(cache, at)  many = {repeat}(one, repeats)
    all = Reshape(many, heads)  turned = Transpose<perm = [0, 1, 3, 2]>(all)  keys = Mul(turned, s)
    scores = MatMul(q, keys)  weights = Softmax(scores)  y = MatMul(weights, all) }}"""


def with_weights(text, **arrays):
    proto = onnx.load_from_string(model(text))
    proto.graph.initializer.extend(
        onnx.numpy_helper.from_array(*pair[::-1]) for pair in arrays.items()
    )
    return proto.SerializeToString()


def ops(source, feed):
    """The ops that run."""
    options = tract_random.SessionOptions()
    options.enable_profiling = True
    session = tract_random.InferenceSession(source, options)
    session.run(None, feed)
    return session.get_profile_table().split("node")[0]


@pytest.mark.parametrize("shape", [(0, 3), (1, 1), (5, 7), (300, 701)])
@pytest.mark.parametrize("nodes", ARITHMETIC)
def test_fused_arithmetic_keeps_every_bit(nodes, shape):
    source = model(
        f"g (float[A,B] x, float[1,B] row, float[A,1] column) => (float[A,B] y) {{ {nodes} }}"
    )
    feed = {"x": w(*shape), "row": 3 * w(1, shape[1]), "column": w(shape[0], 1)}
    feed["x"].flat[1:9:2] = [np.nan, np.inf, -0.0, 1e-40]
    plain, *others = (
        tract_random.InferenceSession(source, **options).run(None, feed)[0]
        for options in ({"optimize": False}, {"threads": 1}, {"threads": 3})
    )
    assert all(np.array_equal(plain, other, equal_nan=True) for other in others)


@pytest.mark.parametrize(("groups", "repeat"), [(1, "Expand"), (2, "Expand"), (3, "Tile")])
@pytest.mark.parametrize(("steps", "cached"), [(1, 400), (50, 21)])
def test_heads_that_share_keys_read_them_once(groups, repeat, steps, cached):
    source = model(ATTENTION.format(groups=groups, shared=6 // groups, repeat=repeat))
    feed = {"q": w(2, 6, steps, 16), "past": w(2, groups, cached, 16)}
    outputs = tract_random.InferenceSession(source, threads=3).run(None, feed)
    for got, right in zip(outputs, by_onnx_runtime(source, feed), strict=True):
        assert_agrees(got, right, 1e-5)
    assert not any(op in ops(source, feed) for op in ("Broadcast", "Tile", "MoveAxis", "Mul"))


def test_an_embedding_may_be_tied_to_the_last_layer():
    text = """g (int64[B,S] ids) => (float[B,S,5000] y) {
        x = Gather(table, ids)  turned = Transpose(table)
        p = MatMul(x, turned)  y = Add(p, bias) }"""
    source, feed = (
        with_weights(text, table=w(5000, 70), bias=w(5000)),
        {"ids": np.array([[3, -1, 4999, 17]])},
    )
    session = tract_random.InferenceSession(source)
    assert_agrees(session.run(None, feed)[0], by_onnx_runtime(source, feed)[0], 1e-5)
    with pytest.raises(RuntimeError, match="5000"):
        session.run(None, {"ids": np.array([[5000]])})


def test_requests_side_by_side_get_the_bits_that_a_row_gets_alone():
    text = """g (float[B,900] x) => (float[B,200] y) { p = MatMul(x, weights)  y = Softmax(p) }"""
    source, x = with_weights(text, weights=w(900, 200) / 30), w(130, 900)
    alone = tract_random.InferenceSession(source, threads=1)
    rows = [alone.run(None, {"x": row[None]})[0][0] for row in x]
    sessions = [
        tract_random.InferenceSession(source, threads=count) for count in (None, None, 2, 5)
    ]
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda session: session.run(None, {"x": x})[0], sessions * 25)
    assert all(np.array_equal(result, rows) for result in results)


@pytest.mark.parametrize(
    ("channels", "size", "pads"),
    [
        ((64, 32), (4, 4), [1] * 4),
        ((150, 47), (21, 35), [1] * 4),
        ((57, 16), (3, 70), [0] * 4),
        ((260, 80), (9, 6), [5, 0, 2, 40]),
    ],
)
def test_a_convolution_of_many_channels_in_any_batch(channels, size, pads):
    text = f"""g (float[B,{channels[0]},H,W] x) => (float[B,C,Y,X] y) {{
        leaky = LeakyRelu(x)  y = Conv<pads = {pads}>(leaky, weights, bias) }}"""
    source = with_weights(text, weights=w(*channels[::-1], 3, 3) / 32, bias=w(channels[1]))
    x = w(3, channels[0], *size)
    x[1, 5, 1, 2] = np.inf
    (got,) = tract_random.InferenceSession(source, threads=3).run(None, {"x": x})
    np.testing.assert_allclose(got, by_onnx_runtime(source, {"x": x})[0], rtol=0, atol=2e-5)
    alone = tract_random.InferenceSession(source, threads=1)
    assert np.array_equal(got, [alone.run(None, {"x": image[None]})[0][0] for image in x])


def test_a_masked_convolution_ignores_what_its_mask_hides():
    text = "g (float[1,64,3,3] x) => (float[1,16,1,1] y) { y = Conv(x, weights) }"
    weights, x = w(16, 64, 3, 3), w(1, 64, 3, 3)
    weights[:, :, 2] = 0
    session = tract_random.InferenceSession(with_weights(text, weights=weights))
    (before,) = session.run(None, {"x": x})
    x[:, :, 2] = 1e9
    assert np.array_equal(session.run(None, {"x": x})[0], before)


@pytest.mark.parametrize("op", ["Exp", "Log", "Cos", "Sqrt"])
def test_a_vector_function_is_right_at_its_edges(op):
    sizes = np.float32(
        [0, 1e-44, 1e-38, 1e-9, 0.5, 1, 87, 88.7, 89, 103, 5e4, 3e38, np.inf, np.nan]
    )
    x, source = (
        np.concatenate([sizes, -sizes]),
        model(f"g (float[N] x) => (float[N] y) {{ y = {op}(x) }}"),
    )
    with np.errstate(all="ignore"):
        right = np.float32(getattr(np, op.lower())(np.float64(x)))
    (got,) = tract_random.InferenceSession(source).run(None, {"x": x})
    np.testing.assert_allclose(got, right, rtol=1e-6, atol=1e-6 if op == "Cos" else 2e-45)
