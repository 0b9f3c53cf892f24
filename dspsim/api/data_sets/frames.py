"""The state that each sample starts from: the method's own buffers, and outputs that are carried to inputs."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from dspsim.errors import invalid
from dspsim.formats.tensors.samples import FirstFrame
from dspsim.formats.tensors.sound import value_words
from dspsim.program.records import MethodSpec, TensorSpec
from dspsim.runtime.interpreter import Interpreter
from dspsim.runtime.values import snapshot

Carry = tuple[tuple[int, int], ...]  # the positions of an output, and of the input that it is in the next frame


def checked_carry(spec: MethodSpec, pairs: Iterable[tuple[Any, Any]], frames: bool) -> Carry:
    """Each side is a position, or an op sequence's name."""
    carry: list[tuple[int, int]] = []
    for pair in pairs:
        if not frames:
            raise invalid("state is carried only between frames; use --frames, or frames=True")
        source = _position(pair[0], "output", len(spec.outputs), spec.output_names)
        place = _position(pair[1], "input", len(spec.inputs), spec.input_names)
        given, taken = spec.output_specs[source], spec.input_specs[place]
        if not _alike(given, taken):
            cause = f"output {source} is {value_words(given)}, and input {place} is {value_words(taken)}"
            raise invalid(f"cannot carry {source}={place}: {cause}; their shapes and types must be equal")
        if any(place == earlier for _, earlier in carry):
            raise invalid(f"cannot carry {source}={place}: input {place} is already carried")
        carry.append((source, place))
    return tuple(carry)


def carry_argument(spec: MethodSpec, carry: Mapping[Any, Any] | None, frames: bool) -> Carry:
    """From the `carry=` of a public function."""
    if not isinstance(carry, Mapping | None):
        raise invalid(f"carry must map outputs to inputs, as in {{1: 1}}; found {type(carry).__name__}")
    return checked_carry(spec, carry.items() if carry else (), frames)


def _position(given: Any, role: str, count: int, names: Sequence[str | None]) -> int:
    if isinstance(given, str) and given in names:
        return names.index(given)
    if isinstance(given, int | np.integer) and 0 <= given < count:
        return int(given)
    raise invalid(f"cannot carry {role} {given!r:.80}: the method has {count} {role}(s), numbered from 0")


def _alike(first: Any, second: Any) -> bool:
    are_tensors = isinstance(first, TensorSpec) and isinstance(second, TensorSpec)
    return are_tensors and (first.dtype, first.shape) == (second.dtype, second.shape)


def likely_carry(spec: MethodSpec, carry: Carry, varying: Collection[int]) -> Carry:
    """The further pairs that look like state, given the inputs that change from frame to frame.

    Output 0 is taken for the result, not for state, if it looks like one of those inputs.
    """
    inputs, outputs = spec.input_specs, spec.output_specs
    free = [source for source in range(1, len(outputs)) if source not in dict(carry)]
    if outputs and 0 not in dict(carry) and not any(_alike(outputs[0], inputs[place]) for place in varying):
        free.append(0)
    found, connected = [], {*varying, *(place for _, place in carry)}
    for place, taken in enumerate(inputs):
        if place not in connected and (alike := [source for source in free if _alike(outputs[source], taken)]):
            free.remove(alike[0])
            found.append((alike[0], place))
    return tuple(found)


class CarriedState:
    """The outputs of the last frame that are inputs of the next."""

    def __init__(self, spec: MethodSpec, carry: Carry) -> None:
        self._spec, self._carry = spec, carry
        self._values: dict[int, Any] = {}

    def filled(self, sample: Sequence[Any]) -> list[Any]:
        """A first frame keeps its own values for the carried inputs, and stays a `FirstFrame`."""
        inputs = completed(self._spec, self._carry, sample)
        if isinstance(sample, FirstFrame):
            return FirstFrame(inputs)
        return [self._values.get(place, value) for place, value in enumerate(inputs)]

    def keep(self, outputs: Sequence[Any]) -> None:
        if len(outputs) != len(self._spec.outputs):
            raise invalid(f"cannot carry state: expected {len(self._spec.outputs)} output(s), found {len(outputs)}")
        self._values = {place: outputs[source].copy() for source, place in self._carry}


def completed(spec: MethodSpec, carry: Carry, sample: Sequence[Any]) -> list[Any]:
    """With zeros for the carried inputs, if the sample leaves them out."""
    inputs = list(sample)
    if len(inputs) + len(carry) == len(spec.inputs):
        for place in sorted(place for _, place in carry):
            tensor: Any = spec.values[spec.inputs[place]]
            inputs.insert(place, np.zeros(tensor.shape, tensor.dtype))
    return inputs


class Feeder:
    """Readies an interpreter for one sample after another. Each starts afresh, unless they are `frames`."""

    def __init__(self, interpreter: Interpreter, frames: bool, carry: Carry = ()) -> None:
        self._interpreter, self._frames = interpreter, frames
        self._carried = CarriedState(interpreter.spec, carry) if carry else None

    def inputs(self, sample: Sequence[Any]) -> Sequence[Any]:
        if not self._frames or isinstance(sample, FirstFrame):
            self._interpreter.reset()
        return self._carried.filled(sample) if self._carried else sample

    def keep(self, outputs: Sequence[Any] | None = None) -> None:
        """Takes a frame's outputs for the next. By default they are those of the walk that has just ended."""
        if self._carried:
            self._carried.keep(snapshot(self._interpreter.outputs()) if outputs is None else outputs)
