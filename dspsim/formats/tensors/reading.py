"""Reads tensors from the files that users have: .npy, .npz, raw little-endian bytes and text."""

import os
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from dspsim.errors import invalid
from dspsim.formats.files import PathLike, read_file, read_head, suffix_of
from dspsim.formats.tensors.bare import RAW_SUFFIXES, BareFile
from dspsim.formats.tensors.npy import Archive, StoredArray, is_npy, is_npz, open_npy
from dspsim.program.dtypes import Array, describe
from dspsim.program.records import TensorSpec

_FOREIGN_SUFFIXES = (".pt", ".pth", ".pkl", ".pickle", ".wav", ".png", ".jpg", ".jpeg", ".mat", ".xlsx", ".gz")


TensorSource = StoredArray | BareFile


def open_tensors(path: PathLike, role: str = "input", method: str = "forward") -> list[TensorSource]:
    """The tensors in a file, not yet read. `FILE.npz:KEY` is one array of an archive.

    An archive may hold more than is wanted. `role`, "input" or "output", and `method` then choose among its keys.
    """
    name, key = os.fspath(path), None
    if not os.path.exists(name) and (match := re.fullmatch(r"(.+\.npz):(.+)", name, re.IGNORECASE)):
        name, key = match.groups()
    data = None if os.path.isfile(name) else read_file(name)  # a pipe can be read only once
    head, suffix = read_head(name, 8) if data is None else data[:8], suffix_of(name)
    if is_npy(head):
        return [open_npy(name, data)]
    if is_npz(head) and suffix not in (*RAW_SUFFIXES, ".xlsx"):
        archive = Archive(name, data)
        return [archive.array(key) for key in ([key] if key else _keys_for(archive, role, method))]
    if suffix in (".npy", ".npz"):
        raise invalid(f"{name} is {'not a NumPy file' if head else 'empty'}")
    if suffix in _FOREIGN_SUFFIXES:
        raise invalid(f"{name}: dspsim reads no {suffix} files; save the tensor as .npy, raw bytes or text")
    return [BareFile(name, data)]


def read_tensors(
    paths: Sequence[PathLike], specs: Sequence[Any], role: str = "input", method: str = "forward"
) -> list[Any]:
    """A value for each of `specs`, which are a method's inputs or outputs. Arrays are as stored, still unchecked.

    The files may leave out all that are not tensors, and those then stay as they are in `specs`.
    """
    values = list(specs)
    for position, source in match_sources(paths, specs, role, method).items():
        values[position] = read_source(source, specs[position])
    return values


def match_sources(paths: Sequence[PathLike], specs: Sequence[Any], role: str, method: str) -> dict[int, TensorSource]:
    """By position in `specs`."""
    sources = [source for path in paths for source in open_tensors(path, role, method)]
    tensors = [position for position, spec in enumerate(specs) if isinstance(spec, TensorSpec)]
    if len(sources) not in (len(specs), len(tensors)):
        wanted = ", ".join(describe(specs[i].dtype, specs[i].shape) for i in tensors[:12])
        found = ", ".join(source.name for source in sources[:12])
        cause = f"has {len(tensors)} tensor {role}(s) ({wanted}), found {len(sources)} ({found})"
        raise invalid(f"method {method!r} {cause}")
    return dict(zip(tensors if len(sources) == len(tensors) else range(len(specs)), sources, strict=True))


def read_source(source: TensorSource, spec: Any) -> Array:
    if isinstance(source, StoredArray):
        return source.read()
    return source.read(spec if isinstance(spec, TensorSpec) else scalar_spec(spec))


def scalar_spec(value: Any) -> TensorSpec:
    return TensorSpec(np.asarray(value if isinstance(value, int | float) else 0).dtype, (), ())


def natural_order(name: str) -> list[Any]:
    """A sort key by which frame2 comes before frame10."""
    return [(len(p.lstrip("0")), p.lstrip("0")) if i % 2 else p for i, p in enumerate(re.split("([0-9]+)", name))]


def _keys_for(archive: Archive, role: str, method: str) -> list[str]:
    """Numbered keys count in their numbers' order, and others in the order of saving."""
    keys = [key for key in archive.keys if key.startswith((f"{method}/0/{role}/", f"{role}/"))]
    if not keys and any(key.startswith(f"{method}/0/") for key in archive.keys):
        return []  # the archive records a run of this method, which has no tensor in this role
    if not keys:
        other = r"(output|expected)s?[_/]?\d*" if role == "input" else r"inputs?[_/]?\d*|samples"
        keys = [key for key in archive.keys if not re.fullmatch(other, key)] or list(archive.keys)
    if not keys:
        raise invalid(f"{archive.name} holds no arrays")
    return sorted(keys, key=natural_order) if len({key.rstrip("0123456789") for key in keys}) == 1 else keys
