"""The ops of shipped models give the same inside If and Loop, and work with row seeds."""

import numpy as np
import onnx
import pytest
import test_decoders
import test_shipped
import tract_random
from one_node import assert_agrees
from onnx import TensorProto, helper, numpy_helper

ALL = test_shipped.CASES | {f"{name}-decoder": case for name, case in test_decoders.CASES.items()}
# The first two cases of each op.
NAMES = [name for name in ALL if name.split("-")[1] in ("0", "1")]


def graph(nodes, inputs, outputs):
    untyped = [[onnx.ValueInfoProto(name=name) for name in names] for names in (inputs, outputs)]
    return helper.make_graph(nodes, "body", *untyped)


def replaced(proto, nodes, **constants):
    """The model with these nodes, and with their `out` as its only output."""
    tensors = [numpy_helper.from_array(np.array(value), name) for name, value in constants.items()]
    whole = graph(nodes, [], ["out"])
    whole.input.extend(proto.graph.input)
    whole.initializer.extend([*proto.graph.initializer, *tensors])
    return helper.make_model(whole, opset_imports=proto.opset_import, ir_version=10)


@pytest.mark.parametrize("name", NAMES)
def test_an_op_runs_in_an_if_in_a_loop(name, tmp_path):
    model, feed, tolerance = ALL[name]
    proto = onnx.load_from_string(model)
    branch = graph(proto.graph.node, [], proto.graph.node[0].output[:1])
    choice = helper.make_node("If", ["go"], ["each"], then_branch=branch, else_branch=branch)
    body = graph(
        [choice, helper.make_node("Identity", ["go"], ["more"])], ["i", "go"], ["more", "each"]
    )
    loop = helper.make_node("Loop", ["twice", ""], ["out"], body=body)
    nested = replaced(proto, [loop], twice=2).SerializeToString()
    tract_random.convert(nested, stored := tmp_path / "model.nnef.tar")
    plain, *_ = tract_random.InferenceSession(model).run(None, feed)
    for source in (nested, stored):
        (got,) = tract_random.InferenceSession(source).run(None, feed)
        assert_agrees(got, np.stack([plain, plain]), tolerance)


def has_rows(name):
    """Whether its first input is a batch whose rows the op keeps apart."""
    first = onnx.load_from_string(ALL[name][0]).graph.input[0].type.tensor_type.shape.dim
    mixes_rows = name.startswith(("DynamicQuantize", "MoE", "QMoE"))
    return bool(first) and first[0].dim_param in ("B", "N") and not mixes_rows


@pytest.mark.parametrize("name", list(filter(has_rows, NAMES)))
def test_noise_after_an_op_takes_a_seed_per_row(name):
    model, feed, _ = ALL[name]
    proto = onnx.load_from_string(model)
    nodes = [
        *proto.graph.node,
        helper.make_node("Cast", proto.graph.node[0].output[:1], ["wide"], to=TensorProto.FLOAT),
        helper.make_node("RandomNormalLike", ["wide"], ["noise"]),
        helper.make_node("Add", ["wide", "noise"], ["out"]),
    ]
    session = tract_random.InferenceSession(replaced(proto, nodes).SerializeToString())
    seeds = list(range(len(next(iter(feed.values())))))
    (whole,) = session.run(None, feed, seed=seeds)
    plain, *_ = tract_random.InferenceSession(model).run(None, feed)
    (reversed_seeds,) = session.run(None, feed, seed=seeds[::-1])
    assert np.std(whole - plain) > 0.3
    assert np.allclose(whole - plain, (reversed_seeds - plain)[::-1], atol=1e-6 * abs(whole).max())
