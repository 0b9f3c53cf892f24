"""Memory stays flat, and running out of it is an `Error`."""

import gc
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest

import dspsim
from support import DATA, MODELS
from support.platforms import SANITIZED
from support.sequences import LOOKUP, document, loaded, op, refusal


def growth(work, times, measure=sys.getallocatedblocks):
    """What `times` calls add, after a tenth as many have filled the caches. By default it counts Python's objects."""
    if not sys.getallocatedblocks():
        pytest.skip("needs Python's own allocator")
    held = []
    for count in (times // 10, times):
        for number in range(count):
            work(number)
        gc.collect()
        held.append(measure())
    return held[1] - held[0]


@pytest.fixture
def traced_bytes():
    """Counts NumPy's and the extensions' blocks too, but slows planning tenfold."""
    tracemalloc.start()
    yield lambda: tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()


def test_growth_sees_the_smallest_leaks(traced_bytes):
    kept = []
    assert growth(lambda number: kept.append(None), 10_000, traced_bytes) > 50_000
    assert growth(lambda number: kept.append(object()), 1000) > 900


def test_100_000_calls(traced_bytes):
    method = dspsim.load(DATA / "device" / "mlp.pte").load_method()
    inputs = [np.ones(method.inputs[0].shape, np.float32)]
    assert growth(lambda number: method.execute(inputs), 100_000, traced_bytes) < 10_000


def test_calls_that_fail():
    method = loaded(LOOKUP).load_method()
    assert growth(lambda number: refusal(method.execute, [np.array([0, 4 + number])]), 3000) < 300


def test_1000_loads():
    data = (DATA / "recorded" / "generic" / "dynamic_bmm.pte").read_bytes()

    def load_and_run(number):
        method = dspsim.load(data).load_method()
        method.execute([np.ones(tensor.shape, tensor.dtype) for tensor in method.inputs])

    assert growth(load_and_run, 1000) < 300


def test_ever_new_shapes(monkeypatch):
    monkeypatch.setattr("dspsim.runtime.segments._CACHED_SEGMENTS", 9)  # both rounds then end with a full cache
    declared = {"dtype": "int8", "shape": [1000], "dynamism": "bounded"}
    method = loaded(document([op("aten::neg.out", "y", self="x")], {"x": declared}, ["y"])).load_method()
    assert growth(lambda number: method.execute([np.zeros(number + 300, np.int8)]), 500) < 300


def test_a_dropped_method_frees_its_memory_without_the_cycle_collector():
    program = dspsim.load(MODELS / "cifar_resnet8.pte")
    inputs = [np.load(MODELS / "cifar_resnet8.input.npy")]
    program.load_method().execute(inputs)
    gc.disable()
    tracemalloc.start()
    try:
        method = program.load_method()
        method.execute(inputs)
        held = tracemalloc.get_traced_memory()[0]
        del method
        assert tracemalloc.get_traced_memory()[0] < held / 2
    finally:
        tracemalloc.stop()
        gc.enable()


_OUT_OF_MEMORY = """
import json, resource, numpy as np, dspsim
def program(size, fill):
    full = {"op": "aten::full.out", "size": [size], "fill_value": 1.0, "out": "y"}
    constants = {"c": {"dtype": "float32", "shape": [fill], "data": 1}}
    return dspsim.load(json.dumps({"version": 1, "constants": constants, "instructions": [full]}).encode())
size = 2**24
large, planned, small = program(size, 1), program(size, 1).load_method(), program(2, 1).load_method()
planned.execute(), small.execute(), dspsim.call("aten::full.out", [1], 1.0), dspsim.check, dspsim.diff
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 2 * size, resource.getrlimit(resource.RLIMIT_AS)[1]))
for work in (
    lambda: program(1, size), large.load_method, planned.execute, planned.trace, lambda: dspsim.check(large),
    lambda: dspsim.diff(large, [], against="hifi4"), lambda: dspsim.call("aten::full.out", [size], 1.0),
):
    try:
        work()
    except dspsim.Error as error:
        print(error.code.name)
print(small.execute()[0])
"""


@pytest.mark.skipif(sys.platform != "linux" or SANITIZED, reason="needs a cap on the address space")
def test_running_out_of_memory_is_an_error():
    done = subprocess.run([sys.executable, "-c", _OUT_OF_MEMORY], capture_output=True, text=True, timeout=300)
    assert (done.stderr, done.stdout) == ("", "MemoryAllocationFailed\n" * 7 + "[1. 1.]\n")
