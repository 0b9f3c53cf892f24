"""A real cluster of two worker processes, on loopback."""

import os
import signal
import socket

import numpy as np
import pytest

import dspsim
from support import MODELS
from support.bits import assert_same_bits
from support.command_line import command

distributed = pytest.importorskip("distributed")
KWS = MODELS / "kws_dscnn.pte"
SAMPLES = np.random.default_rng(0).standard_normal((400, 1, 1, 49, 10), np.float32)


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    cluster = distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        worker_dashboard_address=None,
        local_directory=tmp_path_factory.mktemp("dask"),
    )
    with cluster, distributed.Client(cluster, set_as_default=False) as client:
        yield client


@pytest.fixture(scope="module")
def serial():
    method = dspsim.load(KWS).load_method()
    return np.array([method.execute([sample])[0] for sample in SAMPLES])


def test_the_program_goes_to_each_worker_once(client, serial):
    results = dspsim.run_samples(dspsim.load(KWS), SAMPLES, executor=client.get_executor())
    assert_same_bits([outputs[0] for outputs in results], serial)
    received = client.run(
        lambda dask_worker: [key for entry in dask_worker.transfer_incoming_log for key in entry["keys"]]
    )
    assert sorted(map(len, received.values())) == [0, 1]  # one worker makes it, and the other fetches it


def test_the_command_takes_an_address(client, serial, tmp_path):
    np.save(tmp_path / "x.npy", SAMPLES)
    address = client.scheduler.address
    assert command("run", KWS, "-i", tmp_path / "x.npy", "-o", tmp_path / "y.npy", "--scheduler", address).status == 0
    assert_same_bits(np.load(tmp_path / "y.npy"), serial)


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
