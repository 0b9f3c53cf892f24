"""`dspsim.accuracy`. Samples pass in batches, of which only sums remain."""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np

from dspsim import limits
from dspsim.analysis.accuracy.activations import Activation, Grid, Runner, Tapes
from dspsim.analysis.accuracy.blame import blamed
from dspsim.analysis.accuracy.layers import LayerMeter, add_losses
from dspsim.analysis.accuracy.outputs import ClassCounts, OutputMeter, scores_of
from dspsim.analysis.accuracy.pairing import counterparts
from dspsim.analysis.accuracy.program_runner import ProgramRunner
from dspsim.analysis.accuracy.records import Correct
from dspsim.analysis.accuracy.report import Accuracy
from dspsim.analysis.accuracy.samples import SampleStream, read_labels
from dspsim.analysis.pages.frame import Provenance
from dspsim.api.data_sets.frames import CarriedState, carry_argument
from dspsim.api.program import Program, executable_of
from dspsim.errors import Error, invalid, memory_errors_reported
from dspsim.formats.files import PathOrBytes
from dspsim.program.dtypes import Array, describe
from dspsim.runtime.traits import Family
from dspsim.runtime.values import shapes_of
from dspsim.targets.allowed import Allow, allowed_defects
from dspsim.text.words import counted

_BATCH_BYTES = 1 << 26  # at most, unless one sample takes more
_BATCH_SAMPLES = 32  # the first that many pair the layers; more would leave the cache
_SMALL_BATCH_BYTES, _SMALL_BATCH_SAMPLES = 1 << 22, 256  # of a small network, where each batch has a fixed cost


def accuracy(
    program: Program | PathOrBytes,
    samples: Any,
    *,
    labels: Any = None,
    reference: Any = None,
    method: str | None = None,
    target: str = "generic",
    reference_target: str = "generic",
    frames: bool = False,
    allow: Allow = (),
    carry: Mapping[Any, Any] | None = None,
) -> Accuracy:
    """Runs a program over a data set, and says how accurate it is and which layer loses most.

    `samples` is a path, or an iterable of arrays or of lists of inputs. `labels` is a path, or a class number for each
    sample. `reference` is another program, which runs on `reference_target`, or a `torch.nn.Module`.
    With `frames` and `carry`, as for `run_samples`, each side has its own state.
    """
    executable, allowed = executable_of(program), allowed_defects(allow)
    interpreter = executable.load(executable.method(method), executable.target(target), allowed=allowed)
    pairs = carry_argument(interpreter.spec, carry, frames)
    stream = SampleStream(samples, interpreter.spec, frames, pairs)
    truth = None if labels is None else read_labels(labels)
    if truth is not None and stream.size is not None and stream.size != len(truth):
        unit = "frame" if frames else "sample"
        raise invalid(f"there are {counted(stream.size, unit)}, but labels for {len(truth):,}")
    with memory_errors_reported(), _opened(reference, interpreter.spec.name, reference_target, frames) as other:
        report = Accuracy(
            Provenance.of(executable, interpreter.spec, interpreter.target), 0, other.description if other else None
        )
        ours = ProgramRunner(interpreter, frames, [place for _, place in pairs])
        measurement = _Measurement(report, ours, other.runner if other else None, truth)
        with np.errstate(all="ignore"):  # even converting a signalling NaN would warn
            measurement.run(stream, lambda: CarriedState(interpreter.spec, pairs) if pairs else None)
    report.notes += ours.caveats()
    report.notes += [f"Inputs: {note}." for note in stream.notes]
    if allowed:
        report.notes.append(f"Allowed: {', '.join(sorted(allowed))}. There the results are the generic kernel's.")
    return report


class _Reference(NamedTuple):
    runner: Runner
    description: str


@contextmanager
def _opened(reference: Any, method: str, target: str, frames: bool) -> Iterator[_Reference | None]:
    torch = sys.modules.get("torch")  # whoever has a module has imported it
    if reference is None:
        yield None
    elif torch is not None and isinstance(reference, torch.nn.Module):
        from dspsim.analysis.accuracy.module_runner import ModuleRunner

        runner = ModuleRunner(reference, frames)
        with runner.evaluating():
            yield _Reference(runner, f"the PyTorch module {type(reference).__name__}")
    else:
        with _in_the_reference():
            executable = executable_of(reference)
            spec = executable.method(method if method in executable.method_names else None)
            interpreter = executable.load(spec, executable.target(target))
        provenance = Provenance.of(executable, interpreter.spec, interpreter.target)
        yield _Reference(ProgramRunner(interpreter, frames), f"{provenance.program} on {provenance.target}")


