"""Standard NNEF, held to the definitions of its operations."""

import gzip
import itertools
import math
import struct

import numpy as np
import pytest
import tract_random
from conftest import model
from numpy.testing import assert_allclose, assert_array_equal
from tract_random import InferenceSession

BORDERS = {
    "constant": "constant",
    "replicate": "edge",
    "reflect": "reflect",
    "reflect-even": "symmetric",
}
RAMP = np.arange(6, dtype="f4")


@pytest.fixture
def run(tmp_path):
    """Runs statements that give y, unoptimised, optimised and after conversion. All must agree."""

    def run(statements, x, before="", **weights):
        folder = tmp_path / str(len(list(tmp_path.iterdir())))
        folder.mkdir()
        lines = [f"x = external<scalar>(shape = {list(x.shape)});"]
        for name, value in weights.items():
            lines.append(f"{name} = variable(shape = {list(value.shape)}, label = '{name}');")
            dims = [*value.shape, *[0] * (8 - value.ndim)]
            header = struct.pack("<4B11I", 0x4E, 0xEF, 1, 0, value.nbytes, value.ndim, *dims, 32)
            (folder / f"{name}.dat").write_bytes(header.ljust(128, b"\0") + value.tobytes())
        text = f"version 1.0; {before}\ngraph g(x) -> (y) {{ {' '.join(lines)}\n{statements}; }}"
        (folder / "graph.nnef").write_text(text)
        (y,) = InferenceSession(folder).run(None, {"x": x})
        tract_random.convert(folder, archive := folder.with_suffix(".tar"))
        for other in (InferenceSession(folder, optimize=False), InferenceSession(archive)):
            assert_allclose(
                other.run(None, {"x": x})[0], y, atol=1e-5, err_msg=statements, strict=True
            )
        return y

    return run


def floats(rng, *shape):
    return rng.standard_normal(shape).astype("f4")


def arguments(**values):
    return ", ".join(
        f"{name} = {str(v).lower() if isinstance(v, bool) else repr(v)}"
        for name, v in values.items()
    )


