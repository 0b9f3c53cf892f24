"""What a `Program` holds: the decoded file, its operators and its weights. It makes the interpreters."""

from collections.abc import Iterable
from functools import cached_property
from numbers import Integral

from dspsim import limits
from dspsim.errors import Error, ErrorCode, invalid, memory_errors_reported
from dspsim.kernels.engine._plan import MAX_THREADS
from dspsim.kernels.isa import current_isa
from dspsim.kernels.operand import Storage
from dspsim.ops.table import OperatorTable
from dspsim.optimize import PASSES
from dspsim.program.records import MethodSpec, ProgramSpec, TestSet
from dspsim.runtime.interpreter import Interpreter
from dspsim.runtime.loading import check_loadable
from dspsim.runtime.machine import StandIn
from dspsim.runtime.memory import constant_storages
from dspsim.runtime.sharing import SharedMemory, SharedState, mutable_buffers, shared_state
from dspsim.targets.choice import Choice, Sign, caution_for, choose, sign_in_program
from dspsim.targets.operators import operators_for
from dspsim.targets.target import Target, stand_in

_LISTED_METHODS = 20


class Executable:
    """`files` are those that it was read from, which no function that is given it may overwrite."""

    def __init__(self, spec: ProgramSpec, operators: OperatorTable, files: Iterable[str] = ()) -> None:
        self.spec, self.operators, self.files = spec, operators, tuple(files)
        self._constants: dict[str, dict[int, Storage]] = {}  # by method; its interpreters share them

    @property
    def method_names(self) -> list[str]:
        return [method.name for method in self.spec.methods]

    def method(self, name: str | None = None) -> MethodSpec:
        """By default "forward", or the only method."""
        methods = self.spec.methods
        if name is None:
            name = methods[0].name if len(methods) == 1 else "forward"
        for method in methods:
            if isinstance(name, str) and method.name == name:
                return method
        names = [repr(known) for known in self.method_names]
        if len(names) > _LISTED_METHODS:
            names[_LISTED_METHODS:] = ["..."]
        raise Error(ErrorCode.InvalidArgument, f"the program has no method {name!r}; it has {', '.join(names)}")

    @cached_property
    def sign(self) -> Sign | None:
        """What shows that the program is from a release after the default one."""
        return sign_in_program(self.spec)

    @cached_property
    def _caution(self) -> str:
        return caution_for(self.spec)

    def choice(self, target: str) -> Choice:
        """The target that this name means for this program, and where its release comes from."""
        return choose(target, self.sign, self._caution)

    def target(self, name: str) -> Target:
        """Every name that comes with a program is read here, so that the program can choose its release."""
        return self.choice(name).target

    @cached_property
    def shared_state(self) -> SharedState | None:
        """The mutable buffers that its methods can share."""
        return shared_state(self.spec)

    def test_sets(self, method: MethodSpec) -> list[TestSet]:
        return [test_set for test_set in self.spec.test_sets if test_set.method == method.name]

    def check_loadable(self, method: MethodSpec) -> None:
        check_loadable(method, self.operators, self.operators.why_missing)

    def load(
        self,
        method: MethodSpec,
        target: Target,
        threads: int | None = 1,
        past_defects: bool = False,
        allowed: frozenset[str] = frozenset(),
        shared: SharedMemory | None = None,
    ) -> Interpreter:
        """As a device loads it, or the error with which that fails."""
        count = thread_count(threads)
        current_isa()  # refuses a DSPSIM_ISA that cannot be used
        self.check_loadable(method)
        return self.interpreter(method, target, count, past_defects, allowed, shared)

    def interpreter(
        self,
        method: MethodSpec,
        target: Target,
        threads: int = 1,
        past_defects: bool = False,
        allowed: frozenset[str] = frozenset(),
        shared: SharedMemory | None = None,
    ) -> Interpreter:
        """Unchecked, so that a method which cannot be loaded can still be swept.

        The generic kernel stands in for the target's known defects that are `allowed`, or with `past_defects` for all.
        `shared` is that of another of its interpreters, whose state this one is to share.
        """
        policy = None
        if past_defects or allowed:
            generic = stand_in(target)
            policy = StandIn(generic, operators_for(generic, self.operators), allowed, past_defects)
        passes = PASSES if limits.environment_integer("DSPSIM_OPTIMIZE", 1) else ()
        with memory_errors_reported():
            if method.name not in self._constants:
                self._constants[method.name] = constant_storages(method)
            operators = operators_for(target, self.operators)
            if shared is None and self.shared_state:
                shared = SharedMemory(self.shared_state)
            return Interpreter(method, self._constants[method.name], operators, target, policy, passes, threads, shared)

    def memory_shared_with(self, other: Interpreter) -> SharedMemory | None:
        """For `load`. None if the program has no state at all."""
        if not any(other.spec is method for method in self.spec.methods):
            raise invalid("share must be a Method that was loaded from this same Program")
        if other.shared is None and any(map(mutable_buffers, self.spec.methods)):
            cause = "the program does not keep its mutable buffers in an arena of their own, so they cannot be shared"
            advice = "export it with MemoryPlanningPass(share_mutable_buffers=True)"
            raise Error(ErrorCode.NotSupported, f"{cause}; {advice}")
        return other.shared


def thread_count(threads: int | None) -> int:
    threads = limits.environment_integer("DSPSIM_THREADS", 1) if threads is None else threads
    if not isinstance(threads, Integral) or not 1 <= int(threads) <= MAX_THREADS:
        raise Error(ErrorCode.InvalidArgument, f"threads must be from 1 to {MAX_THREADS}, found {threads!r}")
    return int(threads)
