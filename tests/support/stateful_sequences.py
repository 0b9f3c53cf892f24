"""Random op sequences that mix state, dynamic shapes, branches and loops, each with a NumPy model of itself.

All tensors are int32, whose wrapping arithmetic NumPy shares. The input and most results are `n` rows, where `n`
changes from call to call. A piece of a sequence appends its instructions, and the steps that model them on a dict of
arrays by name.
"""

import numpy as np

MOST_ROWS, STATE_ROWS, COLUMNS = 4, 6, 3
_ROWS, _STATE = [MOST_ROWS, COLUMNS], [STATE_ROWS, COLUMNS]
_STATE_BYTES = 4 * STATE_ROWS * COLUMNS


class StatefulSequence:
    def __init__(self, rng, length):
        self._rng = rng
        self.dynamic = rng.random() < 0.85
        # Without a jump the optimiser sees the whole method, and stores the least. So half the sequences have none.
        self._nesting = int(rng.choice([0, 0, 1, 2]))
        self._instructions, self._values, self._steps = [], {}, []
        self._initial = {
            f"s{number}": self._numbers(_STATE) * int(rng.integers(2)) for number in range(rng.integers(1, 4))
        }
        self._emit("aten::sym_size.int", self="x", dim=0, out="n")
        self._emit("executorch_prim::neg.Scalar", a="n", out="minus_n")
        rows = ["x"]
        self._pieces(rows, length, 0)
        self._read_state(rows, 0)
        self._outputs = [rows[-1], self._pick(rows), self._pick(rows)]
        self.reset()

    def document(self):
        state = {}
        for number, (name, initial) in enumerate(self._initial.items()):
            state[name] = {"dtype": "int32", "shape": _STATE, "offset": number * _STATE_BYTES}
            if initial.any():
                state[name]["data"] = initial
        inputs = {"x": {"dtype": "int32", "shape": _ROWS, "dynamism": "bounded" if self.dynamic else "static"}}
        sections = {"inputs": inputs, "state": state, "values": self._values, "instructions": self._instructions}
        return {"version": 1, **sections, "outputs": self._outputs}

    def random_input(self):
        return self._numbers([self._rng.integers(1, MOST_ROWS + 1) if self.dynamic else MOST_ROWS, COLUMNS])

    def reset(self):
        self._arrays = dict(self._initial)

    def expected(self, x):
        """The outputs of the next call."""
        self._arrays.update(x=x, n=len(x))
        _run(self._steps, self._arrays)
        return [self._arrays[name] for name in self._outputs]

    def _pick(self, items):
        return items[self._rng.integers(len(items))]

    def _numbers(self, shape):
        return self._rng.integers(-200, 200, shape, np.int32)

    def _new(self, shape=_ROWS, dtype="int32", **more):
        name = f"v{len(self._values)}"
        self._values[name] = {"dtype": dtype, "shape": shape, "dynamism": "bounded", **more}
        return name

    def _new_number(self, initial):
        name = f"v{len(self._values)}"
        self._values[name] = initial
        return name

    def _emit(self, operator, /, **arguments):
        self._instructions.append({"op": operator, **arguments})
        return arguments.get("out")

    def _model(self, name, function):
        self._steps.append(lambda v: v.update({name: function(v)}))

    def _pieces(self, rows, count, depth):
        """`rows` names the values of `n` rows that are there by now. Each piece may add to it."""
        pieces = [self._arithmetic, self._through_bytes, *[self._read_state, self._write_state] * 2]
        if depth < self._nesting:
            pieces += [self._branch, self._branch, self._loop]
        for _ in range(count):
            self._pick(pieces)(rows, depth)

    def _arithmetic(self, rows, depth):
        a, b = rows[-1], self._pick(rows)
        name, function = self._pick([("add", np.add), ("sub", np.subtract), ("mul", np.multiply)])
        rows.append(self._emit(f"aten::{name}.out", self=a, other=b, out=self._new()))
        self._model(rows[-1], lambda v: function(v[a], v[b]))

    def _through_bytes(self, rows, depth):
        """A chain that the optimiser turns into a table, between two permutations that it cancels."""
        source, turned = self._pick(rows), _ROWS[::-1]
        y = self._emit("aten::permute_copy.out", self=source, dims=[1, 0], out=self._new(turned))
        y = self._emit("aten::_to_copy.out", self=y, out=self._new(turned, "int8"))
        y = self._emit("aten::_to_copy.out", self=y, out=self._new(turned))
        y = self._emit("aten::abs.out", self=y, out=self._new(turned))
        rows.append(self._emit("aten::permute_copy.out", self=y, dims=[1, 0], out=self._new()))
        self._model(rows[-1], lambda v: np.abs(v[source].astype(np.int8).astype(np.int32)))

    def _read_state(self, rows, depth):
        """Which bytes are read depends on `n`. They are reached by the state's name, a view, or their offset."""
        state = source = self._pick(list(self._initial))
        way = self._pick(["name", "name", "view", "offset"])
        if way == "view":
            source = self._emit("executorch_prim::et_view.default", self=state, size=_STATE, out=self._new(_STATE))
        elif way == "offset":
            source = self._new(_STATE, offset=list(self._initial).index(state) * _STATE_BYTES)
        operator, arguments, shape, part = self._pick(
            [
                ("aten::slice_copy.Tensor_out", {"end": "n"}, _ROWS, lambda array, n: array[:n]),
                ("aten::slice_copy.Tensor_out", {"start": "minus_n"}, _ROWS, lambda array, n: array[-n:]),
                ("aten::select_copy.int_out", {"index": "n"}, [COLUMNS], lambda array, n: array[n]),
            ]
        )
        taken, other = self._emit(operator, self=source, dim=0, **arguments, out=self._new(shape)), rows[-1]
        rows.append(self._emit("aten::add.out", self=other, other=taken, out=self._new()))
        self._model(rows[-1], lambda v: v[other] + part(v[state], v["n"]))

    def _write_state(self, rows, depth):
        state, source = self._pick(list(self._initial)), self._pick(rows)
        way = self._pick(["slide", "first rows", "all rows"])
        if way == "slide":
            kept = self._emit("aten::slice_copy.Tensor_out", self=state, dim=0, start="n", out=self._new(_STATE))
            result = self._emit("aten::cat.out", tensors=[kept, source], dim=0, out=self._new(_STATE))
            self._model(state, lambda v: np.concatenate([v[state][v["n"] :], v[source]]))
        elif way == "first rows":
            result = self._emit("aten::slice_scatter.out", self=state, src=source, end="n", out=self._new(_STATE))
            self._model(state, lambda v: np.concatenate([v[source], v[state][v["n"] :]]))
        else:
            offsets = self._numbers(_STATE)
            largest = self._emit("aten::amax.out", self=source, dim=[0], out=self._new([COLUMNS]))
            result = self._emit("aten::add.out", self=offsets, other=largest, out=self._new(_STATE))
            self._model(state, lambda v: offsets + v[source].max(axis=0))
        if self._rng.random() < 0.5:
            self._emit("aten::copy_", self=state, src=result)
        else:  # as an ordinary output, so that nothing marks it as a mutable buffer
            self._emit("aten::clone.out", self=result, out=state)

    def _body(self, rows, depth, result):
        """Some pieces whose last value goes to `result`. Returns their steps."""
        outer, self._steps, rows = self._steps, [], list(rows)
        self._pieces(rows, self._rng.integers(1, 4), depth + 1)
        self._emit("aten::neg.out", self=rows[-1], out=result)
        self._model(result, lambda v: -v[rows[-1]])
        steps, self._steps = self._steps, outer
        return steps

    def _branch(self, rows, depth):
        source, bound, result = self._pick(rows), int(self._rng.integers(1, MOST_ROWS)), self._new()
        on_size = self._rng.random() < 0.5
        if on_size:
            condition = self._emit("executorch_prim::gt.Scalar", a="n", b=bound, out=self._new_number(False))
        else:
            row = self._emit("aten::select_copy.int_out", self=source, dim=0, index=0, out=self._new([COLUMNS]))
            first = self._emit("aten::select_copy.int_out", self=row, dim=0, index=0, out=self._new([]))
            condition = self._emit("aten::gt.Scalar_out", self=first, other=bound, out=self._new([], "bool"))
        self._instructions.append({"jump": f"else_{result}", "unless": condition})
        if_true = self._body(rows, depth, result)
        self._instructions += [{"jump": f"end_{result}"}, {"label": f"else_{result}"}]
        if_false = self._body(rows, depth, result)
        self._instructions.append({"label": f"end_{result}"})

        def choose(v):
            tested = v["n"] if on_size else v[source][0, 0]
            _run(if_true if tested > bound else if_false, v)

        self._steps.append(choose)
        rows.append(result)

    def _loop(self, rows, depth):
        source, rounds, counter = rows[-1], self._pick(["n", 2]), self._new_number(0)
        carried = self._emit("aten::clone.out", self=source, out=self._new())
        self._model(carried, lambda v: v[source])
        rows.append(carried)
        self._instructions += [{"move": 0, "to": counter}, {"label": f"next_{carried}"}]
        body = self._body(rows, depth, carried)
        self._emit("executorch_prim::add.Scalar", a=counter, b=1, out=counter)
        done = self._emit("executorch_prim::eq.Scalar", a=counter, b=rounds, out=self._new_number(False))
        self._instructions.append({"jump": f"next_{carried}", "unless": done})
        self._steps.append(lambda v: _run(body * (v["n"] if rounds == "n" else rounds), v))


def _run(steps, arrays):
    for step in steps:
        step(arrays)
