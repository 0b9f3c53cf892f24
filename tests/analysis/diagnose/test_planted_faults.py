"""Plants each kind of fault at random instructions of several networks. `verify` must name the place and the cause."""

import random
from functools import cache

import numpy as np
import pytest

import dspsim
from support.faulty_device import bundled, run_device
from support.small_programs import floats, linear_chain, program_of

SITES = 2  # for each kind of fault and each network


@cache
def network(name):
    """The inputs are larger than the calibration's, so that some values saturate."""
    program, inputs = linear_chain(4, rows=128) if name == "chain" else bundled(name)
    inputs = inputs if name == "chain" else [3 * value for value in inputs]
    return program, inputs, run_device(program, inputs)[2]


def modelled(fault):
    return lambda site: fault(site) if site.modelled else None


def rounded(rule):
    return modelled(lambda site: site.narrowed(rule(site.scaled().astype(np.float64))))


def recomputed(**changed):
    def fault(site):
        applies = all(name in site.arguments or name == "pad_with_zero" for name in changed)
        return site.narrowed(np.rint(site.scaled(**changed))) if applies else None

    return modelled(fault)


def moved(name, by):
    return lambda site: recomputed(**{name: site.arguments[name] + by})(site) if name in site.arguments else None


def raised(site):
    return site.narrowed(np.rint(site.scaled()), site.arguments["out_zero_point"] + 3)


def rounded_twice(site):
    multiplier, shift = site.arguments["out_multiplier"], site.arguments["out_shift"]
    if shift >= 0:
        return None
    high = (site.sums() * multiplier + 2**30) >> 31
    return site.narrowed(np.sign(high) * ((abs(high) + 2 ** (-shift - 1)) >> -shift))


def some_ties(site):
    """Every other tie goes the wrong way, which no rule explains."""
    scaled = site.scaled()
    whole, ties = np.rint(scaled), np.flatnonzero(scaled % 1 == 0.5)[::2]
    whole.flat[ties] = 2 * scaled.flat[ties] - whole.flat[ties]
    return site.narrowed(whole) if len(ties) > 1 and (site.narrowed(whole) != site.right).sum() > 1 else None


def wrapped(site):
    whole = np.rint(site.scaled()).astype(np.int64) + site.arguments["out_zero_point"]
    return whole.astype(np.int8).reshape(site.right.shape)


