import copy
import json
import runpy

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dspsim
from dspsim.api.program import executable_of
from dspsim.formats.json_text import parse_json
from dspsim.sequence.reading import build_program
from support import DATA, MODELS
from support.bits import assert_same_bits
from support.platforms import WINDOWS
from support.sequences import document, identity, loaded, op, refusal, saved

EXAMPLES = sorted((MODELS / "sequences").glob("*.json"))
NEGATE = op("aten::neg.out", "y", self="x")
X = {"x": "float32[2, 3]"}


def run(written, *inputs):
    return loaded(written).load_method().execute(inputs)


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_the_examples_give_their_expected_outputs(path):
    *inputs, expected = np.load(path.with_suffix(".npz")).values()
    assert_same_bits(runpy.run_path(path.with_name("expected.py"))[path.stem](*inputs), expected)
    assert_same_bits(dspsim.load(path).load_method().execute(inputs)[0], expected)


def test_version_1_is_still_read():
    program = dspsim.load(DATA / "formats" / "every_kind.v1.json")
    method = program.load_method("forward")
    assert_same_bits(method.execute([[1, 2], True, 3])[0], np.float32([4, 7]))
    assert_same_bits(method.execute([[1, 2], False, 3])[0], np.float32([-4, -7]))
    assert program.load_method("literals").execute() == [7, -np.inf, True, None, "text", [1, 2], [0.5], [True, False]]


def test_version_1_as_convert_writes_it_is_still_read():
    program = dspsim.load(DATA / "formats" / "converted.v1.json", data=DATA / "device" / "external.ptd")
    method = program.load_method("forward")
    for rests, numbers in ([1, 2], [1, 4.0, False]), ([2, 3], [2, 2.0, True]):
        outputs = method.execute([[9, 10]])
        assert (outputs[0].tolist(), outputs[1:]) == (rests, numbers)
    # The weights are read as the int16 values 1 and 3, and the scale is -1.
    assert_same_bits(program.load_method("overread").execute([[[10, 100]]])[0], np.int16([[-310]]))
    image = np.arange(60, dtype=np.int16).reshape(1, 3, 4, 5)
    assert_same_bits(program.load_method("image").execute([image])[0], 2 * image)
    recorded = np.load(DATA / "device" / "external.npz")
    assert_same_bits(program.load_method("external").execute([recorded["input"]])[0], recorded["output"])


@pytest.mark.parametrize(
    "change",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: '# "a {title\n/* and\n more */' + text.replace(",\n", ", // it's a remark, ]\n"),
        lambda text: text.replace('"y"\n', '"y",\n').replace("]\n}", "],\n}"),
        lambda text: text.replace('"op"', '"comment": "http://not/a/comment, ]", "op"'),
    ],
)
def test_json_as_people_write_it(change):
    text = change(json.dumps(document([NEGATE], X, ["y"]), indent=1))
    assert_same_bits(dspsim.load(text.encode()).load_method().execute([np.ones((2, 3))])[0], -np.ones((2, 3), "f"))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{"version": 1,\n /* a\n b */ "inputs": {}\n "outputs": []}', "line 4, column 2: Expecting ',' delimiter"),
        ("{'version': 1}", "line 1, column 2: strings need double quotes"),
        ('{"version": True}', "write true"),
        ('{"version": 1, "inputs": {', "ends before its brackets are closed"),
        ('{"version": 1, "inputs": {"x": 1, "x": 2}}', "'x' appears twice"),
        ('{"a": ' + "[" * 100_000, "past the limit of 32"),
        ('{"version": ' + "1" * 5000 + "}", "thousands of digits"),
        ('{"instructions": []}', 'begin it with "version": 1'),
        ('{"version": 2, "instructions": []}', "version 2; dspsim reads 1"),
    ],
    ids=range(9),
)
def test_bad_json_names_its_place(text, words):
    assert words in str(refusal(dspsim.load, text.encode()))


def constant(**declared):
    return document([], outputs=["c"], constants={"c": declared})


