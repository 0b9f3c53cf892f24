"""Console logs in the forms of upstream's runners, made from their format strings."""

import re

import numpy as np

from support import DATA

FORMS = ("elements", "untyped", "tensor", "no-heading", "zu")
# What upstream's runner printed for mlp.pte and all ones.
_CONSOLE = (DATA / "device" / "mlp.console.txt").read_text("utf-8")
MLP_SCORES = [np.array([re.findall(r"(?m)\] +(-?\d+\.\d{6})$", _CONSOLE)], np.float64)]
_TYPES = {"f": "float", "b": "bool"}


def printed_log(form, outputs):
    def logged(message):
        return f"I 00:00:00.000592 executorch:runner.cpp:{len(message)}] {message}"

    lines = [logged("Using method forward"), logged("Method loaded."), logged("Model executed successfully.")]
    if form == "zu":  # of Cadence's runner
        lines.insert(0, logged("Loaded 6448 bytes from model.pte"))
    for place, output in enumerate(outputs):
        values = output.ravel().tolist()
        plain = [f"{value:f}" if output.dtype.kind == "f" else str(int(value)) for value in values]
        if form == "elements":
            name = _TYPES.get(output.dtype.kind, "char" if output.itemsize == 1 else "int")
            words = [("false (0x0)", "true  (0x1)")[value] for value in values] if name == "bool" else plain
            lines += [f"Output[{place}][{index}]: ({name}) {word}" for index, word in enumerate(words)]
        elif form == "untyped":
            lines += [f"Output[{place}][{index}]: {word}" for index, word in enumerate(plain)]
        elif form == "tensor":
            lines.append(f"OutputX {place}: tensor(sizes={list(output.shape)}, [{_items(values)}])")
        elif form == "zu":
            lines += [logged("First zu elements of output zu:"), *(logged(f"  {word}") for word in plain[:20])]
        else:
            lines += map(logged, plain)
    return "\n".join(lines) + "\n"


def _items(values):
    words = [
        f"{value:g}" + ("." if value.is_integer() else "") if isinstance(value, float) else str(value)
        for value in values
    ]
    if len(words) <= 10:
        return ", ".join(words)
    if len(words) > 201:
        return f"{_rows(words[:100])}\n  ...,{_rows(words[-100:])}\n"
    return f"{_rows(words)}\n"


def _rows(words):
    return "".join("\n  " + ", ".join(words[start : start + 10]) + ", " for start in range(0, len(words), 10))
