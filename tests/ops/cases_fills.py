"""Upstream defines no element of these results, so they cannot be recorded."""

import numpy as np

from support.cases import Case

CASES = [
    Case(operator, {"size": [2, 3], "out": np.arange(6, dtype=np.int16).reshape(2, 3)}, lambda size, out: out.copy())
    for operator in ("aten::empty.out", "dim_order_ops::_empty_dim_order.out")
]
