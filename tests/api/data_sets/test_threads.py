import json
import subprocess
import sys

import numpy as np
import pytest

from dspsim.api.data_sets.threads import DaemonThreads
from support import ROOT

# No sample ever ends. Ctrl-C comes once two have begun.
STUCK = """
import hashlib, sys, threading
sys.path.append({tests!r})
from dspsim.api.method import Method
from dspsim.cli import main
from support.platforms import press_ctrl_c

begun = threading.Barrier(2, lambda: threading.Timer(0.1, press_ctrl_c).start())

def execute(self, inputs):
    begun.wait()
    while True:
        {work}

Method.execute = execute
sys.exit(main(["run", "p.json", "-i", "x.npy", "--jobs", "2"]))
"""


@pytest.mark.parametrize("work", ["pass", "hashlib.pbkdf2_hmac('sha256', b'', b'', 2**31 - 1)"], ids=["loop", "native"])
def test_ctrl_c_does_not_wait_for_the_samples_under_way(tmp_path, work):
    instruction = {"op": "aten::clone.out", "self": "x", "out": "y"}
    (tmp_path / "p.json").write_text(
        json.dumps({"version": 1, "inputs": {"x": "int8[2]"}, "instructions": [instruction]})
    )
    np.save(tmp_path / "x.npy", np.zeros((9, 2), np.int8))
    script = STUCK.format(work=work, tests=str(ROOT / "tests"))
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, stdout=subprocess.PIPE, timeout=120)
    assert done.returncode == 130 and b"0 of 9 sample(s) finished" in done.stdout


def test_results_and_exceptions_reach_the_caller():
    with DaemonThreads(2) as pool:
        assert list(pool.map(abs, range(0, -9, -1))) == list(range(9))
        assert isinstance(pool.submit(int, "x").exception(), ValueError)
