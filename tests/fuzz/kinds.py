"""The kinds of case. A maker writes its mutant into the current folder, and returns the exercise for it."""

import io
import json
import random
import zipfile
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

import dspsim
from dspsim.formats.programs.c_header import write_c_header
from dspsim.formats.programs.pte_writer import write_pte
from dspsim.program.records import ProgramSpec
from fuzz import arguments, damage, exercises, programs, seeds, values

_loaded = cache(dspsim.load)


def _saved(name, data):
    Path(name).write_bytes(data)
    return name


def _flat(rng, seed):
    return damage.of_fields(rng, seed.data, seed.fields) if rng.random() < 0.65 else damage.of_bytes(rng, seed.data)


def _text(rng, data, donor):
    roll = rng.random()
    if roll < 0.15:
        return b"".join(damage.of_items(rng, data.splitlines(True), donor.splitlines(True)))
    return damage.of_bytes(rng, data) if roll < 0.35 else damage.of_text(rng, data, donor)


def _npy(rng, data):
    roll, header = rng.random(), data[10 : data.index(b"\n", 10)].strip()
    if roll < 0.3:
        return damage.of_bytes(rng, data)
    if roll < 0.6:
        header = damage.of_text(rng, header, b"'<U1' '>i4' 'O' [('a', '|V2')] True 'c8' 'M8[s]'")
        return data[:8] + min(len(header), 65535).to_bytes(2, "little") + header + data[data.index(b"\n", 10) + 1 :]
    old = np.load(io.BytesIO(data))
    dtype = rng.choice([old.dtype, old.dtype, rng.choice(values.DTYPES)])
    array = values.array(rng, dtype, rng.choice([old.shape, old.shape, values.shape(rng)]))
    odd = rng.choice([">f4", "U2", "S1", "c8", "M8[s]", "m8[s]", "V3", "g", "i1,i1"])
    return seeds.npy(array if roll < 0.9 else np.zeros(array.shape, odd))


def _zipped(rng, members):
    return damage.of_bytes(rng, damage.archive(members, rng.choice([zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])))


def _container(rng, files):
    return partial(exercises.run_program, rng, _saved("model.pte", _flat(rng, rng.choice(files))))


def _records(rng, groups):
    method = programs.mutated(rng, rng.choice(rng.choice(groups)))
    return partial(exercises.run_program, rng, _saved("model.pte", write_pte(ProgramSpec([method]))))


def _wrong_result(rng, groups):
    method = rng.choice(rng.choice(groups))
    method = programs.mutated(rng, method) if rng.random() < 0.5 else method
    return partial(exercises.verify_spoiled_trace, rng, _saved("model.pte", write_pte(ProgramSpec([method]))))


def _weights(rng, files):
    data = _saved("weights.ptd", _flat(rng, rng.choice(files)))
    return partial(exercises.run_program, rng, seeds.DEVICE / "external.pte", data)


def _header(rng, files):
    if rng.random() < 0.1:
        text = write_c_header(_flat(rng, rng.choice(seeds.ptes())))
    else:
        text = _text(rng, *rng.choices(files, k=2))
    return partial(exercises.run_program, rng, _saved("model_pte.h", text))


def _sequence(rng, documents):
    document, donor = rng.choices(documents, k=2)
    if rng.random() < 0.75:
        text = json.dumps(damage.of_json(rng, document, donor)).encode()
    else:
        text = _text(rng, json.dumps(document, indent=0).encode(), json.dumps(donor, indent=0).encode())
    for name, data in seeds.constants().items():
        if name.encode() in text:
            _saved(name, damage.of_bytes(rng, data) if rng.random() < 0.1 else data)
    return partial(exercises.run_program, rng, _saved("model.json", text))


def _verification(rng, seed, **evidence):
    return partial(exercises.verify_evidence, rng, _loaded(seed.model), seed.inputs, evidence)


