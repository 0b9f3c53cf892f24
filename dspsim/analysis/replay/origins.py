"""What a replay knows about each byte of memory: who wrote it, at which scale, and whether the device had the same."""

from collections.abc import Iterable
from typing import NamedTuple

from dspsim.kernels.movement.copies import Concatenate, Copy
from dspsim.runtime.dataflow import LastWriters
from dspsim.runtime.machine import Prepared
from dspsim.runtime.tensor import Tensor
from dspsim.runtime.traits import Values


class Origin(NamedTuple):
    instruction: int | None = None  # None for an input
    scale: float | None = None  # of dequantized values
    unchecked: int = 0  # a bit mask of the instructions that fed these bytes since the device's values were last known
    doubt: str | None = None  # why the device probably had other bytes here
    is_input: bool = False
    is_state: bool = False  # nothing has written some of these bytes since the method was loaded
    is_opaque: bool = False  # an opaque instruction wrote them, with the evidence's values
    is_void: bool = False  # they come from values that nobody knows, so even an agreement would be chance


class Origins:
    def __init__(self) -> None:
        self._writers = LastWriters[Origin]()

    def record(self, tensor: Tensor, origin: Origin) -> None:
        self._writers.write(tensor.storage, tensor.offset, tensor.offset + tensor.nbytes, origin)

    def of(self, tensors: Iterable[Tensor]) -> Origin:
        """The origins of all their bytes, merged. It has a scale if they all have the same."""
        pieces = [
            Origin(is_state=True) if origin is None else origin
            for tensor in tensors
            if tensor.storage is not None and not tensor.storage.constant
            for _, _, origin in self._writers.read(tensor.storage, tensor.offset, tensor.offset + tensor.nbytes)
        ]
        unchecked = 0
        for piece in pieces:
            unchecked |= piece.unchecked
        scales = {piece.scale for piece in pieces}
        return Origin(
            max((piece.instruction for piece in pieces if piece.instruction is not None), default=None),
            scales.pop() if len(scales) == 1 else None,
            unchecked,
            next((piece.doubt for piece in pieces if piece.doubt), None),
            any(piece.is_input for piece in pieces),
            any(piece.is_state for piece in pieces),
            any(piece.is_opaque for piece in pieces),
            any(piece.is_void for piece in pieces),
        )

    def feeding(self, prepared: Prepared) -> Origin:
        """Of what the instruction reads, with the scale that its results will have."""
        origin = self.of(prepared.inputs)
        traits = prepared.operator.traits
        if traits.values is Values.DEQUANTIZED:
            scale = prepared.context.arguments.get(traits.output_quantization[0])
            return origin._replace(scale=abs(scale) if isinstance(scale, float) else None)
        moves = all(isinstance(call.kernel, Copy | Concatenate) for call in prepared.context.calls)
        return origin if moves else origin._replace(scale=None)


def instructions_in(mask: int) -> tuple[int, ...]:
    return tuple(index for index, bit in enumerate(reversed(f"{mask:b}")) if bit == "1")
