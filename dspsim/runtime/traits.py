"""What an operator says about itself. Target rules and analysis select on this, and never on parts of its name."""

from collections.abc import Mapping
from enum import Enum, StrEnum, auto
from typing import Any, NamedTuple


class Family(StrEnum):
    """The kind of computation, whatever the namespace, the overload and the types."""

    CONVOLUTION = "convolution"
    TRANSPOSED_CONVOLUTION = "transposed convolution"
    LINEAR = "linear"  # a matrix product with a weight, as in a fully connected layer
    MATMUL = "matmul"  # of two tensors, either of which may be computed
    POOLING = "pooling"
    RESAMPLING = "resampling"
    NORMALIZATION = "normalization"
    SOFTMAX = "softmax"
    QUANTIZE = "quantize"
    DEQUANTIZE = "dequantize"
    REQUANTIZE = "requantize"
    RELU = "relu"
    ELEMENTWISE = "elementwise"
    REDUCTION = "reduction"
    MOVEMENT = "movement"  # copies, selects or rearranges elements
    FILL = "fill"
    SCALAR = "scalar"  # returns a number, not a tensor
    OTHER = "other"


PRODUCTS = (Family.CONVOLUTION, Family.TRANSPOSED_CONVOLUTION, Family.LINEAR, Family.MATMUL)


class Axes(NamedTuple):
    """What the dimensions of a tensor mean."""

    channel: int | None
    spatial: tuple[int, ...]


class Layout(Enum):
    """Where the channels are in a tensor's shape. Its dim order, which is about memory, has no part in this."""

    UNKNOWN = auto()
    CHANNELS_FIRST = auto()  # [batch, channels, *spatial]
    CHANNELS_LAST = auto()  # [batch, *spatial, channels]
    PLANES = auto()  # [..., channels, height, width], where the batch may be absent
    FEATURES_LAST = auto()  # [..., features]

    def axes(self, rank: int) -> Axes:
        if self is Layout.CHANNELS_FIRST and rank >= 2:
            return Axes(1, tuple(range(2, rank)))
        if self is Layout.CHANNELS_LAST and rank >= 2:
            return Axes(rank - 1, tuple(range(1, rank - 1)))
        if self is Layout.PLANES and rank >= 2:
            return Axes(rank - 3 if rank > 2 else None, (rank - 2, rank - 1))
        if self is Layout.FEATURES_LAST and rank >= 1:
            return Axes(rank - 1, ())
        return Axes(None, (2, 3) if rank == 4 else ())  # most tensors of rank 4 are images, so reports draw them so


class Roles(NamedTuple):
    """The name of the argument that plays each role, or "" if none does.

    A scale, zero point, multiplier or shift is a number in some overloads and a tensor in others. A zero point
    may be stored negated, as an offset.
    """

    input: str = ""  # the main one
    input_scale: str = ""
    input_zero_point: str = ""
    other: str = ""  # the second operand of a matmul, an add or a mul
    other_scale: str = ""
    other_zero_point: str = ""
    weight: str = ""
    weight_scale: str = ""
    weight_zero_point: str = ""
    bias: str = ""
    folded_bias: str = ""  # if given, it takes the place of the bias, and holds the input's zero point too
    bias_scale: str = ""
    output_scale: str = ""
    output_zero_point: str = ""
    multiplier: str = ""
    shift: str = ""
    padding: str = ""  # a list, with the amount on both sides of each spatial axis
    groups: str = ""
    channel_last: str = ""  # a flag that, if true, makes the layout CHANNELS_LAST

    @property
    def zero_points(self) -> tuple[str, ...]:
        names = self.input_zero_point, self.other_zero_point, self.weight_zero_point, self.output_zero_point
        return tuple(name for name in names if name)


class Values(Enum):
    """What the numbers in an operator's output stand for."""

    PLAIN = auto()  # themselves, or whatever the input's did
    QUANTIZED = auto()  # steps of the output's scale, from the output's zero point
    DEQUANTIZED = auto()  # floats that are whole multiples of the input's scale


class Effect(Enum):
    """What an operator does to its output's memory."""

    WRITES = auto()  # every byte
    VIEW = auto()  # the output takes the input's memory
    NOP = auto()  # nothing: it relies on the memory plan having put the input where the output lies
    UNWRITTEN = auto()  # nothing: the output keeps the bytes that its memory holds


class Traits(NamedTuple):
    family: Family = Family.OTHER
    layout: Layout = Layout.UNKNOWN  # of the main input, and of the result unless `result_layout` is given
    roles: Roles = Roles()
    values: Values = Values.PLAIN
    effect: Effect = Effect.WRITES
    result_layout: Layout | None = None
    weight_channel_axis: int = 0  # that of the output channels, in a weight of the input's rank
    replaces_target: bool = False  # it works in place, and keeps no byte of the input that it mutates
    notes_dim_order: bool = False  # contiguous tensors are no measure of what it means, so it notes a misfit itself
    ignores_bias: bool = False  # it takes a bias, and upstream's kernel never reads it
    overreads_weight: bool = False  # under an int16 input it reads an int8 weight as int16, and so past its end
    unread: tuple[str, ...] = ()  # tensor arguments whose contents do not matter: scratch, or a model for a shape
    takes_complex: bool = False  # without it, a call with a complex tensor is refused before the operator sees it
    upstream: str = ""  # the file that it models, as a path in ExecuTorch's repository

    def with_roles(self, **roles: str) -> "Traits":
        return self._replace(roles=self.roles._replace(**roles))

    def input_axes(self, arguments: Mapping[str, Any], rank: int) -> Axes:
        """Of the main input, in a call with these arguments by name."""
        layout = Layout.CHANNELS_LAST if arguments.get(self.roles.channel_last) else self.layout
        return layout.axes(rank)

    def result_axes(self, arguments: Mapping[str, Any], rank: int) -> Axes:
        return self.result_layout.axes(rank) if self.result_layout else self.input_axes(arguments, rank)

    @property
    def is_weighted_layer(self) -> bool:
        """It sums products of its input and a weight."""
        return self.family in PRODUCTS and self.family is not Family.MATMUL

    @property
    def output_quantization(self) -> tuple[str, str]:
        """The arguments with the scale and the zero point of the output's values. Either is "" if none gives it."""
        if self.values is Values.QUANTIZED:
            return self.roles.output_scale, self.roles.output_zero_point
        if self.values is Values.DEQUANTIZED:
            return self.roles.input_scale, self.roles.input_zero_point
        return "", ""
