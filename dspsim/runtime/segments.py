"""Plans, cached by input shape, in segments that end where a shape, a parameter or a jump depends on data.

The segments of one set of input shapes form a tree: the data that ends a segment selects the next one. Loops
have a share of their own in that tree. A call that leaves it in a loop goes on in the `Stepper`. A call that starts
from changed variables has a tree of its own.
"""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

from dspsim import limits
from dspsim.errors import Error
from dspsim.kernels.engine._plan import Inlet, Shortcut
from dspsim.kernels.engine.layouts import with_layout_copies
from dspsim.kernels.engine.plan import BoundCalls, evaluate
from dspsim.kernels.kernel import Call
from dspsim.kernels.movement.copies import Copy
from dspsim.kernels.operand import Operand, Storage
from dspsim.program.dtypes import UINT8, Array
from dspsim.runtime.graph import Boundary, Graph, Pass, optimized
from dspsim.runtime.machine import Changes, DataNeededError, Machine, Prepared
from dspsim.runtime.operator import tensors_in
from dspsim.runtime.state import lasting_tensors
from dspsim.runtime.stepping.numbers import Watchdog
from dspsim.runtime.stepping.stepper import Stepper
from dspsim.runtime.tensor import Tensor
from dspsim.runtime.values import Shapes, fill_inputs, shapes_of, snapshot

_CACHED_SEGMENTS = 1024
_CACHED_BYTES = 1 << 29
_LOOP_SEGMENT_INSTRUCTIONS = 256  # loops are unrolled into segments of about this length
_UNROLLED_INSTRUCTIONS = 16_384  # in all loops of a method
_LEAST_SEGMENT_INSTRUCTIONS = 16  # a shorter segment counts as this long
_UNROLLED_BYTES = 1 << 27
_PRODUCER_SEARCH = 64  # how far back to look for the call that made a parameter from constants


class Tap(NamedTuple):
    """Lets a plan keep intermediate results, and still be optimised and run in one piece."""

    copies: Callable[[Prepared], list[Call]]  # the calls that follow an instruction's own
    record: Operand  # the memory that they write, which is read after each call of the method


class Segment:
    bound: BoundCalls
    changes: Changes  # what it did to the value table
    position: int  # of the instruction that follows it

    def __init__(self, parent: "Segment | None", known: dict[Operand, Array]) -> None:
        self.parent = parent
        self.known = known  # what the instruction at `position` has read so far
        self.executed = 0
        self.in_loop: bool = parent is not None and parent.in_loop
        self.probe: Operand | None = None  # the data that selects the next segment
        self.following: dict[bytes, Segment] = {}
        self.loop_heads: dict[int, Segment] = {}  # earlier ends of loops at which the value table was the same as here
        self.inputs: list[Array | None] = []  # in a first segment: where the inputs go
        self.results: list[Callable[[], Any]] | None = None  # in a last segment: makers of the outputs
        self.variables = b""  # in a last segment: those that the call leaves changed
        self.shortcut: Shortcut | None = None
        self.ahead: int | None = None  # instructions that are certain to follow, once they have been counted


