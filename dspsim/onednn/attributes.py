"""benchdnn's `--attr-scales` and `--attr-zero-points`: parsing, printing and the tables that it generates for them."""

import math
from typing import NamedTuple

import numpy as np

from dspsim.errors import invalid
from dspsim.onednn.values import INT32_MAX, INT32_MIN, decimal, fields, one_of, quoted, terms
from dspsim.program.dtypes import FLOAT32, INT32, Array
from dspsim.program.records import Shape

COMMON, PER_OC, PER_DIM_1 = "common", "per_oc", "per_dim_1"
# Bit i is set where the values vary along dimension i.
POLICY_MASKS = {
    COMMON: 0,
    PER_OC: 0b10,
    "per_dim_0": 0b1,
    PER_DIM_1: 0b10,
    "per_dim_01": 0b11,
    "per_dim_2": 0b100,
    "per_dim_023": 0b1101,
    "per_dim_23": 0b1100,
    "per_dim_03": 0b1001,
    "per_dim_3": 0b1000,
    "per_tensor": 0xFFF,
}
_ARGUMENTS = ("src", "dst", "wei")  # in the order that scales print in


class Entry(NamedTuple):
    """The scale or the zero point of one argument."""

    argument: str
    policy: str
    value: float
    runtime: bool  # written with a trailing `*`

    def __str__(self) -> str:
        value = self.value if isinstance(self.value, int) else f"{self.value:g}"
        return f"{self.argument}:{self.policy}:{value}{'*' if self.runtime else ''}"


Entries = tuple[Entry, ...]  # in printed order, and without those that are defaults


def find(entries: Entries, argument: str) -> Entry | None:
    return next((entry for entry in entries if entry.argument == argument), None)


def policy(text: str) -> str:
    return one_of(COMMON if text.lower() == "host_scalar" else text.lower(), POLICY_MASKS, "policy")


def policy_or_mask(text: str) -> str:
    """Later releases also take a binary post-op's mask as a number."""
    return next((name for name, mask in POLICY_MASKS.items() if text == str(mask)), None) or policy(text)


def masked(shape: Shape, mask: int) -> Shape:
    """`shape` with ones for the dimensions outside `mask`."""
    return tuple(length if mask >> d & 1 else 1 for d, length in enumerate(shape))


def parse_scales(text: str) -> Entries:
    scales = {}
    for term in terms(text):
        entry = _entry(*fields(term.removesuffix(":f32"), "ARG:POLICY[:SCALE[*]]", 2, 3))
        if entry.value < 0:
            raise invalid(f"a scale must not be negative, found {quoted(term)}")
        scales[entry.argument] = entry
    return without_default_scales(tuple(scales[argument] for argument in _ARGUMENTS if argument in scales))


def without_default_scales(scales: Entries) -> Entries:
    return tuple(entry for entry in scales if entry[1:] != (COMMON, 1, False))


def parse_zero_points(text: str) -> Entries:
    """benchdnn reads the value as a float32 and truncates it. It prints the entries last first."""
    points = {}
    for term in terms(text):
        written = term.removesuffix(":s32")
        if written.count(":") == 1 and not written.endswith(COMMON):  # later releases give a table no first value
            written += ":0"
        entry = _entry(*fields(written, "ARG:POLICY:ZERO_POINT[*]", 3, 3))
        if not INT32_MIN <= entry.value <= INT32_MAX:
            raise invalid(f"a zero point must fit in 32 bits once it is read as a float32, found {quoted(term)}")
        entry = entry._replace(value=int(entry.value))
        if entry[1:] != (COMMON, 0, False):
            points[entry.argument] = entry
    return tuple(reversed(points.values()))


def _entry(argument: str, policy_name: str, value: str = "1") -> Entry:
    argument = one_of("src" if argument == "src0" else argument, _ARGUMENTS, "argument")
    return Entry(argument, policy(policy_name), decimal(value.removesuffix("*")), value.endswith("*"))


def overall_gain(scales: Entries) -> float:
    """By how much the scales multiply a result, or 1 if that is extreme. It sets the range of seeded data."""
    gain = math.prod(max(entry.value, 1e-30) ** (-1 if entry.argument == "dst" else 1) for entry in scales)
    return gain if 1e-9 < gain < 1e9 else 1.0


def reorder_scales(value: float, shape: Shape) -> Array:
    """All equal, except that the last of several is halved."""
    table = np.full(shape, value, FLOAT32)
    if table.size > 1:
        table.flat[-1] /= np.float32(2)
    return table


def channel_scales(value: float, count: int) -> Array:
    """Even entries halve and odd ones double, each series turning round to stay between 1/32 and 32."""
    settled, period = 400, 20  # from any float32, both series are in their cycles of ten within 200 steps
    two, turn = np.float32(2), np.float32(1024)
    even, odd = np.float32(value), np.float32(value) / two
    head = []
    with np.errstate(all="ignore"):
        for _ in range(math.ceil(min(count, settled) / 2)):
            head += [even, odd]
            even, odd = even / two, odd * two
            even, odd = even * turn if even < 1 / 32 else even, odd / turn if odd > 32 else odd
    table = np.array(head, FLOAT32)
    return table[:count] if count <= settled else np.concatenate([table, np.resize(table[-period:], count - settled)])


def zero_point_table(value: float, count: int) -> Array:
    return (int(value) + np.arange(count) % 3).astype(INT32)
