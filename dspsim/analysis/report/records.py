"""What `verify` and `diff` find, as plain records that can be pickled."""

from collections import Counter
from dataclasses import dataclass, field, fields
from typing import Any, Literal, NamedTuple

from dspsim.analysis.comparison.differences import Difference, Tolerance
from dspsim.analysis.pages.frame import Provenance
from dspsim.errors import Site, site_keys

Status = Literal["match", "tolerated", "mismatch", "unchecked"]
OPAQUE = "opaque"  # the label of an instruction whose results were taken from the evidence
AMBIGUOUS = "ambiguous"  # the cause where several of different names give the same bits


class Explanation(NamedTuple):
    cause: str  # a stable name
    explained: bool  # a hypothesis reproduced every bit, beyond doubt; otherwise this is a candidate or a pattern
    text: str
    targets: tuple[str, ...] = ()  # the other targets that give the observed bits

    @property
    def candidate(self) -> bool:
        return False

    @property
    def fits(self) -> bool:
        """Whether it reproduces every bit."""
        return self.explained or self.candidate


class Candidate(Explanation):
    """It reproduces every bit, but too few elements differ to be sure, or another cause does as well."""

    @property
    def candidate(self) -> bool:
        return True


class KnownDefect(NamedTuple):
    rule: str
    cause: str


@dataclass
class Comparison:
    """One execution of an instruction, or one output of the method with the instruction that wrote it."""

    site: Site | None  # None for an output that no instruction writes
    label: str
    tensor: str  # type and shape
    results: int = 1  # how many the instruction has; `tensor` describes the first
    status: Status = "unchecked"
    output: int | None = None
    scale: float | None = None  # if it holds dequantized values
    reason: str = ""  # why it is unchecked, or checked only in part
    differences: list[Difference] = field(default_factory=list)  # with both sides given the same inputs, if known
    drift: Difference | None = None  # with the simulation left to itself from the method's inputs on
    explanation: Explanation | None = None
    suspects: tuple[int, ...] = ()  # unchecked instructions before it, any of which may be the guilty one
    defect: KnownDefect | None = None  # if so, `status` is that of the generic kernel, which stood in
    allowed: bool = False  # the user has chosen to go past that defect
    registered: bool = True  # the target's stock build has this operator
    bits: tuple[str, ...] = ()  # any of which, flipped alone, gives the observed results: "bit 6 of weight[3, 7]"
    bound: str = ""  # the rule by which it may differ, in an approximate comparison
    candidates: tuple[Explanation, ...] = ()  # if the explanation is a candidate: each cause that gives every bit

    @property
    def instruction(self) -> int | None:
        return self.site.instruction if self.site else None

    @property
    def operator(self) -> str:
        return self.site.operator if self.site else ""

    @property
    def difference(self) -> Difference | None:
        """That of the first result which fails, or else of the first which differs."""
        return min(self.differences, key=lambda difference: difference.failing == 0, default=None)

    def to_dict(self) -> dict[str, Any]:
        document: dict[str, Any] = {} if self.output is None else {"output": self.output}
        document |= site_keys(self.site) | {"label": self.label, "tensor": self.tensor, "status": self.status}
        if self.defect:
            document["defect"] = self.defect._asdict()
            document["allowed"] = self.allowed
        if self.bound:
            document["bound"] = self.bound
        if self.reason:
            document["reason"] = self.reason
        if self.difference:
            document |= _figures(self.difference)
        if len(self.differences) > 1:
            document["other_results"] = [_figures(item) for item in self.differences if item is not self.difference]
        if self.explanation:
            cause, explained, text, targets = self.explanation
            document |= {"cause": cause, "explained": explained, "explanation": text, "matching_targets": list(targets)}
            document["candidate"] = self.explanation.candidate
            document["candidates"] = [{"cause": item.cause, "explanation": item.text} for item in self.candidates]
        if self.bits:
            document["bits"] = list(self.bits)
        if self.suspects:
            document["suspects"] = list(self.suspects)
        if self.drift:
            document["drift"] = _figures(self.drift)
        return document


