import re

import numpy as np
import pytest

import dspsim
from support import DATA
from support.bits import assert_same_bits
from support.faulty_device import DEVICE, bundled, dump_of
from support.networks import exported_networks
from support.recordings import recordings
from support.small_programs import floats, linear_chain, program_of


@pytest.mark.parametrize("suffix", [".json", ".pte", ".h"])
def test_a_reduced_case_reproduces_its_mismatch(command, tmp_path, suffix):
    dump, case = dump_of("kws.differs"), tmp_path / f"case{suffix}"
    evidence = "--etdump", dump["etdump"], "--debug-buffer", dump["debug_buffer"]
    status, text = command("reduce", DEVICE / "kws.bpte", *evidence, "-o", case)
    assert status == 0 and f"dspsim verify {case} --expected {tmp_path / 'case.observed.npz'}" in text
    (whole,) = dspsim.verify(DEVICE / "kws.bpte", **dump).mismatches
    (reduced,) = dspsim.verify(case, expected=tmp_path / "case.observed.npz").mismatches
    assert (reduced.difference, reduced.explanation) == (whole.difference, whole.explanation)


def test_the_case_holds_the_devices_inputs_not_the_simulations(tmp_path):
    files = dspsim.reduce(DEVICE / "kws.bpte", instruction=7, path=tmp_path / "case.pte", **dump_of("kws.differs"))
    assert dspsim.verify(files[0], expected=files[-1])
    dspsim.reduce(*bundled("kws"), instruction=7, path=files[0])
    assert not dspsim.verify(files[0], expected=files[-1])


def test_a_difference_between_targets_survives(tmp_path):
    program, inputs = linear_chain(4)
    first = dspsim.diff(program, inputs, against="reference").mismatches[0]
    (case, *_) = dspsim.reduce(program, inputs, instruction=first.instruction, path=tmp_path / "case.json")
    assert dspsim.diff(case, against="reference").mismatches[0].difference == first.difference


def test_each_kind_of_instruction_gives_alone_what_it_gave_in_its_network(tmp_path):
    seen = set()
    for network in exported_networks():
        program, inputs = network.program, network.arrays(0, "input")
        options = {"method": network.case["method"], "target": network.target}
        for step in program.load_method(*options.values()).trace(inputs):
            computes = isinstance(step.outputs[0], np.ndarray) and not re.search("_nop|et_view", step.operator)
            if computes and step.operator not in seen:
                seen.add(step.operator)
                path = tmp_path / ("case.json" if len(seen) % 2 else "case.pte")
                dspsim.reduce(program, inputs, instruction=step.instruction, path=path, **options)
                alone = dspsim.load(path).load_method(target=network.target).execute()
                for found, expected in zip(alone, step.outputs, strict=True):
                    assert_same_bits(found, expected)
    assert len(seen) > 30


def test_an_instruction_that_changes_its_input(tmp_path):
    program = program_of(
        {"op": "aten::copy_", "self": "s", "src": "x"}, inputs={"x": floats(2)}, state={"s": floats(2)}, outputs=["s"]
    )
    for path in (tmp_path / "case.json", tmp_path / "case.pte"):
        dspsim.reduce(program, [[3.0, 4.0]], instruction=0, path=path)
        assert dspsim.load(path).load_method().execute()[0].tolist() == [3, 4]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ((), "name the instruction"),
        (("--instruction", 99), "no kernel at instruction 99"),
        (("--log", DEVICE / "mlp.console.txt"), "blames no single instruction"),
    ],
)
def test_what_cannot_be_reduced_leaves_no_file(command, tmp_path, options, cause):
    status, text = command("reduce", DEVICE / "mlp.pte", "-o", tmp_path / "case.pte", *options)
    assert status == 2 and cause in text and not list(tmp_path.iterdir())


def test_the_program_is_never_overwritten(command, tmp_path):
    path = tmp_path / "mlp.pte"
    path.write_bytes((DEVICE / "mlp.pte").read_bytes())
    assert command("reduce", path, "--instruction", 1, "-o", path)[0] == 2
    assert command("golden", path, "-o", path)[0] == 2
    assert command("diff", path, "--against", "reference", "--html", path)[0] == 2
    assert path.read_bytes() == (DEVICE / "mlp.pte").read_bytes()


@pytest.mark.parametrize("suffix", [".json", ".pte", ".h"])
def test_a_case_keeps_the_bytes_that_a_kernel_reads_past_its_weights(tmp_path, suffix):
    found = recordings(DATA / "recorded" / "generic")
    (case,) = [item for item in found if str(item) == "generic/quantized_linear/case_051"]
    path = tmp_path / f"case{suffix}"
    dspsim.reduce(case.program, case.arrays(0, "input"), method="case_051", instruction=0, path=path)
    assert_same_bits(dspsim.load(path).load_method().execute()[0], case.arrays(0, "output")[0])
