"""References whose state or outputs could mislead a comparison."""

import numpy as np
import pytest

import dspsim
from support.sequences import ACCUMULATOR, document, loaded, op, refusal


@pytest.mark.parametrize("frames", [False, True])
@pytest.mark.parametrize("in_place", [False, True])
def test_a_modules_buffers_are_state_as_the_programs_are(frames, in_place):
    torch = pytest.importorskip("torch")

    class Accumulator(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("total", torch.zeros(2, dtype=torch.int32))

        def forward(self, x):
            self.total = self.total.add_(x) if in_place else self.total + x
            return self.total

    module, samples = Accumulator(), np.arange(12, dtype=np.int32).reshape(6, 2) + 1
    found = dspsim.accuracy(loaded(ACCUMULATOR), samples, reference=module, frames=frames)
    assert found.outputs[0].largest == 0
    assert module.total.tolist() == [0, 0]


def test_a_method_without_outputs_is_not_close_to_anything():
    program = loaded(document([op("aten::neg.out", "y", self="x")], {"x": "float32[2]"}, []))
    assert "no outputs" in str(refusal(dspsim.accuracy, program, np.ones((3, 2), np.float32), reference=program))
