"""What each built-in operator says about itself agrees with its schema."""

import re

import pytest

from dspsim.ops.table import BUILT_IN
from dspsim.runtime.traits import Effect, Family, Layout, Values

# Cadence's compiler emits these, but upstream has no kernel for them.
WITHOUT_UPSTREAM_KERNEL = {"aten::_cat_nop.out", "aten::_select_copy_nop.int_out", "aten::_slice_copy_nop.Tensor_out"}
FAMILIES_WITH_AXES = {
    Family.CONVOLUTION,
    Family.TRANSPOSED_CONVOLUTION,
    Family.LINEAR,
    Family.MATMUL,
    Family.POOLING,
    Family.RESAMPLING,
    Family.NORMALIZATION,
}
KINDS_OF_ROLE = {
    "input": {"Tensor"},
    "other": {"Tensor", "Scalar"},
    "weight": {"Tensor"},
    "bias": {"Tensor"},
    "padding": {"int[]"},
    "groups": {"int"},
    "channel_last": {"bool"},
}
KINDS_OF_PARAMETER = {"Tensor", "int", "float"}  # the other roles: scales, zero points, multipliers and shifts

each_operator = pytest.mark.parametrize("operator", BUILT_IN.values(), ids=list(BUILT_IN))


@each_operator
def test_names_its_upstream_file(operator):
    if operator.name in WITHOUT_UPSTREAM_KERNEL:
        assert not operator.traits.upstream
    else:
        assert re.fullmatch(r"(kernels|backends/cadence|backends/cortex_m)/[\w/]+\.(cpp|py)", operator.traits.upstream)


@each_operator
def test_roles_name_distinct_arguments_of_the_right_kind(operator):
    kinds = {parameter.name: parameter.kind for parameter in operator.schema.parameters if not parameter.is_output}
    roles = {role: name for role, name in operator.traits.roles._asdict().items() if name}
    for role, name in roles.items():
        assert kinds.get(name) in KINDS_OF_ROLE.get(role, KINDS_OF_PARAMETER), role
    assert len(set(roles.values())) == len(roles)


@each_operator
def test_has_the_traits_that_its_family_needs(operator):
    traits, roles = operator.traits, operator.traits.roles
    assert (traits.family is Family.SCALAR) == operator.schema.returns_scalar
    if traits.family in FAMILIES_WITH_AXES:
        assert traits.layout is not Layout.UNKNOWN
        assert roles.input
    if traits.is_weighted_layer:
        assert roles.weight
    if traits.family is Family.MATMUL:
        assert roles.other
    if traits.values is Values.DEQUANTIZED:
        assert all(traits.output_quantization)
    if traits.effect in (Effect.VIEW, Effect.NOP):
        assert traits.family is Family.MOVEMENT
