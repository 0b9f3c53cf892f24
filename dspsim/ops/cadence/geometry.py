"""Cadence's operators for small geometry."""

from dspsim.kernels.spatial.geometry import PackBoxes, Svd
from dspsim.ops.cadence._upstream import generic
from dspsim.ops.registry import op
from dspsim.program.dtypes import FLOAT32, UINT8
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.tensor import Tensor
from dspsim.runtime.traits import Roles, Traits


@op("cadence::linalg_svd.out", traits=Traits(roles=Roles("A")), upstream=generic("linalg_svd"), libm=True)
def linalg_svd(
    ctx: KernelRuntimeContext,
    A: Tensor,
    full_matrices: bool = False,
    compute_uv: bool = True,
    driver: str | None = None,
    *,
    U: Tensor,
    S: Tensor,
    Vh: Tensor,
) -> None:
    ctx.check_dtype(A, [FLOAT32])
    ctx.check(A.size and A.size % 9 == 0, f"A must hold 3 x 3 matrices, found {A}")
    values = A.shape[:-1] if A.shape[-1] == 3 else (A.size // 9, 3)
    ctx.emit(
        Svd(), [A.raw], [ctx.expect(out, shape, FLOAT32) for out, shape in ((U, A.shape), (S, values), (Vh, A.shape))]
    )


@op(
    "cadence::roi_align_box_processor.out",
    traits=Traits(roles=Roles("rois")),
    upstream=generic("roi_align_box_processor"),
)
def roi_align_box_processor(
    ctx: KernelRuntimeContext,
    rois: Tensor,
    output_size_h: int,
    output_size_w: int,
    sampling_ratio: int,
    aligned: bool,
    *,
    out: Tensor,
) -> None:
    ctx.check_dtype(rois, [FLOAT32])
    ctx.check(rois.rank and rois.size == 5 * rois.shape[0], f"rois must have the shape [boxes, 5], found {rois}")
    height, width = output_size_h * sampling_ratio, output_size_w * sampling_ratio
    if not (0 < abs(height) < 2**31 and 0 < abs(width) < 2**31):
        ctx.fail(f"the output sizes times sampling_ratio must be int32 other than 0, found {height} and {width}")
    ctx.emit(PackBoxes(height, width, aligned), [rois.raw], [ctx.expect(out, (rois.shape[0], 80), UINT8)])
