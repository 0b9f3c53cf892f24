"""Upstream's own decoder and runtime on the .pte files that dspsim writes. `tox -e executorch` runs these."""

import numpy as np
import pytest
import torch
from executorch.exir._serialize._program import deserialize_pte_binary
from executorch.runtime import Runtime, Verification

import dspsim
from dspsim.api.program import executable_of
from dspsim.program.records import OperatorCall, TensorSpec
from dspsim.sequence.saving import save_program
from support import DATA, MODELS
from support.bits import assert_same_bits
from support.recordings import recordings
from support.sequences import ACCUMULATOR, document, loaded, op

SEQUENCES = MODELS / "sequences"
EVERY_KIND = DATA / "formats" / "every_kind.v1.json"
PROGRAMS = sorted(
    {*(r.path for r in recordings()), *SEQUENCES.glob("*.json"), EVERY_KIND, DATA / "device" / "external.pte"}
)
REGISTERED = Runtime.get().operator_registry.operator_names


@pytest.fixture
def written(tmp_path):
    """A program after its way through JSON, as the path of a .pte."""

    def write(program):
        save_program(tmp_path / "p.json", executable_of(program).spec)
        save_program(tmp_path / "p.pte", executable_of(tmp_path / "p.json").spec)
        return tmp_path / "p.pte"

    return write


def as_tensor(array):
    """NumPy gives an empty array strides of 0, at which upstream aborts."""
    return torch.from_numpy(array.copy()).clone(memory_format=torch.contiguous_format)


def run_upstream(path, name, runs):
    program = Runtime.get().load_program(path, verification=Verification.InternalConsistency)
    method = program.load_method(name)
    results = []
    for inputs in runs:
        outputs = method.execute([as_tensor(x) if isinstance(x, np.ndarray) else x for x in inputs])
        results.append([y.numpy().copy() if isinstance(y, torch.Tensor) else y for y in outputs])
    return results


def is_refused(path, name, runs):
    try:
        run_upstream(path, name, runs)
    except RuntimeError:
        return True
    return False


@pytest.mark.parametrize("path", PROGRAMS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_upstream_decodes_and_verifies(path, written):
    program = dspsim.load(path)
    pte = written(program)
    assert Runtime.get().load_program(pte, verification=Verification.InternalConsistency).method_names == set(
        program.method_names
    )
    decoded = deserialize_pte_binary(pte.read_bytes()).program
    for plan, method in zip(decoded.execution_plan, executable_of(pte).spec.methods, strict=True):
        names = [f"{operator.name}.{operator.overload}".rstrip(".") for operator in plan.operators]
        calls = [step.instr_args for step in plan.chains[0].instructions if hasattr(step.instr_args, "op_index")]
        ours = [step for step in method.instructions if isinstance(step, OperatorCall)]
        assert [(names[call.op_index], tuple(call.args)) for call in calls] == ours
        for theirs, tensor in zip((value.val for value in plan.values), method.values, strict=True):
            if isinstance(tensor, TensorSpec):
                assert (tuple(theirs.sizes), tuple(theirs.dim_order)) == (tensor.shape, tensor.dim_order)
                if tensor.data is not None and tensor.placement is None:
                    stored = decoded.constant_buffer[theirs.data_buffer_idx].storage
                    assert stored[: tensor.nbytes] == tensor.data.tobytes()


@pytest.mark.parametrize("name", ["running_average", "sum_of_rows"])
def test_upstream_runs_the_portable_examples(name, written):
    *inputs, expected = np.load(SEQUENCES / f"{name}.npz").values()
    assert_same_bits(
        run_upstream(written(dspsim.load(SEQUENCES / f"{name}.json")), "forward", [inputs])[0][0], expected
    )


def test_upstream_runs_state_views_lists_and_branches(written):
    runs = [[np.float32([1, 2]), np.array(keep_sign), 3] for keep_sign in (True, False)]
    results = run_upstream(written(dspsim.load(EVERY_KIND)), "forward", runs)
    assert_same_bits(results, np.float32([[[4, 7], [1, 1]], [[-4, -7], [2, 2]]]))
    assert_same_bits(
        run_upstream(written(loaded(ACCUMULATOR)), "forward", [[np.int32([1, 2])]] * 2)[1][0], np.int32([2, 4])
    )


def test_upstream_runs_a_view_as_output_and_several_results(written):
    steps = [
        {"op": "aten::max.dim_max", "self": "x", "dim": 1, "max": "top", "max_values": "at"},
        op("executorch_prim::et_view.default", "column", self="top", size=[2, 1]),
    ]
    program = loaded(document(steps, {"x": "int32[2, 3]"}, ["column", "at"]))
    [outputs] = run_upstream(written(program), "forward", [[np.int32([[1, 5, 2], [9, 0, 3]])]])
    assert [output.tolist() for output in outputs] == [[[5], [9]], [1, 0]]


def is_portable(recording):
    """Whether the wheel can run it. Its float kernels are optimised ones, whose sums differ, so those are left out."""
    method = executable_of(recording.program).method(recording.case["method"])
    tensors = [value for value in method.values if isinstance(value, TensorSpec)]
    plain = all(
        t.dtype.name in ("int8", "uint8", "int32", "int64", "bool") and list(t.dim_order) == sorted(t.dim_order)
        for t in tensors
    )
    known = all(step.operator in REGISTERED for step in method.instructions if isinstance(step, OperatorCall))
    return recording.target == "generic" and "error" not in recording.case and plain and known


@pytest.mark.parametrize("path", sorted({r.path for r in recordings() if is_portable(r)}), ids=lambda path: path.stem)
def test_upstream_gives_the_recorded_bits(path, written):
    pte = written(dspsim.load(path))
    for recording in (r for r in recordings(path.parent) if r.path == path and is_portable(r)):
        name, runs = recording.case["method"], [recording.arrays(0, "input")]
        if path.parent.name.endswith("1.6") and is_refused(path, name, runs):  # the wheel is of an earlier release
            assert is_refused(pte, name, runs)
            continue
        [outputs] = run_upstream(pte, name, runs)
        for found, expected in zip(outputs, recording.arrays(0, "output"), strict=True):
            assert_same_bits(found, expected)
