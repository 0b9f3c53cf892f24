"""Where a format tag, or a list of strides, puts a tensor's elements in memory."""

import math
import re
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from dspsim.errors import invalid
from dspsim.onednn.values import MAX_RANK, UNDEFINED, print_dimensions, quoted
from dspsim.program.dtypes import Array
from dspsim.program.records import Shape

ANY = "any"

_LETTERS = "abcdefghijkl"
_TAG = re.compile(r"[a-zA-Z]{1,13}([1-9][0-9]{0,5}[a-z]){0,12}")
_AXIS = re.compile(r"([0-9]*)([a-zA-Z])")
# Tags such as nChw16c name dimensions by their meaning: the letters in logical order, and those that must appear.
_NAMED_DIMENSIONS = {"goidhw": "goi", "oidhw": "oi", "ncdhw": "nc", "tnc": "tn", "ldnc": "ldnc", "ldigo": "ldo"}


class Blocked(NamedTuple):
    """Memory runs through the dimensions in `order`, and within those through `blocks`, each a dimension and a size.

    A blocked dimension is padded with zeros to a whole number of blocks.
    """

    shape: Shape
    order: Shape
    blocks: tuple[tuple[int, int], ...] = ()

    @property
    def size(self) -> int:
        return math.prod(self._padded())

    @property
    def is_row_major(self) -> bool:
        return not self.blocks and self.order == tuple(range(len(self.shape)))

    def pack(self, logical: Array) -> Array:
        if self.is_row_major or not logical.size:
            return logical.reshape(-1)
        padded = np.zeros(self._padded(), logical.dtype)
        padded[tuple(map(slice, self.shape))] = logical
        split, axes = self._split()
        return padded.reshape(split).transpose(axes).reshape(-1)

    def unpack(self, physical: Array) -> Array:
        if not physical.size:
            return physical.reshape(self.shape)
        split, axes = self._split()
        padded = physical.reshape([split[axis] for axis in axes]).transpose(np.argsort(axes)).reshape(self._padded())
        return padded[tuple(map(slice, self.shape))]

    def _block_size(self, dimension: int) -> int:
        return math.prod(size for owner, size in self.blocks if owner == dimension)

    def _padded(self) -> Shape:
        return tuple(length + -length % self._block_size(d) for d, length in enumerate(self.shape))

    def _split(self) -> tuple[list[int], list[int]]:
        """The padded shape with each dimension split into its blocks, and those axes in memory order."""
        rank = len(self.shape)
        owners = [*self.order, *(owner for owner, _ in self.blocks)]
        sizes = [*(self._padded()[d] // self._block_size(d) for d in self.order), *(size for _, size in self.blocks)]
        logical = sorted(range(rank + len(self.blocks)), key=owners.__getitem__)
        return [sizes[axis] for axis in logical], [logical.index(axis) for axis in range(len(logical))]


class Strided(NamedTuple):
    """Strides count elements. Gaps hold zeros."""

    shape: Shape
    strides: Shape

    @property
    def size(self) -> int:
        if 0 in self.shape:
            return 0
        return max(1, *(length * stride for length, stride in zip(self.shape, self.strides, strict=True)))

    @property
    def is_row_major(self) -> bool:
        return self.strides == tuple(math.prod(self.shape[d + 1 :]) for d in range(len(self.shape)))

    def pack(self, logical: Array) -> Array:
        physical = np.zeros(self.size, logical.dtype)
        self.unpack(physical)[...] = logical
        return physical

    def unpack(self, physical: Array) -> Array:
        bits = physical.view(f"u{physical.itemsize}")  # as_strided does not know bfloat16
        return as_strided(bits, self.shape, [stride * bits.strides[0] for stride in self.strides]).view(physical.dtype)


MemoryLayout = Blocked | Strided


def strided(shape: Shape, strides: Shape) -> Strided:
    pair = f"strides {print_dimensions(strides)} for dimensions {print_dimensions(shape)}"
    if len(strides) != len(shape):
        raise invalid(f"{pair}: there must be one for each dimension")
    least = 1
    for stride, length in sorted(zip(strides, shape, strict=True)):
        if length > 1 and 0 not in shape:
            if stride < least:
                raise invalid(f"{pair} make elements overlap")
            least = stride * length
    return Strided(shape, strides)


def tagged(shape: Shape, tag: str) -> Blocked:
    if tag in (ANY, UNDEFINED):
        return Blocked(shape, tuple(range(len(shape))))
    order, blocks = _axes(tag, len(shape))
    if len(order) != len(shape):
        raise invalid(
            f"tag {quoted(tag)} has {len(order)} dimension(s), but {print_dimensions(shape)} has {len(shape)}"
        )
    return Blocked(shape, order, blocks)


def format_tag(text: str) -> str:
    if text not in (ANY, UNDEFINED):
        _axes(text, MAX_RANK)
    return text


@lru_cache(maxsize=1024)
def _axes(tag: str, rank: int) -> tuple[Shape, tuple[tuple[int, int], ...]]:
    """`rank` matters only to a tag with an `x`, which stands for the dimensions that it does not name."""
    axes = _AXIS.findall(tag) if _TAG.fullmatch(tag) else []
    letters = {letter.lower() for _, letter in axes}
    alphabet = _LETTERS
    if tag == "x":
        axes = [("", "a")]
    elif "x" in letters and letters <= {*_LETTERS, "x"} and tag.count("x") == 1 and ("", "x") in axes:
        named = max([2, *(_LETTERS.index(letter) + 1 for letter in letters - {"x"})])
        at = axes.index(("", "x"))
        axes[at : at + 1] = [("", letter) for letter in _LETTERS[named:]]
        axes = [axis for axis in axes if axis[1].lower() not in _LETTERS[rank:]]
    else:
        for family, required in _NAMED_DIMENSIONS.items():
            if set(required) <= letters <= set(family):
                alphabet = "".join(letter for letter in family if letter in letters)

    outer = [letter for size, letter in axes if not size]
    order = tuple(alphabet.find(letter.lower()) for letter in outer)
    capitals = {letter.lower() for letter in outer if letter.isupper()}
    if not order or sorted(order) != list(range(len(order))) or capitals != {letter for size, letter in axes if size}:
        raise invalid(f"unknown tag {quoted(tag)}; expected one like abx, acb, nhwc or aBx16b")
    return order, tuple((alphabet.index(letter), int(size)) for size, letter in axes if size)
