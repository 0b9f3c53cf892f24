"""The float32 inputs on which tests/data/builds/maths.npz has real C libraries' results."""

import zlib

import numpy as np

BLOCKS, BLOCK = 64, 2048
# Where a method changes its case, and where a result overflows or vanishes.
_EDGES = """
    00000002 00800000 04000000 24000000 31800000 33000000 33800000 34000000 3e800000 3eb17218 3f000000 3f330000 3f3504e0
    3f35c288 3f580000 3f800000 3f851592 3fa00000 3fb0a3d0 3fb504e0 4036db6e 40c00000 417bd3b8 4195b844 41b00000 4202422f
    421ca6b9 427c65d9 42aeac50 42b17217 42cff1b5 7f800000 7fc00000 3e95f61f 3e99999a 3ed413d7 3f3504f7 3f480000 3f490fd8
    3fc90fdb 4016cbe4 40490fdb 42490fdb 42f00000 43490f80 437ce5f1 4b800000 4d000000 5a000000 6f79be45
"""


def edges():
    """Five neighbours around each edge, with both signs."""
    centres = np.array([int(word, 16) for word in _EDGES.split()])
    bits = (centres[:, None] + np.arange(-2, 3)).ravel()
    return np.concatenate([bits, bits + 2**31]).astype(np.uint32).view(np.float32)


def seeded():
    """[BLOCKS, BLOCK]. Half have any bits, a quarter are from 2^-9 to 2^7 in size, and a quarter lie from -8 to 8."""
    bits = (np.random.PCG64(14).random_raw(BLOCKS * BLOCK) >> 32).astype(np.uint32).reshape(4, -1)
    bits[2] = (bits[2] & 0x87FFFFFF) + (118 << 23)
    bits[3] = (bits[3].view(np.int32) / 2**28).astype(np.float32).view(np.uint32)
    return bits.view(np.float32).reshape(BLOCKS, BLOCK)


def power_arguments():
    """Each pair of some special values, then [BLOCKS, BLOCK] bases with exponents that keep most results in range."""
    sizes = np.array(
        [0, 1e-40, 0.3, 0.5, 1 - 2**-23, 1, 1 + 2**-22, 2, 3, 127, 149.5, 2**24 - 1, 2**28, np.inf, np.nan]
    )
    special = [axis.ravel() for axis in np.meshgrid(*[np.concatenate([sizes, -sizes]).astype(np.float32)] * 2)]
    bases, small = seeded(), np.resize(seeded()[-BLOCKS // 4 :][::-1, ::-1], (BLOCKS, BLOCK))
    exponents = np.where(np.signbit(bases), np.rint(small), small)
    exponents[: BLOCKS // 4] /= 4
    return special, [bases, exponents]


def checksums(results):
    """A CRC-32 for each block, in which all NaNs are alike."""
    bits = np.where(np.isnan(results), 0x7FC00000, results.view(np.uint32)).astype("<u4")
    return np.array([zlib.crc32(block.tobytes()) for block in bits], np.uint32)
