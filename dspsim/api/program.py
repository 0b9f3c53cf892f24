"""`dspsim.load` and the `Program` that it returns."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from dspsim.api.executable import Executable
from dspsim.api.method import Method, interpreter_of
from dspsim.errors import Error, invalid, memory_errors_reported
from dspsim.formats.files import PathOrBytes, read_path_or_bytes
from dspsim.formats.guard import inputs_protected
from dspsim.formats.programs.containers import is_json, read_container
from dspsim.ops.table import BUILT_IN, OperatorTable
from dspsim.program.identity import ProgramFile
from dspsim.program.records import ProgramSpec
from dspsim.targets.allowed import Allow, allowed_defects

Kernels = Mapping[str, Callable[..., object]]


class Program:
    """An immutable program, made by `load`. Threads may share it, and it can be pickled."""

    def __init__(self, spec: ProgramSpec, operators: OperatorTable = BUILT_IN, files: Iterable[str] = ()) -> None:
        self._executable = Executable(spec, operators, files)

    def __reduce__(self) -> tuple[Any, ...]:
        executable = self._executable
        return Program, (executable.spec, executable.operators, executable.files)

    @property
    def method_names(self) -> list[str]:
        return self._executable.method_names

    def load_method(
        self,
        name: str | None = None,
        target: str = "generic",
        threads: int | None = None,
        *,
        allow: Allow = (),
        share: Method | None = None,
    ) -> Method:
        """A new `Method` with its own memory and state, or with the mutable buffers of `share`.

        `name` defaults to "forward" or the only method, and `threads` to DSPSIM_THREADS or 1.
        `allow` names known defects of the target, in whose place the generic kernel is to run.
        """
        if share is not None and not isinstance(share, Method):
            raise invalid(f"share must be a Method, found {type(share).__name__}")
        executable = self._executable
        method, chosen = executable.method(name), executable.target(target)
        shared = None if share is None else executable.memory_shared_with(interpreter_of(share))
        return Method(executable.load(method, chosen, threads, allowed=allowed_defects(allow), shared=shared))


def load(
    source: PathOrBytes,
    data: PathOrBytes | Sequence[PathOrBytes] | None = None,
    *,
    etrecord: PathOrBytes | None = None,
    kernels: Kernels | None = None,
) -> Program:
    """Reads a .pte, a .bpte, a C header or a JSON op sequence, from a path or from bytes.

    `data` is the .ptd file, or a list of them, that holds the program's external weights.
    `etrecord` is the export's ETRecord, from which reports and errors take each instruction's source line.
    `kernels` has NumPy functions by operator name, which supply those operators or replace dspsim's.
    """
    with memory_errors_reported(), inputs_protected() as files:
        content, path = read_path_or_bytes(source)
        operators = _operator_table(kernels)
        try:
            spec = _read_sequence(content, path, operators) if is_json(content) else read_container(content)
        except Error as error:
            raise error.prefixed(f"{path}: " if path else "") from None
        file = ProgramFile(path, content)
        if etrecord is not None:
            from dspsim.formats.programs.etrecord import with_sources

            content, path = read_path_or_bytes(etrecord)
            spec = with_sources(spec, content, path or "the ETRecord")
        if data is not None:
            spec = _with_weights(spec, data if isinstance(data, list | tuple) else [data])
        return Program(spec._replace(file=file), _operator_table(kernels, spec), files.values())


def executable_of(program: Program | PathOrBytes) -> Executable:
    """For the rest of the package, so that `Program` itself shows users nothing private. A file is loaded first."""
    return (program if isinstance(program, Program) else load(program))._executable


def _with_weights(spec: ProgramSpec, sources: Sequence[object]) -> ProgramSpec:
    from dspsim.formats.programs.ptd import read_ptds, with_external_data

    files = [(content, path or "the data") for content, path in map(read_path_or_bytes, sources)]
    return with_external_data(spec, read_ptds(files))._replace(ptd_bytes=sum(len(content) for content, _ in files))


def _operator_table(kernels: Kernels | None, spec: ProgramSpec | None = None) -> OperatorTable:
    if kernels is None:
        return BUILT_IN
    from dspsim.ops.user.operators import table_with

    return table_with(kernels, spec)


def _read_sequence(content: bytes, path: str | None, operators: OperatorTable) -> ProgramSpec:
    from dspsim.formats.json_text import parse_json
    from dspsim.sequence.reading import build_program

    return build_program(parse_json(content), None if path is None else os.path.dirname(path), operators)
