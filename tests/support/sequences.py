"""Small programs for tests, written as op sequences."""

import json

import pytest

import dspsim


def document(instructions, inputs=None, outputs=None, **sections):
    return {"version": 1, "inputs": inputs or {}, "instructions": instructions, "outputs": outputs, **sections}


def loaded(written):
    return dspsim.load(json.dumps(written).encode())


def saved(path, written):
    path.write_text(json.dumps(written))
    return path


def op(name, out, /, **arguments):
    return {"op": name, **arguments, "out": out}


def identity(*types):
    """Returns its inputs, which have these declarations."""
    inputs = {f"x{position}": declared for position, declared in enumerate(types)}
    return document([], inputs, list(inputs))


def refusal(function, *args, **kwargs):
    with pytest.raises(dspsim.Error) as caught:
        function(*args, **kwargs)
    return caught.value


# Picks from a table, so an index past 3 is a sample that fails while it runs.
LOOKUP = document(
    [op("aten::index_select.out", "y", self="table", dim=0, index="i")],
    {"i": "int64[2]"},
    constants={"table": {"dtype": "int16", "data": [10, 20, 30, 40]}},
)
# Returns the sum of all its inputs so far.
ACCUMULATOR = document(
    [op("aten::add.out", "y", self="total", other="x"), {"op": "aten::copy_", "self": "total", "src": "y"}],
    {"x": "int32[2]"},
    ["y"],
    state={"total": "int32[2]"},
)
