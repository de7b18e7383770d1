from pathlib import Path

import onnx.parser

PROJECT = Path(__file__).parents[3]
NOISY = """g (float[batch,3] x) => (float[batch,3] y, float[batch,3] n) {
    n = RandomNormalLike(x)  y = Add(x, n) }"""
WALK = """g (int64 steps, float[2] x) => (float[2] end) {
    end = Loop(steps, , x) <body = b (int64 i, bool go, float[2] at) => (bool more, float[2] to) {
        more = Identity(go)  step = RandomNormalLike(at)  to = Add(at, step) }> }"""


def model(text, opset=18):
    """The bytes of a model that is written in ONNX's text format."""
    header = f'<ir_version: 9, opset_import: ["": {opset}, "tract.random": 1, "local": 1]>'
    return onnx.parser.parse_model(header + text).SerializeToString()