@pytest.mark.parametrize(
    ("written", "words"),
    [
        (document([NEGATE | {"op": "aten::negg.out"}], X), ["instruction 0: unknown operator", "aten::neg.out"]),
        (document([{"op": "a"}, NEGATE, {"op": "b"}], X), ["instruction 0: unknown", "instruction 2: unknown"]),
        (document([op("aten::neg.out", "y", slf="x")], X), ["instruction 0 (aten::neg.out)", "did you mean 'self'"]),
        (document([op("aten::add.out", "y", self="x")], X), ["missing argument 'other'", "Tensor other"]),
        (document([{"op": "aten::neg.out", "self": "x"}], X), ['needs a name, as in "out": "y"']),
        (document([op("aten::neg.out", "z", self="y"), NEGATE], X), ["'self'", "used before instruction 1 makes it"]),
        (document([op("aten::neg.out", "y", self="xx")], X), ["no value 'xx'; did you mean 'x'"]),
        (document([NEGATE], values=X), ["no instruction makes 'x'"]),
        (document([NEGATE], X, ["yy"]), ["outputs: there is no value 'yy'"]),
        (document([NEGATE], X, values={"y": "float32[3, 2]"}), ["instruction 0", "float32[3, 2] to [2, 3]"]),
        (document([op("aten::add.out", "y", self="x", other=[1.0, 2.0])], X), ["instruction 0", "[2, 3]", "[2]"]),
        (document([op("aten::squeeze_copy.dim_out", "y", self="x", dim=0.5)], X), ["dim must be of type int"]),
        (document([op("aten::squeeze_copy.dim_out", "y", self="x", dim="x")], X), ["dim must be of type int"]),
        (document([op("aten::nonzero.out", "y", self="x")], X), ["shape of 'y' cannot be inferred"]),
        (document([NEGATE], X, constants={"y": {"dtype": "int8", "data": 1}}), ["'y' is a constant"]),
        (document([NEGATE], X, state=X), ["state, 'x'", "declared twice"]),
        (document([NEGATE], X, input={}), ["unknown key 'input'; did you mean 'inputs'"]),
        (document([NEGATE], {"x": "float[2]"}), ["inputs, 'x'", "did you mean 'float"]),
        (document([NEGATE], {"x": "float32(2)"}), ['such as "float32[2, 3]"']),
        (document([NEGATE], {"x": {"dtype": "int8", "shape": [-1]}}), ["negative size"]),
        (document([NEGATE], {"x": "int8[2000000000, 100]"}), ["DSPSIM_MAX_ARENA_BYTES"]),
        (document([NEGATE], {"x": {"dtype": "int8", "shape": [9], "offset": 8}}, arenas=[16]), ["ends at byte 17"]),
        (document([{"jump": "ned"}, {"label": "end"}], X, ["x"]), ["no label 'ned'; did you mean 'end'"]),
        (document([op("aten::_cat_nop.out", "y", tensors=["x"])], X), ['needs an "offset"']),
        (constant(dtype="int8", data=[1, 200]), ["constants, 'c': element [1] is 200, which int8 cannot hold"]),
        (constant(dtype="int8", data=[1.5]), ["int8 cannot hold"]),
        (constant(dtype="int8", data=[[1], [1, 2]]), ["rows of the data differ"]),
        (constant(dtype="int8", shape=[3], data=[1, 2]), ["does not fit int8[3]"]),
        (constant(data=[1]), ['needs a "dtype"']),
        (constant(file="w.npz"), ["load it by its path"]),
    ],
    ids=lambda value: value[-1] if isinstance(value, list) else "",
)
def test_a_mistake_names_its_place_and_the_fix(written, words):
    message = str(refusal(loaded, written))
    assert [part for part in words if part not in message] == [], message


def test_ways_to_write_a_constant():
    assert_same_bits(run(constant(dtype="int8", shape=[2.0, 2], data=[1, 2, 3, 4]))[0], np.int8([[1, 2], [3, 4]]))
    assert_same_bits(run(constant(dtype="float16", shape=[2], data="-inf"))[0], np.float16([-np.inf] * 2))
    assert_same_bits(run(constant(dtype="uint64", data=[1, 2**64 - 1]))[0], np.array([1, 2**64 - 1], np.uint64))
    assert_same_bits(run(constant(dtype="bool", data=[[True, False]], dim_order=[1, 0]))[0], [[True, False]])


