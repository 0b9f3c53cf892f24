"""The operator table of each target."""

import importlib
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache

from dspsim.ops.table import BUILT_IN, OperatorTable
from dspsim.runtime.operator import Operator
from dspsim.targets.recorded import RECORDED
from dspsim.targets.stock import STOCK
from dspsim.targets.target import Label, Target


class _TargetOperators(Mapping[str, Operator]):
    def __init__(self, target: Target, table: OperatorTable) -> None:
        self._table = table
        self._stock, self._recorded = set(STOCK[target.build].split()), set(RECORDED[target.release].split())
        self._overrides = target.overrides and importlib.import_module(f"dspsim.targets.{target.overrides}").OVERRIDES
        self._rows: dict[str, Operator] = {}

    def __getitem__(self, name: str) -> Operator:
        """An operator is `recorded` only if targets/recorded.py lists it, so a new one starts as `modelled`."""
        if name not in self._rows:
            row = self._table[name]
            label = Label.MODELLED if row.label == Label.RECORDED and name not in self._recorded else row.label
            row = replace(row, label=label, registered=row.primitive or name in self._stock)
            self._rows.setdefault(name, self._overrides.applied_to(row) if self._overrides else row)
        return self._rows[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._table)

    def __len__(self) -> int:
        return len(self._table)


@cache
def operators_for(target: Target, table: OperatorTable = BUILT_IN) -> Mapping[str, Operator]:
    return _TargetOperators(target, table)
