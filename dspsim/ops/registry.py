"""The decorator that makes a function an operator."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from dspsim.runtime.operator import Operator
from dspsim.runtime.traits import Effect, Traits
from dspsim.targets.target import Label

Function = TypeVar("Function", bound=Callable[..., Any])
REGISTERED: dict[str, Operator] = {}
_NO_TRAITS = Traits()


def op(
    *names: str,
    traits: Traits = _NO_TRAITS,
    upstream: str = "",
    boxed: bool = False,
    fixed: Mapping[str, Any] | None = None,
    primitive: bool = False,
    mutates: str | None = None,
    fills_outputs: bool = True,
    libm: bool = False,
    label: Label = Label.RECORDED,
) -> Callable[[Function], Function]:
    """Declares an operator for each name. Stack it for overloads whose options differ; see `Operator`.

    The function checks its arguments, sizes its outputs and emits kernel calls. Its signature is the schema.
    `upstream` completes the traits, so that operators of several files can share them.
    """

    def register(function: Function) -> Function:
        known = Label.APPROXIMATE if libm else label
        own = traits._replace(upstream=upstream or traits.upstream)
        if not fills_outputs:
            own = own._replace(effect=Effect.UNWRITTEN)
        for name in names:
            assert name not in REGISTERED, name
            REGISTERED[name] = Operator(name, function, own, boxed, fixed or {}, primitive, mutates, libm, known)
        return function

    return register
