"""Advice on how to export, in the words of the user's release. Every message that names an opt_level comes from here.

Up to 1.4 the compiler takes an opt_level. Since 1.5 it takes a CompileMode, and levels 1 to 3 all mean its default.
"""

from typing import NamedTuple

from dspsim.targets.target import Target

_FIRST_WITH_MODES = (1, 5)


class Export(NamedTuple):
    """Compiler settings that avoid a fault, in both spellings."""

    opt_level: str
    mode: str
    sentence: str = "{}"  # the whole advice, with the place for "export at ..."

    def within(self, sentence: str) -> "Export":
        return self._replace(sentence=sentence)


WITHOUT_FULLY_CONNECTED = Export("1", "MINIMAL")
CHANNELS_FIRST = Export("2 or below", "MINIMAL")
CHANNELS_LAST = Export("3", "DEFAULT")
UNTYPED = Export("3 or below", "DEFAULT")

Advice = str | Export


def worded(advice: Advice, target: Target | None = None) -> str:
    """Without a target, or if nothing shows which release exported the program, it gives both spellings."""
    if isinstance(advice, str):
        return advice
    by_level, by_mode = f"at opt_level {advice.opt_level}", f"with CompileMode.{advice.mode}"
    if target is None or not target.release_is_known:
        setting = f"{by_level} (since ExecuTorch 1.5, {by_mode})"
    else:
        setting = by_mode if target.release.version >= _FIRST_WITH_MODES else by_level
    return advice.sentence.format(f"export {setting}")
