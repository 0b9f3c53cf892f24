"""Every operator is given permuted tensors. It must refuse them, compute the same, or be found out by `check`."""

from collections import defaultdict
from contextlib import suppress
from functools import cache

import numpy as np

import dspsim
from dspsim.api.program import executable_of
from dspsim.ops.table import BUILT_IN
from dspsim.program.records import TensorSpec
from dspsim.runtime.inputs import checked_inputs
from dspsim.runtime.traits import Effect
from dspsim.runtime.values import snapshot
from support.cases import all_cases
from support.checking import EXPORTS, changed, found, spec_of
from support.recordings import recordings
from support.small_programs import program_of

IMAGE = 2, 3, 4, 4
CALLS_PER_OPERATOR = 2
REFUSE_CONTIGUOUS = {f"cortex_m::quantized_{name}2d.out" for name in ("avg_pool", "max_pool", "conv", "transpose_conv")}
GIVE_COMPLEX = {"aten::_fft_r2c.out"}
# These mean memory order by design: the compiler permutes a pad's amounts, and a broadcast assumes channels-last.
WRONG_IF_CONTIGUOUS = {name for name, operator in BUILT_IN.items() if operator.traits.notes_dim_order}


@cache
def example_calls():
    """By operator: the target, the arguments by name, and the recorded outputs."""
    calls = defaultdict(list)
    for recording in recordings():
        executable = executable_of(recording.program)
        spec = executable.method(recording.case["method"])
        names = {getattr(call, "operator", None) for call in spec.instructions} - {None}
        if "error" in recording.case or all(len(calls[name]) >= CALLS_PER_OPERATOR for name in names):
            continue
        interpreter = executable.load(spec, executable.target(recording.target))
        for prepared in interpreter.walk(checked_inputs(spec, recording.arrays(0, "input"))):
            if len(calls[prepared.operator.name]) < CALLS_PER_OPERATOR and all(t.size for t in prepared.inputs[:1]):
                outputs = {p.name for p in prepared.operator.schema.parameters if p.is_output}
                arguments = {name: snapshot(value) for name, value in prepared.given.items() if name not in outputs}
                results = {name: snapshot(prepared.given[name]) for name in outputs}
                calls[prepared.operator.name].append((recording.target, arguments, results))
            interpreter.run(prepared)
    for case in all_cases():
        if len(calls[case.operator]) < CALLS_PER_OPERATOR:
            calls[case.operator].append((case.target, case.arguments, {}))
    return calls


def arrays_in(values):
    items = (item for value in values for item in (value if isinstance(value, list) else [value]))
    return [item for item in items if isinstance(item, np.ndarray)]


def as_recorded(value, first):
    return value.shape


def as_image(value, first):
    return IMAGE if value.shape == first.shape else value.shape


def with_leading_axes(value, first):
    return IMAGE[: max(4 - first.ndim, 0)] + value.shape if value.ndim == first.ndim else value.shape


def one_call(operator, arguments, results, shape_of):
    """Most kernels refuse any permutation but channels-last, so `shape_of` tries to bring a call to rank 4."""
    inputs, first = {}, arrays_in(arguments.values())[0]
    if shape_of is with_leading_axes and isinstance(arguments.get("dim"), int) and arguments["dim"] >= 0:
        arguments = arguments | {"dim": arguments["dim"] + max(4 - first.ndim, 0)}

    def named(value):
        if isinstance(value, list):
            return [named(item) for item in value]
        if not isinstance(value, np.ndarray):
            return {"str": value} if isinstance(value, str) else value
        if value.size and shape_of(value, first) != value.shape:
            value = np.random.default_rng(len(inputs)).choice(value.ravel(), shape_of(value, first))
        inputs[f"x{len(inputs)}"] = value
        return f"x{len(inputs) - 1}"

    instruction = {"op": operator} | {name: named(value) for name, value in arguments.items()}
    declared = {}
    for name in (p.name for p in BUILT_IN[operator].schema.parameters if p.is_output):
        result = results.get(name)
        instruction[name] = [f"{name}{i}" for i in range(len(result))] if isinstance(result, list) else name
        if isinstance(result, np.ndarray):
            shape = {"shape": list(result.shape)} if shape_of is as_recorded else {}
            declared[name] = {"dtype": result.dtype.name} | shape
    tensors = {name: {"dtype": value.dtype.name, "shape": list(value.shape)} for name, value in inputs.items()}
    # A method cannot return a complex tensor.
    ending = [{"op": "aten::view_as_real_copy.out", "self": "out", "out": "real"}] if operator in GIVE_COMPLEX else []
    return program_of(instruction, *ending, inputs=tensors, values=declared), list(inputs.values())


