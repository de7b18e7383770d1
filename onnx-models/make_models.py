"""Write the example models, custom/ and engines/, with PyTorch's and ONNX Runtime's outputs.

Usage: PYTHONPATH=python python onnx-models/make_models.py

Needs conda-forge's pytorch-cpu, onnx and onnxscript, and onnxruntime.
"""

import json
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch
import tract_random_export
from make_exports import DdpmStep, Fn, Vae, strip_metadata
from onnx import TensorProto, helper
from torch import Tensor, nn
from torch import distributions as D

HERE = Path(__file__).parent
TURNS = 3


def export(
    module: nn.Module,
    inputs: dict[str, Tensor],
    outputs: list[str],
    path: Path,
    dynamo: bool = True,
    batch: bool = True,
) -> None:
    """Export a module, with axis 0 of every input as a symbolic batch if `batch`."""
    options: dict[str, Any] = {
        "input_names": list(inputs),
        "output_names": outputs,
        "opset_version": 18,
    }
    if dynamo:
        shapes = tuple({0: "batch"} if batch else {} for _ in inputs)
        options |= {
            "dynamic_shapes": (shapes,) if isinstance(module, Fn) else shapes,
            "external_data": False,
            "verbose": False,
        }
    elif batch:
        options["dynamic_axes"] = {name: {0: "batch"} for name in inputs}
    tract_random_export.export(
        module.eval(), tuple(inputs.values()), path, dynamo=dynamo, **options
    )
    model = onnx.load(path)
    strip_metadata(model)
    onnx.checker.check_model(model)
    onnx.save(model, path)


def write_custom() -> None:
    """One model per op of the domain tract.random that PyTorch reaches, from both exporters."""
    cases: dict[str, tuple[Any, list[str]]] = {
        "poisson": (torch.poisson, ["rate"]),
        "randperm": (lambda x: x[torch.randperm(x.shape[0])], ["x"]),
        "gamma": (lambda a, b: D.Gamma(a, b, validate_args=False).sample(), ["alpha", "rate"]),
        "beta": (lambda a, b: D.Beta(a, b, validate_args=False).sample(), ["alpha", "beta"]),
        "dirichlet": (lambda a: D.Dirichlet(a, validate_args=False).sample(), ["alpha"]),
    }
    for name, (function, inputs) in cases.items():
        for exporter in ("dynamo", "legacy"):
            examples = {key: torch.rand(3, 4) + 1 for key in inputs}
            export(
                Fn(function),
                examples,
                ["y"],
                HERE / "custom" / f"{name}.{exporter}.onnx",
                exporter == "dynamo",
            )


class DiffusionSampler(nn.Module):
    """Ancestral sampling of points near eight places on a circle, with the exact denoiser."""

    def __init__(self) -> None:
        super().__init__()
        angles = torch.arange(8) * torch.pi / 4
        self.places = nn.Parameter(torch.stack([angles.cos(), angles.sin()], 1))

    def forward(self, points: Tensor, steps: Tensor) -> Tensor:
        sigma, shrink = torch.tensor(10.0), torch.pow(1e-3, 1 / steps.float())
        x = sigma * torch.randn([int(points), 2])
        for _ in range(int(steps)):
            denoised = (x @ self.places.t() / sigma**2).softmax(-1) @ self.places
            sigma = sigma * shrink
            spread = sigma * (1 - shrink**2).sqrt()
            x = denoised + shrink**2 * (x - denoised) + spread * torch.randn_like(x)
        return x


def write_sampler() -> None:
    """A whole sampling loop, which the script compiler exports as a Loop."""
    inputs = {"points": torch.tensor(3), "steps": torch.tensor(5)}
    path = HERE / "diffusion_sampler.onnx"
    export(torch.jit.script(DiffusionSampler()), inputs, ["x"], path, dynamo=False, batch=False)


def write_reference(
    name: str, engine: str, seed: int | None, inputs: dict[str, Any], turns: list[list[Any]]
) -> None:
    """Record a model's inputs, and its outputs over several turns."""

    def flat(array: Any) -> list[float]:
        return [float(f"{value:.8g}") for value in np.asarray(array).ravel()]

    record = {
        "engine": engine,
        "seed": seed,
        "inputs": [
            {"shape": list(value.shape), "values": flat(value)} for value in inputs.values()
        ],
        "turns": [[flat(output) for output in outputs] for outputs in turns],
    }
    (HERE / "engines" / f"{name}.json").write_text(json.dumps(record) + "\n")


def many_draws(x: Tensor) -> tuple[Tensor, ...]:
    """Sizes on both sides of PyTorch's groups of 16, returned against the order of drawing."""
    draws = [torch.randn(3), torch.rand(5), torch.randn(16), torch.randn(4, dtype=torch.float64)]
    draws += [
        torch.randn(2, 50),
        torch.rand(7, dtype=torch.float64),
        torch.randn(17, dtype=torch.float64),
    ]
    draws += [
        torch.rand_like(x),
        torch.randn_like(x),
        torch.randn(15),
        torch.randn(1),
        torch.rand(300),
    ]
    # The values of the last draw are of no use, but it moves the generator.
    return (*reversed(draws), x + 0 * torch.randn_like(x))


