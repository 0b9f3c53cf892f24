"""The one guard against writing over an input, for commands and Python functions alike.

Files are told apart by device and inode, so a link or another spelling of a path makes no difference. Every reader
notes its file here, which also covers the files that only other files name.
"""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from dspsim.errors import invalid

Identity = tuple[int, int] | str
_blocks: ContextVar[tuple[dict[Identity, str], ...]] = ContextVar("blocks", default=())  # the inputs of each


@contextmanager
def inputs_protected(paths: Iterable[str] = ()) -> Iterator[dict[Identity, str]]:
    """Within the block, neither `paths` nor any file that is read can be replaced. It gives their absolute paths."""
    inputs: dict[Identity, str] = {}
    token = _blocks.set((*_blocks.get(), inputs))
    try:
        for path in paths:
            protect(path)
        yield inputs
    finally:
        _blocks.reset(token)


def protect(path: str) -> str:
    """Notes a file or a folder as an input of every enclosing block. Returns `path`, to serve as an argparse type."""
    if _blocks.get() and (identity := _identity(path)):
        for inputs in _blocks.get():
            inputs.setdefault(identity, os.path.abspath(path))
    return path


def refuse_if_input(path: str) -> None:
    """Writers call it last of all. A command may also call it first, so that it fails before the work."""
    identity = _identity(path)
    if any(identity in inputs for inputs in _blocks.get()):
        raise invalid(f"{path} is one of the files to read; write to another")


def _identity(path: str) -> Identity | None:
    """None for what has no content to lose, such as a pipe, a terminal or a missing file."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    if not (stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode)):
        return None
    # Some of Windows's network and cloud drives give every file the inode 0.
    return (status.st_dev, status.st_ino) if status.st_ino else os.path.normcase(os.path.realpath(path))
