"""Transfers between a DSP's memories. On a host, each is done at once."""

from dspsim.ops.cadence._upstream import generic
from dspsim.ops.common.moves import store
from dspsim.ops.registry import op
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.tensor import Tensor
from dspsim.runtime.traits import Effect, Family, Roles, Traits

_TRAITS = Traits(Family.MOVEMENT, roles=Roles("src"))


@op(
    "cadence::idma_copy.out",
    "cadence::idma_load.out",
    "cadence::idma_store.out",
    traits=_TRAITS,
    upstream=generic("idma_copy"),
)
def idma_copy(ctx: KernelRuntimeContext, src: Tensor, task_num: int = 0, channel: int = 0, *, out: Tensor) -> None:
    store(ctx, src.raw, ctx.expect(out, src.shape, src.dtype))


@op("cadence::idma_wait.out", traits=_TRAITS._replace(effect=Effect.NOP), upstream=generic("idma_wait"))
def idma_wait(ctx: KernelRuntimeContext, src: Tensor, task_num: int = 0, *, out: Tensor) -> None:
    """Only checks that the memory plan has put `out` where `src` is. An output that no plan has placed gets a copy."""
    if not out.declared:
        return idma_copy(ctx, src, out=out)
    ctx.check(ctx.expect(out, src.shape, src.dtype) == src.raw, "out must lie at the same address as src")
