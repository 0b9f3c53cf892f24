"""Cases for the readers of tensors, sound, folders and labels, and for the commands that take many samples."""

import io
import json
import os
import shutil
from functools import cache, partial
from itertools import product

import numpy as np
import soundfile

import dspsim
from dspsim.api.program import executable_of
from dspsim.formats.tensors.reading import read_tensors
from fuzz import damage, programs, seeds, values
from fuzz.damage import saved
from fuzz.evidence import verify_evidence
from fuzz.outcomes import attempt, is_refusal, outcome_of, run_command, show
from fuzz.targets import allowed_defects, any_target
from support import DATA

_SOUND_FORMATS = ("PCM_U8", "PCM_16", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ULAW")
LABEL_FILES = [b"0\n1\n2\n1\n", b"label\r\n0\r\n1 # one\r\n2\r\n0\r\n", b"[0, 1, 2, 1]", b"0;1\n1;0\n2;2\n0;0\n"]
_SAMPLES = 4

_loaded = cache(dspsim.load)


def _sequence(inputs, instructions, outputs):
    return json.dumps({"version": 1, "inputs": inputs, "instructions": instructions, "outputs": outputs}).encode()


@cache
def tensor_files():
    """Each is a program that returns its input, a suffix, and a file with that input or with a stack of them."""
    found = []
    for dtype, stack in product(("float32", "int8", "uint16", "int64", "bool", "float16"), ((), (), (2,))):
        array = np.resize(np.arange(-2, 4), (*stack, 2, 3)).astype(dtype)
        model = _sequence({"x": {"dtype": dtype, "shape": [2, 3], "dynamism": "bounded"}}, [], ["x"])
        rows = array.reshape(-1, 3).tolist()
        texts = {
            ".csv": "a;b;c\r\n" + "\r\n".join(";".join(map(str, row)).replace(".", ",") for row in rows),
            ".tsv": "\n".join("\t".join(f'"{item}"' for item in row) for row in rows),
            ".txt": "# input\n" + str(array),
            ".json": json.dumps(array.tolist()),
            ".h": f"const T x[{array.size}] = {{ /* row 0 */ {str(array.ravel().tolist())[1:-1]} }};",
            ".hex": array.byteswap().tobytes().hex("\n", array.itemsize),
        }
        files = [(suffix, text.encode()) for suffix, text in texts.items()] + [(".bin", array.tobytes())]
        files += [(".npy", damage.npy(array)), (".npy", damage.npy(np.asfortranarray(array)))]
        found += [(model, *file) for file in [*files, *[(".npz", damage.npy(array))] * 2]]
    return found


def _damaged_tensor(rng, suffix, data, donor):
    if suffix != ".npz":
        return damage.of_npy(rng, data) if suffix == ".npy" else damage.of_text_file(rng, data, donor)
    name = rng.choice(["x.npy", "input0.npy", "input/0.npy", "samples.npy", "output0.npy"])
    return (
        damage.archive({name: damage.of_npy(rng, data)}) if rng.random() < 0.5 else damage.of_archive(rng, {name: data})
    )


def damaged_tensor_file(rng, files):
    (model, suffix, data), (_, other_suffix, donor) = rng.choices(files, k=2)
    name = "x" + (suffix if rng.random() < 0.9 else rng.choice(["", other_suffix]))
    return partial(read_tensor_file, rng, model, saved(name, _damaged_tensor(rng, suffix, data, donor)))


def read_tensor_file(rng, model, name):
    """As an input, as expected outputs, or as a data set."""
    program, roll = _loaded(model), rng.random()
    spec = executable_of(program).method()
    if roll < 0.65:
        specs = [spec.values[index] for index in spec.inputs]
        return outcome_of(attempt(lambda: program.load_method().execute(read_tensors([name], specs))))
    if roll < 0.85:
        return verify_evidence(rng, program, values.inputs_for(rng, spec), {"expected": name})
    options = rng.choice([[], ["--samples", "--jobs=1"], ["--frames"]])
    return run_command(rng, "run", saved("model.json", model), "-i", name, *options)


@cache
def sounds():
    """Each is a program that takes sound and a state and returns both, and a WAV file with three frames for it."""
    found = []
    for number, (subtype, (container, order), shape) in enumerate(
        product(
            _SOUND_FORMATS, [("WAV", "LITTLE"), ("WAV", "BIG"), ("WAVEX", "FILE"), ("RF64", "FILE")], ([1, 8], [8, 2])
        )
    ):
        sound = np.sin(np.arange(20 * min(shape))).reshape(20, -1)
        soundfile.write(file := io.BytesIO(), sound, 16000, subtype, order, container)
        dtype = "int16" if subtype == "PCM_16" and number % 3 else "float32"
        declared = {"dtype": dtype, "shape": shape}
        inputs = {"x": declared | {"dynamism": "static" if number % 5 else "bounded"}, "last": declared}
        add = {"op": "aten::add.out", "self": "x", "other": "last", "out": "y"}
        found.append((_sequence(inputs, [add], ["y", "x"]), file.getvalue()))
    return found


def damaged_sound(rng, files):
    """One WAV or a folder of them, as a stream, as samples or as the expected outputs."""
    model, wav = rng.choice(files)

    def sound(name):
        data = rng.choice([wav, wav, wav, rng.choice(files)[1]])
        return saved(name, damage.of_bytes(rng, data) if rng.random() < 0.5 else data)

    for folder in ("clips", "results"):
        shutil.rmtree(folder, ignore_errors=True)
    source = sound("in.wav")
    if rng.random() < 0.2:
        os.mkdir(source := "clips")
        for name in rng.sample(["1.wav", "10.WAV", "2.wav", "notes.txt", ".hidden.wav"], rng.randrange(4)):
            sound(os.path.join(source, name))
    hop = [f"--hop={damage.seldom(rng, str(rng.choice([2, 4, 8, 9])))}"] * (rng.random() < 0.3)
    carry = damage.seldom(rng, rng.choice(["1=1", "x=last", "0=1"]))
    stream = ["--frames", f"--carry={carry}", *hop]
    framing = rng.choice([*[stream] * 4, ["-i", "in.wav", "--samples", "--jobs=1", *hop], ["-i", "in.wav"]])
    choices = [
        *[["run", "-o", rng.choice(["out.wav", "out.wav", "out.npz", "out.npy", "results"])]] * 3,
        ["run", "--trace=out.trace", f"--trace-frame={values.integer(rng)}"],
        *[["verify", "--expected", rng.choice([sound("board.wav"), source])]] * 2,
        ["diff", "--against", any_target(rng)],
        ["check"],
        ["accuracy", "--reference=model.json"],
    ]
    return partial(run_command, rng, *rng.choice(choices), saved("model.json", model), "-i", source, *framing)


@cache
def twins():
    """Quantized networks with their float originals, and small graphs that are their own references."""
    paths = sorted((DATA / "accuracy").glob("*.float.pte"))
    pairs = [(path.with_suffix("").with_suffix(".pte"), path) for path in paths]
    networks = [[executable_of(path).method() for path in pair] for pair in pairs]
    return [networks, *[[(method, method) for method, _ in seeds.graphs()]] * 3]


def damaged_labels(rng, data):
    if rng.random() < 0.7:
        return saved("labels.txt", damage.of_text_file(rng, data, rng.choice(LABEL_FILES)))
    return saved("labels.npy", damage.of_npy(rng, damage.npy(np.arange(_SAMPLES) % 2)))


def accuracy_case(rng, groups):
    pair, roll = list(rng.choice(rng.choice(groups))), rng.random()
    samples = [values.inputs_for(rng, pair[0]) for _ in range(_SAMPLES)]
    side = rng.randrange(2)
    pair[side] = rng.choice([programs.mutated, programs.with_fault, programs.with_fault])(rng, pair[side])
    labels = [rng.randrange(2) for _ in samples] if roll < 0.2 else None
    if roll > 0.6:
        labels = damaged_labels(rng, rng.choice(LABEL_FILES))
    names = [saved(name, seeds.pte_of(method)) for name, method in zip(("model.pte", "float.pte"), pair, strict=True)]
    return partial(measure_accuracy, rng, *names, samples, labels)


def measure_accuracy(rng, model, reference, samples, labels):
    target, frames = any_target(rng), rng.random() < 0.2
    options = {"target": target, "allow": allowed_defects(rng, target), "frames": frames}
    if rng.random() < 0.2:
        findings = attempt(dspsim.check, model, samples=samples, **options)
        if not is_refusal(findings):
            (str(findings) + json.dumps(findings.to_dict())).encode()
        return outcome_of(findings)
    return show(rng, attempt(dspsim.accuracy, model, samples, labels=labels, reference=reference, **options))
