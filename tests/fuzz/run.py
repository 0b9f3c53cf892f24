"""Gives dspsim damaged files and random operator arguments. Each case must run or raise `dspsim.Error`.

    python tests/fuzz/run.py --count 20000 --seed 1 2
    python tests/fuzz/run.py --seed 1 --replay pte:1234     # one case in this process, with its traceback

The exit status is 1 if there is any finding. A long round belongs on the checked build with sanitizers:

    tox -e fuzz -- --count 200000 --seed 1 2 3 4 5 --jobs 2
"""

import argparse
import multiprocessing
import os
import sys
import tempfile
from collections import Counter, defaultdict
from itertools import chain, islice
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"
sys.path.insert(0, str(Path(__file__).parents[1]))

from fuzz.kinds import KINDS, make_case
from fuzz.workers import FINDINGS, confine, results

_FEWEST = 40  # cases of each kind, so that some of them run even in a short round


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--count", type=int, default=10_000, help="cases for each seed, shared out over the kinds")
    parser.add_argument("--seed", type=int, nargs="+", default=[0])
    parser.add_argument("--jobs", type=int, default=1, help="processes, which change no case")
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=list(KINDS), metavar="KIND", help=" ".join(KINDS))
    parser.add_argument("--replay", metavar="KIND:NUMBER", help="run one case, and keep its files")
    args = parser.parse_args()
    if args.replay:
        return replay(args.replay, args.seed[0])
    return campaign(args.kinds, args.count, args.seed, args.jobs)


def replay(name, seed):
    kind, number = name.split(":")
    KINDS[kind].seeds()  # before the limits are lowered
    os.chdir(tempfile.mkdtemp(prefix="dspsim-fuzz-"))
    confine()
    sys.unraisablehook = lambda ignored: print(ignored.exc_value, "in", ignored.object, file=sys.__stderr__)
    case = make_case(kind, seed, int(number))
    print(f"in {os.getcwd()}: {case.func.__name__}{case.args[1:]}", flush=True)
    print(case())


def campaign(kinds, count, seeds, jobs):
    total = sum(KINDS[kind].share for kind in kinds)
    counts = {kind: max(-(-count * KINDS[kind].share // total), _FEWEST) for kind in kinds}
    for kind in kinds:
        KINDS[kind].seeds()  # made once, for all processes
    outcomes, seconds, causes = defaultdict(Counter), Counter(), Counter()
    with multiprocessing.get_context("fork").Pool(jobs) as pool:
        rounds = pool.imap(_round, [(kind, counts[kind], seed) for seed in seeds for kind in kinds])
        for seed in seeds:
            before = causes.total()
            for result in chain.from_iterable(islice(rounds, len(kinds))):
                for row in (result.kind, "all"):
                    outcomes[row][result.outcome] += 1
                    seconds[row] += result.seconds
                if result.outcome in FINDINGS:
                    causes[result.cause] += 1
                    if causes[result.cause] == 1:
                        print(f"{result.outcome}: --seed {seed} --replay {result.kind}:{result.number}")
                        print(result.report, flush=True)
            print(f"seed {seed}: {sum(counts.values())} cases, {causes.total() - before} findings", flush=True)
    columns = ("ran", "refused", *FINDINGS)
    print(f"{'kind':11}", *(f"{title:>9}" for title in ("cases", *columns, "CPU s", "cases/s")))
    for row in [*kinds, "all"]:
        found, spent = outcomes[row], seconds[row]
        numbers = (found.total(), *(found[column] for column in columns), spent, found.total() / (spent or 1))
        print(f"{row:11}", *(f"{number:9.0f}" for number in numbers))
    for cause, times in causes.most_common():
        print(f"{times:6} times: {cause}")
    return 1 if causes else 0


def _round(task):
    return list(results(*task))


if __name__ == "__main__":
    sys.exit(main())
