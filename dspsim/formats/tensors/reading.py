"""Reads tensors from the files that users have: .npy, .npz, WAV, raw little-endian bytes and text."""

import os
import re
from collections.abc import Collection, Sequence
from math import prod
from typing import Any

import numpy as np

from dspsim.errors import Error, ErrorCode, invalid
from dspsim.formats.files import PathLike, read_file, read_head, suffix_of
from dspsim.formats.tensors.bare import RAW_SUFFIXES, SMALL_BYTES, BareFile, too_large
from dspsim.formats.tensors.npy import Archive, StoredArray, is_npy, is_npz, open_npy
from dspsim.formats.tensors.sound import read_clip
from dspsim.formats.tensors.wav import WavFile, is_wav
from dspsim.program.dtypes import Array, describe, is_floating
from dspsim.program.records import TensorSpec

_FOREIGN_SUFFIXES = (".pt", ".pth", ".pkl", ".pickle", ".png", ".jpg", ".jpeg", ".mat", ".xlsx", ".gz")


TensorSource = StoredArray | BareFile | WavFile
Names = Sequence[str | None]  # of a method's inputs or outputs, where it has them


def open_tensors(path: PathLike, role: str = "input", method: str = "forward", names: Names = ()) -> list[TensorSource]:
    """The tensors in a file, not yet read. `FILE.npz:KEY` is one array of an archive.

    An archive may hold more than is wanted. `role`, "input" or "output", `method` and `names` choose among its keys.
    """
    name, key = os.fspath(path), None
    if not os.path.exists(name) and (match := re.fullmatch(r"(.+\.npz):(.+)", name, re.IGNORECASE)):
        name, key = match.groups()
    data = None if os.path.isfile(name) else read_file(name)  # a pipe can be read only once
    head, suffix = read_head(name, 12) if data is None else data[:12], suffix_of(name)
    if is_npy(head):
        return [open_npy(name, data)]
    if is_wav(head):
        return [WavFile(name, data)]
    if is_npz(head) and suffix not in (*RAW_SUFFIXES, ".xlsx"):
        archive = Archive(name, data)
        if key:
            return [archive.array(key)]
        return [archive.array(key, by_key=True) for key in _keys_for(archive, role, method, names)]
    if suffix in (".npy", ".npz"):
        raise invalid(f"{name} is {'not a NumPy file' if head else 'empty'}")
    bare = BareFile(name, data)  # it refuses the formats that it knows by their content, and says why
    if suffix == ".wav":
        raise invalid(f"{name} is {'not a WAV file: it lacks the header' if head else 'empty'}")
    if suffix in _FOREIGN_SUFFIXES:
        raise invalid(f"{name}: dspsim reads no {suffix} files; save the tensor as .npy, raw bytes or text")
    return [bare]


def read_tensors(
    paths: Sequence[PathLike],
    specs: Sequence[Any],
    role: str = "input",
    method: str = "forward",
    names: Names = (),
    notes: set[str] | None = None,
) -> list[Any]:
    """A value for each of `specs`, which are a method's inputs or outputs. Arrays are as stored, still unchecked.

    The files may leave out all that are not tensors, and those then stay as they are in `specs`. `notes` gains
    what a summary should say about the way in which they were read.
    """
    values = list(specs)
    for position, source in match_sources(paths, specs, role, method, names).items():
        values[position] = read_source(source, specs[position], notes)
    return values


def match_sources(
    paths: Sequence[PathLike],
    specs: Sequence[Any],
    role: str,
    method: str,
    names: Names = (),
    optional: Collection[int] = (),
) -> dict[int, TensorSource]:
    """By position in `specs`. An archive's arrays go by name if they all have one of `names`, or else in order.

    The files may leave out the `optional` tensors, all together.
    """
    sources = [source for path in paths for source in open_tensors(path, role, method, names)]
    tensors = [position for position, spec in enumerate(specs) if isinstance(spec, TensorSpec)]
    if len(sources) < len(tensors):
        tensors = [position for position in tensors if position not in optional]
    matched = _matched(sources, specs, tensors, role, method, names)
    for position, source in matched.items():
        _refuse_misread_sound(source, specs[position], role)
    return matched


