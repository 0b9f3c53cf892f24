"""Kernels that fold many elements into one, strictly in order. Their operands have a `working_dtype`."""

from enum import IntEnum

import numpy as np

from dspsim.kernels._kernel import Step
from dspsim.kernels.kernel import Kernel, Operands
from dspsim.kernels.operand import Operand, merge_dimensions
from dspsim.kernels.precision import type_codes
from dspsim.kernels.reduce._reductions import ExtremePositionStep, ReduceStep, RunningSumStep
from dspsim.program.dtypes import SCALAR_TYPE_CODES, DType


class Fold(IntEnum):
    SUM = 0
    PRODUCT = 1
    MAXIMUM = 2  # a NaN wins, as in MINIMUM
    MINIMUM = 3


class Reduce(Kernel):
    """The input has the output's dimensions and then those to fold, in row-major order. It may also be uint8."""

    fold: Fold
    initial: float  # -0.0 models a sum that starts from its first term, as adding it changes no float
    precision: DType  # each partial result is rounded to it
    divisor: float | None = None  # of the final float

    def accepts(self, position: int, operand: Operand) -> bool:
        return True

    def bind(self, inputs: Operands, outputs: Operands, threads: int) -> list[Step]:
        out, source, kept = outputs[0], inputs[0], len(outputs[0].shape)
        firsts = source.strided(out.shape, source.strides[:kept] if source.size else (0,) * kept)
        results = merge_dimensions([operand.permute(firsts.memory_order) for operand in (out, firsts)])
        terms = source.strided(source.shape[kept:], source.strides[kept:]) if source.size else source.reshape((0,))
        codes, initial = type_codes(out.dtype, self.precision), np.array([self.initial], out.dtype).view(np.uint8)
        walks = results, merge_dimensions([terms])
        return [ReduceStep(out.bytes(), source.bytes(), codes, self.fold, initial, self.divisor, *walks)]


class ExtremePosition(Kernel):
    """Where the last dimension, which is not empty, has its first NaN or else its first extreme. As int64."""

    largest: bool

    def bind(self, inputs: Operands, outputs: Operands, threads: int) -> list[Step]:
        source, kind = inputs[0], SCALAR_TYPE_CODES[inputs[0].dtype.name]
        return [ExtremePositionStep(outputs[0].flat(), source.bytes(), kind, source.shape[-1], self.largest)]


class RunningSum(Kernel):
    """Along the second of three dimensions."""

    precision: DType

    def bind(self, inputs: Operands, outputs: Operands, threads: int) -> list[Step]:
        out = outputs[0]
        return [RunningSumStep(out.bytes(), inputs[0].bytes(), type_codes(out.dtype, self.precision), out.shape)]
