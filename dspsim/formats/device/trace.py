"""The trace file: an .npz of one run's inputs, outputs and intermediates, with an index. See docs/files.md."""

import json
import os
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from dspsim.errors import Error, ErrorCode
from dspsim.formats.files import PathLike, decoding, read_file, read_head, replace_file
from dspsim.formats.tensors.npy import Archive, is_npz, write_npz
from dspsim.program.dtypes import Array, dtype_named

FORMAT, VERSIONS = "dspsim-trace", (1, 2)  # 2 only where it adds something: a frame's state
_INDEX = "trace.json"


class TraceEntry(NamedTuple):
    """The fields of `dspsim.TraceStep`."""

    instruction: int
    operator: str
    outputs: list[Any]
    label: str


class Trace(NamedTuple):
    target: str
    method: str
    inputs: list[Any]
    outputs: list[Any]
    steps: Sequence[TraceEntry]  # in execution order, so an instruction in a loop comes several times
    allowed: Sequence[str] = ()  # the target's known defects, in whose place the generic kernel ran
    frame: int | None = None  # its number, if the run is one frame of a stream
    state: list[Array] | None = None  # of such a frame: the bytes of the method's memory before it


def write_trace(path: PathLike, trace: Trace) -> None:
    arrays: list[tuple[str, Any]] = []

    def entry(value: Any, key: str) -> Any:
        if isinstance(value, list):
            return [entry(item, f"{key}/{position}") for position, item in enumerate(value)]
        if value is None or isinstance(value, str):
            return value
        arrays.append((key, value))
        return {"array": key, "type": value.dtype.name if isinstance(value, np.ndarray) else "scalar"}

    index = {
        "format": FORMAT,
        "version": 1 if trace.state is None else 2,
        "target": trace.target,
        "method": trace.method,
        "inputs": entry(trace.inputs, "input"),
        "outputs": entry(trace.outputs, "output"),
        "steps": [s._asdict() | {"outputs": entry(s.outputs, f"step/{n}")} for n, s in enumerate(trace.steps)],
    }
    if trace.allowed:
        index["allowed"] = list(trace.allowed)
    if trace.state is not None:
        index |= {"frame": trace.frame, "state": entry(trace.state, "state")}
    with replace_file(path) as file:
        write_npz(file, arrays, [(_INDEX, json.dumps(index))])


def is_trace(path: PathLike) -> bool:
    return os.path.isfile(path) and is_npz(read_head(path, 4)) and _INDEX in Archive(os.fspath(path)).members


def read_trace(path: PathLike) -> Trace:
    name = os.fspath(path)
    data = read_file(name)
    if not is_npz(data) or _INDEX not in (archive := Archive(name, data)).members:
        raise Error(ErrorCode.InvalidArgument, f"{name} is not a trace file; `dspsim run --trace` writes one")

    def value(entry: Any) -> Any:
        if isinstance(entry, list):
            return [value(item) for item in entry]
        if entry is None or isinstance(entry, str):
            return entry
        array = archive.array(entry["array"]).read()
        if entry["type"] == "scalar":
            return array.item()
        return array.view(dtype_named("bfloat16")) if entry["type"] == "bfloat16" else array

    def field(record: Any, key: str, kind: type) -> Any:
        if type(record.get(key)) is not kind:
            raise ValueError(f"its index lacks a valid {key!r}")
        return value(record[key]) if key in ("inputs", "outputs", "state") else record[key]

    with decoding(name):
        index = json.loads(archive.member(_INDEX))
        if index.get("format") != FORMAT:
            raise ValueError("its index lacks a valid 'format'")
        if (version := index.get("version")) not in VERSIONS:
            cause = f"is a trace file of version {version!r}; this dspsim reads versions 1 to {VERSIONS[-1]}"
            raise Error(ErrorCode.NotSupported, f"{name} {cause}")
        steps = [
            TraceEntry(
                field(s, "instruction", int),
                field(s, "operator", str),
                field(s, "outputs", list),
                field(s, "label", str),
            )
            for s in field(index, "steps", list)
        ]
        target, method = field(index, "target", str), field(index, "method", str)
        allowed = tuple(map(str, field(index, "allowed", list))) if "allowed" in index else ()
        trace = Trace(target, method, field(index, "inputs", list), field(index, "outputs", list), steps, allowed)
        if version == 1:
            return trace
        state = field(index, "state", list)
        if not all(isinstance(block, np.ndarray) and (block.dtype, block.ndim) == (np.uint8, 1) for block in state):
            raise ValueError("its state is not a list of blocks of bytes")
        return trace._replace(frame=field(index, "frame", int), state=state)
