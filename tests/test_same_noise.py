"""One model and one seed give the same noise in Rust, Python, C and Chromium.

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


def test_four_languages_give_the_same_noise(model):
    saved = model.with_suffix(".npz")
    printed("target/debug/tract-random", "run", model, "--seed", SEED, "--save-noise", saved)
    rust = as_text(np.load(saved))
    assert len(set(rust.values())) == 3 * len(CONTINUOUS) + len(DISCRETE) + 1

    session = tract_random.InferenceSession(model)
    assert as_text(session.run_and_capture(None, {}, seed=SEED)[1]) == rust
    assert dict(printed("target/c/native/bin/noise", model, SEED)) == rust
    assert dict(printed("node", "crates/web/tests/noise.js", model, SEED)) == rust

    other = as_text(session.run_and_capture(None, {}, seed=SEED + 1)[1])
    assert all(other[key] != rust[key] for key in rust)
