"""Raw little-endian bytes and text: files of elements whose type and shape the method must give."""

import os
import re
from collections.abc import Iterator
from math import prod

import numpy as np

from dspsim.errors import Error, invalid
from dspsim.formats.files import read_file, suffix_of
from dspsim.formats.tensors.npy import decoding
from dspsim.program.dtypes import BOOL, Array, describe, is_floating
from dspsim.program.records import Shape, TensorSpec

TEXT_SUFFIXES = (".txt", ".csv", ".tsv", ".hex", ".json", ".h", ".inc")
RAW_SUFFIXES = (".bin", ".raw", ".pcm")


class BareFile:
    """`data` is the file's content, if that has been read already."""

    def __init__(self, name: str, data: bytes | None) -> None:
        self.name = name
        self._data = data

    def read(self, spec: TensorSpec) -> Array:
        data = self._content()
        if self._is_text(data, spec):
            return self._shaped_text(data, spec)
        shape = _shape_for(len(data) / spec.dtype.itemsize, spec)
        if shape is None:
            raise self._misfit(len(data), spec.nbytes, "bytes", spec)
        return _from_memory(data, spec._replace(shape=shape), self.name)

    def samples(self, spec: TensorSpec) -> tuple[int, Iterator[Array]]:
        """The file as whole tensors one after another: how many, and each in turn."""
        if self._data is None and suffix_of(self.name) in RAW_SUFFIXES:
            count = self._whole(os.path.getsize(self.name), spec.nbytes, "bytes", spec)
            return count, self._raw_samples(spec, count)
        data = self._content()
        if self._is_text(data, spec):
            values = self._text(data, spec)
            count = self._whole(values.size, prod(spec.shape), "numbers", spec)
            return count, iter(values.reshape(count, *spec.shape))
        count, size = self._whole(len(data), spec.nbytes, "bytes", spec), spec.nbytes
        return count, (_from_memory(data[i * size : (i + 1) * size], spec, self.name) for i in range(count))

    def _raw_samples(self, spec: TensorSpec, count: int) -> Iterator[Array]:
        with decoding(self.name), open(self.name, "rb") as file:
            for _ in range(count):
                yield _from_memory(file.read(spec.nbytes), spec, self.name)

    def _content(self) -> bytes:
        return read_file(self.name) if self._data is None else self._data

    def _is_text(self, data: bytes, spec: TensorSpec) -> bool:
        suffix = suffix_of(self.name)
        if suffix in TEXT_SUFFIXES + RAW_SUFFIXES:
            return suffix in TEXT_SUFFIXES
        if not data or re.search(rb"[^\t\r\n -~]", data.removeprefix(b"\xef\xbb\xbf")):
            return False
        if len(data) == spec.nbytes:
            raise invalid(f"{self.name} could be text or raw bytes; end its name with .txt or .bin")
        return True

    def _text(self, data: bytes, spec: TensorSpec) -> Array:
        from dspsim.formats.tensors.text_numbers import read_numbers

        return read_numbers(data, self.name, spec.dtype, bare_hexadecimal=suffix_of(self.name) == ".hex")

    def _shaped_text(self, data: bytes, spec: TensorSpec) -> Array:
        from dspsim.formats.tensors.text_numbers import read_bytes, uneven_line

        if spec.dtype.itemsize > 1:
            memory = read_bytes(data, self.name, spec.dtype, bare_hexadecimal=suffix_of(self.name) == ".hex")
            if memory and len(memory) == spec.nbytes:
                return _from_memory(memory, spec, self.name)
        values = self._text(data, spec)
        shape = _shape_for(values.size, spec)
        if shape is None:
            misfit = self._misfit(values.size, prod(spec.shape), "numbers", spec)
            raise invalid(misfit.message + uneven_line(data, self.name, spec.dtype))
        return values.reshape(shape)

    def _whole(self, found: int, needed: int, unit: str, spec: TensorSpec) -> int:
        if not needed or found % needed:
            each = f"{describe(spec.dtype, spec.shape)} takes {needed} for each sample"
            raise invalid(f"{self.name} has {found} {unit}, but {each}")
        return found // needed

    def _misfit(self, found: int, needed: int, unit: str, spec: TensorSpec) -> Error:
        advice = ""
        if spec.dynamism and 0 < found < needed:
            advice = "; give a smaller dynamic shape in an .npy file, which says which dimension is shorter"
        elif unit == "numbers" and found > needed:
            advice = "; check for decimal commas, an index column or a header of numbers"
        elif unit == "bytes" and found and found == 8 * prod(spec.shape):
            advice = f"; if it holds NumPy's default {'float64' if is_floating(spec.dtype) else 'int64'}, save an .npy"
        if 0 < needed < found and not found % needed:
            advice += f"; if it holds {found // needed} samples, use --samples with run, diff or verify"
        return invalid(f"{self.name} has {found} {unit}, but {describe(spec.dtype, spec.shape)} takes {needed}{advice}")


def _shape_for(count: float, spec: TensorSpec) -> Shape | None:
    """A dynamic tensor may be shorter than its bound, if there is only one dimension that can be."""
    if count == prod(spec.shape):
        return spec.shape
    if spec.dynamism and count == int(count) and 0 < count < prod(spec.shape) == max(spec.shape, default=0):
        return tuple(int(count) if size > 1 else size for size in spec.shape)
    return None


def _from_memory(data: bytes, spec: TensorSpec, name: str) -> Array:
    """Raw bytes are those of the device's buffer, so they follow the tensor's dim order."""
    if spec.dtype == BOOL and max(data, default=0) > 1:
        raise invalid(f"{name} holds the byte {max(data)}, but a bool is 0 or 1")
    return spec.logical(np.frombuffer(data, np.uint8)).copy()
