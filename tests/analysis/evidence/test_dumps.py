"""`verify` against ETDumps, most of them written by upstream's runner."""

import pickle
import random

import numpy as np
import pytest

import dspsim
from support.etdumps import write_etdump
from support.faulty_device import DEVICE, bundled, dump_of, run_device
from support.small_programs import floats, program_of

# The encoder's softmax and GELU were recorded with one C library, and another may differ in the last bit.
ANY_C_LIBRARY = ("--atol", "1e-6")


def options(name):
    return "--etdump", DEVICE / f"{name}.etdp", "--debug-buffer", DEVICE / f"{name}.bin"


@pytest.mark.parametrize(("name", "count"), [("mlp", 5), ("kws", 16), ("encoder", 29)])
def test_dumps_of_the_same_program_match(command, name, count):
    loosened = ANY_C_LIBRARY * (name == "encoder")
    status, found = command("verify", DEVICE / f"{name}.bpte", *options(f"{name}.same"), *loosened, "--json")
    assert (status, found["mismatches"], found["target"]) == (0, [], "generic")
    assert found["counts"]["match"] + found["counts"]["tolerated"] == count == len(found["steps"])
    assert any("fake quantization" in note for note in found["notes"])


@pytest.mark.parametrize(("name", "guilty"), [("kws", [5]), ("encoder", [4, 22])])
def test_only_the_instructions_with_a_flipped_weight_are_blamed(command, name, guilty):
    status, found = command("verify", DEVICE / f"{name}.bpte", *options(f"{name}.differs"), *ANY_C_LIBRARY, "--json")
    assert status == 1
    assert [item["instruction"] for item in found["mismatches"]] == guilty
    for item in found["mismatches"]:
        assert (item["cause"], item["explained"]) == ("flipped-bit", True)
        assert item["count"] >= len(item["first"]) > 0
        assert max(abs(first["observed"] - first["simulated"]) for first in item["first"]) <= item["steps"]


def test_the_text_names_instruction_operator_cause_and_values(command):
    status, text = command("verify", DEVICE / "kws.bpte", *options("kws.differs"))
    assert status == 1
    assert text.startswith("MISMATCH: generic and the ETDump differ at instruction 5\n")
    for part in ("quantized_conv2d_nchw", "Explained, in every bit: bit", "position", "device", "15 equal"):
        assert part in text
    assert command("verify", DEVICE / "kws.bpte", *options("kws.differs"), "--all")[1].count("cadence::") == 16


def test_a_tolerance_lets_it_pass_and_says_so():
    program = bundled("kws")[0]
    steps = dspsim.verify(program, **dump_of("kws.differs")).mismatches[0].difference.steps
    assert not dspsim.verify(program, **dump_of("kws.differs"), lsb=steps - 1)
    verdict = dspsim.verify(program, **dump_of("kws.differs"), lsb=steps)
    assert verdict and verdict.counts["tolerated"] == 1
    assert f"within lsb {steps:g}, but not in every bit" in str(verdict).splitlines()[0]


def test_a_verdict_can_be_pickled():
    verdict = dspsim.verify(bundled("kws")[0], **dump_of("kws.differs"))
    copy = pickle.loads(pickle.dumps(verdict))
    assert (str(copy), copy.to_dict(), copy.to_html()) == (str(verdict), verdict.to_dict(), verdict.to_html())


def test_a_short_debug_buffer_is_checked_as_far_as_it_goes():
    files = dump_of("kws.differs")
    buffer = files["debug_buffer"].read_bytes()
    verdict = dspsim.verify(bundled("kws")[0], etdump=files["etdump"], debug_buffer=buffer[:9000])
    assert verdict.counts == {"match": 5, "tolerated": 0, "mismatch": 0, "unchecked": 11}
    assert str(verdict).startswith("MATCH as far as checked")
    assert "Unchecked: instructions 5 to 15 (the debug buffer ends before it)" in str(verdict)
    with pytest.raises(dspsim.Error, match=r"nothing could be checked.*debug buffer ends"):
        dspsim.verify(bundled("kws")[0], etdump=files["etdump"], debug_buffer=b"")


