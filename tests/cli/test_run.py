import subprocess
import sys

import numpy as np
import pytest

import dspsim
from dspsim.api.program import executable_of
from dspsim.formats.device.trace import read_trace
from support import DATA, MODELS, ROOT
from support.bits import assert_same_bits
from support.command_line import command
from support.sequences import ACCUMULATOR, LOOKUP, document, identity, saved

KWS, DEVICE = MODELS / "kws_dscnn.pte", DATA / "device"
RECORDED = np.load(MODELS / "kws_dscnn.npz")
X, Y = RECORDED["forward/0/input/0"], RECORDED["forward/0/output/0"]


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("name", ["x.npy", "wide.npy", "x.npz", "x.bin", "x.csv", MODELS / "kws_dscnn.npz"], ids=str)
def test_every_form_of_input_gives_the_recorded_bits(name):
    np.save("x.npy", X), np.save("wide.npy", X.astype(np.float64)), np.savez("x.npz", features=X), X.tofile("x.bin")
    np.savetxt("x.csv", X[0, 0], delimiter=",")
    outcome = command("run", KWS, "-i", name, "-o", "y.npz")
    assert outcome.status == 0 and "float32[1, 12]" in outcome.out
    assert list(np.load("y.npz")) == ["output0"]
    assert_same_bits(np.load("y.npz")["output0"], Y)


def test_every_form_of_output():
    arguments = ["run", KWS, "-i", MODELS / "kws_dscnn.npz"]
    assert command(*arguments, "-o", "y.npy").status == command(*arguments, "-o", "y.bin", "--threads", 2).status == 0
    assert_same_bits(np.load("y.npy"), Y)
    assert_same_bits(np.fromfile("y.bin", "<f4"), Y.ravel())
    [described] = command(*arguments, "--json").json["outputs"]
    assert (described["dtype"], described["shape"], described["values"]) == ("float32", [1, 12], Y.tolist())


def test_without_inputs_they_are_bundled_or_random():
    bundle = dspsim.load(DEVICE / "mlp.bpte")
    found = command("run", DEVICE / "mlp.bpte", "--json").json
    assert found["inputs"]["origin"] == "bundled"
    assert (
        found["outputs"][0]["values"]
        == bundle.load_method().execute(executable_of(bundle).spec.test_sets[0].inputs)[0].tolist()
    )
    first, again, other = (command("run", DEVICE / "mlp_pte.h", *seed).out for seed in ([], [], ["--seed", 1]))
    assert "random, seed 0" in first and first == again and first.splitlines()[-1] != other.splitlines()[-1]


def test_random_inputs_suit_their_types(tmp_path):
    path = saved(tmp_path / "s.json", identity("float32[4000]", "int8[4000]", "int64[50]", "bfloat16[]", 3))
    assert command("run", path, "-o", "y.npz").status == 0
    real, narrow, wide, half, fixed = np.load("y.npz").values()
    assert abs(real.mean()) < 0.1 and 0.9 < real.std() < 1.1
    assert (narrow.min(), narrow.max(), set(wide), half.dtype, fixed) == (-128, 127, {0, 1}, np.uint16, 3)


def test_external_weights():
    arguments = ["run", DEVICE / "external.pte", "-i", DEVICE / "external.npz", "-o", "y.npy"]
    assert "needs the tensors 'w'" in command(*arguments).err
    assert command(*arguments, "--data", DEVICE / "external.ptd").status == 0
    assert_same_bits(np.load("y.npy"), np.load(DEVICE / "external.npz")["output"])


def test_a_trace_is_of_the_same_single_run(tmp_path):
    np.save("x.npy", np.int32([1, 2]))
    assert (
        command("run", saved(tmp_path / "s.json", ACCUMULATOR), "-i", "x.npy", "--trace", "t", "-o", "y.npy").status
        == 0
    )
    trace = read_trace("t")
    assert [step.operator for step in trace.steps] == ["aten::add.out", "aten::copy_"]
    for found in (trace.inputs[0], trace.steps[0].outputs[0], trace.outputs[0], np.load("y.npy")):
        assert_same_bits(found, np.int32([1, 2]))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["absent.pte"], "cannot read absent.pte"),
        (["empty"], "empty: the file is empty"),
        (["cut.pte"], "truncated"),
        (["x.npy"], "a NumPy array, not a .pte"),
        ([KWS, "--method", "fwd"], "no method 'fwd'; it has 'forward'"),
        ([KWS, "--target", "arm"], "unknown target 'arm'"),
        ([KWS, "--threads", "0"], "threads must be"),
        ([KWS, "--test-set", "0"], "no test set 0"),
        ([KWS, "--frames"], "need -i with a folder"),
        ([KWS, "--bogus"], "--bogus"),
        ([KWS, "-i", "x.npy", "-i", "x.npy"], "1 tensor input(s) (float32[1, 1, 49, 10]), found 2"),
        ([KWS, "-i", "int8.npy"], "expected float32, found int8"),
        ([KWS, "-i", "flat.npy"], "expected shape [1, 1, 49, 10], found [49, 10]"),
        ([KWS, "-i", "batch.npy"], "use --samples"),
        ([KWS, "-i", "empty"], "has 0 bytes, but float32[1, 1, 49, 10] takes 1960"),
        ([KWS, "-i", "x.npy", "-o", "x.npy"], "write to another"),
        ([KWS, "-o", "absent/y.npz"], "cannot write absent/y.npz"),
        ([KWS, "-o", "y.csv"], "not as text"),
        (["lookup.json", "-i", "far.txt"], "instruction 0 (aten::index_select.out)"),
        (["unknown.json"], "'a::b' at instruction 0, 2"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unusable_input_gives_one_message_and_changes_no_file(tmp_path, arguments, words):
    for name, array in {"x": X, "int8": X.astype(np.int8), "flat": X[0, 0], "batch": np.vstack([X, X])}.items():
        np.save(name, array)
    for name, content in {"empty": b"", "cut.pte": KWS.read_bytes()[:999], "far.txt": b"0 4", "y.npz": b"old"}.items():
        (tmp_path / name).write_bytes(content)
    saved(tmp_path / "lookup.json", LOOKUP)
    saved(
        tmp_path / "unknown.json", document([{"op": name, "args": []} for name in ("a::b", "c::d", "a::b")], outputs=[])
    )
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    outcome = command("run", "-o", "y.npz", *arguments, "--json")
    assert outcome.status == 2 and outcome.err.startswith("dspsim: error: ") and words in outcome.err
    assert words in outcome.json["error"]["message"]
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


def test_a_plain_run_imports_nothing_slow():
    script = "import sys; from dspsim.cli import main; main(sys.argv[1:]); print(*sys.modules)"
    arguments = [sys.executable, "-c", script, "run", KWS, "-i", MODELS / "kws_dscnn.input.npy"]
    modules = subprocess.run(arguments, cwd=ROOT, capture_output=True, text=True, check=True).stdout.split()
    slow = {"rich", "flatbuffers", "ml_dtypes", "distributed", "concurrent.futures", "dspsim.sequence", "difflib"}
    assert "dspsim.cli.run" in modules and not slow.intersection(modules)
