import re

import pytest

import dspsim
from dspsim.analysis.inspect import describe_method
from dspsim.api.executable import Executable
from dspsim.ops.table import BUILT_IN
from dspsim.program.records import DelegateCall, MethodSpec, ProgramSpec, UnsupportedValue
from dspsim.targets.target import TARGETS
from support import DATA, MODELS
from support.command_line import command
from support.sequences import document, loaded, op, saved


def test_shapes_parameters_labels_and_arenas():
    path = MODELS / "sequences" / "quantized_attention.json"
    [method] = command("inspect", path, "--json").json["methods"]
    assert [value["shape"] for value in method["inputs"] + method["outputs"]] == [
        [2, 4, 8],
        [2, 6, 8],
        [2, 6, 3],
        [2, 4, 3],
    ]
    matmul = method["instructions"][2]
    assert (matmul["instruction"], matmul["operator"], matmul["label"]) == (
        2,
        "cadence::quantized_matmul.out",
        "recorded",
    )
    assert (matmul["arguments"]["out_shift"], matmul["outputs"][0]["shape"], method["problem"]) == (-6, [2, 4, 6], None)
    text = command("inspect", path).out
    assert "2  quantized_matmul       scores8:int8[2, 4, 6] <- query8, key8\n3  " in text and "scale=" not in text
    assert matmul["outputs"][0]["value_name"] == "scores8"
    text = command("inspect", path, "--arguments").out
    assert "scale=0.03125, zero_point=3" in text and "dtype=int8" in text and "X=query8:int8[2, 4, 8]," in text


@pytest.mark.parametrize("width", [40, 80, 100])
@pytest.mark.parametrize("options", [[], ["--arguments"]])
def test_no_line_is_wider_than_the_terminal(width, options, monkeypatch):
    monkeypatch.setenv("COLUMNS", str(width))
    stem = DATA / "etrecord" / "keyword_default_v16"
    program = [stem.with_suffix(".pte"), "--etrecord", stem.with_suffix(".etrecord")]
    lines = command("inspect", *program, "--target", "hifi4", *options).out.splitlines()
    assert max(map(len, lines)) <= width
    assert [int(line[:2]) for line in lines if re.match(r"[ \d]\d  \w", line)] == list(range(21))


def test_long_and_odd_names_stay_on_their_line():
    name = "a\nFORGED " + 300 * "n"
    lines = str(dspsim.inspect(loaded(document([op("aten::neg.out", name, self="x")], {"x": "int8[2]"})))).splitlines()
    assert max(map(len, lines)) <= 100 and not any(line.startswith("FORGED") for line in lines)


def test_in_python():
    path = MODELS / "wakeword_tcn.pte"
    report = dspsim.inspect(dspsim.load(path), target="hifi4")
    assert report.to_dict() == command("inspect", path, "--target", "hifi4", "--json").json
    assert "stride=[1]" in report.to_text(arguments=True) and "stride" not in str(report)
    assert "v1" in report._repr_html_() and "<-" not in report._repr_html_()


def test_a_bundle():
    text = command("inspect", DATA / "device" / "mlp.bpte").out
    assert "arena 1: 208 bytes" in text and "bundled test sets: 1" in text  # the size that the runner logged


def test_control_flow_and_several_methods():
    path = DATA / "formats" / "every_kind.v1.json"
    methods = command("inspect", path, "--json").json["methods"]
    assert [method["name"] for method in methods] == ["forward", "literals"]
    assert {step["kind"] for step in methods[0]["instructions"]} == {"call", "free", "jump", "move"}
    text = command("inspect", path, "--method", "forward").out
    assert "to 10 unless" in text and "arena 2" in text and "literals" not in text


def test_a_parameter_that_an_instruction_makes_is_shown():
    steps = [op("aten::full.out", "k", size=[1], fill_value=0.5), op("aten::mul.out", "y", self="x", other="k")]
    assert "other=k:float32(0.5)" in dspsim.inspect(loaded(document(steps, {"x": "float32[3]"}))).to_text(True)


def test_programs_that_cannot_run(tmp_path):
    written = document([{"op": "my::\x1b[2Jop", "args": ["x", 5]}], {"x": "int8[2]"}, ["x"])
    outcome = command("inspect", saved(tmp_path / "s.json", written), "--arguments")
    assert outcome.status == 0 and "1 missing operator" in outcome.out and "int8[2], 1=5" in outcome.out
    assert "\x1b" not in outcome.out
    assert "needs the tensors 'w'" in command("inspect", DATA / "device" / "external.pte").out
    spec = MethodSpec("m", [UnsupportedValue("complex")], (0,), (), [DelegateCall("Xnnpack")], (0,))
    described = describe_method(Executable(ProgramSpec([spec]), BUILT_IN), spec, TARGETS["generic"])
    assert described["instructions"][0]["backend"] == "Xnnpack" and described["problem"]["code"] == "NotSupported"
