import pytest

from support import command_line


@pytest.fixture
def command():
    """Gives the exit status and what was printed: the object of --json, or else both streams' text."""

    def run(*arguments):
        outcome = command_line.command(*arguments)
        return outcome.status, outcome.json if "--json" in arguments else outcome.out + outcome.err

    return run
