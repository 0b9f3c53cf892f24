"""The commands on large jobs, each beside a peer or a fixed goal. Prints a Markdown table for each job.

Exits with 1 if a goal is missed. The files take up to 2.5 GB in the system's temporary folder.
"""

import argparse
import json
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import numpy as np
from tables import print_header, print_row
from timing import alternating, cpu_name, python_process

import dspsim
from dspsim.api.program import executable_of
from dspsim.sequence.saving import save_program

WAKEWORD = Path(__file__).resolve().parents[1] / "models" / "wakeword_tcn"
MISMATCH, REFUSED = 1, 2  # exit statuses
TENSOR_BYTES = 20_000_000
SCALING = {"out_multiplier": 2**30, "out_shift": 0, "out_zero_point": 0}
QUANTIZATION = {"scale": 0.05, "zero_point": 0, "quant_min": -128, "quant_max": 127, "dtype": "int8"}


class Row(NamedTuple):
    job: str
    figure: float
    unit: str
    peer: str
    peer_figure: float
    goal: float  # the largest ratio allowed


class Command(NamedTuple):
    words: tuple[object, ...]
    status: int = 0


def measured(commands: list[Command], rounds: int) -> list[tuple[float, float]]:
    """Each command's median seconds and peak MB, as a whole process. They take turns."""
    runs = [[python_process("-m", "dspsim", *c.words, status=c.status) for c in commands] for _ in range(rounds)]
    return [(median(t for t, _ in own), max(m for _, m in own) / 1e6) for own in zip(*runs, strict=True)]


def op(name: str, out: str, **arguments: object) -> dict[str, object]:
    return {"op": name, **arguments, "out": out}


def sequence(inputs: dict[str, Any], instructions: list[Any], **sections: object) -> bytes:
    return json.dumps({"version": 1, "inputs": inputs, "instructions": instructions, **sections}).encode()


def saved(path: Path, source: bytes | Path) -> Path:
    save_program(path, executable_of(source).spec)
    return path


def data_sets(folder: Path) -> Iterator[Row]:
    model, x, y, noisy = f"{WAKEWORD}.pte", folder / "x.npy", folder / "y.npy", folder / "noisy.npy"
    sample, random = np.load(f"{WAKEWORD}.input.npy"), np.random.default_rng(0)
    np.save(x, (sample + random.normal(0, sample.std(), (1000, *sample.shape))).astype(sample.dtype))
    python_process("-m", "dspsim", "run", model, "-i", x, "-o", y, "--target", "hifi4")
    np.save(noisy, np.load(y) + np.float32(1))
    jobs = {
        "`diff --against hifi4`": ("diff", "--against", "hifi4"),
        "`diff --against hifi4 --lsb 1`": ("diff", "--against", "hifi4", "--lsb", 1),
        "`verify` of `hifi4`'s outputs": ("verify", "--expected", y),
        "`verify` of outputs that no target gives": ("verify", "--expected", noisy),
    }
    commands = [Command((name, model, "-i", x, *rest), MISMATCH) for name, *rest in jobs.values()]
    (peer, _), *ours = measured([Command(("run", model, "-i", x, "-o", folder / "out.npy")), *commands], 3)
    for job, (seconds, _) in zip(jobs, ours, strict=True):
        yield Row(job, seconds, "s", "`run`", peer, 8)


def relus_and_layers(length: int) -> bytes:
    relu = partial(op, "cadence::quantized_relu.per_tensor_out", X_zero_point=0, **SCALING)
    linear = partial(op, "cadence::quantized_linear.per_tensor_out", weight="w", bias="b", **SCALING)
    linear = partial(linear, src_zero_point=0, weight_zero_point=0)
    calls = [linear(f"v{i + 1}", src=f"v{i}") if i % 2 else relu(f"v{i + 1}", X=f"v{i}") for i in range(length)]
    weights = {"w": {"dtype": "int8", "shape": [16, 16], "data": 1}, "b": {"dtype": "int32", "shape": [16], "data": 0}}
    return sequence({"v0": "int8[16]"}, calls, constants=weights)


