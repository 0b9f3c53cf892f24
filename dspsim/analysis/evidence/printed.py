"""Fits the values that a runner printed to the method's outputs, and says whether they are all there."""

from dataclasses import replace
from math import prod

import numpy as np

from dspsim.analysis.comparison.differences import Absent, Observation, Printed
from dspsim.analysis.evidence.runs import Evidence
from dspsim.formats.device.console_log import ConsoleLog, LoggedRun, PrintedForm, PrintedOutput
from dspsim.program.dtypes import FLOAT32, describe, is_floating
from dspsim.program.records import MethodSpec, TensorSpec

RUNNER_VALUES = 20  # how many of each output Cadence's runners print
_ELEMENT_TYPES = {"int": "int32", "float": "float32", "char": "int8", "bool": "bool"}  # the runners print no others


def precision(log: ConsoleLog) -> str:
    if any(logged.checksums for logged in log.runs):
        return "in every checksum"
    outputs = [output for logged in log.runs for output in logged.outputs.values()]
    if all(isinstance(value, int) for output in outputs for value in output.values):
        return "in every value that it prints"
    digits = "significant digits" if outputs[0].form is PrintedForm.TENSOR else "decimals"
    return f"to the six {digits} that it prints"


def missing_values(spec: MethodSpec, logged: LoggedRun, stops: str) -> str | None:
    """Or the surplus ones. `stops` says where the log does."""
    tensors, first = _tensors(spec), next(iter(logged.outputs.values()), None)
    if first is not None and first.form is PrintedForm.BARE:
        due = sum(prod(tensor.shape) for tensor in tensors.values())
        found = f"{len(first.values):,} values without a heading from line {first.line} on"
        return None if len(first.values) == due else f"the log has {found}, but the method's outputs have {due:,}"
    outputs = _by_place(spec, logged)
    for place, tensor in tensors.items():
        output = outputs.get(place)
        if output is None:
            if first is not None and first.form is PrintedForm.ELEMENTS and not _has_element_lines(tensor):
                continue
            return (
                f"{stops}, before output {place}"
                if place > max(outputs, default=-1)
                else f"the log lacks output {place}"
            )
        due, count = _due(output, tensor), len(output.values)
        if count < due:
            announced = f", which line {output.line} announces" if output.announced else ""
            found = f"{count} of the {due} values of output {place}{announced}"
            return f"the log has only {found}: it was cut short or lost lines"
        if not output.closed:
            return f"{stops}, before the end of output {place}"
        if count > due and not output.numbered and not tensor.dynamism:
            return f"the log has {count} values of output {place} from line {output.line} on, where {due} are due"
    return None


def printed_outputs(spec: MethodSpec, evidence: Evidence, logged: LoggedRun) -> dict[int, Observation]:
    tensors, found = _tensors(spec), {}
    outputs = _by_place(spec, logged)
    for place, output in outputs.items():
        if place not in tensors:
            raise evidence.foreign(f"the method has no tensor output {place}")
        _check_belongs(evidence, place, output, tensors[place])
        found[place] = _observation(output, tensors[place])
    if any(output.form is PrintedForm.ELEMENTS for output in outputs.values()):
        unprinted = {place: tensor for place, tensor in tensors.items() if not _has_element_lines(tensor)}
        found = {place: _unprinted(tensor) for place, tensor in unprinted.items()} | found
    return found


def _unprinted(tensor: TensorSpec) -> Observation:
    return Absent(f"the runner prints no {tensor.dtype.name} outputs") if prod(tensor.shape) else Printed([], True)


def _tensors(spec: MethodSpec) -> dict[int, TensorSpec]:
    values = spec.output_specs
    return {place: value for place, value in enumerate(values) if isinstance(value, TensorSpec)}


def _has_element_lines(tensor: TensorSpec) -> bool:
    return tensor.dtype.name in _ELEMENT_TYPES.values() and prod(tensor.shape) > 0


def _by_place(spec: MethodSpec, logged: LoggedRun) -> dict[int, PrintedOutput]:
    """Where the log gives no numbers, the tensors come in order."""
    tensors, outputs = _tensors(spec), list(logged.outputs.values())
    if outputs and outputs[0].form is PrintedForm.BARE:
        whole, start, parts = outputs[0], 0, {}
        damaged = len(whole.values) != sum(prod(tensor.shape) for tensor in tensors.values())
        for place, tensor in tensors.items():
            parts[place] = replace(whole, values=whole.values[start : start + prod(tensor.shape)], damaged=damaged)
            start += prod(tensor.shape)
        return parts
    if any(output.numbered for output in outputs):
        return logged.outputs
    places = [*tensors, len(spec.outputs)]  # a heading too many is of an output that the method lacks
    return dict(zip(places, outputs, strict=False))


