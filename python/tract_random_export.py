"""Export the PyTorch sampling that ONNX or PyTorch's exporters lack, with either exporter.

``torch.poisson``, ``torch.randperm``, and sampling from ``Binomial``, ``Gamma``, ``Beta`` and
``Dirichlet`` (and so from what is built on them, such as ``Chi2``) become ops of the domain
``tract.random``. In-place samplers such as ``Tensor.uniform_`` become standard ops. A
``generator=`` is left out: the seed of the request takes its place. ``token`` draws a language
model's next token in one op::

    export(model, (x,), "model.onnx")  # in place of torch.onnx.export

This file is both ``tract_random.torch`` and ``tract_random_export``.
"""

import functools
import itertools
import math
from collections.abc import Callable
from typing import Any
from unittest import mock

import onnxscript
import torch
from onnx import TensorProto
from onnx.defs import OpSchema
from torch import Tensor

DOMAIN = "tract.random"
VERSION = 1
# A program may import this file under both of its names, and PyTorch defines an op only once.
_LIBRARY = __name__.replace(".", "_")

# The ATen ops that draw a tensor of their first argument's shape and type, with our op and its
# number of parameters. Beta samples a Dirichlet.
_SAME_SHAPE = {
    "poisson": ("Poisson", 1),
    "binomial": ("Binomial", 2),
    "_standard_gamma": ("Gamma", 1),
    "_sample_dirichlet": ("Dirichlet", 1),
}
_TYPES = [f"tensor({name})" for name in ("float16", "float", "double", "int32", "int64")]


torch.library.define(
    f"{_LIBRARY}::token",
    "(Tensor logits, Tensor temperature, Tensor top_k, Tensor top_p, Tensor min_p, int call)"
    " -> Tensor",
    tags=torch.Tag.nondeterministic_seeded,
)
_TOKEN = getattr(torch.ops, _LIBRARY).token.default
_TRACED_CALLS = itertools.count()


@torch.library.impl(f"{_LIBRARY}::token", "default")
def _token(
    logits: Tensor, temperature: Tensor, top_k: Tensor, top_p: Tensor, min_p: Tensor, _call: int
) -> Tensor:
    rows = logits.shape[:-1]
    t, k, p, least = (
        value.double().expand(rows).unsqueeze(-1) for value in (temperature, top_k, top_p, min_p)
    )
    checks = {
        "temperature must be finite and at least 0": t.isfinite() & (t >= 0),
        "top_k must be a whole number, 0 or more": (k >= 0) & (k % 1 == 0),
        "top_p must be from 0 to 1": (p >= 0) & (p <= 1),
        "min_p must be from 0 to 1": (least >= 0) & (least <= 1),
        "a row of logits must hold no NaN, and not only -inf": logits.amax(-1) > -math.inf,
    }
    for problem, holds in checks.items():
        if not holds.all():
            raise ValueError(problem)
    ranked, order = logits.double().sort(dim=-1, descending=True, stable=True)
    peak, classes = ranked[..., :1], ranked.shape[-1]
    weights = torch.where(ranked == peak, 1, ((ranked - peak) / t).exp())
    weights *= ranked >= ranked.gather(
        -1, torch.where(k == 0, classes, k).clamp(max=classes).long() - 1
    )
    sums = weights.cumsum(-1)
    last = (sums < p * sums[..., -1:]).sum(-1, keepdim=True)
    weights *= (ranked >= ranked.gather(-1, last)) & (weights >= least)
    rank = torch.multinomial(weights.reshape(-1, classes), 1).reshape(*rows, 1)
    return order.gather(-1, rank * (t > 0)).squeeze(-1)


@torch.library.register_fake(f"{_LIBRARY}::token")
def _token_shape(logits: Tensor, *_settings: Any) -> Tensor:
    return logits.new_empty(logits.shape[:-1], dtype=torch.int64)


