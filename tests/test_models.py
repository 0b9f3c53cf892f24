import numpy as np
import pytest

import dspsim
from support import MODELS
from support.bits import assert_same_bits


@pytest.mark.parametrize("name", [path.stem for path in sorted(MODELS.glob("*.pte"))])
def test_each_network_turns_its_input_into_its_expected_output(name):
    outputs = dspsim.load(MODELS / f"{name}.pte").load_method().execute([np.load(MODELS / f"{name}.input.npy")])
    assert_same_bits(outputs[0], np.load(MODELS / f"{name}.expected.npy"))
