import pytest

from support.recordings import recordings


@pytest.mark.parametrize("recording", recordings(), ids=str)
def test_gives_the_recorded_bits(recording):
    recording.check()
