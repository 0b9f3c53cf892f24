"""The valid files and calls that mutants are made from: the smallest that the tests have."""

import io
import json
import random
import tempfile
import zipfile
from collections import defaultdict
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

import dspsim
from dspsim.api.program import executable_of
from dspsim.formats.device.etdump import read_etdump
from dspsim.formats.json_text import parse_json
from dspsim.formats.programs.c_header import write_c_header
from dspsim.formats.programs.containers import read_container
from dspsim.formats.programs.ptd import read_ptd
from dspsim.formats.programs.pte_writer import write_pte
from dspsim.program.records import (
    BoolList,
    DoubleList,
    IntList,
    OperatorCall,
    OptionalTensorList,
    ProgramSpec,
    TensorList,
    TensorSpec,
)
from dspsim.sequence.arguments import literal_tensor, plain_argument
from dspsim.sequence.reading import build_program
from dspsim.sequence.writing import sequence_document, sequence_text
from dspsim.targets.operators import operators_for
from dspsim.targets.target import TARGETS
from fuzz.damage import fields_of
from fuzz.exercises import inputs_for
from support import DATA, MODELS
from support.cases import all_cases
from support.command_line import command
from support.etdumps import write_etdump
from support.random_sequences import random_sequence

DEVICE = DATA / "device"
OPERATORS = operators_for(TARGETS["generic"])
_SEQUENCES = [*sorted((MODELS / "sequences").glob("*.json")), DATA / "formats" / "every_kind.v1.json"]


class Flat:
    """A FlatBuffer, with the places of its fields."""

    def __init__(self, data, read):
        self.data, self.fields = data, fields_of(read, data)


class Evidence(NamedTuple):
    """What a device would send back for a program, which `model` holds."""

    model: bytes
    inputs: list | None
    content: object


@cache
def _recorded_methods():
    paths = sorted((DATA / "recorded").rglob("*.pte"))
    return [method for path in paths for method in executable_of(path).spec.methods]


def _bytes_of(method):
    return sum(value.nbytes for value in method.values if isinstance(value, TensorSpec))


