"""Adds what a debugger saved to the evidence: single results, and whole arenas with all that is still in them."""

import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from dspsim.analysis.comparison.differences import Absent, Checksum, differing, reproduces
from dspsim.analysis.evidence.places import PlacedCall, PlacedResult
from dspsim.analysis.evidence.runs import Change, Evidence, Run
from dspsim.analysis.evidence.sources import fitted
from dspsim.errors import invalid
from dspsim.formats.device.encoded import decoded, is_text
from dspsim.formats.files import PathOrBytes, read_path_or_bytes
from dspsim.formats.tensors.reading import open_tensors, read_source
from dspsim.program.dtypes import Array, describe
from dspsim.program.records import MethodSpec
from dspsim.text.words import counted, numbered

TensorDumps = Mapping[Any, Any]  # by instruction, or by instruction and result: a path, bytes or an array
ArenaDumps = Mapping[int, PathOrBytes] | Sequence[Mapping[int, PathOrBytes]]  # by arena; in a list, for each stop
After = int | Sequence[int]


class _Sighting(NamedTuple):
    moment: int
    values: Array


class MemoryDumps:
    """`calls` are those of the run that was dumped. An instruction in a loop stands for its first execution."""

    def __init__(self, spec: MethodSpec, calls: Sequence[PlacedCall]) -> None:
        self._spec, self._calls = spec, calls
        self._sightings: dict[PlacedResult, list[_Sighting]] = defaultdict(list)

    def read_tensors(self, tensors: TensorDumps) -> None:
        if not isinstance(tensors, Mapping):
            raise invalid(f"tensor must be a dict from instructions to their results; found {type(tensors).__name__}")
        for key, source in tensors.items():
            instruction, index = key if isinstance(key, tuple) and len(key) == 2 else (key, 0)
            results = self._calls[self._moment_of(instruction)].results
            place = next((place for place in results if place.result == index), None)
            if place is None:
                raise invalid(f"instruction {instruction} has {counted(len(results), 'tensor')}, and no result {index}")
            self._sightings[place].append(_Sighting(place.moment, _read_tensor(source, place)))

    def read_arenas(self, arenas: ArenaDumps | None, after: After | None) -> None:
        for stop, instruction in _stops(arenas, after):
            moment = self._moment_of(instruction)
            written = [place for call in self._calls[: moment + 1] if call.writes for place in call.results]
            for arena, source in stop.items():
                data = self._read_arena(arena, source)
                for place in written:
                    if place.arena == arena and place.is_intact_after(moment):
                        values = place.tensor.logical(data[place.offset : place.offset + place.tensor.nbytes])
                        self._sightings[place].append(_Sighting(moment, values))

    def add_to(self, evidence: Evidence) -> None:
        if not self._sightings:
            raise invalid("the dumps hold no result: no instruction has written to those arenas by then")
        if evidence.consecutive and len(evidence.runs) > 1:
            raise invalid(f"{evidence.description} has several runs, so it is unclear which of them was dumped")
        has_more = any(run.results or run.outputs for run in evidence.runs)
        for place in sorted(self._sightings, key=lambda place: place.moment):
            sightings = sorted(self._sightings[place], key=lambda sighting: sighting.moment)
            for run in evidence.runs:
                # Other evidence is of the moment at which the result was written.
                earlier = run.result(place.instruction, place.result, place.execution)
                moment = place.moment if isinstance(earlier, np.ndarray | Checksum) else sightings[0].moment
                run.dumped_after[place.instruction, place.result] = self._calls[moment].instruction
                _observe(evidence, run, place, sightings[0].values)
                self._note_change(run, place, sightings)
        if has_more:
            evidence.description += " with the dumped memory"

    def _note_change(self, run: Run, place: PlacedResult, sightings: list[_Sighting]) -> None:
        changes = (pair for pair in pairwise(sightings) if differing(pair[0].values, pair[1].values).any())
        if run.failure or (change := next(changes, None)) is None:
            return
        earlier, later = (sighting.moment for sighting in change)
        suspects = tuple(call.instruction for call in self._calls[earlier + 1 : later + 1])
        run.change = Change(place.instruction, place.result, suspects)
        cause = "they are of different runs"
        if suspects:
            cause = f"something wrote over it during {numbered('instruction', suspects)}, or {cause}"
        run.failure = f"two dumps disagree about the result of instruction {place.instruction}: {cause}"

    def _moment_of(self, instruction: object) -> int:
        if not isinstance(instruction, Integral):
            raise invalid(f"an instruction is named by its number; found {type(instruction).__name__}")
        for moment, call in enumerate(self._calls):
            if call.instruction == int(instruction):
                return moment
        raise invalid(f"the method runs no kernel at instruction {instruction}; `dspsim inspect` lists them")

    def _read_arena(self, arena: int, source: PathOrBytes) -> Array:
        sizes = self._spec.arena_sizes
        if not isinstance(arena, int | np.integer) or not 1 <= arena < len(sizes):
            have = numbered("arena", range(1, len(sizes))) if len(sizes) > 1 else "none"
            raise invalid(f"there is no arena {arena!r}: the method has {have}. Arena 1 is the planned buffer 0")
        data, path = read_path_or_bytes(source)
        name = path or f"the dump of arena {arena}"
        if len(data) != sizes[arena] and is_text(data):
            data = decoded(data, name)
        if len(data) != sizes[arena]:
            raise invalid(f"{name} has {len(data):,} bytes, but arena {arena} has {sizes[arena]:,}; dump exactly those")
        return np.frombuffer(data, np.uint8)


