"""`verify` and `reduce` with what a debugger saves, and the advice on what to save next."""

import math
from itertools import pairwise

import numpy as np
import pytest

import dspsim
from support.faulty_device import DEVICE, bundled, run_device
from support.small_programs import floats, program_of


class Board:
    """It lays the results out as `inspect` says, one after another, so that later ones overwrite earlier ones."""

    def __init__(self, name, faults=None):
        self.program, self.inputs = bundled(name)
        self.steps, self.outputs, self.sites = run_device(self.program, self.inputs, faults)
        self._method = dspsim.inspect(self.program).methods[0]

    def arena(self, after):
        memory = bytearray(b"\xa5" * self._method["arenas"][0]["bytes"])
        for step in self.steps[: after + 1]:
            for value, planned in zip(
                step.outputs, self._method["instructions"][step.instruction]["outputs"], strict=True
            ):
                memory[planned["offset"] : planned["offset"] + value.nbytes] = value.tobytes()
        return memory

    def verify(self, **options):
        return dspsim.verify(self.program, self.inputs, **options)


def checked(verdict):
    return [step.instruction for step in verdict.steps if step.status != "unchecked"]


def test_a_healthy_arena_matches_after_every_instruction():
    board = Board("kws")
    for after in range(len(board.steps)):
        verdict = board.verify(arena={1: board.arena(after)}, after=after)
        assert verdict and verdict.partial and checked(verdict)[-1] == after
        assert after == 15 or verdict.next_dump.ranges[0].instruction == 15


def test_every_result_that_is_still_there_is_checked():
    board = Board("kws")
    memory, planned = board.arena(15), dspsim.inspect(board.program).methods[0]["instructions"]
    spans = [
        (call["outputs"][0]["offset"], step.outputs[0].nbytes) for call, step in zip(planned, board.steps, strict=True)
    ]
    intact = [at for at, (a, n) in enumerate(spans) if all(b >= a + n or b + m <= a for b, m in spans[at + 1 :])]
    assert checked(board.verify(arena={1: memory}, after=15)) == intact and len(intact) > 1
    for at in intact:
        damaged = bytearray(memory)
        damaged[sum(spans[at]) - 1] ^= 1
        assert board.verify(arena={1: damaged}, after=15).mismatches[0].instruction == at


