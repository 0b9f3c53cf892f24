"""A tensor's properties as a person writes them."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from dspsim.errors import invalid
from dspsim.program.dim_order import channels_last
from dspsim.program.dtypes import SCALAR_TYPE_CODES, Array, DType, dtype_named
from dspsim.program.records import Dynamism, Placement, Shape, TensorSpec
from dspsim.program.validate import layout_fault
from dspsim.sequence.arguments import suggestion
from dspsim.sequence.constants import Folder, elements
from dspsim.sequence.fields import fields, shown, typed

DYNAMISMS = {"static": Dynamism.STATIC, "bounded": Dynamism.DYNAMIC_BOUND, "unbound": Dynamism.DYNAMIC_UNBOUND}
_KEYS = "dtype shape dim_order dynamism data file key arena offset planned name external following".split()  # noqa: SIM905
_SHORTHAND = re.compile(r"\s*(\w+)\s*\[\s*((?:[0-9]{1,18}\s*(?:,\s*|(?=\])))*)\]\s*")
_MAX_ARENA = 1024


@dataclass(eq=False)
class Declaration:
    """What a sequence says of a tensor. Inference and planning fill in each None."""

    section: str = "values"
    dtype: DType | None = None
    shape: Shape | None = None
    dim_order: Any = None  # as written, since "channels_last" needs the rank
    dynamism: Dynamism | None = None
    data: Array | None = None  # in the logical shape
    planned: bool = True
    arena: int = 1
    offset: int | None = None
    name: str | None = None
    external: bool = False
    following: Array | None = None

    @property
    def complete(self) -> bool:
        return self.dtype is not None and self.shape is not None

    @property
    def needs_offset(self) -> bool:
        return self.planned and self.offset is None

    def layout(self) -> TensorSpec:
        """Without memory or data."""
        assert self.dtype is not None and self.shape is not None
        dim_order = dim_order_named(self.dim_order, len(self.shape))
        if fault := layout_fault(self.shape, dim_order):
            raise invalid(fault)
        return TensorSpec(self.dtype, self.shape, dim_order, self.dynamism or Dynamism.STATIC)

    def spec(self) -> TensorSpec:
        spec, data = self.layout(), None
        if self.data is not None:
            data = np.frombuffer(self.data.transpose(spec.dim_order).tobytes(), np.uint8)
        placement = Placement(self.arena, self.offset or 0) if self.planned else None
        return spec._replace(
            placement=placement, data=data, name=self.name, external=self.external, following=self.following
        )


def declaration(written: Any, section: str, name: str, folder: Folder) -> Declaration:
    """`written` is an object, a string such as "int8[2, 3]", or a NumPy array."""
    if isinstance(written, str):
        match = _SHORTHAND.fullmatch(written)
        if match is None:
            raise invalid(f'expected a type and shape such as "float32[2, 3]", found {shown(written)}')
        written = {"dtype": match[1], "shape": [int(size) for size in re.findall("[0-9]+", match[2])]}
    given = (
        {"data": written}
        if isinstance(written, np.ndarray)
        else fields(written, '{"dtype": "int8", "data": [1, 2]}', _KEYS)
    )
    tensor = Declaration(section, dim_order=given.get("dim_order"), name=typed(given, "name", str))
    if (dtype := typed(given, "dtype", str)) is not None:
        if dtype not in SCALAR_TYPE_CODES:
            raise invalid(f"unknown dtype {shown(dtype)}{suggestion(dtype, SCALAR_TYPE_CODES)}")
        tensor.dtype = dtype_named(dtype)
    if given.get("shape") is not None:
        tensor.shape = whole_numbers(given["shape"], "the shape must be")
        if fault := layout_fault(tensor.shape, tuple(range(len(tensor.shape)))):
            raise invalid(fault)
    if given.get("dynamism") is not None:
        tensor.dynamism = dynamism_named(given["dynamism"])
    _read_data(tensor, given, name, folder)
    _read_memory(tensor, given)
    if tensor.data is not None:
        folder.count(tensor.data)
    if given.get("following") is not None:
        following = declaration(given["following"], "constants", name + ".following", folder).data
        if tensor.data is None or following is None or following.nbytes != tensor.data.nbytes:
            raise invalid('"following" must hold as many bytes as the data')
        tensor.following = np.frombuffer(following.tobytes(), np.uint8)
    if tensor.complete:
        tensor.layout()
    elif section != "values":
        raise invalid('it needs a "dtype" and a "shape", or both at once as in "float32[2, 3]"')
    return tensor


def _read_data(tensor: Declaration, given: dict[str, Any], name: str, folder: Folder) -> None:
    data, file, tensor.external = given.get("data"), typed(given, "file", str), typed(given, "external", bool, False)
    sources = (data is not None) + (file is not None) + tensor.external
    if sources > 1 or (not sources and tensor.section == "constants"):
        raise invalid('it needs just one of "data", "file" and "external", as in {"dtype": "int8", "data": [1, 2]}')
    if sources and tensor.section == "values":
        raise invalid('a tensor with data belongs under "constants", or under "state" if instructions change it')
    if tensor.external:
        tensor.name = tensor.name or name
    elif sources:
        data = folder.array(file, typed(given, "key", str, name), tensor.shape) if file is not None else data
        tensor.data = elements(data, tensor.dtype, tensor.shape)
        tensor.dtype, tensor.shape = tensor.data.dtype, tensor.data.shape


def _read_memory(tensor: Declaration, given: dict[str, Any]) -> None:
    tensor.planned = typed(given, "planned", bool, True) and tensor.section != "constants"
    tensor.arena, tensor.offset = typed(given, "arena", int, 1), typed(given, "offset", int)
    if not tensor.planned and ("arena" in given or "offset" in given):
        raise invalid('a constant or unplanned tensor has no "arena" or "offset"')
    if not 1 <= tensor.arena <= _MAX_ARENA or not 0 <= (tensor.offset or 0) < 2**48:
        raise invalid(f'"arena" must be from 1 to {_MAX_ARENA}, and "offset" from 0 to 2**48')
    has_data = tensor.data is not None or tensor.external
    if tensor.section == "state" and tensor.needs_offset and tensor.complete and not has_data:
        tensor.data = elements(0, tensor.dtype, tensor.shape)  # explicit, as a device does not clear its arenas


def dynamism_named(name: Any) -> Dynamism:
    if not isinstance(name, str) or name not in DYNAMISMS:
        raise invalid(f"unknown dynamism {shown(name)}; expected one of {', '.join(DYNAMISMS)}")
    return DYNAMISMS[name]


def dim_order_named(order: Any, rank: int) -> Shape:
    if order is None:
        return tuple(range(rank))
    if isinstance(order, str) and order == "channels_last":
        if rank not in (4, 5):
            raise invalid(f"a channels-last tensor has rank 4 or 5, found {rank}")
        return channels_last(rank)
    return whole_numbers(order, 'dim_order must be "channels_last" or')


def whole_numbers(items: Any, demand: str) -> Shape:
    if not isinstance(items, list | tuple) or not all(map(_is_whole, items)):
        raise invalid(f"{demand} a list of whole numbers, found {shown(items)}")
    return tuple(map(int, items))


def _is_whole(item: Any) -> bool:
    return type(item) is int or isinstance(item, np.integer) or (isinstance(item, float) and item.is_integer())
