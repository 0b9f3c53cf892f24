"""The operators that a program can use, before any target changes them."""

import importlib
from collections.abc import Iterable, Iterator, Mapping
from functools import cache

from dspsim.ops.index import MODULES
from dspsim.ops.registry import declared_in
from dspsim.runtime.operator import Operator

_MODULE_OF = {name: module for module, names in MODULES.items() for name in names.split()}


@cache
def _operators_in(module: str) -> dict[str, Operator]:
    return {operator.name: operator for operator in declared_in(importlib.import_module(f"dspsim.ops.{module}"))}


class OperatorTable(Mapping[str, Operator]):
    """dspsim's own operators, and `added` ones, which replace any of the same name.

    It never changes, and it can be pickled if the added functions can. Looking one of dspsim's up imports its module.
    """

    def __init__(self, added: Iterable[Operator] = ()) -> None:
        self._added = {operator.name: operator for operator in added}

    @property
    def added(self) -> Mapping[str, Operator]:
        return dict(self._added)

    def __getitem__(self, name: str) -> Operator:
        return self._added.get(name) or _operators_in(_MODULE_OF[name])[name]

    def __contains__(self, name: object) -> bool:
        return name in self._added or name in _MODULE_OF

    def __iter__(self) -> Iterator[str]:
        return iter(sorted(_MODULE_OF.keys() | self._added.keys()))

    def __len__(self) -> int:
        return len(_MODULE_OF.keys() | self._added.keys())

    def __hash__(self) -> int:
        return hash(frozenset(self._added))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, OperatorTable) and self._added == other._added

    def why_missing(self, name: str) -> str:
        """What to tell a user whose program has this unknown operator."""
        from difflib import get_close_matches

        from dspsim.ops.missing import REASONS

        if name in REASONS:
            return REASONS[name]
        nearest = get_close_matches(name[:200], list(self), n=1, cutoff=0.8)
        return "dspsim knows no host kernel for it" + (f"; the nearest name is {nearest[0]}" if nearest else "")


BUILT_IN = OperatorTable()