@contextmanager
def _in_the_reference() -> Iterator[None]:
    try:
        yield
    except Error as error:
        raise error.prefixed("the reference: ") from None


class _Side:
    """A runner, with what it has given for the current batch."""

    def __init__(self, runner: Runner, inputs: list[Any], carried: CarriedState | None) -> None:
        self.runner, self._carried = runner, carried
        self.activations = [activation for activation in runner.survey(inputs) if activation.is_real]
        self.tapes: Tapes = {}
        self.outputs: list[list[Array]] = []
        self.counts = ClassCounts()

    def run(self, inputs: list[Any], row: int | None) -> None:
        self.outputs.append(self.runner.run(self._carried.filled(inputs) if self._carried else inputs, row))
        if self._carried:
            self._carried.keep(self.outputs[-1])

    def keep(self, activations: list[Activation], rows: int) -> None:
        self.tapes = self.runner.tapes_for(activations, rows)

    def recorded(self, rows: int) -> dict[Activation, Array]:
        return {activation: tape[:rows] for activation, tape in self.tapes.items()}

    def grid(self, output: int) -> Grid | None:
        grids = self.runner.output_grids if isinstance(self.runner, ProgramRunner) else []
        return grids[output] if output < len(grids) else None

    def real_values(self, output: int) -> Array:
        values = np.concatenate([outputs[output] for outputs in self.outputs], axis=None).astype(np.float64)
        grid = self.grid(output)
        return (values - grid.zero_point) * grid.scale if grid and grid.scale else values

    def scores(self) -> Array | None:
        return scores_of([outputs[0] for outputs in self.outputs]) if self.outputs[0] else None

    def correct(self) -> Correct | None:
        return Correct(self.counts.rows, self.counts.top1, self.counts.top5) if self.counts.rows else None


