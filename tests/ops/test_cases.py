import numpy as np
import pytest

import dspsim
from support.bits import assert_same_bits
from support.cases import all_cases


def flattened(result):
    return [item for part in result for item in flattened(part)] if isinstance(result, list | tuple) else [result]


@pytest.mark.parametrize("case", all_cases(), ids=str)
def test_operator_equals_its_model(case):
    with np.errstate(all="ignore"):
        expected = case.model(**case.arguments)
    found = dspsim.call(case.operator, target=case.target, **case.arguments)
    for found_item, expected_item in zip(flattened(found), flattened(expected), strict=True):
        assert_same_bits(found_item, expected_item)
