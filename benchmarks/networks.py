"""Whole networks beside ONNX Runtime, OpenVINO and XNNPACK, in alternating rounds, as a Markdown table.

Each peer's column is its time over dspsim's, so above 1 means that dspsim is faster.
"""

import argparse
import sys
from functools import partial
from statistics import geometric_mean

from corpus import Network, add_folder_arguments, chosen_networks
from peer import PEERS
from tables import print_header, print_row
from timing import alternating, cpu_name

from dspsim.kernels.isa import current_isa


def measure(network: Network, peers: list[str], threads: int, rounds: int) -> tuple[float, dict[str, float]]:
    """dspsim's seconds, and the ratio of each peer that can run the network."""
    method, inputs = network.loaded(threads)
    runs = {}
    for peer in peers:
        title, prepare = PEERS[peer]
        try:
            runs[peer] = prepare(network.peer, inputs, threads)
        except NotImplementedError as error:
            print(f"{network.name} has no figure for {title}: {error}", file=sys.stderr)
    ours, *theirs = alternating([partial(method.execute, inputs), *runs.values()], rounds)
    return ours, {peer: seconds / ours for peer, seconds in zip(runs, theirs, strict=True)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_folder_arguments(parser)
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=list(PEERS))
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=7)
    args = parser.parse_args()
    results = {
        network.name: measure(network, args.peers, args.threads, args.rounds)
        for network in chosen_networks(parser, args)
    }

    print(f"{cpu_name()}, {current_isa().name}, {args.threads} thread(s)\n")
    print_header("Network", "dspsim, ms", *(PEERS[peer][0] for peer in args.peers))
    for name, (seconds, ratios) in results.items():
        milliseconds = f"{seconds * 1e3:#.3g}".removesuffix(".")
        print_row(name, milliseconds, *(f"{ratios[p]:.2f}" if p in ratios else "-" for p in args.peers))
    columns = [[ratios[peer] for _, ratios in results.values() if peer in ratios] for peer in args.peers]
    for title, summary in (("Geometric mean", geometric_mean), ("Lowest", min)):
        print_row(f"**{title}**", "", *(f"**{summary(column):.2f}**" if column else "-" for column in columns))


if __name__ == "__main__":
    main()
