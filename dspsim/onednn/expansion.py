"""Turns command lines and batch files into problems, as benchdnn's main loop does."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from dspsim import limits
from dspsim.errors import Error, ErrorCode, invalid
from dspsim.formats.files import PathLike, decode_text, read_file
from dspsim.onednn.brgemm_problem import BrgemmProblem
from dspsim.onednn.matmul_problem import MatmulProblem
from dspsim.onednn.options import (
    GLOBAL_OPTIONS,
    IGNORED_OPTIONS,
    RELEASE_NOTE,
    VERBOSITY,
    Globals,
    Settings,
    has_no_effect,
    spelled_as_known,
    with_global,
)
from dspsim.onednn.problem import Driver, Problem, driver_of
from dspsim.onednn.reorder_problem import ReorderProblem
from dspsim.onednn.values import one_of, quoted
from dspsim.onednn.words import statements

DRIVERS = {f"--{kind.driver}": driver_of(kind) for kind in (ReorderProblem, MatmulProblem, BrgemmProblem)}


def parse(line: str) -> Problem:
    """The one problem of a benchdnn command line, such as `--matmul --dt=u8:s8:s8 3x22:22x6`."""
    if not isinstance(line, str):
        raise invalid(f"expected a benchdnn command line as a string, found {type(line).__name__}")
    reader = BatchReader()
    reader.read(line)
    if reader.count != 1:
        advice = "it must end in dimensions" if reader.count == 0 else "dspsim.onednn.expand takes lists of values"
        raise invalid(f"{quoted(line)} describes {reader.count} problems instead of one; {advice}")
    return reader.problems()[0]


def expand(driver: str, path: PathLike) -> list[Problem]:
    """Every problem of a batch file, in benchdnn's order. `driver` is "reorder", "matmul" or "brgemm"."""
    if not isinstance(path, str | os.PathLike):
        raise invalid(f"expected the path of a batch file, found {type(path).__name__}")
    reader = BatchReader()
    reader.read("--" + one_of(str(driver).removeprefix("--"), [known.name for known in DRIVERS.values()], "driver"))
    reader.read_batch(os.fspath(path))
    return reader.problems()


class _PendingWords(NamedTuple):
    """Text that is being read: a batch file, or with no `path` a command line."""

    path: str
    words: Iterator[tuple[str, int]]


class _Descriptor(NamedTuple):
    """Dimensions and a name, with the options in force where they stand."""

    driver: Driver
    dimensions: str
    name: str
    settings: Settings
    globals: Globals
    place: str