def token(
    logits: Tensor,
    temperature: float | Tensor = 1.0,
    top_k: int | Tensor = 0,
    top_p: float | Tensor = 1.0,
    min_p: float | Tensor = 0.0,
) -> Tensor:
    """One token from each row of ``logits``, as int64. It exports to ``tract.random.Token``.

    ``temperature`` divides the logits, and at 0 gives the first largest. ``top_k`` then keeps that
    many classes, or at 0 all. ``top_p`` keeps the fewest that hold that share of the probability,
    and ``min_p`` those at least that many times as likely as the likeliest. Ties are kept. Each
    is a number, or a tensor that broadcasts to the shape of ``logits`` without its last axis.

    In PyTorch it draws from PyTorch's generator, so it has the same law and other values.
    """
    settings = [
        value if isinstance(value, Tensor) else logits.new_full((), value, dtype=torch.float64)
        for value in (temperature, top_k, top_p, min_p)
    ]
    # The legacy exporter merges two calls with the same arguments, whatever the op's tags say.
    call = next(_TRACED_CALLS) if torch.jit.is_tracing() else 0
    return _TOKEN(logits.detach(), *(value.detach() for value in settings), call)


def _op(op_type: str, inputs: int) -> Any:
    """One of our ops, for onnxscript to call."""
    schema = OpSchema(
        op_type,
        DOMAIN,
        VERSION,
        inputs=[OpSchema.FormalParameter(f"input{slot}", f"T{slot}") for slot in range(inputs)],
        outputs=[OpSchema.FormalParameter("output", f"T{inputs}")],
        type_constraints=[(f"T{slot}", _TYPES, "") for slot in range(inputs + 1)],
        attributes=[
            OpSchema.Attribute(name, OpSchema.AttrType.INT) for name in ("dtype", "instance")
        ],
    )
    return onnxscript.values.Op(onnxscript.values.Opset(DOMAIN, VERSION), op_type, schema)


@functools.cache
def _register_shapes() -> Any:
    """Tell ``torch.export`` the output shapes that PyTorch leaves out. The result must live on."""
    library = torch.library.Library("aten", "IMPL", "Meta")
    for name in _SAME_SHAPE:
        if not getattr(torch.ops.aten, name).default.has_kernel_for_dispatch_key(
            torch.DispatchKey.Meta
        ):
            library.impl(name, lambda parameter, *_others, **_named: torch.empty_like(parameter))
    return library


def translation_table() -> dict[Any, Callable[..., Any]]:
    """The ``custom_translation_table`` for ``torch.onnx.export(..., dynamo=True)``."""
    _register_shapes()
    onnx_ops: Any = onnxscript.opset18
    instances = itertools.count()

    # The exporter's optimiser merges two nodes with the same inputs and attributes, unless it knows
    # their op to be random. It knows neither ours, which `instance` keeps apart, nor Bernoulli.
    def draw(op_type: str, dtype: int, *inputs: Any) -> Any:
        return _op(op_type, len(inputs))(*inputs, dtype=int(dtype), instance=next(instances))

    def bernoulli(self: Any, generator: Any = None) -> Any:
        is_double = self.dtype == TensorProto.DOUBLE
        p = self if is_double else onnx_ops.Cast(self, to=TensorProto.FLOAT)
        return onnx_ops.Cast(onnx_ops.Less(onnx_ops.RandomUniformLike(p), p), to=int(self.dtype))

    def same_shape(op_type: str, parameters: int) -> Callable[..., Any]:
        def of_one(self: Any, generator: Any = None) -> Any:
            return draw(op_type, self.dtype, self)

        def of_two(self: Any, other: Any, generator: Any = None) -> Any:
            return draw(op_type, self.dtype, self, other)

        return of_one if parameters == 1 else of_two

    def randperm(n: Any, dtype: int = -1, **_placement: Any) -> Any:
        shape = onnx_ops.Reshape(n, onnx_ops.Constant(value_ints=[1]))
        return draw("Permutation", TensorProto.INT64 if dtype in (-1, None) else dtype, shape)

    def next_token(
        logits: Any, temperature: Any, top_k: Any, top_p: Any, min_p: Any, call: int
    ) -> Any:
        return draw("Token", TensorProto.INT64, logits, temperature, top_k, top_p, min_p)

    aten = torch.ops.aten
    table = {getattr(aten, name).default: same_shape(*op) for name, op in _SAME_SHAPE.items()}
    table[_TOKEN] = next_token
    return table | {aten.randperm.default: randperm, aten.bernoulli.default: bernoulli}


