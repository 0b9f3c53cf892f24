import pickle
import random

import numpy as np
import pytest

import dspsim
from dspsim.api.program import executable_of
from dspsim.program.records import OperatorCall, TensorSpec
from support import DATA
from support.checking import add, at, changed, found, neg
from support.faulty_device import DEVICE, bundled
from support.networks import exported_networks
from support.small_programs import floats, linear, linear_chain, program_of

CHANNELS_LAST = [0, 2, 3, 1]


def test_the_broken_plan_names_writer_victim_and_bytes(command):
    status, report = command("check", DEVICE / "overlap.pte", "--json")
    (error,) = [item for item in report["findings"] if item["severity"] == "error"]
    assert status == 1
    figures = [error[key] for key in ("instruction", "rule", "victim", "reader", "offset", "bytes")]
    assert figures == [12, "memory-overlap", 9, 18, 384, 384]
    assert "error [memory-overlap] at instruction 12" in command("check", DEVICE / "overlap.pte")[1]


@pytest.mark.parametrize("recording", exported_networks(), ids=str)
def test_exported_networks_have_no_errors(recording):
    options = {"method": recording.case["method"], "target": recording.target}
    assert dspsim.check(recording.program, **options).errors == []
    assert dspsim.check(recording.program, recording.arrays(0, "input"), **options).errors == []


def test_moving_a_result_is_an_error_whenever_it_changes_the_outputs():
    """The encoder reads many of its results through views."""
    program, inputs = bundled("encoder")
    spec, generator, broken = executable_of(program).spec.methods[0], random.Random(0), 0
    right = program.load_method().execute(inputs)[0]
    planned = [value for value in spec.values if isinstance(value, TensorSpec) and value.placement]
    floating = [call.args[-1] for call in spec.instructions if "dequantize" in call.operator or "gelu" in call.operator]
    for _ in range(40):
        values, index = list(spec.values), generator.choice(floating)
        values[index] = values[index]._replace(placement=generator.choice(planned).placement)
        moved = changed(program, values=values, arena_sizes=(0, spec.arena_sizes[1] + 4096))
        try:
            harmed = (moved.load_method().execute(inputs)[0] != right).any()
        except dspsim.Error:
            harmed = True
        broken += harmed
        assert dspsim.check(moved).ok != harmed
    assert 10 < broken < 40


def test_a_result_that_is_read_only_through_a_view_is_protected():
    program, _ = bundled("encoder")
    spec = executable_of(program).spec.methods[0]
    projection, transposed = spec.instructions[12].args[-1], spec.instructions[13].args[-1]
    values = list(spec.values)
    values[transposed] = values[projection]
    instructions = list(spec.instructions)
    source = spec.instructions[12]
    instructions[13] = OperatorCall(source.operator, (*source.args[:-2], transposed, transposed))
    errors = dspsim.check(changed(program, values=values, instructions=instructions)).errors
    assert [(item.instruction, item.details["victim"], item.details["reader"]) for item in errors[:1]] == [(13, 12, 14)]


@pytest.mark.parametrize(
    ("instructions", "outputs", "errors"),
    [
        ([neg("x", "a"), neg("x", "b"), add("a", "b", "c")], ["c"], [1]),
        ([neg("x", "a"), neg("x", "b")], ["a"], [1]),
        ([neg("x", "a"), neg("a", "c"), neg("x", "b"), add("b", "c", "d")], ["d"], []),
        ([neg("x", "a"), neg("a", "b")], ["b"], [1]),
    ],
    ids=["read later", "returned", "dead", "its own input"],
)
def test_partial_overlaps(instructions, outputs, errors):
    places = {"a": at(16), "b": at(24), "c": at(48), "d": at(64)}
    used = {name: place for name, place in places.items() if any(name == item["out"] for item in instructions)}
    program = program_of(*instructions, inputs={"x": at(0)}, values=used, outputs=outputs)
    assert found(program) == [(position, "error", "memory-overlap") for position in errors]


