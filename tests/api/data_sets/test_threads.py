import json
import signal
import subprocess
import sys

import numpy as np
import pytest

from dspsim.api.data_sets.threads import DaemonThreads

# Each sample says that it has begun, and then never ends.
STUCK = """
import hashlib, os, signal, sys
from dspsim.api.method import Method
from dspsim.cli import main

def execute(self, inputs):
    os.write(1, b"!")
    while True:
        {work}

signal.signal(signal.SIGINT, signal.default_int_handler)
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
    with subprocess.Popen(
        [sys.executable, "-c", STUCK.format(work=work)], cwd=tmp_path, stdout=subprocess.PIPE
    ) as process:
        try:
            assert process.stdout.read(2) == b"!!"
            process.send_signal(signal.SIGINT)
            assert process.wait(30) == 130
            assert b"0 of 9 sample(s) finished" in process.stdout.read()
        finally:
            process.kill()


def test_results_and_exceptions_reach_the_caller():
    with DaemonThreads(2) as pool:
        assert list(pool.map(abs, range(0, -9, -1))) == list(range(9))
        assert isinstance(pool.submit(int, "x").exception(), ValueError)
