import re
import shutil
import subprocess
import zlib

import numpy as np
import pytest

import dspsim
from dspsim.api.program import executable_of
from dspsim.program.records import ProgramSpec
from dspsim.testing import assert_bit_exact
from support import DATA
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

# The manual's loop, around a printf that knows only %s. The arguments are a step and what it returns; -1 is a hang.
STEPPING_FIRMWARE = r"""
#include <stdio.h>
#include <stdlib.h>
static void small_printf(const char *format, const char *text) {
    for (; *format; format++)
        if (*format != '%') putchar(*format);
        else if (*++format == 's') fputs(text, stdout);
        else abort();
}
#define GOLDEN_PRINTF small_printf
#include "golden.h"
int main(int count, char **arguments) {
    static float arena[16];
    uint8_t *buffers[] = {(uint8_t *)arena};
    uint32_t step = 0;
    int status = 0;
    golden_begin();
    golden_copy_input(0, arena);
    for (; count == 3; step++) {
        status = (int)step == atoi(arguments[1]) ? atoi(arguments[2]) : step == 3 ? 3 : 0;
        if (status) break;
        for (uint32_t i = 0; i < 4; i++) arena[4 * step + 4 + i] = -arena[4 * step + i];
        golden_after_step(step, buffers);
    }
    return status < 0 ? 0 : golden_end(step, (uint32_t)status);
}
"""


def negations():
    places = {f"x{index}": floats(4, arena=1, offset=16 * index) for index in range(4)}
    calls = [{"op": "aten::neg.out", "self": f"x{index}", "out": f"x{index + 1}"} for index in range(3)]
    return program_of(*calls, inputs={"x0": places.pop("x0")}, values=places)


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
    program, inputs = negations(), [[1.5, -2.0, 3.0, 4.0]]
    (tmp_path / "golden.h").write_text(dspsim.golden(program, inputs))
    compile_c(tmp_path, FIRMWARE)
    good, bad = (subprocess.run([tmp_path / "main", *fault], capture_output=True) for fault in ([], ["fault"]))
    assert (good.returncode, bad.returncode) == (0, 3)
    assert assert_bit_exact(program, inputs, log=good.stdout).counts["match"] == 3  # without a call of golden_end
    verdict = dspsim.verify(program, inputs, log=bad.stdout)
    assert [step.status for step in verdict.steps] == ["match", "mismatch", "unchecked"]
    assert "depends on instruction 1" in verdict.steps[2].reason
    with pytest.raises(dspsim.Error, match="made for other inputs"):
        dspsim.verify(program, log=good.stdout)
    with pytest.raises(dspsim.Error, match="does not belong to this program"):
        dspsim.verify(DEVICE / "mlp.pte", log=good.stdout)


@needs_gcc
def test_the_header_shows_an_error_and_a_hang_with_a_small_printf(tmp_path):
    # These inputs give a checksum that begins with zeros.
    arrays = (np.float32([value, 2, 3, 4]) for value in range(9999))
    program, inputs = negations(), [next(array for array in arrays if zlib.crc32(array) < 2**24)]
    (tmp_path / "golden.h").write_text(dspsim.golden(program, inputs))
    compile_c(tmp_path, STEPPING_FIRMWARE, "-O2", "-Wconversion")
    for arguments, status, words in [
        ("9 0", 0, "MATCH: "),
        ("2 18", 1, "FAILED: .*step 2 returned 0x12 .InvalidArgument.; nothing came back from instruction 2"),
        ("2 3", 1, "FAILED: .*the method took 2 steps"),
        ("3 1", 1, "FAILED: .*step 3 returned 0x01"),
        ("1 -1", 0, "FAILED: .*without the golden header's end marker; nothing came back from instruction 1"),
    ]:
        done = subprocess.run([tmp_path / "main", *arguments.split()], capture_output=True)
        assert done.returncode == status and re.match(words, str(dspsim.verify(program, inputs, log=done.stdout)))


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
    assert dspsim.verify(program, inputs, log=log).matching_targets == ["reference", "vision"]


@pytest.mark.parametrize("name", ["mlp.checksums.txt", "mlp.checksums.v2.txt"])
def test_a_saved_log_of_each_version_is_read_and_a_later_version_refused(name):
    log = (DEVICE / name).read_bytes()
    assert dspsim.verify(DEVICE / "mlp.pte", log=log).counts["match"] == 5
    with pytest.raises(dspsim.Error, match="version 3"):
        dspsim.verify(DEVICE / "mlp.pte", log=re.sub(rb" v\d ", b" v3 ", log))


def test_saved_logs_with_bounds_and_an_error_are_still_read():
    def verdict(name):
        inputs, log = [np.arange(-64, 64, dtype=np.float32).reshape(4, 32) / 16], DATA / "formats" / name
        return dspsim.verify(DATA / "formats" / "sigmoids.v1.json", inputs, log=log, approximate=True)

    assert [step.status for step in verdict("sigmoids.bounded.v2.txt").steps] == ["tolerated", "match", "mismatch"]
    assert re.match("FAILED: .*step 3 returned 0x12", str(verdict("sigmoids.error.v2.txt")))


def test_the_prefix_must_be_an_identifier():
    with pytest.raises(dspsim.Error, match="C identifier"):
        dspsim.golden(*bundled("mlp"), prefix="a b")
