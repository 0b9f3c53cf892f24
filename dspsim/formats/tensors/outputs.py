"""Writes a method's outputs as .npz, .npy or raw bytes, as the file's name asks."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from dspsim.errors import invalid
from dspsim.formats.files import PathLike, replace_file, suffix_of
from dspsim.formats.tensors.bare import TEXT_SUFFIXES
from dspsim.formats.tensors.npy import storable, write_npy, write_npz
from dspsim.program.dtypes import Array
from dspsim.program.records import TensorSpec


def check_output_name(path: PathLike, count: int) -> None:
    """Lets a command refuse before it does the work."""
    suffix = suffix_of(path)
    if suffix == ".npy" and count != 1:
        raise invalid(f"{path} can hold one array, but the method has {count} outputs; write an .npz file")
    if suffix == ".wav":
        raise invalid(f"{path} takes its rate and sample format from the input, so -i must be one WAV file")
    if suffix in TEXT_SUFFIXES:
        raise invalid(f"{path}: outputs are written as .npz, .npy or raw bytes (.bin), not as text")


def write_outputs(path: PathLike, outputs: Sequence[Any], specs: Sequence[Any] = ()) -> None:
    """Raw bytes are the outputs one after another, each in the dim order of its entry in `specs`."""
    arrays = list(named_outputs(outputs))
    check_output_name(path, len(arrays))
    with replace_file(path) as file:
        if suffix_of(path) == ".npz":
            write_npz(file, arrays)
        elif suffix_of(path) == ".npy":
            write_npy(file, arrays[0][1])
        else:
            file.write(raw_bytes(outputs, specs))


def named_outputs(outputs: Sequence[Any], prefix: str = "output") -> Iterator[tuple[str, Array]]:
    """`output0`, `output1`, ..., and `output0_0`, ... for a list of tensors. None is left out."""
    for position, value in enumerate(outputs):
        if isinstance(value, list) and not all(isinstance(item, int | float) for item in value):
            yield from named_outputs(value, f"{prefix}{position}_")
        elif value is not None:
            yield f"{prefix}{position}", np.asarray(value)


def raw_bytes(outputs: Sequence[Any], specs: Sequence[Any]) -> bytes:
    ordered = list(outputs)
    for position, spec in enumerate(specs):
        if isinstance(spec, TensorSpec) and np.ndim(ordered[position]) == len(spec.dim_order):
            ordered[position] = np.transpose(ordered[position], spec.dim_order)
    return b"".join(storable(array).tobytes() for _, array in named_outputs(ordered))
