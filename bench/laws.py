"""Times distributions beside NumPy's own: python bench/laws.py [NAME...]

Each call makes about 2^20 values in a new array, on one thread, through the Python package. Calls
alternate, and the best counts. The exit status is 1 if a law is less than twice as fast as NumPy's.
"""

import os
import sys
import time
from typing import Any

# NumPy's multivariate normal is a matrix product, which would take every core.
os.environ.update(OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1", OMP_NUM_THREADS="1")

import numpy as np  # noqa: E402
import tract_random  # noqa: E402

SAMPLES = 1 << 20
ROUNDS = 7
TARGET = 2.0

_rng = np.random.default_rng(0)
_ONES = _rng.uniform(0.1, 0.9, SAMPLES)
_TENS = _rng.uniform(0.5, 20, SAMPLES)
_ITEMS = _rng.integers(50, 200, SAMPLES)
_ROOT = _rng.normal(size=(64, 64))

# A method, a label, its arguments, and the length of a vector.
CASES: list[tuple[str, str, tuple[Any, ...], int]] = [
    ("f", "4, 9", (4, 9), 1),
    ("f", "tensors", (_TENS, _TENS[::-1].copy()), 1),
    ("hypergeometric", "40, 60, 25", (40, 60, 25), 1),
    ("hypergeometric", "1e6, 1e6, 1e5", (10**6, 10**6, 10**5), 1),
    ("hypergeometric", "tensors", (_ITEMS, _ITEMS[::-1].copy(), 25), 1),
    ("laplace", "1, 2", (1, 2), 1),
    ("logistic", "1, 2", (1, 2), 1),
    ("logseries", "0.8", (0.8,), 1),
    ("logseries", "tensor", (_ONES,), 1),
    ("multinomial", "20 in 3", (20, [0.2, 0.3, 0.5]), 3),
    ("multinomial", "1000 in 64", (1000, np.full(64, 1 / 64)), 64),
    ("multivariate_hypergeometric", "6 of 3 colours", ([16, 8, 4], 6), 3),
    ("multivariate_hypergeometric", "1000 of 64 colours", ([100] * 64, 1000), 64),
    ("multivariate_normal", "2 components", ([1, -1], [[2, 0.9], [0.9, 1]]), 2),
    ("multivariate_normal", "64 components", (np.zeros(64), _ROOT @ _ROOT.T), 64),
    ("negative_binomial", "3.5, 0.3", (3.5, 0.3), 1),
    ("negative_binomial", "tensors", (_TENS, _ONES), 1),
    ("noncentral_chisquare", "3, 20", (3, 20), 1),
    ("noncentral_chisquare", "0.5, 20", (0.5, 20), 1),
    ("noncentral_f", "3, 20, 4", (3, 20, 4), 1),
    ("power", "4", (4,), 1),
    ("rayleigh", "2", (2,), 1),
    ("vonmises", "3, 2", (3, 2), 1),
    ("vonmises", "tensors", (_ONES, _TENS), 1),
    ("wald", "3, 2", (3, 2), 1),
    ("zipf", "2.5", (2.5,), 1),
]


def nanoseconds(name: str, arguments: tuple[Any, ...], length: int) -> list[float]:
    """The best time per value: ours, then NumPy's."""
    methods = [
        getattr(rng, name) for rng in (tract_random.default_rng(1), np.random.default_rng(1))
    ]
    best = [np.inf, np.inf]
    for _ in range(ROUNDS):
        for side, method in enumerate(methods):
            start = time.perf_counter_ns()
            method(*arguments, size=SAMPLES // length)
            best[side] = min(best[side], (time.perf_counter_ns() - start) / SAMPLES)
    return best


def main() -> int:
    """Print a Markdown table, and how many cases met the target."""
    print("| ns per value | Parameters | NumPy | Ours | Ratio |\n|---|---|---|---|---|")
    ratios = []
    for name, label, arguments, length in CASES:
        if name in sys.argv[1:] or len(sys.argv) == 1:
            ours, theirs = nanoseconds(name, arguments, length)
            ratios.append(theirs / ours)
            print(f"| `{name}` | {label} | {theirs:.1f} | {ours:.1f} | {ratios[-1]:.1f}x |")
    met = sum(ratio >= TARGET for ratio in ratios)
    print(f"{met} of {len(ratios)} targets met")
    return int(met < len(ratios))


if __name__ == "__main__":
    sys.exit(main())
