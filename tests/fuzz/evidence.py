"""Cases for `verify` and `probe`: damaged evidence of a healthy board, and whole evidence of a faulty one."""

import json
import random
import tempfile
from functools import cache, partial
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np

import dspsim
from dspsim.api.program import executable_of
from dspsim.formats.device.etdump import read_etdump
from dspsim.probes.catalogue import PROBES
from dspsim.probes.prediction import candidates, predict
from dspsim.program.records import ProgramSpec
from fuzz import boards, damage, guards, programs, seeds, values
from fuzz.damage import saved
from fuzz.outcomes import DisagreementError, attempt, difference_of, is_refusal, outcome_of, run_command, show
from fuzz.targets import allowed_defects, any_target
from support import DATA
from support.command_line import command

DEVICE = DATA / "device"
_LENIENCIES = [{}, {}, {}, {}, {"approximate": True}, {"lsb": 1}]
_FAILURE_LINES = b"""E 00:00:00.1 executorch:method.cpp:1] KernelCall failed at instruction 0:2 in operator x: 0x12
dspsim error step=2 code=0x00000012
Segmentation fault (core dumped)
Setting up planned buffer 0, size 64.
Using method other
"""


class Evidence(NamedTuple):
    """What a board would send back for a program, which `model` holds."""

    model: bytes
    inputs: list | None
    content: object


_loaded = cache(dspsim.load)


@cache
def healthy_runs():
    found = []
    for number, (method, _) in enumerate(seeds.graphs()[::2] + seeds.single_calls()[::12]):
        model, inputs = seeds.pte_of(method), values.inputs_for(random.Random(number), method)
        run = attempt(boards.run_on_board, _loaded(model), inputs, "generic")
        if not is_refusal(run) and run.steps and run.has_only_real_tensors:
            found.append(Evidence(model, inputs, run))
    return found


@cache
def dumps():
    def seed(model, inputs, etdump, debug_buffer):
        flat = damage.Flat(etdump, lambda data: read_etdump(data, debug_buffer))
        return Evidence(model, inputs, (flat, debug_buffer))

    rng = random.Random(0)
    recorded = [(DEVICE / f"mlp.{suffix}").read_bytes() for suffix in ("bpte", "same.etdp", "same.bin")]
    written = [seed(model, inputs, **boards.etdump(rng, run)) for model, inputs, run in healthy_runs()]
    return [seed(recorded[0], None, *recorded[1:])] * 4 + written


@cache
def logs():
    rng = random.Random(0)
    names = [("mlp.pte", "mlp.console.txt"), ("mlp.bpte", "mlp.checksums.txt"), ("mlp.bpte", "mlp.checksums.v2.txt")]
    found = [Evidence((DEVICE / model).read_bytes(), None, (DEVICE / log).read_bytes()) for model, log in names] * 4
    for model, inputs, run in healthy_runs():
        spec = executable_of(_loaded(model)).method()
        found.append(Evidence(model, inputs, boards.golden_log(rng, run, spec, inputs)))
        if sum(output.size for output in run.outputs) < 300:
            found += [Evidence(model, inputs, boards.printed_log(f, run)) for f in rng.sample(boards.PRINTED_FORMS, 2)]
    return found


@cache
def probe_logs():
    for probe, target in product(PROBES, candidates()):
        predict(probe, target)  # these are cached, and would take a worker's first case past its cap on time
    return [path.read_bytes() for path in sorted((DATA / "probes").glob("*.log"))]


@cache
def traces():
    """The content is an archive's members. Every other one is of version 2: a frame of a stream, with its state."""
    found = []
    with tempfile.TemporaryDirectory() as name:
        model, frames, trace = Path(name, "model.pte"), Path(name, "frames.npz"), Path(name, "run.trace")
        for number, (data, inputs, _) in enumerate(healthy_runs()):
            model.write_bytes(data)
            np.savez(frames, **{f"input{place}": np.stack([value] * 2) for place, value in enumerate(inputs)})
            options = ["-i", frames, "--frames", "--trace-frame", 1] * (number % 2)
            if command("run", model, "--trace", trace, *options).status == 0:
                found.append(Evidence(data, None, damage.members_of(trace)))
    return found


