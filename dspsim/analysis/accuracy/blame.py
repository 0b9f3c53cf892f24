"""Which layer loses most, and what its figures say about the cause."""

from collections.abc import Mapping

import numpy as np

from dspsim.analysis.accuracy.activations import Activation
from dspsim.analysis.accuracy.layers import LayerMeter, nearest_paired, varying
from dspsim.analysis.accuracy.records import CLOSE, Blame, LayerFigures
from dspsim.program.dtypes import Array
from dspsim.runtime.traits import Family
from dspsim.text.words import counted, percent

_LEAST_LOSS = 10.0  # dB that a layer must lose to stand out
_POOR = 20.0  # dB below which its quality must then lie
_MOST = 0.5  # the share of the error that a cause must account for
_ROUNDING_SHARE = 0.3  # as `_MOST`, but with coarse weights as a second source beside it
_NARROW_USE = 0.25  # of the type's range
_IMBALANCE = 8  # the widest channel's spread over the median channel's
_FEW_WEIGHT_STEPS = 8
_MANY_WEIGHT_STEPS = 64  # a scale of its own could at best halve the steps of such a channel
_NEARLY_ALL = 0.9  # as `_MOST`, for a cause that points to a fault
_INHERITABLE = ("offset", "gain", "unknown")  # an error that the layer is only given looks the same


def blamed(meters: Mapping[Activation, LayerMeter], layers: dict[Activation, LayerFigures]) -> Blame | None:
    """Only a layer that rounds can add an error. Others, such as a softmax, may enlarge the one that they are given."""
    causes = {item: _cause(meters[item], layers[item]) for item in layers if item.rounds and _stands_out(item, layers)}
    weak = [item for item, (cause, _) in causes.items() if not (cause in _INHERITABLE and layers[item].fed_by_state)]
    if not weak:
        return None
    worst = max(weak, key=lambda activation: layers[activation].loss or 0)
    cause, evidence = causes[worst]
    suspects = nearest_paired(worst, layers)[1]
    if cause in _INHERITABLE:
        suspects += _fitted_before(worst, layers)
    others = [layers[activation].instruction for activation in weak if activation is not worst]
    numbers = sorted({earlier.site.instruction for earlier in suspects if earlier.site})
    return Blame(layers[worst], cause, evidence, numbers, others, _role(worst))


def _role(activation: Activation) -> str:
    if activation.family not in (Family.QUANTIZE, Family.REQUANTIZE) or len(activation.parents) != 1:
        return ""
    (parent,) = activation.parents
    return f"It quantizes {f'the result of {parent.site}' if parent.site else parent.name}"


def _stands_out(activation: Activation, layers: dict[Activation, LayerFigures]) -> bool:
    """An error that the next weighted layers undo is no loss: the reference may just scale the channels otherwise."""
    figures = layers[activation]
    if figures.loss is None or figures.quality is None or figures.loss < _LEAST_LOSS or figures.quality >= _POOR:
        return False
    recovered = max(CLOSE, figures.quality + _LEAST_LOSS)
    pending, seen = [activation], {activation}
    while pending:
        earlier = pending.pop()
        poor = [item for item in earlier.readers if item not in layers or (layers[item].quality or 0) < recovered]
        if not earlier.readers or any(item.is_weighted for item in poor):
            return True
        pending += [item for item in poor if item not in seen]
        seen.update(poor)
    return False


def _fitted_before(activation: Activation, layers: dict[Activation, LayerFigures]) -> list[Activation]:
    """A fitted scale hides a wrong gain. It shows later: as a gain, or as an offset where a bias is added."""
    found, pending = [], list(activation.parents)
    while pending:
        earlier = pending.pop()
        if earlier in layers and layers[earlier].fitted_scale and earlier not in found:
            found.append(earlier)
            pending += earlier.parents
    return found


def _cause(meter: LayerMeter, figures: LayerFigures) -> tuple[str, str]:
    """A stable name, and the measurement that points to it. A cause must account for most of the error."""
    activation, moments = meter.activation, meter.moments()
    assert moments is not None and meter.counterpart is not None
    live = varying(moments) & (moments.noise > 0)
    if not live.any():
        return "unknown", ""
    noise, variance = moments.noise[live], moments.variance[live]

    def share(part: Array | float) -> float:
        """Of the error, in the median channel or in the whole tensor, whichever of the two sets the quality."""
        if figures.quality == figures.median_channel_sqnr:
            return min(float(np.median(part / noise)), 1)
        return min(float(np.mean(part) / noise.mean()), 1)

    offset = share(moments.offset[live] ** 2)
    intact = np.median((noise - moments.offset[live] ** 2) / variance) < _MOST  # the channels still follow the signal
    constant = f"A constant offset in each channel makes up {percent(offset)} of its error"
    if activation.zero_bias and intact and offset >= _MOST:
        return "lost-bias", f"{constant}, and its bias is all zeros"
    step = meter.counterpart.ours.scale
    squared_step = step * step  # a power raises if it overflows
    beyond_rounding = moments.limit_noise.sum() > squared_step * moments.at_limit.sum()
    least = _MOST / 2 if figures.fed_by_state else _MOST  # what it clips comes back in later frames, within the limits
    if (clipping := share(moments.limit_noise[live])) >= least and beyond_rounding:
        clipped = f"{percent(figures.saturation or 0)} of its values lie at the limits of their type"
        return "clipping", f"{clipped}, and they make up {percent(clipping)} of its error"
    if share(squared_step / 12) >= _ROUNDING_SHARE:
        spread = np.sqrt(np.median(variance))
        coarse = f"The median channel varies by only {spread / step:.2g} quantization steps"
        if meter.reach < _NARROW_USE:
            return "unused-range", f"{coarse}, and the layer uses {percent(meter.reach)} of its range"
        if (ratio := np.sqrt(variance.max()) / spread) >= _IMBALANCE and activation.is_weighted:
            channel = int(np.argmax(moments.variance))
            return "uneven-channels", f"{coarse}, because channel {channel} is {ratio:,.0f} times as wide"
        return "coarse-activations", f"{coarse}, because a large mean or rare large values take up the range"
    if activation.weight_steps is not None and activation.weight_steps <= _FEW_WEIGHT_STEPS:
        small = f"Three in four of its weights are within {counted(round(activation.weight_steps), 'step')} of zero"
        if (activation.channel_weight_steps or 0) >= _MANY_WEIGHT_STEPS:
            return "uneven-inputs", f"{small}, and most output channels have large ones too"
        return "coarse-weights", small
    if intact and offset >= _NEARLY_ALL:
        return "offset", constant
    gain = moments.covariance[live] / variance
    linear = gain**2 * variance + moments.offset[live] ** 2
    if min(share(linear), np.median(linear / noise)) >= _NEARLY_ALL and np.median(gain) > -0.9:
        return "gain", f"It follows the reference, but the median channel is {1 + np.median(gain):.2g} times as large"
    return "unknown", ""