class _Measurement:
    def __init__(self, report: Accuracy, ours: Runner, theirs: Runner | None, labels: Array | None) -> None:
        self._report, self._runners, self._labels = report, (ours, theirs), labels
        self._meters: dict[Activation, LayerMeter] | None = None  # made once the first batch has paired the layers
        self._output_meters: list[OutputMeter] = []
        self._agreeing = self._compared = 0

    def run(self, stream: SampleStream, new_state: Callable[[], CarriedState | None]) -> None:
        report, samples = self._report, iter(stream)
        first = next(samples, None)
        if first is None:
            raise invalid("there are no samples")
        ours = _Side(self._runners[0], first, new_state())
        with _in_the_reference():
            theirs = _Side(self._runners[1], first, new_state()) if self._runners[1] else None
        if theirs is None:
            ours.activations = [activation for activation in ours.activations if activation.grid]
        sides = [ours, theirs] if theirs else [ours]
        nbytes = sum(activation.nbytes for side in sides for activation in side.activations)
        limits.TRACE_BYTES.check(nbytes, "the activations of one sample")
        size = min(max(_BATCH_BYTES // (nbytes or 1), 1), _BATCH_SAMPLES)
        size = max(size, min(_SMALL_BATCH_BYTES // (nbytes or 1), _SMALL_BATCH_SAMPLES))
        for side in sides:
            side.keep(side.activations, size)
        samples, shapes, recorded = chain([first], samples), shapes_of(first), 0
        while True:
            rows, start = 0, report.samples
            for inputs in islice(samples, size):
                row = rows if shapes_of(inputs) == shapes else None
                for side in sides:
                    try:
                        side.run(inputs, row)
                    except Error as error:
                        place = "" if side is ours else "the reference: "
                        raise error.prefixed(f"{stream.name(report.samples)}: {place}") from None
                rows += 0 if row is None else 1
                report.samples += 1
            if report.samples == start:
                break
            self._add_outputs(ours, theirs, start)
            if rows:
                self._add_layers(ours, theirs, rows)
            recorded += rows
        if self._labels is not None and len(self._labels) != report.samples:
            raise invalid(f"there are {counted(report.samples, 'sample')}, but labels for {len(self._labels):,}")
        if recorded < report.samples:
            report.notes.append(f"The layers' figures are of the {counted(recorded, 'sample')} shaped like the first.")
        self._finish(ours, theirs)

    def _add_outputs(self, ours: _Side, theirs: _Side | None, start: int) -> None:
        scores, their_scores = ours.scores(), None
        if theirs:
            _check_outputs(ours, theirs)
            self._output_meters = self._output_meters or [OutputMeter() for _ in ours.outputs[0]]
            for output, meter in enumerate(self._output_meters):
                meter.add(ours.real_values(output), theirs.real_values(output))
            their_scores = theirs.scores()
            if scores is not None and their_scores is not None:
                self._agreeing += int(np.count_nonzero(scores.argmax(axis=1) == their_scores.argmax(axis=1)))
                self._compared += len(scores)
        if self._labels is not None:
            if self._report.samples > len(self._labels):
                raise invalid(f"there are labels for {counted(len(self._labels), 'sample')}, but more samples")
            labels = self._labels[start : self._report.samples]
            ours.counts.add(scores, labels)
            if theirs:
                theirs.counts.add(their_scores, labels)
        for side in filter(None, (ours, theirs)):
            side.outputs.clear()

    def _add_layers(self, ours: _Side, theirs: _Side | None, rows: int) -> None:
        if self._meters is None:
            first = min(rows, _BATCH_SAMPLES)
            pairs = counterparts(ours.recorded(first), theirs.recorded(first)) if theirs else {}
            layers = [item for item in ours.activations if item.family not in (None, Family.MOVEMENT)]
            self._meters = {item: LayerMeter(item, pairs.get(item)) for item in layers}
        for activation, meter in self._meters.items():
            other = theirs.tapes[meter.counterpart.activation][:rows] if theirs and meter.counterpart else None
            meter.add(ours.tapes[activation][:rows], other)

    def _finish(self, ours: _Side, theirs: _Side | None) -> None:
        report, meters = self._report, self._meters or {}
        if not all(side.runner.steady for side in filter(None, (ours, theirs))):
            report.notes.append("No layer is measured, because the data decides a branch or a shape.")
            meters = {}
        with np.errstate(all="ignore"):
            layers = {activation: meter.figures() for activation, meter in meters.items()}
            add_losses(layers)
            report.correct, report.reference_correct = ours.correct(), theirs.correct() if theirs else None
            report.agreement = self._agreeing / self._compared if self._compared else None
            report.outputs = [meter.figures(output) for output, meter in enumerate(self._output_meters)]
            report.layers = list(layers.values())
            report.blame = blamed(meters, layers) if theirs and not report.has_small_error else None


def _check_outputs(ours: _Side, theirs: _Side) -> None:
    """Shapes may differ in axes of size 1, and a quantized output may face a float one if its scale is known."""

    def listed(outputs: list[Array]) -> str:
        return ", ".join(describe(output.dtype, output.shape) for output in outputs) or "nothing"

    for our_outputs, their_outputs in zip(ours.outputs, theirs.outputs, strict=True):
        pairs = zip(our_outputs, their_outputs, strict=False)
        differ = any(a.shape != b.shape and a.squeeze().shape != b.squeeze().shape for a, b in pairs)
        if differ or len(our_outputs) != len(their_outputs):
            raise invalid(f"the reference gives {listed(their_outputs)}, but the program {listed(our_outputs)}")
    if not ours.outputs[0]:
        raise invalid("the method has no outputs to compare with the reference's")
    for output, (a, b) in enumerate(zip(ours.outputs[0], theirs.outputs[0], strict=True)):
        if "U" in (a.dtype.kind, b.dtype.kind):
            raise invalid(f"output {output} is text, so it has no error to measure")
        unscaled = [bool(grid and not grid.scale) for grid in (ours.grid(output), theirs.grid(output))]
        if any(unscaled) and (a.dtype != b.dtype or not all(unscaled)):
            cause = "a program does not state the scale of its quantized output; export it with float outputs"
            raise invalid(f"output {output} is {a.dtype.name}, and {b.dtype.name} in the reference: {cause}")
