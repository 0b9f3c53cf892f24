"""Describes a method as plain data, for `dspsim inspect`. It needs no inputs, and the method need not load."""

from contextlib import suppress
from typing import Any, NamedTuple

from dspsim.analysis.evidence.debug_buffer import debug_buffer_bytes
from dspsim.analysis.report.listing import Inspection
from dspsim.api.executable import Executable
from dspsim.api.program import Program, executable_of
from dspsim.errors import DefectError, Error
from dspsim.formats.files import PathOrBytes
from dspsim.program.dtypes import COMPLEX64
from dspsim.program.records import (
    BoolList,
    DelegateCall,
    DoubleList,
    Free,
    JumpFalse,
    MethodSpec,
    OperatorCall,
    ReferenceList,
    TensorSpec,
    UnsupportedValue,
    members,
)
from dspsim.runtime.machine import Prepared
from dspsim.runtime.operator import Operator
from dspsim.runtime.sharing import SHARED_ARENA
from dspsim.runtime.values import snapshot
from dspsim.targets.operators import operators_for
from dspsim.targets.target import Target

_SHOWN_ELEMENTS = 4  # a constant this small is a parameter


def inspect(program: Program | PathOrBytes, *, method: str | None = None, target: str = "generic") -> Inspection:
    """A program's methods, or one of them: inputs, outputs, arenas, and instructions with the target's labels."""
    executable = executable_of(program)
    choice = executable.choice(target)
    specs = executable.spec.methods if method is None else [executable.method(method)]
    methods = [describe_method(executable, spec, choice.target) for spec in specs]
    shared = _describe_shared_state(executable)
    return Inspection(choice.target.name, choice.target.release.name, methods, shared, choice.words)


def describe_method(executable: Executable, spec: MethodSpec, target: Target) -> dict[str, Any]:
    listing, problem = _Listing(executable, spec, target), None
    try:
        executable.check_loadable(spec)
    except Error as error:
        problem = {"code": error.code.name, "message": error.message}
    stored = [value.data for value in spec.values if isinstance(value, TensorSpec) and value.data is not None]
    return {
        "name": spec.name,
        "inputs": [listing.value(index) for index in spec.inputs],
        "instructions": [listing.instruction(position) for position in range(len(spec.instructions))],
        "outputs": [listing.value(index) for index in spec.outputs],
        "arenas": [{"arena": arena, "bytes": size} for arena, size in enumerate(spec.arena_sizes) if arena],
        "constant_bytes": sum({data.ctypes.data: data.nbytes for data in stored}.values()),
        "debug_buffer_bytes": debug_buffer_bytes(spec, executable.operators),
        "problem": problem,
        "test_sets": len(executable.test_sets(spec)),
    }


def _describe_shared_state(executable: Executable) -> list[dict[str, Any]]:
    """The mutable buffers that the methods can share, each with the methods that use it."""
    state = executable.shared_state
    if state is None or len(executable.spec.methods) < 2:
        return []
    return [
        {"name": tensor.name, "dtype": tensor.dtype.name, "shape": list(tensor.shape)}
        | {"arena": SHARED_ARENA, "offset": offset, "bytes": tensor.nbytes, "methods": methods}
        for tensor, offset, methods in state.buffers
    ]


def standing(operator: Operator) -> dict[str, Any]:
    """How well its bits are known, and which code the target has for it."""
    return {"label": operator.label.value, "registered": operator.registered, "note": operator.note}


class _Swept(NamedTuple):
    """What a sweep adds to an instruction's description."""

    standing: dict[str, Any]  # a label can depend on the arguments
    results: list[Any]  # if they are parameters made from constants, as older compilers make them with `aten::full`


def _sweep(executable: Executable, spec: MethodSpec, target: Target) -> dict[int, _Swept]:
    if any(isinstance(value, UnsupportedValue) for value in spec.values):
        return {}
    found = {}
    with suppress(Error, MemoryError):  # a method that is too large to load is still listed
        for site, prepared, _, refusal in executable.interpreter(spec, target).sweep():
            if prepared is not None:
                context = prepared.context
                known = {"label": context.label.value, "note": context.note or prepared.operator.note}
                found[site.instruction] = _Swept(
                    known, snapshot(prepared.outputs) if _makes_parameters(prepared) else []
                )
            elif isinstance(refusal, DefectError):
                found[site.instruction] = _Swept({"note": f"refused: {refusal.rule}"}, [])
    return found


