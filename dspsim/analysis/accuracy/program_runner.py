"""Runs a program, and keeps its activations."""

from collections.abc import Container, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from dspsim.analysis.accuracy.activations import Activation, Grid, Tapes
from dspsim.analysis.accuracy.layouts import batch_permuted
from dspsim.formats.tensors.samples import FirstFrame
from dspsim.kernels.kernel import Call
from dspsim.kernels.movement.copies import Copy
from dspsim.kernels.operand import ALIGNMENT, Operand
from dspsim.program.dtypes import UINT8, Array
from dspsim.program.records import JumpFalse
from dspsim.runtime.context import Oddity
from dspsim.runtime.dataflow import LastWriters
from dspsim.runtime.inputs import checked_inputs
from dspsim.runtime.interpreter import Interpreter
from dspsim.runtime.loading import check_real
from dspsim.runtime.machine import Prepared
from dspsim.runtime.segments import Tap
from dspsim.runtime.tensor import Tensor
from dspsim.runtime.traits import Family, Values
from dspsim.runtime.values import array_of, flattened
from dspsim.targets.target import Label
from dspsim.text.words import MOST_LISTED, numbered

_UNSURE = {
    Label.MODELLED: "Modelled from published sources, and never checked on a device",
    Label.APPROXIMATE: "Approximate, so a device may give other values",
}


