"""A problem's arrays in files: reading a user's, saving ours, and comparing results."""

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dspsim.errors import Error, invalid
from dspsim.formats.files import read_head, replace_file, suffix_of
from dspsim.formats.tensors.bare import RAW_SUFFIXES, TEXT_SUFFIXES, BareFile
from dspsim.formats.tensors.npy import Archive, is_npz, storable, write_npy, write_npz
from dspsim.formats.tensors.reading import TensorSource, open_tensors, read_source
from dspsim.onednn.layouts import Blocked
from dspsim.onednn.roles import PHYSICAL, Role, checked_array, with_physical
from dspsim.onednn.values import quoted
from dspsim.program.dtypes import FLOAT64, Array
from dspsim.program.records import TensorSpec

_ROLE_AND_FILE = re.compile(r"(\w+)=(.+)", re.DOTALL)


class Mismatch(NamedTuple):
    role: str
    differing: int
    elements: int
    first: list[int]
    found: float
    expected: float
    largest_difference: float  # NaN if only NaNs differ

    def __str__(self) -> str:
        return (
            f"{self.role}: {self.differing} of {self.elements} differ, by up to {self.largest_difference:.9g}; "
            f"at {self.first} found {self.found:.10g}, expected {self.expected:.10g}"
        )


def names_one_file(path: str) -> bool:
    """Whether an output path is a file, by its suffix, and not a folder."""
    if suffix_of(path) in TEXT_SUFFIXES:
        raise invalid(f"{path}: vectors are written as .npz, .npy or raw bytes (.bin), or to a folder, not as text")
    return suffix_of(path) in (".npz", ".npy", *RAW_SUFFIXES)


def numbered_file(folder: str, index: int) -> str:
    return os.path.join(folder, f"{index}.npz")


def read_arrays(sources: Sequence[str], roles: dict[str, Role], default_role: str) -> dict[str, Array]:
    """Each source is `ROLE=FILE`, an .npz whose keys are roles, or another file that holds `default_role`."""
    known = with_physical(roles)
    arrays: dict[str, Array] = {}
    for source in sources:
        found: list[tuple[str, TensorSource]]
        named = None if os.path.exists(source) else _ROLE_AND_FILE.fullmatch(source)
        if not named and suffix_of(source) == ".npz" and is_npz(read_head(source, 4)):
            archive = Archive(source)
            found = [(key, archive.array(key)) for key in archive.keys]
        else:
            role, path = named.groups() if named else (default_role, source)
            tensors = open_tensors(path)
            if len(tensors) != 1:
                raise invalid(f"{path} holds {len(tensors)} arrays; choose one with {role}={path}:KEY")
            found = [(role, tensors[0])]
        for name, tensor in found:
            if name not in known:
                raise invalid(f"{source}: this problem has no array {quoted(name)}; it has {', '.join(roles)}")
            if isinstance(tensor, BareFile) and known[name].layout:  # with no shape of its own, it is a buffer
                name += PHYSICAL
            if name in arrays:
                raise invalid(f"{source}: {name} is given twice")
            dtype, shape, *_ = known[name]
            spec = TensorSpec(dtype, shape, tuple(range(len(shape))))
            array = read_source(tensor, spec)
            try:
                arrays[name] = checked_array(name, array, known[name])
            except Error as error:
                raise error.prefixed(f"{source}: ") from None
    return arrays


def write_vectors(path: str, inputs: dict[str, Array], results: dict[str, Array], roles: dict[str, Role]) -> None:
    """An .npz gets every array, and the flat form of those not in row-major order. Other files get dst."""
    with replace_file(path) as file:
        if suffix_of(path) == ".npy":
            write_npy(file, results["dst"])
        elif suffix_of(path) != ".npz":
            file.write(storable(results.get("dst" + PHYSICAL, results["dst"])).tobytes())
        else:
            arrays = {name: array for name, array in (inputs | results).items() if name in roles}
            for name, role in roles.items():
                if role.layout and not role.layout.is_row_major:
                    arrays[name + PHYSICAL] = role.layout.pack(arrays[name])
            write_npz(file, arrays.items())


def mismatches(theirs: dict[str, Array], ours: dict[str, Array], dst: Role) -> list[Mismatch]:
    """Compares bits, except that any NaN equals any NaN. A tag's padding counts; the gaps between strides do not."""
    pairs = [(name, array, ours[name]) for name, array in theirs.items() if name != "dst" + PHYSICAL]
    found = [mismatch for pair in pairs if (mismatch := _mismatch(*pair))]
    flat = theirs.get("dst" + PHYSICAL)
    if flat is not None and dst.layout:
        mismatch = _mismatch("dst", dst.layout.unpack(flat), ours["dst"])
        if not mismatch and isinstance(dst.layout, Blocked):
            mismatch = _mismatch("dst" + PHYSICAL, flat, ours["dst" + PHYSICAL])
        found += [mismatch] if mismatch else []
    return found


def _mismatch(role: str, found: Array, expected: Array) -> Mismatch | None:
    bits = f"u{expected.itemsize}"
    with np.errstate(all="ignore"):
        differs = (found.view(bits) != expected.view(bits)) & ~((found != found) & (expected != expected))
        if not differs.any():
            return None
        wrong, right = found[differs].astype(FLOAT64), expected[differs].astype(FLOAT64)
        largest = float(np.fmax.reduce(np.abs(wrong - right)))
    first = [int(i) for i in np.unravel_index(differs.argmax(), differs.shape)]
    return Mismatch(role, wrong.size, differs.size, first, float(wrong[0]), float(right[0]), largest)
