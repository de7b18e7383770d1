import numpy as np
import onnx
import pytest
from conftest import NOISY, PROJECT, WALK, model
from tract_random import compare, convert

X = {"x": np.full((2, 3), 0.5, "f4")}
MODELS = {
    "like": (NOISY, X),
    "loop": (WALK, {"steps": 3, "x": [0, 0]}),
    "no_iteration": (WALK, {"steps": 0, "x": [0, 0]}),
    "bernoulli_and_multinomial": (
        """g (float[2,3] x) => (float[2,3] b, int32[2,9] k) {
            b = Bernoulli(x)  k = Multinomial<sample_size = 9>(x) }""",
        X,
    ),
    "our_domain": (
        """g (float[2,3] x) => (float[2,3] y) {
            k = tract.random.Poisson<dtype = 1>(x)  y = Add(k, x) }""",
        X,
    ),
    **{
        f"dropout_{training}": (
            """g (double[N] x, float r, bool t) => (double[N] y, bool[N] m, double[N] z) {
                y, m = Dropout(x, r, t)  z = Dropout(y, , t) }""",
            {"x": np.ones(50), "r": 0.25, "t": training},
        )
        for training in (True, False)
    },
    "function": (
        """g (float[2,3] x) => (float[2,3] y) { a = local.F(x)  y = local.F(a) }
        <domain: "local", opset_import: ["": 18]>
        F (v) => (w) { n = RandomNormalLike(v)  w = Add(v, n) }""",
        X,
    ),
    "nested_with_one_name_twice": (
        """g (float[T,3] x) => (float[T,3] y, float[3] last)
          <float[3] zero = {0, 0, 0}, int64 two = {2}> {
          last, y = Scan(zero, x) <num_scan_inputs = 1,
            body = s (float[3] sum, float[3] v) => (float[3] next, float[3] row) {
            next = Loop(two, , sum)
              <body = l (int64 i, bool go, float[3] at) => (bool more, float[3] to) {
              more = Identity(go)
              odd = Cast<to = 9>(i)
              step = If(odd) <
                then_branch = a () => (float[3] n) { n = RandomNormalLike(v) },
                else_branch = b () => (float[3] n) { n = RandomUniformLike(v) }>
              to = Add(at, step) }>
            own = RandomNormalLike(v)
            row = Add(next, own) }> }""",
        X,
    ),
    "branch_not_taken": (
        """g (float[2,3] x, bool c) => (float[2,3] y) { y = If(c) <
            then_branch = a () => (float[2,3] p) { p = tract.random.Gamma(x) },
            else_branch = b () => (float[2,3] q) { q = RandomUniformLike(x) }> }""",
        X | {"c": False},
    ),
}


@pytest.mark.parametrize("name", MODELS)
def test_the_engines_agree_on_the_same_noise(name):
    text, feed = MODELS[name]
    report = compare(model(text), feed)
    assert report and max(difference.error for difference in report.values()) < 1e-5


def test_a_file_with_external_data(tmp_path):
    proto = onnx.load(PROJECT / "onnx-models/vae.onnx")
    onnx.save(proto, tmp_path / "vae.onnx", save_as_external_data=True, size_threshold=0)
    report = compare(tmp_path / "vae.onnx", {"x": np.ones((3, 6))}, seed=[1, 2, 3])
    assert report.ok and list(report) == ["z", "mu", "std"]


def test_a_difference_is_reported():
    tanh = model("g (float[N] x) => (float[N] y, float[N] z) { y = Tanh(x)  z = Neg(x) }")
    report = compare(tanh, {"x": np.append(np.linspace(-4, 4, 999), np.nan)}, rtol=0, atol=0)
    assert not report and report["y"].error > 0 and report["z"].ok
    assert str(report).endswith("FAILED\nz: largest error 0: ok")


def test_nnef_is_refused(tmp_path):
    convert(model(NOISY), tmp_path / "m")
    with pytest.raises(ValueError, match="needs an ONNX model"):
        compare(tmp_path / "m", X)


def test_the_first_node_that_differs_is_named():
    # Our atan2 differs on purpose, and the Mul before it agrees.
    phase = model("""g (float[2] y, float[2] given) => (float[2] out)
      <float zero = {0}, float one = {1}, float pi = {3.14159274}> {
        x = Mul(given, one)  slope = Div(y, x)  a = Atan(slope)  up = Greater(y, zero)
        above = Add(a, pi)  below = Sub(a, pi)  left = Where(up, above, below)
        is_left = Less(x, zero)  phase = Where(is_left, left, a)
        n = RandomNormalLike(phase)  out = Add(phase, n) }""")
    found = compare(phase, {"y": [0, 1], "given": [-1, 1]}, nodes=True)
    assert not found and list(found) == ["out"]
    assert "'phase' (Where)" in found.first_node and found.first_node in repr(found)
    assert compare(phase, {"y": [1, 1], "given": [-1, 1]}, nodes=True).first_node is None


@pytest.mark.parametrize("name", MODELS)
def test_every_node_agrees(name):
    text, feed = MODELS[name]
    assert compare(model(text), feed, nodes=True).first_node is None
