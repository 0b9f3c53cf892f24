"""The tensors that a network computes from its inputs, as a graph that is the same for a program and a module."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import prod
from typing import Any, Protocol

from dspsim.errors import Site
from dspsim.kernels.statistics.channel_sums import Affine
from dspsim.program.dtypes import Array, DType
from dspsim.program.records import Shape
from dspsim.runtime.traits import PRODUCTS, Family


@dataclass
class Grid:
    """How integers stand for real numbers. A tensor shares it with those that only select from it."""

    zero_point: float
    scale: float | None = None  # a program does not state it where a multiplier is all that its kernels need

    @property
    def affine(self) -> Affine:
        return Affine(self.scale or 1.0, self.zero_point)


@dataclass(eq=False)
class Activation:
    """A tensor that only rearranges or dequantizes another is not one of its own."""

    number: int  # in the order of execution
    name: str
    family: Family | None  # None for an input
    dtype: DType
    shape: Shape
    channel_axis: int | None = None
    parents: Sequence["Activation"] = ()
    readers: list["Activation"] = field(default_factory=list, repr=False)
    grid: Grid | None = None
    site: Site | None = None
    rounds: bool = False  # its instruction quantizes
    zero_bias: bool = False  # it has a bias, and that is all zeros
    weight_steps: float | None = None  # the distance from zero within which three quarters of its integer weights lie
    channel_weight_steps: float | None = None  # the largest such distance in its median output channel
    reads_state: bool = False  # it reads, or as an input it is, what the last frame left
    sees_input: bool = field(init=False)  # false if it is made from mutable buffers alone
    depth: int = field(init=False)  # the most matrix products on a path to it, its own included

    def __post_init__(self) -> None:
        is_product = self.family in PRODUCTS
        self.depth = max((parent.depth for parent in self.parents), default=0) + (1 if is_product else 0)
        self.sees_input = self.family is None or any(parent.sees_input for parent in self.parents)
        for parent in self.parents:
            parent.readers.append(self)
        if self.channel_axis is None:
            self.channel_axis = self._inherited_axis()

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    @property
    def channels(self) -> int:
        return 1 if self.channel_axis is None else self.shape[self.channel_axis]

    @property
    def channels_last(self) -> Shape:
        """The order of axes that puts the channels last."""
        return tuple(sorted(range(len(self.shape)), key=lambda axis: axis == self.channel_axis))

    @property
    def is_weighted(self) -> bool:
        return self.family in PRODUCTS and self.family != Family.MATMUL

    @property
    def is_real(self) -> bool:
        """Its numbers are, or stand for, real values, and not indices or truths."""
        return self.size > 0 and (self.dtype.kind == "f" or self.grid is not None)

    def _inherited_axis(self) -> int | None:
        for parent in self.parents:
            if parent.shape == self.shape:
                return parent.channel_axis
            if parent.channels > 1 and self.shape.count(parent.channels) == 1:
                return self.shape.index(parent.channels)
        if not self.shape:
            return None
        return 1 if len(self.shape) > 3 else len(self.shape) - 1


Tapes = Mapping[Activation, Array]  # each has a row for each sample of a batch


class Runner(Protocol):
    """One side of the comparison."""

    steady: bool  # false once it is known that the data decides the path or a shape, so that the tapes are of no use

    def survey(self, inputs: list[Any]) -> list[Activation]:
        """The graph, for inputs of these shapes."""

    def tapes_for(self, activations: Sequence[Activation], rows: int) -> Tapes:
        """From now on, `run` keeps these activations and no others."""

    def run(self, inputs: list[Any], row: int | None) -> list[Array]:
        """Returns the outputs as new arrays, and writes the activations to that row of the tapes, if any."""
