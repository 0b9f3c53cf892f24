"""WAV files, read and written in blocks through `soundfile`, which is imported only when one is met."""

import io
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any, NamedTuple

import numpy as np

from dspsim.errors import Error, ErrorCode, invalid
from dspsim.formats.files import replace_file
from dspsim.program.dtypes import Array

BLOCK = 1 << 14  # samples of each channel that are read or written at a time
_UNKNOWN_LENGTH = 0x7FFF0000  # a writer that cannot seek back, as on a pipe, declares about 2 or 4 GiB
_MOST_CHUNKS = 1000


class SampleFormat(NamedTuple):
    subtype: str  # soundfile's name
    words: str
    bits: int
    is_float: bool = False

    def stored(self, sound: Array) -> Array:
        """What a file keeps of these values, with full scale at 1: the nearest step, ties to even, and 0 for NaN."""
        with np.errstate(all="ignore"):
            if self.is_float:
                return sound.astype(f"f{self.bits // 8}").astype(np.float64)
            steps = 2.0 ** (self.bits - 1)
            return np.asarray(np.clip(np.rint(np.nan_to_num(sound) * steps), -steps, steps - 1) / steps)


_FORMATS = {
    item.subtype: item
    for item in (
        SampleFormat("PCM_U8", "8-bit", 8),
        SampleFormat("PCM_16", "16-bit", 16),
        SampleFormat("PCM_24", "24-bit", 24),
        SampleFormat("PCM_32", "32-bit", 32),
        SampleFormat("FLOAT", "32-bit float", 32, is_float=True),
        SampleFormat("DOUBLE", "64-bit float", 64, is_float=True),
    )
}


def is_wav(head: bytes) -> bool:
    return re.match(rb"(RIFF|RIFX|RF64)....WAVE", head, re.DOTALL) is not None


class WavFile:
    """A file of which only the header has been read. `data` is its content, if that has been read already."""

    def __init__(self, name: str, data: bytes | None = None) -> None:
        self.name, self._data = name, data
        with self._opened() as sound:
            self.rate: int = sound.samplerate
            self.channels: int = sound.channels
            self.length: int = sound.frames  # in samples of each channel
            if sound.subtype not in _FORMATS:
                raise invalid(f"{name} is compressed ({sound.subtype_info}); convert it to PCM or float samples")
            self.format = _FORMATS[sound.subtype]
        if not self.length:
            raise invalid(f"{name} holds no sound")

    def windows(self, size: int, hop: int, count: int) -> Iterator[Array]:
        """Each is float64 [size, channels] with full scale at 1, and zeros past the end. They may share memory."""
        with self._opened() as sound:
            held, start = np.empty((0, self.channels)), 0
            for first in range(0, count * hop, hop):
                if first + size > start + len(held):
                    held, start = np.zeros((size + BLOCK, self.channels)), first
                    wanted = min(len(held), self.length - first)
                    sound.seek(first)
                    if len(sound.read(out=held[:wanted])) < wanted:
                        raise invalid(f"{self.name} has become shorter since it was opened")
                yield held[first - start : first - start + size]

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        soundfile = _soundfile(self.name)
        try:
            with open(self.name, "rb", buffering=0) if self._data is None else io.BytesIO(self._data) as file:
                _refuse_if_truncated(file, self.name)
                file.seek(0)
                # libsndfile closes a descriptor that it cannot make sense of, so it gets its own.
                with soundfile.SoundFile(os.dup(file.fileno()) if self._data is None else file) as sound:
                    yield sound
        except OSError as error:
            raise Error(ErrorCode.AccessFailed, f"cannot read {self.name}: {error.strerror}") from None
        except soundfile.LibsndfileError as error:
            raise invalid(f"{self.name} is a truncated or damaged WAV file: {error.error_string}") from None


def _refuse_if_truncated(file: IO[bytes], name: str) -> None:
    """libsndfile would take what is left for the whole."""
    size, long_length = file.seek(0, os.SEEK_END), 0
    file.seek(0)
    order: Any = "big" if file.read(12).startswith(b"RIFX") else "little"
    for _ in range(_MOST_CHUNKS):
        start, chunk = file.tell() + 8, file.read(24)
        kind, length = chunk[:4], int.from_bytes(chunk[4:8], order)
        if kind == b"ds64":  # RF64 keeps the length of its data here
            long_length = int.from_bytes(chunk[16:], order)
        if kind == b"data":
            declared, found = long_length or (length if length < _UNKNOWN_LENGTH else 0), max(size - start, 0)
            if found < declared:
                raise invalid(
                    f"{name} is truncated: it has {found:,} of the {declared:,} bytes of sound that it declares"
                )
        if kind == b"data" or start > size:
            return
        file.seek(start + length + length % 2)


@contextmanager
def new_wav(path: str, like: WavFile, channels: int) -> Iterator[Callable[[Array], None]]:
    """Gives a function that appends float64 [samples, channels], at the rate and in the sample format of `like`."""
    soundfile, form = _soundfile(path), like.format
    container = "WAV" if like.length * channels * form.bits // 8 < 2**32 - 2**16 else "RF64"

    @contextmanager
    def failures_reported() -> Iterator[None]:
        try:
            yield
        except soundfile.LibsndfileError as error:
            cause = f"{error.error_string} A WAV needs a file, not a pipe, and a disk with room"
            raise Error(ErrorCode.AccessFailed, f"cannot write {path}: {cause}") from None

    def append(sound: Array) -> None:
        stored = form.stored(sound)  # so that rounding and clipping do not depend on libsndfile's version
        with failures_reported():
            wav.write(np.ascontiguousarray(stored if form.is_float else (stored * 2.0**31).astype(np.int32)))

    with (
        failures_reported(),
        replace_file(path) as file,
        soundfile.SoundFile(os.dup(file.fileno()), "w", like.rate, channels, form.subtype, format=container) as wav,
    ):
        yield append


def _soundfile(name: str) -> Any:
    try:
        import soundfile
    except (ImportError, OSError) as error:  # the second if it finds no libsndfile
        cause = f"WAV files need the package soundfile: pip install 'dspsim-executorch[audio]' ({error})"
        raise Error(ErrorCode.NotSupported, f"{name}: {cause}") from None
    return soundfile
