#!/usr/bin/env python3
"""Fetches or makes the models of full_size.py, once: python bench/full_size_models.py [NAME...]

They go to REAL_MODELS, or ~/.cache/tract-random/models, and take 2.5 GB.
Beside PyTorch and npm it needs

    pip install onnxruntime optimum-onnx==0.1.0 transformers==4.57.6 diffusers==0.39.0 \\
        onnxruntime-genai==0.18.0
"""

import logging
import os
import shutil
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from huggingface_hub import hf_hub_download, snapshot_download

FOLDER = Path(os.environ.get("REAL_MODELS", "~/.cache/tract-random/models")).expanduser()
KOKORO, SMOL = "onnx-community/Kokoro-82M-v1.0-ONNX", "HuggingFaceTB/SmolLM2-135M-Instruct"
Recipe = Callable[[Path], object]


def model(name: str) -> Path:
    """The model's file, which is made if it is not there."""
    if not (FOLDER / name).exists():
        shutil.rmtree(part := FOLDER / f"{name}.part", ignore_errors=True)
        part.mkdir(parents=True)
        RECIPES[name](part / "model.onnx")
        part.rename(FOLDER / name)
    return FOLDER / name / "model.onnx"


def published(repository: str, file: str) -> Recipe:
    return lambda out: shutil.copyfile(hf_hub_download(repository, file), out)


def int8(source: str, weights: str) -> Recipe:
    def make(out: Path) -> None:
        from onnxruntime.quantization import QuantType, quantize_dynamic

        quantize_dynamic(model(source), out, weight_type=QuantType[weights])

    return make


def half(source: str, *kept: str) -> Recipe:
    def make(out: Path) -> None:
        from onnxruntime.transformers.float16 import convert_float_to_float16
        from onnxruntime.transformers.onnx_model import OnnxModel

        halved = OnnxModel(
            convert_float_to_float16(
                onnx.load(model(source)), keep_io_types=True, op_block_list=list(kept)
            )
        )
        halved.topological_sort()
        onnx.save(halved.model, out)

    return make


def q4(source: str) -> Recipe:
    def make(out: Path) -> None:
        from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

        quantizer = MatMulNBitsQuantizer(
            onnx.load(model(source)), block_size=32, is_symmetric=True, accuracy_level=4
        )
        quantizer.process()
        quantizer.model.save_model_to_file(str(out))

    return make


def kokoro_voice(out: Path) -> None:
    """The style for 23 phonemes of the voice bf_emma, from hexgrad's npm package (Apache-2.0)."""
    with tempfile.TemporaryDirectory() as folder:
        name = subprocess.check_output(
            ["npm", "pack", "--silent", "kokoro-js"], cwd=folder, text=True
        )
        shutil.unpack_archive(Path(folder, name.strip()), folder, "gztar")
        styles = np.fromfile(Path(folder, "package/voices/bf_emma.bin"), "<f4").reshape(-1, 1, 256)
        np.save(out.with_name("style.npy"), styles[23])


def smol_weights() -> str:
    return str(
        snapshot_download(
            SMOL,
            allow_patterns=[
                "config.json",
                "generation_config.json",
                "tokenizer*.json",
                "model.safetensors",
            ],
        )
    )


def smol(out: Path) -> None:
    export = [
        "-m",
        "optimum.exporters.onnx",
        "-m",
        smol_weights(),
        "--task",
        "text-generation-with-past",
        "--no-post-process",
    ]
    subprocess.run([sys.executable, *export, out.parent], check=True)


def smol_cache(out: Path) -> None:
    """The keys and values of a prompt of 1000 tokens. Random ones would magnify rounding."""
    from onnxruntime import InferenceSession

    session, ids = (
        InferenceSession(model("smol")),
        np.random.default_rng(0).integers(100, 20000, (1, 1000)),
    )
    empty = {
        i.name: np.zeros((1, 3, 0, 64), "f4")
        for i in session.get_inputs()
        if i.name.startswith("past")
    }
    feed = {
        "input_ids": ids,
        "attention_mask": np.ones_like(ids),
        "position_ids": np.arange(ids.size)[None],
    }
    kept = session.run([name.replace("past_key_values", "present") for name in empty], feed | empty)
    np.savez(out.with_name("cache.npz"), **dict(zip(empty, kept, strict=True)))


