"""Sound as tensors: which axis is time, how samples are scaled, and how a recording is cut into frames."""

from collections.abc import Iterator
from math import prod
from typing import Any, NamedTuple

import numpy as np

from dspsim.errors import invalid
from dspsim.formats.tensors.wav import SampleFormat, WavFile
from dspsim.program.dtypes import Array, DType, describe, is_floating
from dspsim.program.records import Shape, TensorSpec

PADDED = "sound shorter than the input was padded with zeros"
_SILENCE = {"int8": 0, "uint8": 128, "int16": 0, "int32": 0}  # of the integer types that can be sound


class SoundLayout(NamedTuple):
    length: int
    channels: int
    planar: bool  # the channels' axis comes first

    def tensor(self, sound: Array, dtype: DType, shape: Shape) -> Array:
        """From float64 [length, channels] with full scale at 1, which an integer type must hold exactly."""
        if not is_floating(dtype):
            sound = sound * _full_scale(dtype) + _SILENCE[dtype.name]
        with np.errstate(all="ignore"):
            return (sound.T if self.planar else sound).astype(dtype, order="C").reshape(shape)

    def sound(self, tensor: Array) -> Array:
        """The other way."""
        values = tensor.astype(np.float64)
        if not is_floating(tensor.dtype):
            values = (values - _SILENCE[tensor.dtype.name]) / _full_scale(tensor.dtype)
        return values.reshape(self.channels, -1).T if self.planar else values.reshape(-1, self.channels)


def _full_scale(dtype: DType) -> float:
    return 2.0 ** (8 * dtype.itemsize - 1)


def sound_layout(spec: Any) -> SoundLayout | None:
    """None if the value cannot be sound. Of two axes above 1, the longer is time, and of equal ones the last."""
    if not isinstance(spec, TensorSpec) or not (is_floating(spec.dtype) or spec.dtype.name in _SILENCE):
        return None
    sizes = [size for size in spec.shape if size != 1]
    if len(sizes) > 2 or 0 in sizes:
        return None
    if len(sizes) < 2:
        return SoundLayout(prod(sizes), 1, planar=False)
    return SoundLayout(max(sizes), min(sizes), planar=sizes[0] <= sizes[1])


def value_words(spec: Any) -> str:
    return describe(spec.dtype, spec.shape) if isinstance(spec, TensorSpec) else "a value that is no tensor"


def fitted_layout(wav: WavFile, spec: Any) -> SoundLayout:
    """Raises unless the tensor has the file's channels."""
    if (layout := sound_layout(spec)) is None:
        kind = "floats or integers of up to 32 bits, along an axis of time and perhaps one of channels"
        raise invalid(f"{wav.name} is sound, which does not fit {value_words(spec)}: that takes {kind}")
    if wav.channels != layout.channels:
        cause = f"{wav.name} has {wav.channels} channel(s), but {value_words(spec)} has {layout.channels}"
        advice = "; if it stands for features such as MFCCs, compute those first" if layout.channels > 8 else ""
        raise invalid(f"{cause}, of {layout.length} samples{advice}")
    return layout


def _input_layout(wav: WavFile, spec: Any) -> SoundLayout:
    layout = fitted_layout(wav, spec)
    if not is_floating(spec.dtype) and (wav.format.is_float or wav.format.bits != 8 * spec.dtype.itemsize):
        cause = f"{wav.name} has {wav.format.words} samples, and their scale in {value_words(spec)} would be a guess"
        raise invalid(f"{cause}; convert the file to {8 * spec.dtype.itemsize}-bit PCM")
    return layout


def sound_note(wav: WavFile) -> str:
    return f"{wav.format.words} sound at {wav.rate} Hz"


