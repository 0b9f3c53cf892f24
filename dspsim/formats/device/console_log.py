"""Reads what a board printed: the first output values of Cadence's stock runners, and a golden header's checksums.

Other tasks may print on the same console, so a line of no known form is passed over. Whatever shows that a run went
wrong is kept with that run. Whether its values are all there can be told only beside the program.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from dspsim.errors import Error, ErrorCode

CHECKSUM_VERSION = 2  # version 1 has no end marker and no error line
_END_OF_METHOD = int(ErrorCode.EndOfMethod)
_LONGEST_LINE = 1000  # only the two ends of a longer line are searched
_LONGEST_QUOTE = 160
_ESCAPES = re.compile(r"\x1b\[[0-9;?]{0,32}[A-Za-z]|\x00")
_LINE_END = re.compile(r"\r{0,2}\n\r?|\r")
_NOISE = re.compile(r"[\x01-\x08\x0e-\x1f\ufffd]")
_SOURCE = re.compile(r"(\w{1,99}\.cpp):\d+\]\s*")

# A printf that lacks %zu prints its letters.
_HEADING = re.compile(r"First (?:(\d{1,9})|%?zu) elements of output (?:(\d{1,9})|%?zu)")
DECIMALS = r"(?P<decimals>-?\d{1,39}\.\d{6}|[-+]?(?i:nan|inf))(?i:(?<=nan)\(\w{0,20}\)|(?<=inf)inity)?"  # as of %f
INTEGER = r"-?\d{1,20}"
_VALUE = re.compile(rf"(?<![\w.:+-])(?:{DECIMALS}|(?P<integer>{INTEGER}))$")
_GARBLED_VALUE = re.compile(r"-?\d+\.\S*|\S{1,3}\d{6}")
# What the stock runners print before their outputs, in order. A stage that is not past the last one is another run.
_STAGES = (
    r"Booted up in DSP|Loaded \w+ bytes from",
    r"Model buffer loaded",
    r"(?:Running|Using) method (?P<method>\S+)",
    r"Setting up (?:CPU )?planned buffer (?:(?P<arena>\d{1,9}), size (?P<size>\d{1,18}))?",
    r"Method (?:'\S+' )?loaded\.",
    r"Starting (?:the )?model execution|Starting running \d+ inferences",
)
_STAGE = re.compile("|".join(f"(?P<stage{number}>{pattern})" for number, pattern in enumerate(_STAGES)))
_REPEATED_STAGES = (0, 3)  # one line for each file, and for each buffer
_EXECUTED = re.compile(r"Executed model|Model executed successfully|\d inferences finished|\b\d+ outputs:$")
_FAILURES = (
    r"(?<!\w)[EF] (?:[\d:.]{1,30} )?\[?executorch:\S{1,99}\] ?(?P<message>.*)",  # the levels Error and Fatal
    # The runtime's and the runners' own words, for a platform that prints no level.
    r"KernelCall failed|CALL_DELEGATE execute failed|Missing operator|assert failed|Check failed \(",
    r"(?:Loading|Execution) of method .* failed|Program(?:::load| loading) failed|Failed to get method_meta",
    r"\b(?:method_meta|load_method|execute)\(.*\) failed|prepare_input_tensors failed|Memory allocation failed",
    # What shells, C libraries and operating systems say of a crash.
    r"(?i:segmentation fault|bus error|illegal instruction|floating point exception)|core dumped|\bAborted$|^Killed$",
    r"Abort trap|abort\(\) was called|terminate called|stack smashing detected|ERROR: AddressSanitizer",
    r"(?:received|uncaught target) signal (?:\d|SIG(?:SEGV|BUS|ILL|FPE|ABRT))|double free or|free\(\): invalid",
    r"(?i:\bassertion (?:[`'\"].*['\"] )?fail|\b(?:inference|model execution) failed|stack overflow(?: in |$))",
    r"(?i:\b(?:hard|bus|usage|mpu) ?fault(?![ _]?handler|s?\b[ \w]{0,12}[:=] ?0$))|In Hard ?Fault Handler",
    r"(?i:(?:unhandled|fatal) (?:\w+ )?exception)|Guru Meditation|ZEPHYR FATAL ERROR|Kernel panic|\bPANIC\b",
    r"watchdog got triggered",
)
_FAILURE = re.compile("|".join(_FAILURES))

_BANNER = re.compile(r"dspsim golden v(\d{1,9}) program=([0-9a-f]{8}) inputs=([0-9a-f]{8})\b")
_CHECKSUM = re.compile(r"dspsim crc32 instruction=(\d{1,9}) result=(\d{1,9}) value=([0-9a-f]{8})\b( ok| DIFFERS)?")
_BOUNDED = re.compile(
    r"dspsim bounded instruction=(\d{1,9}) result=(\d{1,9}) value=([0-9a-f]{8}) golden=([0-9a-f]{8})"
    r" outside=(?:0 ok|([1-9]\d{0,9}) DIFFERS)"
)
_END = re.compile(r"dspsim steps=\d{1,10} end\b")
_ERROR = re.compile(r"dspsim error step=(\d{1,10}) code=0x([0-9a-f]{8})\b")
# Parts of the lines above. One of them in a line that is none of those is damage.
_FRAGMENT = re.compile(
    r"dspsim (?:golden v|crc32|bounded i|steps=|error )|instruction=\d+ result=|program=\w+ inputs=|step=\d+ code=0x"
    r"|First \w+ elements|elements of output|dspsim gol\w* ?$"
)


class PrintedForm(Enum):
    HEADED = auto()  # First 20 elements of output 0
    ELEMENTS = auto()  # Output[0][7]: (float) 0.250000
    TENSOR = auto()  # OutputX 0: tensor(sizes=[2], [0.25, 4.])
    BARE = auto()  # 0.250000


@dataclass
class PrintedOutput:
    announced: int | None  # the number of values that its heading promises
    line: int  # of the heading
    values: list[float] = field(default_factory=list)  # each an int if it was printed as one
    damaged: bool = False  # its values may not be in their places
    form: PrintedForm = PrintedForm.HEADED
    numbered: bool = True  # if not, its key only counts the run's headings
    type_name: str | None = None  # as the runner calls it
    shape: tuple[int, ...] | None = None
    head: int | None = None  # how many values stand before the dots, if the middle is left out
    closed: bool = True  # no closing bracket is due


class LoggedChecksum(NamedTuple):
    instruction: int
    result: int
    value: int
    accepted: bool  # the header on the device found it right
    golden: int | None = None  # the checksum of the values that it went on from, if it compared within a bound
    outside: int = 0  # elements, of that bound


@dataclass
class LoggedRun:
    outputs: dict[int, PrintedOutput] = field(default_factory=dict)
    checksums: list[LoggedChecksum] = field(default_factory=list)
    version: int | None = None  # of the golden header, if its first line is there
    fingerprints: tuple[int, int] | None = None  # of the program and the inputs that the golden header was made for
    ended: bool = False  # the golden header's end marker is there
    failure: str | None = None  # the first error that it reports, or the first damage, with the line
    error_line: int | None = None  # of the first error that the device itself reports
    arena_sizes: dict[int, int] = field(default_factory=dict)  # numbered as in the program, from 1
    last_line: int = 0  # of a known form

    @property
    def is_golden(self) -> bool:
        return self.version is not None or bool(self.checksums)

    @property
    def has_values(self) -> bool:
        return bool(self.checksums) or any(output.values for output in self.outputs.values())


@dataclass
class ConsoleLog:
    runs: list[LoggedRun]  # all that began, even if they printed no value
    method: str | None = None

    @property
    def arena_sizes(self) -> dict[int, int]:
        return {arena: size for run in self.runs for arena, size in run.arena_sizes.items()}


def read_console_log(text: str) -> ConsoleLog:
    """Only the forms of this module. `runner_logs.read_log` takes all."""
    return LogReader().read(text)


class LogReader:
    """A subclass reads another form of values, from the lines that none of these forms takes."""

    def __init__(self) -> None:
        self.log = ConsoleLog([])
        self._number, self._line, self._is_last = 0, "", False
        self._forms: list[tuple[re.Pattern[str], Callable[[re.Match[str]], None]]] = [
            (_FAILURE, self._failure),
            (_ERROR, self._error),
            (_HEADING, self._heading),
            (_CHECKSUM, self._checksum),
            (_BOUNDED, self._bounded),
            (_BANNER, self._banner),
            (_END, self._end),
            (_STAGE, self._stage),
            (_EXECUTED, self._executed),
            (_FRAGMENT, lambda found: self._damaged()),
        ]
        self._begin_run()

    def read(self, text: str) -> ConsoleLog:
        lines = _LINE_END.split(_ESCAPES.sub("", text))
        for number, line in enumerate(lines, 1):
            if len(line) > 2 * _LONGEST_LINE:
                line = f"{line[:_LONGEST_LINE]} {line[-_LONGEST_LINE:]}"
            self._is_last = number == len(lines)
            self._read_line(number, line.rstrip())
        self.log.runs = [run for run in self.log.runs if run.last_line]
        return self.log

    def _read_line(self, number: int, line: str) -> None:
        if not line:
            return
        self._number, self._line = number, line
        for pattern, take in self._forms:
            if found := pattern.search(line):
                take(found)
                if _FRAGMENT.search(line, 0, found.start()) or _FRAGMENT.search(line, found.end()):
                    self._damaged()  # a line end is lost, and with it what the other line said
                self._run.last_line = number
                return
        self._other_line()

    def _other_line(self) -> None:
        if self._printing is not None:
            self._among_values(self._printing)

    def _begin_run(self) -> None:
        self._run = LoggedRun()
        self.log.runs.append(self._run)
        self._reached = 0  # the last stage
        self._printing: PrintedOutput | None = None
        self._prefix = ""  # the skeleton of what stands before that output's heading
        self._has_verdicts = False  # the checksums are followed by the header's own comparison

    def _fail(self, cause: str) -> None:
        self._run.failure = self._run.failure or cause

    def _damaged(self, fault: str = "is damaged") -> None:
        self._fail(f"line {self._number} of the log {fault}: {self._line[-_LONGEST_QUOTE:].strip()!r}")

    def _integer(self, digits: str) -> int:
        if self._is_last:
            self._damaged("has no line end, so its number may be cut short")
        return int(digits)

    def _failure(self, found: re.Match[str]) -> None:
        message = found["message"] or self._line[found.start() :]
        self._run.error_line = self._run.error_line or self._number
        self._fail(f"at line {self._number} of the log, the device reported: {message[:_LONGEST_QUOTE]}")

    # The stock runners

    def _stage(self, found: re.Match[str]) -> None:
        stage = next(number for number in range(len(_STAGES)) if found[f"stage{number}"])
        is_again = stage < self._reached or (stage == self._reached and stage not in _REPEATED_STAGES)
        if is_again or self._run.checksums or self._run.outputs:
            self._begin_run()
        self._reached = stage
        self.log.method = found["method"] or self.log.method
        if found["arena"]:
            self._run.arena_sizes[int(found["arena"]) + 1] = int(found["size"])

    def _executed(self, found: re.Match[str]) -> None:
        if self._reached == len(_STAGES) and self._run.outputs:
            self._begin_run()
        self._reached = len(_STAGES)

    def _heading(self, found: re.Match[str]) -> None:
        place = int(found[2]) if found[2] else len(self._run.outputs)
        if place in self._run.outputs:
            self._begin_run()
            place = int(found[2] or 0)
        announced = int(found[1]) if found[1] else None
        self._printing = self._run.outputs[place] = PrintedOutput(announced, self._number, numbered=bool(found[2]))
        self._prefix = skeleton(self._line[: found.start()])

    def _among_values(self, output: PrintedOutput) -> None:
        """A value counts only if its line begins as that of its heading does."""
        found, source = _VALUE.search(self._line), _SOURCE.search(self._line)
        is_from_runner = bool(source and source[1] == self._prefix)
        is_full = len(output.values) == output.announced
        has_integers = bool(output.values) and isinstance(output.values[0], int)
        if found and found["integer"] and output.values and not has_integers:
            found = None  # an integer among floats is another task's
        if found and skeleton(self._line[: found.start()]) == self._prefix:
            self._run.last_line = self._number
            if has_integers and not found["integer"]:  # they were another task's, or what is left of a damaged line
                output.values, is_full = [], False
            if is_full:
                output.damaged = True
                self._damaged(f"is one value more than the {output.announced} that line {output.line} announces")
            else:
                output.values.append(self._integer(found[0]) if found["integer"] else float(found["decimals"]))
        elif is_full:
            self._printing = None
        elif output.announced is None:
            pass  # whether a value is missing shows only beside the program
        elif is_from_runner or _NOISE.search(self._line) or self._is_bare_and_garbled():
            output.damaged = True
            self._damaged("should be a value, but is unreadable")

    def _is_bare_and_garbled(self) -> bool:
        return not self._prefix and bool(_GARBLED_VALUE.fullmatch(self._line.lstrip()))

    # The golden header

    def _banner(self, found: re.Match[str]) -> None:
        if not 1 <= int(found[1]) <= CHECKSUM_VERSION:
            cause = f"the log's checksums are of version {found[1]}; this dspsim reads versions 1 to {CHECKSUM_VERSION}"
            raise Error(ErrorCode.NotSupported, cause)
        if self._run.is_golden or self._run.outputs:
            self._begin_run()
        self._run.version, self._run.fingerprints = int(found[1]), (int(found[2], 16), int(found[3], 16))

    def _checksum(self, found: re.Match[str]) -> None:
        if self._run.ended:  # the next run's first line is lost
            self._begin_run()
        if self._has_verdicts and not found[4]:
            return self._damaged()
        self._has_verdicts = bool(found[4])
        self._run.checksums.append(LoggedChecksum(int(found[1]), int(found[2]), int(found[3], 16), found[4] == " ok"))

    def _bounded(self, found: re.Match[str]) -> None:
        if self._run.ended:
            self._begin_run()
        self._has_verdicts = True
        place, value, golden = (int(found[1]), int(found[2])), int(found[3], 16), int(found[4], 16)
        self._run.checksums.append(LoggedChecksum(*place, value, False, golden, int(found[5] or 0)))

    def _end(self, found: re.Match[str]) -> None:
        if self._run.version is None:
            self._fail(f"line {self._number} of the log ends a run whose first line, `dspsim golden`, is missing")
        self._run.ended = True

    def _error(self, found: re.Match[str]) -> None:
        step, code = int(found[1]), int(found[2], 16)
        name = next((f" ({known.name})" for known in ErrorCode if known == code), "")
        what = f"step {step} returned {code:#04x}{name}"
        if code == _END_OF_METHOD:
            what = f"the method took {step} steps, which is not the header's number"
        self._fail(f"at line {self._number} of the log, the device reported: {what}")


def skeleton(prefix: str) -> str:
    """A line's prefix without time stamps: its source file, or else all but its digits and spaces."""
    source = _SOURCE.search(prefix)
    return source[1] if source and source.end() == len(prefix) else re.sub(r"[\d\s]", "", prefix)
