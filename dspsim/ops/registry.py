"""The decorator that makes a function an operator."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from dspsim.runtime.operator import Operator
from dspsim.targets.target import Label

Function = TypeVar("Function", bound=Callable[..., Any])
REGISTERED: dict[str, Operator] = {}


def op(
    *names: str,
    boxed: bool = False,
    fixed: Mapping[str, Any] | None = None,
    primitive: bool = False,
    mutates: str | None = None,
    fills_outputs: bool = True,
    libm: bool = False,
    label: Label = Label.RECORDED,
) -> Callable[[Function], Function]:
    """Adds a row for each name. Stack it for rows that differ in their options, which `Operator` describes.

    The function checks its arguments, sizes its outputs and emits kernel calls. Its signature is the schema.
    """

    def register(function: Function) -> Function:
        known = Label.APPROXIMATE if libm else label
        for name in names:
            assert name not in REGISTERED, name
            REGISTERED[name] = Operator(
                name, function, boxed, fixed or {}, primitive, mutates, fills_outputs, libm, known
            )
        return function

    return register
