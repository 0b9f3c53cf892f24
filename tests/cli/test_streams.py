"""WAV files, frames and carried state. These tests write and read the files without soundfile."""

import os
import struct
import subprocess
import sys
import wave
from pathlib import Path

import numpy as np
import pytest

import dspsim
from dspsim.formats.device.trace import read_trace
from dspsim.formats.tensors.sound_results import ResultSound
from dspsim.formats.tensors.wav import BLOCK
from support import DATA, MODELS
from support.bits import assert_same_bits
from support.command_line import command
from support.platforms import needs_posix, room_for
from support.sequences import document, identity, op, refusal, saved

DENOISER = DATA / "exported" / "denoiser.pte"
STREAM = [DENOISER, "-i", "in.wav", "--frames", "--carry", "1=1"]
NOISE = np.random.default_rng(0).integers(-20000, 20000, BLOCK + 1000).astype(np.int16)  # it ends within a frame
SHORT = NOISE[:1000]
# Returns the sum of all frames so far, as the result and as the state.
SUM = document(
    [op("aten::add.out", "y", self="x", other="total"), op("aten::mul.Scalar_out", "next", self="y", other=1)],
    {"x": "float32[1, 4]", "total": "float32[1, 4]"},
    ["y", "next"],
)


def chunk(kind, content):
    return kind + struct.pack("<I", len(content)) + content + bytes(len(content) % 2)


def wav_bytes(data, bits=16, channels=1, tag=1, rate=16000, extensible=False, before=b"", after=b""):
    width = channels * bits // 8
    fields = struct.pack("<HHIIHH", 0xFFFE if extensible else tag, channels, rate, rate * width, width, bits)
    if extensible:
        fields += struct.pack("<HHII", 22, bits, 0, tag) + bytes.fromhex("00001000800000aa00389b71")
    return chunk(b"RIFF", b"WAVE" + chunk(b"fmt ", fields) + before + chunk(b"data", data) + after)


