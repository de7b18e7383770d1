"""Writes faults/NAME.onnx for each graph in faults/*.toml, and NAME.npz with its inputs and ONNX
Runtime's outputs. It needs `pip install numpy onnx onnxruntime`.

A case has a `graph` in ONNX's text form, an `opset` unless that is 18, and `turns`. A turn gives
the symbols their lengths, and may give inputs their values; the other inputs are random.
"""

import tomllib
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx.parser
import onnxruntime

FOLDER = Path(__file__).parent / "faults"


def input_array(
    info: onnx.ValueInfoProto, turn: dict[str, Any], rng: np.random.Generator
) -> np.ndarray:
    tensor = info.type.tensor_type
    dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
    if info.name in turn:
        return np.array(turn[info.name], dtype)
    shape = [turn[dim.dim_param] if dim.dim_param else dim.dim_value for dim in tensor.shape.dim]
    values = rng.uniform(-2, 2, shape)
    return np.array(values > 0 if dtype == np.bool_ else values, dtype)


def write(name: str, case: dict[str, Any]) -> None:
    header = f'<ir_version: 9, opset_import: ["": {case.get("opset", 18)}, "local": 1]>'
    model = onnx.parser.parse_model(f"{header} {name} {case['graph']}")
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    rng, names = np.random.default_rng(0), [info.name for info in model.graph.output]
    arrays: dict[str, np.ndarray] = {}
    for number, turn in enumerate(case.get("turns", [{}])):
        values = {info.name: input_array(info, turn, rng) for info in model.graph.input}
        values |= zip(names, session.run(None, values), strict=True)
        arrays |= {f"turn_{number}/{key}": value for key, value in values.items()}
    onnx.save(model, FOLDER / f"{name}.onnx")
    np.savez_compressed(FOLDER / f"{name}.npz", allow_pickle=False, **arrays)


if __name__ == "__main__":
    for path in sorted(FOLDER.glob("*.toml")):
        for name, case in tomllib.loads(path.read_text()).items():
            write(name, case)