def float_sums(length: int) -> bytes:
    calls = [op("aten::add.out", f"v{i + 1}", self=f"v{i}", other="v0") for i in range(length)]
    return sequence({"v0": "float32[16]"}, calls)


def unlike_sums(length: int) -> bytes:
    """No two instructions have the same arguments."""
    calls = [op("aten::add.Scalar_out", f"v{i + 1}", self=f"v{i}", other=i + 0.5) for i in range(length)]
    return sequence({"v0": "float32[16]"}, calls)


def chains(folder: Path) -> Iterator[Row]:
    kinds = {
        "ReLUs and linear layers": relus_and_layers,
        "float sums": float_sums,
        "sums of different scalars": unlike_sums,
    }
    for kind, make in kinds.items():
        programs = [saved(folder / f"{make.__name__}{length}.pte", make(length)) for length in (5000, 1)]
        (long, _), (short, _) = measured([Command(("run", program)) for program in programs], 5)
        yield Row(f"`run` of 5,000 {kind}", long, "s", "one instruction", short, 4)
    for length in (5000, 1):
        (folder / f"{length}.json").write_bytes(float_sums(length))
    (long, _), (short, _) = measured([Command(("run", folder / f"{length}.json")) for length in (5000, 1)], 3)
    yield Row("`run` of 5,000 float sums, as a sequence without shapes", long, "s", "one instruction", short, 4)


def loop(ends_on: str, uses_counter: bool = False) -> bytes:
    """Counts up to its input `n` in a "tensor", or in a "number". A negative input is never reached."""
    if ends_on == "tensor":
        test = [op("aten::add.Scalar_out", "count", self="count", other=1)]
        test += [op("aten::eq.Tensor_out", "done", self="count", other="n")]
    else:
        test = [op("executorch_prim::eq.Scalar", "done", a="i", b="last")]
    instructions = [
        op("aten::_local_scalar_dense", "last", self="n"),
        *(op("aten::full.out", name, size=[1], fill_value=0) for name in ("count", "total")),
        {"move": 0, "to": "i"},
        {"label": "again"},
        op("executorch_prim::add.Scalar", "i", a="i", b=1),
        op("aten::add.Scalar_out", "total", self="total", other="i" if uses_counter else 3),
        *test,
        {"jump": "again", "unless": "done"},
    ]
    values = {"i": 0, "count": {"dtype": "int64"}, "total": {"dtype": "int64"}}
    return sequence({"n": "int64[1]"}, instructions, values=values, outputs=["total", "i"])


def loops(folder: Path) -> Iterator[Row]:
    counts = (300, 400, 10_000)
    for uses_counter in (False, True):
        calls = [partial(dspsim.load(loop("tensor", uses_counter)).load_method().execute, [[n]]) for n in counts]
        first, *others = (seconds / n * 1e6 for seconds, n in zip(alternating(calls, 3), counts, strict=True))
        kind = ", whose kernel takes the counter" if uses_counter else ""
        for n, turn in zip(counts[1:], others, strict=True):
            yield Row(f"One of {n:,} iterations{kind}", turn, "µs", "one of 300", first, 4)


def endless_loops(folder: Path) -> Iterator[Row]:
    for n in (-1, 20_000):
        np.save(folder / f"{n}.npy", np.int64([n]))
    for ends_on, uses_counter in (("number", False), ("number", True), ("tensor", False)):
        program = saved(folder / "loop.pte", loop(ends_on, uses_counter))
        endless, ending = (("run", program, "-i", folder / f"{n}.npy") for n in (-1, 20_000))
        (seconds, peak), (_, short_peak) = measured([Command(endless, REFUSED), Command(ending)], 1)
        job = f"An endless loop that tests a {ends_on}" + (", and whose kernel takes it" if uses_counter else "")
        yield Row(job, seconds, "s", "the goal", 5, 1)
        yield Row("Its memory", peak, "MB", "20,000 iterations", short_peak, 1.1)


