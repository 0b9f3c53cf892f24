"""An operator, and the preparing of one call to it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import prod
from typing import Any, TypeVar

import numpy as np

from dspsim import limits
from dspsim.errors import Error, ErrorCode
from dspsim.program.dtypes import COMPLEX64
from dspsim.program.records import MethodSpec, OperatorCall
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.schema import REQUIRED, Parameter, Schema, schema_of
from dspsim.runtime.tensor import Tensor
from dspsim.runtime.traits import Traits
from dspsim.targets.target import FMA, LIBRARY_TRAITS, Label

Item = TypeVar("Item")

# Runs in the place of an operator's function. It gets the operator, to call `function` if it builds on that.
Override = Callable[[KernelRuntimeContext, "Operator", dict[str, Any]], Any]


@dataclass(eq=False, repr=False)
class Operator:
    name: str  # with its namespace and overload, as in "aten::bmm.out"
    function: Callable[..., Any]
    traits: Traits = field(default_factory=Traits)
    boxed: bool = False  # see `schema_of`
    fixed: Mapping[str, Any] = field(default_factory=dict)  # arguments that this overload supplies itself
    primitive: bool = False  # its instructions do not end with a copy of the return value
    mutates: str | None = None  # the input that it writes to
    inserted: str = ""  # an optional argument that a release put before others, and so the first that a program lacks
    earlier: Callable[..., Any] | None = None  # for the schema of older releases, which has another number of arguments
    libm: bool = False  # its bits depend on the host's C library, even in float32
    maths: bool = False  # it calls the maths functions that dspsim has its own of: see `ctx.maths_library`
    contracts: bool = False  # a compiler may fuse a multiplication and an addition in it: see `ctx.fuses`
    label: Label = Label.RECORDED
    override: Override | None = None
    registered: bool = True  # by the target's stock build
    stands_in: bool = False  # it runs in the place of a call with a known defect, and so goes past any of its own
    note: str = ""  # a few words on which code the target runs for it

    @property
    def namespace(self) -> str:
        return self.name.partition("::")[0]

    @property
    def short_name(self) -> str:
        """For display only: without its namespace and overload, as in "bmm"."""
        return self.name.rpartition("::")[2].partition(".")[0]

    @property
    def changed_by(self) -> frozenset[str]:
        """The build traits that can change its bits. Those for one call are in its context."""
        return frozenset([*(LIBRARY_TRAITS if self.maths else ()), *([FMA] if self.contracts else ())])

    @cached_property
    def schema(self) -> Schema:
        return schema_of(self.function, self.boxed, self.fixed, self.mutates)

    @cached_property
    def earlier_form(self) -> "Operator | None":
        """No recording has that schema, so it is at best `modelled`."""
        if self.earlier is None:
            return None
        label = Label.MODELLED if self.label == Label.RECORDED else self.label
        return replace(self, function=self.earlier, earlier=None, label=label)

    @cached_property
    def as_stand_in(self) -> "Operator":
        """It is kept, since a new copy would read its schema again."""
        return replace(self, stands_in=True)

    def form_for(self, args: Sequence[object]) -> "Operator":
        """Itself, or its earlier form if an instruction's arguments and return value number as many as that one's."""
        earlier = self.earlier_form
        return earlier if earlier and len(args) == len(earlier.schema.parameters) + 1 else self

    def name_arguments(self, args: Sequence[Item]) -> dict[str, Item]:
        """Names an instruction's arguments. A program from an older compiler may lack the last optional ones."""
        if (form := self.form_for(args)) is not self:
            return form.name_arguments(args)
        parameters = list(self.schema.parameters)
        extra = int(self.schema.returns_scalar or not self.primitive)
        droppable = [p for p in parameters if not p.is_output and p.default is not REQUIRED]
        droppable.sort(key=lambda p: p.name == self.inserted)
        while len(parameters) + extra > len(args) and droppable:
            parameters.remove(droppable.pop())
        if len(parameters) + extra != len(args):
            expected = len(self.schema.parameters) + extra
            raise Error(ErrorCode.InvalidProgram, f"expected {expected} arguments, found {len(args)}")
        return {parameter.name: arg for parameter, arg in zip(parameters, args, strict=False)}

    @cached_property
    def result_names(self) -> list[str]:
        return [parameter.name for parameter in self.schema.parameters if parameter.is_result]

    def result_indices(self, spec: MethodSpec, call: OperatorCall) -> list[int]:
        """The values that an instruction writes, in the order in which `prepare` returns them."""
        named = self.name_arguments(call.args)  # refuses a wrong number of arguments
        if self.schema.returns_scalar:
            return [call.args[-1]]
        return [index for name in self.result_names for index in spec.tensors_of(named[name])]

    def prepare(self, ctx: KernelRuntimeContext, given: Mapping[str, Any]) -> list[Any]:
        """Checks and sizes, and leaves the kernel calls in `ctx`. Returns the outputs: tensors, or one scalar."""
        parameters = self.schema.parameters
        arguments = {p.name: p.accept(given[p.name]) if p.name in given else p.default for p in parameters}
        ctx.operator, ctx.arguments, ctx.stands_in = self.name, arguments, self.stands_in
        _check_empty_tensors(ctx)
        if not self.traits.takes_complex:
            _refuse_complex_tensors(ctx)
        unboxed = {p.name: _unbox(ctx, p, arguments[p.name]) for p in parameters if p.boxed is not None}
        complete = {**arguments, **unboxed, **self.fixed}
        with np.errstate(all="ignore"):  # parameters are computed as C would, with infinities and NaNs
            result = self.override(ctx, self, complete) if self.override else self.function(ctx, **complete)
        if self.schema.returns_scalar:
            return [result]
        outputs = tensors_in(arguments[p.name] for p in parameters if p.is_result)
        if any(output.storage.constant for call in ctx.calls for output in call.outputs):
            ctx.fail("its output is a constant", ErrorCode.InvalidProgram)
        inputs = tensors_in(arguments[p.name] for p in parameters if not p.is_result)
        _check_overlaps(ctx, inputs, outputs)
        return outputs


