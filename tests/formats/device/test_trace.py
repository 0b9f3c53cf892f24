import json
import zipfile

import ml_dtypes
import numpy as np
import pytest

import dspsim
from dspsim.formats.device.trace import Trace, TraceEntry, is_trace, read_trace, write_trace
from support import DATA, MODELS
from support.bits import assert_same_bits
from support.sequences import refusal

SAMPLE = DATA / "formats" / "sum_of_rows.v1.trace"


def test_version_1_is_still_read():
    trace = read_trace(SAMPLE)
    assert (trace.target, trace.method) == ("generic", "forward")
    assert_same_bits(trace.inputs[0], np.int32([[1, 2, 3], [10, 20, 30]]))
    assert_same_bits(trace.outputs[0], np.int32([11, 22, 33]))
    assert [step.instruction for step in trace.steps] == [0, 1, 3, 4, 5, 6, 3, 4, 5, 6]
    assert [step.outputs for step in trace.steps if step.instruction == 6] == [[False], [True]]
    assert (trace.steps[3].operator, trace.steps[3].label) == ("aten::add.out", "recorded")


def test_version_2_is_still_read_and_verified():
    trace = read_trace(path := DATA / "formats" / "running_average.v2.trace")
    assert trace.frame == 1 and np.float32([1, 2, 3, 4]).tobytes() in trace.state[0].tobytes()
    assert_same_bits(trace.outputs[0], np.float32([0.75, 1.5, 2.25, 3]))
    assert dspsim.verify(MODELS / "sequences" / "running_average.json", trace=path).counts["match"] == 3


def test_version_2_with_variables_and_allowed_defects_is_still_read_and_verified(tmp_path):
    """Without each of its four variables, the frame would give another result."""
    program, path = DATA / "formats" / "converted.v1.json", DATA / "formats" / "converted.v2.trace"
    trace = read_trace(path)
    assert (trace.frame, trace.allowed, trace.outputs[1:]) == (1, ("hifi-fmod-types",), [2, 2.0, True])
    assert_same_bits(trace.outputs[0], np.int32([9 % 7, 10 % 7]))
    verdict = dspsim.verify(program, trace=path, method="forward")
    assert verdict.ok and not verdict.partial
    write_trace(tmp_path / "t", trace._replace(state=trace.state[:-1]))
    assert not dspsim.verify(program, trace=tmp_path / "t")


def test_every_kind_of_value_comes_back(tmp_path):
    half, others = np.array([1.5, -0.0], ml_dtypes.bfloat16), [2**62 + 1, -np.inf, True, None, "text", [1, 2]]
    trace = Trace("reference", "m", [half], others, [TraceEntry(4, "a::b", [np.array(3, np.int8)], "modelled")])
    write_trace(path := tmp_path / "t", trace)
    found = read_trace(path)
    assert is_trace(path) and repr(found) == repr(trace)
    assert repr(read_trace(DATA / "formats" / "every_kind.v1.trace")) == repr(trace)
    assert_same_bits(np.load(path)["step/0/0"], np.int8(3))


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"version": 3}, "version 3; this dspsim reads versions 1 to 2"),
        ({"version": 2}, "lacks a valid 'state'"),
        ({"version": 2, "frame": 1, "state": [{"array": "input/0", "type": "int32"}]}, "not a list of blocks"),
        ({"steps": [{"instruction": "0"}]}, "lacks a valid 'instruction'"),
        ({"steps": [3]}, "damaged"),
        ({"inputs": [{"array": "absent", "type": "int8"}]}, "no array 'absent'"),
    ],
)
def test_a_bad_index_is_refused(tmp_path, changes, words):
    with zipfile.ZipFile(SAMPLE) as source, zipfile.ZipFile(path := tmp_path / "t", "w") as copy:
        for name in source.namelist():
            content = source.read(name)
            copy.writestr(name, json.dumps(json.loads(content) | changes) if name == "trace.json" else content)
    assert words in str(refusal(read_trace, path))


def test_other_files_are_no_traces():
    for path in (DATA / "device" / "external.npz", DATA / "device" / "mlp.pte"):
        assert not is_trace(path) and "not a trace file" in str(refusal(read_trace, path))