@cache
def single_calls():
    """For each operator, up to two small methods that are about it."""
    found = defaultdict(list)
    for method in sorted(_recorded_methods(), key=_bytes_of):
        if 0 < len(method.instructions) <= 8 and _bytes_of(method) <= 4000:
            found[getattr(method.instructions[-1], "operator", "")].append(method._replace(name="forward"))
    return [method for methods in found.values() for method in methods[:: len(methods) // 2 + 1]]


@cache
def graphs():
    """Methods with several instructions: views, state, branches, loops, and chains that the optimiser rewrites."""
    recorded = [m for m in _recorded_methods() if 2 < len(m.instructions) <= 12 and _bytes_of(m) <= 4000]
    written = [method for path in _SEQUENCES for method in executable_of(path).spec.methods]
    chains = [build_program(random_sequence(np.random.default_rng(n), 5)[0]).methods[0] for n in range(40)]
    return recorded[:: len(recorded) // 12 + 1] + written * 2 + [m for m in chains if _bytes_of(m) <= 12_000]


def methods():
    return [single_calls(), single_calls(), graphs()]


@cache
def ptes():
    exported = [path.read_bytes() for path in sorted(DATA.rglob("*.pte")) if path.stat().st_size < 4000]
    written = [write_pte(ProgramSpec([method])) for method in single_calls()[::3] + graphs()[::2]]
    return [Flat(data, read_container) for data in exported * 2 + written]


@cache
def bundles():
    return [Flat((DEVICE / "mlp.bpte").read_bytes(), read_container)]


@cache
def weights():
    paths = [DEVICE / "external.ptd", DATA / "formats" / "external.v0.6.ptd"]
    return [Flat(path.read_bytes(), lambda data: read_ptd(data, "")) for path in paths]


@cache
def headers():
    plain = [write_c_header(seed.data) for seed in sorted(ptes(), key=lambda seed: len(seed.data))[:8]]
    opening = b"#pragma once\n/* made */ const int sizes[] = {1, 2}; // by a tool\r\n"
    return plain + [opening + text.replace(b"0x00", b"0") for text in plain]


@cache
def sequences():
    """Documents. Their arrays are in `constants()`."""
    documents = [parse_json(path.read_bytes()) for path in _SEQUENCES] * 8
    for method in single_calls()[::2] + graphs()[::2]:
        document, arrays = sequence_document(ProgramSpec([method]), "unused.npz")
        if not arrays:
            documents.append(parse_json(sequence_text(document).encode()))
    return documents


@cache
def constants():
    return {path.name: path.read_bytes() for path in (MODELS / "sequences").glob("*.constants.npz")}


@cache
def _runs():
    """Small programs, each with its inputs, trace and outputs."""
    runs = []
    for number, spec in enumerate(graphs()[::2] + single_calls()[::12]):
        model, inputs = write_pte(ProgramSpec([spec])), inputs_for(random.Random(number), spec)
        try:
            steps = dspsim.load(model).load_method().trace(inputs)
            outputs = dspsim.load(model).load_method().execute(inputs)
        except dspsim.Error:
            continue
        if steps and all(isinstance(output, np.ndarray) for output in outputs):
            runs.append((model, inputs, steps, outputs))
    return runs


@cache
def dumps():
    def seed(model, inputs, etdump, debug_buffer):
        return Evidence(model, inputs, (Flat(etdump, lambda data: read_etdump(data, debug_buffer)), debug_buffer))

    recorded = [(DEVICE / f"mlp.{suffix}").read_bytes() for suffix in ("bpte", "same.etdp", "same.bin")]
    written = [seed(model, inputs, **write_etdump([run])) for model, inputs, *run in _runs()]
    return [seed(recorded[0], None, *recorded[1:])] * 4 + written


@cache
def logs():
    paths = [("mlp.pte", "mlp.console.txt"), ("mlp.bpte", "mlp.checksums.txt")]
    return [Evidence((DEVICE / model).read_bytes(), None, (DEVICE / log).read_bytes()) for model, log in paths]


@cache
def traces():
    """The content is an archive's members."""
    found = []
    with tempfile.TemporaryDirectory() as name:
        model, trace = Path(name, "model.pte"), Path(name, "run.trace")
        for data, *_ in _runs():
            model.write_bytes(data)
            if command("run", model, "--trace", trace).status == 0:
                with zipfile.ZipFile(trace) as archive:
                    found.append(Evidence(data, None, {member: archive.read(member) for member in archive.namelist()}))
    return found


def npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


@cache
def tensor_files():
    """The content is a suffix and a file with the input of a program that returns it."""
    found = []
    for dtype in ("float32", "int8", "uint16", "int64", "bool", "float16"):
        array = np.arange(-2, 4).reshape(2, 3).astype(dtype)
        declared = {"dtype": dtype, "shape": [2, 3], "dynamism": "bounded"}
        model = json.dumps({"version": 1, "inputs": {"x": declared}, "instructions": [], "outputs": ["x"]}).encode()
        rows = array.tolist()
        texts = {
            ".csv": "a;b;c\r\n" + "\r\n".join(";".join(map(str, row)).replace(".", ",") for row in rows),
            ".txt": "# input\n" + str(array),
            ".json": json.dumps(rows),
            ".h": f"const T x[6] = {{ /* row 0 */ {str(array.ravel().tolist())[1:-1]} }};",
            ".hex": array.byteswap().tobytes().hex("\n", array.itemsize),
        }
        files = [(suffix, text.encode()) for suffix, text in texts.items()] + [(".bin", array.tobytes())]
        files += [(".npy", npy(array)), (".npy", npy(np.asfortranarray(array))), *[(".npz", npy(array))] * 2]
        found += [Evidence(model, None, file) for file in files]
    return found


@cache
def benchdnn_lines():
    return [case["args"].encode() for case in json.loads((DATA / "onednn" / "cases.json").read_text())]


@cache
def valid_calls():
    """By operator, the arguments of calls that work. Rows of one function share them where the names allow."""
    found = defaultdict(list)
    for method in _recorded_methods():
        for call in method.instructions:
            if isinstance(call, OperatorCall) and (row := OPERATORS.get(call.operator)):
                given = {name: _resolved(method, index) for name, index in row.name_arguments(call.args).items()}
                if sum(value.nbytes for value in given.values() if isinstance(value, TensorSpec)) <= 20_000:
                    found[row.name].append(given)
    for case in all_cases():
        parameters = [p for p in OPERATORS[case.operator].schema.parameters if p.name in case.arguments]
        found[case.operator].append({p.name: _as_given(p, case.arguments[p.name]) for p in parameters})
    by_function = defaultdict(list)
    for name, calls in found.items():
        by_function[OPERATORS[name].function, OPERATORS[name].boxed] += calls
    return {name: found.get(name) or by_function[row.function, row.boxed] for name, row in OPERATORS.items()}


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
