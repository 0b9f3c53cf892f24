"""Build traits: what each changes, what says so, and the bits of firmware that was built that way."""

import numpy as np
import pytest

import dspsim
from dspsim.api.method import interpreter_of
from dspsim.cli import main
from dspsim.runtime.inputs import checked_inputs
from dspsim.targets.operators import operators_for
from dspsim.targets.target import BUILD_TRAITS, FMA, LIBRARY_TRAITS, target_named
from support import DATA
from support.bits import assert_same_bits
from support.contracted_calls import CALLS
from support.kernels import fused
from support.recordings import recordings
from support.sequences import document, loaded, op

BUILDS = DATA / "builds"
FUSED_RESULTS = np.load(BUILDS / "fma.npz")
FIRMWARE = {
    "xtensa-lx106": "generic+newlib",
    "cortex-m7-unfused": "generic+newlib-fma",
    "cortex-m7": "generic+fma+newlib-fma",
}


@pytest.mark.usefixtures("isa")
@pytest.mark.parametrize("number", range(len(CALLS)), ids=[f"{n}-{name}" for n, (name, _) in enumerate(CALLS)])
def test_a_contracted_call_has_the_bits_of_a_cortex_m7_build(number):
    name, arguments = CALLS[number]
    results = {}
    for firmware in ("cortex-m7", "cortex-m7-unfused"):
        result = dspsim.call(name, target=FIRMWARE[firmware], **arguments)
        results[firmware] = result if isinstance(result, list | tuple) else [result]
    for index, found in enumerate(results["cortex-m7"]):
        assert_same_bits(found, FUSED_RESULTS[f"{number}/{name}/{index}"])
    assert (results["cortex-m7"][0] != results["cortex-m7-unfused"][0]).any()
    assert FMA in operators_for(target_named("generic"))[name].changed_by


@pytest.mark.usefixtures("isa")
@pytest.mark.parametrize("firmware", FIRMWARE)
def test_a_firmware_log_matches_on_its_own_build_alone(firmware, capsys):
    folder = BUILDS / "float_functions"
    command = ["verify", folder / "program.pte", "-i", folder / "inputs.npz", "--log", folder / f"{firmware}.log"]
    for target in ("generic", *FIRMWARE.values()):
        assert main([*map(str, command), "--target", target]) == (0 if target == FIRMWARE[firmware] else 1), target


@pytest.mark.usefixtures("isa")
@pytest.mark.parametrize("target", ["reference", "hifi4"])
@pytest.mark.parametrize("zero_point", [-2001, 20001])
def test_a_zero_point_that_is_added_before_rounding_is_fused(target, zero_point):
    x = (np.arange(-900, 900) + 0.5).astype(np.float32) * np.float32(0.3) - np.float32(0.3 * zero_point)
    inverse = np.float32(1 / float(np.float32(0.3)))
    sums = {target: x * inverse + np.float32(zero_point), f"{target}+fma": fused(x, inverse, np.float32(zero_point))}
    expected = {name: np.trunc(v.astype(np.float64) + np.copysign(0.5, v)).astype(np.int16) for name, v in sums.items()}
    assert (expected[target] != expected[f"{target}+fma"]).any()
    for name, whole in expected.items():
        arguments = (x, float(np.float32(0.3)), zero_point, -32768, 32767, np.dtype(np.int16))
        assert_same_bits(dspsim.call("cadence::quantize_per_tensor.out", *arguments, target=name), whole)


def walked(recording, target):
    interpreter = interpreter_of(recording.program.load_method(recording.case["method"], target))
    for prepared in interpreter.walk(checked_inputs(interpreter.spec, recording.arrays(0, "input"))):
        interpreter.run(prepared)
        yield prepared


def test_operators_declare_the_traits_that_they_ask_about_and_no_network_calls_the_host():
    asked = set()
    for recording in recordings():
        for prepared in () if "error" in recording.case else walked(recording, recording.target):
            assert prepared.context.changed_by <= prepared.operator.changed_by, prepared.operator.name
            assert not (recording.is_network and (prepared.operator.libm or prepared.context.libm)), recording
            asked |= prepared.context.changed_by
    assert asked == BUILD_TRAITS


@pytest.mark.parametrize(
    ("name", "traits", "labels"),
    [
        ("aten::sigmoid.out", LIBRARY_TRAITS, "recorded recorded modelled approximate"),
        ("aten::gelu.out", BUILD_TRAITS, "recorded modelled modelled approximate"),
        ("cadence::conv2d.out", {FMA}, "recorded modelled recorded recorded"),
        ("aten::mul.out", set(), "recorded recorded recorded recorded"),
        ("aten::tan.out", set(), "approximate approximate approximate approximate"),
    ],
)
def test_a_label_follows_the_traits_that_change_the_operator(name, traits, labels):
    targets = ("generic", "generic+fma", "generic+newlib", "generic+host-libm")
    operators = [operators_for(target_named(target))[name] for target in targets]
    assert [operator.label for operator in operators] == labels.split()
    assert all(operator.changed_by == traits for operator in operators)


def test_every_quantized_convolution_of_cadence_declares_that_fusing_may_change_it():
    operators = operators_for(target_named("generic@1.0"))
    names = [name for name in operators if name.startswith(("cadence::quantized_conv", "cadence::quantized_depthwise"))]
    assert names and [name for name in names if FMA not in operators[name].changed_by] == []


@pytest.mark.parametrize(("dtype", "label"), [("float32", "recorded"), ("float64", "approximate")])
def test_only_a_float64_function_is_the_hosts(dtype, label):
    method = loaded(
        document([op("aten::sigmoid.out", "y", self="x")], {"x": {"dtype": dtype, "shape": [3]}}, ["y"])
    ).load_method()
    assert [step.label for step in method.trace([np.ones(3, dtype)])] == [label]


def test_a_build_has_one_library():
    with pytest.raises(dspsim.Error, match="one maths library, found newlib and newlib-fma"):
        target_named("generic+newlib-fma+newlib")