class BatchReader:
    """Counts problems before it makes any, so that a list past the limit is refused at once."""

    def __init__(self) -> None:
        self.count = 0
        self._driver: Driver | None = None
        self._settings: Settings = {}
        self._globals: Globals = ()
        self._name = ""
        self._descriptors: list[_Descriptor] = []
        self._sources: list[_PendingWords] = []
        self._open_files: set[str] = set()
        self._files_read = self._bytes_read = 0

    def read(self, command: str) -> None:
        self._sources.append(_source("", command))
        self._drain()

    def read_batch(self, path: str) -> None:
        self._include(path)
        self._drain()

    def problems(self) -> list[Problem]:
        problems: list[Problem] = []
        for driver, dimensions, name, settings, global_options, place in self._descriptors:
            with _located(place, dimensions):
                problems += driver.make_problems(dimensions, name, settings, global_options)
        return problems

    def _drain(self) -> None:
        while self._sources:
            path, words = self._sources[-1]
            word, line = next(words, ("", 0))
            if line:
                place = f"{path}:{line}: " if path else ""
                with _located(place, word):
                    self._take(word, place)
            else:
                self._sources.pop()
                self._open_files.discard(path and os.path.realpath(path))

    def _take(self, word: str, place: str) -> None:
        name, equals, value = word[2:].partition("=") if word.startswith("--") else ("", "", "")
        if name:
            name = spelled_as_known(name, [*GLOBAL_OPTIONS, *(self._driver.options if self._driver else ())])
        if word in DRIVERS:  # a new command: every option goes back to its default
            self._driver, self._globals = DRIVERS[word], ()
            self._settings, self._name = self._driver.defaults, ""
        elif equals and name in GLOBAL_OPTIONS:
            self._globals = with_global(self._globals, name, value)
        elif (equals and (name in IGNORED_OPTIONS or has_no_effect(name, value))) or VERBOSITY.fullmatch(word):
            pass
        elif equals and name == "batch":
            self._include(value)
        elif self._driver is None:
            other = "" if word.startswith("-") or word[:1].isdigit() else "there is no such batch file, or else "
            raise invalid(f"{other}a driver must come first: one of {', '.join(DRIVERS)}")
        elif word == "--reset":
            self._settings, self._name = self._driver.defaults, ""
        elif equals and name in self._driver.options:
            self._settings = {**self._settings, name: self._driver.options[name].values(value)}
        elif word[:1].isdigit():
            self.count += self._driver.count_problems(self._settings)
            limits.ONEDNN_PROBLEMS.check(self.count, "the list so far")
            dimensions, named, name = word.partition("n")
            self._name = name if named else self._name  # in benchdnn, a name stays until the next one or --reset
            given = _Descriptor(
                self._driver, dimensions.removesuffix("_"), self._name, self._settings, self._globals, place
            )
            self._descriptors.append(given)
        else:
            raise invalid(_not_understood(word, name, self._driver))

    def _include(self, name: str) -> None:
        path = self._find(name)
        if os.path.realpath(path) in self._open_files:
            chain = [source.path for source in self._sources if source.path][-10:]
            raise invalid(f"batch file {path} includes itself: {' > '.join([*chain, path])}")
        data = read_file(path)
        self._files_read += 1
        self._bytes_read += len(data)
        limits.ONEDNN_INCLUDES.check(self._files_read, path)
        limits.ONEDNN_BATCH_BYTES.check(self._bytes_read, path)
        self._open_files.add(os.path.realpath(path))
        self._sources.append(_source(path, decode_text(data, path)))

    def _find(self, name: str) -> str:
        """Beside the files that are being read, then from the working folder, then where benchdnn keeps its own."""
        folders = [os.path.dirname(source.path) for source in reversed(self._sources[-10:])]
        folders += ["", *([os.path.join("inputs", self._driver.name)] if self._driver else [])]
        for folder in folders:
            path = os.path.join(folder, name)
            if name and os.path.exists(path):
                return path
        tried = ", ".join(dict.fromkeys(folder or "." for folder in folders))
        raise Error(ErrorCode.AccessFailed, f"cannot find batch file {quoted(name)}; looked in {tried}")


def _source(path: str, text: str) -> _PendingWords:
    return _PendingWords(path, ((word.text, word.line) for words in statements(text, DRIVERS) for word in words))


@contextmanager
def _located(place: str, word: str) -> Iterator[None]:
    try:
        yield
    except Error as error:
        is_language = error.code == ErrorCode.InvalidArgument and word.startswith("--") and word[:8] != "--batch="
        note = f" ({RELEASE_NOTE})" if is_language else ""
        raise Error(error.code, f"{place}{quoted(word)}: {error.message}{note}") from None


def _not_understood(word: str, name: str, driver: Driver) -> str:
    from difflib import get_close_matches

    if not word.startswith("-"):
        return f"expected an option, or dimensions such as {driver.example}, or a batch file as --batch=FILE"
    known = [*driver.options, *GLOBAL_OPTIONS, *IGNORED_OPTIONS, "batch"]
    if name in known:
        return f"this option needs a value, as in --{name}=VALUE"
    close = get_close_matches(word.lstrip("-").partition("=")[0][:40], [*known, "reset"], n=1)
    return f"unknown option of the {driver.name} driver" + (f"; did you mean --{close[0]}?" if close else "")
