"""Builds a program from a parsed op sequence. docs/sequences.md describes the format."""

from typing import Any

from dspsim.errors import Error, ErrorCode, invalid
from dspsim.ops.table import BUILT_IN, OperatorTable
from dspsim.program.records import MethodSpec, ProgramSpec, TensorSpec
from dspsim.program.validate import validate_method
from dspsim.sequence.constants import Folder
from dspsim.sequence.fields import entries, fields, place, shown, typed
from dspsim.sequence.inference import infer
from dspsim.sequence.instructions import Statement, read_instructions
from dspsim.sequence.planning import plan_memory
from dspsim.sequence.tensors import Declaration, whole_numbers
from dspsim.sequence.values import SECTIONS, ValueTable

VERSION = 1
_METHOD_KEYS = (*SECTIONS, "instructions", "outputs", "arenas")
_EXAMPLE = '{"version": 1, "inputs": {...}, "instructions": [...], "outputs": [...]}'


def build_program(document: Any, folder: str | None = None, operators: OperatorTable = BUILT_IN) -> ProgramSpec:
    """`document` may hold a NumPy array wherever a constant or its data can stand. It is left unchanged."""
    given = fields(document, _EXAMPLE)
    version = given.pop("version", None)
    if "instructions" not in given and "methods" not in given and version is None:
        raise Error(ErrorCode.InvalidProgram, f"the file is JSON, but not an op sequence such as {_EXAMPLE}")
    if version is None:
        raise Error(ErrorCode.InvalidProgram, f'the sequence needs a version; begin it with "version": {VERSION}')
    if version not in (VERSION, str(VERSION)):
        raise Error(ErrorCode.NotSupported, f"the sequence has version {shown(version)}; dspsim reads {VERSION}")
    files = Folder(folder)
    if "methods" not in given:
        return ProgramSpec([_method("forward", given, files, operators)])
    methods = []
    for name, method in entries(fields(given, "", ["methods"])["methods"], '"methods": {"forward": {...}}').items():
        with place(f"method {shown(name)}"):
            methods.append(_method(name, method, files, operators))
    if not methods:
        raise Error(ErrorCode.InvalidProgram, "the sequence holds no method")
    return ProgramSpec(methods)


def _method(name: str, written: Any, folder: Folder, operators: OperatorTable) -> MethodSpec:
    given = fields(written, _EXAMPLE, _METHOD_KEYS)
    table = ValueTable(folder)
    table.declare(given)
    statements = read_instructions(typed(given, "instructions", list, []), table, operators)
    with place("outputs"):
        outputs = _outputs(given.get("outputs"), table, statements)
    infer(table, statements, operators)
    for index, value in enumerate(table.values):
        if isinstance(value, Declaration) and not value.complete:
            raise invalid(
                f'values, {table.names.get(index)!r}: no instruction makes it, so it needs a "dtype" and a "shape"'
            )
    sizes = whole_numbers(given.get("arenas", []), '"arenas" must be')
    if not all(0 <= size < 2**48 for size in sizes):
        raise invalid('"arenas" must hold sizes from 0 to 2**48')
    arenas = plan_memory(table, statements, outputs, list(sizes))
    values = [value.spec() if isinstance(value, Declaration) else value for value in table.values]
    inputs = tuple(table.indices[name] for name in given.get("inputs") or ())
    instructions = [statement.instruction for statement in statements]
    variables = {index for index in table.names if not isinstance(values[index], TensorSpec)}
    method = MethodSpec(name, values, inputs, outputs, instructions, arenas)._replace(
        input_names=tuple(map(table.names.get, inputs)),
        output_names=tuple(map(table.names.get, outputs)),
        value_names=table.names,
        restarting=frozenset(variables - {table.indices[name] for name in given.get("state") or ()}),
    )
    validate_method(method)
    return method


def _outputs(written: Any, table: ValueTable, statements: list[Statement]) -> tuple[int, ...]:
    """By default, the named results of the last instruction."""
    if written is not None:
        return tuple(table.read(item) for item in (written if isinstance(written, list | tuple) else [written]))
    results = tuple(index for statement in statements[-1:] for index in statement.written if index in table.names)
    if not results:
        raise invalid('the sequence must name them, as in "outputs": ["y"]')
    return results
