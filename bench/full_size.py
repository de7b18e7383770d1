#!/usr/bin/env python3
"""Full-size models beside ONNX Runtime, as a Markdown table.

    pip install ./crates/python onnx onnxruntime huggingface_hub
    python bench/full_size_models.py
    python bench/full_size.py [f32 | shipped | CASE...] [--threads N]

Each engine has a process of its own, so that the peak memory is its own, and the two take turns.
A time is the best of at least three. The last columns are ONNX Runtime's figure over ours.
"""

import argparse
import multiprocessing
import sys
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np
from full_size_models import model

Feed = dict[str, np.ndarray]
PATIENCE, ROUNDS = 60, 3
HI_THERE = [1, 0, 20, 0, 120, 0, 14, 0, 74, 0, 3, 0, 41, 0, 120, 0, 61, 0, 88, 0, 10, 0, 2]
PHONEMES = [
    0,
    81,
    83,
    16,
    53,
    65,
    156,
    102,
    53,
    16,
    44,
    123,
    156,
    43,
    135,
    56,
    16,
    48,
    156,
    69,
    158,
    53,
    61,
    4,
    0,
]


def normal(*shape: int) -> np.ndarray:
    return np.random.default_rng(shape).normal(0, 1, shape).astype("f4")


def piper() -> Feed:
    return {
        "input": np.array([HI_THERE * 5]),
        "input_lengths": np.array([5 * len(HI_THERE)]),
        "scales": np.array([0, 1, 0], "f4"),
    }


def kokoro() -> Feed:
    return {
        "input_ids": np.array([PHONEMES]),
        "style": np.load(model("kokoro_voice").with_name("style.npy")),
        "speed": np.ones(1, "f4"),
    }


def smol(new: int, past: int, batch: int = 1) -> Feed:
    feed = {
        "input_ids": np.random.default_rng(0).integers(100, 20000, (batch, new)),
        "attention_mask": np.ones((batch, past + new), "i8"),
    }
    feed["position_ids"] = np.tile(np.arange(past, past + new), (batch, 1))
    cache = np.load(model("smol_cache").with_name("cache.npz"))
    return feed | {name: cache[name][:, :, :past].repeat(batch, 0) for name in cache}


def step(channels: int) -> Feed:
    """The next sigma is tiny, and with it the noise, so that the engines can be compared."""
    numbers = {
        name: np.array([value], "f4")
        for name, value in {"t": 500, "sigma": 2, "sigma_next": 1e-5}.items()
    }
    return {
        "x": normal(1, channels, 32, 32),
        "label": np.array([3]),
        "text": normal(1, 77, 768),
        "z": normal(1, 4, 16, 16),
    } | numbers


def text(batch: int) -> Feed:
    ids = np.random.default_rng(0).integers(1000, 20000, (batch, 128))
    return {
        "input_ids": ids,
        "attention_mask": np.ones_like(ids),
        "token_type_ids": np.zeros_like(ids),
    }


@dataclass
class Case:
    group: str
    model: str
    feed: Callable[[], Feed]
    # None where noise or a rounded duration sets the outputs apart: then their sound counts.
    correlation: float | None


