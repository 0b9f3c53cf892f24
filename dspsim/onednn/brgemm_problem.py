"""benchdnn's brgemm driver: a batch of matrix products, summed into one result."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from dspsim.errors import invalid
from dspsim.onednn import references
from dspsim.onednn.layouts import Strided
from dspsim.onednn.options import ATTRIBUTE_OPTIONS, FPMATH_OPTION, Globals, Option, Settings
from dspsim.onednn.problem import check_memory, choices, shared_fields
from dspsim.onednn.product_problem import ALL_F32, ProductProblem, data_types, operand_shapes
from dspsim.onednn.roles import Role, numpy_type
from dspsim.onednn.values import (
    INT32_MIN,
    UNDEFINED,
    decimal,
    fields,
    integer,
    one_of,
    optional_data_type,
    padded,
    terms,
)
from dspsim.program.dtypes import FLOAT32, INT32, Array
from dspsim.program.records import Shape

# A canonical line prints these options, so they are accepted, but only with these values.
_FIXED_TAGS = {"stag": "abx", "wtag": UNDEFINED, "dtag": "abx"}
_SKIP = "generate_skip_accumulation"
_KERNEL_ATTRIBUTES = (_SKIP, "postops_only", "use_interleave_stores", "use_uker", "wary_tail_read")


def _leading_dimensions(text: str) -> Shape:
    """0 stands for a dense matrix."""
    return tuple(integer(part or "0") for part in padded(fields(text, "LDA:LDB:LDD", 1, 3), [""] * 3)) if text else ()


def _kernel_attributes(text: str) -> dict[str, int]:
    attributes = {}
    for term in terms(text):
        key, value = fields(term, "KEY:VALUE", 2, 2)
        if not key.startswith("hint_"):
            one_of(key, (*_KERNEL_ATTRIBUTES, "hint_*"), "attribute")
        attributes[key] = integer(value, INT32_MIN)
    return attributes


def _checked_kernel_attributes(text: str) -> str:
    _kernel_attributes(text)
    return text


def _fixed_tag(tag: str) -> Option:
    return Option(lambda text: one_of(text, [tag], "brgemm tag"), tag)


@dataclass(frozen=True, slots=True, kw_only=True, repr=False)
class BrgemmProblem(ProductProblem):
    driver = "brgemm"
    _EXAMPLE = "16x32:32x16"
    _OPTIONS: ClassVar = {
        "dt": Option(data_types, "f32"),
        "bia_dt": Option(optional_data_type, UNDEFINED),
        "ld": Option(_leading_dimensions),
        "alpha": Option(decimal, "1"),
        "beta": Option(decimal, "0"),
        "bs": Option(lambda text: integer(text, 1), "1"),
        "brgemm-attr": Option(_checked_kernel_attributes),
        **ATTRIBUTE_OPTIONS,
        **FPMATH_OPTION,
        **{name: _fixed_tag(tag) for name, tag in _FIXED_TAGS.items()},
    }

    _leading: Shape
    _alpha: float
    _beta: float
    _batch_size: int
    _attributes: str

    def oscales(self) -> Array:
        roles = self._scale_roles()
        table = np.ones(1, FLOAT32)
        for role in (roles[name] for name in ("wei_scales", "src_scales") if name in roles):
            check_memory(self.driver, role.size)
            with np.errstate(all="ignore"):
                table = table * role.table() if role.table else table
        return table

    @classmethod
    def _combinations(cls, text: str, name: str, settings: Settings, global_options: Globals) -> Iterator[Self]:
        shapes = operand_shapes(text)
        if len(shapes[0]) != 2:
            raise invalid("a brgemm has two dimensions, MxK:KxN; --bs sets the number of batches")
        for chosen in choices(settings):
            yield cls(
                **shared_fields(chosen, name, global_options),
                _shapes=shapes,
                _types=chosen["dt"],
                _bias_type=chosen["bia_dt"],
                _leading=chosen["ld"],
                _alpha=chosen["alpha"],
                _beta=chosen["beta"],
                _batch_size=chosen["bs"],
                _attributes=chosen["brgemm-attr"],
            )

    def _printed_options(self) -> Iterable[tuple[str, object, bool]]:
        yield "dt", ":".join(self._types), self._types != ALL_F32
        for name, tag in _FIXED_TAGS.items():
            yield name, tag, False
        yield "ld", ":".join(str(length or "") for length in self._leading) or "::", bool(self._leading)
        yield "bia_dt", self._bias_type, self._bias_type != UNDEFINED
        yield "alpha", f"{self._alpha:g}", self._alpha != 1
        yield "beta", f"{self._beta:g}", self._beta != 0
        yield "bs", self._batch_size, self._batch_size != 1
        yield "brgemm-attr", self._attributes, bool(self._attributes)

    def _depth(self) -> int:
        return self._batch_size * self._shapes[0][1]

    def _skips_accumulation(self) -> bool:
        return bool(_kernel_attributes(self._attributes).get(_SKIP))

    def _roles(self) -> tuple[dict[str, Role], dict[str, Role]]:
        m, n, depth = self._shapes[0][0], self._shapes[1][1], self._depth()
        src, wei, dst = map(self._matrix, range(3), [(m, depth), (depth, n), (m, n)])
        inputs = {"src": src, "wei": wei}
        if self._beta != 0 or self._skips_accumulation():
            inputs["acc_in"] = Role(INT32 if wei.dtype.kind in "iu" else FLOAT32, dst.shape)
        inputs |= self._epilogue_roles(dst, bias_mask=0b10)
        return inputs | self._scale_roles() | self._zero_point_roles(), {"dst": dst}

    def _matrix(self, index: int, shape: Shape) -> Role:
        leading = self._leading[index] if self._leading else 0
        if 0 < leading < shape[1]:
            name = ("LDA", "LDB", "LDD")[index]
            raise invalid(f"--ld: {name} is {leading}, less than the {shape[1]} elements of a row")
        return Role(numpy_type(self._types[index]), shape, Strided(shape, (leading, 1)) if leading else None)

    def _product(self, arrays: dict[str, Array], reference: str, sum_error: Array | None) -> Array:
        return references.brgemm(
            arrays["src"],
            arrays["wei"],
            arrays.get("bias"),
            numpy_type(self._types[2]),
            references.Quantization.among(arrays),
            self._chain(arrays),
            self._alpha,
            self._beta,
            arrays.get("acc_in"),
            self._skips_accumulation(),
            sum_error,
        )
