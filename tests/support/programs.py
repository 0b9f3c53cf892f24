"""Small programs for the tests of the runtime and the optimiser."""

import dspsim
from dspsim.sequence.reading import build_program


def program_of(inputs, instructions, **rest):
    """Each instruction is a dict, or an operator's name and a dict of its arguments."""
    listed = [entry if isinstance(entry, dict) else {"op": entry[0], **entry[1]} for entry in instructions]
    return dspsim.Program(build_program({"version": 1, "inputs": inputs, "instructions": listed, **rest}))
