"""Works out what the planned values that no instruction writes stand for.

Such a value is state, or an *alias*: a view, or a slice or concatenation whose `_nop` instruction was erased. A program
does not say what an alias is made of. But the compiler numbers values in the order of the graph, so an alias was made
before the first call that mentions a higher number, and it stands for whatever held its bytes at that point.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from dspsim.analysis.checks.accesses import Access, Action, Place
from dspsim.analysis.checks.fillings import Fillings
from dspsim.analysis.checks.flow import Flow
from dspsim.program.records import MethodSpec, OperatorCall, TensorSpec
from dspsim.runtime.dataflow import LastWriters

START = -1  # the position at which the state and the inputs are written


class Write(NamedTuple):
    position: int
    value: int


class Loss(NamedTuple):
    """Bytes that an alias was to show, and that were overwritten before it was made."""

    victim: Write
    writer: Write
    place: Place


class Aliases:
    def __init__(self, spec: MethodSpec, accesses: Sequence[Access], places: dict[int, Place], flow: Flow) -> None:
        self._spec, self._accesses, self._places = spec, accesses, places
        self.made_before: dict[int, list[int]] = defaultdict(list)  # the aliases, by position
        self.parts: dict[int, list[Write]] = {}  # of each alias, as far as they were written on every path to it
        self.losses: dict[int, list[Loss]] = {}
        self.changed = {value for access in accesses if access.action.in_place for value in access.results}
        results = [value for access in accesses if not access.action.in_place for value in access.results]
        self._unwritten = places.keys() - {*results, *spec.inputs}
        backwards = sorted(places, reverse=True)
        self._first_named = {self._tensor(value).name: value for value in backwards}
        self._first_with_data = {places[value]: value for value in backwards if self._tensor(value).data is not None}
        self._fillings = Fillings(spec, accesses, flow)
        self.state = [value for value in places if value not in spec.inputs and self._is_state(value)]
        self._unwritten -= set(self.state)
        self.filled = self._unwritten & self._fillings.tensors  # by loops; neither state nor inputs
        written = [max(access.results) for access in accesses if access.action is Action.WRITES and access.results]
        written = [value for value in written if value in places]
        self.numbered_in_order = written == sorted(written)

        self._writers = LastWriters[Write]()
        self._used = {value for access in accesses for value in access.reads}  # by name, or through an alias
        self._hidden: dict[int, dict[Write, Write]] = defaultdict(dict)  # by arena: unused results, and what hid them
        self._last_alike: dict[tuple[Place, object], Write] = {}  # by place and type
        self._block_start = START
        self._walk(flow)

    def _is_state(self, value: int) -> bool:
        """A file need not name a buffer, nor give its first value. Buffers come before the inputs."""
        tensor, inputs = self._tensor(value), self._spec.inputs
        if self._is_view_of_buffer(value):
            return False
        if tensor.data is not None or tensor.name:
            return True
        if value not in self._unwritten or value not in self.changed:
            return False
        if value < min(inputs, default=0):
            return True
        others = (place for other, place in self._places.items() if other not in self._unwritten)
        return value not in self._fillings.tensors and not any(map(self._places[value].shared_with, others))

    def _is_view_of_buffer(self, value: int) -> bool:
        """A view inherits its buffer's name and first value."""
        tensor, place = self._tensor(value), self._places[value]
        if tensor.name:
            buffer = self._first_named[tensor.name]
            return buffer != value and self._places[buffer].covers(place)
        if tensor.data is None or value in self.changed:
            return False
        buffer = self._first_with_data[place]
        return buffer != value and bool((tensor.data == self._tensor(buffer).data).all())

    def _walk(self, flow: Flow) -> None:
        for value in (*self.state, *self._spec.inputs):
            self._write(Write(START, value))
        waiting = sorted(self._unwritten - self.changed, reverse=True) if self.numbered_in_order else []
        for position, access in enumerate(self._accesses):
            mentioned = [*access.reads, *access.results]
            if position == flow.end:
                highest = len(self._spec.values)
            elif position in flow.jumps:  # its condition may be numbered late, so the next call speaks for it
                following = self._spec.instructions[position + 1 : position + 2]
                highest = max((i for call in following if isinstance(call, OperatorCall) for i in call.args), default=0)
            else:
                highest = max(mentioned, default=0)
            if position and position in flow.leaders:
                self._block_start = position
            while waiting and waiting[-1] <= highest:
                alias = waiting.pop()
                # Where nothing has been written yet, the numbers are not the compiler's.
                if alias not in self.parts and all(writer for _, _, writer in self._writers.read(*self._places[alias])):
                    self._make(alias, position)
            for value in mentioned:
                if value in self._unwritten and value not in self.parts:
                    if value in self.changed:  # as the result of a map, which a loop fills row by row
                        self.parts[value] = []
                        self.made_before[self._fillings.start(value, position)].append(value)
                    else:
                        self._make(value, position)
            if access.action is Action.ADOPTS:
                for value in access.results:
                    self.parts[value] = self._holders(self._places[value]) if value in self._places else []
            elif access.action is not Action.RENAMES:
                for value in access.results:
                    self._write(Write(position, value))

    def _write(self, write: Write) -> None:
        if (place := self._places.get(write.value)) is None:
            return
        for earlier in self._holders(place):
            if earlier.value not in self._used and self._is_sole_result(earlier):
                self._hidden[place.arena].setdefault(earlier, write)
        self._writers.write(*place, write)
        self._last_alike[place, self._tensor(write.value).dtype] = write

    def _make(self, alias: int, position: int) -> None:
        place = self._places[alias]
        self.made_before[position].append(alias)
        self.parts[alias] = self._holders(place)
        kinds = self._torn, self._retyped, self._of_another_name, self._never_used
        self.losses[alias] = [loss for losses_of in kinds for loss in losses_of(alias)]
        self._used.update(writer.value for _, _, writer in self._writers.read(*place) if writer)

    def _torn(self, alias: int) -> Iterator[Loss]:
        """The parts of an alias never overlap each other."""
        parts = sorted(self.parts[alias], key=lambda part: self._places[part.value])
        for first, second in pairwise(parts):
            victim, writer = sorted((first, second), key=self._order)
            if writer.position == START or not self._accesses[writer.position].action.in_place:
                yield from self._loss(alias, victim, writer)

    def _order(self, write: Write) -> tuple[int, int]:
        inputs = self._spec.inputs
        return write.position, inputs.index(write.value) if write.value in inputs else -1

    def _retyped(self, alias: int) -> Iterator[Loss]:
        """An alias has the type of its parts."""
        dtype = self._tensor(alias).dtype
        victim = self._last_alike.get((self._places[alias], dtype))
        if victim and victim.position >= self._block_start:
            for part in self.parts[alias]:
                if self._tensor(part.value).dtype != dtype:
                    yield from self._loss(alias, victim, part)

    def _of_another_name(self, alias: int) -> Iterator[Loss]:
        """An alias with a name shows the buffer of that name."""
        if name := self._tensor(alias).name:
            for part in self.parts[alias]:
                if self._tensor(part.value).name != name:
                    yield from self._loss(alias, Write(START, self._first_named[name]), part)

    def _never_used(self, alias: int) -> Iterator[Loss]:
        """The compiler removes an instruction whose result nothing reads. So such a result was meant for an alias."""
        if alias not in self._used:  # it only leads to a further alias, which must show the loss
            return
        place, hidden = self._places[alias], self._hidden[self._places[alias].arena]
        for victim, writer in list(hidden.items()):
            own = self._places[victim.value]
            same_type = self._tensor(victim.value).dtype == self._tensor(alias).dtype
            fits = same_type and (own.covers(place) or place.covers(own))
            if fits and victim.position >= self._block_start and self.numbered_in_order:
                del hidden[victim]
                yield from self._loss(alias, victim, writer)

    def _loss(self, alias: int, victim: Write, writer: Write) -> Iterator[Loss]:
        shared = self._places[victim.value].shared_with(self._places[writer.value])
        if shared and (lost := shared.shared_with(self._places[alias])):
            yield Loss(victim, writer, lost)

    def _holders(self, place: Place) -> list[Write]:
        """The last writes to these bytes. Those before a jump or its destination may lie on another path."""
        writers = dict.fromkeys(writer for _, _, writer in self._writers.read(*place))
        return [writer for writer in writers if writer and writer.position >= self._block_start]

    def _is_sole_result(self, write: Write) -> bool:
        access = self._accesses[write.position]
        return write.position != START and access.action is Action.WRITES and len(access.results) == 1

    def _tensor(self, value: int) -> TensorSpec:
        tensor = self._spec.values[value]
        assert isinstance(tensor, TensorSpec)
        return tensor
