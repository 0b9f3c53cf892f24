"""The schema of a user's operator. A program stores none, so it is read off a call and the function's signature."""

import inspect
from collections.abc import Callable, Sequence
from itertools import takewhile
from typing import Any

from dspsim.errors import invalid
from dspsim.program.records import MethodSpec, OperatorCall, ProgramSpec, TensorList, members
from dspsim.runtime.schema import ANY, REQUIRED, Parameter, Schema

Function = Callable[..., Any]
_Declared = inspect.Parameter
_UNKNOWN = inspect.Signature([_Declared("arguments", _Declared.VAR_POSITIONAL)])


def signature_of(function: Function) -> inspect.Signature:
    try:
        return inspect.signature(function)
    except (ValueError, TypeError):  # it is compiled, as a ufunc is
        return _UNKNOWN


def _of_kind(function: Function, *kinds: object) -> list[_Declared]:
    return [parameter for parameter in signature_of(function).parameters.values() if parameter.kind in kinds]


def _positional(function: Function) -> list[_Declared]:
    return _of_kind(function, _Declared.POSITIONAL_ONLY, _Declared.POSITIONAL_OR_KEYWORD)


def keywords_of(function: Function, count: int) -> list[str]:
    """The keyword-only parameters that take the last of `count` arguments."""
    keywords = _of_kind(function, _Declared.KEYWORD_ONLY)
    if required := [parameter.name for parameter in keywords if parameter.default is REQUIRED]:
        return required[:count]
    left_over = 0 if _of_kind(function, _Declared.VAR_POSITIONAL) else count - len(_positional(function))
    return [parameter.name for parameter in keywords[: max(left_over, 0)]]


def check_signature(function: Function, schema: Schema) -> None:
    names = [parameter.name for parameter in schema.parameters]
    keywords, signature = keywords_of(function, len(names)), signature_of(function)
    try:
        signature.bind(*names[len(keywords) :], **dict.fromkeys(keywords))
    except TypeError:
        cause = f"your kernel must take the instruction's {len(names)} arguments ({', '.join(names)})"
        raise invalid(f"{cause}, but takes ({', '.join(signature.parameters)})") from None
    mutated = getattr(function, "mutates", None)
    if mutated is not None and not any(p.is_result and not p.is_output for p in schema.parameters):
        raise invalid(f"your kernel's attribute mutates must name an input that it may change, found {mutated!r}")


def schema_of_signature(function: Function) -> Schema:
    """The outputs are the required keyword-only parameters, or else `out`, or else the last parameter."""
    positional, keywords = _positional(function), _of_kind(function, _Declared.KEYWORD_ONLY)
    outputs = [parameter for parameter in keywords if parameter.default is REQUIRED]
    outputs = outputs or [parameter for parameter in positional + keywords if parameter.name == "out"]
    outputs = outputs or positional[-1:]
    inputs = positional[: positional.index(outputs[0])] if outputs and outputs[0] in positional else positional
    mutated = getattr(function, "mutates", None)
    return Schema(
        (
            *(Parameter(item.name, ANY, False, item.default, False, item.name == mutated) for item in inputs),
            *(Parameter(item.name, ANY, False, REQUIRED, True, True) for item in outputs),
        ),
        returns_scalar=False,
    )


def schema_in_program(name: str, function: Function, program: ProgramSpec) -> Schema | None:
    """That of the operator's first call, if it has one."""
    for method in program.methods:
        for call in method.instructions:
            if isinstance(call, OperatorCall) and call.operator == name and call.args:
                return _schema_of_call(function, method, call)
    return None


def _schema_of_call(function: Function, method: MethodSpec, call: OperatorCall) -> Schema:
    """A call ends with its return value, which lists the results again. Those that end its arguments are outputs."""
    *args, returned = call.args
    names = _names(function, len(args))
    mutated = getattr(function, "mutates", None)
    results, first_output = set(method.tensors_of(returned)), len(args)
    while results and first_output and names[first_output - 1] != mutated:
        listed = set(members(method.values, args[first_output - 1]))
        if not listed <= results:
            break
        results -= listed
        first_output -= 1
    if len(args) == 1 and _exists_before(method, call, args[0]):  # or it would look like an operator without inputs
        first_output, results = 1, set(args)
    if mutated is None:  # an operator that works in place returns the input that it changes
        mutated = next((name for name, index in zip(names, args, strict=True) if index in results), None)
    parameters = []
    for position, (name, index) in enumerate(zip(names, args, strict=True)):
        is_output = position >= first_output
        is_result = is_output or name == mutated
        kind = "Tensor[]" if isinstance(method.values[index], TensorList) else "Tensor"
        parameters.append(Parameter(name, kind if is_result else ANY, False, REQUIRED, is_output, is_result))
    return Schema(tuple(parameters), returns_scalar=False)


def _exists_before(method: MethodSpec, call: OperatorCall, index: int) -> bool:
    earlier = takewhile(lambda instruction: instruction is not call, method.instructions)
    return index in method.inputs or any(isinstance(item, OperatorCall) and index in item.args for item in earlier)


def _names(function: Function, count: int) -> Sequence[str]:
    """The function's own, if it names that many arguments."""
    keywords = keywords_of(function, count)
    names = [parameter.name for parameter in _positional(function)][: count - len(keywords)] + keywords
    return names if len(names) == count else [f"argument{position}" for position in range(count)]
