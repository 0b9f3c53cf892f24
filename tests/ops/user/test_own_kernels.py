"""Users' own kernels, from Python."""

import json
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import dspsim
from support import DATA, MODELS
from support.bits import assert_same_bits
from support.sequences import document, op, refusal

EXPORTED = DATA / "exported"
PCEN, NEW = "acme::pcen.out", "acme::new.out"
X = np.linspace(-2, 2, 16, dtype=np.float32)[None]


@pytest.fixture(params=["1", "0"], ids=["optimised", "plain"], autouse=True)
def _optimiser(request, monkeypatch):
    monkeypatch.setenv("DSPSIM_OPTIMIZE", request.param)


def method_with(kernels, written):
    return dspsim.load(json.dumps(written).encode(), kernels=kernels).load_method()


def pcen_method(kernel):
    return dspsim.load(EXPORTED / "custom_operator.pte", kernels={PCEN: kernel}).load_method()


def scale(x, alpha, out):
    out[...] = x * np.float32(alpha)


def scale_by_keyword(x, alpha, *, out=None):
    scale(x, alpha, out)


@pytest.mark.parametrize("kernel", [scale, scale_by_keyword, lambda *args: scale(*args), np.multiply])
def test_a_custom_operator_runs_between_dspsims_own(kernel):
    method = pcen_method(kernel)
    steps = method.trace([X])
    assert (steps[3].operator, steps[3].label) == (PCEN, "user")
    assert_same_bits(steps[3].outputs[0], steps[2].outputs[0] * np.float32(0.25))
    assert_same_bits(method.execute([X])[0], steps[-1].outputs[0])


def test_lists_several_outputs_and_dynamic_shapes():
    seen = []

    def two(xs, bias, dims, mode, dtype, total, positive):
        seen.append((bias, dims, mode, dtype, total.shape))
        total[...], positive[...] = xs[0] + xs[1], xs[0] > 0

    def parts(x, out):
        out[0][...], out[1][...] = x * 2, x * 3

    kernels = {"acme::two.out": two, "acme::parts.out": parts}
    method = dspsim.load(EXPORTED / "lists.pte", kernels=kernels).load_method()
    for rows in (4, 8, 2, 4):
        x = np.arange(-3, 3 * rows - 3, dtype=np.float32).reshape(rows, 3)
        total, positive = method.execute([x])
        assert_same_bits(total, x * 15)
        assert_same_bits(positive, (x > 0).astype(np.int8))
        assert seen.pop() == (None, [1, 2], "fast", 1, (rows, 3))


def _bounded(*shape):
    return {"dtype": "float32", "shape": shape, "dynamism": "bounded"}


def test_an_output_that_follows_no_input_needs_output_shapes():
    def sums(x, out):
        out[...] = x.sum(1)

    written = document([op(NEW, "y", x="x")], {"x": _bounded(8, 3)}, values={"y": _bounded(8)})
    x = np.ones((2, 3), np.float32)
    assert "output_shapes" in str(refusal(method_with({NEW: sums}, written).execute, [x]))
    sums.output_shapes = lambda x: [x[:1]]
    assert method_with({NEW: sums}, written).execute([x])[0].tolist() == [3, 3]
    for wrong, words in [(lambda x: x, "a list of 1 shape"), (lambda x: [(9,)], "at most 8"), (lambda: 0, "TypeError")]:
        sums.output_shapes = wrong
        assert words in str(refusal(lambda: method_with({NEW: sums}, written).execute([x])))


def test_a_replaced_operator_keeps_its_shapes_and_argument_types():
    def total(self, dim, keepdim, dtype, out):
        out[...] = self.sum(tuple(dim), dtype) + 100

    written = document([op("aten::sum.IntList_out", "y", self="x", dim=[1], dtype="float32")], {"x": _bounded(8, 3)})
    method = method_with({"aten::sum.IntList_out": total}, written)
    assert method.execute([np.ones((2, 3), np.float32)])[0].tolist() == [103, 103]


def test_arrays_have_their_logical_shape_and_the_devices_strides():
    def kernel(x, out):
        assert x.strides == out.strides == (96, 4, 32, 8) and x.ctypes.data % 64 == 0
        out[...] = x + np.float32([[[10]], [[20]]])

    last = {"dtype": "float32", "shape": [1, 2, 3, 4], "dim_order": "channels_last"}
    x = np.arange(24, dtype=np.float32).reshape(1, 2, 3, 4)
    method = method_with({NEW: kernel}, document([op(NEW, "y", x="x")], {"x": last}, values={"y": last}))
    assert_same_bits(method.execute([x])[0], x + np.float32([[[10]], [[20]]]))


