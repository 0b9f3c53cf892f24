"""A real cluster that the tests start themselves, on loopback."""

import os
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest

import dspsim
from support import MODELS
from support.bits import assert_same_bits
from support.command_line import command
from support.platforms import needs_posix
from support.sequences import document, saved

distributed = pytest.importorskip("distributed")
KWS = MODELS / "kws_dscnn.pte"
CLUSTER = """
import distributed, sys
cluster = distributed.LocalCluster(
    n_workers=1, threads_per_worker=1, processes=False, protocol="tcp", host="127.0.0.1", scheduler_port=0,
    dashboard_address=None, scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    local_directory=sys.argv[1],
)
print(cluster.scheduler_address, flush=True)
sys.stdin.read()
"""
SAMPLES = np.random.default_rng(0).standard_normal((400, 1, 1, 49, 10), np.float32)


@contextmanager
def local_client(folder, **options):
    cluster = distributed.LocalCluster(
        **options,
        protocol="tcp",
        scheduler_port=0,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        worker_dashboard_address=None,
        local_directory=folder,
    )
    with cluster, distributed.Client(cluster, set_as_default=False, timeout=10) as client:
        yield client


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with local_client(tmp_path_factory.mktemp("dask"), n_workers=2) as client:
        client.wait_for_workers(2)
        yield client


@pytest.fixture(scope="module")
def serial():
    method = dspsim.load(KWS).load_method()
    return np.array([method.execute([sample])[0] for sample in SAMPLES])


def test_the_program_goes_to_each_worker_once(client, serial, monkeypatch):
    """It counts what the client sends, which does not depend on where the scheduler puts the tasks."""
    executor, receivers, payloads = client.get_executor(), [], []
    run, submit = client.run, executor.submit

    def counted_run(*arguments, workers, **options):
        receivers.extend(workers)
        return run(*arguments, workers=workers, **options)

    def counted_submit(function, key, path, payload, batch):
        payloads.append(payload)
        return submit(function, key, path, payload, batch)

    monkeypatch.setattr(client, "run", counted_run)
    monkeypatch.setattr(executor, "submit", counted_submit)
    results = dspsim.run_samples(dspsim.load(KWS), SAMPLES, executor=executor)
    assert_same_bits([outputs[0] for outputs in results], serial)
    assert sorted(receivers) == sorted(client.nthreads()) and len(receivers) == 2
    assert set(payloads) == {None}


def test_the_window_follows_workers_that_join_later(tmp_path, serial):
    taken = []

    def samples():
        for sample in SAMPLES[:40]:
            taken.append(sample)
            yield sample

    def wait_until_taken(count):
        deadline = time.monotonic() + 60
        while len(taken) < count and time.monotonic() < deadline:
            time.sleep(0.02)
        assert len(taken) == count

    with ThreadPoolExecutor(1) as caller, local_client(tmp_path, n_workers=0, processes=False) as client:
        # No batch can run before a fourth worker brings this resource, so the samples that were taken show the window.
        executor = client.get_executor(resources={"go": 1})
        results = caller.submit(list, dspsim.run_samples(dspsim.load(KWS), samples(), executor=executor))
        wait_until_taken(2)
        client.cluster.scale(3)
        wait_until_taken(8)
        client.cluster.new_spec["options"]["resources"] = {"go": 1}
        client.cluster.scale(4)
        assert_same_bits([outputs[0] for outputs in results.result(60)], serial[:40])


def test_a_lost_cluster_is_an_error_that_says_so(tmp_path):
    program = dspsim.load(KWS)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        subprocess.Popen([sys.executable, "-c", CLUSTER, tmp_path], **pipes) as cluster,
        distributed.Client(cluster.stdout.readline().strip(), set_as_default=False, timeout=10) as client,
    ):
        executor = client.get_executor()
        results = dspsim.run_samples(program, SAMPLES, executor=executor)
        next(results)
        cluster.kill()
        with pytest.raises(dspsim.Error, match=r"the Dask cluster was lost after [1-9]\d* sample"):
            list(results)
    with pytest.raises(dspsim.Error, match="the Dask cluster was lost after 0 sample"):
        list(dspsim.run_samples(program, SAMPLES, executor=executor))


def test_the_command_takes_an_address(client, serial, tmp_path):
    np.save(tmp_path / "x.npy", SAMPLES)
    address = client.scheduler.address
    assert command("run", KWS, "-i", tmp_path / "x.npy", "-o", tmp_path / "y.npy", "--scheduler", address).status == 0
    assert_same_bits(np.load(tmp_path / "y.npy"), serial)


@needs_posix("getpid")
def test_a_file_of_kernels_goes_to_the_workers(client, tmp_path):
    (tmp_path / "mine.py").write_text(
        "import ctypes\n"
        "library = ctypes.CDLL(None)\n"
        "KERNELS = {'cadence::dequantize_per_tensor.out': lambda *args: args[-1].fill(library.getpid())}"
    )
    np.save(tmp_path / "x.npy", SAMPLES[:8])
    last = {"op": "cadence::dequantize_per_tensor.out", "input": {"dtype": "int8", "data": [0]}, "out": "y"}
    last |= {"scale": 1.0, "zero_point": 0, "quant_min": -128, "quant_max": 127, "dtype": "int8"}
    model = saved(tmp_path / "model.json", document([last], {"x": "float32[1, 1, 49, 10]"}))
    options = ["--kernels", tmp_path / "mine.py", "--scheduler", client.scheduler.address]
    assert command("run", model, "-i", tmp_path / "x.npy", "-o", tmp_path / "y.npy", *options).status == 0
    assert set(np.load(tmp_path / "y.npy").flat) <= set(client.run(os.getpid).values())


@needs_posix("SIGKILL")
def test_losing_a_worker_changes_no_result(client, serial):
    def samples():
        for number, sample in enumerate(SAMPLES):
            if number == 100:
                os.kill(victim, signal.SIGKILL)
            yield sample

    victim = min(client.run(os.getpid).values())
    results = dspsim.run_samples(dspsim.load(KWS), samples(), executor=client.get_executor())
    assert_same_bits([outputs[0] for outputs in results], serial)
    assert victim not in client.run(os.getpid, on_error="ignore").values()


def test_an_address_where_no_scheduler_answers(tmp_path, monkeypatch):
    monkeypatch.setenv("DSPSIM_CONNECT_SECONDS", "1")
    np.save(tmp_path / "x.npy", SAMPLES[:2])
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        outcome = command("run", KWS, "-i", tmp_path / "x.npy", "--scheduler", f"127.0.0.1:{reserved.getsockname()[1]}")
    assert outcome.status == 2 and "cannot reach a Dask scheduler" in outcome.err
