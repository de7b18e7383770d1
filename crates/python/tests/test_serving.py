"""Steps, the token sampler, and what ONNX Runtime's clients call."""

import runpy

import numpy as np
import pytest
import tract_random
from conftest import NOISY, PROJECT, model
from scipy import special, stats
from tract_random import InferenceSession, sample_tokens

BODIES = """g (bool go, int64 n, float[1,4] x)
    => (float[1,4] plain, float[1,4] y, float[N,1,4] all) {
    plain = RandomUniformLike(x)
    y = If(go) <then_branch = t () => (float[1,4] chosen) { chosen = RandomUniformLike(x) },
                else_branch = e () => (float[1,4] same) { same = Identity(x) }>
    all = Loop(n, ) <body = b (int64 i, bool c) => (bool more, float[1,4] looped) {
        more = Identity(c)  looped = RandomUniformLike(x) }> }"""
FEED = {"go": np.array(True), "n": np.array(2), "x": np.zeros((1, 4), "f4")}
LOGITS = np.float32(3 * np.random.default_rng(1).standard_normal((3, 500)))


def rows(count):
    return {"x": np.zeros((count, 3), "f4")}


@pytest.mark.parametrize("seed_input", [None, "one"])
def test_steps_give_their_vectors(seed_input):
    session = InferenceSession(model(BODIES), seed_input=seed_input)
    lines = (PROJECT / "crates/kernels/tests/step_vectors.txt").read_text().splitlines()
    vectors = [line.split() for line in lines if not line.startswith("#")]
    assert len(vectors) == 12
    for seed, step, key, _, _, *bits in vectors:
        _, noise = session.run_and_capture(None, FEED, seed=int(seed), step=int(step))
        assert [f"{word:08x}" for word in noise[key].view("u4").ravel()] == bits
    _, plain = session.run_and_capture(None, FEED, seed=int(vectors[0][0]))
    assert f"{plain['plain'].view('u4')[0, 0]:08x}" == vectors[0][5]


@pytest.mark.parametrize("seed_input", [None, "per-row"])
def test_a_row_has_the_noise_of_its_run_in_a_session(seed_input):
    session = InferenceSession(model(NOISY), seed_input=seed_input)
    _, together = session.run(None, rows(3), seed=[5, 6, 5], step=np.array([3, 0, 1]))
    for noise, seed, step in zip(together, [5, 6, 5], [3, 0, 1], strict=True):
        alone = InferenceSession(model(NOISY), seed=seed)
        assert np.array_equal([noise], [alone.run(None, rows(1))[1] for _ in range(step + 1)][-1])
    assert np.array_equal(session.run(None, rows(3), seed=[5, 6, 5], step=3)[1][0], together[0])


@pytest.mark.parametrize(
    ("options", "request_options", "cause"),
    [
        ({}, {"step": 0}, "needs a seed"),
        ({}, {"seed": 1, "step": [1, 2]}, "list of as many seeds"),
        ({}, {"seed": [1, 2], "step": [1]}, "list of as many seeds"),
        ({}, {"seed": 1, "step": 2**32}, "2..32"),
        ({}, {"seed": 1, "step": -1}, "2..32"),
        ({"generator": "torch"}, {"seed": 1, "step": 1}, '"torch", which cannot start at a step'),
    ],
)
def test_a_bad_step_is_refused(options, request_options, cause):
    with pytest.raises(ValueError, match=cause):
        InferenceSession(model(NOISY), **options).run(None, rows(2), **request_options)


def test_the_served_rows_get_what_they_get_alone(capsys):
    runpy.run_path(str(PROJECT / "crates/python/examples/serve_batch.py"))["main"]()
    assert capsys.readouterr().out.count("as alone") == 4


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", ">f4"])
@pytest.mark.parametrize(
    "stages", [{}, {"temperature": 2.0, "top_p": 0.9}, {"top_k": 7, "min_p": 0.01}]
)
def test_a_token_is_that_call_of_the_generator(dtype, stages):
    def call(seed, step, logits):
        rng = tract_random.default_rng(seed)
        return [rng.token(logits, **stages) for _ in range(step + 1)][-1]

    logits = np.asfortranarray(LOGITS.astype(dtype))
    tokens, logprobs = sample_tokens(logits, seed=[5, 6, 7], step=[2, 0, 9], **stages)
    assert (tokens.dtype, logprobs.dtype) == (np.int64, np.float32)
    assert tokens.tolist() == list(map(call, [5, 6, 7], [2, 0, 9], logits))
    assert np.array_equal(sample_tokens(logits, seed=5, step=3, **stages)[0], call(5, 3, logits))