def tensors_in(values: Iterable[Any]) -> list[Tensor]:
    return [item for value in values for item in (value if type(value) is list else (value,)) if type(item) is Tensor]


def _check_empty_tensors(ctx: KernelRuntimeContext) -> None:
    """An empty tensor takes no memory, but operators make tables as long as its other dimensions."""
    for tensor in tensors_in(ctx.arguments.values()):
        if 0 in tensor.shape:
            span = prod(size or 1 for size in tensor.shape) * tensor.dtype.itemsize
            limits.ARENA_BYTES.check(span, f"{ctx.name(tensor)}, {tensor}, with its empty dimensions counted as 1")


def _refuse_complex_tensors(ctx: KernelRuntimeContext) -> None:
    for tensor in tensors_in(ctx.arguments.values()):
        if tensor.dtype == COMPLEX64:
            cause = f"{ctx.name(tensor)} is {tensor}, and dspsim does not model this operator on complex tensors"
            ctx.fail(f"{cause}; apply torch.view_as_real first", ErrorCode.NotSupported)


def _unbox(ctx: KernelRuntimeContext, parameter: Parameter, tensor: Tensor) -> Any:
    """Upstream reads the first bytes whatever the tensor's type."""
    dtype = parameter.boxed
    assert dtype is not None
    if tensor.nbytes < dtype.itemsize or tensor.offset % dtype.itemsize:
        ctx.fail(f"{parameter.name} must hold one {dtype.name}, found {tensor}")
    if tensor.dtype != dtype:
        ctx.note_oddity("reinterpreted-argument", f"the bytes of {parameter.name}, {tensor}, are read as {dtype.name}")
    return ctx.read(tensor.raw._replace(dtype=dtype, shape=(), strides=())).item()


def _check_overlaps(ctx: KernelRuntimeContext, inputs: list[Tensor], outputs: list[Tensor]) -> None:
    """Where an output overlaps an input or another output, the bits would depend on the order of a kernel's loops."""
    if not ctx.calls:
        return
    tensors = [(tensor, False) for tensor in dict.fromkeys(inputs)] + [(tensor, True) for tensor in outputs]
    open_ranges: list[tuple[Tensor, bool, int]] = []
    for tensor, is_output in sorted(tensors, key=lambda pair: (id(pair[0].storage), pair[0].offset)):
        if tensor.storage is None or tensor.storage.constant or not tensor.nbytes:
            continue
        open_ranges = [item for item in open_ranges if item[0].storage is tensor.storage and item[2] > tensor.offset]
        for other, other_is_output, _ in open_ranges:
            if (is_output and other_is_output) or (is_output != other_is_output and not _harmless(ctx, tensor, other)):
                if other is tensor and other_is_output:
                    ctx.fail(
                        f"{ctx.name(tensor)} is also another output, so the result is undefined",
                        ErrorCode.InvalidProgram,
                    )
                shared = min(tensor.offset + tensor.nbytes, other.offset + other.nbytes) - tensor.offset
                names = f"{ctx.name(other)} and {ctx.name(tensor)}"
                if other is tensor:
                    names = f"{ctx.name(tensor)} and the output, which are one tensor,"
                cause = f"{names} share {shared} bytes of memory, so the result is undefined"
                ctx.fail(cause, ErrorCode.InvalidProgram, "memory-overlap")
        open_ranges.append((tensor, is_output, tensor.offset + tensor.nbytes))


def _harmless(ctx: KernelRuntimeContext, first: Tensor, second: Tensor) -> bool:
    """True if no call reads the shared bytes, or if each element is replaced exactly where it is read."""
    shared = first.raw
    readers = [(call, operand) for call in ctx.calls for operand in call.inputs if operand.overlaps(shared)]
    readers = [(call, operand) for call, operand in readers if operand.overlaps(second.raw)]
    same_place = (first.offset, first.nbytes, first.size) == (second.offset, second.nbytes, second.size)
    return all(
        same_place and call.kernel.pointwise and operand.contiguous and operand.size == first.size
        for call, operand in readers
    )
