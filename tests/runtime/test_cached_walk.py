import numpy as np
import pytest

import dspsim
from dspsim.api.method import interpreter_of
from support import DATA, MODELS
from support.bits import assert_same_bits

RNG = np.random.default_rng(0)
CASES = {
    MODELS / "kws_dscnn.pte": [[RNG.standard_normal((1, 1, 49, 10))] for _ in range(2)],
    MODELS / "sequences" / "sum_of_rows.json": [[RNG.integers(0, 99, (rows, 3))] for rows in (2, 2, 5, 2)],
    DATA / "formats" / "every_kind.v1.json": [[[1, 2], keep_sign, 3] for keep_sign in (True, False, True)],
}


@pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
def test_it_gives_what_a_plain_trace_gives(path):
    program = dspsim.load(path)
    repeated, plain = interpreter_of(program.load_method()), program.load_method()
    for inputs in CASES[path]:
        for found, step in zip(repeated.results(inputs), plain.trace(inputs), strict=True):
            for value, expected in zip(found, step.outputs, strict=True):
                assert_same_bits(value, expected)
