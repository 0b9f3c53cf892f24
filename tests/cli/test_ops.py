import pytest

from dspsim.targets.operators import operators_for
from dspsim.targets.target import TARGETS
from support import ROOT
from support.command_line import command


@pytest.mark.parametrize("target", TARGETS)
def test_every_operator_of_the_target_is_listed(target):
    listed = command("ops", "--target", target, "--json").json["operators"]
    assert {row["name"]: row["label"] for row in listed} == {
        name: operator.label for name, operator in operators_for(TARGETS[target]).items()
    }


def test_a_part_of_the_table():
    rows = command("ops", "permute_copy").out.splitlines()[1:-1]
    assert " ".join(rows[0].split()).startswith(
        "aten::permute_copy.out recorded (Tensor self, int[] dims, *, Tensor(a!) out)"
    )
    assert all("permute_copy" in row for row in rows)
    assert command("ops", "no such thing").status == command("ops", "--target", "arm").status == 2


def test_the_manuals_table_is_current():
    page = (ROOT / "docs" / "operators.md").read_text("utf-8")
    assert page == command("ops", "--markdown").out, "run: dspsim ops --markdown > docs/operators.md"
