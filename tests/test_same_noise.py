"""A model, a seed and a step give the same noise and tokens in Rust, Python, C and Chromium.

It needs what `.ci/python`, `.ci/c` and `.ci/web` have built and installed.
"""

import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
import tract_random
from onnx import TensorProto, helper, numpy_helper

PROJECT = Path(__file__).resolve().parent.parent
SEED = 2**64 - 42
ROW = [0.125, 0.5, 0.375]
# Every distribution but those of the long tail, whose bits are not promised.
CONTINUOUS = {
    "Uniform": [-2, 6],
    "Normal": [1, ROW],
    "Lognormal": [0, 1],
    "TruncatedNormal": [0, 1, ROW, 9],
    "Exponential": [2],
    "Gumbel": [],
    "Gamma": [ROW],
    "Beta": [2, ROW],
    "Dirichlet": [ROW],
    "Laplace": [],
    "Logistic": [],
    "Rayleigh": [],
    "Power": [ROW],
    "Wald": [3, 2],
    "Vonmises": [30, 2],
    "F": [4, ROW],
    "NoncentralChisquare": [ROW, 2],
    "NoncentralF": [3, 20, 4],
    "MultivariateNormal": [ROW, np.outer(ROW, ROW)],
}
DISCRETE = {
    "Bernoulli": [ROW],
    "Integer": [-5, 2**40],
    "Poisson": [[1, 50, 1e15]],
    "Binomial": [100, ROW],
    "Categorical": [ROW],
    "Token": [ROW, 0.7, 2],
    "Permutation": [],
    "NegativeBinomial": [3.5, ROW],
    "Hypergeometric": [400, 600, [5, 50, 500]],
    "Logseries": [ROW],
    "Zeta": [1.1],
    "MultinomialCounts": [90, ROW],
    "MultivariateHypergeometric": [[16, 80, 40], 60],
}


@pytest.fixture
def model(tmp_path):
    floats = TensorProto.FLOAT16, TensorProto.FLOAT, TensorProto.DOUBLE
    draws = [(op, given, dtype) for op, given in CONTINUOUS.items() for dtype in floats]
    draws += [(op, given, TensorProto.INT64) for op, given in DISCRETE.items()]
    draws += [("Shuffle", [np.arange(300).reshape(100, 3)], TensorProto.DOUBLE)]
    nodes, constants = [], []
    for op, given, dtype in draws:
        names = [f"{op}{dtype}_{position}" for position in range(len(given))]
        constants += map(numpy_helper.from_array, (np.array(v, "f8") for v in given), names)
        output = [f"{op}{dtype}"]
        nodes.append(
            helper.make_node(op, names, output, domain="tract.random", dtype=dtype, shape=[100, 3])
        )
    outputs = [helper.make_empty_tensor_value_info(node.output[0]) for node in nodes]
    graph = helper.make_graph(nodes, "every_law", [], outputs, constants)
    opsets = [helper.make_opsetid("", 18), helper.make_opsetid("tract.random", 1)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), tmp_path / "m.onnx")
    return tmp_path / "m.onnx"


def printed(*command):
    lines = subprocess.check_output([str(word) for word in command], cwd=PROJECT, text=True)
    return [line.split() for line in lines.splitlines()]


def as_text(arrays):
    return {key: array.tobytes().hex() for key, array in arrays.items()}


def tokens_in_python(step):
    logits = np.float32(np.arange(8000) % 997 / 128).reshape(8, 1000)
    stages = {
        "temperature": 0.8,
        "top_k": 400,
        "top_p": 0.95,
        "min_p": 0.05,
        "bias": {995: -np.inf},
    }
    penalties = {"repetition_penalty": 1.1, "presence_penalty": 0.25, "frequency_penalty": 0.5}
    drawn = tract_random.sample_tokens(
        logits, seed=SEED, step=step, history=[[996, 990, 996]] * 8, **stages, **penalties
    )
    assert len(set(drawn[0])) > 4
    return dict(zip(("tokens", "logprobs"), drawn, strict=True))


@pytest.mark.parametrize("step", [0, 2**32 - 1])
def test_four_languages_give_the_same_noise_and_tokens(model, step):
    saved = model.with_suffix(".npz")
    flags = ["--seed", SEED, *["--step", step][: 2 * bool(step)], "--save-noise", saved]
    printed("target/debug/tract-random", "run", model, *flags)
    rust = as_text(np.load(saved)) | dict(printed("target/debug/examples/tokens", SEED, step))
    assert len(set(rust.values())) == 3 * len(CONTINUOUS) + len(DISCRETE) + 3

    session = tract_random.InferenceSession(model)
    noise = session.run_and_capture(None, {}, seed=SEED, step=step)[1]
    assert as_text(noise | tokens_in_python(step)) == rust
    assert dict(printed("target/c/native/bin/noise", model, SEED, step)) == rust
    assert dict(printed("node", "crates/web/tests/noise.js", model, SEED, step)) == rust

    for change in ({"seed": SEED + 1, "step": step}, {"seed": SEED, "step": 1}):
        other = as_text(session.run_and_capture(None, {}, **change)[1])
        assert all(other[key] != rust[key] for key in other)
