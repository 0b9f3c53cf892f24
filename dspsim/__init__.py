"""A bit-exact simulator of ExecuTorch programs for Cadence/Xtensa DSPs.

The public interface is the names in `__all__`, `dspsim.onednn` and `dspsim.testing`. All other modules are private.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from dspsim.errors import Error, ErrorCode

if TYPE_CHECKING:
    from dspsim.analysis.check import check
    from dspsim.analysis.diff import diff
    from dspsim.analysis.findings import Findings
    from dspsim.analysis.golden import golden
    from dspsim.analysis.reduce import reduce
    from dspsim.analysis.verdict import Verdict
    from dspsim.analysis.verify import verify
    from dspsim.api import Program, load
    from dspsim.data_sets import run_samples
    from dspsim.fixed_point import requantize, split_scale
    from dspsim.operator_call import Tensor, call
    from dspsim.runtime.method import Method, TensorInfo, TraceStep

__version__ = "0.1.0"
__all__ = [
    "Error",
    "ErrorCode",
    "Findings",
    "Method",
    "Program",
    "Tensor",
    "TensorInfo",
    "TraceStep",
    "Verdict",
    "call",
    "check",
    "diff",
    "golden",
    "load",
    "reduce",
    "requantize",
    "run_samples",
    "split_scale",
    "verify",
]

# Imported on first use, so that `dspsim --help` needs no NumPy and each command only what it runs.
_HOMES = {
    "Findings": "analysis.findings",
    "Method": "runtime.method",
    "Program": "api",
    "Tensor": "operator_call",
    "TensorInfo": "runtime.method",
    "TraceStep": "runtime.method",
    "Verdict": "analysis.verdict",
    "call": "operator_call",
    "check": "analysis.check",
    "diff": "analysis.diff",
    "golden": "analysis.golden",
    "load": "api",
    "reduce": "analysis.reduce",
    "requantize": "fixed_point",
    "run_samples": "data_sets",
    "split_scale": "fixed_point",
    "verify": "analysis.verify",
}

if not TYPE_CHECKING:

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module 'dspsim' has no attribute {name!r}")
        value = globals()[name] = getattr(import_module(f"dspsim.{_HOMES[name]}"), name)
        return value

    def __dir__():
        return [*__all__, "__version__"]