def flipped_weight(site):
    if "weight" not in site.arguments or site.right.size < 8 * len(site.arguments["weight"]):
        return None
    weight = site.arguments["weight"].copy()
    weight.flat[weight.size // 2 + 1] ^= 64
    return site.narrowed(np.rint(site.scaled(weight=weight)))


def transposed_weight(site):
    weight = site.arguments.get("weight")
    if weight is None or weight.ndim != 2:
        return None
    return site.narrowed(np.rint(site.scaled(weight=weight.reshape(weight.shape[::-1]).T)))


def channels_last(site):
    varied = site.right.ndim == 4 and min(site.right.shape[1:]) > 1
    return site.right.transpose(0, 2, 3, 1).reshape(site.right.shape) if varied else None


def half_written(site):
    wrong = site.right.copy()
    wrong.flat[wrong.size // 2 :] = site.stale.flat[wrong.size // 2 :]
    differs = wrong != site.right
    return wrong if differs.sum() >= 8 and (wrong != site.stale).any() and not np.isnan(wrong).any() else None


def disturbed(site, place):
    wrong = site.right.copy()
    wrong[place] ^= np.random.default_rng(0).integers(2, 16, wrong[place].shape, np.int8)
    return wrong


def one_channel(site):
    if site.right.size >= 8 * site.right.shape[1 if "conv" in site.operator else -1]:
        return disturbed(site, (slice(None), 3) if "conv" in site.operator else (..., 3))


def borders(site):
    if "conv2d" in site.operator:
        rim = np.ones(site.right.shape, bool)
        rim[..., 1:-1, 1:-1] = False
        return disturbed(site, rim)


# The cause, whether it must be explained, words of the explanation, and the fault: None where it cannot be planted.
FAULTS = {
    "rounded twice": ("rounding", True, "scales in integers and rounds", modelled(rounded_twice)),
    "truncated": ("rounding", True, "towards zero instead", rounded(np.trunc)),
    "ties down": (("ties", "rounding"), True, "", rounded(lambda values: np.ceil(values - 0.5))),
    "some ties": (("ties", "rounding"), None, "", modelled(some_ties)),
    "wrapped": ("wrapping", True, "wrap around", modelled(wrapped)),
    "negated": ("multiplier-sign", True, "wrong sign", rounded(lambda values: -np.rint(values))),
    "no input zero point": ("zero-point", True, "src_zero_point", recomputed(src_zero_point=0)),
    "no image zero point": ("zero-point", True, "input_zero_point", recomputed(input_zero_point=0)),
    "no output zero point": ("zero-point", True, "out_zero", modelled(lambda s: s.narrowed(np.rint(s.scaled()), 0))),
    "other input zero point": ("zero-point", True, "src_zero_point is", moved("src_zero_point", 5)),
    "other image zero point": ("zero-point", True, "input_zero_point is", moved("input_zero_point", 2)),
    "other output zero point": ("zero-point", True, "out_zero_point is", modelled(raised)),
    "other shift": ("scale", True, "instead of", rounded(lambda values: np.rint(values / 2))),
    "other multiplier": ("scale", True, "is about", rounded(lambda values: np.rint(values * 0.93))),
    "no bias": ("bias", True, "bias is left out", modelled(lambda s: recomputed(bias=0 * s.arguments["bias"])(s))),
    "padded with 0": ("padding", True, "padded with 0", recomputed(pad_with_zero=True)),
    "channels-last": ("layout", True, "written channels-last", channels_last),
    "transposed weight": ("layout", True, "weight is read transposed", modelled(transposed_weight)),
    "unwritten": ("unwritten", True, "never written", lambda site: site.stale),
    "half written": ("unwritten", True, "were never written", half_written),
    "flipped weight": ("flipped-bit", True, "bit 6 of weight", modelled(flipped_weight)),
    "one channel": ("channel", False, "only channel 3 of", modelled(one_channel)),
    "borders": ("borders", False, "1 element deep", borders),
}
NETWORKS = ("mlp", "kws", "encoder", "chain")


@pytest.mark.parametrize("name", NETWORKS)
def test_the_model_without_a_fault_is_right(name):
    sites = [site for site in network(name)[2].values() if site.modelled]
    assert sites and all((site.narrowed(np.rint(site.scaled())) == site.right).all() for site in sites)


@pytest.mark.parametrize("kind", FAULTS)
def test_a_planted_fault_is_found_and_named(kind):
    cause, explained, words, fault = FAULTS[kind]
    planted = 0
    for name in NETWORKS:
        program, inputs, sites = network(name)
        wrong = {at: fault(site) for at, site in sites.items()}
        able = [at for at, bad in wrong.items() if bad is not None and bad.tobytes() != sites[at].right.tobytes()]
        for at in random.Random(kind).sample(able, min(SITES, len(able))):
            verdict = dspsim.verify(program, inputs, trace=run_device(program, inputs, {at: fault})[0])
            assert [item.instruction for item in verdict.mismatches] == [at], (name, str(verdict))
            found = verdict.mismatches[0].explanation
            offered = verdict.mismatches[0].candidates or [found]
            assert any(item.cause in np.atleast_1d(cause) and words in item.text for item in offered), str(verdict)
            assert explained in (None, found.fits), (name, str(verdict))
            few = 8 if "is about" in found.text else 3  # a value that was searched for needs more
            assert not found.candidate or verdict.mismatches[0].difference.count <= few or len(offered) > 1
            planted += 1
    assert planted >= 2


def test_a_second_fault_shows_behind_the_first():
    program, inputs, _ = network("kws")
    trace = run_device(program, inputs, {3: borders, 4: channels_last, 9: wrapped, 14: lambda site: site.stale})[0]
    *found, last = dspsim.verify(program, inputs, trace=trace).mismatches
    assert {item.instruction: item.explanation.cause for item in found} == {3: "borders", 4: "layout", 9: "wrapping"}
    assert last.instruction == 14 and "unwritten" in [item.cause for item in last.candidates]


def test_ties_that_follow_no_rule_are_only_a_pattern():
    program, inputs = linear_chain(1, rows=256)
    verdict = dspsim.verify(program, inputs, trace=run_device(program, inputs, {0: some_ties})[0])
    assert verdict.mismatches[0].explanation[:2] == ("ties", False)
    assert "exactly on a tie" in verdict.mismatches[0].explanation.text


def test_a_hypothesis_that_misses_one_bit_explains_nothing():
    def nearly_wrapped(site):
        wrong = wrapped(site)
        wrong.flat[0] ^= 1
        return wrong

    program, inputs, _ = network("chain")
    verdict = dspsim.verify(program, inputs, trace=run_device(program, inputs, {0: nearly_wrapped})[0])
    assert not verdict.mismatches[0].explanation.explained and "Explained" not in str(verdict)


def test_a_scale_that_misses_one_bit_is_only_estimated():
    def nearly_halved(site):
        wrong = site.narrowed(np.rint(site.scaled() / 2))
        wrong.flat[np.argmin(abs(site.scaled() - 0.7))] += 1
        return wrong

    program, inputs = linear_chain(1)
    found = dspsim.verify(program, inputs, trace=run_device(program, inputs, {0: nearly_halved})[0]).mismatches[0]
    assert found.explanation.cause == "unknown" and "suspect a multiplier, shift" in found.explanation.text


def test_scattered_noise_shows_no_pattern():
    program, inputs, sites = network("kws")
    for seed in range(5):
        place = np.random.default_rng(seed).random(sites[5].right.shape) < 0.02
        trace = run_device(program, inputs, {5: lambda site, place=place: disturbed(site, place)})[0]
        assert dspsim.verify(program, inputs, trace=trace).mismatches[0].explanation.cause == "unknown"


def test_last_bits_of_an_approximate_operator_are_called_so():
    program = program_of({"op": "aten::atan.out", "self": "x", "out": "y"}, inputs={"x": floats(64)})
    inputs = [np.linspace(-2, 2, 64, dtype=np.float32)]
    trace = run_device(program, inputs, {0: lambda site: np.nextafter(site.right, np.float32(9))})[0]
    text = str(dspsim.verify(program, inputs, trace=trace))
    assert "at most 1 ulp" in text and "another C library" in text and "(approximate)" in text
