#!/usr/bin/env python3
"""Read benchmark JSON lines on stdin and print our speed-ups beside targets.csv.

    (cargo bench -q --workspace --bench speed; python peers.py) | python compare.py

A line is {"case", "peer", "ns_per_sample"}; ours are the peers "tract-random/GENERATOR". Where a
pair occurs more than once the best time counts, so repeat both commands on a noisy machine.

targets.csv gives two ratios: our default generator over the fastest of rand_distr, NumPy, PyTorch
and ONNX Runtime, and our fastest generator over oneMKL's fastest generator and method.
"""

import csv
import json
import sys
from collections import defaultdict
from pathlib import Path

OURS = "tract-random/"


def main() -> int:
    times: dict[str, list[tuple[float, str]]] = defaultdict(list)
    for line in sys.stdin:
        if line.startswith("{"):
            row = json.loads(line)
            times[row["case"]].append((row["ns_per_sample"], row["peer"]))

    met, short = 0, []
    for target in csv.DictReader(Path(__file__).with_name("targets.csv").read_text().splitlines()):
        case, rows = target["case"], times[target["case"]]
        default = [r for r in rows if r[1] == OURS + "philox"]
        fastest = [r for r in rows if r[1].startswith(OURS)]
        others = [r for r in rows if not r[1].startswith((OURS, "mkl"))]
        mkl = [r for r in rows if r[1].startswith("mkl")]
        for column, ours, theirs in (
            ("default_over_others", default, others),
            ("fastest_over_mkl", fastest, mkl),
        ):
            if not target[column]:
                continue
            if not (ours and theirs):
                short.append(f"{case} {column} unmeasured")
                continue
            (our_ns, we), (their_ns, they) = min(ours), min(theirs)
            ratio = their_ns / our_ns
            print(
                f"{case:17} {we:21}{our_ns:6.2f} ns  {they:17}{their_ns:7.2f} ns "
                f"{ratio:6.2f}x  target {target[column]}x"
            )
            if ratio >= float(target[column]):
                met += 1
            else:
                short.append(f"{case} {ratio:.2f}x over {they}")
    print(
        f"{met} of {met + len(short)} targets met"
        + (f"; short: {', '.join(short)}" if short else "")
    )
    return int(bool(short))


if __name__ == "__main__":
    sys.exit(main())
