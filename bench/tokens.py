#!/usr/bin/env python3
"""The whole token sampler beside llama.cpp's chain with the same stages, in ns per logit.

micromamba create -p DIR -c conda-forge 'llama.cpp=*=cpu*'
python bench/tokens.py DIR/lib/libllama.so
"""

import ctypes as c
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import tract_random
from models import best_ms

VOCABULARY = 131072
# top_k (0 is off), top_p, min_p
CASES = [(40, 0.95, 0.05), (0, 0.9, 0.0), (0, 1.0, 0.05)]
PENALTIES: dict[str, Any] = {
    "repetition_penalty": 1.1,
    "frequency_penalty": 0.1,
    "presence_penalty": 0.1,
}


class Candidates(c.Structure):
    _fields_ = [
        ("data", c.c_void_p),
        ("size", c.c_size_t),
        ("selected", c.c_int64),
        ("sorted", c.c_bool),
    ]


def llama(
    logits: np.ndarray, history: np.ndarray, k: int, p: float, min_p: float
) -> Callable[[], object]:
    """Its own loop that fills the candidates is a copy here."""
    library, one, f = c.CDLL(sys.argv[1]), c.c_size_t(1), c.c_float
    chain: dict[str, list[object]] = {
        "penalties": [len(history), *map(f, PENALTIES.values())],
        "top_k": [k],
        "top_p": [f(p), one],
        "min_p": [f(min_p), one],
        "temp": [f(0.8)],
        "dist": [1],
    }
    stages = []
    for name, arguments in chain.items():
        make = getattr(library, f"llama_sampler_init_{name}")
        make.restype = c.c_void_p
        stages.append(c.c_void_p(make(*arguments)))
    for token in history.tolist():
        library.llama_sampler_accept(stages[0], token)
    fresh = np.zeros((len(logits), 3), "i4")
    fresh[:, 0], fresh[:, 1] = np.arange(len(logits)), logits.view("i4")
    work = fresh.copy()

    def run() -> None:
        np.copyto(work, fresh)
        candidates = Candidates(work.ctypes.data, len(logits), -1, False)
        for stage in stages:
            library.llama_sampler_apply(stage, c.byref(candidates))
        assert candidates.selected >= 0

    return run


def main() -> None:
    rng = np.random.default_rng(1)
    logits, history = 3 * rng.standard_normal(VOCABULARY, "f4"), rng.integers(0, VOCABULARY, 1000)
    ours = partial(
        tract_random.sample_tokens,
        logits[None],
        seed=1,
        temperature=0.8,
        history=[history],
        **PENALTIES,
    )
    print("| top-k, top-p, min-p | Ours | llama.cpp | Speed-up |\n|---|--:|--:|--:|")
    for k, p, min_p in CASES:
        calls = partial(ours, top_k=k, top_p=p, min_p=min_p), llama(logits, history, k, p, min_p)
        own, theirs = (best_ms(call, 1) * 1e6 / VOCABULARY for call in calls)
        print(f"| {k}, {p}, {min_p} | {own:.2f} | {theirs:.1f} | {theirs / own:.1f} |")


if __name__ == "__main__":
    main()
