import numpy as np
import pytest

from dspsim.kernels.statistics.channel_sums import Affine, ChannelSums


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "uint16", "float32", "float16"])
@pytest.mark.parametrize("shape", [(1, 1, 1), (3, 7, 3), (70, 1, 65), (2, 301, 16), (5, 6, 130)])
def test_the_moments_are_those_of_a_plain_computation(dtype, shape, isa):
    generator = np.random.default_rng(0)
    ours = generator.integers(0, 12, (2, *shape)).astype(dtype)
    theirs = (500 + generator.standard_normal((2, shape[0], shape[2], shape[1]))).astype(np.float32).swapaxes(2, 3)
    sums = ChannelSums(shape[2], Affine(0.5, -995), Affine(), (0, 11))
    for batch in range(2):
        sums.add(ours[batch], theirs[batch])
    stored, reference = (array.reshape(-1, shape[2]).astype(np.float64) for array in (ours, theirs))
    error, at_limit = (stored + 995) * 0.5 - reference, (stored == 0) | (stored == 11)
    centred = reference - reference.mean(axis=0)
    terms = reference, centred**2, error, error**2, error * centred, at_limit, at_limit * error**2
    np.testing.assert_allclose(sums.moments(), [term.mean(axis=0) for term in terms], rtol=1e-4, atol=1e-4)
