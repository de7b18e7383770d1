#!/usr/bin/env python3
"""Whole models in the Python package beside ONNX Runtime, as Markdown tables.

    pip install ./crates/python onnx onnxruntime huggingface_hub
    python bench/models.py

A time is the best of interleaved rounds, with a seed per request on our side.
"""

import multiprocessing
import resource
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

ENGINES = ["tract_random", "onnxruntime"]
HI_THERE = [1, 0, 20, 0, 120, 0, 14, 0, 74, 0, 3, 0, 41, 0, 120, 0, 61, 0, 88, 0, 10, 0, 2]
TOP_P_HEAD = """g (float[B,131072] x) => (int64[B,1] token)
  <int64[1] all = {131072}, int64 last = {1}, float p = {0.9}, float cut = {-1e9}> {
  sorted, order = TopK(x, all)  q = Softmax(sorted)  before = CumSum<exclusive = 1>(q, last)
  beyond = Greater(before, p)  kept = Where(beyond, cut, sorted)
  rank = Multinomial<dtype = 7>(kept)  token = GatherElements<axis = 1>(order, rank) }"""
NOISY_SUM = "g (float[N] x) => (float[N] y) { n = RandomNormalLike(x)  y = Add(x, n) }"
Feed = dict[str, Any]


def load(engine: str, model: Any, threads: int = 1) -> Callable[[Feed], object]:
    """The function that answers a request. The import is late, so that memory counts one engine."""
    module = __import__(engine)
    options = module.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    run = partial(module.InferenceSession(model, options).run, None)
    return partial(run, seed=1) if engine == "tract_random" else run


def best_ms(call: Callable[[], object], seconds: float) -> float:
    times, end = [], time.perf_counter() + seconds
    while (start := time.perf_counter()) < end:
        call()
        times.append(time.perf_counter() - start)
    return min(times) * 1e3


def speech(repeats: int) -> Feed:
    """Without noise on the durations, both engines make audio of one length."""
    ids = np.array([HI_THERE * repeats])
    scales = np.array([0.667, 1, 0], "f4")
    return {"input": ids, "input_lengths": np.array([ids.size]), "scales": scales}


def requests(voice: str) -> Iterator[tuple[str, Any, Feed]]:
    import onnx.parser

    yield "piper_short", voice, speech(1)
    yield "piper_long", voice, speech(10)
    for path in sorted(Path(__file__).with_name("models").glob("*.onnx")):
        yield path.stem, path, dict(np.load(path.with_suffix(".npz")))
    logits = 3 * np.random.default_rng(1).standard_normal((1, 131072), "f4")
    for name, text, x in (
        ("top_p_head", TOP_P_HEAD, logits),
        ("noisy_sum", NOISY_SUM, np.zeros(1 << 20, "f4")),
    ):
        model = onnx.parser.parse_model('<ir_version: 9, opset_import: ["": 18]>' + text)
        yield name, model.SerializeToString(), {"x": x}


def side_by_side(name: str, calls: list[Callable[[], object]]) -> None:
    ours, theirs = np.min([[best_ms(call, 0.3) for call in calls] for _ in range(5)], axis=0)
    print(f"| {name} | {ours:.3g} | {theirs:.3g} | {theirs / ours:.2f} |", flush=True)


def alone(engine: str, voice: str, threads: int, repeats: int) -> str:
    ms = best_ms(partial(load(engine, voice, threads), speech(repeats)), 5)
    return f"{ms:.0f} ms, {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10} MB"


def main() -> None:
    # A process inherits its parent's peak memory, so these start while this one is small.
    with multiprocessing.get_context("forkserver").Pool(1, maxtasksperchild=1) as pool:
        from huggingface_hub import hf_hub_download

        voice = hf_hub_download(
            "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
        )
        print("| Piper | Threads | Ours | ONNX Runtime |\n|---|--:|--:|--:|")
        for text, repeats in (("short", 1), ("long", 10)):
            for threads in (1, 2):
                cells = [pool.apply(alone, (engine, voice, threads, repeats)) for engine in ENGINES]
                print(f"| {text} | {threads} | {' | '.join(cells)} |", flush=True)

    print("\n| Case | Ours, ms | ONNX Runtime, ms | Speed-up |\n|---|--:|--:|--:|")
    side_by_side("piper_load", [partial(load, engine, voice) for engine in ENGINES])
    for name, model, feed in requests(voice):
        side_by_side(name, [partial(load(engine, model), feed) for engine in ENGINES])


if __name__ == "__main__":
    main()
