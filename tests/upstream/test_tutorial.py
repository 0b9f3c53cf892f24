"""The tutorial on a fresh export. `tox -e tutorial` runs this; the manual's test uses the stored results."""

import re
import shlex
import subprocess
import sys

from support import ROOT
from support.command_line import command


def test_a_fresh_export_gets_the_same_verdicts(tmp_path, monkeypatch):
    """Training is not the same in every bit on every CPU, so the figures may differ."""
    page = (ROOT / "docs" / "tutorial.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "tones.py").write_text(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], encoding="utf-8")
    subprocess.run([sys.executable, "tones.py"], check=True)
    examples = re.findall(r"(?m)^\$ dspsim (.*)\n([^:]*):", page)
    verdicts = [command(*shlex.split(line)).out.partition(":")[0] for line, _ in examples]
    assert verdicts == [shown for _, shown in examples] == ["DEGRADED", "CLOSE", "FITS as far as counted", "OK"]