def test_state_must_survive_the_call():
    state = {"s": at(16) | {"data": [1, 2, 3, 4]}}
    program = program_of(add("x", "s", "a"), neg("a", "b"), inputs={"x": at(0)}, state=state, values={"b": at(24)})
    (error,) = dspsim.check(program).errors
    assert error.instruction == 1 and "the next call still needs" in error.message


def test_the_sides_of_a_branch_may_share_memory_and_both_are_checked():
    def branching(last):
        return program_of(
            neg("x", "a"),
            {"jump": "else", "unless": "p"},
            neg("x", "b"),
            {"jump": "end"},
            {"label": "else"},
            *last,
            {"label": "end"},
            inputs={"p": {"dtype": "bool", "shape": []}, "x": at(0)},
            values={"a": at(16), "b": at(16), "c": at(32)},
            outputs=["x"],
        )

    assert found(branching([neg("a", "c")])) == []
    assert found(branching([neg("x", "b"), neg("a", "c")])) == [(4, "error", "memory-overlap")]


def test_a_loop_must_not_overwrite_what_its_next_round_reads():
    program = program_of(
        neg("x", "a"),
        {"label": "again"},
        neg("a", "c"),
        neg("c", "b"),
        {"jump": "again", "unless": "p"},
        inputs={"p": {"dtype": "bool", "shape": []}, "x": at(0)},
        values={"a": at(16), "b": at(16), "c": at(32)},
        outputs=["b"],
    )
    assert found(program) == [(2, "error", "memory-overlap")]


def test_every_refused_and_unknown_operator_is_reported():
    program = program_of(
        *({"op": "aten::bmm.out", "self": "x", "mat2": "x", "out": name} for name in "abc"),
        inputs={"x": floats(2, 3, 3)},
    )
    spec = executable_of(program).spec.methods[0]
    values, calls = list(spec.values), list(spec.instructions)
    values[calls[0].args[-1]] = values[calls[0].args[-1]]._replace(dim_order=(0, 2, 1))
    values[calls[2].args[-1]] = values[calls[2].args[-1]]._replace(shape=(2, 3, 2))
    calls[1] = calls[1]._replace(operator="my::\x1b[2Jop\n.out")
    broken = changed(program, values=values, instructions=calls)
    expected = [(0, "error", "refused-dim-order"), (1, "error", "unknown-operator"), (2, "error", "refused")]
    assert found(broken) == found(broken, [np.ones((2, 3, 3))]) == expected
    assert r"my::\x1b[2Jop\n.out" in str(dspsim.check(broken))


@pytest.mark.parametrize(("out_order", "misread"), [(CHANNELS_LAST, False), ([0, 1, 2, 3], True)])
def test_a_kernel_that_ignores_dim_order(out_order, misread):
    arguments = {"scale": 1.0, "zero_point": 0, "quant_min": -128, "quant_max": 127, "dtype": "int8"}
    program = program_of(
        {"op": "cadence::quantize_per_tensor.out", "input": "x", **arguments, "out": "y"},
        inputs={"x": floats(1, 3, 4, 5, dim_order=CHANNELS_LAST)},
        values={"y": {"dtype": "int8", "shape": [1, 3, 4, 5], "dim_order": out_order}},
    )
    assert found(program) == [(0, "warning", "dim-order-ignored")] * misread


@pytest.mark.parametrize(("length", "overflows"), [(516, False), (517, True)])
def test_an_accumulator_that_can_overflow(length, overflows):
    assert (length * 32768 * 127 >= 2**31) == overflows
    program = program_of(
        {"op": "aten::permute_copy.out", "self": "stored", "dims": [1, 0], "out": "w"},
        linear("x", "y", src_zero_point=0),
        inputs={"x": {"dtype": "int16", "shape": [1, length]}},
        constants={"stored": np.full((length, 2), -127, np.int8), "b": np.zeros(2, np.int32)},
    )
    assert found(program) == [(1, "warning", "accumulator-overflow")] * overflows


