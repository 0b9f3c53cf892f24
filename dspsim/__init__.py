"""A bit-exact simulator of ExecuTorch programs for Cadence/Xtensa DSPs.

The public interface is the names in `__all__`, `dspsim.onednn` and `dspsim.testing`. All other modules are private.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from dspsim.errors import Error, ErrorCode

if TYPE_CHECKING:
    from dspsim.analysis.accuracy.measure import accuracy
    from dspsim.analysis.accuracy.report import Accuracy
    from dspsim.analysis.check import check
    from dspsim.analysis.diff import diff
    from dspsim.analysis.fit.measure import fit
    from dspsim.analysis.fit.report import Fit
    from dspsim.analysis.golden import golden
    from dspsim.analysis.inspect import inspect
    from dspsim.analysis.reduce import reduce
    from dspsim.analysis.report.findings import Findings
    from dspsim.analysis.report.listing import Inspection
    from dspsim.analysis.report.verdict import Verdict
    from dspsim.analysis.verify import verify
    from dspsim.api.data_sets.run_samples import run_samples
    from dspsim.api.fixed_point import requantize, split_scale
    from dspsim.api.method import Method, TensorInfo, TraceStep
    from dspsim.api.operator_call import TensorArgument as Tensor
    from dspsim.api.operator_call import call
    from dspsim.api.program import Program, load

__version__ = "0.1.0"
__all__ = [
    "Accuracy",
    "Error",
    "ErrorCode",
    "Findings",
    "Fit",
    "Inspection",
    "Method",
    "Program",
    "Tensor",
    "TensorInfo",
    "TraceStep",
    "Verdict",
    "accuracy",
    "call",
    "check",
    "diff",
    "fit",
    "golden",
    "inspect",
    "load",
    "reduce",
    "requantize",
    "run_samples",
    "split_scale",
    "verify",
]

# Imported on first use, so that `dspsim --help` needs no NumPy and each command only what it runs.
# A name after a colon is the one that the object has in its module.
_HOMES = {
    "Accuracy": "analysis.accuracy.report",
    "Findings": "analysis.report.findings",
    "Fit": "analysis.fit.report",
    "Inspection": "analysis.report.listing",
    "Method": "api.method",
    "Program": "api.program",
    "Tensor": "api.operator_call:TensorArgument",
    "TensorInfo": "api.method",
    "TraceStep": "api.method",
    "Verdict": "analysis.report.verdict",
    "accuracy": "analysis.accuracy.measure",
    "call": "api.operator_call",
    "check": "analysis.check",
    "diff": "analysis.diff",
    "fit": "analysis.fit.measure",
    "golden": "analysis.golden",
    "inspect": "analysis.inspect",
    "load": "api.program",
    "reduce": "analysis.reduce",
    "requantize": "api.fixed_point",
    "run_samples": "api.data_sets.run_samples",
    "split_scale": "api.fixed_point",
    "verify": "analysis.verify",
}

if not TYPE_CHECKING:

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module 'dspsim' has no attribute {name!r}")
        module, _, own_name = _HOMES[name].partition(":")
        value = globals()[name] = getattr(import_module(f"dspsim.{module}"), own_name or name)
        return value

    def __dir__():
        return [*__all__, "__version__"]
