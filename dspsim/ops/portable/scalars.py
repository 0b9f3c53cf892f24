"""The runtime's own operators on numbers, which compute sizes and steer loops. Integers are int64 and wrap."""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from dspsim.errors import ErrorCode
from dspsim.ops.portable._traits import PRIMITIVES_FILE
from dspsim.ops.registry import Function, op
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.schema import Scalar
from dspsim.runtime.traits import Family, Traits

Operation = Callable[..., Any]
_LOWEST, _HIGHEST = -(2**63), 2**63 - 1
_SCALAR = Traits(Family.SCALAR, upstream=PRIMITIVES_FILE)


def _primitive(name: str, **fixed: Operation) -> Callable[[Function], Function]:
    return op(f"executorch_prim::{name}", traits=_SCALAR, primitive=True, fixed=fixed)


def _check_kinds(ctx: KernelRuntimeContext, kinds: tuple[type, ...], *values: Scalar) -> None:
    for value in values:
        if type(value) not in kinds:
            names = " or ".join(kind.__name__ for kind in kinds)
            ctx.fail(f"the operands must be of type {names}, found {value}", ErrorCode.InvalidType)
        ctx.check(isinstance(value, float) or _LOWEST <= value <= _HIGHEST, "an integer argument must fit in int64")


def _alike(ctx: KernelRuntimeContext, a: Scalar, b: Scalar) -> tuple[float, float]:
    """Both as integers if both are integers, and otherwise both as floats."""
    if type(a) is type(b) is int and _LOWEST <= a <= _HIGHEST and _LOWEST <= b <= _HIGHEST:  # as in each turn of a loop
        return a, b
    _check_kinds(ctx, (int, float), a, b)
    return (a, b) if type(a) is type(b) else (float(a), float(b))


def _wrapped(value: Scalar) -> Scalar:
    return value if isinstance(value, float) else (value - _LOWEST) % 2**64 + _LOWEST


def _check_divisible(ctx: KernelRuntimeContext, a: Scalar, b: Scalar) -> None:
    _check_kinds(ctx, (int,), a, b)
    ctx.check(b != 0 and (a, b) != (_LOWEST, -1), f"the integer {a} cannot be divided by {b}")


@_primitive("add.Scalar", function=operator.add)
@_primitive("sub.Scalar", function=operator.sub)
@_primitive("mul.Scalar", function=operator.mul)
def arithmetic(ctx: KernelRuntimeContext, a: Scalar, b: Scalar, function: Operation) -> Scalar:
    return _wrapped(function(*_alike(ctx, a, b)))


@_primitive("neg.Scalar")
def neg(ctx: KernelRuntimeContext, a: Scalar) -> Scalar:
    _check_kinds(ctx, (int, float), a)
    return _wrapped(-a)


@_primitive("truediv.Scalar")
def truediv(ctx: KernelRuntimeContext, a: Scalar, b: Scalar) -> Scalar:
    _check_kinds(ctx, (int, float), a, b)
    return float(np.float64(a) / np.float64(b))


@_primitive("floordiv.Scalar")
def floordiv(ctx: KernelRuntimeContext, a: Scalar, b: Scalar) -> Scalar:
    a, b = _alike(ctx, a, b)
    if isinstance(a, int):
        _check_divisible(ctx, a, b)
        return int(a // b)
    if b == 0:
        return math.copysign(math.inf, a)
    rest = float(np.fmod(a, b))
    truncated = (a - rest) / b
    return truncated - 1 if rest != 0 and (rest < 0) != (b < 0) else truncated


@_primitive("floordiv.int")
def truncating_div(ctx: KernelRuntimeContext, a: int, b: int) -> Scalar:
    """Rounds towards zero, despite its name."""
    return (a - int(mod(ctx, a, b))) // b


@_primitive("mod.Scalar")
def mod(ctx: KernelRuntimeContext, a: Scalar, b: Scalar) -> Scalar:
    """Has the sign of `a`, as in C."""
    _check_divisible(ctx, a, b)
    return abs(a) % abs(b) * (-1 if a < 0 else 1)


@_primitive("mod.int")
def mod_int(ctx: KernelRuntimeContext, a: int, b: int) -> Scalar:
    return mod(ctx, a, b)


@_primitive("sym_max.Scalar", function=max)
@_primitive("sym_min.Scalar", function=min)
def extreme(ctx: KernelRuntimeContext, a: Scalar, b: Scalar, function: Operation) -> Scalar:
    _check_kinds(ctx, (int,), a, b)
    return int(function(a, b))


@_primitive("eq.Scalar", function=operator.eq)
@_primitive("lt.Scalar", function=operator.lt)
@_primitive("le.Scalar", function=operator.le)
@_primitive("gt.Scalar", function=operator.gt)
@_primitive("ge.Scalar", function=operator.ge)
def compare(ctx: KernelRuntimeContext, a: Scalar, b: Scalar, function: Operation) -> Scalar:
    return bool(function(a, b) if type(a) is type(b) is bool else function(*_alike(ctx, a, b)))


@_primitive("ceil.Scalar", function=math.ceil)
@_primitive("round.Scalar", function=round)
@_primitive("trunc.Scalar", function=math.trunc)
def to_integer(ctx: KernelRuntimeContext, a: Scalar, function: Operation) -> Scalar:
    """NaN and values out of range give the lowest int64, as on x86-64."""
    _check_kinds(ctx, (float,), a)
    return int(function(a)) if abs(a) < 2**63 else _LOWEST


@_primitive("sym_int.Scalar")
def sym_int(ctx: KernelRuntimeContext, a: Scalar) -> Scalar:
    _check_kinds(ctx, (int, float, bool), a)
    return to_integer(ctx, a, math.trunc) if isinstance(a, float) else int(a)


@_primitive("sym_float.Scalar")
def sym_float(ctx: KernelRuntimeContext, a: Scalar) -> Scalar:
    _check_kinds(ctx, (int, float, bool) if ctx.target.release.sym_float_takes_bool else (int, float), a)
    return float(a)


@_primitive("sym_not.Scalar")
def sym_not(ctx: KernelRuntimeContext, a: Scalar) -> Scalar:
    _check_kinds(ctx, (bool,), a)
    return not a


@_primitive("sym_ite.Scalar")
def sym_ite(ctx: KernelRuntimeContext, b: Scalar, t: Scalar, f: Scalar) -> Scalar:
    _check_kinds(ctx, (bool,), b)
    return t if b else f