def register_legacy() -> None:
    """Teach ``torch.onnx.export(..., dynamo=False)`` the same ops."""
    types = torch.onnx.JitScalarType

    def same_shape(op_type: str, parameters: int) -> Callable[..., Any]:
        def translate(g: Any, *inputs: Any) -> Any:
            dtype = types.from_value(inputs[0], types.FLOAT).onnx_type()
            draw = g.op(f"{DOMAIN}::{op_type}", *inputs[:parameters], dtype_i=dtype)
            return draw.setType(inputs[0].type())

        return translate

    def randperm(g: Any, n: Any, dtype: Any, *_placement: Any) -> Any:
        given = None if dtype.node().mustBeNone() else int(dtype.node().t("value"))
        scalar_type = types.INT64 if given is None else types(given)
        shape = g.op("Reshape", n, g.op("Constant", value_t=torch.tensor([1])))
        order = g.op(f"{DOMAIN}::Permutation", shape, dtype_i=scalar_type.onnx_type())
        return order.setType(n.type().with_dtype(scalar_type.dtype()).with_sizes([None]))

    def next_token(g: Any, logits: Any, *settings: Any) -> Any:
        drawn, sizes = g.op(f"{DOMAIN}::Token", logits, *settings[:4]), logits.type().varyingSizes()
        return drawn.setType(logits.type().with_dtype(torch.int64).with_sizes(sizes and sizes[:-1]))

    torch.onnx.register_custom_op_symbolic(f"{_LIBRARY}::token", next_token, 9)
    for name, op in _SAME_SHAPE.items():
        torch.onnx.register_custom_op_symbolic(f"aten::{name}", same_shape(*op), 9)
    torch.onnx.register_custom_op_symbolic("aten::randperm", randperm, 9)


def _unit(x: Tensor) -> Tensor:
    """Uniform values in the shape of ``x``, with at least the precision of float32."""
    return torch.rand_like(x, dtype=torch.promote_types(x.dtype, torch.float32))


def _uniform(x: Tensor, low: float = 0, to: float = 1, **named: float) -> Tensor:
    low = named.get("from", low)
    return torch.rand_like(x) * (to - low) + low


def _integers(
    unit: Tensor, bounds: list[Any], named: dict[str, Any], names: tuple[str, str]
) -> Tensor:
    """Whole numbers from float64 uniforms, between bounds that are given by position or by name.

    The exporters' own draw float32, which loses the low bits, and the legacy one rounds towards 0.
    """
    given = [*bounds, *(named[name] for name in names if name in named)]
    if not given or any(bound is None for bound in given):
        raise NotImplementedError("random integers are exported only with their upper bound")
    low, high = [0, *given][-2:]
    if isinstance(span := high - low, int) and not 0 < span <= 2**53:
        raise NotImplementedError(f"random integers are exported for 1 to 2**53 values, not {span}")
    return torch.floor(unit * span).long() + low


def _random(x: Tensor, *bounds: Any, **named: Any) -> Tensor:
    return _integers(torch.rand_like(x, dtype=torch.float64), [*bounds], named, ("from", "to"))


def _randint(*args: Any, **named: Any) -> Tensor:
    *bounds, size = (*args, named["size"]) if "size" in named else args
    unit = torch.rand(size, dtype=torch.float64, device=named.get("device"))
    return _integers(unit, bounds, named, ("low", "high")).to(named.get("dtype") or torch.int64)


def _randint_like(input: Tensor, *bounds: Any, **named: Any) -> Tensor:
    unit = torch.rand_like(input, dtype=torch.float64)
    return _integers(unit, [*bounds], named, ("low", "high")).to(named.get("dtype") or input.dtype)


def _bernoulli(x: Tensor, p: float | Tensor = 0.5) -> Tensor:
    return _unit(x) < p


def _exponential(x: Tensor, lambd: float = 1) -> Tensor:
    return -torch.log1p(-_unit(x)) / lambd


