"""The valid programs and calls that mutants are made from: the smallest that the tests have."""

import json
from collections import defaultdict
from contextlib import suppress
from functools import cache
from typing import NamedTuple

import numpy as np

import dspsim
from dspsim.api.program import executable_of
from dspsim.formats.json_text import parse_json
from dspsim.formats.programs.containers import read_container
from dspsim.formats.programs.ptd import read_ptd
from dspsim.formats.programs.pte_writer import write_pte
from dspsim.ops.table import BUILT_IN
from dspsim.program.records import (
    BoolList,
    DoubleList,
    IntList,
    MethodSpec,
    OperatorCall,
    OptionalTensorList,
    ProgramSpec,
    TensorList,
    TensorSpec,
)
from dspsim.sequence.arguments import literal_tensor, plain_argument
from dspsim.sequence.reading import build_program
from dspsim.sequence.writing import sequence_document, sequence_text
from fuzz.damage import Flat, members_of
from support import DATA, MODELS
from support.c_headers import write_c_header
from support.cases import all_cases
from support.random_sequences import random_sequence
from support.stateful_sequences import StatefulSequence

_SEQUENCES = [*sorted((MODELS / "sequences").glob("*.json")), DATA / "formats" / "every_kind.v1.json"]
_RECORDED = [DATA / "recorded", DATA / "dsp", DATA / "fourier"]
_WITH_STACK_TRACES = DATA / "etrecord" / "gated_default_stack_v16.pte"


class Seed(NamedTuple):
    content: MethodSpec | dict  # a method, or one call's arguments
    home: str = "generic"  # a target that runs it


def pte_of(method):
    return write_pte(ProgramSpec([method._replace(name="forward")]))


@cache
def _recorded():
    found = []
    for path in sorted(path for folder in _RECORDED for path in folder.rglob("*.pte")):
        index = json.loads(path.with_suffix(".json").read_text())
        refused = {case["method"] for case in index["cases"] if "error" in case}
        found += [Seed(it, index["target"]) for it in executable_of(path).spec.methods if it.name not in refused]
    return found


def _bytes_of(method):
    return sum(value.nbytes for value in method.values if isinstance(value, TensorSpec))