class ProgramRunner:
    """With `frames`, the method's state carries over from one sample to the next, as do the `carried` inputs."""

    def __init__(self, interpreter: Interpreter, frames: bool, carried: Container[int] = ()) -> None:
        check_real(interpreter.spec, "measure the accuracy of")
        self._interpreter, self._frames = interpreter, frames
        self._survey = _Survey(frames, carried)
        self._inputs: list[tuple[int, Array]] = []  # the position and the tape of each input that is kept
        self._slots: dict[tuple[int, int], tuple[Activation, Operand]] = {}  # by instruction and result
        self._record: Array = np.empty(0, np.uint8)  # all the slots, for one sample
        self._records: Array = np.empty((0, 0), np.uint8)  # for a batch
        self._misfit = False  # a result of this call does not fit its slot
        self.steady = not any(isinstance(instruction, JumpFalse) for instruction in interpreter.spec.instructions)
        self.output_grids: list[Grid | None] = []
        self._oddities: dict[Oddity, list[int]] = {}
        self._labels: dict[Label, list[int]] = {}

    def caveats(self) -> list[str]:
        """What the survey met that makes the figures less than sure, or may explain them."""
        lines = [
            f"At {numbered('instruction', places)} [{rule}]: {message.rstrip('.')}."
            for (rule, message), places in list(self._oddities.items())[:MOST_LISTED]
        ]
        for label, meaning in _UNSURE.items():
            if label in self._labels:
                lines.append(f"{meaning}: {numbered('instruction', self._labels[label])}.")
        return lines

    def survey(self, inputs: list[Any]) -> list[Activation]:
        interpreter, survey = self._interpreter, self._survey
        for step, prepared in enumerate(interpreter.walk(checked_inputs(interpreter.spec, inputs))):
            if not step:
                survey.add_inputs([interpreter.value(index) for index in interpreter.spec.inputs])
            survey.add(prepared)
            self._labels.setdefault(prepared.context.label, []).append(prepared.instruction)
            for oddity in prepared.context.oddities:
                self._oddities.setdefault(oddity, []).append(prepared.instruction)
            interpreter.run(prepared)
        self.output_grids = [survey.grid_of(value) for value in flattened(interpreter.outputs())]
        interpreter.reset()
        if not self.steady:
            return []
        # A further result that nothing reads, such as a layer norm's mean, is no part of the network.
        return [item for item, position in survey.positions.items() if item.readers or not (item.site and position)]

    def tapes_for(self, activations: Sequence[Activation], rows: int) -> Tapes:
        """The tapes lie channels-last in memory, which is how the layers' sums read them."""
        offsets = list(accumulate((-(-item.nbytes // ALIGNMENT) * ALIGNMENT for item in activations), initial=0))
        record = Operand.allocated(UINT8, (offsets[-1],))
        self._record, self._records = record.array(), np.empty((rows, offsets[-1]), np.uint8)
        self._inputs, self._slots, tapes = [], {}, {}
        for item, offset in zip(activations, offsets, strict=False):
            order, position = item.channels_last, self._survey.positions[item]
            shape = tuple(item.shape[axis] for axis in order)
            stored = self._records[:, offset : offset + item.nbytes].view(item.dtype).reshape(rows, *shape)
            tapes[item] = batch_permuted(stored, tuple(order.index(axis) for axis in range(len(order))))
            if item.site is None:
                self._inputs.append((position, tapes[item]))
            else:
                slot = Operand.dense(record.storage, offset, item.dtype, shape)
                self._slots[item.site.instruction, position] = item, slot
        self._interpreter.tap(Tap(self._copies, record))
        return tapes

    def run(self, inputs: list[Any], row: int | None) -> list[Array]:
        if not self._frames or isinstance(inputs, FirstFrame):
            self._interpreter.reset()
        self._misfit = False
        outputs = self._interpreter.execute(inputs)
        if row is not None:
            self.steady = self.steady and not self._misfit
            self._records[row] = self._record
            for position, tape in self._inputs:
                tape[row] = inputs[position]
        return list(map(np.asarray, flattened(outputs)))

    def _copies(self, prepared: Prepared) -> list[Call]:
        calls = []
        for position, result in enumerate(prepared.outputs):
            if kept := self._slots.get((prepared.instruction, position)):
                activation, slot = kept
                if result.shape == activation.shape:
                    source = result.view.permute(activation.channels_last)
                    calls.append(Call(Copy(), (source,), (slot,), (prepared.instruction,)))
                else:
                    self._misfit = True
        return calls


class _Content(NamedTuple):
    """What some bytes hold."""

    activations: tuple[Activation, ...] = ()
    varies: bool = False  # it depends on an input or on state
    is_state: bool = False  # some of it is what the last frame left


class _Survey:
    def __init__(self, frames: bool, carried: Container[int]) -> None:
        self._frames, self._carried = frames, carried
        self.positions: dict[Activation, int] = {}  # among its instruction's results, or the method's inputs
        self._writers = LastWriters[_Content]()

    def add_inputs(self, values: list[Any]) -> None:
        for position, value in enumerate(values):
            if isinstance(value, Tensor):
                self._note(value, position, f"input {position}", None).reads_state = position in self._carried

    def add(self, prepared: Prepared) -> None:
        traits, arguments = prepared.operator.traits, prepared.context.arguments
        roles = traits.roles
        for name, scale, zero_point in (
            (roles.input, roles.input_scale, roles.input_zero_point),
            (roles.other, roles.other_scale, roles.other_zero_point),
        ):
            self._learn_grid(arguments.get(name), _number(arguments.get(scale)), _number(arguments.get(zero_point)))
        read = self._content(prepared.inputs)
        for position, result in enumerate(prepared.outputs):
            if not isinstance(result, Tensor):
                continue
            whole = len(read.activations) == 1 and read.activations[0].size == result.size
            if not read.varies or (whole and traits.family in (Family.MOVEMENT, Family.DEQUANTIZE)):
                self._write(result, read)
                continue
            axis = traits.result_axes(arguments, result.rank).channel
            made = self._note(result, position, str(prepared.site), traits.family, axis, read.activations)
            made.site, made.reads_state = prepared.site, read.is_state
            if not _is_narrow(result):
                continue
            scale, zero_point = traits.output_quantization
            zero = _number(arguments.get(zero_point)) if arguments.get(zero_point) is not None else 0
            if traits.values is Values.QUANTIZED and zero is not None:
                made.rounds, made.grid = True, Grid(zero, _number(arguments.get(scale)))
                _describe_weights(made, prepared)
            elif traits.values is Values.PLAIN and read.activations and read.activations[0].dtype == result.dtype:
                made.grid = read.activations[0].grid

    def grid_of(self, value: Any) -> Grid | None:
        found = self._content([value]).activations if _is_narrow(value) else ()
        return found[0].grid if len(found) == 1 else None

    def _learn_grid(self, tensor: Any, scale: float | None, zero_point: float | None) -> None:
        """A reader may state what the writer did not."""
        if _is_narrow(tensor) and zero_point is not None:
            for activation in filter(_is_narrow, self._content([tensor]).activations):  # floats may have been cast
                activation.grid = activation.grid or Grid(zero_point)
                activation.grid.scale = activation.grid.scale or scale

    def _note(
        self,
        tensor: Tensor,
        position: int,
        name: str,
        family: Family | None,
        axis: int | None = None,
        parents: tuple[Activation, ...] = (),
    ) -> Activation:
        activation = Activation(len(self.positions), name, family, tensor.dtype, tensor.shape, axis, parents)
        self.positions[activation] = position
        self._write(tensor, _Content((activation,), True))
        return activation

    def _write(self, tensor: Tensor, content: _Content) -> None:
        self._writers.write(tensor.storage, tensor.offset, tensor.offset + tensor.nbytes, content)

    def _content(self, tensors: list[Tensor]) -> _Content:
        pieces = [
            content or _Content(varies=True, is_state=self._frames)
            for tensor in tensors
            if tensor.storage is not None and not tensor.storage.constant
            for _, _, content in self._writers.read(tensor.storage, tensor.offset, tensor.offset + tensor.nbytes)
        ]
        activations = dict.fromkeys(activation for piece in pieces for activation in piece.activations)
        varies, is_state = any(piece.varies for piece in pieces), any(piece.is_state for piece in pieces)
        return _Content(tuple(activations), varies, is_state)


def _is_narrow(value: Any) -> bool:
    return isinstance(value, Tensor | Activation) and value.dtype.kind in "iu" and value.dtype.itemsize <= 2


def _number(argument: Any) -> float | None:
    """None unless one number holds for the whole tensor."""
    if not isinstance(argument, Tensor | int | float):
        return None
    values = np.unique(array_of(argument))
    return float(values[0]) if len(values) == 1 else None


def _describe_weights(activation: Activation, prepared: Prepared) -> None:
    traits, arguments = prepared.operator.traits, prepared.context.arguments
    weight, bias = arguments.get(traits.roles.weight), arguments.get(traits.roles.bias)
    zero_point = _number(arguments.get(traits.roles.weight_zero_point)) or 0
    if traits.is_weighted_layer and _is_narrow(weight) and array_of(weight).size and abs(zero_point) < 2**16:
        distances = abs(array_of(weight).astype(np.int32) - int(zero_point))
        activation.weight_steps = float(np.searchsorted(np.bincount(distances.ravel()).cumsum(), 0.75 * distances.size))
        if distances.shape[:1] == (activation.channels,) and traits.family is not Family.TRANSPOSED_CONVOLUTION:
            activation.channel_weight_steps = float(np.median(distances.reshape(len(distances), -1).max(axis=1)))
        activation.zero_bias = isinstance(bias, Tensor) and not array_of(bias).any()
