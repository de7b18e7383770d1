#!/usr/bin/env python3
"""Single-thread sampling speed of the libraries a user would pick instead, in ns per sample.

Prints one JSON line per (case, peer): the best of several runs. rand-peer/ is built with cargo.
Peers that are not installed are named on stderr and left out.

    pip install numpy onnx onnxruntime mkl    # and PyTorch, e.g. conda-forge's pytorch-cpu
    python peers.py [--size 1048576] [--only normal_f32,uniform_f32]
"""

import argparse
import ctypes as c
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

os.environ.update(OMP_NUM_THREADS="1", MKL_NUM_THREADS="1", MKL_THREADING_LAYER="SEQUENTIAL")
import numpy as np  # noqa: E402

Rows = Iterator[tuple[str, str, Callable[[], object]]]
VOCABULARY = 32768  # classes per row of the categorical case, whose cost is per logit


def numpy_rows(n: int) -> Rows:
    g = np.random.Generator(np.random.SFC64(1))  # NumPy's fastest bit generator
    f32, f64 = np.empty(n, "f4"), np.empty(n, "f8")
    a, b = g.uniform(0.2, 8, n), g.uniform(0.2, 8, n)
    rates = g.uniform(0.1, 100, n)
    cases = {
        "uniform_f32": lambda: g.random(dtype="f4", out=f32),
        "uniform_f64": lambda: g.random(out=f64),
        "normal_f32": lambda: g.standard_normal(dtype="f4", out=f32),
        "normal_f64": lambda: g.standard_normal(out=f64),
        "exponential_f32": lambda: g.standard_exponential(dtype="f4", out=f32),
        "integer_i32": lambda: g.integers(0, 1000, n, dtype="i4"),
        "bernoulli": lambda: g.random(dtype="f4", out=f32) < 0.3,
        "gamma_f32": lambda: g.standard_gamma(2.5, dtype="f4", out=f32),
        "gamma_tensor_f32": lambda: g.standard_gamma(a, dtype="f4", out=f32),
        "beta_f32": lambda: g.beta(2, 5, n),
        "beta_tensor_f32": lambda: g.beta(a, b),
        "poisson_4": lambda: g.poisson(4, n),
        "poisson_100": lambda: g.poisson(100, n),
        "poisson_tensor": lambda: g.poisson(rates),
        "permutation": lambda: g.permutation(n),
    }
    for case, run in cases.items():
        yield case, "numpy", run