def _due(output: PrintedOutput, tensor: TensorSpec) -> int:
    """The fewest values that a whole log has. The size of a dynamic output is checked once it is known."""
    if output.announced is not None:
        return output.announced
    if tensor.dynamism:
        return 1
    return min(prod(tensor.shape), RUNNER_VALUES) if output.form is PrintedForm.HEADED else prod(tensor.shape)


def _check_belongs(evidence: Evidence, place: int, output: PrintedOutput, tensor: TensorSpec) -> None:
    size, ours = prod(tensor.shape), describe(tensor.dtype, tensor.shape)
    if output.form is PrintedForm.HEADED and (announced := output.announced) is not None:
        is_start = announced < size and (tensor.dynamism or size > RUNNER_VALUES)
        if announced not in (size, RUNNER_VALUES) and not is_start:
            raise evidence.foreign(f"it prints {announced} elements of output {place}, which has {size}")
    if output.form is PrintedForm.ELEMENTS and len(output.values) > size and not output.damaged:
        raise evidence.foreign(f"it prints {len(output.values)} elements of output {place}, which has {size}")
    if output.shape not in (None, tensor.shape) and not tensor.dynamism:
        raise evidence.foreign(
            f"its output {place} has the sizes {list(output.shape or ())}, and the method's is {ours}"
        )
    if _ELEMENT_TYPES.get(output.type_name or "", tensor.dtype.name) != tensor.dtype.name:
        raise evidence.foreign(f"it prints output {place} as ({output.type_name}), and the method's is {ours}")
    integers = [value for value in output.values if isinstance(value, int)]
    if output.damaged or len(output.values) < _due(output, tensor):
        return
    if is_floating(tensor.dtype):
        is_foreign = bool(integers) and output.form is not PrintedForm.TENSOR
    else:
        is_foreign = not _holds(tensor, integers) or (len(integers) < len(output.values) and not _may_be_bytes(output))
    if is_foreign:
        raise evidence.foreign(f"the values that it prints for output {place} are not those of a {ours}")


def _holds(tensor: TensorSpec, integers: list[int]) -> bool:
    if tensor.dtype.kind == "b":
        return all(value in (0, 1) for value in integers)
    limits = np.iinfo(tensor.dtype)
    return all(limits.min <= value <= limits.max for value in integers)


def _may_be_bytes(output: PrintedOutput) -> bool:
    """Whether its runner takes any tensor for float32, as all do that print neither a type nor `tensor(`."""
    return output.form is not PrintedForm.TENSOR and not output.type_name


def _observation(output: PrintedOutput, tensor: TensorSpec) -> Observation:
    size, values = prod(tensor.shape), output.values
    integers = [value for value in values if isinstance(value, int)]
    if tensor.dtype != FLOAT32 and len(integers) < len(values) and _may_be_bytes(output):
        return Absent(f"the runner prints the bytes of this {tensor.dtype.name} output as if they were floats")
    is_misread = not is_floating(tensor.dtype) and (len(integers) < len(values) or not _holds(tensor, integers))
    if output.damaged or is_misread:
        return Absent("its lines in the log are damaged")
    if not size or output.announced == 0:
        return Printed([], True, 0 if output.form is PrintedForm.TENSOR else None)
    if not values:
        return Absent("the log ends before it")
    complete = len(values) >= _due(output, tensor) and output.closed
    if output.form is PrintedForm.HEADED:  # one of the runners prints 20 values even of a smaller tensor
        is_whole = not output.numbered and len(values) < RUNNER_VALUES
        known_size = len(values) if complete and is_whole else None
    else:
        known_size = (len(values) if output.shape is None else prod(output.shape)) if complete else None
    if complete and len(values) >= size and not (tensor.dynamism or is_floating(tensor.dtype)):
        return tensor.logical(np.array(values[:size], tensor.dtype).view(np.uint8))
    if output.head is not None and not complete:
        values = values[: output.head]
    tail = len(values) - output.head if output.head is not None else 0
    return Printed(values[:size], complete, known_size, output.form is PrintedForm.TENSOR, tail)
