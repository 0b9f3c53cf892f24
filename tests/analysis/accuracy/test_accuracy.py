"""On real exports, each of which was given one weak spot by tests/data/accuracy/export.py."""

import hashlib
import json
import pickle
import tracemalloc
from functools import cache

import numpy as np
import pytest

import dspsim
from dspsim.analysis.accuracy.layouts import alignments
from dspsim.analysis.accuracy.outputs import ClassCounts
from dspsim.api.program import executable_of
from support import DATA, MODELS
from support.command_line import command

FOLDER = DATA / "accuracy"
SAMPLES, LABELS = np.load(FOLDER / "samples.npz")["x"], np.load(FOLDER / "labels.npy")


def path(name):
    return FOLDER / f"{name}.pte"


@cache
def report(name, reference):
    return dspsim.accuracy(path(name), SAMPLES, labels=LABELS, reference=path(reference))


def pairs(found):
    return {layer.instruction: layer.paired_with and int(layer.paired_with.split()[1]) for layer in found.layers}


def traced(name):
    method = dspsim.load(path(name)).load_method()
    runs = [{step.instruction: step.outputs[0] for step in method.trace([x])} for x in SAMPLES]
    return {at: np.float64([run[at] for run in runs]) for at in runs[0]}


@pytest.mark.parametrize(
    ("name", "reference", "worst", "cause"),
    [
        ("spotter_weights", "spotter_weights.float", 13, "coarse-weights"),
        ("attender_offset", "attender_offset.float", 1, "coarse-activations"),
        ("perceptron_quiet", "perceptron.float", 0, "clipping"),
        ("perceptron_loud", "perceptron.float", 0, "unused-range"),
        ("perceptron_bias", "perceptron.float", 5, "lost-bias"),
        ("perceptron_bias", "perceptron", 5, "lost-bias"),
        ("spotter", "spotter.float", None, None),
        ("spotter_fused", "spotter.float", None, None),
        ("spotter", "spotter_fused", None, None),
        ("perceptron", "perceptron.float", None, None),
        ("attender", "attender.float", None, None),
    ],
)
def test_the_weak_spot_is_blamed_and_nothing_else(name, reference, worst, cause):
    document = report(name, reference).to_dict()
    assert (document["worst"], document["cause"], document["close"]) == (worst, cause, worst is None)


def perceptron_with(instruction, weight=np.asarray, bias=np.asarray, start=None):
    """The float perceptron, with other parameters in one layer."""
    data = start or path("perceptron.float").read_bytes()
    spec = executable_of(data).spec.methods[0]
    for index, change in zip(spec.instructions[instruction].args[1:3], (weight, bias), strict=True):
        tensor = spec.values[index]
        data = data.replace(tensor.data.tobytes(), np.float32(change(tensor.logical(tensor.data))).tobytes())
    return data


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"bias": lambda bias: bias + np.linspace(-4, 4, 6)}, "offset"),
        ({"weight": lambda weight: 2 * weight, "bias": lambda bias: 2 * bias}, "gain"),
        ({"weight": np.fliplr}, "unknown"),
    ],
)
def test_a_layer_with_other_parameters(changes, cause):
    found = dspsim.accuracy(path("perceptron"), SAMPLES, reference=perceptron_with(4, **changes))
    assert (found.worst, found.blame.cause) == (5, cause)


def test_a_gain_that_a_fitted_scale_hides_is_a_suspect_of_the_later_offset():
    reference = perceptron_with(0, lambda weight: 2 * weight, lambda bias: 2 * bias)
    document = dspsim.accuracy(path("perceptron"), SAMPLES, reference=reference).to_dict()
    assert 1 in document["suspects"] and "may arise earlier" in document["summary"]


def test_the_report_says_which_scales_were_estimated():
    assert "stores no output scale for instruction" in str(report("perceptron", "perceptron.float"))


def test_pairs_hold_across_layouts_and_fusions():
    """The float export is: convolution, relu, convolution, tanh, add, convolution, relu, linear."""
    plain, fused = pairs(report("spotter", "spotter.float")), pairs(report("spotter_fused", "spotter.float"))
    assert plain == {0: 0, 3: 0, 4: 1, 6: 2, 8: 3, 10: 4, 11: 4, 13: 5, 15: 6, 16: 7}
    assert fused == {0: 0, 3: 1, 5: 2, 7: 3, 8: 3, 9: 4, 11: 6, 13: 7}


