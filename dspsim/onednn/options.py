"""Options that all drivers share. benchdnn prints most of them back, though none changes a reference's result."""

import re
from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

from dspsim.errors import invalid
from dspsim.onednn.attributes import parse_scales, parse_zero_points
from dspsim.onednn.post_ops import parse_post_ops
from dspsim.onednn.values import fields, integer, one_of, padded, quoted

DEFAULT_CONTEXT = "auto:auto:auto"
_LATER_MODES = str.maketrans("FSBI", "PPCR")  # fast, simulated, bitwise and initialisation


class Option(NamedTuple):
    """A driver's option. It takes a list of values, and each combination of such values is a problem."""

    parse: Callable[[str], Any]
    default: str = ""

    def values(self, text: str) -> tuple[Any, ...]:
        return tuple(self.parse(item) for item in (text or self.default).split(","))


Settings = Mapping[str, tuple[Any, ...]]  # the values of each of a driver's options


def _context(text: str) -> str:
    parts = padded(fields(text, "THREADS[:CORE_TYPE[:THREADS_PER_CORE]]", 1, 3), ["auto"] * 3)
    return ":".join("auto" if part in ("auto", "") else str(integer(part)) for part in parts)


def _fpmath(text: str) -> str:
    mode = text.lower().removesuffix(":false")  # later releases add whether it applies to integers
    return one_of(mode or "strict", ("strict", "bf16", "f16", "tf32", "any"), "fpmath mode")


ATTRIBUTE_OPTIONS = {
    "attr-scales": Option(parse_scales),
    "attr-zero-points": Option(parse_zero_points),
    "attr-post-ops": Option(parse_post_ops),
    "attr-scratchpad": Option(lambda text: one_of(text.lower(), ("library", "user"), "scratchpad mode"), "library"),
}
CONTEXT_OPTIONS = {"ctx-init": Option(_context, DEFAULT_CONTEXT), "ctx-exe": Option(_context, DEFAULT_CONTEXT)}
FPMATH_OPTION = {"attr-fpmath": Option(_fpmath)}


def _truth(text: str) -> str:
    return "true" if one_of(text.lower(), ("true", "false", "1", "0"), "truth value") in ("true", "1") else "false"


def _engine(text: str) -> str:
    kind, index = padded(fields(text.lower(), "cpu or gpu[:INDEX]", 1, 2), ["cpu", "0"])
    return one_of(kind, ("cpu", "gpu"), "engine") + (f":{integer(index)}" if integer(index) else "")


def _mode(text: str) -> str:
    letters = set(text.upper().translate(_LATER_MODES))
    if not letters <= set("RCPLO"):
        raise invalid(f"unknown mode {quoted(text)}; expected letters from R, C, P, L and O")
    return "".join(letter for letter in ("CPLO" if letters & set("CP") else "RLO") if letter in letters)


# In printed order. Each takes one value, which `--reset` leaves alone.
GLOBAL_OPTIONS = {
    "canonical": Option(_truth, "false"),
    "engine": Option(_engine, "cpu"),
    "fast-ref-gpu": Option(_truth, "true"),
    "skip-impl": Option(str),
    "mem-check": Option(_truth, "true"),
    "allow-enum-tags-only": Option(_truth, "true"),
    "cpu-isa-hints": Option(lambda text: one_of(text.lower(), ("none", "no_hints", "prefer_ymm"), "hint"), "none"),
    "mode": Option(_mode, "C"),
    "attr-same-pd-check": Option(_truth, "false"),
}
IGNORED_OPTIONS = ("fix-times-per-prb", "max-ms-per-prb", "memory-kind", "perf-template", "start", "verbose")
VERBOSITY = re.compile(r"-v[0-9]*")

Globals = tuple[tuple[str, str], ...]  # the global options that are not at their defaults, in printed order


def with_global(current: Globals, name: str, text: str) -> Globals:
    values = dict(current) | {name: GLOBAL_OPTIONS[name].parse(text or GLOBAL_OPTIONS[name].default)}
    return tuple(
        (key, values[key])
        for key, option in GLOBAL_OPTIONS.items()
        if values.get(key, option.default) != option.default
    )


def print_globals(current: Globals, canonical: bool) -> list[str]:
    if not canonical:
        return [f"--{name}={value}" for name, value in current]
    values = {name: option.default for name, option in GLOBAL_OPTIONS.items()} | dict(current) | {"canonical": "true"}
    return [f"--{name}={value}" for name, value in values.items() if value]


RELEASE_NOTE = "dspsim reads the benchdnn of oneDNN v3.0, and other releases only where the spelling alone differs"
# Options of later releases that say nothing that v3.0 cannot.
_RENAMED = {"fast-ref": "fast-ref-gpu", "global-skip-impl": "skip-impl"}
_WITHOUT_EFFECT = (
    *("attr-deterministic", "check-ref-impl", "cold-cache", "execution-mode", "global-impl", "impl"),
    *("mode-modifier", "num-streams", "repeats-per-prb", "stream-kind", "summary"),
)
# A canonical line prints these. Any other value changes the arithmetic.
_ONLY_DEFAULTS = {
    "attr-acc-mode": ("", "strict"),
    "attr-dropout": ("", "0"),
    "attr-precomputed-reductions": ("",),
    "attr-rounding-mode": ("", "dst:environment"),
    "encoding": ("", "::"),
}


def spelled_as_known(name: str, known: Collection[str]) -> str:
    """Releases differ in hyphens and underscores, as in `--bia_dt` and `--bia-dt`."""
    hyphenated = _RENAMED.get(name, name).replace("_", "-")
    return next((option for option in known if option.replace("_", "-") == hyphenated), name)


def has_no_effect(name: str, value: str) -> bool:
    if name in _ONLY_DEFAULTS and value.lower() not in _ONLY_DEFAULTS[name]:
        raise invalid("only this option's default is computed")
    return name in _WITHOUT_EFFECT or name in _ONLY_DEFAULTS
