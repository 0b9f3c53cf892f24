"""Data sets in files: folders with a file for each sample, arrays with a leading sample axis, and recordings."""

import os
from bisect import bisect_right
from collections.abc import Collection, Iterator, Sequence
from itertools import accumulate, repeat
from math import prod
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dspsim.errors import Error, ErrorCode, invalid
from dspsim.formats.files import suffix_of
from dspsim.formats.tensors.bare import RAW_SUFFIXES, TEXT_SUFFIXES, BareFile
from dspsim.formats.tensors.npy import StoredArray
from dspsim.formats.tensors.reading import (
    Names,
    TensorSource,
    match_sources,
    natural_order,
    read_source,
    scalar_spec,
)
from dspsim.formats.tensors.sound import CutSound, cut, sound_note
from dspsim.formats.tensors.wav import WavFile
from dspsim.limits import MAX_EMPTY_SAMPLES
from dspsim.program.dtypes import Array, describe
from dspsim.program.records import Shape, TensorSpec

_SUFFIXES = (".npy", ".npz", ".dat", *RAW_SUFFIXES, *TEXT_SUFFIXES)


class FirstFrame(list[Any]):
    """The inputs of a frame that starts a recording, and so from the method's initial state."""


class Framing(NamedTuple):
    """How recordings become frames, and what the files need not give."""

    cuts_folders: bool = False  # each WAV file of a folder is a stream of frames, not one sample
    hop: int | None = None  # by default a frame's length
    first_output: Any = None  # its spec
    carried: Collection[int] = ()  # positions that the files may leave out. Such inputs are then zeros


class DataSet(NamedTuple):
    size: int
    samples: Iterator[list[Any] | Error]  # read as they are asked for. An unreadable one is its error
    files: list[str] | None = None  # of the first folder, if each is one sample
    ignored: Sequence[str] = ()  # what a folder holds besides
    notes: Collection[str] = ()  # on the way in which the samples so far were read
    cuts: Sequence[CutSound] = ()  # the recordings of the first input that is sound, if the samples are their frames
    starts: Sequence[int] = ()  # the number of each one's first frame
    warnings: Sequence[str] = ()  # complete once the samples have been read

    def name(self, number: int) -> str:
        if self.cuts:
            index = self.recording(number)
            wav, offset = self.cuts[index].wav, (number - self.starts[index]) * self.cuts[index].hop
            return f"frame {number} ({os.path.basename(wav.name)} at {offset / wav.rate:.3f} s)"
        return f"sample {number}" + (f" ({os.path.basename(self.files[number])})" if self.files else "")

    def recording(self, number: int) -> int:
        """The index in `cuts` of the one that has this frame."""
        return bisect_right(self.starts, number) - 1


class _Wanted(NamedTuple):
    specs: Sequence[Any]
    role: str
    method: str
    names: Names
    framing: Framing

    def sources(self, paths: Sequence[str]) -> dict[int, TensorSource]:
        return match_sources(paths, self.specs, self.role, self.method, self.names, self.framing.carried)

    def fixed_value(self, at: int, sources: dict[int, TensorSource], notes: set[str]) -> Any:
        spec = self.specs[at]
        if at in sources:
            return read_source(sources[at], spec, notes)
        return np.zeros(spec.shape, spec.dtype) if self.role == "input" and at in self.framing.carried else spec


def open_data_set(
    paths: Sequence[str],
    specs: Sequence[Any],
    role: str,
    method: str,
    stacked: bool = False,
    names: Names = (),
    framing: Framing | None = None,
) -> DataSet | None:
    """None if the files hold one plain sample. A file beside a folder or a stack goes with every sample.

    `stacked` says that the files hold several samples even where their shapes do not show it.
    """
    wanted = _Wanted(specs, role, method, names, framing or Framing())
    if any(map(os.path.isdir, paths)):
        return _from_folders(paths, wanted)
    if not stacked and not all(os.path.isfile(path) or not os.path.exists(path) for path in paths):
        return None  # a pipe cannot be looked at and then read again
    return _from_files(paths, wanted, stacked)


