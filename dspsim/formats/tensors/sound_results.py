"""Joins the frames of output 0 into a WAV file as they come."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np

from dspsim.errors import Error, invalid
from dspsim.formats.tensors.sound import CutSound, value_words
from dspsim.formats.tensors.wav import BLOCK, new_wav
from dspsim.program.dtypes import describe


class ResultSound:
    """Frames longer than the hop are added where they overlap. The file ends where the input does.

    `notes` gains what a summary should say about the sound.
    """

    allows_gaps = False

    def __init__(self, path: str, inputs: CutSound, specs: Sequence[Any], notes: list[str]) -> None:
        first = specs[0] if specs else None
        if (layout := inputs.output_layout(first)) is None:
            cause = f"output 0 is {value_words(first)}, not {inputs.hop} samples of sound for each frame"
            raise invalid(f"{path}: {cause}; write an .npz file")
        self._path, self._inputs, self._layout, self._notes = path, inputs, layout, notes
        self._block = np.zeros((BLOCK + 2 * layout.length, layout.channels))
        self._filled = self._written = self._frames = self._clipped = 0
        self._file = ExitStack()
        self._failure: Error | None = None
        self._append = self._file.enter_context(new_wav(path, inputs.wav, layout.channels))

    def add(self, number: int, outputs: Sequence[Any]) -> None:
        length, hop, tensor = self._layout.length, self._inputs.hop, outputs[0]
        if tensor.size != length * self._layout.channels:
            raise invalid(f"output 0 is {describe(tensor.dtype, tensor.shape)}, not {length} samples of sound")
        if self._filled >= BLOCK:
            self._write(self._filled)
        sound, place = self._layout.sound(tensor), self._block[self._filled : self._filled + length]
        shared = length - hop if self._frames else 0
        if shared:
            with np.errstate(all="ignore"):
                place[:shared] += sound[:shared]
        place[shared:] = sound[shared:]
        self._filled, self._frames = self._filled + hop, self._frames + 1

    def close(self) -> None:
        if self._failure:
            raise self._failure
        if not self._frames:
            self._file.__exit__(Error, invalid("no frame finished"), None)  # which leaves no file
            return
        overlap = self._layout.length - self._inputs.hop
        self._write(self._filled + (overlap if self._frames == self._inputs.frame_count else 0))
        self._file.close()
        added = f"overlapping frames of output 0 were added, {self._inputs.hop} apart"
        if overlap and added not in self._notes:
            self._notes.append(added)
        if self._clipped:
            self._notes.append(f"{self._clipped} sample(s) of {self._path} were clipped, or were NaN and became 0")

    def _write(self, count: int) -> None:
        sound = self._block[: min(count, self._inputs.wav.length - self._written)]
        if not self._inputs.wav.format.is_float:
            self._clipped += int(np.count_nonzero(~(np.abs(sound) <= 1)))
        self._block, self._filled = np.roll(self._block, -self._filled, axis=0), 0  # first, in case of Ctrl-C
        self._written += len(sound)
        try:
            self._append(sound)
        except Error as error:
            self._failure = error
            with self._file:  # which leaves no file
                raise
