"""The expected outputs of a data set, paired with its samples."""

import os
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from dspsim.errors import Error, invalid
from dspsim.formats.files import read_head
from dspsim.formats.tensors.reading import Names
from dspsim.formats.tensors.samples import DataSet, Framing, check_pairing, folder_files, open_data_set
from dspsim.formats.tensors.sound import heard_frames
from dspsim.formats.tensors.wav import WavFile, is_wav


def open_expected(
    paths: Sequence[str], specs: Sequence[Any], method: str, names: Names, carried: Collection[int], inputs: DataSet
) -> DataSet:
    """The files may leave out the `carried` outputs. Recordings may each have a file, as `run` writes them."""

    def stack(files: Sequence[str], size: int) -> DataSet:
        found = open_data_set(files, specs, "output", method, True, names, Framing(carried=carried))
        if found is None or found.size != size:
            raise invalid(f"there are {size} samples, but expected outputs for {found.size if found else 1}")
        return found

    def of_recording(index: int) -> Iterator[list[Any] | Error]:
        path, cut = files[index], inputs.cuts[index]
        if not _is_wav_file(path):
            return stack([path], cut.frame_count).samples
        frames = heard_frames(WavFile(path), specs[0] if specs else None, cut)
        return ([frame, *specs[1:]] for frame in frames)

    files = _recordings(paths) if inputs.cuts else []
    if len(files) != len(inputs.cuts) and any(map(_is_wav_file, files[:1])):
        raise invalid(f"there are {len(inputs.cuts)} recordings, but expected outputs for {len(files)}")
    if not files or len(files) != len(inputs.cuts):
        expected = stack(paths, inputs.size)
        check_pairing(inputs.files or (), expected.files or ())
        return expected
    check_pairing([cut.wav.name for cut in inputs.cuts], files)
    for index in range(len(files)):  # a misfit is refused before the work
        of_recording(index)
    return DataSet(inputs.size, (sample for index in range(len(files)) for sample in of_recording(index)))


def _recordings(paths: Sequence[str]) -> list[str]:
    """The files that may each belong to one recording."""
    if len(paths) != 1:
        return []
    return folder_files(paths[0], []) if os.path.isdir(paths[0]) else list(filter(_is_wav_file, paths))


def _is_wav_file(path: str) -> bool:
    return os.path.isfile(path) and is_wav(read_head(path, 12))
