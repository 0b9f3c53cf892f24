"""The samples and labels that `accuracy` is given, from files or from Python."""

import os
from collections.abc import Iterator, Sized
from typing import Any

import numpy as np

from dspsim.api.data_sets.frames import Carry, completed
from dspsim.errors import Error, invalid
from dspsim.formats.files import decode_text, read_file, suffix_of
from dspsim.formats.tensors.bare import RAW_SUFFIXES
from dspsim.formats.tensors.npy import StoredArray
from dspsim.formats.tensors.reading import open_tensors
from dspsim.formats.tensors.samples import DataSet, FirstFrame, Framing, open_data_set
from dspsim.program.dtypes import Array
from dspsim.program.records import MethodSpec, TensorSpec
from dspsim.runtime.inputs import checked_inputs
from dspsim.text.words import counted

_SEPARATORS = str.maketrans(',;[]"', "     ")


class SampleStream:
    """Iterating gives each sample's checked inputs. `size` is None if it is not known beforehand."""

    def __init__(self, samples: Any, method: MethodSpec, frames: bool = False, carry: Carry = ()) -> None:
        self._carry = carry
        self._method, self._specs = method, method.input_specs
        if isinstance(samples, str | os.PathLike):
            framing = Framing(cuts_folders=frames, carried=[place for _, place in carry])
            samples = open_data_set([os.fspath(samples)], self._specs, "input", method.name, True, framing=framing)
        self._data_set = samples if isinstance(samples, DataSet) else None
        try:
            self._samples = iter(samples if self._data_set is None else self._data_set.samples)
        except TypeError:
            raise invalid(f"expected samples as a path or an iterable, found {type(samples).__name__}") from None
        self.size = len(samples) if isinstance(samples, Sized) else None
        if self._data_set is not None:
            self.size = self._data_set.size

    @property
    def notes(self) -> list[str]:
        """On the way in which the files so far were read."""
        return sorted(self._data_set.notes) if self._data_set is not None else []

    def name(self, number: int) -> str:
        return f"sample {number}" if self._data_set is None else self._data_set.name(number)

    def __iter__(self) -> Iterator[list[Any]]:
        for number, sample in enumerate(self._samples):
            try:
                if isinstance(sample, Error):
                    raise sample
                inputs = completed(self._method, self._carry, sample if isinstance(sample, list | tuple) else [sample])
                complete = len(inputs) == len(self._specs)
                if complete:
                    inputs = list(map(_with_batch_axis, inputs, self._specs))
                if not (complete and all(map(_is_exact, inputs, self._specs))):
                    inputs = checked_inputs(self._method, inputs)
            except Error as error:
                raise error.prefixed(f"{self.name(number)}: ") from None
            yield FirstFrame(inputs) if isinstance(sample, FirstFrame) else inputs


def _is_exact(value: Any, spec: Any) -> bool:
    """Checking such an array would take longer than running a small network."""
    is_array = type(value) is np.ndarray and isinstance(spec, TensorSpec)
    return is_array and value.shape == spec.shape and value.dtype == spec.dtype


def _with_batch_axis(value: Any, spec: Any) -> Any:
    """A data set's samples usually lack the batch of one that the model was exported with."""
    if isinstance(spec, TensorSpec) and hasattr(value, "shape") and (1, *value.shape) == spec.shape:
        return value[None]
    return value


def read_labels(labels: Any) -> Array:
    """Class numbers, with a row for each sample."""
    name = "the labels"
    if isinstance(labels, str | os.PathLike):
        name = os.fspath(labels)
        labels = _from_file(name)
    try:
        array = np.asarray(list(labels) if isinstance(labels, Iterator) else labels)
    except (ValueError, TypeError, RuntimeError) as error:
        raise invalid(f"{name} must be class numbers, as many for each sample: {error}") from None
    if not array.ndim or not array.size:
        raise invalid(f"{name} must have a class number for each sample, found {'one' if array.size else 'none'}")
    with np.errstate(all="ignore"):  # float16 cannot hold the bound
        whole = array.dtype.kind in "iub" or (
            array.dtype.kind == "f" and ((abs(array) < 2**53) & (array == array.round())).all()
        )
    if not whole:
        found = "text" if array.dtype.kind in "US" else f"other values of type {array.dtype.name}"
        raise invalid(f"{name} must be whole class numbers, found {found}")
    return array.astype(np.int64).reshape(len(array), -1)


def _from_file(name: str) -> Any:
    if suffix_of(name) in RAW_SUFFIXES:
        raise invalid(f"{name}: raw bytes do not say their type; save the labels as .npy or as text")
    if os.path.exists(name) and suffix_of(name) not in (".npy", ".npz"):
        return _from_text(decode_text(read_file(name), name), name)
    sources = open_tensors(name, "labels")
    if len(sources) != 1 or not isinstance(sources[0], StoredArray):
        raise invalid(f"{name} holds {len(sources)} arrays; name the labels as {name}:KEY")
    return sources[0].read()


def _from_text(text: str, name: str) -> list[Any]:
    """A line for each sample, or one list for all. A heading may come first."""
    rows: list[list[float]] = []
    is_one_list, may_be_heading = text.count("[") == 1 and text.lstrip().startswith("["), True
    for number, line in enumerate(text.splitlines(), 1):
        if not (fields := line.partition("#")[0].translate(_SEPARATORS).split()):
            continue
        try:
            rows.append([float(field) for field in fields])
        except ValueError:
            if not may_be_heading:
                cause = f"expected only class numbers, in the order of the samples, found {line[:40]!r}"
                raise invalid(f"{name}, line {number}: {cause}") from None
        may_be_heading = False
        if rows and len(rows[-1]) != len(rows[0]) and not is_one_list:
            raise invalid(f"{name}, line {number}: found {counted(len(rows[-1]), 'label')}, but {len(rows[0])} before")
    return [label for row in rows for label in row] if is_one_list or len(rows) == 1 else rows
