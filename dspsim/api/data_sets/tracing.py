"""Records a trace: of a single call, or of one sample among those of a data set."""

from collections.abc import Callable, Sequence
from itertools import count
from typing import Any

from dspsim.api.data_sets.frames import Carry, Feeder
from dspsim.formats.device.trace import Trace, TraceEntry
from dspsim.runtime.inputs import checked_inputs
from dspsim.runtime.interpreter import Interpreter
from dspsim.runtime.values import snapshot


def traced(interpreter: Interpreter, inputs: Sequence[Any]) -> Trace:
    spec = interpreter.spec
    entries = [
        TraceEntry(prepared.instruction, prepared.operator.name, results, prepared.context.label.value)
        for prepared, results in interpreter.trace(inputs)
    ]
    outputs, passed = snapshot(interpreter.outputs()), sorted({defect.rule for defect in interpreter.defects})
    return Trace(interpreter.target.name, spec.name, checked_inputs(spec, inputs), outputs, entries, passed)


def tracing_runner(
    interpreter: Interpreter, carry: Carry, frame: int, save: Callable[[Trace], None]
) -> Callable[[Any], list[Any]]:
    """Runs consecutive frames, and hands `save` the trace of one, with the memory that it started from."""
    feeder, numbers = Feeder(interpreter, True, carry), count()

    def run(sample: Sequence[Any]) -> list[Any]:
        inputs = feeder.inputs(sample)
        if next(numbers) == frame:
            state = interpreter.save_state()
            save(trace := traced(interpreter, inputs)._replace(frame=frame, state=state))
            outputs = trace.outputs
        else:
            outputs = interpreter.execute(inputs)
        feeder.keep(outputs)
        return outputs

    return run
