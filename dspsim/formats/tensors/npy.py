""".npy and .npz files. They are read in pieces, so that a data set need not fit in memory, and never unpickled."""

import io
import os
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from math import prod
from typing import IO, TYPE_CHECKING, Any

import numpy as np
from numpy.lib import format as npy

from dspsim import limits
from dspsim.errors import Error, ErrorCode
from dspsim.formats.files import decoding
from dspsim.program.dtypes import UINT16, Array, DType
from dspsim.program.records import Shape

if TYPE_CHECKING:
    from zipfile import ZipFile

Opener = Callable[[], AbstractContextManager[IO[bytes]]]


def is_npy(head: bytes) -> bool:
    return head[:6] == b"\x93NUMPY"


def is_npz(head: bytes) -> bool:
    return head[:4] in (b"PK\x03\x04", b"PK\x05\x06")


class _Piecemeal:
    """Reads a file in pieces. A damaged header may claim gigabytes, which one `read` would allocate at once."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream

    def read(self, size: int = -1) -> bytes:
        return self._stream.read(min(size, 1 << 16))


class StoredArray:
    """An array of which only the header has been read. bfloat16, which .npy cannot name, comes as uint16."""

    dtype: DType
    shape: Shape

    def __init__(self, name: str, opener: Opener, key: str | None = None) -> None:
        self.name = name
        self.key = key  # in its archive, unless the user chose the array
        self._opener = opener
        with self._opened():
            pass

    def read(self) -> Array:
        with self._opened() as stream:
            return self._whole(stream)

    def rows(self) -> Iterator[Array]:
        """The slices along the first axis."""
        if self._column_major:
            yield from self.read()
            return
        with self._opened() as stream:
            count, shape = self.shape[0], self.shape[1:]
            size, native = prod(shape) * self.dtype.itemsize, self.dtype.newbyteorder("=")
            limits.FILE_BYTES.check(size, self.name)
            for _ in range(count):
                yield np.ndarray(shape, self.dtype, self._bytes(stream, size)).astype(native)

    @contextmanager
    def _opened(self) -> Iterator[IO[bytes]]:
        with decoding(self.name), self._opener() as stream:
            read_header = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
            with warnings.catch_warnings(action="ignore", category=SyntaxWarning):  # NumPy parses it as Python
                warnings.filterwarnings("ignore", ".*created on Python 2")
                self.shape, self._column_major, dtype = read_header(_Piecemeal(stream))
            if dtype.hasobject:
                cause = "holds pickled Python objects, which dspsim never loads; save plain arrays, one for each tensor"
                raise Error(ErrorCode.InvalidArgument, f"{self.name} {cause}")
            if min(self.shape, default=0) < 0 or dtype.itemsize <= 0:
                raise ValueError(f"its header gives the shape {self.shape} and the type {dtype}")
            self.dtype = UINT16 if dtype == np.dtype("V2") else dtype
            yield stream

    def _whole(self, stream: IO[bytes]) -> Array:
        size = prod(self.shape) * self.dtype.itemsize
        limits.FILE_BYTES.check(size, self.name)
        array = np.ndarray(self.shape, self.dtype, self._bytes(stream, size), order="F" if self._column_major else "C")
        return array.astype(self.dtype.newbyteorder("="), order="C")

    def _bytes(self, stream: IO[bytes], size: int) -> bytes:
        data = stream.read(size)
        if len(data) < size:
            raise ValueError(f"it ends before its {prod(self.shape)} elements do")
        return data


def open_npy(name: str, data: bytes | None = None) -> StoredArray:
    """`data` is the file's content, if that has been read already."""
    return StoredArray(name, lambda: open(name, "rb") if data is None else io.BytesIO(data))


class Archive:
    """An .npz file. `keys` name its arrays, in the order in which they are stored."""

    def __init__(self, name: str, data: bytes | None = None) -> None:
        from zipfile import ZipFile

        self.name = name
        with decoding(name):
            self._zip = ZipFile(name if data is None else io.BytesIO(data))
        self.members = self._zip.namelist()
        self.keys = {member[:-4]: None for member in self.members if member.endswith(".npy")}.keys()
        if any(os.path.basename(member) == "data.pkl" for member in self.members):
            cause = "is a PyTorch pickle, which dspsim never loads; save the tensor with numpy.save"
            raise Error(ErrorCode.InvalidArgument, f"{name} {cause}")

    def array(self, key: str, by_key: bool = False) -> StoredArray:
        if key not in self.keys:
            raise Error(ErrorCode.InvalidArgument, f"{self.name} has no array {key!r}; it has {self.listing()}")
        return StoredArray(f"{self.name}:{key}", partial(self._zip.open, key + ".npy"), key if by_key else None)

    def member(self, name: str) -> bytes:
        with decoding(self.name):
            limits.FILE_BYTES.check(self._zip.getinfo(name).file_size, self.name)
            return self._zip.read(name)

    def listing(self) -> str:
        shown = [repr(key) for key in list(self.keys)[:12]]
        if len(self.keys) > 12:
            shown.append("...")
        return ", ".join(shown) or "none"


def storable(value: Any) -> Array:
    """bfloat16, the one type here that NumPy has no kind for, becomes its bits."""
    array = np.asarray(value)
    return array.view(UINT16) if array.dtype.kind == "V" else array


def write_npy_header(stream: IO[bytes], dtype: DType, shape: Shape) -> None:
    npy.write_array_header_1_0(stream, {"descr": dtype.str, "fortran_order": False, "shape": shape})


def write_npy(stream: IO[bytes], value: Any) -> None:
    array = storable(value)
    write_npy_header(stream, array.dtype, array.shape)
    stream.write(array.tobytes())


def new_member(archive: "ZipFile", name: str) -> IO[bytes]:
    """Undated, so that equal results give equal files."""
    from zipfile import ZipInfo

    member = ZipInfo(name)
    member.external_attr = 0o644 << 16
    return archive.open(member, "w", force_zip64=True)


def write_npz(stream: IO[bytes], arrays: Iterable[tuple[str, Any]], texts: Iterable[tuple[str, str]] = ()) -> None:
    from zipfile import ZipFile

    with ZipFile(stream, "w") as archive:
        for name, text in texts:
            with new_member(archive, name) as member:
                member.write(text.encode())
        for key, array in arrays:
            with new_member(archive, key + ".npy") as member:
                write_npy(member, array)
