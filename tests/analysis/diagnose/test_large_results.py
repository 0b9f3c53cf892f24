"""A result above the limit keeps the causes that an excerpt or a frugal search finds, and says if it has none."""

import numpy as np
import pytest

import dspsim
from dspsim.analysis.diagnose import excerpts, places
from dspsim.analysis.diagnose.trial import Trial
from support.faulty_device import run_device
from support.small_programs import linear_chain, program_of

GRID = {"scale": 0.5, "zero_point": 3, "quant_min": -128, "quant_max": 127, "dtype": "int8"}
X = np.random.default_rng(0).integers(-200, 200, (60, 50)).astype(np.float32) / 4
RIGHT = (np.rint(X * 2) + 3).astype(np.int8)


@pytest.fixture
def verdict_on(monkeypatch):
    monkeypatch.setattr(excerpts, "_AIM", 200)
    program = program_of(
        ("cadence::quantize_per_tensor.out", {"input": "x", **GRID, "out": "y"}), inputs={"x": "float32[60, 50]"}
    )

    def verdict(observed, limit):
        monkeypatch.setenv("DSPSIM_MAX_SEARCHED_BYTES", str(limit))
        return dspsim.verify(program, [X], expected=[observed.astype(np.int8)]).mismatches[0].explanation

    return verdict


def test_damage_is_only_a_candidate_where_its_rivals_were_not_tried(verdict_on):
    damaged = RIGHT.copy()
    damaged.reshape(-1)[640:1280] = -1
    assert verdict_on(damaged, 3000).explained
    found = verdict_on(damaged, 1000)
    assert found.candidate and "bytes 640 to 1,279" in found.text and "Not every cause was tried" in found.text


@pytest.mark.parametrize(
    ("observed", "cause"),
    [
        (np.floor(X * 2 + 0.5) + 3, "ties"),
        (np.rint(X * 2), "zero-point"),
        (np.rint(X) + 3, "scale"),
        (np.minimum(RIGHT, 40), "clamp"),
        (RIGHT.T.reshape(RIGHT.shape), "layout"),
    ],
)
def test_the_cause_is_that_of_the_full_search(verdict_on, observed, cause):
    found = verdict_on(observed, 1000)
    assert found.fits and found.cause == cause
    assert found == verdict_on(observed, 3000)


def test_what_fits_no_excerpt_is_not_tried_on_the_whole_and_the_report_says_so(verdict_on, monkeypatch):
    noise, sizes, run = np.random.default_rng(1).integers(-100, 100, X.shape), [], Trial.run

    def counted(self, *args, **options):
        sizes.append(self.results[0].size)
        return run(self, *args, **options)

    monkeypatch.setattr(Trial, "run", counted)
    assert "DSPSIM_MAX_SEARCHED_BYTES" not in verdict_on(noise, 3000).text
    in_full = sizes.count(X.size)
    sizes.clear()
    found = verdict_on(noise, 1000)
    assert not found.fits and "Not every cause was tried" in found.text
    assert sizes.count(X.size) < in_full / 4


@pytest.mark.parametrize("seed", range(5))
def test_stretches_are_joined_across_pieces(seed, monkeypatch):
    random = np.random.default_rng(seed)
    possible = random.random(400) < 0.97
    needed = possible & (random.random(400) < 0.1)
    runs = np.split(np.arange(400), np.flatnonzero(~possible))
    expected = [(run[needed[run]][0], run[needed[run]][-1] + 1) for run in runs if needed[run].any()]
    monkeypatch.setattr(places, "PIECE_ELEMENTS", 23)
    assert places.stretches_over(needed, possible) == expected


def test_a_costly_layer_tries_its_arithmetic_on_a_few_channels_first(monkeypatch):
    program, inputs = linear_chain(1, rows=64)
    sizes, run = [], Trial.run

    def counted(self, *args, **options):
        sizes.append(self.results[0].size)
        return run(self, *args, **options)

    def search(fault, costly):
        monkeypatch.setattr(excerpts, "_COSTLY", costly)
        trace = run_device(program, inputs, {0: fault})[0]
        sizes.clear()
        return dspsim.verify(program, inputs, trace=trace).mismatches[0].explanation, sizes.count(64 * 32)

    monkeypatch.setattr(Trial, "run", counted)
    faults = {
        "zero-point": lambda site: site.narrowed(np.rint(site.scaled(src_zero_point=9))),
        "scale": lambda site: site.narrowed(np.rint(site.scaled() / 2)),
        "bias": lambda site: site.narrowed(np.rint(site.scaled(bias=0 * site.arguments["bias"]))),
        "rounding": lambda site: site.narrowed(np.floor(site.scaled())),
    }
    for cause, fault in faults.items():
        (screened, fewer), (full, more) = search(fault, 0), search(fault, 10**9)
        assert screened == full and full[:2] == (cause, True) and fewer < more


def test_a_large_convolution_that_mixes_its_rows_is_tried_on_a_few_channels(monkeypatch):
    random = np.random.default_rng(0)
    convolution = {
        **{"op": "cadence::quantized_conv2d_nchw.per_tensor_out", "input": "x", "weight": "w", "bias": "b"},
        **{"stride": [1, 1], "padding": [1, 1], "dilation": [1, 1], "groups": 1, "input_zero_point": -7},
        **{"weight_zero_point": 0, "bias_scale": 0.002, "out_scale": 1.0, "out_zero_point": 0},
        **{"out_multiplier": 1099511628, "out_shift": -8, "out": "y"},
    }
    constants = {"w": random.integers(-60, 60, (40, 2, 3, 3), np.int8), "b": np.zeros(40, np.int32)}
    program = program_of(convolution, inputs={"x": "int8[1, 2, 9, 9]"}, constants=constants)
    inputs = [random.integers(-128, 128, (1, 2, 9, 9), np.int8)]
    trace = run_device(program, inputs, {0: lambda site: site.narrowed(np.rint(site.scaled(input_zero_point=2)))})[0]
    monkeypatch.setenv("DSPSIM_MAX_SEARCHED_BYTES", "1000")
    found = dspsim.verify(program, inputs, trace=trace).mismatches[0].explanation
    assert found.explained and "input_zero_point is 2 instead of -7" in found.text