@pytest.mark.parametrize("bias", [0, 7])
def test_an_ignored_bias_matters_unless_it_is_zero(bias):
    parameters = {"out_multiplier": 2**30, "out_shift": 0, "out_zero_point": 0, "transposed": True}
    operands = {"X": "x", "X_zero_point": 0, "Y": "x", "Y_zero_point": 0, "bias": "b"}
    program = program_of(
        {"op": "aten::full.out", "size": [2], "fill_value": bias, "out": "b"},
        {"op": "cadence::quantized_matmul.out", **operands, **parameters, "out": "y"},
        inputs={"x": {"dtype": "int8", "shape": [2, 3]}},
        values={"b": {"dtype": "int32", "shape": [2]}},
    )
    assert found(program) == [(1, "warning", "ignored-bias")] * bool(bias)


def test_budgets(command):
    for budget, status in [("208", 0), ("207", 1), ("0.25K", 0), ("1=0xCF", 1), ("1 KiB", 0), ("2=1M", 2), ("big", 2)]:
        assert command("check", DEVICE / "mlp.pte", "--budget", budget)[0] == status, budget
    (error,) = dspsim.check(DEVICE / "mlp.pte", budget=200).errors
    assert (error.rule, error.details["bytes"]) == ("arena-budget", 208) and "8 more" in error.message


def test_saturation_of_a_badly_calibrated_network(command):
    path = DATA / "recorded" / "generic" / "vad_lstm.pte"
    status, report = command("check", path, "-i", path.with_suffix(".npz"), "--json")
    warned = [item for item in report["findings"] if item["rule"] == "saturation"]
    assert status == 0 and [item["instruction"] for item in warned] == [31, 45, 59, 73, 87]
    assert all(item["clamped"] > 0.8 * item["elements"] for item in warned)
    assert command("check", path, "--json")[1]["saturation"] == []


@pytest.mark.parametrize(("zero_point", "clamped"), [(0, 3), (-128, 1)])
def test_only_values_past_the_range_saturate_and_a_fused_relu_does_not(zero_point, clamped):
    arguments = {"scale": 1.0, "zero_point": zero_point, "quant_min": -128, "quant_max": 127, "dtype": "int8"}
    call = {"op": "cadence::quantize_per_tensor.out", "input": "x", **arguments, "out": "y"}
    report = dspsim.check(program_of(call, inputs={"x": floats(6)}), [[-129.0, -128.0, 0.0, 127.0, 128.0, 256.0]])
    assert [(item.clamped, item.elements) for item in report.saturation] == [(clamped, 6)]


def test_a_failure_on_the_inputs_is_an_error_only_with_them():
    program = program_of(
        {"op": "aten::embedding.out", "weight": "table", "indices": "i", "out": "y"},
        inputs={"i": {"dtype": "int64", "shape": [1]}},
        constants={"table": np.ones((3, 2), np.float32)},
    )
    assert found(program) == found(program, [[2]]) == []
    assert found(program, [[3]]) == [(0, "error", "refused")]


def test_a_report_can_be_pickled():
    report = dspsim.check(*linear_chain(2))
    assert pickle.loads(pickle.dumps(report)).to_dict() == report.to_dict()


def test_a_changed_copy_of_a_finding_keeps_its_place():
    report = dspsim.check(*linear_chain(1))
    (finding,), (saturation,) = report.findings, report.saturation
    assert finding._replace(severity="error").to_dict() == finding.to_dict() | {"severity": "error"}
    assert saturation._replace(clamped=0).to_dict() == saturation.to_dict() | {"clamped": 0}


def test_a_budget_says_what_comes_on_top():
    assert "method allocator" in str(dspsim.check(DEVICE / "mlp.pte", budget=208))


def test_strict_fails_on_warnings_and_allow_silences_a_rule(command):
    path, overlap, unregistered = DEVICE / "overlap.pte", "memory-overlap", "unregistered-operator"
    assert command("check", path, "--allow", overlap)[0] == 0
    assert command("check", path, "--allow", overlap, "--strict")[0] == 1
    assert command("check", path, "--allow", unregistered)[0] == 1
    assert command("check", path, "--allow", "memory-overlaps")[0] == 2
    report = dspsim.check(path, target="generic@1.4", strict=True, allow=[overlap, unregistered])
    assert report.ok and not report.findings and [item.rule for item in report.allowed] == [overlap, unregistered]
    assert "2 allowed (strict)" in str(report).splitlines()[0]
