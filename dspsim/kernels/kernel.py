"""The plain records that operators emit, the optimiser rewrites and binding turns into steps."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, dataclass_transform

from dspsim.kernels._kernel import Step
from dspsim.kernels.operand import Operand

Operands = Sequence[Operand]


@dataclass_transform(eq_default=False)
class Kernel:
    """A computation and its parameters. A subclass is a dataclass of those parameters, never changed once made.

    A kernel is a pure function of its inputs. It takes every shape from its operands, defines every byte of its
    outputs, and finds those outputs contiguous and not all empty.
    """

    # Pointwise: there is one output, all operands have its shape, and each element depends on its own position alone.
    # The optimiser may permute the dimensions of such a call, or run it on other data to fill a table.
    pointwise: ClassVar[bool] = False
    # The exception to purity, for users' functions: it runs even if its outputs are empty. It must be able to fail.
    has_effects: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        dataclass(eq=False, repr=False, match_args=False)(cls)  # each further generated method slows the import

    @property
    def can_fail(self) -> bool:
        """Whether some data makes a step fail. Such a call is never dropped or tabulated."""
        return False

    def accepts(self, position: int, operand: Operand) -> bool:
        """Whether the kernel can read this input as it lies. If not, it is given a contiguous copy."""
        return operand.contiguous

    def operations(self, inputs: Operands, outputs: Operands) -> int:
        """Arithmetic operations, for the profile. A multiply-add counts as two."""
        return max(operand.size for operand in (*inputs, *outputs))

    def bind(self, inputs: Operands, outputs: Operands, threads: int) -> list[Step]:
        raise NotImplementedError


class Call(NamedTuple):
    kernel: Kernel
    inputs: tuple[Operand, ...]
    outputs: tuple[Operand, ...]
    instructions: tuple[int, ...] = ()  # those whose work it does: several, once the optimiser has fused calls
