"""Upstream's HiFi and Vision operator files, as they ran on a host: see tests/data/README.md."""

import pytest

from support import DATA
from support.recordings import recordings


@pytest.mark.parametrize("recording", recordings(DATA / "dsp"), ids=str)
def test_a_host_recording_of_dsp_code(recording):
    recording.check_exactly()
