#!/usr/bin/env python3
"""Our samplers beside rand_distr's on wasm and on aarch64, as Markdown tables: python measure.py

wasm is timed under Node, with and without SIMD. On aarch64, QEMU counts the instructions that
run. It needs what .ci/portability installs, with that toolchain first on PATH.
"""

import json
import os
import re
import subprocess
from collections import Counter
from pathlib import Path

HERE = Path(__file__).resolve().parent
TARGET = HERE.parents[1] / "target/cross"
CASES = """uniform_f32 uniform_f64 normal_f32 normal_f64 exponential_f32 integer_i32 bernoulli
gamma_f32 beta_f32 poisson_100 gamma_tensor_f32 poisson_tensor""".split()
PEERS = ["philox", "xoshiro", "rand_distr"]
COUNTED_SAMPLES = 8192
SCALAR_FLOAT = re.compile(r"\s(f(add|sub|mul|div|sqrt|n?m(add|sub))|[su]cvtf)\s+[sd]\d")

# The time of one call is the difference between many and none, which leaves out the set-up.
TIMER = """
const [file, cases, peers] = process.argv.slice(1), samples = 1 << 16, calls = 16;
const module = new WebAssembly.Module(require("fs").readFileSync(file));
const { run } = new WebAssembly.Instance(module).exports;
const best = (...given) => Math.min(...Array.from({ length: 12 }, () => {
    const start = performance.now();
    run(...given);
    return performance.now() - start;
}));
const each = (count, work) => Array.from({ length: count }, (_, index) => work(index));
console.log(JSON.stringify(each(cases, (law) => each(peers, (peer) =>
    (best(law, peer, samples, calls) - best(law, peer, samples, 0)) * 1e6 / (samples * calls)))));
"""


def build(target: str, flags: str) -> Path:
    environment = {
        "RUSTFLAGS": flags,
        "CARGO_TARGET_DIR": str(TARGET),
        "CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_LINKER": "cc",
    }
    command = ["cargo", "build", "-q", "--locked", "--release", "--target", target]
    subprocess.run(command, cwd=HERE, env=os.environ | environment, check=True)
    return TARGET / target / "release/cross"


def wasm_times(simd: bool) -> list[list[float]]:
    flags = f"-C target-feature={'+' if simd else '-'}simd128 -C link-arg=--export=run"
    program = build("wasm32-unknown-unknown", flags).with_suffix(".wasm")
    arguments = [str(program), str(len(CASES)), str(len(PEERS))]
    return json.loads(subprocess.check_output(["node", "--no-liftoff", "-e", TIMER, *arguments]))


def executed(program: Path, case: int, peer: int, calls: int) -> Counter[str]:
    """The numbers of all instructions that run, and of those that compute on a single float."""
    qemu = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", "-d", "in_asm,exec,nochain"]
    arguments = map(str, (program, case, peer, COUNTED_SAMPLES, calls))
    log = subprocess.run([*qemu, *arguments], capture_output=True, text=True, check=True).stderr
    runs = Counter(int(at, 16) for at in re.findall(r"^Trace .*?\[\w+/(\w+)/", log, re.M))
    total: Counter[str] = Counter()
    for block in re.findall(r"^IN:.*\n((?:0x.*\n)+)", log, re.M):
        times = runs.pop(int(block.partition(":")[0], 16), 0)
        total["all"] += times * block.count("\n")
        total["scalar"] += times * len(SCALAR_FLOAT.findall(block))
    return total


def aarch64_counts() -> list[list[float]]:
    program = build("aarch64-unknown-linux-gnu", "-C linker=aarch64-linux-gnu-gcc")
    rows = []
    for case in range(len(CASES)):
        counts = [
            executed(program, case, peer, 2) - executed(program, case, peer, 1)
            for peer in range(len(PEERS))
        ]
        row = [count["all"] for count in counts] + [counts[0]["scalar"]]
        rows.append([count / COUNTED_SAMPLES for count in row])
    return rows


def show(columns: list[str], rows: list[list[float]]) -> None:
    print(f"| Case | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
    for case, row in zip(CASES, rows, strict=True):
        print(f"| {case} | {' | '.join(f'{value:.1f}' for value in row)} |")
    print()


if __name__ == "__main__":
    both = [a + b for a, b in zip(wasm_times(True), wasm_times(False), strict=True)]
    show([f"{peer}, SIMD" for peer in PEERS] + PEERS, both)
    show([*PEERS, "philox: scalar float"], aarch64_counts())
