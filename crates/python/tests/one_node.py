"""Makes models of one node, and holds them to ONNX Runtime in every way to run them."""

from dataclasses import dataclass

import numpy as np
import onnx
import onnxruntime as ort
import tract_random
from onnx import TensorProto, helper, numpy_helper

F32, F16, U8, I8, I32 = np.float32, np.float16, np.uint8, np.int8, np.int32
rng = np.random.default_rng(0)
CASES = {}


@dataclass
class Fed:
    """An input of the model, with the names of its open axes. Any other array is a constant."""

    array: np.ndarray
    names: str = ""


def w(*shape, dtype=F32):
    return rng.standard_normal(shape).astype(dtype)


def q(dtype, *shape):
    """Signed bytes stay small, since ONNX Runtime's products saturate on AVX2."""
    return rng.integers(*((0, 256) if dtype == U8 else (-63, 64)), shape).astype(dtype)


def steps(*shape):
    return rng.uniform(0.01, 0.03, shape).astype(F32)


def case(op, *inputs, outputs="y", tolerance=1e-4, **attributes):
    """Adds a model of one node. An op with a leading dot is standard, and a `-` is no output."""
    feed, infos, constants, names = {}, [], [], []
    for slot, given in enumerate(inputs):
        names.append("" if given is None else f"in{slot}")
        if isinstance(given, Fed):
            feed[names[-1]] = array = np.asarray(given.array)
            dims = [*given.names, *array.shape[len(given.names) :]]
            dims = [array.shape[axis] if dim == "_" else dim for axis, dim in enumerate(dims)]
            kind = helper.np_dtype_to_tensor_dtype(array.dtype)
            infos.append(helper.make_tensor_value_info(names[-1], kind, dims))
        elif isinstance(given, TensorProto):
            constants.append(TensorProto())
            constants[-1].CopyFrom(given)
            constants[-1].name = names[-1]
        elif given is not None:
            constants.append(numpy_helper.from_array(np.asarray(given), names[-1]))
    results = [name.strip("-") for name in outputs]
    domain = "" if op[0] == "." else "com.microsoft"
    node = helper.make_node(op.strip("."), names, results, "it", domain=domain, **attributes)
    wanted = [onnx.ValueInfoProto(name=name) for name in results if name]
    graph = helper.make_graph([node], "g", infos, wanted, constants)
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    proto = helper.make_model(graph, opset_imports=opsets, ir_version=10)
    number = sum(name.startswith(op.strip(".") + "-") for name in CASES)
    CASES[f"{op.strip('.')}-{number}"] = proto.SerializeToString(), feed, tolerance


def made(*arguments, **attributes):
    case(*arguments, **attributes)
    return CASES.popitem()[1][:2]


def collected(*adders):
    """The cases that these functions add, which are the same whichever tests ran before."""
    rng.bit_generator.state = np.random.default_rng(0).bit_generator.state
    CASES.clear()
    for add_cases in adders:
        add_cases()
    return dict(CASES)


def assert_agrees(got, expected, tolerance):
    assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
    errors = abs(got.astype(float) - expected.astype(float))
    if got.dtype in (U8, I8):
        # A tie may be rounded the other way.
        assert errors.max() <= 1 and errors.mean() < 0.05
    else:
        assert errors.max() <= (got.dtype.kind == "f") * tolerance * abs(expected).max()


def assert_gives(model, feed, expected, tolerance, folder):
    tract_random.convert(model, stored := folder / "model.nnef.tar")
    for source, optimize in [(model, True), (model, False), (stored, True)]:
        outputs = tract_random.InferenceSession(source, optimize=optimize).run(None, feed)
        for got, right in zip(outputs, expected, strict=True):
            assert_agrees(got, right, tolerance)


def by_onnx_runtime(model, feed):
    # On several threads ONNX Runtime's LSTM rounds each thread's rows by themselves.
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    return ort.InferenceSession(model, options).run(None, feed)
