"""What a program takes in flash, and the operators that a build for it must register."""

from dspsim.analysis.fit.records import Flash
from dspsim.program.records import OperatorCall, ProgramSpec, TensorSpec
from dspsim.runtime.dataflow import LastWriters


def flash_of(program: ProgramSpec) -> Flash:
    """An op sequence counts as the .pte that `dspsim convert` writes for it."""
    if program.pte_bytes is None:
        from dspsim.formats.programs.pte import read_pte
        from dspsim.formats.programs.pte_writer import write_pte

        program = read_pte(write_pte(program))
    stored, absent = LastWriters[bool](), {}  # methods share constants, and one may be part of another
    for tensor in (value for method in program.methods for value in method.values if isinstance(value, TensorSpec)):
        if tensor.data is None:
            absent.update({tensor.name: tensor.nbytes} if tensor.external else {})
        elif not tensor.external:
            address = tensor.data.ctypes.data
            stored.write("file", address, address + tensor.nbytes, True)
    constants = sum(end - start for _, start, end, _ in stored.written())
    return Flash((program.pte_bytes or 0) - constants, constants, program.ptd_bytes + sum(absent.values()))


def operators_and_types(program: ProgramSpec) -> dict[str, list[str]]:
    types: dict[str, set[str]] = {}
    for method in program.methods:
        for call in method.instructions:
            if isinstance(call, OperatorCall):
                tensors = (method.values[tensor] for index in call.args for tensor in method.tensors_of(index))
                names = (tensor.dtype.name for tensor in tensors if isinstance(tensor, TensorSpec))
                types.setdefault(call.operator, set()).update(names)
    return {operator: sorted(types[operator]) for operator in sorted(types)}