def test_inputs_are_read_only_and_arrays_may_be_kept():
    assert "read-only" in str(refusal(pcen_method(lambda x, alpha, out: x.fill(0)).execute, [X]))
    kept = []
    method = pcen_method(lambda x, alpha, out: kept.append((x, np.copyto(out, x), x.copy())))
    method.execute([X])
    method.execute([-X])
    assert_same_bits(kept[0][0], kept[0][2])


def test_a_kernel_may_change_the_buffer_that_it_names():
    def smooth(x, state, keep, out):
        state *= keep
        state += x
        out[...] = state * 2

    smooth.mutates = "state"
    method = dspsim.load(EXPORTED / "smooth.pte", kernels={"acme::smooth.out": smooth}).load_method()
    x = np.float32([2, 4, 8])
    assert [method.execute([x])[0].tolist() for _ in range(2)] == [[5, 9, 17], [7, 13, 25]]
    method.reset()
    assert method.execute([x])[0].tolist() == [5, 9, 17]
    smooth.mutates = "stat"
    method = dspsim.load(EXPORTED / "smooth.pte", kernels={"acme::smooth.out": smooth}).load_method()
    assert "mutates must name an input" in str(refusal(method.execute, [x]))


@pytest.mark.parametrize("more", [[], [2.0]])
def test_an_operator_that_returns_its_input_works_in_place(more):
    written = document([{"op": "acme::twice_", "args": ["x", *more, "x"]}], {"x": "float32[1, 16]"}, ["x"])
    assert_same_bits(
        method_with({"acme::twice_": lambda x, by=2: np.multiply(x, by, x)}, written).execute([X])[0], X * 2
    )


def test_no_call_is_tabulated_folded_or_dropped():
    calls = []

    def count(x, tag, out):
        calls.append(tag)
        out[...] = len(calls)

    steps = [("on bytes", "x", "a"), ("constant", "c", "b"), ("unread", "x", "dead"), ("empty", "x", "none")]
    written = document(
        [op(NEW, out, x=x, tag={"str": tag}) for tag, x, out in steps]
        + [op("aten::add.out", "y", self="a", other="b")],
        {"x": "int8[2]"},
        constants={"c": {"dtype": "int8", "data": [1, 2]}},
        values={"a": "int8[2]", "b": "int8[2]", "dead": "int8[2]", "none": "int8[0]"},
    )
    method = method_with({NEW: count}, written)
    assert [method.execute([np.int8([0, 0])])[0].tolist() for _ in range(3)] == [[3, 3], [11, 11], [19, 19]]
    assert calls == [tag for tag, _, _ in steps] * 3


@pytest.mark.parametrize("failing", ["kernel", "index"])
def test_a_failure_keeps_earlier_state_and_repeats_no_call(failing):
    calls = []

    def kernel(x, out):
        calls.append(x.tolist())
        assert failing != "kernel" or len(calls) != 2
        out[...] = x + 1

    written = document(
        [
            op(NEW, "next", x="total"),
            {"op": "aten::copy_", "self": "total", "src": "next"},
            op(NEW, "last", x="next"),
            op("aten::index_select.out", "y", self="last", dim=0, index="i"),
        ],
        {"i": "int64[1]"},
        state={"total": "int32[1]"},
        values={"next": "int32[1]", "last": "int32[1]"},
    )
    method = method_with({NEW: kernel}, written)
    assert f"instruction {2 if failing == 'kernel' else 3} " in str(refusal(method.execute, [np.int64([5])]))
    assert method.execute([np.int64([0])])[0].tolist() == [3]
    assert calls == [[0], [1], [1], [2]]


def _rebinds(x, alpha, out):
    out = x * alpha  # noqa: F841