def write(path, samples, rate=16000):
    with wave.open(str(path), "wb") as file:
        file.setparams((samples.size // len(samples), 2, rate, 0, "NONE", ""))
        file.writeframes(samples.astype("<i2").tobytes())


def read(path):
    with wave.open(str(path)) as file:
        samples = np.frombuffer(file.readframes(file.getnframes()), "<i2")
        return samples if file.getnchannels() == 1 else samples.reshape(-1, file.getnchannels())


def model(*types):
    return saved(Path("m.json"), identity(*types))


def denoised(samples):
    """Both outputs of each frame, by a plain loop."""
    method, state, results = dspsim.load(DENOISER).load_method(), np.zeros((1, 24), np.float32), []
    for frame in np.pad(samples / np.float32(32768), (0, -len(samples) % 160)).reshape(-1, 1, 160):
        sound, state = method.execute([frame, state])
        results.append((sound, state))
    return [np.stack(column) for column in zip(*results, strict=True)]


def denoised_sound(samples):
    return np.int16(np.rint(denoised(samples)[0].ravel()[: len(samples)] * 32768))


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("in.wav", SHORT)
    saved(Path("sum.json"), SUM)


def test_a_denoiser_gives_what_a_loop_gives():
    write("in.wav", NOISE)
    assert command("run", *STREAM, "-o", "out.wav")[::2] == (0, "")
    assert_same_bits(read("out.wav"), denoised_sound(NOISE))
    assert command("run", *STREAM, "-o", "out.npz").status == 0
    assert_same_bits(np.load("out.npz")["output1"], denoised(NOISE)[1])


@pytest.mark.parametrize(
    "form", [{}, {"extensible": True}, {"before": chunk(b"LIST", b"INFOodd"), "after": chunk(b"id3 ", b"x")}]
)
@pytest.mark.parametrize(
    ("data", "bits", "tag", "values"),
    [
        (bytes([0, 128, 129, 255, 64]), 8, 1, [-1, 0, 2**-7, 1 - 2**-7, -0.5]),
        (np.int16([-32768, 0, 1, 32767, -16384]).tobytes(), 16, 1, [-1, 0, 2**-15, 1 - 2**-15, -0.5]),
        (bytes.fromhex("000080 000000 010000 ffff7f 0000c0"), 24, 1, [-1, 0, 2**-23, 1 - 2**-23, -0.5]),
        (np.int32([-(2**31), 0, 1, 2**31 - 128, -(2**30)]).tobytes(), 32, 1, [-1, 0, 2**-31, 1 - 2**-24, -0.5]),
        (np.float32([-3, -0.0, 1e-40, np.inf, 0.1]).tobytes(), 32, 3, [-3, -0.0, 1e-40, np.inf, 0.1]),
        (np.float64([-3, 0, 2**-40, 1, 0.5]).tobytes(), 64, 3, [-3, 0, 2**-40, 1, 0.5]),
    ],
    ids=["8", "16", "24", "32", "float", "double"],
)
def test_each_sample_format_is_scaled_and_comes_back(data, bits, tag, values, form):
    Path("in.wav").write_bytes(wav_bytes(data, bits, tag=tag, rate=22050, **form))
    arguments = [model("float32[1, 3]"), "-i", "in.wav", "--frames"]
    assert command("run", *arguments, "-o", "out.npy").status == command("run", *arguments, "-o", "out.wav").status == 0
    assert_same_bits(np.load("out.npy").ravel(), np.float32([*values, 0]))
    written = Path("out.wav").read_bytes()
    assert struct.unpack_from("<HHI6xH", written, 20) == (tag, 1, 22050, bits)
    assert written.endswith(chunk(b"data", data))
    assert command("verify", *arguments, "--expected", "out.wav").status == 0


@pytest.mark.parametrize(("declared", "axes"), [("int16[1, 2, 5]", (0, 2, 1)), ("int16[1, 5, 2]", (0, 1, 2))])
def test_stereo_goes_along_the_shorter_axis(declared, axes):
    write("in.wav", stereo := SHORT.reshape(-1, 2))
    for output in ("out.npy", "out.wav"):
        assert command("run", model(declared), "-i", "in.wav", "--frames", "-o", output).status == 0
    assert_same_bits(np.load("out.npy")[:, 0], stereo.reshape(-1, 5, 2).transpose(axes))
    assert_same_bits(read("out.wav"), stereo)


@pytest.mark.parametrize(("hop", "count"), [(40, 433), (100, 174), (1000, 18), (BLOCK + 500, 2)])
def test_frames_start_a_hop_apart_until_one_reaches_the_end(hop, count):
    write("in.wav", NOISE[:17377])
    assert command("run", model("int16[100]"), "-i", "in.wav", "--frames", "--hop", hop, "-o", "out.npy").status == 0
    padded = np.pad(NOISE[:17377], (0, 100))
    assert_same_bits(np.load("out.npy"), np.stack([padded[n * hop :][:100] for n in range(count)]))


def test_an_output_of_one_hop_covers_the_whole_input():
    steps = [op("aten::slice_copy.Tensor_out", "y", self="x", dim=0, start=0, end=30)]
    saved(Path("m.json"), document(steps, {"x": "float32[100]"}))
    assert command("run", "m.json", "-i", "in.wav", "--frames", "--hop", 30, "-o", "out.wav").status == 0
    assert_same_bits(read("out.wav"), SHORT)


def test_overlapping_outputs_are_added():
    write("in.wav", quiet := NOISE // 4)
    outcome = command("run", model("float32[100]"), "-i", "in.wav", "--frames", "--hop", 40, "-o", "out.wav")
    covering = np.zeros(len(quiet), np.int16)
    for start in range(0, len(quiet) - 60, 40):
        covering[start : start + 100] += 1
    assert_same_bits(read("out.wav"), quiet * covering)
    assert "were added" in outcome.err


def test_output_is_rounded_to_even_and_clipped_with_a_note():
    write("in.wav", np.int16([1, 3, -1, 30000, -30000]))
    saved(Path("m.json"), document([op("aten::mul.Scalar_out", "y", self="x", other=1.5)], {"x": "float32[8]"}))
    outcome = command("run", "m.json", "-i", "in.wav", "-o", "out.wav")
    assert (
        read("out.wav").tolist() == [2, 4, -2, 32767, -32768] and "2 sample(s) of out.wav were clipped" in outcome.err
    )


@needs_posix("/dev/stdin")
def test_a_pipe_of_unknown_length_is_read():
    content = bytearray(wav_bytes(SHORT.tobytes()))
    content[4:8] = content[40:44] = b"\xff\xff\xff\xff"
    arguments = ["-m", "dspsim", "run", model("int16[64]"), "-i", "/dev/stdin", "-o", "out.wav"]
    subprocess.run([sys.executable, *arguments], input=content, check=True, capture_output=True)
    assert_same_bits(read("out.wav"), SHORT)


def test_a_folder_of_clips_is_a_data_set():
    os.mkdir("clips")
    write("clips/s10.wav", SHORT[:3]), write("clips/s2.WAV", SHORT[:4]), Path("clips/labels.txt").write_text("1\n2\n")
    arguments = [model("float32[1, 4]"), "-i", "clips"]
    assert "padded with zeros" in command("run", *arguments, "-o", "out.npz", "--jobs", 2).out
    assert_same_bits(np.load("out.npz")["output0"][:, 0], np.float32([SHORT[:4], [*SHORT[:3], 0]]) / 32768)
    for more in (["verify", "--expected", "out.npz"], ["diff", "--against", "hifi4"], ["check"]):
        found = command(*more, *arguments, "--json").json
        assert (found["ok"], found["finished"]) == (True, 2)


def test_sound_beside_its_features_is_left_alone():
    os.mkdir("set")
    write("set/a.wav", SHORT), np.save("set/a.npy", np.float32([1, 2]))
    assert command("run", model("float32[2]"), "-i", "set", "-o", "out.npy").status == 0
    assert np.load("out.npy").tolist() == [[1, 2]]


def test_a_short_clip_gives_a_dynamic_input_its_length():
    dynamic = {"dtype": "int16", "shape": [1, 2000], "dynamism": "bounded"}
    assert command("run", model(dynamic), "-i", "in.wav", "-o", "out.npy").status == 0
    assert_same_bits(np.load("out.npy"), SHORT[None])


def test_each_recording_of_a_folder_starts_afresh():
    os.mkdir("noisy")
    write("noisy/a.wav", SHORT[:500]), write("noisy/b.wav", SHORT[500:])
    arguments = [DENOISER, "-i", "noisy", "--frames", "--carry", "1=1"]
    assert command("run", *arguments, "-o", "clean").status == command("run", *arguments, "-o", "all.npz").status == 0
    assert_same_bits(read("clean/b.wav"), expected := denoised_sound(SHORT[500:]))
    assert np.load("all.npz")["samples"].tolist() == ["a.wav"] * 4 + ["b.wav"] * 4
    assert [command("verify", *arguments, "--expected", name).status for name in ("clean", "all.npz")] == [0, 0]
    expected[170] += 1
    write("clean/b.wav", expected)
    assert (
        "first that differs is frame 5 (b.wav at 0.010 s)" in command("verify", *arguments, "--expected", "clean").out
    )
    assert "cannot hold 2 recordings" in command("run", *arguments, "-o", "all.wav").err


def test_recordings_give_arrays_if_the_output_is_no_sound():
    os.mkdir("set")
    write("set/a.wav", SHORT[:8]), write("set/b.wav", SHORT[8:13])
    steps = [op("aten::slice_copy.Tensor_out", "y", self="x", dim=0, start=0, end=1)]
    arguments = [saved(Path("m.json"), document(steps, {"x": "int16[4]"})), "-i", "set", "--frames"]
    assert command("run", *arguments, "-o", "out").status == 0
    assert_same_bits(np.load("out/b.npz")["output0"], SHORT[[8, 12], None])
    assert command("verify", *arguments, "--expected", "out").status == 0


def test_two_recordings_keep_in_step():
    write("far.wav", -SHORT // 2)
    arguments = ["run", "sum.json", "-i", "in.wav", "-i", "far.wav", "--frames", "-o", "out.wav"]
    assert command(*arguments)[::2] == (0, "")
    assert_same_bits(read("out.wav"), SHORT + -SHORT // 2)
    write("far.wav", SHORT, rate=8000)
    assert "do not advance in step" in command(*arguments).err
    write("far.wav", SHORT[:2])
    assert "250 in in.wav, 1 in far.wav" in command(*arguments).err


@pytest.mark.parametrize(
    ("more", "start"), [("--carry 1=1", 0), ("--carry next=total", 0), ("--carry 0=1 -i h.npy", 5)]
)
def test_state_is_carried_from_zeros_or_from_a_file(more, start):
    np.save("x.npy", frames := np.arange(12, dtype=np.float32).reshape(3, 1, 4)), np.save("h.npy", np.full((1, 4), 5.0))
    assert command("run", "sum.json", "-i", "x.npy", "--frames", *more.split(), "-o", "out.npz")[::2] == (0, "")
    assert_same_bits(np.load("out.npz")["output0"], frames.cumsum(0) + start)


def test_python_carries_too():
    program, frames = dspsim.load("sum.json"), np.ones((3, 1, 4), np.float32)
    assert [y[0, 0] for y, _ in dspsim.run_samples(program, frames, frames=True, carry={1: 1})] == [1, 2, 3]
    assert "only between frames" in str(refusal(dspsim.run_samples, program, frames, carry={1: 1}))
    assert "must map" in str(refusal(dspsim.run_samples, program, frames, frames=True, carry="1=1"))


def test_accuracy_takes_a_folder_of_clips():
    os.mkdir("clips")
    write("clips/a.wav", np.int16([1, 9, 2])), write("clips/b.wav", np.int16([-1, -2])), np.save("labels.npy", [1, 0])
    found = command("accuracy", model("float32[1, 3]"), "-i", "clips", "--labels", "labels.npy", "--json").json
    assert found["top1"] == 0.5 and any("padded with zeros" in note for note in found["notes"])


def test_in_accuracy_each_side_carries_its_own_state():
    os.mkdir("set")
    write("set/a.wav", np.int16([5, 0, 0, 0, 0, 1, 0, 0])), write("set/b.wav", np.int16([0, 0, 1, 0]))
    np.save("labels.npy", [0, 0, 2])
    forgetful = [SUM["instructions"][0], SUM["instructions"][1] | {"other": 0}]
    saved(Path("other.json"), SUM | {"instructions": forgetful})
    options = ["--frames", "--carry", "1=1", "--labels", "labels.npy", "--reference", "other.json", "--json"]
    found = command("accuracy", "sum.json", "-i", "set", *options).json
    assert (found["top1"], found["reference_top1"]) == (1, 2 / 3)
    assert dspsim.accuracy("sum.json", "set", labels="labels.npy", frames=True, carry={1: 1}).to_dict()["top1"] == 1


def test_buffers_start_afresh_in_each_recording():
    os.mkdir("set")
    write("set/a.wav", np.int16([30000, 0, 0, 0])), write("set/b.wav", np.int16([0, 400, 0, 0]))
    np.save("labels.npy", [0, 1])
    arguments = [MODELS / "sequences" / "running_average.json", "-i", "set", "--frames"]
    assert command("run", *arguments, "-o", "out").status == 0
    assert read("out/b.wav").tolist() == [24576, 24676, 24576, 24576]
    assert command("verify", *arguments, "--expected", "out").status == 0
    assert command("accuracy", *arguments, "--labels", "labels.npy", "--json").json["top1"] == 1


def test_check_sees_carried_state():
    quantize = {"scale": 1.0, "zero_point": 0, "quant_min": -128, "quant_max": 127, "dtype": "int8"}
    steps = [*SUM["instructions"], op("cadence::quantize_per_tensor.out", "q", input="y", **quantize)]
    saved(Path("m.json"), SUM | {"instructions": steps, "outputs": ["q", "next"]})
    np.save("x.npy", np.full((6, 1, 4), 50, np.float32)), np.save("h.npy", np.zeros((1, 4)))
    arguments = ["check", "m.json", "-i", "x.npy", "--frames", "--strict"]
    assert (command(*arguments, "-i", "h.npy").status, command(*arguments, "--carry", "1=1").status) == (0, 1)


@pytest.mark.parametrize(
    ("state", "warns"), [(np.zeros((1, 24)), True), (np.zeros((7, 1, 24)), True), (np.eye(7, 24)[:, None], False)]
)
def test_state_that_never_changes_is_warned_of(state, warns):
    np.save("h.npy", state)
    outcome = command("run", DENOISER, "-i", "in.wav", "-i", "h.npy", "--frames", "--json")
    assert (outcome.status, "--carry 1=1" in outcome.err, "input_warnings" in outcome.json) == (0, warns, warns)


def test_a_fixed_gain_is_not_taken_for_state():
    saved(Path("m.json"), SUM | {"outputs": ["y"]}), np.save("h.npy", np.zeros((1, 4))), write("silence.wav", SHORT * 0)
    for sound in ("in.wav", "silence.wav"):
        assert command("run", "m.json", "-i", sound, "-i", "h.npy", "--frames")[::2] == (0, "")


def test_verify_gives_the_first_frame_that_differs():
    sound, state = denoised(SHORT)
    np.savez("good.npz", sound, state)
    assert command("verify", *STREAM, "--expected", "good.npz", "--json").json["first_frame"] is None
    state[3, 0, 5] += 1
    sound[5, 0, 5] += 1
    np.savez("both.npz", sound, state), np.save("sound.npy", sound)
    for expected, frames in [("both.npz", [3, 5]), ("sound.npy", [5])]:
        outcome = command("verify", *STREAM, "--expected", expected, "--json")
        assert (outcome.status, outcome.json["first_frame"], outcome.json["mismatching_samples"]) == (
            1,
            frames[0],
            frames,
        )


def test_a_wav_is_compared_to_its_last_sample():
    write("board.wav", expected := denoised_sound(SHORT))
    assert "in every 16-bit sample of the WAV file" in command("verify", *STREAM, "--expected", "board.wav").out
    expected[-1] += 1
    write("board.wav", expected)
    assert command("verify", *STREAM, "--expected", "board.wav", "--json").json["mismatching_samples"] == [6]
    write("board.wav", expected[:-1])
    assert "board.wav has 999 samples" in command("verify", *STREAM, "--expected", "board.wav").err


def test_a_difference_too_fine_for_the_output_does_not_pass():
    for name, value in [("in.wav", 2**30), ("board.wav", 2**30 + 1)]:
        Path(name).write_bytes(wav_bytes(np.int32([value, 0]).tobytes(), 32))
    outcome = command("verify", model("float32[2]"), "-i", "in.wav", "--frames", "--expected", "board.wav")
    assert outcome.status == 2 and "differs by less than" in outcome.err


def test_diff_gives_the_first_frame_that_differs():
    quantize = {"scale": 1.0, "zero_point": 0, "quant_min": -128, "quant_max": 127, "dtype": "int8"}
    steps = [*SUM["instructions"], op("cadence::quantize_per_tensor.out", "q", input="y", **quantize)]
    saved(Path("m.json"), SUM | {"instructions": steps, "outputs": ["q", "next"]})
    write("in.wav", np.full(4 * 21, 4096))  # of the sums of eighths, 0.5 and 2.5 are ties that the two round apart
    found = command("diff", "m.json", *STREAM[1:], "--against", "reference", "--json").json
    assert (found["first_frame"], found["mismatching_samples"]) == (3, [3, 19])


def test_a_traced_frame_has_its_carried_state():
    assert command("run", *STREAM, "--trace", "t", "--trace-frame", 4, "-o", "out.wav").status == 0
    sound, state = denoised(SHORT)
    assert_same_bits(read_trace("t").inputs[1], state[3])
    assert_same_bits(read_trace("t").outputs[0], sound[4])
    assert_same_bits(read("out.wav"), denoised_sound(SHORT))
    assert command("verify", DENOISER, "--trace", "t").status == 0


def test_a_traced_frame_is_verified_from_its_buffers():
    average = MODELS / "sequences" / "running_average.json"
    assert command("run", average, "-i", "in.wav", "--frames", "--trace", "t", "--trace-frame", 9).status == 0
    outcome = command("verify", average, "--trace", "t")
    assert outcome.status == 0 and "This is frame 9" in outcome.out
    assert command("reduce", average, "--trace", "t", "--instruction", 1, "-o", "r.json").status == 0
    Path("other.json").write_text(average.read_text().replace('"outputs"', '"arenas": [4096], "outputs"'))
    assert "has other arenas" in command("verify", "other.json", "--trace", "t").err


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (wav_bytes(bytes(40), channels=2), "has 2 channel(s), but float32[1, 160] has 1"),
        (wav_bytes(b""), "holds no sound"),
        (wav_bytes(bytes(40), before=chunk(b"LIST", b"INFOodd"))[:-3], "truncated: it has 37 of the 40 bytes"),
        (wav_bytes(bytes(40))[:30], "truncated or damaged"),
        (wav_bytes(bytes(40), bits=8, tag=7), "compressed"),
        (b"", "is empty"),
        (bytes(640), "lacks the header"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_wav_names_the_cause(content, words):
    Path("in.wav").write_bytes(content)
    outcome = command("run", *STREAM, "-o", "out.wav")
    assert outcome.status == 2 and words in outcome.err and sorted(os.listdir()) == ["in.wav", "sum.json"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("--frames --carry 0=1", "output 0 is float32[1, 160], and input 1 is float32[1, 24]"),
        ("--frames --carry 2=1", "the method has 2 output(s)"),
        ("--frames --carry 1=1 --carry 1=1", "already carried"),
        ("--frames --carry 1:1", "must be OUTPUT=INPUT"),
        ("--carry 1=1", "use --frames"),
        ("--frames", "add --carry 1=1"),
        ("-i h.npy", "has 1000 samples, but float32[1, 160] takes 160; --frames"),
        ("-i h.npy --hop 80", "--hop needs --frames"),
        ("--frames --carry 1=1 --hop 0", "1 or more"),
        ("--frames --carry 1=1 --hop 200 -o out.wav", "not 200 samples of sound"),
        ("--frames --carry 1=1 -o in.wav", "one of the files to read"),
        ("--frames --carry 1=1 --trace t", "choose one with --trace-frame"),
        ("--frames --carry 1=1 --trace t --trace-frame 7", "frames 0 to 6"),
        ("--frames --carry 1=1 --trace-frame 1", "needs --trace"),
    ],
)
def test_bad_options_name_the_cause(arguments, words):
    np.save("h.npy", np.zeros((1, 24)))
    outcome = command("run", DENOISER, "-i", "in.wav", *arguments.split())
    assert outcome.status == 2 and words in outcome.err and sorted(os.listdir()) == ["h.npy", "in.wav", "sum.json"]


@pytest.mark.parametrize(
    ("declared", "arguments", "words"),
    [
        ("float32[1, 2, 160]", "-i in.wav --frames", "has 1 channel(s), but float32[1, 2, 160] has 2"),
        ("float32[1, 49, 10]", "-i in.wav --frames", "features such as MFCCs"),
        ("float32[3, 8, 8]", "-i in.wav --frames", "is sound, which does not fit"),
        ("int8[160]", "-i in.wav --frames", "would be a guess"),
        ("float32[500]", "-i in.pcm", "in.pcm is raw sound"),
        ("float32[100]", "-i in.pcm --frames", "in.pcm is raw sound"),
        ("int16[100]", "-i in.pcm --frames --hop 5", "--hop cuts WAV files"),
        ("int16[100]", "-i in.pcm -o out.wav", "-i must be one WAV file"),
        ("int16[100]", "-o out.wav", "-i must be one WAV file"),
    ],
)
def test_sound_is_not_made_to_fit(declared, arguments, words):
    SHORT.tofile("in.pcm")
    outcome = command("run", model(declared), *arguments.split())
    assert outcome.status == 2 and words in outcome.err


def test_without_soundfile_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "soundfile", None)
    assert "pip install 'dspsim-executorch[audio]'" in command("run", *STREAM).err


def test_ctrl_c_keeps_the_finished_frames(monkeypatch):
    add = ResultSound.add

    def interrupted(self, number, outputs):
        if number == 3:
            raise KeyboardInterrupt
        add(self, number, outputs)

    monkeypatch.setattr(ResultSound, "add", interrupted)
    assert command("run", *STREAM, "-o", "out.wav").status == 130
    assert_same_bits(read("out.wav"), denoised_sound(SHORT)[:480])


@pytest.mark.parametrize("length", [BLOCK // 2, len(NOISE)])
def test_a_full_disk_leaves_the_old_file(length):
    write("in.wav", NOISE[:length]), Path("out.wav").write_text("old")
    with room_for(4096):
        outcome = command("run", *STREAM, "-o", "out.wav")
    assert (outcome.status, outcome.out) == (2, "") and "cannot write out.wav" in outcome.err
    assert Path("out.wav").read_text() == "old" and sorted(os.listdir()) == ["in.wav", "out.wav", "sum.json"]