def damaged_dump(rng, evidence):
    seed, roll = rng.choice(evidence), rng.random()
    flat, buffer = (rng.choice(evidence) if roll > 0.97 else seed).content
    dump = damage.of_flat(rng, flat) if roll < 0.6 else flat.data
    if roll > 0.9:
        buffer = damage.of_bytes(rng, buffer)
    elif roll > 0.82:
        dump = buffer = damage.of_text_file(rng, boards.echoed(dump, buffer), _FAILURE_LINES)
    elif roll > 0.74:
        buffer = damage.of_text_file(rng, boards.as_text(rng, buffer), _FAILURE_LINES)
    elif roll > 0.66:
        dump = damage.of_text_file(rng, boards.as_text(rng, dump), _FAILURE_LINES)
    elif roll > 0.55:  # with the rest of its static buffer
        dump = damage.of_bytes(rng, dump) + bytes(rng.randrange(40)) + dump + bytes(rng.randrange(40))
    return _verification(rng, seed, etdump=saved("run.etdp", dump), debug_buffer=saved("run.bin", buffer))


def damaged_log(rng, evidence):
    seed, donor = rng.choices(evidence, k=2)
    text = damage.of_text_file(rng, seed.content * rng.choice([1, 1, 1, 2]), donor.content + _FAILURE_LINES)
    return _verification(rng, seed, log=saved("log.txt", text))


def damaged_probe_log(rng, texts):
    """A few runs from each of one or two boards."""
    names = []
    for number, text in enumerate(rng.choices(texts, k=rng.choice([1, 1, 2]))):
        start = rng.randrange(len(text))
        part = text[start : start + rng.choice([1000, 3000])]
        names.append(saved(f"{number}.log", damage.of_text_file(rng, part, text[:1000] + _FAILURE_LINES)))
    return partial(run_command, rng, "probe", "--log", *names)


def damaged_trace(rng, evidence):
    (seed, donor), roll = rng.choices(evidence, k=2), rng.random()
    members = dict(seed.content)
    if roll < 0.5:
        index, other = (json.loads(item.content["trace.json"]) for item in (seed, donor))
        members["trace.json"] = json.dumps(damage.of_json(rng, index, other))
    elif roll < 0.75:
        name = rng.choice([name for name in members if name.endswith(".npy")])
        members[name] = damage.of_npy(rng, members[name])
    data = damage.archive(members) if roll < 0.75 else damage.of_archive(rng, members)
    return _verification(rng, seed, trace=saved("run.trace", data))


def damaged_memory(rng, evidence):
    """A debugger's dumps of results and arenas, given to the command."""
    model, inputs, run = rng.choice(evidence)
    np.savez("inputs.npz", **{f"input{place}": value for place, value in enumerate(inputs)})
    options = [saved("model.pte", model), *["-i", "inputs.npz"] * bool(inputs)]

    def dumped(name, data):
        data = boards.as_text(rng, data) if rng.random() < 0.3 else data
        return saved(name, damage.of_bytes(rng, data) if rng.random() < 0.3 else data)

    for number, step in enumerate(rng.choices(run.steps, k=rng.choice([1, 1, 2, 3]))):
        at = step.instruction if rng.random() < 0.8 else rng.randint(-1, len(run.steps))
        if rng.random() < 0.5:
            for arena, data in run.arenas[step.instruction].items():
                options.append(f"--arena={damage.seldom(rng, str(arena))}={dumped(f'{number}.{arena}.bin', data)}")
            options.append(f"--after={damage.seldom(rng, str(at))}")
        elif step.outputs:
            result = np.asarray(rng.choice(step.outputs))
            suffix, data = rng.choice([(".bin", result.tobytes()), (".npy", damage.npy(result))])
            options.append(f"--tensor={damage.seldom(rng, str(at))}={dumped(f'{number}{suffix}', data)}")
    reduce = ["reduce", "-o", "out.json"]
    return partial(run_command, rng, *rng.choice([["verify"], ["verify"], ["verify", "--all"], reduce]), *options)


