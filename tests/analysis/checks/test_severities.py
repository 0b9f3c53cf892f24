import ast

from dspsim.analysis.checks.severities import severities
from support import ROOT


def rules_in_the_source():
    """The first text argument of each call that names a rule."""
    for path in (ROOT / "dspsim").rglob("*.py"):
        for call in (node for node in ast.walk(ast.parse(path.read_text("utf-8"))) if isinstance(node, ast.Call)):
            position = {"note_oddity": 0, "meet_defect": 0, "finding": 1}.get(
                getattr(call.func, "attr", getattr(call.func, "id", ""))
            )
            if position is not None and isinstance(call.args[position], ast.Constant):
                yield call.args[position].value


def test_every_rule_has_a_severity():
    rules = set(rules_in_the_source())
    assert len(rules) > 10 and rules <= severities().keys()


def test_the_manual_names_every_rule():
    manual = "".join(path.read_text("utf-8") for path in (ROOT / "docs").glob("*.md"))
    assert [rule for rule in severities() if f"`{rule}`" not in manual] == []
