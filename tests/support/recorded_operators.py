"""Which operators the project's recordings cover. To write dspsim/targets/recorded.py after adding a recording:

PYTHONPATH=tests python -m support.recorded_operators
"""

import textwrap

from dspsim.api.program import executable_of
from dspsim.ops.table import BUILT_IN
from dspsim.program.records import JumpFalse, OperatorCall
from dspsim.runtime.traits import Effect
from support import ROOT
from support.recordings import recordings

# The recording builds ran these on code that is not that release's: stand-ins, and kernels taken from v0.6.0.
_STAND_INS = {name for name, operator in BUILT_IN.items() if operator.traits.effect is Effect.NOP}
_FROM_0_6 = {
    "cadence::quantized_relu.per_tensor_out",
    "cadence::quantized_fully_connected.out",
    "cadence::quantized_fully_connected.per_tensor_out",
}
# Transcribed from a later state of upstream's source, or run on the per-tensor kernel once for each channel.
_NOT_THE_KERNELS_OF_1_6 = {
    "cadence::quantized_depthwise_conv1d_ncl.out",
    "cadence::quantized_depthwise_conv1d_nlc.out",
    "cadence::quantized_fully_connected_packed.out",
    "cadence::quantized_layer_norm.out",
    "cadence::quantized_layer_norm.per_tensor_out",
}
_FROM_PYTHON_REFERENCES = {"person_detector_per_channel"}  # see models/README.md
_NOT_OF_RELEASE = {(1, 6): _STAND_INS | _NOT_THE_KERNELS_OF_1_6, (1, 4): _STAND_INS, (0, 5): _STAND_INS | _FROM_0_6}


def recorded_operators():
    """By release, the operators that ran in a recording with results."""
    found = {release: set() for release in _NOT_OF_RELEASE}
    for recording in recordings():
        if "error" not in recording.case and recording.path.stem not in _FROM_PYTHON_REFERENCES:
            release = executable_of(recording.program).target(recording.target).release.version
            found[release] |= _executed(recording) - _NOT_OF_RELEASE[release]
    return found


def _executed(recording):
    instructions = executable_of(recording.program).method(recording.case["method"]).instructions
    if not any(isinstance(instruction, JumpFalse) for instruction in instructions):
        return {call.operator for call in instructions if isinstance(call, OperatorCall)}
    method = recording.program.load_method(recording.case["method"], recording.target)
    runs = range(recording.case["runs"])
    return {step.operator for run in runs for step in method.trace(recording.arrays(run, "input"))}


def _module():
    lines = [
        '"""By release, the operators that the tests hold to recordings of upstream\'s code.',
        "",
        "tests/support/recorded_operators.py writes this file.",
        '"""',
        "",
        "RECORDED = {",
    ]
    for release, names in recorded_operators().items():
        wrapped = textwrap.indent(textwrap.fill(" ".join(sorted(names)), 112), " " * 8)
        lines += [f'    {release}: """', wrapped, '    """,']
    return "\n".join([*lines, "}", ""])


if __name__ == "__main__":
    (ROOT / "dspsim" / "targets" / "recorded.py").write_text(_module())
