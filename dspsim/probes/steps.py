"""The calls from which the questions are built. Each list of steps ends in float32 values that print exactly."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dspsim.probes.programs import PREVIOUS, ProbeStep, constant

HALF = 2**30  # as a multiplier
Steps = list[ProbeStep]

AS_FLOAT = ProbeStep("aten::_to_copy.out", {"self": PREVIOUS}, "float32")  # the portable kernel, in every build


def cadence(operator: str, **arguments: Any) -> Steps:
    return [ProbeStep(f"cadence::{operator}", arguments), AS_FLOAT]


def quantize(
    values: Sequence[float],
    scale: float = 1.0,
    zero_point: int = 0,
    dtype: str = "int8",
    limits: tuple[int, int] | None = None,
    operator: str = "quantize_per_tensor.out",
) -> Steps:
    low, high = limits or (int(np.iinfo(dtype).min), int(np.iinfo(dtype).max))
    source = constant("float32", list(values))
    return cadence(
        operator, input=source, scale=scale, zero_point=zero_point, quant_min=low, quant_max=high, dtype=dtype
    )


def linear(sums: Sequence[int], multipliers: Sequence[int], shifts: Sequence[int], zero_point: int = 0) -> Steps:
    """One row, whose products add 4 to each bias. So the biases fit int32 even if a sum is just above it."""
    return cadence(
        "quantized_linear.out",
        src=constant("int8", 1, [1, 4]),
        weight=constant("int8", 1, [len(sums), 4]),
        bias=constant("int32", [total - 4 for total in sums]),
        src_zero_point=0,
        weight_zero_point=constant("int32", [0]),
        out_multiplier=constant("int32", list(multipliers)),
        out_shift=constant("int32", list(shifts)),
        out_zero_point=zero_point,
    )


def relu(values: Sequence[int], shift: int, zero_point: int) -> Steps:
    return cadence(
        "quantized_relu.out",
        X=constant("int8", list(values)),
        X_zero_point=constant("int32", [0]),
        out_zero_point=zero_point,
        out_multiplier=constant("int32", [HALF]),
        out_shift=constant("int32", [shift]),
    )


def convolution(
    operator: str,
    source: dict[str, Any],
    weight: dict[str, Any],
    biases: Sequence[int],
    scale: float,
    weight_zero_point: int = 0,
    zero_point: int = 0,
    padding: int = 0,
    tensor_parameters: bool = False,
) -> Steps:
    axes = len(source["shape"]) - 2
    parameters = {"weight_zero_point": weight_zero_point, "bias_scale": scale, "out_multiplier": HALF, "out_shift": 0}
    tensors = {
        name: constant("float32" if name == "bias_scale" else "int32", [value]) for name, value in parameters.items()
    }
    return cadence(
        operator,
        input=source,
        weight=weight,
        bias=constant("int32", list(biases)),
        stride=[1] * axes,
        padding=[padding] * axes,
        dilation=[1] * axes,
        groups=1,
        input_zero_point=0,
        out_scale=1.0,
        out_zero_point=zero_point,
        **(tensors if tensor_parameters else parameters),
    )


def aten(operator: str, dtype: str | None = None, **arguments: Any) -> ProbeStep:
    return ProbeStep(f"aten::{operator}", arguments, dtype)


def scaled(factors: Sequence[float]) -> ProbeStep:
    return aten("mul.out", self=PREVIOUS, other=constant("float32", list(factors)))


def last_bits(near: Sequence[float]) -> Steps:
    """Gives each result's distance from a number near it, in half units in that number's last place. Both are exact."""
    origins = np.array(near, np.float32)
    return [
        aten("sub.out", self=PREVIOUS, other=constant("float32", origins.tolist())),
        scaled((2 / np.spacing(abs(origins))).tolist()),
    ]
