"""Data sets in files: folders with a file for each sample, and arrays with a leading sample axis."""

import os
from collections.abc import Collection, Iterator, Sequence
from itertools import repeat
from math import prod
from typing import Any, NamedTuple

from dspsim.errors import Error, ErrorCode, invalid
from dspsim.formats.files import suffix_of
from dspsim.formats.tensors.bare import RAW_SUFFIXES, TEXT_SUFFIXES, BareFile
from dspsim.formats.tensors.reading import (
    Names,
    TensorSource,
    match_sources,
    natural_order,
    read_source,
    read_tensors,
    scalar_spec,
)
from dspsim.program.dtypes import Array, describe
from dspsim.program.records import Shape, TensorSpec

_SUFFIXES = (".npy", ".npz", ".dat", *RAW_SUFFIXES, *TEXT_SUFFIXES)


class DataSet(NamedTuple):
    size: int
    samples: Iterator[list[Any] | Error]  # read as they are asked for. An unreadable one is its error
    files: list[str] | None = None  # of the first folder
    ignored: Sequence[str] = ()  # what a folder holds besides
    notes: Collection[str] = ()  # on the way in which the samples so far were read

    def name(self, number: int) -> str:
        return f"sample {number}" + (f" ({os.path.basename(self.files[number])})" if self.files else "")


def open_data_set(
    paths: Sequence[str], specs: Sequence[Any], role: str, method: str, stacked: bool = False, names: Names = ()
) -> DataSet | None:
    """None if the files hold one plain sample. A file beside a folder or a stack goes with every sample.

    `stacked` says that the files hold several samples even where their shapes do not show it.
    """
    if any(map(os.path.isdir, paths)):
        return _from_folders(paths, specs, role, method, names)
    if not stacked and not all(os.path.isfile(path) or not os.path.exists(path) for path in paths):
        return None  # a pipe cannot be looked at and then read again
    sources = match_sources(paths, specs, role, method, names)
    stacks = {at: stack for at, source in sources.items() if (stack := _stack(source, specs[at], stacked))}
    if not stacks and not stacked:
        return None
    sizes = {sources[at].name: size for at, (size, _) in stacks.items()}
    several = {size for size in sizes.values() if size != 1} or {1}
    if len(several) > 1 or several == {0}:
        raise _unequal(sizes)
    size = several.pop()
    columns: list[Iterator[Any]] = []
    for at, spec in enumerate(specs):
        if at in stacks:
            columns.append(stacks[at][1] if stacks[at][0] == size else repeat(next(stacks[at][1])))
        else:
            columns.append(repeat(read_source(sources[at], spec) if at in sources else spec))
    notes = {source.note for source in sources.values() if isinstance(source, BareFile) and source.note}
    return DataSet(size, _rows(columns, size), notes=notes)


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
    if not source.shape:
        return None
    if _fits(source.shape[1:], spec):
        return source.shape[0], source.rows()
    if stacked and not _fits(source.shape, spec):
        if prod(source.shape[1:]) != prod(spec.shape) or _squeezed(source.shape[1:]) not in (
            _squeezed(spec.shape),
            (prod(spec.shape),),
        ):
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


def _from_folders(paths: Sequence[str], specs: Sequence[Any], role: str, method: str, names: Names) -> DataSet:
    """Several folders, one for each input, are paired in the order of their files' names."""
    ignored: list[str] = []
    notes: set[str] = set()
    listings = {path: _listing(path, ignored) for path in paths if os.path.isdir(path)}
    first = next(iter(listings.values()))
    if not first or any(len(files) != len(first) for files in listings.values()):
        raise _unequal({path: len(files) for path, files in listings.items()})

    def samples() -> Iterator[list[Any] | Error]:
        for number in range(len(first)):
            try:
                files = [listings[path][number] if path in listings else path for path in paths]
                yield read_tensors(files, specs, role, method, names, notes)
            except Error as error:
                yield error

    return DataSet(len(first), samples(), first, ignored, notes)


def _listing(folder: str, ignored: list[str]) -> list[str]:
    try:
        names = sorted((name for name in os.listdir(folder) if not name.startswith(".")), key=natural_order)
    except OSError as error:
        raise Error(ErrorCode.AccessFailed, f"cannot read {folder}: {error.strerror}") from None
    paths = [os.path.join(folder, name) for name in names]
    files = [path for path in paths if os.path.isfile(path) or not os.path.exists(path)]  # a dead link is a bad sample
    chosen = [path for path in files if suffix_of(path) in _SUFFIXES] or files
    ignored += sorted(set(paths).difference(chosen))
    return chosen


def _unequal(sizes: dict[str, int]) -> Error:
    if not any(sizes.values()):
        return invalid(f"{next(iter(sizes))} holds no samples")
    return invalid("the numbers of samples differ: " + ", ".join(f"{size} in {name}" for name, size in sizes.items()))
