"""No run that failed, stopped early or came back damaged passes, and the first line says what happened and where."""

import random
import re

import numpy as np
import pytest

import dspsim
from support.etdumps import write_etdump
from support.faulty_device import DEVICE, bundled, dump_of, run_device
from support.platforms import needs_posix
from support.runner_logs import FORMS, MLP_SCORES, printed_log
from support.small_programs import floats, program_of

MLP = dspsim.load(DEVICE / "mlp.pte")
STOCK, V1, V2 = ((DEVICE / f"mlp.{name}.txt").read_text("utf-8") for name in ("console", "checksums", "checksums.v2"))
LOGS = {"stock": STOCK, "bare": re.sub(r"(?m)^.*\] ", "", STOCK), "v1": V1, "v2": V2}
LOGS |= {form: printed_log(form, MLP_SCORES) for form in FORMS}
KERNEL_FAILED = "KernelCall failed at instruction 0:2 in operator cadence::quantized_relu.per_tensor_out: 0x12"
REPORTS = [
    f"E 00:00:01.000000 executorch:method.cpp:1324] {KERNEL_FAILED}",
    "E [executorch:op_add.cpp:31] anything at the level Error",
    "F 00:00:01.000000 executorch:tensor_impl.cpp:58] In function size(), assert failed (dim < dim_): out of range",
    KERNEL_FAILED,
    "Check failed (tensors_have_same_dim_order(a, out)): ",
    "Execution of method forward failed with status 0x12",
    "execute() failed for 'forward': 0x12",
    "load_method('forward') failed: 0x14",
    "ET: Program loading failed @ 0x0x2000: 0x23",
    "Segmentation fault (core dumped)",
    "dspsim error step=2 code=0x00000012",
]
TWO_OUTPUTS = program_of(
    {"op": "aten::neg.out", "self": "x", "out": "y"},
    {"op": "aten::neg.out", "self": "y", "out": "z"},
    inputs={"x": floats(2)},
    outputs=["y", "z"],
)


def first_line(log, program=MLP):
    """Of the report or of the error. Only that of a pass begins with MATCH."""
    try:
        verdict = dspsim.verify(program, log=log.encode())
    except dspsim.Error as error:
        return f"error: {error}"
    line = str(verdict).splitlines()[0]
    assert line.startswith("MATCH") == verdict.ok == verdict.to_dict()["ok"]
    return line


def without(log, *numbers):
    return "".join(line for number, line in enumerate(log.splitlines(True), 1) if number not in numbers)


def essential(lines):
    """The places of the lines without which a run's values are not all there."""
    return [
        place for place, line in enumerate(lines) if re.search(r"First|crc32|steps=|\.\d{6}$|Output|, $|\]\)$", line)
    ]


@pytest.mark.parametrize("log", LOGS.values(), ids=LOGS)
def test_healthy_logs_pass_plainly(log):
    chatter = "\n$ dspsim golden mlp.pte -o golden.h\nE (12) wifi: connect failed\nHardFault handler installed\n"
    chatter += "HardFault count: 0\nstack overflow check: on\nassertions enabled\n"
    for variant in (log, log.rstrip(), log + log, log.replace("\n", "\n\r"), log.replace("\n", chatter)):
        assert first_line(variant).startswith("MATCH: ")


