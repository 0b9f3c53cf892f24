"""Runs the examples of docs/verifying.md."""

import re

from support import ROOT

MANUAL = (ROOT / "docs" / "verifying.md").read_text(encoding="utf-8")


def test_each_command_prints_what_the_manual_shows(command, tmp_path, monkeypatch):
    for folder in ("models", "tests"):
        (tmp_path / folder).symlink_to(ROOT / folder)
    monkeypatch.chdir(tmp_path)
    examples = re.findall(r"^\$ dspsim (.*)\n((?:(?!\$ |```).*\n)*)", MANUAL, re.MULTILINE)
    assert len(examples) >= 8
    for line, shown in examples:
        printed = command(*line.split())[1]
        assert re.fullmatch(".*".join(map(re.escape, shown.split("...\n"))), printed, re.DOTALL), printed


def test_the_python_example_runs(monkeypatch):
    monkeypatch.chdir(ROOT)
    (example,) = re.findall(r"```python\n(.*?)```", MANUAL, re.DOTALL)
    exec(example, {})