def _makes_parameters(prepared: Prepared) -> bool:
    calls = prepared.context.calls
    small = all(output.size <= _SHOWN_ELEMENTS for call in calls for output in call.outputs)
    return bool(calls) and small and all(tensor.raw.constant for tensor in prepared.inputs)


class _Listing:
    """The instructions must be asked for in order, since each shows what the earlier ones computed."""

    def __init__(self, executable: Executable, spec: MethodSpec, target: Target) -> None:
        self._spec, self._operators = spec, operators_for(target, executable.operators)
        self._swept = _sweep(executable, spec, target)
        self._computed: dict[int, Any] = {}  # by value index: a small tensor's elements, or None if they are unknown

    def instruction(self, position: int) -> dict[str, Any]:
        instruction = self._spec.instructions[position]
        described: dict[str, Any]
        if isinstance(instruction, OperatorCall):
            described = {"kind": "call", **self._spec.site(position).to_dict(), **self._call(position, instruction)}
        elif isinstance(instruction, DelegateCall):
            described = {"kind": "delegate", "backend": instruction.backend}
        elif isinstance(instruction, JumpFalse):
            described = {"kind": "jump", "unless": self.value(instruction.condition), "to": instruction.destination}
        elif isinstance(instruction, Free):
            described = {"kind": "free", "value": self.value(instruction.value)}
        else:
            self._computed[instruction.destination] = None
            described = {
                "kind": "move",
                "from": self.value(instruction.source),
                "to": self.value(instruction.destination),
            }
        return {"instruction": position, **described, "source": self._spec.site(position).to_dict()["source"]}

    def value(self, index: int) -> Any:
        value = self._spec.values[index]
        if isinstance(value, TensorSpec):
            return self._tensor(index, value)
        if isinstance(value, ReferenceList):
            return [None if item < 0 else self.value(item) for item in value.items]
        if isinstance(value, UnsupportedValue) or index in self._computed:
            return self._identity(index)
        return list(value.values) if isinstance(value, DoubleList | BoolList) else value

    def _identity(self, index: int) -> dict[str, Any]:
        name = self._spec.value_names.get(index)
        return {"index": index, "value_name": name} if name else {"index": index}

    def _tensor(self, index: int, tensor: TensorSpec) -> dict[str, Any]:
        constant = tensor.is_constant
        described = self._identity(index) | {"dtype": tensor.dtype.name, "shape": list(tensor.shape)}
        described |= {"dim_order": list(tensor.dim_order), "dynamic": bool(tensor.dynamism), "constant": constant}
        described |= tensor.placement._asdict() if tensor.placement else {}
        described |= {"name": tensor.name} if tensor.name else {}
        elements = self._computed.get(index)
        if constant and tensor.data is not None and tensor.nbytes <= _SHOWN_ELEMENTS * tensor.dtype.itemsize:
            elements = tensor.logical(tensor.data)
        if elements is None or tensor.dtype == COMPLEX64:  # JSON has no complex numbers
            return described
        return described | {"values": elements.ravel().tolist()}

    def _call(self, position: int, call: OperatorCall) -> dict[str, Any]:
        operator = self._operators.get(call.operator)
        with suppress(Error):
            if operator is not None:
                return self._named_call(position, call, operator.form_for(call.args))
        arguments = {str(number): self.value(index) for number, index in enumerate(call.args)}
        known = standing(operator) if operator else {"label": "missing", "registered": False, "note": ""}
        return {**known, "arguments": arguments, "outputs": []}

    def _named_call(self, position: int, call: OperatorCall, operator: Operator) -> dict[str, Any]:
        indices, arguments = operator.name_arguments(call.args), {}
        written = [call.args[-1]] if operator.schema.returns_scalar else []
        for parameter in (p for p in operator.schema.parameters if p.name in indices):
            index, value = indices[parameter.name], self._spec.values[indices[parameter.name]]
            if not parameter.is_output:
                arguments[parameter.name] = self.value(index)
                if parameter.kind == "ScalarType" and value is not None:
                    arguments[parameter.name] = parameter.accept(value).name
            if parameter.is_result:
                written += members(self._spec.values, index)
        swept = self._swept.get(position, _Swept({}, []))
        self._computed.update(dict.fromkeys(written))
        self._computed.update(zip(written, swept.results, strict=False))
        outputs = [self.value(index) for index in written]
        return standing(operator) | swept.standing | {"arguments": arguments, "outputs": outputs}
