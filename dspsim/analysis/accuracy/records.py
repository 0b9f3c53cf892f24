"""What `accuracy` finds, as plain records that can be pickled."""

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from dspsim.analysis.pages.frame import Provenance
from dspsim.errors import Site

CLOSE = 25.0  # dB of an output's quality from which the program counts as close to the reference
_CLOSE_AGREEMENT = 0.95
_CLOSE_SCORES, _SAME_ANSWERS = 20.0, 0.99  # the dB that do for class scores, from this agreement on


def decibels(signal: float, noise: float) -> float:
    """Infinite without noise. A NaN counts as all noise."""
    if noise == 0:
        return math.inf
    return 10 * math.log10(signal / noise) if signal / noise > 0 else -math.inf


@dataclass
class LayerFigures:
    """A figure is None if it does not apply: the layer is unpaired, or it is not quantized."""

    site: Site
    tensor: str
    paired_with: str | None = None
    fitted_scale: bool = False
    sqnr: float | None = None
    median_channel_sqnr: float | None = None
    quality: float | None = None  # the lower of the median channel's SQNR and that of all channels' variation
    loss: float | None = None
    fed_by_state: bool = False  # so its loss includes the error of earlier frames
    saturation: float | None = None
    range_used: float | None = None
    extent: tuple[float, float] | None = None  # where its values begin and end, as shares of the type's range
    channel_sqnr: list[float | None] = field(default_factory=list)

    @property
    def instruction(self) -> int:
        return self.site.instruction

    def to_dict(self) -> dict[str, Any]:
        return self.site.to_dict() | {key: value for key, value in vars(self).items() if key not in ("site", "extent")}


class OutputError(NamedTuple):
    output: int
    sqnr: float
    rms: float
    largest: float
    quality: float  # the SQNR of its variation about its mean


class Blame(NamedTuple):
    layer: LayerFigures
    cause: str  # a stable name
    evidence: str
    suspects: list[int]  # earlier instructions whose share of the loss could not be measured
    others: list[int]  # that stand out too
    role: str = ""  # of a quantizer, which has no source line to tell it by


class Correct(NamedTuple):
    """Counts of labels."""

    labels: int
    top1: int
    top5: int


@dataclass(repr=False)
class AccuracyRecord:
    """The content of an `Accuracy`. The modules that word and draw it need only this."""

    provenance: Provenance
    samples: int
    reference: str | None = None  # a description
    correct: Correct | None = None
    reference_correct: Correct | None = None
    agreement: float | None = None
    outputs: list[OutputError] = field(default_factory=list)
    layers: list[LayerFigures] = field(default_factory=list)
    blame: Blame | None = None
    notes: list[str] = field(default_factory=list)

    @property
    def top1(self) -> float | None:
        return self.correct.top1 / self.correct.labels if self.correct else None

    @property
    def top5(self) -> float | None:
        return self.correct.top5 / self.correct.labels if self.correct else None

    @property
    def reference_top1(self) -> float | None:
        return self.reference_correct.top1 / self.reference_correct.labels if self.reference_correct else None

    @property
    def reference_top5(self) -> float | None:
        return self.reference_correct.top5 / self.reference_correct.labels if self.reference_correct else None

    @property
    def worst(self) -> int | None:
        """The instruction that loses most, if one stands out."""
        return self.blame.layer.instruction if self.blame else None

    @property
    def close(self) -> bool | None:
        """Whether the outputs stay near the reference's. None without a reference."""
        if self.reference is None:
            return None
        if self.has_small_error:
            return True
        # Large scores that saturate cost a classifier several dB, and change no answer.
        answers_alike = self.correct is not None and (self.agreement or 0) >= _SAME_ANSWERS and self.blame is None
        return answers_alike and all(item.quality >= (CLOSE if item.output else _CLOSE_SCORES) for item in self.outputs)

    @property
    def has_small_error(self) -> bool:
        """Then no layer is to blame."""
        classes_agree = self.correct is None or (self.agreement or 0) >= _CLOSE_AGREEMENT
        return classes_agree and all(output.quality >= CLOSE for output in self.outputs)
