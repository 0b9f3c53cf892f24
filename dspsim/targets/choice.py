"""Chooses the release for a program that is given a target without one.

A file does not name its compiler. But some operators, arguments and forms are emitted only from a certain release on.
"""

from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any, Literal, NamedTuple

from dspsim.errors import Error
from dspsim.ops.table import BUILT_IN
from dspsim.program.dtypes import INT16
from dspsim.program.records import MethodSpec, Move, OperatorCall, ProgramSpec, TensorSpec
from dspsim.runtime.tensor import Tensor
from dspsim.targets.releases import RELEASES, V1_6, Release
from dspsim.targets.stock import STOCK
from dspsim.targets.target import Target, Version, target_named


def _names(namespace: str, listed: str) -> frozenset[str]:
    return frozenset(f"{namespace}::{name}" for name in listed.split())


_NEW_IN_1_6 = _names(
    "aten", "_fft_r2c.out _upsample_bicubic2d_aa.out bucketize.Scalar_out bucketize.Tensor_out cummin.out"
) | _names(
    "cadence",
    "quantized_depthwise_conv1d_ncl.out quantized_depthwise_conv1d_nlc.out quantized_fully_connected_packed.out",
)
_CONVOLUTIONS = _names(
    "cadence", "quantized_conv1d_ncl.out quantized_conv1d_nlc.out quantized_conv2d_nchw.out quantized_conv2d_nhwc.out"
)
_LINEAR_LAYERS = _names("cadence", "quantized_fully_connected.out quantized_linear.out")
_LAYER_NORMS = _names("cadence", "quantized_layer_norm.out quantized_layer_norm.per_tensor_out")
_IM2ROWS = _names("cadence", "im2row.out im2row.per_tensor_out")
_TELLING_ARGUMENTS = _CONVOLUTIONS | _LINEAR_LAYERS | _LAYER_NORMS | _IM2ROWS
_NOPS = _names("aten", "_cat_nop.out _select_copy_nop.int_out _slice_copy_nop.Tensor_out")


class Sign(NamedTuple):
    """Shows that a program is from this release or a later one."""

    release: Release
    words: str


class Choice(NamedTuple):
    target: Target
    origin: Literal["given", "revealed", "default"]  # of its release
    sign: Sign | None  # the program's, even if a release was given
    caution: str = ""  # why the default may be far wrong for the program

    @property
    def words(self) -> str:
        """The release and the reason for it, for a report."""
        release = f"ExecuTorch {self.target.release.name}"
        if self.origin == "default":
            return f"{release} (the default; {self.caution})" if self.caution else f"{release} (the default)"
        if self.sign and self.origin == "revealed":
            return f"{release} ({self.sign.words})"
        if self.sign and self.sign.release.version > self.target.release.version:
            return f"{release} (as given, though the program is from {self.sign.release.name}: {self.sign.words})"
        return f"{release} (as given)"


def choose(name: str, sign: Sign | None, caution: str = "") -> Choice:
    """A core that is not modelled at the revealed release gets its last one before that."""
    target = target_named(name)
    if target.release_is_known:
        return Choice(target, "given", sign)
    if sign is None:
        return Choice(target, "default", None, caution)
    version = max(version for version in target.core.versions if version <= sign.release.version)
    origin: Literal["revealed", "default"] = "revealed" if version == sign.release.version else "default"
    return Choice(target.at(RELEASES[version]), origin, sign)


def knows_operators(release: Release, operators: set[str]) -> bool:
    """False if one of Cadence's is registered by some release's stock build, but by none of this one's."""
    registered = {version: _cadence_operators(version) for version in RELEASES if version >= (1, 0)}
    return all(
        name in registered[release.version] for name in operators if any(name in names for names in registered.values())
    )


@cache
def _cadence_operators(version: Version) -> frozenset[str]:
    names = (name for lists in STOCK.values() for name in lists.get(version, "").split())
    return frozenset(name for name in names if name.partition("::")[0] == "cadence")


