"""Each parser of dspsim's own as a function of bytes, with valid files to start from. None runs a program."""

import json
import random
from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import numpy as np

import dspsim
from dspsim import onednn
from dspsim.analysis.accuracy.samples import read_labels
from dspsim.api.program import executable_of
from dspsim.formats.device.encoded import is_console
from dspsim.formats.device.etdump import read_etdump
from dspsim.formats.device.runner_logs import read_log
from dspsim.formats.device.trace import read_trace
from dspsim.formats.programs.etrecord import with_sources
from dspsim.formats.programs.ptd import read_ptd
from dspsim.formats.programs.stack_traces import parse_frames, source_of
from dspsim.formats.tensors.reading import open_tensors, read_source
from dspsim.formats.tensors.wav import WavFile
from dspsim.probes.catalogue import PROBES
from dspsim.probes.logs import read_probe_logs
from dspsim.program.records import Dynamism, TensorSpec
from fuzz import boards, damage, data_sets, evidence, seeds
from fuzz.damage import saved
from support import DATA

_TENSOR_TYPES = ("float32", "int8", "uint16", "int64", "bool", "float16")
_SUFFIXES = (".csv", ".tsv", ".txt", ".json", ".h", ".hex", ".bin", ".npy")
_GRAPH = "edge_dialect_exported_program/forward"


class Parser(NamedTuple):
    parse: Callable[[bytes], object]
    samples: Callable[[], list[bytes]]


def _data_of(flats):
    return [flat.data for flat in flats()]


def _sequences():
    """Without those that name a file, since a sequence that comes as bytes has no folder."""
    return [text for document in seeds.sequences() if b'"file"' not in (text := json.dumps(document).encode())]


@cache
def _etrecord():
    path, members = next(record for record in seeds.etrecords() if record[0].stem == "tones")
    return executable_of(path).spec, members


def _parse_graph(data):
    """As a member of a whole archive, since zipfile is not ours."""
    program, members = _etrecord()
    return with_sources(program, damage.archive(members | {_GRAPH: data}), "the ETRecord")


def _graphs():
    module = json.loads(_etrecord()[1][_GRAPH])["graph_module"]
    for node in module["graph"]["nodes"]:
        node["metadata"] = {"debug_handle": node["metadata"].get("debug_handle", 0), "nn_module_stack": "a,b,c"}
    return [json.dumps({"graph_module": module}, separators=(",", ":")).encode()]


def _stack_traces():
    graphs = [json.loads(max(members.values(), key=len))["graph_module"]["graph"] for _, members in seeds.etrecords()]
    return [node["metadata"].get("stack_trace", "").encode() for graph in graphs for node in graph["nodes"]]


def _dumps():
    rng, found = random.Random(0), []
    for flat, buffer in (seed.content for seed in evidence.dumps()[3:20]):
        found += [flat.data, boards.as_text(rng, flat.data), boards.echoed(flat.data, buffer[:64])]
    return found


def _parse_tensor(data):
    """The first two bytes choose the type and the suffix."""
    dtype, suffix = (
        items[at % len(items)] for items, at in zip((_TENSOR_TYPES, _SUFFIXES), data + b"\0\0", strict=False)
    )
    spec = TensorSpec(np.dtype(dtype), (2, 3), (0, 1), Dynamism.DYNAMIC_BOUND)
    return [read_source(source, spec) for source in open_tensors(saved("x" + suffix, data[2:]))]


def _tensors():
    found = []
    for model, suffix, data in data_sets.tensor_files():
        dtype = json.loads(model)["inputs"]["x"]["dtype"]
        if suffix in _SUFFIXES:
            found.append(bytes([_TENSOR_TYPES.index(dtype), _SUFFIXES.index(suffix)]) + data)
    return found


def _parse_trace(data):
    """Its index, beside the arrays of a stored trace."""
    return read_trace(saved("run.trace", damage.archive(_trace_members() | {"trace.json": data})))


@cache
def _trace_members():
    return damage.members_of(DATA / "formats" / "running_average.v2.trace")


def _parse_benchdnn(data):
    """Without slashes, so that `--batch` stays in the current folder."""
    problems = onednn.expand("matmul", saved("batch", data.replace(b"/", b"_")))
    return [onednn.parse(problem.canonical()) for problem in problems[:2]]


def _text(data):
    return data.decode("utf-8", "replace")


PARSERS = {
    "pte": Parser(dspsim.load, lambda: _data_of(seeds.ptes) + _data_of(seeds.bundles)),
    "ptd": Parser(partial(read_ptd, name="the data"), partial(_data_of, seeds.weights)),
    "header": Parser(dspsim.load, seeds.headers),
    "sequence": Parser(dspsim.load, _sequences),
    "etrecord": Parser(_parse_graph, _graphs),
    "stack-trace": Parser(lambda data: source_of(parse_frames(_text(data))), _stack_traces),
    "etdump": Parser(lambda data: read_etdump(data, data if is_console(data) else bytes(256)), _dumps),
    "log": Parser(lambda data: read_log(_text(data)), lambda: [seed.content[:1500] for seed in evidence.logs()]),
    "probe": Parser(
        lambda data: read_probe_logs([_text(data)], PROBES),
        lambda: [path.read_bytes()[:1500] for path in sorted((DATA / "probes").glob("*.log"))],
    ),
    "trace": Parser(_parse_trace, lambda: [_trace_members()["trace.json"]]),
    "tensor": Parser(_parse_tensor, _tensors),
    "wav": Parser(
        lambda data: list(WavFile(saved("x.wav", data)).windows(8, 8, 1)),
        lambda: [wav for _, wav in data_sets.sounds()],
    ),
    "labels": Parser(lambda data: read_labels(saved("labels.txt", data)), lambda: data_sets.LABEL_FILES),
    "benchdnn": Parser(_parse_benchdnn, seeds.benchdnn_lines),
}