def smol_genai(out: Path) -> None:
    """The default int4 model of Microsoft's builder, which needs a newer transformers."""
    with tempfile.TemporaryDirectory() as site:
        subprocess.run(
            [
                sys.executable,
                "-m",
                "pip",
                "install",
                "-q",
                "--no-deps",
                "--target",
                site,
                "transformers==5.5.4",
                "huggingface_hub==1.33.0",
                "typer",
            ],
            check=True,
        )
        # conda-forge's PyTorch needs its own libstdc++, so it is imported first.
        module = "onnxruntime_genai.models.builder"
        builder = f"import torch, runpy; runpy.run_module('{module}', run_name='__main__')"
        build = [
            "-c",
            builder,
            "-i",
            smol_weights(),
            "-o",
            str(out.parent),
            "-p",
            "int4",
            "-e",
            "cpu",
            "-c",
            f"{site}/cache",
        ]
        subprocess.run([sys.executable, *build], check=True, env=os.environ | {"PYTHONPATH": site})


def export(module: Any, example: dict[str, Any], out: Path, **options: Any) -> None:
    import torch

    with torch.no_grad():
        torch.onnx.export(
            module,
            tuple(example.values()),
            out,
            input_names=list(example),
            dynamo=False,
            opset_version=17,
            **options,
        )


def ancestral_step(
    net: Any, channels: int, out: Path, open_axes: dict[str, dict[int, str]], **conditions: Any
) -> None:
    """One Euler ancestral step of a denoiser with random weights."""
    import torch

    class Step(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.net = net

        def forward(self, x: Any, t: Any, sigma: Any, sigma_next: Any, *rest: Any) -> Any:
            up = (sigma_next**2 * (sigma**2 - sigma_next**2) / sigma**2).sqrt()
            drift = self.net(x / (sigma**2 + 1).sqrt(), t, *rest).sample * (
                (sigma_next**2 - up**2).sqrt() - sigma
            )
            return x + drift + up * torch.randn_like(x)

    example = {
        "x": torch.randn(1, channels, 32, 32),
        "t": torch.tensor([500.0]),
        "sigma": torch.tensor([2.0]),
        "sigma_next": torch.tensor([1.5]),
    }
    export(Step().eval(), example | conditions, out, dynamic_axes=open_axes)


def unet(out: Path) -> None:
    from diffusers import UNet2DModel

    down, up = (
        ("DownBlock2D", "AttnDownBlock2D", "DownBlock2D", "DownBlock2D"),
        ("UpBlock2D", "UpBlock2D", "AttnUpBlock2D", "UpBlock2D"),
    )
    net = UNet2DModel(
        32,
        block_out_channels=(128, 256, 256, 256),
        attention_head_dim=None,
        down_block_types=down,
        up_block_types=up,
    )
    ancestral_step(net, 3, out, {"x": {0: "b"}, "t": {0: "b"}})


def dit(out: Path) -> None:
    import torch
    from diffusers import DiTTransformer2DModel

    net = DiTTransformer2DModel(
        num_attention_heads=6, attention_head_dim=64, num_layers=12, in_channels=4, sample_size=32
    )
    ancestral_step(net, 4, out, {}, label=torch.tensor([3]))


def distilbert_dropout(out: Path) -> None:
    import torch
    from transformers import AutoModelForSequenceClassification

    net = AutoModelForSequenceClassification.from_pretrained(
        "distilbert/distilbert-base-uncased-finetuned-sst-2-english", attn_implementation="eager"
    )
    example = {
        name: torch.ones(2, 16, dtype=torch.long) for name in ("input_ids", "attention_mask")
    }
    training = {"training": torch.onnx.TrainingMode.TRAINING, "do_constant_folding": False}
    export(
        net.train(),
        example,
        out,
        dynamic_axes={name: {0: "b", 1: "s"} for name in example},
        **training,
    )


RECIPES: dict[str, Recipe] = {
    "piper": published(
        "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    ),
    "piper_int8": int8("piper", "QUInt8"),
    "piper_f16": half("piper", "RandomNormalLike", "Range", "CumSum"),
    "kokoro": published(KOKORO, "onnx/model.onnx"),
    "kokoro_voice": kokoro_voice,
    "kokoro_int8": published(KOKORO, "onnx/model_quantized.onnx"),
    "minilm_int8": published("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx"),
    "smol": smol,
    "smol_cache": smol_cache,
    "smol_int8": int8("smol", "QInt8"),
    "smol_q4": q4("smol"),
    "dit_f16": half("dit", "RandomNormalLike"),
    "smol_genai": smol_genai,
    "unet": unet,
    "dit": dit,
    "distilbert_dropout": distilbert_dropout,
}

if __name__ == "__main__":
    import torch

    torch.manual_seed(0)
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    for wanted in sys.argv[1:] or RECIPES:
        print(model(wanted), flush=True)
