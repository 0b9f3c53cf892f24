"""The maths functions against recordings of the real libraries, and the fused multiply-add against fractions."""

import ctypes
import math

import numpy as np
import pytest

from dspsim.kernels.elementwise.unary import Unary
from dspsim.kernels.engine.plan import run_once
from dspsim.kernels.maths.functions import FUNCTIONS, Maths, MultiplyAdd, Power
from dspsim.kernels.maths.library import MathsLibrary
from dspsim.kernels.operand import Operand
from support import DATA
from support.bits import assert_same_bits
from support.kernels import fused, run_kernel
from support.maths_sample import checksums, edges, power_arguments, seeded
from support.platforms import MATHS_LIBRARY

pytestmark = pytest.mark.usefixtures("isa")

RECORDED = np.load(DATA / "builds" / "maths.npz")
MODELLED = pytest.mark.parametrize("library", ["GLIBC", "NEWLIB", "NEWLIB_FMA"])


def evaluate(function, library, x):
    return run_kernel(Maths(function, MathsLibrary[library]), [x], "float32", x.shape)


@MODELLED
@pytest.mark.parametrize("function", ["exp", "expm1", "tanh", "log", "erf", "log1p", "sin", "cos", "gelu"])
def test_a_function_has_the_bits_of_the_real_library(function, library):
    assert_same_bits(evaluate(function, library, edges()), RECORDED[f"{library}/{function}/edges"])
    assert_same_bits(checksums(evaluate(function, library, seeded())), RECORDED[f"{library}/{function}/crc32"])


@MODELLED
def test_a_power_has_the_bits_of_the_real_library(library):
    special, sample = (run_kernel(Power(MathsLibrary[library]), xy, "float32", xy[0].shape) for xy in power_arguments())
    assert_same_bits(special, RECORDED[f"{library}/pow/edges"])
    assert_same_bits(checksums(sample), RECORDED[f"{library}/pow/crc32"])


def test_a_power_on_the_host_library_calls_it():
    real = ctypes.CFUNCTYPE(*[ctypes.c_float] * 3)(("powf", ctypes.CDLL(MATHS_LIBRARY)))
    x, y = (argument[-1] for argument in power_arguments()[1])
    found = run_kernel(Power(MathsLibrary.HOST), [x, y], "float32", x.shape)
    assert_same_bits(found, np.array(list(map(real, x, y)), np.float32))


@pytest.mark.parametrize("library", MathsLibrary.__members__)
def test_sigmoid_is_made_of_exp(library):
    x = np.concatenate([edges(), seeded()[-1]])
    with np.errstate(all="ignore"):
        assert_same_bits(evaluate("sigmoid", library, x), 1 / (1 + evaluate("exp", library, -x)))


@pytest.mark.parametrize("function", ["exp", "expm1", "tanh", "log", "erf", "log1p", "sin", "cos"])
def test_the_host_library_is_really_called(function):
    real = ctypes.CFUNCTYPE(ctypes.c_float, ctypes.c_float)((f"{function}f", ctypes.CDLL(MATHS_LIBRARY)))
    x = seeded()[-1]
    assert_same_bits(evaluate(function, "HOST", x), np.array([real(value) for value in x], np.float32))


@MODELLED
@pytest.mark.parametrize(
    "value",
    # The quick estimate alone would round the first five the wrong way. The rest lie around the ends of its range.
    ["0x1.eff6p+1", "-0x1.04cf32p+0", "-0x1.680afap+0", "-0x1.1c6584p+1", "-0x1.3697p+1"]
    + [f"{sign}0x1.{digits}p+2" for sign in "+-" for digits in ("5ffffe", "6", "600002", "7")],
)
def test_gelu_where_its_quick_estimate_cannot_decide(library, value):
    x = float.fromhex(value)
    expected = np.float32(0.5 * x * (1 + math.erf(x * math.sqrt(0.5))))
    assert_same_bits(evaluate("gelu", library, np.full(16, x, np.float32)), np.full(16, expected))


def test_gelu_on_the_host_library_is_computed_in_float64():
    x = seeded()[-1]
    wide = run_kernel(Unary("gelu"), [x.astype(np.float64)], "float64", x.shape)
    assert_same_bits(evaluate("gelu", "HOST", x), wide.astype(np.float32))


@MODELLED
@pytest.mark.parametrize("function", FUNCTIONS)
def test_any_length_may_be_computed_in_place(function, library):
    x = seeded()[-1, :35]
    expected = evaluate(function, library, x)
    for length in (1, 3, 4, 7, 15, 16, 17, 33):
        values = x.copy()
        operand = Operand.of(values[:length], constant=False)
        run_once(Maths(function, MathsLibrary[library]), [operand], [operand])
        assert_same_bits(values, np.concatenate([expected[:length], x[length:]]))


def test_a_multiply_add_rounds_once():
    rng = np.random.default_rng(0)
    a, b, c = rng.normal(size=(3, 1203)).astype(np.float32)
    c[:300] = -(a * b)[:300]  # only the product's lost bits are left
    # Products that lie on a tie, which an addend too small for float64 decides.
    a[300:600], b[300:600] = 4097, 2 * rng.integers(2048, 4095, 300) + 1
    c[300:600] = rng.choice([-(2.0**-40), 0, 2.0**-40], 300)
    a[600:900] *= np.float32(1e-20)
    b[600:900] *= np.float32(1e-20)
    c[600:900] *= np.float32(1e-40)
    assert_same_bits(run_kernel(MultiplyAdd(), [a, b, c], "float32", a.shape), fused(a, b, c))


def test_a_multiply_add_of_zeros_and_infinities():
    special = np.array([0.0, -0.0, 2, -(2.0**127), 2.0**127, np.inf, -np.inf, np.nan], np.float32)
    a, b, c = (axis.ravel() for axis in np.meshgrid(special, special, special))
    with np.errstate(all="ignore"):
        expected = (a.astype(np.float64) * b + c).astype(np.float32)  # no sum of these is near a tie
    assert_same_bits(run_kernel(MultiplyAdd(), [a, b, c], "float32", a.shape), expected)
