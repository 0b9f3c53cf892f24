"""Raw little-endian bytes and text: files of elements whose type and shape the method must give."""

import io
import os
import re
from collections.abc import Iterator
from math import prod

import numpy as np

from dspsim.errors import Error, invalid
from dspsim.formats.files import decoding, read_file, read_head, suffix_of
from dspsim.program.dtypes import BOOL, Array, describe, is_floating
from dspsim.program.records import Shape, TensorSpec

TEXT_SUFFIXES = (".txt", ".csv", ".tsv", ".hex", ".json", ".h", ".inc")
RAW_SUFFIXES = (".bin", ".raw", ".pcm")
LOGICAL_ORDER = "numbers read in logical order, NCHW, not in the buffer's channels-last order"
_HEAD_BYTES = 4096
_TEXT_BYTES_PER_ELEMENT = 256  # with its label, address or comment
SMALL_BYTES = 1 << 20  # a file of this size is read in any case, to say more exactly what is wrong with it
_CONTAINERS = {
    rb"(RIFF|RIFX|RF64)....WAVE": "the bytes of a WAV file, with its header; give that file itself",
    rb"FORM....AIF[FC]|\.snd\0\0|fLaC[\0\x80]|OggS\0": "a sound file that is no WAV; convert it to one",
    rb"\x89PNG\r\n|\xff\xd8\xff...(JFIF|Exif)": "an image file; save its pixels as .npy or raw bytes",
    rb"\x93NUMPY": "the bytes of an .npy file, with its header; give that file itself",
}


class BareFile:
    """`data` is the file's content, if that has been read already."""

    def __init__(self, name: str, data: bytes | None) -> None:
        self.name = name
        self.note: str | None = None  # on how it was read, where a user may expect otherwise
        self._data = data
        self._head = read_head(name, _HEAD_BYTES) if data is None else data[:_HEAD_BYTES]
        self._size = os.path.getsize(name) if data is None else len(data)
        _refuse_container(self._head, name)

    def read(self, spec: TensorSpec) -> Array:
        is_text, count = self._is_text(spec), prod(spec.shape)
        if not is_text and self._size > spec.nbytes:
            raise self._misfit(self._size, spec.nbytes, "bytes", spec)
        if self._size > SMALL_BYTES + _TEXT_BYTES_PER_ELEMENT * count:
            raise too_large(self.name, f"{self._size} bytes of text", spec)
        found = self._text(spec, stacked=False) if is_text else self._content()
        if isinstance(found, bytes):
            if (shape := _shape_for(len(found) / spec.dtype.itemsize, spec)) is None:
                raise self._misfit(len(found), spec.nbytes, "bytes", spec)
            return _from_memory(found, spec._replace(shape=shape), self.name)
        if (shape := _shape_for(found.size, spec)) is None:
            raise self._misfit(found.size, count, "numbers", spec)
        return found.reshape(shape)

    def samples(self, spec: TensorSpec) -> tuple[int, Iterator[Array]]:
        """The file as whole tensors one after another: how many, and each in turn."""
        found = self._text(spec, stacked=True) if self._is_text(spec) else self._data
        if isinstance(found, np.ndarray):
            count = self._whole(found.size, prod(spec.shape), "numbers", spec)
            return count, iter(found.reshape(count, *spec.shape))
        count = self._whole(self._size if found is None else len(found), spec.nbytes, "bytes", spec)
        return count, self._raw_samples(found, spec, count)

    def _raw_samples(self, memory: bytes | None, spec: TensorSpec, count: int) -> Iterator[Array]:
        with decoding(self.name), open(self.name, "rb") if memory is None else io.BytesIO(memory) as file:
            for _ in range(count):
                yield _from_memory(file.read(spec.nbytes), spec, self.name)

    def _content(self) -> bytes:
        return read_file(self.name) if self._data is None else self._data

    def _is_text(self, spec: TensorSpec) -> bool:
        """Raises where the name and the content leave it open."""
        suffix = suffix_of(self.name)
        if suffix in TEXT_SUFFIXES:
            return True
        head = self._head.replace(b"\0", b"") if self._head[:2] in (b"\xff\xfe", b"\xfe\xff") else self._head
        if not head or re.search(rb"[\0-\x08\x0e-\x19\x1c-\x1f\x7f]", head):
            return False
        if suffix in RAW_SUFFIXES:
            if b"\n" in head and re.search(rb"(?m)^ *(?:[-+]?[\d.]++(?:e[-+]?\d+)?[\s,;]++){2}", head):
                raise invalid(f"{self.name} holds numbers as text, but is named as raw bytes; end its name with .txt")
            return False
        if not head.isascii() and not re.search(rb"\d[^\w\x80-\xff]{0,8}[\r\n]|\d[ ,;]+\S{0,3}\d+\Z", head):
            return False
        if self._size == spec.nbytes:
            raise invalid(f"{self.name} could be text or raw bytes; end its name with .txt or .bin")
        return True

    def _text(self, spec: TensorSpec, stacked: bool) -> Array | bytes:
        from dspsim.formats.tensors.text_tensors import read_text

        found = read_text(self._content(), self.name, spec, stacked)
        order = [dim for dim in spec.dim_order if spec.shape[dim] != 1]
        if isinstance(found, bytes):
            _refuse_container(found, self.name)
        elif order != sorted(order):
            self.note = LOGICAL_ORDER
        return found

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
            advice += f"; if it holds {found // needed} samples, use --samples with run, diff, verify or check"
        return invalid(f"{self.name} has {found} {unit}, but {describe(spec.dtype, spec.shape)} takes {needed}{advice}")


def too_large(name: str, found: str, spec: TensorSpec) -> Error:
    needed = f"{describe(spec.dtype, spec.shape)} takes {prod(spec.shape)} numbers in {spec.nbytes} bytes"
    return invalid(
        f"{name} has {found}, but {needed}; if it holds samples, use --samples with run, diff, verify or check"
    )


def _refuse_container(head: bytes, name: str) -> None:
    for signature, cause in _CONTAINERS.items():
        if re.match(signature, head, re.DOTALL):
            raise invalid(f"{name} holds {cause}")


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
