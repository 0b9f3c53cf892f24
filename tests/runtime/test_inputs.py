"""Conversions of inputs."""

import numpy as np

from dspsim.runtime.inputs import converted


def test_a_signalling_nan_widens_without_a_warning():
    signalling = np.uint32([0x7FA00000]).view(np.float32)
    assert np.isnan(converted(signalling, np.dtype("float64"))).all()
