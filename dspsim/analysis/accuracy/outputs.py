"""The running figures of a method's outputs: their error, and how often they name the right class."""

from collections.abc import Sequence
from math import sqrt

import numpy as np

from dspsim.analysis.accuracy.records import OutputError, decibels
from dspsim.errors import invalid
from dspsim.program.dtypes import Array

TOP = 5


class OutputMeter:
    def __init__(self) -> None:
        self._count, self._pivot = 0, 0.0
        self._sum = self._squares = self._noise = self._largest = 0.0

    def add(self, ours: Array, theirs: Array) -> None:
        """Flat float64 values. Where both are the same infinity or both NaN, they agree."""
        finite = np.isfinite(theirs)
        with np.errstate(all="ignore"):
            error = np.where((ours == theirs) | (np.isnan(ours) & np.isnan(theirs)), 0, abs(ours - theirs))
            error[np.isnan(error)] = np.inf
            if not self._count and finite.any():
                self._pivot = float(theirs[finite].mean())
            centred = np.where(finite, theirs - self._pivot, 0)
            self._count += ours.size
            self._sum += float(centred.sum())
            self._squares += float(np.square(centred).sum())
            self._noise += float(np.square(error).sum())
        self._largest = max(self._largest, float(error.max(initial=0)))

    def figures(self, output: int) -> OutputError:
        count = self._count or 1
        mean, noise = self._sum / count, self._noise / count
        variance = max(self._squares / count - mean * mean, 0)
        power = variance + (mean + self._pivot) * (mean + self._pivot)
        return OutputError(
            output, decibels(power, noise), sqrt(noise), self._largest, decibels(variance or power, noise)
        )


def scores_of(outputs: Sequence[Array]) -> Array | None:
    """Output 0 of each sample as rows of class scores, if it has an axis longer than 1. The last such is theirs."""
    shapes = {output.shape for output in outputs}
    classes = {next((size for size in reversed(shape) if size > 1), 0) for shape in shapes}
    if len(classes) != 1 or classes == {0}:
        return None
    return np.concatenate(outputs, axis=None).astype(np.float64).reshape(-1, classes.pop())


class ClassCounts:
    """Of equal scores the first wins, as with `argmax`. A row with a NaN is wrong."""

    def __init__(self) -> None:
        self.rows = self.top1 = self.top5 = 0

    def add(self, scores: Array | None, labels: Array) -> None:
        if scores is None:
            raise invalid("labels need class scores along the last axis of output 0, the same number in each sample")
        classes = scores.shape[1]
        if labels.size != len(scores):
            given, wanted = labels.size // len(labels), len(scores) // len(labels)
            advice = "; give class numbers, not one-hot rows" if given == wanted * classes else ""
            if given == wanted + 1 and np.array_equal(labels[:, 0], np.arange(len(labels))):
                advice = "; the first column numbers the rows, so leave it out"
            raise invalid(
                f"each sample has {given} labels, but {wanted} row(s) of {classes} scores in output 0{advice}"
            )
        column = labels.reshape(-1, 1)
        if outside := column[(column < 0) | (column >= classes)].tolist():
            raise invalid(f"there is a label {outside[0]}, but output 0 has {classes} classes, from 0 to {classes - 1}")
        own = np.take_along_axis(scores, column, axis=1)
        ahead = ((scores > own) | ((scores == own) & (np.arange(classes) < column))).sum(axis=1)
        ahead = ahead[~np.isnan(scores).any(axis=1)]
        self.rows += len(scores)
        self.top1 += int(np.count_nonzero(ahead == 0))
        self.top5 += int(np.count_nonzero(ahead < TOP))
