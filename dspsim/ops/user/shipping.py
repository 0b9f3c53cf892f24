"""Runs a file of kernels, and gets kernels to worker processes, which may be unable to import them."""

import ctypes
import hashlib
import io
import os
import pickle
import sys
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from types import ModuleType
from typing import Any, NamedTuple

from dspsim.errors import Error, ErrorCode, invalid
from dspsim.formats.files import read_file
from dspsim.ops.user.calling import user_code
from dspsim.ops.user.schemas import Function


class _KernelFile(NamedTuple):
    path: str
    source: bytes


_ORIGINS: dict[tuple[str, int], _KernelFile] = {}  # by operator and function, which `_kernels_of` keeps alive


def run_kernel_file(path: str) -> Mapping[str, Function]:
    """The file's KERNELS. Only `--kernels` may lead here."""
    return _kernels_of(_KernelFile(os.path.abspath(path), read_file(path)))


@cache
def _kernels_of(file: _KernelFile) -> Mapping[str, Function]:
    """Once in a process, as with an import. No bytecode is read or written."""
    module = ModuleType(f"dspsim_kernels_{hashlib.sha256(repr(file).encode()).hexdigest()[:16]}")
    vars(module).update({"__file__": file.path, "print": _print_to_standard_error})
    sys.modules[module.__name__] = module  # dataclasses and pickle look for it there
    folder = os.path.dirname(file.path)
    sys.path.append(folder)  # last and briefly, so that its neighbours are found only by its own imports
    try:
        with user_code(file.path):
            exec(compile(file.source, file.path, "exec", dont_inherit=True), vars(module))
    finally:
        with suppress(ValueError):
            sys.path.remove(folder)
    kernels = getattr(module, "KERNELS", None)
    if not isinstance(kernels, Mapping):
        raise invalid(f'{file.path} must define a dictionary such as KERNELS = {{"acme::pcen.out": pcen}}')
    _ORIGINS.update({(name, id(function)): file for name, function in kernels.items()})
    return kernels


def _print_to_standard_error(*values: object, file: Any = None, **options: Any) -> None:
    """Standard output is the command's, and with `--json` holds nothing else."""
    print(*values, file=file or sys.stderr, **options)


def pickled(name: str, function: Function) -> bytes:
    """A file's kernel travels as the file's text, since what it holds, such as a C library, need not pickle."""
    if (file := _ORIGINS.get((name, id(function)))) is not None:
        return pickle.dumps(file)
    try:
        return _pickled_whole(function)
    except Exception as error:
        cause = f"{type(error).__name__}: {error}"
    with suppress(pickle.PicklingError, AttributeError, TypeError):
        return pickle.dumps(function)  # by name: a spawned process imports the script that started it
    advice = "define it in a module that the workers can import"
    raise Error(ErrorCode.NotSupported, f"the kernel for {name} cannot be pickled ({cause}); {advice}")


def _pickled_whole(function: Function) -> bytes:
    """Also a lambda, a closure, or a function of a script or a notebook."""
    import cloudpickle

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, value: object) -> Any:
            if isinstance(value, ctypes.CDLL):  # its handle would be sent as a number, and crash the worker
                raise pickle.PicklingError("it holds a C library")
            return super().reducer_override(value)

    file = io.BytesIO()
    Pickler(file).dump(function)
    return file.getvalue()


def unpickled(name: str, payload: bytes) -> Function:
    with user_code(f"unpickling the kernel for {name}"):
        found = pickle.loads(payload)
    return _kernels_of(found)[name] if isinstance(found, _KernelFile) else found
