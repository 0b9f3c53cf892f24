"""What the fuzzer has found, each cut down to its cause."""

import zlib

import numpy as np
import pytest

import dspsim
from dspsim.api.program import executable_of
from dspsim.formats.programs.pte_writer import write_pte
from dspsim.formats.tensors.reading import open_tensors
from dspsim.kernels.engine.plan import run_once
from dspsim.kernels.maths.library import MathsLibrary
from dspsim.kernels.operand import Operand
from dspsim.kernels.quantize.requantization import Requantization, Rounding
from dspsim.kernels.reduce.layer_norm import QuantizedLayerNorm
from dspsim.kernels.reduce.softmax import QuantizedSoftmax
from dspsim.program.records import Dynamism, IntList, MethodSpec, Move, OperatorCall, Placement, ProgramSpec, TensorSpec
from dspsim.sequence.saving import save_program
from support.sequences import refusal
from support.small_programs import linear, program_of


def program(values, instructions=(), inputs=(), outputs=(), arenas=(0, 1024)):
    return write_pte(ProgramSpec([MethodSpec("forward", values, inputs, outputs, instructions, arenas)]))


def floats(*shape, offset=0, **fields):
    return TensorSpec(np.dtype("float32"), shape, tuple(range(len(shape))), placement=Placement(1, offset), **fields)


def test_an_output_list_into_which_a_list_was_moved():
    data = program([1, IntList((0,))], [Move(1, 0)], outputs=(1,))
    assert "a list that holds a list" in str(refusal(dspsim.load(data).load_method().execute))
    assert "a list that holds a list" in str(refusal(dspsim.diff, data, against="hifi4"))


def test_one_tensor_as_two_inputs():
    method = dspsim.load(program([floats(3, dynamism=Dynamism.DYNAMIC_BOUND)], (), (0, 0), (0,))).load_method()
    assert "input 1: it is the same tensor as an earlier input" in str(refusal(method.execute, [[1.0] * 3, [2.0] * 2]))
    assert method.execute([[1.0] * 2, [2.0] * 2])[0].tolist() == [2, 2]


def test_one_tensor_as_two_outputs():
    values = [floats(3, 3), False, True, None, floats(3, 3, offset=64), floats(3, offset=128)]
    call = OperatorCall("cadence::linalg_svd.out", (0, 1, 2, 3, 4, 5, 4, 3))
    assert "U is also another output" in str(refusal(dspsim.load(program(values, [call])).load_method().execute))


def test_an_empty_tensor_with_huge_other_dimensions():
    x, y = np.zeros((0, 4, 8), np.int8), np.zeros((0, 2**31 - 1, 8), np.int8)
    error = refusal(dspsim.call, "cadence::quantized_matmul.out", x, 0, y, 0, None, 2**30, 0, 0, True)
    assert "DSPSIM_MAX_ARENA_BYTES" in str(error)


def test_a_weight_zero_point_just_past_int16():
    x, weight = np.ones((1, 1, 1, 8), np.uint8), np.full((1, 1, 1, 8), 3, np.uint8)
    window, scaling = ([1, 1], [0, 0], [1, 1], 1), (1.0, 4096.0, 100, 0, 0)
    operator = "cadence::quantized_conv2d_nhwc.per_tensor_out"
    found = dspsim.call(operator, x, weight, np.zeros(1, np.int32), *window, 0, 32768, *scaling)
    assert found.item() == round(8 * (3 - 32768) / 4096) + 100


def test_an_empty_tensor_split_into_billions():
    assert "DSPSIM_MAX_VALUES" in str(refusal(dspsim.call, "aten::unbind_copy.int_out", np.zeros((2**31 - 1, 0)), 0))


@pytest.mark.filterwarnings("error")
def test_a_mismatch_beside_a_signalling_nan_is_explained_without_a_warning():
    data = program([floats(2), floats(2, offset=16)], [OperatorCall("aten::alias_copy.out", (0, 1, 1))], (0,), (1,))
    x = np.array([0x7F800001, 0], np.uint32).view(np.float32)
    steps = dspsim.load(data).load_method().trace([x])
    steps[0].outputs[0][1] = 5
    assert "instruction 0" in str(dspsim.verify(data, [x], trace=steps))


def test_an_npy_header_that_python_warns_about(tmp_path, recwarn):
    (tmp_path / "x.npy").write_bytes(b"\x93NUMPY\x01\x00\x0b\x00{'a': 1if}\n")
    assert "truncated or damaged" in str(refusal(open_tensors, tmp_path / "x.npy"))
    assert not [warning for warning in recwarn if warning.category is SyntaxWarning]


