"""Finds the operators that the firmware would lack if it were a stock build of Cadence's backend."""

from dspsim.runtime.interpreter import Interpreter
from dspsim.targets.target import GENERIC

# Each has a kernel library of its own, which whoever exports for it links. No list of Cadence's is meant to hold them.
_OWN_LIBRARIES = frozenset({"quantized_decomposed", "cortex_m"})


def unregistered_operators(interpreter: Interpreter) -> set[str]:
    """On `generic`, a method with operators of those libraries and none of Cadence's is for another firmware."""
    names = interpreter.spec.operator_names
    operators = [interpreter.operators[name] for name in names if name in interpreter.operators]
    namespaces = {operator.namespace for operator in operators}
    if namespaces & _OWN_LIBRARIES and "cadence" not in namespaces and interpreter.target.core == GENERIC:
        return set()
    return {item.name for item in operators if not item.registered and item.namespace not in _OWN_LIBRARIES}
