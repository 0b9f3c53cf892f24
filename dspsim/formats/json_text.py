"""JSON as people write it: with comments and trailing commas."""

import json
import re
from itertools import accumulate
from typing import Any

from dspsim import limits
from dspsim.errors import Error, ErrorCode
from dspsim.formats.files import decode_text

_STRING = r'"(?:[^"\\\n]|\\.)*+"?'
_STRING_OR_COMMENT = re.compile(rf"({_STRING})|(?://|#)[^\r\n]*|/\*[\s\S]*?(?:\*/|\Z)")
_STRING_OR_TRAILING_COMMA = re.compile(rf"({_STRING})|,(?=\s*+[\]}}])")
_ALL_BUT_BRACKETS = re.compile(rf'{_STRING}|[^\[\]{{}}"]+')
_SLIPS = {
    "'": "strings need double quotes",
    "\N{LEFT DOUBLE QUOTATION MARK}": "strings need straight double quotes",
    "\N{NO-BREAK SPACE}": "this is a no-break space; use a plain one",
    "True": "write true",
    "False": "write false",
    "None": "write null",
    "(": "write a list in square brackets",
    ".": "a decimal point needs a digit on each side",
    "x": "write numbers in decimal",
}


def parse_json(data: bytes) -> Any:
    text = decode_text(data, "the file", ErrorCode.InvalidProgram)
    for pattern in (_STRING_OR_COMMENT, _STRING_OR_TRAILING_COMMA):  # blanked, so that lines and columns stay
        text = pattern.sub(lambda match: match[1] or re.sub(r"[^\n]", " ", match[0]), text)
    depth = max(accumulate(1 if bracket in "[{" else -1 for bracket in _ALL_BUT_BRACKETS.sub("", text)), default=0)
    if depth > limits.MAX_NESTING:
        raise Error(ErrorCode.InvalidProgram, f"{depth} levels of nesting are past the limit of {limits.MAX_NESTING}")
    try:
        return json.loads(text, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        rest = text[error.pos :]
        fix = next((fix for start, fix in _SLIPS.items() if rest.startswith(start)), error.msg.removesuffix(" at"))
        cause = fix if rest.strip() else "the file ends before its brackets are closed"
        raise Error(ErrorCode.InvalidProgram, f"line {error.lineno}, column {error.colno}: {cause}") from None
    except ValueError:
        raise Error(ErrorCode.InvalidProgram, "a number has thousands of digits") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise Error(ErrorCode.InvalidProgram, f"the key {key[:80]!r} appears twice in one object")
        found[key] = value
    return found
