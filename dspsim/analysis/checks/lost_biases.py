"""ExecuTorch 1.6's compiler gives each per-channel linear layer an `aten::full` of zeros in the place of its bias.

A layer without a bias gets the same. But the compiler mostly leaves a layer's unused constants in the file: the
weight's float scales before the weight, and after it the bias's scales, its zero points and the bias itself.
"""

from collections.abc import Iterator

import numpy as np

from dspsim.analysis.checks.instructions import IsKnown
from dspsim.analysis.checks.severities import finding
from dspsim.analysis.report.findings import Finding
from dspsim.errors import Error, Site
from dspsim.program.dtypes import FLOAT32, INT32, DType
from dspsim.program.records import MethodSpec, OperatorCall, TensorSpec, members
from dspsim.runtime.interpreter import Interpreter
from dspsim.runtime.tensor import Tensor
from dspsim.runtime.traits import Family

_FROM_WEIGHT_TO_BIAS = 3
_REMEDY = "quantize this layer's weights per tensor, or add the bias in an operation of its own"


class LostBiases:
    def __init__(self, spec: MethodSpec) -> None:
        self._spec = spec
        calls = [call for call in spec.instructions if isinstance(call, OperatorCall)]
        used = {member for call in calls for index in call.args for member in members(spec.values, index)}
        self._unused = {
            index: value
            for index, value in enumerate(spec.values)
            if index not in used and isinstance(value, TensorSpec) and value.data is not None and np.any(value.data)
        }

    def findings(self, site: Site, interpreter: Interpreter, is_known: IsKnown) -> Iterator[Finding]:
        """During a sweep, at an instruction whose operator is known. It holds even if the target refuses the call."""
        operator, call = interpreter.operators[site.operator], self._spec.instructions[site.instruction]
        if operator.traits.family is not Family.LINEAR or not isinstance(call, OperatorCall):
            return
        roles = operator.traits.roles
        try:
            indices = operator.name_arguments(call.args)
            bias, multiplier = (interpreter.value(indices[name]) for name in (roles.bias, roles.multiplier))
            if not (isinstance(bias, Tensor) and isinstance(multiplier, Tensor) and multiplier.size > 1):
                return
            if bias.raw.constant or not is_known(bias.raw) or bias.raw.array().any():
                return
        except (Error, KeyError):  # a damaged call, or a layer without a multiplier
            return
        weight = indices[roles.weight]
        biases = self._left_over(INT32, bias.size)
        if weight + _FROM_WEIGHT_TO_BIAS in biases:
            cause = "the compiler replaced this per-channel layer's bias with zeros, and left it unused in the file"
        elif any(map(self._has_no_weight, biases)) or not self._left_over(FLOAT32, bias.size):
            cause = "if this per-channel layer has a bias, the compiler replaced it with zeros, as ExecuTorch 1.6 does"
        else:
            return
        yield finding(site, "lost-bias", f"{cause}; {_REMEDY}")

    def _has_no_weight(self, index: int) -> bool:
        """Whether an unused int32 constant is neither the bias after some weight, nor the zero points before one."""
        neighbours = (
            self._spec.values[at]
            for at in (index - _FROM_WEIGHT_TO_BIAS, index + 1)
            if 0 <= at < len(self._spec.values)
        )
        return not any(
            isinstance(value, TensorSpec) and value.data is not None and value.dtype.itemsize == 1
            for value in neighbours
        )

    def _left_over(self, dtype: DType, channels: int) -> list[int]:
        return [index for index, value in self._unused.items() if (value.dtype, value.shape) == (dtype, (channels,))]
