"""Holds models against ONNX Runtime: python scripts/differential FIRST COUNT [--kind KIND]

The kinds are seeded random `graphs`, which run at four shapes with lengths of 0 and 1 among them,
`pairs` of common layers, and the `standard`'s own node tests. Each model runs in every way:
unoptimised, in tract's own plan, in ours, and after NNEF. It needs
`pip install numpy onnx onnxruntime`, and `cargo build --release --workspace --examples`.
"""

import argparse
import subprocess
import sys
import tempfile
from collections import Counter
from multiprocessing import Process, cpu_count
from multiprocessing.connection import wait
from pathlib import Path

import numpy as np
import onnx
from cases import KINDS, Arrays, node_tests, pairs
from graph import session
from onnx.reference import ReferenceEvaluator

HELD, FAILED, DISPUTED, REFUSED, UNFIT = 0, 10, 11, 12, 13
# The standard's tests hold ops and types that we lack, and lists that must be constant here.
MOST_REFUSED = 0.15


def is_disputed(model: onnx.ModelProto, arrays: Arrays) -> bool:
    """Whether ONNX Runtime refuses the whole graph, or ONNX's evaluator gives another result."""
    for turn in range(len({key.split("/")[0] for key in arrays})):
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


def save(folder: Path, model: onnx.ModelProto, arrays: Arrays) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    onnx.save(model, folder / f"{model.graph.name}.onnx")
    np.savez_compressed(folder / f"{model.graph.name}.npz", allow_pickle=False, **arrays)
    return folder / f"{model.graph.name}.onnx"


def check(args: argparse.Namespace, seed: int) -> None:
    try:
        model, arrays = KINDS[args.kind][0](seed)
    except Exception:
        sys.exit(UNFIT)
    with tempfile.TemporaryDirectory() as folder:
        command = [args.checker, save(Path(folder), model, arrays)]
        try:
            done = subprocess.run(command, capture_output=True, text=True, timeout=20, check=False)
            fault = done.returncode and f"{' '.join(done.stderr.split())} ({done.returncode})"
        except subprocess.TimeoutExpired:
            fault = "it hangs"
    is_refused = fault and "cannot read" in fault and "NNEF" not in fault
    if is_refused and args.kind == "standard" and not args.only:
        sys.exit(REFUSED)
    if fault and args.kind != "standard" and is_disputed(model, arrays):
        sys.exit(DISPUTED)
    if args.keep and (fault or args.all):
        save(args.keep, model, arrays)
    if fault:
        print(f"{seed} ({model.graph.name}): {fault}", flush=True)
    sys.exit(FAILED if fault else HELD)


def check_all(args: argparse.Namespace) -> Counter[int | None]:
    """Each graph gets a process of its own, since ONNX Runtime crashes on some."""
    seeds = list(reversed(range(args.first, min(args.first + args.count, KINDS[args.kind][1]()))))
    if args.only and args.kind == "standard":
        seeds = [seed for seed in seeds if args.only in node_tests()[seed][0].name]
    if args.only and args.kind == "pairs":
        seeds = [seed for seed in seeds if any(args.only in name for name in pairs()[seed][:2])]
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
    parser.add_argument("first", type=int, help="the number of the first case")
    parser.add_argument("count", type=int, help="the most cases to run")
    parser.add_argument("--kind", choices=KINDS, default="graphs")
    parser.add_argument(
        "--only", metavar="TEXT", help="run the pairs or tests with this in their name"
    )
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="save the graphs that fail")
    parser.add_argument("--all", action="store_true", help="save those that hold too")
    parser.add_argument(
        "--checker",
        default="target/release/examples/differential",
        help="the example, if it is built elsewhere",
    )
    outcomes = check_all(parser.parse_args())
    kinds = (HELD, FAILED, DISPUTED, REFUSED)
    held, failed, disputed, refused = (outcomes.pop(kind, 0) for kind in kinds)
    print(
        f"{held} held, {failed} failed, {disputed} disputed, {refused} refused, "
        f"{outcomes.total()} not generated"
    )
    return int(failed > 0 or held == 0 or refused > MOST_REFUSED * (held + refused))


if __name__ == "__main__":
    sys.exit(main())
