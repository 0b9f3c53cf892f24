import json

import numpy as np
import pytest

import dspsim
from dspsim.api.program import executable_of
from dspsim.formats.programs.pte_writer import write_pte
from dspsim.program.dtypes import SCALAR_TYPE_CODES, dtype_named
from dspsim.program.records import DelegateCall, JumpFalse, OperatorCall, ReferenceList, TensorSpec
from dspsim.sequence.reading import build_program
from dspsim.sequence.saving import save_program
from support import DATA, MODELS
from support.recordings import recordings
from support.sequences import document, refusal

PROGRAMS = {recording.path for recording in recordings()} | set((MODELS / "sequences").glob("*.json"))
PROGRAMS |= {DATA / "formats" / "every_kind.v1.json", DATA / "device" / "mlp.pte", DATA / "device" / "external.pte"}


def round_trip(spec, folder):
    save_program(folder / "p.json", spec)
    json.loads((folder / "p.json").read_text("utf-8"), parse_constant=pytest.fail)  # any tool can read it
    save_program(folder / "p.pte", executable_of(folder / "p.json").spec)
    return dspsim.load(folder / "p.pte")


def overread_weights(method):
    calls = [call for call in method.instructions if "fully_connected" in getattr(call, "operator", "")]
    calls = [call for call in calls if "packed" not in call.operator]  # that kernel reads its weight as bytes
    int16_weights = {call.args[1] for call in calls if method.values[call.args[0]].dtype == np.int16}
    return {index for index in int16_weights if method.values[index].following is not None}


def meaning(method):
    """The method without its numbering of values. Tensors are numbered by first use, so that sharing shows."""
    numbers, overread = {}, overread_weights(method)

    def value(index):
        found = method.values[index] if index >= 0 else None
        if isinstance(found, TensorSpec):
            data = None if found.data is None else found.data.tobytes()
            following = found.following.tobytes() if index in overread else None
            return numbers.setdefault(index, len(numbers)), found._replace(data=data, following=following)
        return (type(found), [*map(value, found.items)]) if isinstance(found, ReferenceList) else repr(found)

    def instruction(step):
        if isinstance(step, OperatorCall):
            return step.operator, [*map(value, step.args)]
        return type(step), value(step[0]), step[-1] if isinstance(step, JumpFalse) else value(step[-1])

    steps = [*map(instruction, method.instructions)]
    return method.name, steps, [*map(value, method.inputs)], [*map(value, method.outputs)], method.arena_sizes[1:]


@pytest.mark.parametrize("path", sorted(PROGRAMS), ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_program_keeps_its_instructions_data_and_memory_plan(path, tmp_path):
    spec = executable_of(path).spec
    for original, copy in zip(spec.methods, executable_of(round_trip(spec, tmp_path)).spec.methods, strict=True):
        assert meaning(copy) == meaning(original)


@pytest.mark.parametrize("recording", [r for r in recordings() if MODELS in r.path.parents], ids=str)
def test_a_network_keeps_its_recorded_bits(recording, tmp_path):
    recording.check(round_trip(executable_of(recording.program).spec, tmp_path))


def test_a_kernel_that_reads_past_its_weights_finds_the_same_bytes(tmp_path):
    cases = [r for r in recordings() if overread_weights(executable_of(r.program).method(r.case["method"]))]
    copies = {path: round_trip(executable_of(path).spec, tmp_path) for path in {case.path for case in cases}}
    assert cases
    for case in cases:
        case.check(copies[case.path])


@pytest.mark.parametrize("name", SCALAR_TYPE_CODES)
def test_constants_keep_every_bit(name, tmp_path):
    dtype, rng = dtype_named(name), np.random.default_rng(0)
    arrays = [rng.integers(0, 256, size * dtype.itemsize, np.uint8).view(dtype) for size in (0, 1, 8, 8, 8, 64, 500)]
    arrays.append(np.array([-0.0, 7.038531e-26, 0.1]).astype(dtype))
    spec = build_program(document([], outputs=[*arrays, -0.0, "-nan", 1e-320, -(2**63)]))
    *tensors, zero, nan, tiny, low = round_trip(spec, tmp_path).load_method().execute()
    assert [tensor.tobytes() for tensor in tensors] == [array.tobytes() for array in arrays]
    assert (np.signbit([zero, nan]).all(), np.isnan(nan), tiny, low) == (True, True, 1e-320, -(2**63))


def test_an_unknown_operator_survives_so_that_it_can_be_edited(tmp_path):
    spec = build_program(document([{"op": "my::op.out", "args": ["x", 2, {"str": "x"}, "x"]}], {"x": "int8[2]"}, ["x"]))
    copy = round_trip(spec, tmp_path)
    assert meaning(executable_of(copy).spec.methods[0]) == meaning(spec.methods[0])
    assert refusal(copy.load_method).code == dspsim.ErrorCode.OperatorMissing


def test_a_delegate_cannot_be_converted(tmp_path):
    spec = executable_of(DATA / "device" / "mlp.pte").spec
    spec = spec._replace(methods=[spec.methods[0]._replace(instructions=[DelegateCall("XnnpackBackend")])])
    for name in ("p.json", "p.pte"):
        assert "delegates to 'XnnpackBackend'" in str(refusal(save_program, tmp_path / name, spec))
    assert not list(tmp_path.iterdir())


def test_a_header_holds_the_same_program(tmp_path):
    spec = executable_of(DATA / "device" / "mlp.pte").spec
    save_program(tmp_path / "model_pte.h", spec)
    assert write_pte(executable_of(tmp_path / "model_pte.h").spec) == write_pte(spec)
