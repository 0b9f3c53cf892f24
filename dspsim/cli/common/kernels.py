"""`--kernels`: the only way in which a file comes to be run as code."""

from dspsim.api.program import Kernels, Program, executable_of
from dspsim.cli.common.output import print_note
from dspsim.errors import invalid
from dspsim.ops.user.shipping import run_kernel_file
from dspsim.program.records import OperatorCall
from dspsim.text.words import listed


def kernels_in(paths: list[str]) -> Kernels:
    kernels, homes = {}, dict[str, str]()
    for path in paths:
        for name, function in run_kernel_file(path).items():
            if name in homes:
                raise invalid(f"{homes[name]} and {path} both have a kernel for {name}")
            kernels[name], homes[name] = function, path
    return kernels


def note_unused_kernels(program: Program) -> None:
    """With the wrong overload's name, a user would test dspsim's kernel against itself."""
    executable = executable_of(program)
    instructions = (item for method in executable.spec.methods for item in method.instructions)
    used = {call.operator for call in instructions if isinstance(call, OperatorCall)}
    if unused := [name for name in executable.operators.added if name not in used]:
        print_note(f"dspsim: note: no instruction uses the kernel for {listed(unused)}")