def _refuse_misread_sound(source: TensorSource, spec: Any, role: str) -> None:
    if role == "output" and isinstance(source, WavFile):
        raise invalid(f"{source.name}: a WAV file is compared alone, as output 0 for a WAV input, with --frames")
    is_pcm = isinstance(source, BareFile) and suffix_of(source.name) == ".pcm"
    if role == "input" and is_pcm and isinstance(spec, TensorSpec) and is_floating(spec.dtype):
        raise invalid(
            f"{source.name} is raw sound, which does not say its sample format, and the input is {spec.dtype.name}. "
            "If it has 16-bit samples, make it a WAV file, as with `sox -t s16 -r 16000 -c 1 IN.pcm OUT.wav`; "
            f"if it holds {spec.dtype.name} bytes, end its name with .bin"
        )


class TooFewFiles(Error):
    """The files hold fewer tensors than the method takes."""


def _matched(
    sources: list[TensorSource], specs: Sequence[Any], tensors: list[int], role: str, method: str, names: Names
) -> dict[int, TensorSource]:
    keyed = {
        source.key: source for source in sources if isinstance(source, StoredArray) and _is_name(source.key, names)
    }
    if keyed and len(keyed) == len(sources) and all(names[position] in keyed for position in tensors):
        return {position: keyed[name] for position, name in enumerate(names) if name in keyed}
    if len(sources) not in (len(specs), len(tensors)):
        wanted = ", ".join(describe(specs[i].dtype, specs[i].shape) for i in tensors[:12])
        found = ", ".join(source.name for source in sources[:12])
        cause = f"has {len(tensors)} tensor {role}(s) ({wanted}), found {len(sources)} ({found})"
        kind = TooFewFiles if len(sources) < len(tensors) else Error
        raise kind(ErrorCode.InvalidArgument, f"method {method!r} {cause}")
    matched = dict(zip(tensors if len(sources) == len(tensors) else range(len(specs)), sources, strict=True))
    for key, source in keyed.items():
        if not any(names[position] == key for position in matched if matched[position] is source):
            listed = ", ".join(map(repr, names[:12]))
            raise invalid(f"{source.name} is not in the place of the {role} {key!r}; name all the arrays: {listed}")
    return matched


def _is_name(key: str | None, names: Names) -> bool:
    """`output0` is how dspsim saves the first output, whatever the method calls it."""
    return key is not None and key in names and not re.fullmatch(r"output\d+", key)


def read_source(source: TensorSource, spec: Any, notes: set[str] | None = None) -> Array:
    if isinstance(source, StoredArray):
        count = prod(source.shape)
        if isinstance(spec, TensorSpec) and count > max(prod(spec.shape), SMALL_BYTES):
            raise too_large(source.name, f"{count} numbers, in the shape {list(source.shape)}", spec)
        return source.read()
    if isinstance(source, WavFile):
        return read_clip(source, spec, set() if notes is None else notes)
    array = source.read(spec if isinstance(spec, TensorSpec) else scalar_spec(spec))
    if source.note and notes is not None:
        notes.add(source.note)
    return array


def scalar_spec(value: Any) -> TensorSpec:
    return TensorSpec(np.asarray(value if isinstance(value, int | float) else 0).dtype, (), ())


def natural_order(name: str) -> list[Any]:
    """A sort key by which frame2 comes before frame10."""
    return [(len(p.lstrip("0")), p.lstrip("0")) if i % 2 else p for i, p in enumerate(re.split("([0-9]+)", name))]


def _keys_for(archive: Archive, role: str, method: str, names: Names) -> list[str]:
    """Numbered keys count in their numbers' order, and others in the order of saving."""
    keys = [key for key in archive.keys if key.startswith((f"{method}/0/{role}/", f"{role}/"))]
    if not keys and any(key.startswith(f"{method}/0/") for key in archive.keys):
        return []  # the archive records a run of this method, which has no tensor in this role
    named = [key for key in archive.keys if _is_name(key, names)]
    if not keys and named and set(named) >= set(filter(None, names)):
        return named
    if not keys:
        other = r"(output|expected)s?[_/]?\d*" if role == "input" else r"inputs?[_/]?\d*|samples"
        keys = [key for key in archive.keys if key in named or not re.fullmatch(other, key)] or list(archive.keys)
    if not keys:
        raise invalid(f"{archive.name} holds no arrays")
    return sorted(keys, key=natural_order) if len({key.rstrip("0123456789") for key in keys}) == 1 else keys