def test_what_has_no_counterpart_stays_unpaired():
    assert [at for at, other in pairs(report("spotter", "spotter_fused")).items() if other is None] == [3, 13]
    unrelated = report("attender", "spotter.float")
    assert [at for at, other in pairs(unrelated).items() if other is not None] == [0]
    assert unrelated.worst is None and unrelated.close is False


def test_the_figures_are_those_of_two_traces():
    found, ours, theirs = report("spotter", "spotter.float"), traced("spotter"), traced("spotter.float")
    scores, reference = ours[17][:, 0], theirs[7][:, 0]
    assert found.top1 == np.mean(scores.argmax(axis=1) == LABELS)
    assert found.reference_top1 == np.mean(reference.argmax(axis=1) == LABELS)
    assert found.agreement == np.mean(scores.argmax(axis=1) == reference.argmax(axis=1))
    assert found.outputs[0].sqnr == pytest.approx(
        10 * np.log10(np.sum(reference**2) / np.sum((scores - reference) ** 2))
    )
    assert found.outputs[0].largest == abs(scores - reference).max()

    layer = next(layer for layer in found.layers if layer.instruction == 6)
    reference = theirs[2].swapaxes(2, 3).reshape(-1, 12)
    noise = np.mean((ours[7].reshape(-1, 12) - reference) ** 2, axis=0)  # instruction 7 dequantizes it
    assert layer.sqnr == pytest.approx(10 * np.log10(np.mean(reference**2) / noise.mean()), abs=0.01)
    assert layer.channel_sqnr == pytest.approx(10 * np.log10(reference.var(axis=0) / noise), abs=0.01)
    alone = next(layer for layer in dspsim.accuracy(path("spotter"), SAMPLES).layers if layer.instruction == 6)
    for each in (layer, alone):
        assert each.saturation == pytest.approx(np.mean((ours[6] == 127) | (ours[6] == -128)))
        assert each.range_used == (np.ptp(ours[6]) + 1) / 256


def test_figures_that_rest_on_unsure_bits_say_so():
    program = MODELS / "person_detector_per_channel.pte"
    samples = [np.load(MODELS / "person_detector_per_channel.input.npy")]
    notes = " ".join(dspsim.accuracy(program, samples, target="hifi4").to_dict()["notes"])
    assert "[hifi-per-channel-unknown]" in notes and "never checked on a device" in notes
    assert dspsim.accuracy(path("perceptron"), SAMPLES[:1]).notes == []


def test_a_program_equals_itself():
    found = report("attender", "attender")
    assert {layer.sqnr for layer in found.layers} == {np.inf} and "Output 0: equal" in str(found)


@pytest.mark.parametrize("count", [1, 3])
def test_a_few_samples_blame_no_healthy_layer(count):
    for name in ("spotter", "perceptron", "attender"):
        assert dspsim.accuracy(path(name), SAMPLES[:count], reference=path(f"{name}.float")).worst is None


def test_ties_go_to_the_first_class_and_a_nan_is_wrong():
    counts = ClassCounts()
    scores = np.float64([[1] * 7, [1] * 7, [1] * 7, [9, np.nan, 0, 0, 0, 0, 0]])
    counts.add(scores, np.int64([[0], [4], [5], [0]]))
    assert (counts.rows, counts.top1, counts.top5) == (4, 1, 2)


@pytest.mark.parametrize(
    ("shape", "arrange"),
    [
        ((1, 3, 4, 5), lambda x: x.transpose(0, 2, 3, 1)),
        ((1, 3, 4, 5), lambda x: x.transpose(0, 2, 3, 1).reshape(20, 3)),
        ((1, 3, 4, 5), lambda x: x.transpose(0, 2, 3, 1).reshape(1, 60)),
        ((3, 20), lambda x: x.reshape(3, 4, 5).transpose(1, 2, 0)),
    ],
)
def test_one_alignment_undoes_a_layout(shape, arrange):
    theirs = np.arange(60).reshape(shape)
    ours = arrange(theirs)
    (right,) = [
        a for a in alignments(ours.shape, shape) if np.array_equal(a.rearranged(theirs[None], ours.shape)[0], ours)
    ]
    assert right.their_positions(ours.shape, shape, np.arange(60)).tolist() == ours.ravel().tolist()


