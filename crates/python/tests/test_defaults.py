"""What the defaults make of exports, of dropout, of row seeds and of Python's values."""

import numpy as np
import onnx
import onnxruntime as ort
import pytest
import tract_random
from conftest import NOISY, PROJECT, model
from numpy.testing import assert_array_equal
from tract_random import InferenceSession


def exported(text, producer):
    proto = onnx.load_from_string(model(text))
    proto.producer_name = producer
    return proto.SerializeToString()


@pytest.fixture(params=["onnx", "nnef"])
def load(request, tmp_path):
    """Loads a model as it is, or after its conversion."""

    def load(source, **options):
        if request.param == "nnef":
            tract_random.convert(source, tmp_path / "m.nnef.tar", dims=options.pop("dims", None))
            source = tmp_path / "m.nnef.tar"
        return InferenceSession(source, **options)

    return load


def two_layers(seed):
    node = f"RandomNormal<seed={seed}, shape=[8]>()"
    return f"g () => (float[8] a, float[8] b) {{ a = {node} b = {node} }}"


@pytest.mark.parametrize("producer", ["tf2onnx", "jax2onnx"])
def test_an_exporters_seeds_mean_what_its_source_meant(load, producer):
    unseeded = [load(exported(two_layers(0.0), producer)).run(None, {}) for _ in range(2)]
    assert len(np.unique(unseeded)) == 32
    first, again, other = (
        load(exported(two_layers(seed), producer)).run(None, {}) for seed in (7.0, 7.0, 8.0)
    )
    assert_array_equal(first, again)
    assert len(np.unique([first, other])) == 32
    theirs = ort.InferenceSession(exported(two_layers(0.0), producer)).run(None, {})
    assert_array_equal(
        load(exported(two_layers(0.0), producer), generator="onnxruntime").run(None, {}), theirs
    )


def test_the_seeds_of_other_files_are_keys(load):
    a, b = load(exported(two_layers(0.0), "pytorch")).run(None, {})
    assert_array_equal(a, b)
    assert_array_equal(a, tract_random.default_rng(0).normal(size=8, dtype="f4"))


@pytest.mark.filterwarnings("ignore:in stock tract")
def test_a_coin_from_jax_keeps_its_chance(load, tmp_path):
    text = """g (float[N] p) => (bool[N] y) <float one = {1}> {
        q = Sub(one, p) y = Bernoulli<dtype=9, seed=0.0>(q) }"""
    source, feed = exported(text, "jax2onnx"), {"p": np.full(10_000, 0.9, "f4")}
    tract_random.convert(source, tmp_path / "stock.tar", stock=True)
    for session in (load(source), InferenceSession(tmp_path / "stock.tar")):
        assert 0.88 < session.run(None, feed, seed=1)[0].mean() < 0.92
        assert session.run(None, feed, noise=False)[0].all()
    theirs = ort.InferenceSession(source).run(None, feed)
    assert_array_equal(load(source, generator="onnxruntime").run(None, feed), theirs)


X = {"x": np.arange(1, 9, dtype="f4").reshape(2, 4) / 7, "r": np.float32(0.6)}
NUMBERS = """float rate = {0.75}, float keep = {0.25}, float scale = {4},
    float zero = {0}, float one = {1},
    float two = {2}, float floor = {-1.7580993}, float[4] w = {1, 2, 3, 4}"""
MASK = "u = RandomUniformLike(x) k = GreaterOrEqual(u, rate) m = Cast<to=1>(k)"


def dropout(nodes):
    return model(f"g (float[B,4] x, float r) => (float[B,4] y) <{NUMBERS}> {{ {nodes} }}")


