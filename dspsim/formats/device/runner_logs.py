"""Reads a console log in whichever form its runner prints the outputs.

`console_log.py` has the forms with a heading or a checksum. Here are those of upstream's other runners.
"""

import re
from collections import defaultdict
from math import prod

from dspsim.formats.device.console_log import (
    DECIMALS,
    INTEGER,
    ConsoleLog,
    LogReader,
    PrintedForm,
    PrintedOutput,
    skeleton,
)

_ELEMENT = re.compile(
    r"Output\[(?P<output>\d{1,9})\]\[(?P<index>\d{1,9})\]: (?:\((?P<type>\w{1,9})\) )?"
    rf"(?:{DECIMALS}|(?P<integer>{INTEGER})|(?P<flag>true |false) \(0x[0-9a-f]{{1,8}}\))$"
)
_ITEM = r"(?:-?\d{1,20}(?:\.\d{0,20})?(?:e[-+]\d{2,3})?|-?nan|-?inf|True|False|\.\.\.)"
_TENSOR = re.compile(
    r"OutputX? (?P<output>\d{1,9}): tensor\(sizes=\[(?P<sizes>(?:\d{1,10}(?:, \d{1,10}){0,15})?)\], \["
    rf"(?:(?P<items>{_ITEM}(?:, {_ITEM}){{0,20}})?(?P<end>\]\)))?$"
)
_ROW = re.compile(rf"(?<![^\s])(?P<items>{_ITEM}(?:, {_ITEM}){{0,20}}),$")
_LABEL = re.compile(r"Output\[\d*(?:\]\[|\]?$)|OutputX(?! \d+: [^t])|Output \d+: t|tensor\(sizes=")
_BARE = re.compile(rf"(?<![^\s\]])(?:{DECIMALS}|(?P<integer>{INTEGER}))$")
_STAMP = re.compile(r"\s*(?:\[[^\]]*\]\s*|[\d:.-]+\s+(?=\[)|\d+:[\d:.]+\s+){0,3}")
_SOURCE_LINE = re.compile(r".*\.cpp:\d+\]\s*")


def read_log(text: str) -> ConsoleLog:
    """The first form that the log has is the runner's. Lines of the others are then some other task's."""
    first = LogReader().read(text)
    if any(run.outputs or run.is_golden for run in first.runs):
        return first
    for reader in (_LabelledReader, _BareReader):
        log = reader().read(text)
        if any(run.outputs for run in log.runs):
            return log
    return first


class _LabelledReader(LogReader):
    """`Output[i][j]: v` for each element, or `OutputX i: tensor(sizes=[...], [...])` over one or more lines."""

    def _other_line(self) -> None:
        if found := _ELEMENT.search(self._line):
            self._element(found)
        elif found := _TENSOR.search(self._line):
            self._tensor(found)
        elif self._printing is not None and not _LABEL.search(self._line):
            return self._within_tensor(self._printing)
        if _LABEL.search(self._line, 0, found.start() if found else len(self._line)):
            self._damaged()
        elif not found:
            return
        self._run.last_line = self._number

    def _begin_output(self, place: int, form: PrintedForm) -> PrintedOutput:
        if place in self._run.outputs:
            self._begin_run()
        self._run.outputs[place] = PrintedOutput(None, self._number, form=form)
        return self._run.outputs[place]

    def _element(self, found: re.Match[str]) -> None:
        place, index = int(found["output"]), int(found["index"])
        output = self._run.outputs.get(place)
        if output is None or index == 0:
            output = self._begin_output(place, PrintedForm.ELEMENTS)
        output.type_name = found["type"]
        if index != len(output.values):
            output.damaged = True
            self._damaged(f"should have element {len(output.values)} of output {place}")
        if found["flag"]:
            output.values.append(int(found["flag"] != "false"))
        else:
            output.values.append(self._integer(found["integer"]) if found["integer"] else float(found["decimals"]))

    def _tensor(self, found: re.Match[str]) -> None:
        output = self._begin_output(int(found["output"]), PrintedForm.TENSOR)
        output.shape = tuple(map(int, found["sizes"].split(", "))) if found["sizes"] else ()
        output.announced, output.closed = prod(output.shape), False
        self._printing, self._prefix = output, skeleton(self._line[: found.start()])
        if found["items"]:
            self._items(output, found["items"])
        if found["end"]:
            self._close(output)

    def _within_tensor(self, output: PrintedOutput) -> None:
        """A line that is passed over here leaves the tensor short."""
        if (row := _ROW.search(self._line)) and skeleton(self._line[: row.start()]) == self._prefix:
            self._items(output, row["items"])
            self._run.last_line = self._number
        elif self._line.endswith("])") and skeleton(self._line[:-2]) == self._prefix:
            self._close(output)
            self._run.last_line = self._number

    def _items(self, output: PrintedOutput, items: str) -> None:
        for item in items.split(", "):
            if item == "...":
                output.damaged |= output.head is not None
                output.head = len(output.values)
            elif item in ("True", "False"):
                output.values.append(int(item == "True"))
            else:
                output.values.append(int(item) if item.lstrip("-").isdigit() else float(item))

    def _close(self, output: PrintedOutput) -> None:
        """Of a long tensor, as many values are printed after the dots as before them."""
        assert output.announced is not None
        self._printing, output.closed = None, True
        if output.head and 2 * output.head < output.announced:
            output.announced = 2 * output.head
        elif output.head is not None:
            output.damaged = True
        if output.damaged or len(output.values) != output.announced:
            output.damaged = True
            self._fail(f"the tensor of lines {output.line} to {self._number} of the log has lost or gained values")


class _BareReader(LogReader):
    """One value to a line. All of a run's become its output 0, since only the program can tell them apart."""

    _is_cadences = False  # its runners print a heading, so one that is not there was lost

    def _stage(self, found: re.Match[str]) -> None:
        super()._stage(found)
        self._is_cadences |= bool(found["stage0"])

    def _begin_run(self) -> None:
        super()._begin_run()
        self._by_prefix: dict[str, list[float]] = defaultdict(list)

    def _other_line(self) -> None:
        found = _BARE.search(self._line)
        prefix = self._line[: found.start()] if found else ""
        if not found or self._is_cadences or not (_STAMP.fullmatch(prefix) or _SOURCE_LINE.fullmatch(prefix)):
            return
        values = self._by_prefix[skeleton(prefix)]
        values.append(self._integer(found["integer"]) if found["integer"] else float(found["decimals"]))
        output = self._run.outputs.setdefault(0, PrintedOutput(None, self._number, form=PrintedForm.BARE))
        if len(values) > len(output.values):  # the runner is whoever prints the most
            output.values = values
        self._run.last_line = self._number