def program_of(shape, *instructions):
    return json.dumps(
        {"version": 1, "inputs": {"x": f"float32{list(shape)}"}, "instructions": instructions, "outputs": ["y"]}
    ).encode()


@pytest.mark.parametrize(("frames", "errors"), [(False, [0.75] * 3), (True, [0.75, 0.75**2, 0.75**3])])
def test_state_carries_over_only_between_frames(frames, errors):
    program, samples = MODELS / "sequences" / "running_average.json", np.zeros((3, 4), np.float32)
    reference = program_of([4], {"op": "aten::relu.out", "self": "x", "out": "y"})
    found = dspsim.accuracy(program, samples, reference=reference, frames=frames)
    assert found.outputs[0].rms == pytest.approx(np.sqrt(np.mean(np.square(errors))))


def test_a_step_of_a_decomposed_operator_is_not_taken_for_its_result():
    sigmoid = {"op": "aten::sigmoid.out", "self": "x", "out": "s"}
    ours = program_of([1, 4, 16], sigmoid, {"op": "aten::mul.Scalar_out", "self": "s", "other": 2, "out": "y"})
    half = {"op": "aten::mul.Scalar_out", "self": "x", "other": 0.5, "out": "h"}
    tanh = {"op": "aten::tanh.out", "self": "h", "out": "t"}
    theirs = program_of([1, 4, 16], half, tanh, {"op": "aten::add.Scalar_out", "self": "t", "other": 1, "out": "y"})
    assert pairs(dspsim.accuracy(ours, SAMPLES, reference=theirs)) == {0: None, 1: 2}


def test_memory_does_not_grow_with_the_samples():
    def peak(count):
        tracemalloc.start()
        dspsim.accuracy(
            path("perceptron"), (SAMPLES[n % 200] for n in range(count)), reference=path("perceptron.float")
        )
        _, highest = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return highest

    peak(1)
    assert peak(3000) < 1.1 * peak(300)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"labels": LABELS[:-1]}, "there are 200 samples, but labels for 199"),
        ({"labels": LABELS[:-1], "samples": iter(SAMPLES)}, "labels for 199 samples, but more samples"),
        ({"labels": LABELS, "samples": iter(SAMPLES[:9])}, "there are 9 samples, but labels for 200"),
        ({"labels": LABELS + 1}, "there is a label 6, but output 0 has 6 classes"),
        ({"labels": LABELS / 2}, "must be whole class numbers"),
        ({"labels": ["yes"] * 200}, "must be whole class numbers"),
        ({"labels": np.eye(6)[LABELS]}, "not one-hot rows"),
        ({"reference": MODELS / "kws_dscnn.pte"}, r"the reference: method 'forward', input 0: .*\[1, 4, 16\]"),
        ({"reference": 3}, "the reference: expected a path or bytes"),
        ({"samples": []}, "there are no samples"),
        ({"samples": 3}, "expected samples as a path or an iterable"),
        ({"samples": [SAMPLES[0], SAMPLES[0, :, :2]]}, "sample 1: method 'forward', input 0"),
    ],
)
def test_what_does_not_fit_names_the_cause(options, cause):
    with pytest.raises(dspsim.Error, match=cause):
        dspsim.accuracy(path("spotter"), **{"samples": SAMPLES, **options})


def test_a_reference_with_other_outputs_is_refused():
    reference = program_of([1, 4, 16], {"op": "aten::relu.out", "self": "x", "out": "y"})
    with pytest.raises(dspsim.Error, match=r"the reference gives float32\[1, 4, 16\], but the program float32\[1, 6\]"):
        dspsim.accuracy(path("spotter"), SAMPLES, reference=reference)


@pytest.mark.parametrize("text", ["{}\n", "\ufefflabel\r\n{}\r\n", "[{}]", "# mine\n\nlabel\n{}"])
def test_labels_as_text(text, tmp_path):
    separator = ", " if text.startswith("[") else "\n"
    (tmp_path / "labels.csv").write_text(text.format(separator.join(map(str, LABELS))), encoding="utf-8")
    found = dspsim.accuracy(path("spotter"), SAMPLES[:, 0], labels=tmp_path / "labels.csv")
    assert found.top1 == report("spotter", "spotter.float").top1


