"""A folder of networks to time: models/generic/NAME.pte and .npz, and peers/NAME.onnx."""

import argparse
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np

import dspsim


class Network(NamedTuple):
    name: str
    program: Path
    peer: Path

    def loaded(self, threads: int = 1) -> tuple[dspsim.Method, list[np.ndarray]]:
        """With its inputs. Bits that differ from a recorded output stop the benchmark."""
        method = dspsim.load(self.program).load_method(threads=threads)
        with np.load(self.program.with_suffix(".npz")) as arrays:
            inputs = [arrays[f"forward/0/input/{index}"] for index in range(len(method.inputs))]
            recorded = arrays.get("forward/0/output/0")
        if recorded is not None and method.execute(inputs)[0].tobytes() != recorded.tobytes():
            sys.exit(f"{self.name} does not give the recorded bits")
        return method, inputs


def add_folder_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="FOLDER", help="as models/export.py --peers writes it")
    parser.add_argument("names", nargs="*", metavar="NAME", help="default: every network that has a peer")


def chosen_networks(parser: argparse.ArgumentParser, args: argparse.Namespace) -> list[Network]:
    peers = {path.stem: path for path in sorted(args.folder.glob("peers/*.onnx"))}
    if not peers or set(args.names) - peers.keys():
        parser.error(f"{args.folder} has {', '.join(peers) or 'no peers/*.onnx'}")
    return [Network(name, args.folder / f"models/generic/{name}.pte", peers[name]) for name in args.names or peers]
