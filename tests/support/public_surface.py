"""The public interface of the dspsim that is installed, as a set of one-line facts. It uses public names only.

To record a release, in `tests`: python -m support.public_surface > data/surface/VERSION.txt
"""

import inspect
import json
import re
import tempfile
from contextlib import chdir, redirect_stdout, suppress
from io import StringIO

import numpy as np

import dspsim
import dspsim.onednn
import dspsim.testing
from dspsim.cli import main
from support import DATA, MODELS
from support.command_line import command

REQUIRES = " requires "  # the one kind of fact that a later release may drop, and may not add
_COMMANDS = "run inspect verify diff check reduce golden ops convert profile onednn".split()  # noqa: SIM905
_MADE_BY_USERS = ("Error", "Tensor", "TensorInfo", "TraceStep")  # the other classes' constructors are private
_KWS, _KWS_INPUT = MODELS / "kws_dscnn.pte", MODELS / "kws_dscnn.input.npy"
_DEVICE, _RECORDED = DATA / "device", DATA / "recorded"
_DUMP = {"etdump": _DEVICE / "kws.differs.etdp", "debug_buffer": _DEVICE / "kws.differs.bin"}


def surface():
    return {*_names(), *_objects(), *_flags(), *_json_keys()}


def _signature(name, function):
    for position, parameter in enumerate(inspect.signature(function).parameters.values()):
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            yield f"{name} takes any {parameter.kind.description} arguments"
            continue
        if parameter.kind != parameter.KEYWORD_ONLY:
            yield f"{name} takes {parameter.name} at position {position}"
        if parameter.kind != parameter.POSITIONAL_ONLY:
            yield f"{name} takes {parameter.name} by name"
        if parameter.default is parameter.empty:
            yield f"{name}{REQUIRES}{parameter.name}"
        else:
            yield f"{name} defaults to {parameter.name}={parameter.default!r}"


def _names():
    for module in (dspsim, dspsim.onednn, dspsim.testing):
        for name in module.__all__:
            value, path = getattr(module, name), f"{module.__name__}.{name}"
            yield path
            if not inspect.isclass(value) or name in _MADE_BY_USERS:
                yield from _signature(path, value)
    yield from (f"dspsim.ErrorCode.{code.name} is {code.value}" for code in dspsim.ErrorCode)


def _members(name, instance):
    builtin = next(base for base in type(instance).__mro__ if base.__module__ == "builtins")
    yield name
    if isinstance(instance, tuple):
        yield f"{name} unpacks to {', '.join(instance._fields)}"
    for member in dir(instance):
        if not member.startswith("_") and not hasattr(builtin, member):
            yield f"{name}.{member}"
            if inspect.ismethod(value := getattr(instance, member)):
                yield from _signature(f"{name}.{member}", value)


def _objects():
    program, inputs = dspsim.load(_KWS), [np.load(_KWS_INPUT)]
    method, findings = program.load_method(), dspsim.check(program, inputs, budget=1)
    verdict = dspsim.verify(_DEVICE / "kws.bpte", **_DUMP)
    mismatch = verdict.mismatches[0]
    instances = {
        "Error": dspsim.Error(dspsim.ErrorCode.Internal, ""),
        "Tensor": dspsim.Tensor(inputs[0]),
        "Program": program,
        "Method": method,
        "TensorInfo": method.inputs[0],
        "TraceStep": method.trace(inputs)[0],
        "Problem": dspsim.onednn.parse("--matmul 3x22:22x6"),
        "Verdict": verdict,
        "Verdict.tolerance": verdict.tolerance,
        "mismatch": mismatch,
        "mismatch.explanation": mismatch.explanation,
        "mismatch.difference": mismatch.difference,
        "mismatch.difference.first[0]": mismatch.difference.first[0],
        "Findings": findings,
        "Findings.findings[0]": findings.findings[0],
        "Findings.saturation[0]": findings.saturation[0],
    }
    for name, instance in instances.items():
        yield from _members(name, instance)


