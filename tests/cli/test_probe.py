"""`dspsim probe`, on logs of upstream's runtime and on logs made by running the written files."""

import random
import re

import numpy as np
import pytest

import dspsim
from support import ROOT
from support.command_line import command

LOGS = ROOT / "tests" / "data" / "probes"
BOOT = "\rBooted up in DSP.\n"


def runs_of(name):
    return [BOOT + run for run in (LOGS / name).read_bytes().decode().split(BOOT)[1:]]


@pytest.fixture
def read(tmp_path):
    def read_logs(*texts, json=True):
        paths = [tmp_path / f"{number}.log" for number in range(len(texts))]
        for path, text in zip(paths, texts, strict=True):
            path.write_bytes(text.encode())
        return command("probe", "--log", *paths, *(["--json"] if json else []))

    return read_logs


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("probes") / "new" / "folder"
    assert command("probe", path).status == 0
    return path


def printed_on(path, target):
    """As by firmware that registers every operator, and prints nothing but its outputs."""
    try:
        outputs = dspsim.load(path).load_method("forward", target=target).execute([np.ones(1, np.float32)])
    except dspsim.Error:
        return ""
    assert all(output.dtype == np.float32 and output.size >= 20 for output in outputs)
    return "".join(
        f"First 20 elements of output {number}\n" + "".join(f"{value:f} \n" for value in output[:20])
        for number, output in enumerate(outputs)
    )


def status_of(document, question):
    return next(each["status"] for each in document["questions"] if each["question"] == question)


@pytest.mark.parametrize(
    ("name", "likeliest", "answered"),
    [
        ("generic-1.4.1.log", ["generic@1.4", "generic@1.5"], 38),
        ("generic-1.1.0.log", ["generic@1.1"], 34),
        ("vision-1.4.1.log", ["vision@1.4", "vision@1.5"], 29),
        ("cortex-m7-1.4.1.log", ["generic@1.4+fma+newlib-fma", "generic@1.5+fma+newlib-fma"], 38),
        ("portable-1.6.0.log", ["generic@1.6", "onednn@1.6"], 10),
    ],
)
def test_upstreams_runtime_is_named(name, likeliest, answered):
    outcome = command("probe", "--log", LOGS / name, "--json")
    assert (outcome.status, outcome.json["likeliest"], outcome.json["report"]) == (0, likeliest, [])
    assert outcome.json["targets"][: len(likeliest)] == likeliest
    assert len(outcome.json["answered"]) == answered


def test_a_header_holds_the_same_program(folder):
    programs = sorted(folder.glob("*.pte"))
    assert len(programs) == len(list(folder.glob("*.h"))) > 20
    for path in programs:
        assert (
            bytes.fromhex("".join(re.findall("0x(..)", path.with_suffix(".h").read_text("utf-8")))) == path.read_bytes()
        )


@pytest.mark.parametrize(
    "target",
    [
        *("hifi4@1.4", "hifi4@1.2", "hifi4@1.5+newlib", "hifi4-single@1.6+fma", "reference+newlib"),
        *("fusion-g3@1.4+fma+newlib-fma", "onednn@1.3", "vision@1.1"),
    ],
)
def test_a_simulated_board_is_named(target, folder, read):
    logs = [printed_on(path, target) for path in sorted(folder.glob("*.pte"))]
    random.Random(1).shuffle(logs)
    outcome = read("".join(logs[:9]), "".join(logs[9:]))
    assert (outcome.status, outcome.json["targets"][0], outcome.json["contradictions"]) == (0, target, [])


def test_a_part_of_the_probes_settles_only_a_part(read):
    first = runs_of("generic-1.4.1.log")[0]
    document = read(first).json
    assert document["answered"] == ["quantize-ties", "quantize-scaling", "quantize-overflow"]
    assert {"generic@1.6+fma", "generic@1.0"} < set(document["targets"]) and "hifi4@1.4" not in document["targets"]
    assert status_of(document, "multiply-add") == "missing" and "03-fusing" in document["next_probes"]
    assert read(first, json=False).out.startswith("Not settled")


def test_a_failure_to_load_is_evidence(read):
    quantize, _, _, exp, *_ = runs_of("generic-1.4.1.log")
    failed = runs_of("vision-1.4.1.log")[3]
    assert read(quantize, exp).json["targets"][0] == "generic@1.4"
    document = read(quantize + failed).json
    assert (document["targets"][0], status_of(document, "exp")) == ("generic@1.2", "failed")
    assert "generic@1.4" in document["targets"]


