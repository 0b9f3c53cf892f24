"""The one exception that dspsim raises, and ExecuTorch's codes for it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum
from typing import Any, NamedTuple, Self


class ErrorCode(IntEnum):
    """ExecuTorch's error codes, so that a device log can be matched with ours."""

    Ok = 0x00
    Internal = 0x01
    InvalidState = 0x02
    EndOfMethod = 0x03
    AlreadyLoaded = 0x04
    NotSupported = 0x10
    NotImplemented = 0x11
    InvalidArgument = 0x12
    InvalidType = 0x13
    OperatorMissing = 0x14
    RegistrationExceedingMaxKernels = 0x15
    RegistrationAlreadyRegistered = 0x16
    NotFound = 0x20
    MemoryAllocationFailed = 0x21
    AccessFailed = 0x22
    InvalidProgram = 0x23
    InvalidExternalData = 0x24
    OutOfResources = 0x25
    DelegateInvalidCompatibility = 0x30
    DelegateMemoryAllocationFailed = 0x31
    DelegateInvalidHandle = 0x32


class Source(NamedTuple):
    """The line of the PyTorch model that an instruction came from. Every part is text from a user's file."""

    file: str
    line: int
    code: str
    module: str  # as in "blocks.0.depthwise"; empty for the model itself, or if unknown

    def __str__(self) -> str:
        name = self.file.replace("\\", "/").rpartition("/")[2]
        module = f" in {self.module}" if self.module else ""
        code = f": {self.code}" if self.code else ""
        return printable(f"{name}:{self.line}{module}{code}").replace("\n", "\\n")


class Site(NamedTuple):
    """Where an instruction is. Every error and every report locates one with this record."""

    method: str
    instruction: int
    operator: str  # empty if the instruction calls none
    kind: str = ""  # what it does instead, as in "JumpFalse"
    source: Source | None = None

    def __str__(self) -> str:
        return f"instruction {self.instruction} ({self.operator or self.kind}){source_suffix(self)}"

    @property
    def short_name(self) -> str:
        """The operator without its namespace and overload, where a report has little room."""
        return self.operator.partition("::")[2].partition(".")[0]

    def to_dict(self) -> dict[str, Any]:
        """The keys by which every JSON report locates an instruction."""
        source = self.source._asdict() if self.source else None
        return {"instruction": self.instruction, "operator": self.operator, "source": source}


class Error(Exception):
    """Any failure. `code` classifies it, and the message names the cause.

    The other attributes are not public. They keep the parts of the message, so that no report has to parse it.
    """

    def __init__(self, code: ErrorCode, message: str, rule: str = "refused") -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message
        self.cause = message  # without the words that say where it arose
        self.site: Site | None = None
        self.rule = rule  # the stable name under which `check` reports it

    def __str__(self) -> str:
        return printable_message(self.message)

    def prefixed(self, place: str) -> Self:
        """This same error, its message now beginning with where it arose."""
        self.message = place + self.message
        self.args = (self.code, self.message)
        return self

    def at(self, site: Site) -> Self:
        """This same error, now located at an instruction."""
        self.site, self.cause = site, self.message
        return self.prefixed(f"method {site.method!r}, {site}: ")


class DefectError(Error):
    """A call on which the target's own code writes nothing, aborts, leaves its memory or overflows. Private."""


def site_keys(site: Site | None) -> dict[str, Any]:
    """`Site.to_dict`, also for what concerns no single instruction."""
    return {"instruction": None, "operator": "", "source": None} if site is None else site.to_dict()


def source_text(site: Site | None) -> str:
    """For a table's cell or a line of its own: one printable line, or nothing."""
    return str(site.source) if site and site.source else ""


def source_suffix(site: Site | None) -> str:
    """To follow the name of an instruction."""
    return f" [{site.source}]" if site and site.source else ""


def invalid(cause: str) -> Error:
    return Error(ErrorCode.InvalidArgument, cause)


def out_of_memory(error: MemoryError) -> Error:
    return Error(ErrorCode.MemoryAllocationFailed, f"out of memory. {error}".strip())


@contextmanager
def memory_errors_reported() -> Iterator[None]:
    try:
        yield
    except MemoryError as error:
        raise out_of_memory(error) from None


def printable_message(text: str) -> str:
    """Only an indented line continues a message, so that a name from a file cannot pass for a line of a report."""
    return printable(re.sub(r"\n(?!  )", r"\\n", text))


def printable(text: str) -> str:
    """Escapes control characters but for newlines, so that a name from a file cannot drive a terminal."""
    return "".join(c if c.isprintable() or c == "\n" else c.encode("unicode_escape").decode() for c in text)