def test_a_quantized_softmax_with_a_wider_output_as_verify_asks_for():
    source, out = np.array([[0, 0], [99, 0], [0, 99]], np.int8), np.zeros((3, 2), np.int32)
    kernel = QuantizedSoftmax(Requantization(Rounding.HALF_EVEN_THEN_ZERO, 1000.0, 0), 1.0, 0, MathsLibrary.GLIBC)
    run_once(kernel, [Operand.of(source), Operand.of(np.array([2]))], [Operand.of(out, constant=False)])
    assert out.tolist() == [[500, 500], [1000, 0], [0, 1000]]


def test_a_quantized_layer_norm_with_a_wider_output():
    source, out = np.tile(np.array([-4, 4], np.int8), (40, 1)), np.zeros((40, 2), np.int32)
    kernel = QuantizedLayerNorm(Requantization(Rounding.HALF_EVEN_THEN_ZERO, 1000.0, 0), 1.0, 0, 0.0)
    affine = [Operand.of(np.full(2, value, np.float32)) for value in (1, 0)]
    run_once(kernel, [Operand.of(source), *affine], [Operand.of(out, constant=False)])
    assert out.tolist() == [[-1000, 1000]] * 40


def test_check_reports_a_scalar_operator_without_arguments():
    report = dspsim.check(program([], [OperatorCall("executorch_prim::add.Scalar", ())]))
    assert not report.ok and "expected 3 arguments, found 0" in str(report)


@pytest.mark.filterwarnings("error")
def test_an_npy_header_from_python_2_is_read_quietly(tmp_path):
    header = b"{'descr': '|u1', 'fortran_order': False, 'shape': (2L,)}\n"
    (tmp_path / "x.npy").write_bytes(b"\x93NUMPY\x01\x00" + len(header).to_bytes(2, "little") + header + b"\3\4")
    assert open_tensors(tmp_path / "x.npy")[0].read().tolist() == [3, 4]


def test_accuracy_of_a_method_that_returns_text():
    data = program([floats(2), "text"], inputs=(0,), outputs=(0, 1))
    assert "output 1 is text" in str(refusal(dspsim.accuracy, data, [np.ones(2, np.float32)], reference=data))


@pytest.mark.filterwarnings("error")
def test_accuracy_of_a_signalling_nan_is_measured_without_a_warning():
    data, x = program([floats(2)], inputs=(0,), outputs=(0,)), np.array([0x7F800001, 0], np.uint32).view(np.float32)
    assert dspsim.accuracy(data, [x], labels=[1], reference=data).top1 == 0


@pytest.mark.filterwarnings("error")
def test_labels_in_float16_are_read_without_a_warning():
    data, x = program([floats(2)], inputs=(0,), outputs=(0,)), np.float32([0, 1])
    assert dspsim.accuracy(data, [x], labels=np.float16([1])).top1 == 1


def test_a_program_that_moves_onto_a_constant_is_converted_whole(tmp_path):
    constant = floats(2)._replace(placement=None, data=np.float32([1, 2]).view(np.uint8))
    add = OperatorCall("aten::add.out", (0, 1, 3, 2, 2))
    data = program([constant, floats(2), floats(2, offset=16), 1], [add, Move(1, 0)], (1,), (2, 0))
    save_program(tmp_path / "out.json", executable_of(data).spec)
    found = dspsim.load(tmp_path / "out.json").load_method().execute([[10.0, 20.0]])
    assert [output.tolist() for output in found] == [[11, 22], [10, 20]]


def test_a_checksum_that_a_result_of_another_shape_would_give():
    """Selecting along dimension 1 gives it, with one element in place of three."""
    select = OperatorCall("aten::select_copy.int_out", (0, 1, 2, 3, 3))
    data = program([floats(1, 3), 0, 0, floats(3, offset=16, dynamism=Dynamism.DYNAMIC_BOUND)], [select], (0,), (3,))
    x = np.float32([[1, 2, 3]])
    log = f"dspsim crc32 instruction=0 result=0 value={zlib.crc32(x[:, 0].tobytes()):08x} DIFFERS\n"
    (mismatch,) = dspsim.verify(data, [x], log=log.encode()).mismatches
    assert (mismatch.instruction, mismatch.explanation.explained) == (0, False)


