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
