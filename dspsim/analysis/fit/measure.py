"""`dspsim.fit`."""

from collections.abc import Iterator
from numbers import Integral

from dspsim.analysis.checks.accesses import Access, accesses_of
from dspsim.analysis.fit.layers import Costs, costs_of
from dspsim.analysis.fit.occupancy import arena_uses, renamed_values
from dspsim.analysis.fit.records import LayerCost, Ram
from dspsim.analysis.fit.report import Fit
from dspsim.analysis.fit.storage import flash_of, operators_and_types
from dspsim.analysis.pages.frame import Provenance
from dspsim.api.program import Program, executable_of
from dspsim.errors import invalid, memory_errors_reported
from dspsim.formats.files import PathOrBytes
from dspsim.program.records import JumpFalse, MethodSpec, ProgramSpec, TensorSpec
from dspsim.runtime.loading import check_supported
from dspsim.targets.demands import has_vendor_library
from dspsim.targets.method_allocator import STOCK_POOL_BYTES, method_allocator_bytes
from dspsim.targets.operators import operators_for
from dspsim.text.sizes import size_in_bytes
from dspsim.text.words import listed, numbered


def fit(
    program: Program | PathOrBytes,
    *,
    ram: int | str | None = None,
    flash: int | str | None = None,
    method: str | None = None,
    target: str = "generic",
) -> Fit:
    """The flash, RAM and multiply-accumulates that a method needs on a 32-bit core. It needs no inputs.

    `ram` and `flash` are what there is, in bytes or as text such as "512K".
    """
    ram_limit, flash_limit = _limit("ram", ram), _limit("flash", flash)
    executable = executable_of(program)
    spec, chosen = executable.method(method), executable.target(target)
    check_supported(spec)  # of a delegate, for one, nothing could be counted
    operators = operators_for(chosen, executable.operators)
    with memory_errors_reported():
        stored = flash_of(executable.spec)
        accesses = accesses_of(spec, operators)
        costs = costs_of(executable, spec, chosen, operators, accesses)
    allocator = method_allocator_bytes(spec, chosen.release, has_temporary=False)
    temporary = max((layer.temporary_bytes or 0 for layer in costs.layers), default=0)
    used = operators_and_types(executable.spec)
    return Fit(
        provenance=Provenance.of(executable, spec, chosen),
        flash=stored,
        ram=Ram(sum(spec.arena_sizes[1:]), _unplanned_bytes(spec, accesses), allocator, temporary),
        flash_limit=flash_limit,
        ram_limit=ram_limit,
        arenas=arena_uses(spec, accesses),
        layers=costs.layers,
        operators=used,
        unregistered=[name for name in used if name not in operators or not operators[name].registered],
        has_library=has_vendor_library(chosen) or any(layer.on_library for layer in costs.layers),
        method_allocator_with_temporary=method_allocator_bytes(spec, chosen.release, has_temporary=True),
        notes=list(_notes(executable.spec, spec, costs, allocator)),
        not_counted=list(_not_counted(executable.spec, spec, costs.layers)),
    )


def _limit(name: str, given: object) -> int | None:
    if given is None:
        return None
    size = size_in_bytes(given) if isinstance(given, str) else given
    if not isinstance(size, Integral) or isinstance(size, bool) or int(size) < 0:
        raise invalid(f"{name} must be a number of bytes, like 65536, 0x10000, 64K or 1.5M, found {given!r}")
    return int(size)


def _unplanned_bytes(spec: MethodSpec, accesses: list[Access]) -> int:
    """Of the inputs and outputs for which the caller brings a buffer. A view needs none."""
    ends = {tensor for index in spec.inputs + spec.outputs for tensor in spec.tensors_of(index)}
    tensors = [
        value for index in ends - renamed_values(accesses) if isinstance(value := spec.values[index], TensorSpec)
    ]
    return sum(tensor.nbytes for tensor in tensors if not tensor.placement and not tensor.is_constant)


def _lacks_weights(method: MethodSpec) -> bool:
    return any(isinstance(value, TensorSpec) and value.external and value.data is None for value in method.values)


def _notes(program: ProgramSpec, spec: MethodSpec, costs: Costs, allocator: int) -> Iterator[str]:
    if allocator > STOCK_POOL_BYTES:
        yield f"Cadence's runners give the method allocator {STOCK_POOL_BYTES:,} bytes. Enlarge method_allocator_pool."
    if costs.failing and not _lacks_weights(spec):
        yield f"The target would not run {numbered('instruction', costs.failing)} correctly: see `dspsim check`."
    if program.pte_bytes is None:
        yield "An op sequence counts as the .pte that `dspsim convert` writes for it."
    if any(isinstance(instruction, JumpFalse) for instruction in spec.instructions):
        yield "The method has branches or loops. Each instruction's MACs count once."
    if any(isinstance(value, TensorSpec) and value.dynamism for value in spec.values):
        yield "Dynamic shapes count at their bounds."


def _not_counted(program: ProgramSpec, spec: MethodSpec, layers: list[LayerCost]) -> Iterator[str]:
    if asking := [layer.site.instruction for layer in layers if layer.library_scratch]:
        yield f"the scratch memory that the vendor's library asks for in {numbered('instruction', asking)}"
    if unknown := [layer.site.instruction for layer in layers if layer.temporary_bytes is None]:
        yield f"the temporary memory of {numbered('instruction', unknown)}, whose kernel or arguments are not known"
    if unknown := [layer.site.instruction for layer in layers if layer.macs is None]:
        yield f"the MACs of {numbered('instruction', unknown)}, whose kernel or arguments are not known"
    if any(map(_lacks_weights, program.methods)):
        yield "the header and padding of the .ptd file, which was not given"
    if others := [repr(method.name) for method in program.methods if method is not spec]:
        yield f"the RAM of any other method that is loaded: {listed(others)}"
    yield "the code of the runtime, the kernels and your application, their static data, and the stack"
    yield "a copy of the program in RAM, if the firmware does not read it in place"
