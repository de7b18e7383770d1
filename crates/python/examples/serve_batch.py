"""Serves requests in a batch that they join and leave. Each gets what it would get alone.

The model is a step of a small recurrent language model, with noise in its state.
It needs `pip install onnx`.
"""

from dataclasses import dataclass, field

import numpy as np
import onnx
import tract_random

VOCABULARY, WIDTH = 50, 16
STEP = f"""<ir_version: 9, opset_import: ["": 18]>
g (int64[batch] token, float[batch,{WIDTH}] state)
  => (float[batch,{VOCABULARY}] logits, float[batch,{WIDTH}] next) {{
    embedded = Gather(table, token)  noise = RandomNormalLike(state)
    sum = Sum(embedded, state, noise)  next = Tanh(sum)
    logits = Gemm<transB = 1>(next, table) }}"""


@dataclass
class Request:
    """What the server keeps of one caller. The number of its tokens is its step."""

    seed: int
    temperature: float
    length: int
    tokens: list[int] = field(default_factory=list)
    state: np.ndarray = field(default_factory=lambda: np.zeros(WIDTH, "f4"))


def advance(session: tract_random.InferenceSession, batch: list[Request]) -> None:
    """Gives each request one more token."""
    seeds, steps = [row.seed for row in batch], [len(row.tokens) for row in batch]
    feed = {
        "token": np.array([row.tokens[-1] if row.tokens else 0 for row in batch]),
        "state": np.array([row.state for row in batch]),
    }
    logits, states = session.run(None, feed, seed=seeds, step=steps)
    tokens, _ = tract_random.sample_tokens(
        logits,
        seed=seeds,
        step=steps,
        temperature=[row.temperature for row in batch],
        history=[row.tokens for row in batch],
        repetition_penalty=1.5,
    )
    for row, token, state in zip(batch, tokens.tolist(), states, strict=True):
        row.tokens.append(token)
        row.state = state


def serve(session: tract_random.InferenceSession, arrivals: dict[int, Request]) -> list[list[int]]:
    """The tokens of requests that arrive at these ticks."""
    batch: list[Request] = []
    for tick in range(max(tick + request.length for tick, request in arrivals.items())):
        batch += [arrivals[tick]] if tick in arrivals else []
        if batch:
            advance(session, batch)
        batch = [row for row in batch if len(row.tokens) < row.length]
    return [request.tokens for request in arrivals.values()]


def main() -> None:
    model = onnx.parser.parse_model(STEP)
    table = tract_random.default_rng(0).normal(size=(VOCABULARY, WIDTH), dtype="float32")
    model.graph.initializer.append(onnx.numpy_helper.from_array(table, "table"))
    session = tract_random.InferenceSession(model.SerializeToString())

    callers = {0: (5, 1.0, 12), 2: (6, 2.0, 4), 3: (7, 3.0, 15), 9: (5, 1.0, 6)}
    together = serve(session, {tick: Request(*caller) for tick, caller in callers.items()})
    for (tick, caller), tokens in zip(callers.items(), together, strict=True):
        assert [tokens] == serve(session, {0: Request(*caller)})
        print(f"seed {caller[0]}, from tick {tick}, as alone: {tokens}")


if __name__ == "__main__":
    main()
