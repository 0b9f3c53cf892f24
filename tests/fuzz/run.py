"""Gives dspsim damaged files and random operator arguments. Each case must run or raise `dspsim.Error`.

    python tests/fuzz/run.py --count 20000 --seed 1
    python tests/fuzz/run.py --seed 1 --replay pte:1234     # one case in this process, with its traceback

The exit status is 1 if there is any finding. The long round belongs on a checked build with sanitizers:

    export DSPSIM_CHECKED=1 CFLAGS="-fsanitize=address,undefined,float-cast-overflow -fno-omit-frame-pointer"
    pip install .
    export LD_PRELOAD=$(gcc -print-file-name=libasan.so) UBSAN_OPTIONS=print_stacktrace=1
    export ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1:max_allocation_size_mb=1024
    python tests/fuzz/run.py --count 250000
"""

import argparse
import os
import sys
import tempfile
from collections import Counter
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"
sys.path.insert(0, str(Path(__file__).parents[1]))

from fuzz.kinds import KINDS, make_case
from fuzz.workers import FINDINGS, confine, results


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--count", type=int, default=10_000, help="cases in all, shared out over the kinds")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=list(KINDS), metavar="KIND", help=" ".join(KINDS))
    parser.add_argument("--replay", metavar="KIND:NUMBER", help="run one case, and keep its files")
    args = parser.parse_args()
    return replay(args.replay, args.seed) if args.replay else campaign(args.kinds, args.count, args.seed)


def replay(name, seed):
    kind, number = name.split(":")
    os.chdir(tempfile.mkdtemp(prefix="dspsim-fuzz-"))
    confine()
    sys.unraisablehook = lambda ignored: print(ignored.exc_value, "in", ignored.object, file=sys.__stderr__)
    case = make_case(kind, seed, int(number))
    print(f"in {os.getcwd()}: {case.func.__name__}{case.args}", flush=True)
    print(case())


def campaign(kinds, count, seed):
    total = sum(KINDS[kind].share for kind in kinds)
    counts = {kind: -(-count * KINDS[kind].share // total) for kind in kinds}
    outcomes, seconds, causes = {kind: Counter() for kind in kinds}, Counter(), Counter()
    for result in results(counts, seed):
        outcomes[result.kind][result.outcome] += 1
        seconds[result.kind] += result.seconds
        if result.outcome in FINDINGS:
            causes[result.cause] += 1
            if causes[result.cause] == 1:
                print(f"{result.outcome}: --seed {seed} --replay {result.kind}:{result.number}")
                print(result.report, flush=True)
    outcomes["all"], seconds["all"] = sum(outcomes.values(), Counter()), seconds.total()
    columns = ("ran", "refused", *FINDINGS)
    print(f"{'kind':10}", *(f"{title:>9}" for title in ("cases", *columns, "CPU s")))
    for kind, found in outcomes.items():
        print(
            f"{kind:10}", *(f"{n:9}" for n in (found.total(), *map(found.__getitem__, columns), round(seconds[kind])))
        )
    for cause, times in causes.most_common():
        print(f"{times:6} times: {cause}")
    return 1 if causes else 0


if __name__ == "__main__":
    sys.exit(main())
