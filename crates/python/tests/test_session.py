import gc
import multiprocessing
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import onnxruntime as ort
import pytest
import tract_random
from conftest import NOISY, PROJECT, WALK, model
from numpy.testing import assert_array_equal
from tract_random import InferenceSession

X = {"x": np.ones((2, 3), "f4")}
ENDLESS = {"steps": 2**62, "x": np.zeros(2, "f4")}


def noisy(**options):
    return InferenceSession(model(NOISY), **options)


def test_it_describes_a_model_as_onnxruntime_does():
    proto = onnx.load_from_string(
        model("""g (float[batch,?,3] x, int64[2] k, bool b) => (float[batch,?,3] y, int64[3] s) {
            y = Relu(x)  s = Shape(x) }""")
    )
    proto.producer_name, proto.doc_string, proto.model_version = "maker", 'a "text"', 7
    proto.graph.doc_string = "the graph"
    onnx.helper.set_model_props(proto, {"sample_rate": "22050", "größe": ""})
    ours, theirs = (
        make(proto.SerializeToString()) for make in (InferenceSession, ort.InferenceSession)
    )
    for side in ("get_inputs", "get_outputs"):
        got, expected = (
            [(v.name, v.type, v.shape) for v in getattr(s, side)()] for s in (ours, theirs)
        )
        assert got == expected
    for field, value in vars(ours.get_modelmeta()).items():
        assert value == getattr(theirs.get_modelmeta(), field)
    assert (
        ours.get_providers() == tract_random.get_available_providers() == ["CPUExecutionProvider"]
    )


def test_it_takes_onnxruntimes_options():
    expected = noisy().run(None, X, seed=1)
    for module in (ort, tract_random):
        options = module.SessionOptions()
        options.intra_op_num_threads = 2
        options.graph_optimization_level = module.GraphOptimizationLevel.ORT_ENABLE_ALL
        providers = [("CUDAExecutionProvider", {}), "CPUExecutionProvider"]
        session = InferenceSession(model(NOISY), options, providers)
        assert_array_equal(session.run([], X, module.RunOptions(), seed=1), expected)
    with pytest.warns(UserWarning, match="CPU"):
        noisy(providers=["CUDAExecutionProvider"])


def test_a_seed_gives_its_released_values():
    session = InferenceSession(PROJECT / "onnx-models/vae.onnx")
    _, noise = session.run_and_capture(None, {"x": np.zeros((1, 6), "f4")}, seed=42)
    assert_array_equal(
        noise["randn_like"], np.float32([[0.066442706, 0.3057564, -0.13159037, 0.40276006]])
    )


def test_a_session_goes_on_and_a_seeded_request_leaves_it_alone():
    session, undisturbed = noisy(seed=3), noisy(seed=3)
    first = session.run(None, X)
    assert_array_equal(first, session.run(None, X, seed=3))
    assert_array_equal(first, undisturbed.run(None, X))
    second = session.run(None, X)
    assert_array_equal(second, undisturbed.run(None, X))
    assert not np.array_equal(first, second)
    assert_array_equal(noisy(seed=session.reseed()).run(None, X), session.run(None, X))


@pytest.mark.parametrize("seeds", [[5, 6], (5, 6), range(5, 7), np.array([5, 6], "u1")])
def test_a_row_gets_the_noise_of_its_seed(seeds):
    session = noisy()
    (alone,) = session.run(["n"], {"x": X["x"][:1]}, seed=np.int64(6))
    assert_array_equal(session.run(["n"], X, seed=seeds)[0][1:], alone)


def test_state_is_saved_and_goes_on_in_nnef(tmp_path):
    tract_random.convert(model(NOISY), tmp_path / "m.nnef.tgz", generator="xoshiro")
    session = noisy(generator="xoshiro")
    session.run(None, X)
    state, expected = session.save_state(), session.run(None, X)
    for saved in (state, state.encode("utf-16"), "\ufeff" + state):
        later = InferenceSession((tmp_path / "m.nnef.tgz").read_bytes())
        later.load_state(saved)
        assert_array_equal(later.run(None, X), expected)
    with pytest.raises(ValueError, match="xoshiro"):
        noisy().load_state(state)


