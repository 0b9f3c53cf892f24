"""`dspsim.golden`: inputs, expected outputs and a checksum of every result, as a C99 header."""

import re
from collections.abc import Iterator, Sequence
from pathlib import PureWindowsPath
from typing import Any, NamedTuple

import numpy as np

from dspsim.analysis.bounds import header
from dspsim.analysis.bounds.rules import bound_of
from dspsim.analysis.comparison.differences import crc32, in_memory_order
from dspsim.analysis.evidence.fingerprints import inputs_fingerprint, program_fingerprint
from dspsim.analysis.golden_template import TEMPLATE
from dspsim.analysis.subject import Subject
from dspsim.api.program import Program
from dspsim.errors import Site, invalid, memory_errors_reported
from dspsim.formats.device.console_log import CHECKSUM_VERSION
from dspsim.formats.files import PathOrBytes
from dspsim.program.dtypes import Array, describe, is_floating
from dspsim.program.records import Shape, TensorSpec
from dspsim.runtime.inputs import checked_inputs
from dspsim.runtime.interpreter import Interpreter
from dspsim.runtime.tensor import Tensor
from dspsim.runtime.values import array_of, dim_order_of, flattened
from dspsim.sequence.restarts import with_restarts
from dspsim.targets.allowed import Allow

_BYTES_PER_LINE = 24


class _GoldenResult(NamedTuple):
    row: str
    bounded: tuple[Array, ...]  # if it has a bound: its values, the least and the greatest, in memory order


def golden(
    program: Program | PathOrBytes,
    inputs: Sequence[Any] = (),
    *,
    method: str | None = None,
    target: str = "generic",
    prefix: str = "golden",
    allow: Allow = (),
    approximate: bool = False,
) -> str:
    """The header's text. All its names begin with `prefix`, so that firmware can include several.

    `allow` names known defects of the target that the generic kernel may stand in for. With `approximate`, the board
    compares the results that depend on its maths library or compiler within their bounds, and goes on from the golden
    values.
    """
    if not isinstance(prefix, str) or not re.fullmatch(r"[A-Za-z]\w{0,39}", prefix, re.ASCII):
        raise invalid(f"the prefix must be a C identifier of at most 40 characters, found {prefix!r}")
    subject = Subject.of(program, method, allow).comparable()
    spec, interpreter = subject.spec, subject.load(subject.executable.target(target))
    given, on_board = checked_inputs(spec, inputs), with_restarts(spec, subject.executable.operators)
    with memory_errors_reported(), np.errstate(all="ignore"):
        results = list(_results(subject, interpreter, given, approximate))
        specs = spec.input_specs
        given_in = [(v, s.dim_order) if isinstance(s, TensorSpec) else None for v, s in zip(given, specs, strict=True)]
        outputs = flattened(interpreter.outputs())
        given_out = [(array_of(value), dim_order_of(value)) if isinstance(value, Tensor) else None for value in outputs]
        return TEMPLATE.substitute(
            prefix=prefix,
            PREFIX=prefix.upper(),
            method=_plain(spec.name),
            target=interpreter.target.name,
            release=interpreter.target.release.name,
            version=CHECKSUM_VERSION,
            program=f"{program_fingerprint(on_board):08x}",
            inputs=f"{inputs_fingerprint(spec, given):08x}",
            tensors=_tensors(prefix, "input", given_in) + _tensors(prefix, "output", given_out),
            count=len(results),
            steps=interpreter.executed + len(on_board.instructions) - len(spec.instructions),
            allowed=_allowed_comment(interpreter),
            rows="".join(result.row for result in results),
            bounds=_bounds(prefix, results) if approximate else "",
            report="report_within_bound" if approximate else "report",
        )


def _allowed_comment(interpreter: Interpreter) -> str:
    rules = sorted({defect.rule for defect in interpreter.defects})
    return "".join(f"\n * The generic kernel stood in for the known defect {rule}." for rule in rules)


def _source_comment(site: Site) -> str:
    """Only the file's name and the line's number, since the code could end the comment."""
    if site.source is None:
        return ""
    return f", {_plain(PureWindowsPath(site.source.file).name)}:{site.source.line}"


def _plain(name: str) -> str:
    return re.sub(r"[^\w.-]", "_", name[:80], flags=re.ASCII)


def _results(
    subject: Subject, interpreter: Interpreter, inputs: Sequence[Any], approximate: bool
) -> Iterator[_GoldenResult]:
    """Runs the method, and gives the place and the checksum of each tensor that a kernel writes."""
    for prepared in interpreter.walk(inputs):
        bound = bound_of(prepared, subject.executable.operators) if approximate else None
        interpreter.run(prepared)
        for index, result in enumerate(prepared.outputs):
            if isinstance(result, Tensor) and not prepared.operator.primitive:
                place = interpreter.arena_of(result), result.offset, result.nbytes
                numbers = ", ".join(map(str, (interpreter.executed - 1, prepared.instruction, index, *place)))
                checksum = crc32(result.view.array(), result.dim_order)
                about = f"{prepared.operator.name} {result}, {prepared.context.label.value}"
                about += _source_comment(prepared.site)
                arrays = (result.view.array(), *bound.intervals[index]) if bound and place[0] and result.size else ()
                bounded = tuple(in_memory_order(array, result.dim_order).copy() for array in arrays)
                yield _GoldenResult(f"    {{{numbers}, 0x{checksum:08x}u}}, /* {about} */\n", bounded)


def _bounds(prefix: str, results: list[_GoldenResult]) -> str:
    arrays, rows = [], []
    for row, result in enumerate(results):
        if result.bounded:
            names, dtype = [f"{prefix}_{part}{row}" for part in ("values", "low", "high")], result.bounded[0].dtype
            arrays += [_array(name, data, data.shape) for name, data in zip(names, result.bounded, strict=True)]
            infinity = int(np.array(np.inf, dtype).view(f"u{dtype.itemsize}")) if is_floating(dtype) else 0
            rows.append(
                f"    {{{row}, {dtype.itemsize}, {int(dtype.kind == 'i')}, {infinity:#x}ull, {', '.join(names)}}},\n"
            )
    return header.TEMPLATE.substitute(prefix=prefix, PREFIX=prefix.upper(), arrays="".join(arrays), rows="".join(rows))


def _array(name: str, elements: Array, shape: Shape) -> str:
    data = elements.view(np.uint8).tobytes()
    lines = (data[start : start + _BYTES_PER_LINE] for start in range(0, len(data), _BYTES_PER_LINE))
    body = "".join(f"    0x{line.hex(',').replace(',', ',0x')},\n" for line in lines)
    return f"static const uint8_t {name}[] = {{ /* {describe(elements.dtype, shape)} */\n{body}}};\n"


def _tensors(prefix: str, role: str, tensors: list[tuple[Array, Shape] | None]) -> str:
    arrays, entries = [], []
    for index, tensor in enumerate(tensors):
        if tensor is None or not tensor[0].size:
            entries.append("    {NULL, 0},\n")
            continue
        name = f"{prefix}_{role}{index}"
        arrays.append(_array(name, in_memory_order(*tensor), tensor[0].shape))
        entries.append(f"    {{{name}, {tensor[0].nbytes}}},\n")
    count = f"#define {prefix.upper()}_{role.upper()}S {len(tensors)}\n"
    table = f"static const {prefix}_tensor {prefix}_{role}s[] = {{\n{''.join(entries)}    {{NULL, 0}}\n}};\n\n"
    return count + "".join(arrays) + table
