"""Bytes that hold anything at all are placed as firmly as the differences allow."""

import numpy as np
import pytest

import dspsim
from support.small_programs import linear, program_of

RANDOM = np.random.default_rng
NOISE = RANDOM(5).integers(-128, 128, 64, np.int8)


def overwritten(array, start, values):
    changed = array.copy()
    changed.flat[start : start + len(values)] = values
    return changed


class Layer:
    def __init__(self, rows, terms, columns):
        self.x, self.w = (RANDOM(n).integers(-50, 50, (size, terms), np.int8) for n, size in enumerate((rows, columns)))
        self.b, self.shift = np.zeros(columns, np.int32), -7 if terms < 1000 else -10

    def result(self, **changed):
        x, w, b = (changed.get(name, getattr(self, name)).astype(np.float64) for name in "xwb")
        return np.clip(np.rint(((x - 3) @ w.T + b) * 2.0 ** (self.shift - 1)) - 5, -128, 127).astype(np.int8)

    def mismatch(self, result):
        inputs, constants = {"x": f"int8{list(self.x.shape)}"}, {"w": self.w, "b": self.b}
        program = program_of(linear("x", "y", out_shift=self.shift), inputs=inputs, constants=constants)
        return dspsim.verify(program, [self.x], expected=[result]).mismatches[0]


def causes_of(mismatch):
    return sorted(item.cause for item in mismatch.candidates)


def test_weights_are_solved_for_where_the_results_outnumber_them():
    layer = Layer(128, 32, 16)
    found = layer.mismatch(layer.result(w=overwritten(layer.w, 40, NOISE))).explanation
    assert found[:2] == ("damaged-weights", True) and "bytes 40 to 103 of weight" in found.text


def test_bytes_that_were_solved_for_are_not_widened_to_a_line():
    layer = Layer(16, 32, 128)
    found = layer.mismatch(layer.result(x=overwritten(layer.x, 70, NOISE[:58]))).explanation
    assert found.explained and "bytes 70 to 127 of src" in found.text


def test_weights_that_are_recovered_say_whose_they_were():
    layer = Layer(512, 32, 16)
    found = layer.mismatch(layer.result(w=overwritten(layer.w, 40, layer.x.flat[256:296]))).explanation
    assert found.explained and "in arena 1, input 0" in found.text


def test_too_few_results_give_only_the_rows():
    layer = Layer(16, 128, 16)
    found = layer.mismatch(layer.result(w=overwritten(layer.w, 300, NOISE))).explanation
    assert not found.fits and "that lies within bytes 256 to 383 of weight" in found.text


def test_zeros_are_found_in_a_row_that_is_far_longer_than_its_results():
    layer = Layer(49, 4608, 64)
    found = layer.mismatch(layer.result(w=overwritten(layer.w, 100_000, np.zeros(64)))).explanation
    assert found[:2] == ("damaged-weights", True) and "bytes 100,000 to 100,063 of weight" in found.text


def test_a_bias_that_saturates_its_columns_is_placed():
    layer = Layer(64, 32, 16)
    found = layer.mismatch(layer.result(b=overwritten(layer.b, 4, [10**9, -(10**8), 10**7]))).explanation
    assert found.fits and "bytes 16 to 27 of bias" in found.text and found.text.count("or beyond") == 3


def test_whole_elements_at_a_tensors_head_are_aligned_by_chance():
    layer = Layer(64, 32, 16)
    text = layer.mismatch(layer.result(b=overwritten(layer.b, 0, [3000, -2000, 2500, 4000]))).explanation.text
    assert "bytes 0 to 15 of bias" in text and "aligned" not in text and "or beyond" not in text


def test_a_byte_of_the_output_is_a_candidate_unless_rounding_could_move_it_so():
    layer = Layer(64, 32, 16)
    right = layer.result()
    found = layer.mismatch(overwritten(right, 77, [right.flat[77] ^ 64]))
    assert causes_of(found) == ["damaged-output"] and "byte 77 of the output (arena 1" in found.explanation.text
    assert "damaged-output" not in causes_of(layer.mismatch(overwritten(right, 77, [right.flat[77] ^ 1])))


def test_one_saturated_result_of_one_row_is_not_put_down_to_the_bias_alone():
    layer = Layer(1, 32, 16)
    assert causes_of(layer.mismatch(overwritten(layer.result(), 9, [127]))) != ["bias"]


def test_one_result_of_one_row_lists_all_that_could_move_it():
    layer = Layer(1, 32, 16)
    right = layer.result()
    column = int(np.argmax(abs(right[0].astype(int))))
    found = layer.mismatch(overwritten(right, column, [right[0, column] * 0.8]))
    assert {"bias", "damaged-output", "flipped-bit", "scale"} <= set(causes_of(found))


def test_a_byte_swap_that_either_factor_may_have_names_both():
    layer = Layer(16, 32, 16)
    found = layer.mismatch(layer.result(w=layer.w.view(np.uint32).byteswap().view(np.int8)))
    assert found.explanation[:2] == ("ambiguous", False) and causes_of(found) == ["damaged-input", "damaged-weights"]