def window(rng, lengths):
    """A size, padding, stride and dilation for each of these axes, and the padding spelled out."""
    size, stride, dilation = (rng.integers(1, high, len(lengths)).tolist() for high in (4, 4, 3))
    pads = [tuple(rng.integers(-1, 3, 2).tolist()) for _ in lengths]
    options = {
        "padding": pads if rng.random() < 0.7 else [],
        "stride": stride,
        "dilation": dilation,
    }
    if not options["padding"]:
        totals = [
            max(0, (-(-n // s) - 1) * s + (k - 1) * d + 1 - n)
            for n, k, s, d in zip(lengths, size, stride, dilation, strict=True)
        ]
        pads = [(total // 2, total - total // 2) for total in totals]
    return size, options, pads


def padded(x, pads, border):
    """With the border "ignore", NaN stands for what is not there."""
    mode = {"mode": BORDERS[border]} if border != "ignore" else {"constant_values": np.nan}
    wide = np.pad(x, np.maximum(pads, 0), **mode)
    return wide[
        tuple(slice(max(-p, 0), n + min(q, 0)) for (p, q), n in zip(pads, wide.shape, strict=True))
    ]


def taps(x, size, stride, dilation, **_):
    """For each element of the window, in row-major order, what it sees from every place."""
    counts = [
        (n - (k - 1) * d - 1) // s + 1
        for n, k, s, d in zip(x.shape[-len(size) :], size, stride, dilation, strict=True)
    ]
    for tap in itertools.product(*map(range, size)):
        yield x[
            (
                ...,
                *(
                    slice(t * d, t * d + (c - 1) * s + 1, s)
                    for t, d, c, s in zip(tap, dilation, counts, stride, strict=True)
                ),
            )
        ]


@pytest.mark.parametrize("seed", range(60))
def test_pools_take_any_axes_and_borders(run, seed):
    rng = np.random.default_rng(seed)
    x, idle = floats(rng, *rng.integers(7, 10, rng.integers(1, 5))), rng.integers(3)
    idle = min(idle, x.ndim - 1)
    size, options, pads = window(rng, x.shape[idle:])
    size, pads = [1] * idle + size, [(0, 0)] * idle + pads
    options = {
        name: [(0, 0) if name == "padding" else 1] * idle + v if v else v
        for name, v in options.items()
    }
    border = ["ignore", *BORDERS][seed % 5]
    seen = np.stack(list(taps(padded(x, pads, border), size, **options)))
    if np.isnan(seen).all(0).any():
        pytest.skip("a window that sees nothing has no value")
    call = arguments(size=size, border=border, **options)
    assert_allclose(run(f"y = box(x, {call})", x), np.nansum(seen, 0), atol=1e-5)
    assert_allclose(run(f"y = avg_pool(x, {call})", x), np.nanmean(seen, 0), atol=1e-5)
    assert_array_equal(run(f"y = max_pool(x, {call})", x), np.nanmax(seen, 0))
    assert_array_equal(run(f"m, y = max_pool_with_index(x, {call})", x), np.nanargmax(seen, 0))
    assert_array_equal(run(f"y = sample(x, argmax_pool(x, {call}), {call})", x), np.nanmax(seen, 0))


@pytest.mark.parametrize("seed", range(30))
def test_a_convolution_takes_any_border_and_groups(run, seed):
    rng, groups = np.random.default_rng(seed), [1, 2, 0][seed % 3]
    x, count = floats(rng, 2, 4, *rng.integers(7, 10, rng.integers(1, 4))), groups or 4
    size, options, pads = window(rng, x.shape[2:])
    w, b, border = floats(rng, 8, 4 // count, *size), floats(rng, 1, 8), list(BORDERS)[seed % 4]
    seen = np.stack(list(taps(padded(x, [(0, 0)] * 2 + pads, border), size, **options)))
    seen = seen.reshape(len(seen), 2, count, -1, *seen.shape[3:])
    y = np.einsum("tngc...,goct->ngo...", seen, w.reshape(count, 8 // count, 4 // count, -1))
    y = y.reshape(2, 8, *y.shape[3:]) + b.reshape(8, *[1] * len(size))
    call = arguments(border=border, groups=groups, **options)
    assert_allclose(run(f"y = conv(x, w, b, {call})", x, w=w, b=b), y, atol=1e-4)


@pytest.mark.parametrize("seed", range(40))
def test_a_deconvolution_is_the_transpose_of_the_convolution(run, seed):
    rng, groups = np.random.default_rng(seed), [1, 2, 4][seed % 3]
    shape = [2, 4, *rng.integers(7, 10, rng.integers(1, 3)).tolist()]
    size, options, pads = window(rng, shape[2:])
    w = floats(rng, 8, 4 // groups, *size)
    x = floats(
        rng, 2, 8, *next(taps(padded(np.zeros(shape[2:]), pads, "constant"), size, **options)).shape
    )
    wide, spread = (
        padded(np.zeros(shape), [(0, 0)] * 2 + pads, "constant"),
        x.reshape(2, groups, -1, *x.shape[2:]),
    )
    summed = wide.copy()
    for tap, (view, of_sums) in enumerate(
        zip(taps(wide, size, **options), taps(summed, size, **options), strict=True)
    ):
        weights = w.reshape(groups, 8 // groups, 4 // groups, -1)[..., tap]
        view += np.einsum("ngo...,goc->ngc...", spread, weights).reshape(view.shape)
        of_sums += x[:, :4]
    crop = [(0, 0)] * 2 + [(-p, -q) for p, q in pads]
    call = arguments(groups=groups, output_shape=shape, **options)
    assert_allclose(
        run(f"y = deconv(x, w, 0.5, {call})", x, w=w),
        padded(wide, crop, "constant") + 0.5,
        atol=1e-4,
    )
    options = {
        name: [(0, 0) if name == "padding" else 1] * 2 + v if v else v
        for name, v in options.items()
    }
    call = arguments(size=[1, 1, *size], output_shape=shape, normalize=True, **options)
    assert_allclose(
        run(f"y = debox(x, {call})", x[:, :4].copy()),
        padded(summed, crop, "constant") / math.prod(size),
        atol=1e-5,
    )


def test_a_file_for_tract_keeps_its_deconvolution(run):
    x, w = np.float32([[[1], [0]]]), np.float32([[[1], [2]], [[3], [4]]])
    call = "y = deconv(x, w, padding = [(0, 0)])"
    properties = "fragment tract_core_properties() -> (p: (string, tensor<scalar>)[]) { p = []; }"
    assert run(call, x, w=w).ravel().tolist() == [1, 2]
    for before in ("extension tract_registry tract_core;", "extension tract_symbol N;", properties):
        assert run(call, x, before, w=w).ravel().tolist() == [1, 3]


@pytest.mark.parametrize("stride", [1, 2, -1, -3])
def test_a_slice_is_pythons(run, stride):
    for begin, end in itertools.product([0, 2, -2, 9], [0, 4, -1, -9, 9]):
        expected = RAMP[begin : None if (end, stride) == (0, 1) else end : stride]
        if expected.size:
            call = arguments(axes=[0], begin=[begin], end=[end], stride=[stride])
            assert_array_equal(run(f"y = slice(x, {call})", RAMP), expected, call)


@pytest.mark.parametrize("border", BORDERS)
def test_padding_may_crop(run, border):
    x, pads = RAMP.reshape(2, 3), [(1, 0), (2, -1)]
    assert_array_equal(
        run(f"y = pad(x, {arguments(padding=pads, border=border)})", x), padded(x, pads, border)
    )


ROW = RAMP[:3].reshape(1, 1, 3) + 1
SMALL_CASES = [
    ("[a, y] = split(x, axis = 0, ratios = [1, 2])", RAMP, [2, 3, 4, 5]),
    ("parts = unstack(x, axis = 0); y = parts[4]", RAMP, 4),
    ("y = gather(x, constant<integer>(shape = [1, 2], value = [5, 0]))", RAMP, [[5, 0]]),
    ("y = add_n(copy_n(x, times = 100))", RAMP, 100 * RAMP),
    ("y = cast<scalar>(x > 3.0) + constant(shape = [6], value = [2.0])", RAMP, [2, 2, 2, 2, 3, 3]),
    ("y = argmax_reduce(x, axes = [0, 2])", np.float32([[[0, 1]], [[7, 2]]]), [[[2]]]),
    ("y = nearest_upsample(x, factor = [2])", ROW, [[[1, 1, 2, 2, 3, 3]]]),
    ("y = nearest_downsample(x, factor = [2])", ROW, [[[1, 3]]]),
    ("y = area_downsample(x, factor = [2])", ROW, [[[1.5]]]),
    ("y = multilinear_upsample(x, factor = [2])", ROW, [[[1, 1.25, 1.75, 2.25, 2.75, 3]]]),
    (
        "y = multilinear_upsample(x, factor = [2], border = 'constant')",
        ROW,
        [[[0.75, 1.25, 1.75, 2.25, 2.75, 2.25]]],
    ),
    (
        "y = multilinear_upsample(x, factor = [2], method = 'asymmetric')",
        ROW,
        [[[1, 1.5, 2, 2.5, 3, 3]]],
    ),
    (
        "y = multilinear_upsample(x, factor = [2], method = 'aligned')",
        ROW,
        [[[1, 1.4, 1.8, 2.2, 2.6, 3]]],
    ),
    ("y = local_response_normalization(x, size = [3], beta = 1.0)", RAMP[:2], [0, 0.75]),
    ("y = round(x - 2.5)", RAMP, [-2, -2, 0, 0, 2, 2]),
    ("y = matmul(x, x)", RAMP, 55),
    ("y = reshape(x, shape = [])", RAMP[2:3], 2),
    ("y = rcp(x + 1.0)", RAMP, 1 / (RAMP + 1)),
    ("y = softplus(x * 100.0)", RAMP[1:], 100 * RAMP[1:]),
    ("y = elu(-x, alpha = 2.0)", RAMP, 2 * np.expm1(-RAMP)),
    ("y = selu(x - 1.0)", RAMP[:3], [-1.1113307, 0, 1.050701]),
    ("y = gelu(x) + silu(x)", RAMP[1:2], [0.8413447 + 0.7310586]),
    ("y = linear_quantize(x, min = 1.0, max = 4.0, bits = 1)", RAMP, [1, 1, 1, 4, 4, 4]),
    (
        "y = zero_point_linear_quantize(x - 4.0, zero_point = 1, scale = 1.0, bits = 2,"
        " signed = true, symmetric = false)",
        RAMP,
        [-3, -3, -2, -1, 0, 0],
    ),
    ("y = logarithmic_quantize(x + 1.0, max = 4.0, bits = 1)", RAMP, [2, 2, 4, 4, 4, 4]),
    ("y = -x + 1e+1", RAMP, 10 - RAMP),
    ("true_value = sub(y = 1.0, x = x); inference = true_value; y = inference", RAMP, RAMP - 1),
    (
        "y = concat([for k in [1, 2, 3] if k != 2 yield x * scalar(k)], axis = 0)",
        RAMP[:2],
        [0, 1, 0, 3],
    ),
    (
        "y = x * (1.0 if 1 in [2] else 2.0 if [[1, 2]][0][1:] == [2] && !false else 3.0)",
        RAMP,
        2 * RAMP,
    ),
]


@pytest.mark.parametrize("statements, x, expected", SMALL_CASES)
def test_an_operation_gives_what_it_is_defined_to(run, statements, x, expected):
    y = run(statements, x)
    assert y.shape == np.shape(expected)
    assert_allclose(y, expected, atol=1e-5)


def test_a_fragment_may_loop_by_calling_itself(run):
    count = """fragment count(x: tensor<scalar>, steps: integer) -> (y: tensor<scalar>) {
        y = count(x + 1.0, steps = steps - 1) if steps != 0 else x; }"""
    assert_array_equal(run("y = count(x, steps = 300)", RAMP, count), RAMP + 300)
    with pytest.raises(ValueError, match="expand to more than"):
        run("y = count(0.0, steps = -1)", RAMP, count)


@pytest.mark.parametrize(
    "statements, cause",
    [
        ("y = desample(x, x, size = [1])", "operation desample is not supported"),
        ("y = relu(x, slope = 1.0)", "relu has no parameter slope"),
        ("y = box(x, size = [1], border = 'wrap')", 'the border "wrap"'),
        ("y = box(x, size = [9], padding = [(0, 0)])", "does not fit"),
        ("[a, y] = split(x, axis = 0, ratios = [1, 3])", "do not divide"),
        ("y = x + z", 'nothing defines "z"'),
        ("y = x +", "line 3"),
        ("y = concat([x] * 2000000000, axis = 0)", "a repetition"),
        (
            "y = tile(constant(shape = [1], value = [1.0]), repeats = [2000000000])",
            "above the limit",
        ),
    ],
)
def test_what_is_not_read_is_refused_by_name(run, statements, cause):
    with pytest.raises(ValueError, match=cause):
        run(statements, RAMP)


def test_the_registries_of_stock_tract_are_read(run):
    call = "y = tract_extra_exp_mean_norm(x, start, axis = 1, alpha = 0.5, scaling_factor = 2.0)"
    x, start = np.float32([[[4], [6]]]), np.float32([[0]])
    assert run(call, x, "extension tract_registry tract_extra;", start=start).ravel().tolist() == [
        1,
        1,
    ]


def test_an_archive_whose_checksum_is_wrong_is_refused(tmp_path):
    weights = ", ".join(["0.5"] * 100)
    text = f"g (float[100] x) => (float[100] y) <float[100] w = {{{weights}}}> {{ y = Add(x, w) }}"
    tract_random.convert(model(text), archive := tmp_path / "m.nnef.tgz")
    stored = gzip.compress(gzip.decompress(archive.read_bytes()), compresslevel=0)
    InferenceSession(stored)
    with pytest.raises(ValueError, match="damaged"):
        InferenceSession(stored.replace(np.float32(0.5).tobytes(), np.float32(2).tobytes(), 1))
