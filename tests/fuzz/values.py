"""Random numbers and arrays, weighted towards the edges. `rng` is a `random.Random` throughout the fuzzer."""

from math import prod

import numpy as np

from dspsim.program.dtypes import SCALAR_TYPE_CODES, dtype_named, is_floating
from dspsim.program.records import TensorSpec

DTYPES = [dtype_named(name) for name in (*SCALAR_TYPE_CODES, *["float32", "int8", "uint8", "int32", "int64"] * 2)]
_POWERS = (4, 5, 6, 7, 8, 15, 16, 24, 30, 31, 31, 32, 40, 62, 63, 63)
_FLOATS = (0.0, -0.0, 0.5, 1.0, -1.0, 2.5, 1e-3, 1e-40, 5e-324, 3e9, -1e19, 3.4e38, 1e300, np.inf, -np.inf, np.nan)


def integer(rng, near=0):
    """One that fits in 64 bits."""
    roll = rng.random()
    if roll < 0.65:
        value = rng.choice([0, 1, -1, 2, 3, near + 1, near - 1, -near, 2 * near, rng.randint(-5, 20)])
    else:
        value = rng.choice([1, 1, -1]) * 2 ** rng.choice(_POWERS) + rng.choice([-1, 0, 0, 1])
    return max(-(2**63), min(value, 2**63 - 1))


def real(rng, near=1.0):
    return rng.choice(_FLOATS) if rng.random() < 0.7 else near * rng.uniform(-3, 3)


def size(rng):
    return rng.choice([0, 0, 1, 1, 1, 2, 2, 3, 3, 4, 5, 7, 8, 15, 16, 17, 31, 33, 64, 65])


def shape(rng):
    rank = rng.choice([0, 1, 1, 2, 2, 2, 3, 3, 4, 4, 4, 5, 16])
    if rank == 16:
        return tuple(rng.choice([1, 1, 1, 2]) for _ in range(rank))
    return tuple(size(rng) if rank < 3 else rng.choice([0, 1, 1, 2, 2, 3, 3, 4, 5]) for _ in range(rank))


def dim_order(rng, rank):
    return (0, *range(2, rank), 1) if rank > 2 and rng.random() < 0.7 else tuple(rng.sample(range(rank), rank))


def array(rng, dtype, shape):
    """Small numbers, which pass as indices and sizes, or any bits."""
    count, roll = prod(shape), rng.random()
    if roll < 0.3 and dtype.kind != "b":
        return np.frombuffer(rng.randbytes(count * dtype.itemsize), dtype).reshape(shape).copy()
    noise = np.frombuffer(rng.randbytes(count), np.int8)
    if rng.random() < 0.15:
        noise = noise * (noise % 4 == 1)  # mostly zeros
    if not is_floating(dtype):
        values = noise if dtype.itemsize == 1 and dtype.kind != "b" else noise & 1 if roll < 0.8 else noise >> 5
    else:
        values = np.array(_FLOATS)[noise & 15] if roll < 0.45 else noise / 32
    with np.errstate(all="ignore"):
        return values.astype(dtype).reshape(shape)


def some(rng, *items):
    return [item for item in items if rng.random() < 0.4]


def inputs_for(rng, method):
    def made(spec):
        smaller = spec.dynamism and rng.random() < 0.4
        sizes = tuple(rng.choice([size, rng.randint(0, size)]) for size in spec.shape) if smaller else spec.shape
        return array(rng, spec.dtype, sizes)

    specs = [method.values[index] for index in method.inputs]
    return [made(spec) if isinstance(spec, TensorSpec) else spec for spec in specs]


def spoiled(rng, right):
    """A copy, of which a part or all is wrong in one of the ways that faults of kernels and memory have."""
    flat = right.flatten()
    ways = [
        lambda: array(rng, flat.dtype, flat.shape),
        lambda: np.zeros_like(flat),
        lambda: flat[::-1],
        lambda: np.roll(flat, rng.choice([1, -1, 4])),
        lambda: right.T.flatten(),
        lambda: (flat.view(f"u{flat.itemsize}") ^ 1).view(flat.dtype),
    ]
    part = rng.choice([slice(None), slice(None), slice(1), slice(-3, None), slice(None, None, 2), slice(4, 20)])
    flat[part] = rng.choice(ways)()[part]
    return flat.reshape(right.shape)
