"""The elementwise kernels in every layout, against NumPy where IEEE 754 or Python's integers fix the result."""

import numpy as np
import pytest

import dspsim
from dspsim.kernels.elementwise.binary import Binary, Clamp, IntegerDivision
from dspsim.kernels.elementwise.compare import Compare
from dspsim.kernels.elementwise.tile import Select
from dspsim.kernels.elementwise.unary import Unary
from dspsim.kernels.engine.plan import BoundCalls
from dspsim.kernels.kernel import Call
from dspsim.kernels.operand import Operand
from support.bits import assert_same_bits

INTEGERS, FLOATS = ["int32", "int64"], ["float32", "float64"]
SHAPES = [(3, 1), (2, 255), (2, 257), (70, 1030)]  # around a tile, and enough for threads
LAYOUTS = ["dense", "transposed", "row", "column", "one"]


def values(rng, dtype, shape):
    dtype = np.dtype(dtype)
    if dtype.kind == "f":
        edges, usual = [0.0, -0.0, np.inf, -np.inf, np.nan, 1e-40], rng.normal(0, 4, shape)
    elif dtype.kind == "b":
        edges, usual = [False], rng.integers(0, 2, shape)
    else:
        edges, usual = [np.iinfo(dtype).min, np.iinfo(dtype).max], rng.integers(-70, 70, shape)
    return np.where(rng.random(shape) < 0.3, rng.choice(np.array(edges, dtype), shape), usual.astype(dtype))


def operand(rng, dtype, shape, layout):
    if layout == "transposed":
        return Operand.of(values(rng, dtype, shape[::-1])).permute((1, 0))
    stored = {"dense": shape, "row": shape[1:], "column": (shape[0], 1), "one": ()}[layout]
    return Operand.of(values(rng, dtype, stored)).broadcast_to(shape)


def run(kernel, inputs, out, threads=1):
    BoundCalls([Call(kernel, tuple(inputs), (out,))], threads).run()
    return out.array()


def check(kernel, dtypes, model):
    """Each input meets each layout."""
    rng = np.random.default_rng(0)
    for shape in SHAPES:
        for turn in range(len(LAYOUTS) + 1):
            layouts = [LAYOUTS[(turn + 2 * k) % len(LAYOUTS) if turn else 0] for k in range(len(dtypes))]
            inputs = [operand(rng, dtype, shape, layout) for dtype, layout in zip(dtypes, layouts, strict=True)]
            with np.errstate(all="ignore"):
                expected = model(*(source.array() for source in inputs))
            assert_same_bits(run(kernel, inputs, Operand.allocated(expected.dtype, shape), 1 + turn % 2), expected)


def maximum(a, b):
    return np.where((b > a) | (b != b), b, a)


def minimum(a, b):
    return np.where((b < a) | (b != b), b, a)


UNARY = {
    "neg": np.negative,
    "abs": lambda x: np.where(x < 0, -x, x),
    "relu": lambda x: np.where(x < 0, 0, x),
    "sign": lambda x: np.where(x == 0, 0, np.sign(x)),
}
FLOAT_UNARY = {"sqrt": np.sqrt, "floor": np.floor, "ceil": np.ceil, "trunc": np.trunc, "rint": np.rint}
BINARY = {"add": np.add, "sub": np.subtract, "mul": np.multiply, "maximum": maximum, "minimum": minimum}
FLOAT_BINARY = {"div": np.divide}
INTEGER_BINARY = {
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "left_shift": lambda a, b: a << (b % (8 * a.itemsize)),
    "right_shift": lambda a, b: a >> (b % (8 * a.itemsize)),
}


@pytest.mark.parametrize("dtype", INTEGERS + FLOATS)
def test_unary(dtype):
    for function, model in (UNARY | FLOAT_UNARY if dtype in FLOATS else UNARY).items():
        check(Unary(function), [dtype], model)


@pytest.mark.parametrize("dtype", INTEGERS + FLOATS)
def test_binary_and_clamp(dtype):
    for function, model in (BINARY | (FLOAT_BINARY if dtype in FLOATS else INTEGER_BINARY)).items():
        check(Binary(function), [dtype] * 2, model)
    check(Clamp(), [dtype] * 3, lambda x, low, high: minimum(maximum(x, low), high))


@pytest.mark.parametrize("dtype", ["bool", "uint8", *INTEGERS, *FLOATS])
def test_compare(dtype):
    for relation in ("eq", "ne", "lt", "le", "gt", "ge"):
        check(Compare(relation), [dtype] * 2, getattr(np.ndarray, f"__{relation}__"))


@pytest.mark.parametrize("dtype", ["int8", "float16", "float32", "int64"])
def test_select(dtype):
    check(Select(), ["uint8", dtype, dtype], np.where)


def truncated_quotient(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


DIVISIONS = {
    "div": truncated_quotient,
    "floor_divide": lambda a, b: a // b,
    "remainder": lambda a, b: a - b * truncated_quotient(a, b),
}


@pytest.mark.parametrize("dtype", INTEGERS)
@pytest.mark.parametrize("function", DIVISIONS)
def test_integer_division_fails_only_where_x86_traps(dtype, function):
    lowest, highest = np.iinfo(dtype).min, np.iinfo(dtype).max
    numbers, kernel = [lowest, lowest + 1, -7, -2, -1, 0, 1, 2, 7, highest], IntegerDivision(function)
    assert kernel.can_fail
    for a in numbers:
        for b in numbers:
            inputs, out = [Operand.of(np.array([n], dtype)) for n in (a, b)], Operand.allocated(np.dtype(dtype), (1,))
            if b == 0 or (a, b) == (lowest, -1):
                with pytest.raises(dspsim.Error, match="divided by zero"):
                    run(kernel, inputs, out)
            else:
                assert run(kernel, inputs, out).item() == DIVISIONS[function](a, b)


@pytest.mark.parametrize("kernel", [Unary("sin"), Unary("relu"), Binary("sub")], ids=lambda k: k.function)
def test_the_output_may_be_the_first_input(kernel):
    x = Operand.of(np.linspace(-5, 5, 1000, dtype=np.float32), constant=False)
    inputs = [x, Operand.of(np.float32(3)).broadcast_to(x.shape)] if isinstance(kernel, Binary) else [x]
    apart = run(kernel, inputs, Operand.allocated(x.dtype, x.shape))
    assert_same_bits(run(kernel, inputs, x), apart)
