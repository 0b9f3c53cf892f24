"""What is done with a program, an operator's arguments or a benchdnn line."""

import copy
import os

import dspsim
from dspsim import onednn
from dspsim.api.method import interpreter_of
from dspsim.api.program import executable_of
from dspsim.kernels.isa import SUPPORTED
from dspsim.program.records import OperatorCall
from dspsim.runtime.values import snapshot
from dspsim.sequence.saving import save_program
from fuzz import damage, guards, values
from fuzz.outcomes import agree, attempt, is_refusal, outcome_of, run_command
from fuzz.targets import allowed_defects, any_target

_THREADS = [1, 1, 1, 2, 3]


def _two_kernel_paths(rng):
    """Different ones, if the CPU has several."""
    return (rng.sample(list(SUPPORTED), len(SUPPORTED)) * 2)[:2]


def call_operator(rng, name, arguments, target):
    again, paths = copy.deepcopy(arguments), _two_kernel_paths(rng)
    os.environ["DSPSIM_ISA"] = paths[0]
    with guards.Apart():
        result = attempt(dspsim.call, name, target=target, threads=rng.choice(_THREADS), **arguments)
    if not is_refusal(result):
        os.environ["DSPSIM_ISA"] = paths[1]
        other = attempt(dspsim.call, name, target=target, threads=rng.choice(_THREADS), **again)
        agree(f"{name} on {target}", result, other)
    return outcome_of(result)


def run_program(rng, name, data=None, home="generic"):
    """Loads a file, runs a method both ways, and now and then converts the file or gives it to a command."""
    program, target = attempt(dspsim.load, name, data), any_target(rng, home)
    if is_refusal(program):
        return "refused"
    spec, roll = rng.choice(executable_of(program).spec.methods), rng.random()
    outcome = _execute_and_trace(rng, program, spec, target)
    if roll < 0.25:
        _other_command(rng, program, [name, "--data", data] if data else [name], spec.name, target)
    elif roll < 0.3 and outcome == "ran":
        _convert(rng, program, spec, target)
    return outcome


def _operators_of(spec):
    return " ".join(sorted({call.operator for call in spec.instructions if isinstance(call, OperatorCall)}))


def _execute_and_trace(rng, program, spec, target):
    allow = allowed_defects(rng, target)
    fast, slow = (attempt(program.load_method, spec.name, target, rng.choice(_THREADS), allow=allow) for _ in range(2))
    if is_refusal(fast):
        return "refused"

    def traced(inputs):
        with guards.Apart():
            slow.trace(inputs)
        return snapshot(interpreter_of(slow).outputs())

    for _ in range(rng.choice([1, 1, 1, 2])):
        inputs, paths = values.inputs_for(rng, interpreter_of(fast).spec), _two_kernel_paths(rng)
        os.environ["DSPSIM_ISA"] = paths[0]
        executed = attempt(fast.execute, inputs)
        os.environ["DSPSIM_ISA"] = paths[1]
        stepped = attempt(traced, inputs)
        agree(f"{_operators_of(spec)} on {target}", executed, stepped)
        if is_refusal(executed) or is_refusal(stepped):  # their states may differ from here on
            attempt(fast.execute, inputs)
            break
    return outcome_of(executed)


def _convert(rng, program, spec, target):
    """A program that is written again must compute what it did."""
    name, target = rng.choice(["out.json", "out.json", "out.pte"]), executable_of(program).target(target).name
    if is_refusal(attempt(save_program, name, executable_of(program).spec)):
        return
    inputs = values.inputs_for(rng, executable_of(program).method(spec.name))
    before = attempt(lambda: program.load_method(spec.name, target).execute(inputs))
    if not is_refusal(before):
        after = attempt(lambda: dspsim.load(name).load_method(spec.name, target).execute(inputs))
        agree(f"{_operators_of(spec)} as {name}", before, after)


def _other_command(rng, program, source, method, target):
    options = [*source, f"--method={method}", f"--target={damage.seldom(rng, target)}"]
    size, seed = damage.seldom(rng, rng.choice(["64K", "0x100", "1.5MiB"])), f"--seed={rng.randrange(9)}"
    choices = [
        ["inspect", *options, *values.some(rng, "--arguments")],
        ["fit", *options, *values.some(rng, f"--ram={size}", f"--flash={size}", "--all", "--html=out.html")],
        *[["check", *options, *values.some(rng, seed, f"--budget={rng.choice(['', '1='])}{size}", "--strict")]] * 4,
        ["run", *options, *rng.choice([[], ["-o", "out.npz"], ["-o", "out.bin"]])],
        ["run", *options, seed, "--trace", "out.trace"],
        ["diff", *options, seed, "--against", any_target(rng), *values.some(rng, "--html=out.html", "--lsb=1")],
        ["profile", *options, "--runs", 1],
        ["golden", *options, seed, "-o", "out.h", *values.some(rng, "--approximate")],
        ["reduce", *options, seed, "--instruction", rng.randrange(3), "-o", "out.json"],
        ["convert", *source, rng.choice(["out.json", "out.pte", "out.h"])],
        *[["verify", *options]] * (6 if executable_of(program).spec.test_sets else 0),
    ]
    arguments = rng.choice(choices)
    if run_command(rng, *arguments) == "ran" and "--trace" in arguments:
        run_command(rng, "verify", *options, "--trace", "out.trace")


def show_sources(rng, model, etrecord):
    if is_refusal(attempt(dspsim.load, model, etrecord=etrecord)):
        return "refused"
    if rng.random() < 0.2:  # these print the lines
        commands = [["inspect"], ["check", "--target=hifi4"], ["fit", "--html=out.html"], ["golden", "-o", "out.h"]]
        run_command(rng, *rng.choice(commands), model, "--etrecord", etrecord)
    return "ran"


def run_benchdnn(rng, driver, name):
    problems = attempt(onednn.expand, driver, name)
    if is_refusal(problems) or not problems:
        return "refused"
    problem = rng.choice(problems)
    attempt(onednn.parse, rng.choice([problem.canonical, problem.__str__])())
    reference = rng.choice(["ocl", "benchdnn"])
    if rng.random() < 0.05:
        options = values.some(rng, "--list", f"--reference={reference}", "--output=out.npz")
        return run_command(rng, "onednn", *options, f"--{driver}", f"--batch={name}")
    return outcome_of(attempt(lambda: problem.run(problem.random_inputs(), reference=reference)))