@pytest.mark.parametrize(("name", "guilty"), [("kws", 1), ("kws", 7), ("kws", 14), ("encoder", 4), ("encoder", 22)])
def test_each_round_of_the_advice_halves_the_suspects(name, guilty):
    board, tensors = Board(name, {guilty: lambda site: site.right // 2}), {}
    verdict, counts = board.verify(expected=board.outputs), []
    while advice := verdict.next_dump:
        counts.append(len(advice.suspects))
        assert guilty in advice.suspects and len(counts) < 9
        memory = board.arena(advice.after)
        tensors |= {(at, k): bytes(memory[offset : offset + length]) for at, k, _, offset, length in advice.ranges}
        verdict = board.verify(expected=board.outputs, tensor=tensors)
    assert all(later <= math.ceil(earlier / 2) for earlier, later in pairwise(counts))
    assert (verdict.mismatches[0].instruction, verdict.mismatches[0].suspects) == (guilty, ())


def test_the_advice_cuts_outside_a_loop():
    program = program_of(
        {"op": "aten::neg.out", "self": "x", "out": "a"},
        {"label": "again"},
        {"op": "aten::neg.out", "self": "a", "out": "b"},
        {"op": "executorch_prim::add.Scalar", "args": ["i", 1, "i"]},
        {"op": "executorch_prim::eq.Scalar", "a": "i", "b": 3, "out": "done"},
        {"jump": "again", "unless": "done"},
        {"op": "aten::neg.out", "self": "b", "out": "y"},
        inputs={"x": floats(2)},
        values={"i": 0},
        outputs=["y"],
    )
    x, wrong = np.float32([1, 2]), {"expected": [np.float32([5, 7])]}
    advice = dspsim.verify(program, [x], **wrong).next_dump
    assert (advice.after, [item.instruction for item in advice.ranges]) == (0, [0])
    assert dspsim.verify(program, [x], tensor={0: -x}, **wrong).next_dump is None


def test_a_result_that_is_overwritten_later_leads_to_the_writer():
    calls = [{"op": "aten::neg.out", "self": f"v{at}", "out": f"v{at + 1}"} for at in range(9)]
    program, x = program_of(*calls, inputs={"v0": floats(4)}, outputs=["v1", "v9"]), np.float32([1, 2, 3, 4])
    method = dspsim.inspect(program).methods[0]

    def arena(after):
        memory = np.zeros(method["arenas"][0]["bytes"] // 4, np.float32)
        starts = [call["outputs"][0]["offset"] // 4 for call in method["instructions"]]
        for at in range(after + 1):
            memory[starts[at] : starts[at] + 4] = x if at % 2 else -x
        memory[starts[0]] += after >= 6
        return {1: memory.tobytes()}

    stops = [8]
    while (verdict := dspsim.verify(program, [x], arena=list(map(arena, stops)), after=stops)).next_dump:
        stops.append(verdict.next_dump.after)
        assert not verdict and len(stops) < 7
    assert "result of instruction 0: something wrote over it during instruction 6" in verdict.failure


def test_the_commands_take_files(command, tmp_path):
    board, model = Board("kws", {5: lambda site: site.right // 2}), DEVICE / "kws.bpte"
    for after in (4, 5):
        (tmp_path / f"{after}.bin").write_bytes(board.arena(after))
    (tmp_path / "4.txt").write_text(board.arena(4).hex("\n", 32))
    np.save(tmp_path / "r4.npy", board.steps[4].outputs[0])
    board.steps[5].outputs[0].tofile(tmp_path / "r5.bin")
    stops = ["--arena", f"1={tmp_path}/4.txt", "--after", 4, "--arena", f"1={tmp_path}/5.bin", "--after", 5]
    for options in (stops, ["--tensor", f"4={tmp_path}/r4.npy", "--tensor", f"5.0={tmp_path}/r5.bin"]):
        status, found = command("verify", model, *options, "--json")
        assert status == 1 and [(item["instruction"], item.get("suspects")) for item in found["mismatches"]] == [
            (5, None)
        ]
        assert command("reduce", model, *options, "-o", tmp_path / "case.json")[0] == 0
        (observed,) = np.load(tmp_path / "case.observed.npz").values()
        assert observed.tobytes() == board.steps[5].outputs[0].tobytes()
    assert command("verify", model, "--after", 4, "--arena", f"1={tmp_path}/4.bin")[0] == 0
    found = command("verify", model, "--tensor", f"5={tmp_path}/r5.bin", "--json")[1]["next_dump"]
    assert (found["after"], found["suspects"], found["ranges"][0]["length"]) == (2, [0, 1, 2, 3, 4, 5], 2000)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--arena 1=FILE", "go together"),
        ("--after 3", "go together"),
        ("--arena 0=FILE --after 3", "no arena 0"),
        ("--arena 1=FILE --after 99", "no kernel at instruction 99"),
        ("--arena 1=FILE --after 3", "has 100 bytes, but arena 1 has"),
        ("--arena FILE --after 3", "takes A=FILE"),
        ("--after 2 --arena 1=FILE --after 3 --arena 1=FILE", "in that order"),
        ("--tensor 3=FILE", "100"),
        ("--tensor 3.1=FILE", "no result 1"),
        ("--tensor 3=FILE --tensor 3.0=FILE", "given twice"),
        ("--tensor FILE", "takes N=FILE"),
    ],
)
def test_unusable_dumps(command, tmp_path, options, cause):
    (tmp_path / "dump.bin").write_bytes(bytes(100))
    words = [word.replace("FILE", str(tmp_path / "dump.bin")) for word in options.split()]
    status, text = command("verify", DEVICE / "kws.bpte", *words)
    assert status == 2 and cause in text


def test_a_dump_neither_hides_nor_mends_a_checksum():
    program, log = dspsim.load(DEVICE / "mlp.pte"), (DEVICE / "mlp.checksums.v2.txt").read_bytes()
    right = program.load_method().trace([np.ones((1, 40), np.float32)])[1].outputs[0]
    assert dspsim.verify(program, log=log, tensor={1: right})
    assert "disagree about the result of instruction 1" in dspsim.verify(program, log=log, tensor={1: ~right}).failure
    lost = b"".join(line for line in log.splitlines(True) if b"instruction=1 " not in line)
    assert not dspsim.verify(program, log=lost, tensor={1: right})


def zeroed_after_it_was_read():
    """Result 4 is right when 5 reads it. Then some of its bytes are zeroed."""
    board = Board("kws")
    memory = board.arena(5)
    memory[2048:2112] = bytes(64)
    return board, {"arena": {1: bytes(memory)}, "after": 5, "tensor": {3: board.steps[3].outputs[0]}}


def test_a_result_that_was_overwritten_later_blames_neither_its_writer_nor_its_reader():
    board, dumps = zeroed_after_it_was_read()
    verdict = board.verify(**dumps)
    (mismatch,) = verdict.mismatches
    assert (mismatch.instruction, mismatch.explanation.cause) == (4, "damaged-output")
    assert mismatch.explanation.candidate and "dumped only after instruction 5" in mismatch.reason
    assert verdict.steps[5].status == "unchecked"
    assert (verdict.next_dump.after, verdict.next_dump.suspects) == (4, (4, 5))


def test_a_late_dump_that_other_evidence_confirms_is_firm():
    def zeroed(site):
        wrong = site.right.copy()
        wrong.reshape(-1)[48:112] = 0
        return wrong

    board = Board("kws", {4: zeroed})
    verdict = board.verify(trace=board.steps, arena={1: bytes(board.arena(5))}, after=5)
    (mismatch,) = verdict.mismatches
    assert mismatch.explanation.explained and not mismatch.reason and verdict.next_dump is None


def test_a_layout_that_an_unchecked_instruction_passed_on_is_only_a_candidate():
    board = Board("kws", {1: lambda site: site.right.transpose(0, 2, 3, 1).reshape(site.right.shape)})
    (mismatch,) = board.verify(tensor={2: board.steps[2].outputs[0]}).mismatches
    assert (mismatch.explanation.cause, mismatch.explanation.candidate) == ("layout", True)


def noisy_input(where):
    def fault(site):
        wrong = site.arguments["input"].copy()
        wrong[where] = np.random.default_rng(0).integers(-128, 128, wrong[where].shape)
        return site.narrowed(np.rint(site.scaled(input=wrong)))

    return fault


def test_a_pattern_suspects_the_input_where_that_would_give_it():
    depthwise = Board("kws", {3: noisy_input((0, 2, slice(8, 16)))})
    assert "its part of the input" in depthwise.verify(trace=depthwise.steps).mismatches[0].explanation.text
    top = Board("kws", {5: noisy_input((0, slice(None), 0))})
    assert "the input at that side" in top.verify(trace=top.steps).mismatches[0].explanation.text


def test_a_pattern_suspects_nothing_behind_unchecked_instructions():
    board = Board(
        "kws", {2: lambda site: np.where(np.arange(16).reshape(16, 1, 1) == 2, site.right[:, :1], site.right)}
    )
    (mismatch,) = board.verify(tensor={3: board.steps[3].outputs[0]}).mismatches
    assert mismatch.explanation.cause == "channel" and "suspect" not in mismatch.explanation.text
