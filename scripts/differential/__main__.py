"""Holds seeded random graphs against ONNX Runtime: python scripts/differential FIRST COUNT

Each graph has symbolic dimensions and runs at four shapes, among them lengths of 0 and 1: before
optimisation, after it, with the fast methods, and after NNEF. It needs
`pip install numpy onnx onnxruntime`, and `cargo build --release --example differential`.
"""

import argparse
import subprocess
import sys
import tempfile
from collections import Counter
from multiprocessing import Process, cpu_count
from multiprocessing.connection import wait
from pathlib import Path
from random import Random

import control
import numpy as np
import onnx
from graph import Graph, Value, as_model, session
from onnx import helper
from onnx.reference import ReferenceEvaluator

Arrays = dict[str, np.ndarray]
HELD, FAILED, DISPUTED = 0, 10, 11


def inputs(g: Graph) -> list[onnx.ValueInfoProto]:
    """Adds inputs to the graph. A third of the graphs meet an empty axis."""
    rng, least = g.rng, g.rng.choice([0, 1, 1])
    sizes = {symbol: [rng.randint(2, 5), rng.randint(1, 7), 1, least] for symbol in "ABC"}
    for lengths in sizes.values():
        rng.shuffle(lengths)
    infos = []
    for dtype in [np.float32, np.float32, rng.choice([np.int64, np.float32, bool])]:
        dims: list[int | str] = rng.choices(["A", "A", "B", "C", 1, 2, 3], k=rng.randint(1, 4))
        shapes = [[sizes[d][turn] if isinstance(d, str) else d for d in dims] for turn in range(4)]
        scale = 1 if dtype == np.float32 else 2
        arrays = [np.trunc(g.floats(*shape) * 4 * scale) / 4 for shape in shapes]
        arrays = [array > 0 if dtype is bool else array.astype(dtype) for array in arrays]
        g.values.append(Value(g.name(), arrays))
        infos.append(g.values[-1].info(dims))
    return infos


def generate(seed: int) -> tuple[onnx.ModelProto, Arrays]:
    """A model, and its inputs and outputs by turn. Odd seeds have control flow."""
    g = Graph(Random(seed), [])
    infos = inputs(g)
    g.grow(control.ALL_STEPS if seed % 2 else control.PLAIN_STEPS, g.rng.randint(3, 12))
    outputs = list(dict.fromkeys([g.values[-1], g.pick(), g.pick()]))
    graph = helper.make_graph(g.nodes, f"seed_{seed}", infos, [value.info() for value in outputs])
    values = [*g.values[: len(infos)], *outputs]
    arrays = {f"turn_{k}/{v.name}": turn for v in values for k, turn in enumerate(v.turns)}
    return as_model(graph), arrays


def is_disputed(model: onnx.ModelProto, arrays: Arrays) -> bool:
    """Whether ONNX Runtime refuses the whole graph, or ONNX's evaluator gives another result."""
    for turn in range(4):
        feed = {info.name: arrays[f"turn_{turn}/{info.name}"] for info in model.graph.input}
        try:
            expected = session(model).run(None, feed)
        except Exception:
            return True
        # The evaluator has faults of its own in control flow, and fails on many empty tensors.
        if any(attribute.HasField("g") for n in model.graph.node for attribute in n.attribute):
            continue
        try:
            with np.errstate(all="ignore"):
                second = ReferenceEvaluator(model).run(None, feed)
        except Exception:
            continue
        for a, b in zip(expected, second, strict=True):
            if a.shape != b.shape or not np.allclose(a, b, 1e-3, 1e-3):
                return True
    return False


def save(folder: Path, seed: int, model: onnx.ModelProto, arrays: Arrays) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    onnx.save(model, folder / f"seed_{seed}.onnx")
    np.savez_compressed(folder / f"seed_{seed}.npz", allow_pickle=False, **arrays)
    return folder / f"seed_{seed}.onnx"


def check(args: argparse.Namespace, seed: int) -> None:
    model, arrays = generate(seed)
    with tempfile.TemporaryDirectory() as folder:
        command = [args.checker, save(Path(folder), seed, model, arrays)]
        try:
            done = subprocess.run(command, capture_output=True, text=True, timeout=20, check=False)
            fault = done.returncode and f"{' '.join(done.stderr.split())} ({done.returncode})"
        except subprocess.TimeoutExpired:
            fault = "it hangs"
    if fault and is_disputed(model, arrays):
        sys.exit(DISPUTED)
    if args.keep and (fault or args.all):
        save(args.keep, seed, model, arrays)
    if fault:
        print(f"seed {seed}: {fault}", flush=True)
    sys.exit(FAILED if fault else HELD)


def check_all(args: argparse.Namespace) -> Counter[int | None]:
    """Each graph gets a process of its own, since ONNX Runtime crashes on some."""
    seeds = list(reversed(range(args.first, args.first + args.count)))
    running: list[Process] = []
    outcomes: Counter[int | None] = Counter()
    while seeds or running:
        while seeds and len(running) < cpu_count():
            running.append(Process(target=check, args=(args, seeds.pop())))
            running[-1].start()
        wait([process.sentinel for process in running])
        for process in [process for process in running if not process.is_alive()]:
            outcomes[process.exitcode] += 1
            running.remove(process)
    return outcomes


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int, help="the first seed")
    parser.add_argument("count", type=int, help="the number of graphs")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="save the graphs that fail")
    parser.add_argument("--all", action="store_true", help="save those that hold too")
    parser.add_argument("--checker", default="target/release/examples/differential")
    outcomes = check_all(parser.parse_args())
    held, failed, disputed = (outcomes.pop(kind, 0) for kind in (HELD, FAILED, DISPUTED))
    print(f"{held} held, {failed} failed, {disputed} disputed, {outcomes.total()} not generated")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
