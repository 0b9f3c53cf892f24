"""`allow=` and `--allow`: going past a known defect on the generic kernel."""

import numpy as np
import pytest

import dspsim
from dspsim.api.program import executable_of
from dspsim.sequence.saving import save_program
from support.bits import assert_same_bits
from support.command_line import command
from support.target_calls import conv

GROUPED, OVERFLOW = "hifi-grouped-conv", "hifi-conv-scale-overflow"


def test_only_the_named_defect_is_passed():
    program, inputs = conv("conv2d_nchw", groups=2).program()
    (expected,) = program.load_method().execute(inputs)
    assert_same_bits(program.load_method(target="hifi4", allow=GROUPED).execute(inputs)[0], expected)
    assert_same_bits(next(dspsim.run_samples(program, [inputs], target="hifi4", allow=[GROUPED]))[0], expected)
    with pytest.raises(dspsim.Error, match=f"--allow {GROUPED}"):
        program.load_method(target="hifi4", allow=OVERFLOW).execute(inputs)


@pytest.mark.parametrize(("allowed", "other"), [(GROUPED, OVERFLOW), (OVERFLOW, GROUPED)])
def test_an_allowed_defect_hides_no_other_in_the_same_call(allowed, other):
    program, inputs = conv("conv2d_nchw", groups=2, bias_scale=0.25).program()
    with pytest.raises(dspsim.Error, match=f"--allow {other}"):
        program.load_method(target="hifi4", allow=allowed).execute(inputs)


@pytest.mark.parametrize(
    ("allow", "cause"), [("grouped-conv", f"the nearest is {GROUPED}"), ([3], "found int"), (None, "found NoneType")]
)
def test_an_unknown_rule_is_refused(allow, cause):
    with pytest.raises(dspsim.Error, match=cause):
        conv("conv2d_nchw").program()[0].load_method(allow=allow)


@pytest.mark.parametrize("words", [["run"], ["run", "--samples", "-j", 2], ["profile", "--runs", 1]], ids=str)
def test_commands_say_what_was_allowed(tmp_path, words):
    program, inputs = conv("conv2d_nchw", groups=2).program()
    save_program(tmp_path / "p.pte", executable_of(program).spec, executable_of(program).operators)
    np.save(tmp_path / "x.npy", np.stack(inputs * 2) if "--samples" in words else inputs[0])
    words = [*words, tmp_path / "p.pte", "-i", tmp_path / "x.npy", "--target", "hifi4"]
    assert command(*words).status == 2
    allowed = command(*words, "--allow", GROUPED)
    assert allowed.status == 0 and f"allowed: {GROUPED}" in allowed.out
    assert command(*words, "--allow", GROUPED, "--json").json["allowed"] == [GROUPED]
