"""From the Python stack trace of a graph node to the line of the user's model that made it."""

import re
from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple

from dspsim.errors import Source

_MOST_CHARACTERS = 400  # kept of a file's name, a line of code or a module's name
_HEADING = re.compile(r'\s*File "(.*)", line (\d{1,9}), in (.*)')
_MARKS = re.compile(r"( *)([~^]+)")
_NOT_THE_USERS = re.compile(
    r"^<eval_with_key>"  # the code that torch.fx generates
    r"|[/\\](site|dist)-packages[/\\](torch|torchao|executorch)[/\\]"
    r"|[/\\]torch[/\\](nn|fx|ao|export|_\w+)[/\\]"
)
_MEMBER_CALL = re.compile(r"self\.([\w.\[\]]+)\(")
_ONLY_CALL = re.compile(r"(?:return |[\w, ]+= ?)?(self\.[\w.\[\]]+\([^()]*\))")


class StackFrame(NamedTuple):
    file: str
    line: int
    function: str
    code: str
    marked: str = ""  # the part of the code that was running, if the trace marks it


def parse_frames(trace: str) -> list[StackFrame]:
    """Of a trace as Python prints it, outermost first."""
    frames = []
    lines = [line[: 4 * _MOST_CHARACTERS] for line in trace.split("\n")]
    for heading, code, marks in zip_longest(lines, lines[1:], lines[2:], fillvalue=""):
        if found := _HEADING.fullmatch(heading):
            code = "" if _HEADING.fullmatch(code) else code
            span = _MARKS.fullmatch(marks.rstrip())
            marked = code[slice(*span.span(2))] if span else ""
            frames.append(StackFrame(found[1], int(found[2]), found[3], code.strip(), marked))
    return frames


def source_of(frames: Sequence[StackFrame], module: str = "") -> Source | None:
    """The innermost frame of the user's code. Without a `module`, the calls that lead there name it."""
    own = [frame for frame in frames if frame.file and not _NOT_THE_USERS.search(frame.file)]
    if not own:
        return None
    module = module or ".".join(filter(None, map(_called_module, own, [*own[1:], None])))
    file, code, module = (text[:_MOST_CHARACTERS] for text in (own[-1].file, own[-1].code.strip(), module))
    return Source(file, own[-1].line, code, module)


def is_generated_dequantization(frames: Sequence[StackFrame]) -> bool:
    """The quantizer wrote the line, to end a quantized layer."""
    return bool(frames) and "= torch.ops.quantized_decomposed.dequantize_per_tensor." in frames[-1].code


def _called_module(frame: StackFrame, inner: StackFrame | None) -> str:
    """As in "stem" for `self.stem(x)`. Python marks nothing where the call is all that the line does."""
    whole = _ONLY_CALL.fullmatch(frame.code[:_MOST_CHARACTERS])
    call = _MEMBER_CALL.match(frame.marked or (whole[1] if whole else ""))
    if call is None or (inner is not None and inner.function == call[1]):  # a method, and not a module
        return ""
    if _closes_early(frame.marked[call.end() :]):  # the mark is on what follows, as in `self.pool(x).flatten(1)`
        return ""
    return call[1].replace("[", ".").replace("]", "")


def _closes_early(arguments: str) -> bool:
    depth = 1
    for character in arguments[:-2]:  # the compiler's marks may run one character too far
        depth += {"(": 1, ")": -1}.get(character, 0)
        if not depth:
            return True
    return False