def _verification(rng, seed, **evidence):
    return partial(verify_evidence, rng, _loaded(seed.model), seed.inputs, evidence)


def verify_evidence(rng, program, inputs, evidence):
    """`evidence` holds options of `dspsim.verify`."""
    if rng.random() < 0.05:
        return outcome_of(attempt(dspsim.reduce, program, inputs, path="out.json", **evidence))
    target, calls = any_target(rng), executable_of(program).spec.methods[0].instructions
    options = [
        *[{}] * 4,
        {"target": target, "allow": allowed_defects(rng, target)},
        {"target": target, "approximate": True},
        {"lsb": 1},
        {"rtol": 0.01},
        {"opaque": [call.operator for call in rng.choices(calls or [None]) if hasattr(call, "operator")]},
    ]
    return show(rng, attempt(dspsim.verify, program, inputs, **evidence, **rng.choice(options)))


def faulty_board(rng, groups):
    method, home = rng.choice(rng.choice(groups))
    method = programs.mutated(rng, method) if rng.random() < 0.25 else method
    return partial(find_fault, rng, saved("model.pte", seeds.pte_of(method)), any_target(rng, home))


def find_fault(rng, name, target):
    """Plants a fault in a board, so that the searches for a cause meet every operator and every form of evidence."""
    program = attempt(dspsim.load, name)
    if is_refusal(program) or is_refusal(attempt(program.load_method, target=target)):
        return "refused"
    spec = executable_of(program).method()
    inputs = values.inputs_for(rng, spec)
    healthy = attempt(boards.run_on_board, program, inputs, target)
    faulty = healthy if is_refusal(healthy) else attempt(_faulty_run, rng, spec, inputs, target, healthy)
    if is_refusal(faulty):
        return "refused"
    evidence, leniency = _sent_back(rng, faulty, spec, inputs), rng.choice(_LENIENCIES)
    with guards.Apart():
        verdict = attempt(dspsim.verify, program, inputs, target=target, **evidence, **leniency)
    if "trace" in evidence and not leniency and not is_refusal(verdict):
        _check_verdict(verdict, healthy, faulty)
    return show(rng, verdict)


def _check_verdict(verdict, healthy, faulty):
    difference = difference_of(*([step.outputs for step in run.steps] for run in (healthy, faulty)))
    if difference and verdict.ok:
        raise DisagreementError("a trace with a wrong result passes", difference, str(verdict))
    if not difference and verdict.mismatches:
        raise DisagreementError("a healthy trace fails", str(verdict))


def _faulty_run(rng, spec, inputs, target, healthy):
    """The board has another build, a damaged program, other inputs, or a kernel that spoils its result."""
    guilty, roll = rng.choice([step.instruction for step in healthy.steps] or [0]), rng.random()

    def spoil(instruction, results):
        for result in rng.choices(results) if results and instruction == guilty else ():
            result[...] = values.spoiled(rng, result)

    if roll < 0.15:
        target = any_target(rng, target)
    elif roll < 0.45:
        spec = programs.with_fault(rng, spec)
    elif roll < 0.5:
        inputs = [values.spoiled(rng, value) if isinstance(value, np.ndarray) else value for value in inputs]
    return boards.run_on_board(dspsim.Program(ProgramSpec([spec])), inputs, target, spoil if roll >= 0.5 else None)


def _sent_back(rng, run, spec, inputs):
    forms = [lambda: {"trace": run.steps}] * 5
    forms += [lambda: {"expected": run.outputs}, lambda: {"log": boards.golden_log(rng, run, spec, inputs)}]
    if run.steps:
        stops = sorted(rng.sample(list(run.arenas), min(len(run.arenas), 2)))
        forms.append(lambda: {"arena": [run.arenas[stop] for stop in stops], "after": stops})
    if run.has_only_real_tensors:
        forms += [lambda: boards.etdump(rng, run)]
        forms += [lambda: {"log": boards.printed_log(rng.choice(boards.PRINTED_FORMS), run)}]
    return rng.choice(forms)()
