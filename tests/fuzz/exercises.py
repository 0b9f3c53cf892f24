"""What is done with a mutant. Each exercise returns "ran" or "refused"; any exception that it lets out is a finding."""

import copy
import json
import os
from pathlib import Path

import numpy as np

import dspsim
from dspsim import onednn
from dspsim.api.method import interpreter_of
from dspsim.api.program import executable_of
from dspsim.formats.programs.pte_writer import write_pte
from dspsim.formats.tensors.reading import read_tensors
from dspsim.kernels.isa import SUPPORTED
from dspsim.program.records import OperatorCall, TensorSpec
from dspsim.runtime.values import snapshot
from dspsim.targets.target import TARGETS
from fuzz import guards, values
from support.bits import assert_same_bits
from support.command_line import command

_TARGETS = [*TARGETS, "generic", "generic"]
_THREADS = [1, 1, 1, 2, 3]


class DisagreementError(Exception):
    """Two ways to the same result gave different ones."""


def attempt(function, *args, **kwargs):
    """The result, or the refusal. Running out of memory under the fuzzer's small limits means that one is missing."""
    try:
        return function(*args, **kwargs)
    except dspsim.Error as error:
        if error.code == dspsim.ErrorCode.MemoryAllocationFailed:
            raise
        str(error).encode()
        return error


def outcome_of(result):
    return "refused" if isinstance(result, dspsim.Error) else "ran"


def _agree(subject, first, second):
    """Limits apply to memory, which two ways use differently."""
    errors = [result for result in (first, second) if isinstance(result, dspsim.Error)]
    if len(errors) == 1 and errors[0].code != dspsim.ErrorCode.OutOfResources:
        raise DisagreementError(f"only one run of {subject} is refused", errors[0])
    try:
        if not errors:
            _assert_same(first, second)
    except AssertionError as error:
        raise DisagreementError(f"two runs of {subject} differ", error) from None


def _assert_same(first, second):
    if isinstance(first, list):
        assert len(first) == len(second)
        for pair in zip(first, second, strict=True):
            _assert_same(*pair)
    elif isinstance(first, np.ndarray):
        with np.errstate(invalid="ignore"):
            assert_same_bits(first, second)
    else:
        assert repr(first) == repr(second)


def _choose_kernel_path(rng):
    os.environ["DSPSIM_ISA"] = rng.choice(list(SUPPORTED))


def call_operator(rng, name, arguments):
    target, again = rng.choice(_TARGETS), copy.deepcopy(arguments)
    _choose_kernel_path(rng)
    with guards.Apart():
        result = attempt(dspsim.call, name, target=target, threads=rng.choice(_THREADS), **arguments)
    if not isinstance(result, dspsim.Error):
        _choose_kernel_path(rng)
        other = attempt(dspsim.call, name, target=target, threads=rng.choice(_THREADS), **again)
        _agree(f"{name} on {target}", result, other)
    return outcome_of(result)


def inputs_for(rng, method):
    def made(spec):
        smaller = spec.dynamism and rng.random() < 0.4
        shape = tuple(rng.choice([size, rng.randint(0, size)]) for size in spec.shape) if smaller else spec.shape
        return values.array(rng, spec.dtype, shape)

    specs = [method.values[index] for index in method.inputs]
    return [made(spec) if isinstance(spec, TensorSpec) else spec for spec in specs]


def run_program(rng, name, data=None):
    """Loads a file, runs a method both ways, and now and then gives the file to a command."""
    program, target = attempt(dspsim.load, name, data), rng.choice(_TARGETS)
    if isinstance(program, dspsim.Error):
        return "refused"
    spec = rng.choice(executable_of(program).spec.methods)
    outcome = _execute_and_trace(rng, program, spec.name, target)
    if rng.random() < 0.2:
        _other_command(rng, program, [name, "--data", data] if data else [name], spec.name, target)
    return outcome


def _execute_and_trace(rng, program, name, target):
    fast, slow = (attempt(program.load_method, name, target, rng.choice(_THREADS)) for _ in range(2))
    if isinstance(fast, dspsim.Error):
        return "refused"

    def traced(inputs):
        with guards.Apart():
            slow.trace(inputs)
        return snapshot(interpreter_of(slow).outputs())

    operators = sorted(
        {call.operator for call in interpreter_of(fast).spec.instructions if isinstance(call, OperatorCall)}
    )
    for _ in range(rng.choice([1, 1, 1, 2])):
        inputs = inputs_for(rng, interpreter_of(fast).spec)
        _choose_kernel_path(rng)
        executed = attempt(fast.execute, inputs)
        _choose_kernel_path(rng)
        stepped = attempt(traced, inputs)
        _agree(" ".join(operators), executed, stepped)
        if "refused" in (outcome_of(executed), outcome_of(stepped)):  # their states may differ from here on
            attempt(fast.execute, inputs)
            break
    return outcome_of(executed)


