"""What a probe is made of, and the program that it becomes.

Each question is one float32 output. It begins with the question's tag, which the question's last instruction writes, so
a printed tag shows both whose values follow and that they were computed.
"""

import json
import os
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from dspsim.formats.files import PathLike, writing
from dspsim.program.records import ProgramSpec, TensorSpec
from dspsim.sequence.reading import build_program
from dspsim.sequence.saving import save_program

PRINTED = 20  # values of each output, which the stock runner reads as float32 whatever its type and size
PREVIOUS = "previous"  # as an argument: the result of the step before
TAGS = range(1_000_000, 10_000_000)  # exact in float32, and far from any value that a question gives
_FIRST_ARENA_BYTES, _ARENA_STEP = 2048, 16


class ProbeStep(NamedTuple):
    operator: str
    arguments: dict[str, Any]  # as in an op sequence
    dtype: str | None = None  # of the result, if that is not the operator's natural one
    output: str = "out"


@dataclass(frozen=True, eq=False)
class Question:
    """The last step gives fewer than `PRINTED` whole numbers as float32, which any printf prints exactly."""

    name: str
    steps: Sequence[ProbeStep]
    answers: Mapping[str, str | tuple[int, ...]]  # words, and a target that answers so or else the values

    @cached_property
    def tag(self) -> int:
        """It follows from the steps, so the log of an altered question is never taken for this one's."""
        return TAGS[zlib.crc32(json.dumps([self.name, self.steps]).encode()) % len(TAGS)]


@dataclass(frozen=True, eq=False)
class Probe:
    """Its questions need the same operators, so a build that cannot load it could answer none of them."""

    number: int
    topic: str
    questions: Sequence[Question]

    @property
    def name(self) -> str:
        return f"{self.number:02}-{self.topic}"

    @property
    def arena_bytes(self) -> int:
        """The runner prints this before it loads the method, so it identifies a probe that fails."""
        return _FIRST_ARENA_BYTES + _ARENA_STEP * self.number

    @cached_property
    def program(self) -> ProgramSpec:
        instructions: list[dict[str, Any]] = []
        declared: dict[str, Any] = {}
        for question in self.questions:
            previous = ""
            for position, step in enumerate([*question.steps, *_printing_steps(question)]):
                result = f"{question.name} {position}"
                arguments = {name: _resolved(value, previous) for name, value in step.arguments.items()}
                instructions.append({"op": step.operator, **arguments, step.output: result})
                if step.dtype:
                    declared[result] = {"dtype": step.dtype}
                previous = result
            instructions[-1]["out"] = question.name
        return build_program(
            {
                "version": 1,
                "inputs": {"unused": "float32[1]"},  # without any, the runner asks malloc for 0 bytes, which may fail
                "values": declared,
                "instructions": instructions,
                "outputs": [question.name for question in self.questions],
                "arenas": [self.arena_bytes],
            }
        )

    def value_count(self, question: Question) -> int:
        """How many of the printed values after the tag are not padding."""
        (method,) = self.program.methods
        output = method.values[method.outputs[self.questions.index(question)]]
        assert isinstance(output, TensorSpec)
        return output.shape[0] - PRINTED


def constant(dtype: str, data: Any, shape: Sequence[int] | None = None) -> dict[str, Any]:
    return {"dtype": dtype, "data": data} | ({} if shape is None else {"shape": list(shape)})


def _printing_steps(question: Question) -> list[ProbeStep]:
    pieces = [constant("float32", [question.tag]), PREVIOUS, constant("float32", 0, [PRINTED - 1])]
    return [
        ProbeStep("aten::view_copy.out", {"self": PREVIOUS, "size": [-1]}),
        ProbeStep("aten::cat.out", {"tensors": pieces, "dim": 0}),
    ]


def _resolved(value: Any, previous: str) -> Any:
    if isinstance(value, list):
        return [_resolved(item, previous) for item in value]
    return previous if value == PREVIOUS else value


def write_probes(folder: PathLike, probes: Sequence[Probe]) -> list[str]:
    """Each as a .pte and as a header for the stock runner. Returns the files written."""
    with writing(os.fspath(folder)):
        os.makedirs(folder, exist_ok=True)
    paths = [(os.path.join(folder, probe.name + suffix), probe) for probe in probes for suffix in (".pte", ".h")]
    return [written for path, probe in paths for written in save_program(path, probe.program)]
