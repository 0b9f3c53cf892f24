"""Writes NAME.npz for each sequence here: seeded inputs, and outputs worked out in NumPy alone.

The arithmetic is that of the `generic` target.
"""

from pathlib import Path

import numpy as np

HERE = Path(__file__).parent
F32 = np.float32


def to_int8(values, scale, zero_point):
    return np.clip(np.rint(F32(scale) * values.astype(F32)) + zero_point, -128, 127).astype(np.int8)


def quantized_attention(query, key, value):
    query8, key8 = to_int8(query, 32, 3).astype(np.int32), to_int8(key, 32, -2).astype(np.int32)
    scores8 = to_int8((query8 - 3) @ (key8 + 2).transpose(0, 2, 1), 1 / 128, 5)
    scores = (scores8.astype(F32) - 5) * F32(0.125)
    attended = np.zeros((2, 4, 3), F32)
    for k in range(6):  # in order, with a rounding after each step
        attended += scores[:, :, k, None] * value[:, None, k, :]
    return attended


def quantized_linear(x):
    weight = np.load(HERE / "quantized_linear.constants.npz")["weight"].astype(np.int32)
    sums = (x.astype(np.int32) + 4) @ weight.T + [120, -3000, 0, 45, 7000, -1]
    return to_int8(sums, 1518500250 / 2**31 * 2**-9, 2)


def running_average(frame):
    return F32(0.75) + F32(0.25) * frame


def sum_of_rows(rows):
    return rows.sum(axis=0, dtype=np.int32)


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    np.savez(HERE / "quantized_linear.constants.npz", weight=rng.integers(-128, 128, (6, 40), np.int8))
    for model, inputs in {
        quantized_attention: [rng.standard_normal(shape, F32) for shape in [(2, 4, 8), (2, 6, 8), (2, 6, 3)]],
        quantized_linear: [rng.integers(-128, 128, (3, 40), np.int8)],
        running_average: [rng.standard_normal(4, F32)],
        sum_of_rows: [rng.integers(-1000, 1000, (5, 3), np.int32)],
    }.items():
        named = {f"input{position}": array for position, array in enumerate(inputs)}
        np.savez(HERE / f"{model.__name__}.npz", **named, output0=model(*inputs))
