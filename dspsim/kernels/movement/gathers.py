"""Kernels that address elements by position. Positions are int64 and trusted: a tensor's pass through `Resolve`."""

from collections.abc import Callable

from dspsim.kernels._kernel import Step
from dspsim.kernels.kernel import Kernel, Operands
from dspsim.kernels.movement._gathers import GatherRunsStep, GatherStep, ResolveStep, ScatterStep
from dspsim.kernels.movement.copies import copy_steps
from dspsim.kernels.operand import Operand, merge_dimensions
from dspsim.kernels.precision import type_codes
from dspsim.program.dtypes import DType


class _ReportingResolveStep(ResolveStep):
    explain: Callable[[], str]

    @property
    def failure(self) -> str:
        return self.explain()


class Resolve(Kernel):
    """Turns indices into positions. Of the inputs `index` and `outer`, it checks the first against `length`, and gives
    `outer * length + index`.
    """

    name: str
    length: int
    wraps: bool  # a negative index counts from the end

    @property
    def can_fail(self) -> bool:
        return True

    def accepts(self, position: int, operand: Operand) -> bool:
        return True

    def bind(self, inputs: Operands, outputs: Operands, threads: int) -> list[Step]:
        out, (index, outer), lowest = outputs[0], inputs, -self.length * self.wraps

        def explain() -> str:
            values = index.array()
            found = values[(values < lowest) | (values >= self.length)][0]
            return f"{self.name} must hold values in [{lowest}, {self.length}), found {found}"

        walk = merge_dimensions([out, index, outer])
        step = _ReportingResolveStep(out.flat(), index.flat(), outer.flat(), lowest, self.length, *walk)
        step.explain = explain
        return [step]


class Gather(Kernel):
    """`torch.gather`. The inputs are the source, and positions in the output's shape."""

    dim: int

    def accepts(self, position: int, operand: Operand) -> bool:
        return True

    def operations(self, inputs: Operands, outputs: Operands) -> int:
        return 0

    def bind(self, inputs: Operands, outputs: Operands, threads: int) -> list[Step]:
        out, (source, positions) = outputs[0], inputs
        shape, strides = merge_dimensions([out, _at_position_zero(source, self.dim, positions), positions])
        memory = out.bytes(), source.bytes(), positions.flat(), out.dtype.itemsize, source.strides[self.dim]
        if [each[-1] for each in strides] != [1, 1, 0]:
            return [GatherStep(*memory, shape, strides)]
        return [GatherRunsStep(*memory, shape[:-1] or [1], [each[:-1] or [0] for each in strides], shape[-1])]


class Scatter(Kernel):
    """`torch.scatter`, in row-major order. The inputs are the base, the positions, and values in their shape."""

    dim: int
    precision: DType | None = None  # with one, the values are added, and all have its `working_dtype`

    def accepts(self, position: int, operand: Operand) -> bool:
        return True

    def bind(self, inputs: Operands, outputs: Operands, threads: int) -> list[Step]:
        out, (base, positions, values) = outputs[0], inputs
        steps = [] if base == out else copy_steps(out, base)
        if positions.size:
            walk = merge_dimensions([_at_position_zero(out, self.dim, positions), values, positions])
            codes = None if self.precision is None else type_codes(out.dtype, self.precision)
            memory = out.bytes(), values.bytes(), positions.flat()
            steps.append(ScatterStep(*memory, out.dtype.itemsize, out.strides[self.dim], *walk, codes))
        return steps


def _at_position_zero(operand: Operand, dim: int, positions: Operand) -> Operand:
    return operand.strided(positions.shape, (*operand.strides[:dim], 0, *operand.strides[dim + 1 :]))
