""".ci/run, with a stand-in for each program that it starts."""

import os
import shutil
import subprocess

import pytest

from support import ROOT

pytestmark = pytest.mark.skipif(
    os.name != "posix" or not shutil.which("bash"), reason="the script needs POSIX and bash"
)

STAND_IN = """#!/bin/sh
line="${0##*/} $*"
[ "$1" != -c ] || exec echo DSPSIM_ISA=portable
echo "ran $line"
[ "$line" != "$FAILING" ]
"""


def ci_run(folder, failing=""):
    programs = folder / "clone" / ".venv" / "bin"
    programs.mkdir(parents=True)
    for name in (
        "chromium",
        "python3",
        "python",
        "pip",
        "pytest",
        "ruff",
        "cython-lint",
        "lint-imports",
        "mypy",
        "dspsim",
    ):
        (programs / name).write_text(STAND_IN)
        (programs / name).chmod(0o755)
    script = shutil.copytree(ROOT / ".ci", folder / "clone" / ".ci") / "run"
    environment = os.environ | {"PATH": f"{programs}:{os.environ['PATH']}", "FAILING": failing}
    return subprocess.run(["bash", script], env=environment, capture_output=True, text=True)


def test_a_bare_clone_passes_and_says_what_was_left_out(tmp_path):
    done = ci_run(tmp_path)
    assert done.returncode == 0 and "ran pytest -q" in done.stdout and "conformance.py" not in done.stdout
    assert "LEFT OUT: the larger set of recordings" in done.stdout


def test_every_folder_of_cases_runs_and_a_failure_stops_none(tmp_path):
    for name in ("first/case/check.py", "second/case/check.py", "empty/notes.txt"):
        (tmp_path / "shared" / "faults" / name).parent.mkdir(parents=True)
        (tmp_path / "shared" / "faults" / name).touch()
    first = "python ../shared/faults/run.py ../shared/faults/first/"
    done = ci_run(tmp_path, failing=first)
    assert done.returncode == 1 and done.stdout.endswith(f"\nFAILED: {first}\n")
    assert f"ran {first.replace('first', 'second')}" in done.stdout
    assert "empty" not in done.stdout and "LEFT OUT" not in done.stdout
