"""Writes shipped/quantised.onnx with its external data, for the tests on Arm and in wasm.

Given x = [0], its output has the largest error of each quantised kernel against ONNX Runtime.
"""

from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
from onnx import numpy_helper

HEADER = '<ir_version: 10, opset_import: ["": 21, "com.microsoft": 1]>'
KERNELS = """
    image = Add(pixels, x)
    bytes = Cast<to = 2>(image)
    sums0 = MatMulInteger(bytes, matrix, zero, zeros)
    y0 = Cast<to = 1>(sums0)
    sums1 = ConvInteger<pads = [1, 1, 1, 1]>(bytes, filters, zero, zero)
    y1 = Cast<to = 1>(sums1)
    y2 = com.microsoft.MatMulNBits<K = 32, N = 19, block_size = 32>(image, blocks, scales)
    y3 = com.microsoft.MatMulNBits<K = 32, N = 19, block_size = 32, accuracy_level = 4>(
        image, blocks, scales)
"""


def model(outputs: str, nodes: str, constants: dict[str, np.ndarray]) -> onnx.ModelProto:
    proto = onnx.parser.parse_model(f"{HEADER} quantised (float[1] x) => ({outputs}) {{{nodes}}}")
    proto.graph.initializer.extend(numpy_helper.from_array(v, k) for k, v in constants.items())
    return proto


def main() -> None:
    rng = np.random.default_rng(0)
    # Each row holds 127, so that rounding it to bytes changes nothing.
    pixels = rng.integers(0, 128, (1, 3, 3, 32)).astype(np.float32)
    pixels[..., 0] = 127
    shapes = {"matrix": (32, 19), "zeros": (19,), "filters": (5, 3, 3, 3), "blocks": (19, 1, 16)}
    constants = {name: rng.integers(0, 256, shape, np.uint8) for name, shape in shapes.items()}
    constants |= {"pixels": pixels, "zero": np.array(77, np.uint8)}
    constants["scales"] = rng.uniform(0.001, 0.002, 19).astype(np.float32)
    plain = model(", ".join(f"float[A,B,C,D] y{k}" for k in range(4)), KERNELS, constants)
    session = ort.InferenceSession(plain.SerializeToString())
    nodes = KERNELS
    for k, right in enumerate(session.run(None, {"x": np.zeros(1, np.float32)})):
        constants[f"right{k}"] = right
        nodes += f"d{k} = Sub(y{k}, right{k})  a{k} = Abs(d{k})  e{k} = ReduceMax(a{k})\n"
    nodes += "all = Concat<axis = 3>(e0, e1, e2, e3)  errors = Flatten(all)"
    folder = Path(__file__).with_name("shipped")
    folder.mkdir(exist_ok=True)
    (folder / "quantised.data").unlink(missing_ok=True)
    checked = model("float[1,4] errors", nodes, constants)
    onnx.save(
        checked, folder / "quantised.onnx", save_as_external_data=True, location="quantised.data"
    )


if __name__ == "__main__":
    main()
