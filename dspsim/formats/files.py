"""Reading and writing whole files, with failures as `Error` and never a half-written result."""

import errno
import io
import os
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

from dspsim import limits
from dspsim.errors import Error, ErrorCode, invalid
from dspsim.formats.guard import protect, refuse_if_input

PathLike = str | os.PathLike[str]
PathOrBytes = PathLike | bytes | bytearray | memoryview
_PIPE_CHUNK = 1 << 20


def read_file(path: PathLike) -> bytes:
    name = os.fspath(path)
    try:
        _refuse_folder(name)
        with open(name, "rb") as file:
            protect(name)
            size = os.fstat(file.fileno()).st_size
            limits.FILE_BYTES.check(size, name)
            chunks = [file.read(size)]
            while chunk := file.read(_PIPE_CHUNK):  # a pipe's size is not known beforehand
                chunks.append(chunk)
                size += len(chunk)
                limits.FILE_BYTES.check(size, name)
            return b"".join(chunks)
    except (OSError, ValueError) as error:
        raise _access_error("read", name, error) from None


def read_path_or_bytes(source: object) -> tuple[bytes, str | None]:
    """The content, and the path if it is one."""
    if isinstance(source, str | os.PathLike):
        return read_file(source), os.fsdecode(source)
    if isinstance(source, bytes | bytearray | memoryview):
        return bytes(source), None
    raise invalid(f"expected a path or bytes, found {type(source).__name__}")


def read_head(path: PathLike, size: int) -> bytes:
    try:
        _refuse_folder(os.fspath(path))
        with open(path, "rb") as file:
            protect(os.fspath(path))
            return file.read(size)
    except (OSError, ValueError) as error:
        raise _access_error("read", os.fspath(path), error) from None


def decode_text(data: bytes, name: str, code: ErrorCode = ErrorCode.InvalidArgument) -> str:
    if b"\0" in data:
        raise Error(code, f'{name} is not UTF-8 text; if it is UTF-16 ("Unicode"), save it as UTF-8')
    return data.decode("utf-8-sig", "replace")


def suffix_of(path: PathLike) -> str:
    return os.path.splitext(path)[1].lower()


def ends_in_separator(path: str) -> bool:
    """As `results/` does, which can only be a folder. Windows takes either slash."""
    return path.endswith((os.sep, "/"))


class _Stream(io.BufferedWriter):
    """The null device claims a position, which stays 0. A writer that trusts it, as zipfile does, fails."""

    def tell(self) -> int:
        raise io.UnsupportedOperation("a pipe or a device has no position")


@contextmanager
def replace_file(path: PathLike) -> Iterator[BinaryIO]:
    """A file to write to, which takes the place of `path` only once the block has ended without an error."""
    name = os.fspath(path)
    try:
        refuse_if_input(name)
        _refuse_folder(name)
        if os.path.exists(name) and not stat.S_ISREG(os.stat(name).st_mode):
            with _Stream(io.FileIO(name, "wb")) as stream:  # a pipe or a device cannot be replaced
                yield stream
            return
        destination = os.path.realpath(name)
        if os.name == "nt" and os.path.isfile(destination):
            os.rename(destination, destination)  # fails if it is open elsewhere, before its companion is replaced
        partial = os.path.join(os.path.dirname(destination), f".dspsim-{os.urandom(6).hex()}.part")
        try:
            with open(partial, "xb") as file:
                yield file
            os.replace(partial, destination)
        finally:
            with suppress(FileNotFoundError):
                os.unlink(partial)
    except OSError as error:
        raise _access_error("write", name, error) from None


def write_text(path: PathLike, text: str) -> None:
    with replace_file(path) as file:
        file.write(text.encode())


@contextmanager
def decoding(name: str) -> Iterator[None]:
    """zipfile, its decompressors, NumPy's headers and JSON of the wrong structure fail with many kinds of exception."""
    try:
        yield
    except (Error, MemoryError):
        raise
    except Exception as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        raise invalid(f"{name} is truncated or damaged: {cause[:200]}") from None


@contextmanager
def writing(name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise _access_error("write", name, error) from None


def _refuse_folder(name: str) -> None:
    """Opening one fails too, but Windows calls that a denied permission."""
    if ends_in_separator(os.fsdecode(name)) or os.path.isdir(name):
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR))


def _access_error(verb: str, name: str, error: Exception) -> Error:
    cause = _windows_name_fault(name) or getattr(error, "strerror", None) or error
    return Error(ErrorCode.AccessFailed, f"cannot {verb} {name}: {cause}")


def _windows_name_fault(name: str) -> str | None:
    """What its shells leave in a name, and what it would only call an invalid argument."""
    if os.name != "nt" or not (found := re.search(r'["*?]', os.path.splitdrive(os.fsdecode(name))[1])):
        return None
    if found[0] == '"':
        return 'a name cannot contain "; if a \\ stood before the closing quote, leave it out or write /'
    return f"a name cannot contain {found[0]}, and wildcards are not expanded here"