def _geometric(x: Tensor, p: float) -> Tensor:
    return torch.floor(torch.log1p(-_unit(x)) / math.log1p(-p)) + 1


def _log_normal(x: Tensor, mean: float = 1, std: float = 2) -> Tensor:
    return torch.exp(torch.randn_like(x) * std + mean)


def _cauchy(x: Tensor, median: float = 0, sigma: float = 1) -> Tensor:
    return median + sigma * torch.tan(math.pi * (_unit(x) - 0.5))


def _multinomial(input: Tensor, num_samples: int, replacement: bool = False) -> Tensor:
    """The default exporter would draw with replacement whatever it is told."""
    if replacement or isinstance(num_samples, int) and num_samples == 1:
        return torch.multinomial(input, num_samples, replacement)
    # Exponential clocks with these rates ring in the order of successive draws.
    times = -torch.log1p(-torch.rand_like(input, dtype=torch.float64))
    return (input.double() / times).topk(num_samples).indices


_INTEGERS: dict[Any, Callable[..., Tensor]] = {
    torch.randint: _randint,
    torch.randint_like: _randint_like,
}
# The values of the in-place samplers that an exporter refuses.
_IN_PLACE: dict[Any, Callable[..., Tensor]] = {Tensor.uniform_: _uniform, Tensor.random_: _random}
_IN_PLACE_DYNAMO = _IN_PLACE | {Tensor.bernoulli_: _bernoulli}
_IN_PLACE_LEGACY = _IN_PLACE | {
    Tensor.exponential_: _exponential,
    Tensor.geometric_: _geometric,
    Tensor.log_normal_: _log_normal,
    Tensor.cauchy_: _cauchy,
}
_ALL_IN_PLACE = {*_IN_PLACE_DYNAMO, *_IN_PLACE_LEGACY, Tensor.normal_}


class _Exportable(torch.overrides.TorchFunctionMode):
    """While a model is traced, leaves out generators and rewrites some samplers."""

    def __init__(self, dynamo: bool) -> None:
        super().__init__()
        self.dynamo = dynamo
        self.detached: list[Tensor] = []

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        args = [None if type(value) is torch.Generator else value for value in args]
        kwargs = {name: value for name, value in (kwargs or {}).items() if name != "generator"}
        if func in _INTEGERS and kwargs.get("out") is None:
            return _INTEGERS[func](*args, **kwargs)
        if func in (torch.multinomial, Tensor.multinomial) and kwargs.get("out") is None:
            return _multinomial(*args, **kwargs)
        if not self.dynamo and func == Tensor.data.__get__:  # type: ignore[attr-defined]
            self.detached.append(func(*args))
            return self.detached[-1]
        if func in _ALL_IN_PLACE and any(args[0] is data for data in self.detached):
            raise NotImplementedError(f"{func.__name__} on .data is exported only with dynamo=True")
        if func is torch.nn.init.uniform_:
            func, args, kwargs = (
                Tensor.uniform_,
                [kwargs[name] for name in ("tensor", "a", "b")],
                {},
            )
        sampler = (_IN_PLACE_DYNAMO if self.dynamo else _IN_PLACE_LEGACY).get(func)
        if sampler is None:
            return func(*args, **kwargs)
        # The legacy exporter would leave the view's base unchanged, without a word.
        if not self.dynamo and args[0]._base is not None:
            raise NotImplementedError(
                f"{func.__name__} on a view is exported only with dynamo=True"
            )
        return args[0].copy_(sampler(*args, **kwargs).to(args[0].dtype))


def export(*args: Any, dynamo: bool = True, **options: Any) -> Any:
    """``torch.onnx.export``, with the same arguments, for a model that samples."""
    if dynamo:
        given = options.get("custom_translation_table") or {}
        options["custom_translation_table"] = translation_table() | given
    else:
        register_legacy()
        options["custom_opsets"] = {DOMAIN: VERSION} | (options.get("custom_opsets") or {})
    # A distribution's check of its arguments branches on values, which no exporter can follow.
    unchecked = mock.patch.object(torch.distributions.Distribution, "_validate_args", False)
    with unchecked, _Exportable(dynamo):
        return torch.onnx.export(*args, dynamo=dynamo, **options)
