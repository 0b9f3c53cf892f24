"""Builds that share their prepared instructions are judged as by a replay of each."""

import numpy as np
import pytest

import dspsim
from dspsim.analysis.builds.free_runs import FreeRuns
from dspsim.analysis.builds.search import BuildSearch
from support import MODELS


@pytest.mark.parametrize("board", ["hifi4", "generic+fma+newlib", None])
def test_the_same_builds_match_and_few_are_replayed(board, monkeypatch):
    program, x = dspsim.load(MODELS / "wakeword_tcn.pte"), np.load(MODELS / "wakeword_tcn.input.npy")
    (y,) = program.load_method(target=board or "generic").execute([x])
    expected = [y if board else y + 1]
    replayed, replay = [], BuildSearch._refutation
    monkeypatch.setattr(BuildSearch, "_refutation", lambda self, build: replayed.append(build) or replay(self, build))
    shared = dspsim.verify(program, [x], expected=expected, target="reference")
    few = len(replayed)
    monkeypatch.setattr(FreeRuns, "of", lambda *args: None)
    assert shared.to_dict() == dspsim.verify(program, [x], expected=expected, target="reference").to_dict()
    assert not shared.ok and bool(shared.matching_targets) == bool(board)
    assert few < len(replayed) - few