def many_choices(p: Tensor, wide: Tensor) -> tuple[Tensor, ...]:
    """The discrete samplers, returned against the order of drawing."""
    draws = [nn.functional.dropout(p, 0.3), nn.functional.dropout(p + 1, 0.6), torch.bernoulli(p)]
    draws += [torch.multinomial(p, 1), torch.randn(3), torch.multinomial(p, 5, replacement=True)]
    draws += [nn.functional.dropout(wide, 0.5), torch.bernoulli(wide), torch.multinomial(wide, 1)]
    draws += [torch.randperm(9), D.Categorical(logits=4 * p).sample(), torch.rand(2)]
    return tuple(reversed(draws))


def rewritten(x: Tensor) -> tuple[Tensor, ...]:
    """The samplers that an exporter turns into a uniform or a normal draw and arithmetic."""
    return (
        torch.randint(2, 10, (3,)),
        torch.empty_like(x).exponential_(2),
        torch.empty_like(x).geometric_(0.3),
        torch.empty_like(x).cauchy_(),
        torch.empty_like(x).log_normal_(),
        torch.empty_like(x).bernoulli_(0.3),
        # These two are PyTorch's own uniforms, and log_normal_ is its own normal.
        -torch.rand_like(x).log(),
        torch.where(torch.rand_like(x) < 0.1, x, -x),
    )


def write_torch() -> None:
    """Modules, and what they give after torch.manual_seed."""
    torch.manual_seed(0)
    cases: dict[str, tuple[nn.Module, dict[str, Tensor], list[str], int]] = {
        "torch_draws": (
            Fn(many_draws),
            {"x": torch.ones(3, 6)},
            [f"y{i}" for i in range(13)],
            2**40 + 5,
        ),
        "torch_vae": (Vae(), {"x": torch.rand(5, 6)}, ["z", "mu", "std"], 42),
        "torch_diffusion": (
            DdpmStep(),
            {"x": torch.randn(3, 2, 7), "t": torch.tensor([9, 4, 0])},
            ["x_prev", "mean", "sigma"],
            7,
        ),
        "torch_choices": (
            Fn(many_choices),
            {"p": torch.rand(3, 7), "wide": torch.rand(3, 4, dtype=torch.float64)},
            [f"y{i}" for i in range(12)],
            11,
        ),
    }
    for name, (module, inputs, outputs, seed) in cases.items():
        export(
            module,
            inputs,
            outputs,
            HERE / "engines" / f"{name}.onnx",
            dynamo=not isinstance(module, Fn),
        )
        torch.manual_seed(seed)
        with torch.no_grad():
            turns = [list(module(*inputs.values())) for _ in range(TURNS)]
        write_reference(name, f"PyTorch {torch.__version__}", seed, inputs, turns)
    for exporter in ("dynamo", "legacy"):
        path, names = (
            HERE / "engines" / f"torch_rewrites.{exporter}.onnx",
            [f"y{i}" for i in range(8)],
        )
        export(Fn(rewritten), {"x": torch.ones(3, 4)}, names, path, exporter == "dynamo")
    export(cases["torch_vae"][0], {"x": torch.rand(5, 6)}, ["z", "mu", "std"], HERE / "vae.onnx")


def write_onnxruntime() -> None:
    """Seeded nodes of both laws and both types, and what ONNX Runtime gives."""
    laws: list[tuple[str, dict[str, Any]]] = [
        ("RandomUniform", {"low": -2.0, "high": 3.0}),
        ("RandomNormal", {"mean": 1.0, "scale": 2.0}),
    ]
    nodes: list[onnx.NodeProto] = []
    outputs: list[onnx.ValueInfoProto] = []
    for op_type, parameters in laws:
        for dtype in (TensorProto.FLOAT, TensorProto.DOUBLE):
            for seed in (0.0, 7.9, -3.0, 3e9):
                name = f"y{len(nodes)}"
                nodes.append(
                    helper.make_node(
                        op_type, [], [name], shape=[21], dtype=dtype, seed=seed, **parameters
                    )
                )
                outputs.append(helper.make_tensor_value_info(name, dtype, [21]))
    graph = helper.make_graph(nodes, "seeded", [], outputs)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    onnx.save(model, HERE / "engines" / "onnxruntime_draws.onnx")
    session = onnxruntime.InferenceSession(model.SerializeToString())
    turns = [session.run(None, {}) for _ in range(TURNS)]
    write_reference("onnxruntime_draws", f"ONNX Runtime {onnxruntime.__version__}", None, {}, turns)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    write_torch()
    write_onnxruntime()
    write_custom()
    write_sampler()