def sign_in_program(program: ProgramSpec) -> Sign | None:
    """One compiler made all methods, so a sign in any of them holds for all."""
    return next((sign for method in program.methods for sign in _signs_in_method(method)), None)


def caution_for(program: ProgramSpec) -> str:
    """1.4 reordered the rows of a channels-last im2row. Nothing shows which order a layer's weights were made for."""
    for method in program.methods:
        calls = (call for call in method.instructions if isinstance(call, OperatorCall) and call.operator in _IM2ROWS)
        if any(_telling_arguments(method, call).get("channel_last") is True for call in calls):
            return "name the release if it is older, since a channels-last im2row then gives other results"
    return ""


def sign_in_call(operator: str, arguments: Mapping[str, Any]) -> Sign | None:
    """The tensors among the arguments may be a program's or the runtime's."""
    scales = arguments.get("bias_scale")
    if operator in _NEW_IN_1_6:
        return Sign(V1_6, f"{operator} is new in it")
    if operator in _CONVOLUTIONS | _LINEAR_LAYERS and arguments.get("weight_zero_point", 0) is None:
        return Sign(V1_6, f"{operator} has no weight zero point")
    if operator in _CONVOLUTIONS and isinstance(scales, TensorSpec | Tensor) and max(scales.shape, default=1) > 1:
        return Sign(V1_6, f"{operator} has a scale for each channel")
    return None


def _signs_in_method(method: MethodSpec) -> Iterator[Sign]:
    calls = [call for call in method.instructions if isinstance(call, OperatorCall)]
    for call in calls:
        arguments = _telling_arguments(method, call)
        if sign := sign_in_call(call.operator, arguments):
            yield sign
        source = arguments.get("input")
        if call.operator in _LAYER_NORMS and isinstance(source, TensorSpec) and source.dtype == INT16:
            yield Sign(V1_6, f"{call.operator} takes int16")
    if not any(call.operator in _NOPS for call in calls) and _has_erased_nop(method, calls):
        yield Sign(V1_6, "a slice or a concatenation is left to the memory plan, with no instruction")


def _telling_arguments(method: MethodSpec, call: OperatorCall) -> dict[str, Any]:
    if call.operator not in _TELLING_ARGUMENTS:
        return {}
    try:
        indices = BUILT_IN[call.operator].name_arguments(call.args)
    except Error:  # reported when the instruction is prepared
        return {}
    return {name: method.values[index] for name, index in indices.items()}


class _Span(NamedTuple):
    arena: int
    start: int
    end: int


def _has_erased_nop(method: MethodSpec, calls: list[OperatorCall]) -> bool:
    """True if a tensor that nothing writes by name is part of one that is written, or begins and ends with two.

    A view, which every release emits without an instruction, has exactly the bytes of its base.
    """

    def spans(indices: list[int]) -> set[_Span]:
        tensors = (method.values[member] for index in indices for member in method.tensors_of(index))
        return {
            _Span(tensor.placement.arena, tensor.placement.offset, tensor.placement.offset + tensor.nbytes)
            for tensor in tensors
            if isinstance(tensor, TensorSpec) and tensor.placement and tensor.nbytes
        }

    # Other kernel libraries take scratch tensors, which nothing writes either.
    readers = [call for call in calls if call.operator.partition("::")[0] in ("aten", "cadence")]
    moved = [move.destination for move in method.instructions if isinstance(move, Move)]
    written = spans([*method.inputs, *moved, *(index for call in calls for index in call.args[-1:])])
    read = spans([*method.outputs, *(index for call in readers for index in call.args[:-1])])
    starts, ends = {(span.arena, span.start) for span in written}, {(span.arena, span.end) for span in written}
    reach = [0, 0]  # the arena, and the furthest end of the written tensors that have begun in it
    for span in sorted(written | read, key=lambda span: (span.arena, span.start, span not in written)):
        if span in written:
            reach = max(reach, [span.arena, span.end])
        elif [span.arena, span.end] <= reach or ((span.arena, span.start) in starts and (span.arena, span.end) in ends):
            return True
    return False