class ClosestBuild(NamedTuple):
    """A target that reproduces all the evidence but for a few instructions."""

    target: str
    mismatches: list[Comparison]  # as that target sees them
    explained: list[int]  # the instructions that differ on the named target, and pass on this one

    def to_dict(self) -> dict[str, Any]:
        return self._asdict() | {"mismatches": [item.to_dict() for item in self.mismatches]}


class DumpRange(NamedTuple):
    instruction: int
    result: int
    arena: int | None  # None if the application gives the memory
    offset: int
    length: int


class NextDump(NamedTuple):
    """What to save with a debugger, to narrow the search."""

    after: int  # the instruction to stop behind
    suspects: tuple[int, ...]  # none if nothing has differed so far
    ranges: tuple[DumpRange, ...]
    whole_arena: bool = False  # only a dump of the arena can say when it was made

    def to_dict(self) -> dict[str, Any]:
        return self._asdict() | {"suspects": list(self.suspects), "ranges": [item._asdict() for item in self.ranges]}


@dataclass(repr=False)
class VerdictRecord:
    """The content of a `Verdict`. The modules that word and draw a verdict need only this."""

    method: str
    target: str
    against: str  # another target, or a description of the evidence
    observer: str  # a short name for that side
    precision: str  # how finely the evidence can agree, as in "in every bit"
    tolerance: Tolerance
    steps: list[Comparison]
    outputs: list[Comparison]
    matching_targets: list[str] = field(default_factory=list)  # other targets that reproduce all the evidence
    notes: list[str] = field(default_factory=list)
    of_outputs: bool = False  # `against` names outputs, as in "the expected outputs"
    failure: str | None = None  # what happened and where, if the run failed, stopped early or came back damaged
    partial: bool = False  # some of what evidence of this kind can show was not checked
    allowed: list[str] = field(default_factory=list)  # the known defects that the user has chosen to go past
    release: str = ""  # of ExecuTorch, at which the target was simulated, as in "1.4"
    closest_build: ClosestBuild | None = None  # only if no target matches
    provenance: Provenance | None = None
    next_dump: NextDump | None = None

    @property
    def mismatches(self) -> list[Comparison]:
        return [item for item in (*self.steps, *self.outputs) if item.status == "mismatch"]

    @property
    def defects(self) -> list[Comparison]:
        """The executions that meet a known defect which is not allowed. Nothing can match the unknown bits there."""
        return [step for step in self.steps if step.defect and not step.allowed]

    @property
    def strayed_outputs(self) -> list[Comparison]:
        """Those that are no mismatch by themselves, but end up outside the tolerance once the differences add up."""
        outputs = self.outputs if self.tolerance else ()
        return [item for item in outputs if item.status != "mismatch" and item.drift and item.drift.failing]

    @property
    def bounded(self) -> list[Comparison]:
        """What differs, and passes as approximate."""
        return [item for item in (*self.steps, *self.outputs) if item.bound and item.status == "tolerated"]

    @property
    def ok(self) -> bool:
        return not (self.failure or self.mismatches or self.defects)

    @property
    def counts(self) -> dict[str, int]:
        """Executed instructions by status."""
        found = Counter(step.status for step in self.steps)
        statuses: tuple[Status, ...] = ("match", "tolerated", "mismatch", "unchecked")
        return {status: found[status] for status in statuses}

    def __bool__(self) -> bool:
        return self.ok


def _figures(difference: Difference) -> dict[str, Any]:
    figures = {item.name: getattr(difference, item.name) for item in fields(difference) if item.name != "maps"}
    checksums = figures.pop("checksums")
    figures["first"] = [{**element._asdict(), "position": list(element.position)} for element in difference.first]
    if checksums:
        figures["checksums"] = {"simulated": f"{checksums[0]:08x}", "observed": f"{checksums[1]:08x}"}
    return figures
