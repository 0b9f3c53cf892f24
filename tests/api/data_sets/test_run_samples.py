import multiprocessing
import tempfile
import threading
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import nullcontext
from itertools import count, cycle, islice

import numpy as np
import pytest

import dspsim
from dspsim.api.data_sets import worker
from support import MODELS
from support.bits import assert_same_bits
from support.sequences import ACCUMULATOR, LOOKUP, loaded, refusal

INDICES = np.random.default_rng(0).integers(0, 4, (300, 2))
PICKED = np.int16(10 + 10 * INDICES)
EXECUTORS = {
    "serial": nullcontext,
    "threads": lambda: ThreadPoolExecutor(3),
    "processes": lambda: ProcessPoolExecutor(2, multiprocessing.get_context("spawn")),
}


@pytest.fixture(scope="module", params=EXECUTORS)
def executor(request):
    with EXECUTORS[request.param]() as made:
        yield made


def firsts(results):
    return [outputs[0] for outputs in results]


def test_results_keep_their_order(executor):
    assert_same_bits(firsts(dspsim.run_samples(loaded(LOOKUP), INDICES, executor=executor)), PICKED)
    assert list(dspsim.run_samples(loaded(LOOKUP), [], executor=executor)) == []


def test_a_network_gives_its_recorded_bits(executor):
    recorded, program = np.load(MODELS / "kws_dscnn.npz"), dspsim.load(MODELS / "kws_dscnn.pte")
    results = dspsim.run_samples(program, [[recorded[f"forward/{n % 2}/input/0"]] for n in range(6)], executor=executor)
    assert_same_bits(firsts(results), [recorded[f"forward/{n % 2}/output/0"] for n in range(6)])


def test_an_endless_stream_is_read_only_a_little_ahead(executor):
    numbers, buffer = count(), np.zeros(2, np.int64)

    def samples():
        for number in numbers:
            buffer[:] = INDICES[number % 300]  # one array, filled again and again
            yield buffer

    assert_same_bits(firsts(islice(dspsim.run_samples(loaded(LOOKUP), samples(), executor=executor), 300)), PICKED)
    assert next(numbers) <= (300 if executor is None else 300 + 9 * 256)


def test_each_sample_starts_from_the_initial_state(executor):
    assert_same_bits(firsts(dspsim.run_samples(loaded(ACCUMULATOR), INDICES, executor=executor)), np.int32(INDICES))


def test_frames_carry_the_state():
    results = dspsim.run_samples(loaded(ACCUMULATOR), INDICES, frames=True)
    assert_same_bits(firsts(results), np.int32(INDICES.cumsum(axis=0)))


def test_the_first_bad_sample_follows_all_earlier_results(executor):
    samples, kept = [*INDICES[:40], np.array([0, 9]), INDICES[0], np.zeros(3), lambda: 0], []
    error = refusal(kept.extend, dspsim.run_samples(loaded(LOOKUP), samples, executor=executor))
    assert str(error).startswith("sample 40: ") and len(kept) == 40
    results = list(dspsim.run_samples(loaded(LOOKUP), samples, executor=executor, errors="yield"))
    assert [n for n, result in enumerate(results) if isinstance(result, dspsim.Error)] == [40, 42, 43]
    assert_same_bits(results[41][0], PICKED[0])


def test_a_failing_iterable_loses_no_earlier_sample(executor):
    def samples():
        yield from INDICES[:50]
        raise LookupError

    kept = []
    with pytest.raises(LookupError):
        kept.extend(dspsim.run_samples(loaded(LOOKUP), samples(), executor=executor))
    assert_same_bits(firsts(kept), PICKED[:50])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"method": "m"}, "no method 'm'"),
        ({"errors": "ignore"}, "errors must be"),
        ({"frames": INDICES}, "frames must be"),
        ({"executor": 4}, "expected a concurrent.futures.Executor"),
        ({"executor": Executor(), "frames": True}, "cannot be spread"),
    ],
)
def test_mistakes_show_before_the_first_sample(options, words):
    assert words in str(refusal(dspsim.run_samples, loaded(LOOKUP), INDICES, **options))


def test_a_broken_executor_is_an_error():
    (pool := ThreadPoolExecutor(1)).shutdown()
    assert "executor failed after 0" in str(refusal(list, dspsim.run_samples(loaded(LOOKUP), INDICES, executor=pool)))


class Machines(Executor):
    """Three workers that take turns, share no memory, and count the programs that they are sent."""

    _max_workers = 3

    def __init__(self, monkeypatch, see_our_files):
        self._patch, self._see_our_files = monkeypatch.setattr, see_our_files
        self._memories = cycle([({}, threading.local()) for _ in range(3)])
        self.programs = 0

    def submit(self, function, key, path, payload, batch):
        setups, thread = next(self._memories)
        self._patch(worker, "_setups", setups)
        self._patch(worker, "_thread", thread)
        self.programs += payload is not None
        future = Future()
        future.set_result(function(key, path if self._see_our_files else f"{path}.absent", payload, batch))
        return future


@pytest.mark.parametrize(("see_our_files", "programs"), [(True, 0), (False, 3)])
def test_the_program_travels_at_most_once_to_each_worker(monkeypatch, tmp_path, see_our_files, programs):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    machines = Machines(monkeypatch, see_our_files)
    assert_same_bits(firsts(dspsim.run_samples(loaded(LOOKUP), INDICES, executor=machines)), PICKED)
    assert machines.programs == programs and not list(tmp_path.iterdir())
