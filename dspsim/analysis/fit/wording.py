"""The sentences and the tables of a fit report, for the terminal and the page alike."""

from collections.abc import Sequence

from dspsim.analysis.fit.records import FitRecord, LayerCost
from dspsim.errors import source_text
from dspsim.text.tables import SOURCE
from dspsim.text.words import numbered, percent

MEMORY_HEADER = ("memory", "bytes", "")
LAYER_HEADER = ("#", "operator", "MACs", "share", "constants", "result", "temporary", "runs on", SOURCE)
OPERATOR_HEADER = ("operator", "types", "note")
NUMERIC = ("#", "bytes", "MACs", "share", "constants", "result", "temporary")


def headline(record: FitRecord) -> str:
    ram = f"{record.ram_bytes:,} bytes of RAM"
    needs = [
        (f"{record.flash_bytes:,} bytes of flash", record.flash_bytes, record.flash_limit),
        (ram if record.ram_is_complete else f"at least {ram}", record.ram_bytes, record.ram_limit),
    ]
    amounts = " and ".join(words + _margin(need, limit) for words, need, limit in needs)
    if record.flash_limit is None and record.ram_limit is None:
        return f"NEEDS {amounts}"
    if not record.ok:
        return f"OVERFLOWS: {amounts}"
    return f"FITS as far as counted: {amounts}" if is_provisional(record) else f"FITS: {amounts}"


def is_provisional(record: FitRecord) -> bool:
    """The RAM is held to a limit, though some kernel's need is not known."""
    return record.ram_limit is not None and not record.ram_is_complete


def _margin(need: int, limit: int | None) -> str:
    if limit is None:
        return ""
    return f" ({limit - need:,} left)" if need <= limit else f" ({need - limit:,} too many)"


def memory_rows(record: FitRecord) -> list[tuple[str, str, str]]:
    """Each total is followed by its parts, which are indented."""
    flash, ram = record.flash, record.ram
    rows = [
        ("flash", record.flash_bytes, _of_limit(record.flash_limit)),
        ("  program", flash.program, "instructions, tensor descriptions and padding"),
        ("  constants", flash.constants, ""),
    ]
    if flash.external:
        rows.append(("  external constants", flash.external, "in .ptd files"))
    rows.append(("RAM", record.ram_bytes, _of_limit(record.ram_limit)))
    for use in record.arenas:
        peak = f"{use.peak:,} are in use at most, at instruction {use.live_bytes.index(use.peak)}" if use.peak else ""
        state = f"; {use.state_bytes:,} are state" if use.state_bytes else ""
        rows.append((f"  arena {use.arena}", use.nbytes, peak + state))
    if ram.unplanned:
        rows.append(("  inputs and outputs", ram.unplanned, "outside the memory plan"))
    leaner = f"{record.method_allocator_with_temporary:,} if the firmware has a temporary allocator"
    rows.append(("  method allocator", ram.method_allocator, leaner))
    largest = [layer.site.instruction for layer in record.layers if layer.temporary_bytes == ram.temporary]
    rows.append(("  temporary", ram.temporary, f"for {numbered('instruction', largest)}" if ram.temporary else ""))
    return [(name, f"{nbytes:,}", remark) for name, nbytes, remark in rows]


def _of_limit(limit: int | None) -> str:
    return "" if limit is None else f"of {limit:,}"


def arithmetic(record: FitRecord) -> str:
    total = f"{record.macs:,} MACs"
    if not record.macs:
        return f"{total}."
    if not record.has_library:
        return f"{total}, all on plain loops: this target has no vendor's library. Try --target hifi4."
    if not record.plain_macs:
        return f"{total}, all on the vendor's library."
    plain = [layer for layer in record.layers if layer.macs and not layer.on_library]
    verb = "may run" if any(layer.on_library is None for layer in plain) else "run"
    where = numbered("instruction", (layer.site.instruction for layer in plain))
    share = f"{record.plain_macs:,} ({percent(record.plain_share)})"
    return f"{total}, of which {share} {verb} in plain loops, outside the vendor's library: {where}."


def layer_rows(record: FitRecord, layers: Sequence[LayerCost]) -> list[tuple[object, ...]]:
    total = record.macs
    return [
        (
            layer.site.instruction,
            layer.site.short_name or layer.site.operator,
            _figure(layer.macs),
            percent(layer.macs / total) if layer.macs else "",
            _figure(layer.constant_bytes),
            _figure(layer.result_bytes),
            _figure(layer.temporary_bytes) + ("+?" if layer.library_scratch else ""),
            layer.runs_on or "?",
            source_text(layer.site),
        )
        for layer in layers
    ]


def _figure(number: int | None) -> str:
    if number is None:
        return "?"
    return f"{number:,}" if number else ""


def operator_rows(record: FitRecord) -> list[tuple[str, str, str]]:
    return [
        (name, ", ".join(types), "not in the stock build" if name in record.unregistered else "")
        for name, types in record.operators.items()
    ]
