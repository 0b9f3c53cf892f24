"""Matrix products that are not quantized. Each sum runs in ascending order, in the element type."""

from math import prod

from dspsim.kernels.gemm.plain_matmul import PlainMatmul
from dspsim.kernels.gemm.products import FloatProduct, IntegerProduct, as_product, zero_bias
from dspsim.kernels.operand import Operand
from dspsim.kernels.precision import working_dtype
from dspsim.ops.common.moves import converted, store
from dspsim.ops.common.promotion import NUMBERS, check_type
from dspsim.ops.common.releases import label_unknown_formula
from dspsim.ops.common.terms import Term
from dspsim.ops.portable._traits import portable_file
from dspsim.ops.registry import op
from dspsim.program.dtypes import FLOAT32, INT32
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.schema import Scalar
from dspsim.runtime.tensor import Tensor
from dspsim.runtime.traits import Family, Layout, Roles, Traits
from dspsim.targets.target import Label

_MATMUL = Traits(Family.MATMUL, Layout.FEATURES_LAST, Roles(input="self", other="mat2"))
_ADDMM = _MATMUL.with_roles(input="mat1", bias="self")
_LINEAR = Traits(Family.LINEAR, Layout.FEATURES_LAST, Roles(input="input", weight="weight", bias="bias"))


def _multiply(ctx: KernelRuntimeContext, a: Operand, b: Operand, out: Operand, bias: Operand | None = None) -> None:
    """[M, K] times [K, N], or a batch of such products. The sums start at the bias [N], or at 0."""
    dtype = out.dtype
    if len(out.shape) == 2:
        a, b, out = a.unsqueeze(0), b.unsqueeze(0), out.unsqueeze(0)
    on_gemm = dtype.kind in "iu" and dtype.itemsize <= 2
    working = INT32 if on_gemm else working_dtype(dtype)
    start = zero_bias(working, out.shape[2]) if bias is None else converted(ctx, bias, working)
    sums = out if working == dtype else Operand.temporary(working, out.shape)
    if on_gemm or dtype == FLOAT32:
        kernel = IntegerProduct(None, 0, 0) if on_gemm else FloatProduct(fused=ctx.fuses(dtype))
        ctx.emit(kernel, *as_product(a, b.permute([0, 2, 1]), start, sums))
    else:
        ctx.emit(PlainMatmul(dtype), [converted(ctx, a, working), converted(ctx, b, working), start], [sums])
    if sums is not out:
        store(ctx, sums, out)


def _check_factors(ctx: KernelRuntimeContext, a: Tensor, b: Tensor, out: Tensor, rank: int) -> tuple[int, ...]:
    """Returns the product's shape."""
    for tensor in (a, b, out):
        ctx.check_rank(tensor, rank)
    for tensor in (b, out):
        ctx.check_dtype(tensor, [a.dtype])
    if a.shape[:-2] != b.shape[:-2] or a.shape[-1] != b.shape[-2]:
        ctx.fail(f"{ctx.name(a)}, {a}, cannot be multiplied by {ctx.name(b)}, {b}")
    return (*a.shape[:-1], b.shape[-1])


@op("aten::bmm.out", traits=_MATMUL, upstream=portable_file("op_bmm.cpp"), contracts=True)
def bmm(ctx: KernelRuntimeContext, self: Tensor, mat2: Tensor, *, out: Tensor) -> None:
    shape = _check_factors(ctx, self, mat2, out, 3)
    ctx.check_same_dim_order(self, mat2, out)
    ctx.check_default_dim_order(self)
    ctx.resize(out, shape, self.dtype)
    check_type(ctx, self, NUMBERS)
    _multiply(ctx, self.raw, mat2.raw, out.raw)


@op("aten::mm.out", traits=_MATMUL, upstream=portable_file("op_mm.cpp"), contracts=True)
def mm(ctx: KernelRuntimeContext, self: Tensor, mat2: Tensor, *, out: Tensor) -> None:
    ctx.resize(out, _check_factors(ctx, self, mat2, out, 2), self.dtype)
    ctx.check_same_dim_order(self, mat2, out)
    check_type(ctx, self, NUMBERS)
    _multiply(ctx, self.raw, mat2.raw, out.raw)


