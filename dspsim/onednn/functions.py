"""The references as functions of arrays, for those who have no benchdnn descriptor."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from dspsim.errors import invalid, memory_errors_reported
from dspsim.onednn import references
from dspsim.onednn.layouts import tagged
from dspsim.onednn.post_ops import ELTWISE, SUM, PostOp, post_op_name
from dspsim.onednn.problem import REFERENCES, check_memory
from dspsim.onednn.product_problem import product_shape
from dspsim.onednn.references import Chain, Quantization
from dspsim.onednn.roles import Role, named_array, numpy_type, real_number
from dspsim.onednn.sums import are_bytes
from dspsim.onednn.values import MAX_RANK, NUMPY_NAMES, one_of, padded
from dspsim.program.dtypes import FLOAT32, FLOAT64, INT32, INT64, UINT16, Array, DType, dtype_named
from dspsim.program.records import Shape

PostOps = Sequence[str | tuple[Any, ...]]
_COMMON_TYPES = frozenset(np.dtype(name) for name in NUMPY_NAMES.values() if name != "bfloat16")
_READ_AS = {FLOAT64: "float32", INT64: "int32", UINT16: "bfloat16"}


def reorder(
    src: ArrayLike,
    dtype: DTypeLike,
    *,
    src_scale: ArrayLike | None = None,
    dst_scale: ArrayLike | None = None,
    src_zero_point: int | None = None,
    dst_zero_point: int | None = None,
    dst: ArrayLike | None = None,
    beta: float = 1.0,
    rescale_factor: float = 1.0,
    tag: str | None = None,
) -> Array:
    """Converts `src` to `dtype`, adding `beta` times an old `dst` if there is one. Scales broadcast against `src`.

    With a format `tag`, the result is the flat, padded buffer.
    """
    with _guarded():
        source, result_type = _tensor("src", src), _result_type(dtype)
        layout = None if tag is None else tagged(source.shape, str(tag))
        check_memory("reorder", source.size + Role(result_type, source.shape, layout).size)
        tables = _reorder_scales(source, src_scale, dst_scale)._replace(
            src_zp=_table("src_zero_point", src_zero_point, INT32),
            dst_zp=_table("dst_zero_point", dst_zero_point, INT32),
        )
        old = None if dst is None else _broadcastable("dst", named_array("dst", dst, result_type), source.shape)
        factors = real_number(beta, "beta"), real_number(rescale_factor, "rescale_factor")
        result = references.reorder(source, result_type, tables, old, *factors)
        return layout.pack(result) if layout else result


def compensation(
    src: ArrayLike,
    axes: int | Sequence[int],
    *,
    src_scale: ArrayLike | None = None,
    dst_scale: ArrayLike | None = None,
    rescale_factor: float = 1.0,
) -> Array:
    """The zero-point compensation of a reorder to s8, for each index of `axes`. The s8s8 one is 128 times this."""
    with _guarded():
        source = _tensor("src", src)
        check_memory("compensation", 2 * source.size)
        kept = named_array("axes", axes, INT64).reshape(-1).tolist()
        if not all(-source.ndim <= axis < source.ndim for axis in kept):
            raise invalid(f"axes: {kept} do not all lie within the {source.ndim} dimension(s) of src")
        tables, factor = _reorder_scales(source, src_scale, dst_scale), real_number(rescale_factor, "rescale_factor")
        return references.compensation(source, tables, sorted({axis % source.ndim for axis in kept}), factor)


def matmul(
    src: ArrayLike,
    wei: ArrayLike,
    bias: ArrayLike | None = None,
    *,
    dtype: DTypeLike | None = None,
    src_scale: float | None = None,
    wei_scale: ArrayLike | None = None,
    dst_scale: float | None = None,
    src_zero_point: ArrayLike | None = None,
    wei_zero_point: int | None = None,
    dst_zero_point: ArrayLike | None = None,
    post_ops: PostOps = (),
    reference: str = "ocl",
) -> Array:
    """[..., M, K] times [..., K, N]. Batch dimensions, `bias` and the operands of post-ops broadcast.

    `dtype` defaults to int32 for the bare product of 8-bit operands, and otherwise to float32. A post-op is a name,
    or a tuple such as `("clip", 0, 6)`, `("add", array)` or `("sum", old_dst, scale, zero_point)`.
    """
    with _guarded():
        left, right = _tensor("src", src), _tensor("wei", wei)
        if left.ndim != right.ndim and min(left.ndim, right.ndim) >= 2:
            left, right = left[(None,) * (right.ndim - left.ndim)], right[(None,) * (left.ndim - right.ndim)]
        shape = product_shape(left.shape, right.shape)
        check_memory("matmul", left.size + right.size + Role(FLOAT32, shape).size)
        tables = _tables(right, src_scale, wei_scale, dst_scale, src_zero_point, wei_zero_point, dst_zero_point)
        addend, chain = _operand("bias", bias, shape), _chain(post_ops, shape)
        is_bare = are_bytes(left, right) and addend is None and not chain and not tables.has_scales
        result_type = (INT32 if is_bare else FLOAT32) if dtype is None else _result_type(dtype)
        one_of(str(reference), REFERENCES, "reference")
        return references.matmul(left, right, addend, result_type, tables, chain, reference)


def brgemm(
    src: ArrayLike,
    wei: ArrayLike,
    bias: ArrayLike | None = None,
    *,
    dtype: DTypeLike = "f32",
    alpha: float = 1.0,
    beta: float = 0.0,
    acc: ArrayLike | None = None,
    src_scale: float | None = None,
    wei_scale: ArrayLike | None = None,
    dst_scale: float | None = None,
    src_zero_point: ArrayLike | None = None,
    wei_zero_point: int | None = None,
    dst_zero_point: ArrayLike | None = None,
    post_ops: PostOps = (),
) -> Array:
    """`alpha` times the sum of the products of [batches, M, K] and [batches, K, N], plus `beta` times `acc`.

    One batch may be given as two matrices. The other arguments are those of `matmul`.
    """
    with _guarded():
        left, right = _tensor("src", src), _tensor("wei", wei)
        shape = product_shape(left.shape, right.shape)[-2:]
        if left.ndim > 3 or left.shape[:-2] != right.shape[:-2]:
            raise invalid(
                f"expected [batches, M, K] and [batches, K, N], found {list(left.shape)} and {list(right.shape)}"
            )
        check_memory("brgemm", left.size + right.size + Role(FLOAT32, shape).size)
        tables = _tables(right, src_scale, wei_scale, dst_scale, src_zero_point, wei_zero_point, dst_zero_point)
        if left.ndim == 3:
            depth = left.shape[0] * left.shape[2]
            left, right = left.transpose(1, 0, 2).reshape(shape[0], depth), right.reshape(depth, shape[1])
        alpha, beta = real_number(alpha, "alpha"), real_number(beta, "beta")
        if beta != 0 and acc is None:
            raise invalid(f"beta is {beta:g}, so acc is needed")
        carried = _operand("acc", acc, shape) if beta != 0 else None
        addend, chain = _operand("bias", bias, shape), _chain(post_ops, shape)
        return references.brgemm(left, right, addend, _result_type(dtype), tables, chain, alpha, beta, carried, False)


@contextmanager
def _guarded() -> Iterator[None]:
    with memory_errors_reported(), np.errstate(all="ignore"):
        yield


def _result_type(dtype: Any) -> DType:
    if isinstance(dtype, str) and dtype in NUMPY_NAMES:
        return numpy_type(dtype)
    try:
        name = dtype if isinstance(dtype, str) else np.dtype(dtype).name
    except (TypeError, ValueError):
        name = repr(dtype)
    return dtype_named(one_of(name, (*NUMPY_NAMES, *NUMPY_NAMES.values()), "data type"))


def _array(name: str, value: Any) -> Array:
    """In its own type, if oneDNN has that. NumPy's default types narrow, and uint16 is the bits of bfloat16."""
    if type(value) is np.ndarray and value.dtype in _COMMON_TYPES:
        return value
    try:
        found = np.asarray(value).dtype
    except (ValueError, TypeError) as error:
        raise invalid(f"{name}: expected an array: {error}") from None
    type_name = _READ_AS.get(found.newbyteorder("=") if found.kind in "iuf" else found, found.name)
    if type_name not in NUMPY_NAMES.values():
        raise invalid(f"{name}: expected one of {', '.join(NUMPY_NAMES.values())}, found {found.name}")
    return named_array(name, value, dtype_named(type_name))


