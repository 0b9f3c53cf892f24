"""Reads what a board printed: the first output values of Cadence's stock runners, and a golden header's checksums."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from dspsim.errors import Error, ErrorCode

CHECKSUM_VERSION = 1
_LONGEST_LINE = 1000  # only the end of a longer line is searched
_ESCAPES = re.compile(r"\x1b\[[0-9;?]{0,32}[A-Za-z]|\x00")
_HEADING = re.compile(r"First (\d{1,9}) elements of output (\d{1,9})")
_VALUE = re.compile(r"(?<![\w.:+-])(-?\d{1,39}\.\d{6}|-?(?i:nan|inf))$")
_SOURCE = re.compile(r"(\w{1,99}\.cpp):\d+\]\s*$")
_METHOD = re.compile(r"Running method (\S+)")
_ARENA = re.compile(r"Setting up planned buffer (\d{1,9}), size (\d{1,18})")
_FAILURE = re.compile(r"KernelCall failed.*|Missing operator.*|\w+ of method .* failed.*|assert failed.*")
_BANNER = re.compile(r"dspsim golden v(\d{1,9}) program=([0-9a-f]{8}) inputs=([0-9a-f]{8})\b")
_CHECKSUM = re.compile(r"dspsim crc32 instruction=(\d{1,9}) result=(\d{1,9}) value=([0-9a-f]{8})\b")


class PrintedOutput(NamedTuple):
    announced: int  # the number of values that its heading promises
    values: list[float]  # rounded to six decimals


@dataclass
class LoggedRun:
    outputs: dict[int, PrintedOutput] = field(default_factory=dict)
    checksums: list[tuple[int, int, int]] = field(default_factory=list)  # instruction, result, CRC-32
    fingerprints: tuple[int, int] | None = None  # of the program and the inputs that the golden header was made for


@dataclass
class ConsoleLog:
    runs: list[LoggedRun]  # those that printed any value
    method: str | None = None
    arena_sizes: dict[int, int] = field(default_factory=dict)  # numbered as in the program, from 1
    failure: str | None = None  # the first error that the runtime printed


def read_console_log(text: str) -> ConsoleLog:
    log = ConsoleLog([LoggedRun()])
    printing, heading_prefix = PrintedOutput(0, []), ""
    for raw in text.splitlines():
        line, run = _ESCAPES.sub("", raw[-_LONGEST_LINE:]).rstrip(), log.runs[-1]
        if found := _HEADING.search(line):
            if int(found[2]) in run.outputs:
                log.runs.append(LoggedRun())
            printing = log.runs[-1].outputs[int(found[2])] = PrintedOutput(int(found[1]), [])
            heading_prefix = _skeleton(line[: found.start()])
        elif found := _CHECKSUM.search(line):
            run.checksums.append((int(found[1]), int(found[2]), int(found[3], 16)))
        elif found := _BANNER.search(line):
            if int(found[1]) != CHECKSUM_VERSION:
                cause = f"the log's checksums are of version {found[1]}; this dspsim reads version {CHECKSUM_VERSION}"
                raise Error(ErrorCode.NotSupported, cause)
            log.runs.append(LoggedRun(fingerprints=(int(found[2], 16), int(found[3], 16))))
        elif found := _METHOD.search(line):
            log.method = found[1]
        elif found := _ARENA.search(line):
            log.arena_sizes[int(found[1]) + 1] = int(found[2])
        elif found := _FAILURE.search(line):
            log.failure = log.failure or found[0][:200]
        elif (found := _VALUE.search(line)) and len(printing.values) < printing.announced:
            prefix = _skeleton(line[: found.start()])
            if prefix == heading_prefix:
                printing.values.append(float(found[1]))
    log.runs = [run for run in log.runs if run.checksums or any(output.values for output in run.outputs.values())]
    return log


def _skeleton(prefix: str) -> str:
    """A line's prefix without time stamps: its source file, or else all but its digits and spaces.

    Other tasks may print numbers on the same console. A value counts only if its skeleton is that of its heading.
    """
    source = _SOURCE.search(prefix)
    return source[1] if source else re.sub(r"[\d\s]", "", prefix)