def permuted(program, indices):
    values = list(spec_of(program).values)
    for index in indices:
        if isinstance(values[index], TensorSpec) and (rank := len(values[index].shape)) > 1:
            values[index] = values[index]._replace(dim_order=(0, *range(2, rank), 1) if rank > 2 else (1, 0))
    return changed(program, values=values)


def outputs(program, target, inputs):
    return [np.asarray(output, np.float64) for output in program.load_method(target=target).execute(inputs)]


def trials(operator):
    """For each permuted call: whether its results are scrambled, and what `check` says unless it is refused."""
    for target, arguments, results in example_calls()[operator]:
        for shape_of in (as_image, with_leading_axes, as_recorded) if arrays_in(arguments.values()) else ():
            try:
                program, inputs = one_call(operator, arguments, results, shape_of)
                right = outputs(program, target, inputs)
            except dspsim.Error:
                continue
            spec = spec_of(program)
            for indices in (range(len(spec.values)), spec.inputs[:1]):
                variant, scrambled = permuted(program, indices), None
                with suppress(dspsim.Error):
                    pairs = zip(outputs(variant, target, inputs), right, strict=True)
                    scrambled = not all(np.allclose(*pair, rtol=0.05, atol=0.01, equal_nan=True) for pair in pairs)
                if scrambled is None:
                    yield False, set()
                else:
                    yield scrambled, {rule for _, _, rule in found(variant, inputs, target=target)}
            if any(np.ndim(value) == 4 for value in inputs):
                break


def test_check_finds_every_kernel_that_scrambles_permuted_data():
    tried, scrambling, missed = set(), set(), set()
    for operator in BUILT_IN:
        for scrambled, rules in trials(operator):
            tried.add(operator)
            if scrambled:
                scrambling.add(operator)
            if scrambled and not rules & {"dim-order-ignored", "misplaced-nop"}:
                missed.add(operator)
    assert missed <= WRONG_IF_CONTIGUOUS
    assert "aten::cat.out" in scrambling and "aten::add.out" not in scrambling
    computing = {name for name, operator in BUILT_IN.items() if operator.traits.effect is Effect.WRITES}
    examples = {name: arrays_in(calls[0][1].values()) for name, calls in example_calls().items() if calls}
    untried = {name for name in computing - tried if examples.get(name) and not BUILT_IN[name].schema.returns_scalar}
    assert untried <= REFUSE_CONTIGUOUS


def test_an_exported_cat_of_channels_last_tensors():
    assert found(EXPORTS / "cat_channels_last.pte") == [(0, "warning", "dim-order-ignored")]


def test_a_pad_whose_result_has_another_dim_order_than_its_input():
    call = {"op": "cortex_m::pad.out", "input": "x", "pre_pad": [0] * 4, "post_pad": [0] * 4, "pad_value": 0}
    program = program_of(call | {"out": "y"}, inputs={"x": {"dtype": "int8", "shape": list(IMAGE)}})
    spec, finding = spec_of(program), (0, "warning", "dim-order-ignored")
    for indices, is_scrambled in (
        ((), False),
        (spec.inputs, True),
        (spec.outputs, True),
        (range(len(spec.values)), False),
    ):
        assert (finding in found(permuted(program, indices))) == is_scrambled


def test_a_channels_last_convolution_of_one_input_channel_is_sound():
    """Its input is contiguous too, and a contiguous output is the call that goes wrong."""
    tensors = {"input": "int8[1, 1, 4, 4]", "weight": "int8[3, 1, 1, 1]"}
    constants = {
        "requantize_multipliers": {"dtype": "int32", "data": [2**30] * 3},
        "requantize_shifts": {"dtype": "int32", "data": [-3] * 3},
    }
    call = {"op": "cortex_m::quantized_conv2d.out", "bias": None, "out": "y"} | {n: n for n in tensors | constants}
    call |= {"stride": [1, 1], "padding": [0, 0], "dilation": [1, 1], "input_offset": 0, "output_offset": 0}
    program = program_of(call | {"activation_min": -128, "activation_max": 127}, inputs=tensors, constants=constants)
    assert "dim-order-ignored" not in {rule for _, _, rule in found(program)}


def test_a_result_whose_shape_depends_on_the_values_is_tried_with_other_values_too():
    """Upstream's nonzero counts through memory. An input without a zero does not show that."""
    program = program_of(
        ("aten::nonzero.out", {"self": "x", "out": "y"}),
        inputs={"x": {"dtype": "float32", "shape": list(IMAGE), "dim_order": "channels_last"}},
        values={"y": {"dtype": "int64", "shape": [96, 4], "dynamism": "bounded"}},
    )
    report = dspsim.check(program, [np.ones(IMAGE, np.float32)])
    assert "dim-order-ignored" in [finding.rule for finding in report.findings]
