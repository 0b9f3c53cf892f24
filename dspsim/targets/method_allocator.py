"""What ExecuTorch's `Method::load` takes from the method allocator, on a core with 32-bit pointers.

It follows runtime/executor/{method,tensor_parser_portable,tensor_parser_exec_aten}.cpp, request by request, since the
padding depends on their order. Xtensa and Arm align 64-bit numbers to 8 bytes.
"""

from typing import NamedTuple

from dspsim.program.records import (
    BoolList,
    DoubleList,
    IntList,
    MethodSpec,
    OperatorCall,
    OptionalTensorList,
    TensorList,
    TensorSpec,
    Value,
)
from dspsim.targets.target import Release

STOCK_POOL_BYTES = 18 * 1024  # in both of Cadence's runners

_POINTER, _INT64 = 4, 8
_SPAN = 8  # also an ArrayRef
_TENSOR_IMPL = 32
_TENSOR_META = 12
_BOXED_LIST = 12
_CHAIN = 16
_HEAP_ALLOCATOR = 28  # a PlatformMemoryAllocator


class _Runtime(NamedTuple):
    """The structures that differ between releases."""

    evalue: int = 16
    holds_lists: bool = False  # an EValue holds a list's or a string's header; otherwise it points to one
    optional_tensor: int = 8
    marks_set_inputs: bool = True
    resolves_in_temporary: bool = True  # what it needs to look a kernel up goes there, if there is such an allocator
    external_constant: int = 40
    alignment: int = 8  # of the lists of delegates and of external constants


_V1_0 = _Runtime(evalue=24, holds_lists=True, external_constant=20, alignment=4)
_SINCE = {
    (0, 5): _V1_0._replace(
        optional_tensor=12, external_constant=0, marks_set_inputs=False, resolves_in_temporary=False
    ),
    (1, 0): _V1_0,
    (1, 1): _Runtime(),
    (1, 6): _Runtime(external_constant=48),
}


class _BumpAllocator:
    def __init__(self) -> None:
        self.used = 0

    def take(self, nbytes: int, alignment: int = _POINTER) -> None:
        self.used += -self.used % alignment + nbytes


def method_allocator_bytes(spec: MethodSpec, release: Release, has_temporary: bool) -> int:
    """`has_temporary` says whether the firmware has a temporary allocator. The method has one chain and no delegate."""
    runtime = _SINCE[max(version for version in _SINCE if version <= release.version)]
    pool = _BumpAllocator()
    if not has_temporary:
        pool.take(_HEAP_ALLOCATOR)
    pool.take(runtime.evalue * len(spec.values), _INT64)
    if runtime.marks_set_inputs:
        pool.take(len(spec.inputs), 1)
    if external := sum(
        isinstance(value, TensorSpec) and value.external and not value.placement for value in spec.values
    ):
        pool.take(runtime.external_constant * external, runtime.alignment)
    for value in spec.values:
        _take_value(pool, value, runtime)
    pool.take(0, runtime.alignment)  # the empty list of delegates
    pool.take(_CHAIN + (_POINTER + _SPAN) * len(spec.instructions))  # a kernel and its arguments for each
    for call in spec.instructions:
        if isinstance(call, OperatorCall):
            pool.take(_POINTER * len(call.args))
            if not (has_temporary and runtime.resolves_in_temporary):
                arguments = [spec.values[index] for index in call.args]
                pool.take(_TENSOR_META * len(arguments))
                pool.take(sum(len(value.shape) for value in arguments if isinstance(value, TensorSpec)), 1)
    return pool.used


def _take_value(pool: _BumpAllocator, value: Value, runtime: _Runtime) -> None:
    header = 0
    if isinstance(value, TensorSpec):
        rank = len(value.shape)
        if value.dynamism:  # its sizes and dim order cannot stay in flash
            pool.take(4 * rank + rank)
        pool.take(4 * rank + _TENSOR_IMPL)  # with its strides
    elif isinstance(value, IntList):
        pool.take(_POINTER * len(value.items))
        pool.take(_INT64 * len(value.items), _INT64)
        header = _BOXED_LIST
    elif isinstance(value, TensorList | OptionalTensorList):
        item = _POINTER if isinstance(value, TensorList) else runtime.optional_tensor
        pool.take((_POINTER + item) * len(value.items))
        header = _BOXED_LIST
    elif isinstance(value, DoubleList | BoolList | str):
        header = _SPAN
    if header and not runtime.holds_lists:
        pool.take(header)