def _tensor(name: str, value: Any) -> Array:
    array = _array(name, value)
    if not 1 <= array.ndim <= MAX_RANK:
        raise invalid(f"{name}: expected 1 to {MAX_RANK} dimensions, found {array.ndim}")
    return array


def _broadcastable(name: str, array: Array, shape: Shape) -> Array:
    if array.ndim > len(shape) or any(a not in (1, b) for a, b in zip(array.shape[::-1], shape[::-1], strict=False)):
        raise invalid(f"{name}: shape {list(array.shape)} does not broadcast to {list(shape)}")
    return np.atleast_1d(array)


def _operand(name: str, value: Any, shape: Shape) -> Array | None:
    return None if value is None else _broadcastable(name, _array(name, value), shape)


def _table(name: str, value: Any, dtype: DType, length: int = 1) -> Array | None:
    if value is None:
        return None
    table = named_array(name, value, dtype)
    if table.size not in (1, length) or (table.ndim > 1 and table.size not in table.shape):
        wanted = "one value" + (f", or {length}" if length != 1 else "")
        raise invalid(f"{name}: expected {wanted}, found shape {list(table.shape)}")
    return table.reshape(-1)


def _reorder_scales(src: Array, src_scale: Any, dst_scale: Any) -> Quantization:
    src_scales, dst_scales = (
        None if scale is None else _broadcastable(name, named_array(name, scale, FLOAT32), src.shape)
        for name, scale in (("src_scale", src_scale), ("dst_scale", dst_scale))
    )
    return Quantization(src_scales=src_scales, dst_scales=dst_scales)


