"""What a probe prints on a target, which is found by running it there."""

from functools import cache
from typing import NamedTuple

import numpy as np

from dspsim.api.executable import Executable
from dspsim.errors import Error
from dspsim.ops.table import BUILT_IN
from dspsim.probes.programs import PRINTED, Probe, Question
from dspsim.program.records import OperatorCall
from dspsim.targets.operators import operators_for
from dspsim.targets.releases import RELEASES
from dspsim.targets.target import CORES, FMA, HOST_LIBM, LIBRARY_TRAITS, Label, Target, target_named

Printed = tuple[float, ...]  # the values after a question's tag, with the padding


class Prediction(NamedTuple):
    printed: dict[Question, Printed]  # empty if a kernel refuses its call, or has a defect
    loads: bool  # the stock build registers all its operators
    has_defect: bool = False  # so it may fail, or print anything
    approximate: bool = False
    changed_by: frozenset[str] = frozenset()  # the build traits that can make a difference

    @property
    def runs(self) -> bool:
        return self.loads and bool(self.printed)


@cache
def candidates() -> tuple[Target, ...]:
    """Every target, the more usual first. `host-libm` is left out, since it names no particular library."""
    default, versions = target_named("generic").release.version, list(RELEASES)
    libraries = [frozenset[str](), *(frozenset({name}) for name in sorted(LIBRARY_TRAITS - {HOST_LIBM}))]
    builds = [library | fusing for library in libraries for fusing in (frozenset[str](), frozenset({FMA}))]
    targets = [
        Target(core, RELEASES[version], build, release_is_known=True)
        for core in CORES.values()
        for version in core.versions
        for build in builds
    ]

    def rarity(target: Target) -> tuple[int, int]:
        return abs(versions.index(target.release.version) - versions.index(default)), len(target.build_traits)

    return tuple(sorted(targets, key=rarity))


def predict(probe: Probe, target: Target) -> Prediction:
    """Builds that differ only in traits which the probe never asks about share one run."""
    plain = _run(probe, target._replace(build_traits=frozenset(), release_is_known=True))
    return _run(probe, target._replace(build_traits=target.build_traits & plain.changed_by, release_is_known=True))


@cache
def _executable(probe: Probe) -> Executable:
    return Executable(probe.program, BUILT_IN)


@cache
def _run(probe: Probe, target: Target) -> Prediction:
    executable = _executable(probe)
    method, operators = executable.method(), operators_for(target)
    loads = all(operators[call.operator].registered for call in method.instructions if isinstance(call, OperatorCall))
    interpreter = executable.interpreter(method, target, past_defects=True)
    contexts, refused = [], False
    try:
        for prepared in interpreter.walk([np.ones(1, np.float32)]):
            interpreter.run(prepared)
            contexts.append(prepared.context)
    except Error:
        refused = True
    if refused or interpreter.defects:
        return Prediction({}, loads, has_defect=bool(interpreter.defects))
    outputs = (tuple(output.view.array()[1:PRINTED].tolist()) for output in interpreter.outputs())
    return Prediction(
        dict(zip(probe.questions, outputs, strict=True)),
        loads,
        approximate=any(context.label is Label.APPROXIMATE for context in contexts),
        changed_by=frozenset().union(*(context.changed_by for context in contexts)),
    )


def answer_in_words(probe: Probe, question: Question, printed: Printed) -> str | None:
    for words, source in question.answers.items():
        if isinstance(source, str):
            expected = predict(probe, target_named(source)).printed[question]
        else:
            expected = (*source, *[0] * (PRINTED - 1 - len(source)))
        if printed == expected:
            return words
    return None
