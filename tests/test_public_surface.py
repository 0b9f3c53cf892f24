"""A program written against a released dspsim keeps working. Additions are allowed."""

import ast
import pickle
from pathlib import Path

import numpy as np
import pytest

import dspsim
from support import DATA, MODELS
from support.bits import assert_same_bits
from support.public_surface import REQUIRES, surface

RELEASES = sorted((DATA / "surface").glob("*.txt"))
TARGETS = ["generic", "reference", "hifi4", "hifi4-single", "onednn"]
CAUSES = """
    accumulated bias block borders channel channels constant element flipped-bit last-bits layout multiplier-sign
    overwritten padding rounding slice target ties unknown unwritten wrapping zero-point
"""
RULES = """
    accumulator-overflow arena-budget batch-ignored dim-order-ignored ignored-argument ignored-batches ignored-bias
    memory-overlap misplaced-nop needs-portable-kernel out-of-bounds-read refused refused-dim-order
    reinterpreted-argument saturation unknown-operator unregistered-operator wrapping-relu
    hifi-conv-scale-overflow hifi-conv1d-lists hifi-conv1d-padding hifi-conv1d-scale-capped hifi-dilation-ignored
    hifi-empty-operand hifi-empty-tensor hifi-fully-connected-rows hifi-grouped-conv hifi-int16-aborts
    hifi-int16-unwritten hifi-int32-as-int16 hifi-kernel-exceeds-input hifi-matmul-bias-overrun hifi-matmul-scrambled
    hifi-matmul-untransposed hifi-negative-multiplier hifi-per-channel-ignored hifi-quantize-range hifi-quantize-scale
    hifi-relu-leaks hifi-shift-overflow hifi-shift-range hifi-typed-dilation hifi-typed-groups hifi-typed-nhwc
    hifi-uint16-as-int16 hifi-uint8-as-int8 hifi-unsigned-conversion hifi-weight-layout hifi-weight-zero-ignored
    hifi-zero-point-range
"""


def test_all_that_was_released_is_still_there():
    present = surface()
    assert RELEASES
    for path in RELEASES:
        released = set(path.read_text().splitlines())
        assert sorted(fact for fact in released - present if REQUIRES not in fact) == []
        required = [fact for fact in present - released if REQUIRES in fact]
        assert [fact for fact in required if fact.partition(REQUIRES)[0] in released] == []


@pytest.mark.parametrize(("folder", "names"), [("analysis", CAUSES), ("", RULES)], ids=["causes", "rules"])
def test_no_rule_or_cause_has_been_renamed(folder, names):
    """The tests of analysis and of the targets show when each is reported."""
    sources = (Path(dspsim.__file__).parent / folder).rglob("*.py")
    nodes = (node for path in sources for node in ast.walk(ast.parse(path.read_text())))
    assert set(names.split()) - {node.value for node in nodes if isinstance(node, ast.Constant)} == set()


@pytest.mark.parametrize("target", TARGETS)
def test_a_pickled_program_loads_for_each_target(target):
    program = pickle.loads(pickle.dumps(dspsim.load(MODELS / "sequences" / "sum_of_rows.json")))
    method = program.load_method(target=target)
    assert method.target == target
    assert_same_bits(method.execute([np.int32([[1, 2, 3], [10, 20, 30]])])[0], np.int32([11, 22, 33]))