def test_constants_in_files(tmp_path):
    np.savez(tmp_path / "w.npz", c=np.int8([1, 2]), other=np.array([3.0]))
    np.save(tmp_path / "w.npy", np.int16([4]))

    def value(**declared):
        return dspsim.load(saved(tmp_path / "s.json", constant(**declared))).load_method().execute()[0]

    assert_same_bits(value(file="w.npz"), np.int8([1, 2]))
    assert_same_bits(value(file="w.npz", key="other", dtype="float32"), np.float32([3]))
    assert_same_bits(value(file="w.npy"), np.int16([4]))
    assert "it has 'c', 'other'" in str(refusal(value, file="w.npz", key="d"))
    assert "cannot read" in str(refusal(value, file="absent.npz"))
    for outside in ("../w.npz", str(tmp_path / "w.npz"), *["C:w.npz", "a/Z:w.npz"] * WINDOWS):
        assert "in or below the sequence's folder" in str(refusal(value, file=outside))


def test_a_parsed_document_may_hold_arrays():
    add = op("aten::add.out", "y", self="w", other=np.int8([10, 20]))
    program = dspsim.Program(build_program(document([add], constants={"w": np.int8([1, 2])})))
    assert_same_bits(program.load_method().execute()[0], np.int8([11, 22]))


def test_results_follow_their_inputs_unless_declared():
    image = {"dtype": "float32", "shape": [2, 2, 3, 3], "dim_order": "channels_last", "dynamism": "bounded"}
    program = loaded(document([NEGATE], {"x": image}))
    method, x = executable_of(program).spec.methods[0], np.arange(12, dtype=np.float32).reshape(1, 2, 2, 3)
    assert method.values[method.outputs[0]].dim_order == (0, 2, 3, 1)
    assert_same_bits(program.load_method().execute([x])[0], -x)
    cast = document([op("aten::_to_copy.out", "y", self="x")], {"x": "float32[2]"}, values={"y": {"dtype": "int8"}})
    assert_same_bits(run(cast, [1.5, -2.5])[0], np.int8([1, -2]))


def test_a_shape_that_depends_on_data_takes_its_declared_bound():
    found = {"dtype": "int64", "shape": [4, 1], "dynamism": "bounded"}
    steps = [op("aten::nonzero.out", "at", self="x"), op("aten::neg.out", "y", self="at")]
    assert run(document(steps, {"x": "int8[4]"}, values={"at": found}), [0, 5, 0, 5])[0].tolist() == [[-1], [-3]]


def test_an_instruction_written_in_full_fails_only_when_it_runs():
    method = loaded(document([NEGATE], X, values={"y": {"dtype": "int8", "shape": [9], "offset": 0}})).load_method()
    assert "instruction 0 (aten::neg.out)" in str(refusal(method.execute, [np.ones((2, 3))]))


def test_without_instructions_the_inputs_come_back():
    assert run(identity("int8[]", 2.5), 3, 2.5) == [3, 2.5]


ODD = [None, True, -1, 2**70, 0.5, "", "x", "nan", [], [[]], [None], ["x", 1], {}, {"str": 1}, {"int[]": ["x"]}]


def places(value):
    for key, item in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        yield value, key
        yield from places(item)


@settings(max_examples=150)
@given(st.sampled_from([DATA / "formats" / "every_kind.v1.json", *EXAMPLES]), st.data())
def test_any_slip_raises_nothing_but_our_error(path, data):
    written = parse_json(path.read_bytes())
    parent, key = data.draw(st.sampled_from(list(places(written))))
    parent[key] = copy.deepcopy(data.draw(st.sampled_from(ODD)))
    try:
        assert build_program(written, str(path.parent)).methods
    except dspsim.Error as error:
        assert error.code != dspsim.ErrorCode.Internal


def test_a_whole_float_beside_a_large_integer_costs_it_no_bit():
    written = document([], outputs=["c"], constants={"c": {"dtype": "int64", "data": [2**62 + 1, 1.0]}})
    assert run(written)[0].tolist() == [2**62 + 1, 1]


def test_a_result_with_the_name_of_its_own_input_is_explained():
    square = op("aten::mm.out", "y", self="y", mat2="y")
    error = refusal(loaded, document([NEGATE, square], {"x": "float32[2, 2]"}))
    assert "self and the output, which are one tensor, share 16 bytes" in str(error)
