"""The public result of `inspect`, and its text, in which no line is wider than the terminal."""

from collections.abc import Iterator
from dataclasses import dataclass
from html import escape
from textwrap import TextWrapper
from typing import Any

from dspsim.errors import Site, Source, printable
from dspsim.text.tables import SOURCE, table_lines
from dspsim.text.words import counted, numbered, one_line

WIDTH = 100  # where there is no terminal
_NARROWEST = 40
_GLUE = "\0"  # stands for a space at which a line must not be broken; `printable` leaves none in the text

Described = dict[str, Any]


@dataclass(frozen=True, repr=False)
class Inspection:
    """What `inspect` found. `str` gives the listing."""

    target: str
    release: str
    methods: list[Described]
    shared_state: list[Described]
    release_words: str  # the release, and why it was chosen

    def __repr__(self) -> str:
        return f"<Inspection: {counted(len(self.methods), 'method')} on {self.target}>"

    def __str__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        return f"<pre>{escape(str(self))}</pre>"

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        named = {"target": self.target, "release": self.release}
        return named | {"methods": self.methods, "shared_state": self.shared_state}

    def to_text(self, arguments: bool = False, width: int = WIDTH) -> str:
        """With `arguments`, each call is followed by its overload and all its arguments."""
        width, parts = max(width, _NARROWEST), []
        for method in self.methods:
            heading = f"method {method['name']!r}, labelled for target {self.target}, {self.release_words}"
            parts += [
                [*_wrapped(heading, width), *(line for fact in _facts(method) for line in _wrapped(fact, width, 2))],
                list(_instructions(method["instructions"], arguments, width)),
                list(_operators(method["instructions"], width)),
                list(_sources(method["instructions"], width)),
            ]
        if shared := self.shared_state:
            heading = f"shared state in arena {shared[0]['arena']}, for methods that are loaded with share="
            rows = (
                [b["offset"], b["name"] or "", f"{b['dtype']}{b['shape']}", ", ".join(b["methods"])] for b in shared
            )
            table = table_lines(["offset", "buffer", "type", "used by"], rows)
            parts += [_wrapped(heading, width), [part for line in table for part in _wrapped(line, width)]]
        return "\n\n".join("\n".join(lines) for lines in parts if lines)


def full_note(described: Described) -> str:
    """The note of an operator or a call, as a table shows it."""
    notes = [described["note"]] if described["note"] else []
    return "; ".join(notes if described["registered"] else [*notes, "not in the stock build"])


def _wrapped(text: str, width: int, indent: int = 0) -> list[str]:
    return _fill(printable(one_line(text)), width, indent)


def _fill(text: str, width: int, indent: int) -> list[str]:
    wrapper = TextWrapper(width, " " * indent, " " * (indent + 2), break_on_hyphens=False)
    return [line.replace(_GLUE, " ") for line in wrapper.wrap(text)]


def _cut(text: str, width: int) -> str:
    """After a whole word if it can, since the start of one name may be another name."""
    if len(text) <= width:
        return text
    whole_words = text[: width - 3].rpartition(" ")[0]
    return f"{whole_words} ..." if whole_words else f"{text[: width - 3]}..."


def _facts(method: Described) -> Iterator[str]:
    for role in ("input", "output"):
        for position, value in enumerate(method[role + "s"]):
            yield f"{role} {position}: {_shown(value)}"
    for arena in method["arenas"]:
        yield f"arena {arena['arena']}: {arena['bytes']:,} bytes"
    yield f"constants: {method['constant_bytes']:,} bytes"
    size = method["debug_buffer_bytes"]
    yield "ETDump debug buffer: " + (
        "depends on a loop or a delegate" if size is None else f"{size:,} bytes for each run"
    )
    if method["test_sets"]:
        yield f"bundled test sets: {method['test_sets']}"
    if method["problem"]:
        yield from f"cannot run: {method['problem']['message']}".split("\n  ")


