"""Print the table of docs/speed.md and draw its chart, from benchmark JSON lines on stdin.

Usage: python bench/chart.py docs/speed.svg < lines.json
"""

import csv
import json
import sys
from collections import defaultdict
from pathlib import Path

import matplotlib.pyplot as plt

GROUPS = {
    "philox": "#1f5fa8",
    "xoshiro": "#6fb0e8",
    "best library": "#d9822b",
    "oneMKL": "#8a8a8a",
}


def group_of(peer: str) -> str:
    """Our generator's name, or the kind of peer."""
    if peer.startswith("tract-random/"):
        return peer.removeprefix("tract-random/")
    return "oneMKL" if peer.startswith("mkl") else "best library"


def ratio(theirs: float, ours: float, target: str) -> str:
    """A speed-up beside its target, in bold if it falls short."""
    if not target:
        return ""
    text = f"{theirs / ours:.2f} ({target})"
    return text if theirs / ours >= float(target) else f"**{text}**"


def main() -> None:
    best: dict[str, dict[str, float]] = defaultdict(dict)
    for row in map(json.loads, (line for line in sys.stdin if line.startswith("{"))):
        times, group = best[row["case"]], group_of(row["peer"])
        times[group] = min(times.get(group, float("inf")), row["ns_per_sample"])

    targets = list(csv.DictReader(Path(__file__).with_name("targets.csv").read_text().splitlines()))
    print("| Case |", " | ".join(GROUPS), "| philox over library | our best over oneMKL |")
    print("|---" + "|--:" * 6 + "|")
    for target in targets:
        times = best[target["case"]]
        fastest = min(times["philox"], times["xoshiro"])
        cells = [f"{times[group]:.2f}" if group in times else "" for group in GROUPS]
        cells.append(ratio(times["best library"], times["philox"], target["default_over_others"]))
        cells.append(ratio(times.get("oneMKL", 0), fastest, target["fastest_over_mkl"]))
        print(f"| {target['case']} |", " | ".join(cells), "|")

    cases = [target["case"] for target in targets]
    plt.rcParams["svg.fonttype"] = "none"
    figure, axes = plt.subplots(figsize=(8, 8), layout="constrained")
    for offset, (group, colour) in enumerate(GROUPS.items()):
        rows = [row for row, case in enumerate(cases) if group in best[case]]
        widths = [best[cases[row]][group] for row in rows]
        axes.barh(
            [row + (offset - 1.5) / 5 for row in rows], widths, 0.2, color=colour, label=group
        )
    axes.set_yticks(range(len(cases)), cases)
    axes.set(xscale="log", xlabel="ns per sample; shorter is faster", ylim=(len(cases) - 0.5, -0.5))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.legend()
    figure.savefig(sys.argv[1])


if __name__ == "__main__":
    main()
