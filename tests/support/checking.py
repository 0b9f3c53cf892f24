"""What the tests of `check` share."""

import dspsim
from dspsim.api.program import executable_of
from dspsim.program.records import ProgramSpec
from support import DATA
from support.small_programs import floats

EXPORTS = DATA / "check"
FLAG = {"dtype": "bool", "shape": []}


def found(program, inputs=None, **options):
    """Whether an operator is registered, or depends on the release, is another test's concern."""
    findings = dspsim.check(program, inputs, **options).findings
    others = [item for item in findings if item.rule != "unregistered-operator" and "release" not in item.rule]
    return [(item.instruction, item.severity, item.rule) for item in others]


def neg(source, out):
    return {"op": "aten::neg.out", "self": source, "out": out}


def add(first, second, out):
    return {"op": "aten::add.out", "self": first, "other": second, "out": out}


def assign(target, source):
    return {"op": "aten::copy_", "self": target, "src": source}


def quantize(source, out):
    arguments = {"scale": 1.0, "zero_point": 0, "quant_min": -128, "quant_max": 127, "dtype": "int8"}
    return {"op": "cadence::quantize_per_tensor.out", "input": source, **arguments, "out": out}


def at(offset, size=4):
    return floats(size, arena=1, offset=offset)


def spec_of(program):
    return executable_of(program).spec.methods[0]


def changed(program, **fields):
    return dspsim.Program(ProgramSpec([spec_of(program)._replace(**fields)]))
