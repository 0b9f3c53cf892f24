"""Threads, forks and pickles. Expected values are upstream's recordings, or sums that the test makes."""

import multiprocessing
import pickle
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import dspsim
from support import DATA, MODELS
from support.bits import assert_same_bits
from support.platforms import needs_posix
from support.recordings import recordings
from support.sequences import ACCUMULATOR, loaded, refusal

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
RECORDED = {item.path.stem: item for item in recordings() if item.target == "generic"}
NETWORK = RECORDED["cifar_resnet8"]  # large enough to use the pool's threads


@pytest.fixture(autouse=True)
def frequent_switches():
    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(usual)


def together(count, work):
    barrier = threading.Barrier(count)
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(lambda number: (barrier.wait(), work(number))[1], range(count)))


def check_run(recording, method, run=0):
    outputs = method.execute(recording.arrays(run, "input"))
    for found, expected in zip(outputs, recording.arrays(run, "output"), strict=True):
        assert_same_bits(found, expected)


def assert_works_in_a_fork(work):
    child = multiprocessing.get_context("fork").Process(target=work, daemon=True)
    child.start()
    child.join(120)
    child.kill()
    assert child.exitcode == 0


@pytest.mark.parametrize("name", ["cifar_resnet8", "stateful", "dynamic_attention"])
def test_many_threads_share_one_program(name):
    recording = RECORDED[name]
    program = dspsim.load(recording.path)  # a new one, so that the threads race to pack its weights
    together(8, lambda number: recording.check(program, threads=1 + number % 3))


def test_threads_may_race_to_the_first_use_of_the_package():
    script = f"""
import dspsim
from concurrent.futures import ThreadPoolExecutor
def work(target):
    method = dspsim.load({str(MODELS / "sequences" / "running_average.json")!r}).load_method(target=target)
    return method.execute([[5.0] * 4])[0].tolist()
print(list(ThreadPoolExecutor(8).map(work, ["generic", "hifi4", "reference", "onednn"] * 2)))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=300)
    assert (done.stderr, done.stdout) == ("", f"{[[2.0] * 4] * 8}\n")


@pytest.mark.parametrize("name", ["cifar_resnet8", "dynamic_attention", "branch"])
def test_two_threads_on_one_method_get_their_own_results(name):
    recording = RECORDED[name]
    method = recording.program.load_method(threads=2)

    def work(number):
        for turn in range(20):
            check_run(recording, method, (number + turn) % recording.case["runs"])
            if turn % 8 == number:
                method.trace(recording.arrays(0, "input"))

    together(2, work)


def test_two_threads_on_one_method_lose_no_update_of_its_state():
    method, one = loaded(ACCUMULATOR).load_method(), np.ones(2, np.int32)
    totals = together(2, lambda number: [int(method.execute([one])[0][0]) for _ in range(2000)])
    assert sorted(totals[0] + totals[1]) == list(range(1, 4001))


@needs_posix("fork")
def test_a_fork_after_the_pool_has_run():
    method = NETWORK.program.load_method(threads=3)
    check_run(NETWORK, method)
    assert_works_in_a_fork(lambda: (check_run(NETWORK, method), NETWORK.check(threads=4)))
    check_run(NETWORK, method)


@needs_posix("fork")
def test_a_fork_while_another_thread_runs_the_method():
    method, running, stop = NETWORK.program.load_method(threads=2), threading.Event(), threading.Event()

    def keep_running():
        inputs = NETWORK.arrays(0, "input")
        while not stop.is_set():
            method.execute(inputs)
            running.set()

    with ThreadPoolExecutor(1) as pool:
        busy = pool.submit(keep_running)
        try:
            assert running.wait(120)
            for _ in range(3):
                assert_works_in_a_fork(lambda: check_run(NETWORK, method))
        finally:
            stop.set()
        busy.result()


@pytest.mark.parametrize("name", ["kws_dscnn", "stateful", "branch", "mlp_int16"])
def test_a_used_program_survives_pickling(name):
    recording = RECORDED[name]
    recording.check()
    recording.check(pickle.loads(pickle.dumps(recording.program)))


def test_a_pickle_holds_the_external_weights():
    program = dspsim.load(DATA / "device" / "external.pte", data=DATA / "device" / "external.ptd")
    given, expected = np.load(DATA / "device" / "external.npz").values()
    assert_same_bits(pickle.loads(pickle.dumps(program)).load_method().execute([given])[0], expected)


def test_an_error_survives_pickling():
    error = refusal(loaded(ACCUMULATOR).load_method().execute, [np.ones(3, np.int32)])
    copy = pickle.loads(pickle.dumps(error))
    assert (type(copy), copy.code, str(copy)) == (dspsim.Error, error.code, str(error))


def test_a_method_says_what_to_pickle_instead():
    assert "pickle its Program" in str(refusal(pickle.dumps, loaded(ACCUMULATOR).load_method()))
