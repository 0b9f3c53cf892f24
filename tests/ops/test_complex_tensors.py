"""Exports with torch.fft.rfft run, and whatever cannot take their complex tensors says so."""

import numpy as np
import pytest

import dspsim
from dspsim.api.program import executable_of
from dspsim.formats.programs.pte_writer import write_pte
from dspsim.program.records import OperatorCall, ProgramSpec
from support import DATA, c_library
from support.bits import assert_same_bits
from support.command_line import command
from support.kernels import fused
from support.recordings import recordings

RECORDINGS = recordings(DATA / "fourier")
PROGRAM = DATA / "fourier" / "fourier.pte"


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("recording", RECORDINGS, ids=str)
def test_gives_the_bits_of_the_portable_kernel(recording, threads):
    """The second run is on ones, whose bins cancel and so show the last bits of the C library's sines."""
    for run in range(2 if c_library.SAME_C_LIBRARY else 1):
        inputs = recording.arrays(run, "input")
        recording.check_outputs(run, recording.load(threads=threads).execute(inputs))


def test_a_trace_holds_the_complex_values():
    signal = np.random.default_rng(0).standard_normal((3, 40)).astype(np.float32)
    (spectrum,) = dspsim.load(PROGRAM).load_method("magnitude").trace([signal])[0].outputs
    assert spectrum.dtype == np.complex64
    np.testing.assert_allclose(spectrum, np.fft.rfft(signal.astype(np.float64)), rtol=2e-7, atol=1e-12)


def test_a_build_may_fuse_the_magnitude():
    inputs = [np.random.default_rng(0).standard_normal((3, 40)).astype(np.float32)]
    first, last = dspsim.load(PROGRAM).load_method("magnitude", "generic+fma").trace(inputs)
    spectrum = first.outputs[0]
    assert_same_bits(last.outputs[0], np.sqrt(fused(spectrum.real, spectrum.real, spectrum.imag**2)))
    assert (last.outputs[0] != np.sqrt(spectrum.real**2 + spectrum.imag**2)).any()


def test_inspect_describes_a_complex_constant(tmp_path):
    spec = executable_of(PROGRAM).method("magnitude")
    values, index = list(spec.values), spec.instructions[0].args[-1]
    values[index] = values[index]._replace(shape=(1, 1), placement=None, data=np.zeros(8, np.uint8))
    constant = spec._replace(values=values, instructions=spec.instructions[1:])
    (tmp_path / "constant.pte").write_bytes(write_pte(ProgramSpec([constant])))
    assert "complex64" in command("inspect", tmp_path / "constant.pte", "--json").out


def test_a_converted_program_keeps_its_complex_tensors(tmp_path):
    assert command("convert", PROGRAM, tmp_path / "copy.pte").status == 0
    for recording in RECORDINGS:
        method = recording.load(dspsim.load(tmp_path / "copy.pte"))
        recording.check_outputs(0, method.execute(recording.arrays(0, "input")))


def test_another_operator_refuses_a_complex_tensor():
    spec = executable_of(PROGRAM).method("magnitude")
    transform, last = spec.instructions
    negating = spec._replace(instructions=[transform, OperatorCall("aten::neg.out", last.args)])
    with pytest.raises(dspsim.Error, match="does not model this operator on complex tensors"):
        dspsim.Program(ProgramSpec([negating])).load_method().execute([np.ones((3, 40), np.float32)])


def test_a_complex_output_is_refused():
    spec = executable_of(PROGRAM).method("magnitude")
    returning = spec._replace(outputs=spec.instructions[0].args[-1:])
    with pytest.raises(dspsim.Error, match="takes or returns a complex tensor"):
        dspsim.Program(ProgramSpec([returning])).load_method()


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"onesided": False}, "onesided must be True"),
        ({"normalization": 3}, "normalization must be"),
        ({"dim": []}, "dim must name"),
        ({"dim": [-1]}, "dim must name"),
        ({"self": np.ones(0, np.float32)}, "dim must name"),
        ({"self": np.ones(4)}, "self must be float32"),
    ],
)
def test_a_transform_that_is_not_modelled_is_refused(changes, cause):
    arguments = {"self": np.ones(4, np.float32), "dim": [0], "normalization": 0, "onesided": True}
    with pytest.raises(dspsim.Error, match=cause):
        dspsim.call("aten::_fft_r2c.out", **arguments | changes)


@pytest.mark.parametrize(
    "words",
    [
        "verify -i x.npy --expected y.npy",
        "verify --trace trace.npz",
        "diff --against hifi4 -i x.npy",
        "reduce --instruction 1 -i x.npy -o reduced",
        "golden -i x.npy -o golden.h",
        "accuracy -i x.npy",
    ],
)
def test_commands_that_compare_results_refuse_it(words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", np.ones((3, 40), np.float32))
    method = PROGRAM, "--method", "magnitude"
    assert command("run", *method, "-i", "x.npy", "-o", "y.npy", "--trace", "trace.npz").status == 0
    name, *options = words.split()
    outcome = command(name, *method, *options)
    assert outcome.status == 2
    assert "is a complex tensor, and dspsim cannot" in outcome.err


def test_it_cannot_become_an_op_sequence(tmp_path):
    assert "is a complex tensor" in command("convert", PROGRAM, tmp_path / "copy.json").err
    assert not list(tmp_path.iterdir())
