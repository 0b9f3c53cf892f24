"""Plans, segments, state and the checks on a call."""

import numpy as np
import pytest

import dspsim
from dspsim import ErrorCode
from dspsim.api.program import executable_of
from dspsim.program.records import DelegateCall, OperatorCall, Placement
from dspsim.runtime import segments
from support import MODELS
from support.small_programs import program_of

NEGATE = ("aten::neg.out", {"self": "x", "out": "y"})


def negation():
    return program_of(NEGATE, inputs={"x": "int32[2, 3]"})


def edited(program, **changes):
    return dspsim.Program(
        executable_of(program).spec._replace(methods=[executable_of(program).spec.methods[0]._replace(**changes)])
    )


def test_plans_are_made_once_for_each_shape(monkeypatch):
    built, build = [], segments.Plans._build
    monkeypatch.setattr(segments.Plans, "_build", lambda *args: built.append(1) or build(*args))
    method = program_of(NEGATE, inputs={"x": {"dtype": "int32", "shape": [8], "dynamism": "bounded"}}).load_method()
    for size in (2, 8, 2, 0, 8, 8):
        assert method.execute([np.arange(size, dtype="i4")])[0].tolist() == [-i for i in range(size)]
    assert len(built) == 3


@pytest.mark.parametrize("cached", [1024, 2])
def test_a_shape_that_depends_on_data_selects_the_next_segment(cached, monkeypatch):
    monkeypatch.setattr(segments, "_CACHED_SEGMENTS", cached)
    instructions = [
        ("aten::_local_scalar_dense", {"self": "n", "out": "end"}),
        ("aten::slice_copy.Tensor_out", {"self": "x", "dim": 0, "start": 0, "end": "end", "out": "head"}),
        ("aten::sum.IntList_out", {"self": "head", "dim": [0], "out": "total"}),
    ]
    values = {"head": {"dtype": "int64", "shape": [6], "dynamism": "bounded"}, "end": 6}
    method = program_of(
        *instructions, inputs={"x": "int64[6]", "n": "int64[]"}, values=values, outputs=["total", "end"]
    ).load_method()
    for call, n in enumerate([3, 5, 3, 1, 6, 5, 2, 3]):
        x = np.arange(6) * call
        assert method.execute([x, np.array(n)]) == [x[:n].sum(), n]


def countdown():
    """Loops until its input reaches 0, which a negative one never does."""
    instructions = [
        ("aten::full.out", {"size": [1], "fill_value": 0, "out": "turns"}),
        {"label": "again"},
        ("aten::sub.Scalar_out", {"self": "x", "other": 1, "out": "x"}),
        ("aten::add.Scalar_out", {"self": "turns", "other": 1, "out": "turns"}),
        ("aten::eq.Scalar_out", {"self": "x", "other": 0, "out": "done"}),
        {"jump": "again", "unless": "done"},
    ]
    return program_of(
        *instructions, inputs={"x": "int64[1]"}, values={"turns": {"dtype": "int64"}}, outputs=["turns"]
    ).load_method()


def test_a_loop_runs_as_often_as_its_data_says():
    method = countdown()
    assert [method.execute([[n]])[0].item() for n in (1, 3000, 4, 1)] == [1, 3000, 4, 1]
    assert [step.instruction for step in method.trace([[2]])] == [0, 1, 2, 3, 1, 2, 3]


@pytest.mark.parametrize("way", ["execute", "trace"])
def test_an_endless_loop_stops_at_the_limit(way, monkeypatch):
    monkeypatch.setenv("DSPSIM_MAX_EXECUTED", "500")
    method = countdown()
    with pytest.raises(dspsim.Error, match=r"endless loop.*DSPSIM_MAX_EXECUTED"):
        getattr(method, way)([[-1]])
    assert method.execute([[5]])[0].item() == 5


def test_state_is_shared_by_execute_and_trace_and_restored_by_reset():
    instructions = [
        ("aten::add.out", {"self": "total", "other": "x", "out": "new"}),
        ("aten::copy_", {"self": "total", "src": "new"}),
    ]
    state = {"total": {"dtype": "int64", "shape": [1], "data": 100}}
    program = program_of(*instructions, inputs={"x": "int64[1]"}, state=state, outputs=["new"])
    method, other = program.load_method(), program.load_method()
    assert method.execute([[1]])[0] == 101
    assert method.trace([[2]])[0].outputs[0] == 103
    assert method.execute([[4]])[0] == 107
    assert other.execute([[0]])[0] == 100
    method.reset()
    assert method.execute([[8]])[0] == 108


def test_inputs_go_by_logical_shape_whatever_their_strides():
    method, x = negation().load_method(), np.arange(6, dtype="i4").reshape(2, 3)
    for given in (x, np.asfortranarray(x), x[::-1].copy()[::-1], x.astype(">i4"), x.tolist(), x.astype("f8"), x):
        assert (method.execute([given])[0] == -x).all()


@pytest.mark.parametrize(
    ("inputs", "cause"),
    [
        ([], "takes 1 input"),
        (np.zeros((2, 3), "i4"), "must be a list"),
        ([np.zeros((3, 2), "i4")], r"expected shape \[2, 3\], found \[3, 2\]"),
        ([np.zeros((2, 3), "f4")], "expected int32, found float32"),
        ([np.full((2, 3), 2**31)], "2147483648, which int32 cannot hold"),
        ([np.full((2, 3), 0.5)], "0.5, which int32 cannot hold"),
        ([[[1, 2, 3], [4]]], "expected an array"),
    ],
)
def test_a_wrong_input_is_named(inputs, cause):
    method = negation().load_method()
    method.execute([np.zeros((2, 3), "i4")])
    with pytest.raises(dspsim.Error, match=cause):
        method.execute(inputs)


@pytest.mark.parametrize("options", [{"name": "backward"}, {"target": "hifi9"}, {"threads": 0}])
def test_an_unknown_method_target_or_thread_count_is_named(options):
    with pytest.raises(dspsim.Error, match=str(*options.values())):
        dspsim.load(MODELS / "kws_dscnn.pte").load_method(**options)


def test_all_missing_operators_are_listed_at_once():
    calls = [OperatorCall(name, ()) for name in ("my::a.out", "my::b.out", "my::a.out")]
    with pytest.raises(
        dspsim.Error, match=r"(?s)my::a.out' at instruction 0, 2.*my::b.out' at instruction 1"
    ) as caught:
        edited(negation(), instructions=calls).load_method()
    assert caught.value.code == ErrorCode.OperatorMissing


def test_a_delegate_is_refused_by_name():
    with pytest.raises(dspsim.Error, match="XnnpackBackend") as caught:
        edited(negation(), instructions=[DelegateCall("XnnpackBackend")]).load_method()
    assert caught.value.code == ErrorCode.NotSupported


def test_an_output_may_replace_its_input_exactly_but_not_overlap_it():
    program, x = negation(), np.arange(6, dtype="i4").reshape(2, 3)

    def with_output_at(offset):
        method = executable_of(program).spec.methods[0]
        values = list(method.values)
        for index, at in ((method.inputs[0], 0), (method.outputs[0], offset)):
            values[index] = values[index]._replace(placement=Placement(1, at))
        return edited(program, values=values).load_method()

    assert (with_output_at(0).execute([x])[0] == -x).all()
    with pytest.raises(dspsim.Error, match="share 20 bytes"):
        with_output_at(4).execute([x])