def torch_rows(n: int) -> Rows:
    import torch

    torch.set_num_threads(1)
    f16, f32, f64 = (torch.empty(n, dtype=t) for t in (torch.half, torch.float, torch.double))
    i32, mask = torch.empty(n, dtype=torch.int32), torch.empty(n, dtype=torch.bool)
    a, b = torch.empty(n).uniform_(0.2, 8), torch.empty(n).uniform_(0.2, 8)
    rates, logits = (
        torch.empty(n).uniform_(0.1, 100),
        torch.randn(max(n // VOCABULARY, 1), VOCABULARY),
    )
    cases = {
        "uniform_f16": f16.uniform_,
        "uniform_f32": f32.uniform_,
        "uniform_f64": f64.uniform_,
        "normal_f16": f16.normal_,
        "normal_f32": f32.normal_,
        "normal_f64": f64.normal_,
        "exponential_f32": f32.exponential_,
        "integer_i32": lambda: i32.random_(0, 1000),
        "bernoulli": lambda: mask.bernoulli_(0.3),
        "gamma_tensor_f32": lambda: torch._standard_gamma(a),
        "beta_tensor_f32": torch.distributions.Beta(a, b).sample,
        "poisson_tensor": lambda: torch.poisson(rates),
        "permutation": lambda: torch.randperm(n, out=i32),
        "categorical": lambda: torch.multinomial(logits.softmax(-1), 1),
    }
    for case, run in cases.items():
        yield case, "torch", run


def onnxruntime_rows(n: int) -> Rows:
    import onnxruntime as ort
    from onnx import TensorProto, helper

    options = ort.SessionOptions()
    options.intra_op_num_threads = 1

    def session(
        op: str, out: int, feed: dict[str, np.ndarray], **attrs: Any
    ) -> Callable[[], object]:
        inputs = [
            helper.make_tensor_value_info(k, TensorProto.FLOAT, v.shape) for k, v in feed.items()
        ]
        node = helper.make_node(op, list(feed), ["y"], dtype=out, **attrs)
        graph = helper.make_graph(
            [node], op, inputs, [helper.make_tensor_value_info("y", out, None)]
        )
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
        s = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
        return lambda: s.run(None, feed)

    for name, op in (("uniform", "RandomUniform"), ("normal", "RandomNormal")):
        for suffix, dtype in (("f32", TensorProto.FLOAT), ("f64", TensorProto.DOUBLE)):
            yield f"{name}_{suffix}", "onnxruntime", session(op, dtype, {}, shape=[n])
    logits = np.random.default_rng(1).standard_normal((max(n // VOCABULARY, 1), VOCABULARY), "f4")
    yield "categorical", "onnxruntime", session("Multinomial", TensorProto.INT32, {"x": logits})


def mkl_rows(n: int) -> Rows:
    """oneMKL's vector statistics: every generator and method listed here is its own peer."""
    libraries = sorted(Path(sys.prefix, "lib").glob("libmkl_rt.so*"))
    if not libraries:
        raise ImportError("mkl")
    mkl = c.CDLL(str(libraries[0]))
    f32, f64, i32 = np.empty(n, "f4"), np.empty(n, "f8"), np.empty(n, "i4")
    f, d, i = c.c_float, c.c_double, c.c_int
    rates = np.random.default_rng(1).uniform(0.1, 100, n)
    calls = [  # case, function, method numbers from mkl_vsl_defines.h, output, parameters
        ("uniform_f32", "vsRngUniform", [0], f32, (f(0), f(1))),
        ("uniform_f64", "vdRngUniform", [0], f64, (d(0), d(1))),
        ("normal_f32", "vsRngGaussian", [1, 2], f32, (f(0), f(1))),
        ("normal_f64", "vdRngGaussian", [1, 2], f64, (d(0), d(1))),
        ("exponential_f32", "vsRngExponential", [0], f32, (f(0), f(1))),
        ("integer_i32", "viRngUniform", [0], i32, (i(0), i(1000))),
        ("bernoulli", "viRngBernoulli", [0], i32, (d(0.3),)),
        ("gamma_f32", "vsRngGamma", [0], f32, (f(2.5), f(0), f(1))),
        ("beta_f32", "vsRngBeta", [0], f32, (f(2), f(5), f(0), f(1))),
        ("poisson_4", "viRngPoisson", [0], i32, (d(4),)),
        ("poisson_100", "viRngPoisson", [0], i32, (d(100),)),
        ("poisson_tensor", "viRngPoissonV", [0], i32, (c.c_void_p(rates.ctypes.data),)),
    ]
    for generator, number in (("mt19937", 8), ("sfmt19937", 13), ("ars5", 15), ("philox", 16)):
        stream = c.c_void_p()
        if mkl.vslNewStream(c.byref(stream), number << 20, 1):
            continue  # this processor lacks the generator's instructions
        for case, name, methods, out, parameters in calls:
            for method in methods:
                function = getattr(mkl, name)
                arguments = (method, stream, n, c.c_void_p(out.ctypes.data), *parameters)

                def run(
                    function: Callable[..., int] = function,
                    arguments: tuple[object, ...] = arguments,
                    _alive: object = (out, rates),
                ) -> None:
                    if status := function(*arguments):
                        raise RuntimeError(f"oneMKL status {status}")

                yield case, f"mkl/{generator}/{method}", run


def best_ns(run: Callable[[], object], budget_ns: float = 4e7) -> int:
    run()
    times: list[int] = []
    while len(times) < 3 or sum(times) < budget_ns:
        start = time.thread_time_ns()
        run()
        times.append(time.thread_time_ns() - start)
    return min(times)


def rand_lines(n: int) -> list[str]:
    target = Path(tempfile.gettempdir(), "rand-peer-target")
    command = [
        "cargo",
        "run",
        "-q",
        "--release",
        "--locked",
        "--target-dir",
        str(target),
        "--",
        str(n),
    ]
    return subprocess.check_output(
        command, cwd=Path(__file__).with_name("rand-peer"), text=True
    ).splitlines()


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--size", type=int, default=1 << 20, help="samples per call")
    parser.add_argument("--only", type=lambda s: s.split(","), help="cases, separated by commas")
    args = parser.parse_args()
    for line in rand_lines(args.size):
        if not args.only or json.loads(line)["case"] in args.only:
            print(line, flush=True)
    for rows in (numpy_rows, onnxruntime_rows, mkl_rows, torch_rows):
        try:
            for case, peer, run in rows(args.size):
                if not args.only or case in args.only:
                    ns = round(best_ns(run) / args.size, 4)
                    print(json.dumps({"case": case, "peer": peer, "ns_per_sample": ns}), flush=True)
        except ImportError as missing:
            print(f"left out: {missing}", file=sys.stderr)


if __name__ == "__main__":
    main()
