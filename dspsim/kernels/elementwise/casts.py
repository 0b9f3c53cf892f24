"""The kernel that changes an element's type."""

from dspsim.kernels._kernel import Step
from dspsim.kernels.elementwise._casts import CastStep
from dspsim.kernels.kernel import Kernel, Operands
from dspsim.kernels.movement.copies import copy_steps
from dspsim.kernels.operand import Operand, merge_dimensions
from dspsim.program.dtypes import SCALAR_TYPE_CODES


class Cast(Kernel):
    """C++'s `static_cast` from the input's type to the output's, as x86-64 computes it.

    Integers wrap. Floats are truncated; NaN and values out of range give the lowest int32, or the lowest int64 on the
    way to int64 and uint32, and that wraps in turn. float16 and bfloat16 are reached through float32.
    """

    pointwise = True

    def accepts(self, position: int, operand: Operand) -> bool:
        return True

    def bind(self, inputs: Operands, outputs: Operands, threads: int) -> list[Step]:
        out, source = outputs[0], inputs[0]
        if out.dtype == source.dtype:
            return copy_steps(out, source)
        codes = [SCALAR_TYPE_CODES[operand.dtype.name] for operand in (out, source)]
        itemsizes = [operand.dtype.itemsize for operand in (out, source)]
        return [CastStep(out.bytes(), source.bytes(), codes, itemsizes, *merge_dimensions([out, source]))]