def large_tensors(folder: Path) -> Iterator[Row]:
    random, count = np.random.default_rng(0), TENSOR_BYTES
    relu = op("cadence::quantized_relu.per_tensor_out", "y", X="x", X_zero_point=0, **SCALING)
    dequantize = op("cadence::dequantize_per_tensor.out", "y", input="x", **QUANTIZATION)
    cases = {
        "int8 ReLU": (relu, random.integers(-128, 128, (count // 1000, 1000), np.int8)),
        "int16 negation": (op("aten::neg.out", "y", self="x"), random.integers(-999, 999, count // 2, np.int16)),
        "float32 product": (op("aten::mul.out", "y", self="x", other="x"), random.random(count // 4, np.float32)),
        "dequantization": (dequantize, random.integers(-128, 128, (count // 4000, 1000), np.int8)),
    }
    for name, (call, x) in cases.items():
        source = sequence({"x": f"{x.dtype.name}{list(x.shape)}"}, [call])
        program = saved(folder / f"{name.split()[0]}.pte", source)
        right = dspsim.load(program).load_method().execute([x])[0]
        bits, one = right.view(f"u{right.itemsize}"), right.copy()
        one.flat[12_345] += 3
        wrong = {"one element": one, "every last bit": bits ^ 1, "noise": random.permutation(bits.reshape(-1))}
        other = dspsim.load(program).load_method(target="reference").execute([x])[0]
        wrong |= {"zeros": np.zeros_like(right)} | ({} if np.array_equal(other, right) else {"`reference`'s": other})
        inputs, commands = program.with_suffix(".npy"), []
        np.save(inputs, x)
        for values in wrong.values():
            expected = program.with_suffix(f".{len(commands)}.npy")
            np.save(expected, values.view(right.dtype).reshape(right.shape))
            commands.append(Command(("verify", program, "-i", inputs, "--expected", expected), MISMATCH))
        seconds, peaks = zip(*measured(commands, 1), strict=True)
        yield Row(f"`verify` of a 20 MB {name}", max(seconds), "s", "the goal", 2, 1)
        yield Row("Its memory", max(peaks), "MB", "the goal", 300, 1)


def conversions(folder: Path, megabytes: int = 300) -> Iterator[Row]:
    weight = np.random.default_rng(0).random((megabytes * 250, 1000), np.float32)
    for parts in (1, 30):
        np.savez(folder / "w.npz", **{f"w{i}": part for i, part in enumerate(np.split(weight, parts))})
        calls = [op("aten::mm.out", f"y{i}", self=f"w{i}", mat2="x") for i in range(parts)]
        constants = {f"w{i}": {"file": "w.npz"} for i in range(parts)}
        (folder / "a.json").write_bytes(sequence({"x": "float32[1000, 1]"}, calls, constants=constants))
        steps = [("a.json", "a.pte"), ("a.pte", "b.pte"), ("a.pte", "b.json"), ("a.json", "b.json")]
        steps += [("a.pte", "a.h"), ("a.h", "b.pte")] if parts == 1 else []
        for source, destination in steps:
            ((_, peak),) = measured([Command(("convert", folder / source, folder / destination))], 1)
            job = f"{Path(source).suffix} to {Path(destination).suffix}" + (f", {parts} tensors" if parts > 1 else "")
            size = max((folder / source).stat().st_size, weight.nbytes) / 1e6
            yield Row(job, peak, "MB", "the file", size, 3)


JOBS: dict[str, Callable[[Path], Iterator[Row]]] = {
    job.__name__: job for job in (data_sets, chains, loops, endless_loops, large_tensors, conversions)
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=f"any of {', '.join(JOBS)}; by default all")
    chosen = parser.parse_args().jobs or list(JOBS)
    if unknown := set(chosen) - set(JOBS):
        parser.error(f"there is no job {min(unknown)!r}")
    print(cpu_name())
    missed = False
    for name in chosen:
        print(f"\n{name}\n")
        print_header("Job", "dspsim", "Compared with", "Ratio", "Goal")
        with tempfile.TemporaryDirectory() as folder:
            for job, figure, unit, peer, peer_figure, goal in JOBS[name](Path(folder)):
                ours, theirs = (f"{n:,.{2 if n < 10 else 0}f} {unit}" for n in (figure, peer_figure))
                print_row(job, ours, f"{theirs}, {peer}", f"{figure / peer_figure:.2f}", goal)
                missed |= figure / peer_figure > goal
    return missed


if __name__ == "__main__":
    sys.exit(main())
