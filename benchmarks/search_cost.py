"""What a mismatching `verify` costs beside a `run`, as whole commands, for a board whose weights are damaged.

The network must have one input. Prints a Markdown table, and exits with 1 if a ratio is above the goal.
"""

import argparse
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
from commands import MISMATCH, Command, measured
from tables import print_header, print_row
from timing import cpu_name, python_process

import dspsim
from dspsim.api.method import interpreter_of

GOAL, LINE = 10, 64
# The lines of each layer's weights that are damaged, from the layers' numbers of lines.
PLACES: dict[str, Callable[[list[int]], list[range]]] = {
    "A line in one layer": lambda counts: [range(1, 2 if n == len(counts) // 2 else 0) for n in range(len(counts))],
    "A line in every layer": lambda counts: [range(count // 3, count // 3 + 1) for count in counts],
    "Every 11th line": lambda counts: [range(0, count, 11) for count in counts],
}
CASES = [(place, "zeros", "trace") for place in PLACES]
CASES += [("A line in every layer", "noise", "trace"), ("Every 11th line", "noise", "trace")]
CASES += [("A line in every layer", "zeros", "expected")]


def weights_in(program: Path, inputs: list[np.ndarray]) -> list[range]:
    """Where each layer's weights lie in the file."""
    content, interpreter, found = program.read_bytes(), interpreter_of(dspsim.load(program).load_method()), []
    for prepared in interpreter.walk(inputs):
        if prepared.operator.traits.is_weighted_layer:
            weights = prepared.given[prepared.operator.traits.roles.weight].raw.array().tobytes()
            found.append(range(start := content.index(weights), start + len(weights)))
        interpreter.run(prepared)
    return found


def damaged(program: Path, layers: list[range], place: str, filler: str) -> bytes:
    content, random = bytearray(program.read_bytes()), np.random.default_rng(0)
    for layer, lines in zip(layers, PLACES[place]([len(layer) // LINE for layer in layers]), strict=True):
        for start in (layer.start + line * LINE for line in lines):
            content[start : start + LINE] = random.bytes(LINE) if filler == "noise" else bytes(LINE)
    return bytes(content)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, metavar="NETWORK.pte")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    program, (info,) = arguments.program, dspsim.load(arguments.program).load_method().inputs
    sample = np.random.default_rng(0).standard_normal(info.shape).astype(info.dtype)
    layers, missed = weights_in(program, [sample]), False
    print(f"{cpu_name()}\n")
    print_header("Damage to the weights", "Evidence", "`verify`", "`run`", "Ratio")
    with tempfile.TemporaryDirectory() as folder:
        x, board, trace, outputs = (Path(folder, name) for name in ("x.npy", "board.pte", "trace.npz", "y.npz"))
        np.save(x, sample)
        for place, filler, flag in CASES:
            board.write_bytes(damaged(program, layers, place, filler))
            python_process("-m", "dspsim", "run", board, "-i", x, "--trace", trace, "-o", outputs)
            evidence, name = (trace, "Trace") if flag == "trace" else (outputs, "Outputs")
            verify = Command(("verify", program, "-i", x, f"--{flag}", evidence), MISMATCH)
            (ours, _), (run, _) = measured([verify, Command(("run", program, "-i", x))], arguments.rounds)
            print_row(f"{place}: {filler}", name, f"{ours:.2f} s", f"{run:.2f} s", f"{ours / run:.1f}")
            missed |= ours > GOAL * run
    return missed


if __name__ == "__main__":
    sys.exit(main())