def _flags():
    for name in [[], *([name] for name in _COMMANDS)]:
        with redirect_stdout(StringIO()) as text, suppress(SystemExit):
            main([*name, "--help"])
        for spellings in re.findall(r"^  (-\S+(?: \S+)*)", text.getvalue(), re.MULTILINE):
            for flag in re.findall(r"(?:^|, )(-[\w-]+)", spellings):
                yield " ".join(["dspsim", *name, flag])


def _command_lines():
    """Between them, they print every key."""
    dump = ["--etdump", _DUMP["etdump"], "--debug-buffer", _DUMP["debug_buffer"]]
    several_results = [_RECORDED / "reference/aten_reduce.pte", "--method", "case_032", "--target", "reference"]
    matmul = ["onednn", "--matmul", "--dt=u8:s8:s8", "3x22:22x6"]
    return [
        ["run", "missing.pte"],
        ["run", _KWS, "-o", "y.npy"],
        ["run", _KWS, "-i", "xs.npy", "-o", "ys.npy"],
        ["run", "lookup.json", "-i", "indices.npy"],
        ["inspect", _KWS, "--target", "hifi4"],
        ["inspect", _DEVICE / "mlp.bpte"],
        ["inspect", _DEVICE / "external.pte"],
        ["inspect", _RECORDED / "generic/bmm.pte"],
        ["inspect", _RECORDED / "generic/branch.pte"],
        ["inspect", DATA / "formats/every_kind.v1.json"],
        ["verify", _DEVICE / "kws.bpte", *dump],
        ["verify", _DEVICE / "kws.bpte"],
        ["verify", _DEVICE / "mlp.pte", "--log", _DEVICE / "mlp.checksums.txt"],
        ["verify", _DEVICE / "mlp.pte", "--log", "wrong.txt"],
        ["verify", _KWS, "-i", "xs.npy", "--expected", "ys.npy", "--target", "hifi4", "--lsb", 0],
        ["diff", _KWS, "-i", _KWS_INPUT, "--against", "hifi4"],
        ["diff", *several_results, "--against", "hifi4"],
        ["diff", MODELS / "wakeword_tcn.pte", "-i", "tcn.npy", "--against", "hifi4"],
        ["check", _KWS, "--seed", 1, "--budget", "1K"],
        ["check", MODELS / "cifar_resnet8.pte", "--seed", 1],
        ["check", _DEVICE / "overlap.pte"],
        ["reduce", _DEVICE / "kws.bpte", *dump, "-o", "case.json"],
        ["golden", _KWS, "-o", "golden.h"],
        ["ops", "bmm"],
        ["convert", _KWS, "kws.json"],
        ["profile", _KWS, "--runs", 1],
        [*matmul, "-o", "vectors.npz"],
        [*matmul, "--seed", 1, "--expected", "zeros.npy"],
        [*matmul, "--list"],
    ]


def _write_inputs():
    x, tcn = np.load(_KWS_INPUT), np.load(MODELS / "wakeword_tcn.input.npy")
    np.save("xs.npy", np.stack([x, -x]))
    np.save("tcn.npy", np.stack([tcn, -tcn]))
    np.save("indices.npy", np.int64([[0], [9]]))  # the second sample fails
    np.save("zeros.npy", np.zeros((3, 6), np.int8))
    lookup = {"op": "aten::index_select.out", "self": [1, 2], "dim": 0, "index": "i", "out": "y"}
    with open("lookup.json", "w") as file:
        json.dump({"version": 1, "inputs": {"i": "int64[1]"}, "instructions": [lookup]}, file)
    with open("wrong.txt", "w") as file:
        file.write((_DEVICE / "mlp.checksums.txt").read_text("utf-8").replace("c3b99834", "00000000"))


def _paths(value, path):
    if isinstance(value, list):
        for item in value:
            yield from _paths(item, path + "[]")
    elif isinstance(value, dict):
        for key, item in value.items():
            yield f"{path}.{key}"
            if key != "arguments":  # whose keys are the operator's parameters
                yield from _paths(item, f"{path}.{key}")


def _json_keys():
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        _write_inputs()
        return [key for line in _command_lines() for key in _paths(command(*line, "--json").json, f"{line[0]} --json ")]


if __name__ == "__main__":
    print("\n".join(sorted(surface())))
