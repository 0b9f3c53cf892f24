"""Quantizing a value that no integer can hold. C++ leaves that conversion undefined, and cores differ in it."""

from collections.abc import Iterator

import numpy as np

from dspsim.analysis.diagnose.case import Case, Hypothesis
from dspsim.program.dtypes import Array, is_floating
from dspsim.runtime.traits import Family
from dspsim.text.words import counted

UNDEFINED_CONVERSION = "undefined-conversion"
_HIGHEST, _LOWEST = 2**63 - 1, -(2**63)
# The int64 of a float that is too high, too low, or NaN. The kernel then clamps it.
_CONVERSIONS = {
    "as 32-bit Arm's libgcc does": (-1, 1, 0),
    "as Xtensa's libgcc does": (_HIGHEST, _LOWEST, _HIGHEST),
    "by saturating, with 0 for NaN": (_HIGHEST, _LOWEST, 0),
    "as x86 does": (_LOWEST, _LOWEST, _LOWEST),
}


def other_conversions(case: Case) -> Iterator[Hypothesis]:
    if (kinds := _undefined(case)) is None:
        return
    ours = case.simulated[0]
    limits = np.iinfo(ours.dtype)
    for manner, integers in _CONVERSIONS.items():
        clamped = [ours.dtype.type(min(max(integer, limits.min), limits.max)) for integer in integers]
        text = f"{_words(kinds)}, and the device converts them {manner}"
        yield Hypothesis(UNDEFINED_CONVERSION, text, case.with_result(0, np.select(kinds, clamped, ours)))


def undefined_conversion_pattern(case: Case) -> str | None:
    """If nothing is known to differ but such elements."""
    kinds = _undefined(case)
    if kinds is None or (case.focus and (case.focus.mask & ~np.any(kinds, axis=0)).any()):
        return None
    return f"{_words(kinds)}; {'only those differ' if case.focus else 'a checksum cannot show whether others differ'}"


def _undefined(case: Case) -> list[Array] | None:
    """Where the scaled input is too high, too low and NaN. None if it is nowhere."""
    trial = case.trial
    source, scale = trial.inputs.get(trial.roles.input), trial.arguments.get(trial.roles.output_scale)
    if trial.operator.traits.family is not Family.QUANTIZE or source is None or not is_floating(source.dtype):
        return None
    if case.simulated[0].dtype.kind not in "iu" or source.size != case.simulated[0].size:
        return None
    scaled = source.view.array().astype(np.float64).reshape(case.simulated[0].shape)
    if isinstance(scale, float):
        scaled = scaled / scale
    kinds = [scaled > _HIGHEST, scaled < _LOWEST, np.isnan(scaled)]
    return kinds if np.any(kinds) else None


def _words(kinds: list[Array]) -> str:
    count = counted(int(np.sum(kinds)), "element")
    return (
        f"the input has {count} that no integer can hold (NaN, infinite or too large). C++ leaves the result undefined"
    )
