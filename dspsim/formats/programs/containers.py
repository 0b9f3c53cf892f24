"""Tells the containers of a compiled program apart by their content."""

import re

from dspsim.errors import Error, ErrorCode
from dspsim.formats.programs.pte import is_pte, read_pte
from dspsim.program.records import ProgramSpec

_EXPECTED = "a .pte, a .bpte, a C header that holds one, or a JSON op sequence"
_FOREIGN = (
    (4, b"FT01", "a .ptd file of weights; give it with --data, or data= in Python, beside its program"),
    (4, b"TFL3", f"a TensorFlow Lite model, not {_EXPECTED}"),
    (8, b"ED00", f"an ETDump, not {_EXPECTED}"),
    (0, b"PK\x03\x04", f"a zip archive, such as a .pt, .pt2 or .npz file, not {_EXPECTED}"),
    (0, b"\x93NUMPY", f"a NumPy array, not {_EXPECTED}"),
    (0, b"\x7fELF", f"an ELF executable, not {_EXPECTED}"),
    (0, b"version https://git-lfs", "a Git LFS pointer; fetch the real one with `git lfs pull`"),
    (0, b"\xff\xfe", "UTF-16 text; save it as UTF-8"),
    (0, b"\xfe\xff", "UTF-16 text; save it as UTF-8"),
)


def is_compiled(data: bytes) -> bool:
    return is_pte(data) or (data[4:6] == b"BP" and data[6:8].isdigit())


def is_json(data: bytes) -> bool:
    """Whether the first thing after any comments is an opening brace."""
    start = rb"(?:\xef\xbb\xbf)?(?:\s+|(?://|#)[^\r\n]*|/\*[\s\S]*?\*/)*+\{"
    return not is_compiled(data) and re.match(start, data) is not None


def read_container(data: bytes) -> ProgramSpec:
    if is_pte(data):
        return read_pte(data)
    if is_compiled(data):
        from dspsim.formats.programs.bundle import read_bundle

        return read_bundle(data)
    for offset, magic, what in _FOREIGN:
        if data.startswith(magic, offset):
            raise Error(ErrorCode.InvalidProgram, f"the file is {what}")
    if b"\0" not in data[:4096]:
        from dspsim.formats.programs.c_header import c_arrays

        programs = [array for array in c_arrays(data) if is_compiled(array)]
        if len(programs) > 1:
            raise Error(ErrorCode.InvalidProgram, f"the C header holds {len(programs)} programs; keep only one in it")
        if programs:
            return read_container(programs[0])
    raise Error(ErrorCode.InvalidProgram, f"the file is not {_EXPECTED}" if data.strip() else "the file is empty")
