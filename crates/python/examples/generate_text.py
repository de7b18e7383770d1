"""Text from distilgpt2, with the token sampler inside the exported model.

    pip install './crates/python[torch]' transformers
    python generate_text.py "The best way to learn is" --seed 7

One seed gives one text.
"""

import argparse
import tempfile
from pathlib import Path

import torch
import tract_random
import tract_random.torch
from transformers import AutoModelForCausalLM, AutoTokenizer

MODEL = "distilbert/distilgpt2"


class NextToken(torch.nn.Module):
    """Reads the whole text for each token: a cache of keys and values would be faster."""

    def __init__(self) -> None:
        super().__init__()
        self.model = AutoModelForCausalLM.from_pretrained(MODEL, attn_implementation="eager")

    def forward(self, ids: torch.Tensor, temperature: torch.Tensor) -> torch.Tensor:
        logits = self.model(ids, use_cache=False, logits_to_keep=1).logits[:, -1]
        return tract_random.torch.token(logits, temperature, top_k=40, top_p=0.95)


def main() -> None:
    parser = argparse.ArgumentParser(description="Continues a text with distilgpt2.")
    parser.add_argument("prompt")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--temperature", type=float, default=0.8)
    parser.add_argument("--tokens", type=int, default=30)
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        tract_random.torch.export(
            NextToken().eval(),
            (torch.tensor([[1, 2, 3]]), torch.ones(1)),
            path := Path(folder, "model.onnx"),
            input_names=["ids", "temperature"],
            dynamic_shapes=[{1: "length"}, None],
            verbose=False,
        )
        # The session's seed starts its stream, and each request draws the next token from it.
        session = tract_random.InferenceSession(path, seed=options.seed)

    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    ids = tokenizer.encode(options.prompt) or [tokenizer.bos_token_id]
    for _ in range(options.tokens):
        (token,) = session.run(None, {"ids": [ids], "temperature": [options.temperature]})
        ids.append(token.item())
    print(tokenizer.decode(ids))


if __name__ == "__main__":
    main()
