"""Calls a user's function on arrays of its own, so that nothing which it writes or keeps can harm a method."""

import operator
import traceback
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from typing import Any

import numpy as np

from dspsim.errors import invalid
from dspsim.kernels.operand import Operand, aligned_zeros
from dspsim.ops.user.schemas import Function, keywords_of
from dspsim.program.dtypes import UINT8, Array
from dspsim.program.records import Shape
from dspsim.runtime.locks import USER_CODE
from dspsim.runtime.operator import tensors_in
from dspsim.runtime.schema import Schema
from dspsim.runtime.tensor import Tensor

# What an output holds before the call: a NaN as float32 or float64. On a device it holds stale bytes.
_UNWRITTEN = b"\xd2\xc3\xa5\xff\xd3\xc4\xf6\xff"
_TELLING_BYTES = 4  # a smaller result could equal that filling by chance


class KernelCall:
    """One instruction's call. `inputs` and `outputs` are the tensors' bytes, which the optimiser cannot rearrange."""

    def __init__(self, function: Function, schema: Schema, arguments: Mapping[str, Any]) -> None:
        self._function, self._parameters = function, schema.parameters
        self._keywords = keywords_of(function, len(schema.parameters))
        self._arguments = [_mapped(copy, arguments[p.name]) for p in schema.parameters]  # later calls resize them
        read = tensors_in(arguments[p.name] for p in schema.parameters if not p.is_output)
        written = tensors_in(arguments[p.name] for p in schema.parameters if p.is_result)
        self.inputs = [_bytes_of(tensor) for tensor in read]
        self.outputs = [_bytes_of(tensor) for tensor in written] or [Operand.temporary(UINT8, (0,))]

    def compute(self, inputs: Sequence[Array]) -> list[Array]:
        sources, results = iter(inputs), list[Array]()
        blank: list[tuple[str, Array]] = []
        values = []
        for parameter, argument in zip(self._parameters, self._arguments, strict=True):
            arrays = []
            for tensor in tensors_in([argument]):
                memory = _unwritten(tensor.nbytes) if parameter.is_output else _aligned_copy(next(sources))
                memory.flags.writeable = parameter.is_result
                arrays.append(_logical(tensor, memory))
                if parameter.is_result:
                    results.append(memory)
                if parameter.is_output:
                    blank.append((parameter.name, memory))
            values.append(_mapped(lambda _, arrays=arrays: arrays.pop(0), argument))
        split = len(values) - len(self._keywords)
        with user_code("your kernel"):
            returned = self._function(*values[:split], **dict(zip(self._keywords, values[split:], strict=True)))
        if len(blank) == len(results):  # one that changes an input may have a mere placeholder for an output
            _check_written(blank, returned)
        return results or [aligned_zeros(0)]


def _check_written(outputs: list[tuple[str, Array]], returned: object) -> None:
    returns_arrays = isinstance(returned, np.ndarray | np.generic | list | tuple)
    for name, memory in outputs:
        if memory.size and _is_unwritten(memory):
            advice = f"write it in place, as in `{name}[...] = result`"
            if returns_arrays and not (isinstance(returned, np.ndarray) and np.may_share_memory(returned, memory)):
                raise invalid(f"your kernel returned its result and left {name} unwritten; {advice}")
            if memory.size >= _TELLING_BYTES:
                raise invalid(f"your kernel left {name} unwritten; {advice}")


def output_shapes(function: Function, inputs: list[Any], count: int) -> list[Shape]:
    """Asks a kernel's `output_shapes`, which gets a shape in the place of each tensor."""
    with user_code("your kernel's output_shapes"):
        returned = function(*(_mapped(lambda tensor: tensor.shape, value) for value in inputs))
    try:
        shapes = [tuple(map(operator.index, shape)) for shape in returned]
    except TypeError:
        shapes = []
    if len(shapes) != count:
        raise invalid(f"your kernel's output_shapes must return a list of {count} shape(s), found {returned!r:.80}")
    return shapes


@contextmanager
def user_code(what: str) -> Iterator[None]:
    """Any exception but Ctrl-C becomes an `Error`. So does `sys.exit`, whose status could pass for a match."""
    try:
        with USER_CODE.running():
            yield
    except KeyboardInterrupt:
        raise
    except BaseException as exception:
        raise invalid(f"{what} raised {_described(exception)}") from exception


def _described(exception: BaseException) -> str:
    """With the innermost line in the file of the function that was called."""
    text = f"{type(exception).__name__}: {str(exception)[:1000]}".removesuffix(": ")
    frames = [
        (frame.f_code.co_filename, line)
        for frame, line in traceback.walk_tb(exception.__traceback__)
        if not str(frame.f_globals.get("__name__")).startswith("dspsim.")
    ]
    lines = [line for file, line in frames if file == frames[0][0]]
    return f"{text} ({frames[0][0]}, line {lines[-1]})" if lines else text


def _mapped(change: Function, value: Any) -> Any:
    """An argument with each of its tensors changed."""
    if isinstance(value, list):
        return [_mapped(change, item) for item in value]
    return change(value) if isinstance(value, Tensor) else value


def _bytes_of(tensor: Tensor) -> Operand:
    return Operand.dense(tensor.raw.storage, tensor.offset, UINT8, (tensor.nbytes,))


def _aligned_copy(source: Array) -> Array:
    memory = aligned_zeros(source.size)
    memory[:] = source
    return memory


def _unwritten(nbytes: int) -> Array:
    memory = aligned_zeros(-(-nbytes // 8) * 8)
    memory.view(np.uint64).fill(int.from_bytes(_UNWRITTEN, "little"))
    return memory[:nbytes]


def _is_unwritten(memory: Array) -> bool:
    return _UNWRITTEN.startswith(memory[:8].tobytes()) and np.array_equal(memory, _unwritten(memory.size))


def _logical(tensor: Tensor, memory: Array) -> Array:
    """In the tensor's shape, with the strides that it has on a device."""
    stored = memory.view(tensor.dtype).reshape([tensor.shape[dim] for dim in tensor.dim_order])
    return stored.transpose([tensor.dim_order.index(dim) for dim in range(tensor.rank)])