@op("aten::addmm.out", traits=_ADDMM, upstream=portable_file("op_addmm.cpp"), contracts=True)
def addmm(
    ctx: KernelRuntimeContext,
    self: Tensor,
    mat1: Tensor,
    mat2: Tensor,
    beta: Scalar = 1,
    alpha: Scalar = 1,
    *,
    out: Tensor,
) -> None:
    shape = _check_factors(ctx, mat1, mat2, out, 2)
    ctx.check_dtype(self, [mat1.dtype])
    ctx.resize(out, shape, self.dtype)
    fits = self.rank <= 2 and all(size in (1, full) for size, full in zip(self.shape[::-1], shape[::-1], strict=False))
    ctx.check(fits, f"self, {self}, does not broadcast to the product, {out}")
    ctx.check_same_dim_order(self, mat1, mat2, out)
    check_type(ctx, self, NUMBERS)
    label_unknown_formula(ctx, self)
    product = Operand.temporary(self.dtype, shape)
    _multiply(ctx, mat1.raw, mat2.raw, product)
    offsets = Term(self.raw) if beta == 1 else Term(self.raw) * beta
    (Term(product) + offsets if alpha == 1 else offsets.plus_product(ctx, Term(product), alpha)).store(ctx, out.raw)


def _linear(ctx: KernelRuntimeContext, input: Tensor, weight: Tensor, bias: Operand | None, out: Operand) -> None:
    (columns, depth), rows = weight.shape, prod(input.shape[:-1])
    _multiply(ctx, input.raw.reshape((rows, depth)), weight.raw.permute([1, 0]), out.reshape((rows, columns)), bias)


def _linear_shape(ctx: KernelRuntimeContext, input: Tensor, weight: Tensor, bias: Tensor | None) -> tuple[int, ...]:
    ctx.check_rank(weight, 2)
    ctx.check(
        input.shape[-1:] == weight.shape[1:], f"the last dimensions of input, {input}, and weight, {weight}, differ"
    )
    for tensor in (weight, bias or weight):
        ctx.check_dtype(tensor, [input.dtype])
    return (*input.shape[:-1], weight.shape[0])


@op(
    "cadence::fully_connected.out",
    traits=_LINEAR,
    upstream="backends/cadence/generic/operators/op_fully_connected.cpp",
    contracts=True,
)
def fully_connected(
    ctx: KernelRuntimeContext, input: Tensor, weight: Tensor, bias: Tensor | None = None, *, out: Tensor
) -> None:
    ctx.check_dtype(input, [FLOAT32])
    shape = _linear_shape(ctx, input, weight, bias)
    ctx.check(bias is None or bias.size >= shape[-1], f"bias must have {shape[-1]} element(s), found {bias}")
    start = None if bias is None else bias.raw.strided(shape[-1:], (1,))
    _linear(ctx, input, weight, start, ctx.expect(out, shape, FLOAT32))


@op(
    "aten::linear.out",
    traits=_LINEAR,
    upstream="kernels/optimized/cpu/op_linear.cpp",
    label=Label.APPROXIMATE,
    contracts=True,
)
def linear(
    ctx: KernelRuntimeContext, input: Tensor, weight: Tensor, bias: Tensor | None = None, *, out: Tensor
) -> None:
    """Sums in the order of `fully_connected`, so the bits are approximate.

    Upstream has only an optimized kernel, whose order of summation depends on its BLAS library.
    """
    shape = _linear_shape(ctx, input, weight, bias)
    ctx.check(
        bias is None or bias.shape in ((1,), shape[-1:]), f"bias must have 1 or {shape[-1]} elements, found {bias}"
    )
    ctx.check_dtype(out, [input.dtype])
    ctx.resize(out, shape, input.dtype)
    check_type(ctx, input, NUMBERS)
    _linear(ctx, input, weight, None if bias is None else bias.raw.broadcast_to(shape[-1:]), out.raw)
