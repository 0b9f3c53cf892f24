"""Splits a command line or a batch file into benchdnn's arguments."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

# What stands before the arguments in a pasted command, or in a line of benchdnn's own log.
_LEAD_IN = re.compile(r"(.*[/\\])?benchdnn(\.exe)?[\"']?|__REPRO:|run:")
_SHELL_QUOTING = re.compile(r"[\"']|\\(?=\*)")


class Word(NamedTuple):
    text: str
    line: int
    indented: bool  # it has space before it


def statements(text: str, drivers: Collection[str]) -> Iterator[list[Word]]:
    """The words of each line, with its continuations. A driver's option comes first, wherever it was written."""
    for words in _lines(text):
        is_command = any(_unquoted(word.text.removesuffix("\\")) in drivers for word in words)
        words = _joined(words, as_shell=is_command)
        start = max((at + 1 for at, word in enumerate(words) if is_lead_in(word.text)), default=0)
        unquoted = [word._replace(text=_unquoted(word.text)) for word in words[start:]]
        yield sorted(unquoted, key=lambda word: word.text not in drivers)


def _lines(text: str) -> Iterator[list[Word]]:
    words: list[Word] = []
    for number, line in enumerate(text.removeprefix("\ufeff").splitlines(), 1):
        for position, word in enumerate(line.split()):
            if word.startswith("#"):
                break
            words.append(Word(word, number, position > 0 or line[0].isspace()))
        if words and not words[-1].text.endswith("\\"):
            yield words
            words = []
    if words:
        yield words


def _joined(words: list[Word], as_shell: bool) -> list[Word]:
    """A backslash makes one word of its neighbours: in a batch file always, in a shell only if no space parts them."""
    groups: list[list[Word]] = []
    continued = False
    for word in words:
        text = word.text.removesuffix("\\")
        if text:
            joins = continued and not text.startswith("--") and not (as_shell and word.indented)
            if not (joins and groups):
                groups.append([])
            groups[-1].append(word._replace(text=text))
        continued = text != word.text and (bool(text) or not as_shell)
    return [group[0]._replace(text="".join(word.text for word in group)) for group in groups]


def is_lead_in(text: str) -> bool:
    return not text.startswith("-") and _LEAD_IN.fullmatch(text.lstrip("\"'")) is not None


def _unquoted(text: str) -> str:
    """The quotes of a descriptor's name, as in `2x3n"fc"`, are part of the name."""
    if text.lstrip("\"'").startswith("-"):
        return _SHELL_QUOTING.sub("", text)
    return text[1:-1] if len(text) > 2 and text[0] == text[-1] and text[0] in "\"'" else text
