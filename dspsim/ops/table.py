"""The operator table of each target."""

import importlib
import os
from collections.abc import Mapping
from functools import cache

from dspsim.ops.registry import REGISTERED
from dspsim.runtime.operator import Operator
from dspsim.targets import Target

_FAMILIES = ("cadence", "portable")  # packages in which every module registers operators


@cache
def operators_for(target: Target) -> Mapping[str, Operator]:
    for family in _FAMILIES:
        for file in sorted(os.listdir(os.path.join(os.path.dirname(__file__), family))):
            if file.endswith(".py") and not file.startswith("_"):
                importlib.import_module(f"dspsim.ops.{family}.{file[:-3]}")
    return dict(sorted(REGISTERED.items()))


def why_missing(name: str) -> str:
    """What to tell a user whose program has this unknown operator."""
    from difflib import get_close_matches

    from dspsim.ops.missing import REASONS

    if name in REASONS:
        return REASONS[name]
    nearest = get_close_matches(name[:200], REGISTERED, n=1, cutoff=0.8)
    return "dspsim knows no host kernel for it" + (f"; the nearest name is {nearest[0]}" if nearest else "")
