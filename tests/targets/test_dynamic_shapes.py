"""DSP kernels that never resize their outputs."""

import pytest

import dspsim
from dspsim.errors import DefectError
from support.bits import assert_same_bits
from support.rule_edges import bounded, ones

KERNELS = [
    ("hifi4", "hifi-not-resized", "hifi-dynamic-output", "tanh.out", {}),
    ("hifi4", "hifi-not-resized", "hifi-dynamic-output", "rsqrt.out", {}),
    ("vision", "vision-add-not-resized", "vision-dynamic-output", "add.out", {"other": "x"}),
    ("fusion-g3", "fusion-g3-not-resized", "fusion-g3-dynamic-output", "exp.out", {}),
    ("fusion-g3", "fusion-g3-not-resized", "fusion-g3-dynamic-output", "permute_copy.out", {"dims": [1, 0]}),
]


@pytest.mark.parametrize(("target", "defect", "warning", "operator", "arguments"), KERNELS)
def test_only_a_call_below_the_bound_is_refused(target, defect, warning, operator, arguments):
    program = bounded(operator, **arguments)
    method, generic = program.load_method(target=target), program.load_method()
    for _ in range(2):  # a refusal leaves nothing behind that changes the next call
        with pytest.raises(DefectError) as caught:
            method.execute([ones(3, 3)])
        assert caught.value.rule == defect
        assert_same_bits(method.execute([ones(4, 3)])[0], generic.execute([ones(4, 3)])[0])
    allowed = program.load_method(target=target, allow=defect)
    assert_same_bits(allowed.execute([ones(3, 3)])[0], generic.execute([ones(3, 3)])[0])


@pytest.mark.parametrize(("target", "defect", "warning", "operator", "arguments"), KERNELS)
def test_check_warns_without_inputs_unless_the_shape_is_static(target, defect, warning, operator, arguments):
    found = dspsim.check(bounded(operator, **arguments), target=target).findings
    assert [(item.severity, item.rule) for item in found] == [("warning", warning)]
    assert not dspsim.check(bounded(operator, "static", **arguments), target=target).findings


def test_a_kernel_that_resizes_runs_below_the_bound():
    assert bounded("sigmoid.out").load_method(target="hifi4").execute([ones(3, 3)])[0].shape == (3, 3)
