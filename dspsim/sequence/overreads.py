"""Which of the bytes that follow a weight in its file must be kept when the program is written again."""

from dspsim.ops.table import OperatorTable
from dspsim.program.dtypes import INT16
from dspsim.program.records import MethodSpec, OperatorCall, ProgramSpec, TensorSpec


def without_unread_following(program: ProgramSpec, operators: OperatorTable) -> ProgramSpec:
    """A .pte gives every int8 matrix its `following`. Writing them all would double the weights."""
    methods = []
    for method in program.methods:
        overread, values = _overread_weights(method, operators), list(method.values)
        for index, value in enumerate(values):
            if isinstance(value, TensorSpec) and value.following is not None and index not in overread:
                values[index] = value._replace(following=None)
        methods.append(method._replace(values=values))
    return program._replace(methods=methods)


def _overread_weights(method: MethodSpec, operators: OperatorTable) -> set[int]:
    found = set()
    for call in method.instructions:
        operator = operators.get(call.operator) if isinstance(call, OperatorCall) else None
        if isinstance(call, OperatorCall) and operator is not None and operator.traits.overreads_weight:
            roles = operator.traits.roles
            named = {p.name: index for p, index in zip(operator.schema.parameters, call.args, strict=False)}
            if roles.input in named and roles.weight in named:  # a damaged call may lack them
                source = method.values[named[roles.input]]
                if isinstance(source, TensorSpec) and source.dtype == INT16:
                    found.add(named[roles.weight])
    return found
