"""The sentences and cells of an accuracy report, which the terminal, the page and the JSON share."""

import math

from dspsim.analysis.accuracy.records import AccuracyRecord, Blame, Correct, LayerFigures
from dspsim.errors import source_text
from dspsim.text.tables import SOURCE
from dspsim.text.words import counted, numbered, percent

_REMEDIES = {
    "lost-bias": "The compiler has probably dropped the bias. Quantize this layer per tensor, or add the bias apart.",
    "clipping": "Likely remedy: recalibrate on data as large as these samples.",
    "unused-range": "Likely remedy: recalibrate on data like these samples, without outliers.",
    "uneven-channels": (
        "Likely remedy: equalize the weights of this layer and the next across channels. Per-channel weights alone "
        "leave the output on one scale, which would then need 16 bits."
    ),
    "coarse-activations": "Likely remedy: 16 bits for this layer's activations.",
    "coarse-weights": "Likely remedy: per-channel weights, or equalized ones.",
    "uneven-inputs": (
        "Likely remedy: equalize the weights of this layer and the one before across channels. Per-channel weights "
        "would gain little."
    ),
    "offset": "Its bias may be wrong: a fault of the compiler, or a reference with other weights.",
    "gain": "Its scale may be wrong: a fault of the compiler or the target, or a reference with other weights.",
    "unknown": "No cause is evident. It may enlarge an earlier error, or the reference may have other weights.",
}
LAYER_HEADER = ("#", "operator", "SQNR", "median channel", "loss", "saturated", "range used", SOURCE)


def decibel_text(value: float | None) -> str:
    if value is None:
        return ""
    return "exact" if value == math.inf else f"{value:z.1f} dB"


def headline(record: AccuracyRecord) -> str:
    if record.close is None:
        return f"MEASURED: {counted(record.samples, 'sample')}, with no reference"
    if record.close:
        return "CLOSE: the outputs stay near the reference's, and no layer is to blame"
    if record.blame and record.blame.suspects:
        return f"DEGRADED: the largest loss shows at instruction {record.worst}, and may arise earlier"
    if record.blame:
        return f"DEGRADED: instruction {record.worst} loses most"
    return "DEGRADED: the outputs are far from the reference's, but no layer stands out"


def totals(record: AccuracyRecord) -> list[str]:
    lines = [f"Reference: {record.reference}"] if record.reference else []
    if record.correct:
        for name, rank in (("Top-1", 1), ("Top-5", 5)):
            theirs = f"; the reference {_score(record.reference_correct, rank)}" if record.reference_correct else ""
            lines.append(f"{name}: {_score(record.correct, rank)}{theirs}")
    if record.agreement is not None:
        lines.append(f"Agreement on the largest element of output 0: {record.agreement:.2%}")
    for output in record.outputs:
        error = f"SQNR {decibel_text(output.sqnr)}, RMS error {output.rms:.3g}, largest {output.largest:.3g}"
        lines.append(f"Output {output.output}: {error if output.largest else 'equal'}")
    return lines


def _score(correct: Correct, rank: int) -> str:
    count = correct.top1 if rank == 1 else correct.top5
    return f"{count:,} of {correct.labels:,} ({count / correct.labels:.2%})"


def remedy(blame: Blame) -> str:
    return _REMEDIES[blame.cause]


def blame_title(blame: Blame) -> str:
    return f"Instruction {blame.layer.instruction}: {blame.layer.site.operator}, {blame.layer.tensor}"


def blame_sentences(blame: Blame) -> list[str]:
    layer = blame.layer
    sqnr = (
        f"Its SQNR is {decibel_text(layer.sqnr)}, and {decibel_text(layer.median_channel_sqnr)} in the median channel"
    )
    lines = [f"{blame.role}."] if blame.role else []
    lines.append(f"It loses {decibel_text(layer.loss)}. {sqnr}.")
    if blame.evidence:
        lines.append(f"{blame.evidence}.")
    lines.append(remedy(blame))
    if blame.suspects:
        lines.append(f"The loss may arise earlier, in {numbered('instruction', blame.suspects)}.")
    if blame.others:
        lines.append(f"Also weak: {numbered('instruction', blame.others)}.")
    return lines


def layer_cells(layer: LayerFigures, compared: bool) -> list[object]:
    """Under `LAYER_HEADER`."""
    sqnr = "unpaired" if compared and layer.paired_with is None else decibel_text(layer.sqnr)
    errors = [sqnr, decibel_text(layer.median_channel_sqnr), decibel_text(layer.loss)]
    shares = [_share(layer.saturation), _share(layer.range_used)]
    return [layer.instruction, layer.site.short_name, *errors, *shares, source_text(layer.site)]


def _share(share: float | None) -> str:
    if share is None:
        return ""
    return percent(share) if share else "0%"


def notes(record: AccuracyRecord) -> list[str]:
    lines = list(record.notes)
    if record.reference is None:
        return [*lines, "Give a reference, such as the float export, to see which layer loses."]
    if unpaired := [layer.instruction for layer in record.layers if layer.paired_with is None]:
        lines.append(f"Not compared, for lack of a sure counterpart: {numbered('instruction', unpaired)}.")
    if fitted := [layer.instruction for layer in record.layers if layer.fitted_scale]:
        where = numbered("instruction", fitted)
        lines.append(f"The program stores no output scale for {where}, so it was estimated from the reference.")
    if fed := [layer.instruction for layer in record.layers if layer.fed_by_state]:
        lines.append(f"The loss of {numbered('instruction', fed)} includes the error of earlier frames, in the state.")
    if not record.close and not record.blame:
        lines.append("The loss may be spread over many layers, or the reference may be another model.")
    return lines