def _instructions(instructions: list[Described], arguments: bool, width: int) -> Iterator[str]:
    if not instructions:
        return
    rows = [[item["instruction"], _name(item), _flow(item), _place(item)] for item in instructions]
    longest = [max(len(printable(one_line(str(cell)))) for cell in column) for column in zip(*rows, strict=True)]
    name_room, place_room = min(longest[1], width * 2 // 5), min(longest[3], width // 4)
    flow_room = max(width - longest[0] - name_room - place_room - (6 if place_room else 4), 4)
    cut = [
        [number, _cell(name, name_room), _cell(flow, flow_room), _cell(place, place_room)]
        for number, name, flow, place in rows
    ]
    header, *lines = table_lines(["#", "operator", "results <- inputs", SOURCE], cut)
    yield _cut(header, width)
    for line, item in zip(lines, instructions, strict=True):
        yield _cut(line, width)
        if arguments and item["kind"] == "call":
            yield from _signature(item, width, longest[0] + 4)


def _cell(text: str, room: int) -> str:
    return _cut(printable(one_line(text)), room)


def _name(item: Described) -> str:
    if item["kind"] != "call":
        return str(item["kind"])
    return Site("", item["instruction"], item["operator"]).short_name or str(item["operator"])


def _place(item: Described) -> str:
    """The file and line of its source."""
    return str(Source(**item["source"])._replace(code="", module="")) if item["source"] else ""


def _flow(item: Described) -> str:
    kind = item["kind"]
    if kind == "call":
        results = ", ".join(_shown(value, with_values=False) for value in item["outputs"])
        inputs = ", ".join(dict.fromkeys(name for value in item["arguments"].values() for name in _inputs(value)))
        return f"{results} <- {inputs}".strip() if inputs else results
    if kind == "jump":
        return f"to {item['to']}" if item["unless"] is False else f"to {item['to']} unless {_shown(item['unless'])}"
    if kind == "move":
        return f"{_shown(item['to'])} <- {_shown(item['from'])}"
    return _shown(item["value"]) if kind == "free" else str(item["backend"])


def _inputs(value: Any) -> Iterator[str]:
    """The names of the values in an argument that are computed, or that a sequence names."""
    if isinstance(value, list):
        for item in value:
            yield from _inputs(item)
    elif isinstance(value, dict) and ("value_name" in value or not value.get("constant")):
        yield _value_name(value)


def _signature(item: Described, width: int, indent: int) -> list[str]:
    """Lines break between arguments, if they can."""
    given = [printable(one_line(f"{name}={_shown(value)}")) for name, value in item["arguments"].items()]
    room = width - indent - 4
    words = ", ".join(text.replace(" ", _GLUE) if len(text) <= room else text for text in given)
    results = ", ".join(_shown(value, with_values=False) for value in item["outputs"])
    call = _wrapped(f"{item['operator']} -> {results}" if results else item["operator"], width, indent)
    return [*call, *(line.removeprefix("  ") if n else line for n, line in enumerate(_fill(words, width, indent)))]


def _operators(instructions: list[Described], width: int) -> Iterator[str]:
    """Their full names, by label and note. One operator may be in several groups, by its arguments."""
    groups: dict[tuple[str, str], dict[str, list[int]]] = {}
    for item in instructions:
        if item["kind"] == "call":
            group = groups.setdefault((item["label"], full_note(item)), {})
            group.setdefault(item["operator"], []).append(item["instruction"])
    for (label, note), operators in sorted(groups.items()):
        yield from _wrapped(f"{label}; {note}:" if note else f"{label}:", width)
        for operator, numbers in sorted(operators.items()):
            yield from _wrapped(f"{operator} in {numbered('instruction', numbers)}", width, 2)


def _sources(instructions: list[Described], width: int) -> Iterator[str]:
    uses: dict[Source, list[int]] = {}
    for item in instructions:
        if item["source"]:
            uses.setdefault(Source(**item["source"]), []).append(item["instruction"])
    if uses:
        yield "source lines:"
    for source, numbers in uses.items():
        yield from _wrapped(f"{source}  ({numbered('instruction', numbers)})", width, 2)


def _value_name(value: Described) -> str:
    """A sequence's own name, or `v` and its index, as `dspsim convert` names it."""
    return str(value.get("value_name") or f"v{value['index']}")


def _shown(value: Any, with_values: bool = True) -> str:
    """`<=` marks the bound of a dynamic shape."""
    if isinstance(value, list):
        return f"[{', '.join(map(_shown, value))}]"
    if not isinstance(value, dict):
        return str(value)
    if "dtype" not in value:
        return _value_name(value)
    name = f"{_value_name(value)}:" if "value_name" in value or not value["constant"] else ""
    if with_values and "values" in value:
        return f"{name}{value['dtype']}({', '.join(map(str, value['values']))})"
    order = "" if value["dim_order"] == sorted(value["dim_order"]) else f" in dim order {value['dim_order']}"
    kind = f"{value['dtype']}{'<=' if value['dynamic'] else ''}{value['shape']}{order}"
    return f"const {name}{kind}" if value["constant"] else f"{name}{kind}"
