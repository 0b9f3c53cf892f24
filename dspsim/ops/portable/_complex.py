"""Complex tensors as pairs of floats, which the ordinary kernels take."""

from dspsim.kernels.operand import Operand
from dspsim.program.dtypes import FLOAT32
from dspsim.runtime.tensor import Tensor


def parts(tensor: Tensor) -> Operand:
    """The memory of a complex64 tensor, with a last dimension for the real and the imaginary part."""
    raw = tensor.raw
    return Operand.dense(raw.storage, raw.offset, FLOAT32, (*raw.shape, 2))