CASES = {
    "piper": Case("f32", "piper", piper, 0.9999),
    "kokoro": Case("f32", "kokoro", kokoro, None),
    "smol_prompt": Case("f32", "smol", partial(smol, 256, 0), 0.9999),
    "smol_token": Case("f32", "smol", partial(smol, 1, 32), 0.9999),
    "smol_late_token": Case("f32", "smol", partial(smol, 1, 1000), 0.9999),
    "smol_four_tokens": Case("f32", "smol", partial(smol, 1, 1000, 4), 0.9999),
    "unet": Case("f32", "unet", partial(step, 3), 0.9999),
    "dit": Case("f32", "dit", partial(step, 4), 0.9999),
    "distilbert_dropout": Case("f32", "distilbert_dropout", partial(text, 8), None),
    "piper_int8": Case("shipped", "piper_int8", piper, None),
    "piper_f16": Case("shipped", "piper_f16", piper, None),
    "kokoro_int8": Case("shipped", "kokoro_int8", kokoro, None),
    "minilm_int8": Case("shipped", "minilm_int8", partial(text, 1), 0.98),
    "smol_int8_token": Case("shipped", "smol_int8", partial(smol, 1, 32), 0.9),
    "smol_q4_prompt": Case("shipped", "smol_q4", partial(smol, 256, 0), 0.98),
    "smol_q4_token": Case("shipped", "smol_q4", partial(smol, 1, 32), 0.98),
    "dit_f16": Case("shipped", "dit_f16", partial(step, 4), 0.999),
    "smol_genai_prompt": Case("shipped", "smol_genai", partial(smol, 256, 0), 0.98),
    "smol_genai_token": Case("shipped", "smol_genai", partial(smol, 1, 1000), 0.98),
}


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def serve(engine: str, case: Case, threads: int, pipe: Connection) -> None:
    warnings.simplefilter("ignore")
    module = __import__(engine)
    options = module.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 4
    if engine == "onnxruntime":  # else it holds a core during our turn
        options.add_session_config_entry("session.force_spinning_stop", "1")
    try:
        seconds, session = timed(lambda: module.InferenceSession(str(model(case.model)), options))
        pipe.send(seconds)
        arrays = case.feed()
        feed = {info.name: arrays[info.name] for info in session.get_inputs()}
        while pipe.recv():
            seconds, outputs = timed(lambda: session.run(None, feed))
            peak = next(
                int(line.split()[1])
                for line in Path("/proc/self/status").open()
                if line.startswith("VmHWM")
            )
            pipe.send((seconds, peak, outputs[0].reshape(-1)[-500_000:], outputs[0].size))
    except Exception as error:
        pipe.send(RuntimeError(f"{engine}: {str(error).replace(str(model(case.model)), 'it')}"))


def answer(pipe: Connection) -> Any:
    if not pipe.poll(PATIENCE):
        raise RuntimeError(f"no answer in {PATIENCE} s")
    if isinstance(reply := pipe.recv(), Exception):
        raise reply
    return reply


def run_once(pipe: Connection) -> Any:
    pipe.send(True)
    return answer(pipe)


def timbre(audio: np.ndarray) -> np.ndarray:
    frames = audio[: audio.size // 512 * 512].reshape(-1, 512) * np.hanning(512)
    return np.log((abs(np.fft.rfft(frames)) ** 2).mean(0) + 1e-12)


def is_right(case: Case, ours: np.ndarray, theirs: np.ndarray, sizes: tuple[int, int]) -> bool:
    if not np.isfinite(ours).all():
        return False
    if case.correlation is None:
        loudness, is_audio = ours.std() / theirs.std(), ours.size >= 5000
        alike = (
            0.9 < loudness < 1.1 and np.corrcoef(timbre(ours), timbre(theirs))[0, 1] > 0.97
            if is_audio
            else 0.5 < loudness < 2
        )
        return bool(abs(sizes[0] / sizes[1] - 1) < 0.05 and alike)
    return sizes[0] == sizes[1] and bool(np.corrcoef(ours, theirs)[0, 1] >= case.correlation)


def measure(case: Case, threads: int) -> tuple[bool, dict[str, float], str]:
    pipes, workers, loads = [], [], []
    runs: list[list[Any]] = []
    try:
        for engine in ("tract_random", "onnxruntime"):
            pipe, other = multiprocessing.Pipe()
            workers.append(
                multiprocessing.Process(target=serve, args=(engine, case, threads, other))
            )
            workers[-1].start()
            pipes.append(pipe)
            loads.append(answer(pipe))
        while len(runs) < ROUNDS or sum(a[0] + b[0] for a, b in runs) < 3:
            runs.append([run_once(pipe) for pipe in pipes])
    finally:
        for worker in workers:
            worker.kill()
    best, (ours, theirs) = [min(run[side][0] for run in runs) for side in (0, 1)], runs[-1]
    ratios = {"run": best[1] / best[0], "load": loads[1] / loads[0], "memory": theirs[1] / ours[1]}
    return (
        is_right(case, ours[2], theirs[2], (ours[3], theirs[3])),
        ratios,
        f"{best[0] * 1e3:.1f} | {ours[1] >> 10}",
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--threads", type=int, default=1)
    args, are_right = parser.parse_args(), True
    print("| Case | Ours, ms | Peak memory, MB | Run | Loading | Memory |")
    print("|---|--:|--:|--:|--:|--:|")
    for name, case in CASES.items():
        if {name, case.group} & set(args.names) or not args.names:
            model(case.model)
            is_same, ratios, ours = measure(case, args.threads)
            cells = " | ".join(f"{ratio:.2f}" for ratio in ratios.values())
            print(f"| {name}{'' if is_same else ', WRONG'} | {ours} | {cells} |", flush=True)
            are_right &= is_same
    return int(not are_right)


if __name__ == "__main__":
    sys.exit(main())
