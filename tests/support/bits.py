import numpy as np


def assert_same_bits(found, expected):
    """Equal type, shape and bits, except that any NaN equals any NaN."""
    found, expected = np.asarray(found), np.asarray(expected)
    if found.dtype.name == "bfloat16" and expected.dtype.itemsize == 2:  # an .npz holds only its bits
        expected = expected.view(found.dtype)
    assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
    found, expected, bits = found.ravel(), expected.ravel(), f"u{found.itemsize}"
    differs = (found.view(bits) != expected.view(bits)) & ~((found != found) & (expected != expected))
    at = np.flatnonzero(differs)[:5]
    assert not differs.any(), f"{differs.sum()} of {found.size} differ; at {at}: {found[at]}, expected {expected[at]}"
