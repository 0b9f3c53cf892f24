"""A tensor's properties as a person writes them."""

from typing import Any

import numpy as np

from dspsim.errors import invalid
from dspsim.formats.records import Dynamism, Shape
from dspsim.runtime.dim_order import channels_last
from dspsim.sequence.arguments import suggestion

DYNAMISMS = {"static": Dynamism.STATIC, "bounded": Dynamism.DYNAMIC_BOUND, "unbound": Dynamism.DYNAMIC_UNBOUND}


def dynamism_named(name: Any) -> Dynamism:
    if not isinstance(name, str) or name not in DYNAMISMS:
        raise invalid(f"unknown dynamism {repr(name)[:80]}{suggestion(name, DYNAMISMS)}")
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
    if not isinstance(items, list | tuple) or not all(type(i) is int or isinstance(i, np.integer) for i in items):
        raise invalid(f"{demand} a list of whole numbers, found {repr(items)[:80]}")
    return tuple(map(int, items))
