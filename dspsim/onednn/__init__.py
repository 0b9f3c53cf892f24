"""oneDNN v3.0's reorder, matmul and brgemm references, bit for bit, and benchdnn's language for describing them.

The public interface is the names in `__all__`. The modules of this package are private.
"""

from dspsim.onednn.expansion import expand, parse
from dspsim.onednn.functions import brgemm, compensation, matmul, reorder
from dspsim.onednn.problem import Problem

__all__ = ["Problem", "brgemm", "compensation", "expand", "matmul", "parse", "reorder"]
