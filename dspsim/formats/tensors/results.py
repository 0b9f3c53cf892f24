"""Writes a data set's results as they come, in bounded memory. What has been added is kept, however the run ends."""

import os
import shutil
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from math import prod
from typing import IO, Any
from zipfile import ZipFile

import numpy as np

from dspsim.errors import invalid
from dspsim.formats.files import ends_in_separator, replace_file, suffix_of, writing
from dspsim.formats.guard import refuse_if_input
from dspsim.formats.tensors.npy import new_member, storable, write_npy_header
from dspsim.formats.tensors.outputs import check_output_name, named_outputs, raw_bytes, write_outputs
from dspsim.formats.tensors.samples import DataSet
from dspsim.formats.tensors.sound_results import ResultSound
from dspsim.program.dtypes import Array, DType, describe
from dspsim.program.records import Shape


def _result_names(files: Sequence[str]) -> list[str]:
    names = [os.path.basename(file) for file in files]
    stems = [os.path.splitext(name)[0] for name in names]
    return stems if len(set(stems)) == len(stems) else names


def _layout_words(layout: dict[str, tuple[DType, Shape]]) -> str:
    return ", ".join(describe(dtype, shape) for key, (dtype, shape) in layout.items() if key != "samples")


class ResultFolder:
    """An .npz for each sample, named after its file or its number."""

    allows_gaps = True

    def __init__(self, path: str, data_set: DataSet) -> None:
        self._path, self._digits = path, len(str(data_set.size - 1))
        self._names = _result_names(data_set.files or ())
        with writing(path):
            os.makedirs(path, exist_ok=True)

    def add(self, number: int, outputs: Sequence[Any]) -> None:
        name = self._names[number] if self._names else f"{number:0{self._digits}}"
        write_outputs(os.path.join(self._path, name + ".npz"), outputs)

    def close(self) -> None:
        pass


class ResultStack:
    """One file whose arrays have a leading sample axis. Rows wait in temporary files until their count is known."""

    def __init__(self, path: str, data_set: DataSet, specs: Sequence[Any]) -> None:
        check_output_name(path, len(specs))
        self._path, self._specs, self._suffix = path, specs, suffix_of(path)
        self.allows_gaps = self._suffix == ".npz"  # only there can `samples` say which rows are present
        self._data_set = data_set
        files = [item.wav.name for item in data_set.cuts] if len(data_set.cuts) > 1 else data_set.files
        self._names = np.array([os.path.basename(file) for file in files]) if files else None
        self._layout: dict[str, tuple[DType, Shape]] = {}
        self._spools: dict[str, IO[bytes]] = {}
        self._files = ExitStack()
        self._count = 0
        self._new_spool().close()  # an unwritable place is refused before the work

    def add(self, number: int, outputs: Sequence[Any]) -> None:
        row = self._row(number, outputs)
        layout = {key: (array.dtype, array.shape) for key, array in row.items()}
        if not self._count:
            self._layout, self._spools = layout, {key: self._new_spool() for key in row}
        if layout != self._layout:
            cause = f"outputs of {_layout_words(layout)} cannot be stacked with those of {_layout_words(self._layout)}"
            raise invalid(f"{cause}; write to a folder, as in -o results/")
        with writing(self._path):
            for key, array in row.items():
                self._spools[key].write(array.tobytes())
        self._count += 1

    def close(self) -> None:
        with writing(self._path), self._files:
            if not self._count:
                return
            with replace_file(self._path) as file:
                if self._suffix != ".npz":
                    return self._copy(next(iter(self._spools)), file)
                with ZipFile(file, "w") as archive:
                    for key in self._spools:
                        with new_member(archive, key + ".npy") as member:
                            self._copy(key, member)

    def _row(self, number: int, outputs: Sequence[Any]) -> dict[str, Array]:
        if self._suffix not in (".npz", ".npy"):
            return {"bytes": np.frombuffer(raw_bytes(outputs, self._specs), np.uint8)}
        row = {key: storable(array) for key, array in named_outputs(outputs)}
        if not self._count:
            check_output_name(self._path, len(row))
        if self._suffix == ".npz":
            row["samples"] = self._label(number)
        return row

    def _label(self, number: int) -> Array:
        """The name of the sample's file, as wide as the longest of them, or else its number."""
        if self._names is None:
            return np.asarray(number)
        file = self._data_set.recording(number) if self._data_set.cuts else number
        return np.asarray(self._names[file], self._names.dtype)

    def _new_spool(self) -> IO[bytes]:
        is_stream = os.path.exists(self._path) and not os.path.isfile(self._path)
        with writing(self._path):  # beside the result, since the system's temporary folder may be in memory
            folder = None if is_stream else os.path.dirname(os.path.realpath(self._path))
            return self._files.enter_context(tempfile.TemporaryFile(dir=folder))

    def _copy(self, key: str, destination: IO[bytes]) -> None:
        (dtype, shape), spool = self._layout[key], self._spools[key]
        if self._suffix in (".npz", ".npy"):
            write_npy_header(destination, dtype, (self._count, *shape))
        spool.truncate(self._count * prod(shape) * dtype.itemsize)  # Ctrl-C may have left part of a row
        spool.seek(0)
        shutil.copyfileobj(spool, destination)


class ResultRecordings:
    """A file for each recording: a WAV if output 0 is sound, and otherwise an .npz with a row for each frame."""

    allows_gaps = False

    def __init__(self, path: str, data_set: DataSet, specs: Sequence[Any], notes: list[str]) -> None:
        self._data_set, self._specs, self._notes = data_set, specs, notes
        suffix = ".wav" if specs and data_set.cuts[0].output_layout(specs[0]) else ".npz"
        names = _result_names([item.wav.name for item in data_set.cuts])
        self._paths = [os.path.join(path, name + suffix) for name in names]
        self._current: Results | None = None
        for file in self._paths:
            refuse_if_input(file)
        with writing(path):
            os.makedirs(path, exist_ok=True)

    def add(self, number: int, outputs: Sequence[Any]) -> None:
        index = self._data_set.recording(number)
        frame, cut = number - self._data_set.starts[index], self._data_set.cuts[index]
        if self._current is None or not frame:
            self.close()
            alone = self._data_set._replace(size=cut.frame_count, cuts=[cut], starts=[0])
            self._current = _open_file(self._paths[index], alone, self._specs, self._notes)
        self._current.add(frame, outputs)

    def close(self) -> None:
        current, self._current = self._current, None
        if current is not None:
            current.close()


Results = ResultFolder | ResultStack | ResultSound | ResultRecordings


def open_results(path: str, data_set: DataSet, specs: Sequence[Any], notes: list[str]) -> Results:
    """A name without a suffix is a folder. `notes` gains what a summary should say about the results."""
    if os.path.isdir(path) or ends_in_separator(path) or not (suffix_of(path) or os.path.exists(path)):
        return ResultRecordings(path, data_set, specs, notes) if data_set.cuts else ResultFolder(path, data_set)
    return _open_file(path, data_set, specs, notes)


def _open_file(path: str, data_set: DataSet, specs: Sequence[Any], notes: list[str]) -> ResultStack | ResultSound:
    if suffix_of(path) == ".wav" and len(data_set.cuts) == 1:
        return ResultSound(path, data_set.cuts[0], specs, notes)
    if suffix_of(path) == ".wav" and data_set.cuts:
        raise invalid(f"{path} cannot hold {len(data_set.cuts)} recordings; write to a folder, as in -o results/")
    return ResultStack(path, data_set, specs)
