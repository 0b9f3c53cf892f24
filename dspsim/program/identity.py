"""What a report says to identify the program that it is about."""

import os
from typing import Any


class ProgramFile:
    """The checksum is computed on demand, since most runs need none."""

    def __init__(self, path: str | None, content: bytes, sha256: str = "") -> None:
        self.name = os.path.basename(path) if path else "a program given as bytes"
        self.content, self._sha256 = content, sha256

    def __reduce__(self) -> tuple[Any, ...]:
        return ProgramFile, (self.name, b"", self.sha256)

    @property
    def sha256(self) -> str:
        """Of the whole file, as `sha256sum` prints it."""
        if not self._sha256:
            import hashlib

            self._sha256 = hashlib.sha256(self.content).hexdigest()
        return self._sha256
