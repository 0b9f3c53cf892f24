"""Programs with results recorded from upstream's kernels: see tests/data/README.md."""

import json
import platform
import zlib
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

import dspsim
from support import DATA, MODELS
from support.bits import assert_same_bits

SAME_C_LIBRARY = (platform.machine(), platform.libc_ver()) == ("x86_64", ("glibc", "2.36"))


@cache
def _opened(path):
    return dspsim.load(path), dict(np.load(path.with_suffix(".npz")))


class Recording(NamedTuple):
    path: Path
    target: str
    case: dict

    def __str__(self):
        return f"{self.target}/{self.path.stem}/{self.case['method']}"

    @property
    def program(self):
        return _opened(self.path)[0]

    def arrays(self, run, role):
        arrays, prefix = _opened(self.path)[1], f"{self.case['method']}/{run}/{role}/"
        return [arrays[f"{prefix}{i}"] for i in range(sum(name.startswith(prefix) for name in arrays))]

    def check(self, program=None, **options):
        """Runs the case on `program`, by default the recorded one."""
        if "error" in self.case:
            with pytest.raises(dspsim.Error) as caught:
                self._method(program, options).execute(self.arrays(0, "input"))
            assert caught.value.code.name == self.case["error"]
            return
        try:
            self._check_intermediates(self._method(program, options))
            self._check_outputs(self._method(program, options))
        except AssertionError:
            if self.case.get("libm") and not SAME_C_LIBRARY:
                pytest.skip("recorded with another C library")
            raise

    def _method(self, program, options):
        return (program or self.program).load_method(self.case["method"], self.target, **options)

    def _check_intermediates(self, method):
        rows = _opened(self.path)[1].get(f"{self.case['method']}/0/crc32")
        if rows is not None:
            steps = {step.instruction: step for step in method.trace(self.arrays(0, "input"))}
            for instruction, index, crc in rows.tolist():
                step = steps[instruction]
                assert zlib.crc32(np.asarray(step.outputs[index]).tobytes()) == crc, (instruction, step.operator)

    def _check_outputs(self, method):
        results = [method.execute(self.arrays(run, "input")) for run in range(self.case["runs"])]
        for run, outputs in enumerate(results):
            for found, expected in zip(outputs, self.arrays(run, "output"), strict=True):
                assert_same_bits(found, expected)


def recordings(*folders):
    """Every case of every recorded program in the folders, by default all that the project has."""
    found = []
    for folder in folders or (DATA / "recorded", MODELS):
        for path in sorted(folder.rglob("*.pte")):
            index = json.loads(path.with_suffix(".json").read_text())
            found += [Recording(path, index["target"], case) for case in index["cases"]]
    return found