def _other_command(rng, program, source, method, target):
    options = [*source, f"--method={method}", "--target", target]
    choices = [
        ["inspect", *options],
        ["inspect", *options, "--arguments"],
        ["fit", *options, "--ram", "64K", "--html", "out.html"],
        ["check", *options],
        ["check", *options, "--seed", 1],
        ["run", *options, *rng.choice([[], ["-o", "out.npz"], ["-o", "out.bin"]])],
        ["run", *options, "--trace", "out.trace"],
        ["diff", *options, "--against", rng.choice(_TARGETS), "--html", "out.html"],
        ["profile", *options, "--runs", 1],
        ["golden", *options, "-o", "out.h"],
        ["reduce", *options, "--seed", 1, "--instruction", rng.randrange(3), "-o", "out.json"],
        ["convert", *source, rng.choice(["out.json", "out.pte"])],
        *[["verify", *options]] * (6 if executable_of(program).spec.test_sets else 0),
    ]
    arguments = rng.choice(choices)
    if run_command(rng, *arguments) == "ran" and "--trace" in arguments:
        run_command(rng, "verify", *options, "--trace", "out.trace")


def run_command(rng, *arguments):
    as_json = rng.random() < 0.4
    status, out, err = command(*arguments, *["--json"] * as_json)
    assert status in (0, 1, 2), (arguments, status, err)
    assert "out of memory" not in err, (arguments, err)
    assert (out + err).replace("\n", "").isprintable(), (arguments, out, err)
    assert not as_json or isinstance(json.loads(out), dict), (arguments, out)
    return "refused" if status == 2 else "ran"


def verify_evidence(rng, program, inputs, evidence):
    """`evidence` holds options of `dspsim.verify`."""
    options = rng.choice([{}, {}, {}, {"target": rng.choice(_TARGETS)}, {"lsb": 1}, {"rtol": 0.01}])
    verdict = attempt(dspsim.verify, program, inputs, **evidence, **options)
    if not isinstance(verdict, dspsim.Error):
        json.dumps(verdict.to_dict())
        rng.choice([verdict.__str__, verdict.__str__, verdict.to_html])().encode()
    return outcome_of(verdict)


def verify_spoiled_trace(rng, name):
    """Gives one instruction a wrong result, so that the search for a cause meets every operator."""
    program = attempt(dspsim.load, name)
    method = program if outcome_of(program) == "refused" else attempt(program.load_method, target=rng.choice(_TARGETS))
    if isinstance(method, dspsim.Error):
        return "refused"
    inputs = inputs_for(rng, interpreter_of(method).spec)
    steps = attempt(method.trace, inputs)
    if isinstance(steps, dspsim.Error):
        return "refused"
    results = [result for step in steps for result in step.outputs if isinstance(result, np.ndarray)]
    for result in rng.choices(results) if results else ():
        flat, at = result.reshape(-1), rng.choice([slice(None), slice(1), slice(-3, None), slice(None, None, 2)])
        last_bit_flipped = (flat.view(f"u{flat.itemsize}") ^ 1).view(flat.dtype)
        flat[at] = rng.choice([values.array(rng, flat.dtype, flat.shape), flat[::-1], last_bit_flipped])[at]
    with guards.Apart():
        return verify_evidence(rng, program, inputs, {"trace": steps})


def read_tensor_file(rng, program, name):
    """As an input, as expected outputs, or as a data set."""
    if rng.random() < 0.85:
        method = program.load_method()
        if rng.random() < 0.3:
            return verify_evidence(rng, program, inputs_for(rng, interpreter_of(method).spec), {"expected": name})
        specs = [interpreter_of(method).spec.values[index] for index in interpreter_of(method).spec.inputs]
        return outcome_of(attempt(lambda: method.execute(read_tensors([name], specs))))
    Path("model.pte").write_bytes(write_pte(executable_of(program).spec))
    return run_command(rng, "run", "model.pte", "-i", name, *rng.choice([[], ["--samples", "--jobs", 1]]))


def run_benchdnn(rng, driver, name):
    problems = attempt(onednn.expand, driver, name)
    if isinstance(problems, dspsim.Error) or not problems:
        return "refused"
    problem = rng.choice(problems)
    attempt(onednn.parse, rng.choice([problem.canonical, problem.__str__])())
    reference = rng.choice(["ocl", "benchdnn"])
    return outcome_of(attempt(lambda: problem.run(problem.random_inputs(), reference=reference)))