class Plans:
    def __init__(
        self,
        machine: Machine,
        passes: Sequence[Pass],
        threads: int,
        shared: Storage | None = None,
        tap: Tap | None = None,
    ) -> None:
        self._machine = machine
        self._tap = tap
        self._shared = shared  # other methods may read any of it, even those that are loaded later
        self._passes = passes
        self._threads = threads
        self.shortcut: Shortcut | None = None  # for a call like the last one
        self._start_afresh()

    def _start_afresh(self) -> None:
        self._first: dict[tuple[Shapes, bytes], Segment] = {}  # by input shapes and changed variables
        self._segments = self._bytes = 0  # outside loops
        self._unrolled = self._unrolled_bytes = 0
        self._stepper = Stepper(self._machine, self._threads, partial(_calls_of, self._tap))

    def execute(self, inputs: Sequence[Any], run: Callable[[BoundCalls], None] = BoundCalls.run) -> list[Any]:
        """The inputs have been checked and converted."""
        shapes, memory = shapes_of(inputs), self._machine.memory
        if self._full:
            self._start_afresh()
        segment = self._first.get((shapes, memory.variables))
        at_machine = None  # the segment whose end the machine stands at
        if segment is None:
            self._machine.rewind(shapes)
            segment = at_machine = self._first[shapes, memory.variables] = self._build(None, {}, inputs)
        self.shortcut = segment.shortcut
        fill_inputs(segment.inputs, inputs)
        executed, watchdog = 0, Watchdog(self._machine.spec.name)
        while True:
            executed += segment.executed
            if executed >= watchdog.due:
                if segment.ahead is None and segment.in_loop:
                    if at_machine is not segment:
                        self._restore(shapes, at_machine := segment)
                    segment.ahead = watchdog.count_ahead(self._machine, executed)
                watchdog.check(executed, segment.ahead or 0)
            run(segment.bound)
            if segment.results is not None:
                memory.variables = segment.variables
                return [result() for result in segment.results]
            data = None if segment.probe is None else segment.probe.array().copy()
            key = b"" if data is None else data.tobytes()
            following = segment.following.get(key)
            if following is None:
                if at_machine is not segment:
                    self._restore(shapes, segment)
                if segment.in_loop and (self._full or self._loops_full):
                    self._stepper.finish(watchdog, executed, run)
                    return result_values(self._machine)
                known = {} if segment.probe is None or data is None else {**segment.known, segment.probe: data}
                following = at_machine = self._build(segment, known, ())
                if self._full:  # not cached: cut its links, so that segments do not pile up
                    following.parent, following.following, following.loop_heads = None, {}, {}
                else:
                    segment.following[key] = following
            segment = following

    def is_steady(self, inputs: Sequence[Any]) -> bool:
        """Whether the plan for these shapes is at hand, has one segment, and is the same in every call."""
        first = None if self._machine.memory.variables else self._first.get((shapes_of(inputs), b""))
        return first is not None and first.results is not None and not first.variables

    def tapped(self, tap: Tap) -> "Plans":
        """New plans for the same method, which also keep what the tap copies."""
        return Plans(self._machine, self._passes, self._threads, self._shared, tap)

    @cached_property
    def _lasting(self) -> list[Operand]:
        machine = self._machine
        places = map(machine.planned_bytes, lasting_tensors(machine.spec, machine.operators))
        shared = [Operand.dense(self._shared, 0, UINT8, (self._shared.nbytes,))] if self._shared else []
        tapped = [self._tap.record] if self._tap else []
        return shared + tapped + [place for place in places if place is not None and not place.constant]

    @property
    def _full(self) -> bool:
        return self._segments > _CACHED_SEGMENTS or (self._segments > 1 and self._bytes > _CACHED_BYTES)

    @property
    def _loops_full(self) -> bool:
        return self._unrolled > _UNROLLED_INSTRUCTIONS or self._unrolled_bytes > _UNROLLED_BYTES

    def _restore(self, shapes: Shapes, last: Segment) -> None:
        path = [last]
        while path[-1].parent is not None:
            path.append(path[-1].parent)
        self._machine.rewind(shapes)
        for segment in reversed(path):
            self._machine.replay(segment.changes)
        self._machine.position = last.position

    def _build(self, parent: Segment | None, known: dict[Operand, Array], given: Sequence[Any]) -> Segment:
        """`given` are the call's inputs, for a first segment."""
        machine, segment = self._machine, Segment(parent, known)
        inputs = [machine.value(index) for index in machine.spec.inputs] if parent is None else []
        places = [value.view if isinstance(value, Tensor) else None for value in inputs]
        segment.inputs = [place.array() if place else None for place in places]
        calls: list[Call] = []
        try:
            ends_loop = self._collect(segment, calls)
        except Error:  # on a device, the instructions before the one that is refused have run and changed the state
            fill_inputs(segment.inputs, given)
            BoundCalls(calls, self._threads, machine.spec.site).run()
            raise
        segment.changes, machine.changes, segment.position = machine.changes, {}, machine.position
        if parent is not None and not segment.changes:
            segment.loop_heads = parent.loop_heads
        if ends_loop:  # if nothing has changed since the last time here, the same segments follow
            segment.loop_heads = {segment.position: segment, **segment.loop_heads}
            segment.following = segment.loop_heads[segment.position].following

        outputs = machine.outputs() if machine.finished else []
        graph = Graph(calls, [tensor.view for tensor in tensors_in(outputs)])
        limits.ARENA_BYTES.check(sum(result.nbytes for result in graph.results), "the outputs")
        segment.variables = machine.variables() if machine.finished else b""
        # A whole call, and one that a next call with the same shapes repeats.
        whole = parent is None and machine.finished and not (machine.memory.variables or segment.variables)
        unoptimized: list[Call] = []  # kept only if a failure can need them
        if self._passes and calls and not segment.in_loop:
            unoptimized = calls if any(call.kernel.can_fail for call in calls) else []
            boundary = Boundary([place for place in places if place], self._lasting) if whole else None
            graph = optimized(graph, self._passes, boundary)
        segment.bound = BoundCalls(graph.calls, self._threads, machine.spec.site, graph.results, unoptimized)
        if machine.finished:
            arrays = [result.array() for result in reversed(graph.results)]
            segment.results = [_result_maker(output, arrays) for output in outputs]
            if whole and all(places):
                inlets = [_inlet(place) for place in places if place]
                segment.shortcut = Shortcut(segment.bound.plan, inlets, segment.results, segment.bound.fail)
        if parent is not None and parent.in_loop:
            self._unrolled += max(segment.executed, _LEAST_SEGMENT_INSTRUCTIONS)
            self._unrolled_bytes += segment.bound.nbytes
        else:
            self._segments += 1
            self._bytes += segment.bound.nbytes
        return segment

    def _collect(self, segment: Segment, calls: list[Call]) -> bool:
        """Steps the machine to the segment's end, adding to `calls`. Returns whether that end is a backward jump."""
        machine = self._machine

        def read(operand: Operand) -> Array:
            if operand.constant or not operand.size:
                return operand.array()
            data = segment.known.get(operand)
            return _made_from_constants(operand, calls) if data is None else data

        while not machine.finished:
            position = machine.position
            try:
                prepared = machine.step(read)
            except DataNeededError as needed:
                segment.probe = needed.operand
                break
            segment.known = {}
            segment.executed += 1
            if prepared is not None:
                calls += _calls_of(self._tap, prepared)
            if machine.position <= position:
                segment.in_loop = True
                if not machine.changes or segment.executed >= _LOOP_SEGMENT_INSTRUCTIONS:
                    return True
        return False