def test_a_failure_that_the_model_does_not_expect_is_reported(read):
    runs = runs_of("generic-1.4.1.log")
    runs[1] = runs[1].replace("Model executed successfully.", "Execution of method forward failed with status 0x12")
    outcome = read("".join(runs))
    assert (outcome.status, status_of(outcome.json, "linear-ties")) == (0, "failed")
    assert outcome.json["report"][1].startswith("02-linear: failed, though the stock build should run it")


def test_a_crash_after_the_outputs_takes_nothing_away(read):
    assert len(read(runs_of("generic-1.4.1.log")[0] + "Segmentation fault\n").json["answered"]) == 3


def test_a_contradiction_is_a_short_report(read):
    runs = runs_of("generic-1.4.1.log")
    runs[9] = runs[9].replace("\r-64.000000", "\r64.000000")
    outcome = read("".join(runs))
    assert (outcome.status, outcome.json["targets"], outcome.json["contradictions"]) == (1, [], ["sum-overflow"])
    assert outcome.json["report"] == [
        f"dspsim {dspsim.__version__}, generic@1.4, 38 answered",
        "sum-overflow: board 64 64 64 (saturates, or sums in a wider type); model 64 -64 -64 (wraps)",
    ]
    assert read("".join(runs), json=False).out.startswith("No target gives all these values")


@pytest.mark.parametrize("value", ["nan", "7.000000"])
def test_even_the_padding_must_be_right(value, read):
    head, _, tail = runs_of("generic-1.4.1.log")[2].rpartition("0.000000")
    outcome = read(head + value + tail, head + value + tail)
    assert (outcome.status, outcome.json["contradictions"]) == (1, ["multiply-add"])


def test_two_firmwares_in_one_log_name_no_target(read):
    generic, vision = (runs_of(name)[0] for name in ("generic-1.4.1.log", "vision-1.4.1.log"))
    assert read(generic, generic).status == 0
    outcome = read(generic, vision)
    assert (outcome.status, outcome.json["targets"]) == (1, [])
    assert status_of(outcome.json, "quantize-ties") == "conflicting"


def test_a_lost_line_never_makes_a_wrong_answer(read):
    quantize, _, fusing, *_ = runs_of("generic-1.4.1.log")
    lines = [line for line in fusing.split("\r") if line]
    for lost, line in enumerate(lines):
        outcome = read(quantize + "\r".join(lines[:lost] + lines[lost + 1 :]))
        assert outcome.status == 0
        assert ("multiply-add" in outcome.json["answered"]) == (lost < len(lines) - 21), line


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "no 'First 20 elements"),
        ("First 20 elements of output 0\n" + "1.000000\n" * 20, "none of its runs printed the tag"),
        (runs_of("generic-1.4.1.log")[0][:300], "cut short"),
        (runs_of("vision-1.4.1.log")[3], "04-exp failed"),
    ],
    ids=["empty", "foreign", "cut", "failed"],
)
def test_a_log_without_an_answer_is_unusable(text, words, read):
    outcome = read(text)
    assert outcome.status == 2 and words in outcome.err


def test_bad_arguments(tmp_path):
    (tmp_path / "file").touch()
    for arguments in ([], [tmp_path, "--log", "x"], ["--log", tmp_path / "absent"], [tmp_path / "file"]):
        outcome = command("probe", *arguments)
        assert outcome.status == 2 and outcome.err.startswith("dspsim: error: ")


def test_wildcards_that_the_shell_left_are_expanded(read, tmp_path):
    runs = runs_of("generic-1.4.1.log")
    named = read("".join(runs[:9]), "".join(runs[9:]))
    assert named.status == 0 and command("probe", "--log", tmp_path / "*.log", "--json") == named
    assert "cannot read" in command("probe", "--log", tmp_path / "*.txt").err


def test_a_log_that_powershell_redirected_reads_the_same(tmp_path):
    log = LOGS / "generic-1.4.1.log"
    (tmp_path / "wide.log").write_text(log.read_text("utf-8"), "utf-16", newline="\r\n")
    assert command("probe", "--log", tmp_path / "wide.log", "--json") == command("probe", "--log", log, "--json")
