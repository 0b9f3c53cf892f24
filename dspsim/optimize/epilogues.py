"""Moves a table or a quantization into the call that makes its input, if nothing else reads that."""

from collections import Counter
from dataclasses import replace

import numpy as np

from dspsim.kernels.kernel import Call
from dspsim.kernels.operand import Storage
from dspsim.kernels.quantize.quantizers import LookUp, Quantize
from dspsim.kernels.quantize.requantization import ByteTable, Requantization, Requantizing
from dspsim.kernels.reduce.softmax import ByteSoftmax
from dspsim.runtime.graph import Graph


def fuse_epilogues(graph: Graph) -> Graph:
    readers = Counter(operand.storage for call in graph.calls for operand in call.inputs)
    readers.update(result.storage for result in graph.results)
    calls: list[Call] = []
    producers: dict[Storage, int] = {}
    for call in graph.calls:
        position = producers.get(call.inputs[0].storage) if len(call.inputs) == 1 else None
        if position is not None and readers[call.inputs[0].storage] == 1 and (fused := _fused(calls[position], call)):
            calls[position] = fused
        else:
            position = len(calls)
            calls.append(call)
        producers[call.outputs[0].storage] = position
    return Graph(calls, graph.results)


def _fused(producer: Call, consumer: Call) -> Call | None:
    kernel, made, read = producer.kernel, producer.outputs[0], consumer.inputs[0]
    if not (
        isinstance(kernel, Requantizing) and read.contiguous and (read.dtype, read.size) == (made.dtype, made.size)
    ):
        return None
    before, then = kernel.requantization, consumer.kernel
    after: Requantization | None
    if before and isinstance(then, LookUp) and then.entries.itemsize == 1:
        first = before.table
        table = (
            ByteTable(first.dtype, then.entries[first.entries.view(np.uint8)])
            if first
            else ByteTable(made.dtype, then.entries)
        )
        after = before._replace(table=table)
    elif not before and isinstance(kernel, ByteSoftmax) and isinstance(then, Quantize):
        after = then.requantization
    else:
        return None
    outputs = (consumer.outputs[0].reshape(made.shape),)
    return Call(
        replace(kernel, requantization=after), producer.inputs, outputs, producer.instructions + consumer.instructions
    )
