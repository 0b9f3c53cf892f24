"""Calls as the compilers of 1.0 to 1.2 wrote them."""

import json

import numpy as np
import pytest

import dspsim
from dspsim.targets.target import CORES
from support.sequences import document, loaded, refusal

_rng = np.random.default_rng(0)
SOFTMAX = "cadence::quantized_softmax.per_tensor_out"


def codes(*shape):
    return _rng.integers(-128, 128, shape, np.int8)


def written(operator, arguments, result):
    """A sequence of one call with exactly these arguments. Its tensors are the inputs."""
    inputs = {f"x{i}": item for i, item in enumerate(arguments) if isinstance(item, np.ndarray)}
    args = [f"x{i}" if isinstance(item, np.ndarray) else item for i, item in enumerate(arguments)]
    declared = {name: {"dtype": item.dtype.name, "shape": list(item.shape)} for name, item in inputs.items()}
    call = {"op": operator, "args": [*args, "y", "y"]}
    return document([call], declared, ["y"], values={"y": result}), list(inputs.values())


def step_of(operator, arguments, result, target="generic"):
    sequence, inputs = written(operator, arguments, result)
    return loaded(sequence).load_method(target=target).trace(inputs)[0]


@pytest.mark.parametrize("dim", [0, 1, 2, -1, -3])
@pytest.mark.parametrize("boxed", [False, True])
def test_softmax_without_a_mask_type_works_along_any_dimension(dim, boxed):
    x, numbers = codes(3, 4, 5), [0.03, 2, 1 / 256, -128]
    given = [np.array([n], np.float32 if isinstance(n, float) else np.int64) for n in numbers] if boxed else numbers
    operator = "cadence::quantized_softmax.out" if boxed else SOFTMAX
    step = step_of(operator, [x, np.int32([0]), dim, *given], "int8[3, 4, 5]")
    reals = (x.astype(np.float32) - 2) * np.float32(0.03)
    powers = np.exp((reals - reals.max(dim, keepdims=True)).astype(np.float64)).astype(np.float32)
    sums = np.cumsum(powers, dim).take([-1], dim)
    assert step.outputs[0].tolist() == np.clip(np.rint(powers * (1 / sums) * 256) - 128, -128, 127).tolist()
    assert step.label == "modelled"


def test_every_core_takes_that_softmax_and_so_do_inspect_and_fit():
    arguments = [codes(2, 5), np.int32([0]), 0, 0.03, 2, 1 / 256, -128]
    assert all(step_of(SOFTMAX, arguments, "int8[2, 5]", core).outputs[0].shape == (2, 5) for core in CORES)
    program = loaded(written(SOFTMAX, arguments, "int8[2, 5]")[0])
    assert "in_scale" in json.dumps(dspsim.inspect(program).to_dict())
    assert all(SOFTMAX in dspsim.fit(program, target=core).to_dict()["operators"] for core in CORES)
    arguments[2] = 2
    assert "dim is 2" in str(refusal(step_of, SOFTMAX, arguments, "int8[2, 5]"))


def test_a_users_kernel_gets_the_arguments_that_the_call_has():
    def kernel(x, mask, dim, in_scale, in_zero_point, out_scale, out_zero_point, out):
        out[...] = out_zero_point

    sequence, inputs = written(SOFTMAX, [codes(5), np.int32([0]), 0, 0.03, 2, 1 / 256, -7], "int8[5]")
    program = dspsim.load(json.dumps(sequence).encode(), kernels={SOFTMAX: kernel})
    assert program.load_method().execute(inputs)[0].tolist() == [-7] * 5


def test_a_gru_with_two_bias_scales_takes_their_mean():
    name, (x, hidden) = "cadence::quantized_w8a32_gru.out", _rng.normal(size=(2, 1, 4)).astype(np.float32)
    common, first, second = [x, hidden, codes(12, 4), 0.01, codes(12, 4), 0.02], codes(12), codes(12)
    step = step_of(name, [*common, first, 1 / 256, second, 3 / 256], "float32[2, 4]", "hifi4@1.1")
    assert step.outputs[0].tobytes() == dspsim.call(name, *common, first, 2 / 256, second).tobytes()
    assert step.label == "approximate"


@pytest.mark.parametrize("shape", [(2, 3, 4), (1,), (4,), (1, 3, 4), (3, 1), (2, 1, 4), (2, 1, 1)])
def test_the_host_add_of_1_0_repeats_its_flat_inputs(shape):
    x, y = codes(2, 3, 4) // 2, codes(*shape) // 2

    def add(target):
        name = "cadence::quantized_add_asym8sxasym8s_asym8s.per_tensor_out"
        return dspsim.call(name, x, 1.0, 0, y, 1.0, 0, 1.0, 0, target=target).tolist()

    assert add("generic@1.0") == (x + np.resize(y, x.shape)).tolist()
    assert add("generic@1.1") == add("hifi4@1.0") == (x + y).tolist()


def test_fit_counts_the_floats_of_that_softmax():
    """The kernel keeps the dequantized input, as the later one does without a mask."""

    def temporary_bytes(*mask_type_and_pos):
        arguments = [codes(20, 50), np.int32([0]), -1, *mask_type_and_pos, 0.03, 2, 1 / 256, -128]
        program = loaded(written(SOFTMAX, arguments, "int8[20, 50]")[0])
        return dspsim.fit(program).to_dict()["ram"]["temporary"]

    assert 4000 <= temporary_bytes() == temporary_bytes(0, np.int64([0]))
