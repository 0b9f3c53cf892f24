"""An operator's schema, read off its function's annotated signature, and the checking of arguments against it."""

import inspect
from collections.abc import Callable, Mapping
from typing import Annotated, Any, NamedTuple, get_args, get_origin

from dspsim.errors import Error, ErrorCode
from dspsim.program.dtypes import DType, dtype_of_code
from dspsim.runtime.tensor import Tensor

Scalar = bool | int | float
ScalarType = DType  # a program stores its code
REQUIRED: Any = inspect.Parameter.empty
ANY = "Any"  # the kind of a parameter whose type no schema gives: it takes whatever the program holds

_KINDS: dict[Any, str] = {
    Tensor: "Tensor",
    int: "int",
    float: "float",
    bool: "bool",
    str: "str",
    Scalar: "Scalar",
    ScalarType: "ScalarType",
    list[Tensor]: "Tensor[]",
    list[Tensor | None]: "Tensor?[]",
    list[int]: "int[]",
    list[float]: "float[]",
    list[bool]: "bool[]",
}
_OPTIONAL_KINDS = {annotation | None: kind for annotation, kind in _KINDS.items()}
_TYPES: dict[str, tuple[type, ...]] = {
    "Tensor": (Tensor,),
    "Tensor?": (Tensor, type(None)),
    "int": (int,),
    "float": (float, int),
    "bool": (bool,),
    "str": (str,),
    "Scalar": (bool, int, float),
    "ScalarType": (int,),
}


class Parameter(NamedTuple):
    name: str
    kind: str  # a value of _KINDS, or ANY
    optional: bool  # may be None
    default: Any  # or REQUIRED
    is_output: bool
    is_result: bool  # an output, or an input that the operator changes in place
    boxed: DType | None = None  # a tensor whose first element, read as this type, is passed on as a number
    element_type: DType | None = None  # of a tensor of parameters, boxed or not: the type that the operator reads

    def __str__(self) -> str:
        kind = self.kind.replace("Tensor", "Tensor(a!)") if self.is_output else self.kind
        default = "" if self.default is REQUIRED else f"={self.default!r}"
        return f"{kind}{'?' if self.optional else ''} {self.name}{default}"

    def accept(self, value: Any) -> Any:
        """A program's value as the operator's function takes it."""
        kind = self.kind
        if value is None and self.optional:
            return None
        if kind == ANY:
            return value
        if kind[-1] == "]":
            if type(value) is list and all(type(item) in _TYPES[kind[:-2]] for item in value):
                return value
        elif type(value) in _TYPES[kind]:
            if kind != "ScalarType":
                return float(value) if kind == "float" else value
            if (dtype := dtype_of_code(value)) is not None:
                return dtype
        found = f"the tensor {value}" if isinstance(value, Tensor) else "a list" if type(value) is list else repr(value)
        raise Error(ErrorCode.InvalidArgument, f"{self.name} must be of type {kind}, found {found[:80]}")


class Schema(NamedTuple):
    parameters: tuple[Parameter, ...]  # the inputs, then the outputs
    returns_scalar: bool

    def __str__(self) -> str:
        inputs = [str(parameter) for parameter in self.parameters if not parameter.is_output]
        outputs = [str(parameter) for parameter in self.parameters if parameter.is_output]
        arguments = ", ".join([*inputs, "*", *outputs] if outputs else inputs)
        return f"({arguments}) -> Scalar" if self.returns_scalar else f"({arguments})"


def schema_of(function: Callable[..., Any], boxed: bool, fixed: Mapping[str, Any], mutates: str | None) -> Schema:
    """The first parameter is the context, and the keyword-only ones are the outputs.

    `Annotated[int, INT32]` is a number, or with `boxed` a tensor that holds one. `Annotated[Tensor, INT32]` is a
    tensor that the operator reads as that type. `fixed` parameters are left out.
    """
    signature = inspect.signature(function)
    parameters = []
    for name, parameter in list(signature.parameters.items())[1:]:
        if name in fixed:
            continue
        annotation, box, element_type = parameter.annotation, None, None
        if get_origin(annotation) is Annotated:
            annotation, dtype = get_args(annotation)
            if annotation in (Tensor, Tensor | None):
                element_type = dtype
            elif boxed:
                annotation, box, element_type = Tensor, dtype, dtype
        optional = annotation in _OPTIONAL_KINDS
        kind = (_OPTIONAL_KINDS if optional else _KINDS)[annotation]
        is_output = parameter.kind == parameter.KEYWORD_ONLY
        is_result = is_output or name == mutates
        parameters.append(Parameter(name, kind, optional, parameter.default, is_output, is_result, box, element_type))
    return Schema(tuple(parameters), signature.return_annotation is not None)