def test_captured_noise_is_injected():
    session, feed = InferenceSession(model(WALK)), {"steps": 3, "x": [0, 0]}
    outputs, noise = session.run_and_capture(None, feed)
    assert list(noise) == ["step#0", "step#1", "step#2"]
    assert_array_equal(session.run(None, feed, noise=noise), outputs)
    assert not np.array_equal(session.run(None, feed, noise={}, allow_missing_noise=True), outputs)
    with pytest.warns(UserWarning, match="1 arrays of the stream 'step'"):
        session.run(None, feed | {"steps": 2}, noise=noise)
    (node,) = session.get_random_nodes()
    assert (node.stream, node.distribution, node.shape, node.repeats) == (
        "step",
        "normal",
        [2],
        True,
    )


def test_the_options_of_the_command():
    long, short = ({"x": np.zeros((2, frames), "f4")} for frames in (5, 3))
    frames = model("g (float[B,T] x) => (float[B,T] y) { y = RandomNormalLike(x) }")
    for axis in (-1, {"y": 1}):
        session = InferenceSession(frames, time_axis=axis)
        assert_array_equal(
            session.run(None, long, seed=1)[0][:, :3], session.run(None, short, seed=1)[0]
        )
    assert noisy(dims={"batch": 2}).get_inputs()[0].shape == [2, 3]
    assert noisy(f32_to_f16=True).run(None, X)[0].dtype == np.float16
    assert_array_equal(
        noisy(seed_input="one").run(None, X | {"seed": 4}), noisy().run(None, X, seed=4)
    )
    with pytest.raises(RuntimeError, match="limit"):
        noisy(max_tensor_bytes=8).run(None, X)


def test_recurrent_state_is_carried_only_on_request():
    total = model("""g (float[T,1] x) => (float[1] y) <float[1] zero = {0}> {
        y = Scan(zero, x) <num_scan_inputs = 1, body = b (float[1] s, float[1] v) => (float[1] t) {
            t = Add(s, v) }> }""")
    for options, expected in (({}, [2, 2]), ({"carry_state": True}, [2, 4])):
        session = InferenceSession(total, **options)
        assert [session.run(None, {"x": [[1], [1]]})[0][0] for _ in range(2)] == expected


def test_an_array_is_read_however_it_is_stored():
    x = np.arange(6, dtype="f4").reshape(2, 3)
    unaligned = np.frombuffer(b"\0" + x.tobytes(), "f4", offset=1).reshape(2, 3)
    session = noisy()
    for given in (
        np.asfortranarray(x),
        x.astype(">f4"),
        x.astype("f8"),
        x.astype("q"),
        x.tolist(),
        unaligned,
        x.repeat(2, 1)[:, ::2],
    ):
        assert_array_equal(
            session.run(None, {"x": given}, seed=1), session.run(None, {"x": x}, seed=1)
        )


def test_outputs_are_the_callers_own():
    session = InferenceSession(
        model("""g (float[2] x, string[2] t) => (float[2] c, float[2] y, string[2] u)
            <float[2] k = {1, 2}> {
            c = Identity(k)  y = Identity(x)  u = Identity(t) }""")
    )
    feed = {"x": np.zeros(2, "f4"), "t": ["a", "é"]}
    constant, same, texts = session.run(None, feed)
    constant += 1
    same += 1
    again = session.run(None, feed)
    del session
    gc.collect()
    assert [array.tolist() for array in (again[0], again[1], texts)] == [[1, 2], [0, 0], ["a", "é"]]
    assert not again[1].flags.owndata


@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        ({"input_feed": {}}, ValueError, '"x".*missing'),
        ({"input_feed": X | {"z": 1}}, ValueError, 'no input "z"'),
        ({"input_feed": {"x": np.ones((2, 4))}}, ValueError, r'"x".*\[2, 4\]'),
        ({"input_feed": {"x": np.full((2, 3), 1e60)}}, ValueError, '"x".*cannot hold'),
        ({"input_feed": {"x": np.ones((2, 3), complex)}}, ValueError, '"x".*complex128'),
        ({"input_feed": {"x": [["1", "2", "3"]]}}, ValueError, '"x".*string'),
        ({"input_feed": {"x": [[1, 2, 3], [1]]}}, ValueError, '"x"'),
        ({"input_feed": {"x": None}}, ValueError, '"x"'),
        ({"input_feed": [X["x"]]}, TypeError, "input_feed"),
        ({"output_names": ["w"]}, ValueError, "no output 'w'"),
        ({"output_names": "y"}, TypeError, "list"),
        ({"seed": -1}, ValueError, "from 0 to"),
        ({"seed": 2**64}, ValueError, "from 0 to"),
        ({"seed": 1.5}, TypeError, "whole number"),
        ({"seed": {1, 2}}, TypeError, "order"),
        ({"seed": [1, 2, 3]}, RuntimeError, "3"),
        ({"noise": {"m": X["x"]}}, ValueError, "unknown streams"),
        ({"noise": {"n": X["x"][0]}}, RuntimeError, "shape"),
    ],
)
def test_a_bad_request_raises_and_does_not_count(arguments, error, words):
    session = noisy(seed=1)
    with pytest.raises(error, match=words):
        session.run(**{"output_names": None, "input_feed": X} | arguments)
    assert_array_equal(session.run(None, X), session.run(None, X, seed=1))


