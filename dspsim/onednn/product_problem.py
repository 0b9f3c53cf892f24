"""What the matmul and brgemm drivers share: two operands, a bias and attributes."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from functools import partial

import numpy as np

from dspsim.errors import invalid
from dspsim.onednn.attributes import (
    COMMON,
    PER_DIM_1,
    PER_OC,
    POLICY_MASKS,
    channel_scales,
    find,
    masked,
    overall_gain,
    zero_point_table,
)
from dspsim.onednn.post_ops import SUM
from dspsim.onednn.problem import Problem, roles_of
from dspsim.onednn.references import Chain
from dspsim.onednn.roles import Role, numpy_type, with_physical_dst
from dspsim.onednn.sums import saturation_error
from dspsim.onednn.values import UNDEFINED, data_type, dimensions, print_dimensions, quoted, unsupported
from dspsim.program.dtypes import FLOAT32, INT32, Array
from dspsim.program.records import Shape

ALL_F32 = ("f32", "f32", "f32")


def data_types(text: str) -> tuple[str, ...]:
    types = tuple(map(data_type, text.split(":")))
    if len(types) not in (1, 3):
        raise invalid(f"expected one data type or SRC:WEI:DST, found {quoted(text)}")
    return types * (3 // len(types))


def operand_shapes(text: str) -> tuple[Shape, ...]:
    """Those of src and wei, and of dst if it is written."""
    shapes = tuple(map(dimensions, text.split(":")))
    if len(shapes) not in (2, 3):
        raise invalid("expected the dimensions of src and wei, as in 3x22:22x6")
    dst = product_shape(*shapes[:2])
    if shapes[2:] not in ((), (dst,)):
        raise invalid(f"dst is {print_dimensions(shapes[2])}, but src and wei give {print_dimensions(dst)}")
    return shapes


def product_shape(src: Shape, wei: Shape) -> Shape:
    if len(src) != len(wei) or len(src) < 2:
        cause = "they must have the same number of dimensions, at least two"
    elif src[-1] != wei[-2]:
        cause = f"K is {src[-1]} in src and {wei[-2]} in wei"
    elif any(a != b and 1 not in (a, b) for a, b in zip(src[:-2], wei[:-2], strict=True)):
        cause = "batch dimensions must be equal, or 1"
    else:
        return (*(b if a == 1 else a for a, b in zip(src[:-2], wei[:-2], strict=True)), src[-2], wei[-1])
    raise invalid(f"src {print_dimensions(src)} and wei {print_dimensions(wei)} do not agree: {cause}")


@dataclass(frozen=True, slots=True, kw_only=True, repr=False)
class ProductProblem(Problem):
    _shapes: tuple[Shape, ...]
    _types: tuple[str, ...]
    _bias_type: str

    def _descriptor(self) -> str:
        return ":".join(map(print_dimensions, self._shapes))

    def _scale_roles(self) -> dict[str, Role]:
        roles = {}
        for argument, policy, value, _ in self._scales:
            if policy == COMMON:
                roles[argument + "_scales"] = Role(FLOAT32, (1,), table=partial(np.full, 1, value, FLOAT32))
            elif (argument, policy) == ("wei", PER_OC):
                n = self._shapes[1][-1]
                roles["wei_scales"] = Role(FLOAT32, (n,), table=partial(channel_scales, value, n))
            else:
                raise unsupported(f"scale {argument}:{policy} is not supported: only common, and for wei per_oc")
        return roles

    def _zero_point_roles(self) -> dict[str, Role]:
        roles = {}
        for argument, policy, value, _ in self._zero_points:
            if policy != COMMON and (policy != PER_DIM_1 or argument == "wei"):
                raise unsupported(
                    f"zero point {argument}:{policy} is not supported: only common, and for src and dst per_dim_1"
                )
            k, n = self._shapes[1][-2:]
            count = 1 if policy == COMMON else n if argument == "dst" else k
            roles[argument + "_zp"] = Role(INT32, (count,), table=partial(zero_point_table, value, count))
        return roles

    def _epilogue_roles(self, dst: Role, bias_mask: int) -> dict[str, Role]:
        roles = {}
        if self._bias_type != UNDEFINED:
            roles["bias"] = Role(numpy_type(self._bias_type), masked(dst.shape, bias_mask))
        for index, op in enumerate(self._post_ops):
            if op.name == SUM:
                old = dst if op.dt == UNDEFINED else dst._replace(dtype=numpy_type(op.dt))
                if roles.setdefault("dst_in", old).dtype != old.dtype:
                    raise unsupported("all sum post-ops read the same old dst, so they must be of one type")
            elif op.has_operand:
                roles[f"po{index}"] = Role(numpy_type(op.dt), masked(dst.shape, POLICY_MASKS[op.policy]))
        return roles

    def _chain(self, arrays: dict[str, Array]) -> Chain:
        return [(op, arrays.get("dst_in" if op.name == SUM else f"po{i}")) for i, op in enumerate(self._post_ops)]

    def _compute(self, arrays: dict[str, Array], reference: str, rescale_factor: float) -> dict[str, Array]:
        return {"dst": self._product(arrays, reference, None)}

    @abstractmethod
    def _product(self, arrays: dict[str, Array], reference: str, sum_error: Array | None) -> Array: ...

    def _depth(self) -> int:
        """The number of products in each sum."""
        return self._shapes[0][-1]

    def _spread(self, role: str) -> tuple[float, float]:
        if role not in ("src", "wei"):
            return 0, 4 if role.startswith("po") else 32
        point = find(self._zero_points, role)
        centre = point.value if point else 0
        if self._types[2] not in ("s8", "u8", "f16"):
            return centre, 255 if self._types[role == "wei"] in ("s8", "u8") else 2
        # Uniform values within w of their zero points give sums that deviate by sqrt(depth) * w * w / 3.
        # This w makes that 50 once it is scaled.
        return centre, math.sqrt(3 * 50 / (overall_gain(self._scales) * math.sqrt(max(self._depth(), 1))))


def results_without_vnni(problem: ProductProblem, arrays: dict[str, Array], reference: str) -> dict[str, Array] | None:
    """The results for checked `arrays` if pairs of products saturate in 16 bits. None if no pair does."""
    error = saturation_error(arrays["src"], arrays["wei"], problem._shapes[0][-1])
    if error is None:
        return None
    with np.errstate(all="ignore"):
        dst = problem._product(arrays, reference, error)
    return with_physical_dst({"dst": dst}, roles_of(problem)[1]["dst"])