@pytest.mark.parametrize(
    ("kernel", "words"),
    [
        (lambda x, alpha, out: 1 // 0, "raised ZeroDivisionError: "),
        (lambda x, alpha, out: sys.exit(0), "raised SystemExit: 0"),
        (lambda x, alpha, out: x * alpha, "returned its result and left out unwritten"),
        (_rebinds, "left out unwritten; write it in place"),
        (lambda x, alpha: x * alpha, "must take the instruction's 3 arguments"),
        (lambda x, alpha, beta, out: 0, "but takes (x, alpha, beta, out)"),
    ],
)
@pytest.mark.parametrize("way", ["execute", "trace"])
def test_a_faulty_kernel_is_an_error_at_its_instruction(kernel, words, way):
    method = pcen_method(kernel)
    for _ in range(2):
        message = str(refusal(getattr(method, way), [X]))
        assert message.startswith(f"method 'forward', instruction 3 ({PCEN}): your kernel") and words in message


def test_the_exception_is_the_errors_cause():
    error = refusal(pcen_method(lambda x, alpha, out: {}["key"]).execute, [X])
    assert isinstance(error.__cause__, KeyError) and f"({__file__}, line " in str(error)


def test_ctrl_c_passes_through_and_leaves_the_method_usable():
    interrupts = [KeyboardInterrupt()]

    def kernel(x, alpha, out):
        if interrupts:
            raise interrupts.pop()
        scale(x, alpha, out)

    method = pcen_method(kernel)
    with pytest.raises(KeyboardInterrupt):
        method.execute([X])
    assert_same_bits(method.execute([X])[0], pcen_method(scale).execute([X])[0])


def test_a_kernel_may_run_other_methods_but_not_its_own():
    other = pcen_method(scale)
    method = pcen_method(lambda x, alpha, out: out.fill(other.execute([x])[0][0, 0]))
    assert method.execute([X])[0].shape == (1, 4)
    method = pcen_method(lambda x, alpha, out: method.execute([x]))
    assert "cannot call a method that is running" in str(refusal(method.execute, [X]))


def test_kernels_run_one_at_a_time():
    busy = threading.Lock()

    def kernel(x, alpha, out):
        assert busy.acquire(blocking=False)
        time.sleep(0.001)
        scale(x, alpha, out)
        busy.release()

    program = dspsim.load(EXPORTED / "custom_operator.pte", kernels={PCEN: kernel})
    with ThreadPoolExecutor(4) as pool:
        assert len(list(dspsim.run_samples(program, [X] * 24, executor=pool))) == 24


@pytest.mark.parametrize(
    ("kernels", "words"),
    [
        ("kernels.py", "must be a dictionary"),
        ({"pcen": scale}, "named by its operator"),
        ({PCEN: "scale"}, "must be a function"),
        ({"executorch_prim::add.Scalar": scale}, "takes no kernel"),
        ({"executorch_prim::et_view.default": scale}, "takes no kernel"),
    ],
)
def test_what_is_no_table_of_kernels_is_refused(kernels, words):
    assert words in str(refusal(dspsim.load, EXPORTED / "custom_operator.pte", kernels=kernels))


def test_a_sequence_must_declare_a_new_operators_result():
    written = document([op(PCEN, "y", x="x", alpha=0.5)], {"x": "float32[2]"})
    assert "the shape of 'y' cannot be inferred" in str(refusal(method_with, {PCEN: scale}, written))


def test_verify_tests_its_hypotheses_on_a_replaced_operator():
    name = "cadence::quantized_fully_connected.per_tensor_out"

    def linear(src, weight, bias, *rest):
        rest[-1][...] = dspsim.call(name, src, weight, bias, *rest[:-1])

    def without_bias(src, weight, bias, *rest):
        linear(src, weight, np.zeros_like(bias), *rest)

    ours, device = (
        dspsim.load(EXPORTED / "custom_operator.pte", kernels={PCEN: scale, name: kernel})
        for kernel in (linear, without_bias)
    )
    verdict = dspsim.verify(ours, [X], trace=device.load_method().trace([X])).to_dict()
    assert [(item["instruction"], item["label"], item["cause"]) for item in verdict["mismatches"]] == [
        (1, "user", "bias"),
        (5, "user", "ambiguous"),
    ]
    # In the last layer, a bias that is wrapped to 8 bits gives the same few results.
    assert [item["cause"] for item in verdict["mismatches"][1]["candidates"]] == ["bias", "narrowing"]


def test_other_programs_keep_dspsims_kernel():
    path, x = MODELS / "wakeword_tcn.pte", np.load(MODELS / "wakeword_tcn.input.npy")
    replaced = dspsim.load(path, kernels={"cadence::dequantize_per_tensor.out": lambda *args: args[-1].fill(7)})
    assert (replaced.load_method(target="hifi4").execute([x])[0] != np.load(path.with_suffix(".expected.npy"))).any()
    assert_same_bits(dspsim.load(path).load_method().execute([x])[0], np.load(path.with_suffix(".expected.npy")))
