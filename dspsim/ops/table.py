"""The operators that a program can use, before any target changes them."""

import importlib
import os
from collections.abc import Iterable, Iterator, Mapping
from functools import cache

from dspsim.ops.registry import REGISTERED
from dspsim.runtime.operator import Operator

_FAMILIES = ("cadence", "portable")  # packages in which every module registers operators
# Modules are imported only until an operator is found, so those that most networks need go first.
_COMMON = (
    "cadence.quantize",
    "cadence.quantized_conv",
    "cadence.quantized_matmul",
    "cadence.quantized_pointwise",
    "portable.sums",
    "portable.permute",
    "portable.reshape",
    "portable.arithmetic",
    "portable.fills",
    "portable.joins",
    "cadence.quantized_pool",
    "cadence.quantized_rows",
    "portable.activations",
    "portable.division",
    "portable.softmax",
)


@cache
def _modules() -> list[str]:
    folder = os.path.dirname(__file__)
    files = [f"{family}.{file}" for family in _FAMILIES for file in sorted(os.listdir(os.path.join(folder, family)))]
    return [*dict.fromkeys([*_COMMON, *(name[:-3] for name in files if name.endswith(".py") and "._" not in name)])]


def _register(wanted: str | None = None) -> None:
    """Until `wanted` is registered, or else all."""
    for module in _modules():
        if wanted in REGISTERED:
            return
        importlib.import_module(f"dspsim.ops.{module}")


class OperatorTable(Mapping[str, Operator]):
    """dspsim's own operators, and `added` ones, which come first. It never changes, and it can be pickled."""

    def __init__(self, added: Iterable[Operator] = ()) -> None:
        self._added = {operator.name: operator for operator in added}

    def __getitem__(self, name: str) -> Operator:
        if name in self._added:
            return self._added[name]
        _register(name)
        return REGISTERED[name]

    def __iter__(self) -> Iterator[str]:
        _register()
        return iter(sorted({*REGISTERED, *self._added}))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __hash__(self) -> int:
        return hash(tuple(self._added.values()))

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
