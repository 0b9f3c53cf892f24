"""Several threads beside one, in alternating rounds, as a Markdown table. Exits with 1 if they miss the goal."""

import argparse
import sys
from functools import partial

from corpus import add_folder_arguments, chosen_networks
from tables import print_header, print_row
from timing import alternating, cpu_name

GOAL = 1.05  # more threads never take longer than this times one


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add_folder_arguments(parser)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=21)
    args = parser.parse_args()
    networks, ratios = chosen_networks(parser, args), []

    print(f"{cpu_name()}; the goal is a ratio of at most {GOAL}\n")
    print_header("Network", "One thread, ms", f"{args.threads} threads, ms", "Ratio")
    for network in networks:
        calls = [partial(method.execute, inputs) for method, inputs in map(network.loaded, (1, args.threads))]
        alone, shared = alternating(calls, args.rounds, seconds=0.03)
        ratios.append(shared / alone)
        print_row(network.name, f"{alone * 1e3:#.3g}", f"{shared * 1e3:#.3g}", f"{ratios[-1]:.2f}")
    return int(max(ratios) > GOAL)


if __name__ == "__main__":
    sys.exit(main())
