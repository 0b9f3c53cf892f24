"""benchdnn's reorder driver."""

import itertools
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, Self

import numpy as np

from dspsim.errors import invalid
from dspsim.onednn import references
from dspsim.onednn.attributes import (
    COMMON,
    PER_OC,
    POLICY_MASKS,
    Entries,
    find,
    masked,
    overall_gain,
    parse_scales,
    parse_zero_points,
    reorder_scales,
    without_default_scales,
    zero_point_table,
)
from dspsim.onednn.layouts import format_tag, tagged
from dspsim.onednn.options import ATTRIBUTE_OPTIONS, CONTEXT_OPTIONS, Globals, Option, Settings
from dspsim.onednn.post_ops import SUM
from dspsim.onednn.problem import Problem, choices, shared_fields
from dspsim.onednn.roles import Role, numpy_type
from dspsim.onednn.values import (
    UNDEFINED,
    data_type,
    decimal,
    dimensions,
    fields,
    integer,
    one_of,
    print_dimensions,
    terms,
    unsupported,
)
from dspsim.program.dtypes import FLOAT32, INT32, Array
from dspsim.program.records import Shape

S8S8, ZERO_POINT = "s8s8_comp", "zp_comp"
Flags = tuple[tuple[str, int], ...]  # kinds of compensation, each with its mask


def _flags(text: str) -> Flags:
    pairs = (fields(term, "FLAG:MASK", 2, 2) for term in terms(text))
    return tuple((one_of(name.lower(), (S8S8, ZERO_POINT), "flag"), integer(mask)) for name, mask in pairs)


def _without_weights(entries: Entries) -> Entries:
    if find(entries, "wei"):
        raise invalid("a reorder has only src and dst, not 'wei'")
    return entries


def _scales(text: str) -> Entries:
    scales = _without_weights(parse_scales(text))
    if any(entry.policy == PER_OC for entry in scales):
        raise invalid("policy 'per_oc' is ambiguous in a reorder; write per_dim_0 or per_dim_1")
    return scales


def _scale_choices(scales: Entries, stand_ins: tuple[float, ...]) -> Iterator[Entries]:
    """A scale of 0 stands for each value of `--def-scales`."""
    choices = [[entry] if entry.value else [entry._replace(value=value) for value in stand_ins] for entry in scales]
    return map(without_default_scales, itertools.product(*choices))