@pytest.mark.parametrize("dtype", [np.int8, np.float32])
def test_an_input_is_a_candidate_only_if_some_values_of_it_give_the_results(dtype):
    x = RANDOM(0).integers(1, 100, 512).astype(dtype)
    program = program_of({"op": "aten::relu.out", "self": "x", "out": "y"}, inputs={"x": f"{x.dtype}[512]"})
    for values, causes in ((NOISE & 127, ["damaged-input", "damaged-output"]), (NOISE, ["damaged-output"])):
        device = overwritten(x, 100, values if dtype is np.int8 else values / 7)
        assert causes_of(dspsim.verify(program, [x], expected=[device]).mismatches[0]) == causes


def test_the_rows_that_may_hold_the_damage_suggest_no_alignment():
    layer = Layer(16, 128, 4)
    text = layer.mismatch(layer.result(x=overwritten(layer.x, 300, NOISE))).explanation.text
    assert "that lies within bytes 256 to 383 of src (arena 1" in text and "aligned" not in text


@pytest.mark.parametrize(
    ("columns", "note"),
    [(16, "whole rows, each aligned to 16 bytes like a DMA burst"), (50, "16 bytes, which suggests a DMA burst")],
)
def test_alignment_suggests_something_only_if_the_rows_do_not_account_for_it(columns, note):
    layer = Layer(64, 32, columns)
    assert note in layer.mismatch(overwritten(layer.result(), 80, np.full(32, 99))).explanation.text


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("shift", [8, 16, 24, 31])
def test_a_scale_too_large_to_solve_with_still_gives_a_verdict(shift):
    layer = Layer(16, 4, 4)
    layer.shift, layer.w[:] = shift, 0
    layer.x[:, 1] = layer.x[:, 0]
    assert layer.mismatch(layer.result(w=overwritten(layer.w, 0, [5, -5, 0, 0, 1, 1]))).instruction == 0
    result = layer.result()
    result[::2, 1] = 7
    assert layer.mismatch(result).instruction == 0


@pytest.mark.parametrize("dtype", ["int16", "int32", "int64", "float32", "float64"])
def test_elements_of_every_width_are_solved_for(dtype):
    x = RANDOM(0).integers(-1000, 1000, 512).astype(dtype)
    program = program_of(("aten::neg.out", {"self": "x", "out": "y"}), inputs={"x": f"{dtype}[512]"})
    [mismatch] = dspsim.verify(program, [x], expected=[-overwritten(x, 101, NOISE[:20])]).mismatches
    place = f"bytes {101 * x.itemsize} to {121 * x.itemsize - 1} of self"
    assert any(place in candidate.text for candidate in mismatch.candidates)


def verdict_on(operator, x, device, **arguments):
    program = program_of((operator, {"self": "x", **arguments, "out": "y"}), inputs={"x": f"{x.dtype}[{x.size}]"})
    return dspsim.verify(program, [x], expected=[device]).mismatches[0].explanation.text


def test_an_input_that_cannot_be_solved_for_is_not_ruled_out():
    x = RANDOM(0).integers(1, 40, 512, np.int8)
    text = verdict_on("aten::mul.Scalar_out", x, overwritten(x, 101, NOISE[:20]) * np.int8(3), other=3)
    assert "bytes 101 to 120 of the output" in text and "Damage to an input is not ruled out" in text


def test_an_output_whose_damage_spares_its_high_bytes_is_not_ruled_out():
    x = RANDOM(0).integers(1, 40, 512, np.int32)
    text = verdict_on("aten::clone.out", x, overwritten(x, 101, NOISE[:20] & 63 | 64))
    assert "bytes 404 to 483 of self" in text and "Damage to the output is not ruled out" in text


def test_a_side_that_is_a_candidate_is_not_named_again():
    x = RANDOM(0).integers(1, 40, 512, np.int8)
    text = verdict_on("aten::clone.out", x, overwritten(x, 101, NOISE[:20]))
    assert "of self" in text and "of the output" in text and "ruled out" not in text


@pytest.mark.parametrize("bit", [2, 40, 63])
def test_a_flipped_bit_is_found_in_a_weight_of_eight_bytes(bit):
    x, weights = RANDOM(0).integers(-9, 9, (1, 2, 32)), RANDOM(1).integers(-9, 9, (8, 2, 3))
    window = {"stride": [1], "padding": [0], "dilation": [1], "transposed": False, "output_padding": [0], "groups": 1}
    call = {"op": "aten::convolution.out", "input": "x", "weight": "w", "bias": None, **window, "out": "y"}
    program = program_of(call, inputs={"x": "int64[1, 2, 32]"}, constants={"w": weights})
    damaged = weights.copy()
    damaged.view(np.uint64)[3, 1, 2] ^= np.uint64(1 << bit)
    device = np.einsum("ncpk,ock->nop", np.lib.stride_tricks.sliding_window_view(x, 3, axis=2), damaged)
    [mismatch] = dspsim.verify(program, [x], expected=[device]).mismatches
    assert f"bit {bit} of weight[3, 1, 2]" in mismatch.explanation.text