def test_tokens_follow_the_penalised_law_and_no_other():
    row, count = np.float32([2, 1, -1, 0.5, 0, 1.5]), 20_000
    logits = np.tile(row, (count, 1))
    settings = {"repetition_penalty": 2, "presence_penalty": 0.25, "frequency_penalty": 0.125}
    settings |= {"bias": {0: 1, 5: -np.inf}, "history": [[0, 2, 0]] * count, "temperature": 2}
    tokens, logprobs = sample_tokens(logits, seed=range(count), **settings)
    law = special.softmax(np.array([1.5 - 0.5, 1, -2 - 0.375, 0.5, 0]) / 2)
    np.testing.assert_allclose(logprobs, np.log(law[tokens]), atol=1e-5)
    assert stats.chisquare(np.bincount(tokens), count * law).pvalue > 1e-3
    bias_last = special.softmax(np.array([2 - 0.5, 1, -2 - 0.375, 0.5, 0]) / 2)
    assert stats.chisquare(np.bincount(tokens), count * bias_last).pvalue < 1e-9
    assert (logits == row).all()


def test_each_row_has_its_own_settings():
    best = LOGITS.argmax(1)
    settings = {
        "history": best[:, None],
        "presence_penalty": [99, 0, 0],
        "bias": [None, {7: 99}, {}],
    }
    tokens, logprobs = sample_tokens(LOGITS, temperature=[0, 0, 1], top_k=[0, 0, 1], **settings)
    assert tokens.tolist() == [np.argsort(LOGITS[0])[-2], 7, best[2]] and not logprobs.any()
    assert sample_tokens(LOGITS[:0], seed=[], history=[])[0].shape == (0,)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"history": [[], [500], []]}, "row 1 .* 500 in its history"),
        ({"bias": [{}, {}, {-1: 1}]}, "row 2 .* -1 in its bias"),
        ({"bias": dict.fromkeys(range(500), -np.inf)}, "row 0 .* all -inf"),
        ({"bias": {3: np.nan}}, "NaN"),
        ({"bias": {2**70: 1}}, "outside the vocabulary"),
        ({"top_p": [1, 2, 1]}, "row 1 .* top_p = 2"),
        ({"top_k": 1.5}, "whole number"),
        ({"repetition_penalty": 0}, "above 0"),
        ({"temperature": [1]}, "each of 3 rows"),
        ({"history": [[1]]}, "history has 1 entries"),
        ({"seed": [1, 2]}, "2 row seeds"),
        ({"step": 1}, "needs a seed"),
    ],
)
def test_bad_settings_are_refused(settings, cause):
    with pytest.raises(ValueError, match=cause):
        sample_tokens(LOGITS, **settings)


def test_what_clients_of_onnx_runtime_call():
    options, path = tract_random.SessionOptions(), PROJECT / "onnx-models/vae.onnx"
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.add_free_dimension_override_by_name("batch", 2)
    options.execution_mode = tract_random.ExecutionMode.ORT_PARALLEL
    tract_random.set_default_logger_severity(3)
    session = InferenceSession(path, options, disabled_optimizers=[])
    assert (session._model_path, session.get_inputs()[0].shape) == (str(path), [2, 6])
    assert list(session.get_provider_options()) == [f"{tract_random.get_device()}ExecutionProvider"]
    assert len(session.run(None, {"x": np.zeros((2, 6)), "sid": None})) == 3
    with pytest.raises(ValueError, match="missing"):
        session.run(None, {"x": None})
    with pytest.warns(UserWarning, match="on the CPU"):
        session.set_providers(["CUDAExecutionProvider"])
