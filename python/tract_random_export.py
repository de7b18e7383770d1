"""Export the PyTorch sampling that ONNX lacks, as ops of the domain ``tract.random``.

It covers ``torch.poisson``, ``torch.randperm``, and sampling from ``Gamma``, ``Beta`` and
``Dirichlet`` (and so from what is built on them, such as ``Chi2``), with both exporters::

    import tract_random_export

    tract_random_export.export(model, (x,), "model.onnx")  # in place of torch.onnx.export
"""

import functools
from collections.abc import Callable
from typing import Any

import onnxscript
import torch
from onnx import TensorProto
from onnx.defs import OpSchema

DOMAIN = "tract.random"
VERSION = 1

# The ATen ops that draw a tensor of their argument's shape and type. Beta samples a Dirichlet.
_SAME_SHAPE = {"poisson": "Poisson", "_standard_gamma": "Gamma", "_sample_dirichlet": "Dirichlet"}
_TYPES = [f"tensor({name})" for name in ("float16", "float", "double", "int32", "int64")]


def _op(op_type: str) -> Any:
    """One of our ops, with one input and a ``dtype``, for onnxscript to call."""
    schema = OpSchema(
        op_type,
        DOMAIN,
        VERSION,
        inputs=[OpSchema.FormalParameter("input", "T1")],
        outputs=[OpSchema.FormalParameter("output", "T2")],
        type_constraints=[(name, _TYPES, "") for name in ("T1", "T2")],
        attributes=[OpSchema.Attribute("dtype", OpSchema.AttrType.INT)],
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
            library.impl(name, lambda parameter, generator=None: torch.empty_like(parameter))
    return library


def translation_table() -> dict[Any, Callable[..., Any]]:
    """The ``custom_translation_table`` for ``torch.onnx.export(..., dynamo=True)``."""
    _register_shapes()
    onnx_ops = onnxscript.opset18

    def same_shape(op_type: str) -> Callable[..., Any]:
        def translate(self: Any, generator: Any = None) -> Any:
            return _op(op_type)(self, dtype=int(self.dtype))

        return translate

    def randperm(n: Any, dtype: int = -1, **_placement: Any) -> Any:
        shape = onnx_ops.Reshape(n, onnx_ops.Constant(value_ints=[1]))
        return _op("Permutation")(
            shape, dtype=TensorProto.INT64 if dtype in (-1, None) else int(dtype)
        )

    table = {
        getattr(torch.ops.aten, name).default: same_shape(op) for name, op in _SAME_SHAPE.items()
    }
    return table | {torch.ops.aten.randperm.default: randperm}


def register_legacy() -> None:
    """Teach ``torch.onnx.export(..., dynamo=False)`` the same ops."""
    types = torch.onnx.JitScalarType

    def same_shape(op_type: str) -> Callable[..., Any]:
        def translate(g: Any, parameter: Any, _generator: Any = None) -> Any:
            dtype = types.from_value(parameter, types.FLOAT).onnx_type()
            return g.op(f"{DOMAIN}::{op_type}", parameter, dtype_i=dtype).setType(parameter.type())

        return translate

    def randperm(g: Any, n: Any, dtype: Any, *_placement: Any) -> Any:
        given = None if dtype.node().mustBeNone() else int(dtype.node().t("value"))
        scalar_type = types.INT64 if given is None else types(given)
        shape = g.op("Reshape", n, g.op("Constant", value_t=torch.tensor([1])))
        order = g.op(f"{DOMAIN}::Permutation", shape, dtype_i=scalar_type.onnx_type())
        return order.setType(n.type().with_dtype(scalar_type.dtype()).with_sizes([None]))

    for name, op_type in _SAME_SHAPE.items():
        torch.onnx.register_custom_op_symbolic(f"aten::{name}", same_shape(op_type), 9)
    torch.onnx.register_custom_op_symbolic("aten::randperm", randperm, 9)


def export(*args: Any, dynamo: bool = True, **options: Any) -> Any:
    """``torch.onnx.export``, with the same arguments, plus the ops of ``tract.random``."""
    if dynamo:
        given = options.get("custom_translation_table") or {}
        options["custom_translation_table"] = translation_table() | given
    else:
        register_legacy()
        options["custom_opsets"] = {DOMAIN: VERSION} | (options.get("custom_opsets") or {})
    return torch.onnx.export(*args, dynamo=dynamo, **options)
