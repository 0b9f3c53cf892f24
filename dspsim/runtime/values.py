"""A method's values, which are tensors, scalars and lists of them, as NumPy sees them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dspsim.program.dtypes import Array
from dspsim.program.records import Shape
from dspsim.runtime.tensor import Tensor

Shapes = tuple[Shape | None, ...]  # of a call's inputs, with None for each scalar


def shapes_of(inputs: Sequence[Any]) -> Shapes:
    return tuple([value.shape if isinstance(value, np.ndarray) else None for value in inputs])


def fill_inputs(destinations: Sequence[Array | None], inputs: Sequence[Any]) -> None:
    for destination, value in zip(destinations, inputs, strict=True):
        if destination is not None:
            np.copyto(destination, value)


def array_of(value: Any) -> Array:
    """For a tensor, a view of its memory in its logical shape."""
    return value.view.array() if isinstance(value, Tensor) else np.asarray(value)


def snapshot(value: Any) -> Any:
    """A tensor as a new array in its logical shape. Scalars stay as they are."""
    if isinstance(value, list):
        return [snapshot(item) for item in value]
    return value.view.array().copy() if isinstance(value, Tensor) else value


def dim_order_of(value: Any) -> Shape:
    return value.dim_order if isinstance(value, Tensor) else ()


def flattened(values: list[Any]) -> list[Any]:
    """With the items of each list in its place."""
    return [item for value in values for item in (value if isinstance(value, list) else (value,))]