def test_labels_as_numpy_prints_them(tmp_path):
    (tmp_path / "labels.txt").write_text(str(LABELS), encoding="utf-8")
    found = dspsim.accuracy(path("spotter"), SAMPLES, labels=tmp_path / "labels.txt")
    assert found.top1 == report("spotter", "spotter.float").top1


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1\n2 3\n", "line 2: found 2 labels, but 1 before"),
        ("file,label\na.npy,1\n", "line 2: expected only class numbers, in the order of the samples, found 'a.npy,1'"),
        (",label\n0,4\n1,4\n", "the first column numbers the rows"),
    ],
)
def test_a_table_of_labels_that_does_not_fit(text, cause, tmp_path):
    (tmp_path / "labels.csv").write_text(text, encoding="utf-8")
    with pytest.raises(dspsim.Error, match=cause):
        dspsim.accuracy(path("spotter"), SAMPLES[:2], labels=tmp_path / "labels.csv")


def test_a_references_weights_need_a_reference():
    files = ["-i", FOLDER / "samples.npz", "--reference-data", DATA / "device" / "external.ptd"]
    outcome = command("accuracy", path("spotter_weights"), *files)
    assert outcome.status == 2 and "--reference, which is missing" in outcome.err


def test_the_command_and_its_page(tmp_path):
    program, page = tmp_path / "a&b.pte", tmp_path / "page.html"  # Windows allows no < in a name
    program.write_bytes(path("spotter_weights").read_bytes())
    arguments = ["accuracy", program, "-i", FOLDER / "samples.npz", "--labels", FOLDER / "labels.npy", "--html", page]
    arguments += ["--reference", path("spotter_weights.float"), "--etrecord", FOLDER / "spotter_weights.etrecord"]
    outcome = command(*arguments, "--json")
    worst = next(layer for layer in outcome.json["layers"] if layer["instruction"] == outcome.json["worst"])
    assert outcome.status == 0 and (worst["source"]["module"], worst["source"]["line"]) == ("narrow", 18)
    html = page.read_text(encoding="utf-8")
    assert "a&amp;b.pte" in html and "a&b" not in html and "on generic" in html and "self.narrow(x)" in html
    assert hashlib.sha256(program.read_bytes()).hexdigest() in html
    assert "is one of the files to read" in command(*arguments, "--html", program).err


def test_a_report_can_be_pickled_and_shows_itself_in_a_notebook():
    found = report("spotter_weights", "spotter_weights.float")
    assert str(pickle.loads(pickle.dumps(found))) == str(found)
    assert found._repr_html_().startswith("<iframe sandbox") and "instruction 13 loses most" in found._repr_html_()


def test_a_module_as_the_reference():
    torch = pytest.importorskip("torch")
    names = {}
    exec((FOLDER / "networks.py").read_text("utf-8"), names)
    module, spec = names["Perceptron"](), executable_of(path("perceptron.float")).spec.methods[0]
    for layer, at in zip(module.children(), (0, 2, 4), strict=True):
        for parameter, index in zip(layer.parameters(), spec.instructions[at].args[1:3], strict=True):
            parameter.data = torch.tensor(spec.values[index].logical(spec.values[index].data))
    found = dspsim.accuracy(path("perceptron_bias"), torch.tensor(SAMPLES), labels=LABELS, reference=module)
    assert [layer.paired_with for layer in found.layers] == ["input", "linear", "relu", "linear", "relu", "linear"]
    assert (found.worst, found.blame.cause) == (5, "lost-bias") and module.training


def test_a_reference_that_scales_the_channels_otherwise_is_no_loss():
    """As after equalizing: the next layer undoes the scales, beyond a ReLU."""
    scales = np.geomspace(0.2, 5, 24)
    reference = perceptron_with(0, lambda weight: weight * scales[:, None], lambda bias: bias * scales)
    reference = perceptron_with(2, lambda weight: weight / scales, start=reference)
    found = dspsim.accuracy(path("perceptron"), SAMPLES, reference=perceptron_with(4, np.fliplr, start=reference))
    assert (found.worst, found.blame.others) == (5, [])