def _calls_of(tap: Tap | None, prepared: Prepared) -> list[Call]:
    return prepared.context.calls + tap.copies(prepared) if tap else prepared.context.calls


def result_values(machine: Machine) -> list[Any]:
    """Copies of the outputs of a machine that has finished."""
    outputs = machine.outputs()
    limits.ARENA_BYTES.check(sum(tensor.nbytes for tensor in tensors_in(outputs)), "the outputs")
    return [snapshot(output) for output in outputs]


def _made_from_constants(operand: Operand, calls: list[Call]) -> Array:
    """Older compilers pass every quantization parameter through `aten::full`, which need not end a segment."""
    for call in reversed(calls[-_PRODUCER_SEARCH:]):
        if any(output.overlaps(operand) for output in call.outputs):
            output = call.outputs[0]
            covers = output.overlaps(operand) and output.offset == operand.offset and operand.end <= output.end
            if covers and not call.kernel.can_fail and all(source.constant for source in call.inputs):
                return operand._replace(storage=evaluate(call)[0].storage, offset=0).array()
            break
    raise DataNeededError(operand)


def _inlet(place: Operand) -> Inlet:
    if place.contiguous:
        return Inlet(place.bytes(), place.dtype, place.shape)
    given = Operand.allocated(place.dtype, place.shape)
    reorder = BoundCalls(with_layout_copies(Call(Copy(), (given,), (place,))))
    return Inlet(given.bytes(), place.dtype, place.shape, reorder.plan)


def _result_maker(output: Any, arrays: list[Array]) -> Callable[[], Any]:
    """Takes the arrays of the output's tensors from the end of `arrays`."""
    if isinstance(output, Tensor):
        return arrays.pop().copy
    if isinstance(output, list):
        makers = [_result_maker(item, arrays) for item in output]
        return lambda: [make() for make in makers]
    return lambda: output
