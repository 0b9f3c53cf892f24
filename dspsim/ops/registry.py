"""The decorator that declares a function to be an operator, and the finding of a module's declarations."""

from collections.abc import Callable, Mapping
from types import FunctionType, ModuleType
from typing import Any, TypeVar

from dspsim.runtime.operator import Operator
from dspsim.runtime.traits import Traits
from dspsim.targets.target import Label

Function = TypeVar("Function", bound=Callable[..., Any])
_NO_TRAITS = Traits()


def op(
    *names: str,
    traits: Traits = _NO_TRAITS,
    upstream: str = "",
    boxed: bool = False,
    fixed: Mapping[str, Any] | None = None,
    primitive: bool = False,
    mutates: str | None = None,
    inserted: str = "",
    earlier: Callable[..., Any] | None = None,
    libm: bool = False,
    maths: bool = False,
    contracts: bool = False,
    label: Label = Label.RECORDED,
) -> Callable[[Function], Function]:
    """Declares an operator for each name. Stack it for overloads whose options differ; see `Operator`.

    The function checks its arguments, sizes its outputs and emits kernel calls. Its signature is the schema.
    `upstream` completes the traits, so that operators of several files can share them.
    The declarations are kept on the function, and change no table.
    """

    def declare(function: Function) -> Function:
        operators = [
            Operator(
                name,
                function,
                traits=traits._replace(upstream=upstream or traits.upstream),
                boxed=boxed,
                fixed=fixed or {},
                primitive=primitive,
                mutates=mutates,
                inserted=inserted,
                earlier=earlier,
                libm=libm,
                maths=maths,
                contracts=contracts,
                label=Label.APPROXIMATE if libm else label,
            )
            for name in names
        ]
        vars(function)["operators"] = (*operators, *operators_of(function))
        return function

    return declare


def operators_of(function: Callable[..., Any]) -> tuple[Operator, ...]:
    return getattr(function, "operators", ())


def declared_in(module: ModuleType) -> list[Operator]:
    """The operators of the functions that the module defines at its top level."""
    functions = [value for value in vars(module).values() if isinstance(value, FunctionType)]
    own = [function for function in functions if function.__module__ == module.__name__]
    return [operator for function in own for operator in operators_of(function)]