def _stops(arenas: ArenaDumps | None, after: After | None) -> Iterator[tuple[Mapping[int, PathOrBytes], Any]]:
    if arenas is None or after is None:
        raise invalid("--arena and --after go together: the one holds the bytes, the other says when they were saved")
    stops: Sequence[Any] = arenas if isinstance(arenas, list | tuple) else [arenas]
    instructions = after if isinstance(after, list | tuple) else [after]
    if len(stops) != len(instructions) or not all(isinstance(stop, Mapping) for stop in stops):
        raise invalid("arena must be a dict from arenas to their dumps, or a list with one such dict for each `after`")
    return zip(stops, instructions, strict=True)


def _read_tensor(source: Any, place: PlacedResult) -> Array:
    tensor, name = place.tensor, f"the result of instruction {place.instruction}"
    if isinstance(source, bytes | bytearray | memoryview):
        if len(data := bytes(source)) != tensor.nbytes:
            raise invalid(f"{name} has {tensor.nbytes:,} bytes, but its dump has {len(data):,}")
        return tensor.logical(np.frombuffer(data, np.uint8))
    if isinstance(source, str | os.PathLike):
        found = open_tensors(source, "output")
        if len(found) != 1:
            raise invalid(f"{os.fspath(source)} holds {len(found)} arrays; name {name} as FILE.npz:KEY")
        source = read_source(found[0], tensor)
    values = fitted(source, tensor, name)
    if values.shape != tensor.shape:
        theirs = describe(values.dtype, values.shape)
        raise invalid(f"{name} is {describe(tensor.dtype, tensor.shape)}, but its dump is {theirs}")
    return values


def _observe(evidence: Evidence, run: Run, place: PlacedResult, values: Array) -> None:
    found = run.results[place.instruction, place.result]
    if run.checksummed and len(found) <= place.execution:
        return  # the log has lost this line, and must still show that
    found += [Absent("not recorded")] * (place.execution + 1 - len(found))
    known = found[place.execution]
    if isinstance(known, np.ndarray | Checksum) and not reproduces(values, known, place.tensor.dim_order):
        cause = "they are of different runs, or it was overwritten later"
        run.failure = run.failure or (
            f"a dump and {evidence.description} disagree about the result of instruction {place.instruction}: {cause}"
        )
    elif not (isinstance(known, Checksum) and known.board_check):
        found[place.execution] = values