@dataclass(frozen=True, slots=True, kw_only=True, repr=False)
class ReorderProblem(Problem):
    driver = "reorder"
    _EXAMPLE = "2x16x3x4"
    _OPTIONS: ClassVar = {
        "sdt": Option(data_type, "f32"),
        "ddt": Option(data_type, "f32"),
        "stag": Option(format_tag, "abx"),
        "dtag": Option(format_tag, "abx"),
        "oflag": Option(_flags),
        "cross-engine": Option(lambda text: one_of(text.lower(), ("none", "cpu2gpu", "gpu2cpu"), "kind"), "none"),
        **ATTRIBUTE_OPTIONS,
        "attr-scales": Option(_scales),
        "attr-zero-points": Option(lambda text: _without_weights(parse_zero_points(text))),
        **CONTEXT_OPTIONS,
        "runtime-dim-mask": Option(integer, "0"),
        "def-scales": Option(decimal, "0.125,0.25,0.5,1,2,4,8"),
    }

    _shape: Shape
    _types: tuple[str, str]
    _tags: tuple[str, str]
    _flags: Flags
    _cross_engine: str
    _runtime_mask: int

    @classmethod
    def _count(cls, settings: Settings) -> int:
        zeros = (sum(not entry.value for entry in scales) for scales in settings["attr-scales"])
        others = (len(values) for name, values in settings.items() if name not in ("attr-scales", "def-scales"))
        return int(sum(len(settings["def-scales"]) ** count for count in zeros)) * math.prod(others)

    @classmethod
    def _combinations(cls, text: str, name: str, settings: Settings, global_options: Globals) -> Iterator[Self]:
        shape = dimensions(text)
        for tag in (*settings["stag"], *settings["dtag"]):
            tagged(shape, tag)
        for chosen in choices({option: values for option, values in settings.items() if option != "def-scales"}):
            for scales in _scale_choices(chosen["attr-scales"], settings["def-scales"]):
                yield cls(
                    **shared_fields(chosen | {"attr-scales": scales}, name, global_options),
                    _shape=shape,
                    _types=(chosen["sdt"], chosen["ddt"]),
                    _tags=(chosen["stag"], chosen["dtag"]),
                    _flags=chosen["oflag"],
                    _cross_engine=chosen["cross-engine"],
                    _runtime_mask=chosen["runtime-dim-mask"],
                )

    def _printed_options(self) -> Iterable[tuple[str, object, bool]]:
        for name, value in zip(("sdt", "ddt", "stag", "dtag"), self._types + self._tags, strict=True):
            yield name, value, True
        yield "oflag", "+".join(f"{name}:{mask}" for name, mask in self._flags), bool(self._flags)
        yield "cross-engine", self._cross_engine, self._cross_engine != "none"
        yield "runtime-dim-mask", self._runtime_mask, self._runtime_mask != 0

    def _descriptor(self) -> str:
        return print_dimensions(self._shape)

    def _roles(self) -> tuple[dict[str, Role], dict[str, Role]]:
        src, dst = (
            Role(numpy_type(dt), self._shape, tagged(self._shape, tag))
            for dt, tag in zip(self._types, self._tags, strict=True)
        )
        inputs = {"src": src}
        if self._post_ops:
            if [op.name for op in self._post_ops] != [SUM] or self._post_ops[0].dt not in (UNDEFINED, self._types[1]):
                raise unsupported("a reorder takes no post-op but one sum, of dst's type")
            inputs["dst_in"] = dst
        for entry in self._scales:
            shape = masked(self._shape, POLICY_MASKS[entry.policy])
            inputs[entry.argument + "_scales"] = Role(FLOAT32, shape, table=partial(reorder_scales, entry.value, shape))
        return inputs | self._zero_point_roles(), {"dst": dst} | self._compensation_roles()

    def _zero_point_roles(self) -> dict[str, Role]:
        if any(entry.policy != COMMON for entry in self._zero_points):
            raise unsupported("a reorder's zero points must have the policy 'common'")
        return {
            entry.argument + "_zp": Role(INT32, (1,), table=partial(zero_point_table, entry.value, 1))
            for entry in self._zero_points
        }

    def _compensation_roles(self) -> dict[str, Role]:
        shapes = {name: tuple(self._shape[axis] for axis in self._axes(mask)) for name, mask in self._flags}
        if shapes and self._types[1] != "s8":
            raise unsupported(f"compensation needs a dst of s8, not {self._types[1]}")
        sizes = {math.prod(self._shape[axis] for axis in self._axes(mask)) for _, mask in self._flags}
        if () in shapes.values() or len(sizes) > 1:
            raise unsupported("each compensation's mask must name a dimension, and all must give the same size")
        return {name: Role(INT32, shape) for name, shape in shapes.items()}

    def _axes(self, mask: int) -> list[int]:
        return [axis for axis in range(len(self._shape)) if mask >> axis & 1]

    def _spread(self, role: str) -> tuple[float, float]:
        """A little past the range of an 8-bit dst, so that some values saturate."""
        src_zero, dst_zero = (int(self.zero_points(argument)[0]) for argument in ("src", "dst"))
        if role != "src":
            return dst_zero, 128
        gain = overall_gain(self._scales)
        if self._types[1] not in ("s8", "u8"):
            return src_zero, 2**26 if self._types[0] == "s32" else 1000
        return src_zero + ((128 if self._types[1] == "u8" else 0) - dst_zero) / gain, 150 / gain

    def _compute(self, arrays: dict[str, Array], reference: str, rescale_factor: float) -> dict[str, Array]:
        src, tables = arrays["src"], references.Quantization.among(arrays)
        rescale = rescale_factor if S8S8 in dict(self._flags) else 1.0
        beta = self._post_ops[0].alpha if self._post_ops else 0.0
        results = {
            "dst": references.reorder(src, numpy_type(self._types[1]), tables, arrays.get("dst_in"), beta, rescale)
        }
        if self._flags:  # both kinds are summed by the first one's mask
            totals = references.compensation(src, tables, self._axes(self._flags[0][1]), rescale)
            for name, role in self._compensation_roles().items():
                results[name] = totals.reshape(role.shape) * np.int32(128 if name == S8S8 else 1)
        return results