@pytest.mark.parametrize(
    ("log", "words"),
    [
        (without(STOCK, *range(10, 21)), "the log has only 1 of the 12 values of output 0, which line 8 announces"),
        (STOCK.replace("0.910924", "0.91#924"), "line 14 of the log should be a value, but is unreadable"),
        (STOCK + STOCK.splitlines(True)[-1], "line 21 of the log is one value more than the 12"),
        (STOCK + without(STOCK, *range(7, 21)), "the log stops at line 26, before output 0"),
        (without(STOCK, *range(7, 21)) + STOCK, "the log stops at line 6, before output 0"),
        (without(V1, 3, 4, 5, 6) + REPORTS[0], f"at line 3 of the log, the device reported: {KERNEL_FAILED}"),
        (without(V1, 5, 6), "the log stops early; nothing came back from instruction 3 (cadence::quantized_linear"),
        (without(V1, 3), "the log has lost lines: the checksum of instruction 1 "),
        (V1 + without(V1, 2, 3, 4, 5, 6), "the log stops early; nothing came back from instruction 0"),
        (V1.replace("88bee6d3", "88be6d3"), "line 4 of the log is damaged"),
        (V1 + V1.splitlines(True)[-1], "the log has a checksum of instruction 4 too many"),
        (LOGS["bare"].replace("0.910924", "0.91x924"), "line 14 of the log should be a value, but is unreadable"),
        (without(STOCK, *range(7, 21)) + without(STOCK, *range(1, 6)), "the log stops at line 6, before output 0"),
        (STOCK + STOCK.splitlines(True)[6], "the log stops at line 21, before output 0"),
        (V1.rstrip() + REPORTS[-1], "at line 6 of the log, the device reported: step 2 returned 0x12"),
        (V1.rstrip() + V1.splitlines()[0], "line 6 of the log is damaged"),
        (V1 + "dspsim gold", "line 7 of the log is damaged"),
        (V1 + REPORTS[1] + " x" * 2000, "at line 7 of the log, the device reported: anything"),
        (without(V2, 7), "the log stops at line 6, without the golden header's end marker"),
        (without(V2, 4, 5, 6, 7) + REPORTS[-1], "at line 4 of the log, the device reported: step 2 returned 0x12"),
    ],
    ids=range(20),
)
def test_the_first_line_says_what_happened_and_where(log, words):
    assert first_line(log).startswith(f"FAILED: {words}")


@pytest.mark.parametrize(
    "words",
    [
        "zsh: segmentation fault  ./runner",
        "Killed",
        "Floating point exception",
        "qemu: uncaught target signal 11",
        "Program received signal SIGSEGV",
        "runner: main.c:3: main: Assertion `x' failed.",
        "ASSERTION FAIL [x] @ main.c:3",
        "***ERROR*** A stack overflow in task main has been detected.",
        "***** BUS FAULT *****",
        "Fatal exception (28):",
        "abort() was called at PC 0x400d1234",
        "free(): invalid pointer",
        "ERROR: inference failed",
    ],
)
def test_a_crash_after_the_last_value_fails(words):
    assert first_line(f"{STOCK}{words}\n").startswith("FAILED: at line 21 of the log, the device reported: ")


def test_a_failed_run_has_exit_status_1_and_blames_no_instruction(command, tmp_path):
    (tmp_path / "log").write_text(without(V2, 3))
    status, found = command("verify", DEVICE / "mlp.pte", "--log", tmp_path / "log", "--json")
    assert (status, found["mismatches"]) == (1, []) and "instruction 1" in found["failure"]


def test_a_damaged_digit_of_a_checksum_is_suspected():
    verdict = dspsim.verify(MLP, log=V2.replace("88bee6d3", "88bee6d4").encode())
    assert not verdict and "its line is damaged" in verdict.mismatches[0].reason


@pytest.mark.parametrize("word", ["nan", "-nan(0x400000)", "-nan(ind)", "NaN", "inf", "-Infinity"])
def test_a_value_that_is_not_finite_differs_in_its_place(word):
    (mismatch,) = dspsim.verify(MLP, log=STOCK.replace("-1.234809", word).encode()).mismatches
    assert [element.position for element in mismatch.difference.first] == [(0, 4)]


def test_each_output_must_come_back_from_the_runner_that_always_prints_20():
    def printed(place, value):
        return f"First 20 elements of output {place}\n" + "".join(f"{v:f} \n\n" for v in [value] * 2 + [7e30] * 18)

    assert first_line(printed(0, -1) + printed(1, 1), TWO_OUTPUTS).startswith("MATCH: ")
    assert first_line(printed(0, -1), TWO_OUTPUTS) == "FAILED: the log stops at line 40, before output 1"
    assert first_line(printed(1, 1), TWO_OUTPUTS) == "FAILED: the log lacks output 0"


def test_evidence_that_is_partial_by_nature_matches_as_far_as_checked():
    program = program_of({"op": "aten::neg.out", "self": "x", "out": "y"}, inputs={"x": floats(30)})
    assert first_line("First 20 elements of output 0:\n" + "-1.000000\n" * 20, program).startswith("MATCH as far as")


