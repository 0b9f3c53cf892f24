import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from dspsim.api.program import executable_of
from support.bits import assert_same_bits
from support.sequences import document, loaded, op


def test_a_chain_needs_room_for_two_tensors():
    chain = [op("aten::neg.out", f"t{i + 1}", self=f"t{i}") for i in range(50)]
    assert executable_of(loaded(document(chain, {"t0": "int8[1000]"}))).spec.methods[0].arena_sizes == (0, 2 * 1008)


def test_new_offsets_keep_clear_of_given_ones():
    steps = [op("aten::neg.out", "a", self="x"), op("aten::neg.out", "b", self="a")]
    x = {"dtype": "int8", "shape": [5], "offset": 16}
    method = executable_of(loaded(document(steps, {"x": x}, ["x", "a", "b"], values={"b": {"arena": 2}}))).spec.methods[
        0
    ]
    assert [method.values[index].placement for index in method.outputs] == [(1, 16), (1, 32), (2, 0)]
    assert method.arena_sizes == (0, 48, 16)


STEP = st.tuples(st.sampled_from(["add", "cat", "view", "move"]), st.integers(0, 99), st.integers(0, 99))


@given(
    st.lists(STEP, max_size=6), st.lists(STEP, min_size=1, max_size=8), st.lists(STEP, max_size=4), st.integers(0, 99)
)
def test_no_live_tensor_is_overwritten(before, body, after, pick):
    """Views, moves and a loop of three rounds, against the same steps on separate arrays."""
    values, steps = {"x": np.int32([1, 2, 3])}, []

    def extend(choices):
        for kind, first, second in choices:
            name, a, b = f"t{len(values)}", list(values)[first % len(values)], list(values)[second % len(values)]
            if kind == "cat":
                values[name] = np.concatenate([values[a], values[b]])
                steps.append(op("aten::cat.out", name, tensors=[a, b]))
            elif kind == "add":
                values[name] = values[a] + np.int32(second)
                steps.append(op("aten::add.Scalar_out", name, self=a, other=second))
            else:
                values[name] = values[a]
                view = op("executorch_prim::et_view.default", name, self=a, size=[-1])
                steps.append(view if kind == "view" else {"move": a, "to": name})

    extend(before)
    steps.append({"label": "again"})
    extend(body)
    steps.append(op("executorch_prim::add.Scalar", "i", a="i", b=1))
    steps += [op("executorch_prim::eq.Scalar", "done", a="i", b=3), {"jump": "again", "unless": "done"}]
    extend(after)
    outputs = [list(values)[-1], list(values)[pick % len(values)]]
    method = loaded(document(steps, {"x": "int32[3]"}, outputs, values={"i": 0})).load_method()
    for name, found in zip(outputs, method.execute([values["x"]]), strict=True):
        assert_same_bits(found, values[name])
