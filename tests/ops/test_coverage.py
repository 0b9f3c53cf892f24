"""Every operator has a result that something other than dspsim vouches for."""

import pytest

from dspsim.formats.programs.pte import read_pte
from dspsim.program.records import OperatorCall
from dspsim.targets.operators import operators_for
from dspsim.targets.target import TARGETS
from support import DATA
from support.cases import all_cases
from support.recordings import recordings


@pytest.fixture(scope="module")
def tested():
    """A recorded refusal does not count, since it shows nothing of what the operator computes."""
    names = {case.operator for case in all_cases()}
    recorded = [*recordings(), *recordings(DATA / "fourier")]
    succeeding = {(item.path, item.case["method"]) for item in recorded if "error" not in item.case}
    for path in {path for path, _ in succeeding}:
        for method in read_pte(path.read_bytes()).methods:
            if (path, method.name) in succeeding:
                names.update(call.operator for call in method.instructions if isinstance(call, OperatorCall))
    return names


@pytest.mark.parametrize("target", TARGETS)
def test_every_operator_has_a_recording_or_a_model(target, tested):
    untested = sorted(set(operators_for(TARGETS[target])) - tested)
    assert not untested, f"record a program, or add a Case to tests/ops/cases_*.py, for: {', '.join(untested)}"
