"""A tensor as a kernel sees it, and `resize_tensor`."""

from collections.abc import Sequence
from math import prod

from dspsim import limits
from dspsim.errors import Error, ErrorCode
from dspsim.kernels.operand import Operand, Storage, contiguous_strides
from dspsim.program.dtypes import FLOAT32, DType, describe
from dspsim.program.records import Dynamism, Shape, TensorSpec
from dspsim.program.validate import layout_fault


class Tensor:
    """Changes as instructions are prepared. Kernel calls hold operands instead, which do not.

    An op sequence or `dspsim.call` may leave an output *undeclared*. It then takes the type, shape and memory
    that its operator asks for.
    """

    __slots__ = ("bound", "capacity", "declared", "dim_order", "dtype", "dynamism", "offset", "shape", "storage")

    def __init__(self, spec: TensorSpec, storage: Storage | None, offset: int = 0) -> None:
        self.dtype, self.shape, self.dim_order, self.dynamism = spec.dtype, spec.shape, spec.dim_order, spec.dynamism
        self.bound = spec.shape  # as declared, whatever it is resized to
        self.capacity = prod(spec.shape)
        self.storage = storage
        self.offset = offset
        self.declared = True

    @classmethod
    def undeclared(cls) -> "Tensor":
        tensor = cls(TensorSpec(FLOAT32, (), ()), None)
        tensor.declared = False
        return tensor

    def declare(self, dtype: DType, shape: Shape) -> None:
        """Keeps a dim order of the right rank, if a check has passed one on."""
        dim_order = self.dim_order if len(self.dim_order) == len(shape) else tuple(range(len(shape)))
        if fault := layout_fault(shape, dim_order):
            raise Error(ErrorCode.InvalidArgument, f"the result's {fault}")
        limits.ARENA_BYTES.check(prod(shape) * dtype.itemsize, "the result")
        self.dtype, self.shape, self.dim_order, self.capacity = dtype, shape, dim_order, prod(shape)
        self.bound = shape
        self.storage = Storage.allocated(self.nbytes)
        self.declared = True

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def nbytes(self) -> int:
        return prod(self.shape) * self.dtype.itemsize

    @property
    def raw(self) -> Operand:
        """The memory as row-major in the logical shape: what a kernel that ignores dim order works on."""
        if self.storage is None:
            raise Error(ErrorCode.InvalidProgram, f"the {self} tensor has no memory: it is unplanned or was freed")
        if self.offset + self.nbytes > self.storage.nbytes:
            raise Error(ErrorCode.InvalidProgram, f"the {self} tensor is larger than the one that it is a view of")
        return Operand(self.storage, self.offset, self.dtype, self.shape, contiguous_strides(self.shape))

    @property
    def view(self) -> Operand:
        """The logical tensor, with the strides of its dim order."""
        raw = self.raw
        if self.dim_order == tuple(range(len(self.shape))):
            return raw
        strides = dict(zip(self.dim_order, contiguous_strides([self.shape[d] for d in self.dim_order]), strict=True))
        return raw.strided(self.shape, tuple([strides[dim] for dim in range(len(self.shape))]))

    def __str__(self) -> str:
        return describe(self.dtype, self.shape)


def resize_tensor(tensor: Tensor, shape: Sequence[int]) -> None:
    """The rank is fixed. A static tensor accepts only its own shape, a dynamic one any whose element count fits."""
    shape = tuple(shape)
    if shape == tensor.shape:
        return
    if len(shape) != tensor.rank:
        cause = f"its rank is fixed at {tensor.rank}"
    elif tensor.dynamism == Dynamism.STATIC:
        cause = "its shape is static"
    elif prod(shape) > tensor.capacity:
        cause = f"it holds at most {tensor.capacity} elements, not {prod(shape)}"
    elif fault := layout_fault(shape, tensor.dim_order):
        cause = fault
    else:
        tensor.shape = shape
        return
    raise Error(ErrorCode.NotSupported, f"cannot resize {tensor} to {list(shape)}: {cause}")
