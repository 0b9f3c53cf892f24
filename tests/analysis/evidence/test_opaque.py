"""`verify --opaque`: an operator's results come from the evidence, and count as unchecked."""

import numpy as np
import pytest

import dspsim
from dspsim.api.program import executable_of
from dspsim.program.records import ProgramSpec
from dspsim.sequence.saving import save_program
from support.etdumps import write_etdump
from support.small_programs import floats, program_of

SECRET = "acme::secret.out"
X = [np.float32([1, 2, 3])]
RESULTS = [np.float32(values) for values in ([-1, -2, -3], [5, -7, 9], [-5, 7, -9])]
STEPS = [
    dspsim.TraceStep(at, name, [RESULTS[at]], "") for at, name in enumerate(["aten::neg.out", SECRET, "aten::neg.out"])
]


def known(outputs=("c",), **declared):
    names = [("aten::neg.out", "x", "a"), ("aten::abs.out", "a", "b"), ("aten::neg.out", "b", "c")]
    calls = [{"op": op, "self": source, "out": out} for op, source, out in names]
    return program_of(*calls, inputs={"x": floats(3, **declared)}, outputs=list(outputs))


def unknown(operator=SECRET, **options):
    """Instruction 1 calls an operator that dspsim does not have."""
    spec = executable_of(known(**options)).method()
    first, second, third = spec.instructions
    return dspsim.Program(ProgramSpec([spec._replace(instructions=[first, second._replace(operator=operator), third])]))


@pytest.mark.parametrize("evidence", [{"trace": STEPS}, write_etdump([(STEPS, RESULTS[2:])])], ids=["trace", "dump"])
def test_the_rest_matches_as_far_as_checked(evidence):
    with pytest.raises(dspsim.Error, match="missing operator"):
        dspsim.verify(unknown(), X, **evidence)
    verdict = dspsim.verify(unknown(), X, **evidence, opaque=SECRET)
    assert verdict and [step.status for step in verdict.steps] == ["match", "unchecked", "match"]
    assert str(verdict).startswith("MATCH as far as checked") and "Unchecked: instruction 1 (opaque" in str(verdict)


def test_a_fault_behind_it_is_found_and_measured():
    trace = [*STEPS[:2], STEPS[2]._replace(outputs=[np.float32([-5, 7, -10])])]
    verdict = dspsim.verify(unknown(), X, trace=trace, opaque=[SECRET])
    assert [(item.instruction, item.suspects, item.drift.count) for item in verdict.mismatches] == [(2, (), 1)]


@pytest.mark.parametrize("last", [RESULTS[2], -np.zeros(3, np.float32)], ids=["right", "as from zeros"])
def test_nothing_that_depends_on_missing_values_passes(last):
    for evidence in ({"trace": [STEPS[0], STEPS[2]._replace(outputs=[last])]}, {"expected": [last]}):
        verdict = dspsim.verify(unknown(), X, **evidence, opaque=SECRET)
        assert str(verdict).startswith("FAILED: the values of the opaque instruction 1")
        assert not verdict and verdict.steps[2].status == "unchecked"


def test_its_results_may_come_back_as_outputs():
    verdict = dspsim.verify(unknown(outputs="bc"), X, expected=RESULTS[1:], opaque=SECRET)
    assert verdict and verdict.partial and [item.status for item in verdict.outputs] == ["unchecked", "match"]


def test_the_evidence_gives_a_dynamic_result_its_shape():
    trace = [step._replace(outputs=[step.outputs[0][:2]]) for step in STEPS]
    verdict = dspsim.verify(unknown(dynamism="bounded"), [X[0][:2]], trace=trace, opaque=SECRET)
    assert [step.status for step in verdict.steps] == ["match", "unchecked", "match"]


def test_the_command_takes_a_known_operator_and_data_sets(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    executable = executable_of(known(outputs="bc"))
    save_program("p.pte", executable.spec, executable.operators)
    np.save("x.npy", np.stack(X * 2))
    words = ["verify", "p.pte", "-i", "x.npy", "--samples", "--expected", "b.npy", "--expected", "c.npy"]
    np.save("b.npy", np.stack([RESULTS[1]] * 2))
    np.save("c.npy", np.stack([RESULTS[2]] * 2))
    assert (command(*words)[0], command(*words, "--opaque", "aten::abs.out")[0]) == (1, 0)
    np.save("c.npy", np.stack([RESULTS[2], RESULTS[0]]))
    assert command(*words, "--opaque", "aten::abs.out", "--json")[1]["mismatching_samples"] == [1]


def test_wrong_names_and_shapes_are_refused():
    with pytest.raises(dspsim.Error, match=f"the nearest is '{SECRET}'"):
        dspsim.verify(unknown(), X, trace=STEPS, opaque="acme::secret")
    with pytest.raises(dspsim.Error, match=r"instruction 1 .* gives float32\[3\]"):
        dspsim.verify(unknown(), X, trace=[STEPS[1]._replace(outputs=[np.float32([1])])], opaque=SECRET)


def test_its_name_cannot_forge_a_line():
    name = "acme::a\nMATCH"
    verdict = dspsim.verify(unknown(name), X, expected=RESULTS[2:], opaque=name)
    assert "acme::a" in str(verdict) and "\nMATCH" not in str(verdict)