def _from_files(paths: Sequence[str], wanted: _Wanted, stacked: bool) -> DataSet | None:
    specs, sources = wanted.specs, wanted.sources(paths)
    cuts = _cuts(sources, wanted) if stacked else {}
    stacks = {at: stack for at, source in sources.items() if (stack := _stack(source, specs[at], stacked))}
    stacks |= {at: (item.frame_count, item.frames(specs[at])) for at, item in cuts.items()}
    if not stacks and not stacked:
        return None
    sizes = {sources[at].name: size for at, (size, _) in stacks.items()}
    several = {size for at, (size, _) in stacks.items() if size != 1 or at in cuts} or {1}
    if len(several) > 1 or several == {0}:
        raise _unequal(sizes)
    size = several.pop()
    if wanted.role == "input":  # expected outputs must be as many as these
        _check_empty_samples([sources[at] for at in stacks if stacks[at][0] == size], size)
    notes = {source.note for source in sources.values() if isinstance(source, BareFile) and source.note}
    notes |= {f"{sound_note(item.wav)}, in frames of {item.length}, {item.hop} apart" for item in cuts.values()}
    columns: list[Iterator[Any]] = []
    for at in range(len(specs)):
        if at in stacks:
            columns.append(stacks[at][1] if stacks[at][0] == size else repeat(next(stacks[at][1])))
        else:
            columns.append(repeat(wanted.fixed_value(at, sources, notes)))
    return DataSet(size, _rows(columns, size), notes=notes, cuts=list(cuts.values())[:1], starts=[0] if cuts else ())


def _check_empty_samples(stacks: Sequence[TensorSource], size: int) -> None:
    """Empty samples take no bytes, so the header of a tiny file can claim enough of them to run for years."""
    if size > MAX_EMPTY_SAMPLES and all(isinstance(stack, StoredArray) and 0 in stack.shape for stack in stacks):
        raise invalid(f"{stacks[0].name} has {size:,} samples without elements; the limit is {MAX_EMPTY_SAMPLES:,}")


def _cuts(sources: dict[int, TensorSource], wanted: _Wanted) -> dict[int, CutSound]:
    """Recordings for several inputs, such as a microphone's and a loudspeaker's, must keep in step."""
    hop, output = wanted.framing.hop, wanted.framing.first_output
    cuts = {at: cut(wav, wanted.specs[at], hop, output) for at, wav in sources.items() if isinstance(wav, WavFile)}
    if len({(item.wav.rate, item.hop) for item in cuts.values()}) > 1:
        found = ", ".join(f"{item.wav.name} by {item.hop} samples at {item.wav.rate} Hz" for item in cuts.values())
        raise invalid(f"the recordings do not advance in step: {found}")
    return cuts


def _rows(columns: list[Iterator[Any]], size: int) -> Iterator[list[Any] | Error]:
    try:
        for _ in range(size):
            yield [next(column) for column in columns]
    except Error as error:  # a stacked file cannot be read past its damage, so this sample is the last
        yield error


def _stack(source: TensorSource, spec: Any, stacked: bool) -> tuple[int, Iterator[Array]] | None:
    if not isinstance(spec, TensorSpec):  # a scalar input has a value for each sample only if the caller says `stacked`
        return _stack(source, scalar_spec(spec), False) if stacked and isinstance(spec, int | float) else None
    if isinstance(source, BareFile):
        return source.samples(spec) if stacked else None
    if isinstance(source, WavFile) or not source.shape:
        return None
    if _fits(source.shape[1:], spec):
        return source.shape[0], source.rows()
    if stacked and not _fits(source.shape, spec):
        sample = _squeezed(source.shape[1:])
        if sample not in (_squeezed(spec.shape), (prod(spec.shape),)):  # the same but for sizes of 1, or flattened
            cause = f"has shape {list(source.shape)}, so its samples do not fit {describe(spec.dtype, spec.shape)}"
            raise invalid(f"{source.name} {cause}")
        return source.shape[0], (row.reshape(spec.shape) for row in source.rows())
    return None


