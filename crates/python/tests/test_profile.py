"""The time of each node, as a table and as ONNX Runtime's trace."""

import json
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
import pytest
import tract_random
from conftest import NOISY, WALK, model

FEED = {"steps": np.array(3), "x": np.zeros(2, "f4")}


def profiled(engine, source, folder):
    options = engine.SessionOptions()
    options.enable_profiling, options.profile_file_prefix = True, str(folder / engine.__name__)
    return engine.InferenceSession(source, options)


def events(session):
    return json.loads(Path(session.end_profiling()).read_text(encoding="utf-8"))


def test_a_trace_has_the_form_of_onnx_runtimes(tmp_path):
    proto, sums = onnx.load_from_string(model(NOISY)), []
    proto.graph.node[1].name = 'a "sum"'
    for engine in (tract_random, ort):
        session = profiled(engine, proto.SerializeToString(), tmp_path)
        session.run(None, {"x": np.zeros((2, 3), "f4")})
        if engine is tract_random:
            sums += [event for event in events(session) if event["name"] == 'a "sum"_kernel_time']
        else:
            # ONNX Runtime does not escape the name.
            text = Path(session.end_profiling()).read_text().replace('a "sum"', "sum")
            sums += [event for event in json.loads(text) if event["args"].get("op_name") == "Add"]
    ours, theirs = sums
    assert ours.keys() == theirs.keys() and ours["args"].items() <= theirs["args"].items()


def test_a_loop_holds_the_events_of_its_body(tmp_path):
    session = profiled(tract_random, model(WALK), tmp_path)
    session.run(None, FEED)
    calls = {line.split()[-1]: line.split()[2] for line in session.get_profile_table().splitlines()}
    assert (calls["Loop"], calls["Add"]) == ("1", "3")
    trace = events(session)
    (loop,), sums = ([e for e in trace if e["args"].get("op_name") == op] for op in ("Loop", "Add"))
    assert len(sums) == 3 and trace[-1]["name"] == "model_run"
    assert all(
        loop["ts"] <= e["ts"] <= e["ts"] + e["dur"] <= loop["ts"] + loop["dur"] for e in sums
    )


def test_profiling_ends_once_and_is_off_by_default(tmp_path):
    session = profiled(tract_random, model(WALK), tmp_path / "missing")
    session.run(None, FEED)
    with pytest.raises(OSError, match="missing"):
        session.end_profiling()
    (tmp_path / "missing").mkdir()
    path, table = session.end_profiling(), session.get_profile_table()
    session.run(None, FEED)
    assert (session.end_profiling(), session.get_profile_table()) == (path, table)
    plain = tract_random.InferenceSession(model(WALK))
    assert plain.end_profiling() == ""
    with pytest.raises(ValueError, match="enable_profiling"):
        plain.get_profile_table()
