import json

import pytest

from dspsim.cli import main


@pytest.fixture
def command(capsys):
    """Runs dspsim. Returns the exit status and what it printed: the object of --json, or else both streams' text."""

    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return status, json.loads(out) if "--json" in arguments else out + err

    return run