def _fits(shape: Shape, spec: TensorSpec) -> bool:
    return shape == spec.shape or (
        bool(spec.dynamism) and len(shape) == len(spec.shape) and prod(shape) <= prod(spec.shape)
    )


def _squeezed(shape: Shape) -> Shape:
    return tuple(size for size in shape if size != 1)


def _from_folders(paths: Sequence[str], wanted: _Wanted) -> DataSet:
    """Several folders, one for each input, are paired in the order of their files' names."""
    ignored: list[str] = []
    notes: set[str] = set()
    listings = {path: folder_files(path, ignored) for path in paths if os.path.isdir(path)}
    first = next(iter(listings.values()))
    if not first or any(len(files) != len(first) for files in listings.values()):
        raise _unequal({path: len(files) for path, files in listings.items()})
    for files in listings.values():
        check_pairing(first, files)

    def files_of(number: int) -> list[str]:
        return [listings[path][number] if path in listings else path for path in paths]

    if wanted.framing.cuts_folders and any(suffix_of(files[0]) == ".wav" for files in listings.values()):
        return _from_recordings(list(map(files_of, range(len(first)))), wanted)._replace(ignored=ignored)

    def samples() -> Iterator[list[Any] | Error]:
        for number in range(len(first)):
            try:
                sources = wanted.sources(files_of(number))
                yield [wanted.fixed_value(at, sources, notes) for at in range(len(wanted.specs))]
            except Error as error:
                yield error

    return DataSet(len(first), samples(), first, ignored, notes)


def _from_recordings(recordings: list[list[str]], wanted: _Wanted) -> DataSet:
    """Takes the files of each. All are looked at first, to count the frames, and opened again in their turn."""

    def opened() -> Iterator[DataSet]:
        for paths in recordings:
            stream = _from_files(paths, wanted, stacked=True)
            if stream is None or not stream.cuts:
                raise invalid(f"{paths[0]} is not a WAV file")
            yield stream

    def samples() -> Iterator[list[Any] | Error]:
        try:
            for stream in opened():
                first = next(stream.samples)
                yield first if isinstance(first, Error) else FirstFrame(first)
                yield from stream.samples
        except Error as error:
            yield error

    cuts, notes = list[CutSound](), set[str]()
    for stream in opened():
        cuts += stream.cuts
        notes.update(stream.notes)
    *starts, size = accumulate((item.frame_count for item in cuts), initial=0)
    return DataSet(size, samples(), notes=notes, cuts=cuts, starts=starts)


def folder_files(folder: str, ignored: list[str]) -> list[str]:
    """Its WAVs or its other tensor files, whichever are more: labels lie beside sound, and sound beside features."""
    try:
        names = sorted((name for name in os.listdir(folder) if not name.startswith(".")), key=natural_order)
    except OSError as error:
        raise Error(ErrorCode.AccessFailed, f"cannot read {folder}: {error.strerror}") from None
    paths = [os.path.join(folder, name) for name in names]
    files = [path for path in paths if os.path.isfile(path) or not os.path.exists(path)]  # a dead link is a bad sample
    tensors = [path for path in files if suffix_of(path) in _SUFFIXES]
    chosen = max(tensors, [path for path in files if suffix_of(path) == ".wav"], key=len) or files
    ignored += sorted(set(paths).difference(chosen))
    return chosen


def check_pairing(inputs: Sequence[str], others: Sequence[str]) -> None:
    """Files pair in the order of their names, which goes wrong if each folder lacks another sample."""
    ours, theirs = ([Path(path).stem for path in paths] for paths in (inputs, others))
    if ours != theirs and set(ours) & set(theirs):
        first, second = next(pair for pair in zip(ours, theirs, strict=True) if pair[0] != pair[1])
        raise invalid(f"the folders do not hold the same samples: the input {first!r} would be paired with {second!r}")


def _unequal(sizes: dict[str, int]) -> Error:
    if not any(sizes.values()):
        return invalid(f"{next(iter(sizes))} holds no samples")
    return invalid("the numbers of samples differ: " + ", ".join(f"{size} in {name}" for name, size in sizes.items()))
