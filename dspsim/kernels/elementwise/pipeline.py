"""Several pointwise kernels as one, which takes a tile through all of them before it starts on the next."""

from typing import NamedTuple

from dspsim.kernels._kernel import Step
from dspsim.kernels.elementwise._pipeline import MOST_LINKS, SHORT_ROW, TILE_LENGTH, PipelineStep
from dspsim.kernels.elementwise.tile import Tiled, tile_arguments
from dspsim.kernels.kernel import Kernel, Operands
from dspsim.kernels.operand import Operand
from dspsim.program.dtypes import Array, DType

__all__ = ["MOST_INPUTS", "MOST_LINKS", "SHORT_ROW", "TILE_LENGTH", "Link", "Pipeline"]

MOST_INPUTS = 3


class Link(NamedTuple):
    kernel: Tiled  # which cannot fail
    # Each is a single number, or an index into the pipeline's inputs followed by the results of its links.
    arguments: tuple[int | Array, ...]
    dtype: DType  # of the result


class Pipeline(Kernel):
    """The output is the last link's result. Rows under SHORT_ROW are taken several at a time."""

    pointwise = True

    links: tuple[Link, ...]

    def accepts(self, position: int, operand: Operand) -> bool:
        return True

    def operations(self, inputs: Operands, outputs: Operands) -> int:
        return len(self.links) * outputs[0].size

    def bind(self, inputs: Operands, outputs: Operands, threads: int) -> list[Step]:
        numbers = [_tile_of(each) for link in self.links for each in link.arguments if not isinstance(each, int)]
        # A link's step is bound to these only for their types: the pipeline hands it the memory of each tile.
        sources = [Operand.allocated(operand.dtype, (TILE_LENGTH,)) for operand in inputs]
        results = [Operand.allocated(link.dtype, (TILE_LENGTH,)) for link in self.links]
        tiles = [*sources, *numbers, *results]  # by slot
        number_slots = iter(range(len(sources), len(sources) + len(numbers)))
        value_slots = [*range(len(sources)), *range(len(sources) + len(numbers), len(tiles))]
        steps = []
        for link, result in zip(self.links, results, strict=True):
            slots = [value_slots[at] if isinstance(at, int) else next(number_slots) for at in link.arguments]
            [step] = link.kernel.bind([tiles[slot] for slot in slots], [result], 1)
            steps.append((step, slots))
        return [PipelineStep(steps, [number.bytes() for number in numbers], *tile_arguments(inputs, outputs))]


def _tile_of(number: Array) -> Operand:
    tile = Operand.allocated(number.dtype, (TILE_LENGTH,))
    tile.array()[...] = number
    return tile
