"""Weights that lie in files of their own."""

import numpy as np
import onnx
import pytest
import tract_random
from conftest import model
from onnx import numpy_helper

A, B = np.float32([1, 2, 3]), np.float32([10, 20, 30])
DATA = A.tobytes() + B.tobytes() + b"more"


def external(location="weights.bin", offset="12"):
    """A model of `x * a + b`, whose `a` has no offset and whose `b` has no length."""
    text = "g (float[3] x) => (float[3] y) { p = Mul(x, a)  y = Add(p, b) }"
    proto = onnx.load_from_string(model(text))
    for name, entries in [("a", {"length": "12"}), ("b", {"offset": offset})]:
        tensor = numpy_helper.from_array(A, name)
        tensor.ClearField("raw_data")
        tensor.data_location = tensor.EXTERNAL
        for key, value in (entries | {"location": location}).items():
            tensor.external_data.add(key=key, value=value)
        proto.graph.initializer.append(tensor)
    return proto.SerializeToString()


def assert_runs(source, **options):
    (y,) = tract_random.InferenceSession(source, **options).run(None, {"x": A})
    assert np.array_equal(y, A * A + B)


def test_it_lies_beside_the_model_or_is_given_as_bytes(tmp_path):
    (tmp_path / "model.onnx").write_bytes(external())
    (tmp_path / "weights.bin").write_bytes(DATA)
    assert_runs(tmp_path / "model.onnx")
    assert_runs(external("./weights.bin"), external_data={"weights.bin": memoryview(DATA)})
    tract_random.convert(external(), tmp_path / "m.nnef.tar", external_data={"weights.bin": DATA})
    assert_runs(tmp_path / "m.nnef.tar")


def test_links_into_one_folder_of_blobs_are_followed_and_no_others(tmp_path):
    for folder in ("snapshot", "blobs", "blobs/below"):
        (tmp_path / folder).mkdir()
    (tmp_path / "blobs/1").write_bytes(external())
    (path := tmp_path / "snapshot/model.onnx").symlink_to("../blobs/1")
    link = tmp_path / "snapshot/weights.bin"
    for target in ("private", "blobs/below/2", "blobs/2"):
        (tmp_path / target).write_bytes(DATA)
        link.unlink(missing_ok=True)
        link.symlink_to(f"../{target}")
        if target != "blobs/2":
            with pytest.raises(ValueError, match="outside the model's folder"):
                tract_random.InferenceSession(path)
    assert_runs(path)
    for location in ("../private", str(tmp_path / "private")):
        (other := tmp_path / "snapshot/other.onnx").write_bytes(external(location))
        with pytest.raises(ValueError, match="outside the model's folder"):
            tract_random.InferenceSession(other)


@pytest.mark.parametrize(
    ("offset", "files", "cause"),
    [
        ("12", {}, "is not given"),
        ("20", {"weights.bin": DATA}, "too few for 12 from the offset 20"),
        ("-1", {"weights.bin": DATA}, "its offset is"),
    ],
)
def test_data_that_cannot_be_read_names_the_tensor(offset, files, cause):
    with pytest.raises(ValueError, match=f"the tensor .*{cause}"):
        tract_random.InferenceSession(external(offset=offset), external_data=files)


def test_a_constant_of_a_function_may_be_external():
    text = """g (float[3] x) => (float[3] y) { y = local.shifted(x) }
        <domain: "local", opset_import: ["": 18]>
        shifted (x) => (y) { b = Constant<value = float {0}>()  p = Mul(x, x)  y = Add(p, b) }"""
    proto, stored = onnx.load_from_string(model(text)), onnx.load_from_string(external())
    proto.functions[0].node[0].attribute[0].t.CopyFrom(stored.graph.initializer[1])
    assert_runs(proto.SerializeToString(), external_data={"weights.bin": DATA})
