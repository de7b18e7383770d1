"""Export tiny models of real libraries, with dynamic axes and random weights.

Usage: python onnx-models/make_libraries.py FOLDER [NAME...]

Each NAME.EXPORTER.onnx comes with an .npz of several turns of inputs, at different shapes.
Needs torch, torchvision, torchaudio, transformers, diffusers, timm and onnxscript.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import diffusers
import numpy as np
import timm
import torch
import torchaudio
import torchvision
import transformers
from torch import Tensor, nn

Sizes = dict[str, int]


class Call(nn.Module):
    """`function(module, *inputs)` as a module."""

    def __init__(self, module: nn.Module, function: Callable[..., Any]) -> None:
        super().__init__()
        self.module, self.function = module.eval(), function

    def forward(self, *inputs: Tensor) -> Any:
        return self.function(self.module, *inputs)


@dataclass
class Input:
    """An input whose axes are lengths or symbols. With `below` it holds integers from 1 on."""

    name: str
    axes: tuple[int | str, ...]
    below: int = 0

    def example(self, sizes: Sizes) -> Tensor:
        shape = [sizes[axis] if isinstance(axis, str) else axis for axis in self.axes]
        return torch.randint(1, self.below, shape) if self.below else torch.randn(shape)

    def symbols(self) -> dict[int, str]:
        return {index: axis for index, axis in enumerate(self.axes) if isinstance(axis, str)}


Model = tuple[Call, list[Input], list[Sizes]]


def noisy(x: Tensor) -> Tensor:
    return x + 0.1 * torch.randn_like(x)


def next_token(logits: Tensor) -> tuple[Tensor, Tensor]:
    return torch.multinomial(logits[:, -1].softmax(-1), 1), logits


def t5() -> Model:
    config = transformers.T5Config(
        vocab_size=50, d_model=16, d_kv=4, d_ff=24, num_layers=1, num_heads=2, use_cache=False
    )
    call = Call(
        transformers.T5ForConditionalGeneration(config),
        lambda m, ids, said: next_token(m(ids, ids > 3, decoder_input_ids=said).logits),
    )
    inputs = [Input("ids", ("b", "s"), 50), Input("said", ("b", "t"), 50)]
    return call, inputs, [dict(b=2, s=7, t=3), dict(b=1, s=40, t=1), dict(b=3, s=9, t=20)]


def whisper() -> Model:
    layers = dict(layers=1, attention_heads=2, ffn_dim=24)
    config = transformers.WhisperConfig(
        vocab_size=50,
        num_mel_bins=8,
        d_model=16,
        max_source_positions=10,
        pad_token_id=0,
        use_cache=False,
        **{f"{side}_{key}": n for side in ("encoder", "decoder") for key, n in layers.items()},
    )
    call = Call(
        transformers.WhisperForConditionalGeneration(config),
        lambda m, mel, said: next_token(m(mel, decoder_input_ids=said).logits),
    )
    inputs = [Input("mel", ("b", 8, 20)), Input("said", ("b", "t"), 50)]
    return call, inputs, [dict(b=2, t=3), dict(b=1, t=1), dict(b=3, t=9)]


SMALL_ENCODER = dict(
    hidden_size=16, num_hidden_layers=1, num_attention_heads=2, intermediate_size=24
)


def wavlm() -> Model:
    config = transformers.WavLMConfig(
        conv_dim=(8, 8),
        conv_stride=(5, 2),
        conv_kernel=(10, 3),
        num_conv_pos_embeddings=8,
        num_conv_pos_embedding_groups=2,
        **SMALL_ENCODER,
    )
    call = Call(transformers.WavLMModel(config), lambda m, x: m(noisy(x)).last_hidden_state)
    return call, [Input("x", ("b", "t"))], [dict(b=2, t=200), dict(b=1, t=57), dict(b=3, t=431)]


def deberta() -> Model:
    config = transformers.DebertaV2Config(
        vocab_size=50,
        relative_attention=True,
        position_buckets=8,
        pos_att_type=["p2c", "c2p"],
        **SMALL_ENCODER,
    )

    def masked(module: nn.Module, ids: Tensor) -> Tensor:
        hidden = torch.rand_like(ids, dtype=torch.float32) < 0.15
        return module(ids.masked_fill(hidden, 0)).logits

    call = Call(transformers.DebertaV2ForMaskedLM(config), masked)
    return call, [Input("ids", ("b", "t"), 50)], [dict(b=2, t=7), dict(b=1, t=2), dict(b=3, t=30)]


def gemma() -> Model:
    config = transformers.Gemma2Config(
        vocab_size=50,
        num_key_value_heads=1,
        head_dim=8,
        sliding_window=4,
        use_cache=False,
        **SMALL_ENCODER,
    )
    call = Call(transformers.Gemma2ForCausalLM(config), lambda m, ids: next_token(m(ids).logits))
    return call, [Input("ids", ("b", "t"), 50)], [dict(b=2, t=7), dict(b=1, t=1), dict(b=3, t=12)]


def segformer() -> Model:
    config = transformers.SegformerConfig(
        depths=[1] * 4,
        hidden_sizes=[4, 8, 8, 8],
        num_attention_heads=[1] * 4,
        decoder_hidden_size=8,
    )
    module = transformers.SegformerForSemanticSegmentation(config)
    call = Call(module, lambda m, x: noisy(m(x).logits))
    turns = [dict(b=2, h=64, w=96), dict(b=1, h=45, w=33), dict(b=3, h=32, w=70)]
    return call, [Input("x", ("b", 3, "h", "w"))], turns


def conditional_unet() -> Model:
    module = diffusers.UNet2DConditionModel(
        block_out_channels=(8, 8),
        layers_per_block=1,
        norm_num_groups=4,
        cross_attention_dim=8,
        attention_head_dim=2,
        down_block_types=("CrossAttnDownBlock2D", "DownBlock2D"),
        up_block_types=("UpBlock2D", "CrossAttnUpBlock2D"),
    )
    call = Call(module, lambda m, x, step, text: noisy(x - m(x, step, text).sample))
    inputs = [
        Input("x", ("b", 4, "h", "w")),
        Input("step", ("b",), 1000),
        Input("text", ("b", "t", 8)),
    ]
    return call, inputs, [dict(b=2, h=8, w=12, t=5), dict(b=1, h=4, w=6, t=1)]


def dit() -> Model:
    module = diffusers.DiTTransformer2DModel(
        num_attention_heads=2, attention_head_dim=4, num_layers=1, sample_size=8
    )
    call = Call(module, lambda m, x, step, label: noisy(x - m(x, step, label).sample))
    inputs = [Input("x", ("b", 4, 8, 8)), Input("step", ("b",), 1000), Input("label", ("b",), 1000)]
    return call, inputs, [dict(b=2), dict(b=1), dict(b=5)]


def vq_vae() -> Model:
    module = diffusers.VQModel(block_out_channels=(8,), norm_num_groups=4, num_vq_embeddings=16)
    call = Call(module, lambda m, x: m.decode(noisy(m.encode(x).latents)).sample)
    return call, [Input("x", ("b", 3, "h", "w"))], [dict(b=2, h=8, w=6), dict(b=1, h=3, w=5)]


def convnext() -> Model:
    module = timm.create_model("convnextv2_atto", depths=(1,) * 4, dims=(8,) * 4, num_classes=5)
    call = Call(module, lambda m, x: m(noisy(x)))
    return call, [Input("x", ("b", 3, "h", "w"))], [dict(b=2, h=64, w=96), dict(b=1, h=35, w=70)]


def swin() -> Model:
    module = torchvision.models.SwinTransformer([2, 2], 8, [2, 1], [2, 2], [4, 4], num_classes=5)
    call = Call(module, lambda m, x: m(noisy(x)))
    return call, [Input("x", ("b", 3, 20, 20))], [dict(b=2), dict(b=1), dict(b=3)]


def conv_tasnet() -> Model:
    module = torchaudio.models.ConvTasNet(2, 8, 8, 3, 8, 8, 2, 1)
    call = Call(module, lambda m, x: m(noisy(x)))
    return call, [Input("x", ("b", 1, "t"))], [dict(b=2, t=64), dict(b=1, t=32), dict(b=3, t=200)]


def spatial_transformer() -> Model:
    def warp(module: nn.Module, x: Tensor) -> Tensor:
        flow = noisy(module(x)).permute(0, 2, 3, 1).tanh()
        warped = nn.functional.grid_sample(x, flow, align_corners=False)
        patches = nn.functional.unfold(nn.functional.pixel_shuffle(warped, 2), 3, padding=1)
        return patches.roll(1, -1).cumsum(-1)

    call = Call(nn.Conv2d(4, 2, 3, padding=1, padding_mode="reflect"), warp)
    return call, [Input("x", ("b", 4, "h", "w"))], [dict(b=2, h=4, w=6), dict(b=1, h=3, w=2)]


MODELS = [t5, whisper, wavlm, deberta, gemma, segformer, conditional_unet, dit, vq_vae]
MODELS += [convnext, swin, conv_tasnet, spatial_transformer]


def export(folder: Path, make: Callable[[], Model]) -> None:
    torch.manual_seed(0)
    call, inputs, turns = make()
    examples = tuple(i.example(turns[0]) for i in inputs)
    automatic = tuple(dict.fromkeys(i.symbols(), torch.export.Dim.AUTO) for i in inputs)
    exporters: dict[str, dict[str, Any]] = {
        "legacy": dict(dynamo=False, dynamic_axes={i.name: i.symbols() for i in inputs}),
        "dynamo": dict(dynamo=True, external_data=False, dynamic_shapes=(automatic,)),
    }
    feeds = {f"turn_{k}/{i.name}": i.example(s) for k, s in enumerate(turns) for i in inputs}
    for exporter, options in exporters.items():
        path = folder / f"{make.__name__}.{exporter}.onnx"
        names = [i.name for i in inputs]
        try:
            torch.onnx.export(call.eval(), examples, path, input_names=names, **options)
        except Exception as error:  # Each exporter fails on some models, in many ways.
            print(f"{path.stem}: no export: {str(error.__cause__ or error)[:200]}")
            continue
        arrays: dict[str, Any] = {key: value.numpy() for key, value in feeds.items()}
        np.savez(path.with_suffix(".npz"), **arrays)


if __name__ == "__main__":
    target = Path(sys.argv[1])
    target.mkdir(parents=True, exist_ok=True)
    for model in MODELS:
        if model.__name__ in (sys.argv[2:] or [model.__name__]):
            export(target, model)
