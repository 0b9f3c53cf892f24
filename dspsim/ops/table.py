"""The operator table of each target."""

import importlib
import os
from collections.abc import Mapping
from dataclasses import replace
from functools import cache

from dspsim.ops.recorded import RECORDED
from dspsim.ops.registry import REGISTERED
from dspsim.ops.stock import STOCK
from dspsim.runtime.operator import Operator
from dspsim.targets import Label, Target

_FAMILIES = ("cadence", "portable")  # packages in which every module registers operators


@cache
def operators_for(target: Target) -> Mapping[str, Operator]:
    """An operator is `recorded` only if ops/recorded.py lists it, so a new one starts as `modelled`."""
    for family in _FAMILIES:
        for file in sorted(os.listdir(os.path.join(os.path.dirname(__file__), family))):
            if file.endswith(".py") and not file.startswith("_"):
                importlib.import_module(f"dspsim.ops.{family}.{file[:-3]}")
    stock, recorded = set(STOCK[target.build].split()), set(RECORDED[target.release].split())
    table = {}
    for name, row in sorted(REGISTERED.items()):
        label = Label.MODELLED if row.label == Label.RECORDED and name not in recorded else row.label
        table[name] = replace(row, label=label, registered=row.primitive or name in stock)
    if target.overrides:
        overrides = importlib.import_module(f"dspsim.ops.{target.overrides}").OVERRIDES
        return {name: overrides.applied_to(row) for name, row in table.items()}
    return table


def why_missing(name: str) -> str:
    """What to tell a user whose program has this unknown operator."""
    from difflib import get_close_matches

    from dspsim.ops.missing import REASONS

    if name in REASONS:
        return REASONS[name]
    nearest = get_close_matches(name[:200], REGISTERED, n=1, cutoff=0.8)
    return "dspsim knows no host kernel for it" + (f"; the nearest name is {nearest[0]}" if nearest else "")