@pytest.mark.parametrize(
    "nodes",
    [
        f"{MASK} s = Mul(x, scale) y = Mul(s, m)",
        f"{MASK} s = Div(x, keep) y = Where(k, s, zero)",
        f"{MASK} d = Not(k) s = Mul(scale, x) y = Where(d, zero, s)",
        f"{MASK} s = Mul(m, x) y = Div(s, keep)",
        f"{MASK} s = Div(m, keep) y = Mul(x, s)",
        f"{MASK} s = Where(k, scale, zero) y = Mul(x, s)",
        """u = RandomUniform<shape=[1,4]>() a = Add(keep, u) m = Floor(a)
        s = Div(x, keep) y = Mul(s, m)""",
        "n = Shape(x) p = Expand(keep, n) m = Bernoulli(p) s = Div(m, keep) y = Mul(x, s)",
        """u = RandomUniformLike(x) k = Less(r, u) p = Sub(one, r)
        s = Div(x, p) y = Where(k, s, zero)""",
        f"{MASK} n = Shape(x) o = Expand(one, n) c = Mul(o, scale) s = Mul(c, m) y = Mul(x, s)",
    ],
)
@pytest.mark.filterwarnings("ignore:we and ONNX Runtime")
def test_dropout_that_is_spelled_out_gives_its_input_without_noise(load, nodes):
    session = load(dropout(nodes))
    assert_array_equal(session.run(None, X, noise=False)[0], X["x"])
    assert_array_equal(load(dropout(nodes), noise=False).run(None, X)[0], X["x"])
    assert (session.run(None, X, seed=1)[0] != X["x"]).all()


@pytest.mark.parametrize(
    "nodes",
    [
        f"{MASK} s = Mul(x, w) y = Mul(s, m)",
        f"{MASK} s = Mul(x, two) y = Mul(s, m)",
        f"{MASK} y = Mul(x, m)",
        f"{MASK} s = Where(k, x, floor) y = Mul(s, two)",
    ],
)
def test_dropout_whose_scale_is_not_found_needs_its_noise(load, nodes):
    session = load(dropout(nodes))
    session.run(None, X)
    with pytest.raises(ValueError, match='"u" .* scale cannot be found'):
        session.run(None, X, noise=False)


@pytest.mark.parametrize(
    "nodes, factor",
    [
        (f"{MASK} a = Mul(x, two) n = Sub(one, m) b = Mul(a, n) c = Mul(x, m) y = Add(b, c)", 2),
        (f"{MASK} a = Neg(x) y = Where(k, x, a)", -1),
        (f"{MASK} e = RandomNormalLike(x) g = Mul(e, m) y = Add(x, g)", 1),
    ],
)
def test_a_coin_that_chooses_is_no_dropout(load, nodes, factor):
    assert_array_equal(load(dropout(nodes)).run(None, X, noise=False)[0], factor * X["x"])


def zeros(*shape):
    return np.zeros(shape, "f4")


@pytest.mark.parametrize(
    "inputs, dims",
    [
        ("float[N,4] x, float[2,N,4] h", None),
        ("float[N,4] x, float[L,N,4] h", None),
        ("float[L,batch,4] h, float[batch,4] x", None),
        ("float[N,4] x, float[2,N,4] h", {"N": 2}),
        ("float[2,4] x, float[2,2,4] h", None),
    ],
)
def test_row_seeds_seed_the_rows_of_a_state(load, inputs, dims):
    def state(inputs):
        return model(
            f"g ({inputs}) => (float[?,?,4] y) {{ e = RandomNormalLike(h) y = Add(e, x) }}"
        )

    alone = InferenceSession(state("float[N,4] x, float[2,N,4] h"))
    rows = [
        alone.run(None, {"x": zeros(1, 4), "h": zeros(2, 1, 4)}, seed=seed)[0] for seed in (5, 6)
    ]
    feed, expected = {"x": zeros(2, 4), "h": zeros(2, 2, 4)}, np.concatenate(rows, 1)
    session, seeded = load(state(inputs), dims=dims), load(state(inputs), dims=dims, seed=[5, 6])
    assert_array_equal(session.run(None, feed, seed=[5, 6])[0], expected)
    session.load_state(seeded.save_state())
    assert_array_equal(session.run(None, feed)[0], expected)
    assert_array_equal(
        load(state(inputs), dims=dims, seed_input="per-row").run(None, feed, seed=[5, 6])[0],
        expected,
    )


