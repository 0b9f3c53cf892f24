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
