"""A tensor that is compared in pieces gets the figures of the whole."""

import numpy as np
import pytest

from dspsim.analysis.comparison import pieces
from dspsim.analysis.comparison.differences import Tolerance, compare, count_differing, reproduces
from dspsim.analysis.comparison.maps import HIGHER, LOWER, difference_maps
from dspsim.runtime.traits import Layout


@pytest.mark.parametrize("dtype", ["int8", "uint16", "int32", "float32"])
@pytest.mark.parametrize("size", [4, 50, 1000])
@pytest.mark.parametrize("atol", [0, 60])
def test_figures(dtype, size, atol, monkeypatch):
    monkeypatch.setattr(pieces, "PIECE_ELEMENTS", size)
    random = np.random.default_rng(0)
    ours = random.integers(0, 128, (7, 5, 9)).astype(dtype).transpose(1, 2, 0)
    theirs = np.where(random.random(ours.shape) < 0.2, random.integers(0, 128, ours.shape), ours).astype(dtype)
    gaps = abs(theirs.astype(float) - ours)
    found = compare(ours, theirs, (), None, Tolerance(atol=atol))
    assert (found.count, found.failing, found.largest) == ((gaps > 0).sum(), (gaps > atol).sum(), gaps.max())
    assert found.rms == np.sqrt(np.mean(gaps**2))
    first = [tuple(place) for place in np.argwhere(gaps > atol)[:8]]
    assert list(found.first) == [(place, ours[place], theirs[place]) for place in first]
    assert count_differing(ours, theirs) == found.count
    last = ours.copy()
    last[-1, -1, -1] = ours[-1, -1, -1] // 2 + 1
    assert reproduces(ours, ours.copy(), ()) and not reproduces(ours, last, ())


def test_a_large_map_shows_single_differences():
    ours = np.zeros((640, 256), np.int8)
    theirs = ours.copy()
    theirs[15, 255], theirs[639, 2] = 1, -1
    cells = difference_maps(ours, theirs, ours != theirs, Layout.UNKNOWN.axes(2))[0].cells
    assert {tuple(place): cells[tuple(place)] for place in np.argwhere(cells)} == {(1, 127): HIGHER, (63, 1): LOWER}