@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        ({"path_or_bytes": "missing.onnx"}, FileNotFoundError, "missing.onnx"),
        ({"path_or_bytes": b""}, ValueError, "cannot read the bytes"),
        ({"path_or_bytes": model(NOISY)[:40]}, ValueError, "cannot read the bytes"),
        ({"path_or_bytes": model("g (float x) => (float y) { y = Odd(x) }")}, ValueError, "Odd"),
        ({"path_or_bytes": onnx.ModelProto()}, TypeError, "SerializeToString"),
        ({"generator": "mt"}, ValueError, "philox"),
        ({"dims": {"rows": 1}}, ValueError, "batch"),
        ({"threads": 0}, ValueError, "threads"),
        ({"thread": 2}, TypeError, "unknown option 'thread'"),
    ],
)
def test_a_bad_model_or_option_raises(arguments, error, words):
    with pytest.raises(error, match=words):
        InferenceSession(**{"path_or_bytes": model(NOISY)} | arguments)


def test_threads_share_a_session():
    session = noisy()
    with ThreadPoolExecutor(4) as pool:
        seeded = list(pool.map(lambda seed: session.run(None, X, seed=seed), range(100)))
        fresh = {y.tobytes() for y, _ in pool.map(lambda _: session.run(None, X), range(100))}
    assert_array_equal(seeded, [session.run(None, X, seed=seed) for seed in range(100)])
    assert len(fresh) == 100


def test_ctrl_c_stops_a_loop(request):
    # A shell's background job starts with the signal ignored.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, inherited))
    session = InferenceSession(model(WALK))
    # The timer's thread gets to run only because the request has released the GIL.
    threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        session.run(None, ENDLESS)
    assert session.run(None, ENDLESS | {"steps": 0})[0].tolist() == [0, 0]


def test_run_options_stop_a_loop():
    options = tract_random.RunOptions()
    threading.Timer(0.2, setattr, [options, "terminate", True]).start()
    with pytest.raises(RuntimeError, match="stopped"):
        InferenceSession(model(WALK)).run(None, ENDLESS, options)


def test_forked_workers_draw_apart_and_have_threads():
    session, feed = noisy(threads=2), {"x": np.zeros((100_000, 3), "f4")}
    session.run(None, feed)
    context = multiprocessing.get_context("fork")
    results = context.SimpleQueue()

    def work():
        results.put(session.run(None, feed)[0][0].tobytes())

    for _ in range(2):
        (worker := context.Process(target=work)).start()
        worker.join(60)
        assert worker.exitcode == 0
    work()
    assert len({results.get() for _ in range(3)}) == 3


def test_a_run_without_noise_gives_the_mean_and_is_no_draw(tmp_path):
    vae, feed = PROJECT / "onnx-models/vae.onnx", {"x": np.ones((2, 6), "f4")}
    session = InferenceSession(vae, seed=3)
    z, mu, _ = session.run(None, feed, noise=False)
    assert_array_equal(z, mu)
    first = InferenceSession(vae).run(None, feed, seed=3)
    assert_array_equal(session.run(None, feed, noise=True), first)
    tract_random.convert(vae, tmp_path / "mean.nnef.tar", noise=False)
    assert_array_equal(InferenceSession(tmp_path / "mean.nnef.tar").run(["z"], feed), [mu])


def test_optimisation_can_be_turned_off():
    # Optimised, the product and the sigmoid are one op, which rounds once.
    silu = model("g (float[N] x) => (float[N] y) { s = Sigmoid(x)  y = Mul(x, s) }")

    def runs_as_written(level="ORT_ENABLE_ALL", **keywords):
        options = tract_random.SessionOptions()
        options.graph_optimization_level = tract_random.GraphOptimizationLevel[level]
        options.enable_profiling = True
        session = InferenceSession(silu, options, **keywords)
        session.run(None, {"x": np.zeros(3, "f4")})
        return "Sigmoid" in session.get_profile_table()

    assert runs_as_written("ORT_DISABLE_ALL") and runs_as_written(optimize=False)
    assert not runs_as_written()