@pytest.mark.parametrize("zero_point", [-(2**40), 2**31 - 200])
def test_accuracy_of_a_layer_with_an_absurd_weight_zero_point(zero_point):
    constants = {"w": np.ones((2, 4), np.int8), "b": np.zeros(2, np.int32)}
    layer = linear("x", "y") | {"weight_zero_point": zero_point}
    model = program_of(layer, inputs={"x": "int8[1, 4]"}, constants=constants)
    report = dspsim.accuracy(model, [np.int8([[1, 2, 3, 4]])], reference=model)
    assert [layer.instruction for layer in report.layers] == [0]


def test_accuracy_where_floats_are_read_as_quantized_values():
    """The two inputs share their bytes."""
    narrow = floats(8)._replace(dtype=np.dtype("int8"))
    dequantize = OperatorCall("cadence::dequantize_per_tensor.out", (0, 3, 4, 5, 6, 7, 2, 2))
    data = program([narrow, floats(2), floats(8, offset=16), 0.5, 3, -128, 127, 1], [dequantize], (0, 1), (2,))
    report = dspsim.accuracy(data, [[np.zeros(8, np.int8), np.float32([1, 2])]], reference=data)
    assert report.samples == 1 and report.outputs[0].largest == 0


def test_a_mismatch_where_the_negated_zero_point_does_not_fit_int64():
    arguments = {"X_zero_point": -(2**63), "out_zero_point": 0, "out_multiplier": 2**30, "out_shift": 1}
    relu = ("cadence::quantized_relu.per_tensor_out", {"X": "x", **arguments, "out": "y"})
    x = np.arange(16, dtype=np.int8)
    verdict = dspsim.verify(program_of(relu, inputs={"x": "int8[16]"}), [x], expected=[x[::-1] * 3 + 1])
    assert [mismatch.instruction for mismatch in verdict.mismatches] == [0]


def quantized_pair(first, second):
    shared = {"zero_point": 0, "quant_min": -128, "quant_max": 127, "dtype": "int8"}
    return program_of(
        ("cadence::quantize_per_tensor.out", {"input": "x", "scale": first, **shared, "out": "q"}),
        linear("q", "y"),
        ("cadence::dequantize_per_tensor.out", {"input": "y", "scale": second, **shared, "out": "z"}),
        inputs={"x": "float32[8, 8]"},
        constants={"w": np.arange(-64, 64, 4, np.int8).reshape(4, 8), "b": np.zeros(4, np.int32)},
    )


@pytest.mark.parametrize("scales", [(0.05, "nan"), (0.05, "inf"), (0.05, 1e300), (1e300, 0.1), ("nan", 0.1)])
def test_accuracy_with_an_absurd_scale_is_not_called_close(scales):
    samples = list(np.random.default_rng(0).normal(0, 2, (3, 8, 8)).astype(np.float32))
    report = dspsim.accuracy(quantized_pair(*scales), samples, reference=quantized_pair(0.05, 0.1))
    assert report.samples == 3 and not report.close


def test_a_mismatch_where_the_output_scale_is_zero_as_a_float32():
    first, second = ({name: "x", f"{name}_scale": 0.05, f"{name}_zero_point": 0} for name in "XY")
    arguments = {**first, **second, "out_scale": 1e-300, "out_zero_point": 0, "out": "y"}
    program = program_of(("cadence::quantized_add.per_tensor_out", arguments), inputs={"x": "int8[16]"})
    x = np.arange(16, dtype=np.int8)
    assert [mismatch.instruction for mismatch in dspsim.verify(program, [x], expected=[x]).mismatches] == [0]


def test_an_npy_header_whose_elements_have_a_negative_size(tmp_path):
    """NumPy 1 takes it."""
    header = b"{'descr': '<U-1', 'fortran_order': False, 'shape': (2,)}\n"
    (tmp_path / "x.npy").write_bytes(b"\x93NUMPY\x01\x00" + len(header).to_bytes(2, "little") + header)
    assert "truncated or damaged" in str(refusal(open_tensors, tmp_path / "x.npy"))


def test_cortex_m_pad_into_an_output_without_dimensions():
    def pad(values):
        return dspsim.call("cortex_m::pad.out", np.int8(values), [0] * 4, [0] * 4, 0, out=np.zeros((), np.int8))

    assert pad([7]).tolist() == 7
    assert "out must have 2 element(s)" in str(refusal(pad, [7, 8]))