def read_clip(wav: WavFile, spec: Any, notes: set[str]) -> Array:
    """The whole file as one tensor. A shorter one is padded, unless the tensor is mono and dynamic."""
    layout = _input_layout(wav, spec)
    if wav.length > layout.length:
        cause = f"{wav.name} has {wav.length} samples, but {value_words(spec)} takes {layout.length}"
        raise invalid(f"{cause}; --frames cuts it into frames")
    shape = spec.shape
    if spec.dynamism and layout.channels == 1:
        layout, shape = layout._replace(length=wav.length), tuple(min(size, wav.length) for size in shape)
    notes.update([sound_note(wav), PADDED] if wav.length < layout.length else [sound_note(wav)])
    (window,) = wav.windows(layout.length, layout.length, 1)
    return layout.tensor(window, spec.dtype, shape)


class CutSound(NamedTuple):
    """A recording as frames: frame N starts at its sample N * hop."""

    wav: WavFile
    length: int  # of a frame
    hop: int
    frame_count: int

    def frames(self, spec: TensorSpec) -> Iterator[Array]:
        layout = _input_layout(self.wav, spec)
        for window in self.wav.windows(self.length, self.hop, self.frame_count):
            yield layout.tensor(window, spec.dtype, spec.shape)

    def output_layout(self, spec: Any) -> SoundLayout | None:
        """None unless the output is sound of the same rate: a hop long, or else a whole overlapping frame."""
        layout = sound_layout(spec)
        return layout if layout and layout.length in (self.hop, max(self.hop, self.length)) else None


def cut(wav: WavFile, spec: Any, hop: int | None, output: Any) -> CutSound:
    """Frames go on until one reaches the end. If `output` is a hop of sound, they go on until that does."""
    length, produced = _input_layout(wav, spec).length, sound_layout(output)
    hop = hop or length
    reach = hop if produced and produced.length == hop else max(hop, length)
    return CutSound(wav, length, hop, 1 + max(0, -((reach - wav.length) // hop)))


class HeardFrame(NamedTuple):
    """A frame of an output as a WAV file kept it: rounded, clipped, and at the end perhaps trimmed."""

    sound: Array
    format: SampleFormat
    layout: SoundLayout

    def beside(self, simulated: Array) -> Array:
        """The simulated output, but with the file's sample wherever that would have been stored otherwise."""
        if simulated.size != self.layout.length * self.layout.channels:
            raise invalid(f"output 0 is {describe(simulated.dtype, simulated.shape)}, which is no whole frame of sound")
        merged = self.layout.sound(simulated)
        kept = merged[: len(self.sound)]
        stored = self.format.stored(kept)
        differs = (stored != self.sound) & ~(np.isnan(stored) & np.isnan(self.sound))
        ours = kept[differs]
        np.copyto(kept, self.sound, where=differs)
        result = self.layout.tensor(merged, simulated.dtype, simulated.shape)
        if (self.layout.sound(result)[: len(kept)][differs] == ours).any():  # it must not pass as equal
            raise invalid(f"the WAV file differs by less than the output's {simulated.dtype.name} can show")
        return result


def heard_frames(wav: WavFile, spec: Any, inputs: CutSound) -> Iterator[HeardFrame]:
    """`wav` is output 0 for the frames of `inputs`. A misfit is raised at once."""
    layout = fitted_layout(wav, spec)
    if layout.length != inputs.hop:
        cause = f"output 0 has {layout.length} samples in each frame, and the hop is {inputs.hop}"
        raise invalid(f"{wav.name} cannot be cut into frames again: {cause}; give the outputs as an .npz")
    if wav.rate != inputs.wav.rate or not inputs.wav.length <= wav.length <= inputs.frame_count * inputs.hop:
        ours, theirs = (f"{item.name} has {item.length} samples at {item.rate} Hz" for item in (wav, inputs.wav))
        raise invalid(f"{ours}, but {theirs}")
    windows = enumerate(wav.windows(inputs.hop, inputs.hop, inputs.frame_count))
    return (HeardFrame(window[: wav.length - n * inputs.hop], wav.format, layout) for n, window in windows)
