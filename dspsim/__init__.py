"""A bit-exact simulator of ExecuTorch programs for Cadence/Xtensa DSPs."""

from dspsim.errors import Error, ErrorCode

__version__ = "0.1.0"
__all__ = ["Error", "ErrorCode"]
