"""Programs with results recorded from upstream's kernels: see tests/data/README.md."""

import json
import zlib
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

import dspsim
from dspsim.api.program import executable_of
from support import DATA, MODELS, c_library
from support.bits import assert_same_bits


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

    @property
    def is_network(self):
        return len(executable_of(self.program).method(self.case["method"]).instructions) > 1

    def load(self, program=None, **options):
        """A fresh method of `program`, by default the recorded one."""
        return (program or self.program).load_method(self.case["method"], self.target, **options)

    def check(self, program=None, **options):
        """As `check_exactly`, but skips if another C library's last bits are shown to be the only difference."""
        try:
            self.check_exactly(program, **options)
        except AssertionError:
            if c_library.SAME_C_LIBRARY or "error" in self.case:
                raise
            c_library.assert_only_last_bits_differ(self, lambda: self.load(program, **options))
            pytest.skip("this C library's last bits differ from those of the recording")

    def check_exactly(self, program=None, **options):
        if "error" in self.case:
            with pytest.raises(dspsim.Error) as caught:
                self.load(program, **options).execute(self.arrays(0, "input"))
            assert caught.value.code.name == self.case["error"]
            return
        if self._crcs(0):
            steps = self.load(program, **options).trace(self.arrays(0, "input"))
            self.check_crcs(0, {step.instruction: (step.operator, step.outputs) for step in steps})
        method = self.load(program, **options)
        results = [method.execute(self.arrays(run, "input")) for run in range(self.case["runs"])]
        for run, outputs in enumerate(results):  # after all runs, to show that none changes an earlier one's outputs
            self.check_outputs(run, outputs)

    def check_crcs(self, run, results):
        """`results` has the operator and the outputs of each instruction, by its number."""
        for instruction, index, crc in self._crcs(run):
            operator, outputs = results[instruction]
            assert zlib.crc32(np.asarray(outputs[index]).tobytes()) == crc, (instruction, operator)

    def check_outputs(self, run, outputs):
        for found, expected in zip(outputs, self.arrays(run, "output"), strict=True):
            assert_same_bits(found, expected)

    def _crcs(self, run):
        rows = _opened(self.path)[1].get(f"{self.case['method']}/{run}/crc32")
        return [] if rows is None else rows.tolist()


def recordings(*folders):
    """Every case of every recorded program in the folders, by default all that the project has."""
    found = []
    for folder in folders or (DATA / "recorded", MODELS):
        for path in sorted(folder.rglob("*.pte")):
            index = json.loads(path.with_suffix(".json").read_text("utf-8"))
            found += [Recording(path, index["target"], case) for case in index["cases"]]
    return found
