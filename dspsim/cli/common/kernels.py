"""`--kernels`: the only way in which a file comes to be run as code."""

from dspsim.api.program import Kernels, Program, executable_of
from dspsim.cli.common.output import print_note
from dspsim.errors import invalid
from dspsim.ops.table import BUILT_IN
from dspsim.ops.user.operators import UserOperator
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


def new_kernels_of(program: Program) -> Kernels:
    """For a second model, such as a float twin: it needs the same custom operators, but none of ours replaced."""
    added = executable_of(program).operators.added
    return {
        name: item.kernel for name, item in added.items() if isinstance(item, UserOperator) and name not in BUILT_IN
    }


def note_unused_kernels(program: Program) -> None:
    """With the wrong overload's name, a user would test dspsim's kernel against itself."""
    executable = executable_of(program)
    instructions = (item for method in executable.spec.methods for item in method.instructions)
    used = {call.operator for call in instructions if isinstance(call, OperatorCall)}
    if unused := [name for name in executable.operators.added if name not in used]:
        print_note(f"dspsim: note: no instruction uses the kernel for {listed(unused)}")
