"""What HiFi's kernels pass to `allocate_temp_memory`, from backends/cadence/hifi/operators/ of 1.0 to 1.4.1."""

from functools import partial
from math import prod

from dspsim.program.dtypes import BOOL, FLOAT32, INT8
from dspsim.targets.dsp import FLOAT_LIBRARY, SOFTMAX, softmax_transposes
from dspsim.targets.groups import MATMUL, named
from dspsim.targets.hifi import aten
from dspsim.targets.hifi import families as of
from dspsim.targets.rules import Invocation, ScratchRule

_WORD = 4
_SLACK = 8  # after each tensor that is transposed
_MOST_BROADCAST_RANK = 4  # of clamp and where


def _transposed(invocation: Invocation, *names: str) -> list[int]:
    return [invocation[name].size + _SLACK for name in names]


def _channels_first(invocation: Invocation) -> list[int]:
    """The library wants channels last. A depthwise call transposes its result, and any other its operands."""
    if invocation.is_one_of(of.TYPED_DEPTHWISE) or invocation["groups"] > 1:
        return _transposed(invocation, "out")
    return _transposed(invocation, "input", "weight")


def _multipliers_and_shifts(invocation: Invocation) -> list[int]:
    nbytes = _WORD * invocation["weight"].shape[0]
    return [nbytes, nbytes] if invocation.dtype == INT8 else []


def _ncl(invocation: Invocation) -> list[int]:
    return [*_transposed(invocation, "input", "weight"), *_multipliers_and_shifts(invocation)]


def _early_nhwc(invocation: Invocation) -> list[int]:
    return _transposed(invocation, "out") if invocation["groups"] > 1 else []


def _matmul(invocation: Invocation) -> list[int]:
    """A bias of zeros, and the transpose of Y. Upstream sizes both by X."""
    rows, depth = invocation["X"].shape[-2:]
    return [_WORD * rows * depth] if invocation["transposed"] else [_WORD * rows * depth, rows * depth]


def _mm(invocation: Invocation) -> list[int]:
    is_float = invocation.dtype == FLOAT32
    return [invocation["mat2"].nbytes, _WORD * invocation["self"].shape[0]] if is_float else []


def _bmm(invocation: Invocation) -> list[int]:
    """A bias of zeros, and a transposed matrix. Upstream sizes both by out, and may write past the second."""
    nbytes, transposed = invocation["out"].nbytes, _WORD * prod(invocation["mat2"].shape[1:])
    return [nbytes, max(nbytes, transposed)] if invocation.dtype == FLOAT32 else []


def _broadcast(invocation: Invocation, *names: str) -> list[int]:
    """Each operand of another shape than the result's is expanded first."""
    out = invocation["out"]
    return [out.nbytes for name in names if invocation[name].shape != out.shape]


def _bitwise(invocation: Invocation) -> list[int]:
    return _broadcast(invocation, "self", "other") if invocation["out"].dtype == BOOL else []


def _float_pair(invocation: Invocation) -> list[int]:
    second = "exponent" if "exponent" in invocation.arguments else "other"
    return _broadcast(invocation, "self", second) if invocation["out"].dtype == FLOAT32 else []


def _clamp(invocation: Invocation) -> list[int]:
    has_floats = all(
        invocation[name] is not None and invocation[name].dtype == FLOAT32 for name in ("self", "min", "max")
    )
    return _broadcast(invocation, "self") if has_floats and invocation["out"].rank <= _MOST_BROADCAST_RANK else []


def _where(invocation: Invocation) -> list[int]:
    has_floats = all(invocation[name].dtype == FLOAT32 for name in ("self", "other"))
    ranks_fit = all(0 < invocation[name].rank <= _MOST_BROADCAST_RANK for name in ("condition", "self", "other"))
    return _broadcast(invocation, "condition") if has_floats and ranks_fit else []


_WITH_LIBRARY_SCRATCH = of.CONVOLUTIONS + of.TYPED_CONV1D + of.MAX_POOL
_around_library = partial(ScratchRule, runs=of.LIBRARY)

SCRATCH = (
    _around_library(operators=_WITH_LIBRARY_SCRATCH, library_asks=True),
    _around_library(operators=of.NCHW + of.TYPED_NCHW + of.TYPED_DEPTHWISE_NCHW, requests=_channels_first),
    _around_library(operators=of.NHWC, until=(1, 1), requests=_early_nhwc),
    _around_library(operators=of.NCL, requests=_ncl),
    _around_library(operators=of.TYPED_NCL, requests=lambda invocation: _transposed(invocation, "input", "weight")),
    _around_library(operators=of.NLC, requests=_multipliers_and_shifts),
    _around_library(operators=of.DEPTHWISE_NLC, requests=lambda invocation: _transposed(invocation, "weight")),
    _around_library(operators=MATMUL, requests=_matmul),
    ScratchRule(operators=aten.MEAN, runs=FLOAT_LIBRARY, library_asks=True),
    ScratchRule(operators=SOFTMAX, runs=FLOAT_LIBRARY, requests=softmax_transposes),
    ScratchRule(operators=named("mm", aten="mm.out"), requests=_mm),
    ScratchRule(operators=aten.BMM, requests=_bmm),
    ScratchRule(operators=aten.BITWISE, requests=_bitwise),
    ScratchRule(operators=aten.POW_AND_ATAN2, requests=_float_pair),
    ScratchRule(operators=named("clamp", aten="clamp.Tensor_out"), requests=_clamp),
    ScratchRule(operators=named("where", aten="where.self_out"), until=(1, 2), requests=_where),
)
