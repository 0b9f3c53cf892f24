"""The arithmetic and the bytes of each operator call. Sizes come from the program, so a call need not be runnable."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from math import prod
from typing import Any, NamedTuple

from dspsim.analysis.checks.accesses import Access, Action
from dspsim.analysis.fit.records import LayerCost
from dspsim.api.executable import Executable
from dspsim.errors import Error
from dspsim.kernels.gemm.products import FloatProduct, IntegerProduct
from dspsim.program.records import MethodSpec, OperatorCall, TensorSpec
from dspsim.runtime.machine import Prepared
from dspsim.runtime.operator import Operator
from dspsim.runtime.traits import PRODUCTS, Family, Traits
from dspsim.targets.demands import Demand, demand_of, demand_without_arguments
from dspsim.targets.target import Label, Target


class _PreparedCost(NamedTuple):
    demand: Demand
    product_macs: int  # of the matrix products that dspsim itself runs for the call


class Costs(NamedTuple):
    layers: list[LayerCost]
    failing: list[int]  # instructions that the target refuses, or on which it has a known defect


def costs_of(
    executable: Executable, spec: MethodSpec, target: Target, operators: Mapping[str, Operator], accesses: list[Access]
) -> Costs:
    swept, failing = {}, []
    with suppress(Error, MemoryError):  # a method that is too large to load here still has sizes
        for site, prepared, defect, refusal in executable.interpreter(spec, target, past_defects=True).sweep():
            if prepared is not None and prepared.operator.label is not Label.USER:
                swept[site.instruction] = _PreparedCost(demand_of(prepared, target), _product_macs(prepared))
            if defect or refusal:
                failing.append(site.instruction)

    layers = []
    for position, call in enumerate(spec.instructions):
        if not isinstance(call, OperatorCall):
            continue
        operator, access, found = operators.get(call.operator), accesses[position], swept.get(position)
        macs = demand = None
        if operator is not None and operator.label is not Label.USER:
            demand = found.demand if found else demand_without_arguments(operator, target)
            if operator.traits.family in PRODUCTS:
                macs = _declared_macs(spec, call, operator)
            else:
                macs = found.product_macs if found else 0
        constants = [tensor for tensor in _tensors(spec, access.reads) if tensor.is_constant]
        results = _tensors(spec, access.results) if access.action in (Action.WRITES, Action.RESERVES) else []
        sizes = sum(tensor.nbytes for tensor in constants), sum(tensor.nbytes for tensor in results)
        if demand is None:
            layers.append(LayerCost(spec.site(position), macs, *sizes, None, False, None, None))
        else:
            code, temporary, library_asks = demand
            layers.append(
                LayerCost(spec.site(position), macs, *sizes, temporary, library_asks, code.title, code.vendor)
            )
    return Costs(layers, failing)


def _tensors(spec: MethodSpec, indices: Iterable[int]) -> list[TensorSpec]:
    return [value for index in dict.fromkeys(indices) if isinstance(value := spec.values[index], TensorSpec)]


def _product_macs(prepared: Prepared) -> int:
    """For operators of several products, such as a GRU step."""
    calls = [call for call in prepared.context.calls if isinstance(call.kernel, FloatProduct | IntegerProduct)]
    return sum(call.kernel.operations(call.inputs, call.outputs) for call in calls) // 2


def _declared_macs(spec: MethodSpec, call: OperatorCall, operator: Operator) -> int | None:
    """None if the arguments make no sense."""
    try:
        arguments = {name: spec.values[index] for name, index in operator.name_arguments(call.args).items()}
    except Error:
        return None
    traits = operator.traits
    source, result = arguments.get(traits.roles.input), arguments.get(operator.result_names[0])
    if not (isinstance(source, TensorSpec) and isinstance(result, TensorSpec) and source.shape):
        return None
    if traits.family in (Family.LINEAR, Family.MATMUL):
        return prod(result.shape) * source.shape[-1]
    return _convolution_macs(traits, arguments, source, result)


def _convolution_macs(traits: Traits, arguments: dict[str, Any], source: TensorSpec, result: TensorSpec) -> int | None:
    """Each weight is used once at each place of the result, padding included; if transposed, of the input."""
    if traits.family is Family.TRANSPOSED_CONVOLUTION or arguments.get("transposed"):
        shape, channel = source.shape, traits.input_axes(arguments, len(source.shape)).channel
    else:
        shape, channel = result.shape, traits.result_axes(arguments, len(result.shape)).channel
    weight = arguments.get(traits.roles.weight)
    if channel is None or not isinstance(weight, TensorSpec):
        return None
    return prod(weight.shape) * prod(shape[:channel] + shape[channel + 1 :])
