import os
import signal

import pytest
from hypothesis import settings

from dspsim.kernels.isa import KNOWN, SUPPORTED

# A shell starts a background job with SIGINT ignored. Children would inherit that, and the tests of Ctrl-C would hang.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


def pytest_terminal_summary(terminalreporter):
    lacking = [name for name in KNOWN if name not in SUPPORTED]
    terminalreporter.write_line(f"kernel paths: {', '.join(SUPPORTED)}; not on this CPU: {', '.join(lacking)}")


@pytest.fixture(scope="module", params=list(SUPPORTED))
def isa(request):
    """Forces each kernel path of this CPU in turn."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DSPSIM_ISA", request.param)
        yield SUPPORTED[request.param]


@pytest.fixture
def tmp_path(tmp_path):
    """Fails a test that leaves huge files. A sparse one counts in full, since Windows writes all of it."""
    yield tmp_path
    size = sum(os.lstat(os.path.join(folder, name)).st_size for folder, _, names in os.walk(tmp_path) for name in names)
    assert size < 2**30, f"the test left {size:,} bytes of files; lower a limit instead of exceeding its default"
