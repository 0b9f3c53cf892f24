"""Reads the source lines in an ETRecord. Only its JSON members are opened, so nothing is unpickled.

It holds the graph as it was before the backend's passes, and a map from each instruction to the *handle* of the nodes
that it came from. It holds no checksum of its program, so the two are compared by what the passes leave alone.
"""

import io
import json
from math import isclose, prod
from typing import Any, NamedTuple
from zipfile import ZipFile

from dspsim import limits
from dspsim.errors import Source, invalid
from dspsim.formats.files import decoding
from dspsim.formats.programs.stack_traces import parse_frames, source_of
from dspsim.program.dtypes import is_floating
from dspsim.program.records import MethodSpec, OperatorCall, ProgramSpec, Shape, TensorSpec

_VERSION, _HANDLES, _GRAPH = "ETRECORD_V0", "debug_handle_map", "edge_dialect_exported_program"
_FLOAT_CODES = (6, 7, 8, 13)  # half, float, double and bfloat16, in the graph's own numbering
_CALIBRATED = ("bias_scale", "out_scale", "out_multiplier")  # the arguments that differ in each quantization


class _GraphNode(NamedTuple):
    source: Source | None
    sizes: set[tuple[int, bool] | None]  # of its tensors: the element count and whether it is float; None if dynamic
    calibrated: list[float]


class _EdgeGraph(NamedTuple):
    nodes: dict[int, list[_GraphNode]]  # by handle
    input_shapes: list[Shape | None]  # of the tensors among the inputs; None if dynamic


def with_sources(program: ProgramSpec, data: bytes, name: str) -> ProgramSpec:
    """`name` is the ETRecord's, for errors."""
    if not data.startswith(b"PK"):
        raise invalid(f"{name} is not an ETRecord, which is a zip archive" if data else f"{name} is empty")
    with decoding(name), ZipFile(io.BytesIO(data)) as archive:
        members = set(archive.namelist())
        if _VERSION not in members:
            raise invalid(f"{name} is a zip archive, but no ETRecord of the format {_VERSION}")
        recorded = {}
        for method, handles in _member(archive, _HANDLES, name).items():
            member = f"{_GRAPH}/{method}"
            if member not in members and method == "forward":
                member = _GRAPH  # before an ETRecord could hold several methods
            if handles and member in members:
                by_position = {int(at): _first_handle(handle) for at, handle in handles.items() if handle != []}
                recorded[method] = by_position, _read_graph(_member(archive, member, name))
    if not recorded:
        raise invalid(f"{name} maps no instruction to a graph")
    methods = {method.name: method for method in program.methods}
    for method, (positions, graph) in recorded.items():
        if method not in methods:
            raise invalid(f"{name} is the ETRecord of another program: this one has no method {method[:80]!r}")
        if conflict := _conflict(methods[method], positions, graph):
            raise invalid(f"{name} is the ETRecord of another program: in method {method!r}, {conflict}")
        found = {at: graph.nodes[handle][0].source for at, handle in positions.items() if handle in graph.nodes}
        sources = {**methods[method].sources, **{at: source for at, source in found.items() if source}}
        methods[method] = methods[method]._replace(sources=sources)
    return program._replace(methods=list(methods.values()))


def _member(archive: ZipFile, member: str, name: str) -> Any:
    size = archive.getinfo(member).file_size
    limits.ETRECORD_BYTES.check(size, name)
    with archive.open(member) as file:
        return json.loads(file.read(size))


def _first_handle(handle: Any) -> int:
    return int(handle[0] if isinstance(handle, list) else handle)


def _read_graph(document: Any) -> _EdgeGraph:
    graph, signature = document["graph_module"]["graph"], document["graph_module"]["signature"]
    shapes = {name: _static_shape(tensor["sizes"]) for name, tensor in graph["tensor_values"].items()}
    floats = {name for name, tensor in graph["tensor_values"].items() if tensor["dtype"] in _FLOAT_CODES}
    nodes: dict[int, list[_GraphNode]] = {}
    for node in graph["nodes"]:
        metadata, arguments = node["metadata"], {item["name"]: item["arg"] for item in node["inputs"]}
        if "debug_handle" in metadata:
            used = [name for value in (*arguments.values(), *node["outputs"]) for name in _tensors(value)]
            numbers = [arguments.get(name, {}).get(kind) for name in _CALIBRATED for kind in ("as_float", "as_int")]
            source = source_of(parse_frames(metadata.get("stack_trace", "")), _module(metadata))
            sizes = {None if (shape := shapes.get(name)) is None else (prod(shape), name in floats) for name in used}
            found = _GraphNode(source, sizes, [float(number) for number in numbers if number])
            nodes.setdefault(int(metadata["debug_handle"]), []).append(found)
    inputs = [item["user_input"]["arg"] for item in signature["input_specs"] if "user_input" in item]
    return _EdgeGraph(nodes, [shapes[name] for value in inputs for name in _tensors(value)])


def _static_shape(sizes: list[Any]) -> Shape | None:
    static = len(sizes) <= limits.MAX_RANK and all("as_int" in size for size in sizes)
    return tuple(int(size["as_int"]) for size in sizes) if static else None


def _tensors(argument: dict[str, Any]) -> list[str]:
    tensors = [argument["as_tensor"]] if "as_tensor" in argument else argument.get("as_tensors", [])
    return [tensor["name"] for tensor in tensors]


def _module(metadata: dict[str, str]) -> str:
    """The stack is "key,path,type;...", outermost first. The root's path is empty, and all that fusion leaves."""
    fields = metadata.get("nn_module_stack", "").rpartition(";")[2].split(",")
    return fields[1] if len(fields) == 3 else ""


def _conflict(method: MethodSpec, handles: dict[int, int], graph: _EdgeGraph) -> str:
    """What shows that the method was not compiled from this graph, or "" if nothing does."""
    if outside := [at for at in handles if not 0 <= at < len(method.instructions)]:
        return f"it describes instruction {max(outside)}, and there are {len(method.instructions)}"
    shapes = [value.shape for index in method.inputs if isinstance(value := method.values[index], TensorSpec)]
    if len(shapes) != len(graph.input_shapes):
        return f"it has {len(graph.input_shapes)} input tensors, and the program {len(shapes)}"
    for ours, theirs in zip(shapes, graph.input_shapes, strict=True):
        if theirs not in (None, ours):
            return f"it has an input of shape {list(theirs or ())}, and the program one of {list(ours)}"
    calls: dict[int, dict[int, OperatorCall]] = {}
    for at, handle in sorted(handles.items()):
        if isinstance(call := method.instructions[at], OperatorCall) and handle in graph.nodes:
            calls.setdefault(handle, {})[at] = call
    for handle, group in calls.items():
        indices = [index for call in group.values() for index in call.args]
        tensors = [method.values[member] for index in indices for member in method.tensors_of(index)]
        sizes = {
            (prod(tensor.shape), is_floating(tensor.dtype)) for tensor in tensors if isinstance(tensor, TensorSpec)
        }
        recorded = {size for node in graph.nodes[handle] for size in node.sizes}
        if sizes and recorded and None not in recorded and not sizes & recorded:
            return f"the tensors of instruction {min(group)} have other sizes or types"
        numbers = [value for index in indices if isinstance(value := method.values[index], int | float)]
        expected = graph.nodes[handle][0].calibrated
        kept = any(isclose(ours, theirs, rel_tol=1e-6) for ours in numbers for theirs in expected)
        in_tensors = any(count == 1 for count, _ in sizes)  # a pass may have moved the numbers there
        if expected and not kept and not in_tensors:
            return f"instruction {min(group)} has other scales"
    return ""
