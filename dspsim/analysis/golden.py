"""`dspsim.golden`: inputs, expected outputs and a checksum of every result, as a C99 header."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from dspsim.analysis.comparison.differences import crc32, in_memory_order
from dspsim.analysis.evidence.fingerprints import inputs_fingerprint, program_fingerprint
from dspsim.analysis.golden_template import TEMPLATE
from dspsim.analysis.machines import TolerantMachine, array_of, as_program, dim_order_of, flat_outputs
from dspsim.api.program import PathOrBytes, Program
from dspsim.errors import invalid, memory_errors_reported
from dspsim.formats.device.console_log import CHECKSUM_VERSION
from dspsim.program.dtypes import Array, describe
from dspsim.program.records import Shape, TensorSpec
from dspsim.runtime.inputs import checked_inputs
from dspsim.runtime.tensor import Tensor
from dspsim.runtime.walk import run_prepared, walk

_BYTES_PER_LINE = 24


def golden(
    program: Program | PathOrBytes,
    inputs: Sequence[Any] = (),
    *,
    method: str | None = None,
    target: str = "generic",
    prefix: str = "golden",
) -> str:
    """The header's text. All its names begin with `prefix`, so that firmware can include several."""
    if not isinstance(prefix, str) or not re.fullmatch(r"[A-Za-z]\w{0,39}", prefix, re.ASCII):
        raise invalid(f"the prefix must be a C identifier of at most 40 characters, found {prefix!r}")
    loaded = as_program(program).load_method(method, target, threads=1)
    spec, own = loaded._spec, loaded._machine
    machine = TolerantMachine(spec, loaded._memory, own.operators, own.target)
    arenas: dict[object, int] = {storage: number for number, storage in loaded._memory.arenas.items()}
    given, rows = checked_inputs(spec, inputs), []
    with memory_errors_reported(), np.errstate(all="ignore"):
        for prepared in walk(machine, given):
            if machine.defect:
                raise machine.defect
            run_prepared(machine, prepared)
            for index, result in enumerate(prepared.outputs):
                if isinstance(result, Tensor) and not prepared.operator.primitive:
                    place = arenas.get(result.storage, 0), result.offset, result.nbytes
                    numbers = ", ".join(map(str, (machine.executed - 1, prepared.instruction, index, *place)))
                    checksum = crc32(result.view.array(), result.dim_order)
                    about = f"{prepared.operator.name} {result}, {prepared.context.label.value}"
                    rows.append(f"    {{{numbers}, 0x{checksum:08x}u}}, /* {about} */\n")
        specs = [spec.values[index] for index in spec.inputs]
        given_in = [(v, s.dim_order) if isinstance(s, TensorSpec) else None for v, s in zip(given, specs, strict=True)]
        outputs = flat_outputs(machine.outputs())
        given_out = [(array_of(value), dim_order_of(value)) if isinstance(value, Tensor) else None for value in outputs]
        return TEMPLATE.substitute(
            prefix=prefix,
            PREFIX=prefix.upper(),
            method=re.sub(r"[^\w.-]", "_", spec.name[:80], flags=re.ASCII),
            target=own.target.name,
            version=CHECKSUM_VERSION,
            program=f"{program_fingerprint(spec):08x}",
            inputs=f"{inputs_fingerprint(spec, given):08x}",
            tensors=_tensors(prefix, "input", given_in) + _tensors(prefix, "output", given_out),
            count=len(rows),
            rows="".join(rows),
        )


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
