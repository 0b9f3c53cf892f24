"""The operators that rely on a memory plan. Without one, as here, they give what the plan would have."""

import numpy as np

from support.cases import Case

X = np.arange(12, dtype=np.float32).reshape(4, 3)

CASES = [
    Case("aten::_cat_nop.out", {"tensors": [X, X[:1]]}, lambda tensors: np.concatenate(tensors)),
    Case("aten::_slice_copy_nop.Tensor_out", {"self": X, "start": 1}, lambda self, start: self[start:]),
    Case("aten::_select_copy_nop.int_out", {"self": X, "dim": 0, "index": -2}, lambda self, dim, index: self[index]),
    Case("cadence::idma_wait.out", {"src": X}, lambda src: src),
    # Upstream's only host kernel for a transfer is idma_copy's.
    Case("cadence::idma_load.out", {"src": X}, lambda src: src),
    Case("cadence::idma_store.out", {"src": X}, lambda src: src),
]
