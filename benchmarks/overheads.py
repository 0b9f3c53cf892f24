"""What dspsim costs besides its kernels: a call, a process, a load, memory, and long programs. Each beside a peer.

LARGE.pte and LARGE.onnx are one large network in both forms. Exits with 1 if a goal is missed.
"""

import argparse
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
from commands import relus_and_layers
from onnx import TensorProto, helper
from peer import peer_session
from tables import print_header, print_row
from timing import alternating, cpu_name, python_process

import dspsim
from dspsim.api.program import executable_of
from dspsim.formats.programs.pte_writer import write_pte

SMALL = Path(__file__).parents[1] / "models" / "kws_dscnn"
FIRST_CALL = """
import numpy, dspsim
method = dspsim.load({!r}).load_method()
method.execute([numpy.zeros(info.shape, info.dtype) for info in method.inputs])
"""
Row = tuple[str, float, str, float, float]  # what, our figure, the peer, its figure, the largest ratio allowed


def chain(length: int) -> bytes:
    """A .pte of relus and linear layers in turn."""
    return bytes(write_pte(executable_of(relus_and_layers(length)).spec))


def first_call(source: Path | bytes) -> None:
    method = dspsim.load(source).load_method()
    method.execute([np.zeros(info.shape, info.dtype) for info in method.inputs])


def one_call() -> Row:
    tensors = ([helper.make_tensor_value_info(name, TensorProto.INT8, [16])] for name in "xy")
    graph = helper.make_graph([helper.make_node("Relu", ["x"], ["y"])], "relu", *tensors)
    session = peer_session(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=9).SerializeToString()
    )
    method, x = dspsim.load(chain(1)).load_method(), np.arange(16, dtype=np.int8)
    inputs, feed = [x], {"x": x}
    ours, theirs = alternating(
        [lambda: [method.execute(inputs) for _ in range(100)], lambda: [session.run(None, feed) for _ in range(100)]]
    )
    return "a call of one instruction, µs", ours * 1e4, "ONNX Runtime", theirs * 1e4, 1 / 3


def rows(large: Path, large_peer: Path) -> Iterator[Row]:
    yield one_call()

    with tempfile.TemporaryDirectory() as folder:
        command = ("-m", "dspsim", "run", f"{SMALL}.pte", "-i", f"{SMALL}.input.npy", "-o", f"{folder}/y.npz")
        rounds = [(python_process(*command)[0], python_process("-c", "import numpy")[0]) for _ in range(21)]
    ours, theirs = (median(times) * 1e3 for times in zip(*rounds, strict=True))
    yield f"dspsim run {SMALL.name}, ms", ours, "import numpy", theirs, 2

    ours, theirs = alternating([partial(first_call, large), partial(peer_session, large_peer)])
    yield f"load, plan and first call of {large.stem}, ms", ours * 1e3, "ONNX Runtime's session", theirs * 1e3, 1

    peak = python_process("-c", FIRST_CALL.format(str(large)))[1] - python_process("-c", "import numpy, dspsim")[1]
    budget = 4 * large.stat().st_size + 2 * sum(executable_of(large).spec.methods[0].arena_sizes)
    yield f"peak memory of {large.stem}, MB", peak / 1e6, "4 x the file + 2 x the arenas", budget / 1e6, 1

    long, short = alternating([partial(first_call, chain(10_000)), partial(first_call, chain(1000))], rounds=3)
    yield "load and plan 10,000 instructions, ms", long * 1e3, "1,000 instructions", short * 1e3, 13


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("large", type=Path, metavar="LARGE.pte")
    parser.add_argument("large_peer", type=Path, metavar="LARGE.onnx")
    args = parser.parse_args()
    print(f"{cpu_name()}\n")
    print_header("Cost", "dspsim", "Compared with", "Ratio", "Goal")
    missed = False
    for what, ours, peer, theirs, goal in rows(args.large, args.large_peer):
        print_row(what, f"{ours:,.1f}", f"{theirs:,.1f}, {peer}", f"{ours / theirs:.2f}", f"{goal:.2g}")
        missed |= ours / theirs > goal
    return missed


if __name__ == "__main__":
    sys.exit(main())
