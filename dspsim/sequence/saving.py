"""Saves a program in the form that a file's name asks for."""

import os

from dspsim.errors import invalid
from dspsim.formats.files import PathLike, replace_file, suffix_of
from dspsim.formats.programs.c_header import c_header_pieces
from dspsim.formats.programs.pte_writer import pte_pieces
from dspsim.formats.tensors.npy import write_npz
from dspsim.ops.table import BUILT_IN, OperatorTable
from dspsim.program.records import ProgramSpec
from dspsim.sequence.overreads import without_unread_following
from dspsim.sequence.restarts import with_restarts
from dspsim.sequence.writing import sequence_document, sequence_text


def save_program(path: PathLike, program: ProgramSpec, operators: OperatorTable = BUILT_IN) -> list[str]:
    """Returns the files written: a sequence's large constants go in NAME.constants.npz beside it."""
    name, suffix = os.fspath(path), suffix_of(path)
    if suffix not in (".pte", ".h", ".json"):
        raise invalid(f"{name}: the name must end with .json, .pte or .h")
    if suffix in (".pte", ".h"):
        program = program._replace(methods=[with_restarts(method, operators) for method in program.methods])
        pieces = pte_pieces(without_unread_following(program, operators))
        with replace_file(name) as file:
            file.writelines(pieces if suffix == ".pte" else c_header_pieces(pieces))
        return [name]
    constants = os.path.splitext(name)[0] + ".constants.npz"
    document, arrays = sequence_document(program, os.path.basename(constants), operators)
    with replace_file(name) as file:
        file.write(sequence_text(document).encode())
        file.flush()  # so that a full disk shows before the other file is replaced
        if arrays:
            with replace_file(constants) as archive:
                write_npz(archive, arrays.items())
    return [name, constants] if arrays else [name]
