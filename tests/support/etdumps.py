"""Writes ETDumps, for the cases that the recorded ones do not cover."""

import flatbuffers
import numpy as np

from dspsim.program.dtypes import SCALAR_TYPE_CODES


def write_etdump(runs, size_prefixed=True, stepped=False):
    """Each run is a trace and a list of outputs, and optionally its test set. Returns options for `dspsim.verify`.

    With `stepped`, all are in one block, as `Method::step()` logs them.
    """
    builder, buffer = flatbuffers.Builder(), bytearray()

    def table(*fields):
        builder.StartObject(8)
        for slot, kind, value in fields:
            getattr(builder, f"Prepend{kind}Slot")(slot, value, None)
        return builder.EndObject()

    def child(slot, offset):
        return slot, "UOffsetTRelative", offset

    def tables(offsets):
        builder.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            builder.PrependUOffsetTRelative(offset)
        return builder.EndVector()

    def step_end(instruction):
        return table(child(0, table(child(0, builder.CreateString("Method::step")), (2, "Int32", instruction))))

    def event(chain, instruction, array, is_marked=False):
        """The array's own strides are its dim order."""
        if isinstance(array, int):
            value = table((0, "Int8", 1), child(3, table((0, "Int64", array))))
            return table(child(2, table((0, "Int64", chain), (1, "Int32", instruction), child(2, value))))
        vectors = array.shape, [stride // array.itemsize for stride in array.strides]
        sizes, strides = (builder.CreateNumpyVector(np.array(vector, np.int64)) for vector in vectors)
        code = SCALAR_TYPE_CODES[array.dtype.name]
        tensor = table((0, "Int8", code), child(1, sizes), child(2, strides), (3, "Int64", len(buffer)))
        buffer.extend(array.ravel("K").tobytes())
        mark = [child(7, table((0, "Bool", True)))] if is_marked else []
        value = table((0, "Int8", 5), child(1, tensor), *mark)
        return table(child(2, table((0, "Int64", chain), (1, "Int32", instruction), child(2, value))))

    blocks, shared = [], []
    for steps, outputs, *test_set in runs:
        logged = [step for step in steps if "prim::" not in step.operator and "sym_size" not in step.operator]
        if stepped:
            for step in steps:
                shared += [
                    event(0, step.instruction, array)
                    for array in step.outputs
                    if any(step is other for other in logged)
                ]
                shared.append(step_end(step.instruction))
            shared += [event(0, steps[-1].instruction, array, is_marked=True) for array in outputs]
            continue
        events = [event(0, step.instruction, array) for step in logged for array in step.outputs]
        events = tables(events + [event(-1, 0, array) for array in outputs])
        blocks.append(table((1, "Int32", test_set[0] if test_set else -1), child(3, events)))
    root = table(child(1, tables([table(child(3, tables(shared)))] if stepped else blocks)))
    (builder.FinishSizePrefixed if size_prefixed else builder.Finish)(root, b"ED00")
    return {"etdump": bytes(builder.Output()), "debug_buffer": bytes(buffer)}
