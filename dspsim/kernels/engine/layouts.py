"""Gives a kernel its operands in layouts that it can take."""

from dspsim.kernels.kernel import Call
from dspsim.kernels.movement.copies import Copy
from dspsim.kernels.operand import Operand


def with_layout_copies(call: Call) -> list[Call]:
    """The call, after copies of the inputs that its kernel cannot read as they lie, and before copies to any outputs
    that are not contiguous. Its outputs must be dense, though in any order of dimensions.
    """
    kernel, inputs, outputs, instructions = call
    if kernel.pointwise and not outputs[0].contiguous:
        order = outputs[0].memory_order
        inputs, outputs = tuple(operand.permute(order) for operand in inputs), (outputs[0].permute(order),)
    calls, after = [], []
    readable, writable = list(inputs), list(outputs)
    for position, operand in enumerate(inputs):
        if not kernel.accepts(position, operand):
            readable[position] = Operand.temporary(operand.dtype, operand.shape)
            calls.append(Call(Copy(), (operand,), (readable[position],), instructions))
    for position, operand in enumerate(outputs):
        if not operand.contiguous:
            writable[position] = Operand.temporary(operand.dtype, operand.shape)
            order = operand.memory_order
            after.append(Call(Copy(), (writable[position].permute(order),), (operand.permute(order),), instructions))
    calls += [Call(kernel, tuple(readable), tuple(writable), instructions), *after]
    return [call for call in calls if call.kernel.has_effects or any(output.size for output in call.outputs)]
