"""The method that a command examines."""

from typing import NamedTuple

from dspsim.api.executable import Executable
from dspsim.api.program import Program, executable_of
from dspsim.formats.files import PathOrBytes
from dspsim.program.records import MethodSpec
from dspsim.runtime.interpreter import Interpreter
from dspsim.runtime.loading import check_real
from dspsim.runtime.memory import SavedMemory
from dspsim.targets.allowed import Allow, allowed_defects
from dspsim.targets.target import Target


class Subject(NamedTuple):
    executable: Executable
    spec: MethodSpec
    state: SavedMemory | None = None  # where each run starts, if not from the method's initial values
    allowed: frozenset[str] = frozenset()  # known defects that the generic kernel may stand in for

    @classmethod
    def of(cls, program: Program | PathOrBytes, method: str | None, allow: Allow = ()) -> "Subject":
        executable = executable_of(program)
        return cls(executable, executable.method(method), allowed=allowed_defects(allow))

    def comparable(self) -> "Subject":
        """Itself, unless it has results that the comparisons cannot measure."""
        check_real(self.spec, "compare the results of")
        return self

    def load(self, target: Target, past_defects: bool = False, threads: int | None = 1) -> Interpreter:
        """A new interpreter, in the starting state."""
        interpreter = self.executable.load(self.spec, target, threads, past_defects, self.allowed)
        if self.state is not None:
            interpreter.restore_state(self.state)
        return interpreter
