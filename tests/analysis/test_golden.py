import re
import shutil
import subprocess
import zlib

import numpy as np
import pytest

import dspsim
from dspsim.api.program import executable_of
from dspsim.program.records import ProgramSpec
from support.faulty_device import DEVICE, bundled, run_device
from support.small_programs import floats, linear_chain, program_of

needs_gcc = pytest.mark.skipif(not shutil.which("gcc"), reason="gcc is not installed")

# Firmware for three instructions that each negate four floats. With an argument, the second one has a fault.
FIRMWARE = """
#include "golden.h"
int main(int count, char **arguments) {
    static float arena[16];
    uint8_t *buffers[] = {(uint8_t *)arena};
    int differing = 0;
    (void)arguments;
    golden_begin();
    golden_copy_input(0, arena);
    for (uint32_t step = 0; step < 3; step++) {
        for (int i = 0; i < 4; i++) arena[4 * step + 4 + i] = -arena[4 * step + i] + (count > 1 && step == 1);
        differing += golden_after_step(step, buffers);
    }
    return differing + golden_output_differs(0, arena + 12);
}
"""


def compile_c(folder, source, *options):
    (folder / "main.c").write_text(source)
    flags = ["-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror"]
    subprocess.run(["gcc", *flags, *options, "main.c", "-o", "main"], cwd=folder, check=True)


def log_of(steps):
    line = "[0.1] dspsim crc32 instruction={} result={} value={:08x} ok\r\n".format
    lines = (line(s.instruction, i, zlib.crc32(out.tobytes())) for s in steps for i, out in enumerate(s.outputs))
    return "".join(lines).encode()


@needs_gcc
def test_firmware_prints_checksums_that_verify_reads(tmp_path):
    places = {f"x{index}": floats(4, arena=1, offset=16 * index) for index in range(4)}
    calls = [{"op": "aten::neg.out", "self": f"x{index}", "out": f"x{index + 1}"} for index in range(3)]
    program, inputs = program_of(*calls, inputs={"x0": places.pop("x0")}, values=places), [[1.5, -2.0, 3.0, 4.0]]
    (tmp_path / "golden.h").write_text(dspsim.golden(program, inputs))
    compile_c(tmp_path, FIRMWARE)
    good, bad = (subprocess.run([tmp_path / "main", *fault], capture_output=True) for fault in ([], ["fault"]))
    assert (good.returncode, bad.returncode) == (0, 3)
    assert dspsim.verify(program, inputs, log=good.stdout).counts["match"] == 3
    verdict = dspsim.verify(program, inputs, log=bad.stdout)
    assert [step.status for step in verdict.steps] == ["match", "mismatch", "unchecked"]
    assert "depends on instruction 1" in verdict.steps[2].reason
    with pytest.raises(dspsim.Error, match="made for other inputs"):
        dspsim.verify(program, log=good.stdout)
    with pytest.raises(dspsim.Error, match="does not belong to this program"):
        dspsim.verify(DEVICE / "mlp.pte", log=good.stdout)


@needs_gcc
def test_headers_compile_side_by_side_whatever_the_method_is_called(command, tmp_path):
    assert command("golden", DEVICE / "encoder.bpte", "-o", tmp_path / "a.h")[0] == 0
    empty = executable_of(program_of(constants={"c": np.zeros(0, np.float32)}, outputs=["c"])).spec.methods[0]
    hostile = dspsim.Program(ProgramSpec([empty._replace(name="*/\n#error ??/ é /*")]))
    (tmp_path / "b.h").write_text(dspsim.golden(hostile, prefix="other"))
    compile_c(tmp_path, '#include "a.h"\n#include "b.h"\n#include "a.h"\nint main(void) { return 0; }\n')


def test_the_header_holds_the_checksums_of_upstreams_dump():
    buffer, header = (DEVICE / "kws.same.bin").read_bytes(), dspsim.golden(*bundled("kws"))
    rows = re.findall(r"(\d+), 0x([0-9a-f]{8})u\}", header)
    assert len(rows) == 16
    for size, checksum in rows:  # the runner aligns each tensor to 16 bytes
        assert any(zlib.crc32(buffer[at : at + int(size)]) == int(checksum, 16) for at in range(0, len(buffer), 16))


def test_a_checksum_is_enough_to_explain_a_fault_and_to_see_the_next():
    program, inputs = bundled("kws")
    faults = {3: lambda site: site.narrowed(np.trunc(site.scaled())), 9: lambda site: site.right ^ 1}
    verdict = dspsim.verify(program, log=log_of(run_device(program, inputs, faults)[0]))
    assert [(item.instruction, *item.explanation[:2]) for item in verdict.mismatches] == [
        (3, "rounding", True),
        (9, "unknown", False),
    ]


def test_checksums_can_point_to_another_target():
    program, inputs = linear_chain(3)
    log = log_of(program.load_method(target="reference").trace(inputs))
    assert dspsim.verify(program, inputs, log=log).matching_targets == ["reference"]


def test_a_saved_log_of_version_1_is_read_and_a_later_version_refused():
    log = (DEVICE / "mlp.checksums.txt").read_bytes()
    assert dspsim.verify(DEVICE / "mlp.pte", log=log).counts["match"] == 5
    with pytest.raises(dspsim.Error, match="version 2"):
        dspsim.verify(DEVICE / "mlp.pte", log=log.replace(b" v1 ", b" v2 "))


def test_the_prefix_must_be_an_identifier():
    with pytest.raises(dspsim.Error, match="C identifier"):
        dspsim.golden(*bundled("mlp"), prefix="a b")
