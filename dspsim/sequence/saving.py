"""Saves a program in the form that a file's name asks for."""

import os

from dspsim.errors import invalid
from dspsim.formats.files import PathLike, replace_file, suffix_of
from dspsim.formats.programs.c_header import c_header_pieces
from dspsim.formats.programs.pte_writer import pte_pieces
from dspsim.formats.tensors.npy import write_npz
from dspsim.ops.table import BUILT_IN, OperatorTable
from dspsim.program.records import MethodSpec, Move, ProgramSpec
from dspsim.runtime.state import lasting_variables
from dspsim.sequence.overreads import without_unread_following
from dspsim.sequence.writing import sequence_document, sequence_text


def save_program(path: PathLike, program: ProgramSpec, operators: OperatorTable = BUILT_IN) -> list[str]:
    """Returns the files written: a sequence's large constants go in NAME.constants.npz beside it."""
    name, suffix = os.fspath(path), suffix_of(path)
    if suffix not in (".pte", ".h", ".json"):
        raise invalid(f"{name}: the name must end with .json, .pte or .h")
    if suffix in (".pte", ".h"):
        program = program._replace(methods=[_with_restarts(method, operators) for method in program.methods])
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


def _with_restarts(method: MethodSpec, operators: OperatorTable) -> MethodSpec:
    """In a .pte every number lasts, so moves set a sequence's back. They come last, to keep the instruction numbers."""
    values, outputs, moves = list(method.values), list(method.outputs), []
    for index in lasting_variables(method._replace(restarting=frozenset()), operators):
        if index not in method.restarting:
            continue
        if index in outputs:
            moves.append(Move(index, len(values)))
            outputs = [len(values) if output == index else output for output in outputs]
            values.append(values[index])
        moves.append(Move(len(values), index))
        values.append(values[index])
    return method._replace(values=values, outputs=tuple(outputs), instructions=[*method.instructions, *moves])
