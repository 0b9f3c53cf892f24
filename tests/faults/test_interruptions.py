"""Ctrl-C and failed calls leave a method usable."""

import inspect
import subprocess
import sys
from itertools import count

import numpy as np
import pytest

import dspsim
from dspsim.api.method import interpreter_of
from support import MODELS, ROOT
from support.platforms import ctrl_c_after
from support.sequences import LOOKUP, document, loaded, op, refusal, saved

# Each is one instruction that takes many seconds, in little memory.
_CONVOLUTION = {"stride": [1, 1], "padding": [0, 0], "dilation": [1, 1], "groups": 1}
LONG_CALLS = {
    "quantized convolution": document(
        [
            op(
                "cadence::quantized_conv2d_nhwc.per_tensor_out",
                "y",
                **{"input": "x", "weight": "w", "bias": {"dtype": "int32", "shape": [16], "data": 0}, **_CONVOLUTION},
                **{"input_zero_point": 0, "weight_zero_point": 0, "bias_scale": 1.0, "out_scale": 1.0},
                **{"out_zero_point": 0, "out_multiplier": 0, "out_shift": 0},
            )
        ],
        {"x": "int8[1, 10000, 100, 16]", "w": "int8[16, 40, 40, 16]"},
    ),
    "float convolution": document(
        [op("aten::convolution.out", "y", input="x", weight="w", transposed=False, output_padding=[0], **_CONVOLUTION)],
        {"x": "float32[1, 1, 20000, 200]", "w": "float32[1, 1, 100, 100]"},
    ),
    "pooling": document(
        [op("aten::avg_pool2d.out", "y", self="x", kernel_size=[100, 100], stride=[1, 1])],
        {"x": "float32[1, 1, 2000, 2000]"},
    ),
    "loop": document(
        [{"label": "again"}, op("aten::sin.out", "y", self="x"), {"jump": "again"}], {"x": "float32[99999]"}
    ),
}


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("name", LONG_CALLS)
def test_ctrl_c_stops_a_long_call_before_its_end(name, threads, monkeypatch):
    monkeypatch.setenv("DSPSIM_OPTIMIZE", "0")  # so that results go straight to the arena
    method = loaded(LONG_CALLS[name] | {"outputs": ["y"]}).load_method(threads=threads)
    with ctrl_c_after(0.2), pytest.raises(KeyboardInterrupt):
        method.execute([np.ones(tensor.shape, tensor.dtype) for tensor in method.inputs])
    assert name == "loop" or interpreter_of(method).outputs()[0].view.array().flat[-1] == 0
    assert "takes" in str(refusal(method.execute, []))  # its lock is free


def test_ctrl_c_ends_the_command_with_one_line(tmp_path):
    model = saved(tmp_path / "loop.json", LONG_CALLS["loop"] | {"outputs": ["y"]})
    script = f"""
import sys
sys.path.append({str(ROOT / "tests")!r})
from dspsim.cli import main, run
from support.platforms import ctrl_c_after
with ctrl_c_after(0.3):
    sys.exit(main())
"""
    arguments = [sys.executable, "-c", script, "run", model, "-o", tmp_path / "y.npy"]
    done = subprocess.run(arguments, capture_output=True, text=True, timeout=300)
    assert (done.returncode, done.stdout, done.stderr) == (130, "", "dspsim: interrupted\n")
    assert list(tmp_path.iterdir()) == [model]


@pytest.mark.parametrize("way", ["execute", "trace"])
def test_a_method_survives_an_interruption_at_any_point_of_its_first_call(way):
    program, rows = dspsim.load(MODELS / "sequences" / "sum_of_rows.json"), np.arange(9, dtype=np.int32).reshape(3, 3)
    getattr(program.load_method(), way)([rows])  # imports are not under test

    def interrupted(method, point):
        calls = count()

        def profile(frame, event, argument):
            generator = frame.f_code.co_flags & inspect.CO_GENERATOR  # Python ignores an exception while it closes one
            if event == "call" and not generator and "dspsim." in frame.f_globals["__name__"] and next(calls) >= point:
                raise KeyboardInterrupt

        sys.setprofile(profile)
        try:
            getattr(method, way)([rows])
        except KeyboardInterrupt:
            return True
        finally:
            sys.setprofile(None)
        return False

    for point in count(0, 13):
        method = program.load_method()
        if not interrupted(method, point):
            break
        assert method.execute([rows])[0].tolist() == [9, 12, 15], point
    assert point > 200


@pytest.mark.parametrize("bad", [[np.array([0, 4])], [np.array([0, 1, 2])], [np.array([0.5, 1])], [], [None], None])
@pytest.mark.parametrize("way", ["execute", "trace"])
def test_a_failed_call_is_followed_by_a_good_one(way, bad):
    method = loaded(LOOKUP).load_method()
    for _ in range(2):  # before it has a plan, and after
        refusal(getattr(method, way), bad)
        assert method.execute([np.array([3, 1])])[0].tolist() == [40, 20]


def test_a_shape_that_an_operator_refuses_spoils_no_other():
    bounded = {"dtype": "int32", "shape": [4], "dynamism": "bounded"}
    steps = [op("aten::neg.out", "n", self="a"), op("aten::add.out", "y", self="n", other="b")]
    method = loaded(document(steps, {"a": bounded, "b": bounded}, ["y"])).load_method()
    for size in (4, 2, 4):
        refusal(method.execute, [[1] * size, [1] * 3])
        assert method.execute([[1] * size, [5] * size])[0].tolist() == [4] * size
