"""Loading: joins a decoded program with the runtime, the operators and the optimiser's passes."""

import os
from collections.abc import Sequence
from numbers import Integral
from typing import Any

from dspsim import limits
from dspsim.errors import Error, ErrorCode, memory_errors_reported
from dspsim.formats.files import PathLike, read_file
from dspsim.formats.programs.containers import is_json, read_container
from dspsim.kernels.engine._plan import MAX_THREADS
from dspsim.kernels.isa import current_isa
from dspsim.kernels.operand import Storage
from dspsim.ops.table import BUILT_IN
from dspsim.optimize import PASSES
from dspsim.program.records import MethodSpec, ProgramSpec
from dspsim.runtime.loading import check_loadable
from dspsim.runtime.memory import constant_storages
from dspsim.runtime.method import Method
from dspsim.targets.operators import operators_for
from dspsim.targets.target import target_named

PathOrBytes = PathLike | bytes | bytearray | memoryview


class Program:
    """An immutable program, made by `load`. Threads may share it, and it can be pickled."""

    def __init__(self, spec: ProgramSpec) -> None:
        self._spec = spec
        self._constants: dict[str, dict[int, Storage]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Program, (self._spec,)

    @property
    def method_names(self) -> list[str]:
        return [method.name for method in self._spec.methods]

    def load_method(self, name: str | None = None, target: str = "generic", threads: int | None = None) -> Method:
        """A new `Method` with its own memory and state.

        `name` defaults to "forward" or the only method, and `threads` to DSPSIM_THREADS or 1.
        """
        spec, chosen = self._method_spec(name), target_named(target)
        threads = thread_count(threads)
        current_isa()  # refuses a DSPSIM_ISA that cannot be used
        operators = operators_for(chosen)
        check_loadable(spec, operators, BUILT_IN.why_missing)
        passes = PASSES if limits.environment_integer("DSPSIM_OPTIMIZE", 1) else ()
        with memory_errors_reported():
            if spec.name not in self._constants:
                self._constants[spec.name] = constant_storages(spec)
            return Method(spec, self._constants[spec.name], operators, chosen, passes, threads)

    def _method_spec(self, name: str | None) -> MethodSpec:
        methods = self._spec.methods
        if name is None:
            name = methods[0].name if len(methods) == 1 else "forward"
        for method in methods:
            if isinstance(name, str) and method.name == name:
                return method
        names = ", ".join(map(repr, self.method_names[:20])) + ", ..." * (len(methods) > 20)
        raise Error(ErrorCode.InvalidArgument, f"the program has no method {name!r}; it has {names}")


def thread_count(threads: int | None) -> int:
    threads = limits.environment_integer("DSPSIM_THREADS", 1) if threads is None else threads
    if not isinstance(threads, Integral) or not 1 <= int(threads) <= MAX_THREADS:
        raise Error(ErrorCode.InvalidArgument, f"threads must be from 1 to {MAX_THREADS}, found {threads!r}")
    return int(threads)


def load(source: PathOrBytes, data: PathOrBytes | Sequence[PathOrBytes] | None = None) -> Program:
    """Reads a .pte, a .bpte, a C header or a JSON op sequence, from a path or from bytes.

    `data` is the .ptd file, or a list of them, that holds the program's external weights.
    """
    with memory_errors_reported():
        content, path = _read(source)
        try:
            spec = _read_sequence(content, path) if is_json(content) else read_container(content)
        except Error as error:
            raise error.prefixed(f"{path}: " if path else "") from None
        if data is not None:
            from dspsim.formats.programs.ptd import read_ptd, with_external_data

            stored = {}
            for content, path in map(_read, data if isinstance(data, list | tuple) else [data]):
                stored.update(read_ptd(content, path or "the data"))
            spec = with_external_data(spec, stored)
        return Program(spec)


def _read_sequence(content: bytes, path: str | None) -> ProgramSpec:
    from dspsim.formats.json_text import parse_json
    from dspsim.sequence.reading import build_program

    return build_program(parse_json(content), None if path is None else os.path.dirname(path))


def _read(source: Any) -> tuple[bytes, str | None]:
    if isinstance(source, str | os.PathLike):
        return read_file(source), os.fsdecode(source)
    if isinstance(source, bytes | bytearray | memoryview):
        return bytes(source), None
    raise Error(ErrorCode.InvalidArgument, f"expected a path or bytes, found {type(source).__name__}")
