"""Mutations of a method's records. They leave a well-formed file, so most mutants reach the operators."""

from math import prod

import numpy as np

from dspsim.ops.table import BUILT_IN
from dspsim.program.records import (
    BoolList,
    DoubleList,
    Dynamism,
    Free,
    IntList,
    JumpFalse,
    Move,
    OperatorCall,
    OptionalTensorList,
    Placement,
    TensorList,
    TensorSpec,
)
from fuzz import damage, values

_OPERATORS = list(BUILT_IN)
_LARGEST = 20_000  # elements of a tensor that is given data


def mutated(rng, method):
    method = method._replace(values=list(method.values), instructions=list(method.instructions))
    for _ in damage.repeats(rng):
        method = (
            rng.choice([_sizes, _sizes, _types, _value, _value, _value, _flow, _flow, _ends])(rng, method) or method
        )
    return _apart(method) if rng.random() < 0.4 else _with_room(method)


def with_fault(rng, method):
    """One constant or number is a little off, as on a board with another export or with damaged memory."""
    found = list(method.values)
    places = [at for at, it in enumerate(found) if type(it) in (int, float) or getattr(it, "data", None) is not None]
    for at in rng.choices(places) if places else ():
        if not isinstance(old := found[at], TensorSpec):
            found[at] = rng.choice([old - 1, old // 2, type(old)(0)]) if abs(old) < 2**62 else old
        elif old.data.size and old.dtype.kind != "b":
            flipped = old.data.copy()
            flipped[rng.randrange(flipped.size)] ^= 1 << rng.randrange(8)
            found[at] = old._replace(data=rng.choice([flipped, values.spoiled(rng, old.data)]))
    return method._replace(values=found)


def _tensors(method):
    return [(index, value) for index, value in enumerate(method.values) if isinstance(value, TensorSpec)]


def _changed(rng, tensor, **fields):
    """Its data, if any, and its alignment follow."""
    new = tensor._replace(following=None, **fields)
    if new.data is not None:
        if prod(new.shape) > _LARGEST:
            return tensor
        new = new._replace(data=values.array(rng, new.dtype, (prod(new.shape),)).view(np.uint8))
    if new.placement:
        arena, offset = new.placement
        new = new._replace(placement=Placement(arena, offset - offset % new.dtype.itemsize))
    return new


def _sizes(rng, method):
    """One size becomes another wherever it appears, so that the shapes still agree."""
    old = rng.choice([size for _, tensor in _tensors(method) for size in tensor.shape] or [1])
    new = values.size(rng) if rng.random() < 0.9 else rng.choice([1000, 2**16, 2**31 - 1])
    for index, value in enumerate(method.values):
        if isinstance(value, TensorSpec) and old in value.shape:
            method.values[index] = _changed(rng, value, shape=tuple(new if n == old else n for n in value.shape))
        elif type(value) is int and value == old > 2:
            method.values[index] = new


def _types(rng, method):
    old, new = rng.choice([tensor.dtype for _, tensor in _tensors(method)] or [None]), rng.choice(values.DTYPES)
    for index, tensor in _tensors(method):
        if tensor.dtype == old:
            method.values[index] = _changed(rng, tensor, dtype=new)


def _value(rng, method):
    index = rng.randrange(len(method.values))
    old, some = method.values[index], rng.choices(range(len(method.values)), k=rng.randrange(4))
    if rng.random() < 0.1:
        odd = [None, True, 1, 0.5, "", DoubleList((1.5,)), BoolList((True,)), OptionalTensorList((-1,))]
        new = rng.choice([*odd, IntList(()), TensorList(tuple(some)), rng.choice(method.values)])
    elif isinstance(old, TensorSpec):
        shape, other = values.shape(rng), rng.choice(_tensors(method))[1]
        fields = [
            {},
            {"dtype": rng.choice(values.DTYPES)},
            {"shape": shape, "dim_order": tuple(range(len(shape)))},
            {"dim_order": values.dim_order(rng, len(old.shape))},
            {"dynamism": Dynamism.DYNAMIC_BOUND},
            {"dynamism": Dynamism.DYNAMIC_BOUND, "shape": tuple(min(n + 1, 2**31 - 1) for n in old.shape)},
            {"placement": other.placement},
            {"placement": old.placement and old.placement._replace(offset=rng.randrange(64))},
            {"data": None if old.data is not None else b""} if prod(old.shape) <= _LARGEST else {},
        ]
        new = _changed(rng, old, **rng.choice(fields))
    elif isinstance(old, tuple):
        new = type(old)(tuple(damage.of_items(rng, old[0], old[0] or [0])))
    else:
        new = not old if isinstance(old, bool) else values.integer(rng, old) if type(old) is int else values.real(rng)
    method.values[index] = new


def _flow(rng, method):
    instructions, tensors = method.instructions, [index for index, _ in _tensors(method)] or [0]
    at, (first, second) = rng.randint(0, len(instructions)), rng.choices(range(len(method.values)), k=2)
    old = instructions[at] if at < len(instructions) else None
    if isinstance(old, OperatorCall) and old.args and rng.random() < 0.6:
        args, position = list(old.args), rng.randrange(len(old.args))
        alike = [i for i, value in enumerate(method.values) if type(value) is type(method.values[args[position]])]
        args[position] = rng.choice(alike)
        if rng.random() < 0.2:
            args = rng.choice([args[:position], damage.of_items(rng, args, args)])
        instructions[at] = rng.choice(
            [*[old._replace(args=tuple(args))] * 3, OperatorCall(rng.choice(_OPERATORS), old.args)]
        )
    elif instructions and rng.random() < 0.3:
        instructions[:] = damage.of_items(rng, instructions, instructions)
    else:
        method.values.append(rng.random() < 0.5)
        jump = JumpFalse(rng.choice([first, len(method.values) - 1]), rng.randint(0, len(instructions) + 1))
        moves = [Move(first, second), Move(*rng.choices(tensors, k=2))]
        instructions.insert(at, rng.choice([*moves, jump, Free(rng.choice(tensors))]))


def _ends(rng, method):
    role = rng.choice(["inputs", "outputs", "outputs"])
    return method._replace(**{role: tuple(damage.of_items(rng, getattr(method, role), range(len(method.values))))})


def _with_room(method):
    sizes = list(method.arena_sizes)
    for _, tensor in _tensors(method):
        if tensor.placement:
            arena, offset = tensor.placement
            sizes[arena] = min(max(sizes[arena], offset + tensor.nbytes), 2**62)
    return method._replace(arena_sizes=tuple(sizes))


def _apart(method):
    """Each planned tensor gets an arena of its own, so that a sanitizer sees any access outside it."""
    sizes = [0]
    for index, tensor in _tensors(method):
        if tensor.placement:
            method.values[index] = tensor._replace(placement=Placement(len(sizes), 0))
            sizes.append(min(tensor.nbytes, 2**62))
    return method._replace(arena_sizes=tuple(sizes))