def _tables(
    wei: Array, src_scale: Any, wei_scale: Any, dst_scale: Any, src_zero: Any, wei_zero: Any, dst_zero: Any
) -> Quantization:
    k, n = wei.shape[-2:]
    return Quantization(
        _table("src_scale", src_scale, FLOAT32),
        _table("wei_scale", wei_scale, FLOAT32, n),
        _table("dst_scale", dst_scale, FLOAT32),
        _table("src_zero_point", src_zero, INT32, k),
        _table("wei_zero_point", wei_zero, INT32),
        _table("dst_zero_point", dst_zero, INT32, n),
    )


def _chain(post_ops: Any, shape: Shape) -> Chain:
    if not isinstance(post_ops, list | tuple):
        raise invalid(f'post_ops must be a list, as in ["relu", ("add", array)]; found {type(post_ops).__name__}')
    chain = []
    for item in post_ops:
        given, *rest = item if isinstance(item, list | tuple) and item else [item]
        name, operand = post_op_name(str(given)), None
        if name not in ELTWISE:
            operand = _operand(f"post-op {name}", rest.pop(0) if rest else None, shape)
            if operand is None:
                raise invalid(f'post-op {name} needs an array, as in ("{name}", array)')
        defaults = [0.0, 0.0] if name in ELTWISE else [1.0, 0.0] if name == SUM else []
        if len(rest) > len(defaults):
            raise invalid(f"post-op {name} takes at most {len(defaults)} number(s), found {len(rest)}")
        numbers = padded([real_number(value, f"a parameter of post-op {name}") for value in rest], defaults)
        alpha, beta = numbers or (0.0, 0.0)
        chain.append((PostOp(name, alpha, beta), operand))
    return chain