@pytest.mark.parametrize("batch, dims", [("N", {"N": 4}), ("4", None)])
def test_noise_that_the_rows_share_takes_no_row_seeds(load, batch, dims):
    text = f"""g (float[{batch},4] x) => (float[?,4] y) {{
        e = RandomNormal<shape=[4]>() y = Add(x, e) }}"""
    with pytest.raises(ValueError, match="without the model's batch axis"):
        load(model(text), dims=dims).run(None, {"x": zeros(4, 4)}, seed=[1, 2, 3, 4])


def test_an_option_works_or_is_refused(load):
    named = model(NOISY.replace("batch", '"batch size"'))
    assert load(named, dims={"batch size": 2}).get_inputs()[0].shape == [2, 3]
    with pytest.raises(ValueError, match='unknown symbol "M"'):
        load(model("g (float[N] x) => (float[M] y) { y = Relu(x) }"), dims={"M": 2})
    for start, body in (
        ("{0, 0}", "w = Add(v, u)"),
        (
            "{0, 0}",
            """e = Loop(n, , u) <body = c (int64 i, bool g, float[2] a) => (bool h, float[2] b) {
                h = Identity(g) b = Identity(a) }>
            w = Add(v, e)""",
        ),
    ):
        text = f"""g (float[3,2] x) => (float[2] y) <float[2] start = {start}, int64 n = {{1}}> {{
            y = Scan(start, x) <num_scan_inputs=1,
                body = b (float[2] v, float[2] u) => (float[2] w) {{ {body} }}> }}"""
        for carry_state, second in ((None, 3), (True, 6)):
            session = load(model(text), carry_state=carry_state)
            assert [session.run(None, {"x": zeros(3, 2) + 1})[0][0] for _ in range(2)] == [
                3,
                second,
            ]


def test_a_conversion_never_replaces_what_it_reads(tmp_path):
    folder, archive, link = tmp_path / "folder", tmp_path / "m.nnef.tar", tmp_path / "link.tar"
    for target in (folder, archive):
        tract_random.convert(PROJECT / "onnx-models/vae.onnx", target)
    link.symlink_to(archive)
    proto = onnx.load(PROJECT / "onnx-models/vae.onnx")
    onnx.save(
        proto,
        tmp_path / "m.onnx",
        save_as_external_data=True,
        location="data.tar",
        size_threshold=0,
    )
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    pairs = [
        (archive, archive),
        (archive, link),
        (link, archive),
        (folder, folder),
        (folder / "graph.nnef", folder),
    ]
    for source, target in [
        *pairs,
        (folder, folder / "inner.tar"),
        (tmp_path / "m.onnx", tmp_path / "data.tar"),
    ]:
        with pytest.raises(ValueError, match="is read"):
            tract_random.convert(source, target)
    assert {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()} == before


def test_any_byte_but_0_is_true():
    mask = np.uint8([255, 0, 1, 2]).view(bool)
    session = InferenceSession(model("g (bool[N] x) => (float[N] y) { y = Cast<to=1>(x) }"))
    assert session.run(None, {"x": mask})[0].tolist() == [1, 0, 1, 1]
    assert tract_random.default_rng(1).normal(mask, 0).tolist() == [1, 0, 1, 1]


def test_no_integer_changes_on_its_way_in():
    def given(element_type, x):
        text = f"g ({element_type}[N] x) => ({element_type}[N] y) {{ y = Identity(x) }}"
        return InferenceSession(model(text)).run(None, {"x": x})[0].tolist()

    for x in ([2**63 + 1, 1], [np.uint64(2**63 + 1), np.int64(1)]):
        assert given("uint64", x) == [2**63 + 1, 1]
    for element_type, x in (
        ("double", [2**53 + 1, 0.5]),
        ("double", [2**63 + 1, -1]),
        ("float", [2**24 + 1]),
    ):
        with pytest.raises(ValueError, match="hold"):
            given(element_type, x)
