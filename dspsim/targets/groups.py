"""How a rule selects operators, and the groups of Cadence's that several cores have rules for."""

from typing import NamedTuple

from dspsim.runtime.operator import Operator
from dspsim.runtime.traits import Family, Values


class Group(NamedTuple):
    """The operators with these exact names, and those of one namespace with this family and these values."""

    title: str  # in the manual, and in errors about a rule
    names: frozenset[str] = frozenset()
    kind: tuple[str, Family, Values] | None = None
    without: frozenset[str] = frozenset()  # of that kind

    def includes(self, operator: Operator) -> bool:
        traits = operator.traits
        of_kind = self.kind == (operator.namespace, traits.family, traits.values)
        return operator.name in self.names or (of_kind and operator.name not in self.without)


Selection = tuple[Group, ...]  # join them with +


def selects(selection: Selection, operator: Operator) -> bool:
    return any(group.includes(operator) for group in selection)


def named(title: str, **by_namespace: str) -> Selection:
    """As in `named("sums", aten="add.out sub.out")`."""
    names = [f"{namespace}::{name}" for namespace, listed in by_namespace.items() for name in listed.split()]
    return (Group(title, frozenset(names)),)


def of_family(title: str, namespace: str, family: Family, values: Values = Values.QUANTIZED) -> Selection:
    return (Group(title, kind=(namespace, family, values)),)


# An untyped overload takes several types. A typed one has its types in its name.
QUANTIZE = of_family("quantize", "cadence", Family.QUANTIZE)
UNTYPED_QUANTIZE = named("untyped quantize", cadence="quantize_per_tensor.out")
DEQUANTIZE = of_family("dequantize", "cadence", Family.DEQUANTIZE, Values.DEQUANTIZED)
UNTYPED_DEQUANTIZE = named("untyped dequantize", cadence="dequantize_per_tensor.out")
RELU = of_family("relu", "cadence", Family.RELU)
MATMUL = of_family("matmul", "cadence", Family.MATMUL)
UNTYPED_MATMUL = named("untyped matmul", cadence="quantized_matmul.out")
_PACKED = frozenset({"cadence::quantized_fully_connected_packed.out"})  # every core leaves it to the generic kernel
LINEAR_LAYERS = (
    Group("linear and fully_connected", kind=("cadence", Family.LINEAR, Values.QUANTIZED), without=_PACKED),
)
UNTYPED_LINEAR = named("untyped linear", cadence="quantized_linear.out quantized_linear.per_tensor_out")
UNTYPED_FULLY_CONNECTED = named(
    "untyped fully_connected", cadence="quantized_fully_connected.out quantized_fully_connected.per_tensor_out"
)
LAYER_NORM = named("layer_norm", cadence="quantized_layer_norm.out quantized_layer_norm.per_tensor_out")
