"""Holds our reading of standard NNEF to Khronos' own: python scripts/differential/khronos.py

Khronos' converter writes each layer of layers.py, and each of ONNX's node tests that it can, as
NNEF. Its interpreter then gives the values. It needs `pip install nnef nnef_tools`, and PyTorch.
"""

import argparse
import contextlib
import io
import sys
import tempfile
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from random import Random

import nnef
import numpy as np
import onnx
import tract_random
from cases import Case, finish, node_test, node_tests
from graph import Graph, Value
from layers import LAYERS, C, w
from nnef_tools.conversion.onnx_to_nnef import Converter
from nnef_tools.interpreter.pytorch import Interpreter
from nnef_tools.io.nnef import Writer
from nnef_tools.io.onnx import Reader
from nnef_tools.optimization.onnx_optimizer import Optimizer


def layer(name: str) -> Case:
    g = Graph(Random(0), [])
    g.values.append(x := Value(g.name(), [4 * w(g, 2, C, 8, 6)], exact=False))
    return finish(g, name, [x.info([2, C, 8, 6])], g.keep(LAYERS[name](g, x)))


def cases() -> Iterator[Callable[[], Case]]:
    yield from (partial(layer, name) for name in LAYERS)
    yield from (partial(node_test, number) for number in range(len(node_tests())))


def convert(model: onnx.ModelProto, folder: Path) -> Path:
    onnx.save(model, folder / "model.onnx")
    converter, graph = Converter(), Reader(simplify=False)(str(folder / "model.onnx"))
    graph = Optimizer()(graph, only_required=True)
    graph.sort()
    fragments, needs = converter.defined_operations(), converter.defined_operation_dependencies()
    write = Writer(fragments=fragments, fragment_dependencies=needs)
    write(converter(graph), str(folder / "model.nnef"))
    return folder / "model.nnef"


def judge(make: Callable[[], Case], folder: Path) -> str:
    """A fault, or "agrees", or "unwritten" if the tools fail, or "misread" if they are wrong."""
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            model, arrays = make()
            path = convert(model, folder)
            inputs = [arrays[f"turn_0/{info.name}"] for info in model.graph.input]
            sources = [arrays[f"turn_0/{info.name}"] for info in model.graph.output]
            graph = nnef.parse_file(str(path / "graph.nnef"))
            feed = dict(zip(graph.inputs, inputs, strict=True))
            feed = {name: x.astype("f4") if x.dtype.kind == "f" else x for name, x in feed.items()}
            own = list(Converter().defined_operations())
            expected = list(Interpreter(str(path), decomposed=own)(list(feed.values())).values())
    except Exception:
        return "unwritten"

    def agree(first: list[np.ndarray], second: list[np.ndarray]) -> bool:
        return len(first) == len(second) and all(
            a.shape == b.shape and np.allclose(a, b, 1e-3, 1e-4, equal_nan=True)
            for a, b in zip(first, second, strict=True)
        )

    try:
        tract_random.convert(path, folder / "again.nnef.tar")
        for source, optimize in ((path, True), (path, False), (folder / "again.nnef.tar", True)):
            ours = tract_random.InferenceSession(source, optimize=optimize).run(None, feed)
            if not agree(ours, expected):
                # Where we give the ONNX model's values, it is the interpreter that is wrong.
                return "misread" if agree(ours, sources) else f"{model.graph.name}: other values"
    except (ValueError, RuntimeError) as error:
        return f"{model.graph.name}: {error}"
    return "agrees"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--every", type=int, default=1, help="take one case in this many")
    warnings.simplefilter("ignore")
    verdicts: Counter[str] = Counter()
    for make in list(cases())[:: parser.parse_args().every]:
        with tempfile.TemporaryDirectory() as folder:
            verdicts[judge(make, Path(folder))] += 1
    agreed, misread, _ = (verdicts.pop(name, 0) for name in ("agrees", "misread", "unwritten"))
    print(*verdicts, sep="\n")
    print(f"{agreed} agree, {misread} agree with ONNX alone, {verdicts.total()} fail")
    return int(bool(verdicts) or not agreed)


if __name__ == "__main__":
    sys.exit(main())
