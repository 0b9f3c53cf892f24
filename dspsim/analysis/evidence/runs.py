"""What came back from a device, in one form, and the checks that it belongs to the program at hand."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from dspsim.analysis.comparison.differences import Absent, Observation, Printed
from dspsim.errors import Error, invalid
from dspsim.program.dtypes import Array, describe
from dspsim.runtime.operator import Operator


class Change(NamedTuple):
    """A result that two dumps disagree about, though the method does not write there in between."""

    instruction: int
    result: int
    suspects: tuple[int, ...]  # the instructions that ran between them


@dataclass
class Run:
    """One execution of the method."""

    inputs: list[Any]
    inputs_assumed: bool = False  # nothing says what the inputs were
    # By instruction and index of its result: one observation for each time that the instruction ran.
    results: dict[tuple[int, int], list[Observation]] = field(default_factory=lambda: defaultdict(list))
    outputs: dict[int, Observation] = field(default_factory=dict)
    failure: str | None = None  # the evidence itself shows that the run failed, stopped early or came back damaged
    checksummed: bool = False  # by a golden header, so that a result without a checksum is a lost line
    gap: str | None = None  # why the evidence does not show that the run came to its end, though it may have
    # By instruction and index of its result: the instruction after which a debugger first saved it.
    dumped_after: dict[tuple[int, int], int] = field(default_factory=dict)
    change: Change | None = None

    def result(self, instruction: int, index: int, execution: int) -> Observation | None:
        found: Sequence[Observation] = self.results.get((instruction, index), ())
        return found[execution] if execution < len(found) else None

    def output(self, index: int) -> Observation:
        return self.outputs.get(index, Absent("not recorded"))


@dataclass
class Evidence:
    description: str  # as in "the ETDump"
    observer: str  # a short name for whoever made it
    runs: list[Run]
    consecutive: bool = False  # each run starts from the state that the last one left
    precision: str = "in every bit"
    notes: list[str] = field(default_factory=list)
    of_outputs: bool = False  # the description names outputs, as in "the expected outputs"

    def absence(self, operator: Operator) -> Absent:
        if not any(run.results for run in self.runs):
            return Absent("only the method's outputs were recorded")
        return Absent("the runtime logs no primitive operators" if operator.primitive else "not recorded")

    def foreign(self, cause: str) -> Error:
        return invalid(f"{self.description} does not belong to this program: {cause}")

    def fits(self, ours: Array, observed: Observation) -> bool:
        if isinstance(observed, np.ndarray):
            return (ours.dtype, ours.shape) == (observed.dtype, observed.shape)
        return not isinstance(observed, Printed) or (
            len(observed.values) <= ours.size and observed.size in (None, ours.size)
        )

    def check_fits(self, ours: Array, observed: Observation, place: str) -> None:
        if not self.fits(ours, observed):
            found = "another number of values"
            if isinstance(observed, np.ndarray):
                found = describe(observed.dtype, observed.shape)
            verb = "have" if self.of_outputs else "has"
            cause = f"{place} gives {describe(ours.dtype, ours.shape)}, but {self.description} {verb} {found}"
            raise invalid(f"{cause}. Is it from another program, or from inputs of another shape?")
