"""benchdnn's matmul driver."""

import itertools
import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from dspsim.errors import invalid
from dspsim.onednn import references
from dspsim.onednn.layouts import ANY, MemoryLayout, format_tag, strided, tagged
from dspsim.onednn.options import ATTRIBUTE_OPTIONS, CONTEXT_OPTIONS, FPMATH_OPTION, Globals, Option, Settings
from dspsim.onednn.problem import choices, shared_fields
from dspsim.onednn.product_problem import ALL_F32, ProductProblem, data_types, operand_shapes, product_shape
from dspsim.onednn.roles import Role, numpy_type
from dspsim.onednn.values import (
    UNDEFINED,
    dimensions,
    fields,
    integer,
    optional_data_type,
    padded,
    print_dimensions,
    quoted,
)
from dspsim.program.dtypes import Array
from dspsim.program.records import Shape

_TAG_OPTIONS = ("stag", "wtag", "dtag")
_DEFAULT_BIAS_MASK = 2
_TYPE = "(f32|f16|bf16|s32|s8|u8)"


def _configuration(text: str) -> tuple[str, ...]:
    """`--cfg`, the older spelling of `--dt`: `u8s8f32`. benchdnn takes `f16f16f32` for all f16."""
    if not re.fullmatch(f"({_TYPE}|{_TYPE}{{3}})?", text):
        raise invalid(f"unknown configuration {quoted(text)}; expected one like f32 or u8s8s32")
    return data_types("f16" if text == "f16f16f32" else ":".join(re.findall(_TYPE, text))) if text else ()


def _strides(text: str) -> tuple[Shape, ...]:
    return tuple(dimensions(part) if part else () for part in fields(text or "::", "SRC:WEI:DST", 3, 3))


def _runtime_masks(text: str) -> tuple[int, ...]:
    return tuple(integer(part or "0") & 0xFFF for part in padded(fields(text, "SRC_MASK:WEI_MASK", 1, 2), ["", ""]))


def _layout(shape: Shape, tag: str, strides: Shape) -> MemoryLayout | None:
    if strides and tag != ANY:
        raise invalid(f"a tensor has both the tag {quoted(tag)} and the strides {print_dimensions(strides)}")
    return strided(shape, strides) if strides else None if tag in (ANY, UNDEFINED) else tagged(shape, tag)


@dataclass(frozen=True, slots=True, kw_only=True, repr=False)
class MatmulProblem(ProductProblem):
    driver = "matmul"
    _EXAMPLE = "3x22:22x6"
    _OPTIONS: ClassVar = {
        "dt": Option(data_types, "f32"),
        "cfg": Option(_configuration),
        **{name: Option(format_tag, ANY) for name in _TAG_OPTIONS},
        "strides": Option(_strides),
        "runtime_dims_masks": Option(_runtime_masks),
        **ATTRIBUTE_OPTIONS,
        **CONTEXT_OPTIONS,
        **FPMATH_OPTION,
        "bia_dt": Option(optional_data_type, UNDEFINED),
        "bia_mask": Option(integer, str(_DEFAULT_BIAS_MASK)),
    }

    _tags: tuple[str, ...]
    _strides: tuple[Shape, ...]
    _runtime_masks: tuple[int, ...]
    _bias_mask: int

    @classmethod
    def _count(cls, settings: Settings) -> int:
        *lists, bias_types, bias_masks = settings.values()
        return math.prod(map(len, lists)) * sum(1 if dt == UNDEFINED else len(bias_masks) for dt in bias_types)

    @classmethod
    def _combinations(cls, text: str, name: str, settings: Settings, global_options: Globals) -> Iterator[Self]:
        shapes = operand_shapes(text)
        for index, shape in enumerate((*shapes[:2], product_shape(*shapes[:2]))):
            for tag, strides in itertools.product(settings[_TAG_OPTIONS[index]], settings["strides"]):
                _layout(shape, tag, strides[index])
        if any(settings["cfg"]) and any(types != ALL_F32 for types in settings["dt"]):
            raise invalid("--dt and --cfg are both set; use one of them")
        for chosen in choices({option: values for option, values in settings.items() if option != "bia_mask"}):
            for bias_mask in (0,) if chosen["bia_dt"] == UNDEFINED else settings["bia_mask"]:
                yield cls(
                    **shared_fields(chosen, name, global_options),
                    _shapes=shapes,
                    _types=chosen["cfg"] or chosen["dt"],
                    _bias_type=chosen["bia_dt"],
                    _bias_mask=bias_mask,
                    _tags=(chosen["stag"], chosen["wtag"], chosen["dtag"]),
                    _strides=chosen["strides"],
                    _runtime_masks=chosen["runtime_dims_masks"],
                )

    def _printed_options(self) -> Iterable[tuple[str, object, bool]]:
        yield "dt", ":".join(self._types), self._types != ALL_F32
        for name, tag in zip(_TAG_OPTIONS, self._tags, strict=True):
            yield name, tag, tag != ANY
        yield "strides", ":".join(map(print_dimensions, self._strides)), any(self._strides)
        yield "runtime_dims_masks", ":".join(map(str, self._runtime_masks)), any(self._runtime_masks)
        has_bias = self._bias_type != UNDEFINED
        yield "bia_dt", self._bias_type, has_bias
        yield "bia_mask", self._bias_mask, has_bias and self._bias_mask != _DEFAULT_BIAS_MASK

    def _roles(self) -> tuple[dict[str, Role], dict[str, Role]]:
        shapes = (*self._shapes[:2], product_shape(*self._shapes[:2]))
        src, wei, dst = (
            Role(numpy_type(dt), shape, _layout(shape, tag, strides))
            for dt, shape, tag, strides in zip(self._types, shapes, self._tags, self._strides, strict=True)
        )
        inputs = {"src": src, "wei": wei} | self._epilogue_roles(dst, self._bias_mask)
        return inputs | self._scale_roles() | self._zero_point_roles(), {"dst": dst}

    def _product(self, arrays: dict[str, Array], reference: str, sum_error: Array | None) -> Array:
        return references.matmul(**self._arguments(arrays), reference=reference, sum_error=sum_error)

    def _arguments(self, arrays: dict[str, Array]) -> dict[str, Any]:
        return {
            "src": arrays["src"],
            "wei": arrays["wei"],
            "bias": arrays.get("bias"),
            "dtype": numpy_type(self._types[2]),
            "tables": references.Quantization.among(arrays),
            "chain": self._chain(arrays),
        }


def why_kernel_declines(problem: MatmulProblem, arrays: dict[str, Array]) -> str:
    """What oneDNN's OpenCL kernel cannot do in this problem, or "" if it can do it all."""
    return references.kernel_declines(**problem._arguments(arrays))
