"""Checks the meaning of a decoded method, so that nothing later has to doubt an index, a rank or an offset."""

from collections.abc import Iterable
from math import prod

from dspsim import limits
from dspsim.errors import Error, ErrorCode
from dspsim.program.records import (
    Free,
    Instruction,
    IntList,
    JumpFalse,
    MethodSpec,
    Move,
    OperatorCall,
    OptionalTensorList,
    TensorList,
    TensorSpec,
    UnsupportedValue,
    Value,
)

_MAX_ELEMENTS = 2**48  # keeps every stride and byte count far inside 64 bits


def validate_method(method: MethodSpec) -> None:
    limits.VALUES.check(len(method.values), f"method {method.name!r}")
    limits.INSTRUCTIONS.check(len(method.instructions), f"method {method.name!r}")
    _refuse(method, "its inputs and outputs", _index_fault(method, method.inputs + method.outputs))
    if any(size < 0 for size in method.arena_sizes[1:]):
        _refuse(method, "its arenas", "a size is negative")
    for index, value in enumerate(method.values):
        if isinstance(value, tuple) and (fault := _value_fault(method, value)):
            _refuse(method, f"value {index}", fault)
    for index, instruction in enumerate(method.instructions):
        if fault := _instruction_fault(method, instruction):
            _refuse(method, f"instruction {index}", fault)


def layout_fault(shape: tuple[int, ...], dim_order: tuple[int, ...]) -> str | None:
    """Why no tensor can have this shape and dim order, if none can."""
    if len(shape) > limits.MAX_RANK:
        return f"rank {len(shape)} is past ExecuTorch's limit of {limits.MAX_RANK}"
    if min(shape, default=0) < 0:
        return f"shape {list(shape)} has a negative size"
    if max(shape, default=0) >= 2**31 or prod(size or 1 for size in shape) > _MAX_ELEMENTS:
        return f"shape {list(shape)} has too many elements"
    if sorted(dim_order) != list(range(len(shape))):
        return f"dim order {list(dim_order[:32])} is no permutation of {len(shape)} dimensions"
    return None


def _refuse(method: MethodSpec, place: str, fault: str | None) -> None:
    if fault:
        raise Error(ErrorCode.InvalidProgram, f"method {method.name!r}, {place}: {fault}")


def _index_fault(method: MethodSpec, indices: Iterable[int]) -> str | None:
    count = len(method.values)
    for index in indices:
        if not 0 <= index < count:
            return f"refers to value {index}, but there are {count} values"
    return None


def _kind_fault(method: MethodSpec, indices: Iterable[int], kinds: tuple[type, ...], name: str) -> str | None:
    for index in indices:
        if fault := _index_fault(method, [index]):
            return fault
        if not isinstance(method.values[index], (*kinds, UnsupportedValue)):
            return f"refers to value {index}, which is not {name}"
    return None


def _value_fault(method: MethodSpec, value: Value) -> str | None:
    if isinstance(value, TensorSpec):
        return layout_fault(value.shape, value.dim_order) or _placement_fault(method, value)
    if isinstance(value, IntList):
        return _kind_fault(method, value.items, (int,), "an integer")
    if isinstance(value, TensorList):
        return _kind_fault(method, value.items, (TensorSpec,), "a tensor")
    if isinstance(value, OptionalTensorList):
        return _kind_fault(method, (i for i in value.items if i != -1), (TensorSpec, type(None)), "a tensor")
    return None


def _placement_fault(method: MethodSpec, tensor: TensorSpec) -> str | None:
    if tensor.placement is None:
        return None
    arena, offset = tensor.placement
    if not 1 <= arena < len(method.arena_sizes):
        return f"is placed in arena {arena}, but the arenas are 1 to {len(method.arena_sizes) - 1}"
    if offset < 0 or offset + tensor.nbytes > method.arena_sizes[arena]:
        size = method.arena_sizes[arena]
        return f"takes bytes {offset} to {offset + tensor.nbytes} of arena {arena}, which has {size} bytes"
    if offset % tensor.dtype.itemsize:
        return f"is a {tensor.dtype.name} tensor at the misaligned offset {offset}"
    return None


def _instruction_fault(method: MethodSpec, instruction: Instruction) -> str | None:
    if isinstance(instruction, OperatorCall):
        return _index_fault(method, instruction.args)
    if isinstance(instruction, Move):
        return _index_fault(method, instruction)
    if isinstance(instruction, Free):
        return _kind_fault(method, instruction, (TensorSpec,), "a tensor")
    if isinstance(instruction, JumpFalse):
        if not 0 <= instruction.destination <= len(method.instructions):
            return f"jumps to {instruction.destination}, but there are {len(method.instructions)} instructions"
        return _index_fault(method, [instruction.condition])
    return None
