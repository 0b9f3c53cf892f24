"""The sizes past which dspsim refuses work. An environment variable raises each of them. Private."""

import os
from typing import NamedTuple

from dspsim.errors import Error, ErrorCode

MAX_RANK = 16  # ExecuTorch's own limit; the kernels' index arrays have this length
MAX_NESTING = 32  # of the brackets in a JSON file
MAX_EMPTY_SAMPLES = 100_000  # in a data set whose stacks hold no elements at all


class Limit(NamedTuple):
    variable: str
    default: int
    what: str

    @property
    def value(self) -> int:
        return environment_integer(self.variable, self.default)

    def check(self, amount: int, subject: str) -> None:
        """Raises if `amount`, which belongs to `subject`, is past the limit."""
        if amount > self.value:
            raise Error(
                ErrorCode.OutOfResources,
                f"{subject}: {amount:,} {self.what} is past the limit of {self.value:,}; "
                f"set {self.variable} to raise it",
            )


def environment_integer(variable: str, default: int) -> int:
    text = os.environ.get(variable, "").strip()
    if not text:
        return default
    if not (text.isascii() and text.isdigit() and len(text) < 19):
        raise Error(ErrorCode.InvalidArgument, f"{variable} must be a whole number, found {text!r}")
    return int(text)


FILE_BYTES = Limit("DSPSIM_MAX_FILE_BYTES", 2**32, "bytes in a file")
ARENA_BYTES = Limit("DSPSIM_MAX_ARENA_BYTES", 2**32, "bytes of tensor memory")
SCRATCH_BYTES = Limit("DSPSIM_MAX_SCRATCH_BYTES", 2**32, "bytes of scratch memory")
TRACE_BYTES = Limit("DSPSIM_MAX_TRACE_BYTES", 2**33, "bytes of results in a trace")
ETRECORD_BYTES = Limit("DSPSIM_MAX_ETRECORD_BYTES", 2**28, "bytes of JSON in a member of an ETRecord")
VALUES = Limit("DSPSIM_MAX_VALUES", 2_000_000, "values in a method")
INSTRUCTIONS = Limit("DSPSIM_MAX_INSTRUCTIONS", 500_000, "instructions in a method")
EXECUTED = Limit("DSPSIM_MAX_EXECUTED", 1_000_000, "instructions executed in one call")
SEARCHED_BYTES = Limit("DSPSIM_MAX_SEARCHED_BYTES", 2**22, "bytes of a result on which every cause is tried")
ONEDNN_BYTES = Limit("DSPSIM_MAX_ONEDNN_BYTES", 2**31, "bytes of working memory")
ONEDNN_PROBLEMS = Limit("DSPSIM_MAX_ONEDNN_PROBLEMS", 2_000_000, "problems")
ONEDNN_INCLUDES = Limit("DSPSIM_MAX_ONEDNN_INCLUDES", 10_000, "batch files read")
ONEDNN_BATCH_BYTES = Limit("DSPSIM_MAX_ONEDNN_BATCH_BYTES", 2**26, "bytes of batch files read")
