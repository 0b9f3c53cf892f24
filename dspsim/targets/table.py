"""The operator table of each target."""

import importlib
import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache

from dspsim.ops.registry import REGISTERED
from dspsim.runtime.operator import Operator
from dspsim.targets.recorded import RECORDED
from dspsim.targets.stock import STOCK
from dspsim.targets.target import Label, Target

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
    folder = os.path.join(os.path.dirname(os.path.dirname(__file__)), "ops")
    files = [f"{family}.{file}" for family in _FAMILIES for file in sorted(os.listdir(os.path.join(folder, family)))]
    return [*dict.fromkeys([*_COMMON, *(name[:-3] for name in files if name.endswith(".py") and "._" not in name)])]


def _register(wanted: str | None = None) -> None:
    """Until `wanted` is registered, or else all."""
    for module in _modules():
        if wanted in REGISTERED:
            return
        importlib.import_module(f"dspsim.ops.{module}")


class _Table(Mapping[str, Operator]):
    def __init__(self, target: Target) -> None:
        self._stock, self._recorded = set(STOCK[target.build].split()), set(RECORDED[target.release].split())
        self._overrides = target.overrides and importlib.import_module(f"dspsim.targets.{target.overrides}").OVERRIDES
        self._rows: dict[str, Operator] = {}

    def __getitem__(self, name: str) -> Operator:
        """An operator is `recorded` only if targets/recorded.py lists it, so a new one starts as `modelled`."""
        if name not in self._rows:
            _register(name)
            row = REGISTERED[name]
            label = Label.MODELLED if row.label == Label.RECORDED and name not in self._recorded else row.label
            row = replace(row, label=label, registered=row.primitive or name in self._stock)
            self._rows.setdefault(name, self._overrides.applied_to(row) if self._overrides else row)
        return self._rows[name]

    def __iter__(self) -> Iterator[str]:
        _register()
        return iter(sorted(REGISTERED))

    def __len__(self) -> int:
        _register()
        return len(REGISTERED)


@cache
def operators_for(target: Target) -> Mapping[str, Operator]:
    return _Table(target)


def why_missing(name: str) -> str:
    """What to tell a user whose program has this unknown operator."""
    from difflib import get_close_matches

    from dspsim.ops.missing import REASONS

    if name in REASONS:
        return REASONS[name]
    nearest = get_close_matches(name[:200], REGISTERED, n=1, cutoff=0.8)
    return "dspsim knows no host kernel for it" + (f"; the nearest name is {nearest[0]}" if nearest else "")
