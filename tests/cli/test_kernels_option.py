"""--kernels in every command, and users' kernels on worker processes."""

import ctypes
import multiprocessing
import pickle
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest

import dspsim
from dspsim.ops.user.shipping import run_kernel_file
from support import DATA
from support.bits import assert_same_bits
from support.command_line import command
from support.platforms import C_LIBRARY
from support.sequences import refusal

MODEL, PCEN = DATA / "exported" / "custom_operator.pte", "acme::pcen.out"
SAMPLES = np.random.default_rng(0).normal(size=(6, 1, 16)).astype(np.float32)
# It holds a C library, which cannot be pickled, and it prints.
SOURCE = f"""
import ctypes
C = ctypes.CDLL({C_LIBRARY!r})
print("loaded")

def pcen(x, alpha, out):
    print("called")
    out[...] = x * alpha * C.abs(-1)

KERNELS = {{"acme::pcen.out": pcen}}
"""


def program_with(kernel=lambda x, alpha, out: np.multiply(x, alpha, out)):
    return dspsim.load(MODEL, kernels={PCEN: kernel})


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my kernels.py").write_text(SOURCE, encoding="utf-8-sig")
    np.save("x.npy", SAMPLES[0])
    np.save("xs.npy", SAMPLES)
    np.save("ys.npy", expected := np.stack([y for (y,) in dspsim.run_samples(program_with(), SAMPLES)]))
    np.save("y.npy", expected[0])
    return tmp_path


def with_kernels(name, *arguments, model=MODEL):
    return command(name, model, "--kernels", "my kernels.py", "--json", *arguments)


@pytest.mark.parametrize(
    "line",
    [
        "run -i x.npy",
        "run -i xs.npy --samples --jobs 2 -o out.npz",
        "inspect",
        "check -i x.npy",
        "verify -i x.npy --expected y.npy",
        "verify -i xs.npy --samples --jobs 2 --expected ys.npy",
        "diff -i x.npy --against reference",
        "golden -i x.npy -o golden.h",
        "profile --runs 2",
    ],
)
def test_every_command_takes_kernels(line, folder):
    outcome = with_kernels(*line.split())
    assert outcome.status == 0 and outcome.json, outcome
    assert not (folder / "__pycache__").exists()


def test_the_reference_of_accuracy_gets_the_custom_operators_too(folder):
    outcome = with_kernels("accuracy", "-i", "xs.npy", "--reference", MODEL)
    assert outcome.status == 0 and outcome.json["layers"], outcome


def test_reports_say_whose_kernel_it_is(folder):
    described = with_kernels("inspect").json["methods"][0]["instructions"][3]
    assert (described["label"], list(described["arguments"])) == ("user", ["x", "alpha"])
    verdict = command("verify", MODEL, "--kernels", "my kernels.py", "-i", "x.npy", "--expected", "y.npy")
    assert "Computed by your own kernel" in verdict.out


@pytest.mark.parametrize("suffix", [".json", ".pte", ".h"])
def test_converted_and_reduced_programs_run_with_the_same_kernels(suffix, folder):
    assert with_kernels("convert", f"whole{suffix}").status == 0
    assert with_kernels("verify", "-i", "x.npy", "--expected", "y.npy", model=f"whole{suffix}").status == 0
    assert with_kernels("reduce", "-i", "x.npy", "--instruction", 3, "-o", f"case{suffix}").status == 0
    case = dspsim.load(f"case{suffix}", kernels={PCEN: lambda other, names, here: np.multiply(other, names, here)})
    assert_same_bits(case.load_method().execute()[0], program_with().load_method().trace([SAMPLES[0]])[3].outputs[0])


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("def pcen(:", "SyntaxError"),
        ("\nimport absent_module", "my kernels.py, line 2)"),
        ("raise SystemExit(0)", "SystemExit"),
        ("kernels = {}", "must define a dictionary"),
        ("KERNELS = {'acme::pcen.out': 3}", "must be a function"),
        ("KERNELS = {'acme::pcen': print}", "the nearest name is acme::pcen"),
    ],
)
def test_a_bad_file_is_unusable_input(source, words, folder):
    (folder / "my kernels.py").write_text(source)
    outcome = with_kernels("run")
    assert outcome.status == 2 and words in outcome.json["error"]["message"]


def test_a_kernel_that_the_program_does_not_use_is_noted(folder):
    (folder / "more.py").write_text("KERNELS = {'cadence::quantized_relu.out': print}")
    outcome = with_kernels("run", "--kernels", "more.py")
    assert outcome.status == 0 and "no instruction uses the kernel for cadence::quantized_relu.out" in outcome.err
    assert "both have a kernel" in with_kernels("run", "--kernels", (folder / "my kernels.py")).err


def test_no_other_file_is_run_and_none_is_overwritten(folder):
    (folder / "kernels.py").write_text("open('ran', 'w')")
    assert command("run", MODEL).status == command("run", "kernels.py").status == 2
    assert not (folder / "ran").exists()
    assert with_kernels("golden", "-o", "my kernels.py").status == 2


def test_kernels_reach_processes_that_cannot_import_them(folder):
    from_file = dspsim.load(MODEL, kernels=run_kernel_file("my kernels.py"))
    (folder / "my kernels.py").unlink()
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        for program in (from_file, program_with()):
            assert_same_bits([y for (y,) in dspsim.run_samples(program, SAMPLES, executor=pool)], np.load("ys.npy"))
        failing = dspsim.run_samples(program_with(lambda x, alpha, out: 1 // 0), SAMPLES, executor=pool)
        assert "sample 0: method 'forward', instruction 3" in str(refusal(list, failing))


def test_a_kernel_that_cannot_be_pickled_is_named():
    library = ctypes.CDLL(C_LIBRARY)
    assert PCEN in str(refusal(pickle.dumps, program_with(lambda x, alpha, out: library)))
