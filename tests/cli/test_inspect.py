from dspsim.analysis.inspect import describe_method
from dspsim.api.executable import Executable
from dspsim.ops.table import BUILT_IN
from dspsim.program.records import DelegateCall, MethodSpec, ProgramSpec, UnsupportedValue
from dspsim.targets.target import TARGETS
from support import DATA, MODELS
from support.command_line import command
from support.sequences import document, op, saved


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
    assert "scale=0.03125, zero_point=3" in text and "dtype=int8" in text and "int8[2, 4, 6] <- X=" in text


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


def test_a_parameter_that_an_instruction_makes_is_shown(tmp_path):
    steps = [op("aten::full.out", "k", size=[1], fill_value=0.5), op("aten::mul.out", "y", self="x", other="k")]
    assert (
        "other=float32(0.5)" in command("inspect", saved(tmp_path / "s.json", document(steps, {"x": "float32[3]"}))).out
    )


def test_programs_that_cannot_run(tmp_path):
    written = document([{"op": "my::\x1b[2Jop", "args": ["x", 5]}], {"x": "int8[2]"}, ["x"])
    outcome = command("inspect", saved(tmp_path / "s.json", written))
    assert outcome.status == 0 and "1 missing operator" in outcome.out and "int8[2], 1=5" in outcome.out
    assert "\x1b" not in outcome.out
    assert "needs the tensors 'w'" in command("inspect", DATA / "device" / "external.pte").out
    spec = MethodSpec("m", [UnsupportedValue("complex")], (0,), (), [DelegateCall("Xnnpack")], (0,))
    described = describe_method(Executable(ProgramSpec([spec]), BUILT_IN), spec, TARGETS["generic"])
    assert described["instructions"][0]["backend"] == "Xnnpack" and described["problem"]["code"] == "NotSupported"
