"""Whole networks beside ONNX Runtime, in alternating rounds. A ratio above 1 means that dspsim is faster.

FOLDER holds models/generic/NAME.pte and .npz, and peers/NAME.onnx, as models/export.py writes them. Where the .npz
has a recorded output, a network whose bits differ from it stops the benchmark.
"""

import argparse
import sys
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import numpy as np
from peer import peer_session
from timing import alternating, cpu_name

import dspsim
from dspsim.kernels.isa import current_isa


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("--threads", type=int, default=1)
    args = parser.parse_args()
    print(f"{cpu_name()}, {current_isa().name}, {args.threads} thread(s)")
    print(f"{'network':24}{'dspsim ms':>11}{'peer ms':>11}{'ratio':>7}")
    ratios = []
    for peer in sorted(args.folder.glob("peers/*.onnx")):
        model = args.folder / "models" / "generic" / f"{peer.stem}.pte"
        method, arrays = dspsim.load(model).load_method(threads=args.threads), np.load(model.with_suffix(".npz"))
        inputs = [arrays[f"forward/0/input/{index}"] for index in range(len(method.inputs))]
        recorded = arrays.get("forward/0/output/0")
        if recorded is not None and method.execute(inputs)[0].tobytes() != recorded.tobytes():
            sys.exit(f"{peer.stem} does not give the recorded bits")
        feed = {f"input{index}": array for index, array in enumerate(inputs)}
        ours, theirs = alternating(
            [partial(method.execute, inputs), partial(peer_session(peer, args.threads).run, None, feed)]
        )
        ratios.append(theirs / ours)
        print(f"{peer.stem:24}{ours * 1e3:11.4f}{theirs * 1e3:11.4f}{ratios[-1]:7.2f}", flush=True)
    if not ratios:
        sys.exit(f"{args.folder} has no peers/*.onnx")
    print(f"geometric mean {geometric_mean(ratios):.2f}, lowest {min(ratios):.2f}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
