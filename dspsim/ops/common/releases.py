"""What an operator says where the target's release refuses a call, or its bits are less well known."""

from collections.abc import Callable

from dspsim.ops.common.promotion import is_short_float
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.tensor import Tensor
from dspsim.targets.target import Label, Release


def require(ctx: KernelRuntimeContext, fact: Callable[[Release], bool], cause: str) -> None:
    """Refuses the call unless the fact holds of the release, and names the first later one that takes it."""
    if not fact(ctx.target.release):
        later = ctx.target.next_with(fact)
        ctx.fail(cause + (f"; ExecuTorch {later.release.name} takes it, as target {later.name}" if later else ""))


def label_unknown_formula(ctx: KernelRuntimeContext, *tensors: Tensor) -> None:
    """For an operator of which some release has a formula that dspsim lacks, if only for 16-bit floats."""
    if ctx.target.release.is_approximate(ctx.operator, any(is_short_float(tensor.dtype) for tensor in tensors)):
        label_at_best(ctx, Label.APPROXIMATE)


def label_at_best(ctx: KernelRuntimeContext, label: Label) -> None:
    ctx.label = max(ctx.label, label, key=list(Label).index)
