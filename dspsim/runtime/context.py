"""What an operator is handed: the target, its checks, and the way to ask for kernel calls."""

from collections.abc import Callable, Collection, Mapping, Sequence
from math import prod
from typing import Any, NamedTuple, NoReturn

from dspsim.errors import DefectError, Error, ErrorCode
from dspsim.kernels.engine.layouts import with_layout_copies
from dspsim.kernels.kernel import Call, Kernel
from dspsim.kernels.maths.library import MathsLibrary
from dspsim.kernels.operand import Operand
from dspsim.kernels.quantize.requantization import Requantizing
from dspsim.program import dim_order
from dspsim.program.dtypes import FLOAT32, Array, DType, describe
from dspsim.runtime.tensor import Tensor, resize_tensor
from dspsim.targets.target import FMA, HOST_LIBM, LIBRARY_TRAITS, NEWLIB, NEWLIB_FMA, Label, Target

_LIBRARIES = {NEWLIB: MathsLibrary.NEWLIB, NEWLIB_FMA: MathsLibrary.NEWLIB_FMA, HOST_LIBM: MathsLibrary.HOST}


class Oddity(NamedTuple):
    """Something odd but defined that an instruction does, for `dspsim check`."""

    rule: str
    message: str


class KernelRuntimeContext:
    """One instruction's context. Where upstream's records a failure for the runtime to find, this one raises."""

    def __init__(
        self, target: Target, label: Label, instruction: int = 0, reader: Callable[[Operand], Array] = Operand.array
    ) -> None:
        self.target = target
        self.label = label  # an operator may change it, where its arguments decide which code a device runs
        self.note = ""  # set with the label: it then says more than the operator's note
        self.operator = ""  # its name; this and the arguments are set when it is prepared
        self.arguments: Mapping[str, Any] = {}
        self.calls: list[Call] = []
        self.oddities: list[Oddity] = []
        self.passed_defects: Collection[str] = ()  # if any, it is prepared only to find what others it meets
        self.stands_in = False  # set when the operator is prepared: see Operator
        self.changed_by: set[str] = set()  # the build traits that the operator asked about: no others change this call
        self.libm = False  # a function that dspsim has only in float32 was taken from the host's C library
        self._instructions = (instruction,)
        self._reader = reader

    def fail(self, cause: str, code: ErrorCode = ErrorCode.InvalidArgument, rule: str = "refused") -> NoReturn:
        raise Error(code, cause, rule)

    def fail_dim_order(self, cause: str) -> NoReturn:
        self.fail(cause, rule="refused-dim-order")

    def check(self, condition: object, cause: str) -> None:
        if not condition:
            self.fail(cause)

    def meet_defect(self, rule: str, cause: str, code: ErrorCode = ErrorCode.InvalidArgument) -> None:
        """For a defect that the operator's own kernel has on every core. Past it, compute what was meant."""
        if not self.stands_in and rule not in self.passed_defects:
            raise DefectError(code, cause, rule)

    def note_oddity(self, rule: str, message: str) -> None:
        self.oddities.append(Oddity(rule, message))

    def fuses(self, dtype: DType) -> bool:
        """Whether this build adds a product of this type without rounding it first. A DSP can only for float32."""
        if dtype != FLOAT32:
            return False
        self.changed_by.add(FMA)
        return FMA in self.target.build_traits

    def maths_library(self, dtype: DType) -> MathsLibrary:
        """Whose `exp` and the like this build calls, for an argument of this type."""
        if dtype != FLOAT32:
            self.libm, self.label = True, Label.APPROXIMATE
            return MathsLibrary.HOST
        self.changed_by |= LIBRARY_TRAITS
        return next((_LIBRARIES[name] for name in self.target.build_traits & LIBRARY_TRAITS), MathsLibrary.GLIBC)

    def name(self, tensor: Tensor) -> str:
        """The argument that holds this tensor, for messages."""
        for name, value in self.arguments.items():
            if value is tensor:
                return name
            if isinstance(value, list) and tensor in value:
                return f"{name}[{value.index(tensor)}]"
        return "a tensor"

    def check_dtype(self, tensor: Tensor, allowed: Collection[DType]) -> None:
        if tensor.declared and tensor.dtype not in allowed:
            names = " or ".join(dtype.name for dtype in allowed)
            self.fail(f"{self.name(tensor)} must be {names}, found {tensor.dtype.name}")

    def check_rank(self, tensor: Tensor, *allowed: int) -> None:
        if tensor.declared and tensor.rank not in allowed:
            self.fail(f"{self.name(tensor)} must have rank {' or '.join(map(str, allowed))}, found {tensor}")

    def check_same_dim_order(self, *tensors: Tensor) -> None:
        """An undeclared output takes the first tensor's dim order."""
        declared = [tensor for tensor in tensors if tensor.declared]
        if not dim_order.are_same([tensor.dim_order for tensor in declared]):
            found = ", ".join(f"{self.name(tensor)} {list(tensor.dim_order)}" for tensor in declared)
            self.fail_dim_order(f"the dim orders must be all contiguous or all channels-last, found {found}")
        for tensor in tensors:
            if declared and not tensor.declared:
                tensor.dim_order = declared[0].dim_order

    def check_default_dim_order(self, tensor: Tensor) -> None:
        if not dim_order.is_contiguous(tensor.dim_order):
            self.fail_dim_order(f"{self.name(tensor)} must have the default dim order, found {list(tensor.dim_order)}")

    def check_default_or_channels_last(self, tensor: Tensor) -> None:
        if not (dim_order.is_contiguous(tensor.dim_order) or dim_order.is_channels_last(tensor.dim_order)):
            found = list(tensor.dim_order)
            self.fail_dim_order(
                f"{self.name(tensor)} must have the default or the channels-last dim order, found {found}"
            )

    def resize(self, out: Tensor, shape: Sequence[int], natural_dtype: DType) -> None:
        """`resize_tensor` as portable kernels call it. Only an undeclared output takes `natural_dtype`."""
        if not out.declared:
            return out.declare(natural_dtype, tuple(shape))
        if tuple(shape) != out.shape:  # no argument may change its shape after the operator has checked it
            uses = sum(v.count(out) if type(v) is list else v is out for v in self.arguments.values())
            self.check(uses < 2, f"{self.name(out)} is passed twice, so it cannot be resized")
        try:
            resize_tensor(out, shape)
        except Error as error:
            self.fail(f"{self.name(out)}: {error.message}")

    def expect(self, out: Tensor, shape: Sequence[int], dtype: DType) -> Operand:
        """For Cadence's kernels, which never resize: checks that `out` fits, and gives its memory in `shape`."""
        shape = tuple(shape)
        if not out.declared:
            out.declare(dtype, shape)
        if out.dtype != dtype or out.size != prod(shape):
            advice = "; Cadence kernels do not resize their outputs" if out.dynamism and out.dtype == dtype else ""
            self.fail(f"{self.name(out)} must be {describe(dtype, shape)}, found {out}{advice}")
        return out.raw.reshape(shape)

    def read(self, operand: Operand) -> Array:
        """The values now, for a shape or a parameter. Unless they are constant this ends a segment, which is slow.

        The operator may be called again from its start once the values are there.
        """
        return self._reader(operand)

    def emit(self, kernel: Kernel, inputs: Sequence[Operand], outputs: Sequence[Operand]) -> None:
        """Asks for a kernel call. Operands in a layout that the kernel does not take are copied on the way."""
        # Every operator that rounds `value * scale + zero_point` shares that expression, so it is fused here for all.
        if isinstance(kernel, Requantizing) and kernel.adds_zero_point_to_product and self.fuses(FLOAT32):
            kernel = kernel.with_fused_zero_point()
        self.calls += with_layout_copies(Call(kernel, tuple(inputs), tuple(outputs), self._instructions))