def test_a_fault_in_a_missing_entry_is_not_pinned_on_the_next_instruction_alone():
    program, inputs = bundled("kws")
    steps, outputs, _ = run_device(program, inputs, {3: lambda site: site.right // 2})
    verdict = dspsim.verify(program, **write_etdump([(steps[:2] + steps[4:], outputs)]))
    assert [(item.instruction, item.suspects) for item in verdict.mismatches] == [(4, (2, 3))]
    assert "may lie earlier, in the unchecked instructions 2 and 3" in str(verdict)


def test_an_instruction_that_lacks_one_of_its_results_is_unchecked():
    program, inputs = bundled("encoder")
    steps, outputs, _ = run_device(program, inputs)
    del steps[0].outputs[1]
    verdict = dspsim.verify(program, **write_etdump([(steps, outputs)], size_prefixed=False))
    assert verdict and [step.instruction for step in verdict.steps if step.status == "unchecked"] == [0]


def test_without_the_inputs_only_their_readers_are_unchecked():
    verdict = dspsim.verify(DEVICE / "mlp.pte", **dump_of("mlp.same"))
    assert verdict and [step.status for step in verdict.steps] == ["unchecked"] + ["match"] * 4


def test_other_inputs_are_suspected():
    program, inputs = bundled("kws")
    verdict = dspsim.verify(program, [inputs[0] * 1.5], **dump_of("kws.same"))
    assert [item.instruction for item in verdict.mismatches] == [0]
    assert "method's inputs" in verdict.mismatches[0].explanation.text


def test_another_export_of_the_network_is_suspected():
    program, inputs = bundled("kws")
    faults = dict.fromkeys((1, 3, 5, 7, 9, 14), lambda site: site.right ^ 85)
    assert "another export" in str(dspsim.verify(program, **write_etdump([run_device(program, inputs, faults)[:2]])))


def test_runs_follow_each_other_with_their_state():
    program = program_of(
        {"op": "aten::add.out", "self": "x", "other": "total", "out": "y"},
        {"op": "aten::copy_", "self": "total", "src": "y"},
        inputs={"x": floats(4)},
        state={"total": np.arange(4, dtype=np.float32)},
        outputs=["y"],
    )
    method, inputs = program.load_method(), [np.ones(4, np.float32)]
    runs = [(method.trace(inputs), []) for _ in range(3)]
    assert "of 3; none fails" in str(dspsim.verify(program, inputs, **write_etdump(runs)))
    for step in runs[2][0]:
        step.outputs[0][1] = 9
    verdict = dspsim.verify(program, inputs, **write_etdump(runs))
    assert [item.instruction for item in verdict.mismatches] == [0]
    assert "run 3 of 3" in str(verdict) and verdict.mismatches[0].difference.first == (((1,), 4.0, 9.0),)


def test_a_channels_last_tensor_is_compared_by_its_logical_positions():
    layout = floats(1, 3, 2, 4, dim_order=[0, 2, 3, 1])
    program = program_of({"op": "aten::neg.out", "self": "x", "out": "y"}, inputs={"x": layout}, values={"y": layout})
    x = np.arange(24, dtype=np.float32).reshape(1, 2, 4, 3).transpose(0, 3, 1, 2)
    step = dspsim.TraceStep(0, "", [-x], "")
    assert not step.outputs[0].flags.c_contiguous
    step.outputs[0][0, 2, 1, 0] = 5
    verdict = dspsim.verify(program, [x], **write_etdump([([step], [])]))
    assert [element.position for element in verdict.mismatches[0].difference.first] == [(0, 2, 1, 0)]


@pytest.mark.parametrize(
    ("program", "etdump", "buffer", "cause"),
    [
        ("kws.bpte", "encoder.same.etdp", "encoder.same.bin", "does not belong to this program: its instruction 0"),
        ("mlp.bpte", "kws.same.etdp", "kws.same.bin", "does not belong to this program"),
        ("kws.bpte", "kws.same.etdp", "encoder.same.bin", "debug buffer does not belong to this ETDump"),
        ("kws.bpte", "kws.same.bin", "kws.same.etdp", "the two are swapped"),
        ("kws.bpte", "kws.bpte", "kws.same.bin", "not an ETDump"),
        ("kws.bpte", "absent.etdp", "kws.same.bin", "cannot read"),
    ],
)
def test_the_wrong_files_are_unusable(command, program, etdump, buffer, cause):
    status, text = command("verify", DEVICE / program, "--etdump", DEVICE / etdump, "--debug-buffer", DEVICE / buffer)
    assert status == 2 and cause in text


def test_a_dump_with_other_shapes_is_unusable():
    program, inputs = bundled("mlp")
    steps, _, _ = run_device(program, inputs)
    steps[1].outputs[0] = steps[1].outputs[0][:, :-1].copy()
    with pytest.raises(dspsim.Error, match=r"instruction 1 .* gives int8.*another program"):
        dspsim.verify(program, **write_etdump([(steps, [])]))


def test_a_dump_without_values_or_without_its_buffer_is_unusable():
    with pytest.raises(dspsim.Error, match="holds no values"):
        dspsim.verify(bundled("mlp")[0], **write_etdump([([], [])]))
    with pytest.raises(dspsim.Error, match="go together"):
        dspsim.verify(bundled("mlp")[0], etdump=DEVICE / "mlp.same.etdp")


def test_a_damaged_dump_gives_an_error_or_a_verdict():
    program, files, generator, refused = bundled("mlp")[0], dump_of("mlp.same"), random.Random(0), 0
    whole = files["etdump"].read_bytes()
    with pytest.raises(dspsim.Error, match="truncated or damaged"):
        dspsim.verify(program, **files | {"etdump": whole[:-40]})
    for _ in range(150):
        damaged = bytearray(whole)
        for _ in range(3):
            damaged[generator.randrange(len(whole))] = generator.choice([0, 1, 128, 255, generator.randrange(256)])
        try:
            assert dspsim.verify(program, **files | {"etdump": damaged}).to_html()
        except dspsim.Error:
            refused += 1
    assert 0 < refused < 150
