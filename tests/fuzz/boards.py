"""A make-believe board, and each form in which it can send back a run."""

import base64
from typing import NamedTuple

import numpy as np

import dspsim
from dspsim.analysis.comparison.differences import crc32
from dspsim.analysis.evidence.fingerprints import inputs_fingerprint, program_fingerprint
from dspsim.api.method import interpreter_of
from dspsim.program.dtypes import is_floating
from dspsim.runtime.inputs import checked_inputs
from dspsim.runtime.tensor import Tensor
from dspsim.runtime.values import snapshot
from support import runner_logs
from support.etdumps import write_etdump

PRINTED_FORMS = (*runner_logs.FORMS, "headed")


class BoardRun(NamedTuple):
    steps: list
    outputs: list
    checksums: list  # instruction, result and CRC-32
    arenas: dict  # by instruction: the bytes, after it, of each arena that has been written to
    executed: int

    @property
    def has_only_real_tensors(self):
        """The writers of ETDumps and printed logs take nothing else."""
        found = [*self.outputs, *(result for step in self.steps for result in step.outputs if np.ndim(result))]
        return all(isinstance(item, np.ndarray) and item.dtype.kind != "c" for item in found)


def run_on_board(program, inputs, target, spoil=None):
    """`spoil` is given each instruction's number and results, which it may change in place."""
    interpreter = interpreter_of(program.load_method(target=target))
    steps, checksums, arenas, written = [], [], {}, {}
    for prepared in interpreter.walk(checked_inputs(interpreter.spec, inputs)):
        interpreter.run(prepared)
        at, tensors = prepared.instruction, {n: it for n, it in enumerate(prepared.outputs) if isinstance(it, Tensor)}
        if spoil and prepared.context.calls:
            spoil(at, [tensor.view.array() for tensor in tensors.values()])
        steps.append(dspsim.TraceStep(at, prepared.operator.name, snapshot(prepared.outputs), ""))
        if not prepared.operator.primitive:
            checksums += [(at, n, crc32(tensor.view.array(), tensor.dim_order)) for n, tensor in tensors.items()]
        written |= {interpreter.arena_of(tensor): tensor.storage for tensor in tensors.values()}
        arenas.setdefault(at, {arena: storage.data.tobytes() for arena, storage in written.items() if arena})
    return BoardRun(steps, snapshot(interpreter.outputs()), checksums, arenas, interpreter.executed)


def etdump(rng, run):
    stepped = bool(run.steps) and rng.random() < 0.2
    steps = [step._replace(outputs=[it for it in step.outputs if isinstance(it, np.ndarray)]) for step in run.steps]
    return write_etdump([(steps, run.outputs)] * rng.choice([1, 1, 1, 2]), rng.random() < 0.8, stepped)


def golden_log(rng, run, spec, inputs):
    """Of either version. In version 2, some results are compared within bounds."""
    version, given = rng.choice([1, 2, 2]), checked_inputs(spec, inputs)
    fingerprints = f"program={program_fingerprint(spec):08x} inputs={inputs_fingerprint(spec, given):08x}"
    lines, bounded = [f"dspsim golden v{version} {fingerprints}"], rng.choice([0, 0, 0.5]) * (version - 1)
    for instruction, result, checksum in run.checksums:
        fields = f"instruction={instruction} result={result} value={checksum:08x}"
        if rng.random() < bounded:
            outside = rng.choice(["0 ok", "0 ok", "2 DIFFERS"])
            lines.append(f"dspsim bounded {fields} golden={checksum ^ rng.randrange(2):08x} outside={outside}")
        else:
            lines.append(f"dspsim crc32 {fields} ok")
    return "\n".join([*lines, *[f"dspsim steps={run.executed} end"] * (version - 1), ""]).encode()


def printed_log(form, run):
    with np.errstate(invalid="ignore"):
        outputs = [item.astype(np.float64) if is_floating(item.dtype) else item for item in run.outputs]
    text = runner_logs.printed_log("zu" if form == "headed" else form, outputs)
    for place, output in enumerate(outputs if form == "headed" else ()):
        text = text.replace("zu elements of output zu", f"{min(output.size, 20)} elements of output {place}", 1)
    return text.encode()


def as_text(rng, data):
    """As firmware prints bytes, or a debugger saves them."""
    pieces = [data[start : start + 32] for start in range(0, len(data), 32)]
    text = rng.choice(
        [
            lambda: "\n".join(piece.hex() for piece in pieces),
            lambda: "\r\n".join("0x" + piece.hex(",").replace(",", ", 0x") + "," for piece in pieces),
            lambda: base64.encodebytes(data).decode(),
            lambda: "\n".join(base64.b64encode(piece).decode() for piece in pieces),
        ]
    )()
    return text.encode(rng.choice(["ascii"] * 4 + ["utf-8-sig", "utf-16"]))


def echoed(dump, buffer):
    """As upstream's Arm runner prints both files."""
    files = (b"etdump", dump), (b"debug_buffer", buffer)
    lines = [b'echo "%s" | base64 -d >%s.bin' % (base64.b64encode(data), stem) for stem, data in files]
    return b"\n".join([b"I [executorch:runner.cpp:1] Method loaded.", b"#[RUN THIS]", *lines, b"#[END]", b""])
