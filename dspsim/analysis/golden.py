"""`dspsim.golden`: inputs, expected outputs and a checksum of every result, as a C99 header."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from dspsim.analysis.comparison.differences import crc32, in_memory_order
from dspsim.analysis.evidence.fingerprints import inputs_fingerprint, program_fingerprint
from dspsim.analysis.golden_template import TEMPLATE
from dspsim.analysis.subject import Subject
from dspsim.api.program import Program
from dspsim.errors import invalid, memory_errors_reported
from dspsim.formats.device.console_log import CHECKSUM_VERSION
from dspsim.formats.files import PathOrBytes
from dspsim.program.dtypes import Array, describe
from dspsim.program.records import Shape, TensorSpec
from dspsim.runtime.inputs import checked_inputs
from dspsim.runtime.interpreter import Interpreter
from dspsim.runtime.tensor import Tensor
from dspsim.runtime.values import array_of, dim_order_of, flattened
from dspsim.targets.allowed import Allow

_BYTES_PER_LINE = 24


def golden(
    program: Program | PathOrBytes,
    inputs: Sequence[Any] = (),
    *,
    method: str | None = None,
    target: str = "generic",
    prefix: str = "golden",
    allow: Allow = (),
) -> str:
    """The header's text. All its names begin with `prefix`, so that firmware can include several.

    `allow` names known defects of the target that the generic kernel may stand in for.
    """
    if not isinstance(prefix, str) or not re.fullmatch(r"[A-Za-z]\w{0,39}", prefix, re.ASCII):
        raise invalid(f"the prefix must be a C identifier of at most 40 characters, found {prefix!r}")
    subject = Subject.of(program, method, allow)
    spec, interpreter = subject.spec, subject.load(subject.executable.target(target))
    given = checked_inputs(spec, inputs)
    with memory_errors_reported(), np.errstate(all="ignore"):
        rows = list(_result_rows(interpreter, given))
        specs = [spec.values[index] for index in spec.inputs]
        given_in = [(v, s.dim_order) if isinstance(s, TensorSpec) else None for v, s in zip(given, specs, strict=True)]
        outputs = flattened(interpreter.outputs())
        given_out = [(array_of(value), dim_order_of(value)) if isinstance(value, Tensor) else None for value in outputs]
        return TEMPLATE.substitute(
            prefix=prefix,
            PREFIX=prefix.upper(),
            method=re.sub(r"[^\w.-]", "_", spec.name[:80], flags=re.ASCII),
            target=interpreter.target.name,
            release=interpreter.target.release.name,
            version=CHECKSUM_VERSION,
            program=f"{program_fingerprint(spec):08x}",
            inputs=f"{inputs_fingerprint(spec, given):08x}",
            tensors=_tensors(prefix, "input", given_in) + _tensors(prefix, "output", given_out),
            count=len(rows),
            steps=interpreter.executed,
            allowed=_allowed_comment(interpreter),
            rows="".join(rows),
        )


def _allowed_comment(interpreter: Interpreter) -> str:
    rules = sorted({defect.rule for defect in interpreter.defects})
    return "".join(f"\n * The generic kernel stood in for the known defect {rule}." for rule in rules)


def _result_rows(interpreter: Interpreter, inputs: Sequence[Any]) -> Iterator[str]:
    """Runs the method, and gives the place and the checksum of each tensor that a kernel writes."""
    for prepared in interpreter.walk(inputs):
        interpreter.run(prepared)
        for index, result in enumerate(prepared.outputs):
            if isinstance(result, Tensor) and not prepared.operator.primitive:
                place = interpreter.arena_of(result), result.offset, result.nbytes
                numbers = ", ".join(map(str, (interpreter.executed - 1, prepared.instruction, index, *place)))
                checksum = crc32(result.view.array(), result.dim_order)
                about = f"{prepared.operator.name} {result}, {prepared.context.label.value}"
                yield f"    {{{numbers}, 0x{checksum:08x}u}}, /* {about} */\n"


def _tensors(prefix: str, role: str, tensors: list[tuple[Array, Shape] | None]) -> str:
    arrays, entries = [], []
    for index, tensor in enumerate(tensors):
        if tensor is None or not tensor[0].size:
            entries.append("    {NULL, 0},\n")
            continue
        name, data = f"{prefix}_{role}{index}", in_memory_order(*tensor).view(np.uint8).tobytes()
        lines = (data[start : start + _BYTES_PER_LINE] for start in range(0, len(data), _BYTES_PER_LINE))
        body = "".join(f"    0x{line.hex(',').replace(',', ',0x')},\n" for line in lines)
        arrays.append(
            f"static const uint8_t {name}[] = {{ /* {describe(tensor[0].dtype, tensor[0].shape)} */\n{body}}};\n"
        )
        entries.append(f"    {{{name}, {len(data)}}},\n")
    count = f"#define {prefix.upper()}_{role.upper()}S {len(tensors)}\n"
    table = f"static const {prefix}_tensor {prefix}_{role}s[] = {{\n{''.join(entries)}    {{NULL, 0}}\n}};\n\n"
    return count + "".join(arrays) + table