@cache
def single_calls():
    """For each operator, up to two small methods that are about it."""
    found = defaultdict(list)
    for method, home in sorted(_recorded(), key=lambda seed: _bytes_of(seed.content)):
        if 0 < len(method.instructions) <= 8 and _bytes_of(method) <= 4000:
            found[getattr(method.instructions[-1], "operator", "")].append(Seed(method._replace(name="forward"), home))
    return [seed for seeds in found.values() for seed in seeds[:: len(seeds) // 2 + 1]]


@cache
def graphs():
    """Methods with several instructions: views, state, branches, loops, and chains that the optimiser rewrites."""
    recorded = [s for s in _recorded() if 2 < len(s.content.instructions) <= 12 and _bytes_of(s.content) <= 4000]
    written = [method for path in _SEQUENCES for method in executable_of(path).spec.methods]
    documents = [random_sequence(np.random.default_rng(n), 5)[0] for n in range(40)]
    documents += [StatefulSequence(np.random.default_rng(n), 2).document() for n in range(6)]
    made = [method for document in documents if _bytes_of(method := build_program(document).methods[0]) <= 12_000]
    return recorded[:: len(recorded) // 12 + 1] + list(map(Seed, written * 2 + made))


@cache
def networks():
    """Small exported ones: quantized, per channel, packed, for microcontrollers, and with what `check` warns of."""
    paths = [*(DATA / "check").glob("*.pte"), *(DATA / "accuracy").glob("*er.pte"), DATA / "tutorial" / "tones.pte"]
    found = [Seed(method) for path in sorted(paths) for method in executable_of(path).spec.methods]
    found += [seed for seed in _recorded() if len(seed.content.instructions) > 4]
    return [seed for seed in found if len(seed.content.instructions) <= 30 and _bytes_of(seed.content) <= 20_000]


def methods():
    return [*[single_calls()] * 6, *[graphs()] * 3, networks()]


@cache
def ptes():
    exported = [path.read_bytes() for path in sorted(DATA.rglob("*.pte")) if path.stat().st_size < 4000]
    written = [pte_of(method) for method, _ in single_calls()[::3] + graphs()[::2]]
    return [Flat(data, read_container) for data in exported] * 2 + [
        Flat(data, read_container) for data in [*written, _WITH_STACK_TRACES.read_bytes()]
    ]


@cache
def bundles():
    return [Flat((DATA / "device" / "mlp.bpte").read_bytes(), read_container)]


@cache
def weights():
    paths = [DATA / "device" / "external.ptd", DATA / "formats" / "external.v0.6.ptd"]
    return [Flat(path.read_bytes(), lambda data: read_ptd(data, "")) for path in paths]


@cache
def headers():
    smallest = sorted((path.read_bytes() for path in DATA.rglob("*.pte") if path.stat().st_size < 1300), key=len)
    plain = sorted(map(write_c_header, smallest))
    opening = b"#pragma once\n/* made */ const int sizes[] = {1, 2}; // by a tool\r\n"
    return plain + [opening + text.replace(b"0x00", b"0") for text in plain]


@cache
def sequences():
    """Documents. Their arrays are in `constants()`."""
    documents = [parse_json(path.read_bytes()) for path in _SEQUENCES] * 12
    for method, _ in single_calls()[::2] + graphs()[::2]:
        with suppress(dspsim.Error):  # a sequence holds no complex tensor
            document, arrays = sequence_document(ProgramSpec([method]), "unused.npz")
            if not arrays:
                documents.append(parse_json(sequence_text(document).encode()))
    return documents


@cache
def constants():
    return {path.name: path.read_bytes() for path in (MODELS / "sequences").glob("*.constants.npz")}


@cache
def etrecords():
    """Each is a program's path, and its ETRecord's members."""
    return [(path.with_suffix(".pte"), members_of(path)) for path in sorted(DATA.rglob("*.etrecord"))]


@cache
def benchdnn_lines():
    return [case["args"].encode() for case in json.loads((DATA / "onednn" / "cases.json").read_text())]


@cache
def valid_calls():
    """By operator, the arguments of calls that work. Rows of one function share them where the names allow."""
    found = defaultdict(list)
    for method, home in _recorded():
        for call in method.instructions:
            if isinstance(call, OperatorCall) and (row := BUILT_IN[call.operator]).form_for(call.args) is row:
                given = {name: _resolved(method, index) for name, index in row.name_arguments(call.args).items()}
                if sum(value.nbytes for value in given.values() if isinstance(value, TensorSpec)) <= 20_000:
                    found[row.name].append(Seed(given, home))
    for case in all_cases():
        parameters = [p for p in BUILT_IN[case.operator].schema.parameters if p.name in case.arguments]
        found[case.operator].append(
            Seed({p.name: _as_given(p, case.arguments[p.name]) for p in parameters}, case.target)
        )
    by_function = defaultdict(list)
    for name, calls in found.items():
        by_function[BUILT_IN[name].function, BUILT_IN[name].boxed] += calls
    return {name: found.get(name) or by_function[row.function, row.boxed] for name, row in BUILT_IN.items()}


def _resolved(method, index):
    value = None if index < 0 else method.values[index]
    if isinstance(value, IntList | TensorList | OptionalTensorList):
        return [_resolved(method, item) for item in value.items]
    return list(value.values) if isinstance(value, DoubleList | BoolList) else value


def _as_given(parameter, value):
    if not parameter.kind.startswith("Tensor"):
        return plain_argument(parameter, value)
    if parameter.kind.endswith("[]"):
        return [_as_given(parameter._replace(kind="Tensor"), item) for item in value]
    return (
        value if value is None or isinstance(value, dspsim.Tensor) else dspsim.Tensor(literal_tensor(parameter, value))
    )