def _dump(rng, evidence):
    seed, roll = rng.choice(evidence), rng.random()
    dump, buffer = (rng.choice(evidence) if roll > 0.97 else seed).content
    dump = _saved("run.etdp", _flat(rng, dump) if roll < 0.85 else dump.data)
    buffer = _saved("run.bin", damage.of_bytes(rng, buffer) if roll > 0.8 else buffer)
    return _verification(rng, seed, etdump=dump, debug_buffer=buffer)


def _log(rng, evidence):
    seed, donor = rng.choices(evidence, k=2)
    return _verification(rng, seed, log=_saved("log.txt", _text(rng, seed.content, donor.content)))


def _trace(rng, evidence):
    (seed, donor), roll = rng.choices(evidence, k=2), rng.random()
    members = dict(seed.content)
    if roll < 0.5:
        index, other = (json.loads(item.content["trace.json"]) for item in (seed, donor))
        members["trace.json"] = json.dumps(damage.of_json(rng, index, other))
    elif roll < 0.75:
        name = rng.choice([name for name in members if name.endswith(".npy")])
        members[name] = _npy(rng, members[name])
    data = damage.archive(members) if roll < 0.75 else _zipped(rng, members)
    return _verification(rng, seed, trace=_saved("run.trace", data))


def _tensor_file(rng, files):
    seed, donor = rng.choices(files, k=2)
    suffix, data = seed.content
    if suffix == ".npz":
        name = rng.choice(["x.npy", "input0.npy", "input/0.npy", "samples.npy", "output0.npy"])
        data = damage.archive({name: _npy(rng, data)}) if rng.random() < 0.5 else _zipped(rng, {name: data})
    else:
        data = _npy(rng, data) if suffix == ".npy" else _text(rng, data, donor.content[1])
    name = _saved("x" + (suffix if rng.random() < 0.9 else rng.choice(["", donor.content[0]])), data)
    return partial(exercises.read_tensor_file, rng, _loaded(seed.model), name)


def _benchdnn(rng, lines):
    line = rng.choice(lines)
    driver = line.split()[0]
    donor = rng.choice([other for other in rng.choices(lines, k=8) if other.startswith(driver)] or lines)
    if rng.random() < 0.3:
        extra = [b"--batch=batch", b"--reset", b"--mode=L", b"--match=.*", b"--sdt=f32,s8", b"\\\n", b"#"]
        line = b" ".join(damage.of_items(rng, line.split(), donor.split() * 3 + extra))
    else:
        line = _text(rng, line, donor)
    return partial(exercises.run_benchdnn, rng, driver.decode(), _saved("batch", line))


def _operator(rng, calls):
    name = rng.choice(list(calls))
    row = seeds.OPERATORS[name]
    nearly = calls[name] and rng.random() < 0.75
    given = arguments.nearly_valid(rng, row, rng.choice(calls[name])) if nearly else arguments.wild(rng, row)
    return partial(exercises.call_operator, rng, name, given)


class Kind(NamedTuple):
    share: int  # of a round
    seeds: Callable
    make: Callable


KINDS = {
    "pte": Kind(20, seeds.ptes, _container),
    "pte-records": Kind(8, seeds.methods, _records),
    "bpte": Kind(4, seeds.bundles, _container),
    "ptd": Kind(7, seeds.weights, _weights),
    "header": Kind(6, seeds.headers, _header),
    "sequence": Kind(12, seeds.sequences, _sequence),
    "etdump": Kind(5, seeds.dumps, _dump),
    "log": Kind(3, seeds.logs, _log),
    "trace": Kind(4, seeds.traces, _trace),
    "tensor": Kind(10, seeds.tensor_files, _tensor_file),
    "benchdnn": Kind(11, seeds.benchdnn_lines, _benchdnn),
    "result": Kind(2, seeds.methods, _wrong_result),
    "operator": Kind(15, seeds.valid_calls, _operator),
}


def make_case(kind, seed, number):
    """The same for the same three, as long as the seed files and the operator table are."""
    return KINDS[kind].make(random.Random(f"{kind} {seed} {number}"), KINDS[kind].seeds())