@pytest.mark.parametrize("log", LOGS.values(), ids=LOGS)
def test_no_log_that_is_cut_or_loses_repeats_or_damages_a_value_passes(log):
    generator, lines = random.Random(0), log.splitlines()
    variants = [log[: generator.randrange(len(log) - 1)] for _ in range(30)]
    variants += [log[:-count] for count in range(2, 6)]
    variants += ["\n".join(lines[:count]) for count in range(len(lines))]
    variants += [log + "\n".join(lines[:count]) for count in range(1, len(lines))]
    variants += ["\n".join([*lines[:count], log]) for count in range(2, len(lines))]
    for report in REPORTS:
        place = generator.randrange(len(lines) + 1)
        variants.append("\n".join([*lines[:place], report, *lines[place:]]))
    for place in essential(lines):
        before, line, after = lines[:place], lines[place], lines[place + 1 :]
        variants.append("\n".join([*before, *after]))
        if "steps=" not in line and line != "])":  # a second end marker says nothing new
            variants.append("\n".join([*before, line, line, *after]))
        start = re.search(r"First|dspsim|Output|\S+(?:, .*)?$", line).start()
        at = generator.randrange(start, len(line.rstrip(": ")))
        variants.append("\n".join([*before, line[:at] + generator.choice("#\ufffd~") + line[at + 1 :], *after]))
    assert [variant for variant in variants if first_line(variant).startswith("MATCH")] == []


def test_no_truncated_dump_is_a_plain_match():
    program, inputs = bundled("mlp")
    steps, outputs, _ = run_device(program, inputs)
    generator, twice = random.Random(0), write_etdump([(steps, outputs)] * 2)
    recorded = {name: path.read_bytes() for name, path in dump_of("mlp.same").items()}
    assert str(dspsim.verify(program, **twice)).startswith("MATCH: ")
    variants = [write_etdump([(steps, outputs), (steps[:count], [])]) for count in range(1, len(steps) + 1)]
    variants += [{"trace": steps[:count]} for count in range(len(steps))]
    tensor_bytes = sum(step.outputs[0].nbytes for step in steps)  # the runner saves its whole buffer, used or not
    for dump in (twice, recorded | {"debug_buffer": recorded["debug_buffer"][:tensor_bytes]}):
        for name, data in dump.items():
            used = len(data.rstrip(b"\0"))
            variants += [
                dump | {name: data[:size]} for size in (used - 1, used // 2, *generator.sample(range(used), 12))
            ]
    verdicts = 0
    for options in variants:
        try:
            verdict = dspsim.verify(program, inputs, **options)
        except dspsim.Error:
            continue
        verdicts += 1
        assert str(verdict).startswith("MATCH as far as checked") and verdict.partial
    assert verdicts > 20


@needs_posix("a line end in a file's name")
def test_a_name_from_a_file_cannot_forge_a_line(command, tmp_path):
    forged = "\nMATCH: all is well"
    folder = tmp_path / "samples"
    folder.mkdir()
    good, bad, model = tmp_path / f"x{forged}.npy", tmp_path / f"y{forged}.npy", DEVICE / "mlp.pte"
    for path in (good, folder / good.name):
        np.save(path, np.random.default_rng(0).normal(size=(1, 40)).astype(np.float32))
    for path in (bad, folder / bad.name):
        path.write_bytes(b"")
    commands = [
        ["diff", model, "-i", good, "--against", "hifi4"],
        ["diff", model, "-i", folder, "--against", "hifi4"],
        ["verify", model, "-i", bad, "--expected", good],
        ["golden", model, "-i", good, "-o", tmp_path / f"{forged}.h"],
        ["reduce", model, "-i", good, "--instruction", 1, "-o", tmp_path / f"{forged}.pte"],
        ["run", model, "-i", good, "-o", tmp_path / f"{forged}.npz"],
        ["run", model, "-i", folder],
        ["profile", model, "-i", good, "--runs", 1],
        ["check", model, "-i", good],
    ]
    texts = {f"{number} {words[0]}": command(*words)[1] for number, words in enumerate(commands)}
    assert all("all is well" in text for text in texts.values())
    assert [name for name, text in texts.items() if forged in text] == []
